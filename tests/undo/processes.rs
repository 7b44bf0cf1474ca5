//! The command as a process: its terminal, signals, background jobs, and guards inside it.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::TREE;
use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch, wait_until};

#[test]
fn a_terminal_program_has_the_terminal_and_gets_ctrl_c() {
    let scratch = Scratch::new(TREE);
    let program = "rm top; stty size; read -p 'name? ' n; echo \"hi $n\"; trap 'echo caught' INT; echo ready; cat; trap - INT; echo again; cat";
    let mut terminal = Terminal::start(&scratch, &["guard", "exec", "--yes", program]);
    terminal.expect("40 120").expect("name? ").send("Ada\n").expect("hi Ada").expect("ready");
    terminal.send("one\n").expect("one\r\none").send("\x03").expect("caught").expect("again");
    terminal.send("two\n").expect("two\r\ntwo").send("\x03");
    assert_eq!(terminal.wait(), 130);
    assert_eq!(terminal.screen.matches("caught").count(), 1);
    scratch.rollback(&[]).ok();
    assert!(scratch.has("top"));
}

#[test]
fn ctrl_z_and_fg_work_as_without_guard() {
    let scratch = Scratch::new(TREE);
    let mut terminal = Terminal::start(&scratch, &["bash", "--norc", "-i"]);
    terminal
        .send("guard exec --yes 'echo $$ > ~/pid; echo re$((1))dy; read; rm top'\n")
        .expect("re1dy")
        .send("\x1a")
        .expect("Stopped");
    wait_until("the shell has stopped too", || {
        scratch.bash("grep 'State:.T' /proc/$(< ~/pid)/status").code == 0
    });
    terminal.send("fg\n").expect("fg\r").expect("rm top").send("\n").expect("deleted 1 file").send("exit\n");
    assert_eq!(terminal.wait(), 0);
}

#[test]
fn signals_to_guard_reach_the_shell() {
    let scratch = Scratch::new("");
    let command = "trap 'echo bye > got; exit 7' TERM; touch ready; while :; do sleep 0.02; done";
    let mut guard = scratch.command(GUARD).args(["exec", "--yes", command]).spawn().unwrap();
    wait_until("it runs", || scratch.has("ready"));
    kill_process(Pid::from_child(&guard), Signal::TERM).unwrap();
    assert_eq!(guard.wait().unwrap().code(), Some(7));
    assert_eq!(scratch.exec("kill -USR1 $$").code, 128 + libc::SIGUSR1);
    scratch.bash("trap '' HUP; guard exec 'kill -HUP $$; echo alive'").ok().prints("alive");
    scratch.bash("guard exec 'yes | head -1; echo ${PIPESTATUS[0]} >&3' 3>&1").ok().prints("141");
}

#[test]
fn a_background_job_stays_captured_and_holds_nothing_up() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go"));
    let before = scratch.snapshot();
    scratch.exec("rm top; setsid sh -c 'read _ < ../go; rm -r src' > /dev/null 2>&1 &").ok();
    scratch.bash("echo > ../go").ok();
    wait_until("the job has run", || !scratch.has("src"));
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_supervisor_that_stays_holds_none_of_the_callers_descriptors() {
    let scratch = Scratch::new("mkfifo ../go");
    // Each `cat` ends only once nobody holds its pipe.
    let job = "cat ../go > /dev/null 2>&1 5>&- 250>&- &";
    scratch.bash(&format!("guard exec --yes 'echo high >&250; {job}' 5>&1 250>&1 | cat")).ok().prints("high");
    scratch.bash("echo > ../go").ok();
}

#[test]
fn a_job_that_outlives_its_rollback_goes_on_in_a_new_operation() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go"));
    scratch.exec("rm top; (read < ../go; rm top docs/n) > /dev/null 2>&1 &").ok();
    scratch.rollback(&[]).ok().says("still running");
    scratch.bash("echo mine > top; echo > ../go").ok();
    wait_until("the job has run", || !scratch.has("docs/n"));
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("top"), "mine\n");
}

#[test]
fn a_later_edit_is_a_conflict_while_a_job_lives_on() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go"));
    scratch.exec("echo x > top; cat ../go > /dev/null 2>&1 &").ok();
    wait_until("it is observed", || scratch.bash("grep -q seen $GUARD_HOME/ops/*.wal").code == 0);
    scratch.bash("echo mine > top; echo > ../go").ok();
    scratch.rollback(&[]).exits(1).says("top was edited");
}

#[test]
fn what_a_job_writes_through_an_open_file_is_its_own() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go"));
    let before = scratch.snapshot();
    scratch.exec("exec 3> top 4> new; (read < ../go; echo late >&3; echo late >&4; sleep 0.4; rm src/a) > /dev/null 2>&1 &").ok();
    scratch.bash("sleep 0.4; echo > ../go").ok();
    wait_until("the job has run", || !scratch.has("src/a"));
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_guard_inside_a_guard_joins_it() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    scratch.exec("rm top; env -i PATH=$PATH HOME=$HOME GUARD_HOME=$GUARD_HOME guard exec --yes 'rm -r src; exit 3'").exits(3);
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_guarded_command_may_undo_only_its_own_work_and_never_by_force() {
    let scratch = Scratch::new(TREE);
    let earlier = scratch.operation("rm top");
    scratch.exec("rm -r src; guard rollback --yes && cat src/a").ok().prints("one");
    scratch.exec(&format!("guard rollback --yes {earlier}")).exits(125).says("only its own");
    scratch.exec("rm -r src; guard rollback --yes --force").exits(125).says("--force");
    assert!(!scratch.has("top") && !scratch.has("src"));
}

#[test]
fn a_store_that_cannot_be_written_runs_nothing() {
    let scratch = Scratch::unprivileged("echo a > a; guard exec true; chmod a-w $GUARD_HOME/ops");
    scratch.exec("rm a").exits(125).says("cannot write to the store").says("hint:");
    assert!(scratch.has("a"));
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let scratch = Scratch::new(TREE);
    scratch.exec("rm top").ok();
    for args in [&["log"][..], &["diff"], &["rollback", "--dry-run"], &["scan", "."], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            scratch.command(GUARD).args(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!said.contains("panic") && !said.contains("pipe"), "{args:?}: {said}");
    }
}
