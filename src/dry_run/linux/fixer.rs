//! Works around the ways in which overlayfs differs from an ordinary filesystem, such as splitting hard links.
//!
//! Every repair leaves the tree looking as it did, so it does no harm if the system call that needed it then fails.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::files::{self, Fill, SCRATCH, is_foreign, real, stat, unreal};
use super::mounts::OverlayTree;
use crate::disk::places::Places;
use crate::error::describe;
use crate::text::escape::escape;

const MAX_CAVEATS: usize = 20;
/// The largest file that is copied into memory when it is only renamed or given a new mode.
const MAX_UNWRITTEN_COPY: u64 = 32 << 20;
/// The most entries of each folder tree that are searched for a file's hard links.
const MAX_LINK_SEARCH: usize = 200_000;

/// Why a file is about to be *copied up*, from the disk into the overlay's upper layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyUpReason {
    Write,
    Overwrite,
    Attributes,
    /// The file is being renamed or hard-linked.
    Name,
}

/// Repairs the overlays ahead of system calls that they would handle differently from an ordinary filesystem.
///
/// Its records are keyed by a file's inode number in the upper layer, which stays the same through renames.
pub struct OverlayFixer {
    pub overlays: OverlayTree,
    /// The reasons found so far why a real run could differ from this dry run.
    pub caveats: Vec<String>,
    /// The path that each file had before the command renamed it.
    pub origins: HashMap<u64, PathBuf>,
    /// The files that were too big to copy up, and whose copies hold only zeros.
    pub zero_filled: HashSet<u64>,
    /// The copied-up files whose other hard links could not all be found. Those links do not change along with the
    /// copy.
    pub with_lost_links: HashSet<u64>,
    workspace: PathBuf,
    /// The folders that have been searched for hard links.
    searched: HashSet<PathBuf>,
    /// The paths of the files on the disk that have several hard links, by device and inode.
    links: HashMap<(u64, u64), HashSet<PathBuf>>,
}

impl OverlayFixer {
    pub fn new(overlays: OverlayTree, places: &Places) -> Self {
        Self {
            overlays,
            caveats: Vec::new(),
            origins: HashMap::new(),
            zero_filled: HashSet::new(),
            with_lost_links: HashSet::new(),
            workspace: places.workspace.clone(),
            searched: HashSet::new(),
            links: HashMap::new(),
        }
    }

