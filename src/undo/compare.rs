//! Decides whether a file matches a recorded version. Files with the same bytes count as the same, whatever their
//! inodes and times.

use std::path::{Path, PathBuf};

use super::conflict::ConflictKind;
use super::goal::{Goal, LocatedTrack, SeenFile};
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
        seen: Option<&SeenFile<'_>>,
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

    /// Returns whether the file, as `goal` describes it so far, matches `version`.
    pub fn is_like(&self, path: &Path, goal: &Goal, version: Option<&Version>) -> bool {
        let seen = goal.seen(self.view);
        // If a folder was recorded as a whole, its contents are not known, so only the same inode can match it.
        let is_other_tree = seen
            .as_ref()
            .zip(version)
            .is_some_and(|(now, old)| old.is_tree() && !now.version.stat.is_same_inode(&old.stat));
        !is_other_tree && self.difference(path, seen.as_ref(), version).is_none()
    }

    /// Returns how the file, as `goal` describes it so far, differs from the version that `run` ended with. Returns
    /// `None` if it does not differ.
    pub fn difference_from_run(&self, path: &Path, goal: &Goal, run: &Run) -> Option<ConflictKind> {
        let seen = goal.seen(self.view);
        let why = self.difference(path, seen.as_ref(), run.after.as_ref());
        let is_also_seen =
            || run.also_seen.iter().any(|left| self.difference(path, seen.as_ref(), left.as_ref()).is_none());
        let has_new_xattrs = || {
            let (disk_path, after) = seen.as_ref()?.disk_path.zip(run.after.as_ref())?;
            let (left, old) = after.xattrs.as_ref().zip(run.before.as_ref()?.xattrs.as_ref())?;
            (left != old && meta::xattrs(disk_path) != *left).then_some(ConflictKind::Metadata)
        };
        why.or_else(has_new_xattrs).filter(|_| !is_also_seen())
    }

    /// Returns whether the file on the disk is still as the operations being undone left it.
    pub fn is_as_left(&self, located: &LocatedTrack) -> bool {
        let goal = Goal::new(PathBuf::new(), located.found);
        located
            .track
            .runs
            .last()
            .is_some_and(|run| self.difference_from_run(&located.track.path, &goal, run).is_none())
    }

    /// Returns the bytes of `after`, a version that an operation left at `path`. If they were not saved then, they may
    /// be found at the start of a file that has only grown, or in a later operation's saved copy.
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

    fn has_same_content(&self, seen: &SeenFile<'_>, expected: &Version) -> bool {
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
        if (seen.disk_path.is_some() && is_untouched) || (has_same_time && expected.unsaved().is_some()) {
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
                self.hash_of(&seen.version, seen.disk_path)?,
            ))
        };
        // If either file cannot be read, the mtime has to decide.
        hashes().map_or(has_same_time || !(now.is_file() || now.is_symlink()), |(then, now)| then == now)
    }

    /// Returns the hash of a file's bytes or of a symlink's target. If the version is not saved, it is read from
    /// `disk_path`.
    fn hash_of(&self, version: &Version, disk_path: Option<&Path>) -> Option<Hash> {
        let of_target = |target: &Path| Hash::of_bytes(target.as_os_str().as_encoded_bytes());
        let place = match &version.content {
            Content::Blob(hash) => return Some(*hash),
            Content::Target(target) => return Some(of_target(target)),
            Content::Trashed(trashed) if version.fault(self.store).is_none() => &trashed.place,
            _ => disk_path?,
        };
        match disk::read_link(place, &version.stat) {
            Some(target) => Some(of_target(&target)),
            None if version.stat.is_file() => {
                Hash::of_file(&content::open(place).ok()?, version.stat.size).ok()
            }
            None => None,
        }
    }

    /// Returns whether `path` is a git index, and its two versions stage the same files. Comparing bytes is not enough,
    /// since even `git status` rewrites the index.
    fn stages_the_same(&self, path: &Path, seen: &SeenFile<'_>, expected: &Version) -> bool {
        let digest = |version: &Version, disk_path: &Path| {
            git_index::digest_of(
                &version.read_or_find(self.store, disk_path, git_index::MAX_GIT_FILE_BYTES)?,
                path,
            )
        };
        git_index::has_index_name(path)
            && digest(expected, path)
                .is_some_and(|then| Some(then) == digest(&seen.version, seen.disk_path.unwrap_or(path)))
    }
}
