//! Grok Build. It runs the hooks of Claude Code and of Cursor, and sends them events in a form of its own.

use serde_json::{Value, json};

use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::{Fields, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;

pub static AGENT: Agent = Agent {
    name: "grok",
    aliases: &[],
    title: "Grok Build",
    program: Some("grok"),
    installed_paths: &[],
    // `can_ask` stays false, since Grok Build has no "ask" answer. It also ignores the answer to a prompt.
    hooks: Some(Hooks {
        project_settings: &[".grok/hooks"],
        tools: Tools {
            shell: &["run_terminal_command"],
            edit: &["search_replace", "write", "hashline_edit"],
            read: "read_file hashline_read grep hashline_grep list_dir lsp web_search web_fetch todo_write skill \
                ask_user_question search_tool spawn_subagent get_command_or_subagent_output enter_plan_mode \
                get_terminal_command_output kill_command_or_subagent kill_terminal_command exit_plan_mode",
        },
        subagent_tool: Some("spawn_subagent"),
        also_loads: &["claude", "cursor"],
        is_sender: |event| event["hookEventName"].is_string() && event["workspaceRoot"].is_string(),
        read,
        answer,
        can_add_context_at_prompt: false,
        undo: None,
        warning_field: None,
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles { in_home: &[".grok"], moved_by: &[("GROK_HOME", "")], ..StateFiles::NONE },
};

fn read(event: &Value) -> Fields<'_> {
    let common = Fields::common(event);
    Fields {
        // A subagent has a session of its own, and only a subagent's events have a `subagentType`.
        subagent: text(&event["subagentType"]).and(common.session),
        roots: text(&event["workspaceRoot"]).into_iter().map(Into::into).collect(),
        ..common
    }
}

fn answer(reply: &Reply, _event: &str) -> Answer {
    match reply {
        Reply::Ask(reason) | Reply::Deny(reason) => {
            Answer::json(json!({"decision": "deny", "reason": reason}))
        }
        _ => Answer::common(reply, "PostToolUse"),
    }
}
