//! Wraps the shared branches and loops of `control` for PowerShell, whose statements also output values.

use std::cell::RefCell;

use super::{output, variables};
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::powershell_state::value::{Value, uncertain_output};
use crate::preview::interpret::{Interpreter, control};

/// Simulates `work`, which may or may not run, and returns its output marked as uncertain.
pub fn run_optional(
    interpreter: &mut Interpreter,
    work: impl FnOnce(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let mut output = Vec::new();
    control::run_optional(interpreter, |interpreter| output = work(interpreter));
    uncertain_output(output)
}

/// Simulates a choice between two branches by the last status, and returns the output of the branch that runs. If the
/// status is unknown, both branches run and their output is marked as uncertain.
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
        None => uncertain_output([then, otherwise].concat()),
    }
}

/// Evaluates a condition, and makes the result the shell's status. If the condition runs a command such as `Test-Path`,
/// the result is only a prediction, so the policy judges both branches.
pub fn test(interpreter: &mut Interpreter, condition: impl FnOnce(&mut Interpreter) -> Value) {
    interpreter.shell.is_status_definite = true;
    interpreter.shell.status = condition(interpreter).truth();
}

/// Simulates `body` once for each of `items`, with the item in `variable`. Returns the output of all iterations.
pub fn for_each(
    interpreter: &mut Interpreter,
    items: &[Value],
    variable: &str,
    body: &dyn Fn(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let (first_jump, mut output) = (interpreter.pending_jumps.len(), Vec::new());
    let outer = interpreter.shell.powershell.get(variable).cloned().filter(|_| variable == "_");
    for (round, item) in items.iter().enumerate() {
        let is_cut_short = !control::has_time_for(&mut interpreter.disk.budget, round);
        let item = if is_cut_short { Value::unknown(format!("${variable}")) } else { item.clone() };
        let round = |interpreter: &mut Interpreter| {
            variables::set(&mut interpreter.process(), variable, item.clone());
            run_round(interpreter, body)
        };
        output.extend(match &item {
            Value::Item(file) if file.may_be_filtered_out => run_optional(interpreter, round),
            _ if item.is_known() => round(interpreter),
            _ => any_number_of_times(interpreter, round),
        });
        if is_cut_short || interpreter.shell.flow != Flow::Next || interpreter.limits.is_halted() {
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

/// Simulates a loop whose number of iterations is unknown. Any output becomes one unknown value.
pub fn any_number_of_times(
    interpreter: &mut Interpreter,
    round: impl Fn(&mut Interpreter) -> Vec<Value>,
) -> Vec<Value> {
    let has_output = RefCell::new(false);
    let first = interpreter.actions.len();
    control::any_number_of_times(interpreter, |interpreter| {
        *has_output.borrow_mut() |= !round(interpreter).is_empty()
    });
    Vec::from_iter(has_output.take().then(|| output::unknown_since(interpreter, first)))
}

/// Returns the items for which `condition` is true or unknown. The condition sees each item as `$_`.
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
        match holds {
            Some(true) => kept.push(item.kept_by_filter()),
            Some(false) => {}
            None => kept.push(item.maybe_kept_by_filter()),
        }
    }
    variables::set(&mut interpreter.process(), "_", outer);
    kept
}
