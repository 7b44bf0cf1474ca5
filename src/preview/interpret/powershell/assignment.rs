//! Assignments to variables, to lists of them and to members.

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
        // Setting a property of a file, or of an object that is not known, may write.
        _ => drop(output::opaque_call(interpreter, written)),
    }
}

/// Notes a call of a method such as `Add`, which may change the list or the table that a variable holds.
pub fn note_method_call(
    interpreter: &mut Interpreter,
    target: &Expression,
    value: &Value,
    accessors: &[Accessor],
) {
    let changes = |name: &Expression| matches!(name, Expression::Text(name) if one_of(&name.to_lowercase(), "add addrange insert remove removeat clear"));
    if matches!(value, Value::List(_) | Value::Table(_))
        && accessors.iter().any(|accessor| matches!(accessor, Accessor::Method(name, _) if changes(name)))
    {
        assign(interpreter, target, Value::derived([value]));
    }
}
