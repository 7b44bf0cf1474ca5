//! Expands words into arguments: braces, `~`, substitutions, field splitting and globs.

use std::ffi::OsStr;
use std::{fs, mem};

use super::{Input, Interpreter, MAX_WORDS};
use crate::platform::bytes::OsStrExt;
use crate::preview::{Arg, Stdin};
use crate::shell::{Assignment, Expansion, ExpansionKind, Part, Word, arithmetic, braces, split_once};
use crate::text::pattern::{self, Pattern};

/// What bash passes for a process substitution.
pub const PIPE_PATH: &str = "/dev/fd/63";

/// A stretch of an expanded word.
pub enum Piece {
    Quoted(Arg),
    /// Text that was written without quotes, so it may be a glob.
    Bare(Arg),
    /// The value of an unquoted expansion, which is split into fields and may be a glob.
    Loose(Arg),
    /// The border between two items of `$@` or an array.
    Border,
}

impl Piece {
    pub fn expanded(value: Arg, quoted: bool) -> Self {
        if quoted { Self::Quoted(value) } else { Self::Loose(value) }
    }
}

/// An argument that is being put together from pieces.
pub struct Field {
    pub arg: Arg,
    /// The argument's text as a glob pattern, with its quoted parts escaped.
    pub pattern: Vec<u8>,
    is_glob: bool,
    /// Whether the field has text or quotes, so that it counts as an argument even when it is empty.
    present: bool,
}

impl Field {
    pub fn of_pattern(arg: Arg, pattern: Vec<u8>) -> Self {
        Self { arg, pattern, is_glob: true, present: true }
    }

    fn new() -> Self {
        Self { arg: Arg::new(""), pattern: Vec::new(), is_glob: false, present: false }
    }

    fn push(&mut self, text: &[u8], quoted: bool) {
        self.arg.text.push(OsStr::from_bytes(text));
        self.present |= quoted || !text.is_empty();
        if quoted {
            pattern::push_escaped(&mut self.pattern, text);
        } else {
            self.pattern.extend(text);
            self.is_glob |= text.iter().any(|byte| b"*?[(".contains(byte));
        }
    }
}

impl Interpreter {
    /// Expands words into arguments. `wanted` says whether their values may decide what changes.
    pub(super) fn expand_words(&mut self, words: &[Word], wanted: bool) -> Vec<Arg> {
        let outer = mem::replace(&mut self.context.values_unused, !wanted);
        let mut args = Vec::new();
        for word in words {
            if !braces::has_braces(word) {
                self.expand_word(word, &mut args);
            } else if let Some(words) = braces::expand(word, MAX_WORDS.saturating_sub(args.len())) {
                words.iter().for_each(|word| self.expand_word(word, &mut args));
            } else {
                self.halt_for_words();
            }
        }
        self.context.values_unused = outer;
        args
    }

