//! An abstract interpreter, which simulates a command by its shell's rules without running any of it.
//!
//! Values and exit statuses may be unknown. At a branch on an unknown status, both sides are simulated, and whatever
//! differs between them afterwards becomes unknown. The result is a list of actions, and changes to a simulated disk.
//!
//! | modules | job |
//! | --- | --- |
//! | `bash`, `powershell`, `cmd` | simulate the syntax and the builtins of one language each |
//! | `programs` | simulates the programs that start other commands, such as `xargs`, `sudo` and `sh` |
//! | `control`, `launch`, `external`, `script_files`, `restate`, `record` | helpers that need an [`Interpreter`] |
//! | `glob`, `folders`, `windows_lookup` | look up files and variables for a [`Process`] |
//! | `relevance`, `windows` | helpers that need no state |
//! | `state`, `functions`, `flow`, `powershell_state`, `limits`, `streams`, `context` | the interpreter's state |
//!
//! Each function takes the smallest part of the state that it needs: a [`Shell`], the [`Limits`], a [`Process`], or the
//! whole [`Interpreter`] if it may start a command.

mod bash;
mod cmd;
mod context;
mod control;
mod external;
mod flow;
mod folders;
mod functions;
mod glob;
mod launch;
mod limits;
mod powershell;
mod powershell_state;
mod process;
mod programs;
mod record;
mod relevance;
mod restate;
mod script_files;
mod state;
mod streams;
mod windows;
mod windows_lookup;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use self::context::Context;
use self::limits::Limits;
use self::process::Process;
pub use self::programs::find::MAY_SELECT_FEWER;
use self::state::Shell;
use self::streams::{Input, Output};
use super::disk::{Disk, Place};
use super::{Action, Arg, Prediction, completeness};
use crate::disk::budget::Budget;
use crate::shell::ParseError;

/// Whether a command succeeds, or `None` if that is unknown.
type Status = Option<bool>;

/// The most actions that a value, such as the output of `$(…)`, lists as its sources in `fed_by`. The latest actions
/// are kept.
const MAX_SOURCES: usize = 64;

/// Simulates a command step by step, and collects an [`Action`] for each program that the command would start.
///
/// The [`Shell`] holds the state of one shell process, and is cloned for branches and subshells. The [`Disk`] holds the
/// simulated files, which all branches share. The [`Context`] says which constructs surround the current command.
pub struct Interpreter {
    shell: Shell,
    disk: Disk,
    context: Context,
    limits: Limits,
    input: Input,
    output: Output,
    /// The output of the most recent process substitution, `<(…)`, as input for the command that opens its path.
    last_pipe: Input,
    pub workspace: Option<PathBuf>,
    /// The shell's state at the start of the command.
    initial_shell: Shell,
    actions: Vec<Action>,
    /// An unfinished action that holds the effects of the current command's redirects. Redirects are applied before the
    /// program is known, and `record::start_action` later merges this into the program's action.
    redirected: Option<Action>,
    /// The states of branches that have left by `break`, `continue` or `return`. Each is merged in at its jump's
    /// target.
    pending_jumps: Vec<Shell>,
    /// The array values in the arguments of the current `declare`, `local` or similar builtin. An argument is a single
    /// string, so `a=(x y)` is passed to the builtin as `a=(0)`, where 0 is an index into this list.
    arrays: Vec<Vec<Arg>>,
    /// The git aliases that the command has set with `git config`, by lower-case key, such as `alias.co`.
    new_aliases: BTreeMap<Vec<u8>, Arg>,
}

impl Interpreter {
    pub fn new(cwd: &Path, home: Option<&Path>, env: &[(OsString, OsString)], budget: Duration) -> Self {
        let (shell, budget) = (Shell::new(cwd, home, env), Budget::new(budget));
        Self {
            initial_shell: shell.clone(),
            shell,
            limits: Limits::new(budget.clone()),
            disk: Disk::new(budget),
            context: Context::default(),
            input: Input::default(),
            output: Output::discarded(),
            last_pipe: Input::default(),
            workspace: None,
            actions: Vec::new(),
            redirected: None,
            pending_jumps: Vec::new(),
            arrays: Vec::new(),
            new_aliases: BTreeMap::new(),
        }
    }

    /// Predicts what `text` would do if it were run by the shell named `shell`, such as `bash`, `zsh`, `pwsh` or `cmd`.
    pub fn predict(mut self, shell: &str, text: &[u8]) -> Prediction {
        match shell {
            "pwsh" | "powershell" => drop(powershell::run_text(&mut self, &String::from_utf8_lossy(text))),
            "cmd" => cmd::run_text(&mut self, &String::from_utf8_lossy(text)),
            _ => {
                if shell == "zsh" {
                    self.shell.start(vec![Arg::new("zsh")]);
                }
                bash::run_text(&mut self, text);
            }
        }
        self.run_exit_traps();
        for action in &mut self.actions {
            action.understood = completeness::lists_every_change(action);
        }
        let changes = self.disk.net_changes();
        let partial = self.disk.budget.partial || self.limits.is_halted();
        Prediction {
            parse_error: self.limits.into_error(),
            actions: self.actions,
            changes,
            partial,
            resized_files: self.disk.resized_files,
        }
    }

