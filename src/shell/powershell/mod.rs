//! Parses PowerShell text into a syntax tree.
//!
//! PowerShell tokenizes a command's arguments by different rules than an expression, so there is no separate lexer.
//! Each file has the functions for one kind of construct, and they all read characters from one [`Reader`].
//!
//! Four files import each other, because the grammar is recursive: `statements` contain `commands`, commands contain
//! `expressions` and `strings`, and both of those can contain statements again, as in `$(…)`. The other two files,
//! `reader` and `syntax`, import none of the four and must stay outside that cycle.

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

/// Parses a PowerShell command or script. A leading byte order mark is ignored.
pub fn parse(text: &str) -> Parsed<Block> {
    check_size(text.as_bytes())?;
    let mut reader = Reader::new(text.trim_start_matches('\u{feff}'));
    let block = statements::block(&mut reader)?;
    if reader.peek().is_some() { Err(reader.unexpected()) } else { Ok(block) }
}
