//! Simulates each kind of PowerShell statement.

use super::{assignment, blocks, commands, evaluate, flow, nested, operators, run, value_of, variables};
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::{Interpreter, control};
use crate::shell::ChainOperator;
use crate::shell::powershell::{Block, Expression, Jump, Statement};

/// The most iterations of a loop that are simulated one by one while its condition is known. After that, the body is
/// simulated as running any number of times.
const MAX_EXACT_ROUNDS: usize = 64;

pub fn statement(interpreter: &mut Interpreter, statement: &Statement) -> Vec<Value> {
    match statement {
        Statement::Pipelines(first, links) => {
            let mut output = commands::pipeline(interpreter, first).items().to_vec();
            for (operator, stages) in links {
                let run =
                    |interpreter: &mut Interpreter| commands::pipeline(interpreter, stages).items().to_vec();
                output.extend(match operator {
                    ChainOperator::And => flow::branch(interpreter, run, |_| vec![]),
                    ChainOperator::Or => flow::branch(interpreter, |_| vec![], run),
                });
            }
            return output;
        }
        Statement::Assignment { target, operator, value } => {
            let mut value = value_of(interpreter, std::slice::from_ref(value));
            if !operator.is_empty() {
                let old = evaluate(interpreter, target);
                value = operators::operate(&mut interpreter.limits, &old, operator, &value);
            }
            assignment::assign(interpreter, target, value);
        }
        Statement::If { clauses, otherwise } => return run_if(interpreter, clauses, otherwise),
        Statement::ForEach { variable, items, body } => {
            let items = value_of(interpreter, std::slice::from_ref(items));
            return flow::for_each(interpreter, items.items(), variable, &|interpreter| {
                run(interpreter, body)
            });
        }
        Statement::Loop { start, condition, step, body } => {
            run(interpreter, start);
            return run_loop(interpreter, condition.as_deref(), step, body);
        }
        Statement::Switch { subject, is_exact, arms } => {
            let subject =
                if subject.is_empty() { Value::unknown("$_") } else { value_of(interpreter, subject) };
            let subjects = if subject.items().is_empty() { &[Value::Null] } else { subject.items() };
            return flow::for_each(interpreter, subjects, "_", &|interpreter| {
                switch(interpreter, *is_exact, arms)
            });
        }
        Statement::Function { name, body } => {
            interpreter.shell.powershell.set(&format!("function:{name}"), Value::Block(body.clone()))
        }
        Statement::Parameters(_) => {}
        Statement::Process(body) => return blocks::process_block(interpreter, body),
        Statement::Try { body, handlers, finally } => return run_try(interpreter, body, handlers, finally),
        Statement::Jump(jump, value) => return run_jump(interpreter, *jump, value.as_deref()),
    }
    Vec::new()
}

fn run_if(interpreter: &mut Interpreter, clauses: &[(Statement, Block)], otherwise: &Block) -> Vec<Value> {
    let Some(((condition, body), later)) = clauses.split_first() else { return run(interpreter, otherwise) };
    flow::test(interpreter, |interpreter| value_of(interpreter, std::slice::from_ref(condition)));
    flow::branch(
        interpreter,
        |interpreter| run(interpreter, body),
        |interpreter| nested(interpreter, |interpreter| run_if(interpreter, later, otherwise)),
    )
}

fn run_loop(
    interpreter: &mut Interpreter,
    condition: Option<&Statement>,
    step: &Block,
    body: &Block,
) -> Vec<Value> {
    let (first_jump, mut output) = (interpreter.pending_jumps.len(), Vec::new());
    let round = |interpreter: &mut Interpreter| {
        let output = flow::run_round(interpreter, &|interpreter| run(interpreter, body));
        run(interpreter, step);
        output
    };
    for count in 0.. {
        flow::test(interpreter, |interpreter| {
            condition.map_or(Value::unknown("$?"), |it| value_of(interpreter, std::slice::from_ref(it)))
        });
        match interpreter.shell.status {
            Some(false) if count == 0 => drop(flow::branch(interpreter, round, |_| Vec::new())),
            Some(false) => {}
            Some(true) if count < MAX_EXACT_ROUNDS && interpreter.pending_jumps.len() == first_jump => {
                output.extend(round(interpreter));
                if interpreter.shell.flow == Flow::Next && !interpreter.limits.is_halted() {
                    continue;
                }
            }
            _ => output.extend(flow::any_number_of_times(interpreter, round)),
        }
        break;
    }
    control::leave_loop(interpreter, first_jump);
    output
}

/// Simulates each arm of a `switch` that the current item, `$_`, may match.
fn switch(interpreter: &mut Interpreter, is_exact: bool, arms: &[(Option<Expression>, Block)]) -> Vec<Value> {
    let (subject, mut output, mut has_matched) =
        (variables::get(&mut interpreter.process(), "_"), Vec::new(), Some(false));
    let (cases, defaults): (Vec<_>, Vec<_>) = arms.iter().partition(|(pattern, _)| pattern.is_some());
    for (pattern, body) in cases.into_iter().chain(defaults) {
        let matches = match pattern.as_ref().map(|pattern| evaluate(interpreter, pattern)) {
            None => has_matched.map(|has_matched| !has_matched),
            Some(Value::Block(test)) => value_of(interpreter, &test.body).truth(),
            Some(pattern) => operators::operate(&mut interpreter.limits, &subject, "eq", &pattern)
                .truth()
                .filter(|_| is_exact),
        };
        has_matched = if has_matched == Some(true) || matches == Some(false) { has_matched } else { matches };
        interpreter.shell.set_definite_status(matches);
        output.extend(flow::branch(interpreter, |interpreter| run(interpreter, body), |_| Vec::new()));
    }
    output
}

fn run_try(interpreter: &mut Interpreter, body: &Block, handlers: &[Block], finally: &Block) -> Vec<Value> {
    let before = interpreter.shell.clone();
    let mut output = run(interpreter, body);
    // A `return` or `throw` in the body must not skip the handlers or `finally`, so the jump is set aside until they
    // have run.
    let flow = std::mem::take(&mut interpreter.shell.flow);
    for handler in handlers {
        output.extend(flow::run_optional(interpreter, |interpreter| {
            interpreter.shell.merge(before.clone());
            variables::set(&mut interpreter.process(), "_", Value::unknown("$_"));
            run(interpreter, handler)
        }));
    }
    output.extend(run(interpreter, finally));
    if interpreter.shell.flow == Flow::Next && (flow != Flow::Exit || handlers.is_empty()) {
        interpreter.shell.flow = flow;
    }
    output
}

fn run_jump(interpreter: &mut Interpreter, jump: Jump, value: Option<&Statement>) -> Vec<Value> {
    let output = value.map(|value| run(interpreter, std::slice::from_ref(value))).unwrap_or_default();
    let is_in_loop = interpreter.context.loops > 0;
    interpreter.shell.flow = match jump {
        Jump::Break if is_in_loop => Flow::Break(1),
        Jump::Continue if is_in_loop => Flow::Continue(1),
        Jump::Break | Jump::Continue => Flow::Next,
        Jump::Return if interpreter.shell.may_return => Flow::Return,
        // A caller's `catch` may handle the error, so a `throw` inside a function leaves only that function.
        Jump::Throw if interpreter.shell.may_return => Flow::Return,
        Jump::Return | Jump::Exit | Jump::Throw => Flow::Exit,
    };
    if jump == Jump::Return { output } else { Vec::new() }
}
