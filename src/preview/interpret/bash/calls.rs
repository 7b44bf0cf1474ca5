//! Simulates calls of shell functions. If a function may be undefined, the program of the same name is recorded too.

use std::mem;
use std::path::PathBuf;
use std::rc::Rc;

use super::{builtins, run};
use crate::preview::interpret::context::FunctionCall;
use crate::preview::interpret::functions::Function;
use crate::preview::interpret::{Interpreter, control, record, script_files};
use crate::preview::{Action, Arg};
use crate::programs::search;
use crate::shell::Command;

/// The name that `uname` prints on this system. It is unknown on Windows, where it depends on the port of bash.
const KERNEL_NAME: Option<&str> = match () {
    () if cfg!(target_os = "linux") => Some("Linux"),
    () if cfg!(target_os = "macos") => Some("Darwin"),
    () => None,
};

/// A recursive call is not simulated if more than this many branches with unknown conditions lie between it and the
/// function's outermost call.
const MAX_UNCERTAIN_RECURSION: usize = 3;

/// Simulates the function, builtin or program that `argv` names. If the name may mean several, each is simulated.
pub fn call(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    if interpreter.context.script.is_some() && answer_probe(interpreter, &argv) {
        return;
    }
    let function = argv[0].value().and_then(|name| interpreter.shell.functions.get(name)).cloned();
    let Some(mut function) = function else { return builtins::call_or_start(interpreter, argv) };
    // A function that a sourced file has defined counts as part of that script, wherever it is called from.
    match function
        .origin
        .take()
        .filter(|_| interpreter.context.script.is_none() && !function.may_be_undefined)
    {
        Some(script) => {
            let before = interpreter.shell.clone();
            let name = argv.clone();
            let is_complete = script_files::within_script(interpreter, name, &script, |interpreter| {
                call_any_of(interpreter, function, argv)
            });
            script_files::restore_shell(&mut interpreter.shell, &before, is_complete);
        }
        None => call_any_of(interpreter, function, argv),
    }
}

/// Simulates each body that a function may have. If the function may be undefined, also simulates the builtin or
/// program of the same name.
fn call_any_of(
    interpreter: &mut Interpreter,
    Function { bodies, may_be_undefined, .. }: Function,
    argv: Vec<Arg>,
) {
    if let ([body], false) = (&bodies[..], may_be_undefined) {
        return call_function(interpreter, body, argv);
    }
    if may_be_undefined {
        control::run_optional(interpreter, |interpreter| builtins::call_or_start(interpreter, argv.clone()));
    }
    bodies.iter().for_each(|body| {
        control::run_optional(interpreter, |interpreter| call_function(interpreter, body, argv.clone()))
    });
}

/// Simulates one call of a function with this `body`. A fork bomb or endless recursion is recorded as an unknown
/// program instead.
fn call_function(interpreter: &mut Interpreter, body: &Command, mut argv: Vec<Arg>) {
    let name = argv[0].bytes().to_vec();
    let context = &interpreter.context;
    let first_call = context.calls.iter().find(|call| call.name == name);
    let forks_itself = first_call.is_some_and(|call| context.forks > call.forks);
    // Recursion that ends on an unknown condition would be simulated forever, so it is cut off.
    let is_unbounded = first_call
        .is_some_and(|call| context.uncertain_branches > call.uncertain_branches + MAX_UNCERTAIN_RECURSION);
    if forks_itself || is_unbounded {
        let action = record::start_action(interpreter, argv);
        return record::finish_unknown(interpreter, Action { forks_itself, ..action });
    }
    record::flush_redirects(interpreter);
    argv[0] = interpreter.shell.arguments.first().cloned().unwrap_or_else(|| Arg::unknown("$0"));
    let arguments = mem::replace(&mut interpreter.shell.arguments, Rc::new(argv));
    let shadowed = mem::take(&mut interpreter.shell.shadowed);
    // `break` does not reach the caller's loops.
    let loops = mem::take(&mut interpreter.context.loops);
    interpreter.context.calls.push(FunctionCall {
        name,
        forks: interpreter.context.forks,
        uncertain_branches: interpreter.context.uncertain_branches,
    });
    control::until_return(interpreter, |interpreter| run(interpreter, body));
    interpreter.context.calls.pop();
    interpreter.context.loops = loops;
    interpreter.shell.arguments = arguments;
    for (name, variable) in mem::replace(&mut interpreter.shell.shadowed, shadowed).iter().rev() {
        interpreter.shell.put(name, variable.clone());
    }
}

/// Predicts the result of a command with which a script inspects this machine: `uname`, or a search for an installed
/// program. This skips the branches that are meant for other machines, as in `command -v jq || brew install jq`.
/// Returns whether `argv` was handled.
fn answer_probe(interpreter: &mut Interpreter, argv: &[Arg]) -> bool {
    let words: Option<Vec<&[u8]>> = argv.iter().take(4).map(Arg::value).collect();
    let answer = match words.as_deref().filter(|_| interpreter.sees_disk()) {
        Some([b"uname"] | [b"uname", b"-s"]) => KERNEL_NAME.map(Into::into),
        Some([b"command", b"-v", _] | [b"which" | b"type" | b"hash", _]) => {
            let path = interpreter.shell.get("PATH").filter(|path| path.known);
            path.and_then(|path| search::all_in(Some(&path.text), argv[argv.len() - 1].text.as_ref()).next())
                .map(PathBuf::into_os_string)
        }
        _ => None,
    };
    let Some(answer) = answer else { return false };
    interpreter.print(Some(&[answer.as_encoded_bytes(), b"\n"].concat()));
    record::harmless(interpreter, argv.to_vec());
    interpreter.shell.set_definite_status(Some(true));
    true
}