    /// Returns the actions for a program with the arguments `argv`, such as one that a running command is about to
    /// execute. The disk is not read.
    pub fn actions_of_program(mut self, argv: Vec<Arg>) -> Vec<Action> {
        self.context.diskless = true;
        self.start_program(argv);
        self.actions
    }

    /// Returns the actions for running `argv` in a container of `image`.
    pub fn actions_in_container(mut self, image: &Arg, argv: Vec<Arg>) -> Vec<Action> {
        let argv = launch::enter_remote(&mut self, image, argv);
        self.actions_of_program(argv)
    }

    /// Borrows the parts of the state that a builtin, a glob or a test needs. A [`Process`] cannot start a command.
    fn process(&mut self) -> Process<'_> {
        let Self { shell, disk, context, limits, input, output, last_pipe, workspace, .. } = self;
        Process { shell, disk, context, limits, input, output, last_pipe, workspace: workspace.as_deref() }
    }

    fn locate(&mut self, path: &Arg) -> Option<Place> {
        self.process().locate(path)
    }

    fn locate_no_follow(&mut self, path: &Arg) -> Option<Place> {
        self.process().locate_no_follow(path)
    }

    fn print(&mut self, text: Option<&[u8]>) {
        self.process().print(text);
    }

    fn sees_disk(&self) -> bool {
        self.context.sees_disk()
    }

    fn is_ruled_out(&self) -> bool {
        self.context.rules_out(&self.shell)
    }

    /// Simulates the program that `argv` names, and every command that the program would start.
    fn start_program(&mut self, argv: Vec<Arg>) {
        programs::start(self, argv);
    }

    fn run_exit_traps(&mut self) {
        bash::scripts::run_exit_traps(self);
    }

    /// Simulates the exit traps that `dropped` has and the current shell lacks. `dropped` is the state of a branch that
    /// is being discarded.
    fn run_exit_traps_of(&mut self, dropped: Shell) {
        bash::scripts::run_exit_traps_of(self, dropped);
    }

    /// Runs `work` one level of nesting deeper. Skips `work` if a limit has been exceeded.
    fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.limits.descend() {
            work(self);
            self.limits.ascend();
        }
    }

    /// Records a parse error. An exceeded limit halts the prediction, whereas a syntax error lets it continue.
    fn reject(&mut self, error: &ParseError) {
        let ParseError::Syntax(message) = error else { return self.limits.halt(error.to_string()) };
        let place = self.context.wrappers.last().map(|name| format!("in the script for {name}, "));
        self.limits.note_error(place.unwrap_or_default() + message);
    }

    /// Applies `change` to the context, runs `work`, and then restores the context.
    fn in_context<T>(&mut self, change: impl FnOnce(&mut Context), work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.clone();
        change(&mut self.context);
        let result = work(self);
        self.context = outer;
        result
    }

    /// Runs `work` in a copy of the shell. Of the copy's state, only the exit status is kept.
    fn subshell(&mut self, work: impl FnOnce(&mut Self)) {
        let (outer, jumps) = (self.shell.clone(), self.pending_jumps.len());
        self.shell.exit_traps = Rc::default();
        self.shell.may_have_exited = false;
        let loops = mem::take(&mut self.context.loops);
        work(self);
        self.run_exit_traps();
        self.context.loops = loops;
        self.pending_jumps.truncate(jumps);
        let inner = mem::replace(&mut self.shell, outer);
        self.shell.set_status(if inner.may_have_exited { None } else { inner.status });
    }

    /// Runs `work` in a subshell. Returns its standard output, if that is known, and the indices of the actions that it
    /// started. `wanted` says whether the output can affect which files change.
    fn collect_output(
        &mut self,
        wanted: bool,
        work: impl FnOnce(&mut Self),
    ) -> (Option<Vec<u8>>, Vec<usize>) {
        let (first, redirected) = (self.actions.len(), self.redirected.take());
        let outer = mem::replace(&mut self.output, Output::new(wanted));
        self.subshell(work);
        self.redirected = redirected;
        (mem::replace(&mut self.output, outer).text, self.sources_since(first))
    }

    /// Returns the indices of the actions from `first` on, or of the last [`MAX_SOURCES`] if there are more.
    fn sources_since(&self, first: usize) -> Vec<usize> {
        (first..self.actions.len()).rev().take(MAX_SOURCES).rev().collect()
    }
}
