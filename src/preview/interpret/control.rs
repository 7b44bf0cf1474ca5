//! The control flow that all three languages share: branches, loops and jumps.
//!
//! A condition may be unknown, so several states of the shell can be possible at once. The interpreter goes on from
//! one merged state. A state that has left by `break`, `continue` or `return` waits among the pending jumps, until
//! the interpreter comes to the place where it lands.

use std::mem;

use super::Interpreter;
use super::flow::Flow;
use super::state::Shell;
use super::streams::Output;
use crate::disk::budget::Budget;
use crate::preview::{Action, Arg};

/// This many rounds of a loop are followed even when the time is up.
const FREE_ROUNDS: usize = 64;

const MAX_ROUNDS: usize = 50_000;

/// Follows one branch if the last status is known, and both if it is not.
pub fn branch(
    interpreter: &mut Interpreter,
    on_success: impl FnOnce(&mut Interpreter),
    on_failure: impl FnOnce(&mut Interpreter),
) {
    if interpreter.shell.flow != Flow::Next {
        return;
    }
    match interpreter.shell.status {
        Some(true) => {
            let otherwise = rule_out(interpreter, false, on_failure);
            on_success(interpreter);
            look_past_exit(interpreter, otherwise);
        }
        Some(false) => {
            let otherwise = rule_out(interpreter, true, on_success);
            on_failure(interpreter);
            look_past_exit(interpreter, otherwise);
        }
        None => {
            let before = interpreter.shell.clone();
            interpreter.shell.assume(true);
            run_uncertain(interpreter, on_success);
            let after_success = mem::replace(&mut interpreter.shell, before);
            interpreter.shell.assume(false);
            run_uncertain(interpreter, on_failure);
            join(interpreter, after_success);
        }
    }
}

/// Goes on from `otherwise` after an `exit` that is only predicted, as in `cd missing || exit`. The rest of
/// the command then gives actions but no changes.
fn look_past_exit(interpreter: &mut Interpreter, otherwise: Option<Shell>) {
    let has_exited = interpreter.shell.flow == Flow::Exit && interpreter.shell.exit_traps.is_empty();
    if let Some(state) = otherwise.filter(|state| has_exited && state.flow == Flow::Next) {
        interpreter.shell = state;
        (interpreter.shell.past_exit, interpreter.shell.may_have_exited) = (true, true);
    }
}

/// Lists the actions of a branch that is only predicted not to run, since a prediction can be wrong.
pub fn rule_out(
    interpreter: &mut Interpreter,
    assumed: bool,
    work: impl FnOnce(&mut Interpreter),
) -> Option<Shell> {
    if interpreter.shell.decided {
        return None;
    }
    let (shell, input, jumps) =
        (interpreter.shell.clone(), interpreter.input.clone(), interpreter.pending_jumps.len());
    let output = mem::replace(&mut interpreter.output, Output::unread());
    interpreter.shell.assume(assumed);
    let end = interpreter.in_context(
        |context| (context.ruled_out, context.uncertain_branches) = (true, context.uncertain_branches + 1),
        |interpreter| {
            work(interpreter);
            let end = mem::replace(&mut interpreter.shell, shell);
            interpreter.run_exit_traps_of(end.clone());
            end
        },
    );
    (interpreter.input, interpreter.output) = (input, output);
    interpreter.pending_jumps.truncate(jumps);
    Some(end)
}

/// Follows something that may not run. The caller merges the shell's state.
pub fn run_uncertain(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter)) {
    let (mark, read) = (interpreter.disk.mark(), interpreter.input.read);
    let printed = interpreter.output.text.as_ref().map(Vec::len);
    interpreter.context.uncertain_branches += 1;
    work(interpreter);
    interpreter.context.uncertain_branches -= 1;
    interpreter.disk.mark_uncertain_since(mark);
    if interpreter.output.text.as_ref().map(Vec::len) != printed {
        interpreter.output.text = None;
    }
    if interpreter.input.read != read {
        interpreter.input.text = None;
    }
}

/// Follows something that may not run, and goes on from both outcomes.
pub fn run_optional(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter)) {
    let before = interpreter.shell.clone();
    run_uncertain(interpreter, work);
    join(interpreter, before);
}

