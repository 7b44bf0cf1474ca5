//! Asks the supervisor of an outer guard, if there is one. The question is an `unlinkat` with a
//! descriptor that cannot exist, so it passes through any sandbox, and without a guard it simply fails.

use crate::error::{Error, ErrorKind, Result};

#[cfg(target_os = "linux")]
pub const MAGIC_FD: i32 = -0x6775;
/// Which operation am I in?
pub const IDENTIFY: i32 = 0x10_0000;
/// The same, and let me write to the store.
pub const BORROW_STORE: i32 = 0x20_0000;

/// The id of the operation that this process runs in.
pub fn operation() -> Option<String> {
    ask(IDENTIFY).ok()
}

/// As [`operation`], and this process, but not its children, may write to the store from now on.
pub fn borrow_store() -> Result<Option<String>> {
    match ask(BORROW_STORE) {
        Err(error) if super::files::is_denied_by_mode(&error) => Err(Error::of(
            ErrorKind::Refused,
            "the guard that this command runs under does not let it write to the store",
        )
        .with_hint(
            "run it outside guard; only the very same guard program is trusted, and not in a sandbox",
        )),
        answer => Ok(answer.ok()),
    }
}

/// An id as the return value of a call.
#[cfg(target_os = "linux")]
pub fn encode(id: &str) -> i64 {
    id.bytes().take(7).fold(0, |number, byte| number << 8 | i64::from(byte))
}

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
