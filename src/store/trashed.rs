//! Describes a saved file that lies in a trash, and checks whether a saved file is still sound.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Content, PathChange, Store, Unsaved, Version};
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

/// A hard-linked file in a trash, as an operation left it after deleting one of its links.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrashedInode {
    #[serde(with = "bytes_json")]
    pub place: PathBuf,
    pub stat: Stat,
    /// The hash of what the operation left in the file, if guard read that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
}

impl TrashedInode {
    /// Returns the hard-linked file that `change` moved to a trash, if it did that.
    pub fn left_by(change: &PathChange) -> Option<Self> {
        let old = change.before.as_ref().filter(|old| old.has_other_names())?;
        if change.after.as_ref().is_some_and(|new| new.stat.is_same_inode(&old.stat)) {
            return None;
        }
        let recorded = change.extra.as_ref().and_then(|extra| extra.trashed_inode.clone());
        recorded.or_else(|| {
            let Content::Trashed(trashed) = &old.content else { return None };
            let stat = Stat { mtime: trashed.mtime, mode: trashed.mode.unwrap_or(old.stat.mode), ..old.stat };
            Some(Self { place: trashed.place.clone(), stat, hash: trashed.backup })
        })
    }

    /// Returns the version in which the operation left the file.
    pub fn version(&self) -> Version {
        Version::new(self.stat, self.hash.map_or(Content::NotSaved(Unsaved::Unread), Content::Blob), None)
    }

    /// Returns whether somebody may have changed the inode's content since, through one of its remaining links. The
    /// answer is yes if the inode is no longer in the trash, since nothing then shows otherwise.
    pub fn is_edited(&self) -> bool {
        let Ok(Some(now)) = disk::lstat(&self.place) else { return true };
        let hash_now = || Hash::of_file(&content::open(&self.place).ok()?, now.size).ok();
        if self.hash.is_some() { self.hash != hash_now() } else { now.mtime != self.stat.mtime }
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
