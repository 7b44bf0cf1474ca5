//! Expands `$name` and `${…}`.

use std::rc::Rc;

use super::Interpreter;
use super::expand::Piece;

use crate::preview::Arg;
use crate::shell::{Operator, Parameter, Word, is_name, literal};
use crate::text::pattern::{self, Pattern};

/// The longest value that a pattern is searched in. The cost grows with the square of the length, so the result
/// for a longer value is unknown.
const MAX_SEARCHED: usize = 4096;

struct Value {
    /// The parameter's items. The list is empty if it is unset.
    items: Vec<Arg>,
    /// `@` or `*`, if the expansion names all the items.
    spread: Option<u8>,
}

impl Interpreter {
    pub(super) fn parameter(
        &mut self,
        parameter: &Parameter,
        written: &[u8],
        quoted: bool,
        pieces: &mut Vec<Piece>,
    ) {
        let Value { items, mut spread } = self.look_up(parameter, written);
        if !self.count_bytes(items.iter().map(|item| 64 + item.text.len()).sum()) {
            return;
        }
        let mut unknown = Arg::unknown(written);
        items.iter().for_each(|item| unknown.inherit(item));
        let known = items.iter().all(|item| item.known);
        let was_empty = items.len() <= 1 && items.iter().all(|item| item.text.is_empty());
        let stops_if_unset = self.shell.options.nounset && self.context.script.is_some();
        let items = match &parameter.operator {
            // Under `set -u` a script stops here, unless the variable is set where guard cannot see it.
            Operator::None if items.is_empty() && spread.is_none() && stops_if_unset => None,
            Operator::None => Some(items),
            Operator::IfUnset { word, .. } if !known => {
                self.maybe(|this| unknown.inherit(&this.expand_text(word)));
                // `${name:?}` can only give the value.
                matches!(parameter.operator, Operator::IfUnset { sign: b'?', .. }).then_some(items)
            }
            Operator::IfUnset { sign, or_empty, word } => {
                match (sign, items.is_empty() || *or_empty && was_empty) {
                    (b'+', true) => {
                        return pieces
                            .extend((spread != Some(b'@')).then(|| Piece::expanded(Arg::new(""), quoted)));
                    }
                    (b'+', false) | (b'-', true) => return self.default_word(word, quoted, pieces),
                    (b'=', true) => {
                        let value = self.expand_text(word);
                        self.shell.set(&parameter.name, value.clone());
                        Some(vec![value])
                    }
                    // bash would stop here, unless the variable is set where guard cannot see it.
                    (b'?', true) => None,
                    _ => Some(items),
                }
            }
            Operator::Length => {
                let utf8 = self.shell.pattern_rules(false).utf8;
                let characters =
                    || items.first().map_or(0, |item| pattern::boundaries(item.bytes(), utf8).len() - 1);
                let length = if spread.take().is_some() { items.len() } else { characters() };
                known.then(|| vec![Arg::new(length.to_string())])
            }
            Operator::Slice { offset, length } => {
                self.slice(parameter, &Value { items, spread }, offset, length.as_ref())
            }
            operator => self.transform(operator, &items),
        };
        let mut items = items.unwrap_or_else(|| vec![unknown]);
        if spread == Some(b'*') && quoted {
            let separators = self.separators();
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
            pieces.extend((index > 0).then_some(Piece::Border));
            pieces.push(Piece::expanded(item, quoted));
        }
    }

    fn default_word(&mut self, word: &Word, quoted: bool, pieces: &mut Vec<Piece>) {
        if quoted {
            pieces.push(Piece::Quoted(Arg::new("")));
            return self.pieces(word, true, pieces);
        }
        let mut inner = Vec::new();
        self.pieces_with_tildes(word, false, &mut inner);
        pieces.extend(
            inner
                .into_iter()
                .map(|piece| if let Piece::Bare(text) = piece { Piece::Loose(text) } else { piece }),
        );
    }

