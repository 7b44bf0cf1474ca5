//! Finds the file that a system call names, as the calling thread sees the disk, and a path by which the supervisor can
//! reach that file.

mod recent;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, openat, openat2, readlinkat, statat};

use self::recent::PathCache;
use super::caller::Caller;
use super::failure::{Unresolved, is_own_failure, unless_own, unreadable};
use super::host::{self, Located};
use crate::disk::places::is_within;
use crate::disk::{self, Stat};
use crate::platform::calls::LastSymlink;

/// The most symlinks that Linux follows in one path.
const MOST_SYMLINKS: u32 = 40;
/// The filesystems that hold the kernel's state instead of files.
const PSEUDO_FILESYSTEMS: [&str; 4] = ["/proc", "/sys", "/dev/pts", "/dev/mqueue"];

/// The file that a system call names, by the supervisor's own path to it. `found` is the file's `lstat`, or `None` if
/// nothing is there yet.
pub struct Target {
    pub path: PathBuf,
    pub found: Option<Stat>,
    /// The `stat` of the file's folder, if the lookup has already read it.
    pub folder: Option<Stat>,
    /// Whether `path` is known to be just the caller's argument made absolute, with no symlink or different mount on
    /// the way. Only then may the supervisor delete or rename the file in the caller's place.
    pub is_direct: bool,
    /// Whether the file has been deleted, so that `path` leads to it through a descriptor.
    pub is_nameless: bool,
}

impl Target {
    /// Returns the `stat` of the file's folder.
    pub fn folder(&self) -> Result<Option<Stat>, Unresolved> {
        match self.path.parent() {
            Some(parent) if self.folder.is_none() => Ok(unless_own(disk::lstat(parent))?.flatten()),
            _ => Ok(self.folder),
        }
    }
}

/// Resolves the paths in trapped calls. It tries a cache of the last folder first, and otherwise walks the path as
/// the kernel would.
#[derive(Default)]
pub struct Resolver {
    /// Whether some guarded process has changed its root folder or its mounts. Paths may then mean different files to
    /// it and to the supervisor, so the cache is not used.
    pub views_differ: bool,
    recent: PathCache,
}

/// The result of resolving a path. It is `Ok(None)` if the kernel is about to refuse the system call, or if the call
/// concerns no file on a disk.
pub type Resolved = Result<Option<Target>, Unresolved>;

impl Resolver {
    pub fn resolve(&mut self, caller: Caller, fd: i32, text: &OsStr, last: LastSymlink) -> Resolved {
        let quick = match text.as_bytes() {
            _ if self.views_differ => None,
            b"" if last != LastSymlink::Entry => self.recent.by_descriptor(caller, fd),
            text => self.recent.by_text(caller, fd, text, last),
        };
        let target = match quick {
            Some(target) => Some(target),
            None => {
                // The cache is cleared, since this call may be the one that replaces the cached folder.
                self.forget();
                by_walking(caller, fd, text.as_bytes(), last)?
            }
        };
        let is_pseudo =
            |target: &Target| PSEUDO_FILESYSTEMS.iter().any(|top| is_within(&target.path, Path::new(top)));
        Ok(target.filter(|target| target.is_nameless || !is_pseudo(target)))
    }

    /// Clears the cache of the last folder. Call this when a folder is about to be moved or removed.
    pub fn forget(&mut self) {
        self.recent.forget();
    }
}

pub fn open_without_symlinks(from: impl std::os::fd::AsFd, folder: &OsStr) -> Option<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    openat2(from, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()
}

pub fn open_path(
    from: impl std::os::fd::AsFd,
    name: impl rustix::path::Arg,
    flags: OFlags,
) -> io::Result<OwnedFd> {
    Ok(openat(from, name, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty())?)
}

/// The end of a walk along a path's components.
enum Reached {
    /// A folder, and a name in it that may or may not exist.
    Name(OwnedFd, OsString),
    /// The file itself, as for a descriptor or a path that ends in `.`, `..` or a link in `/proc`.
    Object(OwnedFd),
}

