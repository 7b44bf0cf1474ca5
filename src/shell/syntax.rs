//! The syntax tree of a bash command.

use std::sync::Arc;

/// One word of a command before expansion, such as `"$dir"/*.txt`.
pub type Word = Vec<Part>;

/// One piece of a word. The quoting is kept, because it decides which expansions apply.
#[derive(Debug, Clone)]
pub enum Part {
    /// Unquoted text, in which braces, `~` and glob characters are expanded.
    Bare(Vec<u8>),
    /// Text in single quotes or after a backslash, in which nothing is expanded.
    Quoted(Vec<u8>),
    DoubleQuoted(Word),
    Expansion(Arc<Expansion>),
    /// The `(a b)` of an array assignment such as `list=(a b)`.
    Array(Vec<Word>),
}

/// A part of a word that the shell replaces at run time, such as `$name` or `$(command)`.
#[derive(Debug)]
pub struct Expansion {
    pub kind: ExpansionKind,
    /// The expansion's source text, or `$(…)` if that is long. Messages show it in place of an unknown value.
    pub written: Vec<u8>,
}

/// The kinds of expansion: `${…}`, `$(…)`, `<(…)` and `$((…))`.
#[derive(Debug)]
pub enum ExpansionKind {
    Parameter(Parameter),
    Command(Command),
    /// A process substitution: `>(…)` if `writes` is set, and otherwise `<(…)`.
    Process {
        body: Command,
        writes: bool,
    },
    Arithmetic(Word),
}

/// A parameter expansion, such as `$name` or `${name[index]:-default}`.
#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub index: Option<Word>,
    /// Whether the name is preceded by `!`, as in `${!name}`.
    pub indirect: bool,
    pub operator: Operator,
}

/// What a parameter expansion does to the parameter's value.
#[derive(Debug)]
pub enum Operator {
    None,
    /// `${#name}`.
    Length,
    /// `${name-word}`, `${name=word}`, `${name?word}` or `${name+word}`. `sign` is the operator's character. `or_empty`
    /// is set if a colon precedes the sign, which makes an empty value count as unset.
    IfUnset {
        sign: u8,
        or_empty: bool,
        word: Word,
    },
    /// `${name#pattern}`, or `${name%pattern}` if `suffix` is set. `longest` is set if the sign is doubled.
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    /// `${name/pattern/with}`. `mode` is the character after the first slash: `/` replaces every match, `#` only a
    /// match at the start, and `%` only a match at the end.
    Replace {
        mode: Option<u8>,
        pattern: Word,
        with: Word,
    },
    /// `${name:offset}` or `${name:offset:length}`.
    Slice {
        offset: Word,
        length: Option<Word>,
    },
    /// `${name^}` if `upper` is set, and otherwise `${name,}`. `all` is set if the sign is doubled.
    Case {
        upper: bool,
        all: bool,
    },
    /// An operator that guard does not evaluate. Its word is kept, since the word may contain commands.
    Other(Word),
}

/// A node of bash's syntax tree. [`parse`](super::parse) returns one node for a whole script.
///
/// Words are not expanded yet. Constructs that behave alike share a variant: `for ((…))` is a `While`, and `select` is
/// a `For`.
#[derive(Debug)]
pub enum Command {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
        redirects: Vec<Redirect>,
    },
    Sequence(Vec<Command>),
    /// Commands joined by `&&` and `||`. Each command after the first is paired with the operator before it.
    Chain(Box<Command>, Vec<(ChainOperator, Command)>),
    Pipeline(Vec<Command>),
    Background(Box<Command>),
    Not(Box<Command>),
    Subshell(Box<Command>),
    Redirected(Box<Command>, Vec<Redirect>),
    If {
        condition: Box<Command>,
        then: Box<Command>,
        otherwise: Box<Command>,
    },
    /// A `while`, `until` or `for ((…))` loop. `step` is the third expression of `for ((…))`.
    While {
        condition: Box<Command>,
        body: Box<Command>,
        step: Option<Word>,
    },
    /// A loop over words. `select` is set for a `select` loop, in which the user chooses among the words.
    For {
        name: String,
        words: Vec<Word>,
        body: Box<Command>,
        select: bool,
    },
    Case {
        word: Word,
        arms: Vec<Arm>,
    },
    Function {
        name: Vec<u8>,
        body: Arc<Command>,
    },
    Arithmetic(Word),
    /// One test inside `[[ … ]]`, such as `-f a`. The `&&`, `||` and `!` around tests become `Chain` and `Not` nodes.
    Test {
        operator: String,
        operands: Vec<Word>,
    },
}

