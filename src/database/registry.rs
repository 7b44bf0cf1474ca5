//! The databases that the user has added to each workspace. They are listed in the store, passwords included,
//! where only their owner can read them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Database;
use crate::disk::hash::Hash;
use crate::error::{Error, ErrorKind, Result};
use crate::store::files::{paths_in, unless_missing};
use crate::store::{Lock, Store, Version, databases_folder, lines, private_folder};
use crate::text::escape::escape;

/// The prefix of a database's file name in history, as in `database:shop`.
const PATH_PREFIX: &str = "database:";

/// The databases that the user has added to one workspace. Each has a record and a state file in the store.
pub struct Databases {
    pub workspace: PathBuf,
    folder: PathBuf,
}

/// What guard knew of a database when it last saved or restored it.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// Whether the database has been saved at least once.
    pub is_known: bool,
    /// The version that was last saved or restored, or `None` if the database did not exist.
    pub version: Option<Version>,
    /// A digest of the server's write marker, a text that changes with every write, from just before `version` was
    /// dumped. While the marker stays the same, no new dump is needed.
    pub marker: Option<String>,
    /// The value of the store's counter, which orders all changes, when the database was last known to be at `version`.
    pub seen: u64,
    /// The hash of the dump that was made right after `version` was restored, if the two differ. A server may print a
    /// restored schema differently, and that must not count as a change.
    pub reworded: Option<Hash>,
    /// Whether a restore has begun and not ended, so that the database may be only partly restored.
    pub is_restoring: bool,
    /// Why the last attempt to save the database failed, if it did.
    pub failure: Option<String>,
}

impl Databases {
    /// Returns the databases of exactly this workspace, which may have none.
    pub fn of(store_root: &Path, workspace: &Path) -> Self {
        let hash = blake3::hash(workspace.as_os_str().as_encoded_bytes());
        Self { workspace: workspace.into(), folder: databases_folder(store_root).join(&hash.to_hex()[..32]) }
    }

    /// Returns the databases of the nearest workspace at or above `folder` that has any. Until a database is added
    /// anywhere, this costs one system call.
    pub fn find(store_root: &Path, folder: &Path) -> Option<Self> {
        let has_any = databases_folder(store_root).exists();
        let mut candidates = folder.ancestors().take_while(|_| has_any).map(|it| Self::of(store_root, it));
        candidates.find(|it| !it.list().is_empty())
    }

    /// Returns the database that history knows as `path`, such as `/app/database:shop`, together with the databases of
    /// its workspace.
    pub fn at_path(store_root: &Path, path: &Path) -> Result<(Self, Database)> {
        let databases = Self::of(store_root, path.parent().unwrap_or(path));
        let found = databases.list().into_iter().find(|database| databases.path_of(database) == path);
        let database =
            found.ok_or_else(|| Error::of(ErrorKind::NotFound, "it is no longer added to this workspace"))?;
        Ok((databases, database))
    }

    /// Returns the added databases, sorted by name.
    pub fn list(&self) -> Vec<Database> {
        let mut all: Vec<Database> = self.read_all("database").into_iter().map(|(_, it)| it).collect();
        all.sort_by(|one, other| one.name().cmp(other.name()));
        all
    }

    /// Returns the path that history knows the database by, such as `/app/database:shop`.
    pub fn path_of(&self, database: &Database) -> PathBuf {
        self.workspace.join(format!("{PATH_PREFIX}{}", database.name()))
    }

    /// Removes the database `name` from the workspace, and returns it. Its saved versions stay until they expire.
    pub fn remove(&self, store: &Store, name: &str) -> Result<Database> {
        let name = name.strip_prefix(PATH_PREFIX).unwrap_or(name);
        let database = self.list().into_iter().find(|it| it.name() == name).ok_or_else(|| {
            Error::of(ErrorKind::NotFound, format!("no database called {} has been added here", escape(name)))
                .with_hint("`guard db list` lists them")
        })?;
        self.lock().and_then(|_lock| self.forget(&database)).map_err(|error| store.unwritable(error))?;
        Ok(database)
    }

    /// Deletes the database's record and its state file from the store.
    pub(super) fn forget(&self, database: &Database) -> io::Result<()> {
        ["database", "state"]
            .iter()
            .try_for_each(|kind| unless_missing(fs::remove_file(self.file(database.name(), kind))))
    }

    /// Returns why the last attempt to save the database failed, if it did.
    pub fn failure_of(&self, database: &Database) -> Option<String> {
        self.state_of(database).failure
    }

    pub(super) fn state_of(&self, database: &Database) -> State {
        let bytes = fs::read(self.file(database.name(), "state"));
        bytes.ok().and_then(|line| lines::decode(&line)).unwrap_or_default()
    }

    /// Takes the lock that must be held while any of the workspace's databases is saved or restored.
    pub(super) fn lock(&self) -> io::Result<Lock> {
        private_folder(&self.folder)?;
        Lock::exclusive(&self.folder.join("lock"))
    }

    /// Returns the path of a record in the store. `kind` is `database` or `state` if `key` is a database's name, and
    /// `call` if it identifies an open call.
    pub(super) fn file(&self, key: &str, kind: &str) -> PathBuf {
        self.folder.join(&blake3::hash(key.as_bytes()).to_hex()[..24]).with_extension(kind)
    }

    /// Returns each readable record whose file has the extension `kind`, together with that file's path.
    pub(super) fn read_all<T: serde::de::DeserializeOwned>(&self, kind: &str) -> Vec<(PathBuf, T)> {
        let files = paths_in(&self.folder).unwrap_or_default().into_iter();
        let wanted = files.filter(|file| file.extension().is_some_and(|it| it == kind));
        wanted.filter_map(|file| Some((file.clone(), lines::decode(&fs::read(file).ok()?)?))).collect()
    }
}
