//! The dry run: the command really runs, but on throwaway overlay filesystems, and its changes are read from those.

#[cfg(target_os = "linux")]
pub mod linux;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk::change::Change;
use crate::disk::places::{Places, trash_name};
use crate::error::Result;

/// The result of running a command on throwaway overlay filesystems. No file on the disk was changed.
#[derive(Debug)]
pub struct DryRun {
    pub changes: Vec<Change>,
    /// The command's exit code, or `None` if it timed out.
    pub exit_code: Option<u8>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The reasons why a real run could differ, such as a folder that had to be read-only.
    pub caveats: Vec<String>,
    contents: HashMap<PathBuf, Vec<u8>>,
}

impl DryRun {
    /// Returns what a created or modified file would hold, for diffs, or `None` if the file was too big to keep.
    pub fn new_content(&self, path: &Path) -> Option<Vec<u8>> {
        self.contents.get(path).cloned()
    }
}

/// What a sandboxed command may do with a path. The variants are ordered from the least access to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// A sandbox's setting for a path and everything below it. A fence on a deeper path overrides it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Fence {
    #[serde(with = "crate::text::bytes_json")]
    pub path: PathBuf,
    pub access: Access,
}

impl Fence {
    /// Returns fences that hide each `.guard-trash-UID` folder in `path` or in a folder above it. guard keeps deleted
    /// files there if they are on another filesystem than its store.
    pub fn around_trashes(path: &Path) -> impl Iterator<Item = Self> {
        let name = trash_name();
        let trashes = path.ancestors().map(move |folder| folder.join(&name));
        let existing = trashes.filter(|trash| trash.symlink_metadata().is_ok_and(|info| info.is_dir()));
        existing.map(|path| Self { path, access: Access::Hidden })
    }
}

/// Runs a command on overlays. If overlays are not available, this fails with the reason, and the caller falls back to
/// the preview that is predicted from the command's text.
///
/// `fences` are the path settings of the sandbox that would confine a real run, parents first. The list is empty if
/// there is no sandbox.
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
