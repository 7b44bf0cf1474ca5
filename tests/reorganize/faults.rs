//! A plan that fails, is interrupted or is killed midway can always be put back.

use rustix::process::{Pid, Signal, kill_process};

use crate::common::terminal::Terminal;
use crate::common::{Scratch, wait_until};
use crate::save_plan;

/// The number of moves in a plan that is still running long after its first move is visible.
const MOVES: usize = 20_000;

/// Starts a long plan at a terminal, and suspends guard midway.
fn frozen_midway(scratch: &Scratch) -> (Terminal, Pid) {
    let moves = (0..MOVES).map(|n| format!("move {} {}", name(n), name(n + 1)));
    let steps: Vec<_> = ["delete junk".into(), "move new old !".into()].into_iter().chain(moves).collect();
    let frozen = frozen_once(scratch, &steps, || !scratch.has(&name(0)));
    assert!(!scratch.has(&name(MOVES)), "the plan ended too soon");
    frozen
}

fn frozen_once(scratch: &Scratch, steps: &[String], has_begun: impl FnMut() -> bool) -> (Terminal, Pid) {
    let command = format!("echo $$ > ../pid; exec guard apply --yes {}", save_plan(scratch, steps));
    let terminal = Terminal::start(scratch, &["bash", "-c", &command]);
    wait_until("the plan has begun", has_begun);
    let pid = Pid::from_raw(scratch.read("../pid").trim().parse().unwrap()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    (terminal, pid)
}

fn name(number: usize) -> String {
    format!("d{}/{number}", number % 7)
}

fn scratch() -> Scratch {
    Scratch::new("mkdir d0 junk; echo data > d0/0; echo 1 > junk/f; echo old > old; echo new > new")
}

#[test]
fn a_failure_midway_puts_everything_back() {
    let scratch = scratch();
    scratch.bash("yes | head -c $((4 << 20)) > big").ok();
    let before = scratch.snapshot();
    let plan =
        save_plan(&scratch, &["delete junk", "move new old !", "move d0 x/y", "copy big x/big", "mkdir z"]);
    let done = scratch.bash(&format!("trap '' XFSZ; ulimit -f 1024; guard apply --yes {plan}"));
    done.exits(1).says("step 4 failed: cannot copy big to x/big: File too large").says("put back");
    scratch.snapshot().assert_is(&before);
}

#[test]
fn ctrl_c_puts_everything_back() {
    let scratch = scratch();
    let before = scratch.snapshot();
    let (mut terminal, pid) = frozen_midway(&scratch);
    terminal.send("\x03").expect("^C");
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(terminal.expect("interrupted at step").expect("put back").wait(), 130);
    scratch.snapshot().assert_is(&before);
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_does_not_wait_for_a_large_copy() {
    const SIZE: u64 = 512 << 20;
    let scratch = Scratch::new(&format!("head -c {SIZE} /dev/zero > big"));
    for action in ["copy", "move"] {
        // The target is on another filesystem, so that guard must copy the bytes and cannot clone or rename the file.
        let far = tempfile::tempdir_in("/dev/shm").unwrap();
        let target = far.path().join("big");
        let steps = [format!("{action} big {}", target.display())];
        let (mut terminal, pid) = frozen_once(&scratch, &steps, || target.exists());
        let part = std::fs::File::open(&target).unwrap();
        terminal.send("\x03").expect("^C");
        kill_process(pid, Signal::CONT).unwrap();
        assert_eq!(terminal.expect("interrupted at step 1").expect("put back").wait(), 130);
        let copied = part.metadata().unwrap().len();
        scratch.guard(&["trash", "empty", "--yes"]).ok();
        assert!(copied < SIZE && !target.exists(), "{action}");
        assert_eq!(scratch.workspace.join("big").metadata().unwrap().len(), SIZE);
    }
}

#[test]
fn rollback_cleans_up_after_kill_9() {
    let scratch = scratch();
    let before = scratch.snapshot();
    let (mut terminal, pid) = frozen_midway(&scratch);
    kill_process(pid, Signal::KILL).unwrap();
    assert_eq!(terminal.wait(), 137);
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_slow_plan_shows_its_progress_on_a_terminal() {
    let scratch = scratch();
    let (mut terminal, pid) = frozen_midway(&scratch);
    // Wait for longer than guard delays its progress bar.
    std::thread::sleep(std::time::Duration::from_millis(400));
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(terminal.expect("Applying [").expect("20,001 moved").wait(), 0);
}
