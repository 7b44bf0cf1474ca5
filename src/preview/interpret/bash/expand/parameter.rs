//! Expands `$name` and `${…}`.

use std::rc::Rc;

use super::fields::Piece;
use super::{Expander, Quoting, Tildes, patterns};
use crate::preview::Arg;
use crate::preview::interpret::limits::FIELD_COST;
use crate::shell::{Operator, Parameter, Word, is_name, literal};
use crate::text::pattern;

/// A parameter's value, before any operator is applied to it.
struct Value {
    /// The parameter's items. The list is empty if the parameter is unset.
    items: Vec<Arg>,
    /// The `@` or `*` of an expansion that selects all items, such as `$@` or `${list[*]}`.
    spread: Option<u8>,
}

/// Expands `parameter`, and appends the result to `pieces`. An unknown result is shown as `written`, its source text.
pub fn expand(
    expander: &mut Expander<'_>,
    parameter: &Parameter,
    written: &[u8],
    quoted: bool,
    pieces: &mut Vec<Piece>,
) {
    let Value { items, mut spread } = look_up(expander, parameter, written);
    if !expander.interpreter.limits.count_bytes(items.iter().map(|item| FIELD_COST + item.text.len()).sum()) {
        return;
    }
    let mut unknown = Arg::unknown(written);
    items.iter().for_each(|item| unknown.inherit(item));
    let known = items.iter().all(|item| item.known);
    let was_empty = items.len() <= 1 && items.iter().all(|item| item.text.is_empty());
    let stops_if_unset =
        expander.interpreter.shell.options.nounset && expander.interpreter.context.script.is_some();
    let items = match &parameter.operator {
        // Under `set -u`, an unset variable stops the script. If the script does continue, the variable was set in a
        // way that guard cannot see, so its value is unknown.
        Operator::None if items.is_empty() && spread.is_none() && stops_if_unset => None,
        Operator::None => Some(items),
        Operator::IfUnset { word, .. } if !known => {
            unknown.inherit(&expander.optional_text(word));
            // `${name:?}` either gives the variable's own value or stops the shell, so its word is never the
            // result.
            matches!(parameter.operator, Operator::IfUnset { sign: b'?', .. }).then_some(items)
        }
        Operator::IfUnset { sign, or_empty, word } => {
            match (sign, items.is_empty() || *or_empty && was_empty) {
                (b'+', true) => {
                    return pieces
                        .extend((spread != Some(b'@')).then(|| Piece::expanded(Arg::new(""), quoted)));
                }
                (b'+', false) | (b'-', true) => return default_word(expander, word, quoted, pieces),
                (b'=', true) => {
                    let value = expander.text(word);
                    expander.interpreter.shell.set(&parameter.name, value.clone());
                    Some(vec![value])
                }
                // `${name:?}` stops the shell here, unless the variable was set in a way that guard cannot see. So the
                // value is unknown.
                (b'?', true) => None,
                _ => Some(items),
            }
        }
        Operator::Length => {
            let utf8 = expander.interpreter.shell.pattern_rules().utf8;
            let characters =
                || items.first().map_or(0, |item| pattern::boundaries(item.bytes(), utf8).len() - 1);
            let length = if spread.take().is_some() { items.len() } else { characters() };
            known.then(|| vec![Arg::new(length.to_string())])
        }
        Operator::Slice { offset, length } => {
            slice(expander, parameter, &Value { items, spread }, offset, length.as_ref())
        }
        operator => patterns::transform(expander, operator, &items),
    };
    let mut items = items.unwrap_or_else(|| vec![unknown]);
    if spread == Some(b'*') && quoted {
        let separators = expander.interpreter.shell.separators();
        items = vec![Arg::join(&items, separators.bytes().get(..1).unwrap_or_default())];
        items[0].known &= separators.known;
    } else if spread.is_none() && items.is_empty() {
        items.push(Arg::new(""));
    }
    for (index, mut item) in items.into_iter().enumerate() {
        if was_empty && item.text.is_empty() {
            item.empty_variable.get_or_insert_with(|| parameter.name.clone());
        }
        if crate::text::secrets::is_secret_name(parameter.name.as_bytes()) {
            item.secret_variable.get_or_insert_with(|| parameter.name.clone());
        }
        pieces.extend((index > 0).then_some(Piece::ItemBoundary));
        pieces.push(Piece::expanded(item, quoted));
    }
}

