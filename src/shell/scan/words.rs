//! Reads one word: its quotes and expansions.

use std::sync::Arc;

use super::{Scanner, unclosed};
use crate::shell::escapes::{self, Dialect};
use crate::shell::{
    Expansion, ExpansionKind, Operator, Parameter, Part, Recursive, Result, Word, name_length, push_bare,
    split_once,
};

/// Where a word stands, which decides what ends it and which quotes count.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Command,
    /// The right side of `=~`.
    Regex,
    DoubleQuotes,
    Heredoc,
    Arithmetic,
    /// Inside `${…}`. If `quoted` is set, single quotes are plain text there.
    Braces {
        quoted: bool,
    },
    Brackets,
}

/// How much of an expansion's source is kept for showing.
const MAX_WRITTEN: usize = 200;

impl Scanner<'_> {
    /// Reads a word, and stops before the byte that ends it.
    pub fn word(&mut self, context: Context) -> Result<Word> {
        use Context::*;
        let quoted = matches!(context, DoubleQuotes | Heredoc | Braces { quoted: true });
        let mut word = Word::new();
        let mut depth = 0_usize;
        while let Some(byte) = self.peek() {
            let start = self.at;
            let next = self.text.get(start + 1).copied();
            let part = match (byte, context) {
                (b'"', DoubleQuotes) | (b'}', Braces { .. }) => break,
                (b']', Brackets) if depth == 0 => break,
                (b'\\', _) if next == Some(b'\n') => {
                    self.at += 2;
                    continue;
                }
                (b'\\', _) if quoted && next.is_some_and(|next| escapable(next, context)) => {
                    self.at += 2;
                    push_bare(&mut word, &self.text[start + 1..self.at]);
                    continue;
                }
                (b'\\', _) if !quoted && next.is_some() => {
                    self.at += 2;
                    Some(Part::Quoted(self.text[start + 1..self.at].to_vec()))
                }
                (b'\'', _) if !quoted => Some(Part::Quoted(self.until(b'\'', false)?.to_vec())),
                (b'"', _) if context != Heredoc => Some(self.double_quoted()?),
                (b'`', _) => Some(self.backticks(context == DoubleQuotes)?),
                (b'$', _) => self.dollar(quoted)?,
                (b'<' | b'>', Command) if next == Some(b'(') => {
                    self.at += 2;
                    let body = self.nested(|inner| inner.script(true))?;
                    Some(self.expansion(start, ExpansionKind::Process { body, writes: byte == b'>' }))
                }
                (b'(', Command) if depth == 0 && ends_in(&word, b"=") => Some(self.nested(Self::array)?),
                (b'(', Command)
                    if depth == 0 && (!ends_in(&word, b"?*+@!") || self.is_negated_subshell(&word)) =>
                {
                    break;
                }
                (b'(', Command | Regex) | (b'[', Brackets) => {
                    depth += 1;
                    None
                }
                (b')', Command | Regex) | (b']', Brackets) if depth > 0 => {
                    depth -= 1;
                    None
                }
                (b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b')' | b'<' | b'>', Command) if depth == 0 => {
                    break;
                }
                (b' ' | b'\t' | b'\n' | b';' | b'&' | b')', Regex) if depth == 0 && !word.is_empty() => break,
                _ => None,
            };
            match part {
                Some(part) => {
                    self.count_token()?;
                    match (word.last_mut(), part) {
                        (Some(Part::Quoted(last)), Part::Quoted(more)) => last.extend(more),
                        (_, part) => word.push(part),
                    }
                }
                None => {
                    self.at +=
                        1 + self.text[start + 1..].iter().take_while(|b| b.is_ascii_alphanumeric()).count();
                    push_bare(&mut word, &self.text[start..self.at]);
                }
            }
        }
        if depth > 0 { Err(unclosed("(")) } else { Ok(word) }
    }

    /// Returns whether a `!(` here negates a subshell, as it does at the start of a command. Anywhere else it
    /// opens a pattern.
    fn is_negated_subshell(&self, word: &Word) -> bool {
        if !matches!(&word[..], [Part::Bare(text)] if text == b"!") {
            return false;
        }
        let before = &self.text[..self.at - 1];
        let before = &before[..before.iter().rposition(|byte| !b" \t".contains(byte)).map_or(0, |at| at + 1)];
        let last_word = before.rsplit(|byte| b" \t\n;".contains(byte)).next().unwrap_or_default();
        let keywords = ["if", "then", "else", "elif", "while", "until", "do", "{"];
        before.last().is_none_or(|byte| b"\n;&|(".contains(byte))
            || keywords.iter().any(|k| k.as_bytes() == last_word)
    }

    /// Reads the text between the current quote and the next `closing` byte.
    fn until(&mut self, closing: u8, with_escapes: bool) -> Result<&[u8]> {
        self.at += 1;
        let start = self.at;
        while self.peek().ok_or_else(|| unclosed(&char::from(closing).to_string()))? != closing {
            self.at += if with_escapes && self.peek() == Some(b'\\') { 2 } else { 1 };
        }
        self.at += 1;
        Ok(&self.text[start..self.at - 1])
    }

    fn enclosed(&mut self, context: Context, opening: &str, closing: &[u8]) -> Result<Word> {
        let word = self.nested(|inner| inner.word(context))?;
        if self.eat(closing) { Ok(word) } else { Err(unclosed(opening)) }
    }

    fn double_quoted(&mut self) -> Result<Part> {
        self.at += 1;
        self.enclosed(Context::DoubleQuotes, "\"", b"\"").map(Part::DoubleQuoted)
    }

    fn backticks(&mut self, in_quotes: bool) -> Result<Part> {
        let start = self.at;
        let mut bytes = self.until(b'`', true)?.iter().copied().peekable();
        let mut text = Vec::new();
        while let Some(byte) = bytes.next() {
            let escaped =
                bytes.next_if(|next| byte == b'\\' && (b"$`\\".contains(next) || in_quotes && *next == b'"'));
            text.push(escaped.unwrap_or(byte));
        }
        let body = self.within(&text, |inner| inner.script(false))?;
        Ok(self.expansion(start, ExpansionKind::Command(body)))
    }

    fn array(&mut self) -> Result<Part> {
        self.at += 1;
        let mut words = Vec::new();
        loop {
            while self.eat(b" ") || self.eat(b"\t") || self.eat(b"\n") || self.eat(b"\\\n") {}
            if self.eat(b")") {
                return Ok(Part::Array(words));
            }
            if self.peek() == Some(b'#') {
                self.skip_line();
                continue;
            }
            self.count_token()?;
            let word = self.word(Context::Command)?;
            if word.is_empty() {
                return Err(unclosed("("));
            }
            words.push(word);
        }
    }

    /// Reads an expansion that starts with `$`. Returns `None` if the `$` is only text.
    fn dollar(&mut self, quoted: bool) -> Result<Option<Part>> {
        let start = self.at;
        self.at += 1;
        let kind = match self.peek() {
            Some(b'\'') if !quoted => {
                let mut text = escapes::decode(self.until(b'\'', true)?, Dialect::Quote).text;
                text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
                return Ok(Some(Part::Quoted(text)));
            }
            Some(b'"') if !quoted => return self.double_quoted().map(Some),
            Some(b'(') => match self.arithmetic()? {
                Some(expression) => ExpansionKind::Arithmetic(expression),
                None => {
                    self.at += 1;
                    ExpansionKind::Command(self.nested(|inner| inner.script(true))?)
                }
            },
            Some(b'[') => {
                self.at += 1;
                ExpansionKind::Arithmetic(self.enclosed(Context::Brackets, "$[", b"]")?)
            }
            Some(b'{') => ExpansionKind::Parameter(self.braced_parameter(quoted)?),
            _ => {
                let name = self.parameter_name(false);
                if name.is_empty() {
                    self.at = start;
                    return Ok(None);
                }
                ExpansionKind::Parameter(Parameter {
                    name,
                    index: None,
                    indirect: false,
                    operator: Operator::None,
                })
            }
        };
        Ok(Some(self.expansion(start, kind)))
    }

    fn expansion(&self, start: usize, kind: ExpansionKind) -> Part {
        let written = match &self.text[start..self.at] {
            short if short.len() <= MAX_WRITTEN => short.to_vec(),
            _ => "$(…)".into(),
        };
        Part::Expansion(Arc::new(Expansion { kind, written }))
    }

    fn parameter_name(&mut self, braced: bool) -> String {
        let rest = self.rest();
        let length = match rest.first() {
            Some(b'0'..=b'9') if braced => rest.iter().take_while(|byte| byte.is_ascii_digit()).count(),
            Some(b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => 1,
            _ => name_length(rest),
        };
        self.at += length;
        String::from_utf8_lossy(&rest[..length]).into_owned()
    }

    fn braced_parameter(&mut self, quoted: bool) -> Result<Parameter> {
        self.at += 1;
        let has_prefix =
            self.rest().get(1).is_some_and(|next| next.is_ascii_alphanumeric() || b"_@*".contains(next));
        let length = has_prefix && self.eat(b"#");
        let indirect = has_prefix && !length && self.eat(b"!");
        let name = if self.rest().starts_with(b"$(") { String::new() } else { self.parameter_name(true) };
        let index = if self.eat(b"[") { Some(self.enclosed(Context::Brackets, "[", b"]")?) } else { None };
        let signs = ":- := :? :+ - = ? + ## # %% % // /# /% / : ^^ ^ ,, ,";
        let sign = signs.split(' ').find(|sign| self.eat(sign.as_bytes())).unwrap_or("").as_bytes();
        let has_default = matches!(sign.last(), Some(b'-' | b'=' | b'?' | b'+'));
        let word = self.enclosed(Context::Braces { quoted: quoted && has_default }, "${", b"}")?;
        let operator = match *sign {
            _ if name.is_empty() => Operator::Other(word),
            [] if word.is_empty() && length => Operator::Length,
            [] if word.is_empty() => Operator::None,
            [.., last] if has_default => Operator::IfUnset { sign: last, or_empty: sign.len() == 2, word },
            [first @ (b'#' | b'%'), ..] => {
                Operator::Trim { suffix: first == b'%', longest: sign.len() == 2, pattern: word }
            }
            [b'/', ..] => {
                let (pattern, with) = match split_once(&word, b"/") {
                    // In `${x///_}` the third slash is the pattern.
                    Some((empty, rest)) if empty.is_empty() && sign == b"//" => {
                        let (more, with) = split_once(&rest, b"/").unwrap_or((rest, Word::new()));
                        ([vec![Part::Quoted(b"/".to_vec())], more].concat(), with)
                    }
                    Some(halves) => halves,
                    None => (word, Word::new()),
                };
                Operator::Replace { mode: sign.get(1).copied(), pattern, with }
            }
            [b':'] => match split_once(&word, b":") {
                Some((offset, length)) => Operator::Slice { offset, length: Some(length) },
                None => Operator::Slice { offset: word, length: None },
            },
            [first, ..] if word.is_empty() => Operator::Case { upper: first == b'^', all: sign.len() == 2 },
            _ => Operator::Other(word),
        };
        Ok(Parameter { name, index, indirect, operator })
    }
}

fn escapable(byte: u8, context: Context) -> bool {
    match byte {
        b'$' | b'`' | b'\\' => true,
        b'"' => context != Context::Heredoc,
        b'}' => matches!(context, Context::Braces { .. }),
        _ => false,
    }
}

fn ends_in(word: &Word, bytes: &[u8]) -> bool {
    matches!(word.last(), Some(Part::Bare(text)) if text.last().is_some_and(|last| bytes.contains(last)))
}
