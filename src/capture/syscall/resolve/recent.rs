//! A cache that resolves most paths without walking them component by component.
//!
//! Programs work through one folder at a time, and set the mode and times of the file that they have just created, so
//! the cache remembers the last folder and the last file. It applies only if the caller has the supervisor's mounts and
//! the path has no symlink. A result of `None` means that the path must be walked.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, OFlags, statat};
use rustix::path::DecInt;

use super::{Target, open_path, open_without_symlinks};
use crate::capture::syscall::caller::Caller;
use crate::disk::{Inode, Stat};
use crate::platform::calls::LastSymlink;

/// How long a cached folder is assumed to keep its path, though an unguarded process could move it.
const FOLDER_CACHE_TIME: Duration = Duration::from_millis(2);

/// The caller, the folder and the name of the last lookup.
#[derive(Default)]
pub struct PathCache {
    /// Descriptors of a caller's folder in `/proc` and of its `fd` subfolder. Opening those costs more than
    /// looking inside them.
    links: Option<(Caller, OwnedFd, OwnedFd)>,
    folder: Option<Folder>,
    /// The last name that was asked for in that folder.
    name: Vec<u8>,
}

/// A cached folder: the `text` by which a caller named it, and the `path` and `stat` that this led to.
struct Folder {
    /// The inode of the folder that a relative path was resolved against, or `None` for an absolute path.
    start: Option<Inode>,
    text: Vec<u8>,
    path: PathBuf,
    stat: Stat,
    checked: Instant,
}

impl PathCache {
    pub fn forget(&mut self) {
        self.folder = None;
    }

    /// Resolves the path `text`, which is relative to the caller's descriptor `fd`, and caches its folder.
    pub fn by_text(&mut self, caller: Caller, fd: i32, text: &[u8], last: LastSymlink) -> Option<Target> {
        let (folders, name) =
            text.split_at(text.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1));
        if matches!(name, b"" | b"." | b"..") {
            return None;
        }
        // The starting folder is checked each time, since neither `chdir` nor `close` is trapped.
        let start = if text.starts_with(b"/") { None } else { Some(self.inode_behind(caller, fd)?) };
        if !self.fresh_folder().is_some_and(|folder| folder.start == start && folder.text == folders) {
            let from = if start.is_some() { fs::read_link(caller.link_to(fd)).ok()? } else { "/".into() };
            self.folder = Some(Folder::find(start, from, folders)?);
        }
        name.clone_into(&mut self.name);
        let target = self.stat_last_name()?;
        let leads_on = last == LastSymlink::Follow && target.found.is_some_and(|found| found.is_symlink());
        (!leads_on).then_some(target)
    }

    /// Finds the file behind one of the caller's descriptors, but only if it is the file that was last looked up by
    /// name.
    pub fn by_descriptor(&mut self, caller: Caller, fd: i32) -> Option<Target> {
        self.fresh_folder()?;
        let (inode, target) = (self.inode_behind(caller, fd)?, self.stat_last_name()?);
        let is_same_file = target.found.is_some_and(|found| found.inode() == inode && found.links == 1);
        is_same_file.then_some(Target { is_direct: false, ..target })
    }

    fn fresh_folder(&self) -> Option<&Folder> {
        self.folder.as_ref().filter(|folder| folder.checked.elapsed() < FOLDER_CACHE_TIME)
    }

    fn stat_last_name(&self) -> Option<Target> {
        let folder = self.folder.as_ref()?;
        let mut path = PathBuf::with_capacity(folder.path.as_os_str().len() + 1 + self.name.len());
        path.extend([folder.path.as_os_str(), OsStr::from_bytes(&self.name)]);
        let found = match fs::symlink_metadata(&path) {
            Ok(info) => Some(info.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(_) => return None,
        };
        Some(Target { path, found, folder: Some(folder.stat), is_direct: true, is_nameless: false })
    }

    /// Returns the inode of one of the caller's descriptors, or of its current folder.
    fn inode_behind(&mut self, caller: Caller, fd: i32) -> Option<Inode> {
        let (_, process, descriptors) = match self.links.take() {
            Some(links) if links.0 == caller => links,
            _ => {
                let process = open_path(CWD, caller.proc(""), OFlags::empty()).ok()?;
                let descriptors = open_path(&process, "fd", OFlags::empty()).ok()?;
                (caller, process, descriptors)
            }
        };
        let stat = match fd {
            libc::AT_FDCWD => statat(&process, c"cwd", AtFlags::empty()),
            _ => statat(&descriptors, DecInt::new(fd), AtFlags::empty()),
        };
        // The descriptors of `/proc` are cached only after a success, since a failure may mean that the thread has
        // exited and its id has been reused.
        let stat = stat.ok()?;
        self.links = Some((caller, process, descriptors));
        Some((stat.st_dev, stat.st_ino))
    }
}

impl Folder {
    /// Looks up the folder that `text` names. `from` is the path that `/proc` gives for `start`.
    fn find(start: Option<Inode>, from: PathBuf, text: &[u8]) -> Option<Self> {
        let stat_of = |path: &Path| {
            let folder = open_without_symlinks(CWD, path.as_os_str())?;
            fs::File::from(folder).metadata().ok().map(Stat::from)
        };
        // The path from `/proc` is checked, since it is stale for a folder that was deleted or mounted over.
        let first = if start.is_some() { Some(stat_of(&from)?) } else { None };
        if !from.is_absolute() || first.map(|stat| stat.inode()) != start {
            return None;
        }
        let (mut path, mut descended) = (from, false);
        for part in text.split(|byte| *byte == b'/') {
            match part {
                b"" | b"." => {}
                b".." if descended => return None,
                b".." => _ = path.pop(),
                _ => {
                    path.push(OsStr::from_bytes(part));
                    descended = true;
                }
            }
        }
        let stat = if text.is_empty() { first? } else { stat_of(&path)? };
        Some(Self { start, text: text.into(), path, stat, checked: Instant::now() })
    }
}
