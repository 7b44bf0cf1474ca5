//! The input and the result of the checks that are particular to one agent's settings.

use std::path::Path;

use crate::agents::settings::json::Settings;
use crate::disk::places::Places;
use crate::error::OrLog;

/// The user's settings for an agent, and whether they call guard.
pub struct AgentSettings<'a> {
    pub path: &'a Path,
    pub settings: &'a Settings,
    /// Whether any hook in the settings calls guard.
    pub has_hook: bool,
    /// The value of the agent's shell setting, if that names guard.
    pub shell: Option<&'a str>,
    pub places: &'a Places,
}

impl AgentSettings<'_> {
    /// Returns the boolean setting at `key`, as the agent sees it in this workspace. The first of `project_files` that
    /// has the key decides, and otherwise the user's settings do.
    pub fn flag_in_force(&self, project_files: &[&str], key: &[&str]) -> Option<bool> {
        let in_project = |file: &&str| {
            Settings::read(&self.places.workspace.join(file)).or_log("read a project's settings")?.flag(key)
        };
        project_files.iter().find_map(in_project).or_else(|| self.settings.flag(key))
    }
}

/// The result of checking one agent's settings.
#[derive(Default)]
pub struct Findings {
    /// Whether guard's plugin for the agent is enabled. The plugin brings all the hooks, so the settings need none.
    pub has_plugin: bool,
    /// Each reason why the set-up cannot work.
    pub faults: Vec<String>,
    /// Why the agent will skip guard's hooks, and what the user can do about that.
    pub skips_hook: Option<&'static str>,
}
