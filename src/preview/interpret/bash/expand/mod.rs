//! Expands words into arguments: braces, `~`, substitutions, field splitting and globs.

mod fields;
mod parameter;
mod patterns;

use std::mem;

use self::fields::{Field, Piece};
use crate::preview::interpret::limits::MAX_WORDS;
use crate::preview::interpret::streams::{Input, PIPE_PATH};
use crate::preview::interpret::{Interpreter, control, glob};
use crate::preview::{Arg, Stdin};
use crate::shell::arithmetic;
use crate::shell::{Assignment, Expansion, ExpansionKind, Part, Word, braces, split_once};
use crate::text::pattern::Pattern;

/// Expands the words of one command, and remembers what that command needs to know about their expansion.
pub struct Expander<'a> {
    pub interpreter: &'a mut Interpreter,
    /// Whether the values may decide what changes. If not, a `$(…)` is not worth a walk of the disk.
    are_values_wanted: bool,
    /// Whether a `$(…)` has run. A command that has only assignments then takes its status from that.
    pub has_substituted: bool,
    /// Whether a glob has matched nothing, in a shell that treats that as an error.
    pub has_failed_glob: bool,
}

impl<'a> Expander<'a> {
    pub fn new(interpreter: &'a mut Interpreter) -> Self {
        Self { interpreter, are_values_wanted: true, has_substituted: false, has_failed_glob: false }
    }

    /// Does `work` one level deeper, unless a limit has been passed.
    fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.interpreter.limits.descend() {
            work(self);
            self.interpreter.limits.ascend();
        }
    }

    /// Expands a word that the shell may not get to, such as the default value of a variable that may be set.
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

    /// Expands words into arguments. `wanted` says whether their values may decide what changes.
    pub fn words(&mut self, words: &[Word], wanted: bool) -> Vec<Arg> {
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

    fn word(&mut self, word: &Word, args: &mut Vec<Arg>) {
        if !self.interpreter.limits.count_bytes(16) {
            return;
        }
        let mut pieces = Vec::new();
        let assignment = if Assignment::from_word(word).is_some() { split_once(word, b"=") } else { None };
        match assignment {
            Some((name, value)) => {
                self.pieces(&name, false, &mut pieces);
                pieces.push(Piece::Bare(Arg::new("=")));
                self.pieces_with_tildes(&value, true, &mut pieces);
            }
            None => self.pieces_with_tildes(word, false, &mut pieces),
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

    fn mark_placeholder(&self, arg: &mut Arg) {
        if let Some(placeholder) = &self.interpreter.context.placeholder
            && arg.bytes().windows(placeholder.text.len().max(1)).any(|window| window == placeholder.bytes())
        {
            arg.inherit(placeholder);
        }
    }

    /// Expands a word into one value, with no splitting or globbing.
    pub fn text(&mut self, word: &[Part]) -> Arg {
        self.unsplit(word, false).arg
    }

    /// Expands a word into one field. With `assigned`, a `~` after a colon is expanded too, as in an assignment.
    pub fn unsplit(&mut self, word: &[Part], assigned: bool) -> Field {
        let (mut pieces, mut field) = (Vec::new(), Field::new());
        self.pieces_with_tildes(word, assigned, &mut pieces);
        for piece in pieces {
            let (value, quoted) = match piece {
                Piece::Quoted(value) => (value, true),
                Piece::Bare(value) | Piece::Loose(value) => (value, false),
                Piece::Border => (Arg::new(" "), true),
            };
            field.push(value.bytes(), quoted);
            field.arg.inherit(&value);
        }
        self.mark_placeholder(&mut field.arg);
        field
    }

    pub fn matches(&mut self, pattern: &[Part], subject: &Arg) -> Option<bool> {
        let field = self.unsplit(pattern, false);
        if field.pattern == b"*" {
            return Some(true);
        }
        let rules = self.interpreter.shell.pattern_rules(self.interpreter.shell.options.nocasematch);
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

    pub fn pieces_with_tildes(&mut self, word: &[Part], after_colons: bool, pieces: &mut Vec<Piece>) {
        for (index, part) in word.iter().enumerate() {
            let text = match part {
                Part::Bare(text)
                    if text.contains(&b'~') && self.interpreter.limits.count_bytes(text.len()) =>
                {
                    text
                }
                _ => {
                    self.pieces(&word[index..=index], false, pieces);
                    continue;
                }
            };
            for (nth, segment) in text.split_inclusive(|&byte| after_colons && byte == b':').enumerate() {
                let end = segment.iter().position(|byte| b"/:".contains(byte));
                // A quote or an expansion inside the user's name turns the `~` into text.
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

    pub fn pieces(&mut self, word: &[Part], quoted: bool, pieces: &mut Vec<Piece>) {
        for part in word {
            match part {
                Part::Bare(text) | Part::Quoted(text) if !self.interpreter.limits.count_bytes(text.len()) => {
                }
                Part::Bare(text) if !quoted => pieces.push(Piece::Bare(Arg::new(text))),
                Part::Bare(text) | Part::Quoted(text) => pieces.push(Piece::Quoted(Arg::new(text))),
                Part::DoubleQuoted(inner) if inner.is_empty() => pieces.push(Piece::Quoted(Arg::new(""))),
                Part::DoubleQuoted(inner) => self.nested(|this| this.pieces(inner, true, pieces)),
                Part::Expansion(expansion) => self.nested(|this| this.expansion(expansion, quoted, pieces)),
                Part::Array(words) => self.nested(|this| {
                    let items = this.words(words, true);
                    let mut text = Arg::unknown("(");
                    text.push(&Arg::join(&items, b" "));
                    text.push(&Arg::new(")"));
                    pieces.push(Piece::Quoted(text));
                }),
            }
        }
    }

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
                let (text, fed_by) =
                    self.interpreter.capture(wanted, |interpreter| super::run_tested(interpreter, body));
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
                let input = writes.then(|| mem::take(&mut self.interpreter.input));
                let (text, fed_by) =
                    self.interpreter.capture(wanted, |interpreter| super::run_tested(interpreter, body));
                self.interpreter.input = input.unwrap_or_else(|| mem::take(&mut self.interpreter.input));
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
