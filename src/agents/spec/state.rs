//! Which files are one agent's own.

use std::path::Path;

/// Where one agent keeps its conversations, settings, caches and scratch data.
pub struct StateFiles {
    /// The agent's paths, relative to home.
    pub in_home: &'static [&'static str],
    /// Variables that name a folder, each with the path of the agent's state inside that folder.
    pub moved_by: &'static [(&'static str, &'static str)],
    /// Paths under any of the XDG config, cache, data and state folders.
    pub in_xdg: &'static [&'static str],
    /// Variables that name a temp folder.
    pub temp_variables: &'static [&'static str],
    /// Recognises a name in home that varies, and so cannot be listed.
    pub is_in_home: fn(&str) -> bool,
    /// Recognises a name in a temp folder. It must match closely, since `/tmp/claude-notes.md` is a user's.
    pub is_in_temp: fn(&str) -> bool,
    /// Recognises a path that is relative to the top of the workspace.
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

/// Whether `text` looks like the random part of a name.
pub fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}
