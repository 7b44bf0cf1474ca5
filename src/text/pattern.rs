//! The glob matcher that the shell preview, `find` and the config share. It works on bytes, and supports `*`, `?`,
//! `[…]` and bash's extended globs such as `@(a|b)`.

use std::cell::Cell;
use std::collections::BTreeSet;

/// The most steps that one match may take. Nested groups could otherwise take exponentially many.
const FUEL: usize = 200_000;
const MAX_GROUP_DEPTH: usize = 16;
/// The longest pattern that is compiled. Whether a longer one matches is reported as unknown.
const MAX_LENGTH: usize = 4096;

/// The options that decide how a pattern matches.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct MatchOptions {
    /// Whether groups such as `@(a|b)` are recognised, as under bash's `extglob`.
    pub extended: bool,
    pub ignore_case: bool,
    /// Whether a character is a UTF-8 sequence, and not one byte.
    pub utf8: bool,
}

/// A compiled glob. Matching has a bounded cost, so its answer can be "unknown".
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Pattern {
    /// The parsed pattern. It is `None` if the pattern is too long, or has a group that is unclosed or nested too
    /// deeply.
    pieces: Option<Vec<Piece>>,
    rules: MatchOptions,
}

/// One element of a glob.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
enum Piece {
    Character(u32),
    /// `?`, which matches one character.
    Any,
    Star,
    /// A bracket expression, such as `[a-z]` or `[!0-9]`.
    Set {
        negated: bool,
        members: Vec<Member>,
    },
    /// An extended glob such as `+(a|b)`. `kind` is the character before the parenthesis.
    Group {
        kind: u8,
        choices: Vec<Vec<Piece>>,
    },
}

/// One item of a bracket expression: a range of code points, or a class such as `[:digit:]`.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
enum Member {
    Range(u32, u32),
    Class(String),
}

/// Returns the first character and its length. An invalid byte becomes a surrogate code point, which no valid text
/// contains.
fn decode(text: &[u8], utf8: bool) -> Option<(u32, usize)> {
    let first = *text.first()?;
    if first.is_ascii() {
        return Some((first.into(), 1));
    }
    let valid = text[..text.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
    Some(
        valid
            .filter(|_| utf8)
            .map_or((0xdc00 + u32::from(first), 1), |valid| (valid.into(), valid.len_utf8())),
    )
}

/// Returns the byte offset of each character in `text`, followed by the length of `text`.
pub fn boundaries(text: &[u8], utf8: bool) -> Vec<usize> {
    std::iter::successors(Some(0), |&at| decode(&text[at..], utf8).map(|(_, length)| at + length)).collect()
}

/// Appends `text` to `pattern`, with its special characters escaped so that they match literally.
pub fn push_escaped(pattern: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        if b"\\*?[]()|!^-+@&".contains(&byte) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
}

/// Returns the literal text of a pattern, by removing the backslashes that escape characters.
pub fn unescape(pattern: &[u8]) -> Vec<u8> {
    let mut bytes = pattern.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte })
    })
    .collect()
}

impl Pattern {
    pub fn new(text: &[u8], rules: MatchOptions) -> Self {
        let mut reader = Reader { rest: text, rules, has_sets: true };
        Self { pieces: if text.len() <= MAX_LENGTH { reader.pieces(0) } else { None }, rules }
    }

    /// Compiles a pattern as `fnmatch` reads it, which is how programs other than the shell match.
    pub fn plain(text: &[u8], ignore_case: bool) -> Self {
        Self::new(text, MatchOptions { extended: false, ignore_case, utf8: true })
    }

    pub fn is_literal(&self) -> bool {
        self.pieces
            .as_ref()
            .is_some_and(|pieces| pieces.iter().all(|piece| matches!(piece, Piece::Character(_))))
    }

