//! The paths that no scan or plan may touch, however it is approved.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Access;
use crate::config::Config;
use crate::places::{Places, TRASH_PREFIX};
use crate::policy::Tripwires;
use crate::preview::overlay::{Access as Granted, Fence};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    /// Create, move or delete.
    Change,
}

pub struct Rules<'a> {
    places: &'a Places,
    fences: &'a [Fence],
    protected: Tripwires,
}

impl<'a> Rules<'a> {
    pub fn new(config: &'a Config, access: &'a dyn Access) -> Self {
        Self { places: &config.places, fences: access.fences(), protected: Tripwires::new(config) }
    }

    /// Why `path` cannot be used so. Makes no system call, as it runs for every step.
    pub fn objection(&self, path: &Path, usage: Use) -> Option<String> {
        let overlaps = |own: &Path| is_within(path, own) || is_within(own, path);
        let granted = self.granted(path);
        let why = match usage {
            _ if granted < Granted::Read => "is hidden by the sandbox",
            _ if self.is_saved_data(path) => "belongs to guard",
            Use::Read if self.is_credential(path) => "is protected: it holds credentials",
            Use::Read => return None,
            Use::Change if granted != Granted::Write => "is read-only in the sandbox",
            Use::Change if self.is_protected(path) => "is protected",
            Use::Change if overlaps(&self.places.store) || overlaps(&self.places.config_dir) => {
                "is protected: it holds guard's own files"
            }
            Use::Change => return None,
        };
        Some(format!("{} {why}", self.places.show(path)))
    }

    /// Whether a folder that may be used so can still hold something that may not.
    pub fn looks_inside(&self, folder: &Path, usage: Use) -> bool {
        usage == Use::Read || self.fences.iter().any(|fence| is_within(&fence.path, folder))
    }

    pub fn may_see(&self, path: &Path) -> bool {
        self.granted(path) >= Granted::Read
    }

    fn granted(&self, path: &Path) -> Granted {
        self.fences
            .iter()
            .rfind(|fence| is_within(path, &fence.path))
            .map_or(Granted::Write, |fence| fence.access)
    }

    fn is_protected(&self, path: &Path) -> bool {
        self.protected.on_destroy(path).is_some()
    }

    pub fn is_credential(&self, path: &Path) -> bool {
        self.is_protected(path)
    }

    /// Whether `path` lies in the store or in a trash.
    pub fn is_saved_data(&self, path: &Path) -> bool {
        let mut names = path.as_os_str().as_bytes().split(|&byte| byte == b'/');
        is_within(path, &self.places.store) || names.any(|name| name.starts_with(TRASH_PREFIX.as_bytes()))
    }
}

/// `Path::starts_with` for paths that are already normal, at a tenth of its cost.
fn is_within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder == b"/")
}
