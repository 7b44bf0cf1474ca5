//! What a dry run cannot reach, and what it leaves behind.

use std::io::{ErrorKind, Read};
use std::net::TcpListener;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use rustix::process::{Pid, Signal};

use crate::common::{GUARD, wait_until};
use crate::{Place, User, sleeper};

fn reaches_nothing_outside(user: User) {
    let place = Place::new(user, "mkfifo pipe; mkdir ../store; echo saved > ../store/secret");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let mut options = std::fs::File::options();
    let mut pipe =
        options.read(true).custom_flags(libc::O_NONBLOCK).open(place.workspace.join("pipe")).unwrap();
    let script = format!(
        "echo hello > /dev/tcp/127.0.0.1/{port} && echo network
        echo hello 1<> pipe
        test -e /proc/{pid}/fd && echo process
        cat \"$GUARD_HOME\"/secret
        touch \"$GUARD_HOME\"/new && echo store
        find /dev -type b
        ls /proc/1/cwd/ && echo real root
        echo end",
        port = server.local_addr().unwrap().port(),
        pid = std::process::id(),
    );
    std::fs::write(place.workspace.join("try.sh"), script).unwrap();
    let report = place.dry_run("bash try.sh");
    assert_eq!(report["stdout"], "end\n", "{report:#}");
    assert!(report["warnings"].to_string().contains("network"), "{report:#}");
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(pipe.read(&mut [0; 8]).unwrap(), 0);
}

#[test]
fn this_user_reaches_nothing_outside() {
    reaches_nothing_outside(User::Current);
}

#[test]
#[ignore = "needs root"]
fn an_ordinary_user_reaches_nothing_outside() {
    reaches_nothing_outside(User::Nobody);
}

#[test]
#[ignore = "needs root and perl"]
fn a_socket_in_the_workspace_leads_nowhere() {
    for user in [User::Current, User::Nobody] {
        let place = Place::new(user, "echo 'IO::Socket::UNIX->new(q(sock)) or exit 7' > try.pl");
        let _server = UnixListener::bind(place.workspace.join("sock")).unwrap();
        std::fs::set_permissions(place.workspace.join("sock"), PermissionsExt::from_mode(0o777)).unwrap();
        place.bash("perl -MIO::Socket try.pl").ok();
        let report = place.dry_run("perl -MIO::Socket try.pl");
        assert_eq!(report["exit_code"], 7, "{report:#}");
        assert!(report["warnings"].to_string().contains("socket"), "{report:#}");
    }
}

#[test]
fn a_timeout_ends_everything_and_keeps_the_changes_so_far() {
    let place = Place::new(User::Current, "");
    let seconds = format!("300.1{}", std::process::id());
    let command = format!("touch made; setsid sleep {seconds} & yes");
    let report = place.guard(&["exec", "--dry-run", "--json", "--timeout", "2", &command]).json();
    assert_eq!(place.listed(&report), "create made");
    assert!(report["warnings"].to_string().contains("timed out"));
    assert!(sleeper(&seconds).is_none());
}

#[test]
fn killing_guard_ends_everything() {
    for signal in [Signal::INT, Signal::KILL] {
        let place = Place::new(User::Current, "mkdir ../tmp");
        let seconds = format!("300.2{}", std::process::id());
        let mut guard = place.command(GUARD);
        guard.args(["exec", "--dry-run", &format!("touch made; setsid sleep {seconds} & wait")]);
        let mut guard = guard.env("TMPDIR", place.root.join("tmp")).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the command runs", || sleeper(&seconds).is_some());
        rustix::process::kill_process(Pid::from_child(&guard), signal).unwrap();
        guard.wait().unwrap();
        wait_until("the command has ended", || sleeper(&seconds).is_none());
        assert_eq!(place.bash("find . ../tmp -mindepth 1").ok().stdout, "");
    }
}
