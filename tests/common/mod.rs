//! A scratch home, store and workspace for each test.
#![allow(dead_code, reason = "each test binary uses its own part of the harness")]

pub mod agent;
/// The product's own way to start a program in a new session, which takes `unsafe`.
#[allow(unsafe_code, unused_imports, reason = "this is a file of the platform layer")]
#[path = "../../src/platform/unix/command.rs"]
mod command;
pub mod mac;
pub mod podman;
pub mod terminal;
pub mod tree;

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

/// Shell words that run the words after them in a new session. macOS has no `setsid` program.
pub const IN_NEW_SESSION: &str = "perl -MPOSIX -e 'setsid; exec @ARGV'";

pub const GUARD: &str = env!("CARGO_BIN_EXE_guard");

const NOBODY: u32 = 65_534;

pub struct Scratch {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub store: PathBuf,
    pub workspace: PathBuf,
    guard: PathBuf,
    /// Runs everything as this account.
    user: Option<u32>,
}

#[derive(Debug)]
pub struct Done {
    /// 128 + the signal, if one ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

impl Scratch {
    /// Runs the shell text `setup` in a new workspace.
    #[track_caller]
    pub fn new(setup: &str) -> Self {
        Self::create(setup, None)
    }

    /// As `new`, for a user whom modes bind: if the tests run as root, commands run as nobody.
    #[track_caller]
    pub fn unprivileged(setup: &str) -> Self {
        Self::create(setup, rustix::process::geteuid().is_root().then_some(NOBODY))
    }

    #[track_caller]
    fn create(setup: &str, user: Option<u32>) -> Self {
        stop_ignoring_signals();
        let folder = tempfile::Builder::new().prefix("guard-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, store, workspace] = ["home", "store", "ws"].map(|name| root.join(name));
        std::fs::create_dir(&home).unwrap();
        std::fs::create_dir(&workspace).unwrap();
        let mut guard = PathBuf::from(GUARD);
        if user.is_some() {
            // The build folder may be closed to other accounts.
            guard = root.join("guard");
            assert!(Command::new("cp").arg(GUARD).arg(&guard).status().unwrap().success());
            for folder in [&root, &home, &workspace] {
                std::os::unix::fs::chown(folder, user, user).unwrap();
            }
        }
        let scratch = Self { _folder: folder, root, home, store, workspace, guard, user };
        scratch.bash(setup).ok();
        scratch
    }

    /// `program` in the workspace with the scratch environment, and `guard` on its PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let bin = self.guard.parent().unwrap().display();
        command.current_dir(&self.workspace).env_clear().stdin(Stdio::null());
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command.env("HOME", &self.home).env("GUARD_HOME", &self.store);
        if cfg!(target_os = "macos") {
            // Older versions of macOS have no C.UTF-8.
            command.env("LC_CTYPE", "en_US.UTF-8");
        } else {
            command.env("LC_ALL", "C.UTF-8");
        }
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
    }

    /// As `command`, in a session of its own, so that there is no terminal to ask on.
    pub fn detached(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(program);
        command::start_in_new_session(&mut command);
        command
    }

    pub fn guard(&self, args: &[&str]) -> Done {
        self.guard_with_input(args, b"")
    }

    pub fn guard_with_input(&self, args: &[&str], input: &[u8]) -> Done {
        finish(self.detached(&self.guard).args(args), input)
    }

    /// `guard exec --yes COMMAND`.
    pub fn exec(&self, command: &str) -> Done {
        self.guard(&["exec", "--yes", command])
    }

    pub fn bash(&self, script: &str) -> Done {
        finish(self.detached("bash").args(["-c", script]), b"")
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }

    /// Whether the process whose id is in the workspace's `file` has not ended.
    #[track_caller]
    pub fn is_running(&self, file: &str) -> bool {
        let pid = self.read(file).trim().to_owned();
        let state = if cfg!(target_os = "linux") {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            stat.rsplit_once(") ").map(|(_, rest)| rest.to_owned()).unwrap_or_default()
        } else {
            finish(self.command("ps").args(["-o", "state=", "-p", &pid]), b"").stdout
        };
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }

    pub fn snapshot(&self) -> tree::Tree {
        tree::snapshot(&self.workspace)
    }
}

/// A script's background job starts with SIGINT and SIGQUIT ignored, and `nohup` adds SIGHUP. Programs inherit
/// an ignored signal but not a handler, so this installs handlers that act as the default would.
fn stop_ignoring_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
    });
}

/// Runs `command` to its end, with `input` on stdin.
pub fn finish(command: &mut Command, input: &[u8]) -> Done {
    use std::os::unix::process::ExitStatusExt;
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    Done {
        code: output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Waits for something that another process brings about. The limit only ends a hung test.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Runs a command that must succeed, and returns its operation's id.
#[track_caller]
pub fn run(scratch: &Scratch, command: &str) -> String {
    scratch.guard(&["exec", "--yes", "--json", command]).ok().json()["id"].as_str().unwrap().into()
}

/// Those of a property test. `GUARD_SEEDS=100..2000` picks others.
pub fn seeds() -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("GUARD_SEEDS") else { return 0..12 };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}
