//! What `guard init` puts in an agent's settings.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::answer::{Answer, Reply};
use super::fields::EventKind;
use crate::agents::settings::commands::{READING_TOOLS, blocking_hook, cannot_run, observing_hook};
use crate::agents::settings::files::Content;
use crate::agents::settings::json::HookEntry;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::text::escape::escape;

/// The text that marks a file as guard's. guard replaces or removes only files that hold it, and so never a file of the
/// user's.
pub const SIGNATURE: &str = "Written by `guard init`";
/// The timeout that guard sets for its hooks in an agent's settings.
pub const HOOK_SECONDS: u32 = 30;

/// The settings and files that connect one agent to guard. An installation only describes them: `init::setup` compares
/// it with the disk and makes the edits.
#[derive(Default)]
pub struct Installation {
    /// The files that the agent may keep its settings in. The file that it prefers comes first.
    pub settings: Vec<PathBuf>,
    pub hooks: Vec<HookEntry>,
    /// A folder in which the agent loads every file as a hook file or a plugin, the user's own among them.
    pub hook_folder: Option<PathBuf>,
    /// Whether the settings file must have a `version` key.
    pub versioned: bool,
    pub shell: Option<ShellSetting>,
    /// The plugins or scripts that call `guard hook`, for an agent that has no hooks in its settings.
    pub plugins: Vec<(PathBuf, Content)>,
    /// Optional files, such as slash commands. If the user has a file of the same name, guard leaves that file alone.
    pub extras: Vec<(PathBuf, Content)>,
}

/// The setting that makes guard the agent's shell.
pub struct ShellSetting {
    pub key: &'static [&'static str],
    pub value: String,
    /// The scripts that guard must write for the setting to work.
    pub files: Vec<(PathBuf, Content)>,
    /// Whether the setting names the shell itself, as opposed to a prefix for it. guard may then replace a plain `bash`
    /// or `zsh`.
    pub names_a_shell: bool,
    /// The key of the setting that turns on the agent's own sandbox. Inside that sandbox, guard cannot reach its store.
    pub sandbox_key: Option<&'static [&'static str]>,
}

/// The unit in which an agent's settings give a hook's timeout.
#[derive(Clone, Copy)]
pub enum TimeoutUnit {
    Seconds,
    Milliseconds,
}

/// The input from which an agent's `Hooks::installation` function builds its [`Installation`].
#[derive(Clone, Copy)]
pub struct InstallationContext<'a> {
    pub places: &'a Places,
    /// The path by which the settings call guard.
    pub guard: &'a str,
    /// The agent's name, for `guard hook`.
    pub name: &'static str,
    pub events: &'static [(&'static str, EventKind)],
    /// The function that formats a refusal as JSON, for an agent that does not show a blocking hook's stderr.
    pub json_answer: Option<fn(&Reply, &str) -> Answer>,
}

impl InstallationContext<'_> {
    /// Returns an installation that adds a hook for each event to the file `settings`. `wrap` turns a hook's command
    /// into the agent's JSON entry.
    pub fn hooks_in(&self, settings: PathBuf, wrap: impl Fn(&str, EventKind) -> Value) -> Installation {
        let message = cannot_run(&format!("delete its hooks from {}", self.places.show_in_full(&settings)));
        let refusal = self.json_answer.and_then(|answer| answer(&Reply::Deny(message.clone()), "").json);
        let refusal = refusal.map(|json| json.to_string());
        let entry = |&(event, kind): &(&'static str, EventKind)| {
            let command = match kind {
                EventKind::Before => blocking_hook(self.guard, self.name, &message, refusal.as_deref()),
                _ => observing_hook(self.guard, self.name),
            };
            HookEntry { event, json: wrap(&command, kind), command }
        };
        Installation {
            hooks: self.events.iter().map(entry).collect(),
            settings: vec![settings],
            ..Installation::default()
        }
    }

    /// Returns an installation that adds a hook for each event to the file `settings`, in Claude Code's form:
    /// `{"hooks": [{"type": "command", "command": …, "timeout": …}]}`.
    pub fn grouped_hooks_in(&self, settings: PathBuf, unit: TimeoutUnit) -> Installation {
        let timeout = match unit {
            TimeoutUnit::Seconds => HOOK_SECONDS,
            TimeoutUnit::Milliseconds => HOOK_SECONDS * 1000,
        };
        self.hooks_in(
            settings,
            |command, _| json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}),
        )
    }

    /// Returns the JavaScript plugin `source` with its three placeholders filled in. `way_out` tells the user how to
    /// take guard out of the agent by hand.
    pub fn plugin(&self, source: &str, way_out: &str) -> Content {
        let text = source
            .replace("READING_TOOLS", READING_TOOLS)
            .replace("\"CANNOT_RUN\"", &json!(cannot_run(way_out)).to_string())
            .replace("\"GUARD\"", &json!(self.guard).to_string());
        Content::Text(text)
    }
}

impl Installation {
    /// Returns the settings file that the agent reads.
    pub fn settings_in_use(&self) -> Option<&PathBuf> {
        first_existing(&self.settings)
    }
}

/// Returns the first of `paths` that exists, or else the last.
pub fn first_existing(paths: &[PathBuf]) -> Option<&PathBuf> {
    paths.iter().find(|path| path.symlink_metadata().is_ok()).or(paths.last())
}

/// Returns the path that the environment variable names, or else `default` in the home folder.
pub fn path_from_env(places: &Places, variable: &str, default: &str) -> PathBuf {
    let named = env::var_os(variable).filter(|path| !path.is_empty());
    named.map_or_else(|| places.home.join(default), |path| places.cwd.join(path))
}

/// Returns `path` as text for a JSON settings file. Fails if it is not UTF-8.
pub fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        let message = format!("the path {} is not UTF-8, so JSON settings cannot hold it", escape(path));
        Error::of(ErrorKind::Config, message)
            .with_hint("move it, or use `guard run`, which needs no settings")
    })
}
