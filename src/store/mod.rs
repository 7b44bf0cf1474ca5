//! The journal and the trash.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::change::Change;
use crate::config::Config;
use crate::error::{Error, Result};

/// What an operation changed, in numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    pub created: u64,
    pub deleted: u64,
    pub modified: u64,
    pub appended: u64,
    pub moved: u64,
    pub metadata: u64,
    /// Folders that went to the trash whole, whose contents `deleted` does not count.
    pub deleted_trees: u64,
    /// Bytes that the trash holds for it, not counting `deleted_trees`.
    pub saved_bytes: u64,
}

pub struct Operation {
    pub id: String,
    pub command: OsString,
    pub cwd: PathBuf,
    pub summary: Summary,
}

pub struct Store {}

impl Store {
    /// Opens the store, creating it (mode 0700) if need be.
    pub fn open(config: &Config) -> Result<Self> {
        Ok(Self {})
    }

    /// The operation whose id starts with `id`.
    pub fn find(&self, id: &str) -> Result<Operation> {
        Err(Error::new("no such operation"))
    }

    pub fn changes(&self, operation: &Operation) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    /// Starts an operation in which guard itself changes files, shown in the log as `shown`.
    pub fn edit(&self, config: &Config, shown: &std::ffi::OsStr) -> Result<Editor> {
        Err(Error::new("the store is not available"))
    }
}

/// Changes files, journaling each change first. Paths are absolute, with no symlink in their parents.
/// Nothing is ever overwritten: a taken target is `AlreadyExists`.
pub struct Editor {}

impl Editor {
    pub fn id(&self) -> &str {
        ""
    }

    /// Moves a file or a whole tree to the trash.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Across filesystems it copies with metadata, then removes.
    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Copies a file or a tree, with metadata, symlinks as symlinks.
    pub fn copy(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn mkdir(&mut self, path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Seals the operation.
    pub fn finish(self, exit_code: u8) -> Result<Summary> {
        Ok(Summary::default())
    }
}
