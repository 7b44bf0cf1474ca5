//! What the supervisor needs of a way of recording, and how that recording talks to the front process.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use rustix::event::PollFlags;

use super::channel::{Channel, ToFront, ToSupervisor};
use crate::error::Result;
use crate::policy::Reason;
use crate::store::{Ending, OperationId, Summary};

/// One way of recording what a command does.
pub trait Recording {
    /// Must succeed for the program to start. It runs while the kernel compiles the filter.
    fn open(&mut self) -> Result<()> {
        Ok(())
    }

    /// What `serve` waits for, and for how long at most.
    fn sources(&self) -> (Vec<BorrowedFd<'_>>, Option<Duration>) {
        (Vec::new(), None)
    }

    /// `ready` says which of the sources are.
    fn serve(&mut self, _ready: &[PollFlags], _front: &mut Front) {}

    /// The program is gone, and if `alone`, so is all that it started. Returns the operation's id.
    fn program_ended(&mut self, ending: Ending, alone: bool, front: &mut Front) -> (OperationId, Summary);

    /// The front has carried out one [`ToFront::SaveDatabases`].
    fn databases_saved(&mut self, _front: &mut Front) {}

    /// A process has ended that had outlived its parent, as the last of a command's jobs does.
    fn orphan_ended(&mut self) {}

    /// Its last background job is gone.
    fn finish(&mut self) {}

    /// It could not be started.
    fn discard(&mut self) {}
}

/// The front process, for as long as it is there.
pub struct Front {
    pub(super) channel: Option<Channel>,
    pub(super) listening: bool,
    /// What arrived while an answer was awaited.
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

    pub fn ask(&mut self, path: &Path, reason: &Reason) -> bool {
        self.await_answer(&ToFront::Ask(path.into(), reason.clone()))
    }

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
