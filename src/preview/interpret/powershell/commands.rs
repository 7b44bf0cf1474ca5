//! Simulates PowerShell's pipelines, and resolves each command's name to a function, a cmdlet, a script or a program.

use super::binding::{BoundParameters, CmdletCall, EvaluatedArgument};
use super::blocks::Scope;
use super::cmdlets::{self, Cmdlet};
use super::{blocks, evaluate, flow, nested, output, paths, variables};
use crate::preview::Arg;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::windows::{Wildcards, local_path};
use crate::preview::interpret::{Interpreter, cmd, record, restate, windows_lookup};
use crate::programs::windows::bare_name;
use crate::shell::command_line;
use crate::shell::powershell::{Argument, Expression, Stage, StageKind};
use crate::text::matching::one_of;

/// The names that are aliases of cmdlets on Windows, and programs on other systems.
const UNIX_PROGRAMS: &str = "rm rmdir mkdir cp mv ls cat ps kill sleep sort tee diff curl wget sc";

/// Returns whether the input of a pipeline's stage can affect which files change, as it can for `Remove-Item`.
fn may_act_on_input(stage: &Stage) -> bool {
    let StageKind::Command { name: Expression::Word(name), .. } = &stage.kind else { return true };
    !matches!(&name[..], [Expression::Text(name)] if cmdlets::only_passes_on(&name.to_lowercase()))
}

/// Simulates the stages of a pipeline in order, and returns the output of the last stage.
pub fn pipeline(interpreter: &mut Interpreter, stages: &[Stage]) -> Value {
    let (is_wanted, mut value) = (interpreter.output.wanted, None);
    let last_consumer = stages.iter().rposition(may_act_on_input).unwrap_or(0);
    for (index, stage) in stages.iter().enumerate() {
        interpreter.output.wanted = is_wanted || index < last_consumer;
        value = Some(run_stage(interpreter, stage, value));
    }
    interpreter.output.wanted = is_wanted;
    value.unwrap_or_default()
}

fn run_stage(interpreter: &mut Interpreter, stage: &Stage, input: Option<Value>) -> Value {
    let value = match &stage.kind {
        StageKind::Expression(expression) => {
            let value = evaluate(interpreter, expression);
            redirect(interpreter, stage);
            value
        }
        StageKind::Command { name, is_dotted, arguments } => {
            let name = evaluate(interpreter, name);
            let arguments =
                arguments.iter().flat_map(|argument| evaluate_argument(interpreter, argument)).collect();
            redirect(interpreter, stage);
            let scope = if *is_dotted { Scope::Caller } else { Scope::New };
            let outer = interpreter.context.written.replace(stage.written.as_str().into());
            let output = nested(interpreter, |interpreter| call(interpreter, &name, arguments, input, scope));
            interpreter.context.written = outer;
            Value::collect(output)
        }
    };
    record::flush_redirects(interpreter);
    if stage.redirects.iter().any(|redirect| redirect.takes_output) { Value::Null } else { value }
}

fn redirect(interpreter: &mut Interpreter, stage: &Stage) {
    let targets: Vec<Value> =
        stage.redirects.iter().map(|redirect| evaluate(interpreter, &redirect.target)).collect();
    for (redirect, target) in stage.redirects.iter().zip(targets) {
        restate::redirect_to(
            interpreter,
            &paths::local(&interpreter.shell, &target.to_arg()),
            redirect.appends,
        );
    }
}

fn evaluate_argument(interpreter: &mut Interpreter, argument: &Argument) -> Vec<EvaluatedArgument> {
    vec![match argument {
        Argument::Parameter(name, value) => {
            EvaluatedArgument::Parameter(name.clone(), value.as_ref().map(|it| evaluate(interpreter, it)))
        }
        Argument::Value(word @ Expression::Word(_)) => EvaluatedArgument::Word(evaluate(interpreter, word)),
        Argument::Value(value) => EvaluatedArgument::Value(evaluate(interpreter, value)),
        Argument::Verbatim(line) => EvaluatedArgument::Verbatim(line.clone()),
        Argument::Splat(name) => {
            return match variables::get(&mut interpreter.process(), name) {
                Value::Table(entries) => entries
                    .iter()
                    .map(|(name, value)| EvaluatedArgument::Parameter(name.clone(), Some(value.clone())))
                    .collect(),
                values => values.items().iter().map(EvaluatedArgument::from).collect(),
            };
        }
    }]
}

/// Simulates the script block, alias, function, script, cmdlet or program that `name` refers to, and returns its
/// output.
fn call(
    interpreter: &mut Interpreter,
    name: &Value,
    arguments: Vec<EvaluatedArgument>,
    input: Option<Value>,
    scope: Scope,
) -> Vec<Value> {
    if let Value::Block(block) = name {
        return blocks::call_block(interpreter, block, arguments, input, scope);
    }
    let mut program = name.to_arg();
    if let Some(meaning) =
        interpreter.shell.powershell.get(&format!("alias:{}", program.lossy().to_lowercase()))
    {
        program = meaning.to_arg();
    }
    let name = program.lossy().to_lowercase();
    let cmdlet = cmdlets::find(&name).filter(|_| program.known);
    if let Some(Value::Block(body)) = interpreter.shell.powershell.get(&format!("function:{name}")).cloned() {
        let output = blocks::call_function(interpreter, &name, &body, arguments.clone(), input.clone());
        // If a cmdlet has the same name, the cmdlet is simulated too, since the function may be defined on only one
        // branch.
        if cmdlet.is_none() {
            return output;
        }
    }
    if name.ends_with(".ps1") {
        let first = interpreter.actions.len();
        blocks::run_file(interpreter, &paths::local(&interpreter.shell, &program), arguments, scope);
        return vec![output::unknown_since(interpreter, first)];
    }
    let Some(cmdlet) = cmdlet else { return other_command(interpreter, program, &arguments, input) };
    let (bound, is_shared_name) =
        (BoundParameters::new(cmdlet.signature, arguments.clone()), one_of(&name, UNIX_PROGRAMS));
    let has_long_option = arguments
        .iter()
        .flat_map(EvaluatedArgument::to_args)
        .any(|arg| arg.bytes().starts_with(b"--") && arg.text != "--");
    // Arguments that do not fit the cmdlet, as in `rm -rf a`, are meant for the program of the same name.
    if is_shared_name
        && (bound.is_refused
            || !bound.rest.is_empty()
            || has_long_option
            || name == "sc" && bound.get("value").is_none())
    {
        return start_program(interpreter, program, &arguments, input);
    }
    let may_be_unix = is_shared_name && !interpreter.context.is_on_windows();
    run_cmdlet(interpreter, cmdlet, &CmdletCall { name: cmdlet.name(), bound, input, may_be_unix })
}

