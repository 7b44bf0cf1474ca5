//! A cursor over PowerShell text, and the character classes that the parser uses.

use super::Parsed;
use crate::shell::{Depth, MAX_TOKENS, ParseError, Recursive};

/// The most characters of a command's source text that are kept for messages.
const MAX_WRITTEN: usize = 200;

/// A cursor over PowerShell text. It also counts tokens and nesting, to enforce the limits on them.
pub struct Reader<'a> {
    text: &'a str,
    /// The offset in bytes of the next character.
    pub at: usize,
    depth: Depth,
    tokens: usize,
}

/// Returns whether the character is a hyphen or a typographic dash. PowerShell treats typographic dashes and quotes
/// like the ASCII ones.
pub fn is_dash(letter: char) -> bool {
    matches!(letter, '-' | '\u{2013}'..='\u{2015}')
}

pub fn is_single_quote(letter: char) -> bool {
    matches!(letter, '\'' | '\u{2018}'..='\u{201b}')
}

pub fn is_double_quote(letter: char) -> bool {
    matches!(letter, '"' | '\u{201c}'..='\u{201e}')
}

pub fn is_quote(letter: char) -> bool {
    is_single_quote(letter) || is_double_quote(letter)
}

pub fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub fn is_line_end(letter: char) -> bool {
    matches!(letter, '\n' | '\r')
}

/// Returns whether this character ends an unquoted argument.
pub fn ends_word(letter: char) -> bool {
    letter.is_whitespace() || "{}();,|&".contains(letter)
}

impl Recursive for Reader<'_> {
    fn depth(&mut self) -> &mut Depth {
        &mut self.depth
    }
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: Depth::default(), tokens: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Returns the text from the offset `start` up to the cursor.
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// Returns the text from the offset `start` up to the cursor, shortened for use in a message.
    pub fn written_since(&self, start: usize) -> String {
        self.since(start).trim_end().chars().take(MAX_WRITTEN).collect()
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn peek_second(&self) -> Option<char> {
        self.rest().chars().nth(1)
    }

    pub fn take(&mut self) -> Option<char> {
        self.peek().inspect(|letter| self.at += letter.len_utf8())
    }

    pub fn take_if(&mut self, is_wanted: impl Fn(char) -> bool) -> bool {
        self.peek().is_some_and(is_wanted) && self.take().is_some()
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.at;
        while self.take_if(&is_wanted) {}
        self.since(start)
    }

    /// Moves past `text` if it comes next, and returns whether it did.
    pub fn accept(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    /// Moves past line ends, and then past `text`, which must come next.
    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        self.skip_lines();
        if self.accept(text) { Ok(()) } else { Err(self.error(&format!("`{text}` is missing"))) }
    }

    /// Returns the next word in lower case if it could be a keyword, which means that it is short and has only ASCII
    /// letters. Otherwise returns an empty string.
    pub fn peek_keyword(&self) -> String {
        const MAX_KEYWORD_LENGTH: usize = 16;
        let length = self.rest().bytes().take(MAX_KEYWORD_LENGTH).take_while(u8::is_ascii_alphabetic).count();
        let is_whole = self.rest()[length..].chars().next().is_none_or(ends_word);
        if is_whole { self.rest()[..length].to_ascii_lowercase() } else { String::new() }
    }

    /// Moves past `keyword` if it is the next word, on this line or a later one. Returns whether it was.
    pub fn accept_keyword(&mut self, keyword: &str) -> bool {
        let start = self.at;
        self.skip_lines();
        let is_next = self.peek_keyword() == keyword;
        self.at = if is_next { self.at + keyword.len() } else { start };
        is_next
    }

    /// Moves past blanks, comments and line continuations.
    pub fn skip_blanks(&mut self) {
        loop {
            self.take_while(|letter| letter.is_whitespace() && !is_line_end(letter));
            if let Some(length) = self.rest().strip_prefix("<#").and_then(|comment| comment.find("#>")) {
                self.at += length + "<##>".len();
            } else if self.accept("#") {
                self.take_while(|letter| !is_line_end(letter));
            } else if self.peek() == Some('`') && self.peek_second().is_none_or(char::is_whitespace) {
                self.take();
                _ = self.accept("\r\n") || self.take().is_some();
            } else {
                return;
            }
        }
    }

    /// Moves past blanks, comments and line ends.
    pub fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.take_if(is_line_end) {
            self.skip_blanks();
        }
    }

    /// Moves past the blanks, comments, line ends and semicolons between two statements.
    pub fn skip_separators(&mut self) {
        self.skip_lines();
        while self.accept(";") {
            self.skip_lines();
        }
    }

    /// Moves past blanks, and returns whether the current statement ends there.
    pub fn is_at_statement_end(&mut self) -> bool {
        self.skip_blanks();
        self.peek().is_none_or(|letter| is_line_end(letter) || ";)}".contains(letter))
    }

    /// Counts one token, and fails if the text has more than [`MAX_TOKENS`].
    pub fn count_token(&mut self) -> Parsed<()> {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS { Err(ParseError::TooManyTokens) } else { Ok(()) }
    }

    pub fn error(&self, fault: &str) -> ParseError {
        ParseError::Syntax(format!("{fault} on line {}", self.since(0).matches('\n').count() + 1))
    }

    pub fn unexpected(&self) -> ParseError {
        match self.peek().filter(|letter| !is_line_end(*letter)) {
            Some(letter) => self.error(&format!("`{}` is not expected", letter.escape_default())),
            None => self.error("the command ends too soon"),
        }
    }
}
