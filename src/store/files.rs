//! Makes and locks the store's files and folders, which only their owner may read.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::disk::content::persist;
use crate::error::OrLog;
use crate::platform::{files, locks};

/// Opens a file for reading and appending, and creates the file if it is missing.
pub fn private_log(path: &Path) -> io::Result<File> {
    files::private_options().read(true).append(true).create(true).open(path)
}

/// Creates a folder and its missing parents, with access for the owner only.
pub fn private_folder(path: &Path) -> io::Result<()> {
    files::private_folder().recursive(true).create(path)
}

/// Flushes the folder that contains `path`, so that the directory entry of `path` survives a power cut.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), files::sync_folder)
}

/// Replaces a small file atomically, and creates its folder if that is missing.
pub fn replace_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    private_folder(path.parent().unwrap_or(path))?;
    replace_with(path, false, |file| io::Write::write_all(file, bytes))
}

/// Replaces `path` atomically: `write` fills a temporary file, which is then renamed to `path`. With `syncs`, the
/// result is flushed so that it survives a power cut.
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

/// Turns a `NotFound` error into success, for a step that has nothing to do if its file is missing.
pub fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Lists a folder of the store. Temporary files, whose names start with a dot, are skipped. A missing folder gives an
/// empty list.
pub fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = match disk::names_in(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names?,
    };
    let finished = names.into_iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    Ok(finished.map(|name| folder.join(name)).collect())
}

/// An advisory lock on a file, held until this value is dropped. The file is created if it is missing.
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

    /// Takes an exclusive lock without waiting. Returns `None` if somebody else holds the lock.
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
        // The lock is released explicitly. A supervisor that was forked while the lock was held has inherited the file
        // descriptor, so closing the file here would not be enough.
        locks::release(&self.0).or_log("release a lock");
    }
}
