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

/// Checks, runs and undoes commands in one workspace. Threads can share one `Guard`.
///
/// It reads the same configuration as the `guard` program and writes to the same history, so `guard log` and
/// `guard rollback` work on the commands that a `Guard` runs.
pub struct Guard {
    pipeline: Pipeline,
}

impl Guard {
    /// Returns a builder whose defaults come from the user's configuration and the current folder.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Returns the policy's verdict on a command, and the changes predicted for it. Nothing runs.
    ///
    /// # Errors
    /// Fails if the request's folder is not an existing folder inside the workspace, or if the command holds a NUL
    /// byte.
    pub fn check(&self, request: impl Into<Request>) -> Result<Assessment> {
        self.pipeline.check(&request.into())
    }

    /// Runs a command if the policy allows it, or if the policy asks and `approver` agrees. Blocks until the command
    /// ends.
    ///
    /// The command gets no stdin, no terminal and no environment variables that look like secrets.
    ///
    /// # Errors
    /// Fails if the request's folder is not an existing folder inside the workspace, if the command holds a NUL byte,
    /// or if guard cannot start or record the command. A command that is refused, fails or times out is not an error:
    /// the [`Report`] says what happened.
    pub fn exec(&self, request: impl Into<Request>, approver: &mut dyn Approver) -> Result<Report> {
        self.pipeline.exec(&request.into(), approver)
    }

    /// Undoes what one command did to files. `id` is the command's [`Report::id`]. Running `guard redo` reverses
    /// the rollback.
    ///
    /// To undo more than one command, or to keep later edits to the same files, use [`undo`](Self::undo).
    ///
    /// # Errors
    /// - Fails if no operation has this id. Nothing is changed.
    /// - Fails with [`ErrorKind::Conflict`] if one of the command's files has been changed since. Nothing is changed.
    /// - Fails with [`ErrorKind::Damaged`] if some changes were not recorded or cannot be restored. The others are
    ///   still undone.
    pub fn rollback(&self, id: &str) -> Result<()> {
        self.undo(Undo::operation(id)).map(drop)
    }

    /// Takes back one command, all of a session, or what an agent did for a prompt. `undo` says which, and how to treat
    /// later changes to the same files.
    ///
    /// # Errors
    /// - Fails if the id in `undo` is unknown. Nothing is changed.
    /// - Fails with [`ErrorKind::Conflict`] if a file has been changed since, and the options in `undo` neither merge
    ///   nor skip that change. Nothing is changed.
    /// - Fails with [`ErrorKind::Damaged`] if some changes were not recorded or cannot be restored. The others are
    ///   still undone.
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

/// The settings for a [`Guard`]. Each setting that you give here overrides the configuration files.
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
    /// Sets the workspace, which is the project folder that guard protects. Commands start in this folder.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.workspace = Some(folder.into());
        self
    }

    /// Sets the folder in which guard keeps its history and the saved files, in place of `GUARD_HOME`.
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.store = Some(folder.into());
        self
    }

    /// Sets the policy's profile, which decides how much runs without approval.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.overrides.profile = Some(profile);
        self
    }

    /// Adds a TOML or JSON file of settings, as `guard --config FILE` does.
    pub fn config_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.overrides.config_file = Some(file.into());
        self
    }

    /// Sets the time limit for requests that have none of their own. Zero means no limit. The default is 30 seconds,
    /// unless the configuration sets another.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Sets how many characters of a command's output a report keeps, for stdout and stderr together. The default is
    /// 10,000, unless the configuration sets another.
    pub fn max_output(mut self, characters: usize) -> Self {
        self.max_output = Some(characters);
        self
    }

    /// Runs commands in the named sandbox: `landlock`, `bwrap`, `docker`, `podman` or `seatbelt`. The configuration's
    /// `[sandbox]` table says which paths they may use, and whether they may use the network.
    pub fn sandbox(mut self, name: impl Into<String>) -> Self {
        self.sandbox = Some(name.into());
        self
    }

    /// Records every command under the session `id`, so that [`Undo::session`] or `guard rollback --session` can undo
    /// them together.
    pub fn session(mut self, id: impl Into<String>) -> Self {
        self.session = Some(id.into());
        self
    }

    /// Sets the [`Backend`] that runs the commands, in place of the built-in one that runs them on this machine.
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.backend = Some(Box::new(backend));
        self
    }

    /// Builds the [`Guard`]. The configuration and this process's environment are read now, and not for each command.
    ///
    /// # Errors
    /// Fails if the configuration is invalid, or if a folder or a setting cannot be used. Also fails if a sandbox is
    /// configured that this system, or a custom [`Backend`], cannot enforce.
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
