//! Helpers for simulating a command that another program starts, on this machine or on a remote one.

use std::mem;

use super::streams::Input;
use super::{Interpreter, record};
use crate::preview::{Arg, Stdin};

/// Returns the command `sh -c SCRIPT`.
pub fn sh_command(script: Arg) -> Vec<Arg> {
    vec![Arg::new("sh"), Arg::new("-c"), script]
}

/// Splits a line into words at unquoted blanks, as `env -S` and git's aliases do. A word with a `$` becomes unknown.
pub fn split_words(line: &Arg) -> Vec<Arg> {
    let words = shlex::bytes::split(line.bytes()).unwrap_or_default();
    words
        .iter()
        .map(|word| Arg { known: line.known && !word.contains(&b'$'), ..line.with_text(word) })
        .collect()
}

/// Simulates `argv` as a command that `wrapper`, such as `xargs`, `find` or `make`, starts. `placeholder` is the text
/// in `argv` that represents an unknown item, such as `{}`.
pub fn start_wrapped(interpreter: &mut Interpreter, wrapper: &str, argv: Vec<Arg>, placeholder: Option<Arg>) {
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

/// Records the command of an `xargs` or `find -exec` that has no items to run it on, so that the policy still judges
/// the command. The command is predicted not to run, unless an earlier program with unknown effects may have created
/// items.
pub fn start_without_input(interpreter: &mut Interpreter, wrapper: &str, argv: Vec<Arg>, placeholder: Arg) {
    let output = interpreter.output.text.clone();
    let ruled_out = interpreter.disk.is_certain();
    record::flush_redirects(interpreter);
    interpreter.in_context(
        |context| (context.ruled_out, context.has_no_input) = (context.ruled_out || ruled_out, true),
        |interpreter| start_wrapped(interpreter, wrapper, argv, Some(placeholder)),
    );
    interpreter.output.text = if ruled_out { output } else { None };
}

/// Switches the simulation to the machine or container `host`, where no file or variable is known, and returns
/// `command`. If `command` is empty, nothing is switched.
pub fn enter_remote(interpreter: &mut Interpreter, host: &Arg, command: Vec<Arg>) -> Vec<Arg> {
    if !command.is_empty() {
        record::flush_redirects(interpreter);
        interpreter.context.remote = Some(host.lossy().into_owned());
        interpreter.shell.make_environment_unknown();
        interpreter.shell.folder = None;
    }
    command
}

/// Consumes standard input as the text of a script, as in `sh <<EOF`. A heredoc that contains unknown values gives an
/// unknown argument with the heredoc's text, and any other unknown input gives `None`.
pub fn take_script(input: &mut Input) -> Option<Arg> {
    match (input.take(), &input.source) {
        (Some(text), _) => Some(Arg::new(text)),
        (None, Stdin::Text(text)) => Some(input.unknown(text)),
        _ => None,
    }
}
