//! Chooses the trash that a deleted file goes to.
//!
//! A file can move to a trash on its own filesystem without being copied. But `grep -r`, `tar` and a Docker build would
//! find a trash inside a project, so such a trash gets only the files that are slow or impossible to copy.

use std::io;
use std::path::{Path, PathBuf};

use super::{is_same_mount, outside};
use crate::disk::{self, Stat};
use crate::error::OrLog;
use crate::store::{Event, Head, OperationId, Store, Threshold, private_folder, sync_folder_of};
use crate::text::bytes_json::Bytes;

/// A folder of build output with this many entries is moved whole, even into a trash inside a project.
const BULKY_TREE: usize = 1000;

/// The trash folders of one operation, which are made as they are needed.
#[derive(Default)]
pub struct Trashes {
    mounts: Vec<Mount>,
    /// A cache of the most recent lookup: a folder, and the index of its mount in `mounts`.
    last: Option<(PathBuf, usize)>,
}

/// A mounted filesystem from which the operation deletes files.
struct Mount {
    id: (u64, u64),
    /// Whether the store lies on this mount, so that the store's own trash can be used.
    has_store: bool,
    /// Whether the mount's trash would be inside a project.
    is_trash_in_project: bool,
    trash: TrashFolder,
}

/// An operation's trash folder on one mount.
enum TrashFolder {
    NotNeededYet,
    Made(PathBuf),
    /// The folder could not be made, so the mount's deleted files are copied into the store.
    Unavailable,
}

impl TrashFolder {
    fn path(&self) -> Option<&PathBuf> {
        if let Self::Made(path) = self { Some(path) } else { None }
    }
}

impl Trashes {
    /// Returns the trash folders that have been made for the operation so far.
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().filter_map(|mount| mount.trash.path())
    }

    /// Updates the paths of the trash folders inside a workspace that has been renamed.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn follow_workspace(&mut self, from: &Path, to: &Path) {
        for mount in &mut self.mounts {
            if let TrashFolder::Made(folder) = &mut mount.trash {
                *folder = disk::path_map::rebased(folder, from, to);
            }
        }
    }

    /// Returns a trash folder that the file at `path` can be moved or linked to, or `None` if the file must be copied.
    pub fn near(
        &mut self,
        store: &Store,
        head: &mut Head,
        path: &Path,
        found: &Stat,
    ) -> io::Result<Option<&Path>> {
        let Some(folder) = path.parent().filter(|folder| !folder.starts_with("/proc")) else {
            return Ok(None);
        };
        let place = self.mount_of(store, head, folder)?;
        let mount = &mut self.mounts[place];
        if mount.is_trash_in_project && !is_unfit_to_copy(store, head, path, found) {
            return Ok(None);
        }
        if matches!(mount.trash, TrashFolder::NotNeededYet) {
            mount.trash = if mount.has_store {
                TrashFolder::Made(make_own(store, head)?)
            } else {
                make_outside(store, head, folder)?.map_or(TrashFolder::Unavailable, TrashFolder::Made)
            };
        }
        Ok(mount.trash.path().map(PathBuf::as_path))
    }

    /// Returns the trash folder for the file at `path`: one on the file's own mount if possible, and otherwise the
    /// store's own, to which the caller may have to copy the file.
    pub fn folder_for(
        &mut self,
        store: &Store,
        head: &mut Head,
        path: &Path,
        found: &Stat,
    ) -> io::Result<PathBuf> {
        let near = self.near(store, head, path, found)?.map(Path::to_owned);
        near.map_or_else(|| make_own(store, head), Ok)
    }

    /// Copies the operation's records into each trash outside the store that it uses.
    pub fn describe(&self, store: &Store, id: &OperationId) {
        for folder in self.folders().filter(|folder| !folder.starts_with(store.root())) {
            outside::describe(store, id, folder).or_log("describe a trash");
        }
    }

    /// Returns the index in `mounts` of the mount that holds `folder`, and adds the mount if it is new.
    fn mount_of(&mut self, store: &Store, head: &Head, folder: &Path) -> io::Result<usize> {
        if let Some((_, place)) =
            self.last.as_ref().filter(|(last, _)| last.as_os_str() == folder.as_os_str())
        {
            return Ok(*place);
        }
        let id = disk::mount_of(folder)?;
        let known = self.mounts.iter().position(|mount| is_same_mount(mount.id, id));
        let place = known.unwrap_or(self.mounts.len());
        if known.is_none() {
            let has_store = is_same_mount(disk::mount_of(store.root())?, id);
            let is_trash_in_project =
                !has_store && outside::would_lie_in_project(folder, &head.begin.workspace);
            self.mounts.push(Mount { id, has_store, is_trash_in_project, trash: TrashFolder::NotNeededYet });
        }
        self.last = Some((folder.to_owned(), place));
        Ok(place)
    }
}

/// Returns whether `folder` is an operation's folder in a trash, as opposed to a deleted tree inside one.
pub fn is_trash_folder(store: &Store, folder: &Path) -> bool {
    folder.parent().is_some_and(|root| root == store.own_trash() || outside::root_of(root) == Some(root))
}

/// Returns whether a file can be put back at the `place` in a trash that an undo took it from. If a clean-up has
/// removed the emptied trash folder since, this makes the folder again.
pub fn reopen_place(store: &Store, place: &Path) -> bool {
    let Some(folder) = place.parent() else { return false };
    if !folder.is_dir() && is_trash_folder(store, folder) {
        outside::root_of(folder).and_then(Path::parent).and_then(outside::root_near);
        private_folder(folder).or_log("make a trash folder again");
    }
    folder.is_dir() && matches!(disk::lstat(place), Ok(None))
}

/// Returns whether copying the file or folder into the store would be slow or lossy, so that it goes to a trash even
/// inside a project.
fn is_unfit_to_copy(store: &Store, head: &Head, path: &Path, found: &Stat) -> bool {
    if !found.is_dir() {
        // Restoring from a copy would separate the file from its other hard links, and an unreadable file cannot be
        // copied.
        let is_unreadable = found.is_file() && disk::content::open(path).is_err();
        return found.size >= Threshold::Swap.bytes() || found.links > 1 || is_unreadable;
    }
    let is_work = store.classifier(&head.begin).value(path, true).is_work();
    !is_work && walkdir::WalkDir::new(path).into_iter().nth(BULKY_TREE).is_some()
}

/// Creates the operation's folder in the trash inside the store.
fn make_own(store: &Store, head: &Head) -> io::Result<PathBuf> {
    let folder = store.trash_of(&head.id);
    private_folder(&folder)?;
    if store.syncs() {
        sync_folder_of(&folder)?;
    }
    Ok(folder)
}

/// Creates a trash folder for the operation on the mount that holds `near`. Returns `None` if that is not possible.
fn make_outside(store: &Store, head: &mut Head, near: &Path) -> io::Result<Option<PathBuf>> {
    let Some(root) = outside::root_near(near) else { return Ok(None) };
    // Several stores may share the trash, so the id alone is not unique.
    let folder = root.join(format!("{}-{:x}", head.id, head.begin.at.nanos()));
    head.append(&Event::Trash(Bytes(folder.clone().into())))?;
    if private_folder(&folder).or_log("make a trash on another disk").is_none() {
        return Ok(None);
    }
    outside::describe(store, &head.id, &folder).or_log("describe a trash");
    Ok(Some(folder))
}
