//! guard survives `kill -9` at random points. A point is a number of bytes recorded and not a time, so the machine's
//! load cannot skew it.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use crate::common::tree::Tree;
use crate::common::{GUARD, Scratch, wait_until};
use crate::{gc, limits, run};

const TREE: &str = "for d in 1 2 3 4 5 6; do mkdir -p d$d/sub; for f in a b c d e f g sub/h sub/i; do
    echo $d $f > d$d/$f; done; ln d$d/a d$d/hard; ln -s b d$d/soft; seq 20000 > d$d/log; done";
const WRECK: &str = "for d in d?; do echo new > $d/a; echo more >> $d/log; sed -i s/b/B/ $d/b; mv $d/c $d/d
    chmod 600 $d/e; rm $d/f $d/soft; cp -r $d/sub $d/copy; rm -rf $d/sub; mv $d moved-$d; mkdir $d; done";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Victim {
    Guard,
    Group,
    Supervisor,
}

fn files_in(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn bytes_recorded(scratch: &Scratch) -> u64 {
    files_in(&scratch.store.join("ops")).filter_map(|file| file.metadata().ok()).map(|info| info.len()).sum()
}

/// Runs guard, and kills `victim` once the store's records have grown by `point` bytes. Returns whether the kill came
/// before guard had finished. Every process that guard started has ended when this function returns.
fn kill_at(scratch: &Scratch, args: &[&str], victim: Victim, point: u64) -> bool {
    let goal = bytes_recorded(scratch).saturating_add(point);
    let mut command = scratch.command(GUARD);
    let mut guard =
        command.args(args).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = Pid::from_child(&guard);
    while guard.try_wait().unwrap().is_none() {
        if bytes_recorded(scratch) < goal {
            std::thread::sleep(std::time::Duration::from_micros(100));
            continue;
        }
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
        let supervisor = children.split(' ').next().and_then(|child| Pid::from_raw(child.parse().ok()?));
        let _ = match victim {
            Victim::Guard => kill_process(pid, Signal::KILL),
            Victim::Group => kill_process_group(pid, Signal::KILL),
            Victim::Supervisor => supervisor.map_or(Ok(()), |pid| kill_process(pid, Signal::KILL)),
        };
        break;
    }
    // Wait for all of guard's processes. The pipes close when the command's last process ends, and an operation's head
    // file is unlocked when the process that records it ends.
    let output = guard.wait_with_output().unwrap();
    let is_free =
        |head: fs::DirEntry| File::open(head.path()).map_or(true, |it| it.try_lock_shared().is_ok());
    wait_until("the supervisor is gone", || files_in(&scratch.store.join("ops")).all(is_free));
    let said = String::from_utf8_lossy(&output.stderr);
    let was_cut = output.status.signal() == Some(9) || said.contains("the supervisor was killed");
    assert!(was_cut || output.status.success(), "{output:?}");
    was_cut
}

/// Runs guard with `args` in fresh projects, kills `victim` at a random point, and calls `recover`. A round that
/// finishes unkilled measures how many bytes guard records, and later rounds pick their points below that.
/// `GUARD_TEST_ROUNDS` sets how many rounds must be cut short.
fn rounds<T>(victim: Victim, args: &[&str], prepare: impl Fn(&Scratch) -> T, recover: impl Fn(&Scratch, T)) {
    let wanted = std::env::var("GUARD_TEST_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(victim as u64 + args.concat().len() as u64);
    let (mut whole, mut cut_short) = (None, 0);
    for _ in 0..wanted * 20 {
        let scratch = Scratch::new(TREE);
        let prepared = prepare(&scratch);
        let is_log = |file: fs::DirEntry| file.path().extension().is_some_and(|it| it == "wal");
        wait_until("the journals are written", || !files_in(&scratch.store.join("ops")).any(is_log));
        let (start, point) = (bytes_recorded(&scratch), whole.map_or(u64::MAX, |whole| random.u64(1..whole)));
        println!("killing {victim:?} after {point} of {whole:?} bytes");
        if kill_at(&scratch, args, victim, point) {
            cut_short += 1;
        } else {
            whole = Some(bytes_recorded(&scratch).saturating_sub(start).max(2));
        }
        recover(&scratch, prepared);
        if cut_short == wanted {
            return;
        }
    }
    panic!("only {cut_short} kills came in time");
}

/// Checks the store. A kill in the middle of a write may cut off a journal's last line, but must cause no other fault.
fn assert_sound(scratch: &Scratch) {
    let report = scratch.guard(&["verify", "--json"]).json();
    assert!(
        report["faults"].as_array().unwrap().iter().all(|fault| fault["kind"] == "torn_journal"),
        "{report:#}"
    );
}

/// Checks the store, and runs `guard VERB`. That may find nothing to undo, if the kill came before the first change or
/// after the last step of a rollback.
fn undo_if_needed(scratch: &Scratch, verb: &str) {
    assert_sound(scratch);
    let done = scratch.guard(&[verb, "--yes"]);
    assert!(done.code == 0 || done.stderr.contains("nothing to"), "{done:#?}");
    assert_sound(scratch);
}

fn roll_back_to(scratch: &Scratch, before: Tree) {
    undo_if_needed(scratch, "rollback");
    scratch.snapshot().assert_is(&before);
}

/// Runs [`WRECK`] under guard, and returns the workspace's state before and after.
fn wrecked(scratch: &Scratch) -> (Tree, Tree) {
    let before = scratch.snapshot();
    run(scratch, WRECK);
    (before, scratch.snapshot())
}

fn finish_rollback(scratch: &Scratch, (before, after): (Tree, Tree)) {
    if files_in(&scratch.store.join("replays")).count() > 0 {
        assert_eq!(gc(scratch, "max_size = 1").ok().json()["expired"], json!([]));
    }
    roll_back_to(scratch, before);
    scratch.guard(&["redo", "--yes"]).ok();
    scratch.snapshot().assert_is(&after);
}

fn rolled_back(scratch: &Scratch) -> (Tree, Tree) {
    let states = wrecked(scratch);
    scratch.guard(&["rollback", "--yes"]).ok();
    states
}

fn finish_redo(scratch: &Scratch, (before, after): (Tree, Tree)) {
    undo_if_needed(scratch, "redo");
    scratch.snapshot().assert_is(&after);
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

fn planned(scratch: &Scratch) -> Tree {
    let steps = (1..=6).filter(|d| scratch.has(&format!("d{d}"))).flat_map(|d| {
        [
            json!({"action": "move", "path": format!("d{d}/a"), "to": format!("new/{d}/a")}),
            json!({"action": "move", "path": format!("d{d}/b"), "to": format!("d{d}/c"), "overwrite": true}),
            json!({"action": "copy", "path": format!("d{d}/sub"), "to": format!("new/{d}/sub")}),
            json!({"action": "delete", "path": format!("d{d}/log")}),
            json!({"action": "move", "path": format!("d{d}"), "to": format!("old/{d}")}),
        ]
    });
    fs::write(scratch.root.join("plan.json"), json!(steps.collect::<Vec<_>>()).to_string()).unwrap();
    scratch.snapshot()
}

fn killed_exec(victim: Victim) {
    rounds(victim, &["exec", "--yes", WRECK], Scratch::snapshot, roll_back_to);
}

#[test]
fn exec_rolls_back_after_guard_is_killed() {
    killed_exec(Victim::Guard);
}

#[test]
fn exec_rolls_back_after_its_process_group_is_killed() {
    killed_exec(Victim::Group);
}

#[test]
fn exec_rolls_back_after_its_supervisor_is_killed() {
    killed_exec(Victim::Supervisor);
}

#[test]
fn new_files_whose_records_die_with_the_supervisor_roll_back_and_others_stay() {
    let scratch = Scratch::new("echo old > old; mkfifo ../go");
    // The loop uses only shell builtins, so that the last files are made within a moment of the kill.
    let fill = "mkdir out out/early; read < ../go; mkdir -p out/a/b; ln old out/link
        for n in {1..300}; do : > out/$n; : > out/early/$n; : > out/a/b/$n; done; kill -9 $PPID";
    let mut guard =
        scratch.command(GUARD).args(["exec", "--yes", fill]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the folder is made", || scratch.has("out/early"));
    scratch.bash("echo mine > out/early/notes; sleep 1.1; echo > ../go").ok();
    assert_eq!(guard.wait().unwrap().code(), Some(125));
    scratch.bash("sleep 1.1; echo mine > out/early/later").ok();
    scratch.guard(&["rollback", "--yes"]).ok();
    let left = scratch.bash("find * | sort").stdout;
    assert_eq!(left, "old\nout\nout/early\nout/early/later\nout/early/notes\n");
}

#[test]
fn a_killed_rollback_is_finished_by_the_next_even_after_gc() {
    rounds(Victim::Group, &["rollback", "--yes"], wrecked, finish_rollback);
}

#[test]
fn a_killed_redo_is_finished_by_the_next() {
    rounds(Victim::Guard, &["redo", "--yes"], rolled_back, finish_redo);
}

#[test]
fn a_killed_apply_rolls_back() {
    rounds(Victim::Guard, &["apply", "--yes", "../plan.json"], planned, roll_back_to);
}

#[test]
fn a_killed_gc_leaves_each_tree_whole_or_says_that_it_expired() {
    let prepare = |scratch: &Scratch| {
        // A tree goes to the trash whole only if it is big and holds no hard-linked work.
        let make_whole = "rm $d/hard; cp $d/a $d/hard; mkdir $d/build; (cd $d/build; touch $(seq 150))";
        scratch.bash(&format!("for d in d?; do {make_whole}; done")).ok();
        limits(scratch, "max_size = 1");
        (1..=6).map(|d| (format!("d{d}"), run(scratch, &format!("rm -rf d{d}")))).collect::<Vec<_>>()
    };
    rounds(Victim::Group, &["--config", "../limits.toml", "gc"], prepare, |scratch, deleted| {
        scratch.guard(&["verify"]).ok();
        for (tree, id) in deleted.iter().rev() {
            let done = scratch.guard(&["rollback", id, "--yes"]);
            if scratch.has(tree) || tree == "d6" {
                assert_eq!(scratch.bash(&format!("find {tree} ! -type d | wc -l")).stdout, "162\n");
            } else {
                done.exits(1).says(&format!("expired, and cannot come back: {tree}"));
            }
        }
        gc(scratch, "").ok();
        assert_eq!(scratch.bash("find ../store/trash -mindepth 1").ok().stdout, "");
    });
}

#[test]
fn a_session_whose_operations_are_undone_side_by_side_survives_a_kill() {
    let prepare = |scratch: &Scratch| {
        scratch.bash("rm d?/hard").ok();
        let before = scratch.snapshot();
        let session =
            "for command in 'echo new > a; mv c d; chmod 600 e' 'sed -i s/n/N/ a; rm -r sub; mv d sub'; do
            for d in d?; do (cd $d; bash -c \"$command\"); done; done";
        scratch.guard(&["run", "--", "bash", "-c", session]).ok();
        (before, scratch.snapshot())
    };
    let rollback = ["rollback", "--session", "last", "--yes"];
    rounds(Victim::Guard, &rollback, prepare, |scratch, (before, after)| {
        let done = scratch.guard(&rollback);
        assert!(done.code == 0 || done.stderr.contains("nothing to"), "{done:#?}");
        assert_sound(scratch);
        scratch.snapshot().assert_is(&before);
        scratch.guard(&["redo", "--yes"]).ok();
        scratch.snapshot().assert_is(&after);
    });
}

/// Has strace kill guard before each of its writing system calls in turn, and calls `recover` each time. A random kill
/// rarely hits the instant between logging a step and taking it.
fn before_every_call<T>(args: &str, prepare: impl Fn(&Scratch) -> T, recover: impl Fn(&Scratch, T)) {
    let mut kills = 0;
    for call in
        ["pwrite64", "write", "renameat2", "linkat", "ftruncate", "utimensat", "/^(unlink|rmdir)", "/^mkdir"]
    {
        for number in 1.. {
            let scratch = Scratch::new(&TREE.replace("1 2 3 4 5 6", "1"));
            let prepared = prepare(&scratch);
            let inject = format!("inject={call}:error=EIO:signal=KILL:when={number}");
            let done = scratch.bash(&format!("strace -o /dev/null -e '{inject}' guard {args}; exit $?"));
            if done.code != 137 {
                done.ok();
                break;
            }
            println!("killing before {call} number {number}");
            kills += 1;
            recover(&scratch, prepared);
        }
    }
    assert!(kills > 5, "only {kills} calls were met");
}

#[test]
#[ignore = "needs strace"]
fn a_rollback_survives_a_kill_before_every_call() {
    before_every_call("rollback --yes", wrecked, finish_rollback);
}

#[test]
#[ignore = "needs strace"]
fn a_redo_survives_a_kill_before_every_call() {
    before_every_call("redo --yes", rolled_back, finish_redo);
}

#[test]
#[ignore = "needs strace"]
fn an_apply_survives_a_kill_before_every_call() {
    before_every_call("apply --yes ../plan.json", planned, roll_back_to);
}
