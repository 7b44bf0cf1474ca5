//! Simulates bash's `for`, `while` and `until` loops.

use super::expand::Expander;
use super::{run, run_tested};
use crate::preview::Arg;
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::{Interpreter, control};
use crate::shell::{Command, Word};

/// Simulates a `for` or `select` loop. Known items are run one by one. An unknown item, such as `$(cat list)`, may
/// expand to any number of items, so the body is simulated as running any number of times.
pub fn for_loop(interpreter: &mut Interpreter, name: &str, words: &[Word], body: &Command, select: bool) {
    let items = Expander::new(interpreter).words(words);
    let first_jump = interpreter.pending_jumps.len();
    interpreter.shell.set_status(Some(true));
    for (round, item) in items.iter().enumerate() {
        let is_cut_short = select || !control::has_time_for(&mut interpreter.disk.budget, round);
        let item = if is_cut_short { Arg::unknown(format!("${name}")) } else { item.clone() };
        let round = |interpreter: &mut Interpreter| {
            interpreter.shell.set_items(name, vec![item.clone()]);
            run_body(interpreter, body);
        };
        if item.known {
            round(interpreter)
        } else {
            control::any_number_of_times(interpreter, round)
        }
        if is_cut_short || interpreter.shell.flow != Flow::Next || interpreter.limits.is_halted() {
            break;
        }
    }
    control::leave_loop(interpreter, first_jump);
}

/// Simulates a loop with a condition. Iterations are run one by one while the condition is known, and after that the
/// body is simulated as running any number of times.
pub fn while_loop(interpreter: &mut Interpreter, condition: &Command, body: &Command, step: Option<&Word>) {
    let first_jump = interpreter.pending_jumps.len();
    let round = |interpreter: &mut Interpreter| {
        run_body(interpreter, body);
        if let Some(step) = step.filter(|_| interpreter.shell.flow == Flow::Next) {
            Expander::new(interpreter).arithmetic(step);
        }
    };
    for count in 0.. {
        let (before, read) = (interpreter.shell.clone(), interpreter.input.read);
        run_tested(interpreter, condition);
        if interpreter.shell.flow != Flow::Next || interpreter.limits.is_halted() {
            break;
        }
        if interpreter.shell.status == Some(false) {
            // The body is predicted never to run, but its actions are recorded so that the policy still judges them.
            if count == 0 {
                control::branch(interpreter, round, |_| {});
            }
            break;
        }
        // If an earlier iteration may have left by `break`, and the condition consumes no known input, as in
        // `while true`, the number of iterations is unknown.
        let may_be_over = interpreter.pending_jumps.len() > first_jump && interpreter.input.read == read;
        if interpreter.shell.status.is_none()
            || may_be_over
            || !control::has_time_for(&mut interpreter.disk.budget, count)
        {
            interpreter.input.text = None;
            control::any_number_of_times(interpreter, |interpreter| {
                if count > 0 {
                    run_tested(interpreter, condition);
                }
                interpreter.shell.assume(true);
                round(interpreter);
            });
            break;
        }
        round(interpreter);
        if interpreter.shell.flow != Flow::Next
            || interpreter.input.read == read && interpreter.shell.has_same_values(&before)
        {
            // An iteration that changed nothing would repeat forever, so the loop's output is unknown.
            interpreter.output.text.take_if(|_| interpreter.shell.flow == Flow::Next);
            break;
        }
    }
    control::leave_loop(interpreter, first_jump);
    interpreter.shell.status = None;
}

fn run_body(interpreter: &mut Interpreter, body: &Command) {
    control::run_round(interpreter, |interpreter| run(interpreter, body));
}
