//! Tells a signal that was sent to guard's whole process group from one that was sent to guard alone.
//!
//! The command is in that group, so it has had a signal of the first kind already, and guard must not pass it on.
//! Nothing in a signal says which kind it is. So guard keeps an idle process in the group, and asks whether that
//! process got the signal too.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::error::OrLog;
use crate::platform::process::Inherited;
use crate::platform::signals::{Caught, FORWARDED, SignalPipe};
use crate::platform::subprocess;

/// How long to wait for the probe's answer. It answers at once, unless somebody has stopped it.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

/// A handle on the idle process. Dropping it ends that process.
pub struct GroupSignalProbe {
    pid: Pid,
    socket: UnixStream,
}

/// The request that starts the probe. Its one descriptor is the socket on which the questions arrive.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Request;

impl subprocess::Request for Request {
    const KIND: &'static str = "signal probe";
}

impl GroupSignalProbe {
    pub fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        Ok(Self { pid: subprocess::start(Request, vec![theirs.into()], run)?, socket })
    }

    /// Returns whether the probe has received the same signal from the same sender.
    pub fn has_received(&mut self, caught: Caught) -> bool {
        let mut answer = [0];
        let asked = self.socket.write_all(&encode(caught)).and_then(|()| self.socket.read_exact(&mut answer));
        asked.or_log("ask who else got a signal").is_some() && answer == [1]
    }
}

impl Drop for GroupSignalProbe {
    fn drop(&mut self) {
        if kill_process(self.pid, Signal::KILL).is_ok() {
            waitpid(Some(self.pid), WaitOptions::empty()).or_log("wait for the signal probe");
        }
    }
}

fn encode(caught: Caught) -> [u8; 8] {
    (i64::from(caught.sender) << 32 | i64::from(caught.signal)).to_ne_bytes()
}

/// Runs the probe's process, until the guard process that started it is gone.
pub fn run(_: Request, mut descriptors: Vec<OwnedFd>) {
    // Reading fails once that process has closed the socket, which is the usual way to end.
    let _ = descriptors.pop().map(|socket| answer_questions(socket.into()));
}

fn answer_questions(mut socket: UnixStream) -> io::Result<()> {
    let inherited = Inherited::note();
    let signals = SignalPipe::catch(&FORWARDED)?;
    let null = std::fs::File::open("/dev/null")?;
    inherited.release(&[socket.as_raw_fd()], null.as_fd());
    let mut seen = Vec::new();
    loop {
        let mut question = [0; 8];
        socket.read_exact(&mut question)?;
        seen.extend(signals.take().into_iter().map(encode));
        let known = seen.iter().position(|caught| *caught == question);
        socket.write_all(&[u8::from(known.map(|at| seen.swap_remove(at)).is_some())])?;
    }
}
