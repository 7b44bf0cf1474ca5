//! Defines an [`Action`]: one program that a command would start.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::change::Change;
use crate::programs::arg::Arg;

/// Where an action's standard input comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Stdin {
    #[default]
    Inherited,
    /// The output of the action with this index, which comes earlier in the pipeline.
    Pipe(usize),
    File(PathBuf),
    /// A heredoc or a here-string.
    Text(Vec<u8>),
}

/// One program that a command would start, with its arguments expanded and its effects on files.
///
/// Actions are what the policy judges, whichever shell the text was written for. *Wrappers* such as `sudo` and `xargs`
/// are removed, so `sudo rm a` is one action whose program is `rm`. An action refers to others by their index in the
/// prediction.
#[derive(Debug, Clone, Default)]
pub struct Action {
    /// The program and its arguments, without wrappers such as `sudo`. It is empty for a redirect with no program, as
    /// in `> log`.
    pub argv: Vec<Arg>,
    /// The original text, if `argv` is a translation of a PowerShell or cmd command, as `rm a` is of
    /// `Remove-Item a`.
    pub written: Option<String>,
    /// The programs through which this program is started, outermost first: `sudo`, `env`, `xargs`, `find`, `ssh`,
    /// `bash`…
    pub wrappers: Vec<String>,
    /// The host or container that the action runs on, if that is not this machine.
    pub remote: Option<String>,
    /// The folder that the action runs in, or `None` after a `cd` to an unknown place.
    pub cwd: Option<PathBuf>,
    pub stdin: Stdin,
    /// Every path that the action's redirects write to, devices included. A path on another machine stays as it
    /// was written.
    pub redirects_to: Vec<PathBuf>,
    /// The action's changes in order, including those of its redirects. Paths are as they would be at that point
    /// of the command.
    pub changes: Vec<Change>,
    /// The existing files that the action would destroy, by their paths before the command starts. After `mv a b`, the
    /// list for `rm b` holds `a`.
    pub loses: Vec<PathBuf>,
    /// What the action may change beyond `changes`, in words such as "rm of $(cat list)".
    pub unknown: Vec<String>,
    /// Whether guard has code that predicts what this program, with these options, does to files.
    pub is_modelled: bool,
    /// Whether the action is certain to write nothing but what `changes` and `unknown` list. This is stricter than
    /// `is_modelled`: the action must also run on this machine, for example, and not through a wrapper such as
    /// `npx`.
    pub understood: bool,
    /// Whether this is a git command such as `git reset --hard` or `git clean`, and `changes` lists all that it
    /// would discard from the work tree.
    pub lists_discards: bool,
    /// Whether the action is not expected to run, as after `false &&`. Its changes are then not worked out.
    pub is_ruled_out: bool,
    /// Whether the action belongs to a `find -exec` or an `xargs` that is predicted to have no items to run it on.
    pub has_no_input: bool,
    /// Whether the action is inside `$(…)`, so that its output is not shown.
    pub is_substituted: bool,
    /// Whether the action's standard output goes to `/dev/null`.
    pub is_silenced: bool,
    /// The index of the action, such as `make` or `bash build.sh`, whose recipe or script contains this action.
    pub runner: Option<usize>,
    /// The script file that the action was read from. The path is empty for an action from inline code, as in
    /// `python -c '…'`.
    pub script: Option<Arc<Path>>,
    /// The text of the script file that the action runs, if it is in a language that the preview cannot simulate, such
    /// as Python.
    pub code: Option<Arc<str>>,
    /// The environment variables that say which database or deployment stage the action works on, such as
    /// `DATABASE_URL`.
    pub target_variables: Vec<(String, Arg)>,
    /// Whether this is a git command in a repository that the same command creates.
    pub is_in_new_repository: bool,
    /// Whether the action calls its own enclosing function, from a pipeline or in the background, as a fork bomb
    /// does.
    pub forks_itself: bool,
}
