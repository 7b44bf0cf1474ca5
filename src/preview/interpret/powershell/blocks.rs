//! Simulates calls of PowerShell functions, script blocks and `.ps1` files.

use std::mem;

use super::binding::{BoundParameters, EvaluatedArgument};
use super::{evaluate, flow, output, run, variables};
use crate::preview::Arg;
use crate::preview::interpret::context::FunctionCall;
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::powershell_state::value::{Value, uncertain_output};
use crate::preview::interpret::{Interpreter, control, record, script_files};
use crate::shell::powershell::{self, Parameter, ScriptBlock, Statement};

/// The most nested calls of one function that are simulated. A deeper call counts as unknown code.
const MAX_RECURSION: usize = 3;

/// The scope in which a called block or script assigns its variables.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// A scope that ends with the call, as with `& ./a.ps1`.
    New,
    /// The caller's own scope, as with `. ./a.ps1`.
    Caller,
}

pub fn call_function(
    interpreter: &mut Interpreter,
    name: &str,
    body: &ScriptBlock,
    arguments: Vec<EvaluatedArgument>,
    input: Option<Value>,
) -> Vec<Value> {
    if interpreter.context.calls.iter().filter(|call| call.name == name.as_bytes()).count() >= MAX_RECURSION {
        return vec![output::opaque_call(interpreter, name)];
    }
    interpreter.context.calls.push(FunctionCall { name: name.into(), forks: 0, uncertain_branches: 0 });
    let output = call_block(interpreter, body, arguments, input, Scope::New);
    interpreter.context.calls.pop();
    output
}

/// Simulates a call of a script block or a function's body, and returns its output.
pub fn call_block(
    interpreter: &mut Interpreter,
    block: &ScriptBlock,
    arguments: Vec<EvaluatedArgument>,
    input: Option<Value>,
    scope: Scope,
) -> Vec<Value> {
    call_body(interpreter, &block.body, arguments, input, scope)
}

/// Binds the arguments of a call to the parameters that `body` declares, simulates `body`, and returns its output.
fn call_body(
    interpreter: &mut Interpreter,
    body: &[Statement],
    arguments: Vec<EvaluatedArgument>,
    input: Option<Value>,
    scope: Scope,
) -> Vec<Value> {
    record::flush_redirects(interpreter);
    let outer = interpreter.shell.powershell.clone();
    let parameters =
        body.iter().find_map(|it| if let Statement::Parameters(list) = it { Some(&list[..]) } else { None });
    bind(interpreter, parameters.unwrap_or_default(), arguments, input);
    let output = until_return(interpreter, body);
    if scope == Scope::New {
        interpreter.shell.powershell.leave_scope(outer);
    }
    output
}

/// Simulates `body` up to its end or a `return`, and returns its output.
fn until_return(interpreter: &mut Interpreter, body: &[Statement]) -> Vec<Value> {
    let (mut output, loops, jumps) =
        (Vec::new(), mem::take(&mut interpreter.context.loops), interpreter.pending_jumps.len());
    let mut may_have_returned = false;
    control::until_return(interpreter, |interpreter| {
        output = run(interpreter, body);
        may_have_returned = interpreter.pending_jumps.len() > jumps;
    });
    interpreter.context.loops = loops;
    if may_have_returned && !output.is_empty() { uncertain_output(output) } else { output }
}

/// Assigns the arguments of a call to the variables of its `parameters`, and sets `$args`, `$input` and `$_`.
fn bind(
    interpreter: &mut Interpreter,
    parameters: &[Parameter],
    arguments: Vec<EvaluatedArgument>,
    input: Option<Value>,
) {
    let group =
        |parameter: &Parameter| format!("{}{} ", parameter.name, if parameter.is_switch { "" } else { "#" });
    let bound = BoundParameters::new(&parameters.iter().map(group).collect::<String>(), arguments);
    for parameter in parameters {
        let value = match (bound.get(&parameter.name), &parameter.default) {
            (Some(value), _) => value.clone(),
            _ if parameter.is_switch => Value::Bool(false),
            // The value is unknown, since it comes from the pipeline or PowerShell prompts the user for it.
            _ if parameter.is_mandatory || input.is_some() => Value::derived(&input),
            (None, Some(default)) => evaluate(interpreter, default),
            (None, None) => Value::Null,
        };
        variables::set(&mut interpreter.process(), &parameter.name, value);
    }
    variables::set(&mut interpreter.process(), "args", Value::list(bound.rest));
    if let Some(input) = input {
        variables::set(&mut interpreter.process(), "_", Value::derived([&input]));
        variables::set(&mut interpreter.process(), "input", input);
    }
}

/// Simulates a function's `process` block, which runs once for each item of the pipeline's input.
pub fn process_block(interpreter: &mut Interpreter, body: &[Statement]) -> Vec<Value> {
    match interpreter.shell.powershell.get("input").cloned() {
        Some(input) => {
            flow::for_each(interpreter, input.items(), "_", &|interpreter| until_return(interpreter, body))
        }
        None => until_return(interpreter, body),
    }
}

/// Simulates `block` once for each of `items`, with the item in `$_`.
pub fn each_with_block(interpreter: &mut Interpreter, items: &[Value], block: &ScriptBlock) -> Vec<Value> {
    flow::for_each(interpreter, items, "_", &|interpreter| until_return(interpreter, &block.body))
}

/// Simulates the `.ps1` file at `path`. A file that cannot be read or parsed is recorded as an unknown program.
pub fn run_file(interpreter: &mut Interpreter, path: &Arg, arguments: Vec<EvaluatedArgument>, scope: Scope) {
    let argv: Vec<Arg> =
        [path.clone()].into_iter().chain(arguments.iter().flat_map(EvaluatedArgument::to_args)).collect();
    let script = script_files::read(&mut interpreter.process(), path)
        .and_then(|script| Some((powershell::parse(&script.text).ok()?, script.path)));
    let before = interpreter.shell.clone();
    let is_complete = match script {
        Some((body, path)) => script_files::within_script(interpreter, argv, &path, |interpreter| {
            control::run_uncertain(interpreter, |interpreter| {
                drop(call_body(interpreter, &body, arguments, None, scope))
            });
        }),
        None => {
            let action = record::start_action(interpreter, argv);
            record::finish_unknown(interpreter, action);
            scope == Scope::New
        }
    };
    // An `exit` in the script ends only the script, and not the shell that called it.
    interpreter.shell.flow = Flow::Next;
    script_files::restore_shell(&mut interpreter.shell, &before, is_complete);
}