    /// Returns whether the pattern starts with a literal dot, as it must to match a hidden name.
    pub fn starts_with_literal_dot(&self) -> bool {
        fn starts_with_dot(pieces: &[Piece]) -> bool {
            match pieces {
                [Piece::Character(first), ..] => *first == u32::from(b'.'),
                [Piece::Group { kind, choices }, rest @ ..] if *kind != b'!' => {
                    choices.iter().any(|choice| starts_with_dot(choice))
                        || b"*?".contains(kind) && starts_with_dot(rest)
                }
                _ => false,
            }
        }
        self.pieces.as_deref().is_some_and(starts_with_dot)
    }

    /// Returns whether the whole text matches, or `None` if finding out would cost too much.
    pub fn matches(&self, text: &[u8]) -> Option<bool> {
        Some(self.prefixes(text)?.last() == Some(&text.len()))
    }

    /// Returns the lengths of all the prefixes of `text` that match, shortest first, or `None` if finding them would
    /// cost too much.
    pub fn prefixes(&self, text: &[u8]) -> Option<Vec<usize>> {
        Matcher { text, rules: self.rules, fuel: Cell::new(FUEL) }.ends(self.pieces.as_ref()?, 0)
    }
}

/// The parser of a glob.
struct Reader<'a> {
    rest: &'a [u8],
    rules: MatchOptions,
    /// False once a `[` has turned out to have no closing `]`. No later `[` can be closed either, so the parser stops
    /// searching for `]`.
    has_sets: bool,
}

impl Reader<'_> {
    fn character(&mut self) -> Option<u32> {
        if let [b'\\', _, ..] = self.rest {
            self.rest = &self.rest[1..];
        }
        let (character, length) = decode(self.rest, self.rules.utf8)?;
        self.rest = &self.rest[length..];
        Some(character)
    }

    /// Parses up to the end of the pattern, or inside a group up to the next `|` or `)`. `depth` is the number of
    /// enclosing groups.
    fn pieces(&mut self, depth: usize) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        loop {
            let (piece, rest) = match self.rest {
                [] => return Some(pieces),
                [b'|' | b')', ..] if depth > 0 => return Some(pieces),
                [kind @ (b'?' | b'*' | b'+' | b'@' | b'!'), b'(', rest @ ..]
                    if self.rules.extended && rest.contains(&b')') =>
                {
                    self.rest = &self.rest[1..];
                    let mut choices = Vec::new();
                    while *self.rest.first().filter(|_| depth < MAX_GROUP_DEPTH)? != b')' {
                        self.rest = &self.rest[1..];
                        choices.push(self.pieces(depth + 1)?);
                    }
                    (Piece::Group { kind: *kind, choices }, &self.rest[1..])
                }
                [b'*', rest @ ..] => (Piece::Star, rest),
                [b'?', rest @ ..] => (Piece::Any, rest),
                [b'[', rest @ ..] => {
                    self.rest = rest;
                    let set = if self.has_sets { self.set() } else { None };
                    self.has_sets = set.is_some();
                    set.map_or((Piece::Character(b'['.into()), rest), |set| (set, self.rest))
                }
                _ => (Piece::Character(self.character()?), self.rest),
            };
            pieces.push(piece);
            self.rest = rest;
        }
    }

    /// Parses a bracket expression, starting after its `[`. Returns `None` if it is never closed.
    fn set(&mut self) -> Option<Piece> {
        let negated = matches!(self.rest.first(), Some(b'!' | b'^'));
        self.rest = &self.rest[usize::from(negated)..];
        let mut members = Vec::new();
        loop {
            if let ([b']', rest @ ..], false) = (self.rest, members.is_empty()) {
                self.rest = rest;
                return Some(Piece::Set { negated, members });
            }
            if let [b'[', b':', rest @ ..] = self.rest
                && let Some(end) = rest.windows(2).take(8).position(|pair| pair == b":]")
            {
                members.push(Member::Class(String::from_utf8_lossy(&rest[..end]).into_owned()));
                self.rest = &rest[end + 2..];
                continue;
            }
            let low = self.character()?;
            let high = match self.rest {
                [b'-', next, ..] if *next != b']' => {
                    self.rest = &self.rest[1..];
                    self.character()?
                }
                _ => low,
            };
            members.push(Member::Range(low, high));
        }
    }
}

