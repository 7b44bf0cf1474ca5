//! Commands that run with no supervisor, as they do on a Mac.

use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};

use crate::common::mac::like_a_mac;
use crate::common::terminal::Terminal;
use crate::common::{GUARD, IN_NEW_SESSION, Scratch, finish, wait_until};

/// Starts `guard exec` as the leader of a group, and returns once the command has made the file `pid`.
fn start(scratch: &Scratch, command: &str) -> (Child, Pid) {
    let guard = scratch.detached(GUARD).args(["exec", "--yes", command]).spawn().unwrap();
    wait_until("the command has started", || scratch.has("pid") && scratch.read("pid").ends_with('\n'));
    let pid = Pid::from_child(&guard);
    (guard, pid)
}

#[test]
fn large_and_sparse_files_come_back_whole() {
    like_a_mac(|| {
        for capture in ["auto", "static"] {
            let scratch =
                Scratch::new("seq 200000 > data; seq 30000 > sparse; dd if=data of=sparse bs=1024 seek=4096");
            let before = [scratch.read("data"), scratch.read("sparse")];
            let command = "rm data; echo gone > sparse; exit 7";
            let report =
                scratch.guard(&["exec", "--yes", "--json", "--capture", capture, command]).exits(7).json();
            assert_ne!(report["capture"], "syscall");
            scratch.guard(&["rollback", "--yes"]).ok();
            assert!([scratch.read("data"), scratch.read("sparse")] == before, "{capture}");
        }
    });
}

#[test]
fn a_socket_does_not_stop_a_rollback() {
    like_a_mac(|| {
        let scratch = Scratch::new("mkdir -p t/a t/z; echo work | tee t/a/notes t/z/notes");
        let socket = scratch.workspace.join("t/s");
        UnixListener::bind(&socket).unwrap();
        scratch.exec("rm -rf t").ok();
        scratch.guard(&["rollback", "--yes"]).ok();
        assert_eq!([scratch.read("t/a/notes"), scratch.read("t/z/notes")], ["work\n"; 2]);
        assert!(socket.symlink_metadata().unwrap().file_type().is_socket());
    });
}

#[test]
fn a_time_limit_ends_orphans_and_daemons() {
    like_a_mac(|| {
        let scratch = Scratch::new("echo 'trap \"\" TERM; echo $$ > $1; exec sleep 600' > ../job");
        let command = format!(
            "(sh ../job orphan &); ({IN_NEW_SESSION} sh ../job daemon &); (env -i /bin/sh ../job bare &); sleep 600"
        );
        scratch.guard(&["exec", "--yes", "--timeout", "3s", &command]).exits(124);
        for job in ["orphan", "daemon", "bare"] {
            assert!(!scratch.is_running(job), "{job}");
        }
    });
}

#[test]
fn a_background_job_is_reported_and_can_go_on_printing() {
    like_a_mac(|| {
        let scratch = Scratch::new("mkfifo ../go");
        let command = "touch made; (read < ../go; seq 100000 && touch ../done) &";
        scratch.guard(&["exec", "--yes", "--json", command]).ok().prints("left a background job");
        scratch.bash("echo > ../go").ok();
        wait_until("the job has finished", || scratch.has("../done"));
        let quiet = scratch.guard(&["exec", "--yes", "--json", "touch other"]).ok();
        assert!(!quiet.stdout.contains("background job"), "{quiet:#?}");
    });
}

#[test]
fn a_signal_reaches_the_command_once_whether_sent_to_guard_or_to_its_group() {
    like_a_mac(|| {
        let scratch = Scratch::new("touch got");
        let counter = r#"exec perl -e '$SIG{USR1} = sub { `echo USR1 >> got` }; $SIG{TERM} = sub { exit 9 };
            `echo $$ > pid`; select undef, undef, undef, 0.01 while 1'"#;
        let (mut guard, pid) = start(&scratch, counter);
        for (sent, send) in (1..).zip([kill_process_group, kill_process, kill_process_group]) {
            send(pid, Signal::USR1).unwrap();
            wait_until("the signal has arrived", || scratch.read("got").lines().count() >= sent);
        }
        kill_process(pid, Signal::TERM).unwrap();
        assert_eq!(guard.wait().unwrap().code(), Some(9));
        assert_eq!(scratch.read("got"), "USR1\n".repeat(3));
    });
}

#[test]
fn killing_guard_kills_the_shell() {
    like_a_mac(|| {
        let scratch = Scratch::new("");
        let (mut guard, _) = start(&scratch, "echo $$ > pid; exec sleep 600");
        guard.kill().unwrap();
        assert_eq!(guard.wait().unwrap().signal(), Some(libc::SIGKILL));
        wait_until("the shell has died", || !scratch.is_running("pid"));
    });
}

#[test]
fn guard_stops_and_continues_with_the_command() {
    like_a_mac(|| {
        let scratch = Scratch::new("");
        let (mut guard, pid) = start(&scratch, "echo $$ > pid; kill -STOP $$; exit 5");
        assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
        kill_process(pid, Signal::CONT).unwrap();
        assert_eq!(guard.wait().unwrap().code(), Some(5));
    });
}

#[test]
fn the_command_has_the_terminal_and_ctrl_c_leaves_it_undoable() {
    like_a_mac(|| {
        let scratch = Scratch::new("echo keep > a");
        let command = "rm a; echo name?; read name; echo hello $name; sleep 600";
        let mut terminal = Terminal::start(&scratch, &["guard", "exec", "--yes", command]);
        terminal.expect("name?\r\n").send("Ada\n").expect("hello Ada").send("\x03");
        assert_eq!(terminal.wait(), 128 + libc::SIGINT);
        scratch.guard(&["rollback", "--yes"]).ok();
        assert_eq!(scratch.read("a"), "keep\n");
    });
}

#[test]
fn a_worker_refuses_what_guard_did_not_send() {
    let scratch = Scratch::new("");
    scratch.guard(&["__worker", "nothing"]).exits(125).says("there is no worker called `nothing`");
    scratch
        .guard_with_input(&["__worker", "snapshot"], b"{")
        .exits(125)
        .says("cannot read the worker's request");
}

#[test]
fn the_smoke_test_passes() {
    like_a_mac(|| {
        let smoke = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/smoke");
        finish(&mut Scratch::new("").detached(smoke), b"").ok().prints("Every file came back.");
    });
}
