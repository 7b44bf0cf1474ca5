//! Cursor, the editor and `cursor-agent`. It can load Claude Code's hooks as well as its own.

use serde_json::{Value, json};

use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::{EventKind, Fields, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::installation::{HOOK_SECONDS, Installation, InstallationContext};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::error::Result;

pub static AGENT: Agent = Agent {
    name: "cursor",
    aliases: &[],
    title: "Cursor",
    program: Some("cursor-agent"),
    installed_paths: &[".cursor"],
    // `can_ask` stays false, since Cursor does not enforce an "ask" from `preToolUse`.
    hooks: Some(Hooks {
        events: &[
            ("beforeSubmitPrompt", EventKind::Prompt),
            ("preToolUse", EventKind::Before),
            ("postToolUse", EventKind::After),
            ("postToolUseFailure", EventKind::After),
            ("stop", EventKind::Stop),
        ],
        other_after_events: &["afterFileEdit"],
        project_settings: &[".cursor/hooks.json"],
        tools: Tools {
            shell: &["Shell"],
            edit: &["Write", "Edit", "StrReplace", "Delete"],
            read: "Read Grep Glob List Task WebFetch WebSearch ReadLints SemanticSearch TodoWrite",
        },
        installation,
        also_loads: &["claude"],
        is_sender: |event| event.get("cursor_version").is_some(),
        read,
        answer,
        can_add_context_at_prompt: false,
        warning_field: None,
        limitation: Some("what it types into a running shell is not checked"),
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles {
        in_home: &[".cursor"],
        moved_by: &[("CURSOR_CONFIG_DIR", "")],
        in_xdg: &["cursor-agent"],
        ..StateFiles::NONE
    },
};

fn installation(context: &InstallationContext<'_>) -> Result<Installation> {
    let entry = |command: &str, kind| json!({"command": command, "timeout": HOOK_SECONDS, "failClosed": kind == EventKind::Before});
    let context = InstallationContext { json_answer: Some(answer), ..*context };
    Ok(Installation {
        versioned: true,
        ..context.hooks_in(context.places.home.join(".cursor/hooks.json"), entry)
    })
}

fn read(event: &Value) -> Fields<'_> {
    let common = Fields::common(event);
    Fields {
        session: text(&event["conversation_id"]).or(common.session),
        subagent: text(&event["subagent_id"]),
        prompt_id: text(&event["generation_id"]),
        ..common
    }
}

fn answer(reply: &Reply, event: &str) -> Answer {
    Answer::json(match reply {
        Reply::Silence if event == "beforeSubmitPrompt" => json!({"continue": true}),
        // Cursor treats empty output as a failure, and with `failClosed` a failure blocks the tool.
        Reply::Silence => json!({}),
        Reply::Ask(reason) | Reply::Deny(reason) => {
            json!({"permission": "deny", "user_message": reason, "agent_message": reason})
        }
        Reply::Tell(text) => json!({"additional_context": text}),
        Reply::Handled(text) => json!({"continue": false, "user_message": text}),
    })
}