fn run_cmdlet(interpreter: &mut Interpreter, cmdlet: &Cmdlet, call: &CmdletCall) -> Vec<Value> {
    if call.bound.surely_has("whatif") {
        restate::as_harmless(interpreter);
        return Vec::new();
    }
    interpreter.shell.set_status(Some(true));
    let output = (cmdlet.run)(interpreter, call);
    for name in ["outvariable", "errorvariable", "pipelinevariable", "variable"]
        .iter()
        .filter_map(|it| call.bound.arg(it))
    {
        variables::set(
            &mut interpreter.process(),
            name.lossy().to_lowercase().trim_start_matches('+'),
            Value::derived(&output),
        );
    }
    output
}

/// Simulates a program, or a cmdlet that `cmdlets::find` does not know. A script block that is passed to such a cmdlet
/// may run, so the block is simulated too.
fn other_command(
    interpreter: &mut Interpreter,
    name: Arg,
    arguments: &[EvaluatedArgument],
    input: Option<Value>,
) -> Vec<Value> {
    let (first, lower_case) = (interpreter.actions.len(), name.lossy().to_lowercase());
    for argument in arguments.iter().filter(|_| cmdlets::is_cmdlet_name(&lower_case)) {
        if let EvaluatedArgument::Value(Value::Block(block))
        | EvaluatedArgument::Parameter(_, Some(Value::Block(block))) = argument
        {
            flow::run_optional(interpreter, |interpreter| {
                blocks::each_with_block(interpreter, &[Value::unknown("$_")], block)
            });
        }
    }
    let is_what_if = |argument: &EvaluatedArgument| match argument {
        EvaluatedArgument::Parameter(name, value) => {
            name.eq_ignore_ascii_case("whatif") && value.as_ref().is_none_or(|it| it.truth() == Some(true))
        }
        _ => false,
    };
    if cmdlets::only_reads(&lower_case)
        || (cmdlets::is_cmdlet_name(&lower_case) && arguments.iter().any(is_what_if))
    {
        restate::as_harmless(interpreter);
        let given = arguments.iter().flat_map(EvaluatedArgument::to_args).map(Value::from);
        return vec![Value::derived(
            &given.chain(input).chain([output::unknown_since(interpreter, first)]).collect::<Vec<_>>(),
        )];
    }
    start_program(interpreter, name, arguments, input)
}

/// Simulates an external program, with its arguments as PowerShell would pass them, and returns the lines that it
/// prints.
fn start_program(
    interpreter: &mut Interpreter,
    name: Arg,
    arguments: &[EvaluatedArgument],
    input: Option<Value>,
) -> Vec<Value> {
    let is_cmd = bare_name(&local_path(&name).name().to_lowercase()) == "cmd";
    let mut argv = vec![paths::in_home(&interpreter.shell, &name)];
    for argument in arguments {
        match argument {
            EvaluatedArgument::Verbatim(line) if is_cmd => argv.push(Arg::new(line)),
            _ if is_cmd => {
                let quoted = |arg: Arg| arg.with_text(command_line::quote_as_powershell(&arg.lossy()));
                argv.extend(argument.to_args().into_iter().map(quoted));
            }
            EvaluatedArgument::Word(word)
                if !interpreter.context.is_on_windows()
                    && !crate::programs::windows::is_shell_or_copier(name.name()) =>
            {
                argv.extend(expanded_for_unix(&mut interpreter.process(), &word.to_arg()));
            }
            _ => argv.extend(argument.to_args()),
        }
    }
    output::with_input(interpreter, input.as_ref(), |interpreter| {
        output::of_programs(interpreter, |interpreter| match is_cmd {
            true => cmd::start(interpreter, name, &Arg::join(&argv[1..], b" ")),
            false => cmd::start_program(interpreter, argv),
        })
    })
}

/// Returns the arguments that pwsh passes to a Unix program for an unquoted word, after expanding `~` and wildcards. A
/// backslash counts as a path separator only in a wildcard pattern that matches something.
fn expanded_for_unix(process: &mut Process<'_>, word: &Arg) -> Vec<Arg> {
    let path = paths::local(process.shell, word);
    let found =
        windows_lookup::matching_paths(process, &path, Wildcards { has_sets: true, ..Wildcards::default() });
    match &found[..] {
        [only] if only.text == path.text => {
            vec![Arg { all_of: only.all_of.clone(), ..paths::in_home(process.shell, word) }]
        }
        _ => found,
    }
}
