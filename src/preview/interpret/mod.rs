//! An interpreter that follows a command through bash's rules without running any of it.
//!
//! Values and exit statuses may be unknown. A branch on an unknown status is followed both ways, and
//! whatever differs afterwards becomes unknown.

mod branches;
mod builtins;
mod cmd;
mod code;
mod condition;
mod expand;
mod find;
mod flow;
mod functions;
mod git;
mod glob;
mod loops;
mod parameter;
mod powershell;
mod redirect;
mod runners;
mod script_files;
mod scripts;
mod simple;
mod state;
mod variables;
mod windows;
mod windows_programs;
mod wrappers;
mod xargs;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub use find::MAY_SELECT_FEWER;
use flow::Flow;
use state::Shell;

use super::disk::Disk;
use super::{Action, Arg, Prediction, Stdin, completeness};
use crate::disk::budget::Budget;
use crate::shell::{self, Command, ParseError};
use crate::text::words::{bytes, grouped};

/// The deepest nesting of commands, functions, wrappers and expansions that is followed.
const MAX_DEPTH: usize = 128;
/// The most words that one command may have after expansion.
const MAX_WORDS: usize = 100_000;
const MAX_EXPANDED_BYTES: usize = 64 << 20;
const MAX_STEPS: usize = 1_000_000;
/// How long past the budget for the disk a command may keep the interpreter busy.
const MAX_OVERTIME: Duration = Duration::from_millis(500);

/// Whether a command succeeds, where that is known.
type Status = Option<bool>;

/// Follows a command step by step, and collects the actions that it would start.
///
/// Its state has three parts. The [`Shell`] holds what one shell process knows, and is cloned for branches and
/// subshells. The [`Disk`] holds the simulated files, which all branches share. The [`Context`] says which
/// constructs surround the current command. Each file in this folder adds the methods for one kind of construct.
pub struct Interpreter {
    disk: Disk,
    pub workspace: Option<PathBuf>,
    shell: Shell,
    /// The shell's state at the start of the command.
    initial_shell: Shell,
    context: Context,
    input: Input,
    output: Output,
    actions: Vec<Action>,
    /// The effects of redirects, which are held here until the action that they belong to is known.
    redirected: Option<Action>,
    /// The shell states that may have left a loop or a function early. They are merged in where their jump lands.
    escaped: Vec<Shell>,
    /// The output of the latest `<(…)`.
    last_pipe: Input,
    /// The number of `$(…)` substitutions that have run.
    substitutions: usize,
    /// The arrays in the arguments of a `declare`. Those arguments refer to them by index.
    arrays: Vec<Vec<Arg>>,
    /// The git aliases that the command has set, by their keys in lower case.
    new_aliases: BTreeMap<Vec<u8>, Arg>,
    /// Whether a glob in the words being expanded matched nothing, which in zsh is an error.
    has_failed_glob: bool,
    depth: usize,
    steps: usize,
    /// The step at which to give up. It is lower inside a script file.
    step_limit: usize,
    script_steps_left: usize,
    script_bytes_left: usize,
    /// How many recipes, and lines of them, have been looked at.
    recipe_steps: usize,
    expanded_bytes: usize,
    error: Option<String>,
    /// Whether a limit was passed, so that nothing more is followed.
    halted: bool,
}

/// The facts that hold for everything inside the current construct. They are restored when that construct ends.
#[derive(Clone, Default)]
struct Context {
    wrappers: Vec<String>,
    remote: Option<String>,
    /// Whether the disk must not be looked at.
    diskless: bool,
    /// Whether this branch is not expected to run, so that it gives actions but no changes.
    ruled_out: bool,
    /// This flag and `is_substituted` are copied to the [`Action`] fields of the same names.
    has_no_input: bool,
    is_substituted: bool,
    /// Text, such as `{}`, that stands for something unknown in a script.
    placeholder: Option<Arg>,
    /// The values of `git -c`, which apply to every git that this git starts.
    git_settings: Vec<Arg>,
    /// The action whose recipe or script is being followed. `runners` counts how deeply those are nested.
    runner: Option<usize>,
    runners: usize,
    /// The innermost script file.
    script: Option<Arc<Path>>,
    /// Whether the shell being followed is a Windows program, even if guard is not.
    is_windows_program: bool,
    /// The source of the PowerShell or cmd command being followed.
    written: Option<Rc<str>>,
    /// Whether the command's status is being tested, so that `set -e` does not apply.
    tested: bool,
    /// Whether the words being expanded go to a program that changes nothing.
    values_unused: bool,
    /// The number of pipelines and background jobs around the current command.
    forks: usize,
    /// The number of loops around the current command.
    loops: usize,
    /// The number of branches around the current command that may not run.
    doubts: usize,
    /// The functions being run, each with `forks` and `doubts` at its start.
    calls: Vec<(Vec<u8>, usize, usize)>,
}

