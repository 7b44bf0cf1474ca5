//! Finds the one JSON document in what a model or an editor wrote.

mod value;

use std::ops::Range;

use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::text::encoding::{Undecodable, decode};

const QUOTES: [char; 4] = ['"', '\'', '“', '”'];

/// Extracts the JSON document from `input`, which is UTF-8 or UTF-16. The document may be bare, in a Markdown fence, or
/// surrounded by prose.
///
/// Comments, trailing commas and single quotes are accepted. A truncated document, a key with two different values, and
/// a second, different document are errors, since guard would have to guess what was meant.
pub fn extract_json(input: &[u8]) -> Result<Value> {
    let mut text = decode(input).map_err(|why| {
        let message = match why {
            Undecodable::Binary => "the input is binary, UTF-32 or damaged UTF-16".into(),
            Undecodable::NotUtf8 { line } => format!("line {line} is not UTF-8 text"),
        };
        Error::of(ErrorKind::Input, message).with_hint("save it as UTF-8")
    })?;
    if !text.contains('\n') && text.contains('\r') {
        text = text.replace('\r', "\n").into();
    }
    if text.trim().is_empty() {
        return Err(Error::of(ErrorKind::Input, "the input is empty"));
    }
    match value::parse_strict(&text) {
        Some(value) => Ok(value),
        None => choose(&text, candidates(&text)?),
    }
}

/// A JSON array or object that was found in the text, with its byte range.
struct Candidate {
    span: Range<usize>,
    value: Value,
}

/// Returns each JSON array or object in `text`. Fails if something that is clearly meant as JSON does not parse.
fn candidates(text: &str) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    let mut at = end_of_reasoning(text);
    while let Some(start) = text[at..].find(['[', '{']).map(|offset| at + offset) {
        at = start + 1;
        if !opens_document(text, start) {
            continue;
        }
        let Some(length) = length_of_document(&text[start..]) else {
            return Err(unclosed(text, start));
        };
        at = start + length;
        let source = &text[start..at];
        match value::parse_lenient(source) {
            Ok(_) if continues(&text[at..]) => {
                return Err(invalid(text, at, "the brackets close here, but the document goes on"));
            }
            Ok(value) => found.push(Candidate { span: start..at, value }),
            Err(_) if is_sketch(source) && !is_on_own_lines(text, &(start..at)) => {}
            Err(fault) => return Err(invalid(text, start + fault.offset, &fault.cause)),
        }
    }
    Ok(found)
}

/// Picks the main document: the first on lines of its own, or else the first of all. Fails if there is none, or if
/// another document is neither a copy of it nor a quotation from it.
fn choose(text: &str, mut found: Vec<Candidate>) -> Result<Value> {
    // An array without objects counts only if it is on lines of its own, since prose often has lists such as
    // `["a.txt", "b.txt"]`.
    found.retain(|candidate| holds_object(&candidate.value) || is_on_own_lines(text, &candidate.span));
    if found.iter().any(|candidate| holds_object(&candidate.value)) {
        found.retain(|candidate| holds_object(&candidate.value) || is_fenced(text, &candidate.span));
    }
    let Some(main) = found.iter().position(|it| is_on_own_lines(text, &it.span)).or(found.first().map(|_| 0))
    else {
        return Err(Error::of(ErrorKind::Input, "the input holds no JSON array or object"));
    };
    let main = found.remove(main);
    let repeats_main = |other: &Candidate| {
        other.value == main.value
            || (!is_on_own_lines(text, &other.span) && quotes(&other.value, &main.value))
    };
    match found.iter().find(|other| !repeats_main(other)) {
        None => Ok(main.value),
        Some(other) => {
            let [one, two] = [&main, other].map(|candidate| line_of(text, candidate.span.start));
            let (first, second) = (one.min(two), one.max(two));
            Err(Error::of(
                ErrorKind::Input,
                format!("there are two different JSON documents, on lines {first} and {second}"),
            )
            .with_hint("keep the one that is meant, or join them into one array"))
        }
    }
}

/// Returns the offset after a leading `<think>` block, in which reasoning models put their drafts.
fn end_of_reasoning(text: &str) -> usize {
    let mut tags = [("<think>", "</think>"), ("<thinking>", "</thinking>")].into_iter();
    tags.find(|(open, _)| text.trim_start().starts_with(open))
        .map_or(0, |(_, close)| text.find(close).unwrap_or(text.len()))
}

/// Returns whether the bracket at `start` opens JSON, as opposed to prose such as `[1]`, `[x]` or `{name}`.
fn opens_document(text: &str, start: usize) -> bool {
    let inside = skip_blanks(&text[start + 1..]);
    if text[start..].starts_with('{') {
        return opens_members(inside) || (inside.starts_with('}') && starts_line(text, start));
    }
    match inside.strip_prefix('{').map(skip_blanks) {
        Some(members) => opens_members(members) || members.starts_with('}'),
        None if inside.is_empty() => true,
        None if text[start..].starts_with("[ ]") => false,
        None => inside.starts_with('"') || (inside.starts_with([']', '[', '\'']) && starts_line(text, start)),
    }
}

