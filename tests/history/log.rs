//! `guard log` lists operations with their states, as text and as JSON.

use std::process::Stdio;

use serde_json::json;

use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch, wait_until};

#[test]
fn lists_this_workspace_newest_first() {
    let scratch = Scratch::new("echo a > a; mkdir ../other");
    scratch.run("log").ok().says("no operations in");
    let id = scratch.did("rm a; touch b c");
    scratch.exec("exit 3").exits(3);
    scratch.bash("cd ../other && guard exec 'touch elsewhere'").ok();

    let log = scratch.run("log").ok().omits("elsewhere");
    let lines: Vec<&str> = log.stdout.lines().collect();
    assert!(lines.len() == 2 && lines[0].ends_with("(exit 3)"), "{log:?}");
    assert!(
        lines[1].starts_with(&id) && lines[1].ends_with("rm a; touch b c  1 deleted, 2 created"),
        "{log:?}"
    );
    scratch.run("log --all").ok().prints("touch elsewhere").prints("/other");
    scratch.run("log -n 1").ok().omits(&id);
    scratch.run("log --changed").ok().prints(&id).omits("exit 3");
    scratch.run("log --since 1h").ok().prints(&id);
    scratch.run("log --since 2999-01-01").ok().omits(&id);
    scratch.run("log --since soon").exits(2);
    scratch.run("log --session last").exits(125).says("no agent session");
}

#[test]
fn is_bounded_for_people_and_complete_as_json() {
    let scratch = Scratch::new("for n in $(seq 22); do guard exec \"touch $n\"; done");
    let long = format!("true {}", "x".repeat(500));
    scratch.did(&long);
    assert_eq!(scratch.run("log").ok().says("further back").omits(&long).stdout.lines().count(), 20);
    let operations = scratch.run("log --json").ok().json()["operations"].take();
    assert_eq!((operations.as_array().unwrap().len(), &operations[0]["command"]), (23, &json!(long)));
}

#[test]
fn folds_what_changed_nothing_unless_it_failed() {
    let scratch = Scratch::new(
        "guard exec 'touch a'; guard exec 'exit 3'; for n in {1..25}; do guard exec \"true $n\"; done",
    );
    let log =
        scratch.run("log").ok().prints("25 commands changed nothing").prints("(exit 3)").prints("touch a");
    assert_eq!((log.stdout.lines().count(), log.stderr.as_str()), (3, ""));
    scratch.run("log -v").ok().prints("true 25").omits("changed nothing");
    scratch.run("log -n 1").ok().prints("true 25");
}

#[test]
fn an_agents_own_edits_name_their_files() {
    let scratch = Scratch::new("");
    scratch.guard(&["run", "--", "sh", "-c", "for n in 1 2 3 4 5; do : > f$n; done"]).ok();
    scratch.run("log").ok().prints("session ").prints("f1, f2, f3 and 2 more (edits by sh -c");
}

