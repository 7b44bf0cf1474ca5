//! Tracks which names in a command mean the same file, on a disk that ignores case.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::disk::case::ignores_case;
use crate::disk::spelling::{Spellings, folded};

/// The spellings that are known for paths, from the real disk and from the command's own changes.
#[derive(Default)]
pub struct KnownNames {
    on_disk: Spellings,
    /// The latest spelling of each path that the command has changed, keyed by the case-folded path.
    changed: FxHashMap<String, PathBuf>,
}

impl KnownNames {
    pub fn note_change(&mut self, path: &Path) {
        self.changed.extend(path.to_str().map(|text| (folded(text), path.to_owned())));
    }

    /// Returns the name under which the file at `path` is already known, if that is spelt differently. `real_folder`
    /// is the path of the file's folder on the real disk, or `None` if the command makes that folder.
    pub fn other_name(&mut self, path: &Path, real_folder: Option<&Path>) -> Option<OsString> {
        let (folder, name) = path.parent().zip(path.file_name())?;
        let changed = if self.changed.is_empty() { None } else { self.changed.get(&folded(path.to_str()?)) };
        let known = match changed {
            Some(changed) if changed != path && ignores_case(folder) => changed.clone(),
            Some(_) => return None,
            None => self.on_disk.respelt(&real_folder?.join(name))?,
        };
        known.file_name().map(Into::into)
    }
}
