//! The types that describe one agent. Each file in `known/` fills them in, and the rest of `agents/` reads them.

pub mod answer;
pub mod fields;
pub mod hooks;
pub mod inspection;
pub mod installation;
pub mod shells;
pub mod state;

use self::hooks::Hooks;
use self::shells::Shells;
use self::state::StateFiles;

/// All that guard knows of one coding agent: how its hooks work, how it starts shells, and which files are its
/// own. Every value is a static in `known/`, and two values are equal if their names are.
pub struct Agent {
    /// The agent's name on guard's command line.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The agent's name in messages.
    pub title: &'static str,
    /// The program that starts the agent in a terminal. An agent that is part of an editor has none.
    pub program: Option<&'static str>,
    /// Paths, relative to the home folder, that show that the agent is installed even if its program is not on PATH.
    pub installed_paths: &'static [&'static str],
    pub hooks: Option<Hooks>,
    pub shells: Shells,
    pub state: StateFiles,
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}
