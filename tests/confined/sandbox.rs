//! Real Landlock and real bubblewrap.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use rustix::process::{Pid, Signal};

use crate::common::{Done, tree, wait_until};
use crate::{Place, User};

const TREE: &str = "mkdir -p src ../outside/deep ../private ~/.ssh ~/Downloads ~/Organized
    echo code > src/a; echo key > ~/.ssh/id; echo diary > ../private/d; echo kept > ../outside/f
    echo film > ~/Downloads/film; (cd ../outside/deep && seq 500 | xargs touch)";

struct Sandboxed {
    place: Place,
    backend: &'static str,
}

impl Sandboxed {
    fn exec(&self, flags: &str, command: &str) -> Done {
        let words = ["exec", "--yes", "--sandbox", self.backend].into_iter().chain(flags.split_whitespace());
        self.place.guard(&words.chain([command]).collect::<Vec<_>>())
    }
}

/// Makes a test of each check for each back end and user.
macro_rules! in_every_sandbox {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            use super::*;

            fn check(backend: &'static str, user: User) {
                super::$check(&Sandboxed { place: Place::new(user, TREE), backend });
            }

            #[test]
            fn landlock() {
                check("landlock", User::Current);
            }

            #[test]
            #[ignore = "needs bubblewrap"]
            fn bwrap() {
                check("bwrap", User::Current);
            }

            #[test]
            #[ignore = "needs root and bubblewrap"]
            fn without_root() {
                check("landlock", User::Nobody);
                check("bwrap", User::Nobody);
            }
        }
    )*};
}

in_every_sandbox!(
    nothing_outside_changes,
    hidden_files_are_unreadable,
    no_network_means_none,
    a_delete_inside_is_rolled_back,
    the_temp_folder_is_private_and_goes_away,
    downloads_can_be_organized,
    limits_hold,
    an_inner_guard_stays_in_the_configured_sandbox,
    a_signal_reaches_the_command,
    git_commits_in_a_linked_work_tree,
    a_dry_run_keeps_to_the_sandbox,
);

fn nothing_outside_changes(sandbox: &Sandboxed) {
    let outside = sandbox.place.root.join("outside");
    let before = tree::snapshot(&outside);
    for command in [
        "echo x > ../outside/f",
        "echo x > ../outside/new",
        "truncate -s 0 ../outside/f",
        "rm -rf ../outside",
        "mv ../outside/deep here",
        "ln ../outside/f twin && echo x > twin",
        "ln -s ../outside/f link && echo x > link",
        "chmod 600 ../outside/f",
        "chmod 600 link",
        "touch -c -d 2001-01-01 ../outside/f",
        "exec 3< ../outside/f; chmod 600 /proc/self/fd/3",
    ] {
        let done = sandbox.exec("", command);
        assert_eq!(done.code, 1, "{command}: {done:#?}");
        tree::snapshot(&outside).assert_is(&before);
    }
    sandbox.exec("", "cat ../outside/f; ls ~ > /dev/null").ok().prints("kept");
    sandbox.exec("--rw ../outside", "rm ../outside/f").ok();
}

fn hidden_files_are_unreadable(sandbox: &Sandboxed) {
    sandbox.exec("", "cat ../private/d").ok().prints("diary");
    let command = "cat ~/.ssh/id ../private/d ../outside/f; ls ../private; ln -s ~/.ssh/id l; cat l
        find \"$GUARD_HOME\" -type f -exec cat {} +; cat src/a";
    assert_eq!(sandbox.exec("--hide ../private --hide ../outside/f", command).ok().stdout, "code\n");
    sandbox.exec("--ro ~/.ssh/id", "cat ~/.ssh/id").ok().prints("key");
}

