//! What is known of a command's standard input and output.

use std::rc::Rc;

use crate::preview::{Arg, Stdin};

/// A command's standard input, and how much of it has been read.
#[derive(Clone, Default)]
pub struct Input {
    pub source: Stdin,
    /// The input's content, if that is known.
    pub text: Option<Rc<[u8]>>,
    pub read: usize,
    pub fed_by: Vec<usize>,
}

impl Input {
    pub fn rest(&self) -> Option<&[u8]> {
        self.text.as_ref().map(|text| &text[self.read..])
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        let rest = self.rest()?.to_vec();
        self.read += rest.len();
        Some(rest)
    }

    /// Returns an unknown value that was read from this input.
    pub fn unknown(&self, written: impl AsRef<[u8]>) -> Arg {
        Arg { fed_by: self.fed_by.clone(), ..Arg::unknown(written) }
    }
}

/// A command's standard output, as far as the preview has worked it out.
pub struct Output {
    /// The output so far, or `None` once any of it is unknown.
    pub text: Option<Vec<u8>>,
    /// Whether the output may decide what changes, which makes it worth a walk of the disk.
    pub wanted: bool,
}

impl Output {
    pub fn new(wanted: bool) -> Self {
        Self { text: Some(Vec::new()), wanted }
    }

    pub fn unread() -> Self {
        Self { text: None, wanted: false }
    }
}

/// What bash passes for a process substitution.
pub const PIPE_PATH: &str = "/dev/fd/63";
