//! Works out a file's type, and an excerpt of its text, from its first bytes.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::UTF_8;

use infer::MatcherType;

pub const HEAD_BYTES: usize = 1024;
const EXCERPT_CHARS: usize = 160;
/// The search for secrets reads this many characters past an excerpt's end, so that it recognises an API key that
/// starts just before the end.
const LOOKAHEAD_CHARS: usize = 40;

const SECRET_NAMES: [&str; 10] = [
    ".env",
    "secret",
    "credential",
    "passw",
    "token",
    "apikey",
    "api_key",
    "recovery",
    "backup-code",
    "backup_code",
];
const SECRET_WORDS: [&str; 10] = [
    "private key",
    "passw",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "_key",
    "-key",
    "api key",
    "authorization:",
];
/// A word of at least this length that has a digit may be an API key. Common API keys are longer.
const KEY_CHARS: usize = 20;

/// Returns the MIME type of a file that starts with `head`, and the decoded text if it is a text file.
pub fn sniff(head: &[u8]) -> (&'static str, Option<Cow<'_, str>>) {
    if head.is_empty() {
        return ("application/x-empty", None);
    }
    let text = as_text(head);
    match infer::get(head).map(|found| (found.matcher_type(), found.mime_type())) {
        Some((MatcherType::Text, mime)) => (mime, text),
        Some((_, mime @ ("application/pdf" | "application/postscript" | "application/rtf"))) => (mime, None),
        // Readable text overrides a magic number, since short ones also start ordinary words: "BM" marks a bitmap, and
        // "MZ" an executable.
        _ if text.is_some() => ("text/plain", text),
        Some((_, mime)) => (mime, None),
        None => ("application/octet-stream", None),
    }
}

fn as_text(head: &[u8]) -> Option<Cow<'_, str>> {
    // `decode` switches to UTF-16 if the bytes start with its byte-order mark.
    let (text, encoding, _) = UTF_8.decode(head);
    if encoding == UTF_8 && head.contains(&0) {
        return None;
    }
    // `fold` is used because the compiler can vectorise it, and cannot vectorise `any`.
    let has_controls = text.bytes().fold(false, |found, byte| found | (byte < 7) | (14..27).contains(&byte));
    // Up to a quarter of the bytes may be invalid UTF-8. Latin-1 prose has a few such bytes, and compressed data about
    // half.
    (!has_controls && text.matches('\u{fffd}').count() * 4 <= head.len()).then_some(text)
}

/// Returns the start of `text` on one line, or `None` if the file may hold a secret.
pub fn excerpt(path: &Path, text: &str) -> Option<String> {
    let mut line = String::with_capacity(EXCERPT_CHARS + LOOKAHEAD_CHARS);
    let mut after_blank = true;
    let spaced = text.chars().map(|c| if c.is_whitespace() || c.is_control() { ' ' } else { c });
    let squeezed = spaced.filter(|&c| !(std::mem::replace(&mut after_blank, c == ' ') && c == ' '));
    line.extend(squeezed.take(EXCERPT_CHARS + LOOKAHEAD_CHARS));
    if looks_secret(path, &line) {
        return None;
    }
    let end = line.char_indices().nth(EXCERPT_CHARS).map_or(line.len(), |(at, _)| at);
    line.truncate(line[..end].trim_end().len());
    Some(line)
}

/// Returns whether the file may hold a secret. In doubt the answer is yes, since a missing excerpt costs little, while
/// a secret that is sent to a model cannot be taken back.
fn looks_secret(path: &Path, text: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let lowered = text.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|part| name.contains(part))
        || SECRET_WORDS.iter().any(|word| lowered.contains(word))
        || text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(looks_like_key)
        || (text.contains('@') && text.split("://").skip(1).any(starts_with_login))
}

fn looks_like_key(word: &[u8]) -> bool {
    word.len() >= KEY_CHARS && word.iter().any(u8::is_ascii_digit)
}

/// Returns whether an address starts with `user:password@`.
fn starts_with_login(address: &str) -> bool {
    let authority = address.split(['/', ' ']).next().unwrap_or_default();
    authority.split_once('@').is_some_and(|(login, _)| login.contains(':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_text_from_data() {
        for (head, mime, text) in [
            (&b"BMW service notes"[..], "text/plain", Some("BMW service notes")),
            (b"\xff\xfeh\0i\0", "text/plain", Some("hi")),
            (b"caf\xe9 au lait", "text/plain", Some("caf\u{fffd} au lait")),
            (b"#!/bin/sh\n", "text/x-shellscript", Some("#!/bin/sh\n")),
            (b"%PDF-1.7\n1 0 obj", "application/pdf", None),
            (b"\x89PNG\r\n\x1a\n\0\0", "image/png", None),
            (b"\x01\x02\x03", "application/octet-stream", None),
        ] {
            assert_eq!(sniff(head), (mime, text.map(Cow::from)));
        }
    }

    #[test]
    fn withholds_secrets_by_name_or_content() {
        let secret = |name: &str, text: &str| excerpt(Path::new(name), text).is_none();
        assert!(secret("prod.env", "A=b") && secret("github-recovery-codes.txt", "1234-5678"));
        assert!(
            secret("export.csv", "url,username,Password\n") && secret("a", "postgres://app:hunter2@db/app")
        );
        assert!(secret("a", &format!("{}AKIAIOSFODNN7EXAMPLE", "word ".repeat(30))));
        assert!(!secret("notes.txt", "Lunch at 12:30 with a@b.org, see https://example.org/menu"));
    }
}
