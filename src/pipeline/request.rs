//! A request to run a command, with its options.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::policy::Risk;

/// A command to check or run, in bash or on Windows in PowerShell, with its options. A string converts into a request
/// with no options.
#[derive(Debug, Clone)]
pub struct Request {
    pub(crate) command: OsString,
    pub(crate) reason: Option<String>,
    pub(crate) claimed_risk: Option<Risk>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancel: Option<Arc<AtomicBool>>,
}

impl Request {
    /// Creates a request to run `command` as `bash -c` would, or on Windows as PowerShell's `-Command` would.
    pub fn new(command: impl AsRef<OsStr>) -> Self {
        let command = command.as_ref().to_owned();
        Self { command, reason: None, claimed_risk: None, cwd: None, timeout: None, cancel: None }
    }

    /// Sets the model's reason for running the command, which the approver can show to a person.
    #[must_use]
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    /// Sets the risk that the model claims. It can raise guard's own rating, but never lower it. A command with a high
    /// claimed risk always needs approval.
    #[must_use]
    pub fn risk(mut self, risk: Risk) -> Self {
        self.claimed_risk = Some(risk);
        self
    }

    /// Sets the folder to run in. It must be inside the workspace once its symlinks are resolved.
    #[must_use]
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// Sets the time limit, in place of the configured one. Zero means no limit.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Makes guard end the command, and every process that it started, once `flag` becomes true.
    #[must_use]
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancel = Some(flag);
        self
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

impl From<&str> for Request {
    fn from(command: &str) -> Self {
        Self::new(command)
    }
}

impl From<String> for Request {
    fn from(command: String) -> Self {
        Self::new(command)
    }
}

/// Parses a time limit, given as seconds, such as `2.5`, or with units, such as `5m`.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let limit = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    // This cap is far longer than any real command runs, and adding it to the current time cannot overflow.
    let longest = Duration::from_secs(u32::MAX.into());
    limit.map(|limit| limit.min(longest)).ok_or_else(|| "give seconds, as in 2.5, or units, as in 5m".into())
}
