//! Walking a tree without following a symlink or a junction.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::files;
use super::metadata::{self, OpenFolder};
use super::paths::literal;
use crate::platform::{FileKind, Stat};

/// A folder that is being walked. Each method works by path, and those that open an entry first check that it is not a
/// link.
pub struct Folder {
    folder: OpenFolder,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        files::refuse_dataless(path)?;
        files::open_folder(path).map(|folder| Self { folder })
    }

    pub fn open_folder(&self, name: &OsStr) -> io::Result<Self> {
        Self::open(&self.folder.path.join(name))
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        open_keeping_atime(&self.folder.path.join(name))
    }

    pub fn entries(&self) -> io::Result<Vec<(OsString, FileKind)>> {
        let describe = |entry: fs::DirEntry| {
            let kind = match entry.file_type()? {
                kind if kind.is_symlink() => FileKind::Symlink,
                kind if kind.is_dir() => FileKind::Folder,
                kind if kind.is_file() => FileKind::File,
                _ => FileKind::Special,
            };
            Ok((entry.file_name(), kind))
        };
        fs::read_dir(literal(&self.folder.path))?.map(|entry| describe(entry?)).collect()
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        metadata::stat_in(&self.folder, name)
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        fs::read_link(literal(&self.folder.path.join(name))).map(Into::into)
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        metadata::set_mode(&self.folder.path, mode)
    }

    pub fn remove_empty_folder(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(literal(&self.folder.path.join(name)))
    }
}

pub fn open_keeping_atime(path: &Path) -> io::Result<File> {
    files::open_no_follow(path, File::options().read(true))
}
