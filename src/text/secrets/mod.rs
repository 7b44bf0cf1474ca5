//! Recognises secrets by their names and formats, in environment variables and in commands that are about to be logged.

mod files;

use std::ffi::{OsStr, OsString};
use std::ops::Range;

use crate::platform::bytes::{OsStrExt, OsStringExt};

pub use files::is_secret_file;

const MASK: &[u8] = b"***";

/// A name marks a secret if any of its words ends in one of these, as `PGPASSWORD` does.
const SECRET_ENDINGS: &[&str] = &[
    "token",
    "secret",
    "secrets",
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "sshpass",
];
/// Words that mark a secret only at the end of a name of several words: `DB_PASS`, but not `PWD` or `KEY_SIZE`.
const SECRET_LAST_WORDS: &[&str] =
    &["key", "keys", "pass", "pwd", "pw", "pat", "auth", "jwt", "dsn", "cookie", "webhook", "creds"];
/// Pairs of adjacent words that mark a secret anywhere in a name, as in `API_KEY_2`.
const SECRET_PAIRS: &[[&str; 2]] = &[
    ["api", "key"],
    ["access", "key"],
    ["private", "key"],
    ["connection", "string"],
    ["webhook", "url"],
    ["auth", "config"],
];
/// A name that ends in one of these words only refers to a secret and does not hold it, as with `PASSWORD_FILE` or
/// `TOKEN_TTL`.
const HARMLESS_LAST_WORDS: &[&str] = &[
    "file", "path", "dir", "home", "sock", "socket", "helper", "provider", "store", "backend", "command",
    "cmd", "stdin", "name", "type", "limit", "count", "length", "ttl", "timeout", "enabled", "endpoint",
];
/// Words that make the following word harmless, as in `PUBLIC_KEY` or `SORT_KEY`.
const HARMLESS_KEYS: &[&str] = &["public", "pub", "sort", "cache", "primary", "foreign", "partition", "host"];
/// The prefixes with which well-known services start their tokens.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "hf_",
    "pypi-Ag",
    "dop_v1_",
    "dckr_pat_",
    "hvs.",
    "eyJ",
];
/// Pairs of a program or subcommand, and the short option by which it takes a password.
const PASSWORD_OPTIONS: &[(&str, &str)] = &[
    ("sshpass", "-p"),
    ("login", "-p"),
    ("mongo", "-p"),
    ("mongosh", "-p"),
    ("redis-cli", "-a"),
    ("sqlcmd", "-P"),
    ("zip", "-P"),
    ("unzip", "-P"),
];

/// Returns whether a variable, option or field of this name is likely to hold a secret.
pub fn is_secret_name(name: &[u8]) -> bool {
    let words = words_of(name);
    let Some(last) = words.last().copied() else { return false };
    let pair_is = |pair: &[&[u8]], wanted: &[&str; 2]| is(pair[0], wanted[0]) && is(pair[1], wanted[1]);
    let ends_with = |word: &[u8], end: &str| is(&word[word.len().saturating_sub(end.len())..], end);
    if is_one_of(last, HARMLESS_LAST_WORDS) || is(words[0], "no") {
        return false;
    }
    words.iter().any(|word| SECRET_ENDINGS.iter().any(|end| ends_with(word, end)))
        || words.windows(2).any(|pair| SECRET_PAIRS.iter().any(|wanted| pair_is(pair, wanted)))
        || matches!(words[..], [.., before, _]
            if is_one_of(last, SECRET_LAST_WORDS) && !is_one_of(before, HARMLESS_KEYS))
}

/// Returns whether `text` is a token in a well-known service's format, or contains a private key.
pub fn is_secret_value(text: &[u8]) -> bool {
    (is_token(text) && text.iter().all(|byte| is_word_byte(*byte)))
        || find(text, b"PRIVATE KEY-----").is_some()
}

/// Returns whether `text` is a URL with a password in it.
pub fn has_url_password(text: &[u8]) -> bool {
    find(text, b"://").and_then(|at| url_password(text, at + 3)).is_some()
}

