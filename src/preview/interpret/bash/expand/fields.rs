//! Performs bash's field splitting, which turns the pieces of an expanded word into arguments at the characters in
//! `IFS`.

use std::ffi::OsStr;
use std::mem;

use crate::platform::bytes::OsStrExt;
use crate::preview::Arg;
use crate::preview::interpret::limits::{FIELD_COST, MAX_WORDS};
use crate::preview::interpret::process::Process;
use crate::text::pattern;

/// Only this many bytes of `IFS` are used, since every byte of a value is compared with each of them.
pub const MAX_SEPARATORS: usize = 256;

/// One piece of a word after substitution, tagged with the further expansions that apply to it.
pub enum Piece {
    /// Text that is neither split nor used as a glob.
    Quoted(Arg),
    /// Text that was written without quotes, so it may be a glob.
    Bare(Arg),
    /// The value of an unquoted expansion, which is split into fields and may be a glob.
    Splittable(Arg),
    /// The boundary between two items of `$@` or an array, which ends a field even inside quotes.
    ItemBoundary,
}

impl Piece {
    pub fn expanded(value: Arg, quoted: bool) -> Self {
        if quoted { Self::Quoted(value) } else { Self::Splittable(value) }
    }
}

/// An argument that is being put together from pieces.
pub struct Field {
    pub arg: Arg,
    /// The argument's text as a glob pattern, with its quoted parts escaped.
    pub pattern: Vec<u8>,
    pub is_glob: bool,
    /// Whether the field counts as an argument. It does if it has any text or any quotes, as `""` has.
    pub present: bool,
}

impl Field {
    pub fn new() -> Self {
        Self { arg: Arg::new(""), pattern: Vec::new(), is_glob: false, present: false }
    }

    pub fn push(&mut self, text: &[u8], quoted: bool) {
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

/// Joins `pieces` into fields, and splits the values of unquoted expansions at the characters in `IFS`.
pub fn split(process: &mut Process<'_>, pieces: Vec<Piece>) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut field = Field::new();
    // `after_blank` is true when blanks have just ended a field. A separator such as `:` that comes next does not then
    // add an empty field.
    let mut after_blank = false;
    for piece in pieces {
        let value = match piece {
            Piece::ItemBoundary => {
                fields.push(mem::replace(&mut field, Field::new()));
                continue;
            }
            Piece::Splittable(value) if value.known => value,
            Piece::Quoted(ref value) | Piece::Bare(ref value) | Piece::Splittable(ref value) => {
                field.push(value.bytes(), !matches!(piece, Piece::Bare(_)));
                field.arg.inherit(value);
                field.arg.all_of = if field.arg.text == value.text { value.all_of.clone() } else { None };
                after_blank = false;
                continue;
            }
        };
        let separators = process.shell.separators();
        field.arg.inherit(&value);
        field.arg.known &= separators.known;
        let separators =
            separators.value().map(|all| &all[..all.len().min(MAX_SEPARATORS)]).unwrap_or_default();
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
                process.limits.halt_for_words();
                return Vec::new();
            }
        }
    }
    fields.push(field);
    fields.retain(|field| field.present);
    process.limits.count_bytes(fields.len() * FIELD_COST);
    fields
}
