//! Stores what the user has kept or undone in a review. Each decision is stored beside the operation that it concerns,
//! so it lasts exactly as long as that operation.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::platform::files;
use crate::store::{Lock, OperationId, Store, lines, private_log};

/// The review decisions of one store.
pub struct Decisions<'a>(pub(in crate::store) &'a Store);

impl Decisions<'_> {
    pub(in crate::store) fn path(&self, id: &OperationId) -> PathBuf {
        self.0.head_path(id).with_extension("reviewed")
    }

    /// Takes the lock that is held while a decision is worked out and stored, so that concurrent decisions do not
    /// overwrite each other.
    pub fn lock(&self) -> Result<Lock> {
        Lock::exclusive(&self.0.root.join("review.lock")).map_err(|error| self.0.unwritable(error))
    }

    /// Appends a record of decisions about an operation, and touches the file that editors watch.
    pub fn add(&self, id: &OperationId, decisions: &impl Serialize) -> io::Result<()> {
        let mut file = private_log(&self.path(id))?;
        // The previous line may be incomplete after a crash, so the record starts with a line feed of its own.
        file.write_all(&[b"\n", &lines::encoded(decisions)[..]].concat())?;
        if self.0.syncs() {
            files::sync_data(&file)?;
        }
        File::options().append(true).open(self.0.watched_file())?.set_modified(SystemTime::now())
    }

    /// Returns the records of decisions about an operation, oldest first. The error is `InvalidData` if any record is
    /// damaged.
    pub fn of<T: DeserializeOwned>(&self, id: &OperationId) -> io::Result<Vec<T>> {
        let bytes = match fs::read(self.path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        lines::split(&bytes)
            .map(|line| lines::decode(line).ok_or(io::ErrorKind::InvalidData.into()))
            .collect()
    }
}
