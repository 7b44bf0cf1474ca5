//! The interface to whatever runs a command once the policy and the approver have let it through.

mod local;
mod windows_shells;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use super::assessment::Assessment;
use super::environment::Environment;
use super::output::Stream;
use super::report::Status;
use super::request::Request;
use crate::capture::snapshot::Meter;
use crate::capture::{Capture, Outcome, Watcher};
use crate::config::Config;
use crate::error::Result;
use crate::programs::shells::Language;
use crate::sandbox::Sandbox;
use crate::store::SessionId;

/// What a command's standard streams are connected to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StdioMode {
    /// The command shares guard's streams, terminal and signals, and has no default limits.
    Inherited,
    /// As `Inherited`, but the output goes into the report, and the limits for models apply.
    Collected,
    /// As `Collected`, with no stdin, no terminal and none of guard's signals.
    Detached,
}

/// Runs commands that policy and the approver have cleared.
///
/// The built-in back end is [`Job::run_locally`]. Write another to run commands elsewhere, or for tests.
pub trait Backend: Send + Sync {
    /// Runs the command to its end. A command that fails is an `Ok` with its exit code.
    fn run(&self, job: Job<'_>) -> Result<Execution>;

    /// Whether `run` hands every job to [`Job::run_locally`].
    ///
    /// If not, guard can neither undo nor confine the command: it asks before any that may
    /// destroy files, and refuses to work with a configured sandbox.
    fn is_local(&self) -> bool {
        false
    }
}

/// A cleared command, on its way to a [`Backend`].
pub struct Job<'a> {
    pub(super) config: &'a Config,
    pub(super) request: &'a Request,
    pub(super) assessment: &'a Assessment,
    pub(super) capture: Capture,
    pub(super) language: Language,
    pub(super) stdio: StdioMode,
    pub(super) session: Option<&'a SessionId>,
    pub(super) sandbox: Option<&'a Sandbox>,
    pub(super) environment: &'a Environment,
    pub(super) timeout: Option<Duration>,
    pub(super) meter: Option<Meter>,
    pub(super) watcher: &'a mut dyn Watcher,
}

impl Job<'_> {
    /// The text for `bash -c`, or on Windows for PowerShell.
    pub fn command(&self) -> &OsStr {
        &self.assessment.command
    }

    /// The folder to run in.
    pub fn cwd(&self) -> &Path {
        &self.config.places.cwd
    }

    /// The variables to pass: this process's, without the secrets.
    pub fn env(&self) -> &[(OsString, OsString)] {
        &self.environment.passed
    }

    /// How long the command may take.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Whether the caller has asked for the command to stop.
    pub fn is_cancelled(&self) -> bool {
        self.request.is_cancelled()
    }

    /// Runs the command on this machine, under capture and in the configured sandbox.
    pub fn run_locally(self) -> Result<Execution> {
        local::run(self)
    }
}

/// How a command ended, and what it printed. guard cleans and shortens the output for the report.
#[derive(Debug)]
pub struct Execution {
    pub(super) status: Status,
    pub(super) stdout: Stream,
    pub(super) stderr: Stream,
    pub(super) recorded: Option<Outcome>,
}

impl Execution {
    /// A command that exited with `code`.
    pub fn exited(code: u8) -> Self {
        Self::ended(Status::Exited(code))
    }

    /// A command that was ended for passing [`Job::timeout`].
    pub fn timed_out() -> Self {
        Self::ended(Status::TimedOut)
    }

    /// A command that was ended because of [`Job::is_cancelled`].
    pub fn cancelled() -> Self {
        Self::ended(Status::Cancelled)
    }

    /// Sets what it wrote to stdout.
    #[must_use]
    pub fn stdout(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdout = Stream::whole(bytes.into());
        self
    }

    /// Sets what it wrote to stderr.
    #[must_use]
    pub fn stderr(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stderr = Stream::whole(bytes.into());
        self
    }

    pub(super) fn ended(status: Status) -> Self {
        Self { status, stdout: Stream::default(), stderr: Stream::default(), recorded: None }
    }
}

/// The built-in back end, which runs commands on this machine.
pub struct Local;

impl Backend for Local {
    fn run(&self, job: Job<'_>) -> Result<Execution> {
        job.run_locally()
    }

    fn is_local(&self) -> bool {
        true
    }
}
