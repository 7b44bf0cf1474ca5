//! What can be learnt about a git repository without changing it.

pub(super) mod aliases;
mod cached;
pub(super) mod repository;
pub(super) mod saved;
