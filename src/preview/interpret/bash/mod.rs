//! Simulates the commands of bash, and of similar shells such as sh and zsh.

mod branches;
mod builtins;
mod calls;
pub mod condition;
mod expand;
mod loops;
pub mod options;
mod redirect;
pub mod scripts;
mod simple;
mod variables;

use std::mem;
use std::rc::Rc;

use self::expand::Expander;
use super::flow::Flow;
use super::streams::Input;
use super::{Interpreter, control, record};
use crate::preview::Stdin;
use crate::shell::{self, Command};

/// Parses and simulates `text`. After a syntax error, the lines before the error are still simulated, since bash would
/// run them.
pub fn run_text(interpreter: &mut Interpreter, text: &[u8]) {
    if !interpreter.limits.count_parsing(text.len()) {
        return;
    }
    match shell::parse(text) {
        Ok(command) => run(interpreter, &command),
        Err(error) => {
            interpreter.reject(&error);
            if !interpreter.limits.is_halted()
                && let Some(command) = shell::parse_leading_lines(text)
            {
                run(interpreter, &command);
            }
            interpreter.shell.status = None;
        }
    }
}

/// Simulates `command`, unless an earlier `break`, `continue`, `return` or `exit` skips it.
pub fn run(interpreter: &mut Interpreter, command: &Command) {
    if interpreter.shell.flow == Flow::Next {
        interpreter.shell.forget_unchecked_cd();
        let functions = command.is_conditional().then(|| interpreter.shell.functions.clone());
        interpreter.nested(|interpreter| dispatch(interpreter, command));
        // A function that is defined under a condition counts as possibly undefined, even if the condition seems
        // certain. The function could otherwise hide a program of the same name from the policy.
        if let Some(before) = functions {
            interpreter.shell.functions.merge(&before);
        }
    }
}

fn dispatch(interpreter: &mut Interpreter, command: &Command) {
    match command {
        Command::Simple { assignments, words, redirects } => {
            simple::run(interpreter, assignments, words, redirects);
            exit_on_error(interpreter);
        }
        Command::Sequence(commands) if commands.is_empty() => interpreter.shell.set_status(Some(true)),
        Command::Sequence(commands) => commands.iter().for_each(|command| run(interpreter, command)),
        Command::Chain(first, links) => branches::chain(interpreter, first, links),
        Command::Pipeline(stages) => pipeline(interpreter, stages),
        Command::Background(job) => {
            let mark = interpreter.disk.mark();
            interpreter.in_context(
                |context| context.forks += 1,
                |interpreter| interpreter.subshell(|interpreter| run(interpreter, job)),
            );
            // The commands after a background job may run before the job makes its changes.
            interpreter.disk.mark_uncertain_since(mark);
            interpreter.shell.set_status(Some(true));
        }
        Command::Not(inner) => {
            run_tested(interpreter, inner);
            interpreter.shell.forget_unchecked_cd();
            interpreter.shell.status = interpreter.shell.status.map(|success| !success);
        }
        Command::Subshell(body) => interpreter.subshell(|interpreter| run(interpreter, body)),
        Command::Redirected(body, redirects) => {
            redirect::with_redirects(interpreter, redirects, |interpreter| {
                record::flush_redirects(interpreter);
                run(interpreter, body);
            })
        }
        Command::If { condition, then, otherwise } => {
            run_tested(interpreter, condition);
            control::branch(
                interpreter,
                |interpreter| run(interpreter, then),
                |interpreter| run(interpreter, otherwise),
            );
        }
        Command::While { condition, body, step } => {
            loops::while_loop(interpreter, condition, body, step.as_ref())
        }
        Command::For { name, words, body, select } => {
            loops::for_loop(interpreter, name, words, body, *select)
        }
        Command::Case { word, arms } => branches::case(interpreter, word, arms),
        Command::Function { name, body } => {
            interpreter.shell.functions.define(name, body, interpreter.context.script.clone());
            interpreter.shell.set_status(Some(true));
        }
        Command::Arithmetic(expression) => {
            let value = Expander::new(interpreter).arithmetic(expression);
            interpreter.shell.set_definite_status(value.map(|value| value != 0));
        }
        Command::Test { operator, operands } => condition::extended_test(interpreter, operator, operands),
    }
}

/// Simulates a command whose failure does not trigger `set -e`, such as the condition of an `if`.
pub fn run_tested(interpreter: &mut Interpreter, command: &Command) {
    let outer = mem::replace(&mut interpreter.context.is_status_tested, true);
    run(interpreter, command);
    interpreter.context.is_status_tested = outer;
}

/// Applies `set -e` after a command. The next command runs only if this one succeeded, so the simulation continues on
/// the assumption that it did.
fn exit_on_error(interpreter: &mut Interpreter) {
    if interpreter.shell.options.errexit
        && !interpreter.context.is_status_tested
        && interpreter.shell.flow == Flow::Next
    {
        interpreter.shell.assume(true);
    }
}

/// Simulates each stage of a pipeline in a subshell, with the previous stage's output as its input.
fn pipeline(interpreter: &mut Interpreter, stages: &[Command]) {
    let Some((last, earlier)) = stages.split_last() else { return };
    let last_consumer =
        stages.iter().rposition(|stage| simple::may_act_on_input(&interpreter.shell, stage)).unwrap_or(0);
    let mut outer = None;
    let mut all_succeed = true;
    interpreter.context.forks += 1;
    for (index, stage) in earlier.iter().enumerate() {
        let (text, fed_by) = interpreter
            .collect_output(interpreter.output.wanted || index < last_consumer, |interpreter| {
                run_tested(interpreter, stage)
            });
        all_succeed &= interpreter.shell.status == Some(true);
        let source = fed_by.last().map_or(Stdin::Inherited, |&action| Stdin::Pipe(action));
        let previous =
            mem::replace(&mut interpreter.input, Input { source, text: text.map(Rc::from), read: 0, fed_by });
        outer.get_or_insert(previous);
    }
    if interpreter.shell.options.lastpipe {
        run_tested(interpreter, last)
    } else {
        interpreter.subshell(|interpreter| run_tested(interpreter, last))
    }
    interpreter.context.forks -= 1;
    if let Some(outer) = outer {
        interpreter.input = outer;
    }
    if interpreter.shell.options.pipefail && !all_succeed {
        interpreter.shell.status = None;
    }
}
