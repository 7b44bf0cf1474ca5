//! The platform layer for Windows. Each module exports the same items as the module of that name in `unix`, which has
//! the full documentation. An item here has a comment where Windows differs.

pub mod bytes;
pub mod clock;
pub mod command;
pub mod files;
pub mod folder;
pub mod locks;
pub mod metadata;
pub mod paths;
pub mod pipes;
pub mod process;
pub mod programs;
mod security;
pub mod signals;
pub mod terminal;
pub mod tree;
pub mod user;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE, WIN32_ERROR};

/// Converts the return value of a Windows call that reports failure by returning 0 and setting the last error.
fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn error_of(code: WIN32_ERROR) -> io::Error {
    io::Error::from_raw_os_error(code as i32)
}

fn is_one_of(error: &io::Error, codes: &[WIN32_ERROR]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as WIN32_ERROR)))
}

/// Returns the text as Windows' calls take it: in UTF-16, with a NUL at its end.
fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let units: Vec<u16> = text.as_ref().encode_wide().chain([0]).collect();
    if units[..units.len() - 1].contains(&0) { Err(io::ErrorKind::InvalidFilename.into()) } else { Ok(units) }
}

/// Takes ownership of a handle that a Windows call returned, or returns that call's error.
///
/// # Safety
///
/// The call must just have returned `handle`, so that nothing else owns it.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
