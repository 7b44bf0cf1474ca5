//! The error type of all of guard. An error says what went wrong and why, and may have a hint on what to do next.

use std::{fmt, io};

/// The result of anything in guard that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure an [`Error`] is. `--json` and MCP give it as `kind`, in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a proposal, a plan or a hook's event cannot be used.
    Input,
    /// A setting is wrong, in guard's config or an agent's.
    Config,
    /// No operation, session, approval request or saved file matches what was asked for.
    NotFound,
    /// Files or the history have changed in a way that prevents the action, as when an undo would destroy a later edit.
    Conflict,
    /// The action is not allowed, as when a command under guard tries to approve its own request.
    Refused,
    /// This machine lacks a feature or a program that the action needs.
    Unsupported,
    /// A record is damaged, or saved data is gone.
    Damaged,
    /// The store cannot be opened or written.
    Store,
    /// An I/O call failed, on a file outside the store or on a process.
    Io,
    /// A failure that fits no other kind.
    Other,
}

/// A failure of guard itself, as opposed to a failing or refused command.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    cause: Option<io::Error>,
}

impl Error {
    /// Creates an error of the kind [`ErrorKind::Other`], with no hint.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ErrorKind::Other, message)
    }

    /// Returns the kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn of(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, cause: None }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Returns the error as the JSON object that `--json` and MCP report.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let mut object =
            serde_json::json!({"status": "error", "kind": self.kind, "message": self.to_string()});
        if let Some(hint) = &self.hint {
            object["hint"] = hint.as_str().into();
        }
        object
    }

    /// Adds a hint that tells the user what to do about the error.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Returns the hint that tells the user what to do about the error, if there is one.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// Creates an error of the kind [`ErrorKind::Io`], which is displayed as "{message}: {cause}".
    pub(crate) fn caused(message: impl Into<String>, cause: io::Error) -> Self {
        /// macOS gives this error number for a folder that its privacy controls protect, and for a locked file.
        const NOT_PERMITTED: i32 = 1;
        let hint = (cfg!(target_os = "macos") && cause.raw_os_error() == Some(NOT_PERMITTED)).then(|| {
            "unlock the file in Finder, or give the app that started guard access to its folder in System \
             Settings > Privacy & Security"
                .into()
        });
        Self { cause: Some(cause), hint, ..Self::of(ErrorKind::Io, message) }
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

/// Returns an I/O error's message without the suffix such as "(os error 2)", which means nothing to a user.
pub(crate) fn describe(error: &io::Error) -> String {
    /// The Windows error codes for a file that another program has opened exclusively, locked or mapped.
    const IN_USE: [i32; 3] = [32, 33, 1224];
    if cfg!(windows) && error.raw_os_error().is_some_and(|code| IN_USE.contains(&code)) {
        return "another program has it open".into();
    }
    let text = error.to_string();
    // Windows ends each of its messages with a full stop.
    text.split_once(" (os error ").map_or(&*text, |(words, _)| words.trim_end_matches('.')).to_owned()
}

/// Turns a harmless failure into `None`, and writes it to the debug log as "cannot {doing}: {error}".
pub(crate) trait OrLog<T> {
    fn or_log(self, doing: &str) -> Option<T>;
}

impl<T, E: fmt::Display> OrLog<T> for Result<T, E> {
    fn or_log(self, doing: &str) -> Option<T> {
        self.inspect_err(|error| log::debug!("cannot {doing}: {error}")).ok()
    }
}

/// Turns an I/O error into an [`Error`] whose message says what failed, such as "cannot read stdin".
pub(crate) trait Context<T> {
    fn context<S: Into<String>>(self, doing: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context<S: Into<String>>(self, doing: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|cause| Error::caused(doing(), cause.into()))
    }
}