/// Returns `command` with each literal secret in it replaced by `***`.
pub fn mask(command: &OsStr) -> OsString {
    let text = command.as_bytes();
    let mut masked = Vec::with_capacity(text.len());
    let mut scanner = Scanner { text, program: b"" };
    let (mut at, mut copied) = (0, 0);
    while at < text.len() {
        let end = span(text, at, is_word_byte);
        if end == at {
            if b";|&\n".contains(&text[at]) && !text[..at].ends_with(b"\\") {
                scanner.program = b"";
            }
            at += 1;
        } else if let Some(secret) = scanner.secret_at(at..end).filter(|secret| !secret.is_empty()) {
            masked.extend_from_slice(&text[copied..secret.start]);
            masked.extend_from_slice(MASK);
            (at, copied) = (secret.end, secret.end);
        } else {
            at = end;
        }
    }
    masked.extend_from_slice(&text[copied..]);
    OsString::from_vec(masked)
}

/// Finds the secrets in a command's text, one word at a time.
struct Scanner<'a> {
    text: &'a [u8],
    /// The latest word of the current simple command that changes what later options mean, such as `mysql`, after which
    /// `-p` takes a password. It is empty if there is no such word.
    program: &'a [u8],
}

impl Scanner<'_> {
    /// Returns the byte range of a secret, if the word at `place` is a secret itself or is followed by one, as
    /// `--password` is.
    fn secret_at(&mut self, place: Range<usize>) -> Option<Range<usize>> {
        let (text, end) = (self.text, place.end);
        let (word, rest) = (&text[place.clone()], &text[end..]);
        let next = span(text, end, |byte| byte == b' ');
        if is_token(word) {
            return Some(place);
        }
        if rest.starts_with(b"://") {
            return url_password(text, end + 3);
        }
        if word == b"-----BEGIN" {
            return private_key(text, end);
        }
        if word == b"Bearer" && next > end {
            return value(text, next).filter(|token| token.len() >= 8);
        }
        if let Some(start) = assigned_value(text, place.clone(), self.program == b"curl") {
            if is_one_of(word, &["authorization", "proxy-authorization"]) {
                let start = span(text, start, |byte| b"\"'".contains(&byte));
                let scheme = span(text, start, |byte| byte.is_ascii_alphabetic());
                return value(text, if text.get(scheme) == Some(&b' ') { scheme + 1 } else { start });
            }
            let password = is_secret_name(word) || is_one_of(word, &["pass", "--pass", "_auth", "cookie"]);
            return if password { value(text, start) } else { None };
        }
        let is_mysql = |name: &[u8]| name.starts_with(b"mysql") || name.starts_with(b"mariadb");
        if is_mysql(word)
            || is_one_of(word, &["curl", "set"])
            || PASSWORD_OPTIONS.iter().any(|(program, _)| is(word, program))
        {
            self.program = word;
            return None;
        }
        if is_mysql(self.program) && word.starts_with(b"-p") {
            return value(text, place.start + 2);
        }
        if next == end || text.get(next) == Some(&b'-') {
            return None;
        }
        if self.program == b"curl" && matches!(word, b"-u" | b"--user") {
            let login = value(text, next)?;
            return value(text, login.start + find(&text[login], b":")? + 1);
        }
        if PASSWORD_OPTIONS
            .iter()
            .any(|(program, option)| is(self.program, program) && word == option.as_bytes())
        {
            self.program = b"";
            return value(text, next);
        }
        let is_sql = is_one_of(word, &["password", "by"]) && text.get(next) == Some(&b'\'');
        let after_identified = || is(&text[place.start.saturating_sub(11)..place.start], "identified ");
        let takes_value = word.starts_with(b"--") || self.program == b"set";
        if (takes_value && is_secret_name(word)) || (is_sql && (word.len() > 2 || after_identified())) {
            return value(text, next);
        }
        None
    }
}

