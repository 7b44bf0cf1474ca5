//! The operators of `${…}` that trim, replace or change the case of a value.

use super::Expander;
use crate::preview::Arg;
use crate::preview::interpret::limits::Limits;
use crate::shell::Operator;
use crate::text::pattern::{self, Pattern};

/// The longest value that a pattern is searched in. The cost grows with the square of the length, so the result
/// for a longer value is unknown.
const MAX_SEARCHED: usize = 4096;

pub fn transform(expander: &mut Expander<'_>, operator: &Operator, items: &[Arg]) -> Option<Vec<Arg>> {
    let rules = expander.interpreter.shell.pattern_rules(false);
    let (pattern, with) = match operator {
        Operator::Trim { pattern, .. } | Operator::Other(pattern) => (&pattern[..], &[][..]),
        Operator::Replace { pattern, with, .. } => (&pattern[..], &with[..]),
        _ => (&[][..], &[][..]),
    };
    let (written, with) = (expander.unsplit(pattern, false), expander.unsplit(with, false));
    if !written.arg.known || !with.arg.known || matches!(operator, Operator::Other(_)) {
        return None;
    }
    let pattern = Pattern::new(&written.pattern, rules);
    let mut results = Vec::new();
    for item in items {
        let text =
            item.value().filter(|text| text.len() <= MAX_SEARCHED && expander.interpreter.limits.step())?;
        let starts = pattern::boundaries(text, rules.utf8);
        let mut suffixes = || -> Option<Vec<usize>> {
            let tested = starts.iter().map(|&at| {
                Some((at, expander.interpreter.limits.step().then(|| pattern.matches(&text[at..]))??))
            });
            Some(
                tested
                    .collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .filter(|(_, found)| *found)
                    .map(|(at, _)| at)
                    .collect(),
            )
        };
        results.push(item.with_text(match *operator {
            Operator::Trim { suffix: false, longest, .. } => {
                let ends = pattern.prefixes(text)?;
                text[*if longest { ends.last() } else { ends.first() }.unwrap_or(&0)..].to_vec()
            }
            Operator::Trim { longest, .. } => {
                let starts = suffixes()?;
                text[..*if longest { starts.first() } else { starts.last() }.unwrap_or(&text.len())].to_vec()
            }
            Operator::Replace { mode: Some(b'%'), .. } => match suffixes()?.first() {
                Some(&at) => [&text[..at], &replacement(&with.pattern, &text[at..])].concat(),
                None => text.to_vec(),
            },
            Operator::Replace { mode, .. } => {
                replace(&mut expander.interpreter.limits, text, &starts, &pattern, mode, &with.pattern)?
            }
            Operator::Case { upper, all } => change_case(text, upper, all, rules.utf8),
            _ => return None,
        }));
    }
    Some(results)
}

fn replace(
    limits: &mut Limits,
    text: &[u8],
    starts: &[usize],
    pattern: &Pattern,
    mode: Option<u8>,
    with: &[u8],
) -> Option<Vec<u8>> {
    let (mut result, mut done) = (Vec::new(), 0);
    for &at in starts {
        if at < done {
            continue;
        }
        let length = limits.step().then(|| pattern.prefixes(&text[at..]))??.pop();
        let matches_nothing = mode == Some(b'#') || text.is_empty() && !pattern.is_literal();
        let length = length.filter(|length| *length > 0 || matches_nothing);
        if let Some(length) = length {
            limits.count_bytes(with.len() * (length + 1)).then_some(())?;
            result.extend(&text[done..at]);
            result.extend(replacement(with, &text[at..at + length]));
            done = at + length;
        }
        if mode == Some(b'#') || length.is_some() && mode.is_none() {
            break;
        }
    }
    result.extend(&text[done..]);
    Some(result)
}

/// Builds the replacement text of `${name/pattern/with}`, in which an unquoted `&` stands for what was matched.
fn replacement(escaped: &[u8], matched: &[u8]) -> Vec<u8> {
    let (mut text, mut bytes) = (Vec::new(), escaped.iter().copied());
    while let Some(byte) = bytes.next() {
        match byte {
            b'&' if text.len() < 16 * MAX_SEARCHED => text.extend(matched),
            b'\\' => text.push(bytes.next().unwrap_or(byte)),
            _ => text.push(byte),
        }
    }
    text
}

fn change_case(text: &[u8], upper: bool, all: bool, utf8: bool) -> Vec<u8> {
    let first = pattern::boundaries(text, utf8).get(1).copied().unwrap_or(0);
    let (head, tail) = text.split_at(if all { text.len() } else { first });
    let head = match str::from_utf8(head).ok().filter(|_| utf8) {
        Some(head) if upper => head.to_uppercase().into(),
        Some(head) => head.to_lowercase().into(),
        None if upper => head.to_ascii_uppercase(),
        None => head.to_ascii_lowercase(),
    };
    [&head, tail].concat()
}