    /// Records a reason why a real run could differ from this dry run.
    pub fn caveat(&mut self, caveat: impl Into<String>) {
        let caveat = caveat.into();
        if self.caveats.len() < MAX_CAVEATS && !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    /// Returns the path that the file now at `path` had before any rename.
    fn origin(&self, path: &Path) -> PathBuf {
        let moved = path.ancestors().find_map(|above| {
            let origin = self.origins.get(&self.overlays.upper(above)?.ino())?;
            Some(origin.components().chain(path.strip_prefix(above).ok()?.components()).collect())
        });
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// Copies a file to the overlay's upper layer before the kernel does. This is done only where the kernel's own copy
    /// would be refused, would not fit, or would break the file's hard links.
    pub fn copy_up(&mut self, path: &Path, purpose: CopyUpReason) {
        let Some(info) = stat(path).filter(|info| !info.is_dir() && self.overlays.upper(path).is_none())
        else {
            return;
        };
        let origin = self.origin(path);
        let is_written = matches!(purpose, CopyUpReason::Write | CopyUpReason::Overwrite);
        let is_permitted = match purpose {
            _ if self.overlays.rootless.is_none() || info.uid() == 0 && !is_written => true,
            CopyUpReason::Name => true,
            _ => files::allows(&origin, Access::WRITE_OK),
        };
        if !is_permitted || is_written && !info.is_file() || stat(real(&origin)).is_none() {
            return;
        }
        let other_links = if info.nlink() > 1 { self.find_other_links(&origin) } else { Vec::new() };
        if other_links.is_empty() && info.nlink() == 1 && !self.needs_own_copy(&info, purpose) {
            return;
        }
        if self.copy_up_now(path, &info, purpose).is_ok() {
            let relinked = other_links.iter().filter(|link| self.relink(path, link).is_ok()).count();
            if relinked as u64 + 1 < info.nlink() {
                self.with_lost_links.extend(self.overlays.upper(path).map(|upper| upper.ino()));
            }
        }
    }

    /// Returns whether the file's content would take too much of the tmpfs, so that its copy must hold zeros instead.
    fn is_too_big(&self, info: &Metadata, purpose: CopyUpReason) -> bool {
        let is_short_of_room = || {
            let space = rustix::fs::statvfs(real(SCRATCH));
            space.is_ok_and(|space| {
                (space.f_bavail * space.f_frsize).saturating_sub(info.len())
                    < space.f_blocks * space.f_frsize / 2
            })
        };
        match purpose {
            _ if !info.is_file() || info.len() < 4096 => false,
            CopyUpReason::Overwrite => false,
            CopyUpReason::Write => is_short_of_room(),
            // With root, the overlay copies only the metadata for a rename or a change of attributes, so the size does
            // not matter.
            _ => self.overlays.rootless.is_some() && (info.len() > MAX_UNWRITTEN_COPY || is_short_of_room()),
        }
    }

    /// Returns whether guard must make the file's copy in the upper layer itself, and cannot leave that to the kernel.
    fn needs_own_copy(&self, info: &Metadata, purpose: CopyUpReason) -> bool {
        self.overlays.rootless.is_some() && is_foreign(info) || self.is_too_big(info, purpose)
    }

    /// Copies `path` to the upper layer. If the kernel can make the copy, setting the file's times is enough to trigger
    /// it.
    fn copy_up_now(&mut self, path: &Path, info: &Metadata, purpose: CopyUpReason) -> io::Result<()> {
        if !self.needs_own_copy(info, purpose) {
            return files::set_times(path, info);
        }
        let fill = if self.is_too_big(info, purpose) { Fill::Zeros } else { Fill::Content };
        let origin = self.origin(path);
        replace(path, |spare| {
            if self.overlays.rootless.is_some() {
                return files::copy_entry(path, info, spare, files::mode_for_copy(&origin, info), fill);
            }
            files::copy_entry(path, info, spare, info.mode() & 0o7777, fill)?;
            std::os::unix::fs::lchown(spare, Some(info.uid()), Some(info.gid()))
        })?;
        if fill == Fill::Zeros {
            self.zero_filled.extend(self.overlays.upper(path).map(|upper| upper.ino()));
            self.caveat(
                "some files were too big to copy, and read as zeros once the command had touched them",
            );
        }
        Ok(())
    }

    /// Makes `link` a hard link to the copy at `path`, since the two are hard links on the disk.
    fn relink(&self, path: &Path, link: &Path) -> io::Result<()> {
        match (self.overlays.upper(link), stat(link)) {
            (None, Some(_)) => replace(link, |spare| fs::hard_link(path, spare)),
            // The command has removed or replaced this name.
            (Some(_), _) => Ok(()),
            (None, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// Finds a file's other hard links. Nothing lists them, so the likely folders are searched, each once.
    fn find_other_links(&mut self, origin: &Path) -> Vec<PathBuf> {
        let Some(info) = stat(real(origin)) else { return Vec::new() };
        let key = (info.dev(), info.ino());
        let likely = [origin.parent(), Some(&*self.workspace), self.workspace.parent()];
        for folder in likely.into_iter().flatten().filter(|folder| folder.parent().is_some()) {
            let is_complete = self.links.get(&key).is_some_and(|names| names.len() as u64 >= info.nlink());
            if is_complete || folder.ancestors().any(|above| self.searched.contains(above)) {
                continue;
            }
            self.searched.insert(folder.to_owned());
            let walk = walkdir::WalkDir::new(real(folder)).same_file_system(true);
            for entry in walk.into_iter().take(MAX_LINK_SEARCH).flatten() {
                if let Some(info) = stat(entry.path()).filter(|info| !info.is_dir() && info.nlink() > 1) {
                    self.links.entry((info.dev(), info.ino())).or_default().insert(unreal(entry.path()));
                }
            }
        }
        self.links.get(&key).into_iter().flatten().filter(|name| *name != origin).cloned().collect()
    }

    /// Returns whether a folder must be rebuilt before it is renamed. Without root, the kernel will not rename a
    /// folder that is also in the lower layer.
    pub fn needs_rebuild(&self, path: &Path) -> bool {
        self.overlays.rootless.is_some()
            && !self.overlays.layers.contains_key(path)
            && [path, &real(path)].iter().all(|path| stat(path).is_some_and(|info| info.is_dir()))
            && !self.overlays.is_opaque(path)
    }

    /// Prepares `path` so that overlayfs can rename it, and records its original path.
    pub fn make_movable(&mut self, path: &Path) {
        let origin = self.origin(path);
        let Some(info) = stat(path).filter(|_| stat(real(&origin)).is_some()) else { return };
        if self.needs_rebuild(path)
            && let Err(error) = self.rebuild(path)
        {
            self.caveat(format!("{} could not be moved: {}", escape(path), describe(&error)));
        }
        self.copy_up(path, CopyUpReason::Name);
        if self.overlays.upper(path).is_none() {
            // A failure is ignored, since at worst the dry run then reports a changed time.
            let _ = files::set_times(path, &info);
        }
        if let Some(upper) = self.overlays.upper(path) {
            // Hard links share one entry in `origins`, so the entry is overwritten with the link that is being renamed
            // now.
            self.origins.insert(upper.ino(), origin);
        }
    }

    /// Replaces the folder `top` with a new folder of the same name and contents that exists only in the upper layer.
    fn rebuild(&mut self, top: &Path) -> io::Result<()> {
        // The deepest folders come first, so that each folder's subfolders can be renamed by the time it is
        // reached.
        let walk = walkdir::WalkDir::new(top).contents_first(true).into_iter();
        for entry in walk.collect::<Result<Vec<_>, _>>()? {
            let path = entry.path();
            let info = fs::symlink_metadata(path)?;
            if info.is_dir() && self.needs_rebuild(path) {
                let mode =
                    if is_foreign(&info) { files::mode_for_copy(path, &info) } else { info.mode() & 0o7777 };
                replace(path, |spare| {
                    files::copy_entry(path, &info, spare, mode, Fill::Content)?;
                    files::names(path)?
                        .iter()
                        .try_for_each(|name| fs::rename(path.join(name), spare.join(name)))?;
                    files::set_times(spare, &info)
                })?;
            } else if !info.is_dir() {
                self.copy_up(path, CopyUpReason::Name);
            }
        }
        Ok(())
    }
}

/// Calls `make` to build a replacement under a temporary name beside `path`, and renames that over `path`.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let (spare, parent_info) = (parent.join(".guard-dry-run-spare"), fs::symlink_metadata(parent)?);
    let replaced = make(&spare).and_then(|()| fs::rename(&spare, path));
    if replaced.is_err() {
        // Move back whatever `make` had moved. Failures are ignored: this happens on the overlay, so they show in the
        // dry run's changes and harm no file on the disk.
        for name in files::names(&spare).unwrap_or_default() {
            let _ = fs::rename(spare.join(&name), path.join(&name));
        }
        let _ = fs::remove_file(&spare).or_else(|_| fs::remove_dir(&spare));
    }
    replaced.and_then(|()| files::set_times(parent, &parent_info))
}
