//! Operations: what ran, what it changed, and what has become of it.
//!
//! `ops/ID` is an operation's *head*, a small list of events. `ops/ID.journal` lists its changes, and `index`
//! lists the operations in order.

pub(super) mod head;
pub(super) mod index;
pub mod journal;

pub(super) mod classify;
pub(super) mod decisions;
pub(super) mod operation;
pub(super) mod summary;
pub mod workspaces;
