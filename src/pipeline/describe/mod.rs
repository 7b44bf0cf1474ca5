//! Describes commands and operations in words. The terminal, the hooks and the MCP server share these texts.

pub mod approval;
pub mod changeset;
pub mod history;
pub mod log;
pub mod time;

/// Whether a preview is shortened to fit on a screen, or shows everything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// Long lists are summed up by folder, and a very long command is cut off.
    Short,
    /// Every change is listed, and the command is shown whole.
    Full,
}

impl Length {
    /// Returns `Full` if the user gave `--all`, and otherwise `Short`.
    pub fn from_all_flag(all: bool) -> Self {
        if all { Self::Full } else { Self::Short }
    }
}