fn no_network_means_none(sandbox: &Sandboxed) {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
    sandbox.exec("", &connect).ok();
    sandbox.exec("--no-network", &connect).exits(1);
    let send = |word| format!("printf {word} > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port());
    sandbox.exec("--no-network", &send("cut"));
    sandbox.exec("", &send("got")).ok();
    let mut first = [0; 3];
    udp.recv(&mut first).unwrap();
    assert_eq!(&first, b"got");
}

fn a_delete_inside_is_rolled_back(sandbox: &Sandboxed) {
    let before = sandbox.place.snapshot();
    sandbox.exec("", "echo new > src/a; chmod 700 src; rm -r src; echo 1 > made; echo 1 > $TMPDIR/t").ok();
    assert!(!sandbox.place.has("src"));
    sandbox.place.guard(&["rollback", "--yes"]).ok();
    sandbox.place.snapshot().assert_is(&before);
}

fn the_temp_folder_is_private_and_goes_away(sandbox: &Sandboxed) {
    let command = "cd $TMPDIR; mkdir d; touch d/f; chmod 500 d; stat -c %a .; pwd";
    let printed = sandbox.exec("", command).ok().stdout;
    let folder = printed.strip_prefix("700\n").unwrap().trim();
    assert!(!std::path::Path::new(folder).exists());
}

fn downloads_can_be_organized(sandbox: &Sandboxed) {
    let flags = "--ro . --rw ~/Organized --no-network";
    sandbox.exec(flags, "cp ~/Downloads/film ~/Organized/").ok();
    for forbidden in ["rm ~/Downloads/film", "touch new", "cat ~/.ssh/id"] {
        sandbox.exec(flags, forbidden).exits(1);
    }
    sandbox.place.guard(&["rollback", "--yes"]).ok();
    assert!(!sandbox.place.home.join("Organized/film").exists());
}

fn limits_hold(sandbox: &Sandboxed) {
    let grab = "dd if=/dev/zero of=/dev/null bs=200M count=1";
    sandbox.exec("", grab).ok();
    sandbox.exec("--memory 100M", grab).exits(1).says("memory exhausted");
    sandbox.exec("--cpu 1", "sha1sum /dev/zero; echo $?").ok().prints("137");
    let crowd = sandbox.exec("--processes 5", "sh -c 'for n in $(seq 300); do sleep 1 & done'");
    if sandbox.place.user == User::Current && rustix::process::getuid().is_root() {
        crowd.exits(125).says("cannot limit processes for root");
    } else {
        crowd.says("fork");
    }
}

fn a_signal_reaches_the_command(sandbox: &Sandboxed) {
    let words = sandbox.place.guard_words();
    let mut guard = sandbox.place.command(&words[0]);
    guard.args(&words[1..]).args(["exec", "--yes", "--sandbox", sandbox.backend]);
    let mut guard =
        guard.arg("trap 'exit 9' TERM; touch ready; while sleep 0.05; do :; done").spawn().unwrap();
    wait_until("the trap is set", || sandbox.place.has("ready"));
    rustix::process::kill_process(Pid::from_child(&guard), Signal::TERM).unwrap();
    assert_eq!(guard.wait().unwrap().code(), Some(9));
}

fn an_inner_guard_stays_in_the_configured_sandbox(sandbox: &Sandboxed) {
    let config = format!("[sandbox]\nbackend = '{}'", sandbox.backend);
    sandbox
        .place
        .bash(&format!("mkdir -p ~/.config/guard; echo \"{config}\" > ~/.config/guard/config.toml"))
        .ok();
    let guard = sandbox.place.guard_words().pop().unwrap();
    let agent =
        format!("'{guard}' -c 'touch in ../outside/new'; '{guard}' exec --no-network 'touch stricter'");
    sandbox.place.guard(&["run", "--", "sh", "-c", &agent]);
    assert!(sandbox.place.has("in") && !sandbox.place.has("../outside/new"));
    // Only bwrap without root can make a stricter sandbox inside, and the rest must refuse to.
    assert!(
        !sandbox.place.has("stricter") || sandbox.place.user == User::Nobody && sandbox.backend == "bwrap"
    );
}

fn git_commits_in_a_linked_work_tree(sandbox: &Sandboxed) {
    let setup = "git init -q ../main && git -C ../main commit -q --allow-empty -m one
        rm -r src; git -C ../main worktree add -q ../ws";
    sandbox.place.guard(&["exec", "--yes", setup]).ok();
    let commit = "echo 1 > f && git add f && git commit -qm two";
    sandbox.exec("", commit).exits(128);
    sandbox.exec("--preset git", commit).ok();
    sandbox.exec("", "echo gitdir: ../outside > .git").ok();
    sandbox.exec("--preset git", "touch ../outside/new").exits(1);
}

fn a_dry_run_keeps_to_the_sandbox(sandbox: &Sandboxed) {
    let command = "cat ../private/d; rm ../outside/f src/a; mktemp > /dev/null && echo temp";
    let report = sandbox.exec("--dry-run --json --hide ../private", command).json();
    assert_eq!(report["stdout"], "temp\n", "{report:#}");
    assert_eq!(sandbox.place.listed(&report), "delete src/a");
}

#[test]
#[ignore = "needs bubblewrap and perl"]
fn a_daemons_socket_is_out_of_reach() {
    for backend in ["landlock", "bwrap"] {
        let sandbox = Sandboxed { place: Place::new(User::Current, TREE), backend };
        let _server = UnixListener::bind(sandbox.place.root.join("outside/sock")).unwrap();
        let connect = "perl -MIO::Socket -e 'IO::Socket::UNIX->new(q(../outside/sock)) or exit 7'";
        sandbox.exec("--no-network", connect).exits(7);
        sandbox.exec("--rw ../outside/sock", connect).ok();
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_bwrap_hides_a_path_inside_a_writable_one() {
    let sandbox = Sandboxed { place: Place::new(User::Current, TREE), backend: "landlock" };
    sandbox.exec("--hide src/a", "touch ran").exits(125).says("cannot hide src/a").says("bwrap");
    assert!(!sandbox.place.has("ran"));
    let sandbox = Sandboxed { backend: "bwrap", ..sandbox };
    let command = "cat src/a; rm src/a; mv -T src moved; cat moved/a; touch ran";
    assert_eq!(sandbox.exec("--hide src/a", command).ok().stdout, "");
    assert_eq!(sandbox.place.read("src/a"), "code\n");
    sandbox.exec("--rw ~", "touch ~/new && ! touch ~/.config/guard/config.toml").ok();
}

#[test]
fn what_cannot_be_enforced_is_refused() {
    let place = Place::new(User::Current, "");
    for (flags, reason) in [
        ("--no-network", "needs a sandbox"),
        ("--ro .", "needs a sandbox"),
        ("--sandbox seatbelt", "does not exist on this system"),
        ("--sandbox docker", "needs an image"),
        ("--sandbox landlock --image debian", "cannot use an image"),
        ("--sandbox landlock --hide absent", "does not exist"),
        ("--sandbox landlock --rw ../absent", "does not exist"),
        ("--sandbox landlock --hide .", "hides the current folder"),
        ("--sandbox landlock --cpu 0", "cannot be zero"),
        ("--sandbox landlock --capture static", "syscall capture"),
    ] {
        let args: Vec<_> =
            ["exec", "--yes"].into_iter().chain(flags.split(' ')).chain(["touch ran"]).collect();
        place.guard(&args).exits(125).says(reason).says("hint: ");
    }
    let planted =
        "echo 'touch ran' > bwrap; chmod +x bwrap; PATH=$PWD $(type -P guard) exec --sandbox bwrap true";
    place.bash(planted).exits(125).says("bwrap is not installed");
    assert!(!place.has("ran"));
}
