//! What the stages of a plan hand on for each file: first an [`Item`], and then a [`Goal`].

use std::path::{Path, PathBuf};

use super::view::{Handle, View};
use crate::disk::Stat;
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::store::tracks::{Run, Track};
use crate::store::{Content, Extra, Trashed, Version};

/// One track to undo, together with what is on the disk for it now.
///
/// A track is all that the undone operations did to one file. `locate` makes the items, git's rules may drop some or
/// change their `if_changed`, and `resolve` turns each of the rest into at most one [`Goal`].
pub struct Item {
    pub track: Track,
    /// The path that the file goes back to. This is its origin, unless that lies in a moved folder that stays.
    pub home: PathBuf,
    /// What is at the track's path. For a deleted file, that is what has been put in its place.
    pub found: Option<Handle>,
    pub is_moved: bool,
    pub if_changed: IfChanged,
    /// The metadata of the track's first version as it lies in the trash now, if that has been looked up.
    pub in_trash: Option<Box<Stat>>,
}

/// What to do about an item whose path has been changed since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfChanged {
    Conflict,
    /// Leave the file as it is, and report nothing.
    Yield,
    /// Undo the item anyway. A folder that the operations made is removed with all that is in it.
    Prevail,
}

/// A file as it is on the disk, or as a plan would leave it.
pub struct Seen<'a> {
    pub version: Version,
    /// The path at which the file's bytes can be read, if it is on the disk.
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

/// What one file is to become: the path, content and metadata that it has after the undo.
///
/// A goal starts as the file that is on the disk, and `resolve` changes it as it takes back each run of the track. It
/// says nothing of order. `arrange` works out the steps that reach all the goals.
pub struct Goal {
    /// The path that the file is to have.
    pub home: PathBuf,
    /// What is on the disk for the file now. If the file was moved, this is not at `home`.
    pub found: Option<Handle>,
    pub want: Wanted,
    /// The metadata that the file is to get.
    pub patch: Patch,
    pub is_moved: bool,
    /// Whether the change is one that nobody would notice, and so is not reported.
    pub is_quiet: bool,
    /// Whether a found folder is removed with all that is in it.
    pub goes_whole: bool,
    /// What the journal knows beyond the file's versions.
    pub extra: Option<Box<Extra>>,
    /// The file's old inode, if it was hard-linked. A rollback and a redo may have given the file another since.
    pub shared_inode: Option<(u64, u64)>,
    /// Whether the file had the same inode before and after the undone operations.
    pub kept_its_inode: bool,
    /// The metadata of the wanted version as it lies in the trash now.
    pub in_trash: Option<Box<Stat>>,
    /// Whether `home` holds other content now, so that the file needs a new mtime for build tools to notice it.
    pub looks_new: bool,
    /// The index of the operation to name in a conflict.
    pub operation: usize,
}

impl Goal {
    /// Makes a goal that leaves the file as it is.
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

    /// Returns the metadata for a file that is written. A file that must look new keeps the time of that write.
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

    /// Restores only the metadata that differs between the two versions. A folder's mtime is left alone.
    pub fn take_back_metadata(&mut self, before: &Version, after: &Version) {
        let (old, new, patch) = (before.metadata(), after.metadata(), &mut self.patch);
        patch.mode = old.mode.filter(|_| old.mode != new.mode).or(patch.mode);
        patch.owner = old.owner.filter(|_| old.owner != new.owner).or(patch.owner);
        patch.mtime = old.mtime.filter(|_| old.mtime != new.mtime && !before.stat.is_dir()).or(patch.mtime);
        if old.xattrs.is_some() && old.xattrs != new.xattrs {
            patch.xattrs = old.xattrs;
        }
    }

    /// Returns the file as it would be if the goal were carried out now.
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

    /// Keeps a redo from putting a file that has changed since back in the trash, where it would pass for the saved
    /// one.
    pub fn forget_place_in_trash(&mut self) {
        self.extra.iter_mut().for_each(|extra| extra.taken_from = None);
    }
}
