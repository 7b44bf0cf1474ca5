//! Advisory locks on open files. A lock blocks only other attempts to lock, and never a read or a write.
//!
//! A file must be open for reading or for writing, since Windows cannot lock a file that is open only for appending.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

pub fn exclusive(file: &File) -> io::Result<()> {
    file.lock()
}

pub fn shared(file: &File) -> io::Result<()> {
    file.lock_shared()
}

pub fn try_exclusive(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

pub fn try_shared(file: &File) -> Result<(), TryLockError> {
    file.try_lock_shared()
}

pub fn release(file: &File) -> io::Result<()> {
    file.unlock()
}

/// Opens the file whose lock represents a lock on `folder`. On Unix that file is the folder itself.
pub fn open_for_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}