#[derive(Clone, Default)]
struct Input {
    source: Stdin,
    /// The input's content, if that is known.
    text: Option<Rc<[u8]>>,
    read: usize,
    fed_by: Vec<usize>,
}

impl Input {
    fn rest(&self) -> Option<&[u8]> {
        self.text.as_ref().map(|text| &text[self.read..])
    }

    fn take(&mut self) -> Option<Vec<u8>> {
        let rest = self.rest()?.to_vec();
        self.read += rest.len();
        Some(rest)
    }

    /// Returns an unknown value that was read from this input.
    fn unknown(&self, written: impl AsRef<[u8]>) -> Arg {
        Arg { fed_by: self.fed_by.clone(), ..Arg::unknown(written) }
    }
}

struct Output {
    /// The output so far, or `None` once any of it is unknown.
    text: Option<Vec<u8>>,
    /// Whether the output may decide what changes, which makes it worth a walk of the disk.
    wanted: bool,
}

impl Output {
    fn new(wanted: bool) -> Self {
        Self { text: Some(Vec::new()), wanted }
    }

    fn unread() -> Self {
        Self { text: None, wanted: false }
    }
}

impl Interpreter {
    pub fn new(cwd: &Path, home: Option<&Path>, env: &[(OsString, OsString)], budget: Duration) -> Self {
        let shell = Shell::new(cwd, home, env);
        Self {
            disk: Disk::new(Budget::new(budget)),
            workspace: None,
            initial_shell: shell.clone(),
            shell,
            context: Context::default(),
            input: Input::default(),
            output: Output::unread(),
            actions: Vec::new(),
            redirected: None,
            escaped: Vec::new(),
            last_pipe: Input::default(),
            substitutions: 0,
            arrays: Vec::new(),
            new_aliases: BTreeMap::new(),
            has_failed_glob: false,
            depth: 0,
            steps: 0,
            step_limit: MAX_STEPS,
            script_steps_left: script_files::MAX_SCRIPT_STEPS,
            script_bytes_left: script_files::MAX_SCRIPT_BYTES,
            recipe_steps: 0,
            expanded_bytes: 0,
            error: None,
            halted: false,
        }
    }

    /// Follows `text` as the shell of this name would run it.
    pub fn predict(mut self, shell: &str, text: &[u8]) -> Prediction {
        match shell {
            "pwsh" | "powershell" => self.run_powershell_text(&String::from_utf8_lossy(text)),
            "cmd" => self.run_cmd_text(&String::from_utf8_lossy(text)),
            _ => {
                if shell == "zsh" {
                    self.shell.start(vec![Arg::new("zsh")]);
                }
                self.run_text(text);
            }
        }
        self.run_exit_traps();
        for action in &mut self.actions {
            action.understood = completeness::lists_every_change(action);
        }
        let changes = self.disk.net_changes();
        let partial = self.disk.budget.partial || self.halted;
        Prediction {
            parse_error: self.error,
            actions: self.actions,
            changes,
            partial,
            resized_files: self.disk.resized_files,
        }
    }

    pub fn unwrap(mut self, argv: Vec<Arg>) -> Vec<Action> {
        self.context.diskless = true;
        self.start_program(argv);
        self.actions
    }

    pub fn unwrap_inside(mut self, image: &Arg, argv: Vec<Arg>) -> Vec<Action> {
        let argv = self.go_remote(image, argv);
        self.unwrap(argv)
    }

