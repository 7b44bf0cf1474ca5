//! What the stages of a plan hand on for each file: first an [`Item`], and then a [`Goal`].

use std::path::{Path, PathBuf};

use super::view::{Handle, View};
use crate::disk::Stat;
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::store::tracks::{Run, Track};
use crate::store::{Content, Extra, Trashed, Version};

/// One track to undo.
pub struct Item {
    pub track: Track,
    /// Where it goes back to. That is its origin, unless that lies in a moved folder that stays where it is.
    pub home: PathBuf,
    /// What is at the track's path. For a deleted file, that is what has been put in its place.
    pub found: Option<Handle>,
    pub is_moved: bool,
    pub if_changed: IfChanged,
    /// What is at the place in the trash that the track's first version names, if that has been looked at.
    pub in_trash: Option<Box<Stat>>,
}

/// What to do about an item whose path has been changed since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfChanged {
    Conflict,
    /// Leave it, without a word.
    Yield,
    /// Undo it all the same. A folder that the operation made goes with all that is in it.
    Prevail,
}

/// A file as it is on the disk, or as a plan would leave it.
pub struct Seen<'a> {
    pub version: Version,
    /// Where its bytes are, if it is on the disk.
    pub real: Option<&'a Path>,
}

/// What is to be at a file's old path.
pub enum Wanted {
    Nothing,
    /// The file that was found, with the content that it has.
    Found,
    Saved(Version),
    Text(Vec<u8>),
}

/// What one file is to become.
pub struct Goal {
    pub home: PathBuf,
    pub found: Option<Handle>,
    pub want: Wanted,
    /// The metadata to give it.
    pub patch: Patch,
    pub is_moved: bool,
    /// Nobody would notice the change.
    pub is_quiet: bool,
    /// A folder that was found goes with all that is in it.
    pub goes_whole: bool,
    /// What the journal knows beyond the file's versions.
    pub extra: Option<Box<Extra>>,
    /// The inode that the file had, if it had other names too. It may have another by now, after a rollback and a redo.
    pub shared_inode: Option<(u64, u64)>,
    /// The undone operations left it the same inode.
    pub kept_its_inode: bool,
    /// What is at the place in the trash that a saved version names.
    pub in_trash: Option<Box<Stat>>,
    /// Its path now holds other content, so it must look new to build tools.
    pub looks_new: bool,
    /// The operation to name in a conflict, as its place in the list.
    pub operation: usize,
}

impl Goal {
    /// At first, the file is to stay as it is.
    pub fn new(home: PathBuf, found: Option<Handle>) -> Self {
        Self {
            home,
            found,
            want: if found.is_some() { Wanted::Found } else { Wanted::Nothing },
            patch: Patch::default(),
            is_moved: false,
            is_quiet: false,
            goes_whole: false,
            extra: None,
            shared_inode: None,
            kept_its_inode: false,
            in_trash: None,
            looks_new: false,
            operation: 0,
        }
    }

    /// The metadata for a file that is written. One that must look new keeps the time of that write.
    pub fn patch_for_writing(&self) -> Patch {
        Patch { mtime: self.patch.mtime.filter(|_| !self.looks_new), ..self.patch.clone() }
    }

    /// Takes the run back whole, whatever has happened since.
    pub fn take_back(&mut self, run: &Run) {
        let Some(before) = &run.before else { return self.want = Wanted::Nothing };
        let is_plain_folder = |version: &Version| version.stat.is_dir() && !version.is_tree();
        let keeps_content = run
            .after
            .as_ref()
            .is_some_and(|after| !run.rewritten || (is_plain_folder(before) && is_plain_folder(after)));
        match &run.after {
            Some(after) if keeps_content && !matches!(self.want, Wanted::Nothing) => {
                self.take_back_metadata(before, after)
            }
            _ => {
                (self.want, self.patch) = (Wanted::Saved(before.clone()), before.metadata());
            }
        }
    }

    /// Gives back only what the run changed. A folder's mtime follows the names in it, and is left alone.
    pub fn take_back_metadata(&mut self, before: &Version, after: &Version) {
        let (old, new, patch) = (before.metadata(), after.metadata(), &mut self.patch);
        patch.mode = old.mode.filter(|_| old.mode != new.mode).or(patch.mode);
        patch.owner = old.owner.filter(|_| old.owner != new.owner).or(patch.owner);
        patch.mtime = old.mtime.filter(|_| old.mtime != new.mtime && !before.stat.is_dir()).or(patch.mtime);
        if old.xattrs.is_some() && old.xattrs != new.xattrs {
            patch.xattrs = old.xattrs;
        }
    }

    /// The file as the goal has it so far.
    pub fn seen<'v>(&self, view: &'v View) -> Option<Seen<'v>> {
        let on_disk = || self.found.and_then(|found| Some((view.real(found)?, view.stat(found))));
        let mut seen = match &self.want {
            Wanted::Nothing => return None,
            Wanted::Found => on_disk()
                .map(|(real, stat)| Seen { version: Version::unread(real, stat), real: Some(real) })?,
            Wanted::Saved(version) => Seen { version: version.clone(), real: None },
            Wanted::Text(bytes) => {
                let stat = Stat { size: bytes.len() as u64, ..on_disk()?.1 };
                Seen { version: Version::new(stat, Content::Blob(Hash::of_bytes(bytes)), None), real: None }
            }
        };
        seen.version.stat = self.patch.applied_to(seen.version.stat);
        Some(seen)
    }

    /// The place in a trash that a rollback took the found file from. A redo puts the file back there.
    pub fn place_in_trash(&self) -> Option<&Trashed> {
        self.extra.as_ref()?.taken_from.as_ref()
    }

    /// For a file that has changed since it was taken from a trash, and so must not pass for the saved one.
    pub fn forget_place_in_trash(&mut self) {
        self.extra.iter_mut().for_each(|extra| extra.taken_from = None);
    }
}
