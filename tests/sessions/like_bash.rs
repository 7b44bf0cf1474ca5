//! What other processes see of a guarded command is what they would see of bash.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};

use crate::common::{Scratch, wait_until};

/// A Python program that counts each delivery of SIGTERM in a file, and ends at SIGUSR1. Two signals that are pending
/// together would count as one, so the program waits in `sigwait` to take the first before guard can forward a second.
const COUNTER: &str = "import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
open('ready', 'w')
while signal.sigwait([signal.SIGTERM, signal.SIGUSR1]) == signal.SIGTERM:
    with open('count', 'a') as count: count.write('x')";

#[test]
#[ignore = "needs python3"]
fn a_signal_arrives_once_whether_sent_to_guard_or_its_group() {
    for send in [kill_process, kill_process_group] {
        let scratch = Scratch::new("");
        std::fs::write(scratch.root.join("counter.py"), COUNTER).unwrap();
        let mut command = scratch.command("guard");
        command.args(["exec", "--yes", "exec python3 ../counter.py"]).process_group(0);
        let mut guard = command.spawn().unwrap();
        let pid = Pid::from_child(&guard);
        wait_until("it is ready", || scratch.has("ready"));
        send(pid, Signal::TERM).unwrap();
        wait_until("it has the signal", || scratch.has("count"));
        // Give a second SIGTERM, if guard sends one, time to arrive before the program is told to end.
        std::thread::sleep(std::time::Duration::from_millis(200));
        kill_process(pid, Signal::USR1).unwrap();
        guard.wait().unwrap();
        assert_eq!(scratch.read("count"), "x");
    }
}

#[test]
fn the_parent_of_a_program_that_stops_itself_is_told() {
    for args in [&["exec", "--yes"][..], &["run", "--", "bash", "-c"]] {
        let scratch = Scratch::new("");
        let mut command = scratch.command("guard");
        let mut guard = command.args(args).arg("kill -STOP $$; exit 7").process_group(0).spawn().unwrap();
        let pid = Pid::from_child(&guard);
        let state = || waitpid(Some(pid), WaitOptions::UNTRACED | WaitOptions::NOHANG).unwrap();
        wait_until("it stops", || state().is_some_and(|(_, status)| status.stopped()));
        kill_process(pid, Signal::CONT).unwrap();
        assert_eq!(guard.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn a_truncated_file_keeps_its_inode_for_watchers_and_bind_mounts() {
    let scratch = Scratch::new("yes | head -c 3M > big");
    let inode = || scratch.bash("stat -c %i big").ok().stdout;
    let before = inode();
    scratch.exec("echo short > big").ok();
    assert_eq!(inode(), before);
}

#[test]
#[ignore = "needs python3"]
fn idle_jobs_that_hold_files_are_not_looked_at_again_and_again() {
    let scratch = Scratch::new("");
    let mut agent = crate::puppet::Puppet::start(&scratch);
    let supervisor = agent.supervisor();
    for job in ["one", "two", "three"] {
        agent.runs(&format!("tail --pid $PPID -s 0.5 -f /dev/null > {job}.log &"));
    }
    let reads = || scratch.bash(&format!("grep syscr /proc/{supervisor}/io")).ok().stdout;
    wait_until("the supervisor reads nothing for several of its ticks", || {
        let before = reads();
        std::thread::sleep(std::time::Duration::from_millis(800));
        reads() == before
    });
    agent.ends();
}

#[test]
#[ignore = "needs root"]
fn a_process_group_may_lie_outside_the_container() {
    let scratch = Scratch::new("echo a > a");
    scratch
        .bash("unshare --pid --fork --mount-proc sh -c 'guard exec --yes \"rm a\"; guard rollback --yes'")
        .ok();
    assert_eq!(scratch.read("a"), "a\n");
    scratch.guard(&["log"]).ok().prints("rm a");
}

#[test]
fn the_debug_log_says_what_was_saved_and_holds_no_secret() {
    let scratch = Scratch::new("echo private-content > a; echo b > b");
    let command = "API_TOKEN=private-token true; echo new > a; rm b";
    scratch.bash(&format!("GUARD_LOG=../log guard exec --yes '{command}'")).ok();
    let log = scratch.read("../log");
    assert!(log.contains("saving the content of") && log.contains("/ws/b to the trash"), "{log}");
    assert!(!log.contains("private-"), "{log}");
}

#[test]
fn a_path_through_a_file_is_not_a_directory() {
    let scratch = Scratch::new("touch file other");
    for command in ["echo x > file/inside", "mkdir file/inside", "ln -s other file/inside"] {
        scratch.exec(command).exits(1).says("Not a directory");
    }
}
