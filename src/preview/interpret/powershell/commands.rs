//! Pipelines, and the way from a command's name to a function, a cmdlet, a script or a program.

use std::mem;
use std::rc::Rc;

use super::binding::{Bound, Given, Invocation};
use super::cmdlets::{self, Cmdlet};
use super::{PowerShell, Value};
use crate::preview::interpret::Input;
use crate::preview::interpret::windows::{Wildcards, local_path};
use crate::preview::{Arg, Stdin};
use crate::programs::windows::bare_name;
use crate::shell::command_line;
use crate::shell::powershell::{Argument, Expression, Stage, StageKind};
use crate::text::matching::one_of;

/// The names that are aliases of cmdlets on Windows, and programs on other systems.
const UNIX_PROGRAMS: &str = "rm rmdir mkdir cp mv ls cat ps kill sleep sort tee diff curl wget sc";
/// An unknown value keeps its links to this many of the actions that it comes from.
const MAX_SOURCES: usize = 64;

/// Whether what a stage gets from the pipeline may decide what changes.
fn may_act_on_input(stage: &Stage) -> bool {
    let StageKind::Command { name: Expression::Word(name), .. } = &stage.kind else { return true };
    !matches!(&name[..], [Expression::Text(name)] if cmdlets::only_passes_on(&name.to_lowercase()))
}

