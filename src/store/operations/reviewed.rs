//! The decisions that the user has made in a review. They are stored beside each operation that they concern, so
//! they last exactly as long as it does.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::platform::files;
use crate::store::{Lock, OperationId, Store, lines, private_log};

impl Store {
    pub(in crate::store) fn decisions_path(&self, id: &OperationId) -> PathBuf {
        self.head_path(id).with_extension("reviewed")
    }

    /// Held while a decision is worked out and stored, so that one decision cannot overwrite another.
    pub fn lock_review(&self) -> Result<Lock> {
        Lock::exclusive(&self.root.join("review.lock")).map_err(|error| self.unwritable(error))
    }

    pub fn add_decisions(&self, id: &OperationId, decisions: &impl Serialize) -> io::Result<()> {
        let mut file = private_log(&self.decisions_path(id))?;
        // The leading line feed keeps a torn line from swallowing this one.
        file.write_all(&[b"\n", &lines::encoded(decisions)[..]].concat())?;
        if self.syncs() {
            files::sync_data(&file)?;
        }
        File::options().append(true).open(self.watched_file())?.set_modified(SystemTime::now())
    }

    /// Returns what each call of [`Self::add_decisions`] stored. The error is `InvalidData` if any is damaged.
    pub fn decisions<T: DeserializeOwned>(&self, id: &OperationId) -> io::Result<Vec<T>> {
        let bytes = match fs::read(self.decisions_path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        lines::split(&bytes)
            .map(|line| lines::decode(line).ok_or(io::ErrorKind::InvalidData.into()))
            .collect()
    }

    /// The file whose time changes with each new operation and each decision. An editor watches it.
    pub fn watched_file(&self) -> PathBuf {
        self.index_path()
    }
}
