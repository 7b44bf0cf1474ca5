//! Expands bash words into arguments, by brace expansion, `~` expansion, substitution, field splitting and globbing.

mod fields;
mod parameter;
mod patterns;

use std::mem;

pub use self::fields::MAX_SEPARATORS;
use self::fields::{Field, Piece};
use crate::preview::interpret::limits::{MAX_WORDS, WORD_COST};
use crate::preview::interpret::streams::{Input, PIPE_PATH};
use crate::preview::interpret::{Interpreter, control, glob};
use crate::preview::{Arg, Stdin};
use crate::shell::arithmetic;
use crate::shell::{Assignment, Expansion, ExpansionKind, Part, Word, braces, split_once};
use crate::text::pattern::{MatchOptions, Pattern};

/// The positions in a word at which a `~` is expanded.
#[derive(Clone, Copy, PartialEq)]
enum Tildes {
    AtStart,
    /// At the start and after each colon, as in the value of `PATH=~/bin:~/tools`.
    AlsoAfterColons,
}

/// Whether the parts being expanded are inside double quotes.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Quoted,
    Unquoted,
}

/// Expands the words of one command. It also notes the events that affect how the command then runs, such as a glob
/// that matches nothing.
pub struct Expander<'a> {
    pub interpreter: &'a mut Interpreter,
    /// Whether the expanded values can affect which files change. If they cannot, the disk is not walked to compute the
    /// output of a `$(…)`.
    are_values_wanted: bool,
    /// Whether a `$(…)` has run. A command that has only assignments takes its exit status from the last `$(…)`.
    pub has_substituted: bool,
    /// Whether a glob has matched nothing, in a shell that treats that as an error.
    pub has_failed_glob: bool,
}

impl<'a> Expander<'a> {
    pub fn new(interpreter: &'a mut Interpreter) -> Self {
        Self { interpreter, are_values_wanted: true, has_substituted: false, has_failed_glob: false }
    }