#[test]
fn one_file_is_followed_across_renames() {
    let scratch = Scratch::new("mkdir d; echo old > b");
    let made = scratch.did("echo 1 > d/a");
    let unrelated = scratch.did("rm b");
    let moved_along = scratch.did("mv d e");
    let renamed = scratch.did("mv e/a b");
    scratch.did("touch other");
    let edited = scratch.did("echo 2 >> b");
    let ids = |path: &str| {
        let log = scratch.run(&format!("log --json {path}")).ok().json();
        log["operations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids("b"), [edited.as_str(), &renamed, &moved_along, &made]);
    assert_eq!(ids("e"), [renamed.as_str(), &moved_along, &made]);
    scratch.run("log b").ok().prints(&made).omits(&unrelated);
    scratch.run("log never").ok().says("no operations changed never");
}

#[test]
fn follows_rollbacks_and_redos() {
    let scratch = Scratch::new("touch a b c");
    let (first, second) = (scratch.did("rm a b"), scratch.did("rm c"));
    let state = || ["states", "can_undo"].map(|field| scratch.logged(&first)[field].clone());
    for (step, wanted) in [
        ("rollback --yes --path a", [json!(["partly_rolled_back"]), json!(true)]),
        ("redo --yes", [json!([]), json!(true)]),
        ("rollback --yes --since 1h", [json!(["rolled_back"]), json!(false)]),
        ("redo --yes", [json!([]), json!(true)]),
        ("trash empty --yes", [json!(["expired"]), json!(false)]),
    ] {
        scratch.run(step).ok();
        assert_eq!(state(), wanted, "after {step}");
    }
    let log = scratch
        .run("log")
        .ok()
        .prints(&second)
        .prints("rollback of 2 operations")
        .prints("redo of 2 operations");
    assert_eq!(log.stdout.lines().count(), 6, "{log:?}");
}

#[test]
fn tells_running_from_interrupted_and_static() {
    let scratch = Scratch::new("touch a b; mkfifo ../gate");
    scratch.guard(&["exec", "--yes", "--capture", "static", "rm b"]).ok();
    let mut running = scratch
        .detached(GUARD)
        .args(["exec", "--yes", "rm a; read < ../gate"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("it has begun", || !scratch.has("a"));
    scratch.run("log").ok().prints("1 deleted  (running)").prints("(static capture)");
    scratch.bash("echo > ../gate").ok();
    running.wait().unwrap();
    wait_until("it has closed", || !scratch.run("log").stdout.contains("running"));

    // Cut the operation's record down to its `begin` line, which is what a killed guard leaves.
    let id = scratch.did("true");
    scratch.bash(&format!("sed -i '2,$d' \"$GUARD_HOME/ops/{id}\"")).ok();
    scratch.run("log -n 1").ok().prints("(interrupted)");
}

#[test]
fn reports_a_damaged_head_and_lists_the_rest() {
    let scratch = Scratch::new("");
    let ids = ["touch a", "touch b", "touch c"].map(|command| scratch.did(command));
    std::fs::write(scratch.store.join("ops").join(&ids[1]), "garbage\n").unwrap();
    scratch.run("log").exits(1).says(&ids[1]).says("damaged").prints(&ids[0]).prints(&ids[2]);
    assert_eq!(scratch.run("log --json").json()["operations"].as_array().unwrap().len(), 2);
}

#[test]
fn a_long_history_is_printed_while_it_is_read() {
    let scratch = Scratch::new("");
    let (oldest, other) = (scratch.did("touch a"), scratch.did("true"));
    std::fs::write(scratch.store.join("ops").join(&oldest), "garbage\n").unwrap();
    scratch.bash(&format!("yes {other} | head -1000 >> $GUARD_HOME/index")).ok();
    scratch.bash("CLAUDE_CODE_SESSION_ID=s1 guard exec 'touch newest'").ok();
    for flags in ["--json", "--session s1", "--since 1h"] {
        // The error about the damaged oldest operation shows when guard read it. The newest must have been printed
        // before.
        let both = scratch.bash(&format!("guard log {flags} 2>&1")).exits(1).stdout;
        assert!(both.find("touch newest").unwrap() < both.find("damaged").unwrap(), "{flags}");
    }
}

#[test]
fn a_dry_run_of_an_interrupted_rollback_answers_in_json() {
    let scratch = Scratch::new("seq 100000 > big");
    scratch.did("echo x | dd of=big conv=notrunc status=none");
    assert_ne!(scratch.bash("ulimit -f 64; guard rollback --yes").code, 0);
    assert_eq!(
        scratch.run("rollback --dry-run --json").ok().says("interrupted").json()["status"],
        "interrupted"
    );
}

#[test]
fn show_gives_each_change_with_its_backup() {
    let scratch = Scratch::new("echo old > a; echo m > m");
    let id = scratch.did("echo new > a; mv m n; touch c");
    scratch.did("true");
    scratch
        .run("show")
        .ok()
        .prints(&format!("operation {id}"))
        .prints("exit 0")
        .prints("m -> n")
        .prints("echo new > a");
    let changes = || scratch.run(&format!("show {} --json", &id[..5])).ok().json()["changes"].take();
    let [a, c, n] = [0, 1, 2].map(|index| changes()[index].take());
    assert_eq!([&a["action"], &c["action"], &n["action"]], ["modify", "create", "move"]);
    // Overwritten content is compressed, so it has no path of its own.
    assert_eq!(a["backup_path"], json!(null));
    assert_eq!(scratch.run(&format!("show {id}^:a")).ok().stdout, "old\n");
    scratch.did("rm c");
    let deleted = || scratch.run("show --json").ok().json()["changes"][0]["backup_path"].take();
    assert!(std::path::Path::new(deleted().as_str().unwrap()).is_file());
    assert_eq!((&n["original_path"], &c["backup_path"]), (&json!(scratch.workspace.join("m")), &json!(null)));

    scratch.run("trash empty --yes").ok();
    assert_eq!(deleted(), json!(null));
    scratch.run("show nosuch").exits(125).says("no operation has the id").says("hint:");
}

#[test]
fn names_and_commands_cannot_steer_the_terminal() {
    let scratch = Scratch::new("printf '\\e[2J\\n' > $'a\\e[2J\\xff'");
    scratch.did("rm a* # \x1b[2J");
    for words in ["log", "show", "diff", "diff --stat", "trash list"] {
        let mut terminal = Terminal::start(&scratch, &["sh", "-c", &format!("guard {words}")]);
        assert_eq!(terminal.expect("\\x1b[2J").wait(), 0);
        assert!(
            terminal.screen.contains("\x1b[3") && !terminal.screen.contains("\x1b[2J"),
            "{}",
            terminal.screen
        );
    }
}

#[test]
fn every_command_of_an_agent_has_its_exit_status() {
    let scratch = Scratch::new("");
    let agent = "for n in {1..20}; do setsid bash -c \"exit $n\" & done; wait
        bash -c 'exec false'; bash -c 'kill -9 $$'; bash -c '(' ; bash -c 'sleep 0.1 & exit 4'; true";
    std::fs::write(scratch.root.join("agent"), agent).unwrap();
    scratch.run("run -- bash ../agent").ok();
    let log = scratch.run("log --session last --json").ok().json();
    let ending_of = |command: &str| {
        let operation =
            log["operations"].as_array().unwrap().iter().find(|it| it["command"] == command).unwrap();
        (operation["exit_code"].as_i64(), operation["signal"].as_i64())
    };
    for code in 1..=20 {
        assert_eq!(ending_of(&format!("exit {code}")), (Some(code), None));
    }
    assert_eq!(
        ["exec false", "kill -9 $$", "(", "sleep 0.1 & exit 4"].map(ending_of),
        [(Some(1), None), (None, Some(9)), (Some(2), None), (Some(4), None)]
    );
}