/// One attempt to match a pattern against `text`. `fuel` is the number of steps that it may still take.
struct Matcher<'a> {
    text: &'a [u8],
    rules: MatchOptions,
    fuel: Cell<usize>,
}

impl Matcher<'_> {
    /// Takes `steps` from the budget of this match. Returns `None` once the budget is used up.
    fn spend(&self, steps: usize) -> Option<()> {
        self.fuel.set(self.fuel.get().checked_sub(steps)?);
        Some(())
    }

    /// Returns every character boundary of the text from `start` on.
    fn all_from(&self, start: usize) -> impl Iterator<Item = usize> {
        boundaries(&self.text[start..], self.rules.utf8).into_iter().map(move |offset| start + offset)
    }

    /// Returns, in order, every offset at which a match of `pieces` that begins at `start` can end.
    fn ends(&self, pieces: &[Piece], start: usize) -> Option<Vec<usize>> {
        let mut ends = vec![start];
        self.spend(1)?;
        for piece in pieces {
            let Some(&first) = ends.first() else { break };
            match piece {
                Piece::Star => ends = self.all_from(first).collect(),
                Piece::Group { kind, choices } => ends = self.group(*kind, choices, ends)?,
                _ => {
                    let cost = if let Piece::Set { members, .. } = piece { members.len() } else { 1 };
                    self.spend(ends.len() * cost)?;
                    ends.retain_mut(|at| {
                        let found = decode(&self.text[*at..], self.rules.utf8)
                            .filter(|(c, _)| self.accepts(piece, *c));
                        found.inspect(|(_, length)| *at += length).is_some()
                    });
                }
            }
            self.spend(ends.len())?;
        }
        Some(ends)
    }

    /// Returns every offset at which an extended glob can end, given the offsets at which it can start.
    fn group(&self, kind: u8, choices: &[Vec<Piece>], mut starts: Vec<usize>) -> Option<Vec<usize>> {
        let mut ends: BTreeSet<_> = starts.iter().copied().filter(|_| b"?*".contains(&kind)).collect();
        while let Some(start) = starts.pop() {
            let mut reached = BTreeSet::new();
            for choice in choices {
                reached.extend(self.ends(choice, start)?);
            }
            if kind == b'!' {
                self.spend(self.text.len() - start)?;
                reached = self.all_from(start).filter(|end| !reached.contains(end)).collect();
            }
            for end in reached {
                if ends.insert(end) && b"*+".contains(&kind) {
                    starts.push(end);
                }
            }
        }
        Some(ends.into_iter().collect())
    }

    fn accepts(&self, piece: &Piece, character: u32) -> bool {
        let fold = |code: u32| match char::from_u32(code).filter(|_| self.rules.ignore_case) {
            Some(letter) => letter.to_lowercase().next().map_or(code, u32::from),
            None => code,
        };
        let holds = |member: &Member| match member {
            Member::Range(low, high) => (fold(*low)..=fold(*high)).contains(&fold(character)),
            Member::Class(name) => {
                char::from_u32(character).is_some_and(|character| in_class(name, character))
            }
        };
        match piece {
            Piece::Character(wanted) => fold(*wanted) == fold(character),
            Piece::Set { negated, members } => members.iter().any(holds) != *negated,
            _ => true,
        }
    }
}

fn in_class(name: &str, character: char) -> bool {
    match name {
        "alnum" => character.is_alphanumeric(),
        "alpha" => character.is_alphabetic(),
        "ascii" => character.is_ascii(),
        "blank" => matches!(character, ' ' | '\t'),
        "cntrl" => character.is_control(),
        "digit" => character.is_ascii_digit(),
        "graph" => !character.is_control() && !character.is_whitespace(),
        "lower" => character.is_lowercase(),
        "print" => !character.is_control(),
        "punct" => character.is_ascii_punctuation(),
        "space" => character.is_whitespace(),
        "upper" => character.is_uppercase(),
        "word" => character.is_alphanumeric() || character == '_',
        "xdigit" => character.is_ascii_hexdigit(),
        _ => false,
    }
}
