//! Copies and compares the bytes of files, keeping sparse files sparse.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::NamedTempFile;

use super::{Unlock, with_owner_access, with_short_path};
use crate::platform::files::{self, FileExt, Holes};

/// The unit in which files are read, hashed and checked for holes.
pub const BLOCK: u64 = 64 * 1024;

/// Opens a file to read, whatever its mode. It never follows a symlink, waits on a FIFO or starts a download.
pub fn open(path: &Path) -> io::Result<File> {
    let open = |path: &Path| files::open_no_follow(path, OpenOptions::new().read(true));
    with_owner_access(&[path], Unlock::Target, || with_short_path(path, open))
}

/// Creates a file that only its owner can read and write, and fails if `path` exists.
pub fn create_private(path: &Path) -> io::Result<File> {
    with_short_path(path, |path| files::private_options().read(true).write(true).create_new(true).open(path))
}

/// Makes the empty `target` a copy-on-write clone of the first `length` bytes of `source`. Returns whether that
/// succeeded.
pub fn reflink(source: &File, target: &File, length: u64) -> bool {
    files::clone_into(source, target).is_ok() && target.set_len(length).is_ok()
}

/// Fills the empty `target` with the first `length` bytes of `source`.
pub fn copy(source: &File, target: &File, length: u64, cancel: &AtomicBool) -> io::Result<()> {
    if reflink(source, target, length) {
        return Ok(());
    }
    each_block(source, length, |offset, block| {
        unless_cancelled(cancel)?;
        target.write_all_at(block, offset)
    })?;
    target.set_len(length)
}

/// Fails once `cancel` is set.
pub fn unless_cancelled(cancel: &AtomicBool) -> io::Result<()> {
    if cancel.load(Ordering::Relaxed) { Err(files::cancelled()) } else { Ok(()) }
}

/// Returns whether both files begin with the same `length` bytes.
pub fn have_same_prefix(one: &File, other: &File, length: u64) -> bool {
    let mut buffer = vec![0; length.min(BLOCK) as usize];
    let mut covers = |data: &File, other: &File| {
        each_block(data, length, |offset, block| {
            let theirs = &mut buffer[..block.len()];
            other.read_exact_at(theirs, offset)?;
            if block == theirs { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
        })
        .is_ok()
    };
    let long_enough = |file: &File| file.metadata().is_ok_and(|info| info.len() >= length);
    if length <= BLOCK {
        return covers(one, other);
    }
    // The files are compared in both directions, since each pass skips the holes of the file that it walks.
    long_enough(one) && long_enough(other) && covers(one, other) && covers(other, one)
}

/// Calls `visit` with the offset and the bytes of each block in the first `length` bytes. Blocks that are holes may be
/// skipped.
pub fn each_block(
    file: &File,
    length: u64,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; length.min(BLOCK) as usize];
    let mut offset = 0;
    let holes = (length > BLOCK).then(|| Holes::of(file));
    while offset < length {
        match holes.as_ref().map_or(Some(offset), |holes| holes.next_data(offset)) {
            Some(data) if data < length => offset = data / BLOCK * BLOCK,
            _ => break,
        }
        let block = &mut buffer[..(length - offset).min(BLOCK) as usize];
        file.read_exact_at(block, offset)?;
        visit(offset, block)?;
        offset += BLOCK;
    }
    Ok(())
}

/// Renames a finished temporary file over `path`. The temporary file is deleted if that fails.
pub fn persist(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    // On Windows, `keep` also clears `FILE_ATTRIBUTE_TEMPORARY`. With that attribute, the system might never write the
    // file to the disk.
    let (_file, name) = draft.keep()?;
    files::replace(&name, path).inspect_err(|_| drop(files::remove_file(&name)))
}
