//! Evaluates PowerShell's expressions.

use std::rc::Rc;

use super::{assignment, evaluate, flow, members, operators, paths, value_of};
use crate::preview::Arg;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::{Interpreter, control};
use crate::shell::powershell::Expression;
use crate::text::matching::one_of;

/// Evaluates an expression that contains other expressions or statements.
pub fn evaluate_compound(interpreter: &mut Interpreter, expression: &Expression) -> Value {
    match expression {
        Expression::Interpolated(parts) | Expression::Word(parts) => {
            let parts: Vec<Arg> = parts.iter().map(|part| evaluate(interpreter, part).to_arg()).collect();
            let all_of = if let [whole] = &parts[..] { whole.all_of.clone() } else { None };
            let fits = interpreter.limits.count_bytes(parts.iter().map(|part| part.text.len()).sum());
            Arg { all_of, ..Arg::join(parts.iter().filter(|_| fits), b"") }.into()
        }
        Expression::List(items) => Value::list(items.iter().map(|item| evaluate(interpreter, item))),
        Expression::Group(block) => value_of(interpreter, block),
        Expression::Array(block) => Value::list(value_of(interpreter, block).items().to_vec()),
        Expression::Table(entries) => {
            let entry = |(key, value)| {
                (
                    evaluate(interpreter, key).to_arg().lossy().into_owned(),
                    value_of(interpreter, std::slice::from_ref(value)).flattened(),
                )
            };
            Value::Table(Rc::new(entries.iter().map(|(key, value)| (key, value)).map(entry).collect()))
        }
        Expression::Cast(name, operand) => {
            let value = evaluate(interpreter, operand);
            cast(&mut interpreter.process(), name, value)
        }
        Expression::Unary(operator, operand) => unary(interpreter, operator, operand),
        Expression::Operations(first, rest) => {
            let first = evaluate(interpreter, first);
            rest.iter().fold(first, |left, (operator, right)| binary(interpreter, left, operator, right))
        }
        Expression::Ternary(parts) => {
            let [condition, then, otherwise] = &**parts;
            flow::test(interpreter, |interpreter| evaluate(interpreter, condition));
            Value::list(flow::branch(
                interpreter,
                |interpreter| vec![evaluate(interpreter, then)],
                |interpreter| vec![evaluate(interpreter, otherwise)],
            ))
            .single()
        }
        Expression::Access(target, accessors, written) => {
            let first = evaluate(interpreter, target);
            assignment::note_method_call(interpreter, target, &first, accessors);
            accessors
                .iter()
                .fold(first, |value, accessor| members::access(interpreter, &value, accessor, written))
        }
        simple => evaluate(interpreter, simple),
    }
}

fn cast(process: &mut Process<'_>, name: &str, value: Value) -> Value {
    match name {
        "void" => Value::Null,
        "string" => value.to_arg().into(),
        "bool" => value.truth().map_or_else(|| Value::derived([&value]), Value::Bool),
        "int" | "long" | "int32" | "int64" => {
            value.number().map_or_else(|| Value::derived([&value]), Value::Number)
        }
        "io.fileinfo" | "io.directoryinfo" => paths::item_at(process, &value.to_arg()),
        _ if one_of(name, "array string[] object[] ordered hashtable pscustomobject psobject") => value,
        _ => Value::derived([&value]),
    }
}

fn unary(interpreter: &mut Interpreter, operator: &str, operand: &Expression) -> Value {
    let value = evaluate(interpreter, operand);
    let result = match operator {
        "not" => value.truth().map(|truth| Value::Bool(!truth)),
        "-" => value.number().and_then(i64::checked_neg).map(Value::Number),
        "," => Some(Value::list([value.clone()])),
        "join" => Some(Arg::join(&value.args(), b"").into()),
        "++" | "--" => {
            let changed =
                operators::operate(&mut interpreter.limits, &value, &operator[..1], &Value::Number(1));
            assignment::assign(interpreter, operand, changed);
            // As a statement, `$i++` outputs nothing. Its use inside an expression is too rare to simulate, so its
            // value there is unknown.
            Some(Value::Null).filter(|_| !interpreter.output.wanted)
        }
        _ => None,
    };
    result.unwrap_or_else(|| Value::derived([&value]))
}

/// Evaluates a binary operator. `-and`, `-or` and `??` evaluate their right side only if the left does not decide the
/// result. The left side may be only a prediction, as with `Test-Path`, so the policy still judges the right side.
fn binary(interpreter: &mut Interpreter, left: Value, operator: &str, right: &Expression) -> Value {
    let result = match (operator, left.truth()) {
        ("and", Some(false)) | ("or", Some(true)) => Value::Bool(operator == "or"),
        ("??", _) if left.is_known() && !matches!(left, Value::Null | Value::Unset(_)) => left,
        _ => {
            let right = evaluate(interpreter, right);
            return operators::operate(&mut interpreter.limits, &left, operator, &right);
        }
    };
    control::rule_out(interpreter, operator == "and", |interpreter| drop(evaluate(interpreter, right)));
    result
}
