//! Makes and locks the store's files and folders, which only their owner may read.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::disk::content::persist;
use crate::error::OrLog;
use crate::platform::{files, locks};

/// Opens a file for appending, and makes it if need be.
pub fn private_log(path: &Path) -> io::Result<File> {
    files::private_options().read(true).append(true).create(true).open(path)
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    files::private_folder().recursive(true).create(path)
}

pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), files::sync_folder)
}

/// Writes a small file whole, so that a reader finds the old one or the new one. Its folder may be new.
pub fn replace_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    private_folder(path.parent().unwrap_or(path))?;
    replace_with(path, false, |file| io::Write::write_all(file, bytes))
}

/// Has `write` fill a draft, which then takes the place of `path`. With `syncs`, a power cut loses neither.
pub fn replace_with(
    path: &Path,
    syncs: bool,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    write(draft.as_file_mut())?;
    if syncs {
        files::sync_data(draft.as_file())?;
    }
    persist(draft, path)?;
    if syncs { sync_folder_of(path) } else { Ok(()) }
}

/// For a step that has nothing to do if its file is not there.
pub fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Lists a folder of the store, but for drafts. A folder that is not there holds nothing.
pub fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = match disk::names_in(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names?,
    };
    let finished = names.into_iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    Ok(finished.map(|name| folder.join(name)).collect())
}

/// An advisory lock on a file, which is made if need be. It is held until this is dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn exclusive(path: &Path) -> io::Result<Self> {
        let file = Self::open(path)?;
        locks::exclusive(&file).map(|()| Self(file))
    }

    pub fn shared(path: &Path) -> io::Result<Self> {
        let file = Self::open(path)?;
        locks::shared(&file).map(|()| Self(file))
    }

    /// Returns `None` if somebody else holds it.
    pub fn try_exclusive(path: &Path) -> io::Result<Option<Self>> {
        let file = Self::open(path)?;
        Ok(locks::try_exclusive(&file).ok().map(|()| Self(file)))
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    fn open(path: &Path) -> io::Result<File> {
        files::private_options().read(true).write(true).create(true).truncate(false).open(path)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file is not enough, since a supervisor that was forked meanwhile holds it too.
        locks::release(&self.0).or_log("release a lock");
    }
}
