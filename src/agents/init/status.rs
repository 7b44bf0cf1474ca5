//! Finds out whether an agent's settings connect it to guard, and what is wrong with them.

use std::path::PathBuf;

use super::installation::installation_for;
use crate::agents::settings::commands::{guard_in_hook, guard_in_line, guard_in_shell};
use crate::agents::settings::files::Content;
use crate::agents::settings::json::Settings;
use crate::agents::spec::Agent;
use crate::agents::spec::inspection::AgentSettings;
use crate::disk::places::Places;
use crate::error::Result;
use crate::programs::search::on_path;
use crate::text::escape::escape;

/// Which parts of guard one agent is set up to use in the current folder, and what is wrong with that set-up.
#[derive(Debug, Default)]
pub struct Status {
    /// Whether any hook calls guard.
    pub hook: bool,
    /// Whether the hooks send every event that recording needs, for every tool.
    pub records: bool,
    /// Whether guard is the agent's shell.
    pub shell: bool,
    /// The guard programs that the settings call.
    pub guards: Vec<PathBuf>,
    /// Each reason why the set-up cannot work.
    pub faults: Vec<String>,
    /// Why the agent will skip guard's hooks, and what the user can do about that.
    pub skips_hook: Option<&'static str>,
}

impl Status {
    /// Reads the agent's settings and plugins, and compares them with what `guard init` would write.
    pub fn of(agent: &Agent, places: &Places) -> Result<Self> {
        let installation = installation_for(agent, places)?;
        let mut status = Self { records: true, ..Self::default() };
        let mut guards: Vec<PathBuf> = Vec::new();
        for (path, wanted) in &installation.plugins {
            let found = Content::read(path)?;
            guards.extend(lines(&found).find_map(guard_in_line));
            let is_code = |line: &&str| guard_in_line(line).is_none();
            status.records &= lines(&found).filter(is_code).eq(lines(wanted).filter(is_code));
        }
        status.hook = !guards.is_empty();
        if let Some((path, hooks)) = installation.settings_in_use().zip(agent.hooks.as_ref()) {
            let settings = Settings::read(path)?;
            guards.extend(settings.guard_hooks().iter().filter_map(|command| guard_in_hook(command)));
            for hook in &installation.hooks {
                status.records &= settings.calls_guard_for_every_tool(hook.event)?;
            }
            let has_hook = !guards.is_empty();
            let shell =
                installation.shell.as_ref().map(|shell| settings.string(shell.key)).transpose()?.flatten();
            let shell = shell.as_deref().filter(|value| guard_in_shell(value).is_some());
            if let Some((value, setting)) = shell.zip(installation.shell.as_ref()) {
                guards.extend(guard_in_shell(value));
                // The shell setting may name a script that guard wrote, which in turn holds guard's path.
                for (path, _) in &setting.files {
                    guards.extend(lines(&Content::read(path)?).find_map(guard_in_line));
                }
            }
            let findings =
                (hooks.inspect)(&AgentSettings { path, settings: &settings, has_hook, shell, places });
            status.hook = has_hook || findings.has_plugin;
            status.records |= findings.has_plugin;
            status.shell = shell.is_some();
            status.faults = findings.faults;
            status.skips_hook = findings.skips_hook;
        }
        status.records &= status.hook;
        guards.sort();
        guards.dedup();
        for missing in guards.iter().filter(|guard| !guard.is_file() && on_path(guard).is_none()) {
            status.faults.push(format!("it calls {}, which is not there", escape(missing)));
        }
        Ok(Self { guards, ..status })
    }

    /// Returns whether some hooks call guard, but not all that `guard init` would set up.
    pub fn is_incomplete(&self) -> bool {
        self.hook && !self.records
    }
}

fn lines(content: &Content) -> std::str::Lines<'_> {
    content.text().unwrap_or_default().lines()
}

/// Returns whether the agent seems to be installed: its program is on PATH, or one of its folders exists.
pub fn is_installed(agent: &Agent, places: &Places) -> bool {
    agent.program.and_then(on_path).is_some()
        || agent.installed_paths.iter().any(|path| places.home.join(path).exists())
}
