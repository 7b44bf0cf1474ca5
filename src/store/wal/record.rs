//! The records of a write-ahead log. They are part of the store's format, so add to them but never change them.
//!
//! A *slot* is a name in a folder, and a *node* is an inode. Slots and nodes are numbered in the order in which they
//! appear, and number 0 is the root folder.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::disk::Stat;
use crate::disk::hash::Hash;
use crate::disk::meta::Xattrs;
use crate::store::Stamp;
use crate::text::bytes_json;

/// The number of an inode within one write-ahead log. Inodes are numbered in the order in which the log meets them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NodeId(u32);

impl NodeId {
    /// The folder `/`.
    pub const ROOT: Self = Self(0);

    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The number of a *slot*, which is a name in a folder, within one write-ahead log.
pub type SlotId = u32;
/// The number of a trash folder within one log. The store's own trash is 0, and the others are numbered in the order of
/// their [`Record::Trash`].
pub type TrashId = u16;

/// One entry in a write-ahead log. A *node* is an inode, and a *slot* is a name in a folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// Introduces a node for an inode that existed before the operation.
    Node(Stat),
    /// Introduces a slot: its folder, its name, and the node that it held before the operation. For a slot that is
    /// known already, this record discards what the log said about it.
    Slot(NodeId, #[serde(with = "bytes_json")] OsString, Option<NodeId>),
    /// Introduces a node for a folder that the operation made, and that was found in this slot.
    Made(SlotId, Stat),
    /// The slot is about to change. The [`Touch`] says what the change can be at most.
    Touch(SlotId, Touch),
    /// The slot is part of an agent's own state, which is rolled back only when asked for by path.
    Spare(SlotId),
    /// A node's metadata as it was before the first change to the node or its content.
    Meta(NodeId, Stat, Xattrs),
    /// Where the node's content from before the operation is saved.
    Content(NodeId, OldContent),
    /// The inode itself has been moved or linked into this trash, with the node's number as its name. A folder is there
    /// with all its contents.
    Kept(NodeId, TrashId),
    /// The node is no longer in a trash, because its deletion did not happen.
    Released(NodeId),
    /// The state of a file with several hard links, at the moment when the operation removed one of those links.
    Unlinked(NodeId, Unlinked),
    /// The operation's trash folder on another filesystem.
    Trash(#[serde(with = "bytes_json")] PathBuf),
    /// What the slot held after its change: nothing, or a node that the log knows already, with that node's new state.
    /// The state is missing if another process had replaced the file by the time that guard checked.
    Seen(SlotId, Option<NodeId>, Option<NodeState>),
    /// Introduces a node for a file that the operation created, and that was found in the slot after its change.
    Found(SlotId, NodeState),
    /// The position of the following records in the order of all changes in the store.
    Stamp(Stamp),
    /// A named value that a later version of guard adds, and that a reader may ignore.
    Optional(String, serde_json::Value),
}

/// What a system call may do to a slot, which is a name in a folder. Each variant allows more than the variants before
/// it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    /// The file's content or metadata may change, but the name keeps its inode.
    Alter,
    /// The name may be removed.
    Vacate,
    /// The name may be removed, or may get another inode.
    Fill,
    /// The name may get a folder together with all its contents.
    Graft,
}

/// Where a file's content from before the operation is saved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldContent {
    /// The content store has the bytes under this hash.
    Blob(Hash),
    /// This trash has a clone of the file, named `<node>.copy`.
    Clone(TrashId),
    /// The node was a symlink to this target.
    Target(#[serde(with = "bytes_json")] PathBuf),
}

/// The state of an inode after the operation changed it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NodeState {
    pub stat: Stat,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Details>>,
}

/// What the log notes about some files beyond their stat.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// For git's index, a digest of what it stages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged: Option<u32>,
    /// For a symlink, its target.
    #[serde(with = "bytes_json::option", skip_serializing_if = "Option::is_none")]
    pub link: Option<PathBuf>,
    /// For a git ref, the value in `packed-refs` that its loose file overrides, or an empty string if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packed: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Xattrs,
    /// Whether the file still begins with its old content. For git's index, whether it stages the same as before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_old: bool,
}

impl NodeState {
    pub fn details(&self) -> &Details {
        static NONE: Details =
            Details { staged: None, link: None, packed: None, xattrs: Vec::new(), keeps_old: false };
        self.details.as_deref().unwrap_or(&NONE)
    }
}

/// A hard-linked file at the moment when one of its links was deleted. The inode goes to a trash, where anybody can
/// still change it through the other links.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unlinked {
    pub stat: Stat,
    /// The hash of a copy in the content store, unless the file is large or there was no room.
    pub backup: Option<Hash>,
    /// Whether a process had the file open for writing, so that the operation may have changed it afterwards.
    pub was_open: bool,
    pub xattrs: Xattrs,
}
