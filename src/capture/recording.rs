//! The interface between the supervisor's event loop and the code that records a command, and the handle through which
//! that code talks to the user.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use rustix::event::PollFlags;

use super::channel::{Channel, ToFront, ToSupervisor};
use crate::error::Result;
use crate::policy::Reason;
use crate::store::{Ending, OperationId, Summary};

/// One way of recording what a command does. The supervisor's event loop calls these methods.
pub trait Recording {
    /// Prepares the recording. The program starts only if this succeeds.
    fn open(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the descriptors that the event loop should wait for, and the longest that it may wait.
    fn sources(&self) -> (Vec<BorrowedFd<'_>>, Option<Duration>) {
        (Vec::new(), None)
    }

    /// Handles the events in `ready`, which has one entry for each descriptor that [`Self::sources`] returned.
    fn serve(&mut self, _ready: &[PollFlags], _front: &mut Front) {}

    /// Notes that the program has ended, and returns the operation's id and summary. `is_last_process` says whether
    /// every process that the program started has ended too.
    fn program_ended(
        &mut self,
        ending: Ending,
        is_last_process: bool,
        front: &mut Front,
    ) -> (OperationId, Summary);

    /// Notes that the front process has carried out one [`ToFront::SaveDatabases`].
    fn databases_saved(&mut self, _front: &mut Front) {}

    /// Notes the end of a process that had outlived its parent, which may have been a command's last background
    /// job.
    fn orphan_ended(&mut self) {}

    /// Ends the recording, once the last background job has ended.
    fn finish(&mut self) {}

    /// Throws the recording away, because the program could not be started.
    fn discard(&mut self) {}
}

/// The supervisor's handle on the *front*, which is the guard process that the user started and that can ask the user
/// questions.
pub struct Front {
    /// The channel to the front, or `None` once the front has exited.
    pub(super) channel: Option<Channel>,
    /// Whether the front still waits for messages, which it does until the program's end has been reported to it.
    pub(super) listening: bool,
    /// The messages that arrived while the supervisor was waiting for the answer to a question.
    pub(super) queued: Vec<ToSupervisor>,
}

impl Front {
    pub fn is_listening(&self) -> bool {
        self.listening && self.channel.is_some()
    }

    pub(super) fn listener(&mut self) -> Option<&mut Channel> {
        if self.listening { self.channel.as_mut() } else { None }
    }

    pub(super) fn send(&mut self, message: &ToFront) {
        if let Some(channel) = self.listener() {
            channel.send(message);
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.send(&ToFront::Warn(message.into()));
    }

    /// Asks the user whether `path` may be destroyed. Returns false if the front is no longer there to ask.
    pub fn ask(&mut self, path: &Path, reason: &Reason) -> bool {
        self.await_answer(&ToFront::Ask(path.into(), reason.clone()))
    }

    /// Asks the user whether `command` may start. Returns false if the front is no longer there to ask.
    pub fn ask_to_start(&mut self, command: &std::ffi::OsStr, reason: &Reason) -> bool {
        self.await_answer(&ToFront::AskToStart(command.into(), reason.clone()))
    }

    fn await_answer(&mut self, question: &ToFront) -> bool {
        self.send(question);
        while let Some(message) = self.listener().and_then(Channel::receive) {
            match message {
                ToSupervisor::Answer(allowed) => return allowed,
                other => self.queued.push(other),
            }
        }
        false
    }
}

/// Installs the seccomp filter on the thread that calls it.
pub type Filter = Box<dyn FnOnce() -> io::Result<()> + Send>;
