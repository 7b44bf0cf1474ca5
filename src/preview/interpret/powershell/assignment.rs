//! Simulates PowerShell's assignments to a variable, to a list of variables, or to a member such as `$table.key`.

use std::rc::Rc;

use super::{evaluate, output, variables};
use crate::preview::interpret::Interpreter;
use crate::preview::interpret::powershell_state::value::Value;
use crate::shell::powershell::{Accessor, Expression};
use crate::text::matching::one_of;

pub fn assign(interpreter: &mut Interpreter, target: &Expression, value: Value) {
    match target {
        Expression::Variable(name) => variables::set(&mut interpreter.process(), name, value),
        Expression::Cast(_, target) => assign(interpreter, target, value),
        Expression::List(targets) => {
            let is_exact = value.is_known() && value.items().len() == targets.len();
            for (index, target) in targets.iter().enumerate() {
                assign(
                    interpreter,
                    target,
                    if is_exact { value.items()[index].clone() } else { Value::derived([&value]) },
                );
            }
        }
        Expression::Access(owner, accessors, written) => {
            assign_member(interpreter, owner, accessors, written, value)
        }
        _ => {}
    }
}

/// Simulates an assignment such as `$owner.key = value`. `written` is the source text of its left side.
fn assign_member(
    interpreter: &mut Interpreter,
    owner: &Expression,
    accessors: &[Accessor],
    written: &str,
    value: Value,
) {
    match (evaluate(interpreter, owner), accessors) {
        (Value::Table(mut entries), [Accessor::Property(key) | Accessor::Index(key)]) => {
            let key = evaluate(interpreter, key).string();
            let is_known = key.is_some();
            Rc::make_mut(&mut entries).extend(key.map(|key| (key, value.flattened())));
            assign(interpreter, owner, if is_known { Value::Table(entries) } else { Value::unknown("$(…)") });
        }
        (old @ (Value::Table(_) | Value::List(_)), _) => {
            assign(interpreter, owner, Value::derived([&old, &value]))
        }
        // Setting a property of a file, or of an unknown object, may change the disk, as `$file.IsReadOnly = $true`
        // does.
        _ => drop(output::opaque_call(interpreter, written)),
    }
}

/// Makes the variable `target` unknown if `accessors` call a method, such as `Add`, that changes its list or hash
/// table.
pub fn note_method_call(
    interpreter: &mut Interpreter,
    target: &Expression,
    value: &Value,
    accessors: &[Accessor],
) {
    const MUTATING_METHODS: &str = "add addrange insert remove removeat clear";
    let changes = |name: &Expression| match name {
        Expression::Text(name) => one_of(&name.to_lowercase(), MUTATING_METHODS),
        _ => false,
    };
    if matches!(value, Value::List(_) | Value::Table(_))
        && accessors.iter().any(|accessor| matches!(accessor, Accessor::Method(name, _) if changes(name)))
    {
        assign(interpreter, target, Value::derived([value]));
    }
}
