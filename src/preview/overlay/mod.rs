//! The exact dry run: the command runs on throwaway overlays, and the changes are read off them.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use crate::change::Change;
use crate::error::{Error, Result};
use crate::places::Places;

/// What a command did on the overlays. Dropping it removes every trace.
#[derive(Debug)]
pub struct DryRun {
    pub changes: Vec<Change>,
    /// `None` when it timed out.
    pub exit_code: Option<u8>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Why a real run could differ, such as a folder that had to be read-only.
    pub caveats: Vec<String>,
}

impl DryRun {
    /// What a created or modified file would hold, for diffs. `None` if it is too big to compare.
    pub fn new_content(&self, path: &Path) -> Option<Vec<u8>> {
        None
    }
}

/// Fails, saying why, where overlays cannot be had; the caller then falls back to the prediction.
pub fn dry_run(
    command: &OsStr,
    places: &Places,
    env: &[(OsString, OsString)],
    timeout: Option<Duration>,
) -> Result<DryRun> {
    Err(Error::new("overlays are not available"))
}
