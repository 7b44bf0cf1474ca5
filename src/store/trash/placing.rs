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
    /// The folder of the most recent lookup, and the index of its mount in `mounts`.
    last: Option<(PathBuf, usize)>,
}

struct Mount {
    id: (u64, u64),
    is_stores: bool,
    /// Whether the mount's trash would be inside a project.
    is_exposed: bool,
    /// The operation's trash folder on the mount: `None` until it is needed, and `Some(None)` if it cannot be made.
    trash: Option<Option<PathBuf>>,
}

impl Trashes {
    /// The folders that have been made.
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().filter_map(|mount| mount.trash.as_ref()?.as_ref())
    }

    /// Updates the paths of the trash folders inside a workspace that has been renamed.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn follow_workspace(&mut self, from: &Path, to: &Path) {
        for folder in self.mounts.iter_mut().filter_map(|mount| mount.trash.as_mut()?.as_mut()) {
            *folder = disk::path_map::rebased(folder, from, to);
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
        if mount.is_exposed && !is_unfit_to_copy(store, head, path, found) {
            return Ok(None);
        }
        if mount.trash.is_none() {
            mount.trash = Some(if mount.is_stores {
                make_own(store, head)?
            } else {
                make_outside(store, head, folder)?
            });
        }
        Ok(mount.trash.as_ref().and_then(Option::as_deref))
    }

    /// Like [`Self::near`], but falls back to the store's own trash, to which the caller may have to copy the file.
    pub fn folder_for(
        &mut self,
        store: &Store,
        head: &mut Head,
        path: &Path,
        found: &Stat,
    ) -> io::Result<PathBuf> {
        let near = self.near(store, head, path, found)?.map(Path::to_owned);
        near.map_or_else(|| make_own(store, head).map(Option::unwrap_or_default), Ok)
    }

    /// Copies the operation's records into each trash outside the store that it uses.
    pub fn describe(&self, store: &Store, id: &OperationId) {
        for folder in self.folders().filter(|folder| !folder.starts_with(store.root())) {
            outside::describe(store, id, folder).or_log("describe a trash");
        }
    }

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
            let is_stores = is_same_mount(disk::mount_of(store.root())?, id);
            let is_exposed = !is_stores && outside::would_be_exposed(folder, &head.begin.workspace);
            self.mounts.push(Mount { id, is_stores, is_exposed, trash: None });
        }
        self.last = Some((folder.to_owned(), place));
        Ok(place)
    }
}

/// Whether `folder` is an operation's folder in a trash, as opposed to a saved tree.
pub fn is_trash_folder(store: &Store, folder: &Path) -> bool {
    folder.parent().is_some_and(|root| root == store.own_trash() || outside::root_of(root) == Some(root))
}

/// Returns whether a file can be put back at a place in a trash that it was taken from. A clean-up may have
/// removed the emptied folder since, which is then made again.
pub fn reopen_place(store: &Store, place: &Path) -> bool {
    let Some(folder) = place.parent() else { return false };
    if !folder.is_dir() && is_trash_folder(store, folder) {
        outside::root_of(folder).and_then(Path::parent).and_then(outside::root_near);
        private_folder(folder).or_log("make a trash folder again");
    }
    folder.is_dir() && matches!(disk::lstat(place), Ok(None))
}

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

fn make_own(store: &Store, head: &Head) -> io::Result<Option<PathBuf>> {
    let folder = store.trash_of(&head.id);
    private_folder(&folder)?;
    if store.syncs() {
        sync_folder_of(&folder)?;
    }
    Ok(Some(folder))
}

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
