//! Simulates PowerShell's statements, with values and conditions that may be unknown.
//!
//! Statements and expressions nest inside each other. The files of this folder evaluate a nested construct by calling
//! [`run`], [`value_of`] or [`evaluate`], so that they need not import each other in a cycle.

mod assignment;
mod binding;
mod blocks;
mod cmdlets;
mod commands;
mod dotnet;
mod expressions;
mod file_cmdlets;
mod flow;
mod items;
mod members;
mod operators;
mod output;
mod paths;
mod pipeline_cmdlets;
pub mod startup;
mod statements;
mod variables;
mod web;

use super::Interpreter;
use super::flow::Flow;
use super::powershell_state::value::Value;
use crate::shell::powershell::{self, Expression, Statement};

/// Simulates `text` as `pwsh -Command` would run it, and returns its output.
pub fn run_text(interpreter: &mut Interpreter, text: &str) -> Vec<Value> {
    if !interpreter.limits.count_parsing(text.len()) {
        return Vec::new();
    }
    match powershell::parse(text) {
        Ok(block) => run(interpreter, &block),
        Err(error) => {
            interpreter.reject(&error);
            vec![Value::unknown("$(…)")]
        }
    }
}

/// Simulates `block`, and returns its output.
pub fn run(interpreter: &mut Interpreter, block: &[Statement]) -> Vec<Value> {
    let mut output = Vec::new();
    for statement in block {
        if interpreter.shell.flow == Flow::Next {
            interpreter.shell.forget_unchecked_cd();
            output.extend(nested(interpreter, |interpreter| statements::statement(interpreter, statement)));
        }
    }
    output
}

/// Simulates `block`, and returns its output as one value. That value may affect which files change, so cmdlets such as
/// `Get-ChildItem` walk the disk to compute it.
pub fn value_of(interpreter: &mut Interpreter, block: &[Statement]) -> Value {
    let outer = std::mem::replace(&mut interpreter.output.wanted, true);
    let value = match block {
        // A single pipeline's value is returned as it is. Splitting it into items would lose the difference between an
        // empty list, `$null` and an unset variable.
        [Statement::Pipelines(stages, links)] if links.is_empty() && interpreter.shell.flow == Flow::Next => {
            nested(interpreter, |interpreter| commands::pipeline(interpreter, stages))
        }
        _ => Value::collect(run(interpreter, block)),
    };
    interpreter.output.wanted = outer;
    value
}

pub fn evaluate(interpreter: &mut Interpreter, expression: &Expression) -> Value {
    match expression {
        Expression::Text(text) => Value::text(text),
        Expression::Number(number) => number.map_or_else(|| Value::unknown("$(…)"), Value::Number),
        Expression::Variable(name) => variables::get(&mut interpreter.process(), name),
        Expression::Type(name) => Value::Type(name.as_str().into()),
        Expression::Block(block) => Value::Block(block.clone()),
        _ => {
            let value = nested(interpreter, |interpreter| {
                Some(expressions::evaluate_compound(interpreter, expression))
            });
            value
                .filter(|value| interpreter.limits.count_bytes(value.size()))
                .unwrap_or_else(|| Value::unknown("$(…)"))
        }
    }
}

/// Runs `work` one level of nesting deeper. If a limit has been exceeded, skips `work` and returns the default value.
pub fn nested<T: Default>(interpreter: &mut Interpreter, work: impl FnOnce(&mut Interpreter) -> T) -> T {
    let mut result = T::default();
    interpreter.nested(|interpreter| result = work(interpreter));
    result
}
