//! Describes a saved file that lies in a trash, and checks whether a saved file is still sound.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::disk::hash::Hash;
use crate::disk::{self, Stat, Time, content};
use crate::text::bytes_json;

/// A file or folder that was moved to a trash. A folder is moved with everything in it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trashed {
    /// The file's path in the trash.
    #[serde(with = "bytes_json")]
    pub place: PathBuf,
    /// The file's mtime when it arrived in the trash. If the mtime differs now, the file has been written since, for
    /// example through another hard link.
    pub mtime: Time,
    /// The hash of a second copy in the content store. A file gets one if others could alter or delete it in the trash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Hash>,
    /// Whether a program had the file open for writing when it was deleted. A later write is then that program's work,
    /// and not damage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_open: bool,
    /// For a file with other hard links, its mode when it was deleted. Another mode means a later `chmod` through one
    /// of those links.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
}

impl Trashed {
    pub fn new(place: PathBuf, mtime: Time) -> Self {
        Self { place, mtime, backup: None, was_open: false, mode: None }
    }

    /// Returns what is wrong with the file in the trash, if anything. `was` is the file's stat before its deletion, and
    /// `found` is its stat in the trash now. Only the type, size and mtime are compared, since a file usually goes to
    /// the trash without being read.
    pub fn fault(&self, was: &Stat, found: Option<Stat>) -> Option<Fault> {
        let Some(found) = found else { return Some(Fault::Missing) };
        let is_written = was.is_file() && (found.size, found.mtime) != (was.size, self.mtime);
        (found.file_type() != was.file_type() || is_written).then_some(Fault::Altered)
    }
}

/// A hard-linked file in a trash, as an operation left it after writing to the file and then deleting that link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrashedInode {
    #[serde(with = "bytes_json")]
    pub place: PathBuf,
    pub mtime: Time,
    /// The hash of what the operation left in the file, if guard read that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
}

impl TrashedInode {
    /// Returns whether somebody may have changed the inode's content since, through one of its remaining links. The
    /// answer is yes if the inode is no longer in the trash, since nothing then shows otherwise.
    pub fn is_edited(&self) -> bool {
        let Ok(Some(now)) = disk::lstat(&self.place) else { return true };
        let hash_now = || Hash::of_file(&content::open(&self.place).ok()?, now.size).ok();
        if self.hash.is_some() { self.hash != hash_now() } else { now.mtime != self.mtime }
    }
}

/// What is wrong with a saved version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Missing,
    Altered,
}

impl Fault {
    /// Reads the stored content with this hash in full, and returns its fault if it has one.
    pub fn of_content(hash: Hash, store: &Store) -> Option<Self> {
        let is_damaged = store.content.check(hash).err()?.kind() == io::ErrorKind::InvalidData;
        Some(if is_damaged { Self::Altered } else { Self::Missing })
    }
}
