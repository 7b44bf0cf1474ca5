//! Distinguishes the files that hold an agent's own state, such as its conversations, from the user's files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::agents::known::every_agent;
use crate::agents::spec::state::{StateFiles, is_hex};
use crate::disk::places::{Places, below, resolve};

/// The folders, relative to the home folder, that npx writes to when it starts an agent.
const NPX_FOLDERS: [&str; 2] = [".npm/_npx", ".npm/_logs"];

/// Each XDG variable, with its default relative to the home folder.
const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

/// The subfolders of an agent's state folder that hold git work trees. Their files are the user's work.
const CHECKOUTS: [&str; 2] = ["worktrees", "worktree"];

/// The entries of an agent's state folder, such as `~/.claude`, that still count as the agent's when the user opens
/// that folder as the workspace.
const CONVERSATIONS: [&str; 8] = [
    "projects",
    "sessions",
    "session-state",
    "history.jsonl",
    "shell-snapshots",
    "shell_snapshots",
    "logs",
    "tmp",
];

/// The paths that hold agents' own state, which a rollback leaves alone. It covers all agents together, since one
/// agent may start another.
#[derive(Debug, Clone)]
pub struct AgentState {
    folders: Vec<PathBuf>,
    temp_folders: Vec<PathBuf>,
    home: PathBuf,
    workspace: PathBuf,
}

impl AgentState {
    pub fn new(places: &Places) -> Self {
        Self::with_variables(places, |name| std::env::var_os(name))
    }

    fn with_variables(places: &Places, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let named =
            |name: &str| variable(name).filter(|value| !value.is_empty()).map(|value| places.cwd.join(value));
        let mut folders: Vec<PathBuf> = NPX_FOLDERS.iter().map(|name| places.home.join(name)).collect();
        let mut temp_variables = vec!["TMPDIR", "XDG_RUNTIME_DIR"];
        let xdg = XDG_FOLDERS.map(|(name, default)| named(name).unwrap_or_else(|| places.home.join(default)));
        for files in state_of_each_agent() {
            folders.extend(files.in_home.iter().map(|name| places.home.join(name)));
            folders
                .extend(files.moved_by.iter().filter_map(|(name, inside)| Some(named(name)?.join(inside))));
            folders.extend(xdg.iter().flat_map(|base| files.in_xdg.iter().map(|name| base.join(name))));
            temp_variables.extend(files.temp_variables);
        }
        // The folders are resolved, since dotfile managers often make symlinks of them and the paths of changes have no
        // symlinks.
        let mut folders: Vec<PathBuf> = folders.iter().map(|folder| resolve(folder)).collect();
        folders.retain(|folder| folder != &places.home && folder.parent().is_some());
        let temp_folders = temp_variables.into_iter().filter_map(named);
        Self {
            folders,
            temp_folders: temp_folders.chain(["/tmp".into()]).map(|folder| resolve(&folder)).collect(),
            home: places.home.clone(),
            workspace: places.workspace.clone(),
        }
    }

    /// Returns whether `path`, which must have its symlinks resolved, is part of any agent's state.
    pub fn contains(&self, path: &Path) -> bool {
        let in_folder = |folder: &PathBuf| {
            first_name_under(folder, path).is_some_and(|name| {
                let is = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
                match *folder == self.workspace {
                    true => is(&CONVERSATIONS),
                    false => !is(&CHECKOUTS) && !self.is_in_nested_user_folder(folder, path),
                }
            })
        };
        let in_temp = |folder: &PathBuf| {
            first_name_under(folder, path).is_some_and(is_scratch_name)
                && !self.is_in_nested_user_folder(folder, path)
        };
        self.folders.iter().any(in_folder)
            || self.temp_folders.iter().any(in_temp)
            || first_name_under(&self.home, path).is_some_and(is_state_in_home)
            || path.strip_prefix(&self.workspace).is_ok_and(is_state_in_workspace)
    }

    /// Returns whether an agent may have to create the folder `path` on the way to its state, such as `~/.cache` in a
    /// new home folder.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn leads_to(&self, path: &Path) -> bool {
        !path.starts_with(&self.workspace) && self.folders.iter().any(|folder| folder.starts_with(path))
    }

    /// Returns whether `path` is in or above a workspace or a home folder that lies inside the agent's `folder`. An
    /// example is the workspace `~/.claude/skills/mine`, whose files are the user's.
    fn is_in_nested_user_folder(&self, folder: &Path, path: &Path) -> bool {
        [&self.workspace, &self.home].into_iter().any(|own| {
            own != folder && own.starts_with(folder) && (path.starts_with(own) || own.starts_with(path))
        })
    }
}

