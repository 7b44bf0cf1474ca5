//! What a command would change, worked out without running it.

mod action;
mod options;
pub mod overlay;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

pub use action::{Action, Arg, Stdin};
pub use options::Options;

use crate::change::Change;
use crate::places::Places;

/// How long `check` and hooks may spend looking at the disk.
pub const QUICK_BUDGET: Duration = Duration::from_millis(200);

/// The world that a command would start in.
#[derive(Debug, Clone, Copy)]
pub struct Setting<'a> {
    pub places: &'a Places,
    pub env: &'a [(OsString, OsString)],
    /// For all walks of the disk together: globs, `find`, recursive tools.
    pub budget: Duration,
}

#[derive(Debug, Clone, Default)]
pub struct Prediction {
    /// Why the text could not be parsed, or which cap it passed.
    pub parse_error: Option<String>,
    pub actions: Vec<Action>,
    /// The net effect of all actions on the disk as it is now. Folders are not counted: see [`measure`].
    pub changes: Vec<Change>,
    /// The budget ran out, so more may change than is listed.
    pub partial: bool,
}

pub fn predict(command: &OsStr, setting: &Setting<'_>) -> Prediction {
    Prediction::default()
}

/// Fills in the size of each change that lacks one, within `budget`.
pub fn measure(changes: &mut [Change], budget: Duration) {}

/// The actions of one real `execve`, with wrappers taken off. Never looks at the disk, so has no changes.
pub fn actions_of(argv: &[OsString], cwd: &Path) -> Vec<Action> {
    let argv = argv.iter().map(|arg| Arg::new(arg.as_encoded_bytes())).collect();
    vec![Action { argv, cwd: Some(cwd.to_owned()), ..Action::default() }]
}

/// Work that git has no copy of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsaved {
    Uncommitted,
    Untracked,
}

/// The files that `changes` would destroy and that git could not bring back.
pub fn unsaved_work(changes: &[Change], budget: Duration) -> Vec<(std::path::PathBuf, Unsaved)> {
    Vec::new()
}
