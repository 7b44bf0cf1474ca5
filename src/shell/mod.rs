//! Parses command text into a syntax tree, for bash, [`powershell`] and [`cmd`].
//!
//! Bash is parsed in two steps. [`scan`] reads quotes, substitutions and heredocs, and produces an *outline*: the same
//! script with each complex word replaced by a numbered placeholder. [`grammar`] then parses the outline with the
//! `rable` crate. This way each level of nesting is parsed exactly once, the size limits are checked before rable runs,
//! and rable never sees bytes that are not UTF-8.

pub mod arithmetic;
pub mod braces;
pub mod cmd;
pub mod command_line;
pub mod escapes;
mod grammar;
mod listing;
pub mod powershell;
mod scan;
mod syntax;
pub mod tokens;

use std::fmt;

pub use listing::simple_commands;
pub use syntax::*;

use crate::text::words::{bytes, grouped};

type Result<T, E = ParseError> = std::result::Result<T, E>;

/// The length of the longest text that is parsed.
const MAX_BYTES: usize = 4 << 20;
/// The most words, operators and quoted pieces that a command may have. The text inside quotes and heredocs does
/// not count.
const MAX_TOKENS: usize = 100_000;
/// The deepest nesting of brackets, quotes and substitutions that is parsed.
pub const MAX_NESTING: usize = 64;

/// The reason that a command could not be parsed: a syntax error, or an exceeded limit on size or nesting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ParseError {
    Syntax(String),
    TooLong,
    TooManyTokens,
    TooDeep,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(message) => f.write_str(message),
            Self::TooLong => write!(f, "it is longer than {}", bytes(MAX_BYTES as u64)),
            Self::TooManyTokens => write!(f, "it has more than {} words", grouped(MAX_TOKENS as u64)),
            Self::TooDeep => write!(f, "it nests more than {MAX_NESTING} levels deep"),
        }
    }
}

/// How deeply a parser has recursed.
#[derive(Debug, Clone, Copy, Default)]
struct Depth {
    levels: usize,
}

/// A recursive parser, whose depth is limited so that no text can overflow the stack.
trait Recursive: Sized {
    fn depth(&mut self) -> &mut Depth;

    /// Calls `read` one level of nesting deeper. Fails if that would exceed [`MAX_NESTING`].
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth().levels >= MAX_NESTING {
            return Err(ParseError::TooDeep);
        }
        self.depth().levels += 1;
        let result = read(self);
        self.depth().levels -= 1;
        result
    }
}

/// Fails if `text` is too long to parse, or contains a NUL byte.
fn check_size(text: &[u8]) -> Result<(), ParseError> {
    if text.len() > MAX_BYTES {
        return Err(ParseError::TooLong);
    }
    if text.contains(&0) {
        return Err(ParseError::Syntax("it contains a NUL byte".into()));
    }
    Ok(())
}

/// Parses a bash command or script.
pub fn parse(text: &[u8]) -> Result<Command, ParseError> {
    check_size(text)?;
    scan::Scanner::new(text, Depth::default(), &mut scan::Usage::default()).script(scan::ScriptEnd::EndOfText)
}

/// Parses as many whole lines from the start of `text` as are valid bash. bash runs a script line by line, so it would
/// run these lines before it reported a later syntax error. To bound the work, only the last few line ends in the first
/// 16 KiB are tried.
pub fn parse_leading_lines(text: &[u8]) -> Option<Command> {
    const MAX_LEADING_BYTES: usize = 16 << 10;
    const MAX_ATTEMPTS: usize = 32;
    let text = &text[..text.len().min(MAX_LEADING_BYTES)];
    (0..text.len())
        .rev()
        .filter(|&at| text[at] == b'\n')
        .take(MAX_ATTEMPTS)
        .find_map(|end| parse(&text[..end]).ok())
}

/// Returns whether `text` is a valid name for a shell variable.
pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit()) && name_length(text) == text.len()
}

/// Counts the bytes at the start of `text` that could be part of a variable's name.
pub fn name_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()
}