/// Returns the offset of the value, if `name` is followed by `=`, or by the colon of an HTTP header, JSON or YAML.
fn assigned_value(text: &[u8], name: Range<usize>, in_curl: bool) -> Option<usize> {
    let end = name.end;
    // `name: word` also occurs in prose, as in the commit message "token: refresh it early". So a word that more text
    // follows is masked only if it has a digit, or if the name ends in "password".
    let is_password = text[name.clone()].to_ascii_lowercase().ends_with(b"password");
    let may_be_secret = |start| {
        let word_end = span(text, start, |byte| !byte.is_ascii_whitespace() && !b"\"'".contains(&byte));
        is_password
            || text.get(word_end) != Some(&b' ')
            || text[start..word_end].iter().any(u8::is_ascii_digit)
    };
    let is_header = in_curl || is(&text[name], "authorization");
    let unquoted = span(text, end, |byte| b"\\\"'".contains(&byte));
    let skip_blanks = |at| span(text, at, |byte| byte == b' ');
    match &text[unquoted..] {
        [b'=', b'=', ..] | [b':', b':', ..] => None,
        [b'=', ..] => Some(unquoted + 1),
        [b' ', b'=', b' ', ..] => Some(skip_blanks(unquoted + 2)),
        [b':', ..] if unquoted > end || is_header => Some(skip_blanks(unquoted + 1)),
        [b':', b' ', ..] => Some(skip_blanks(unquoted + 1)).filter(|start| may_be_secret(*start)),
        [b':', ..] if is_password => Some(unquoted + 1),
        _ => None,
    }
}

/// Returns the range of the value at `start`, without its quotes. Returns `None` for an expansion such as `$TOKEN` or
/// `$(cmd)`. Its text reveals no secret, and masking it could hide a command from the log.
fn value(text: &[u8], start: usize) -> Option<Range<usize>> {
    let start = start + usize::from(text.get(start..)?.starts_with(b"\\\""));
    let first = *text.get(start)?;
    let range = if b"\"'".contains(&first) {
        // In `grep "password=" src`, the quote after `=` closes a string, so no value follows.
        if text.get(start + 1).is_none_or(|byte| b" \n;|".contains(byte)) {
            return None;
        }
        let mut end = span(text, start + 1, |byte| byte != first && byte != b'\n');
        end -= usize::from(end > start + 1 && text[end - 1] == b'\\');
        start + 1..end
    } else {
        start..span(text, start, |byte| !byte.is_ascii_whitespace() && !b"\"'`;|&<>()".contains(&byte))
    };
    let literal = &text[range.clone()];
    let expands = literal.starts_with(b"$") || literal.contains(&b'`') || find(literal, b"$(").is_some();
    (first == b'\'' || !expands).then_some(range)
}

/// Returns the range of the password, if the text at `start` has the form `user:password@host`.
fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = span(text, start, |byte| !byte.is_ascii_whitespace() && !b"/\"'".contains(&byte));
    let login = &text[start..start + text[start..end].iter().rposition(|byte| *byte == b'@')?];
    let password = start + find(login, b":")? + 1..start + login.len();
    (!password.is_empty() && text[password.start] != b'$').then_some(password)
}

/// Returns the range of a PEM private key's body. `start` is the offset just after `-----BEGIN`.
fn private_key(text: &[u8], start: usize) -> Option<Range<usize>> {
    const TITLE_END: &[u8] = b"PRIVATE KEY-----";
    let body = start + find(&text[start..text.len().min(start + 40)], TITLE_END)? + TITLE_END.len();
    Some(body..span(text, body, |byte| byte.is_ascii_alphanumeric() || b"+/=\\\r\n".contains(&byte)))
}

/// Returns whether `word` is a well-known token prefix followed by text that looks random.
fn is_token(word: &[u8]) -> bool {
    let is_random = |rest: &[u8]| {
        rest.len() >= 16
            && (rest.iter().any(u8::is_ascii_uppercase)
                || rest.iter().filter(|b| b.is_ascii_digit()).count() > 5)
    };
    word.len() >= 20
        && TOKEN_PREFIXES.iter().any(|prefix| word.strip_prefix(prefix.as_bytes()).is_some_and(is_random))
}

/// Splits `aws_secretKey` into `aws`, `secret` and `Key`.
fn words_of(name: &[u8]) -> Vec<&[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic())
        .flat_map(|part| part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
        .collect()
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is(word: &[u8], wanted: &str) -> bool {
    word.eq_ignore_ascii_case(wanted.as_bytes())
}

fn is_one_of(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|wanted| is(word, wanted))
}

/// Returns the offset of the first byte from `start` on that fails `keep`, or the length of `text`.
fn span(text: &[u8], start: usize, keep: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|byte| keep(**byte)).count()
}

fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    text.windows(needle.len()).position(|window| window == needle)
}

#[cfg(test)]
mod tests;
