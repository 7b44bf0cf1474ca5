//! Reads a document that is named on the command line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Context, Error, ErrorKind, Result};
use crate::text::escape::escape;
use crate::text::words::bytes;

/// Reads a file, or stdin if `source` is `-`, and fails if it has more than `limit` bytes. `what` names the document in
/// error messages.
pub fn read(source: &Path, limit: u64, what: &str) -> Result<Vec<u8>> {
    let reading = || format!("cannot read the {what} {}", escape(source));
    let input: Box<dyn Read> =
        if source == "-" { Box::new(io::stdin()) } else { Box::new(File::open(source).context(reading)?) };
    let mut text = Vec::new();
    if input.take(limit + 1).read_to_end(&mut text).context(reading)? as u64 > limit {
        return Err(Error::of(ErrorKind::Input, format!("{}: it is over {}", reading(), bytes(limit)))
            .with_hint(format!("split it into several {what}s")));
    }
    Ok(text)
}
