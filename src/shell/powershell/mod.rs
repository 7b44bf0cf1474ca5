//! PowerShell text to a syntax tree.
//!
//! PowerShell reads a command's arguments by other rules than an expression, so there is no separate pass that
//! makes tokens. Each file here has the functions for one kind of construct, and they share a [`Reader`].

mod commands;
mod expressions;
mod reader;
mod statements;
mod strings;
mod syntax;

use reader::Reader;
pub use syntax::*;

use super::{ParseError, check_size};

type Parsed<T> = Result<T, ParseError>;

pub fn parse(text: &str) -> Parsed<Block> {
    check_size(text.as_bytes())?;
    let mut reader = Reader::new(text.trim_start_matches('\u{feff}'));
    let block = statements::block(&mut reader)?;
    if reader.peek().is_some() { Err(reader.unexpected()) } else { Ok(block) }
}
