//! The values of expressions.

use std::rc::Rc;

use super::{PowerShell, Value};
use crate::preview::Arg;
use crate::shell::powershell::Expression;
use crate::text::matching::one_of;

impl PowerShell<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Text(text) => Value::text(text),
            Expression::Number(number) => number.map_or_else(|| Value::unknown("$(…)"), Value::Number),
            Expression::Variable(name) => self.variable(name),
            Expression::Type(name) => Value::Type(name.as_str().into()),
            Expression::Block(block) => Value::Block(block.clone()),
            _ => {
                let value = self.nested(|this| Some(this.evaluate_compound(expression)));
                value
                    .filter(|value| self.host.count_bytes(value.size()))
                    .unwrap_or_else(|| Value::unknown("$(…)"))
            }
        }
    }

    fn evaluate_compound(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Interpolated(parts) | Expression::Word(parts) => {
                let parts: Vec<Arg> = parts.iter().map(|part| self.evaluate(part).to_arg()).collect();
                let all_of = if let [whole] = &parts[..] { whole.all_of.clone() } else { None };
                let fits = self.host.count_bytes(parts.iter().map(|part| part.text.len()).sum());
                Arg { all_of, ..Arg::join(parts.iter().filter(|_| fits), b"") }.into()
            }
            Expression::List(items) => Value::list(items.iter().map(|item| self.evaluate(item))),
            Expression::Group(block) => self.value_of(block),
            Expression::Array(block) => Value::list(self.value_of(block).items().to_vec()),
            Expression::Table(entries) => {
                let entry = |(key, value)| {
                    (
                        self.evaluate(key).to_arg().lossy().into_owned(),
                        self.value_of(std::slice::from_ref(value)).flattened(),
                    )
                };
                Value::Table(Rc::new(entries.iter().map(|(key, value)| (key, value)).map(entry).collect()))
            }
            Expression::Cast(name, operand) => {
                let value = self.evaluate(operand);
                self.cast(name, value)
            }
            Expression::Unary(operator, operand) => self.unary(operator, operand),
            Expression::Operations(first, rest) => {
                let first = self.evaluate(first);
                rest.iter().fold(first, |left, (operator, right)| self.binary(left, operator, right))
            }
            Expression::Ternary(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.test(|this| this.evaluate(condition));
                Value::list(
                    self.branch(|this| vec![this.evaluate(then)], |this| vec![this.evaluate(otherwise)]),
                )
                .single()
            }
            Expression::Access(target, accessors, written) => {
                let first = self.evaluate(target);
                self.note_method_call(target, &first, accessors);
                accessors.iter().fold(first, |value, accessor| self.access(&value, accessor, written))
            }
            simple => self.evaluate(simple),
        }
    }

    fn cast(&mut self, name: &str, value: Value) -> Value {
        match name {
            "void" => Value::Null,
            "string" => value.to_arg().into(),
            "bool" => value.truth().map_or_else(|| Value::derived([&value]), Value::Bool),
            "int" | "long" | "int32" | "int64" => {
                value.number().map_or_else(|| Value::derived([&value]), Value::Number)
            }
            "io.fileinfo" | "io.directoryinfo" => self.item_at(&value.to_arg()),
            _ if one_of(name, "array string[] object[] ordered hashtable pscustomobject psobject") => value,
            _ => Value::derived([&value]),
        }
    }

    fn unary(&mut self, operator: &str, operand: &Expression) -> Value {
        let value = self.evaluate(operand);
        let result = match operator {
            "not" => value.truth().map(|truth| Value::Bool(!truth)),
            "-" => value.number().and_then(i64::checked_neg).map(Value::Number),
            "," => Some(Value::list([value.clone()])),
            "join" => Some(Arg::join(&value.args(), b"").into()),
            "++" | "--" => {
                let changed = self.operate(&value, &operator[..1], &Value::Number(1));
                self.assign(operand, changed);
                // The operator gives no value as a statement. Inside an expression it is too rare to follow, so
                // its value is unknown.
                Some(Value::Null).filter(|_| !self.host.output.wanted)
            }
            _ => None,
        };
        result.unwrap_or_else(|| Value::derived([&value]))
    }

    /// Evaluates a binary operator. `-and`, `-or` and `??` evaluate their right side only if the left does not
    /// decide the result.
    fn binary(&mut self, left: Value, operator: &str, right: &Expression) -> Value {
        match (operator, left.truth()) {
            ("and", Some(false)) | ("or", Some(true)) => Value::Bool(operator == "or"),
            ("??", _) if left.is_known() && !matches!(left, Value::Null | Value::Unset(_)) => left,
            _ => {
                let right = self.evaluate(right);
                self.operate(&left, operator, &right)
            }
        }
    }
}
