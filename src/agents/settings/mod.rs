//! Reads and edits agents' settings files, and the commands in them that call guard.

pub mod commands;
pub mod files;
pub mod json;
pub mod powershell;
