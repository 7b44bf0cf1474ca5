//! What `guard init` puts in an agent's settings. Each agent's file fills in a [`Recipe`].

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::files::Content;
use super::program;
use crate::agents::Agent;
use crate::agents::hook::event::Moment;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::text::escape::escape;

/// In each file that guard adds, so that it never replaces or removes one of the user's.
pub const SIGNATURE: &str = "Written by `guard init`";
pub const HOOK_SECONDS: u32 = 30;

/// A guard that is missing or was killed must block a tool too, and only status 2 does that.
const OR_BLOCK: &str = " || exit 2";
/// Nothing may block a prompt, or the end of a turn.
const OR_WARN: &str = " || exit 1";

#[derive(Default)]
pub struct Recipe {
    /// The files that the agent may keep its settings in, the one it prefers first.
    pub settings: Vec<PathBuf>,
    pub hooks: Vec<Hook>,
    /// A folder in which the agent loads every file as a hook file or a plugin, the user's own among them.
    pub hook_folder: Option<PathBuf>,
    /// Events that an earlier `guard init` subscribed to.
    pub retired_events: &'static [&'static str],
    /// Whether the settings must state their format's version.
    pub versioned: bool,
    pub shell: Option<Shell>,
    /// Files of guard's own that call the hook, where the settings cannot.
    pub plugins: Vec<(PathBuf, Content)>,
    /// Files that guard can do without, such as slash commands. A user's file of the same name stays.
    pub extras: Vec<(PathBuf, Content)>,
}

/// An entry in the list `hooks.EVENT`.
pub struct Hook {
    pub event: &'static str,
    pub entry: Value,
    pub command: String,
}

/// The setting that makes guard the agent's shell.
pub struct Shell {
    pub key: &'static [&'static str],
    pub value: String,
    /// Files of guard's own that the setting relies on.
    pub files: Vec<(PathBuf, Content)>,
    /// Whether the setting names the shell itself, so that a plain one may be replaced.
    pub names_a_shell: bool,
    /// The switch of the agent's own sandbox, inside which guard cannot reach its store.
    pub sandbox_key: Option<&'static [&'static str]>,
}

/// What a recipe is made from.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub places: &'a Places,
    /// The path of this program.
    pub guard: &'a str,
    /// The agent's name, for `guard hook`.
    pub name: &'static str,
    pub events: &'static [(&'static str, Moment)],
}

impl Site<'_> {
    /// The folder that `variable` names, or else `default` in home.
    pub fn folder(&self, variable: &str, default: &str) -> PathBuf {
        let named = env::var_os(variable).filter(|path| !path.is_empty());
        named.map_or_else(|| self.places.home.join(default), |path| self.places.cwd.join(path))
    }

    /// A hook for each event. `entry` wraps its command in the agent's JSON.
    pub fn hooks(&self, entry: impl Fn(&str, Moment) -> Value) -> Vec<Hook> {
        let hook = |&(event, moment): &(&'static str, Moment)| {
            let on_failure = if moment == Moment::Before { OR_BLOCK } else { OR_WARN };
            let command = format!("{} hook {}{on_failure}", quote(self.guard), self.name);
            Hook { event, entry: entry(&command, moment), command }
        };
        self.events.iter().map(hook).collect()
    }

    /// Hooks in the form that most agents share. `per_second` is the unit of the agent's timeouts.
    pub fn grouped_hooks(&self, per_second: u32) -> Vec<Hook> {
        let timeout = HOOK_SECONDS * per_second;
        self.hooks(
            |command, _| json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}),
        )
    }

    /// A plugin in JavaScript, with guard's path in place of `"GUARD"`.
    pub fn plugin(&self, source: &str) -> Content {
        Content::Text(source.replace("\"GUARD\"", &json!(self.guard).to_string()))
    }
}

impl Recipe {
    pub fn new(agent: &Agent, places: &Places) -> Result<Self> {
        let Some(hooks) = &agent.hooks else { return Ok(Self::default()) };
        let guard = program::lasting_path(places)?;
        (hooks.recipe)(&Site { places, guard: utf8(&guard)?, name: agent.name, events: hooks.events })
    }

    /// The settings file that the agent reads.
    pub fn settings_in_use(&self) -> Option<&PathBuf> {
        self.settings.iter().find(|path| path.symlink_metadata().is_ok()).or(self.settings.last())
    }

    /// Each event that guard's hook may be found under.
    pub fn all_events(&self) -> impl Iterator<Item = &'static str> {
        self.hooks.iter().map(|hook| hook.event).chain(self.retired_events.iter().copied())
    }
}

/// The guard that a hook's command calls, if that is all it does.
pub fn guard_in_hook(command: &str) -> Option<PathBuf> {
    let call = command.strip_suffix(OR_BLOCK).or(command.strip_suffix(OR_WARN)).unwrap_or(command);
    let words = shlex::split(call)?;
    let (program, arguments) = words.split_first()?;
    let is_plain = |word: &String| !word.contains([';', '&', '|']);
    let calls_hook = arguments.iter().any(|word| word == "hook") && arguments.iter().all(is_plain);
    (calls_hook && is_guard(program)).then(|| program.into())
}

/// The guard that a shell setting names, if it does.
pub fn guard_in_shell(value: &str) -> Option<PathBuf> {
    let program = value.strip_suffix(" -c").unwrap_or(value);
    is_guard(program).then(|| program.into())
}

/// The guard that this line of a plugin names, in JavaScript or in sh.
pub fn guard_in_line(line: &str) -> Option<PathBuf> {
    match line.strip_prefix("const guard = ") {
        Some(literal) => serde_json::from_str(literal).ok(),
        None => shlex::split(line.strip_prefix("guard=")?)?.pop().map(Into::into),
    }
}

/// Whether `path` leads to a guard, which need not be this one.
pub fn leads_to_guard(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| is_guard(&real.to_string_lossy()))
}

fn is_guard(program: &str) -> bool {
    let name = Path::new(program).file_name();
    name == Some("guard".as_ref()) || env::current_exe().is_ok_and(|own| own.file_name() == name)
}

pub fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        let message = format!("the path {} is not UTF-8, so JSON settings cannot hold it", escape(path));
        Error::of(ErrorKind::Config, message)
            .with_hint("move it, or use `guard run`, which needs no settings")
    })
}

/// Quotes for any shell. A `$` ends its quotes, since some agents expand `$NAME` anywhere in their settings.
pub fn quote(word: &str) -> String {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+@".contains(&byte)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''").replace('$', "$''"))
}
