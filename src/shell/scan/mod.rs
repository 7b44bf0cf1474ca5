//! Scans bash text into an [`Outline`], which is the script with each complex word replaced by a placeholder, for
//! [`grammar`] to parse. The scanner also enforces the limits on size and nesting.

mod words;

pub use self::words::{Context, read_word};
use super::grammar::{self, Outline};
use super::{
    Command, Depth, MAX_BYTES, MAX_NESTING, MAX_TOKENS, ParseError, Part, Recursive, Result, Word, literal,
};

/// The most text that one parse may scan more than once. Without this limit, nested heredocs, backticks and `((`
/// could make the work grow much faster than the text.
const MAX_REREAD_BYTES: usize = 4 * MAX_BYTES;

/// What ends the list of commands that [`Scanner::script`] reads.
#[derive(Clone, Copy, PartialEq)]
pub enum ScriptEnd {
    EndOfText,
    /// The `)` that closes `$(…)`, `<(…)` or `>(…)`.
    Parenthesis,
}

/// The work that one parse has done so far, summed over all its levels of nesting.
#[derive(Default)]
pub struct Usage {
    tokens: usize,
    reread_bytes: usize,
}

/// A cursor over bash text. Nested text that must be extracted first, such as a heredoc's body, gets its own scanner.
pub struct Scanner<'a> {
    pub text: &'a [u8],
    /// The offset of the next byte to read.
    pub at: usize,
    depth: Depth,
    usage: &'a mut Usage,
}

/// A heredoc whose body starts after the next newline.
struct Heredoc {
    delimiter: Vec<u8>,
    /// Whether the delimiter is quoted, as in `<<'EOF'`, so that nothing in the body is expanded.
    quoted: bool,
    /// Whether the operator is `<<-`, which removes the tabs at the start of each line.
    strips_tabs: bool,
    /// The index in [`Outline::words`] at which the body is stored.
    word_index: usize,
}

/// A construct that has begun but not ended. The scanner tracks these to tell the `)` that ends a `$(…)` from a `)`
/// that ends a subshell or a `case` pattern.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Parenthesis,
    /// The part of a `case` before `in`.
    CaseWord,
    CasePatterns,
    CaseBody,
    /// The inside of `[[ … ]]`.
    Test,
}

