//! Evaluates PowerShell's binary operators. An operator that is not implemented here gives an unknown value.

use crate::preview::Arg;
use crate::preview::interpret::limits::Limits;
use crate::preview::interpret::powershell_state::value::Value;
use crate::text::pattern::Pattern;

/// The most numbers in a range such as `1..9` that is expanded. A longer range counts as unknown.
const MAX_RANGE: i64 = 1000;

/// The longest text that is searched or replaced in. The cost can grow with the square of the length, so the result for
/// longer text is unknown.
pub const MAX_SEARCHED: usize = 4096;

/// The longest replacement text that is applied. A longer text could make the result huge, so the result is unknown.
pub const MAX_REPLACEMENT: usize = 256;

/// The longest separator for which `-join` is computed.
const MAX_JOIN_SEPARATOR: usize = 64;

/// The most memory, in bytes, that a compiled regular expression may use.
const MAX_COMPILED_REGEX: usize = 1 << 16;

/// Applies a binary operator. `operator` is a sign such as `+`, or a lower-case name without its dash, such as `eq`.
pub fn operate(limits: &mut Limits, left: &Value, operator: &str, right: &Value) -> Value {
    let result = arithmetic(left, operator, right)
        .or_else(|| holds(left, operator, right).map(Value::Bool))
        .or_else(|| on_text(left, operator, right));
    result.filter(|value| limits.count_bytes(value.size())).unwrap_or_else(|| Value::derived([left, right]))
}

fn arithmetic(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    Some(match (left, operator) {
        (Value::List(_), "+") => Value::list([left.clone(), right.clone()]),
        (Value::Null | Value::Unset(_), "??") => right.clone(),
        (Value::Null | Value::Unset(_), "+") if !matches!(right, Value::Text(_)) => right.clone(),
        (Value::Text(_) | Value::Null | Value::Unset(_), "+") => {
            Arg::join([&left.to_arg(), &right.to_arg()], b"").into()
        }
        (Value::Number(left), "+") => Value::Number(left.checked_add(right.number()?)?),
        (Value::Number(left), "*") => Value::Number(left.checked_mul(right.number()?)?),
        (_, "-") => Value::Number(left.number()?.checked_sub(right.number()?)?),
        (_, "%") => Value::Number(left.number()?.checked_rem(right.number()?)?),
        (_, "..") => {
            let (first, last) = (left.number()?, right.number()?);
            (0..MAX_RANGE)
                .contains(&last.checked_sub(first)?)
                .then(|| Value::list((first..=last).map(Value::Number)))?
        }
        _ => return None,
    })
}

/// Returns the result of a comparison or a logical operator, or `None` if it is unknown or `operator` is neither.
fn holds(left: &Value, operator: &str, right: &Value) -> Option<bool> {
    if let Some(positive) = operator.strip_prefix("not") {
        return holds(left, positive, right).map(|holds| !holds);
    }
    match operator {
        "and" | "or" => {
            let (sides, decisive) = ([left.truth(), right.truth()], operator == "or");
            if sides.contains(&Some(decisive)) { Some(decisive) } else { sides[0].and(sides[1]) }
        }
        "in" => holds(right, "contains", left),
        "contains" => {
            left.items().iter().try_fold(false, |found, item| Some(found | holds(item, "eq", right)?))
        }
        // With a list on the left, a comparison returns the matching items instead of a boolean.
        _ if matches!(left, Value::List(_)) => None,
        "ne" => holds(left, "eq", right).map(|is_equal| !is_equal),
        "eq" => match (left, right) {
            (Value::Null | Value::Unset(_), other) | (other, Value::Null | Value::Unset(_)) => {
                other.is_known().then_some(matches!(other, Value::Null | Value::Unset(_)))
            }
            (Value::Bool(truth), _) => Some(*truth == right.truth()?),
            (Value::Number(number), _) => Some(*number == right.number()?),
            _ => Some(left.string()?.to_lowercase() == right.string()?.to_lowercase()),
        },
        "gt" | "ge" | "lt" | "le" => {
            let Value::Number(number) = left else { return None };
            let order = number.cmp(&right.number()?);
            Some(if order.is_eq() {
                operator.ends_with('e')
            } else {
                order.is_gt() == operator.starts_with('g')
            })
        }
        "like" => is_like(&left.string()?, &right.string()?),
        "match" => Some(regex(right)?.is_match(&searchable_text(left)?)),
        _ => None,
    }
}

/// Returns whether `text` matches a PowerShell wildcard pattern, ignoring case. A backslash in the pattern is an
/// ordinary character.
pub fn is_like(text: &str, pattern: &str) -> Option<bool> {
    Pattern::plain(pattern.replace('\\', r"\\").as_bytes(), true).matches(text.as_bytes())
}

/// Returns `value` as a string, unless it is unknown, is a list, or is longer than [`MAX_SEARCHED`].
pub fn searchable_text(value: &Value) -> Option<String> {
    value.string().filter(|text| text.len() <= MAX_SEARCHED && !matches!(value, Value::List(_)))
}

fn regex(pattern: &Value) -> Option<regex_lite::Regex> {
    regex_lite::RegexBuilder::new(&searchable_text(pattern)?)
        .case_insensitive(true)
        .size_limit(MAX_COMPILED_REGEX)
        .build()
        .ok()
}

/// Applies `-join`, `-split`, `-replace` or `-f`. Returns `None` for any other operator, or if the result is unknown.
fn on_text(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    Some(match operator {
        "join" => Arg::join(
            &left.args(),
            right.string().filter(|separator| separator.len() <= MAX_JOIN_SEPARATOR)?.as_bytes(),
        )
        .into(),
        "split" => Value::list(regex(right)?.split(&searchable_text(left)?).map(Value::text)),
        "replace" => {
            let (pattern, with) = right.items().split_first()?;
            let with = with
                .first()
                .map_or(Some(String::new()), searchable_text)
                .filter(|with| with.len() <= MAX_REPLACEMENT)?;
            // `$1a` is rewritten as `${1}a`. .NET reads it as group 1 and a letter, whereas `regex_lite` would look for
            // a group named `1a`.
            let with = (1..10)
                .fold(with, |with, group| with.replace(&format!("${group}"), &format!("${{{group}}}")));
            left.to_arg().with_text(&*regex(pattern)?.replace_all(&searchable_text(left)?, with)).into()
        }
        "f" => {
            let (mut formatted, format) = (Arg::new(""), searchable_text(left)?);
            let mut pieces = format.split(['{', '}']);
            while let Some(literal) = pieces.next() {
                formatted.push(&Arg::new(literal));
                if let Some(index) = pieces.next() {
                    let value = Some(right.items().get(index.parse::<usize>().ok()?)?.to_arg());
                    formatted.push(&value.filter(|value| value.text.len() <= MAX_SEARCHED)?);
                }
            }
            formatted.into()
        }
        _ => return None,
    })
}
