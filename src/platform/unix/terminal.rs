//! The user's terminal.

/// The width of the terminal that stderr leads to, if it leads to one that knows its width.
pub fn stderr_columns() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stderr()).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}