/// Goes on from a state that covers both the current state and `other`.
pub fn join(interpreter: &mut Interpreter, mut other: Shell) {
    if interpreter.shell.flow == other.flow {
        return interpreter.shell.merge(other);
    }
    if other.flow == Flow::Next || interpreter.shell.flow == Flow::Exit {
        mem::swap(&mut interpreter.shell, &mut other);
    }
    if other.flow == Flow::Exit {
        interpreter.shell.may_have_exited = true;
        interpreter.run_exit_traps_of(other);
    } else {
        interpreter.pending_jumps.push(other);
    }
}

/// Merges in the pending jumps, from index `first` on, that jump to this point. `lands` says how each state's
/// flow goes on from here.
pub fn land_jumps(interpreter: &mut Interpreter, first: usize, lands: impl Fn(Flow) -> Flow) {
    interpreter.shell.flow = lands(interpreter.shell.flow);
    for mut state in interpreter.pending_jumps.split_off(first.min(interpreter.pending_jumps.len())) {
        state.flow = lands(state.flow);
        if state.flow == Flow::Next {
            join(interpreter, state)
        } else {
            interpreter.pending_jumps.push(state)
        }
    }
}

/// Follows a function or a sourced file, which `return` can leave.
pub fn until_return(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter)) {
    let (outer, first_jump) =
        (mem::replace(&mut interpreter.shell.may_return, true), interpreter.pending_jumps.len());
    work(interpreter);
    land_jumps(interpreter, first_jump, |flow| if flow == Flow::Return { Flow::Next } else { flow });
    interpreter.shell.may_return = outer;
}

/// Whether there is time for this round. If not, the prediction is partial.
pub fn has_time_for(budget: &mut Budget, round: usize) -> bool {
    budget.partial |= round >= MAX_ROUNDS;
    round < FREE_ROUNDS || round < MAX_ROUNDS && budget.spend_late()
}

/// Follows one round of a loop, which `continue` ends.
pub fn run_round(interpreter: &mut Interpreter, body: impl FnOnce(&mut Interpreter)) {
    let first_jump = interpreter.pending_jumps.len();
    interpreter.context.loops += 1;
    body(interpreter);
    interpreter.context.loops -= 1;
    land_jumps(interpreter, first_jump, |flow| if flow == Flow::Continue(1) { Flow::Next } else { flow });
}

/// Ends a loop, and merges in the states that have left it with `break`. `first_jump` is the number of jumps that
/// were pending when the loop began.
pub fn leave_loop(interpreter: &mut Interpreter, first_jump: usize) {
    land_jumps(interpreter, first_jump, |flow| match flow {
        Flow::Break(1) | Flow::Continue(1) => Flow::Next,
        Flow::Break(levels) => Flow::Break(levels - 1),
        Flow::Continue(levels) => Flow::Continue(levels - 1),
        other => other,
    });
}

/// Follows a first round, then a later one in which whatever the rounds change is unknown.
pub fn any_number_of_times(interpreter: &mut Interpreter, round: impl Fn(&mut Interpreter)) {
    let (before, first) = (interpreter.shell.clone(), interpreter.actions.len());
    run_optional(interpreter, &round);
    if interpreter.shell.has_same_values(&before) {
        return;
    }
    let second = interpreter.actions.len();
    run_optional(interpreter, &round);
    let (earlier, later) = interpreter.actions[first..].split_at(second - first);
    let repeats = |(a, b): (&Action, &Action)| {
        let text = |arg: &Arg| arg.text.clone();
        a.argv.iter().map(text).eq(b.argv.iter().map(text))
            && (&a.cwd, &a.unknown) == (&b.cwd, &b.unknown)
            && b.changes.iter().all(|new| a.changes.iter().any(|old| old.path == new.path))
    };
    if earlier.len() == later.len() && earlier.iter().zip(later).all(repeats) {
        interpreter.actions.truncate(second);
        // Values refer to actions by index, so the references to the dropped actions must go too.
        interpreter.shell.drop_links_from(second);
        interpreter.pending_jumps.iter_mut().for_each(|state| state.drop_links_from(second));
    }
}
