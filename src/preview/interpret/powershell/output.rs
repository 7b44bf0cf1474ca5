//! Passes values between PowerShell and the programs that it starts.

use std::mem;
use std::rc::Rc;

use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::streams::Input;
use crate::preview::interpret::{Interpreter, record, restate};
use crate::preview::{Arg, Stdin};

/// Runs `work` in a subshell, and returns the lines that its programs print, as PowerShell values.
pub fn of_programs(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter)) -> Vec<Value> {
    let (first, redirected) = (interpreter.actions.len(), interpreter.redirected.take());
    let (text, _) = interpreter.collect_output(interpreter.output.wanted, |interpreter| {
        interpreter.redirected = redirected;
        work(interpreter);
        record::flush_redirects(interpreter);
    });
    // The preview does not compute the output of cmd's builtins or of cmdlets, so if any has run, the collected text is
    // incomplete.
    let is_output_modelled = interpreter.actions[first..].iter().all(|action| action.written.is_none());
    match text.filter(|_| is_output_modelled) {
        Some(text) => String::from_utf8_lossy(&text).lines().map(Value::text).collect(),
        None => vec![unknown_since(interpreter, first)],
    }
}

/// Runs `work` with `input`, one item per line, as the standard input of the programs that it starts.
pub fn with_input<T>(
    interpreter: &mut Interpreter,
    input: Option<&Value>,
    work: impl FnOnce(&mut Interpreter) -> T,
) -> T {
    let Some(input) = input else { return work(interpreter) };
    let mut lines = Arg::join(&input.args(), b"\n");
    lines.push(&Arg::new("\n"));
    let source = match lines.fed_by.last() {
        Some(action) if !lines.known => Stdin::Pipe(*action),
        _ => Stdin::Text(lines.bytes().to_vec()),
    };
    let input = Input { source, text: lines.value().map(Rc::from), read: 0, fed_by: lines.fed_by };
    let outer = mem::replace(&mut interpreter.input, input);
    let result = work(interpreter);
    interpreter.input = outer;
    result
}

/// Returns an unknown value that represents the output of the actions from index `first` on.
pub fn unknown_since(interpreter: &Interpreter, first: usize) -> Value {
    let fed_by = interpreter.sources_since(first);
    Arg { fed_by, ..Arg::unknown("$(…)") }.into()
}

/// Records an action for code with unknown effects, such as a .NET method, and returns its unknown result. Messages
/// show the action as `written`.
pub fn opaque_call(interpreter: &mut Interpreter, written: &str) -> Value {
    let first = interpreter.actions.len();
    let action = record::start_action(interpreter, vec![Arg::new(".NET")]);
    record::finish_unknown(interpreter, action);
    interpreter.context.written = Some(written.into());
    restate::attach_source_text(interpreter, first);
    unknown_since(interpreter, first)
}
