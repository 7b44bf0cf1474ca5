//! Tells the supervisor's own failures from errors that the trapped system call would meet too.

use std::io;

/// Why the supervisor could not find the file that a call names.
pub enum Unresolved {
    /// The supervisor is not permitted to read the caller's memory or descriptors.
    Unreadable,
    /// The file exists, but at no path that the supervisor can use.
    OutOfReach,
    /// A folder in the path is missing, or is a file. The supervisor fails the call itself with this errno. If it let
    /// the call through, another thread could create the folder first, and the call would succeed unrecorded.
    NoFolder(i32),
    /// The supervisor itself has failed, as when it runs out of descriptors. The system call would not meet this error.
    Failed(io::Error),
}

/// Handles an error from reading the caller's memory or its entries in `/proc`. Returns `Ok(None)` if the system call
/// will fail anyway.
pub fn unreadable<T>(error: io::Error) -> Result<Option<T>, Unresolved> {
    if error.kind() == io::ErrorKind::PermissionDenied {
        Err(Unresolved::Unreadable)
    } else {
        unless_own(Err(error))
    }
}

/// Returns whether the error is the supervisor's own, such as a lack of descriptors or memory. The system call must
/// then fail, since it would otherwise succeed with nothing saved. The other errors mean that the caller would fail in
/// the same way, or has exited.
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
