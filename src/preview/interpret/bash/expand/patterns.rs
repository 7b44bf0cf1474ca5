//! Evaluates the operators of `${…}` that trim, replace or change the case of a value.

use super::Expander;
use crate::preview::Arg;
use crate::preview::interpret::limits::Limits;
use crate::shell::Operator;
use crate::text::pattern::{self, Pattern};

/// The longest value that is searched for a pattern. The cost grows with the square of the length, so the result for a
/// longer value is left unknown.
const MAX_SEARCHED: usize = 4096;

/// The length of a replacement beyond which no more `&` are expanded in it, to bound memory.
const MAX_REPLACEMENT: usize = 16 * MAX_SEARCHED;

/// Applies `operator` to each of `items`. Returns `None` if the result is unknown.
pub fn transform(expander: &mut Expander<'_>, operator: &Operator, items: &[Arg]) -> Option<Vec<Arg>> {
    let rules = expander.interpreter.shell.pattern_rules();
    let (pattern, with) = match operator {
        Operator::Trim { pattern, .. } | Operator::Other(pattern) => (&pattern[..], &[][..]),
        Operator::Replace { pattern, with, .. } => (&pattern[..], &with[..]),
        _ => (&[][..], &[][..]),
    };
    let (field, with) = (expander.unsplit(pattern), expander.unsplit(with));
    if !field.arg.known || !with.arg.known || matches!(operator, Operator::Other(_)) {
        return None;
    }
    let pattern = Pattern::new(&field.pattern, rules);
    let mut results = Vec::new();
    for item in items {
        let text =
            item.value().filter(|text| text.len() <= MAX_SEARCHED && expander.interpreter.limits.step())?;
        let starts = pattern::boundaries(text, rules.utf8);
        // This finds each offset from which the rest of the text matches the pattern.
        let mut suffixes = || -> Option<Vec<usize>> {
            let mut offsets = Vec::new();
            for &at in &starts {
                if !expander.interpreter.limits.step() {
                    return None;
                }
                if pattern.matches(&text[at..])? {
                    offsets.push(at);
                }
            }
            Some(offsets)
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

/// Replaces the first match of `pattern` in `text`. If `mode` is `/`, every match is replaced, and if it is `#`, only a
/// match at the start. `starts` holds the offsets of the characters in `text`.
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
        if !limits.step() {
            return None;
        }
        let length = pattern.prefixes(&text[at..])?.pop();
        let allows_empty_match = mode == Some(b'#') || text.is_empty() && !pattern.is_literal();
        let length = length.filter(|length| *length > 0 || allows_empty_match);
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

/// Builds the replacement text of `${name/pattern/with}`. `escaped` is `with`, with its quoted parts escaped by
/// backslashes. Each unescaped `&` becomes the `matched` text.
fn replacement(escaped: &[u8], matched: &[u8]) -> Vec<u8> {
    let (mut text, mut bytes) = (Vec::new(), escaped.iter().copied());
    while let Some(byte) = bytes.next() {
        match byte {
            b'&' if text.len() < MAX_REPLACEMENT => text.extend(matched),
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
