//! A request to run a command, with its options.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::policy::Risk;

/// A command to check or run, in bash or on Windows in PowerShell. A string converts into one.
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
    /// A request to run `command` as `bash -c` would, or on Windows as PowerShell's `-Command` would.
    pub fn new(command: impl AsRef<OsStr>) -> Self {
        let command = command.as_ref().to_owned();
        Self { command, reason: None, claimed_risk: None, cwd: None, timeout: None, cancel: None }
    }

    /// Why the model wants to run it, for the person who is asked.
    #[must_use]
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    /// The risk that the model claims. It can raise guard's own, never lower it; high always asks.
    #[must_use]
    pub fn risk(mut self, risk: Risk) -> Self {
        self.claimed_risk = Some(risk);
        self
    }

    /// The folder to run in. It must lie inside the workspace, with symlinks resolved.
    #[must_use]
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// Replaces the configured time limit. Zero means none.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Ends the command, and every process it started, once `flag` is set.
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

/// Seconds, or a duration with units such as `5m`.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let limit = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    // This cap is far longer than any real command runs, and adding it to the current time cannot overflow.
    let longest = Duration::from_secs(u32::MAX.into());
    limit.map(|limit| limit.min(longest)).ok_or_else(|| "give seconds, as in 2.5, or units, as in 5m".into())
}
