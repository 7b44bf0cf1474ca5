//! Finds a path by which the supervisor can reach a file that a guarded thread has open. The thread's own path may be
//! of no use, since the thread may run in a container or a sandbox with other mounts.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, Mode, OFlags, StatVfsMountFlags, StatxFlags, fstatvfs, openat, statx};

use super::caller::Caller;
use super::failure::{Unresolved, unless_own};
use crate::disk::mounts::{self, Mount};
use crate::disk::{self, Stat};

/// Where an open file is, from the supervisor's point of view.
pub enum Located {
    At(PathBuf),
    /// The name by which the file was opened is gone.
    Deleted(Stat),
    /// The file has no path worth recording. It is a pipe or a socket, or lies on a filesystem that vanishes with the
    /// caller's sandbox.
    Nowhere,
}

pub fn is_read_only(fd: &OwnedFd) -> bool {
    fstatvfs(fd).is_ok_and(|info| info.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn own_link(fd: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

/// Finds the supervisor's path to the file behind `fd`, which was opened the way that `caller` sees the disk.
pub fn locate(caller: Caller, fd: &OwnedFd) -> Result<Located, Unresolved> {
    let Some(stat) = unless_own(fs::metadata(own_link(fd)))?.map(Stat::from) else {
        return Ok(Located::Nowhere);
    };
    if stat.links == 0 {
        return Ok(Located::Deleted(stat));
    }
    let text = unless_own(text_of(fd))?.ok_or(Unresolved::OutOfReach)?;
    if !text.is_absolute() {
        return Ok(Located::Nowhere);
    }
    let leads_there = |path: &Path| -> Result<bool, Unresolved> {
        Ok(unless_own(disk::lstat(path))?.flatten().is_some_and(|found| found.inode() == stat.inode()))
    };
    if leads_there(&text)? {
        return Ok(Located::At(text));
    }
    if text.as_os_str().as_encoded_bytes().ends_with(b" (deleted)") {
        return Ok(Located::Deleted(stat));
    }
    let id = statx(fd, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).map_err(io::Error::from);
    let id = unless_own(id)?.map_or(0, |info| info.stx_mnt_id);
    let theirs = unless_own(mounts::read(&caller.proc("mountinfo")))?.unwrap_or_default();
    let ours = mounts::own().map_err(Unresolved::Failed)?;
    let Some(mount) = theirs.iter().chain(&ours).find(|mount| mount.id == id) else {
        return Ok(Located::Nowhere);
    };
    // The caller's `mountinfo` gives mount points relative to the caller's root folder.
    let root = unless_own(fs::read_link(caller.proc("root")))?.unwrap_or_default();
    let point = root.join(mount.point.strip_prefix("/").unwrap_or(&mount.point));
    let within = mount.root.join(text.strip_prefix(point).map_err(|_| Unresolved::OutOfReach)?);
    let same_filesystem = || ours.iter().filter(|own| own.device == mount.device);
    let candidate =
        |own: &Mount| Some(own.point.iter().chain(within.strip_prefix(&own.root).ok()?).collect::<PathBuf>());
    for path in same_filesystem().filter_map(candidate) {
        if leads_there(&path)? {
            return Ok(Located::At(path));
        }
    }
    let is_sandboxes_own = same_filesystem().next().is_none() && rustix::fs::major(stat.dev) == 0;
    if is_sandboxes_own { Ok(Located::Nowhere) } else { Err(Unresolved::OutOfReach) }
}

/// Returns the path that `/proc` gives for a descriptor. If a folder's path is too long for `/proc`, the path is pieced
/// together by climbing through the folder's parents.
fn text_of(fd: &OwnedFd) -> io::Result<PathBuf> {
    let mut names = Vec::new();
    let mut climbed = None;
    loop {
        let here = climbed.as_ref().unwrap_or(fd);
        match fs::read_link(own_link(here)) {
            Err(error) if error.raw_os_error() == Some(libc::ENAMETOOLONG) => {}
            text => return Ok(text?.iter().chain(names.iter().rev().map(OsString::as_os_str)).collect()),
        }
        let inode = rustix::fs::fstat(here)?.st_ino;
        let parent = openat(here, "..", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let entries: Vec<fs::DirEntry> = fs::read_dir(own_link(&parent))?.collect::<io::Result<_>>()?;
        let entry = entries.iter().find(|entry| std::os::unix::fs::DirEntryExt::ino(*entry) == inode);
        names.push(entry.ok_or(rustix::io::Errno::NOENT)?.file_name());
        climbed = Some(parent);
    }
}

/// Returns the path in `/proc` of a descriptor that the caller has open for this inode, if it has one.
pub fn descriptor_of(caller: Caller, stat: &Stat) -> Result<Option<PathBuf>, Unresolved> {
    let listing = unless_own(fs::read_dir(caller.proc("fd")))?;
    for link in listing.into_iter().flatten() {
        let Some(link) = unless_own(link)?.map(|link| link.path()) else { continue };
        if unless_own(fs::metadata(&link))?.is_some_and(|info| Stat::from(info).inode() == stat.inode()) {
            return Ok(Some(link));
        }
    }
    Ok(None)
}
