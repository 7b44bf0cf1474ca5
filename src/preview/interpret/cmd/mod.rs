//! Follows cmd.exe's command lines and batch files.

mod builtins;
mod control;
mod variables;

use std::rc::Rc;

use super::flow::Flow;
use super::{Input, Interpreter};
use crate::preview::{Arg, Stdin};
use crate::shell::cmd::{self, Command, Joint};
use crate::shell::{ParseError, command_line};

/// The most jumps to an earlier line that are followed in one batch file.
const MAX_JUMPS_BACK: usize = 32;

/// The interpreter while it follows cmd, with what the commands of one file or command line can refer to.
struct Cmd<'a> {
    host: &'a mut Interpreter,
    scope: &'a Scope<'a>,
}

#[derive(Clone, Default)]
struct Scope<'a> {
    /// The lines of the batch file. The list is empty for a command line.
    batch: &'a [&'a str],
    /// The variables of the `for` loops around the command.
    loops: Vec<(char, Arg)>,
}

impl Interpreter {
    /// Follows a command line as it would be typed into cmd.
    pub(super) fn run_cmd_text(&mut self, text: &str) {
        self.context.is_windows_program = true;
        let lines: Vec<&str> = text.lines().collect();
        Cmd { host: self, scope: &Scope::default() }.run_lines(&lines, 0);
    }

    /// Follows `cmd /c …`. `line` is all of its command line after its name.
    pub(super) fn start_cmd(&mut self, program: Arg, line: &Arg) {
        let text = line.lossy();
        let switches = text.to_ascii_lowercase();
        let start = ["/c", "/k", "/r"].iter().filter_map(|switch| switches.find(switch)).min();
        let command = start
            .map(|start| without_outer_quotes(text[start + 2..].trim(), switches[..start].contains("/s")));
        if command.is_none() || !line.known {
            self.start_unknown(vec![program, line.clone()]);
        }
        let Some(command) =
            command.or_else(|| Some(String::from_utf8_lossy(&self.input.take()?).into_owned()))
        else {
            return;
        };
        self.flush_redirects();
        let command = variables::with_origin(&command, line);
        self.in_context(
            |context| context.wrappers.push("cmd".into()),
            |this| this.subshell(|this| this.nested(|this| this.run_cmd_text(&command))),
        );
    }

    /// Follows the batch file that `argv` names.
    pub(super) fn start_batch_file(&mut self, argv: Vec<Arg>) {
        let Some(script) = self.read_script(&argv[0]) else { return self.start_unknown(argv) };
        let lines: Vec<&str> = script.text.lines().collect();
        let scope = Scope { batch: &lines, loops: Vec::new() };
        self.subshell(|this| {
            this.shell.arguments = Rc::new(argv.clone());
            this.within_script(argv, &script.path, |host| {
                host.context.is_windows_program = true;
                host.perhaps(|host| {
                    host.until_return(|host| Cmd { host, scope: &scope }.run_lines(&lines, 0))
                });
            });
        });
    }
}

/// Removes the first and the last quote of what follows `/c`, as cmd does, unless they enclose only a program's
/// name.
fn without_outer_quotes(command: &str, always: bool) -> String {
    let Some((inside, after)) = command.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')) else {
        return command.to_owned();
    };
    let is_program = !inside.contains(['"', '&', '<', '>', '(', ')', '@', '^', '|'])
        && inside.get(1..3) == Some(":\\")
        && [".exe", ".bat", ".cmd"].iter().any(|ending| inside.to_lowercase().ends_with(ending));
    if is_program && !always { command.to_owned() } else { format!("{inside}{after}") }
}

