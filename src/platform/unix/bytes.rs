//! Paths and other system strings as bytes, and back, without loss.
//!
//! [`OsStrExt`] gives `OsStr::from_bytes` and `as_bytes`, and [`OsStringExt`] gives `OsString::from_vec` and
//! `into_vec`. Text has its UTF-8 bytes on every system.

pub use std::os::unix::ffi::{OsStrExt, OsStringExt};