impl Recursive for Scanner<'_> {
    fn depth(&mut self) -> &mut Depth {
        &mut self.depth
    }
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a [u8], depth: Depth, usage: &'a mut Usage) -> Self {
        Self { text, at: 0, depth, usage }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    /// Moves past `prefix` if it comes next, and returns whether it did.
    pub fn eat(&mut self, prefix: &[u8]) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    pub fn count_token(&mut self) -> Result<()> {
        self.usage.tokens += 1;
        if self.usage.tokens > MAX_TOKENS { Err(ParseError::TooManyTokens) } else { Ok(()) }
    }

    /// Counts `bytes` that are scanned a second time, and fails if the total exceeds [`MAX_REREAD_BYTES`].
    fn count_reread(&mut self, bytes: usize) -> Result<()> {
        self.usage.reread_bytes += bytes;
        if self.usage.reread_bytes > MAX_REREAD_BYTES { Err(ParseError::TooDeep) } else { Ok(()) }
    }

    /// Calls `read` with a new scanner over `text`, one level of nesting deeper. `text` has been extracted from this
    /// scanner's text, as a heredoc's body is.
    pub fn scan_nested<T>(
        &mut self,
        text: &[u8],
        read: impl FnOnce(&mut Scanner<'_>) -> Result<T>,
    ) -> Result<T> {
        self.count_reread(text.len())?;
        self.nested(|outer| read(&mut Scanner::new(text, outer.depth, outer.usage)))
    }

    /// Scans and parses a list of commands, up to and including `end`.
    pub fn script(&mut self, end: ScriptEnd) -> Result<Command> {
        let in_substitution = end == ScriptEnd::Parenthesis;
        let mut outline = Outline::default();
        let mut heredocs = Vec::new();
        let mut open = Vec::new();
        let mut starts_command = true;
        let mut previous_word = Vec::new();
        loop {
            self.skip_blanks(&mut outline);
            let Some(byte) = self.peek() else {
                if in_substitution {
                    return Err(unclosed("("));
                }
                break;
            };
            self.count_token()?;
            outline.tokens += 1;
            let innermost = open.last().copied();
            let in_test = open.contains(&Open::Test);
            if byte == b'('
                && !in_test
                && (starts_command || previous_word == b"for")
                && let Some(expression) = self.arithmetic()?
            {
                outline.text.push_str("((");
                outline.push_placeholder(expression);
                outline.text.push_str("))");
                starts_command = true;
                continue;
            }
            let rest = self.rest();
            if rest.starts_with(b"<<") && !rest.starts_with(b"<<<") {
                heredocs.push(self.heredoc_start(&mut outline)?);
                continue;
            }
            if !b"\n;&|()<>".contains(&byte) || rest.starts_with(b"<(") || rest.starts_with(b">(") {
                let is_regex = in_test && previous_word == b"=~";
                let word = read_word(self, if is_regex { Context::Regex } else { Context::Command })?;
                let plain = match &word[..] {
                    [Part::Bare(text)] => text.clone(),
                    _ => Vec::new(),
                };
                starts_command =
                    track_keyword(&plain, starts_command, &mut open) || previous_word == b"function";
                previous_word = plain;
                // A regex always gets a placeholder, so that the `rable` parser cannot take it for a keyword or an
                // operator.
                if is_regex { outline.push_placeholder(word) } else { outline.push_word(word) }
            } else {
                let operators = [";;&", ";;", ";&", "<<<", ">&", "<&", ">|", "&>"];
                let operator = operators.iter().find(|operator| rest.starts_with(operator.as_bytes()));
                let operator = &rest[..operator.map_or(1, |operator| operator.len())];
                self.at += operator.len();
                match (operator, innermost) {
                    (b"(", Some(Open::CasePatterns)) => {}
                    (b"(", _) => open.push(Open::Parenthesis),
                    (b")", Some(Open::CasePatterns)) => replace_last(&mut open, Open::CaseBody),
                    (b")", None) if in_substitution => break,
                    (b")", _) => drop(open.pop()),
                    ([b';', _, ..], Some(Open::CaseBody)) => replace_last(&mut open, Open::CasePatterns),
                    (b"\n", _) => {
                        for heredoc in heredocs.drain(..) {
                            outline.words[heredoc.word_index] =
                                self.heredoc_body(&heredoc, in_substitution)?;
                        }
                    }
                    _ => {}
                }
                starts_command = !operator.contains(&b'<') && !operator.contains(&b'>');
                previous_word.clear();
                if !(in_test && operator == b"\n") {
                    outline.text.extend(operator.iter().map(|&byte| char::from(byte)));
                }
            }
            if open.len() + self.depth.levels > MAX_NESTING {
                return Err(ParseError::TooDeep);
            }
        }
        grammar::parse(outline, self.depth.levels)
    }

    /// Skips blanks, line continuations and a comment. Consecutive blanks become one space in the outline.
    fn skip_blanks(&mut self, outline: &mut Outline) {
        while self.eat(b" ") || self.eat(b"\t") || self.eat(b"\\\n") {
            if !outline.text.ends_with(' ') {
                outline.text.push(' ');
            }
        }
        if self.peek() == Some(b'#') {
            self.skip_line();
        }
    }

    pub fn skip_line(&mut self) {
        self.at += self.rest().iter().take_while(|&&byte| byte != b'\n').count();
    }

    /// Reads `((…))`, and returns the expression inside. Returns `None` if `((` does not come next, or if its two
    /// parentheses close separately, as in `((a); b)`, which is a subshell inside a subshell.
    pub fn arithmetic(&mut self) -> Result<Option<Word>> {
        let Some(inside) = self.rest().strip_prefix(b"((") else { return Ok(None) };
        let (mut depth, mut quote) = (1, None);
        let end = inside.iter().position(|&byte| {
            match (byte, quote) {
                (b'\'' | b'"', None) => quote = Some(byte),
                (_, Some(open)) if open == byte => quote = None,
                (b'(', None) => depth += 1,
                (b')', None) => depth -= 1,
                _ => {}
            }
            depth == 0
        });
        self.count_reread(end.unwrap_or(inside.len()))?;
        let Some(end) = end.filter(|end| inside.get(end + 1) == Some(&b')')) else { return Ok(None) };
        // This skips the expression and the four parentheses.
        self.at += end + 4;
        self.scan_nested(&inside[..end], |inner| read_word(inner, Context::Arithmetic)).map(Some)
    }

    /// Reads `<<` and the delimiter after it.
    fn heredoc_start(&mut self, outline: &mut Outline) -> Result<Heredoc> {
        self.at += 2;
        let strips_tabs = self.eat(b"-");
        while self.eat(b" ") || self.eat(b"\t") {}
        let start = self.at;
        let word = read_word(self, Context::Command)?;
        if word.is_empty() {
            return Err(ParseError::Syntax("a heredoc has no delimiter".into()));
        }
        let written = &self.text[start..self.at];
        let is_quote = |byte: &u8| b"'\"\\".contains(byte);
        let delimiter =
            literal(&word).unwrap_or_else(|| written.iter().copied().filter(|b| !is_quote(b)).collect());
        let word_index = outline.push_heredoc();
        Ok(Heredoc { delimiter, quoted: written.iter().any(is_quote), strips_tabs, word_index })
    }

    /// Reads a heredoc's lines, up to and including its delimiter.
    fn heredoc_body(&mut self, heredoc: &Heredoc, in_substitution: bool) -> Result<Word> {
        let mut body = Vec::new();
        while self.peek().is_some() {
            while heredoc.strips_tabs && self.eat(b"\t") {}
            let (start, line_start) = (self.at, body.len());
            loop {
                let piece_start = self.at;
                self.skip_line();
                let piece = &self.text[piece_start..self.at];
                body.extend(piece);
                let backslashes = piece.iter().rev().take_while(|&&byte| byte == b'\\').count();
                if !self.eat(b"\n") || heredoc.quoted || backslashes % 2 == 0 {
                    break;
                }
                body.pop();
            }
            match body[line_start..].strip_prefix(&heredoc.delimiter[..]) {
                Some([]) => {}
                // bash lets `EOF)` end both the heredoc and the substitution.
                Some(tail) if in_substitution && tail.contains(&b')') => {
                    self.at = start + heredoc.delimiter.len()
                }
                _ => {
                    body.push(b'\n');
                    continue;
                }
            }
            body.truncate(line_start);
            break;
        }
        if heredoc.quoted {
            return Ok(vec![Part::Quoted(body)]);
        }
        Ok(vec![Part::DoubleQuoted(self.scan_nested(&body, |inner| read_word(inner, Context::Heredoc))?)])
    }
}