    fn run_text(&mut self, text: &[u8]) {
        // Parsing is the costliest work on text, so each byte counts eight times against the limit.
        if self.depth > 0 && !self.count_bytes(text.len() * 8) {
            return;
        }
        match shell::parse(text) {
            Ok(command) => self.run(&command),
            Err(error) => {
                self.reject(&error);
                if let Some(command) = (!self.halted).then(|| shell::parse_leading_lines(text)).flatten() {
                    self.run(&command);
                }
                self.shell.status = None;
            }
        }
    }

    /// Notes that some text does not parse. If the cause is a limit and not the syntax, nothing more is followed.
    fn reject(&mut self, error: &ParseError) {
        let ParseError::Syntax(message) = error else { return self.halt(error.to_string()) };
        let place = self.context.wrappers.last().map(|name| format!("in the script for {name}, "));
        self.error.get_or_insert(place.unwrap_or_default() + message);
    }

    fn halt(&mut self, reason: String) {
        self.error.get_or_insert(reason);
        self.halted = true;
    }

    fn halt_for_words(&mut self) {
        self.halt(format!("it expands to more than {} words", grouped(MAX_WORDS as u64)));
    }

    /// Counts one step, and returns whether the limits on steps and time allow it.
    fn step(&mut self) -> bool {
        self.steps += 1;
        let is_late = self.disk.budget.is_overworked_by(MAX_OVERTIME);
        if !self.halted && (self.steps > self.step_limit || is_late) {
            self.halt("it takes too many steps to follow".into());
        }
        !self.halted
    }

