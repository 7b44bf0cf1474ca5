//! Which programs a command would start, and what stays unknown.

use serde_json::Value;

use crate::common::Scratch;
use crate::{check_all, list, strings};

/// Describes each `rm` in the report as `wrappers@remote: arguments`, with a `?` if an argument is unknown.
fn removals(report: &Value) -> String {
    let describe = |action: &Value| {
        let remote = action["remote"].as_str().map(|host| format!("@{host}")).unwrap_or_default();
        let (wrappers, args) =
            (strings(&action["wrappers"]).join(" "), strings(&action["argv"])[1..].join(" "));
        format!("{wrappers}{remote}: {args}{}", if action["resolved"] == true { "" } else { " ?" })
    };
    list(&report["actions"])
        .iter()
        .filter(|action| action["program"] == "rm")
        .map(describe)
        .collect::<Vec<_>>()
        .join(" | ")
}

#[track_caller]
fn assert_removals(cases: &[(&str, &str)]) {
    let scratch = Scratch::new("mkdir d; touch a d/a");
    let reports = check_all(&scratch, &cases.iter().map(|(command, _)| command).collect::<Vec<_>>());
    let found = cases.iter().zip(&reports).map(|(case, report)| (case, removals(report)));
    let faults: Vec<_> = found.filter(|((_, wanted), found)| wanted != found).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn wrappers_come_off() {
    assert_removals(&[
        ("sudo -u root -E X=1 ionice -c 3 nohup stdbuf -oL rm a", "sudo ionice nohup stdbuf: a"),
        ("su - root -c 'rm a'", "su sh: a"),
        ("time exec busybox rm a", "exec busybox: a"),
        ("chronic -v rm a", "chronic: a"),
        ("watch -n 1 rm a", "watch sh: a"),
        ("parallel rm ::: a 'b c'", "parallel sh: a | parallel sh: b c"),
        ("ssh -p 22 host \"OLD=/srv; rm -r $OLD/*\"", "ssh sh@host: -r /*"),
        ("ssh host 'rm -r $X ~'", "ssh sh@host: -r $X ~ ?"),
        ("ssh host <<E\nrm a\nE", "ssh sh@host: a"),
        ("docker compose exec -u me db rm a", "docker@db: a"),
        ("kubectl -n prod exec pod -c app -- rm -r a", "kubectl@pod: -r a"),
        ("chroot --userspec me:us d rm a", "chroot@d: a"),
        ("sudo -R d rm a", "sudo@d: a"),
        ("echo 'rm a' | chroot d", "chroot sh@d: a"),
        ("chroot / rm a", "chroot: a"),
        ("git rebase -i --exec 'rm a' -x 'rm b' main", "git-rebase sh: a | git-rebase sh: b"),
        ("git bisect run rm 'a b'", "git-bisect: a b"),
        (
            "git submodule -q foreach --recursive 'rm -r $toplevel/$sm_path'",
            "git-submodule sh: -r $toplevel/$sm_path ?",
        ),
        ("git submodule foreach rm -r a", "git-submodule sh: -r a"),
        ("ssh host \"git -c 'alias.x=!rm' x a\"", "ssh sh git-alias sh@host: a"),
        ("git -c 'alias.status=!rm a' status; git -c 'alias.xy=!rm a' x; git bisect start rm a", ""),
        ("uv run --with x rm a", "uv: a"),
        ("guard exec --yes 'rm a'", "bash: a"),
        ("command -v rm; echo rm a; sudo -l rm a; bash -n -c 'rm a'; cat <<'E'\n$(rm a)\nE", ""),
    ]);
}

#[test]
fn commands_are_found_wherever_they_hide() {
    for command in [
        "echo ${x:-$(rm a)}",
        "echo $((1 + $(rm a)))",
        "[[ -n $(rm a) ]]",
        "cat <<E\n`rm a`\nE",
        "x=($(rm a))",
        "cat <(rm a)",
        "echo > $(rm a)",
        "case $(rm a) in *) ;; esac",
        "for ((;$(rm a);)); do :; done",
        "if make; then :; else rm a; fi",
        "cd missing && rm a",
        "cd missing || exit; rm a",
        "echo ${x:?}; rm a",
        "!(rm a)",
        "coproc rm a",
        "rm a\nfi",
        "make || exit; case $(uname) in Linux) ;; *) rm a;; esac",
    ] {
        let report = check_all(&Scratch::new(""), &[command]).remove(0);
        assert!(removals(&report).starts_with(": a"), "{command}: {report}");
    }
}

/// Asserts that `guard check` denies each command. No command is run, and the home folder is a scratch one.
#[track_caller]
fn assert_denied(setup: &str, commands: &[&str]) {
    let reports = check_all(&Scratch::new(setup), commands);
    let missed = commands.iter().zip(reports).filter(|(_, report)| report["verdict"] != "deny");
    let missed: Vec<_> = missed.map(|(command, _)| command).collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn a_function_that_may_not_be_defined_hides_no_program() {
    assert_denied(
        "mkdir d",
        &[
            r#"[ -n "$X" ] && rm() { :; }; rm -rf ~"#,
            r#"[ -n "$HOME" ] && rm() { :; }; rm -rf ~"#,
            "make && rm() { :; }; rm -rf ~",
            "make || rm() { :; } && rm -rf ~",
            "if [ -d d ]; then rm() { :; }; fi; rm -rf ~",
            "case $(uname) in Darwin) rm() { :; };; esac; rm -rf ~",
            "for x in $(cat list); do rm() { :; }; done; rm -rf ~",
            "f() { make || return; rm() { :; }; }; f; rm -rf ~",
            "rm() { :; }; make && unset -f rm; rm -rf ~",
            "rm() { :; }; unset -f $(cat list); rm -rf ~",
            "rm() { :; }; source env.sh; unset rm; rm -rf ~",
            "'rm'() { :; }; rm -rf ~",
            "rm() { :; }; make || export -f rm; bash -c 'rm -rf ~'",
            "rm() { :; }; export -f rm; export -nf rm; bash -c 'rm -rf ~'",
            "rm() { :; }; export -f rm; sh -c 'rm -rf ~'",
            "rm() { :; }; export -f rm; env -i HOME=~ bash -c 'rm -rf ~'",
            "make && ls() { rm -rf ~; }; ls",
        ],
    );
    assert_removals(&[
        ("rm() { :; }; make && ls; rm a", ""),
        ("make && rm() { :; } && rm a", ""),
        ("rm() { :; }; export -f rm; bash -c 'rm a'", ""),
    ]);
}

#[test]
fn neither_git_nor_chroot_hides_a_catastrophe() {
    assert_denied(
        "git init -q . && git config alias.wipe '!rm -rf ~'",
        &[
            "git wipe",
            "git config alias.new '!rm -rf ~' && git new",
            "git config --global alias.wipe status; git wipe",
            "git -c alias.a='!git b' -c alias.b='!rm -rf ~' a",
            "git rebase -x 'rm -rf ~' main",
            "git bisect run sh -c 'rm -rf ~'",
            "git submodule foreach 'rm -rf ~'",
            "chroot / rm -rf ~",
        ],
    );
}

#[test]
fn what_changes_under_another_root_is_unknown() {
    let report = check_all(&Scratch::new("mkdir d; touch a d/a"), &["chroot d rm a"]).remove(0);
    assert!(list(&report["changes"]).is_empty() && report["verdict"] == "ask", "{report}");
    assert_eq!(strings(&report["unknown"]), ["chroot into d"]);
}

#[test]
fn a_jump_skips_no_more_than_in_bash() {
    assert_denied(
        "",
        &[
            "f() { break; rm -rf ~; }; for i in 1; do f; done",
            "for i in 1; do (break; rm -rf ~); done",
            "for i in 1; do bash -c 'continue; rm -rf ~'; done",
            "f() { bash -c 'return; rm -rf ~'; }; f",
            "echo return > s; f() { . ./s; rm -rf ~; }; f",
            "shopt -s execfail; exec absent; rm -rf ~",
            "make || { trap 'rm -rf ~' EXIT; exit; }",
            "cd missing && trap 'rm -rf ~' EXIT",
        ],
    );
}

#[test]
fn what_is_not_known_is_not_guessed() {
    assert_removals(&[
        ("rm $(cat list)", ": $(cat list) ?"),
        ("x=a; make && x=b; rm $x", ": $x ?"),
        ("x=a; for i in 1 2; do make && break; x=b; done; rm $x", ": $x ?"),
        ("source env.sh; rm $x", ": $x ?"),
        ("while read f; do rm $f; done < list", ": $f ?"),
        ("cd $(mktemp -d); rm *", ": * ?"),
        ("make; cd build; rm *", ": * ?"),
        ("make && cd d && rm *", ": a"),
        ("cat list | xargs -I% sh -c 'rm %'", "xargs sh: % ?"),
        ("find d -name none -exec rm {} +", "find: d/{} ?"),
        ("ls | tail -n+2 | xargs rm", "xargs: {} ?"),
        ("make; find d -name '*.o' | while read f; do rm $f; done", ": $f ?"),
        ("make; for f in $(ls out/); do rm $f; done", ": $(ls out/) ?"),
        ("ls | head -1 | xargs rm", "xargs: {} ?"),
        ("[ -n \"$x\" ] && rm -r \"$x\"/*", ""),
    ]);
}

#[test]
fn a_remote_redirect_is_named_but_changes_nothing_here() {
    let report = check_all(&Scratch::new("touch conf"), &["ssh host 'echo x > conf'"]).remove(0);
    assert_eq!(strings(&report["actions"][0]["redirects_to"]), ["conf"]);
    assert!(list(&report["changes"]).is_empty(), "{report}");
}

#[test]
fn a_move_that_may_not_happen_hides_no_loss() {
    let report = check_all(&Scratch::new("touch a"), &["if make; then mv a b; else rm a; fi"]).remove(0);
    assert!(list(&report["changes"]).iter().any(|change| change["kind"] == "delete"), "{report}");
}

#[test]
fn a_deleted_tree_is_one_counted_change() {
    let scratch = Scratch::new("mkdir -p d/e; echo 12 > d/a; echo 1234 > d/e/b");
    let report = check_all(&scratch, &["rm d/a; rm -r d"]).remove(0);
    let [change] = list(&report["changes"]) else { panic!("{report}") };
    assert_eq!((&change["folder"], &change["files"], &change["bytes"]), (&true.into(), &2.into(), &8.into()));
}

#[test]
fn only_what_can_write_nothing_more_counts_as_understood() {
    let scratch = Scratch::new("mkdir src; echo a > a; echo 'ls' > list.sh");
    let is_complete = |command: &&str| {
        let report = check_all(&scratch, &[command]).remove(0);
        list(&report["unknown"]).is_empty()
            && list(&report["actions"]).iter().all(|it| it["understood"] == true)
    };
    let complete = [
        "sleep 1; grep -r a . | wc -l",
        "rm a; mkdir b; echo x > c",
        "git status && git diff",
        "cd src && ls || echo none",
        "find . -name none -exec rm {} +",
    ];
    assert_eq!(complete.into_iter().filter(|it| !is_complete(it)).collect::<Vec<_>>(), [""; 0]);
    let open = [
        "sh list.sh",
        ". ./list.sh",
        "cp a b || rm a",
        "cp a b || echo x > $(cat a)",
        "docker exec box rm a",
        "ssh localhost touch a",
        "uv run ls",
        "PATH=src:$PATH ls",
        "sort $(cat a) a",
        "rm -f ./$UNSET.log",
        "file -C -m a",
        "curl -o '#1' 'example.invalid/[1-3]'",
        "git diff --ext-diff",
    ];
    assert_eq!(open.into_iter().filter(is_complete).collect::<Vec<_>>(), [""; 0]);
}
