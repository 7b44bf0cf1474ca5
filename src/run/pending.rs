//! Requests that wait for `guard approve`, for where guard cannot ask.

use std::ffi::OsStr;

use crate::change::Change;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::policy::Decision;

/// Files a request for this exact command in this folder, and returns the id to approve.
pub fn request(config: &Config, command: &OsStr, decision: &Decision, changes: &[Change]) -> Result<String> {
    Err(Error::new("requests cannot be stored"))
}

/// Uses up a person's approval of this exact command in this folder, if there is one that covers `changes`.
pub fn redeem(config: &Config, command: &OsStr, changes: &[Change]) -> Result<bool> {
    Ok(false)
}
