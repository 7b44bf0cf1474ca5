//! The state of one hook process, which the handlers of all kinds of event share.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::event::Event;
use crate::capture::snapshot;
use crate::config::{Config, Overrides};
use crate::disk::git::is_linked_work_tree;
use crate::disk::places::{Places, project_of};
use crate::error::{Error, Result};
use crate::platform::paths;

/// The handling of one event by one `guard hook` process. It collects warnings for the user along the way.
pub struct HookRun<'a> {
    pub event: &'a Event,
    pub overrides: &'a Overrides,
    /// The time at which recording must give up, so that the agent gets its answer before the hook times out.
    pub deadline: Instant,
    /// The warnings that the user will see along with the answer.
    pub warnings: Vec<String>,
}

impl HookRun<'_> {
    /// Warns the user that `error` may have kept the event from being recorded.
    pub fn warn_unrecorded(&mut self, error: &Error) {
        let hint = error.hint().unwrap_or("`guard doctor` checks the set-up");
        self.warnings.push(format!("this step may be missing from the record: {error}\nhint: {hint}"));
    }

    /// Returns the folders that the agent was opened in, with their symlinks resolved.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.event.roots.iter().filter_map(|root| paths::canonicalize(root).ok()).collect()
    }

    /// Loads the configuration under which the event is recorded.
    ///
    /// The workspace is found from the folder that the agent was opened in, so that a `cd` into a subfolder does not
    /// shrink it. If the agent has moved to another repository or to a linked git work tree, that becomes the
    /// workspace. A broken `.guard.toml` is skipped, so that the agent can fix it.
    pub fn recording_config(&self) -> Result<Config> {
        let [cwd, project] =
            [&self.event.cwd, &self.event.project].map(|it| paths::canonicalize(it.as_ref()?).ok());
        let mut config = Config::load_for_recovery(self.overrides, project.as_deref().or(cwd.as_deref()))?;
        let Some(cwd) = cwd else { return Ok(config) };
        let Places { workspace, home, .. } = &config.places;
        let is_own_workspace = |top: &&Path| {
            !top.starts_with(workspace) || is_linked_work_tree(top) || snapshot::is_refused(&config.places)
        };
        if let Some(top) = project_of(&cwd, home).filter(|top| top != workspace).filter(is_own_workspace) {
            config = Config::load_for_recovery(self.overrides, Some(top))?;
        }
        config.places.cwd = cwd;
        Ok(config)
    }
}
