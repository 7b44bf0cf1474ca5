//! The constructs that surround the command being followed.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::state::Shell;
use crate::preview::Arg;

/// The facts that hold for everything inside the current construct. They are restored when that construct ends.
#[derive(Clone, Default)]
pub struct Context {
    pub wrappers: Vec<String>,
    pub remote: Option<String>,
    /// Whether the disk must not be looked at.
    pub diskless: bool,
    /// Whether this branch is not expected to run, so that it gives actions but no changes.
    pub ruled_out: bool,
    /// This flag and `is_substituted` are copied to the action's fields of the same names.
    pub has_no_input: bool,
    pub is_substituted: bool,
    /// Text, such as `{}`, that stands for something unknown in a script.
    pub placeholder: Option<Arg>,
    /// The values of `git -c`, which apply to every git that this git starts.
    pub git_settings: Vec<Arg>,
    /// The action whose recipe or script is being followed. `runners` counts how deeply those are nested.
    pub runner: Option<usize>,
    pub runners: usize,
    /// The innermost script file.
    pub script: Option<Arc<Path>>,
    /// Whether the shell being followed is a Windows program, even if guard is not.
    pub is_windows_program: bool,
    /// The source of the PowerShell or cmd command being followed.
    pub written: Option<Rc<str>>,
    /// Whether the command's status is being tested, so that `set -e` does not apply.
    pub tested: bool,
    /// The number of pipelines and background jobs around the current command.
    pub forks: usize,
    /// The number of loops around the current command.
    pub loops: usize,
    /// The number of branches around the current command that may not run.
    pub uncertain_branches: usize,
    /// The functions being run, each with `forks` and `uncertain_branches` at its start.
    pub calls: Vec<(Vec<u8>, usize, usize)>,
}

impl Context {
    /// Whether the command runs on this machine's disk, and that disk may be looked at.
    pub fn sees_disk(&self) -> bool {
        self.remote.is_none() && !self.diskless
    }

    /// Whether `shell` is not expected to get this far, so that its commands give actions but no changes.
    pub fn rules_out(&self, shell: &Shell) -> bool {
        self.ruled_out || shell.past_exit
    }

    /// Whether the shell being followed runs on Windows, as one that WSL starts does.
    pub fn is_on_windows(&self) -> bool {
        cfg!(windows) || self.is_windows_program
    }
}
