//! The ways in which the handling of a file-changing system call can end early.

use std::io;

use super::failure::Unresolved;
use crate::platform::seccomp::Reply;
use crate::store::RecordError;

/// Why the handling of a system call ends before the usual outcome, which is to save the old version and let the call
/// go on.
pub enum Stop {
    /// The call gets this reply, and nothing more is saved.
    Reply(Reply),
    /// The call must wait until another thread has copied a large file, and is then handled again.
    Later,
    /// The file that the call names could not be found.
    Unresolved(Unresolved),
    /// The old version could not be saved.
    Unsaved(RecordError),
}

impl From<RecordError> for Stop {
    fn from(error: RecordError) -> Self {
        Self::Unsaved(error)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Unsaved(error.into())
    }
}

impl From<Unresolved> for Stop {
    fn from(why: Unresolved) -> Self {
        Self::Unresolved(why)
    }
}

/// Lets the call go on with nothing saved, because it changes no file or because the kernel will refuse it.
pub const PASS: Stop = Stop::Reply(Reply::Continue);

/// The result of a step in handling a call. `Ok` lets the next step run, and after the last it lets the call go on.
pub type Handled<T = ()> = Result<T, Stop>;
