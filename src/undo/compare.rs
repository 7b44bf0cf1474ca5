//! Whether a file is the version that a record speaks of. The same bytes are the same file, whatever its inode
//! and its times.

use std::path::Path;

use super::conflict::Why;
use super::later::Later;
use crate::disk::hash::Hash;
use crate::disk::{self, content, git_index};
use crate::store::{Content, Store, Unsaved, Version};

/// A file as it is on the disk, or as a plan would leave it.
pub struct Seen<'a> {
    pub version: Version,
    /// Where its bytes are, if it is on the disk.
    pub real: Option<&'a Path>,
}

pub struct Comparer<'a> {
    pub store: &'a Store,
    pub later: &'a Later<'a>,
}

impl Comparer<'_> {
    /// How `seen`, which stands at `path`, differs from what is expected there.
    pub fn difference(
        &self,
        path: &Path,
        seen: Option<&Seen<'_>>,
        expected: Option<&Version>,
    ) -> Option<Why> {
        let (seen, expected) = match (seen, expected) {
            (None, None) => return None,
            (None, Some(_)) => return Some(Why::Removed),
            (Some(_), None) => return Some(Why::Created),
            (Some(seen), Some(expected)) => (seen, expected),
        };
        if !self.has_same_content(seen, expected) {
            return (!self.stages_the_same(path, seen, expected)).then_some(Why::Edited);
        }
        let (now, then) = (&seen.version.stat, &expected.stat);
        // An owner that only root could have restored is no sign of anybody's change.
        let has_new_owner = (now.uid, now.gid) != (then.uid, then.gid) && now.is_same_inode(then);
        (now.mode != then.mode || has_new_owner).then_some(Why::Metadata)
    }

    fn has_same_content(&self, seen: &Seen<'_>, expected: &Version) -> bool {
        let (now, then) = (&seen.version.stat, &expected.stat);
        if now.file_type() != then.file_type() {
            return false;
        }
        if expected.unsaved() == Some(Unsaved::Overwritten) {
            // Whoever overwrote it may have saved it.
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
        // A file that was only moved was not read. If a later operation overwrote it, that one has saved it.
        let saved = expected.unsaved().and_then(|_| self.later.saved_copy_of(expected));
        let hashes = || {
            Some((
                self.hash_of(saved.as_ref().unwrap_or(expected), None)?,
                self.hash_of(&seen.version, seen.real)?,
            ))
        };
        // Of a file that cannot be read, the time is all that is known.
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

    /// git rewrites its index for a mere `git status`.
    fn stages_the_same(&self, path: &Path, seen: &Seen<'_>, expected: &Version) -> bool {
        let digest = |version: &Version, real: &Path| {
            git_index::digest_of(&version.read_or_find(self.store, real, git_index::LARGEST)?, path)
        };
        git_index::has_index_name(path)
            && digest(expected, path)
                .is_some_and(|then| Some(then) == digest(&seen.version, seen.real.unwrap_or(path)))
    }
}
