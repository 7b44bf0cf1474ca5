//! `guard run -- bash` and `zsh`, at a real terminal: each line is an operation.

use serde_json::{Value, json};

use crate::TREE;
use crate::common::Scratch;
use crate::common::terminal::Terminal;

const BASHRC: &str = "PS1='ready$?> '; HISTFILE=~/past; HISTCONTROL=ignoreboth; alias gone=rm
    export PROMPT_COMMAND='echo -n was$?; history -a'";
const ZSHRC: &str = "PS1='ready%?> '; HISTFILE=~/past; SAVEHIST=99; alias gone=rm; unsetopt zle
    setopt inc_append_history hist_ignore_space hist_ignore_dups; precmd() { echo -n was$? }";

fn each_way(shell: &str, check: impl Fn(&Scratch, Terminal)) {
    for capture in ["auto", "snapshot"] {
        eprintln!("{shell} under {capture}");
        let scratch = Scratch::new(TREE);
        std::fs::write(scratch.home.join(".bashrc"), BASHRC).unwrap();
        std::fs::write(scratch.home.join(".zshrc"), ZSHRC).unwrap();
        let mut terminal = Terminal::start(&scratch, &["guard", "run", "--capture", capture, "--", shell]);
        terminal.expect("ready0> ");
        check(&scratch, terminal);
    }
}

#[track_caller]
fn enter(terminal: &mut Terminal, line: &str, status: i32) {
    terminal.send(&format!("{line}\n")).expect(&format!("was{status}")).expect(&format!("ready{status}> "));
}

/// Returns the recorded lines, oldest first. Each has its text, its exit status and the number of paths that it
/// changed.
fn lines(scratch: &Scratch) -> Vec<Value> {
    let line = |it: &Value| {
        let counts = it["counts"].as_object().unwrap().values().filter_map(Value::as_u64);
        json!([it["command"], it["exit_code"], counts.sum::<u64>()])
    };
    scratch.operations().iter().rev().map(line).collect()
}

fn has_its_lines_recorded(shell: &str) {
    each_way(shell, |scratch, mut terminal| {
        let before = scratch.snapshot();
        let typed = [
            ("gone top", 0, 1),
            ("cd src; echo 'it'\\''s $(é)' > a; false", 1, 1),
            ("echo more >> b", 0, 1),
            ("echo more >> b", 0, 1),
            ("cat a | sh -c 'cat > lib/c; exit 7'", 7, 1),
        ];
        for (line, status, _) in typed {
            enter(&mut terminal, line, status);
        }
        enter(&mut terminal, "", 7);
        enter(&mut terminal, " rm ../docs/n # hunter2", if shell == "zsh" { 1 } else { 0 });
        assert_eq!(terminal.send("exit 3\n").expect("in 6 operations").wait(), 3);

        let recorded = lines(scratch);
        assert_eq!(recorded[..5], typed.map(|line| json!(line)));
        assert!(recorded[5][0].as_str().unwrap().contains("kept out of"), "{recorded:?}");
        assert_eq!(recorded[5][2], 1);
        assert!(recorded[6..].iter().all(|line| *line == json!(["exit 3", 3, 0])), "{recorded:?}");

        scratch.rollback(&["--session", "last"]).ok();
        scratch.snapshot().assert_is(&before);
        let history = scratch.read("../home/past");
        assert_eq!([history.matches("echo more").count(), history.matches("hunter2").count()], [1, 0]);
        assert_eq!(scratch.bash("grep -rlE 'hunter2|\"past' $GUARD_HOME").stdout, "");
    });
}

fn undoes_a_line_from_inside(shell: &str) {
    each_way(shell, |scratch, mut terminal| {
        enter(&mut terminal, "echo new > top", 0);
        enter(&mut terminal, "rm -r src", 0);
        scratch.bash("echo mine > docs/n").ok();
        terminal.send("sh -c 'echo wai''ting; exec sleep 60'\n").expect("waiting");
        terminal.send("\x03").expect("ready130> ");
        enter(&mut terminal, "guard undo --yes", 0);
        assert_eq!(["top", "src/a", "docs/n"].map(|path| scratch.read(path)), ["new\n", "one\n", "mine\n"]);
        assert_eq!(lines(scratch)[2][1], 130);
        assert_eq!(terminal.send("\x04").wait(), 0);
    });
}

#[test]
fn bash_has_its_lines_recorded() {
    has_its_lines_recorded("bash");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_has_its_lines_recorded() {
    has_its_lines_recorded("zsh");
}

#[test]
fn bash_undoes_a_line_from_inside() {
    undoes_a_line_from_inside("bash");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_undoes_a_line_from_inside() {
    undoes_a_line_from_inside("zsh");
}

#[test]
fn a_line_may_span_several_and_come_pasted() {
    each_way("bash", |scratch, mut terminal| {
        enter(&mut terminal, "cat > top <<END\nbody\nEND", 0);
        enter(&mut terminal, "\x1b[200~rm src/a\nrm src/b\x1b[201~", 0);
        terminal.send("\x04").wait();
        let recorded = lines(scratch);
        assert!(recorded[0][0].as_str().unwrap().starts_with("cat > top <<END\nbody\nEND"));
        assert_eq!(recorded[1..], [json!(["rm src/a", null, 1]), json!(["rm src/b", 0, 1])]);
    });
}

#[test]
fn a_job_stays_with_the_line_that_started_it() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go"));
    std::fs::write(scratch.home.join(".bash_profile"), BASHRC).unwrap();
    let mut terminal = Terminal::start(&scratch, &["guard", "run", "--", "bash", "-l"]);
    terminal.expect("ready0> ");
    let typed = [
        ("(cat ../go; rm top) &", 0, 1),
        ("echo > ../go; wait; rm src/a src/b", 0, 2),
        ("bash --norc -i <<< :", 0, 0),
    ];
    for (line, status, _) in typed {
        enter(&mut terminal, line, status);
    }
    terminal.send("\x04").wait();
    assert_eq!(lines(&scratch), typed.map(|line| json!(line)));
    assert!(!terminal.screen.contains("not found"), "{}", terminal.screen);
}

#[test]
fn snapshots_follow_a_person_from_home_into_a_repository() {
    let mut scratch = Scratch::new(&format!("{TREE}; git init -q; echo n > ~/note; echo 'rm -r src' > tidy"));
    std::fs::write(scratch.home.join(".bashrc"), BASHRC).unwrap();
    let project = std::mem::replace(&mut scratch.workspace, scratch.home.clone());
    let mut terminal = Terminal::start(&scratch, &["guard", "run", "--capture", "snapshot", "--", "bash"]);
    terminal.expect("ready0> ");
    for line in ["rm note", "cd ../ws", "rev tidy | rev | sh"] {
        enter(&mut terminal, line, 0);
    }
    terminal.send("\x04").wait();
    assert!(terminal.screen.contains("no snapshot of home"));
    scratch.rollback(&["--session", "last"]).ok();
    assert!(scratch.has("note") && project.join("src/a").exists());
}
