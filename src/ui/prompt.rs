//! Questions on the controlling terminal. An answer never comes from stdin.

use std::ffi::{OsStr, OsString};

use crate::policy::Risk;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    Always,
    Edited(OsString),
    NoTerminal,
}

/// Whether `--yes` or `AGENT_AUTO_CONFIRM=true` answers for the user.
pub fn auto_confirmed(yes_flag: bool) -> bool {
    yes_flag || std::env::var_os("AGENT_AUTO_CONFIRM").is_some_and(|value| value == "true")
}

/// Shows `preview` (on stderr if there is no terminal), and asks y/N; high risk needs CONFIRM.
pub fn confirm(preview: &str, question: &str, risk: Risk) -> Answer {
    Answer::NoTerminal
}

/// As [`confirm`], with edit and always too. `preview(true)` is the unfolded list.
pub fn approve_command(command: &OsStr, preview: &dyn Fn(bool) -> String, risk: Risk) -> Answer {
    Answer::NoTerminal
}
