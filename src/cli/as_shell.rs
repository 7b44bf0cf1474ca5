//! `guard -c CMD`: guard as an agent's shell.

use std::ffi::OsString;

use crate::error::Result;
use crate::exit::Exit;

pub struct Invocation {}

impl Invocation {
    /// `None` unless guard was called the way a shell is.
    pub fn recognize(argv: &[OsString]) -> Option<Self> {
        None
    }

    pub fn run(self) -> Result<Exit> {
        Ok(Exit::Success)
    }
}
