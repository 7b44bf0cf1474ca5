//! The two forms in which the planner's stages describe a file: first a [`LocatedTrack`], and then a [`Goal`].

use std::path::{Path, PathBuf};

use super::view::{Handle, View};
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::disk::{Inode, Stat};
use crate::store::tracks::{Run, Track};
use crate::store::{Content, Extra, Trashed, Version};

/// The changes to undo in one file, together with what is on the disk for that file now.
///
/// `locate` makes one for each [`Track`]. The `git` stage may drop some or change their `if_changed`, and `resolve`
/// turns each remaining one into at most one [`Goal`].
pub struct LocatedTrack {
    pub track: Track,
    /// The path that the file goes back to. This is its original path, unless that lies in a folder whose move is not
    /// being undone. The file then goes to the same name in the moved folder.
    pub destination: PathBuf,
    /// The file that is at the track's path now. If the operations deleted the file, this is whatever has been put in
    /// its place.
    pub found: Option<Handle>,
    /// Whether the file itself was moved, as opposed to only going along with its folder.
    pub is_moved: bool,
    pub if_changed: IfChanged,
    /// The present metadata of the file's original version in the trash, if it has been looked up.
    pub in_trash: Option<Box<Stat>>,
}

/// What to do about a file that somebody has changed since the operations being undone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfChanged {
    /// Merge the later change if that is allowed and possible, and otherwise report a conflict.
    Conflict,
    /// Keep the later change by leaving the file as it is, and report nothing.
    KeepFile,
    /// Discard the later change, and report no conflict. A folder that the operations created is removed with all that
    /// is in it.
    UndoAnyway,
}

/// A file as it is on the disk, or as a plan would leave it.
pub struct SeenFile<'a> {
    pub version: Version,
    /// The path at which the file's bytes can be read, if it is on the disk.
    pub disk_path: Option<&'a Path>,
}

/// The content that a file is to have after the undo.
pub enum Wanted {
    /// The file is not to exist.
    Nothing,
    /// The content that the file has on the disk now. Its path or metadata may still change.
    Found,
    /// A version from the store or the trash.
    Saved(Version),
    /// Bytes that the planner has computed, such as the result of a merge.
    Text(Vec<u8>),
}

/// What one file is to become: the path, content and metadata that it has after the undo.
///
/// A goal starts as the file that is on the disk, and `resolve` updates it as it takes back the file's changes, newest
/// first. Goals have no order. `arrange` works out the steps that reach them all.
pub struct Goal {
    /// The path that the file is to have.
    pub destination: PathBuf,
    /// The file as it is on the disk now. If the file was moved, it is not at `destination` yet.
    pub found: Option<Handle>,
    pub want: Wanted,
    /// The metadata that the file is to get.
    pub patch: Patch,
    pub is_moved: bool,
    /// Whether the change is too minor to be listed in reports.
    pub is_quiet: bool,
    /// Whether a folder that is to be removed takes all its contents with it. If not, it is removed only once it is
    /// empty.
    pub removes_contents: bool,
    /// What the journal records about the file besides its versions, such as its earlier place in the trash.
    pub extra: Option<Box<Extra>>,
    /// The file's original inode, if that had several hard links. A rollback and a redo may since have given the file
    /// another inode.
    pub shared_inode: Option<Inode>,
    /// Whether the file had the same inode before and after the undone operations.
    pub kept_its_inode: bool,
    /// The present metadata of the wanted version, if that version is in the trash.
    pub in_trash: Option<Box<Stat>>,
    /// Whether the file gets the present time as its mtime, so that build tools notice that `destination` has changed.
    pub needs_new_mtime: bool,
    /// The operation to name in a conflict, as an index into the operations being undone.
    pub operation: usize,
}

impl Goal {
    /// Makes a goal that leaves the file as it is.
    pub fn new(destination: PathBuf, found: Option<Handle>) -> Self {
        Self {
            destination,
            found,
            want: if found.is_some() { Wanted::Found } else { Wanted::Nothing },
            patch: Patch::default(),
            is_moved: false,
            is_quiet: false,
            removes_contents: false,
            extra: None,
            shared_inode: None,
            kept_its_inode: false,
            in_trash: None,
            needs_new_mtime: false,
            operation: 0,
        }
    }

    /// Returns the wanted version if its bytes are in the content store, as opposed to in the trash or not saved.
    pub fn wanted_stored_version(&self) -> Option<&Version> {
        match &self.want {
            Wanted::Saved(version) if version.hash().is_some() => Some(version),
            _ => None,
        }
    }

    /// Returns the metadata to set after writing the file's content. With `needs_new_mtime`, the old mtime is left out,
    /// so that the file keeps the time of the write.
    pub fn patch_for_writing(&self) -> Patch {
        Patch { mtime: self.patch.mtime.filter(|_| !self.needs_new_mtime), ..self.patch.clone() }
    }

    /// Updates the goal to undo the changes in `run`, without regard to any later edit.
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

    /// Returns the file as it would be if the goal were carried out now, or `None` if it would not exist.
    pub fn seen<'v>(&self, view: &'v View) -> Option<SeenFile<'v>> {
        let on_disk = || self.found.and_then(|found| Some((view.disk_path(found)?, view.stat(found))));
        let mut seen = match &self.want {
            Wanted::Nothing => return None,
            Wanted::Found => on_disk().map(|(disk_path, stat)| SeenFile {
                version: Version::unread(disk_path, stat),
                disk_path: Some(disk_path),
            })?,
            Wanted::Saved(version) => SeenFile { version: version.clone(), disk_path: None },
            Wanted::Text(bytes) => {
                let stat = Stat { size: bytes.len() as u64, ..on_disk()?.1 };
                SeenFile {
                    version: Version::new(stat, Content::Blob(Hash::of_bytes(bytes)), None),
                    disk_path: None,
                }
            }
        };
        seen.version.stat = self.patch.applied_to(seen.version.stat);
        Some(seen)
    }

    /// If the operation being undone is a rollback that took this file out of the trash, returns where in the trash the
    /// file was. The redo puts the file back there.
    pub fn place_in_trash(&self) -> Option<&Trashed> {
        self.extra.as_ref()?.taken_from.as_ref()
    }

    /// Makes a redo give the file a new place in the trash. Use this if the file has changed since it was restored,
    /// because at its old place it would be mistaken for the saved version.
    pub fn forget_place_in_trash(&mut self) {
        self.extra.iter_mut().for_each(|extra| extra.taken_from = None);
    }
}
