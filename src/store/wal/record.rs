//! The records of a write-ahead log. They are part of the store's format: add to them, never change them.
//!
//! A *slot* is a name in a folder, and a *node* is an inode.
//! Slots and nodes are numbered in the order they appear; number 0 is the root folder.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::disk::Stat;
use crate::disk::hash::Hash;
use crate::disk::meta::Xattrs;
use crate::store::Stamp;
use crate::text::bytes_json;

/// An inode, within one log. Nodes are numbered in the order they appear.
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

pub type SlotId = u32;
/// 0 is the store's own trash; the others are numbered as their [`Record::Trash`] appear.
pub type TrashId = u16;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// An inode that existed before.
    Node(Stat),
    /// A name in a folder, and what it held before. For a name already known, that starts it afresh.
    Slot(NodeId, #[serde(with = "bytes_json")] OsString, Option<NodeId>),
    /// A folder that the operation made, met in this slot.
    Made(SlotId, Stat),
    /// The slot is about to change.
    Touch(SlotId, Touch),
    /// The slot is part of an agent's own state, which is rolled back only when asked for by path.
    Spare(SlotId),
    /// A node's metadata, before the first change to it or to its content.
    Meta(NodeId, Stat, Xattrs),
    Content(NodeId, OldContent),
    /// The inode itself is in this trash, named by its number. A folder is there with all it holds.
    Kept(NodeId, TrashId),
    /// It is no longer there, because the deletion did not happen.
    Released(NodeId),
    /// The operation's trash folder on another filesystem.
    Trash(#[serde(with = "bytes_json")] PathBuf),
    /// What the slot held afterwards. Without a state, somebody else had replaced that node.
    Seen(SlotId, Option<NodeId>, Option<NodeState>),
    /// Afterwards the slot held a new node, which the operation made.
    Found(SlotId, NodeState),
    /// The place in the store's sequence of the records that follow.
    Stamp(Stamp),
    /// Something that a later guard adds, by name, and that a reader may pass over.
    Optional(String, serde_json::Value),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    /// Its node changes, and stays there.
    Alter,
    /// It may be emptied.
    Vacate,
    /// It may be emptied, or get a new node.
    Fill,
    /// It may get a whole tree at once.
    Graft,
}

/// How a node's old content can be had again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldContent {
    /// From the content store.
    Blob(Hash),
    /// From a clone in this trash, named `<node>.copy`.
    Clone(TrashId),
    /// A symlink's target.
    Target(#[serde(with = "bytes_json")] PathBuf),
}

/// A node after the operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NodeState {
    pub stat: Stat,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Details>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// For a git index, what it stages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged: Option<u32>,
    /// For a symlink, its target.
    #[serde(with = "bytes_json::option", skip_serializing_if = "Option::is_none")]
    pub link: Option<PathBuf>,
    /// For a git ref, the value in `packed-refs` that its file hides. Empty if it hides none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packed: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Xattrs,
    /// Its old content is still there, at its start; for a git index, it stages what the old one did.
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
