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
    /// The action with this index, earlier in the pipeline.
    Pipe(usize),
    File(PathBuf),
    /// A heredoc or a here-string.
    Text(Vec<u8>),
}

#[derive(Debug, Clone, Default)]
pub struct Action {
    /// The program and its arguments, with wrappers taken off. Empty for a bare redirect.
    pub argv: Vec<Arg>,
    /// The PowerShell or cmd command that `argv` restates, as it was written.
    pub written: Option<String>,
    /// The wrappers that were taken off, outermost first: `sudo`, `env`, `xargs`, `find`, `ssh`, `bash`…
    pub wrappers: Vec<String>,
    /// The host or container it runs on, where that is not this machine.
    pub remote: Option<String>,
    /// `None` after a `cd` to somewhere unknown.
    pub cwd: Option<PathBuf>,
    pub stdin: Stdin,
    /// Every path that redirects write to, devices included. On another machine, as it was written.
    pub redirects_to: Vec<PathBuf>,
    /// What it would change, redirects included, in order, with paths as they would be at that point.
    pub changes: Vec<Change>,
    /// What it would destroy of the disk as it is now: where those files are before the command moves any.
    pub loses: Vec<PathBuf>,
    /// What it may change beyond that, in words: "rm of $(cat list)".
    pub unknown: Vec<String>,
    /// guard has a model of what this program, with these options, does to files.
    pub is_modelled: bool,
    /// It can write nothing but what `changes` and `unknown` list.
    pub understood: bool,
    /// It is a git command that discards or cleans, and `changes` has all that would go from the work tree.
    pub lists_discards: bool,
    /// The command is not expected to get this far, so its changes were not worked out.
    pub is_ruled_out: bool,
    /// `find` or `xargs` has nothing to start it on, as the disk is now.
    pub has_no_input: bool,
    /// It stands inside `$(…)`, so its output is not shown.
    pub is_substituted: bool,
    /// Its standard output goes to `/dev/null`.
    pub is_silenced: bool,
    /// The index of the `npm run`, `make`, shell or interpreter in whose recipe or script it stands.
    pub runner: Option<usize>,
    /// The script file that it was read from. The path is empty for what a one-liner's code names.
    pub script: Option<Arc<Path>>,
    /// The text of that file, if it is in a language such as Python, of which only literals are read.
    pub code: Option<Arc<str>>,
    /// The variables in its environment that say which database or stage it works on.
    pub target_variables: Vec<(String, Arg)>,
    /// It is a git command in a repository that the same command has made.
    pub is_in_new_repository: bool,
    /// It calls the function it stands in, from a pipeline or in the background.
    pub forks_itself: bool,
}
