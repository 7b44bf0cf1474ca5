//! The public library, for programs that embed guard.

mod undo;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use self::undo::{Undo, Undone};
use crate::agents::under_guard::session_from_env;
use crate::capture::snapshot::{self, CommandIntent};
use crate::config::{Config, Overrides, Profile};
use crate::disk::places::resolve;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::pipeline::approver::Approver;
use crate::pipeline::assessment::Assessment;
use crate::pipeline::backend::Backend;
use crate::pipeline::report::Report;
use crate::pipeline::request::Request;
use crate::pipeline::stages::{Pipeline, StdioMode};
use crate::store::Store;
use crate::undo::perform_after_unfinished;

/// Checks, runs and undoes commands in one workspace. Threads may share one.
///
/// It reads the same configuration and writes the same journal as the `guard` program.
pub struct Guard {
    pipeline: Pipeline,
}

impl Guard {
    /// Starts from the user's configuration and the current folder.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The verdict on a command, and its predicted changes. Nothing runs.
    ///
    /// # Errors
    /// If the request's folder is outside the workspace, or its command holds a NUL byte.
    pub fn check(&self, request: impl Into<Request>) -> Result<Assessment> {
        self.pipeline.check(&request.into())
    }

    /// Runs a command if policy allows it, or if policy asks and `approver` agrees. Blocks until it ends.
    ///
    /// The command gets no stdin, no terminal and no secret-looking variables.
    ///
    /// # Errors
    /// Only if guard itself fails. A command that is refused, fails or times out is a [`Report`].
    pub fn exec(&self, request: impl Into<Request>, approver: &mut dyn Approver) -> Result<Report> {
        self.pipeline.exec(&request.into(), approver)
    }

    /// Undoes what the operation [`Report::id`] did to files. `guard redo` reverses that.
    ///
    /// # Errors
    /// If there is no such operation, or one of its files has been changed since. Nothing is changed then.
    /// Also if something cannot come back, or was not recorded; the rest is undone all the same.
    pub fn rollback(&self, id: &str) -> Result<()> {
        self.undo(Undo::operation(id)).map(drop)
    }

    /// As [`rollback`](Self::rollback), for a whole session too, and with ways to keep later changes.
    ///
    /// # Errors
    /// As for `rollback`.
    pub fn undo(&self, undo: Undo) -> Result<Undone> {
        let config = &self.pipeline.config;
        let (store, places) = (Store::open(config)?, &config.places);
        snapshot::flush_open_calls(places, CommandIntent::RollsBack, || Ok(config.clone()))?;
        let outcome = perform_after_unfinished(&store, config, &undo.into_request(places), &mut ())?;
        Ok(Undone::of(outcome.into_result(places)?, places))
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("workspace", &self.pipeline.config.places.workspace)
            .finish_non_exhaustive()
    }
}

/// Settings for a [`Guard`]. Each outranks the configuration files.
#[derive(Default)]
#[must_use]
pub struct Builder {
    overrides: Overrides,
    workspace: Option<PathBuf>,
    store: Option<PathBuf>,
    timeout: Option<Duration>,
    max_output: Option<usize>,
    sandbox: Option<String>,
    session: Option<String>,
    backend: Option<Box<dyn Backend>>,
}

impl Builder {
    /// The workspace, where commands start too.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.workspace = Some(folder.into());
        self
    }

    /// The folder for the journal and the trash, in place of `GUARD_HOME`.
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.store = Some(folder.into());
        self
    }

    /// How much runs without asking.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.overrides.profile = Some(profile);
        self
    }

    /// One more TOML or JSON file of settings, as for `--config`.
    pub fn config_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.overrides.config_file = Some(file.into());
        self
    }

    /// The time limit of a request that names none: 30 seconds, unless configured. Zero means none.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// How many characters of output a report keeps: 10,000, unless configured.
    pub fn max_output(mut self, characters: usize) -> Self {
        self.max_output = Some(characters);
        self
    }

    /// Confines commands, as `--sandbox NAME` does. What they may reach comes from the configuration.
    pub fn sandbox(mut self, name: impl Into<String>) -> Self {
        self.sandbox = Some(name.into());
        self
    }

    /// Files every operation under this session, for `guard rollback --session`.
    pub fn session(mut self, id: impl Into<String>) -> Self {
        self.session = Some(id.into());
        self
    }

    /// Replaces what runs the commands.
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.backend = Some(Box::new(backend));
        self
    }

    /// Reads the configuration and this process's environment, once.
    ///
    /// # Errors
    /// If a folder or a setting cannot be used, or the sandbox cannot be enforced.
    pub fn build(self) -> Result<Guard> {
        let mut config = Config::load(&self.overrides, self.workspace.as_deref())?;
        if self.workspace.is_some() {
            config.places.workspace.clone_from(&config.places.cwd);
        }
        if let Some(store) = self.store {
            config.places.store = resolve(&std::path::absolute(store).context(|| "cannot use the store")?);
        }
        config.command_timeout = self.timeout.unwrap_or(config.command_timeout);
        config.max_output_length = self.max_output.unwrap_or(config.max_output_length);
        config.sandbox.backend = self.sandbox.or(config.sandbox.backend);
        let mut pipeline = Pipeline::new(config, StdioMode::Detached, session_from_env())?;
        pipeline.session = self.session.map(Into::into).or(pipeline.session);
        pipeline.backend = self.backend.unwrap_or(pipeline.backend);
        if pipeline.sandbox.is_some() && !pipeline.backend.is_local() {
            return Err(Error::of(
                ErrorKind::Config,
                "a sandbox is configured, but this back end runs commands outside it",
            )
            .with_hint("drop the sandbox, or have the back end call `Job::run_locally`"));
        }
        Ok(Guard { pipeline })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
