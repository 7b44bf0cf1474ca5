//! Lists and restores saved files by their original paths, for `guard trash`.

pub mod listing;
pub mod put_back;
pub mod restore;
pub mod saved;