    /// Counts this much more expanded text, and returns whether the limit allows it.
    fn count_bytes(&mut self, count: usize) -> bool {
        self.expanded_bytes = self.expanded_bytes.saturating_add(count);
        if !self.halted && self.expanded_bytes > MAX_EXPANDED_BYTES {
            self.halt(format!("it expands to more than {}", bytes(MAX_EXPANDED_BYTES as u64)));
        }
        !self.halted
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            self.halt(format!("its calls and substitutions nest more than {MAX_DEPTH} levels deep"));
        }
        if self.step() {
            self.depth += 1;
            work(self);
            self.depth -= 1;
        }
    }

    fn in_context<T>(&mut self, change: impl FnOnce(&mut Context), work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.clone();
        change(&mut self.context);
        let result = work(self);
        self.context = outer;
        result
    }

    fn sees_disk(&self) -> bool {
        self.context.remote.is_none() && !self.context.diskless
    }

    fn is_ruled_out(&self) -> bool {
        self.context.ruled_out || self.shell.past_exit
    }

    fn run(&mut self, command: &Command) {
        if self.shell.flow == Flow::Next {
            self.shell.forget_unchecked_cd();
            let functions = command.is_conditional().then(|| self.shell.functions.clone());
            self.nested(|this| this.dispatch(command));
            // A function that is defined under a condition counts as possibly undefined, even if the condition
            // seems certain. It could otherwise hide a program of the same name from the policy.
            functions.inspect(|before| self.shell.functions.merge(before));
        }
    }

    fn dispatch(&mut self, command: &Command) {
        match command {
            Command::Simple { assignments, words, redirects } => {
                self.simple(assignments, words, redirects);
                self.exit_on_error();
            }
            Command::Sequence(commands) if commands.is_empty() => self.shell.set_status(Some(true)),
            Command::Sequence(commands) => commands.iter().for_each(|command| self.run(command)),
            Command::Chain(first, links) => self.chain(first, links),
            Command::Pipeline(stages) => self.pipeline(stages),
            Command::Background(job) => {
                let mark = self.disk.mark();
                self.in_context(|context| context.forks += 1, |this| this.subshell(|this| this.run(job)));
                // The commands after a background job may run before the job makes its changes.
                self.disk.doubt_since(mark);
                self.shell.set_status(Some(true));
            }
            Command::Not(inner) => {
                self.run_tested(inner);
                self.shell.forget_unchecked_cd();
                self.shell.status = self.shell.status.map(|success| !success);
            }
            Command::Subshell(body) => self.subshell(|this| this.run(body)),
            Command::Redirected(body, redirects) => self.with_redirects(redirects, |this| {
                this.flush_redirects();
                this.run(body);
            }),
            Command::If { condition, then, otherwise } => {
                self.run_tested(condition);
                self.branch(|this| this.run(then), |this| this.run(otherwise));
            }
            Command::While { condition, body, step } => self.while_loop(condition, body, step.as_ref()),
            Command::For { name, words, body, select } => self.for_loop(name, words, body, *select),
            Command::Case { word, arms } => self.case(word, arms),
            Command::Function { name, body } => {
                self.shell.functions.define(name, body, self.context.script.clone());
                self.shell.set_status(Some(true));
            }
            Command::Arithmetic(expression) => {
                let value = self.arithmetic(expression);
                self.shell.decide(value.map(|value| value != 0));
            }
            Command::Test { operator, operands } => self.extended_test(operator, operands),
        }
    }

    fn run_tested(&mut self, command: &Command) {
        let outer = mem::replace(&mut self.context.tested, true);
        self.run(command);
        self.context.tested = outer;
    }

    /// Applies `set -e`: the next command runs only if this one succeeded.
    fn exit_on_error(&mut self) {
        if self.shell.options.errexit && !self.context.tested && self.shell.flow == Flow::Next {
            self.shell.assume(true);
        }
    }

    /// Does `work` in a copy of the shell, and keeps only its status.
    fn subshell(&mut self, work: impl FnOnce(&mut Self)) {
        let (outer, escaped) = (self.shell.clone(), self.escaped.len());
        self.shell.exit_traps = Rc::default();
        self.shell.may_have_exited = false;
        let loops = mem::take(&mut self.context.loops);
        work(self);
        self.run_exit_traps();
        self.context.loops = loops;
        self.escaped.truncate(escaped);
        let inner = mem::replace(&mut self.shell, outer);
        self.shell.set_status(if inner.may_have_exited { None } else { inner.status });
    }

    /// Runs `work` in a subshell, and returns its output and the actions that it started.
    fn capture(&mut self, wanted: bool, work: impl FnOnce(&mut Self)) -> (Option<Vec<u8>>, Vec<usize>) {
        let (first, redirected) = (self.actions.len(), self.redirected.take());
        let outer = mem::replace(&mut self.output, Output::new(wanted));
        let unused = mem::take(&mut self.context.values_unused);
        self.subshell(work);
        self.context.values_unused = unused;
        self.redirected = redirected;
        (
            mem::replace(&mut self.output, outer).text,
            (first..self.actions.len()).rev().take(64).rev().collect(),
        )
    }

    fn pipeline(&mut self, stages: &[Command]) {
        let Some((last, earlier)) = stages.split_last() else { return };
        let last_consumer = stages.iter().rposition(|stage| self.may_act_on_input(stage)).unwrap_or(0);
        let mut outer = None;
        let mut all_succeed = true;
        self.context.forks += 1;
        for (index, stage) in earlier.iter().enumerate() {
            let (text, fed_by) =
                self.capture(self.output.wanted || index < last_consumer, |this| this.run_tested(stage));
            all_succeed &= self.shell.status == Some(true);
            let source = fed_by.last().map_or(Stdin::Inherited, |&action| Stdin::Pipe(action));
            let previous =
                mem::replace(&mut self.input, Input { source, text: text.map(Rc::from), read: 0, fed_by });
            outer.get_or_insert(previous);
        }
        if self.shell.options.lastpipe {
            self.run_tested(last)
        } else {
            self.subshell(|this| this.run_tested(last))
        }
        self.context.forks -= 1;
        if let Some(outer) = outer {
            self.input = outer;
        }
        if self.shell.options.pipefail && !all_succeed {
            self.shell.status = None;
        }
    }

    fn print(&mut self, text: Option<&[u8]>) {
        let fits = self.output.text.is_some()
            && !self.shell.past_exit
            && self.count_bytes(text.map_or(0, <[u8]>::len));
        match (&mut self.output.text, text) {
            (Some(output), Some(text)) if fits => output.extend(text),
            _ => self.output.text = None,
        }
    }
}
