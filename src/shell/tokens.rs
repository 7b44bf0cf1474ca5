//! Splits bash text into a flat list of tokens. Callers use this to recognise a command by its exact form, such as a
//! hook that guard has installed.
//!
//! The words are read by the parser's own scanner, so the tokens and the syntax tree agree on every quote and
//! substitution.

use super::scan::{Context, Scanner, Usage, read_word};
use super::{Depth, literal};

/// One token of shell text.
#[derive(Debug, PartialEq, Eq)]
pub enum Token {
    /// A word. If it contains an expansion such as `$x`, `expands` is set and `text` is its source text. Otherwise
    /// `text` is the word without its quotes.
    Word { text: Vec<u8>, expands: bool },
    /// A sequence of `&`, `|`, `;`, parentheses and line feeds.
    Separator(Vec<u8>),
    /// A redirect operator such as `<`, `>|` or `>&`, without its file descriptor or its target.
    Redirect(Vec<u8>),
}

impl Token {
    /// Returns the token's text if the token is a word that contains no expansion.
    pub fn literal(&self) -> Option<&[u8]> {
        match self {
            Self::Word { text, expands: false } => Some(text),
            _ => None,
        }
    }

    /// Returns whether the token's text equals `wanted`.
    pub fn is(&self, wanted: &str) -> bool {
        let (Self::Word { text, .. } | Self::Separator(text) | Self::Redirect(text)) = self;
        text == wanted.as_bytes()
    }
}

/// Splits bash text into tokens. Returns `None` if a quote or a substitution is left open.
pub fn split(text: &[u8]) -> Option<Vec<Token>> {
    let (mut usage, mut tokens) = (Usage::default(), Vec::new());
    let mut scanner = Scanner::new(text, Depth::default(), &mut usage);
    while let Some(first) = scanner.peek() {
        let digits = scanner.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        if first == b' ' || first == b'\t' {
            scanner.at += 1;
        } else if first == b'#' {
            take_while(&mut scanner, |byte| byte != b'\n');
        } else if is_separator(first) {
            tokens.push(Token::Separator(take_while(&mut scanner, is_separator)));
        } else if matches!(scanner.rest().get(digits), Some(b'<' | b'>')) {
            scanner.at += digits;
            tokens.push(Token::Redirect(take_while(&mut scanner, |byte| b"<>&|".contains(&byte))));
        } else {
            let start = scanner.at;
            let word = read_word(&mut scanner, Context::Command).ok().filter(|_| scanner.at > start)?;
            tokens.push(match literal(&word) {
                Some(text) => Token::Word { text, expands: false },
                None => Token::Word { text: text.get(start..scanner.at)?.to_vec(), expands: true },
            });
        }
    }
    Some(tokens)
}

fn is_separator(byte: u8) -> bool {
    b"&|;()\n".contains(&byte)
}

fn take_while(scanner: &mut Scanner<'_>, is_wanted: impl Fn(u8) -> bool) -> Vec<u8> {
    let taken: Vec<u8> = scanner.rest().iter().copied().take_while(|byte| is_wanted(*byte)).collect();
    scanner.at += taken.len();
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_as_the_parser_reads_them() {
        let word = |text: &str, expands| Token::Word { text: text.into(), expands };
        assert_eq!(
            split(br#"a'b c'$'\t' "$(x; y)" 2>&1 && d # e"#).unwrap(),
            [
                word("ab c\t", false),
                word("\"$(x; y)\"", true),
                Token::Redirect(b">&".into()),
                word("1", false),
                Token::Separator(b"&&".into()),
                word("d", false),
            ]
        );
        assert_eq!(split(b"echo 'open"), None);
    }
}
