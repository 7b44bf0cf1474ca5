//! The syntax tree of a bash command.

use std::sync::Arc;

pub type Word = Vec<Part>;

/// One piece of a word. The quoting is kept, because it decides which expansions apply.
#[derive(Debug, Clone)]
pub enum Part {
    /// Unquoted text, in which braces, `~` and glob characters are expanded.
    Bare(Vec<u8>),
    Quoted(Vec<u8>),
    DoubleQuoted(Word),
    Expansion(Arc<Expansion>),
    /// The `(a b)` of an assignment.
    Array(Vec<Word>),
}

/// A part of a word that the shell replaces at run time, such as `$name` or `$(command)`.
#[derive(Debug)]
pub struct Expansion {
    pub kind: ExpansionKind,
    /// The expansion's source text, shortened. It is shown in place of a value that is unknown.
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
    Length,
    /// `${name-word}` and its relatives. `sign` is `-`, `=`, `?` or `+`, and `or_empty` says that a colon precedes
    /// it.
    IfUnset {
        sign: u8,
        or_empty: bool,
        word: Word,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    /// `${name/pattern/with}`. `mode` is the `/`, `#` or `%` after the first slash.
    Replace {
        mode: Option<u8>,
        pattern: Word,
        with: Word,
    },
    Slice {
        offset: Word,
        length: Option<Word>,
    },
    Case {
        upper: bool,
        all: bool,
    },
    /// An operator that guard does not evaluate, with the word inside it.
    Other(Word),
}

/// A node of bash's syntax tree, and what [`parse`](super::parse) returns for a whole script.
///
/// Words are not expanded yet. Constructs that act alike share a variant: `for ((…))` is a `While`, and `select`
/// is a `For`.
#[derive(Debug)]
pub enum Command {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
        redirects: Vec<Redirect>,
    },
    Sequence(Vec<Command>),
    /// Each later command runs if the status so far is success (`true`, `&&`) or failure (`||`).
    Chain(Box<Command>, Vec<(bool, Command)>),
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
    /// A loop with a condition. `step` is the third part of `for ((…))`.
    While {
        condition: Box<Command>,
        body: Box<Command>,
        step: Option<Word>,
    },
    /// A loop over words. If it is a `select`, a person chooses among the words.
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
    /// One test of `[[ … ]]`, whose `&&`, `||` and `!` are chains and negations.
    Test {
        operator: String,
        operands: Vec<Word>,
    },
}

impl Command {
    /// Returns whether the command has a part that may not run.
    pub fn is_conditional(&self) -> bool {
        matches!(
            self,
            Self::Chain(..) | Self::If { .. } | Self::While { .. } | Self::For { .. } | Self::Case { .. }
        )
    }
}

/// One branch of a `case` command.
#[derive(Debug)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Command,
    /// Whether the arm ends in `;&`, so that the next arm's body runs too.
    pub falls_through: bool,
    /// Whether the arm ends in `;;&`, so that later patterns are tried too.
    pub goes_on: bool,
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
    /// `>&`, whose target is a descriptor or else a file.
    Duplicate,
}

/// The text of a word that has nothing to expand.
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

/// The word before and after the first unquoted `separator`.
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
    /// Reads `name=value`, `name+=value` or `name[index]=value`.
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