impl Cmd<'_> {
    /// Runs `lines` from the one at `next`.
    ///
    /// A `goto` sets the flow to `Break` with the number of its label's line. The state then passes over the lines
    /// up to there, beside the states of the branches that did not jump.
    fn run_lines(&mut self, lines: &[&str], mut next: usize) {
        let (first_escape, mut jumps_back) = (self.host.escaped.len(), 0);
        while self.host.step() {
            match self.host.shell.flow {
                Flow::Break(label) if label < next && jumps_back < MAX_JUMPS_BACK => {
                    (next, jumps_back) = (label, jumps_back + 1);
                }
                Flow::Break(label) if label < next => {
                    self.host.shell.flow = Flow::Next;
                    self.host.shell.forget_variables();
                }
                _ => {}
            }
            self.host.land(first_escape, |flow| if flow == Flow::Break(next) { Flow::Next } else { flow });
            if next >= lines.len() {
                break;
            }
            next += if self.host.shell.flow == Flow::Next { self.run_first(&lines[next..]) } else { 1 };
        }
        self.host.land(first_escape, |flow| if matches!(flow, Flow::Break(_)) { Flow::Next } else { flow });
    }

    /// Runs the command that starts on the first of `lines`, and returns how many lines it has.
    fn run_first(&mut self, lines: &[&str]) -> usize {
        let mut text = String::new();
        for (index, line) in lines.iter().enumerate() {
            text += &self.expand_percents(line);
            // Each further line makes all the text be parsed again, so that work counts against the limit.
            if !self.host.count_bytes(text.len() * 16) {
                break;
            }
            match cmd::parse(&text) {
                Ok(None) => {
                    text.push('\n');
                    continue;
                }
                Ok(Some(command)) => self.run(&command),
                Err(error) => self.host.reject(&error),
            }
            return index + 1;
        }
        self.host.reject(&ParseError::Syntax("a bracket is not closed, or the last line ends in `^`".into()));
        lines.len()
    }

    fn run(&mut self, command: &Command) {
        let scope = self.scope;
        if self.host.shell.flow == Flow::Next {
            self.host.shell.forget_unchecked_cd();
            self.host.nested(|host| Cmd { host, scope }.dispatch(command));
        }
    }

    fn dispatch(&mut self, command: &Command) {
        match command {
            Command::Simple(text) => self.simple(&self.expand_late(text)),
            Command::Redirected(command, redirects) => {
                for redirect in redirects {
                    let target = variables::value(&self.expand_late(&redirect.target));
                    self.host.redirect_to(&target, redirect.appends);
                }
                self.run(command);
                self.host.flush_redirects();
            }
            Command::List(commands) => {
                commands.iter().for_each(|(joint, command)| self.joined(*joint, command))
            }
            Command::If { test, then, otherwise } => self.run_if(test, then, otherwise.as_deref()),
            Command::For { options, variable, set, body } => self.run_for(options, *variable, set, body),
        }
    }

    fn joined(&mut self, joint: Joint, command: &Command) {
        let scope = self.scope;
        let run = |host: &mut Interpreter| Cmd { host, scope }.run(command);
        match joint {
            Joint::Always => run(self.host),
            Joint::OnSuccess => self.host.branch(run, |_| {}),
            Joint::OnFailure => self.host.branch(|_| {}, run),
            Joint::Pipe => {
                let fed_by = Vec::from_iter(self.host.actions.len().checked_sub(1));
                let source = fed_by.last().map_or(Stdin::Inherited, |action| Stdin::Pipe(*action));
                let outer =
                    std::mem::replace(&mut self.host.input, Input { source, fed_by, ..Input::default() });
                self.host.subshell(run);
                self.host.input = outer;
            }
        }
    }

    fn simple(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.host.context.written = Some(variables::shown(text).into());
        if self.builtin(text) {
            return;
        }
        let mut argv: Vec<Arg> =
            command_line::split(text).iter().map(|word| variables::origin_of(word)).collect();
        let Some(program) = argv.first_mut() else { return };
        if crate::programs::windows::bare_name(&program.lossy().to_lowercase()) == "cmd" {
            let line = variables::origin_of(text.split_once(' ').map_or("", |(_, line)| line));
            return self.host.start_cmd(argv.remove(0), &line);
        }
        // cmd looks in the current folder first, and tries these extensions.
        let named = super::windows::local_path(program);
        let mut scripts =
            [".bat", ".cmd"].into_iter().map(|ending| Arg::join([&named, &Arg::new(ending)], b""));
        if let Some(script) = scripts.find(|script| self.host.kind_at(script).is_some()) {
            *program = script;
        }
        self.host.start_windows_program(argv);
    }
}
