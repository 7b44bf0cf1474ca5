//! Finds identical files, reading no more than it takes to tell them apart.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use super::walk::Identity;
use super::{Duplicates, OnProgress, cancelled};
use crate::error::{Result, describe};
use crate::platform::files::{FileExt, Holes};
use crate::platform::folder::open_keeping_atime;
use crate::platform::metadata;

const BLOCK: u64 = 64 * 1024;
/// Files of the same size are first compared by this many leading bytes, since most of them differ that early.
const PROBE: u64 = 4096;

/// A file that may have duplicates.
pub struct Candidate {
    pub size: u64,
    pub identity: Identity,
    /// The absolute path on the disk.
    pub real: PathBuf,
    /// The path as the scan lists it.
    pub path: String,
}

/// The paths that are hard links to one inode. Only the first of them is read.
type Names<'a> = &'a [Candidate];

/// Finds the groups of identical files, with those that waste the most space first. `unreadable` is given each
/// path that cannot be read, and the cause.
pub fn find(
    mut files: Vec<Candidate>,
    progress: OnProgress<'_>,
    unreadable: &mut dyn FnMut(&str, String),
) -> Result<Vec<Duplicates>> {
    files.sort_unstable_by_key(|file| (file.size, file.identity));
    let mut groups = Vec::new();
    let mut search =
        Search { progress, unreadable, done: 0, total: files.len() as u64, buffer: vec![0; BLOCK as usize] };
    for same_size in files.chunk_by(|one, other| one.size == other.size) {
        let size = same_size[0].size;
        let done_after = search.done + same_size.len() as u64;
        let inodes = same_size.chunk_by(|one, other| one.identity == other.identity).collect();
        for alike in search.split(inodes, size.min(PROBE))? {
            let same = if size <= PROBE { vec![alike] } else { search.split(alike, size)? };
            groups.extend(same.iter().map(|inodes| group(inodes, size)));
        }
        search.done = done_after;
    }
    groups.sort_unstable_by(|one, other| (other.wasted, &one.paths).cmp(&(one.wasted, &other.paths)));
    for (number, group) in (1..).zip(&mut groups) {
        group.group = number;
    }
    Ok(groups)
}

/// The callbacks, the progress and the read buffer of one search for duplicates.
struct Search<'a> {
    progress: OnProgress<'a>,
    unreadable: &'a mut dyn FnMut(&str, String),
    done: u64,
    total: u64,
    buffer: Vec<u8>,
}

impl Search<'_> {
    /// Splits the files into sets whose first `length` bytes are the same, and keeps the sets of two or more.
    fn split<'f>(&mut self, inodes: Vec<Names<'f>>, length: u64) -> Result<Vec<Vec<Names<'f>>>> {
        if inodes.len() < 2 {
            return Ok(Vec::new());
        }
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for names in inodes {
            match self.digest(&names[0], length) {
                Ok(Some(digest)) => sets.entry(*digest.as_bytes()).or_default().push(names),
                Ok(None) => return Err(cancelled()),
                Err(error) => (self.unreadable)(&names[0].path, describe(&error)),
            }
            self.done += u64::from(length == names[0].size);
        }
        Ok(sets.into_values().filter(|set| set.len() > 1).collect())
    }

    /// Hashes the first `length` bytes, or returns `None` if the scan is cancelled. Blocks of zeros are left out of the
    /// hash, so that the holes of a sparse file need not be read.
    fn digest(&mut self, candidate: &Candidate, length: u64) -> io::Result<Option<blake3::Hash>> {
        let file = open_keeping_atime(&candidate.real)?;
        let stat = metadata::fstat(&file)?;
        if (stat.inode(), stat.size) != (candidate.identity, candidate.size) {
            return Err(io::Error::other("it changed during the scan"));
        }
        let mut hasher = blake3::Hasher::new();
        let (holes, mut at) = (Holes::of(&file), 0);
        while at < length {
            if !(self.progress)(self.done, self.total) {
                return Ok(None);
            }
            let block = &mut self.buffer[..(length - at).min(BLOCK) as usize];
            file.read_exact_at(block, at)?;
            at += BLOCK;
            if block.iter().any(|&byte| byte != 0) {
                hasher.update(&at.to_le_bytes()).update(block);
                continue;
            }
            at = holes.next_data(at).map_or(length, |data| at.max(data - data % BLOCK));
        }
        Ok(Some(hasher.finalize()))
    }
}

fn group(inodes: &[Names<'_>], size: u64) -> Duplicates {
    let mut paths: Vec<_> = inodes.iter().copied().flatten().map(|file| file.path.clone()).collect();
    // The original is usually the one with the shortest name: "a.pdf" before "a (1).pdf".
    paths.sort_unstable_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
    Duplicates { group: 0, size, wasted: size.saturating_mul(inodes.len() as u64 - 1), paths }
}
