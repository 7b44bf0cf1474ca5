//! Simple commands: from words to a function, a builtin, a wrapper or a program.

use std::mem;

use super::flow::Flow;
use super::script_files::STEPS_PER_WRITER;
use super::{Interpreter, Status};
use crate::preview::disk::Place;
use crate::preview::tools::{self, Tool};
use crate::preview::{Action, Arg, Stdin};
use crate::programs::{self, shells, windows};
use crate::shell::{Assignment, Command, Part, Redirect, RedirectKind, Word, literal};

/// These variables decide which program a name stands for, or make a known program start or write more.
const PROGRAM_VARIABLES: &str = "PATH LD_PRELOAD DYLD_INSERT_LIBRARIES BASH_ENV GIT_EXTERNAL_DIFF GIT_TRACE \
    GIT_CONFIG_COUNT GIT_SSH_COMMAND LESSOPEN RIPGREP_CONFIG_PATH TAR_OPTIONS SSLKEYLOGFILE";

/// The name that a command's first word spells out, if it does.
fn written_name(words: &[Word]) -> Option<Arg> {
    literal(words.first()?).map(Arg::new)
}

impl Interpreter {
    pub(super) fn simple(&mut self, assignments: &[Assignment], words: &[Word], redirects: &[Redirect]) {
        let name = written_name(words);
        let substitutions = self.substitutions;
        let is_plain = |name: &Arg| name.text != "printf" && self.only_reads(name);
        let wanted = self.output.wanted || !name.as_ref().is_some_and(is_plain);
        let outer_has_failed_glob = mem::take(&mut self.has_failed_glob);
        let argv = match name.as_ref().map(Arg::name) {
            Some("export" | "declare" | "typeset" | "local" | "readonly") => self.declaration(words),
            _ => self.expand_words(words, wanted),
        };
        let has_failed_glob = mem::replace(&mut self.has_failed_glob, outer_has_failed_glob);
        if self.halted || self.shell.flow != Flow::Next {
            return;
        }
        if has_failed_glob {
            // The user's `.zshrc` may have switched `nomatch` off, so the command is listed all the same.
            self.maybe(|this| this.expanded(assignments, argv, redirects, substitutions));
            return self.shell.set_status(None);
        }
        self.expanded(assignments, argv, redirects, substitutions);
    }

    /// Follows a simple command whose words have been expanded. `substitutions` is how many `$(…)` had run before
    /// that.
    fn expanded(
        &mut self,
        assignments: &[Assignment],
        argv: Vec<Arg>,
        redirects: &[Redirect],
        substitutions: usize,
    ) {
        if argv.is_empty() {
            assignments.iter().for_each(|assignment| self.assign(assignment));
            let status = if self.substitutions == substitutions { Some(true) } else { self.shell.status };
            self.shell.set_status(status);
            return self.with_redirects(redirects, |this| {
                // `$(<file)` prints the file.
                if redirects.iter().any(|redirect| redirect.kind == RedirectKind::Read) {
                    let text = this.input.take();
                    this.print(text.as_deref());
                }
            });
        }
        let keeps_redirects = matches!(&argv[..], [exec] if exec.text == "exec");
        self.with_redirects(redirects, |this| {
            let hidden: Vec<_> =
                assignments.iter().map(|set| (&set.name, this.shell.variable(&set.name))).collect();
            for assignment in assignments {
                this.assign(assignment);
                this.shell.export(&assignment.name);
            }
            this.call(argv);
            hidden.into_iter().for_each(|(name, variable)| this.shell.put(name, variable));
        });
        if keeps_redirects {
            (self.input.text, self.output.text) = (None, None);
        }
    }

    /// Expands the words of a builtin such as `export`. In `export a=$b` the value is not split, just as in a
    /// plain assignment.
    fn declaration(&mut self, words: &[Word]) -> Vec<Arg> {
        let mut argv = Vec::new();
        for word in words {
            match Assignment::from_word(word) {
                Some(Assignment { name, value, append, .. }) => {
                    let mut arg = Arg::new(name + if append { "+=" } else { "=" });
                    if let [Part::Array(items)] = &value[..] {
                        let items = self.expand_words(items, true);
                        arg.push(&Arg::new(format!("({})", self.arrays.len())));
                        self.arrays.push(items);
                    } else {
                        arg.push(&self.expand_unsplit(&value, true).arg);
                    }
                    argv.push(arg);
                }
                None => argv.extend(self.expand_words(std::slice::from_ref(word), true)),
            }
        }
        argv
    }

    fn only_reads(&self, program: &Arg) -> bool {
        !self.shell.functions.may_define(program) && tools::only_reads(program.name())
    }

    /// Whether what a stage of a pipeline reads may decide what changes.
    pub(super) fn may_act_on_input(&self, stage: &Command) -> bool {
        let Command::Simple { words, .. } = stage else { return true };
        let Some(name) = written_name(words) else { return true };
        if name.name() == "xargs" {
            let args = words.iter().map(|word| literal(word).map_or(Arg::unknown("$"), Arg::new));
            return self.xargs_may_change_files(&args.collect::<Vec<_>>());
        }
        self.shell.functions.may_define(&name) || self.runs_commands(name.name())
    }

    fn runs_commands(&self, name: &str) -> bool {
        programs::find(name).wraps.is_some()
            || shells::is_like_bash(name)
            || windows::is_shell_or_copier(name)
            || ["xargs", "parallel", "find"].contains(&name)
    }

