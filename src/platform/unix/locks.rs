//! Advisory locks on open files. They keep out only others who lock, and never a reader or a writer.
//!
//! A file must be open for reading or for writing, since Windows cannot lock one that is open only for appending.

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

/// Opens what is to be locked in order to lock `folder`.
pub fn open_for_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}
