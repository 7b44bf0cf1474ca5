//! Parses one command line of cmd.exe into a syntax tree.
//!
//! cmd expands `%NAME%` before it parses a line, so the caller does that first. Quotes stay in the text, because
//! each program splits its own arguments.

use super::{Depth, MAX_TOKENS, ParseError, Recursive, check_size};

/// A node of cmd's syntax tree.
#[derive(Debug)]
pub enum Command {
    /// A command's name and arguments, with cmd's `^` escapes removed.
    Simple(String),
    Redirected(Box<Command>, Vec<Redirect>),
    /// A list of commands, each with the operator that joins it to the previous command.
    List(Vec<(Operator, Command)>),
    /// An `if` command. `test` holds the words of the condition, such as `not`, `exist` and `a.txt`.
    If {
        test: Vec<String>,
        then: Box<Command>,
        otherwise: Option<Box<Command>>,
    },
    /// A `for` loop. `options` holds the words between `for` and its variable.
    For {
        options: Vec<String>,
        variable: char,
        set: String,
        body: Box<Command>,
    },
}

/// The operator between two commands: `&`, `&&`, `||` or `|`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Always,
    OnSuccess,
    OnFailure,
    Pipe,
}

/// A redirect of output to a file: `> target` or `>> target`.
#[derive(Debug)]
pub struct Redirect {
    pub appends: bool,
    pub target: String,
}

/// Parses a command line. Returns `None` if the command continues on the next line, because a parenthesis is open or
/// the line ends in `^`.
pub fn parse(line: &str) -> Result<Option<Command>, ParseError> {
    check_size(line.as_bytes())?;
    let mut parser = Parser {
        rest: line,
        open_parentheses: 0,
        depth: Depth::default(),
        commands: 0,
        is_unfinished: false,
    };
    let command = parser.list()?;
    Ok((!parser.is_unfinished).then_some(command))
}

/// Splits arguments as cmd's builtins do: at blanks, commas, semicolons and equals signs that are outside quotes.
pub fn split(arguments: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let is_separator = |letter: char| {
        is_quoted ^= letter == '"';
        !is_quoted && (letter.is_whitespace() || ",;=".contains(letter))
    };
    arguments.split(is_separator).filter(|word| !word.is_empty()).collect()
}

/// A recursive-descent parser for one command, which may span several lines.
struct Parser<'a> {
    rest: &'a str,
    /// The number of open parentheses. When none is open, `)` is an ordinary character.
    open_parentheses: usize,
    depth: Depth,
    /// The number of commands read so far, which is limited to [`MAX_TOKENS`].
    commands: usize,
    /// Whether the text ended in the middle of a command.
    is_unfinished: bool,
}

impl Recursive for Parser<'_> {
    fn depth(&mut self) -> &mut Depth {
        &mut self.depth
    }
}

