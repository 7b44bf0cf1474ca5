//! Converts paths and other system strings to bytes and back, without loss.
//!
//! [`OsStrExt`] gives `OsStr::from_bytes` and `as_bytes`, and [`OsStringExt`] gives `OsString::from_vec` and
//! `into_vec`. Valid Unicode converts to UTF-8 on every system.

pub use std::os::unix::ffi::{OsStrExt, OsStringExt};
