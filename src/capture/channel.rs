//! The messages between guard's front process, which owns the terminal, and its supervisor.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::database::calls::Task;
use crate::error::OrLog;
use crate::policy::Reason;
use crate::store::{Ending, OperationId, Summary};
use crate::text::bytes_json;

#[derive(Serialize, Deserialize)]
pub enum ToFront {
    Warn(String),
    /// A tripwire. Everything waits for the [`ToSupervisor::Answer`].
    Ask(#[serde(with = "bytes_json")] PathBuf, Reason),
    /// The same for a program that cannot be undone, as a line of shell.
    AskToStart(OsString, Reason),
    /// The program has stopped.
    Stopped,
    /// It still is, by this signal. The front stops too, so that its parent sees the job stop.
    Stop(i32),
    /// The front carries these tasks out in their order, and answers each with [`ToSupervisor::DatabasesSaved`].
    SaveDatabases(Task),
    Failed {
        message: String,
        hint: Option<String>,
    },
    /// `stays` is whether the supervisor has more to do.
    Done {
        id: OperationId,
        ending: Ending,
        summary: Summary,
        stays: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum ToSupervisor {
    Signal {
        signal: i32,
        sender: i32,
        /// It was sent to the front's whole process group.
        reached_group: bool,
    },
    /// The answer to [`ToFront::Stopped`]. The front may have been stopped and continued with the program.
    IsStillStopped,
    /// The front runs again after [`ToFront::Stop`].
    Resumed,
    Cancel,
    Answer(bool),
    DatabasesSaved,
}

pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    /// Returns a second handle, with which another thread can send.
    pub fn sender(&self) -> io::Result<Self> {
        Ok(Self(BufReader::new(self.0.get_ref().try_clone()?)))
    }

    /// That the other side is gone shows in `receive`.
    pub fn send(&mut self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        self.0.get_mut().write_all(&line).or_log("send a message");
    }

    /// `None` once the other side is gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).ok()?;
        serde_json::from_slice(&line).ok()
    }

    /// Whether a message has been read ahead, which `poll` would not show.
    pub fn has_buffered(&self) -> bool {
        !self.0.buffer().is_empty()
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