impl Parser<'_> {
    fn accept(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
    }

    /// Moves past `keyword`, in any case, if it is the next word. Returns whether it was.
    fn accept_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let Some((word, rest)) = self.rest.split_at_checked(keyword.len()) else { return false };
        let is_next = word.eq_ignore_ascii_case(keyword)
            && (rest.is_empty() || rest.starts_with([' ', '\t', '\n', '(', '/']));
        self.rest = if is_next { rest } else { self.rest };
        is_next
    }

    /// Reads commands up to the end of the line, or up to the `)` that closes their block.
    fn list(&mut self) -> Result<Command, ParseError> {
        self.nested(Self::joined_commands)
    }

    fn joined_commands(&mut self) -> Result<Command, ParseError> {
        let (mut commands, mut operator) = (Vec::new(), Some(Operator::Always));
        while let Some(before) = operator {
            commands.push((before, self.command()?));
            self.skip_blanks();
            let operators = [
                ("&&", Operator::OnSuccess),
                ("||", Operator::OnFailure),
                ("&", Operator::Always),
                ("|", Operator::Pipe),
            ];
            operator =
                operators.into_iter().find(|(sign, _)| self.accept(sign)).map(|(_, operator)| operator);
        }
        Ok(Command::List(commands))
    }

    fn command(&mut self) -> Result<Command, ParseError> {
        self.commands += 1;
        if self.commands > MAX_TOKENS {
            return Err(ParseError::TooManyTokens);
        }
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '@', ',', ';']);
        if self.rest.starts_with(':') || self.accept_keyword("rem") {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            return Ok(Command::List(Vec::new()));
        }
        if self.accept_keyword("if") {
            return self.if_command();
        }
        if self.accept_keyword("for") {
            return self.for_command();
        }
        let mut redirects = Vec::new();
        let command = if self.accept("(") {
            let block = self.block()?;
            while self.redirect(&mut redirects) {}
            block
        } else {
            let mut text = String::new();
            loop {
                text += &self.text_until("");
                // A digit before `>` or `<`, as in `2> log`, is a file descriptor and not an argument.
                if self.rest.starts_with(['>', '<'])
                    && text.trim_end_matches(|it: char| it.is_ascii_digit()).ends_with(' ')
                {
                    text.pop();
                }
                if !self.redirect(&mut redirects) {
                    break Command::Simple(text.trim().to_owned());
                }
            }
        };
        Ok(if redirects.is_empty() { command } else { Command::Redirected(Box::new(command), redirects) })
    }

    /// Reads the lines after a `(`, and the `)` that closes them.
    fn block(&mut self) -> Result<Command, ParseError> {
        self.open_parentheses += 1;
        let mut lines = vec![(Operator::Always, self.list()?)];
        while self.accept("\n") {
            lines.push((Operator::Always, self.list()?));
        }
        self.open_parentheses -= 1;
        if !self.accept(")") {
            self.check_unfinished("`)`")?;
        }
        Ok(Command::List(lines))
    }

    /// Handles a `missing` token. At the end of the text this marks the command as unfinished, since the token may come
    /// on the next line. Anywhere else it is a syntax error.
    fn check_unfinished(&mut self, missing: &str) -> Result<(), ParseError> {
        self.is_unfinished = self.rest.is_empty();
        if self.is_unfinished { Ok(()) } else { Err(ParseError::Syntax(format!("{missing} is missing"))) }
    }

    /// Reads text up to the end of the line, an unquoted operator, or an unquoted character that is in `ends`. Removes
    /// `^` escapes.
    fn text_until(&mut self, ends: &str) -> String {
        let (mut text, mut is_quoted, mut letters) = (String::new(), false, self.rest.chars());
        while let Some(letter) = letters.next() {
            let is_operator = "&|<>".contains(letter)
                || ends.contains(letter)
                || (letter == ')' && self.open_parentheses > 0);
            match letter {
                '\n' => break,
                _ if is_operator && !is_quoted => break,
                '^' if !is_quoted => match letters.next() {
                    Some('\n') => text.extend(letters.next()),
                    Some(escaped) => text.push(escaped),
                    None => self.is_unfinished = true,
                },
                _ => text.push(letter),
            }
            is_quoted ^= letter == '"';
            self.rest = letters.as_str();
        }
        text
    }

    fn word(&mut self) -> String {
        self.skip_blanks();
        self.text_until(" \t")
    }

    /// Reads a redirect if one comes next, and returns whether one did. Only output to a file is added to `redirects`.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> bool {
        let rest = self.rest.trim_start_matches([' ', '\t']);
        let rest = rest.strip_prefix(|it: char| it.is_ascii_digit()).unwrap_or(rest);
        let Some(after) = rest.strip_prefix(['>', '<']) else { return false };
        self.rest = after;
        let (appends, is_stream) = (self.accept(">"), self.accept("&"));
        let target = self.word();
        if rest.starts_with('>') && !is_stream {
            redirects.push(Redirect { appends, target });
        }
        true
    }

    fn if_command(&mut self) -> Result<Command, ParseError> {
        let mut test: Vec<String> =
            ["/i", "not"].into_iter().filter(|it| self.accept_keyword(it)).map(Into::into).collect();
        self.skip_blanks();
        let first = self.text_until(" \t=");
        let is_unary = ["exist", "defined", "errorlevel"].iter().any(|word| first.eq_ignore_ascii_case(word));
        test.push(first);
        self.skip_blanks();
        if !is_unary {
            test.push(if self.accept("==") { "==".into() } else { self.word() });
        }
        test.push(self.word());
        let then = Box::new(self.list()?);
        let otherwise = self.accept_keyword("else").then(|| self.list()).transpose()?.map(Box::new);
        Ok(Command::If { test, then, otherwise })
    }

    fn for_command(&mut self) -> Result<Command, ParseError> {
        let malformed = || ParseError::Syntax("a `for` must read `for %x in (…) do …`".into());
        let mut options = Vec::new();
        while !self.accept_keyword("in") {
            options.push(Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(malformed)?);
        }
        let variable = options
            .pop()
            .and_then(|word| word.strip_prefix('%')?.chars().next_back())
            .ok_or_else(malformed)?;
        self.skip_blanks();
        self.accept("(").then_some(()).ok_or_else(malformed)?;
        let mut set = self.text_until(")");
        while self.accept("\n") {
            set = set + " " + &self.text_until(")");
        }
        if !(self.accept(")") && self.accept_keyword("do")) {
            self.check_unfinished("`) do`")?;
        }
        Ok(Command::For { options, variable, set, body: Box::new(self.list()?) })
    }
}
