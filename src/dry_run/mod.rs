//! The exact dry run. The command runs on throwaway overlay filesystems, and its changes are read from them.

#[cfg(target_os = "linux")]
pub mod linux;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk::change::Change;
use crate::disk::places::{Places, trash_name};
use crate::error::Result;

/// What a command did on the overlays, which are gone by now.
#[derive(Debug)]
pub struct DryRun {
    pub changes: Vec<Change>,
    /// The command's exit code, or `None` if it timed out.
    pub exit_code: Option<u8>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Why a real run could differ, such as a folder that had to be read-only.
    pub caveats: Vec<String>,
    contents: HashMap<PathBuf, Vec<u8>>,
}

impl DryRun {
    /// What a created or modified file would hold, for diffs. `None` if it is too big to compare.
    pub fn new_content(&self, path: &Path) -> Option<Vec<u8>> {
        self.contents.get(path).cloned()
    }
}

/// What a confined command may do with a path, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// The access to a path and to all below it, until a deeper fence says otherwise.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Fence {
    #[serde(with = "crate::text::bytes_json")]
    pub path: PathBuf,
    pub access: Access,
}

impl Fence {
    /// Returns fences that hide guard's trash folders above `path`, where it keeps the trash of another
    /// filesystem.
    pub fn around_trashes(path: &Path) -> impl Iterator<Item = Self> {
        let name = trash_name();
        let trashes = path.ancestors().map(move |folder| folder.join(&name));
        let existing = trashes.filter(|trash| trash.symlink_metadata().is_ok_and(|info| info.is_dir()));
        existing.map(|path| Self { path, access: Access::Hidden })
    }
}

/// Runs a command on overlays. Fails with the reason if overlays are not available, and the caller then falls back
/// to the prediction.
///
/// `fences` are those of the sandbox that would confine a real run, parents first. The list is empty if there is
/// no sandbox.
pub fn dry_run_within(
    command: &OsStr,
    places: &Places,
    env: &[(OsString, OsString)],
    timeout: Option<Duration>,
    fences: &[Fence],
) -> Result<DryRun> {
    #[cfg(target_os = "linux")]
    {
        let (command, places, env, fences) = (command.into(), places.clone(), env.into(), fences.into());
        linux::dry_run(&linux::Request { command, places, env, fences }, timeout)
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (command, places, env, timeout, fences);
        Err(crate::error::Error::of(crate::error::ErrorKind::Unsupported, "overlays need Linux"))
    }
}
