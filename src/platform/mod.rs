//! Everything that differs between operating systems, and the only `unsafe` in guard.
//!
//! The rest of guard uses the modules that are exported here, and never `std::os`, `rustix` or `libc`. The folder
//! `unix` implements those modules for Linux and macOS, and the folder `windows` implements them for Windows.
//!
//! Imports point one way: `unix` uses `linux` or `macos` for the calls that differ between the two systems, all three
//! use the helpers in `posix`, and every folder uses the plain values in `types`.
#![allow(unsafe_code)]

mod errors;
pub mod exit;
mod identity;
pub mod ipc;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "macos")]
mod macos;
pub mod outer;
#[cfg(unix)]
mod posix;
mod types;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
pub mod worker;

pub use errors::retry_transient;
#[cfg(target_os = "linux")]
pub use linux::{bpf, calls, confinement, seccomp, subprocess};
pub use types::{
    Access, DiskSpace, FileKind, Inode, LookupFailure, ProcessId, ProcessInfo, ProcessState, SpecialFile,
    Stat, Time, UserFolders,
};
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

pub use self::system::{
    bytes, clock, command, files, folder, locks, metadata, paths, pipes, process, programs, signals,
    terminal, tree, user,
};
