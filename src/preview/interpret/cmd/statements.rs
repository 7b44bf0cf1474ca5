//! Simulates cmd's control flow: its lines, operators, `if`, `for`, `goto` and `call`.

use std::rc::Rc;

use super::builtins::{self, Arguments, HARMLESS, path_of};
use super::variables::{self, unmarked, unquoted};
use super::{Scope, start, start_program};
use crate::preview::disk::Kind;
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::streams::Input;
use crate::preview::interpret::windows::{Wildcards, child_path, has_wildcards, local_path, switch_name};
use crate::preview::interpret::{Interpreter, Status, control, record, restate, windows_lookup};
use crate::preview::{Arg, Stdin};
use crate::programs::windows::mounted;
use crate::shell::cmd::{self, Command, Operator};
use crate::shell::{ParseError, command_line};
use crate::text::matching::one_of;

/// The most jumps to an earlier line that are simulated in one batch file.
const MAX_JUMPS_BACK: usize = 32;

/// Each byte of a command that is parsed counts as this many bytes against the limit on expanded text.
const REPARSING_COST: usize = 16;

/// The number of extra variables that a `for /f` loop is assumed to set, such as `%b` and `%c` after `%a`.
const MAX_EXTRA_FIELDS: usize = 8;

/// Simulates the commands of one batch file or command line.
pub struct Cmd<'a> {
    pub interpreter: &'a mut Interpreter,
    pub scope: &'a Scope<'a>,
}