/// Expands the `word` of `${name:-word}` or `${name:+word}`, and appends the result to `pieces`.
fn default_word(expander: &mut Expander<'_>, word: &Word, quoted: bool, pieces: &mut Vec<Piece>) {
    if quoted {
        pieces.push(Piece::Quoted(Arg::new("")));
        return expander.pieces(word, Quoting::Quoted, pieces);
    }
    let mut inner = Vec::new();
    expander.pieces_with_tildes(word, Tildes::AtStart, &mut inner);
    pieces.extend(
        inner
            .into_iter()
            .map(|piece| if let Piece::Bare(text) = piece { Piece::Splittable(text) } else { piece }),
    );
}

/// Returns the value of `parameter`, after any `[index]` and `!`, but before an operator such as `:-`.
fn look_up(expander: &mut Expander<'_>, parameter: &Parameter, written: &[u8]) -> Value {
    let one = |item: Option<Arg>| Value { items: item.into_iter().collect(), spread: None };
    let unknown = || one(Some(Arg::unknown(written)));
    let arguments = Rc::clone(&expander.interpreter.shell.arguments);
    let is_exact = |items: &[Arg]| items.iter().all(|item| item.known);
    let name = parameter.name.as_str();
    let items = match name {
        "@" | "*" => {
            return Value { items: arguments.iter().skip(1).cloned().collect(), spread: name.bytes().next() };
        }
        "#" if is_exact(&arguments) => {
            return one(Some(Arg::new(arguments.len().saturating_sub(1).to_string())));
        }
        "?" if expander.interpreter.shell.status == Some(true)
            && expander.interpreter.shell.is_status_definite =>
        {
            return one(Some(Arg::new("0")));
        }
        _ if is_name(name.as_bytes()) => expander.interpreter.shell.variable(name).items,
        _ => match name.parse::<usize>() {
            Ok(position) if !parameter.indirect && (position < arguments.len() || is_exact(&arguments)) => {
                return one(arguments.get(position).cloned());
            }
            _ => return unknown(),
        },
    };
    let value = match parameter.index.as_ref().map(|index| (literal(index), index)) {
        None => one(items.first().cloned()),
        Some((Some(sign), _)) if sign == b"@" || sign == b"*" => {
            Value { items: items.to_vec(), spread: Some(sign[0]) }
        }
        Some((_, index)) => match expander.arithmetic(index).filter(|_| is_exact(&items)) {
            Some(index) => {
                one(from_either_end(index, items.len()).and_then(|index| items.get(index)).cloned())
            }
            None => unknown(),
        },
    };
    match (parameter.indirect, &value.items[..]) {
        (false, _) => value,
        (true, items) if value.spread.is_some() && is_exact(items) => {
            Value { items: (0..items.len()).map(|index| Arg::new(index.to_string())).collect(), ..value }
        }
        (true, [name]) if name.known && is_name(name.bytes()) => {
            one(expander.interpreter.shell.get(&name.lossy()))
        }
        _ => unknown(),
    }
}

/// Evaluates `${name:offset:length}`, which selects characters of a string or items of a list. Returns `None` if the
/// result is unknown.
fn slice(
    expander: &mut Expander<'_>,
    parameter: &Parameter,
    value: &Value,
    offset: &Word,
    length: Option<&Word>,
) -> Option<Vec<Arg>> {
    let offset = expander.arithmetic(offset);
    let length = length.map_or(Some(i64::MAX), |length| expander.arithmetic(length));
    let range = |count: usize| {
        let Some(start) = from_either_end(offset?, count).filter(|start| *start <= count) else {
            return Some(0..0);
        };
        let end = match length? {
            length @ ..0 => from_either_end(length, count).filter(|end| *end >= start)?,
            length => count.min(start.saturating_add(length as usize)),
        };
        Some(start..end)
    };
    if value.spread.is_some() {
        let items =
            if parameter.index.is_none() { &expander.interpreter.shell.arguments } else { &value.items };
        return items.iter().all(|item| item.known).then_some(items[range(items.len())?].to_vec());
    }
    let Some(item) = value.items.first() else { return Some(Vec::new()) };
    let boundaries = pattern::boundaries(item.value()?, expander.interpreter.shell.pattern_rules().utf8);
    let range = range(boundaries.len() - 1)?;
    Some(vec![item.with_text(&item.bytes()[boundaries[range.start]..boundaries[range.end]])])
}

/// Resolves an index into `count` items. A negative index counts from the end.
fn from_either_end(index: i64, count: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index.checked_add(count as i64)? } else { index }).ok()
}
