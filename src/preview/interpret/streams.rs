//! Tracks what is known of a command's standard input and output.

use std::rc::Rc;

use crate::preview::{Arg, Stdin};

/// A command's standard input, and how much of it has been read.
#[derive(Clone, Default)]
pub struct Input {
    pub source: Stdin,
    /// The input's content, if that is known.
    pub text: Option<Rc<[u8]>>,
    /// The number of bytes of `text` that have been consumed.
    pub read: usize,
    /// The indices of the actions whose output this input contains.
    pub fed_by: Vec<usize>,
}

impl Input {
    pub fn rest(&self) -> Option<&[u8]> {
        self.text.as_ref().map(|text| &text[self.read..])
    }

    /// Consumes and returns the unread input, or returns `None` if the input is unknown.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        let rest = self.rest()?.to_vec();
        self.read += rest.len();
        Some(rest)
    }

    /// Returns an unknown value that comes from this input. Messages show the value as `written`.
    pub fn unknown(&self, written: impl AsRef<[u8]>) -> Arg {
        Arg { fed_by: self.fed_by.clone(), ..Arg::unknown(written) }
    }
}

/// What is known of a command's standard output.
pub struct Output {
    /// The output so far, or `None` once any of it is unknown.
    pub text: Option<Vec<u8>>,
    /// Whether the output can affect which files change, as in `rm $(find …)`. Only then is it worth walking the disk
    /// to compute the output.
    pub wanted: bool,
}

impl Output {
    pub fn new(wanted: bool) -> Self {
        Self { text: Some(Vec::new()), wanted }
    }

    /// Returns an output that nothing reads, so that its text is not collected.
    pub fn discarded() -> Self {
        Self { text: None, wanted: false }
    }
}

/// The path that bash passes to a command in place of a process substitution, `<(…)`.
pub const PIPE_PATH: &str = "/dev/fd/63";
