//! The messages between the *front*, which is the guard process that the user started and that owns the terminal, and
//! the supervisor that records the command.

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

/// A message from the supervisor to the front process.
#[derive(Serialize, Deserialize)]
pub enum ToFront {
    /// A warning that the user must see at once.
    Warn(String),
    /// Asks the user whether the command may destroy this path, which its preview did not show. The supervisor waits
    /// for the [`ToSupervisor::Answer`].
    Ask(#[serde(with = "bytes_json")] PathBuf, Reason),
    /// Asks the user whether this command line may start, though it cannot be undone. The supervisor waits for the
    /// [`ToSupervisor::Answer`].
    AskToStart(OsString, Reason),
    /// A signal has stopped the program, as Ctrl-Z does.
    Stopped,
    /// The program is still stopped, by this signal. The front must stop too, so that the user's shell sees the job
    /// stop.
    Stop(i32),
    /// Asks the front to save the workspace's databases. The front carries such tasks out in order, and answers each
    /// with [`ToSupervisor::DatabasesSaved`].
    SaveDatabases(Task),
    /// The program could not be started.
    Failed { message: String, hint: Option<String> },
    /// The program has ended. `keeps_running` says whether the supervisor lives on, for background jobs or a clean-up.
    Done { id: OperationId, ending: Ending, summary: Summary, keeps_running: bool },
}

/// A message from the front process to the supervisor.
#[derive(Serialize, Deserialize)]
pub enum ToSupervisor {
    /// The front has caught a signal from the process `sender`.
    Signal {
        signal: i32,
        sender: i32,
        /// Whether the signal was sent to the front's whole process group.
        reached_group: bool,
    },
    /// Answers [`ToFront::Stopped`] by asking whether the program is still stopped. The front and the program may both
    /// have been stopped and continued since that message was sent.
    IsStillStopped,
    /// The front runs again after [`ToFront::Stop`].
    Resumed,
    /// The program that uses guard as a library has cancelled the command, so all of the command's processes must be
    /// ended.
    Cancel,
    /// The user's answer to [`ToFront::Ask`] or [`ToFront::AskToStart`].
    Answer(bool),
    /// The front has carried out one [`ToFront::SaveDatabases`].
    DatabasesSaved,
}

/// One end of the socket between the two processes. Each message is one line of JSON.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    /// Returns a second handle, with which another thread can send.
    pub fn sender(&self) -> io::Result<Self> {
        Ok(Self(BufReader::new(self.0.get_ref().try_clone()?)))
    }

    /// Sends a message. If the other side is gone, the next `receive` reports that.
    pub fn send(&mut self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        self.0.get_mut().write_all(&line).or_log("send a message");
    }

    /// Waits for the next message, and returns `None` once the other side is gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).ok()?;
        serde_json::from_slice(&line).ok()
    }

    /// Returns whether a message is waiting in the read buffer, where `poll` would not see it.
    pub fn has_buffered(&self) -> bool {
        !self.0.buffer().is_empty()
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