/// Returns the first component of `path` below `folder`. It is empty for `folder` itself, and `None` for a path
/// outside.
fn first_name_under<'a>(folder: &Path, path: &'a Path) -> Option<&'a [u8]> {
    below(path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes())?
        .split(|byte| *byte == b'/')
        .next()
}

fn state_of_each_agent() -> impl Iterator<Item = &'static StateFiles> {
    every_agent().map(|agent| &agent.state)
}

/// Returns whether a name in a temp folder is one that an agent, or its runtime, creates for itself.
fn is_scratch_name(name: &[u8]) -> bool {
    let Ok(name) = str::from_utf8(name) else { return false };
    // Several agents run on Bun, which unpacks native modules as hidden files.
    let module =
        name.strip_suffix(".node").or(name.strip_suffix(".so")).and_then(|stem| stem.strip_prefix('.'));
    module.is_some_and(|stem| is_hex(stem.strip_prefix("bun-").unwrap_or(stem)))
        || name == "node-compile-cache"
        || state_of_each_agent().any(|files| (files.is_in_temp)(name))
}

fn is_state_in_home(name: &[u8]) -> bool {
    str::from_utf8(name).is_ok_and(|name| state_of_each_agent().any(|files| (files.is_in_home)(name)))
}

fn is_state_in_workspace(inside: &Path) -> bool {
    state_of_each_agent().any(|files| (files.is_in_workspace)(inside))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(home: &str, workspace: &str, variables: &[(&str, &str)]) -> AgentState {
        let places = Places {
            cwd: workspace.into(),
            home: home.into(),
            workspace: workspace.into(),
            store: "/no/store".into(),
            config_dir: "/no/config".into(),
        };
        let variables = [variables, &[("TMPDIR", "/no/tmp")]].concat();
        AgentState::with_variables(&places, |name| {
            variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())
        })
    }

    #[track_caller]
    fn assert_split(state: &AgentState, agents: &[&str], users: &[&str]) {
        agents.iter().for_each(|path| assert!(state.contains(path.as_ref()), "{path} is the agent's"));
        users.iter().for_each(|path| assert!(!state.contains(path.as_ref()), "{path} is the user's"));
    }

    #[test]
    fn tells_an_agents_files_from_its_users() {
        let state = state("/no/h", "/no/h/w", &[("CODEX_HOME", "/no/cx"), ("XDG_DATA_HOME", "/no/data")]);
        let agents = [
            "/no/h/.claude",
            "/no/h/.claude/projects/a.jsonl",
            "/no/h/.claude.json.tmp.19.12cf",
            "/no/h/.cache/copilot/pkg",
            "/no/cx/sessions/a",
            "/no/data/opencode/opencode.db",
            "/no/tmp/claude-de1d-cwd",
            "/no/tmp/claude-1000/a/b",
            "/no/tmp/claude-host-1000/a",
            "/no/data/applications/claude-code-url-handler.desktop",
            "/no/tmp/gemini-shell-FxSQQl/bgpids.tmp",
            "/no/tmp/.69422d935ee3adaa-1.node",
            "/no/h/w/.aider.chat.history.md",
            "/no/h/w/.aider.tags.cache.v4/cache.db",
        ];
        let users = [
            "/no/h",
            "/no/h/.cache",
            "/no/h/.claude-notes",
            "/no/data/applications/mine.desktop",
            "/no/h/.codex/worktrees/a/main.rs",
            "/no/h/w/.claude/settings.json",
            "/no/h/w/.aider.conf.yml",
            "/no/tmp",
            "/no/tmp/claude-notes.md",
        ];
        assert_split(&state, &agents, &users);
        assert!(state.leads_to("/no/h/.cache".as_ref()) && !state.leads_to("/no/h/notes".as_ref()));
    }

    #[test]
    fn a_workspace_or_home_inside_an_agents_folder_stays_the_users() {
        let nested = state("/no/h", "/no/h/.claude/skills/mine", &[]);
        assert_split(
            &nested,
            &["/no/h/.claude/projects/a"],
            &["/no/h/.claude/skills/mine/a", "/no/h/.claude/skills"],
        );
        let itself = state("/no/h", "/no/h/.claude", &[]);
        assert_split(&itself, &["/no/h/.claude/projects/a"], &["/no/h/.claude/CLAUDE.md"]);
        let in_temp = state("/no/tmp/claude-0/h", "/no/tmp/claude-0/w", &[]);
        assert_split(
            &in_temp,
            &["/no/tmp/claude-0/h/.codex/a"],
            &["/no/tmp/claude-0/h/a", "/no/tmp/claude-0/w/a"],
        );
        let in_home = state("/no/h", "/no/h", &[("CODEX_HOME", "/no/h")]);
        assert_split(&in_home, &["/no/h/.claude/a"], &["/no/h/a", "/no/h/tmp/a"]);
    }
}
