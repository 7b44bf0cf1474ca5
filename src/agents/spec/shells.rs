//! How one agent starts shells.

use std::ffi::OsString;

use crate::programs::shells::Language;

/// What `guard run` and `guard -c` must know to find the model's commands among the shells that an agent starts.
pub struct Shells {
    /// Whether the agent runs commands with bash, whatever the user's own shell is.
    pub always_bash: bool,
    /// The shells that may run the agent's commands on Windows, the likeliest first. This does not apply to a tool
    /// called `powershell`, which always runs PowerShell.
    pub on_windows: &'static [Language],
    /// Finds the model's command inside the script that the agent wraps around it. The script may do other things too,
    /// so the result may be shown in the log, but the policy must not judge by it.
    pub command_in: fn(script: &[u8]) -> Option<Vec<u8>>,
    /// Finds the model's command inside the agent's script, but only if the rest of the script is harmless set-up. The
    /// policy can then judge the command alone.
    pub only_command_in: fn(script: &[u8]) -> Option<Vec<u8>>,
    /// Returns whether the script only collects the user's variables and functions for the agent.
    pub collects_environment: fn(script: &[u8]) -> bool,
    /// Returns whether the script is a helper: one that the agent runs for itself and not for the model, such as a
    /// user's hook or a status line.
    pub is_helper: fn(shell: &[u8], script: &[u8]) -> bool,
    /// A variable that the agent sets when it runs a hook or a status line. `guard -c` applies `is_helper` only if the
    /// variable is set.
    pub helper_variable: Option<&'static str>,
    /// The programs through which the agent runs a command in its sandbox, as in `codex-linux-sandbox … -- bash -c …`.
    pub sandbox_helpers: &'static [&'static str],
    /// The environment variables in which the agent passes its session's id to commands, each with the prefix that
    /// guard puts before the value.
    pub session_variables: &'static [(&'static str, &'static str)],
    /// Arguments that make the agent send its work to a server, which `guard run` cannot see.
    pub server_arguments: &'static [&'static str],
    /// Given the words that start the agent, returns the flag that makes it run commands itself and not in a daemon.
    pub in_process_flag: fn(program: &[OsString]) -> Option<&'static str>,
}

impl Shells {
    /// The description of an agent that passes each command to a shell exactly as the model wrote it.
    pub const PLAIN: Self = Self {
        always_bash: false,
        on_windows: &[Language::PowerShell, Language::Bash, Language::Cmd],
        command_in: |_| None,
        only_command_in: |_| None,
        collects_environment: |_| false,
        is_helper: |_, _| false,
        helper_variable: None,
        sandbox_helpers: &[],
        session_variables: &[],
        server_arguments: &[],
        in_process_flag: |_| None,
    };
}
