//! The records of checkpoints. A named checkpoint never expires, and a prompt's checkpoint expires with the prompt.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::disk::hash::Hash;
use crate::disk::identity::Identity;
use crate::platform::metadata::is_virtual_device;
use crate::store::files::{paths_in, replace_with, unless_missing};
use crate::store::{Lock, Store, TurnId, Version, lines, new_id, private_folder};
use crate::text::bytes_json;

/// A saved state of a whole workspace. This record is small, because the files and folders are in the content store.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The name that the user gave, or for a prompt's checkpoint the id of its turn.
    pub name: String,
    pub at: Time,
    #[serde(with = "bytes_json")]
    pub workspace: PathBuf,
    pub identity: Option<Identity>,
    /// How many files the checkpoint holds.
    pub files: u64,
    /// A message for each path that the checkpoint does not hold, with the reason.
    pub left_out: Vec<String>,
    /// The hash from which [`thaw`](super::frozen::thaw) loads the checkpoint's trees.
    pub trees: Hash,
    /// The `database:NAME` path and the dump of each database that the user has added to guard. A database that did not
    /// exist has no dump.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<(bytes_json::Bytes, Option<Version>)>,
}

impl Checkpoint {
    /// Returns whether this is a checkpoint of `workspace`, even if the folder has been renamed since.
    pub fn is_of(&self, workspace: &Path) -> bool {
        self.workspace == workspace
            || self.identities(workspace).is_some_and(|(then, now)| then.is_surely(now))
    }

    /// Returns whether the folder that is now at `workspace` is certainly not the folder that the checkpoint was made
    /// of.
    pub fn is_foreign_to(&self, workspace: &Path) -> bool {
        // overlayfs gives a folder a new birth time when the folder is first written to, so there the inode number
        // decides.
        let is_another = |(then, now): (Identity, Identity)| {
            then.is_surely_not(now) && !(then.ino == now.ino && is_virtual_device(now.dev))
        };
        self.identities(workspace).is_some_and(is_another)
    }

    fn identities(&self, workspace: &Path) -> Option<(Identity, Identity)> {
        self.identity.zip(Identity::of(workspace))
    }

    pub(in crate::store) fn read(file: &Path) -> Option<Self> {
        lines::decode(&fs::read(file).ok()?)
    }

    pub(in crate::store) fn write(&self, file: &Path, syncs: bool) -> io::Result<()> {
        private_folder(file.parent().unwrap_or(file))?;
        replace_with(file, syncs, |file| io::Write::write_all(file, &lines::encoded(self)))
    }
}

/// The checkpoints of one store.
pub struct Checkpoints<'a>(pub(in crate::store) &'a Store);

impl Checkpoints<'_> {
    pub(in crate::store) fn named_folder(&self) -> PathBuf {
        self.0.root.join("snapshots/named")
    }

    pub(in crate::store) fn prompts_folder(&self) -> PathBuf {
        self.0.root.join("snapshots/prompts")
    }

    /// Takes the lock that is held while a named checkpoint is added or dropped.
    pub fn lock(&self) -> io::Result<Lock> {
        private_folder(&self.named_folder())?;
        Lock::exclusive(&self.named_folder().with_extension("lock"))
    }

    /// Returns each named checkpoint with the path of its record, newest first. A damaged record is `None`.
    pub fn named(&self) -> io::Result<Vec<(PathBuf, Option<Checkpoint>)>> {
        let files = paths_in(&self.named_folder())?.into_iter();
        let mut all: Vec<_> = files.map(|file| (file.clone(), Checkpoint::read(&file))).collect();
        all.sort_by_key(|(_, checkpoint)| std::cmp::Reverse(checkpoint.as_ref().map(|it| it.at)));
        Ok(all)
    }

    pub fn add_named(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        checkpoint.write(&self.named_folder().join(new_id()), true)
    }

    pub fn of_prompt(&self, turn: &TurnId) -> Option<Checkpoint> {
        Checkpoint::read(&self.prompts_folder().join(turn.as_str()))
    }

    pub fn add_of_prompt(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        checkpoint.write(&self.prompts_folder().join(&checkpoint.name), self.0.syncs())
    }

    pub(in crate::store) fn drop_of_prompt(&self, turn: &TurnId) -> io::Result<()> {
        unless_missing(fs::remove_file(self.prompts_folder().join(turn.as_str())))
    }
}
