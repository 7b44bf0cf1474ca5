//! One program that a command would start, with everything around it resolved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::change::Change;
use crate::programs::arg::Arg;

/// Where an action reads from.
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
/// Actions are what the policy judges, whichever shell the text was written for. *Wrappers* such as `sudo` and
/// `xargs` are taken off, so `sudo rm a` is one action whose program is `rm`. An action refers to others by their
/// index in the prediction.
#[derive(Debug, Clone, Default)]
pub struct Action {
    /// The program and its arguments, with wrappers taken off. Empty for a bare redirect.
    pub argv: Vec<Arg>,
    /// The PowerShell or cmd command that `argv` restates, as it was written.
    pub written: Option<String>,
    /// The wrappers that were taken off, outermost first: `sudo`, `env`, `xargs`, `find`, `ssh`, `bash`…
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
    /// The existing files that the action would destroy, by the paths that they have now, before the command moves
    /// any.
    pub loses: Vec<PathBuf>,
    /// What the action may change beyond `changes`, in words such as "rm of $(cat list)".
    pub unknown: Vec<String>,
    /// Whether guard has a model of what this program, with these options, does to files.
    pub is_modelled: bool,
    /// Whether the action can write nothing but what `changes` and `unknown` list.
    pub understood: bool,
    /// Whether this is a git command that discards or cleans, and `changes` lists all that it would remove from
    /// the work tree.
    pub lists_discards: bool,
    /// Whether the command is not expected to get this far, in which case the action's changes were not worked
    /// out.
    pub is_ruled_out: bool,
    /// Whether `find` or `xargs` would have nothing to run the action on, as the disk is now.
    pub has_no_input: bool,
    /// Whether the action stands inside `$(…)`, so that its output is not shown.
    pub is_substituted: bool,
    /// Whether the action's standard output goes to `/dev/null`.
    pub is_silenced: bool,
    /// For an action from a recipe or a script, the index of the `npm run`, `make`, shell or interpreter that runs
    /// it.
    pub runner: Option<usize>,
    /// The script file that the action was read from. The path is empty for an action from a one-liner's code.
    pub script: Option<Arc<Path>>,
    /// The text of the script file, if it is in a language such as Python, of which the preview reads only
    /// literals.
    pub code: Option<Arc<str>>,
    /// The environment variables that say which database or stage the action works on.
    pub target_variables: Vec<(String, Arg)>,
    /// Whether this is a git command in a repository that the same command has made.
    pub is_in_new_repository: bool,
    /// Whether the action calls the function that it stands in, from a pipeline or in the background, as a fork
    /// bomb does.
    pub forks_itself: bool,
}
