//! Devin CLI. It runs Claude Code's hooks, with tool names of its own.

use std::env;

use serde_json::Value;

use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::Fields;
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;

const SHELL_TOOL: &str = "exec";
const PROJECT_VARIABLE: &str = "DEVIN_PROJECT_DIR";

pub static AGENT: Agent = Agent {
    name: "devin",
    aliases: &[],
    title: "Devin CLI",
    program: Some("devin"),
    installed_paths: &[],
    // `can_ask` stays false, since Devin's manual describes no "ask" answer.
    hooks: Some(Hooks {
        tools: Tools {
            shell: &[SHELL_TOOL],
            edit: &["edit", "write", "notebook_edit"],
            read: "read grep glob",
        },
        also_loads: &["claude"],
        is_sender,
        read: |event| Fields {
            roots: env::var_os(PROJECT_VARIABLE).into_iter().map(Into::into).collect(),
            ..Fields::common(event)
        },
        answer,
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles::NONE,
};

/// Returns whether Devin sent the event. `DEVIN_PROJECT_DIR` alone does not show that, since a Claude Code that Devin
/// started inherits it. But Claude Code's events always have a `transcript_path`.
fn is_sender(event: &Value) -> bool {
    event["tool_name"] == SHELL_TOOL
        || (env::var_os(PROJECT_VARIABLE).is_some() && event.get("transcript_path").is_none())
}

/// Puts a reply in Claude Code's form. A refusal also gets the `decision` and `reason` fields that Devin's manual
/// names.
fn answer(reply: &Reply, event: &str) -> Answer {
    let mut answer = Answer::common(reply, event);
    if let (Reply::Deny(reason), Some(json)) = (reply, &mut answer.json) {
        json["decision"] = "block".into();
        json["reason"] = reason.as_str().into();
    }
    answer
}
