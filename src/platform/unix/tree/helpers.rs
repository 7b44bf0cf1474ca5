//! Two idle processes that stand beside a running program. They are the system's own `cat` and `sh`, so they
//! need no guard binary, and a `pkill guard` does not reach them.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::error::OrLog;
use crate::platform::command::{Resource, limit, report_pid, start_in_new_session};

/// A child that is killed when this is dropped.
struct Helper(Child);

impl Helper {
    fn start(command: &mut Command) -> io::Result<Self> {
        command.env_clear().current_dir("/").stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).or_log("end a helper process");
    }
}

/// Kills the program if this process dies without dropping the watchdog. The watchdog waits on a pipe from this
/// process, which not even `kill -9` keeps open.
pub struct Watchdog {
    shell: Helper,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r pid && { read -r _; kill -KILL "$pid"; }"#]);
        start_in_new_session(&mut shell);
        Helper::start(shell.stdin(Stdio::piped()).stdout(Stdio::null())).map(|shell| Self { shell })
    }

    /// The program tells the watchdog its id itself, so there is no moment at which it runs unwatched.
    pub fn watch(&self, program: &mut Command) -> io::Result<()> {
        let pipe = self.shell.0.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        pipe.as_fd().try_clone_to_owned().map(|pipe| report_pid(program, pipe))
    }
}

/// Tells a signal that was sent to this process's whole group from one that was sent to this process alone.
/// Nothing in a signal says which it is, so the probe is a `cat` in the same group, which the first kind kills.
pub struct GroupSignalProbe {
    cat: Helper,
    line: UnixStream,
}

impl GroupSignalProbe {
    /// `cat` answers at once, unless somebody has stopped it.
    const PATIENCE: Duration = Duration::from_millis(500);

    pub fn start() -> Option<Self> {
        let start = || {
            let (line, theirs) = UnixStream::pair()?;
            line.set_read_timeout(Some(Self::PATIENCE))?;
            let mut cat = Command::new("/bin/cat");
            cat.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
            // SIGQUIT would leave a core dump.
            limit(&mut cat, Resource::Core, 0);
            io::Result::Ok(Self { cat: Helper::start(&mut cat)?, line })
        };
        start().or_log("start the probe for group signals")
    }

    /// Whether the group got `signal`, which this process has just got.
    pub fn has_received(&mut self, signal: i32) -> bool {
        let echoed = self.line.write_all(b"?").and_then(|()| self.line.read_exact(&mut [0]));
        if echoed.err().is_none_or(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return false;
        }
        let died_of = self.cat.0.wait().ok().and_then(|status| status.signal());
        if let Some(next) = Self::start() {
            *self = next;
        }
        died_of == Some(signal)
    }
}
