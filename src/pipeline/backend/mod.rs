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
    /// The command shares guard's stdin, terminal and signals, but its output goes into the report. The configured
    /// limits on time and output apply.
    Collected,
    /// The command gets no stdin, no terminal and none of guard's signals, and its output goes into the report. The
    /// configured limits on time and output apply.
    Detached,
}

/// Runs the commands that the policy, and the approver if it was asked, have let through.
///
/// The built-in back end is [`Job::run_locally`]. Write another to run commands elsewhere, or for tests.
pub trait Backend: Send + Sync {
    /// Runs the job's command to its end. A command that fails gives an `Ok` with its exit code.
    ///
    /// # Errors
    /// Return an error only if the command could not be run. [`Guard::exec`](crate::Guard::exec) passes the error on to
    /// its caller.
    fn run(&self, job: Job<'_>) -> Result<Execution>;

    /// Returns whether [`run`](Self::run) hands every job to [`Job::run_locally`]. The default is `false`.
    ///
    /// If it does not, guard can neither undo nor confine commands. guard then asks before any command that may destroy
    /// files, and refuses to work with a configured sandbox.
    fn is_local(&self) -> bool {
        false
    }
}

/// A command that has been allowed or approved, with all that a [`Backend`] needs to run it.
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
    /// Returns the command's text, for `bash -c` or on Windows for PowerShell.
    pub fn command(&self) -> &OsStr {
        &self.assessment.command
    }

    /// Returns the folder to run the command in.
    pub fn cwd(&self) -> &Path {
        &self.config.places.cwd
    }

    /// Returns the environment variables to give the command: those of this process, without any that look secret.
    pub fn env(&self) -> &[(OsString, OsString)] {
        &self.environment.passed
    }

    /// Returns how long the command may take, or `None` if there is no limit.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Returns whether the caller has asked for the command to stop.
    pub fn is_cancelled(&self) -> bool {
        self.request.is_cancelled()
    }

    /// Runs the command on this machine, in the configured sandbox, and records its changes so that they can be undone.
    ///
    /// # Errors
    /// Fails if the shell is not installed, or if the sandbox or the recording cannot be set up.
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
    /// Returns the result of a command that exited with `code`.
    pub fn exited(code: u8) -> Self {
        Self::ended(Status::Exited(code))
    }

    /// Returns the result of a command that was ended because it ran longer than [`Job::timeout`].
    pub fn timed_out() -> Self {
        Self::ended(Status::TimedOut)
    }

    /// Returns the result of a command that was ended because [`Job::is_cancelled`] became true.
    pub fn cancelled() -> Self {
        Self::ended(Status::Cancelled)
    }

    /// Sets what the command wrote to stdout.
    #[must_use]
    pub fn stdout(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdout = Stream::whole(bytes.into());
        self
    }

    /// Sets what the command wrote to stderr.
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
