//! The one error type: what went wrong, why, and what to type next.

use std::{fmt, io};

/// The result of anything in guard that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of guard itself, as opposed to a failing or refused command.
#[derive(Debug)]
pub struct Error {
    message: String,
    hint: Option<String>,
    cause: Option<io::Error>,
}

impl Error {
    /// An error that says `message`.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, cause: None }
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// What the user can do about it, where that is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub(crate) fn caused(message: impl Into<String>, cause: io::Error) -> Self {
        Self { message: message.into(), hint: None, cause: Some(cause) }
    }

    pub(crate) fn io_kind(&self) -> Option<io::ErrorKind> {
        self.cause.as_ref().map(io::Error::kind)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{}: {}", self.message, describe(cause)),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// An I/O error in words, without the "(os error 2)" that means nothing to a user.
pub(crate) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error ").next().unwrap_or(&text).to_owned()
}

/// Says what guard was doing when an I/O call failed.
pub(crate) trait Context<T> {
    fn context<S: Into<String>>(self, doing: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context<S: Into<String>>(self, doing: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|cause| Error::caused(doing(), cause.into()))
    }
}
