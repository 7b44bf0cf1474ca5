//! The platform layer for Linux and macOS.

pub mod bytes;
pub mod clock;
pub mod command;
mod descriptors;
pub mod files;
pub mod folder;
pub mod locks;
pub mod metadata;
pub mod paths;
pub mod pipes;
pub mod process;
pub mod programs;
pub mod signals;
pub mod terminal;
pub mod tree;
pub mod user;

#[cfg(target_os = "linux")]
use super::linux as os;
#[cfg(target_os = "macos")]
use super::macos as os;
