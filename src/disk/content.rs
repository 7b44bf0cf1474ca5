//! Copying, hashing and comparing the bytes of files, without filling in their holes.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Unlock, insisting, reach};
use crate::platform::files::{self, FileExt, Holes};

const BLOCK: u64 = 64 * 1024;

/// Opens a file to read, whatever its mode. It never follows a symlink, waits on a FIFO or starts a download.
pub fn open(path: &Path) -> io::Result<File> {
    let open = |path: &Path| files::open_no_follow(path, OpenOptions::new().read(true));
    insisting(&[path], Unlock::Target, || reach(path, open))
}

pub fn create_private(path: &Path) -> io::Result<File> {
    reach(path, |path| files::private_options().read(true).write(true).create_new(true).open(path))
}

/// Makes the empty `target` share the first `length` bytes of `source`, where the filesystem can.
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

/// Hashes the first `length` bytes, and writes them to the empty `copy_to` on the way.
pub fn hash(source: &File, length: u64, copy_to: Option<&File>) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    each_block(source, length, |offset, block| {
        add_block(&mut hasher, offset, block);
        copy_to.map_or(Ok(()), |target| target.write_all_at(block, offset))
    })?;
    copy_to.map_or(Ok(()), |target| target.set_len(length))?;
    Ok(finish(hasher, length))
}

pub fn hash_of_target(link: &Path) -> Option<String> {
    let target = super::reach(link, |link| std::fs::read_link(link)).ok()?;
    Some(hash_bytes(target.as_os_str().as_encoded_bytes()))
}

/// The same as [`hash`] gives for a file that holds these bytes.
pub fn hash_bytes(bytes: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    for (offset, block) in (0..).step_by(BLOCK as usize).zip(bytes.chunks(BLOCK as usize)) {
        add_block(&mut hasher, offset, block);
    }
    finish(hasher, bytes.len() as u64)
}

/// Zeros hash as holes do, so that the hash depends on the content alone.
fn add_block(hasher: &mut blake3::Hasher, offset: u64, block: &[u8]) {
    if block.iter().any(|byte| *byte != 0) {
        hasher.update(block).update(&offset.to_le_bytes());
    }
}

fn finish(mut hasher: blake3::Hasher, length: u64) -> String {
    hasher.update(&length.to_le_bytes()).finalize().to_hex()[..32].to_owned()
}

/// A checksum of both ends of the first `length` bytes: enough to tell that a log has only grown.
pub fn ends(file: &File, length: u64) -> io::Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    let mut buffer = vec![0; length.min(BLOCK) as usize];
    for offset in [0, length.saturating_sub(BLOCK)] {
        file.read_exact_at(&mut buffer, offset)?;
        hasher.update(&buffer);
    }
    Ok(hasher.finalize())
}

/// Whether both files begin with the same `length` bytes.
pub fn start_alike(one: &File, other: &File, length: u64) -> bool {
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
    // Both ways round, since each walk skips its own file's holes.
    long_enough(one) && long_enough(other) && covers(one, other) && covers(other, one)
}

fn each_block(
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_and_zeros_are_the_same_content() {
        let [sparse, dense, copied] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        let length = 5 * BLOCK + 3;
        dense.write_all_at(&vec![0; length as usize], 0).unwrap();
        for file in [&sparse, &dense] {
            file.write_all_at(b"end", 5 * BLOCK).unwrap();
        }
        assert_eq!(hash(&sparse, length, Some(&copied)).unwrap(), hash(&dense, length, None).unwrap());
        assert!(start_alike(&copied, &dense, length));
        let bytes = [&vec![0; 5 * BLOCK as usize][..], b"end"].concat();
        assert_eq!(hash_bytes(&bytes), hash(&sparse, length, None).unwrap());

        dense.write_all_at(b"x", BLOCK).unwrap();
        assert!(!start_alike(&sparse, &dense, length));
        assert_ne!(hash(&sparse, length, None).unwrap(), hash(&dense, length, None).unwrap());
    }
}
