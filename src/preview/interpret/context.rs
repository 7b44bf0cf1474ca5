//! Describes the constructs that surround the current command, such as wrappers, loops and script files.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::state::Shell;
use crate::preview::Arg;

/// The facts that hold for every command inside the current construct, such as a loop or a `sudo`. The interpreter
/// restores the outer context when that construct ends.
#[derive(Clone, Default)]
pub struct Context {
    /// The programs that start the current command, outermost first, such as `sudo` and `xargs`.
    pub wrappers: Vec<String>,
    /// The host or container that the current command runs on, if that is not this machine.
    pub remote: Option<String>,
    /// Whether the interpreter must not read the disk, as when guard checks a program that a running command is about
    /// to execute.
    pub diskless: bool,
    /// Whether the current branch is predicted not to run. Its commands are still recorded as actions for the policy to
    /// judge, but they do not change the simulated disk.
    pub ruled_out: bool,
    /// Whether `find` or `xargs` would have no items to run the current command on.
    pub has_no_input: bool,
    /// Whether the current command is inside `$(…)`.
    pub is_substituted: bool,
    /// The text that `find` or `xargs` replaces with an unknown item, such as `{}`. In `-exec sh -c 'rm {}'`, it makes
    /// the argument of `rm` unknown.
    pub placeholder: Option<Arg>,
    /// The `key=value` settings of `git -c`, which every git command that git itself starts inherits.
    pub git_settings: Vec<Arg>,
    /// The index of the action, such as `make` or `bash build.sh`, whose recipe or script contains the current command.
    pub runner: Option<usize>,
    /// The number of script files, and of recipes such as those of `make`, around the current command.
    pub runner_depth: usize,
    /// The innermost script file that contains the current command.
    pub script: Option<Arc<Path>>,
    /// Whether the simulated shell is a Windows program even if guard is not, as when a command under WSL runs
    /// `cmd.exe`.
    pub is_windows_program: bool,
    /// The source text of the current PowerShell or cmd command, for messages.
    pub written: Option<Rc<str>>,
    /// Whether the command's exit status is being tested, as in an `if` condition, so that `set -e` does not apply.
    pub is_status_tested: bool,
    /// The number of pipelines and background jobs around the current command.
    pub forks: usize,
    /// The number of loops around the current command.
    pub loops: usize,
    /// The number of branches around the current command that may not run.
    pub uncertain_branches: usize,
    /// The function calls around the current command, outermost first.
    pub calls: Vec<FunctionCall>,
}

/// A call of a shell function that has not returned yet. The counts reveal fork bombs and unbounded recursion.
#[derive(Clone)]
pub struct FunctionCall {
    pub name: Vec<u8>,
    /// The value of [`Context::forks`] when the call began.
    pub forks: usize,
    /// The value of [`Context::uncertain_branches`] when the call began.
    pub uncertain_branches: usize,
}

impl Context {
    /// Returns whether the command runs on this machine and the interpreter may read the disk.
    pub fn sees_disk(&self) -> bool {
        self.remote.is_none() && !self.diskless
    }

    /// Returns whether `shell` is predicted not to reach the current command, because of a branch or an earlier `exit`.
    pub fn rules_out(&self, shell: &Shell) -> bool {
        self.ruled_out || shell.is_past_exit
    }

    /// Returns whether the simulated shell runs on Windows, either because guard does or because the shell was started
    /// from WSL.
    pub fn is_on_windows(&self) -> bool {
        cfg!(windows) || self.is_windows_program
    }
}