/// Updates `open` if `word` begins or ends a part of `case` or `[[`. Returns whether a command may start after `word`.
fn track_keyword(word: &[u8], starts_command: bool, open: &mut Vec<Open>) -> bool {
    match (word, open.last()) {
        (b"in", Some(Open::CaseWord)) => replace_last(open, Open::CasePatterns),
        (b"esac", Some(Open::CasePatterns | Open::CaseBody)) if starts_command => drop(open.pop()),
        (b"]]", Some(Open::Test)) => drop(open.pop()),
        (_, Some(Open::CaseWord | Open::CasePatterns | Open::Test)) => return false,
        _ if !starts_command || open.contains(&Open::Test) => return false,
        (b"case", _) => open.push(Open::CaseWord),
        (b"[[", _) => open.push(Open::Test),
        (b"if" | b"then" | b"elif" | b"else" | b"fi" | b"while" | b"until" | b"do" | b"done", _) => {}
        (b"{" | b"}" | b"!" | b"time" | b"coproc", _) => {}
        _ => return false,
    }
    true
}

fn replace_last(open: &mut Vec<Open>, with: Open) {
    open.pop();
    open.push(with);
}

pub fn unclosed(opening: &str) -> ParseError {
    ParseError::Syntax(format!("a {opening} is never closed"))
}
