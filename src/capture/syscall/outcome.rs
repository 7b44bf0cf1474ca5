//! How the handling of a call that changes a file can end early.

use std::io;

use super::failure::Unresolved;
use crate::platform::seccomp::Reply;
use crate::store::RecordError;

/// Why a call is not simply saved and continued.
pub enum Stop {
    Reply(Reply),
    /// The call must wait for a copy to finish.
    Later,
    Unresolved(Unresolved),
    RecordError(RecordError),
}

impl From<RecordError> for Stop {
    fn from(trouble: RecordError) -> Self {
        Self::RecordError(trouble)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::RecordError(error.into())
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
