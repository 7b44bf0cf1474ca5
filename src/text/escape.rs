//! Escapes names and commands, so that printing them cannot send control codes to a terminal.

use std::ffi::OsStr;
use std::fmt::Write;

use crate::platform::bytes::OsStrExt;
use crate::text::put;

/// Returns the text as one printable line. Control characters and bytes that are not UTF-8 become escapes such as `\n`
/// or `\xff`.
pub fn escape(text: impl AsRef<OsStr>) -> String {
    escape_where(text.as_ref().as_bytes(), is_unsafe)
}

/// Escapes control characters and bytes that are not UTF-8, but keeps line feeds and tabs. It suits text of several
/// lines, such as a script.
pub fn escape_lines(text: impl AsRef<OsStr>) -> String {
    escape_content(text.as_ref().as_bytes())
}

/// Escapes a file's content for a terminal, and keeps line feeds and tabs. It takes bytes, since an `OsStr` on Windows
/// cannot hold arbitrary ones.
pub fn escape_content(bytes: &[u8]) -> String {
    escape_where(bytes, |c| is_unsafe(c) && c != '\n' && c != '\t')
}

/// Converts a path or other OS string for a JSON string. Only bytes that are not UTF-8 change, and become `\xNN`.
pub fn for_json(text: impl AsRef<OsStr>) -> String {
    content_for_json(text.as_ref().as_bytes())
}

/// Converts a file's content for a JSON string. Only bytes that are not UTF-8 change, and become `\xNN`.
pub fn content_for_json(bytes: &[u8]) -> String {
    escape_where(bytes, |_| false)
}

/// Returns whether a character must be escaped for a terminal. That includes the Unicode controls of text direction,
/// which can make one command look like another.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape_where(text: &[u8], needs_escape: impl Fn(char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                _ if !needs_escape(c) => out.push(c),
                '\n' | '\r' | '\t' => out.extend(c.escape_default()),
                _ if c.is_ascii() => drop(write!(out, "\\x{:02x}", u32::from(c))),
                _ => out.extend(c.escape_unicode()),
            }
        }
        for byte in chunk.invalid() {
            put!(out, "\\x{byte:02x}");
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_out_what_could_steer_a_terminal() {
        let name = OsStr::from_bytes(b"a\x1b[2J\n\xff\xe2\x80\xae\xe6\x97\xa5");
        assert_eq!(escape(name), r"a\x1b[2J\n\xff\u{202e}日");
        assert_eq!(escape_lines("a\tb\n\r"), "a\tb\n\\r");
        assert_eq!(for_json(OsStr::from_bytes(b"a\n\xff")), "a\n\\xff");
    }
}
