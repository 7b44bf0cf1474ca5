//! How one agent starts shells.

use std::ffi::OsString;

use crate::programs::shells::Language;

/// What `guard run` and `guard -c` must know to find the model's commands among the shells that an agent starts.
pub struct Shells {
    /// Whether the agent runs commands with bash, whatever the user's own shell is.
    pub always_bash: bool,
    /// The shells that may run the agent's commands on Windows, the likeliest first. A tool that is named for
    /// PowerShell always runs that.
    pub on_windows: &'static [Language],
    /// Finds the model's command inside the script that the agent wraps around it. The result is for the log.
    pub command_in: fn(script: &[u8]) -> Option<Vec<u8>>,
    /// As `command_in`, but only if the wrapper does nothing else, so that the policy can judge the result alone.
    pub only_command_in: fn(script: &[u8]) -> Option<Vec<u8>>,
    /// Whether the script only collects the user's variables and functions for the agent.
    pub is_probe: fn(script: &[u8]) -> bool,
    /// Whether the script is a helper, which the agent runs for itself: a user's hook, or a status line.
    pub is_helper: fn(shell: &[u8], script: &[u8]) -> bool,
    /// A variable that the agent sets for its helpers, where guard is its shell.
    pub helper_variable: Option<&'static str>,
    /// The agent's programs that confine the command after their `--`.
    pub sandbox_helpers: &'static [&'static str],
    /// Variables that tell a command its session, each with the prefix that guard puts before the value.
    pub session_variables: &'static [(&'static str, &'static str)],
    /// Arguments that make the agent send its work to a server, which `guard run` cannot see.
    pub server_words: &'static [&'static str],
    /// Given the words that start the agent, finds the flag that keeps its work in its own processes.
    pub in_process_flag: fn(program: &[OsString]) -> Option<&'static str>,
}

impl Shells {
    /// The description of an agent that hands each command to a shell as the model wrote it.
    pub const PLAIN: Self = Self {
        always_bash: false,
        on_windows: &[Language::PowerShell, Language::Bash, Language::Cmd],
        command_in: |_| None,
        only_command_in: |_| None,
        is_probe: |_| false,
        is_helper: |_, _| false,
        helper_variable: None,
        sandbox_helpers: &[],
        session_variables: &[],
        server_words: &[],
        in_process_flag: |_| None,
    };
}
