//! What `guard run` and `guard -c` must know about the agents they serve.

mod command;
mod launch;
mod state;
mod tokens;

pub use command::{is_guard_hook, is_helper_shell, script_of, shell_command, unwrap_script};
pub use launch::keep_work_in_process;
pub use state::AgentState;

/// The agent session that this process's environment names.
pub fn session_from_env() -> Option<String> {
    // The last is a process id, which is all that OpenCode passes on.
    const SOURCES: [(&str, &str); 6] = [
        ("CLAUDE_CODE_SESSION_ID", ""),
        ("CODEX_SESSION_ID", ""),
        ("CODEX_THREAD_ID", ""),
        ("COPILOT_AGENT_SESSION_ID", ""),
        ("GEMINI_SESSION_ID", ""),
        ("OPENCODE_PID", "opencode-"),
    ];
    SOURCES.iter().find_map(|(variable, prefix)| {
        let id = std::env::var(variable).ok()?;
        let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        (plain && (1..=100).contains(&id.len())).then(|| format!("{prefix}{id}"))
    })
}
