//! What `guard run` and `guard -c` must know about the agents they serve.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::places::Places;

/// The command as the model wrote it, if `argv` starts a shell on a command. `None` for other programs.
pub fn shell_command(argv: &[OsString]) -> Option<OsString> {
    None
}

/// `script` without the preamble that an agent wraps around the model's command.
pub fn unwrap_script(script: &OsStr) -> OsString {
    script.to_owned()
}

/// The agent session that this process's environment names.
pub fn session_from_env() -> Option<String> {
    None
}

/// The files in which agents keep their conversations, settings, caches and scratch data.
#[derive(Debug, Clone)]
pub struct AgentState {}

impl AgentState {
    pub fn new(places: &Places) -> Self {
        Self {}
    }

    pub fn contains(&self, path: &Path) -> bool {
        false
    }
}
