//! Branches and loops for PowerShell, whose statements also yield values.

use std::cell::RefCell;

use super::{output, variables};
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::powershell_state::value::{Value, made_unknown};
use crate::preview::interpret::{Interpreter, control};

/// Follows something that may not run. Its output, if it has any, is therefore unknown.
pub fn run_optional(
    interpreter: &mut Interpreter,
    work: impl FnOnce(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let mut output = Vec::new();
    control::run_optional(interpreter, |interpreter| output = work(interpreter));
    made_unknown(output)
}

/// Follows one branch if the last status is known, and both if it is not. Returns what is known of the output.
pub fn branch(
    interpreter: &mut Interpreter,
    on_success: impl FnOnce(&mut Interpreter) -> Vec<Value>,
    on_failure: impl FnOnce(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let (status, mut then, mut otherwise) = (interpreter.shell.status, Vec::new(), Vec::new());
    control::branch(
        interpreter,
        |interpreter| then = on_success(interpreter),
        |interpreter| otherwise = on_failure(interpreter),
    );
    match status {
        Some(true) => then,
        Some(false) => otherwise,
        None => made_unknown([then, otherwise].concat()),
    }
}

/// Evaluates a condition, and makes the result the shell's status. If a command such as `Test-Path` decides
/// it, the result is only a prediction, and the policy judges the other branch too.
pub fn test(interpreter: &mut Interpreter, condition: impl FnOnce(&mut Interpreter) -> Value) {
    interpreter.shell.decided = true;
    interpreter.shell.status = condition(interpreter).truth();
}

/// Runs `body` with each of `items` in `variable`.
pub fn for_each(
    interpreter: &mut Interpreter,
    items: &[Value],
    variable: &str,
    body: &dyn Fn(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let (first_jump, mut output) = (interpreter.pending_jumps.len(), Vec::new());
    let outer = interpreter.shell.powershell.get(variable).cloned().filter(|_| variable == "_");
    for (round, item) in items.iter().enumerate() {
        let gives_up = !control::has_time_for(&mut interpreter.disk.budget, round);
        let item = if gives_up { Value::unknown(format!("${variable}")) } else { item.clone() };
        let round = |interpreter: &mut Interpreter| {
            variables::set(&mut interpreter.process(), variable, item.clone());
            run_round(interpreter, body)
        };
        output.extend(match &item {
            Value::Item(file) if file.may_be_filtered_out => run_optional(interpreter, round),
            _ if item.is_known() => round(interpreter),
            _ => any_number_of_times(interpreter, round),
        });
        if gives_up || interpreter.shell.flow != Flow::Next || interpreter.limits.is_halted() {
            break;
        }
    }
    control::leave_loop(interpreter, first_jump);
    outer.into_iter().for_each(|outer| variables::set(&mut interpreter.process(), variable, outer));
    output
}

pub fn run_round(interpreter: &mut Interpreter, body: &dyn Fn(&mut Interpreter) -> Vec<Value>) -> Vec<Value> {
    let mut output = Vec::new();
    control::run_round(interpreter, |interpreter| output = body(interpreter));
    output
}

pub fn any_number_of_times(
    interpreter: &mut Interpreter,
    round: impl Fn(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let has_output = RefCell::new(false);
    let first = interpreter.actions.len();
    control::any_number_of_times(interpreter, |interpreter| {
        *has_output.borrow_mut() |= !round(interpreter).is_empty()
    });
    Vec::from_iter(has_output.take().then(|| output::since(interpreter, first)))
}

/// The items for which `condition` holds, or may hold, with the item in `$_`.
pub fn keep_where(
    interpreter: &mut Interpreter,
    items: &[Value],
    condition: &dyn Fn(&mut Interpreter) -> Value,
) -> Vec<Value> {
    let (outer, mut kept) = (variables::get(&mut interpreter.process(), "_"), Vec::new());
    for (round, item) in items.iter().enumerate() {
        variables::set(&mut interpreter.process(), "_", item.clone());
        let holds = if control::has_time_for(&mut interpreter.disk.budget, round)
            && !interpreter.limits.is_halted()
        {
            condition(interpreter).truth()
        } else {
            None
        };
        kept.extend((holds != Some(false)).then(|| item.filtered(holds.is_none())));
    }
    variables::set(&mut interpreter.process(), "_", outer);
    kept
}
