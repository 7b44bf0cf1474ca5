//! A real pseudo-terminal to type into and read from.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::Scratch;

pub struct Terminal {
    master: File,
    child: Child,
    /// Everything shown so far, escape codes included.
    pub screen: String,
    /// The same as it came, for a terminal emulator.
    pub bytes: Vec<u8>,
    expected_up_to: usize,
}

impl Terminal {
    /// Starts `argv` in the scratch workspace, with a new terminal as its controlling one.
    pub fn start(scratch: &Scratch, argv: &[&str]) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let name = OsStr::from_bytes(name.as_bytes());
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(name, flags, Mode::empty()).unwrap();
        // macOS refuses this until the other side is open.
        tcsetwinsize(&master, Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        if let Some(user) = scratch.user {
            std::os::unix::fs::fchown(&slave, Some(user), None).unwrap();
        }
        // The first terminal that a session's leader opens becomes the session's controlling terminal.
        let mut command = scratch.detached("/bin/sh");
        command.args(["-c", r#"exec "$@" <> "$0""#]).arg(name).args(argv).env("TERM", "xterm");
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        Self {
            master: master.into(),
            child: command.spawn().unwrap(),
            screen: String::new(),
            bytes: Vec::new(),
            expected_up_to: 0,
        }
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&self.master, size).unwrap();
    }

    /// Makes `expect` look only at what is still to be read.
    pub fn skip_shown(&mut self) -> &mut Self {
        self.expected_up_to = self.screen.len();
        self
    }

    /// Reads until `text` shows, after whatever was expected last.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let start = Instant::now();
        loop {
            if let Some(at) = self.screen[self.expected_up_to..].find(text) {
                self.expected_up_to += at + text.len();
                return self;
            }
            let open = self.read_some();
            assert!(open && start.elapsed() < Duration::from_secs(60), "no {text:?} on:\n{}", self.screen);
        }
    }

    /// The exit status, or 128 + the signal.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        let start = Instant::now();
        while self.read_some() {
            assert!(start.elapsed() < Duration::from_secs(60), "still running:\n{}", self.screen);
        }
        let status = self.child.wait().unwrap();
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap()
    }

    /// False once the terminal is closed.
    pub fn read_some(&mut self) -> bool {
        let pause = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        if poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&pause)).unwrap_or(0) == 0 {
            return true;
        }
        let mut buffer = [0; 4096];
        let length = self.master.read(&mut buffer).unwrap_or(0);
        self.screen.push_str(&String::from_utf8_lossy(&buffer[..length]));
        self.bytes.extend(&buffer[..length]);
        length > 0
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
