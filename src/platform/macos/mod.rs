//! What macOS does in its own way. It is written from Apple's manual pages and the source of its kernel, XNU.

pub mod files;
pub mod process;
