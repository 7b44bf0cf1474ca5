//! Where saved files go: a trash on their own filesystem, so that no bytes need be copied.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::private_folder;
use super::record::{Content, NodeId, TrashId};
use crate::disk::{self, content};
use crate::places::trash_name;

/// Beside the operations' folders in each trash: one link to each distinct copy, named by its hash.
pub const BLOBS: &str = "blobs";

/// The trash for `folder`, which is not on the store's mount: as high up on its own as the user may write.
pub fn root_near(folder: &Path) -> Option<PathBuf> {
    let mount = disk::mount_of(folder).ok()?;
    let same_mount: Vec<&Path> =
        folder.ancestors().take_while(|up| disk::mount_of(up).ok() == Some(mount)).collect();
    let name = trash_name();
    same_mount.into_iter().rev().find_map(|parent| {
        let root = parent.join(&name);
        if disk::lstat(&root).ok()?.is_none() {
            disk::keeping_mtime(parent, || private_folder(&root)).ok()?;
            let _ = fs::write(root.join(".gitignore"), "*\n");
        }
        // In a shared folder, somebody else may have taken the name.
        let stat = disk::lstat(&root).ok()??;
        (stat.is_dir() && stat.is_mine()).then_some(root)
    })
}

/// A copy that is ready to be made, on any thread.
pub struct CopyJob {
    pub node: NodeId,
    pub length: u64,
    pub(super) source: File,
    pub(super) trash: TrashId,
    pub(super) target: PathBuf,
    pub(super) sync: bool,
}

impl CopyJob {
    pub fn run(&self) -> io::Result<Content> {
        // An interrupted try may have left one.
        let _ = fs::remove_file(&self.target);
        let hash = self.copy().inspect_err(|_| drop(fs::remove_file(&self.target)))?;
        Ok(Content::Copy { trash: self.trash, hash })
    }

    fn copy(&self) -> io::Result<Option<String>> {
        let copy = content::create_private(&self.target)?;
        let mut hash = None;
        if !content::reflink(&self.source, &copy, self.length) {
            self.share(&copy, hash.insert(content::hash(&self.source, self.length, Some(&copy))?));
        }
        if self.sync {
            File::open(&self.target)?.sync_all()?;
            super::sync_folder_of(&self.target)?;
        }
        Ok(hash)
    }

    /// Stores identical copies once. Any failure only costs space.
    fn share(&self, copy: &File, hash: &str) {
        let Some(blobs) = self.target.ancestors().nth(2).map(|root| root.join(BLOBS)) else { return };
        let blob = blobs.join(hash);
        match fs::hard_link(&self.target, &blob).map_err(|error| error.kind()) {
            Err(io::ErrorKind::NotFound) => {
                drop(private_folder(&blobs).and_then(|()| fs::hard_link(&self.target, &blob)))
            }
            Err(io::ErrorKind::AlreadyExists) => {
                // Compared, so that one damaged blob does not spoil a sound copy.
                let is_sound = File::open(&blob).is_ok_and(|twin| {
                    twin.metadata().is_ok_and(|info| info.len() == self.length)
                        && content::start_alike(&twin, copy, self.length)
                });
                let link = self.target.with_extension("link");
                let _ = match is_sound {
                    true => fs::hard_link(&blob, &link).and_then(|()| fs::rename(&link, &self.target)),
                    false => fs::remove_file(&blob),
                };
            }
            _ => {}
        }
    }
}

/// Removes a copy, and its blob if no other copy shares that.
pub fn drop_copy(copy: &Path, hash: Option<&str>) {
    let _ = fs::remove_file(copy);
    if let Some(blob) = copy.ancestors().nth(2).zip(hash).map(|(root, hash)| root.join(BLOBS).join(hash))
        && disk::lstat(&blob).is_ok_and(|stat| stat.is_some_and(|stat| stat.links == 1))
    {
        let _ = fs::remove_file(blob);
    }
}

/// Deletes a saved file or tree for good, whatever its modes and depth.
pub fn destroy(path: &Path) -> io::Result<()> {
    let remove = |path: &Path, act: fn(&Path) -> io::Result<()>| {
        disk::insisting(&[path], disk::Unlock::Way, || disk::reach(path, act))
    };
    let mount = path.parent().and_then(|parent| disk::mount_of(parent).ok());
    let mut pending = vec![(path.to_owned(), false)];
    while let Some((path, emptied)) = pending.pop() {
        match disk::lstat(&path)? {
            None => {}
            Some(_) if emptied => remove(&path, |path| fs::remove_dir(path))?,
            Some(stat) if stat.is_dir() && Some(disk::mount_of(&path)?) != mount => {
                return Err(io::Error::other("a filesystem is mounted inside it"));
            }
            Some(stat) if stat.is_dir() => {
                let names = disk::names_in(&path)?;
                pending.push((path.clone(), true));
                pending.extend(names.into_iter().map(|name| (path.join(name), false)));
            }
            Some(_) => remove(&path, |path| fs::remove_file(path))?,
        }
    }
    Ok(())
}
