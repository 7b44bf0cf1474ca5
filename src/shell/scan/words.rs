//! Reads one bash word, with the quotes and expansions in it.

use std::sync::Arc;

use super::{Scanner, ScriptEnd, unclosed};
use crate::shell::escapes::{self, Dialect};
use crate::shell::{
    Expansion, ExpansionKind, Operator, Parameter, Part, Recursive, Result, Word, name_length, push_bare,
    split_once,
};

/// The syntactic position of a word, which decides what ends the word and which quotes are special in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    /// A command's name or argument.
    Command,
    /// The right side of `=~`.
    Regex,
    DoubleQuotes,
    Heredoc,
    Arithmetic,
    /// The word after the operator in `${name:-word}` and similar forms. If `quoted` is set, single quotes are plain
    /// text.
    Braces {
        quoted: bool,
    },
    /// An array index in `[…]`, or the inside of `$[…]`.
    Brackets,
}

/// Whether a backslash protects the closing quote, as it does in `$'…'` but not in `'…'`.
#[derive(Clone, Copy, PartialEq)]
enum Backslash {
    Escapes,
    IsLiteral,
}

/// The longest source text of an expansion that is kept for messages. Longer text is shown as `$(…)`.
const MAX_WRITTEN: usize = 200;

/// Reads a word, and stops before the byte that ends it.
pub fn read_word(scanner: &mut Scanner<'_>, context: Context) -> Result<Word> {
    use Context::*;
    let quoted = matches!(context, DoubleQuotes | Heredoc | Braces { quoted: true });
    let mut word = Word::new();
    // This counts the open brackets that belong to the word, as in the pattern `@(a|b)`.
    let mut depth = 0_usize;
    while let Some(byte) = scanner.peek() {
        let start = scanner.at;
        let next = scanner.text.get(start + 1).copied();
        let part = match (byte, context) {
            (b'"', DoubleQuotes) | (b'}', Braces { .. }) => break,
            (b']', Brackets) if depth == 0 => break,
            (b'\\', _) if next == Some(b'\n') => {
                scanner.at += 2;
                continue;
            }
            (b'\\', _) if quoted && next.is_some_and(|next| escapable(next, context)) => {
                scanner.at += 2;
                push_bare(&mut word, &scanner.text[start + 1..scanner.at]);
                continue;
            }
            (b'\\', _) if !quoted && next.is_some() => {
                scanner.at += 2;
                Some(Part::Quoted(scanner.text[start + 1..scanner.at].to_vec()))
            }
            (b'\'', _) if !quoted => {
                Some(Part::Quoted(quoted_text(scanner, b'\'', Backslash::IsLiteral)?.to_vec()))
            }
            (b'"', _) if context != Heredoc => Some(double_quoted(scanner)?),
            (b'`', _) => Some(backticks(scanner, context == DoubleQuotes)?),
            (b'$', _) => dollar(scanner, quoted)?,
            (b'<' | b'>', Command) if next == Some(b'(') => {
                scanner.at += 2;
                let body = scanner.nested(|inner| inner.script(ScriptEnd::Parenthesis))?;
                Some(expansion(scanner, start, ExpansionKind::Process { body, writes: byte == b'>' }))
            }
            (b'(', Command) if depth == 0 && ends_in(&word, b"=") => Some(scanner.nested(array)?),
            (b'(', Command)
                if depth == 0 && (!ends_in(&word, b"?*+@!") || is_negated_subshell(scanner, &word)) =>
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
                scanner.count_token()?;
                match (word.last_mut(), part) {
                    (Some(Part::Quoted(last)), Part::Quoted(more)) => last.extend(more),
                    (_, part) => word.push(part),
                }
            }
            None => {
                scanner.at +=
                    1 + scanner.text[start + 1..].iter().take_while(|b| b.is_ascii_alphanumeric()).count();
                push_bare(&mut word, &scanner.text[start..scanner.at]);
            }
        }
    }
    if depth > 0 { Err(unclosed("(")) } else { Ok(word) }
}

