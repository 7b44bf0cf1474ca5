//! Learns the state of a git repository without changing it.

pub(super) mod aliases;
pub(super) mod cached;
pub(super) mod repository;
pub(super) mod saved;
