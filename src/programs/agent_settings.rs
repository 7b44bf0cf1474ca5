//! Lists the files in which coding agents keep the settings that load guard's hooks.

/// The files and folders, relative to the home folder, that hold guard's hooks or can switch them off. The policy
/// asks before a command changes any of them.
pub const IN_HOME: &[&str] = &[
    ".claude/settings.json",
    ".claude/guard",
    ".codeium/windsurf/hooks.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".config/opencode/opencode.json",
    ".config/opencode/opencode.jsonc",
    ".config/opencode/plugins/guard.js",
    ".copilot/hooks",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".pi/agent/extensions/guard.js",
    "Documents/Cline/Hooks",
];