/// Returns whether `word` and the `(` that comes next are a negated subshell, `!(…)`. That is so only at the start of a
/// command. Anywhere else, `!(` begins a glob pattern.
fn is_negated_subshell(scanner: &Scanner<'_>, word: &Word) -> bool {
    if !matches!(&word[..], [Part::Bare(text)] if text == b"!") {
        return false;
    }
    let before = &scanner.text[..scanner.at - 1];
    let before = &before[..before.iter().rposition(|byte| !b" \t".contains(byte)).map_or(0, |at| at + 1)];
    let last_word = before.rsplit(|byte| b" \t\n;".contains(byte)).next().unwrap_or_default();
    let keywords = ["if", "then", "else", "elif", "while", "until", "do", "{"];
    before.last().is_none_or(|byte| b"\n;&|(".contains(byte))
        || keywords.iter().any(|k| k.as_bytes() == last_word)
}

/// Reads from the opening quote that comes next through the `closing` quote, and returns the text between them.
fn quoted_text<'a>(scanner: &mut Scanner<'a>, closing: u8, backslash: Backslash) -> Result<&'a [u8]> {
    scanner.at += 1;
    let start = scanner.at;
    while scanner.peek().ok_or_else(|| unclosed(&char::from(closing).to_string()))? != closing {
        scanner.at += if backslash == Backslash::Escapes && scanner.peek() == Some(b'\\') { 2 } else { 1 };
    }
    scanner.at += 1;
    Ok(&scanner.text[start..scanner.at - 1])
}

/// Reads a word and the `closing` delimiter after it. `opening` names the construct in an error.
fn enclosed(scanner: &mut Scanner<'_>, context: Context, opening: &str, closing: &[u8]) -> Result<Word> {
    let word = scanner.nested(|inner| read_word(inner, context))?;
    if scanner.eat(closing) { Ok(word) } else { Err(unclosed(opening)) }
}

fn double_quoted(scanner: &mut Scanner<'_>) -> Result<Part> {
    scanner.at += 1;
    enclosed(scanner, Context::DoubleQuotes, "\"", b"\"").map(Part::DoubleQuoted)
}

/// Reads a command substitution in backticks. `in_quotes` says whether it is inside double quotes.
fn backticks(scanner: &mut Scanner<'_>, in_quotes: bool) -> Result<Part> {
    let start = scanner.at;
    let mut bytes = quoted_text(scanner, b'`', Backslash::Escapes)?.iter().copied().peekable();
    let mut text = Vec::new();
    while let Some(byte) = bytes.next() {
        let escaped =
            bytes.next_if(|next| byte == b'\\' && (b"$`\\".contains(next) || in_quotes && *next == b'"'));
        text.push(escaped.unwrap_or(byte));
    }
    let body = scanner.scan_nested(&text, |inner| inner.script(ScriptEnd::EndOfText))?;
    Ok(expansion(scanner, start, ExpansionKind::Command(body)))
}

/// Reads the `(a b)` of an array assignment.
fn array(scanner: &mut Scanner<'_>) -> Result<Part> {
    scanner.at += 1;
    let mut words = Vec::new();
    loop {
        while scanner.eat(b" ") || scanner.eat(b"\t") || scanner.eat(b"\n") || scanner.eat(b"\\\n") {}
        if scanner.eat(b")") {
            return Ok(Part::Array(words));
        }
        if scanner.peek() == Some(b'#') {
            scanner.skip_line();
            continue;
        }
        scanner.count_token()?;
        let word = read_word(scanner, Context::Command)?;
        if word.is_empty() {
            return Err(unclosed("("));
        }
        words.push(word);
    }
}

