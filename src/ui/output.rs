//! Writes to stdout and stderr. Colour codes are stripped where colour is off, and a closed pipe never causes a panic.

use std::io::Write;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use owo_colors::OwoColorize;

use crate::error::{Context, Error, Result};
use crate::text::escape::escape_lines;
use crate::text::layout::plain;

/// Prints data on stdout. A closed pipe is an error, which `main` turns into a quiet exit.
pub fn print(text: &str) -> Result<()> {
    write_whole(std::io::stdout().lock(), text).context(|| "cannot write to stdout")
}

/// Writes the text in one call, so that a running command's output cannot land in the middle of it.
fn write_whole(mut out: impl RawStream, text: &str) -> std::io::Result<()> {
    match AutoStream::choice(&out) {
        ColorChoice::Never => out.write_all(plain(text).as_bytes())?,
        _ => out.write_all(text.as_bytes())?,
    }
    out.flush()
}

/// Prints one JSON value on one line of stdout.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value).context(|| "cannot write JSON")?;
    line.push(b'\n');
    std::io::stdout().lock().write_all(&line).context(|| "cannot write to stdout")
}

/// Prints text on stderr as it is, with no prefix.
pub fn eprint(text: &str) {
    // A failure to write to stderr is ignored, since there is nowhere left to report it.
    let _ = write_whole(std::io::stderr().lock(), text);
}

/// Prints one of guard's own messages on stderr, after the prefix `guard:`.
pub fn say(message: &str) {
    eprint(&format!("{} {}\n", "guard:".bold(), escape_lines(message)));
}

pub fn hint(message: &str) {
    eprint(&format!("{} {}\n", "hint:".cyan(), escape_lines(message)));
}

/// Prints an error as one line of JSON on stderr. Stdout stays empty, since a program would read anything there as a
/// result.
pub fn report_error_as_json(error: &Error) {
    eprint(&format!("{}\n", error.to_json()));
}

pub fn report_error(error: &Error) {
    say(&error.to_string());
    if let Some(text) = error.hint() {
        hint(text);
    }
}
