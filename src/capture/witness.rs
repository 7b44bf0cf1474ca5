//! Tells a signal that was sent to guard's whole process group from one that was sent to guard alone. The
//! command has had the first kind already. Nothing in a signal says which it is, so an idle process in the
//! group is asked whether it got it too.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::error::OrLog;
use crate::platform::linux::process;
use crate::platform::process::Inherited;
use crate::platform::signals::{Caught, FORWARDED, SignalPipe};

/// It answers at once, unless somebody has stopped it.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Witness {
    pid: Pid,
    line: UnixStream,
}

impl Witness {
    pub fn start() -> io::Result<Self> {
        let (line, theirs) = UnixStream::pair()?;
        line.set_read_timeout(Some(PATIENCE))?;
        let pid = process::fork(move || _ = testify(&theirs))?;
        Ok(Self { pid, line })
    }

    pub fn got(&mut self, caught: Caught) -> bool {
        let mut answer = [0];
        let asked = self.line.write_all(&encode(caught)).and_then(|()| self.line.read_exact(&mut answer));
        asked.or_log("ask who else got a signal").is_some() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if kill_process(self.pid, Signal::KILL).is_ok() {
            waitpid(Some(self.pid), WaitOptions::empty()).or_log("wait for the witness");
        }
    }
}

fn encode(caught: Caught) -> [u8; 8] {
    (i64::from(caught.sender) << 32 | i64::from(caught.signal)).to_ne_bytes()
}

/// Ends, with an error, once the front process is gone.
fn testify(mut line: &UnixStream) -> io::Result<()> {
    let inherited = Inherited::note();
    let signals = SignalPipe::catch(&FORWARDED)?;
    let null = std::fs::File::open("/dev/null")?;
    inherited.release(&[line.as_raw_fd()], null.as_fd());
    let mut seen = Vec::new();
    loop {
        let mut question = [0; 8];
        line.read_exact(&mut question)?;
        seen.extend(signals.take().into_iter().map(encode));
        let known = seen.iter().position(|caught| *caught == question);
        line.write_all(&[u8::from(known.map(|at| seen.swap_remove(at)).is_some())])?;
    }
}