    fn expand_word(&mut self, word: &Word, args: &mut Vec<Arg>) {
        if !self.count_bytes(16) {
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
        for mut field in self.split(pieces) {
            self.mark_placeholder(&mut field.arg);
            if field.is_glob && field.arg.known && !self.shell.options.noglob {
                self.glob(field, args);
            } else {
                args.push(field.arg);
            }
        }
    }

    fn mark_placeholder(&self, arg: &mut Arg) {
        if let Some(placeholder) = &self.context.placeholder
            && arg.bytes().windows(placeholder.text.len().max(1)).any(|window| window == placeholder.bytes())
        {
            arg.inherit(placeholder);
        }
    }

    /// Expands a word into one value, with no splitting or globbing.
    pub(super) fn expand_text(&mut self, word: &[Part]) -> Arg {
        self.expand_unsplit(word, false).arg
    }

    /// Expands a word into one field. With `assigned`, a `~` after a colon is expanded too, as in an assignment.
    pub(super) fn expand_unsplit(&mut self, word: &[Part], assigned: bool) -> Field {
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

    pub(super) fn matches(&mut self, pattern: &[Part], subject: &Arg) -> Option<bool> {
        let field = self.expand_unsplit(pattern, false);
        if field.pattern == b"*" {
            return Some(true);
        }
        let rules = self.shell.pattern_rules(self.shell.options.nocasematch);
        let subject = subject.value()?;
        if !field.arg.known || !self.step() {
            return None;
        }
        Pattern::new(&field.pattern, rules).matches(subject)
    }

    pub(super) fn arithmetic(&mut self, expression: &[Part]) -> Option<i64> {
        let text = self.expand_text(&[Part::DoubleQuoted(expression.to_vec())]);
        if !text.known {
            arithmetic::forget_assigned(text.bytes(), &mut self.shell);
        }
        arithmetic::evaluate(text.value()?, &mut self.shell)
    }

    pub(super) fn pieces_with_tildes(&mut self, word: &[Part], after_colons: bool, pieces: &mut Vec<Piece>) {
        for (index, part) in word.iter().enumerate() {
            let text = match part {
                Part::Bare(text) if text.contains(&b'~') && self.count_bytes(text.len()) => text,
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
            b"" => self.shell.get("HOME").or_else(|| self.shell.get("~")),
            b"+" => self.shell.get("PWD"),
            b"-" => Some(self.shell.get("OLDPWD")?),
            _ if !user.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte)) => {
                return None;
            }
            _ => self.home_of(user),
        };
        Some(home.filter(|home| home.known && self.count_bytes(home.text.len())).unwrap_or(unknown))
    }

    /// Returns a user's home from the password file, or `None` if the user is not listed there. A directory
    /// service might still know that user.
    pub(super) fn home_of(&mut self, user: &[u8]) -> Option<Arg> {
        let users = (self.sees_disk() && self.step()).then(|| fs::read("/etc/passwd").ok())??;
        let mut lines = users.split(|&byte| byte == b'\n').map(|line| line.split(|&byte| byte == b':'));
        lines.find_map(|mut fields| (fields.next()? == user).then(|| fields.nth(4))?).map(Arg::new)
    }

    pub(super) fn pieces(&mut self, word: &[Part], quoted: bool, pieces: &mut Vec<Piece>) {
        for part in word {
            match part {
                Part::Bare(text) | Part::Quoted(text) if !self.count_bytes(text.len()) => {}
                Part::Bare(text) if !quoted => pieces.push(Piece::Bare(Arg::new(text))),
                Part::Bare(text) | Part::Quoted(text) => pieces.push(Piece::Quoted(Arg::new(text))),
                Part::DoubleQuoted(inner) if inner.is_empty() => pieces.push(Piece::Quoted(Arg::new(""))),
                Part::DoubleQuoted(inner) => self.nested(|this| this.pieces(inner, true, pieces)),
                Part::Expansion(expansion) => self.nested(|this| this.expansion(expansion, quoted, pieces)),
                Part::Array(words) => self.nested(|this| {
                    let items = this.expand_words(words, true);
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
        let wanted = !self.context.values_unused;
        let value = match &expansion.kind {
            ExpansionKind::Parameter(parameter) => {
                return self.parameter(parameter, &expansion.written, quoted, pieces);
            }
            ExpansionKind::Arithmetic(text) => {
                self.arithmetic(text).map_or_else(unknown, |n| Arg::new(n.to_string()))
            }
            ExpansionKind::Command(body) => {
                let outer = mem::replace(&mut self.context.is_substituted, true);
                let (text, fed_by) = self.capture(wanted, |this| this.run_tested(body));
                self.context.is_substituted = outer;
                let trimmed = text.map(|mut text| {
                    text.retain(|&byte| byte != 0);
                    text.truncate(text.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1));
                    Arg::new(text)
                });
                self.substitutions += 1;
                Arg { fed_by, ..trimmed.unwrap_or_else(unknown) }
            }
            ExpansionKind::Process { body, writes } => {
                let status = self.shell.status;
                let input = writes.then(|| mem::take(&mut self.input));
                let (text, fed_by) = self.capture(wanted, |this| this.run_tested(body));
                self.input = input.unwrap_or_else(|| mem::take(&mut self.input));
                self.shell.status = status;
                let source = fed_by.last().map_or(Stdin::Inherited, |&action| Stdin::Pipe(action));
                self.last_pipe =
                    Input { source, text: text.map(Into::into), read: 0, fed_by: fed_by.clone() };
                return pieces.push(Piece::Quoted(Arg { fed_by, ..Arg::new(PIPE_PATH) }));
            }
        };
        pieces.push(Piece::expanded(value, quoted));
    }

    pub(super) fn separators(&self) -> Arg {
        self.shell.get("IFS").unwrap_or_else(|| Arg::new(" \t\n"))
    }

    fn split(&mut self, pieces: Vec<Piece>) -> Vec<Field> {
        let mut fields = Vec::new();
        let mut field = Field::new();
        // This is true when blanks have just ended a field. A separator such as `:` then belongs to the same gap.
        let mut after_blank = false;
        for piece in pieces {
            let value = match piece {
                Piece::Border => {
                    fields.push(mem::replace(&mut field, Field::new()));
                    continue;
                }
                Piece::Loose(value) if value.known => value,
                Piece::Quoted(ref value) | Piece::Bare(ref value) | Piece::Loose(ref value) => {
                    field.push(value.bytes(), !matches!(piece, Piece::Bare(_)));
                    field.arg.inherit(value);
                    field.arg.all_of = if field.arg.text == value.text { value.all_of.clone() } else { None };
                    after_blank = false;
                    continue;
                }
            };
            let separators = self.separators();
            field.arg.inherit(&value);
            field.arg.known &= separators.known;
            let separators = separators.value().map(|all| &all[..all.len().min(256)]).unwrap_or_default();
            for run in value.bytes().split_inclusive(|byte| separators.contains(byte)) {
                let separator = run.last().filter(|last| separators.contains(last));
                let text = &run[..run.len() - usize::from(separator.is_some())];
                field.push(text, false);
                after_blank &= text.is_empty();
                let Some(separator) = separator else { continue };
                let is_blank = b" \t\n".contains(separator);
                field.present |= !is_blank && !after_blank;
                after_blank = is_blank && (field.present || after_blank);
                if field.present {
                    fields.push(mem::replace(&mut field, Field { arg: value.with_text(""), ..Field::new() }));
                }
                if fields.len() > MAX_WORDS {
                    self.halt_for_words();
                    return Vec::new();
                }
            }
        }
        fields.push(field);
        fields.retain(|field| field.present);
        self.count_bytes(fields.len() * 64);
        fields
    }
}