    /// Whether the arguments given to a program would show in the predicted changes.
    pub(super) fn may_change_files(&self, argv: &[Arg]) -> bool {
        argv.first()
            .is_some_and(|program| self.runs_commands(program.name()) || tools::changes_operands(argv))
    }

    pub(super) fn call_builtin_or_program(&mut self, argv: Vec<Arg>) {
        if let Some(argv) = self.builtin(argv) {
            self.start_program(argv);
        }
    }

    pub(super) fn start_program(&mut self, argv: Vec<Arg>) {
        let Some(program) = argv.first() else { return };
        let name = program.name().to_owned();
        self.count_bytes(argv.len() * 16);
        self.nested(|this| match name.as_str() {
            "find" | "gfind" => this.find(argv),
            "xargs" => this.xargs(argv),
            "parallel" => this.parallel(argv),
            "git" => this.start_git(argv),
            "guard" => this.start_guard(argv),
            "test" | "[" if tools::is_system_program(&argv[0]) => this.test(argv),
            _ if shells::is_like_bash(&name) => this.start_shell(argv),
            _ if windows::is_shell_or_copier(&name.to_lowercase()) => this.start_windows_tool(argv),
            _ if programs::find(&name).wraps.is_some() => this.start_wrapper(argv),
            _ => {
                let runner = this.actions.len();
                if let Some(argv) = this.start_script(argv) {
                    this.start_tool(&name, argv);
                    this.read_code(runner);
                }
            }
        });
    }

    pub(super) fn start_tool(&mut self, name: &str, argv: Vec<Arg>) {
        let Some(model) = tools::model_of(&argv[0]) else { return self.start_unknown(argv) };
        let mut action = self.start_action(argv);
        let args = mem::take(&mut action.argv);
        action.is_modelled = true;
        let status = self.use_tool(&mut action, name, |tool| {
            tool.output = None;
            model(tool, &args[1..]);
        });
        action.is_modelled &= !self.shell.has_changed(PROGRAM_VARIABLES, &self.initial_shell);
        self.actions.push(Action { argv: args, ..action });
        self.shell.set_status(status);
    }

    /// Lets `work` change the disk on behalf of `action`.
    pub(super) fn use_tool(
        &mut self,
        action: &mut Action,
        name: &str,
        work: impl FnOnce(&mut Tool<'_>),
    ) -> Status {
        let (live, unknowns) = (self.sees_disk() && !self.is_ruled_out(), action.unknown.len());
        let mut tool = Tool {
            name,
            live,
            cwd: self.shell.cwd().map(Into::into),
            disk: &mut self.disk,
            action,
            variable: &|name| self.shell.get(name),
            input: self.input.rest(),
            reads_input: false,
            looks: 0,
            wants_output: self.output.wanted,
            output: Some(Vec::new()),
            status: Some(true),
        };
        work(&mut tool);
        let Tool { output, status, reads_input, .. } = tool;
        if self.context.script.is_some() && !action.changes.is_empty() {
            self.steps += STEPS_PER_WRITER;
        }
        if reads_input {
            self.input.take();
        }
        if live && (!action.is_modelled || action.unknown.len() > unknowns) {
            self.disk.doubt();
        }
        self.print(output.as_deref());
        if live { status } else { None }
    }

    /// A new action in the current context, which takes over the effects of pending redirects.
    pub(super) fn start_action(&mut self, argv: Vec<Arg>) -> Action {
        /// The longest input that is copied into an action. A loop that reads a longer heredoc would copy it into
        /// every one of its actions.
        const MAX_REPEATED: usize = 4096;
        let stdin = match &self.input.source {
            Stdin::Text(text) if self.input.read > 0 && text.len() > MAX_REPEATED => Stdin::Inherited,
            source => source.clone(),
        };
        if let Stdin::Text(text) = &stdin {
            self.count_bytes(text.len());
        }
        Action {
            argv,
            wrappers: self.context.wrappers.clone(),
            remote: self.context.remote.clone(),
            cwd: self.shell.cwd().map(Into::into),
            stdin,
            is_modelled: false,
            is_ruled_out: self.is_ruled_out(),
            has_no_input: self.context.has_no_input,
            is_substituted: self.context.is_substituted,
            runner: self.context.runner,
            script: self.context.script.clone(),
            ..self.redirected.take().unwrap_or_default()
        }
    }

    /// Records a program about which nothing is known.
    pub(super) fn finish_unknown(&mut self, action: Action) {
        self.actions.push(action);
        self.forget_outcome();
    }

    /// Notes that an unknown program has run, so that the disk, the output and the status could be anything.
    pub(super) fn forget_outcome(&mut self) {
        if self.sees_disk() && !self.is_ruled_out() {
            self.disk.doubt();
        }
        self.output.text = None;
        self.shell.set_status(None);
    }

    /// Records something that changes no files.
    pub(super) fn record(&mut self, argv: Vec<Arg>) {
        let action = self.start_action(argv);
        self.actions.push(Action { is_modelled: true, ..action });
    }

    pub(super) fn locate(&mut self, path: &Arg, follow: bool) -> Option<Place> {
        let name = path.value()?;
        if !self.sees_disk() {
            return None;
        }
        self.disk.locate(self.shell.cwd(), name, follow)
    }
}
