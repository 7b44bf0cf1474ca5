//! Random words must expand to the same arguments as in bash. macOS has bash 3.2, which lacks many expansions.
#![cfg(target_os = "linux")]

use fastrand::Rng;

use crate::common::{Scratch, finish};
use crate::{check_all, list, strings};

const TREE: &str = "mkdir -p d/e/f d/.h 'two words' && ln -s d link && ln -s gone dangling
    touch a ab abc b.txt c.txt B.TXT .hidden é1 'x y' 'st*r' '[a]' -- -n d/a d/b.txt d/.i d/e/c.txt d/.h/a";

const VARIABLES: &str = r#"e=; s='a b'; p='  x  y '; g='*.txt'; c='a:b::c:'; f=d/e/name.tar.gz; n=3; r=s; m='Héllo'
    arr=(one 'two words' '' '*'); none=(); set -- p 'q r' ''"#;

const SETTINGS: &[&str] = &[
    ":",
    ":",
    ":",
    ":",
    "IFS=:",
    "IFS=': '",
    "IFS=",
    "set -f",
    "shopt -s dotglob",
    "shopt -s nullglob",
    "shopt -s nocaseglob",
    "cd d",
    "set --",
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "b", "d/", "./", "link/", ".", ".txt", "x=", "-", ",", "é", "*", "*", "?", "*/", "[ab]", "[!a]", "[^a-c]",
    "[[:upper:]]", "[]a]", "@(a|ab)", "+(a|b)", "!(*.txt)", "?(.)h", r"\*", r"\ ", r"\\", "'*'", "'a b'", "''",
    r#""""#, r#""?""#, r#""a\"\b\$""#, r"$'\t\x41\101\''", "{a,b}", "{,x}", "{a,{b,c}d}", "{1..3}", "{08..10}",
    "{c..a}", "{5..-1..3}", "{a}", "{'a,b',c}", "~/", "${e}", "${u}", "${s}", "${p}", "${g}", "${c}", r#""$s""#,
    r#""$e""#, r#""$g""#, "$1", "$2", "$#", r#""$@""#, r#""$*""#, r#""${@:2}""#, r#""${arr[@]}""#, r#""${arr[*]}""#,
    "${arr[1]}", "${arr[-1]}", "${#arr[@]}", r#""${arr[@]:1:2}""#, r#""${none[@]}""#, r#""${arr[@]/o/0}""#,
    "${u:-x y}", r#"${u:-"x y"}"#, r#""${e:-'q'}""#, "${e-x}", "${s:+z}", "${u:+z}", "${u:-$g}", "${f%.*}",
    "${f%%.*}", "${f#*/}", "${f##*/}", r#"${f%".*"}"#, "${f/a/A}", "${f//[a.]/_}", "${f/#d/D}", "${f/%gz/xz}",
    r"${f//\//-}", "${f:2}", "${f:2:3}", "${f: -2}", "${f:1:-1}", "${#m}", "${m^^}", "${m,}", "${m:1:2}", "${!r}",
    "$((n*2+1))", "$((n>2?7:8))", "$((-2**2%3))", "$((0x10|010))", "$(echo a b)", r#""$(echo 'a  b')""#, "`echo $s`",
    r"$(printf '%s\n' 1 '2 3')", "$(basename $f .gz)", "$(dirname $f)", "$(seq 2)", "$(case a in a) echo z;; esac)",
];

fn random_command(rng: &mut Rng) -> String {
    let setting = rng.choice(SETTINGS).unwrap();
    let word: String = (0..rng.usize(1..=3)).map(|_| *rng.choice(PIECES).unwrap()).collect();
    format!("{VARIABLES}; {setting}; show {word}")
}

#[track_caller]
fn assert_agrees_with_bash(commands: &[String]) {
    let scratch = Scratch::new(TREE);
    let mut script = String::from("shopt -s extglob\nshow() { for arg; do printf '<%s>' \"$arg\"; done; }\n");
    script.extend(commands.iter().map(|command| format!("({command}\n); printf '\\0'\n")));
    let real = finish(&mut scratch.command("bash"), script.as_bytes()).ok().stdout;
    let real: Vec<_> = real.split_terminator('\0').collect();
    assert_eq!(real.len(), commands.len());
    let mut faults = Vec::new();
    for ((command, report), real) in commands.iter().zip(check_all(&scratch, commands)).zip(real) {
        let shows = list(&report["actions"]).iter().filter(|action| action["program"] == "show");
        let args = shows.flat_map(|action| strings(&action["argv"]).split_off(1));
        let predicted: String = args.map(|arg| format!("<{arg}>")).collect();
        if predicted != real {
            faults.push(format!(
                "{}\n  bash  {real}\n  guard {predicted}",
                command.trim_start_matches(VARIABLES)
            ));
        }
    }
    assert!(faults.is_empty(), "{} differ:\n{}", faults.len(), faults[..faults.len().min(25)].join("\n"));
}

#[test]
fn random_words_expand_as_in_bash() {
    let mut rng = Rng::with_seed(20_250_101);
    assert_agrees_with_bash(&(0..3000).map(|_| random_command(&mut rng)).collect::<Vec<_>>());
}

#[test]
fn control_flow_gives_the_same_arguments_as_bash() {
    let commands = [
        "shopt -s globstar; show **/*.txt ./**/*.txt **/ d/** d/**/",
        "for i in 1 2 3 4; do [ $i = 2 ] && continue; [[ $i -gt 3 ]] && break; show $i; done",
        "for a in 1 2; do for b in 1 2; do show $a$b; continue 2; done; done",
        "for ((i = 0; i < 6; i += 2)); do show $i; done",
        "i=0; until ((i == 2)); do show $((i++)); done",
        "set -- a b; for x; do show $x; done; while [ $# -gt 0 ]; do show $1; shift; done",
        "f() { local x=$1; show $x; return; show no; }; x=out; f in; show $x",
        "x=1; (x=2); echo | x=3; x=4 true; show $x",
        "case b.txt in *.md) show md;; *.txt|*.log) show text;& z) show next;; *) show other;; esac",
        "printf 'a b c\\nd\\n' | while read -r x y; do show \"$x\" \"$y\"; done",
        "IFS=: read -r a b <<< 'x:y:z'; show $a $b; read -ra w <<< ' 1  2 '; show \"${w[@]}\"",
        "mapfile -t lines < <(ls d); show \"${lines[@]}\"",
        "a=(1); a+=(2 3); a[0]=x; s=a; s+=b; declare -a z=(\"4 5\" 6); show \"${a[@]}\" $s \"${z[@]}\"",
        "v=x; show \"$(cat <<E\n$v \\$v 'q' \"d\" a\\\nb\nE\n)\" \"$(cat <<-'E'\n\t$v )\n\tE\n)\"",
        "cd link/e; cd ..; show ${PWD##*/} *; pushd e >/dev/null; show *; popd >/dev/null; show *",
        "eval 'y=1; show $y' \\; show 2; printf -v z '%03d' 7; show $z # show 3",
        "show $(echo $(echo $(echo $(echo deep)))) ${u:-${w:-$(echo nested)}}",
        "trap 'show last' EXIT; show first",
    ];
    assert_agrees_with_bash(&commands.map(String::from));
}
