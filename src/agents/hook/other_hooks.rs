//! Finds the user's own hooks that run after a tool, such as a formatter.
//!
//! Such a hook runs at the same time as guard's, so what it writes may appear after guard has finished recording the
//! tool call.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::agents::init::installation::installation_for;
use crate::agents::known::ALL;
use crate::agents::settings::json::Settings;
use crate::agents::spec::Agent;
use crate::agents::spec::fields::EventKind;
use crate::agents::spec::hooks::Hooks;
use crate::agents::spec::installation::SIGNATURE;
use crate::disk::git::small_file;
use crate::disk::places::Places;
use crate::error::OrLog;

/// A search of an agent's settings for a hook, other than guard's, that runs after one tool.
pub struct AfterHookSearch<'a> {
    pub agent: &'static Agent,
    /// The name of the event that follows the tool, such as `PostToolUse`. If that is not known, hooks on any event
    /// that follows a tool count.
    pub event_name: Option<&'a str>,
    pub tool: &'a str,
    /// The folders that the agent was opened in.
    pub roots: &'a [PathBuf],
}

impl AfterHookSearch<'_> {
    /// Returns whether any settings file, script or plugin that the agent loads holds a hook, other than
    /// guard's, that runs after the tool.
    pub fn finds_hook(&self, places: &Places) -> bool {
        let Some(hooks) = &self.agent.hooks else { return false };
        let loaded = ALL.into_iter().filter(|agent| hooks.also_loads.contains(&agent.name));
        let mut files = loaded.chain([self.agent]).flat_map(|agent| self.hook_files(agent, places));
        files.any(|path| self.is_in_file(&path, hooks))
    }

    /// Returns whether the settings file, script or plugin at `path` holds a hook, other than guard's, for the tool.
    fn is_in_file(&self, path: &Path, hooks: &Hooks) -> bool {
        let Some(text) = small_file(path) else { return false };
        let (text, event_names) = (String::from_utf8_lossy(&text), self.event_names(hooks));
        if !path.extension().is_some_and(|extension| extension == "json" || extension == "jsonc") {
            // A script is named after its event, and a plugin names its events in its text.
            let is_named_for = |name: &&str| path.file_stem().is_some_and(|stem| stem == *name);
            return !text.contains(SIGNATURE)
                && (event_names.iter().any(is_named_for)
                    || hooks.other_after_events.iter().any(|name| text.contains(name)));
        }
        let Some(settings) = Settings::parse(path, &text).or_log("parse an agent's settings") else {
            return false;
        };
        // An agent whose edit tools have other names than Claude Code's also accepts `Edit` and `Write` in a matcher.
        let is_renamed_edit = hooks.tools.edit.contains(&self.tool) && !hooks.tools.edit.contains(&"Edit");
        let tool_names: &[&str] = if is_renamed_edit { &[self.tool, "Edit", "Write"] } else { &[self.tool] };
        let mut matchers = event_names.iter().flat_map(|name| settings.matchers_of_other_hooks(name));
        matchers.any(|matcher| tool_names.iter().any(|tool| matches(&matcher, tool)))
    }

    /// Returns the names of the events under which a hook that runs after the tool may be listed.
    fn event_names(&self, hooks: &Hooks) -> Vec<&str> {
        let mut names = hooks.other_after_events.to_vec();
        let after_events = hooks.events.iter().filter(|(_, kind)| *kind == EventKind::After);
        match self.event_name {
            Some(name) => names.push(name),
            None => names.extend(after_events.map(|(name, _)| *name)),
        }
        names
    }

    /// Returns the files in the home folder and in the project that may hold hooks of `agent`.
    fn hook_files(&self, agent: &Agent, places: &Places) -> Vec<PathBuf> {
        let installation =
            installation_for(agent, places).or_log("find an agent's settings").unwrap_or_default();
        let mut paths: Vec<PathBuf> =
            installation.settings.into_iter().chain(installation.hook_folder).collect();
        for root in self.roots.iter().chain([&places.workspace]) {
            paths.extend(
                agent.hooks.iter().flat_map(|hooks| hooks.project_settings).map(|name| root.join(name)),
            );
        }
        paths.sort();
        paths.dedup();
        paths.iter().flat_map(|path| files_at(path)).collect()
    }
}

/// Returns the entries of the folder `path`, or `path` itself if it is not a folder.
fn files_at(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Returns whether a hook's matcher selects the tool. A matcher is a list of names such as `Edit|Write`, or else a
/// regular expression.
fn matches(matcher: &str, tool: &str) -> bool {
    if matches!(matcher, "" | "*") {
        return true;
    }
    if matcher.chars().all(|it| it.is_ascii_alphanumeric() || "_|, ".contains(it)) {
        return matcher.split(['|', ',']).any(|name| name.trim().eq_ignore_ascii_case(tool));
    }
    Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns whether `agent` has another hook after `tool`, when the scratch folder holds `text` at `file`.
    fn finds_hook(agent: &str, event_name: &str, tool: &str, file: &str, text: &str) -> bool {
        let scratch = tempfile::tempdir().unwrap();
        let [home, workspace, path] = ["home", "project", file].map(|name| scratch.path().join(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        let agent = ALL.into_iter().find(|known| known.name == agent).unwrap();
        let search = AfterHookSearch { agent, event_name: Some(event_name), tool, roots: &[] };
        let (store, config_dir) = (home.join("store"), home.join("config"));
        search.finds_hook(&Places { cwd: workspace.clone(), home, workspace, store, config_dir })
    }

    fn grouped(matcher: Value, command: &str) -> String {
        json!({"hooks": {"PostToolUse": [{"matcher": matcher, "hooks": [{"command": command}]}]}}).to_string()
    }

    #[test]
    fn a_hook_counts_if_it_is_not_guards_and_its_matcher_takes_the_tool() {
        for (matcher, command, wanted) in [
            (json!("Edit|Write"), "prettier -w", true),
            (json!("Ed.*"), "prettier -w", true),
            (Value::Null, "prettier -w", true),
            (json!("NotebookEdit"), "prettier -w", false),
            (json!("("), "prettier -w", false),
            (Value::Null, "/bin/guard hook claude || exit 1", false),
        ] {
            let (file, text) = ("project/.claude/settings.local.json", grouped(matcher, command));
            assert_eq!(finds_hook("claude", "PostToolUse", "Edit", file, &text), wanted, "{text}");
        }
    }

    #[test]
    fn finds_a_formatter_in_each_kind_of_file() {
        let formatter = grouped(json!("Edit|Write"), "ruff format");
        let flat = json!({"hooks": {"afterFileEdit": [{"command": "./format.sh"}]}}).to_string();
        for (agent, event_name, tool, file, text) in [
            ("codex", "PostToolUse", "apply_patch", "project/.codex/hooks.json", &*formatter),
            ("cursor", "postToolUse", "Write", "home/.cursor/hooks.json", &flat),
            ("cursor", "postToolUse", "Write", "project/.claude/settings.json", &formatter),
            ("copilot", "postToolUse", "edit", "project/.github/hooks/format.json", &formatter),
            ("cline", "PostToolUse", "editor", "project/.clinerules/hooks/PostToolUse", "#!/bin/sh"),
            ("pi", "PostToolUse", "edit", "project/.pi/extensions/a.ts", "pi.on('tool_result', format)"),
        ] {
            assert!(finds_hook(agent, event_name, tool, file, text), "{agent} {file}");
            assert!(!finds_hook(agent, event_name, tool, "project/other.json", text), "{agent}");
        }
    }
}
