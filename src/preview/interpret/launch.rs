//! Starts a command on behalf of another program, here or on another machine.

use std::mem;

use super::streams::Input;
use super::{Interpreter, record};
use crate::preview::{Arg, Stdin};

/// Returns the command `sh -c SCRIPT`.
pub fn shell_running(script: Arg) -> Vec<Arg> {
    vec![Arg::new("sh"), Arg::new("-c"), script]
}

/// Splits a line at blanks, minding quotes, as `env -S` and git's aliases do.
pub fn split_words(line: &Arg) -> Vec<Arg> {
    let words = shlex::bytes::split(line.bytes()).unwrap_or_default();
    words
        .iter()
        .map(|word| Arg { known: line.known && !word.contains(&b'$'), ..line.with_text(word) })
        .collect()
}

/// Starts a command on behalf of `xargs`, `parallel`, `find` or git.
pub fn start_for(interpreter: &mut Interpreter, wrapper: &str, argv: Vec<Arg>, placeholder: Option<Arg>) {
    interpreter.limits.count_bytes(argv.iter().map(|arg| arg.text.len()).sum());
    let uses_up_input = ["xargs", "parallel"].contains(&wrapper);
    let input = if uses_up_input { mem::take(&mut interpreter.input) } else { interpreter.input.clone() };
    interpreter.in_context(
        |context| {
            context.wrappers.push(wrapper.into());
            context.placeholder = placeholder.or(context.placeholder.take());
        },
        |interpreter| interpreter.start_program(argv),
    );
    interpreter.input = input;
}

/// Records the command that `xargs` or the like would run, in the case that it has no input to run it on.
pub fn start_for_nothing(interpreter: &mut Interpreter, wrapper: &str, argv: Vec<Arg>, placeholder: Arg) {
    let output = interpreter.output.text.clone();
    let ruled_out = interpreter.disk.is_certain();
    record::flush_redirects(interpreter);
    interpreter.in_context(
        |context| (context.ruled_out, context.has_no_input) = (context.ruled_out || ruled_out, true),
        |interpreter| start_for(interpreter, wrapper, argv, Some(placeholder)),
    );
    interpreter.output.text = if ruled_out { output } else { None };
}

/// Switches to the machine or container `host`, where no file or variable is known, unless `command` is empty.
/// Returns `command`.
pub fn go_remote(interpreter: &mut Interpreter, host: &Arg, command: Vec<Arg>) -> Vec<Arg> {
    if !command.is_empty() {
        record::flush_redirects(interpreter);
        interpreter.context.remote = Some(host.lossy().into_owned());
        interpreter.shell.clear_variables(true);
        interpreter.shell.folder = None;
    }
    command
}

/// Takes the input as the text of a script, as far as it is known.
pub fn take_script(input: &mut Input) -> Option<Arg> {
    match (input.take(), &input.source) {
        (Some(text), _) => Some(Arg::new(text)),
        (None, Stdin::Text(text)) => Some(input.unknown(text)),
        _ => None,
    }
}
