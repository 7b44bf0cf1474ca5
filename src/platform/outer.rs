//! Sends requests to an outer guard, when this process runs inside a command that another guard process records. An
//! example is the `guard log` in `guard exec 'guard log'`.
//!
//! A request is an `unlinkat` call with a file descriptor that cannot exist. The outer guard's supervisor, which traps
//! the command's system calls, answers it even through a sandbox. With no outer guard, the call simply fails.

use crate::error::{Error, ErrorKind, Result};

/// The impossible file descriptor that marks an `unlinkat` call as a request. The call's flags say which request it is.
#[cfg(target_os = "linux")]
pub const MAGIC_FD: i32 = -0x6775;
/// The request for the id of the operation that the caller runs in.
pub const IDENTIFY: i32 = 0x10_0000;
/// The request for the id of the caller's operation, and for permission to write to guard's store.
pub const BORROW_STORE: i32 = 0x20_0000;

/// Returns the id of the operation (the recorded command) that this process is part of, or `None` if there is no outer
/// guard.
pub fn operation() -> Option<String> {
    ask(IDENTIFY).ok()
}

/// Asks the outer guard to let this process, but not its children, write to the store from now on. Returns the id of
/// the operation that this process runs in, or `None` if there is no outer guard.
pub fn borrow_store() -> Result<Option<String>> {
    match ask(BORROW_STORE) {
        Err(error) if super::files::is_denied_by_mode(&error) => Err(Error::of(
            ErrorKind::Refused,
            "the guard that this command runs under does not let it write to the store",
        )
        .with_hint(
            "run it outside guard; the outer guard trusts only its own executable, and nothing in a sandbox",
        )),
        answer => Ok(answer.ok()),
    }
}

/// Packs an operation's id into the return value of a system call. Seven bytes fit without making the value negative.
#[cfg(target_os = "linux")]
pub fn encode(id: &str) -> i64 {
    id.bytes().take(7).fold(0, |number, byte| number << 8 | i64::from(byte))
}

/// Sends `request` to the outer guard, and unpacks the operation's id from the system call's return value.
#[cfg(target_os = "linux")]
fn ask(request: i32) -> std::io::Result<String> {
    // SAFETY: the path is a C string, and no descriptor has this number.
    let answer = super::posix::check(unsafe {
        libc::syscall(libc::SYS_unlinkat, MAGIC_FD, c"guard".as_ptr(), request)
    })?;
    Ok(answer.to_be_bytes().into_iter().filter(|byte| *byte != 0).map(char::from).collect())
}

#[cfg(not(target_os = "linux"))]
fn ask(_request: i32) -> std::io::Result<String> {
    Err(std::io::ErrorKind::Unsupported.into())
}
