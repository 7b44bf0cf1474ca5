//! The control flow that bash, PowerShell and cmd share: branches, loops and jumps.
//!
//! A condition may be unknown, so several states of the shell can be possible at once. The interpreter merges them and
//! continues from the merged state. A state that has left by `break`, `continue` or `return` is kept in
//! `Interpreter::pending_jumps` until the interpreter reaches the target of the jump, and is merged in there.

use std::mem;

use super::Interpreter;
use super::flow::Flow;
use super::state::Shell;
use super::streams::Output;
use crate::disk::budget::Budget;
use crate::preview::{Action, Arg};

/// The number of iterations of a loop that are simulated even when the time budget has run out.
const FREE_ROUNDS: usize = 64;

/// The most iterations of one loop that are simulated.
const MAX_ROUNDS: usize = 50_000;

/// Simulates a choice between two branches by the last command's exit status.
///
/// If the status is unknown, both branches run and their states are merged. If it is known, one branch runs, and
/// [`rule_out`] records the other's actions for the policy to judge.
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
            continue_past_exit(interpreter, otherwise);
        }
        Some(false) => {
            let otherwise = rule_out(interpreter, true, on_success);
            on_failure(interpreter);
            continue_past_exit(interpreter, otherwise);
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

/// Keeps the simulation going after an `exit` that depends on a prediction, as in `cd missing || exit`. `otherwise` is
/// the state at the end of the branch that was not taken. The later commands are recorded as actions that are not
/// expected to run, so that the policy still judges them.
fn continue_past_exit(interpreter: &mut Interpreter, otherwise: Option<Shell>) {
    let has_exited = interpreter.shell.flow == Flow::Exit && interpreter.shell.exit_traps.is_empty();
    if let Some(state) = otherwise.filter(|state| has_exited && state.flow == Flow::Next) {
        interpreter.shell = state;
        (interpreter.shell.is_past_exit, interpreter.shell.may_have_exited) = (true, true);
    }
}

/// Records the actions of a branch that is predicted not to run, so that the policy judges them in case the prediction
/// is wrong. `work` simulates the branch, as if the last command's status were `assumed_success`.
///
/// Returns the shell's state at the end of the branch, and leaves the current state unchanged. If the status follows
/// from the command's text alone, as for `[ a = b ]`, the branch cannot run, so this does nothing and returns `None`.
pub fn rule_out(
    interpreter: &mut Interpreter,
    assumed_success: bool,
    work: impl FnOnce(&mut Interpreter),
) -> Option<Shell> {
    if interpreter.shell.is_status_definite {
        return None;
    }
    let (shell, input, jumps) =
        (interpreter.shell.clone(), interpreter.input.clone(), interpreter.pending_jumps.len());
    let output = mem::replace(&mut interpreter.output, Output::discarded());
    interpreter.shell.assume(assumed_success);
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

/// Simulates `work`, which may or may not run, and marks its effects on the disk and the standard streams as uncertain.
/// The caller must merge or restore the shell's state.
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

/// Simulates `work`, which may or may not run, and merges the shell's states from before and after it.
pub fn run_optional(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter)) {
    let before = interpreter.shell.clone();
    run_uncertain(interpreter, work);
    join(interpreter, before);
}

/// Merges `other`, the state at the end of another branch, into the current state. If the two differ in their [`Flow`],
/// they are not merged. A state that has left by `break`, `continue` or `return` is then kept as a pending jump, and a
/// state that has exited is dropped.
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

/// Merges in the pending jumps whose target is this point of the script. Only those from index `first` on are
/// considered. `lands` maps a state's flow to its flow after this point, which is `Flow::Next` if the jump ends here.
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

/// Simulates the body of a function or a sourced file, and continues after that body if it executes a `return`.
pub fn until_return(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter)) {
    let (outer, first_jump) =
        (mem::replace(&mut interpreter.shell.may_return, true), interpreter.pending_jumps.len());
    work(interpreter);
    land_jumps(interpreter, first_jump, |flow| if flow == Flow::Return { Flow::Next } else { flow });
    interpreter.shell.may_return = outer;
}

/// Returns whether the limits allow iteration number `round` of a loop. If they do not, marks the prediction as
/// partial.
pub fn has_time_for(budget: &mut Budget, round: usize) -> bool {
    budget.partial |= round >= MAX_ROUNDS;
    round < FREE_ROUNDS || round < MAX_ROUNDS && budget.spend_late()
}

/// Simulates one iteration of a loop, and merges in the states that have left the iteration with `continue`.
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

/// Approximates a loop whose number of iterations is unknown.
///
/// `round` simulates one iteration. It first runs as code that may be skipped, which makes the variables that it
/// changes unknown. If it changed any, it runs again with those unknown values. The second iteration's actions are
/// dropped if they only repeat the first's.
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
        // Values refer to actions by index, so the references to the dropped actions must be removed too.
        interpreter.shell.forget_actions_from(second);
        interpreter.pending_jumps.iter_mut().for_each(|state| state.forget_actions_from(second));
    }
}
