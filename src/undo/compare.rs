//! Decides whether a file is the version that a record names. Files with the same bytes count as the same, whatever
//! their inodes and times.

use std::path::{Path, PathBuf};

use super::conflict::ConflictKind;
use super::goal::{Goal, Item, Seen};
use super::later::LaterHistory;
use super::merge::LARGEST_TEXT;
use super::view::View;
use crate::disk::hash::Hash;
use crate::disk::{self, content, git_index, meta};
use crate::store::tracks::Run;
use crate::store::{Content, Store, Unsaved, Version};

/// Compares files with recorded versions. It reads a file only if its metadata leaves the answer open.
pub struct Comparer<'a> {
    pub store: &'a Store,
    pub later: &'a LaterHistory<'a>,
    pub view: &'a View,
}

impl Comparer<'_> {
    /// Returns how `seen`, the file at `path`, differs from the expected version, or `None` if it does not.
    pub fn difference(
        &self,
        path: &Path,
        seen: Option<&Seen<'_>>,
        expected: Option<&Version>,
    ) -> Option<ConflictKind> {
        let (seen, expected) = match (seen, expected) {
            (None, None) => return None,
            (None, Some(_)) => return Some(ConflictKind::Removed),
            (Some(_), None) => return Some(ConflictKind::Created),
            (Some(seen), Some(expected)) => (seen, expected),
        };
        if !self.has_same_content(seen, expected) {
            return (!self.stages_the_same(path, seen, expected)).then_some(ConflictKind::Edited);
        }
        let (now, then) = (&seen.version.stat, &expected.stat);
        // Only root can restore an owner, so a new owner counts as a change only if the inode is the same.
        let has_new_owner = (now.uid, now.gid) != (then.uid, then.gid) && now.is_same_inode(then);
        (now.mode != then.mode || has_new_owner).then_some(ConflictKind::Metadata)
    }

    pub fn is_like(&self, path: &Path, goal: &Goal, version: Option<&Version>) -> bool {
        let seen = goal.seen(self.view);
        // No record lists what a tree held, so only the very same folder can match a tree.
        let is_other_tree = seen
            .as_ref()
            .zip(version)
            .is_some_and(|(now, old)| old.is_tree() && !now.version.stat.is_same_inode(&old.stat));
        !is_other_tree && self.difference(path, seen.as_ref(), version).is_none()
    }

    /// Returns how the file, as the goal has it so far, differs from what the run left.
    pub fn difference_from_run(&self, path: &Path, goal: &Goal, run: &Run) -> Option<ConflictKind> {
        let seen = goal.seen(self.view);
        let why = self.difference(path, seen.as_ref(), run.after.as_ref());
        let is_also_seen =
            || run.also_seen.iter().any(|left| self.difference(path, seen.as_ref(), left.as_ref()).is_none());
        let has_new_xattrs = || {
            let (real, after) = seen.as_ref()?.real.zip(run.after.as_ref())?;
            let (left, old) = after.xattrs.as_ref().zip(run.before.as_ref()?.xattrs.as_ref())?;
            (left != old && meta::xattrs(real) != *left).then_some(ConflictKind::Metadata)
        };
        why.or_else(has_new_xattrs).filter(|_| !is_also_seen())
    }

    /// Whether the file is as the item's last run left it.
    pub fn is_as_left(&self, item: &Item) -> bool {
        let goal = Goal::new(PathBuf::new(), item.found);
        item.track
            .runs
            .last()
            .is_some_and(|run| self.difference_from_run(&item.track.path, &goal, run).is_none())
    }

    /// Returns the bytes of `after`, the version that a run left. If they were not saved then, they may be found at the
    /// start of a file that has only grown, or in a later operation's saved copy.
    pub fn bytes_left(&self, after: &Version, path: &Path) -> Option<Vec<u8>> {
        let store = self.store;
        let start = || {
            let mut bytes =
                Version::unread(path, disk::lstat(path).ok()??).read_or_find(store, path, LARGEST_TEXT)?;
            bytes.truncate(after.stat.size as usize);
            (after.hash() == Some(Hash::of_bytes(&bytes))).then_some(bytes)
        };
        let saved_later = || self.later.saved_copy_of(after)?.read(store, LARGEST_TEXT);
        after.read(store, LARGEST_TEXT).or_else(start).or_else(saved_later)
    }

    fn has_same_content(&self, seen: &Seen<'_>, expected: &Version) -> bool {
        let (now, then) = (&seen.version.stat, &expected.stat);
        if now.file_type() != then.file_type() {
            return false;
        }
        if expected.unsaved() == Some(Unsaved::Overwritten) {
            // The later operation that overwrote the expected version may have saved it.
            let saved = self.later.saved_copy_of(expected);
            return saved.is_some_and(|saved| self.has_same_content(seen, &saved));
        }
        if now.is_dir() || now.size != then.size {
            return now.is_dir();
        }
        let is_untouched = (now.inode(), now.mtime, now.ctime) == (then.inode(), then.mtime, then.ctime);
        let has_same_time = now.mtime == then.mtime;
        if (seen.real.is_some() && is_untouched) || (has_same_time && expected.unsaved().is_some()) {
            return true;
        }
        if expected.unsaved().is_some() && self.later.was_only_given_new_times(then, now) {
            return true;
        }
        // A file that was only moved was not read, but a later operation that overwrote it has saved it.
        let saved = expected.unsaved().and_then(|_| self.later.saved_copy_of(expected));
        let hashes = || {
            Some((
                self.hash_of(saved.as_ref().unwrap_or(expected), None)?,
                self.hash_of(&seen.version, seen.real)?,
            ))
        };
        // If either file cannot be read, the mtime has to decide.
        hashes().map_or(has_same_time || !(now.is_file() || now.is_symlink()), |(then, now)| then == now)
    }

    fn hash_of(&self, version: &Version, real: Option<&Path>) -> Option<Hash> {
        let of_target = |target: &Path| Hash::of_bytes(target.as_os_str().as_encoded_bytes());
        let place = match &version.content {
            Content::Blob(hash) => return Some(*hash),
            Content::Target(target) => return Some(of_target(target)),
            Content::Trashed(trashed) if version.fault(self.store).is_none() => &trashed.place,
            _ => real?,
        };
        match disk::read_link(place, &version.stat) {
            Some(target) => Some(of_target(&target)),
            None if version.stat.is_file() => {
                Hash::of_file(&content::open(place).ok()?, version.stat.size).ok()
            }
            None => None,
        }
    }

    /// Whether `path` is a git index that stages the same files as before. A mere `git status` rewrites the index.
    fn stages_the_same(&self, path: &Path, seen: &Seen<'_>, expected: &Version) -> bool {
        let digest = |version: &Version, real: &Path| {
            git_index::digest_of(&version.read_or_find(self.store, real, git_index::LARGEST)?, path)
        };
        git_index::has_index_name(path)
            && digest(expected, path)
                .is_some_and(|then| Some(then) == digest(&seen.version, seen.real.unwrap_or(path)))
    }
}
