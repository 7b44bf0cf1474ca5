//! Text that becomes commands: `sh -c`, a shell's input, `eval`, `source` and traps.

use std::mem;
use std::rc::Rc;

use super::Interpreter;
use super::flow::Flow;
use super::state::Shell;
use crate::preview::{Arg, Stdin};
use crate::programs;
use crate::shell;

impl Interpreter {
    pub(super) fn start_shell(&mut self, argv: Vec<Arg>) {
        self.subshell(|this| {
            this.shell.start(vec![argv[0].clone()]);
            let operands = this.set_switches(&argv[1..]);
            let flags = argv[1..argv.len() - operands.len()].iter().map(Arg::bytes);
            let letters: Vec<_> =
                flags.filter(|flag| flag.starts_with(b"-") && !flag.starts_with(b"--")).flatten().collect();
            let mut file = None;
            let (script, arguments) = match operands {
                _ if letters.contains(&&b'n')
                    || argv.iter().any(|arg| arg.text == "--version") && operands.is_empty() =>
                {
                    this.print(None);
                    this.shell.set_status(None);
                    return this.record(argv);
                }
                // When a shell is really starting, its script is not followed. The supervisor sees each of its
                // programs as that starts.
                _ if this.context.diskless && this.context.remote.is_none() => (None, Vec::new()),
                [script] if letters.contains(&&b'c') => (Some(script.clone()), vec![argv[0].clone()]),
                [script, arguments @ ..] if letters.contains(&&b'c') => {
                    (Some(script.clone()), arguments.to_vec())
                }
                [script, ..] if !letters.contains(&&b's') => {
                    file = Some(script.clone());
                    (this.open(script).take().map(Arg::new), operands.to_vec())
                }
                _ => {
                    file = this.input_file();
                    (this.take_script(), argv.iter().take(1).chain(operands).cloned().collect())
                }
            };
            this.shell.arguments = Rc::new(arguments);
            match file.filter(|_| script.is_none()).and_then(|file| this.read_script(&file)) {
                Some(script) => this.run_shell_script(argv, &script),
                None => this.run_script(argv, script),
            }
        });
    }

    /// Follows a guard that the command starts. That guard is an action of its own, and so is what it runs.
    pub(super) fn start_guard(&mut self, argv: Vec<Arg>) {
        let options = programs::find("guard").read(&argv[1..]);
        let script = match (options.value("c"), &options.operands[..]) {
            (Some(script), _) => Some(script.clone()),
            (None, [exec, words @ ..]) if exec.text == "exec" && !options.has("dry-run") => {
                Some(Arg::join(words, b" "))
            }
            _ => None,
        };
        let action = self.start_action(argv);
        self.finish_unknown(action);
        if let Some(script) = script {
            self.start_shell(vec![Arg::new("bash"), Arg::new("-c"), script]);
        }
    }

    /// The file that is the input, as in `sh < FILE` and `cat FILE | sh`.
    fn input_file(&self) -> Option<Arg> {
        match &self.input.source {
            Stdin::File(path) => Some(Arg::new(path.as_os_str().as_encoded_bytes())),
            Stdin::Pipe(source) => match &self.actions.get(*source)?.argv[..] {
                [cat, file] if cat.name() == "cat" => Some(file.clone()),
                _ => None,
            },
            Stdin::Inherited | Stdin::Text(_) => None,
        }
    }

    /// Takes the input as the text of a script, as far as it is known.
    pub(super) fn take_script(&mut self) -> Option<Arg> {
        match (self.input.take(), &self.input.source) {
            (Some(text), _) => Some(Arg::new(text)),
            (None, Stdin::Text(text)) => Some(self.input.unknown(text)),
            _ => None,
        }
    }

    /// Follows the script that `argv` runs. Unless all of it is known, `argv` stays an action too.
    pub(super) fn run_script(&mut self, argv: Vec<Arg>, script: Option<Arg>) {
        let name = argv[0].name().to_owned();
        let is_known = script.as_ref().is_some_and(|script| script.known);
        if !is_known {
            let action = self.start_action(argv.clone());
            self.finish_unknown(action);
        }
        self.flush_redirects();
        let first = self.actions.len();
        // Unknown parts stand as they were written, so a script that is known in part can still be parsed and
        // followed.
        let has_outline = |script: &Arg| {
            !matches!(script.bytes().trim_ascii_start().first(), Some(b'$' | b'`'))
                && shell::parse(script.bytes()).is_ok()
        };
        if let Some(script) = script.filter(|script| script.known || has_outline(script)) {
            // The shell has read its script from the input, so none is left for the script's commands.
            let input = self.input.rest().is_some_and(<[u8]>::is_empty).then(|| mem::take(&mut self.input));
            self.shell.open_ended |= !is_known;
            self.in_context(
                |context| context.wrappers.push(name),
                |this| {
                    this.nested(|this| this.run_text(script.bytes()));
                },
            );
            self.input = input.unwrap_or_else(|| mem::take(&mut self.input));
        }
        if !is_known {
            self.shell.forget_variables();
            self.shell.set_status(None);
        } else if self.actions.len() == first {
            self.record(argv);
        }
    }

    pub(super) fn eval(&mut self, argv: Vec<Arg>) {
        let args = argv[1..].iter().skip_while(|arg| arg.text == "--");
        let script = Arg::join(args, b" ");
        self.run_script(argv, Some(script));
    }

    pub(super) fn source(&mut self, argv: Vec<Arg>) {
        let script = if let [_, file] = &argv[..] { self.open(file).take().map(Arg::new) } else { None };
        match argv.get(1).filter(|_| script.is_none()).and_then(|file| self.read_sourced(file)) {
            Some((path, command)) => self.source_script(argv, &path, &command),
            None => self.until_return(|this| this.run_script(argv, script)),
        }
    }

    pub(super) fn trap(&mut self, args: &[Arg]) {
        let args = if args.first().is_some_and(|first| first.text == "--") { &args[1..] } else { args };
        let [script, signals @ ..] = args else { return self.print(None) };
        if script.bytes().starts_with(b"-") || signals.is_empty() {
            return;
        }
        if signals.iter().any(|signal| signal.text == "0" || signal.text.eq_ignore_ascii_case("exit")) {
            // A trap that is later replaced would still have run after an early exit.
            Rc::make_mut(&mut self.shell.exit_traps).push(script.clone());
        } else {
            let shell = self.shell.clone();
            self.perhaps(|this| {
                this.run_script(vec![Arg::new("trap"), script.clone()], Some(script.clone()))
            });
            self.shell = shell;
        }
    }

    /// Follows the exit traps that only `dropped` has, since that state is followed no further.
    pub(super) fn run_exit_traps_of(&mut self, mut dropped: Shell) {
        Rc::make_mut(&mut dropped.exit_traps).retain(|trap| !self.shell.exit_traps.contains(trap));
        if dropped.exit_traps.is_empty() {
            return;
        }
        // A shell that has not exited yet may still assign anything before its traps run.
        if dropped.flow != Flow::Exit {
            dropped.forget_variables();
        }
        let kept = mem::replace(&mut self.shell, dropped);
        self.perhaps(Self::run_exit_traps);
        self.shell = kept;
    }

    pub(super) fn run_exit_traps(&mut self) {
        for script in mem::take(&mut self.shell.exit_traps).iter() {
            self.shell.flow = Flow::Next;
            self.run_script(vec![Arg::new("trap"), script.clone()], Some(script.clone()));
            self.shell.status = None;
        }
    }
}