impl PowerShell<'_> {
    pub(super) fn pipeline(&mut self, stages: &[Stage]) -> Value {
        let (is_wanted, mut value) = (self.host.output.wanted, None);
        let last_consumer = stages.iter().rposition(may_act_on_input).unwrap_or(0);
        for (index, stage) in stages.iter().enumerate() {
            self.host.output.wanted = is_wanted || index < last_consumer;
            value = Some(self.stage(stage, value));
        }
        self.host.output.wanted = is_wanted;
        value.unwrap_or_default()
    }

    fn stage(&mut self, stage: &Stage, input: Option<Value>) -> Value {
        let value = match &stage.kind {
            StageKind::Expression(expression) => {
                let value = self.evaluate(expression);
                self.redirect(stage);
                value
            }
            StageKind::Command { name, is_dotted, arguments } => {
                let name = self.evaluate(name);
                let arguments = arguments.iter().flat_map(|argument| self.given(argument)).collect();
                self.redirect(stage);
                let outer = self.host.context.written.replace(stage.written.as_str().into());
                let output = self.nested(|this| this.call(&name, arguments, input, *is_dotted));
                self.host.context.written = outer;
                Value::collect(output)
            }
        };
        self.host.flush_redirects();
        if stage.redirects.iter().any(|redirect| redirect.takes_output) { Value::Null } else { value }
    }

    fn redirect(&mut self, stage: &Stage) {
        let targets: Vec<Value> =
            stage.redirects.iter().map(|redirect| self.evaluate(&redirect.target)).collect();
        for (redirect, target) in stage.redirects.iter().zip(targets) {
            self.host.redirect_to(&self.path(&target.to_arg()), redirect.appends);
        }
    }

    fn given(&mut self, argument: &Argument) -> Vec<Given> {
        vec![match argument {
            Argument::Parameter(name, value) => {
                Given::Parameter(name.clone(), value.as_ref().map(|it| self.evaluate(it)))
            }
            Argument::Value(word @ Expression::Word(_)) => Given::Word(self.evaluate(word)),
            Argument::Value(value) => Given::Value(self.evaluate(value)),
            Argument::Verbatim(line) => Given::Verbatim(line.clone()),
            Argument::Splat(name) => {
                return match self.variable(name) {
                    Value::Table(entries) => entries
                        .iter()
                        .map(|(name, value)| Given::Parameter(name.clone(), Some(value.clone())))
                        .collect(),
                    values => values.items().iter().map(Given::from).collect(),
                };
            }
        }]
    }

    fn call(
        &mut self,
        name: &Value,
        arguments: Vec<Given>,
        input: Option<Value>,
        is_dotted: bool,
    ) -> Vec<Value> {
        if let Value::Block(block) = name {
            return self.call_block(block, arguments, input, is_dotted);
        }
        let mut program = name.to_arg();
        if let Some(meaning) = self.variables().get(&format!("alias:{}", program.lossy().to_lowercase())) {
            program = meaning.to_arg();
        }
        let name = program.lossy().to_lowercase();
        let cmdlet = cmdlets::find(&name).filter(|_| program.known);
        if let Some(Value::Block(body)) = self.variables().get(&format!("function:{name}")).cloned() {
            let output = self.call_function(&name, &body, arguments.clone(), input.clone());
            // If a cmdlet has the same name, it is judged too, since the function may not have been defined.
            if cmdlet.is_none() {
                return output;
            }
        }
        if name.ends_with(".ps1") {
            let first = self.host.actions.len();
            self.run_file(&self.path(&program), arguments, is_dotted);
            return vec![self.output_since(first)];
        }
        let Some(cmdlet) = cmdlet else { return self.other_command(program, &arguments, input) };
        let (bound, is_shared_name) =
            (Bound::new(cmdlet.signature, arguments.clone()), one_of(&name, UNIX_PROGRAMS));
        let has_long_option = arguments
            .iter()
            .flat_map(Given::to_args)
            .any(|arg| arg.bytes().starts_with(b"--") && arg.text != "--");
        if is_shared_name
            && (bound.is_refused
                || !bound.rest.is_empty()
                || has_long_option
                || name == "sc" && bound.get("value").is_none())
        {
            return self.program(program, &arguments, input);
        }
        let may_be_unix = is_shared_name && !self.host.is_on_windows();
        self.cmdlet(cmdlet, &Invocation { name: cmdlet.name(), bound, input, may_be_unix })
    }

    fn cmdlet(&mut self, cmdlet: &Cmdlet, call: &Invocation) -> Vec<Value> {
        if call.bound.surely_has("whatif") {
            self.host.restate_as_harmless();
            return Vec::new();
        }
        self.host.shell.set_status(Some(true));
        let output = (cmdlet.run)(self, call);
        for name in ["outvariable", "errorvariable", "pipelinevariable", "variable"]
            .iter()
            .filter_map(|it| call.bound.arg(it))
        {
            self.set_variable(name.lossy().to_lowercase().trim_start_matches('+'), Value::derived(&output));
        }
        output
    }

    /// Follows a program, or a cmdlet that has no model.
    fn other_command(&mut self, name: Arg, arguments: &[Given], input: Option<Value>) -> Vec<Value> {
        let (first, lower_case) = (self.host.actions.len(), name.lossy().to_lowercase());
        for argument in arguments.iter().filter(|_| cmdlets::is_cmdlet_name(&lower_case)) {
            if let Given::Value(Value::Block(block)) | Given::Parameter(_, Some(Value::Block(block))) =
                argument
            {
                self.maybe(|this| this.each_with_block(&[Value::unknown("$_")], block));
            }
        }
        let rehearses = |argument: &Given| matches!(argument, Given::Parameter(name, value) if name.eq_ignore_ascii_case("whatif") && value.as_ref().is_none_or(|it| it.truth() == Some(true)));
        if cmdlets::only_reads(&lower_case)
            || (cmdlets::is_cmdlet_name(&lower_case) && arguments.iter().any(rehearses))
        {
            self.host.restate_as_harmless();
            let given = arguments.iter().flat_map(Given::to_args).map(Value::from);
            return vec![Value::derived(
                &given.chain(input).chain([self.output_since(first)]).collect::<Vec<_>>(),
            )];
        }
        self.program(name, arguments, input)
    }

    fn program(&mut self, name: Arg, arguments: &[Given], input: Option<Value>) -> Vec<Value> {
        let is_cmd = bare_name(&local_path(&name).name().to_lowercase()) == "cmd";
        let mut argv = vec![self.in_home(&name)];
        for argument in arguments {
            match argument {
                Given::Verbatim(line) if is_cmd => argv.push(Arg::new(line)),
                _ if is_cmd => {
                    let quoted = |arg: Arg| arg.with_text(command_line::quote_as_powershell(&arg.lossy()));
                    argv.extend(argument.to_args().into_iter().map(quoted));
                }
                Given::Word(word)
                    if !self.host.is_on_windows()
                        && !crate::programs::windows::is_shell_or_copier(name.name()) =>
                {
                    argv.extend(self.expanded_for_unix(&word.to_arg()));
                }
                _ => argv.extend(argument.to_args()),
            }
        }
        self.with_input(input.as_ref(), |this| {
            this.output_of(|host| match is_cmd {
                true => host.start_cmd(name, &Arg::join(&argv[1..], b" ")),
                false => host.start_windows_program(argv),
            })
        })
    }

    /// What pwsh hands a Unix program for a word without quotes. A backslash separates names only in a wildcard.
    fn expanded_for_unix(&mut self, word: &Arg) -> Vec<Arg> {
        let path = self.path(word);
        let found = self.host.matching_paths(&path, Wildcards { has_sets: true, ..Wildcards::default() });
        match &found[..] {
            [only] if only.text == path.text => {
                vec![Arg { all_of: only.all_of.clone(), ..self.in_home(word) }]
            }
            _ => found,
        }
    }

    /// The lines that the programs in `work` print.
    pub(super) fn output_of(
        &mut self,
        work: impl FnOnce(&mut crate::preview::interpret::Interpreter),
    ) -> Vec<Value> {
        let (first, redirected) = (self.host.actions.len(), self.host.redirected.take());
        let (text, _) = self.host.capture(self.host.output.wanted, |host| {
            host.redirected = redirected;
            work(host);
            host.flush_redirects();
        });
        let is_silent = self.host.actions[first..].iter().all(|action| action.written.is_none());
        match text.filter(|_| is_silent) {
            Some(text) => String::from_utf8_lossy(&text).lines().map(Value::text).collect(),
            None => vec![self.output_since(first)],
        }
    }

    /// Does `work` with `input` as the standard input of the programs that it starts.
    pub(super) fn with_input<T>(&mut self, input: Option<&Value>, work: impl FnOnce(&mut Self) -> T) -> T {
        let Some(input) = input else { return work(self) };
        let mut lines = Arg::join(&input.args(), b"\n");
        lines.push(&Arg::new("\n"));
        let source = match lines.fed_by.last() {
            Some(action) if !lines.known => Stdin::Pipe(*action),
            _ => Stdin::Text(lines.bytes().to_vec()),
        };
        let input = Input { source, text: lines.value().map(Rc::from), read: 0, fed_by: lines.fed_by };
        let outer = mem::replace(&mut self.host.input, input);
        let result = work(self);
        self.host.input = outer;
        result
    }

    /// The unknown output of the actions from `first` on.
    pub(super) fn output_since(&self, first: usize) -> Value {
        let fed_by = (first..self.host.actions.len()).rev().take(MAX_SOURCES).rev().collect();
        Arg { fed_by, ..Arg::unknown("$(…)") }.into()
    }
}
