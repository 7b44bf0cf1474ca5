//! What a command would change, worked out without running it.

mod action;
pub mod overlay;

use std::ffi::{OsStr, OsString};
use std::time::Duration;

pub use action::{Action, Arg, Stdin};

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