    /// Runs `work` one level of nesting deeper. Skips `work` if a limit has been exceeded.
    fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.interpreter.limits.descend() {
            work(self);
            self.interpreter.limits.ascend();
        }
    }

    /// Expands a word that bash may or may not expand, such as the default in `${x:-word}` when `x` is unknown.
    fn optional_text(&mut self, word: &[Part]) -> Arg {
        let mut text = Arg::new("");
        control::run_optional(self.interpreter, |interpreter| {
            let mut inner =
                Expander { are_values_wanted: self.are_values_wanted, ..Expander::new(interpreter) };
            text = inner.text(word);
            self.has_substituted |= inner.has_substituted;
        });
        text
    }

    /// Expands words into arguments.
    pub fn words(&mut self, words: &[Word]) -> Vec<Arg> {
        self.command_words(words, true)
    }

    /// Expands the words of a command into arguments. `wanted` says whether their values can affect which files
    /// change. If they cannot, a `$(find …)` among the words is left unknown instead of walking the disk.
    pub fn command_words(&mut self, words: &[Word], wanted: bool) -> Vec<Arg> {
        let outer = mem::replace(&mut self.are_values_wanted, wanted);
        let mut args = Vec::new();
        for word in words {
            if !braces::has_braces(word) {
                self.word(word, &mut args);
            } else if let Some(words) = braces::expand(word, MAX_WORDS.saturating_sub(args.len())) {
                words.iter().for_each(|word| self.word(word, &mut args));
            } else {
                self.interpreter.limits.halt_for_words();
            }
        }
        self.are_values_wanted = outer;
        args
    }

    /// Expands one word whose braces are already expanded, and appends the resulting arguments to `args`.
    fn word(&mut self, word: &Word, args: &mut Vec<Arg>) {
        if !self.interpreter.limits.count_bytes(WORD_COST) {
            return;
        }
        let mut pieces = Vec::new();
        let assignment = if Assignment::from_word(word).is_some() { split_once(word, b"=") } else { None };
        match assignment {
            Some((name, value)) => {
                self.pieces(&name, Quoting::Unquoted, &mut pieces);
                pieces.push(Piece::Bare(Arg::new("=")));
                self.pieces_with_tildes(&value, Tildes::AlsoAfterColons, &mut pieces);
            }
            None => self.pieces_with_tildes(word, Tildes::AtStart, &mut pieces),
        }
        for mut field in fields::split(&mut self.interpreter.process(), pieces) {
            self.mark_placeholder(&mut field.arg);
            if field.is_glob && field.arg.known && !self.interpreter.shell.options.noglob {
                self.has_failed_glob |=
                    !glob::expand(&mut self.interpreter.process(), field.arg, &field.pattern, args);
            } else {
                args.push(field.arg);
            }
        }
    }

    /// Makes `arg` unknown if it contains the placeholder of an enclosing `find` or `xargs`, such as `{}`.
    fn mark_placeholder(&self, arg: &mut Arg) {
        if let Some(placeholder) = &self.interpreter.context.placeholder
            && arg.bytes().windows(placeholder.text.len().max(1)).any(|window| window == placeholder.bytes())
        {
            arg.inherit(placeholder);
        }
    }

    /// Expands a word into one value, with no splitting or globbing.
    pub fn text(&mut self, word: &[Part]) -> Arg {
        self.unsplit(word).arg
    }

    /// Expands the value of an assignment, with no splitting or globbing. A `~` after a colon is expanded too.
    pub fn assigned_value(&mut self, word: &[Part]) -> Arg {
        self.single_field(word, Tildes::AlsoAfterColons).arg
    }

    /// Expands a word without splitting it, and returns it both as plain text and as a glob pattern.
    fn unsplit(&mut self, word: &[Part]) -> Field {
        self.single_field(word, Tildes::AtStart)
    }

    fn single_field(&mut self, word: &[Part], tildes: Tildes) -> Field {
        let (mut pieces, mut field) = (Vec::new(), Field::new());
        self.pieces_with_tildes(word, tildes, &mut pieces);
        for piece in pieces {
            let (value, quoted) = match piece {
                Piece::Quoted(value) => (value, true),
                Piece::Bare(value) | Piece::Splittable(value) => (value, false),
                Piece::ItemBoundary => (Arg::new(" "), true),
            };
            field.push(value.bytes(), quoted);
            field.arg.inherit(&value);
        }
        self.mark_placeholder(&mut field.arg);
        field
    }

    /// Returns whether `subject` matches `pattern`, as in `case` or `[[ a == b ]]`, or `None` if that is unknown.
    pub fn matches(&mut self, pattern: &[Part], subject: &Arg) -> Option<bool> {
        let field = self.unsplit(pattern);
        if field.pattern == b"*" {
            return Some(true);
        }
        let shell = &self.interpreter.shell;
        let rules = MatchOptions { ignore_case: shell.options.nocasematch, ..shell.pattern_rules() };
        let subject = subject.value()?;
        if !field.arg.known || !self.interpreter.limits.step() {
            return None;
        }
        Pattern::new(&field.pattern, rules).matches(subject)
    }

    pub fn arithmetic(&mut self, expression: &[Part]) -> Option<i64> {
        let text = self.text(&[Part::DoubleQuoted(expression.to_vec())]);
        if !text.known {
            arithmetic::forget_assigned(text.bytes(), &mut self.interpreter.shell);
        }
        arithmetic::evaluate(text.value()?, &mut self.interpreter.shell)
    }

    /// Performs `~` expansion and the substitutions in an unquoted `word`, and appends the results to `pieces`.
    fn pieces_with_tildes(&mut self, word: &[Part], tildes: Tildes, pieces: &mut Vec<Piece>) {
        for (index, part) in word.iter().enumerate() {
            let text = match part {
                Part::Bare(text)
                    if text.contains(&b'~') && self.interpreter.limits.count_bytes(text.len()) =>
                {
                    text
                }
                _ => {
                    self.pieces(&word[index..=index], Quoting::Unquoted, pieces);
                    continue;
                }
            };
            for (nth, segment) in
                text.split_inclusive(|&byte| tildes == Tildes::AlsoAfterColons && byte == b':').enumerate()
            {
                let end = segment.iter().position(|byte| b"/:".contains(byte));
                // A `~user` is not expanded if the user's name contains a quote or an expansion, as in `~"root"`.
                let end = end.or((index + 1 == word.len()).then_some(segment.len()));
                let starts_path = index == 0 || nth > 0;
                let user =
                    if starts_path { end.and_then(|end| segment[..end].strip_prefix(b"~")) } else { None };
                let home = user.and_then(|user| Some((self.tilde(user)?, user.len() + 1)));
                let rest = &segment[home.as_ref().map_or(0, |(_, length)| *length)..];
                pieces.extend(home.map(|(home, _)| Piece::Quoted(home)));
                pieces.push(Piece::Bare(Arg::new(rest)));
            }
        }
    }

    /// Returns the folder that `~user` expands to, or `None` if bash would leave the text as it is.
    fn tilde(&mut self, user: &[u8]) -> Option<Arg> {
        let unknown = Arg::unknown([b"~", user].concat());
        let home = match user {
            b"" => self.interpreter.shell.get("HOME").or_else(|| self.interpreter.shell.get("~")),
            b"+" => self.interpreter.shell.get("PWD"),
            b"-" => Some(self.interpreter.shell.get("OLDPWD")?),
            _ if !user.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte)) => {
                return None;
            }
            _ => self.interpreter.process().home_of(user),
        };
        Some(
            home.filter(|home| home.known && self.interpreter.limits.count_bytes(home.text.len()))
                .unwrap_or(unknown),
        )
    }

    /// Performs the substitutions in `word`, and appends the results to `pieces`. A `~` is not expanded.
    fn pieces(&mut self, word: &[Part], quoting: Quoting, pieces: &mut Vec<Piece>) {
        let quoted = quoting == Quoting::Quoted;
        for part in word {
            match part {
                Part::Bare(text) | Part::Quoted(text) if !self.interpreter.limits.count_bytes(text.len()) => {
                }
                Part::Bare(text) if !quoted => pieces.push(Piece::Bare(Arg::new(text))),
                Part::Bare(text) | Part::Quoted(text) => pieces.push(Piece::Quoted(Arg::new(text))),
                Part::DoubleQuoted(inner) if inner.is_empty() => pieces.push(Piece::Quoted(Arg::new(""))),
                Part::DoubleQuoted(inner) => self.nested(|this| this.pieces(inner, Quoting::Quoted, pieces)),
                Part::Expansion(expansion) => self.nested(|this| this.expansion(expansion, quoted, pieces)),
                Part::Array(words) => self.nested(|this| {
                    let items = this.words(words);
                    let mut text = Arg::unknown("(");
                    text.push(&Arg::join(&items, b" "));
                    text.push(&Arg::new(")"));
                    pieces.push(Piece::Quoted(text));
                }),
            }
        }
    }

    /// Performs one `$…`, backtick or `<(…)` expansion, and appends the result to `pieces`.
    fn expansion(&mut self, expansion: &Expansion, quoted: bool, pieces: &mut Vec<Piece>) {
        let unknown = || Arg::unknown(&expansion.written);
        let wanted = self.are_values_wanted;
        let value = match &expansion.kind {
            ExpansionKind::Parameter(parameter) => {
                return parameter::expand(self, parameter, &expansion.written, quoted, pieces);
            }
            ExpansionKind::Arithmetic(text) => {
                self.arithmetic(text).map_or_else(unknown, |n| Arg::new(n.to_string()))
            }
            ExpansionKind::Command(body) => {
                let outer = mem::replace(&mut self.interpreter.context.is_substituted, true);
                let (text, fed_by) = self
                    .interpreter
                    .collect_output(wanted, |interpreter| super::run_tested(interpreter, body));
                self.interpreter.context.is_substituted = outer;
                let trimmed = text.map(|mut text| {
                    text.retain(|&byte| byte != 0);
                    text.truncate(text.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1));
                    Arg::new(text)
                });
                self.has_substituted = true;
                Arg { fed_by, ..trimmed.unwrap_or_else(unknown) }
            }
            ExpansionKind::Process { body, writes } => {
                let status = self.interpreter.shell.status;
                // A `>(…)` reads from the command that writes to it, not from this shell's input.
                let input = writes.then(|| mem::take(&mut self.interpreter.input));
                let (text, fed_by) = self
                    .interpreter
                    .collect_output(wanted, |interpreter| super::run_tested(interpreter, body));
                if let Some(input) = input {
                    self.interpreter.input = input;
                }
                self.interpreter.shell.status = status;
                let source = fed_by.last().map_or(Stdin::Inherited, |&action| Stdin::Pipe(action));
                self.interpreter.last_pipe =
                    Input { source, text: text.map(Into::into), read: 0, fed_by: fed_by.clone() };
                return pieces.push(Piece::Quoted(Arg { fed_by, ..Arg::new(PIPE_PATH) }));
            }
        };
        pieces.push(Piece::expanded(value, quoted));
    }
}
