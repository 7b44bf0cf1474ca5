//! Predicts what a command would change, without running it.
//!
//! [`predict`] parses the text and simulates it step by step. That gives one [`Action`] for each program that would
//! start. For each well-known program, a function in `tools` applies its effects to a simulated disk, so later parts of
//! the command see what earlier parts did.

mod action;
mod completeness;
mod disk;
pub mod git;
mod interpret;
mod recipes;
pub mod snippet;
mod spellings;
mod tools;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

pub use crate::disk::budget::QUICK_BUDGET;
pub use crate::disk::measure::measure;
pub use crate::programs::arg::Arg;
pub use crate::programs::options::Options;
pub use action::{Action, Stdin};
pub use disk::{Kind, is_device};
pub use git::cached::ResizedFiles;
pub use git::saved::{
    CommitStatus, Unsaved, are_held_elsewhere, commit_statuses, committed_size_and_time, unsaved_work,
};
use interpret::Interpreter;
pub use interpret::MAY_SELECT_FEWER;

use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::programs::windows::bare_name;

/// The folder, the environment and the time limit with which a command is predicted.
#[derive(Debug, Clone, Copy)]
pub struct PreviewSetup<'a> {
    pub places: &'a Places,
    pub env: &'a [(OsString, OsString)],
    /// The time allowed for all walks of the disk together: globs, `find` and recursive tools.
    pub budget: Duration,
}

/// What a command is expected to do.
///
/// The policy judges the `actions`, and people are shown the `changes`. A prediction is not a promise: an unknown
/// program lists no changes but may make any. Each action says how much of it was understood.
#[derive(Debug, Clone, Default)]
pub struct Prediction {
    /// The reason why the text could not be parsed: a syntax error, or a limit that it exceeded.
    pub parse_error: Option<String>,
    pub actions: Vec<Action>,
    /// The net effect of all actions on the disk as it is now. Folders have no sizes until [`measure`] fills them
    /// in.
    pub changes: Vec<Change>,
    /// Whether the time ran out, so that more may change than is listed.
    pub partial: bool,
    /// A cache of the files whose size differs from git's index. It saves the policy and the prompt from reading the
    /// index again.
    pub resized_files: ResizedFiles,
}

/// Predicts what `command` would do if `bash -c` ran it. Nothing in the command is run.
pub fn predict(command: &OsStr, setup: &PreviewSetup<'_>) -> Prediction {
    predict_in(Path::new("bash"), command, setup)
}

/// Predicts what `command` would do in the shell at the path `shell`. The shell's name picks the language:
/// PowerShell for `pwsh` and `powershell`, cmd for `cmd`, and otherwise bash. zsh gets its own rules for globs.
pub fn predict_in(shell: &Path, command: &OsStr, setup: &PreviewSetup<'_>) -> Prediction {
    let PreviewSetup { places, env, budget } = *setup;
    let mut interpreter = Interpreter::new(&places.cwd, Some(&places.home), env, budget);
    interpreter.workspace = Some(places.workspace.clone());
    let path = shell.to_string_lossy().to_lowercase();
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    interpreter.predict(bare_name(name), command.as_encoded_bytes())
}

/// Returns the actions of a program that is about to start with `argv`, without wrappers such as `sudo`. This never
/// reads the disk, so the actions list no changes.
pub fn actions_of(argv: &[OsString], cwd: &Path) -> Vec<Action> {
    let argv = argv.iter().map(|arg| Arg::new(arg.as_encoded_bytes())).collect();
    Interpreter::new(cwd, None, &[], Duration::ZERO).actions_of_program(argv)
}

/// Returns the actions of the command `argv` when it runs in a container of `image`. A script that is given to a
/// shell there, as in `sh -c '…'`, yields its own actions.
pub fn actions_inside(image: &Arg, argv: Vec<Arg>) -> Vec<Action> {
    Interpreter::new(Path::new("/"), None, &[], Duration::ZERO).actions_in_container(image, argv)
}
