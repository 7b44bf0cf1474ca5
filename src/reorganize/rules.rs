//! The paths that no scan or plan may touch, even with the user's approval.

use std::path::Path;

use crate::config::Config;
use crate::disk::places::is_within;
use crate::dry_run::{Access, Fence};
use crate::policy::Zones;

/// What a scan or a step wants to do with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathUse {
    Read,
    /// The path is created, moved or deleted.
    Change,
}

/// Decides which paths are off limits: guard's own files, protected paths, and what a sandbox forbids.
pub struct PathRules<'a> {
    /// The sandbox's access rules, with a folder's rule before the rules for paths inside it. Callers resolve symlinks
    /// first, so paths are compared with these rules by name alone.
    fences: &'a [Fence],
    zones: Zones,
}

impl<'a> PathRules<'a> {
    pub fn new(config: &Config, fences: &'a [Fence]) -> Self {
        Self { fences, zones: Zones::new(config) }
    }

    /// Returns a message if `usage` is forbidden for `path`. A folder's contents are not checked. This makes no system
    /// call, since it runs for every step.
    pub fn objection(&self, path: &Path, usage: PathUse) -> Option<String> {
        let granted = self.granted(path);
        let why = match usage {
            _ if granted < Access::Read => "is hidden by the sandbox",
            _ if self.zones.is_guards_own(path) => "is protected: it belongs to guard",
            PathUse::Read if self.is_credential(path) => "is protected: it holds credentials",
            PathUse::Change if granted != Access::Write => "is read-only in the sandbox",
            PathUse::Change if self.zones.is_protected(path) => "is protected",
            _ => return None,
        };
        Some(format!("{} {why}", self.zones.places.show(path)))
    }

    /// Returns whether `folder` could contain a path for which `usage` is forbidden, so that its contents must be
    /// checked one by one.
    pub fn must_check_contents(&self, folder: &Path, usage: PathUse) -> bool {
        usage == PathUse::Read
            || self.zones.holds_protected(folder)
            || self.zones.may_match_below(folder)
            || is_within(&self.zones.places.config_dir, folder)
            || self.fences.iter().any(|fence| is_within(&fence.path, folder))
    }

    /// Returns whether guard's store is inside `folder`, or will be created there.
    pub fn holds_store(&self, folder: &Path) -> bool {
        is_within(&self.zones.places.store, folder)
    }

    /// Returns whether the sandbox lets `path` be read.
    pub fn may_see(&self, path: &Path) -> bool {
        self.granted(path) >= Access::Read
    }

    /// Returns the access that the sandbox gives to `path`. The rule for the nearest enclosing path decides.
    fn granted(&self, path: &Path) -> Access {
        self.fences
            .iter()
            .rfind(|fence| is_within(path, &fence.path))
            .map_or(Access::Write, |fence| fence.access)
    }

    pub fn is_credential(&self, path: &Path) -> bool {
        self.zones.is_credential(path)
    }

    pub fn is_guards_own(&self, path: &Path) -> bool {
        self.zones.is_guards_own(path)
    }
}