impl Command {
    /// Returns whether the command is a branch or a loop, so that part of it may not run.
    pub fn is_conditional(&self) -> bool {
        matches!(
            self,
            Self::Chain(..) | Self::If { .. } | Self::While { .. } | Self::For { .. } | Self::Case { .. }
        )
    }
}

/// The operator between two commands of a chain, in bash or PowerShell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChainOperator {
    /// `&&`, whose right side runs only if its left side succeeds.
    And,
    /// `||`, whose right side runs only if its left side fails.
    Or,
}

/// One branch of a `case` command.
#[derive(Debug)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Command,
    /// Whether the arm ends in `;&`, so that the next arm's body runs too.
    pub falls_through: bool,
    /// Whether the arm ends in `;;&`, so that later patterns are tried too.
    pub tries_later_arms: bool,
}

/// An assignment such as `name=value`, `name+=value` or `name[index]=value`.
#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    pub index: Option<Word>,
    pub append: bool,
    pub value: Word,
}

/// A redirect of one file descriptor, such as `2>> log`.
#[derive(Debug)]
pub struct Redirect {
    pub kind: RedirectKind,
    pub descriptor: i32,
    pub target: Word,
}

/// What a redirect does with its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    /// A heredoc, or a here-string with its newline.
    Text,
    Write,
    Append,
    ReadWrite,
    /// `>&` or `<&`. The target is usually a file descriptor, as in `2>&1`, but may be a file, as in `>& log`.
    Duplicate,
}

/// Returns the text of a word without its quotes, or `None` if the word contains an [`Expansion`] or an array.
pub fn literal(word: &[Part]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    for part in word {
        match part {
            Part::Bare(bytes) | Part::Quoted(bytes) => text.extend(bytes),
            Part::DoubleQuoted(inner) => text.extend(literal(inner)?),
            Part::Expansion(_) | Part::Array(_) => return None,
        }
    }
    Some(text)
}

/// Adds unquoted text to a word.
pub fn push_bare(word: &mut Word, text: &[u8]) {
    match word.last_mut() {
        Some(Part::Bare(last)) => last.extend(text),
        _ if text.is_empty() => {}
        _ => word.push(Part::Bare(text.to_vec())),
    }
}

/// Splits a word at the first unquoted `separator`, and returns the parts before and after the separator.
pub fn split_once(word: &[Part], separator: &[u8]) -> Option<(Word, Word)> {
    word.iter().enumerate().find_map(|(index, part)| {
        let Part::Bare(text) = part else { return None };
        let at = text.windows(separator.len()).position(|window| window == separator)?;
        let (mut before, mut after) = (word[..index].to_vec(), Word::new());
        push_bare(&mut before, &text[..at]);
        push_bare(&mut after, &text[at + separator.len()..]);
        after.extend_from_slice(&word[index + 1..]);
        Some((before, after))
    })
}

impl Assignment {
    /// Parses `name=value`, `name+=value` or `name[index]=value`. Returns `None` for any other word.
    pub fn from_word(word: &[Part]) -> Option<Self> {
        let Some(Part::Bare(first)) = word.first() else { return None };
        let name = &first[..super::name_length(first)];
        if !super::is_name(name) || !matches!(first.get(name.len()), Some(b'=' | b'+' | b'[')) {
            return None;
        }
        let (target, value) = split_once(word, b"=")?;
        let append = matches!(target.last(), Some(Part::Bare(text)) if text.ends_with(b"+"));
        let index = match split_once(&target, b"[") {
            Some((_, inside)) => Some(split_once(&inside, b"]")?.0),
            None if literal(&target)?.len() == name.len() + usize::from(append) => None,
            None => return None,
        };
        Some(Self { name: String::from_utf8_lossy(name).into_owned(), index, append, value })
    }
}
