//! When something goes wrong with a snapshot, no file is lost, and guard says what it cannot undo.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::ANYTHING;
use crate::common::terminal::Terminal;
use crate::common::{Scratch, wait_until};
use crate::{Mount, TREE};

const IN_SNAPSHOT: &str = "cd $GUARD_HOME/snapshots/workspaces/*";

#[test]
fn damage_between_commands_costs_nothing() {
    for damage in [
        "printf X 1<> index",
        "sed -i s/top/tip/ index",
        "truncate -s 40 index",
        "truncate -s -1 index",
        ": > index",
        "truncate -s 3 ../../../content/*.pack",
        "rm ../../../content/*.pack",
    ] {
        let scratch = Scratch::new(TREE);
        let before = scratch.snapshot();
        scratch.snap(ANYTHING).ok();
        scratch.bash(&format!("{IN_SNAPSHOT} && {damage}")).ok();
        assert_eq!(scratch.report("rm -r src")["warnings"], serde_json::Value::Null, "{damage}");
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn an_index_that_is_damaged_during_a_command_is_owned_up_to() {
    let scratch = Scratch::new(TREE);
    scratch.snap("rm top").ok();
    let damage = format!("rm src/a; {IN_SNAPSHOT} && printf X 1<> index");
    std::fs::write(scratch.root.join("damage"), damage).unwrap();
    scratch.snap("rev ../damage | rev | sh").ok().says("was damaged or deleted");
    scratch.guard(&["log"]).ok().prints("incomplete");

    scratch.snap("rm src/b").ok();
    scratch.rollback(&["--last", "2"]).ok();
    assert!(scratch.has("top") && scratch.has("src/b"));
}

#[test]
fn damaged_content_is_never_restored_and_is_read_again() {
    let scratch = Scratch::new(&format!("{TREE}; sleep 0.1"));
    scratch.snap(ANYTHING).ok();
    // Store one more file, since guard would find damage to the store's newest content before the command ran.
    scratch.snap(&format!("echo newest > late; {ANYTHING}")).ok();
    scratch.bash("sed -i 's/one/ONE/; s/note/NOTE/' $GUARD_HOME/content/*.pack").ok();
    scratch.snap("rm src/a src/b").ok().says("src/a is damaged");
    scratch.rollback(&["--force"]).says("src/a");
    assert!(!scratch.has("src/a") && scratch.has("src/b"));
    scratch.snap("rm docs/n").ok();
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("docs/n"), "note\n");
}

#[test]
fn files_that_come_and_go_during_the_walk_do_no_harm() {
    let scratch = Scratch::new(TREE);
    let churn = "until [ -e ../stop ]; do mkdir -p t/u; for n in 1 2 3 4; do echo $n > t/u/$n; done; mv t/u t/v; rm -r t; done";
    let mut churner = scratch.command("bash").args(["-c", churn]).spawn().unwrap();
    for _ in 0..15 {
        scratch.snap(ANYTHING).ok();
    }
    let id = scratch.report("rm top")["id"].as_str().unwrap().to_owned();
    scratch.bash("touch ../stop").ok();
    churner.wait().unwrap();
    scratch.rollback(&[&id, "--path", "top"]).ok();
    assert_eq!(scratch.read("top"), "top\n");
}

#[test]
fn a_command_whose_guard_is_killed_is_still_undone() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    let command = "rm -r src; echo new > top; exec sleep 60";
    let mut guard =
        scratch.command("guard").args(["exec", "--yes", "--capture", "snapshot", command]).spawn().unwrap();
    wait_until("it has written", || scratch.read("top") == "new\n");
    guard.kill().unwrap();
    guard.wait().unwrap();
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

/// `guard log` records what the killed command did. The test kills `guard log` too, a little later each time.
#[test]
fn a_kill_while_the_changes_are_written_down_records_them_once() {
    let scratch = Scratch::new("mkdir d; for n in {1..600}; do echo $n > d/$n; done");
    let before = scratch.snapshot();
    let command = "rm -r d; exec sleep 60";
    let mut guard =
        scratch.command("guard").args(["exec", "--yes", "--capture", "snapshot", command]).spawn().unwrap();
    wait_until("it has deleted", || !scratch.has("d"));
    guard.kill().unwrap();
    guard.wait().unwrap();
    for milliseconds in (0..).step_by(7) {
        let mut log = scratch.command("guard").arg("log").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        kill_process(Pid::from_child(&log), Signal::KILL).unwrap();
        if log.wait().unwrap().success() {
            break;
        }
    }
    // A kill just after an operation's record is created leaves an empty operation in the log, so the counts are
    // summed.
    let deleted: u64 = scratch.operations().iter().filter_map(|it| it["counts"]["deleted"].as_u64()).sum();
    assert_eq!(deleted, 601);
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

/// Holds the lock on the workspace's snapshot until the file is dropped, which to guard is like a disk that hangs.
fn stall(scratch: &Scratch) -> std::fs::File {
    let area =
        std::fs::read_dir(scratch.store.join("snapshots/workspaces")).unwrap().next().unwrap().unwrap();
    let lock = std::fs::File::open(area.path().join("lock")).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
fn a_slow_snapshot_shows_progress_before_and_after_the_command() {
    let scratch = Scratch::new(TREE);
    scratch.snap(ANYTHING).ok();
    let lock = stall(&scratch);
    let argv = ["guard", "exec", "--yes", "--capture", "snapshot", "echo sta''rted; read; rm top"];
    let mut terminal = Terminal::start(&scratch, &argv);
    terminal.expect("taking a snapshot");
    lock.unlock().unwrap();
    terminal.expect("started");
    lock.lock().unwrap();
    terminal.send("\n").expect("taking a snapshot");
    lock.unlock().unwrap();
    assert_eq!(terminal.expect("deleted 1 file").wait(), 0);
}

#[test]
fn an_undo_that_has_to_wait_shows_that_it_is_at_work() {
    let scratch = Scratch::new(TREE);
    scratch.snap("rm top").ok();
    let lock = stall(&scratch);
    let mut terminal = Terminal::start(&scratch, &["guard", "undo", "--yes"]);
    terminal.expect("looking for changes (1 s)");
    lock.unlock().unwrap();
    assert_eq!(terminal.expect("undid").wait(), 0);
}

#[test]
#[ignore = "waits as long as a hook may"]
fn a_hook_gives_way_to_a_stalled_snapshot_and_says_so() {
    let scratch = Scratch::new(TREE);
    scratch.snap(ANYTHING).ok();
    let lock = stall(&scratch);
    scratch.before("slow").prints("not ready in time");
    lock.unlock().unwrap();
    wait_until("the call is open", || {
        scratch.bash("grep -rq 'began before' $GUARD_HOME/snapshots").code == 0
    });
    scratch.bash("rm top").ok();
    scratch.after("slow").prints("first changes may be missing");
    scratch.rollback(&[]);
    assert!(scratch.has("top"));
}

#[test]
#[ignore = "needs root"]
fn what_cannot_be_read_is_named_and_the_rest_is_undone() {
    let scratch = Scratch::unprivileged(TREE);
    let theirs =
        "echo secret > theirs; chmod 600 theirs; mkdir -m 700 closed; mkdir -m 744 listed; touch listed/f";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", theirs])
            .current_dir(&scratch.workspace)
            .status()
            .unwrap()
            .success()
    );
    let done =
        scratch.snap("rm -f theirs top").ok().says("closed cannot be read").says("listed cannot be read");
    done.says("theirs was deleted, and was not saved");
    scratch.rollback(&[]).says("theirs was deleted, and was not saved");
    assert!(scratch.has("top") && scratch.has("listed/f") && !scratch.has("theirs"));
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_stops_a_command_before_it_runs_or_only_delays_its_record() {
    let mut scratch = Scratch::new(&format!("{TREE}; head -c 3M /dev/urandom > big"));
    let disk = Mount::new(&scratch, "mount -t tmpfs -o size=2m tmpfs $at");
    scratch.store = disk.0.join("store");
    scratch.snap("rm big").exits(125).says("nothing was run");
    assert!(scratch.has("big"));
    scratch.snap("rm top").ok().says("big does not fit");
    scratch.rollback(&[]).ok();
    assert!(scratch.has("top"));

    scratch.bash("rm big; echo 'cat /dev/zero > ../disk/filler' > ../fill").ok();
    let before = scratch.snapshot();
    scratch
        .snap("rm -r src; rev ../fill | rev | sh; true")
        .ok()
        .says("No space left")
        .says("nothing is lost");
    scratch.bash("rm ../disk/filler").ok();
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}