/// Returns whether the text after a `{` starts like an object's first key, or is empty.
fn opens_members(text: &str) -> bool {
    let after_word = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let value = after_word.trim_start().strip_prefix(':').map(str::trim_start);
    text.is_empty()
        || text.starts_with(QUOTES)
        || value.is_some_and(|value| value.starts_with(QUOTES) || value.starts_with(['[', '{']))
}

/// Returns `text` without its leading whitespace and comments.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        match length_of_comment(text.as_bytes()) {
            Some(length) => text = &text[length..],
            None => return text,
        }
    }
}

fn length_of_comment(text: &[u8]) -> Option<usize> {
    let end = match text {
        [b'/', b'/', ..] => text.iter().position(|&byte| byte == b'\n'),
        [b'/', b'*', rest @ ..] => rest.windows(2).position(|pair| pair == b"*/").map(|at| at + 4),
        _ => return None,
    };
    Some(end.unwrap_or(text.len()))
}

/// Returns the length of the text up to the bracket that closes the first one. Strings and comments are skipped.
fn length_of_document(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut depth, mut quote) = (0, 0usize, None);
    while let Some(&byte) = bytes.get(at) {
        match (quote, byte) {
            (Some(_), b'\\') => at += 1,
            (Some(open), _) if byte == open => quote = None,
            (Some(_), _) => {}
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'/') => at += length_of_comment(&bytes[at..]).map_or(0, |length| length - 1),
            (None, b'[' | b'{') => depth += 1,
            (None, b']' | b'}') if depth == 1 => return Some(at + 1),
            (None, b']' | b'}') => depth -= 1,
            (None, _) => {}
        }
        at += 1;
    }
    None
}

/// Returns whether the text after a document is more JSON, as it is if the document has one closing bracket too many.
fn continues(rest: &str) -> bool {
    let rest = rest.trim_start();
    let after_comma = rest.strip_prefix(',').map(str::trim_start);
    rest.starts_with([']', '}']) || after_comma.is_some_and(|next| next.starts_with(['"', ']', '}']))
}

/// Returns whether the text is only an outline of the format, such as `{"action": ...}`.
fn is_sketch(source: &str) -> bool {
    !source.contains('\n') && (source.contains("...") || source.contains('…'))
}

fn starts_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '\t']);
    before.is_empty() || ["\n", "```", "```json"].iter().any(|start| before.ends_with(start))
}

fn is_on_own_lines(text: &str, span: &Range<usize>) -> bool {
    let after = text[span.end..].trim_start_matches([' ', '\t']);
    starts_line(text, span.start)
        && (after.is_empty() || after.starts_with(['\n', '\r']) || after.starts_with("```"))
}

/// Returns whether `span` is the whole content of a Markdown code block.
fn is_fenced(text: &str, span: &Range<usize>) -> bool {
    let opener = text[..span.start].trim_end().trim_end_matches(char::is_alphanumeric);
    opener.ends_with("```") && text[span.end..].trim_start().starts_with("```")
}

fn holds_object(value: &Value) -> bool {
    value.is_object() || value.as_array().is_some_and(|items| items.iter().any(holds_object))
}

/// Returns whether `part` only repeats members of an object in `whole`, as when a model quotes from its own plan.
fn quotes(part: &Value, whole: &Value) -> bool {
    match whole {
        Value::Array(items) => items.iter().any(|item| quotes(part, item)),
        Value::Object(members) => {
            part.as_object().is_some_and(|part| part.iter().all(|(key, it)| members.get(key) == Some(it)))
                || members.values().any(|member| quotes(part, member))
        }
        _ => false,
    }
}

/// Returns the error for a document whose first bracket is never closed. It names a syntax error if one comes before
/// the last line, and otherwise says that the text was cut short.
fn unclosed(text: &str, start: usize) -> Error {
    let last_line = line_of(text, text.trim_end().trim_end_matches('`').trim_end().len());
    match value::parse_lenient(&text[start..]) {
        Err(fault) if line_of(text, start + fault.offset) < last_line && !fault.ran_out => {
            invalid(text, start + fault.offset, &fault.cause)
        }
        _ => Error::of(
            ErrorKind::Input,
            format!("the JSON that starts on line {} is never closed", line_of(text, start)),
        )
        .with_hint("it was cut short, or a quote or a bracket is missing; send the complete JSON again"),
    }
}

/// Returns the error for a syntax error at the byte offset `at`.
fn invalid(text: &str, at: usize, cause: &str) -> Error {
    let at = text.floor_char_boundary(at);
    let column = text[..at].chars().rev().take_while(|&c| c != '\n').count() + 1;
    let cause = match text[at..].chars().next() {
        Some('“' | '”') => "curly quotes in place of \"",
        Some('\x1b') => "a terminal's colour codes",
        _ => cause,
    };
    Error::of(
        ErrorKind::Input,
        format!("invalid JSON on line {}, column {column}: {cause}", line_of(text, at)),
    )
}

fn line_of(text: &str, at: usize) -> usize {
    text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests;