/// Resolves the path `text`, which is relative to the caller's descriptor `fd`, without the cache.
fn by_walking(caller: Caller, fd: i32, text: &[u8], last: LastSymlink) -> Resolved {
    let start = if text.starts_with(b"/") { caller.proc("root") } else { caller.link_to(fd) };
    let folders = &text[..text.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1)];
    // A folder counts as missing only if the kernel's own lookup of the whole path agrees, since only that lookup
    // triggers an automount.
    let way = [start.as_os_str().as_bytes(), b"/", folders].concat();
    let lacks_folder = || Path::new(OsStr::from_bytes(&way)).try_exists().is_ok_and(|exists| !exists);
    let start = match open_path(CWD, start, OFlags::empty()) {
        Ok(start) => start,
        Err(error) => return unreadable(error),
    };
    let target =
        |path, found| Some(Target { path, found, folder: None, is_direct: false, is_nameless: false });
    let mut reached = walk(caller, start.try_clone().map_err(Unresolved::Failed)?, text, last);
    if reached.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        if lacks_folder() {
            return Err(Unresolved::NoFolder(libc::ENOENT));
        }
        // The folder that was missing has been made since, so the walk is repeated.
        reached = walk(caller, start, text, last);
    }
    let object = match reached {
        Ok(Reached::Name(folder, name)) => {
            let theirs = match statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(rustix::io::Errno::NAMETOOLONG) => return Ok(None),
                Err(rustix::io::Errno::NOTDIR) => return Err(Unresolved::NoFolder(libc::ENOTDIR)),
                found => unless_own(found.map_err(Into::into))?.map(|stat| (stat.st_dev, stat.st_ino)),
            };
            let is_writable = !host::is_read_only(&folder);
            if is_writable && let Located::At(folder) = host::locate(caller, &folder)? {
                let path = folder.join(&name);
                let found = unless_own(disk::lstat(&path))?.ok_or(Unresolved::OutOfReach)?;
                // If the caller and the supervisor find different inodes, a file is mounted over this name in the
                // caller's mount namespace only.
                if last == LastSymlink::Entry
                    || theirs.is_none()
                    || found.is_none_or(|stat| Some(stat.inode()) == theirs)
                {
                    return Ok(target(path, found));
                }
            }
            unless_own(open_path(&folder, &name, OFlags::NOFOLLOW))?
        }
        Ok(Reached::Object(object)) => Some(object),
        Err(error) => unless_own(Err(error))?,
    };
    let Some(object) = object.filter(|object| last != LastSymlink::Entry && !host::is_read_only(object))
    else {
        return Ok(None);
    };
    Ok(match host::locate(caller, &object)? {
        Located::At(path) => {
            unless_own(disk::lstat(&path))?.flatten().and_then(|found| target(path, Some(found)))
        }
        Located::Deleted(stat) => {
            let way =
                if text.is_empty() { Some(caller.link_to(fd)) } else { host::descriptor_of(caller, &stat)? };
            way.map(|path| Target {
                path,
                found: Some(stat),
                folder: None,
                is_direct: false,
                is_nameless: true,
            })
        }
        Located::Nowhere => None,
    })
}

/// Follows the path `text` from the folder `here` one component at a time, as the kernel would for `caller`.
fn walk(caller: Caller, mut here: OwnedFd, text: &[u8], last: LastSymlink) -> io::Result<Reached> {
    let follows = last == LastSymlink::Follow || (last == LastSymlink::NoFollow && text.ends_with(b"/"));
    let split = |text: &[u8]| -> Vec<Vec<u8>> {
        text.rsplit(|byte| *byte == b'/').filter(|part| !part.is_empty()).map(<[u8]>::to_vec).collect()
    };
    let mut remaining = split(text);
    let folders: Vec<&[u8]> = remaining.iter().skip(1).rev().map(Vec::as_slice).collect();
    if !folders.contains(&&b".."[..])
        && let Some(folder) = open_without_symlinks(&here, OsStr::from_bytes(&folders.join(&b'/')))
    {
        here = folder;
        remaining.truncate(1);
    }
    let root = || open_path(CWD, caller.proc("root"), OFlags::empty());
    let inode = |fd: &OwnedFd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    let mut symlinks = 0;
    while let Some(part) = remaining.pop() {
        let name = OsStr::from_bytes(&part);
        if name == "." || (name == ".." && inode(&here)? == inode(&root()?)?) {
            continue;
        }
        let is_symlink = match statat(&here, name, AtFlags::SYMLINK_NOFOLLOW).map_err(io::Error::from) {
            Err(error) if is_own_failure(&error) => return Err(error),
            stat => stat.is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Symlink),
        };
        if remaining.is_empty() && name != ".." && !(is_symlink && follows) {
            return Ok(Reached::Name(here, OsString::from_vec(part)));
        }
        symlinks += u32::from(is_symlink);
        here = if symlinks > MOST_SYMLINKS {
            return Err(rustix::io::Errno::LOOP.into());
        } else if !is_symlink {
            open_path(&here, name, OFlags::NOFOLLOW)?
        } else if rustix::fs::fstatfs(&here)?.f_type != rustix::fs::PROC_SUPER_MAGIC {
            let target = readlinkat(&here, name, Vec::new())?;
            remaining.extend(split(target.as_bytes()));
            if target.as_bytes().starts_with(b"/") { root()? } else { here }
        } else if name == "self" || name == "thread-self" {
            open_path(CWD, Path::new("/proc").join(caller.tid.to_string()), OFlags::empty())?
        } else {
            // A link in `/proc` is opened directly, because it leads to its file even if its text is no usable path.
            open_path(&here, name, OFlags::empty())?
        };
    }
    Ok(Reached::Object(here))
}