impl Cmd<'_> {
    /// Simulates `lines`, starting at index `next`.
    ///
    /// A `goto` sets the flow to `Flow::Break` with the index of its label's line. After a forward jump, the lines
    /// before the label are skipped. If only one branch of an `if` jumps, its state is kept in `pending_jumps`, and is
    /// merged in at the label.
    pub fn run_lines(&mut self, lines: &[&str], mut next: usize) {
        let (first_jump, mut jumps_back) = (self.interpreter.pending_jumps.len(), 0);
        while self.interpreter.limits.step() {
            match self.interpreter.shell.flow {
                Flow::Break(label) if label < next && jumps_back < MAX_JUMPS_BACK => {
                    (next, jumps_back) = (label, jumps_back + 1);
                }
                Flow::Break(label) if label < next => {
                    self.interpreter.shell.flow = Flow::Next;
                    self.interpreter.shell.forget_variables();
                }
                _ => {}
            }
            control::land_jumps(self.interpreter, first_jump, |flow| {
                if flow == Flow::Break(next) { Flow::Next } else { flow }
            });
            if next >= lines.len() {
                break;
            }
            next +=
                if self.interpreter.shell.flow == Flow::Next { self.run_first(&lines[next..]) } else { 1 };
        }
        control::land_jumps(self.interpreter, first_jump, |flow| {
            if matches!(flow, Flow::Break(_)) { Flow::Next } else { flow }
        });
    }

    /// Simulates the command that starts on the first of `lines`, and returns how many lines that command spans.
    fn run_first(&mut self, lines: &[&str]) -> usize {
        let mut text = String::new();
        for (index, line) in lines.iter().enumerate() {
            text += &variables::expand_percents(&mut self.interpreter.process(), self.scope, line);
            // A command that spans several lines is parsed again for each line, so that work counts against the limit.
            if !self.interpreter.limits.count_bytes(text.len() * REPARSING_COST) {
                break;
            }
            match cmd::parse(&text) {
                Ok(None) => {
                    text.push('\n');
                    continue;
                }
                Ok(Some(command)) => self.run(&command),
                Err(error) => self.interpreter.reject(&error),
            }
            return index + 1;
        }
        self.interpreter
            .reject(&ParseError::Syntax("a bracket is not closed, or the last line ends in `^`".into()));
        lines.len()
    }

    fn run(&mut self, command: &Command) {
        let scope = self.scope;
        if self.interpreter.shell.flow == Flow::Next {
            self.interpreter.shell.forget_unchecked_cd();
            self.interpreter.nested(|interpreter| Cmd { interpreter, scope }.dispatch(command));
        }
    }

    fn expand_late(&mut self, text: &str) -> String {
        variables::expand_late(&self.interpreter.process(), self.scope, text)
    }

    fn dispatch(&mut self, command: &Command) {
        match command {
            Command::Simple(text) => {
                let text = self.expand_late(text);
                self.simple(&text);
            }
            Command::Redirected(command, redirects) => {
                for redirect in redirects {
                    let target = variables::unquoted(&self.expand_late(&redirect.target));
                    restate::redirect_to(self.interpreter, &target, redirect.appends);
                }
                self.run(command);
                record::flush_redirects(self.interpreter);
            }
            Command::List(commands) => {
                commands.iter().for_each(|(operator, command)| self.joined(*operator, command))
            }
            Command::If { test, then, otherwise } => self.run_if(test, then, otherwise.as_deref()),
            Command::For { options, variable, set, body } => self.run_for(options, *variable, set, body),
        }
    }

    /// Simulates `command`, which follows `operator` in a list such as `a && b`.
    fn joined(&mut self, operator: Operator, command: &Command) {
        let scope = self.scope;
        let run = |interpreter: &mut Interpreter| Cmd { interpreter, scope }.run(command);
        match operator {
            Operator::Always => run(self.interpreter),
            Operator::OnSuccess => control::branch(self.interpreter, run, |_| {}),
            Operator::OnFailure => control::branch(self.interpreter, |_| {}, run),
            Operator::Pipe => {
                let fed_by = Vec::from_iter(self.interpreter.actions.len().checked_sub(1));
                let source = fed_by.last().map_or(Stdin::Inherited, |action| Stdin::Pipe(*action));
                let outer = std::mem::replace(
                    &mut self.interpreter.input,
                    Input { source, fed_by, ..Input::default() },
                );
                self.interpreter.subshell(run);
                self.interpreter.input = outer;
            }
        }
    }

    /// Simulates one builtin, batch file or program. The variables in `text` are already expanded.
    fn simple(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.interpreter.context.written = Some(variables::shown(text).into());
        if self.builtin(text) {
            return;
        }
        let mut argv: Vec<Arg> =
            command_line::split(text).iter().map(|word| variables::unmarked(word)).collect();
        let Some(program) = argv.first_mut() else { return };
        if crate::programs::windows::bare_name(&program.lossy().to_lowercase()) == "cmd" {
            let line = variables::unmarked(text.split_once(' ').map_or("", |(_, line)| line));
            return start(self.interpreter, argv.remove(0), &line);
        }
        // cmd prefers a batch file in the current folder to a program on the `PATH`, so `build` may mean `build.bat`.
        let named = local_path(program);
        let mut scripts =
            [".bat", ".cmd"].into_iter().map(|ending| Arg::join([&named, &Arg::new(ending)], b""));
        if let Some(script) =
            scripts.find(|script| windows_lookup::kind_at(&mut self.interpreter.process(), script).is_some())
        {
            *program = script;
        }
        start_program(self.interpreter, argv);
    }

    /// Simulates `text` if it is one of cmd's builtins, and returns whether it is one.
    pub fn builtin(&mut self, text: &str) -> bool {
        let length = text.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (name, rest) = (text[..length].to_ascii_lowercase(), &text[length..]);
        // A bare drive such as `D:` changes to that drive.
        if text.len() == 2 && mounted(text).is_some() {
            windows_lookup::change_folder(&mut self.interpreter.process(), &path_of(text));
            return true;
        }
        // `cd`, `echo` and `goto` need no space after their names, as in `cd..`, `echo.` and `goto:eof`.
        let needs_no_space = one_of(&name, "cd echo goto") && rest.starts_with(['.', ':', '\\', '(']);
        if !(rest.is_empty() || needs_no_space || rest.starts_with([' ', '\t', '/', '"', ',', ';', '='])) {
            return false;
        }
        let arguments = Arguments::read(rest);
        match name.as_str() {
            _ if arguments.has("?") || one_of(&name, HARMLESS) => restate::as_harmless(self.interpreter),
            "echo" => {
                restate::as_program(self.interpreter, "echo", [unmarked(rest.get(1..).unwrap_or_default())])
            }
            "set" => builtins::set(self.interpreter, rest.trim_start()),
            "goto" => self.go_to(rest.trim()),
            "call" => self.call(rest),
            "start" => self.start(rest),
            "exit" if arguments.has("b") && self.interpreter.shell.may_return => {
                self.interpreter.shell.flow = Flow::Return
            }
            "exit" => self.interpreter.shell.flow = Flow::Exit,
            "shift" => {
                let arguments = Rc::make_mut(&mut self.interpreter.shell.arguments);
                arguments.drain(arguments.len().min(1)..arguments.len().min(2));
            }
            "cd" | "chdir" | "pushd" | "popd" => builtins::change_folder(self.interpreter, &name, &arguments),
            _ => return builtins::file_command(self.interpreter, &name, &arguments),
        }
        true
    }

    /// Simulates `start ["TITLE"] [SWITCHES…] COMMAND`.
    fn start(&mut self, text: &str) {
        let mut words = cmd::split(text).into_iter().peekable();
        words.next_if(|title| title.starts_with('"'));
        let mut folder = None;
        while let Some(switch) = words.peek().and_then(|word| switch_name(&Arg::new(word))) {
            words.next();
            folder = if switch == "d" { words.next().map(path_of) } else { folder };
        }
        let Some(first) = words.next() else { return restate::as_harmless(self.interpreter) };
        // `first` is a slice of `text`, and the command is the rest of `text` from there, as it was written.
        let command = &text[first.as_ptr() as usize - text.as_ptr() as usize..];
        let scope = self.scope;
        self.interpreter.subshell(|interpreter| {
            folder.inspect(|folder| windows_lookup::change_folder(&mut interpreter.process(), folder));
            Cmd { interpreter, scope }.run(&cmd::Command::Simple(command.to_owned()));
        });
    }

    pub fn run_if(&mut self, test: &[String], then: &Command, otherwise: Option<&Command>) {
        let has = |flag: &str| test.iter().take(2).any(|word| word == flag);
        let words: Vec<String> =
            test.iter().skip_while(|it| *it == "/i" || *it == "not").map(|it| self.expand_late(it)).collect();
        self.interpreter.shell.is_status_definite = true;
        self.interpreter.shell.status =
            self.evaluate_test(&words, has("/i")).map(|holds| holds != has("not"));
        let scope = self.scope;
        control::branch(
            self.interpreter,
            |interpreter| Cmd { interpreter, scope }.run(then),
            |interpreter| {
                otherwise
                    .into_iter()
                    .for_each(|otherwise| Cmd { interpreter: &mut *interpreter, scope }.run(otherwise))
            },
        );
    }

    /// Evaluates the condition of an `if`, without its `/i` and `not`. Returns `None` if the result is unknown.
    fn evaluate_test(&mut self, words: &[String], ignores_case: bool) -> Status {
        match words {
            [test, path] if test.eq_ignore_ascii_case("exist") => {
                self.interpreter.shell.is_status_definite = false;
                let found = builtins::paths(&mut self.interpreter.process(), path).into_iter().next()?;
                windows_lookup::exists(&mut self.interpreter.process(), &found)
            }
            [test, name] if test.eq_ignore_ascii_case("defined") => {
                windows_lookup::variable(&self.interpreter.process(), name)
                    .map_or(Some(false), |value| value.known.then_some(true))
            }
            [left, operator, right] => {
                let [left, right] = [left, right].map(|side| unmarked(side));
                let (left, right) = (left.value()?, right.value()?);
                let is_equal = if ignores_case { left.eq_ignore_ascii_case(right) } else { left == right };
                match operator.to_lowercase().as_str() {
                    "==" | "equ" => Some(is_equal),
                    "neq" => Some(!is_equal),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub fn run_for(&mut self, options: &[String], variable: char, set: &str, body: &Command) {
        let set = self.expand_late(set);
        let items = self.items_of(options, &set);
        for (round, item) in items.into_iter().enumerate() {
            let is_cut_short = !control::has_time_for(&mut self.interpreter.disk.budget, round);
            let item = if is_cut_short { Arg::unknown(variable.to_string()) } else { item };
            let mut scope = self.scope.clone();
            // `for /f` puts the further fields of a line into the next letters of the alphabet: `%b`, `%c` and so on
            // after `%a`.
            let later = (variable..)
                .skip(1)
                .take(MAX_EXTRA_FIELDS)
                .filter(|_| !item.known)
                .map(|letter| (letter, item.clone()));
            scope.loops.extend(later.chain([(variable, item.clone())]));
            let run = |interpreter: &mut Interpreter| Cmd { interpreter, scope: &scope }.run(body);
            if item.known {
                run(self.interpreter)
            } else {
                control::any_number_of_times(self.interpreter, run)
            }
            if is_cut_short
                || self.interpreter.shell.flow != Flow::Next
                || self.interpreter.limits.is_halted()
            {
                break;
            }
        }
    }

    /// Returns the items that a `for` loop iterates over. For `for /f` and `for /l`, the result is one unknown item.
    fn items_of(&mut self, options: &[String], set: &str) -> Vec<Arg> {
        let has = |switch: &str| options.iter().any(|option| option.eq_ignore_ascii_case(switch));
        if has("/f") || has("/l") {
            let command =
                set.trim().strip_prefix(['\'', '`']).and_then(|rest| rest.strip_suffix(['\'', '`']));
            let scope = Scope { batch: &[], loops: Vec::new() };
            command.inspect(|line| {
                self.interpreter
                    .subshell(|interpreter| Cmd { interpreter, scope: &scope }.run_lines(&[line], 0))
            });
            return vec![Arg::unknown("item")];
        }
        let root =
            options.iter().find(|option| !option.starts_with('/')).map(|root| local_path(&unquoted(root)));
        let mut items = Vec::new();
        for word in cmd::split(set) {
            let path = local_path(&unquoted(word));
            if !has("/r") && !has_wildcards(&path) {
                items.push(unmarked(word));
                continue;
            }
            let path = root.as_ref().map_or(path.clone(), |root| child_path(root, &path));
            let wanted = if has("/d") { Kind::Folder } else { Kind::File };
            let found = windows_lookup::matching_paths(
                &mut self.interpreter.process(),
                &path,
                Wildcards { shows_hidden: true, recurses: has("/r"), has_sets: false },
            );
            items.extend(found.into_iter().filter(|path| {
                !path.known || windows_lookup::kind_at(&mut self.interpreter.process(), path) == Some(wanted)
            }));
        }
        items
    }

    /// Returns the index of the line of the batch file that defines `label`.
    fn label_line(&self, label: &str) -> Option<usize> {
        let names = |line: &&str| {
            let name = line.trim_start().strip_prefix(':').and_then(|rest| rest.split_whitespace().next());
            name.is_some_and(|name| name.eq_ignore_ascii_case(label.trim_start_matches(':')))
        };
        self.scope.batch.iter().position(names)
    }

    /// Simulates `goto`. If the label is not found, the simulation continues with the next line, so that the policy
    /// judges all later lines.
    pub fn go_to(&mut self, label: &str) {
        if let Some(line) = self.label_line(label) {
            self.interpreter.shell.flow = Flow::Break(line);
        } else if label.eq_ignore_ascii_case(":eof") && self.interpreter.shell.may_return {
            self.interpreter.shell.flow = Flow::Return;
        }
    }

    /// Simulates `call :label ARGUMENTS…` or `call COMMAND`.
    pub fn call(&mut self, command: &str) {
        let words = cmd::split(command);
        let (scope, outer) =
            (Scope { loops: Vec::new(), ..*self.scope }, self.interpreter.shell.arguments.clone());
        let Some(line) =
            words.first().filter(|label| label.starts_with(':')).and_then(|label| self.label_line(label))
        else {
            return self.run(&Command::Simple(command.trim().to_owned()));
        };
        let given = words[1..].iter().map(|word| unmarked(word));
        self.interpreter.shell.arguments = Rc::new(outer.iter().take(1).cloned().chain(given).collect());
        control::until_return(self.interpreter, |interpreter| {
            Cmd { interpreter, scope: &scope }.run_lines(scope.batch, line)
        });
        self.interpreter.shell.arguments = outer;
    }
}
