//! Binary operators. Whatever is not worked out here gives an unknown value.

use crate::preview::Arg;
use crate::preview::interpret::limits::Limits;
use crate::preview::interpret::powershell_state::value::Value;
use crate::text::pattern::Pattern;

/// The longest range, as in `1..9`, that is expanded. A longer one counts as unknown.
const MAX_RANGE: i64 = 1000;

/// Searching and replacing can take the square of the length, so longer text counts as unknown.
pub const MAX_SEARCHED: usize = 4096;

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

/// Whether a comparison or a logical operator holds.
fn holds(left: &Value, operator: &str, right: &Value) -> Option<bool> {
    if let Some(positive) = operator.strip_prefix("not") {
        return holds(left, positive, right).map(|holds| !holds);
    }
    match operator {
        "and" | "or" => {
            let (sides, settling) = ([left.truth(), right.truth()], operator == "or");
            if sides.contains(&Some(settling)) { Some(settling) } else { sides[0].and(sides[1]) }
        }
        "in" => holds(right, "contains", left),
        "contains" => {
            left.items().iter().try_fold(false, |found, item| Some(found | holds(item, "eq", right)?))
        }
        // With a list on the left, a comparison filters it.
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
        "match" => Some(regex(right)?.is_match(&searched(left)?)),
        _ => None,
    }
}

/// Whether `text` matches a wildcard pattern, in which a backslash is an ordinary character.
pub fn is_like(text: &str, pattern: &str) -> Option<bool> {
    Pattern::plain(pattern.replace('\\', r"\\").as_bytes(), true).matches(text.as_bytes())
}

pub fn searched(value: &Value) -> Option<String> {
    value.string().filter(|text| text.len() <= MAX_SEARCHED && !matches!(value, Value::List(_)))
}

fn regex(pattern: &Value) -> Option<regex_lite::Regex> {
    regex_lite::RegexBuilder::new(&searched(pattern)?).case_insensitive(true).size_limit(1 << 16).build().ok()
}

fn on_text(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    Some(match operator {
        "join" => {
            Arg::join(&left.args(), right.string().filter(|separator| separator.len() <= 64)?.as_bytes())
                .into()
        }
        "split" => Value::list(regex(right)?.split(&searched(left)?).map(Value::text)),
        "replace" => {
            let (pattern, with) = right.items().split_first()?;
            let with = with.first().map_or(Some(String::new()), searched).filter(|with| with.len() <= 256)?;
            // Group numbers get braces, since .NET reads `$1a` as the first group followed by a letter.
            let with = (1..10)
                .fold(with, |with, group| with.replace(&format!("${group}"), &format!("${{{group}}}")));
            left.to_arg().with_text(&*regex(pattern)?.replace_all(&searched(left)?, with)).into()
        }
        "f" => {
            let (mut formatted, format) = (Arg::new(""), searched(left)?);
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
