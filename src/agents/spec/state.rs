//! Describes which files hold an agent's own state, as opposed to its user's work.

use std::path::Path;

/// Where one agent keeps its conversations, settings, caches and scratch data.
pub struct StateFiles {
    /// The agent's paths, relative to the home folder.
    pub in_home: &'static [&'static str],
    /// Environment variables that move the agent's state to another folder, each with the state's path inside that
    /// folder.
    pub moved_by: &'static [(&'static str, &'static str)],
    /// The agent's paths, relative to each of the XDG config, cache, data and state folders.
    pub in_xdg: &'static [&'static str],
    /// The agent's own environment variables that name a temp folder.
    pub temp_variables: &'static [&'static str],
    /// Returns whether a name in the home folder is the agent's. It covers names that vary, such as those of backups,
    /// which `in_home` cannot list.
    pub is_in_home: fn(&str) -> bool,
    /// Returns whether a name in a temp folder is the agent's. The test must be narrow, since a file such as
    /// `/tmp/claude-notes.md` is the user's.
    pub is_in_temp: fn(&str) -> bool,
    /// Returns whether a path, given relative to the workspace, is the agent's.
    pub is_in_workspace: fn(&Path) -> bool,
}

impl StateFiles {
    pub const NONE: Self = Self {
        in_home: &[],
        moved_by: &[],
        in_xdg: &[],
        temp_variables: &[],
        is_in_home: |_| false,
        is_in_temp: |_| false,
        is_in_workspace: |_| false,
    };
}

/// Returns whether `text` consists of hex digits and dashes, as the random part of a temp file's name does.
pub fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}
