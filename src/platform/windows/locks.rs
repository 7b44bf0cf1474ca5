//! Advisory locks on open files.
//!
//! Windows' locks are mandatory: nobody else can read or append to a locked range. So these functions lock one byte far
//! beyond the end of any file, which leaves the content accessible.

use std::fs::{File, TryLockError};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::{OVERLAPPED, OVERLAPPED_0, OVERLAPPED_0_0};

use super::{check, is_one_of};

/// The high 32 bits of the locked byte's offset.
const FAR_AWAY: u32 = 1 << 30;

pub fn exclusive(file: &File) -> io::Result<()> {
    lock(file, LOCKFILE_EXCLUSIVE_LOCK)
}

pub fn shared(file: &File) -> io::Result<()> {
    lock(file, 0)
}

pub fn try_exclusive(file: &File) -> Result<(), TryLockError> {
    try_lock(file, LOCKFILE_EXCLUSIVE_LOCK)
}

pub fn try_shared(file: &File) -> Result<(), TryLockError> {
    try_lock(file, 0)
}

pub fn release(file: &File) -> io::Result<()> {
    // SAFETY: the handle is open.
    check(unsafe { UnlockFile(file.as_raw_handle(), 0, FAR_AWAY, 1, 0) })
}

/// Opens the file `.lock` in `folder`, since Windows cannot lock a folder itself.
pub fn open_for_folder(folder: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(folder.join(".lock"))
}

fn try_lock(file: &File, flags: u32) -> Result<(), TryLockError> {
    lock(file, flags | LOCKFILE_FAIL_IMMEDIATELY).map_err(|error| {
        if is_one_of(&error, &[ERROR_LOCK_VIOLATION]) {
            TryLockError::WouldBlock
        } else {
            TryLockError::Error(error)
        }
    })
}

fn lock(file: &File, flags: u32) -> io::Result<()> {
    let offset = OVERLAPPED_0 { Anonymous: OVERLAPPED_0_0 { Offset: 0, OffsetHigh: FAR_AWAY } };
    let mut place = OVERLAPPED { Anonymous: offset, ..OVERLAPPED::default() };
    // SAFETY: guard opens no file for overlapped use, so the call is done with `place` when it returns.
    check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) })
}
