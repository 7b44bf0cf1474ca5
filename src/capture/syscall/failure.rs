//! Tells the supervisor's own failures from errors that the trapped system call would meet too.

use std::io;

/// Why the supervisor could not find the file that a call names.
pub enum Unresolved {
    /// The caller's memory or descriptors are closed to the supervisor.
    Unreadable,
    /// The file exists, but at no path that the supervisor can use.
    OutOfReach,
    /// A folder on the way is not there, or is a file. guard answers with this errno itself: were the call
    /// let through, another thread could make the folder first, and the call would succeed unseen.
    NoFolder(i32),
    /// The supervisor's own failure, which the call would not meet.
    Failed(io::Error),
}

pub fn unreadable<T>(error: io::Error) -> Result<Option<T>, Unresolved> {
    if error.kind() == io::ErrorKind::PermissionDenied {
        Err(Unresolved::Unreadable)
    } else {
        unless_own(Err(error))
    }
}

/// Returns whether the error is the supervisor's own, such as a lack of descriptors or memory, which must not let
/// a call pass unsaved. It is not if the caller would get the same error, or has gone.
pub fn is_own_failure(error: &io::Error) -> bool {
    use libc::{EACCES, EBADF, EFAULT, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, EPERM, ESRCH};
    !matches!(
        error.raw_os_error(),
        Some(ENOENT | ENOTDIR | ENAMETOOLONG | ELOOP | EACCES | EPERM | EFAULT | EBADF | ESRCH)
    )
}

/// Turns an error that the caller would get too into `None`, and passes on the supervisor's own failures.
pub fn unless_own<T>(result: io::Result<T>) -> Result<Option<T>, Unresolved> {
    match result {
        Err(error) if is_own_failure(&error) => Err(Unresolved::Failed(error)),
        result => Ok(result.ok()),
    }
}
