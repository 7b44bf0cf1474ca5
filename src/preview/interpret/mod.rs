//! An interpreter that follows a command through its shell's rules without running any of it.
//!
//! Values and exit statuses may be unknown. A branch on an unknown status is followed both ways, and whatever differs
//! afterwards becomes unknown.
//!
//! | modules | job |
//! | --- | --- |
//! | `bash`, `powershell`, `cmd` | follow the syntax and the builtins of one language each |
//! | `programs` | follows the programs that start other commands, such as `xargs`, `sudo` and `sh` |
//! | `control`, `launch`, `external`, `script_files`, `restate`, `record` | serve all of those with an [`Interpreter`] |
//! | `glob`, `folders`, `windows_lookup` | look things up for a [`Process`] |
//! | `state`, `powershell_state`, `limits`, `streams`, `context` | define the parts of the interpreter's state |
//!
//! Each function takes the least that it needs: a [`Shell`], the [`Limits`], a [`Process`], or the whole [`Interpreter`]
//! if it may start a command.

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

/// Whether a command succeeds, where that is known.
type Status = Option<bool>;

/// Follows a command step by step, and collects the actions that it would start.
///
/// The [`Shell`] holds what one shell process knows, and is cloned for branches and subshells. The [`Disk`] holds the
/// simulated files, which all branches share. The [`Context`] says which constructs surround the current command.
pub struct Interpreter {
    shell: Shell,
    disk: Disk,
    context: Context,
    limits: Limits,
    input: Input,
    output: Output,
    /// The output of the latest `<(…)`.
    last_pipe: Input,
    pub workspace: Option<PathBuf>,
    /// The shell's state at the start of the command.
    initial_shell: Shell,
    actions: Vec<Action>,
    /// The effects of redirects, which are held here until the action that they belong to is known.
    redirected: Option<Action>,
    /// The shell states that may have left a loop or a function early. They are merged in where their jump lands.
    pending_jumps: Vec<Shell>,
    /// The arrays in the arguments of a `declare`. Those arguments refer to them by index.
    arrays: Vec<Vec<Arg>>,
    /// The git aliases that the command has set, by their keys in lower case.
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
            output: Output::unread(),
            last_pipe: Input::default(),
            workspace: None,
            actions: Vec::new(),
            redirected: None,
            pending_jumps: Vec::new(),
            arrays: Vec::new(),
            new_aliases: BTreeMap::new(),
        }
    }

    /// Follows `text` as the shell of this name would run it.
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

    /// Returns the actions of a program that is really starting, without looking at the disk.
    pub fn actions_of_program(mut self, argv: Vec<Arg>) -> Vec<Action> {
        self.context.diskless = true;
        self.start_program(argv);
        self.actions
    }

    /// Returns the actions of a program that would start in a container of this image.
    pub fn actions_in_container(mut self, image: &Arg, argv: Vec<Arg>) -> Vec<Action> {
        let argv = launch::go_remote(&mut self, image, argv);
        self.actions_of_program(argv)
    }

    /// Lends out the part of the state that is enough for work which starts no command.
    fn process(&mut self) -> Process<'_> {
        let Self { shell, disk, context, limits, input, output, last_pipe, workspace, .. } = self;
        Process { shell, disk, context, limits, input, output, last_pipe, workspace: workspace.as_deref() }
    }

    fn locate(&mut self, path: &Arg, follow: bool) -> Option<Place> {
        self.process().locate(path, follow)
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

    /// Follows the program that `argv` names, and all that it would start.
    fn start_program(&mut self, argv: Vec<Arg>) {
        programs::start(self, argv);
    }

    fn run_exit_traps(&mut self) {
        bash::scripts::run_exit_traps(self);
    }

    /// Follows the exit traps that only `dropped` has, since that state is followed no further.
    fn run_exit_traps_of(&mut self, dropped: Shell) {
        bash::scripts::run_exit_traps_of(self, dropped);
    }

    /// Does `work` one level deeper, unless a limit has been passed.
    fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.limits.descend() {
            work(self);
            self.limits.ascend();
        }
    }

    /// Notes that some text does not parse. If the cause is a limit and not the syntax, nothing more is followed.
    fn reject(&mut self, error: &ParseError) {
        let ParseError::Syntax(message) = error else { return self.limits.halt(error.to_string()) };
        let place = self.context.wrappers.last().map(|name| format!("in the script for {name}, "));
        self.limits.note_error(place.unwrap_or_default() + message);
    }

    /// Does `work` in the context that `change` makes of the present one, and then restores the present one.
    fn in_context<T>(&mut self, change: impl FnOnce(&mut Context), work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.clone();
        change(&mut self.context);
        let result = work(self);
        self.context = outer;
        result
    }

    /// Does `work` in a copy of the shell, and keeps only its status.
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

    /// Runs `work` in a subshell, and returns its output and the actions that it started.
    fn capture(&mut self, wanted: bool, work: impl FnOnce(&mut Self)) -> (Option<Vec<u8>>, Vec<usize>) {
        let (first, redirected) = (self.actions.len(), self.redirected.take());
        let outer = mem::replace(&mut self.output, Output::new(wanted));
        self.subshell(work);
        self.redirected = redirected;
        (
            mem::replace(&mut self.output, outer).text,
            (first..self.actions.len()).rev().take(64).rev().collect(),
        )
    }
}