    fn look_up(&mut self, parameter: &Parameter, written: &[u8]) -> Value {
        let one = |item: Option<Arg>| Value { items: item.into_iter().collect(), spread: None };
        let unknown = || one(Some(Arg::unknown(written)));
        let arguments = Rc::clone(&self.shell.arguments);
        let is_exact = |items: &[Arg]| items.iter().all(|item| item.known);
        let name = parameter.name.as_str();
        let items = match name {
            "@" | "*" => {
                return Value {
                    items: arguments.iter().skip(1).cloned().collect(),
                    spread: name.bytes().next(),
                };
            }
            "#" if is_exact(&arguments) => {
                return one(Some(Arg::new(arguments.len().saturating_sub(1).to_string())));
            }
            "?" if self.shell.status == Some(true) && self.shell.decided => return one(Some(Arg::new("0"))),
            _ if is_name(name.as_bytes()) => self.shell.variable(name).items,
            _ => match name.parse::<usize>() {
                Ok(position)
                    if !parameter.indirect && (position < arguments.len() || is_exact(&arguments)) =>
                {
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
            Some((_, index)) => match self.arithmetic(index).filter(|_| is_exact(&items)) {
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
            (true, [name]) if name.known && is_name(name.bytes()) => one(self.shell.get(&name.lossy())),
            _ => unknown(),
        }
    }

    fn slice(
        &mut self,
        parameter: &Parameter,
        value: &Value,
        offset: &Word,
        length: Option<&Word>,
    ) -> Option<Vec<Arg>> {
        let (offset, length) = (self.arithmetic(offset), length.map(|length| self.arithmetic(length)));
        let range = |count: usize| {
            let Some(start) = from_either_end(offset?, count).filter(|start| *start <= count) else {
                return Some(0..0);
            };
            let end = match length.unwrap_or(Some(i64::MAX))? {
                length @ ..0 => from_either_end(length, count).filter(|end| *end >= start)?,
                length => count.min(start.saturating_add(length as usize)),
            };
            Some(start..end)
        };
        if value.spread.is_some() {
            let items = if parameter.index.is_none() { &self.shell.arguments } else { &value.items };
            return items.iter().all(|item| item.known).then_some(items[range(items.len())?].to_vec());
        }
        let Some(item) = value.items.first() else { return Some(Vec::new()) };
        let boundaries = pattern::boundaries(item.value()?, self.shell.pattern_rules(false).utf8);
        let range = range(boundaries.len() - 1)?;
        Some(vec![item.with_text(&item.bytes()[boundaries[range.start]..boundaries[range.end]])])
    }

    fn transform(&mut self, operator: &Operator, items: &[Arg]) -> Option<Vec<Arg>> {
        let rules = self.shell.pattern_rules(false);
        let (pattern, with) = match operator {
            Operator::Trim { pattern, .. } | Operator::Other(pattern) => (&pattern[..], &[][..]),
            Operator::Replace { pattern, with, .. } => (&pattern[..], &with[..]),
            _ => (&[][..], &[][..]),
        };
        let (written, with) = (self.expand_unsplit(pattern, false), self.expand_unsplit(with, false));
        if !written.arg.known || !with.arg.known || matches!(operator, Operator::Other(_)) {
            return None;
        }
        let pattern = Pattern::new(&written.pattern, rules);
        let mut results = Vec::new();
        for item in items {
            let text = item.value().filter(|text| text.len() <= MAX_SEARCHED && self.step())?;
            let starts = pattern::boundaries(text, rules.utf8);
            let mut suffixes = || -> Option<Vec<usize>> {
                let tested =
                    starts.iter().map(|&at| Some((at, self.step().then(|| pattern.matches(&text[at..]))??)));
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
                    text[..*if longest { starts.first() } else { starts.last() }.unwrap_or(&text.len())]
                        .to_vec()
                }
                Operator::Replace { mode: Some(b'%'), .. } => match suffixes()?.first() {
                    Some(&at) => [&text[..at], &replacement(&with.pattern, &text[at..])].concat(),
                    None => text.to_vec(),
                },
                Operator::Replace { mode, .. } => {
                    self.replace(text, &starts, &pattern, mode, &with.pattern)?
                }
                Operator::Case { upper, all } => change_case(text, upper, all, rules.utf8),
                _ => return None,
            }));
        }
        Some(results)
    }

    fn replace(
        &mut self,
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
            let length = self.step().then(|| pattern.prefixes(&text[at..]))??.pop();
            let matches_nothing = mode == Some(b'#') || text.is_empty() && !pattern.is_literal();
            let length = length.filter(|length| *length > 0 || matches_nothing);
            if let Some(length) = length {
                self.count_bytes(with.len() * (length + 1)).then_some(())?;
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
}

/// Resolves an index into `count` items. A negative index counts from the end.
fn from_either_end(index: i64, count: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index.checked_add(count as i64)? } else { index }).ok()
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
