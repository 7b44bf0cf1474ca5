//! Two idle helper processes that accompany a running program: a watchdog, and a probe for signals. They are the
//! system's own `sh` and `cat`, so they need no guard binary, and `pkill guard` does not kill them.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::error::OrLog;
use crate::platform::command::{Resource, limit, report_pid, start_in_new_session};

/// A child process that is killed when this value is dropped.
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

/// A shell that kills the watched program if guard dies without dropping this value. The shell reads a pipe from guard,
/// which closes however guard ends, even by `kill -9`.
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

    /// Makes `program` send its pid to the watchdog before it starts to run, so that it never runs unwatched.
    pub fn watch(&self, program: &mut Command) -> io::Result<()> {
        let pipe = self.shell.0.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        pipe.as_fd().try_clone_to_owned().map(|pipe| report_pid(program, pipe))
    }
}

/// Distinguishes a signal that was sent to guard's whole process group from one that was sent to guard alone. The
/// signal itself does not say which. So the probe keeps a `cat` in the same group, which dies only if the whole group
/// got the signal.
pub struct GroupSignalProbe {
    cat: Helper,
    /// A socket to the stdin and stdout of `cat`, which echoes what it gets for as long as it lives.
    line: UnixStream,
}

impl GroupSignalProbe {
    /// How long to wait for the echo. `cat` answers at once, unless somebody has stopped it.
    const ECHO_TIMEOUT: Duration = Duration::from_millis(500);

    pub fn start() -> Option<Self> {
        let start = || {
            let (line, theirs) = UnixStream::pair()?;
            line.set_read_timeout(Some(Self::ECHO_TIMEOUT))?;
            let mut cat = Command::new("/bin/cat");
            cat.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
            // SIGQUIT would leave a core dump.
            limit(&mut cat, Resource::Core, 0);
            io::Result::Ok(Self { cat: Helper::start(&mut cat)?, line })
        };
        start().or_log("start the probe for group signals")
    }

    /// Returns whether the whole group got `signal`, which this process has just received. A dead `cat` is replaced.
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
