//! The three ways to run a command through guard: `guard exec`, `guard mcp` and the library.

mod approval;
#[path = "../common/mod.rs"]
mod common;
mod exec;
mod library;
mod mac;
mod mcp;
mod mcp_client;
mod mcp_history;
mod proposals;
mod reports;

/// Returns each change as `kind path`, with paths relative to the workspace.
fn listed(scratch: &common::Scratch, changes: &serde_json::Value) -> Vec<String> {
    let prefix = format!("{}/", scratch.workspace.display());
    let line = |change: &serde_json::Value| {
        format!(
            "{} {}",
            change["kind"].as_str().unwrap(),
            change["path"].as_str().unwrap().replace(&prefix, "")
        )
    };
    let mut lines: Vec<String> = changes.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}
