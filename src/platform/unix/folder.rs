//! Walks a tree through the file descriptors of its folders, so that no symlink is followed even if one replaces a
//! folder during the walk.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, readlinkat, unlinkat};

use super::{files, metadata, os};
use crate::platform::{FileKind, Stat};

/// A folder that is open for listing. Its methods refuse files whose content is only in the cloud, so they never start
/// a download.
pub struct Folder(File);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        open_quietly(CWD, path.as_os_str(), OFlags::DIRECTORY).map(Self)
    }

    pub fn open_folder(&self, name: &OsStr) -> io::Result<Self> {
        open_quietly(self.0.as_fd(), name, OFlags::DIRECTORY).map(Self)
    }

    /// Opens the file `name` for reading. This follows no symlink, and keeps the access time where that is possible.
    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        open_quietly(self.0.as_fd(), name, OFlags::empty())
    }

    /// Returns the folder's entries, in no particular order.
    pub fn entries(&self) -> io::Result<Vec<(OsString, FileKind)>> {
        let mut entries = Vec::new();
        for entry in Dir::new(self.0.try_clone()?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let file_type = match entry.file_type() {
                FileType::Unknown => {
                    self.stat(name).map_or(FileType::Unknown, |it| FileType::from_raw_mode(it.mode as _))
                }
                known => known,
            };
            let kind = match file_type {
                FileType::RegularFile => FileKind::File,
                FileType::Directory => FileKind::Folder,
                FileType::Symlink => FileKind::Symlink,
                _ => FileKind::Special,
            };
            if name != "." && name != ".." {
                entries.push((name.to_owned(), kind));
            }
        }
        Ok(entries)
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        metadata::stat_in(&self.0, name)
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(readlinkat(&self.0, name, Vec::new())?.into_bytes()))
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        metadata::set_file_mode(&self.0, mode)
    }

    pub fn remove_empty_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }
}

/// Opens a file for reading, and keeps its access time where that is possible. This fails on a symlink or on a file
/// whose content is only in the cloud, and never waits for the other end of a FIFO.
pub fn open_keeping_atime(path: &Path) -> io::Result<File> {
    open_quietly(CWD, path.as_os_str(), OFlags::empty())
}

/// Opens `name` in `folder` for reading, without side effects: it follows no symlink, starts no download, does not wait
/// on a FIFO, and keeps the access time where that is possible.
fn open_quietly(folder: BorrowedFd<'_>, name: &OsStr, extra: OFlags) -> io::Result<File> {
    files::refuse_dataless_at(folder, name)?;
    let flags =
        OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | extra;
    let opened = match openat(folder, name, flags | os::files::KEEP_ACCESS_TIME, Mode::empty()) {
        // Only a file's owner may ask to keep its access time.
        Err(rustix::io::Errno::PERM) => openat(folder, name, flags, Mode::empty()),
        opened => opened,
    };
    Ok(opened?.into())
}