/// Reads a construct that starts with `$`. Returns `None` if the `$` is an ordinary character, as in `a$`.
fn dollar(scanner: &mut Scanner<'_>, quoted: bool) -> Result<Option<Part>> {
    let start = scanner.at;
    scanner.at += 1;
    let kind = match scanner.peek() {
        Some(b'\'') if !quoted => {
            let mut text =
                escapes::decode(quoted_text(scanner, b'\'', Backslash::Escapes)?, Dialect::Quote).text;
            text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
            return Ok(Some(Part::Quoted(text)));
        }
        Some(b'"') if !quoted => return double_quoted(scanner).map(Some),
        Some(b'(') => match scanner.arithmetic()? {
            Some(expression) => ExpansionKind::Arithmetic(expression),
            None => {
                scanner.at += 1;
                ExpansionKind::Command(scanner.nested(|inner| inner.script(ScriptEnd::Parenthesis))?)
            }
        },
        Some(b'[') => {
            scanner.at += 1;
            ExpansionKind::Arithmetic(enclosed(scanner, Context::Brackets, "$[", b"]")?)
        }
        Some(b'{') => ExpansionKind::Parameter(braced_parameter(scanner, quoted)?),
        _ => {
            let name = parameter_name(scanner);
            if name.is_empty() {
                scanner.at = start;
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
    Ok(Some(expansion(scanner, start, kind)))
}

/// Builds the part for an expansion whose source text runs from `start` to the scanner's position.
fn expansion(scanner: &Scanner<'_>, start: usize, kind: ExpansionKind) -> Part {
    let written = match &scanner.text[start..scanner.at] {
        short if short.len() <= MAX_WRITTEN => short.to_vec(),
        _ => "$(…)".into(),
    };
    Part::Expansion(Arc::new(Expansion { kind, written }))
}

/// Reads the name after a `$`: a variable's name, one digit, or one special character such as `@`.
fn parameter_name(scanner: &mut Scanner<'_>) -> String {
    let length = match scanner.peek() {
        Some(b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => 1,
        _ => name_length(scanner.rest()),
    };
    take_name(scanner, length)
}

/// Reads the name after a `${`, where a number may have several digits, as in `${10}`.
fn braced_parameter_name(scanner: &mut Scanner<'_>) -> String {
    match scanner.rest().iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => parameter_name(scanner),
        digits => take_name(scanner, digits),
    }
}

fn take_name(scanner: &mut Scanner<'_>, length: usize) -> String {
    let name = String::from_utf8_lossy(&scanner.rest()[..length]).into_owned();
    scanner.at += length;
    name
}

/// Reads the `{…}` of a `${…}` expansion.
fn braced_parameter(scanner: &mut Scanner<'_>, quoted: bool) -> Result<Parameter> {
    scanner.at += 1;
    let has_prefix =
        scanner.rest().get(1).is_some_and(|next| next.is_ascii_alphanumeric() || b"_@*".contains(next));
    let length = has_prefix && scanner.eat(b"#");
    let indirect = has_prefix && !length && scanner.eat(b"!");
    let name = if scanner.rest().starts_with(b"$(") { String::new() } else { braced_parameter_name(scanner) };
    let index = if scanner.eat(b"[") { Some(enclosed(scanner, Context::Brackets, "[", b"]")?) } else { None };
    let signs = ":- := :? :+ - = ? + ## # %% % // /# /% / : ^^ ^ ,, ,";
    let sign = signs.split(' ').find(|sign| scanner.eat(sign.as_bytes())).unwrap_or("").as_bytes();
    let has_default = matches!(sign.last(), Some(b'-' | b'=' | b'?' | b'+'));
    let word = enclosed(scanner, Context::Braces { quoted: quoted && has_default }, "${", b"}")?;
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
                // In `${x///_}`, the third slash is the pattern to replace.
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

/// Returns whether a backslash escapes `byte` inside double quotes or a heredoc.
fn escapable(byte: u8, context: Context) -> bool {
    match byte {
        b'$' | b'`' | b'\\' => true,
        b'"' => context != Context::Heredoc,
        b'}' => matches!(context, Context::Braces { .. }),
        _ => false,
    }
}

/// Returns whether the last byte of `word` is unquoted and is one of `bytes`.
fn ends_in(word: &Word, bytes: &[u8]) -> bool {
    matches!(word.last(), Some(Part::Bare(text)) if text.last().is_some_and(|last| bytes.contains(last)))
}
