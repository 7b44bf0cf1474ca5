//! Policy applied to what a running command really does. The supervisor calls these for each call.

use std::ffi::OsString;
use std::path::Path;

use super::Reason;
use crate::change::Change;
use crate::config::Config;

#[derive(Debug, Clone)]
pub struct Tripwires {}

impl Tripwires {
    pub fn new(config: &Config) -> Self {
        Self {}
    }

    /// Changes that were previewed, which therefore trip nothing.
    pub fn announce(&mut self, changes: &[Change]) {}

    /// Why this program must not start. Looks at deny rules only.
    pub fn on_exec(&self, argv: &[OsString], cwd: &Path) -> Option<Reason> {
        None
    }

    /// Why a person must agree before this existing path is deleted, overwritten or moved away.
    pub fn on_destroy(&self, path: &Path) -> Option<Reason> {
        None
    }

    /// The folder (or file) that one answer about `path` should cover, so that a tree asks once.
    pub fn scope<'a>(&self, path: &'a Path) -> &'a Path {
        path
    }
}
