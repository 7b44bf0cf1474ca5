//! Aider. It has no hooks and no shell setting, so only `guard run` protects it.

use std::path::Path;

use crate::agents::spec::Agent;
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;

pub static AGENT: Agent = Agent {
    name: "aider",
    aliases: &[],
    title: "Aider",
    program: Some("aider"),
    installed_paths: &[],
    hooks: None,
    shells: Shells::PLAIN,
    state: StateFiles { in_home: &[".aider"], is_in_workspace: is_history, ..StateFiles::NONE },
};

/// Returns whether a path, given relative to the workspace, is in Aider's chat history or its cache of the source
/// code's symbols.
fn is_history(inside: &Path) -> bool {
    let name = inside.iter().next().and_then(|name| name.to_str()?.strip_prefix(".aider."));
    name.is_some_and(|name| {
        matches!(name, "chat.history.md" | "input.history" | "llm.history")
            || name.starts_with("tags.cache.v")
    })
}
