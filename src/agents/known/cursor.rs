//! Cursor, the editor and `cursor-agent`. It can load Claude Code's hooks as well as its own.

use serde_json::{Value, json};

use super::Agent;
use crate::agents::hook::Hooks;
use crate::agents::hook::answer::{Answer, Reply};
use crate::agents::hook::event::{Fields, Moment, text};
use crate::agents::hook::tool::Tools;
use crate::agents::init::recipe::{HOOK_SECONDS, Recipe, Site};
use crate::agents::under_guard::{Shells, StateFiles};
use crate::error::Result;

pub static AGENT: Agent = Agent {
    name: "cursor",
    aliases: &[],
    title: "Cursor",
    program: Some("cursor-agent"),
    signs: &[".cursor"],
    // It does not enforce an "ask" from `preToolUse`.
    hooks: Some(Hooks {
        events: &[
            ("beforeSubmitPrompt", Moment::Prompt),
            ("preToolUse", Moment::Before),
            ("postToolUse", Moment::After),
            ("postToolUseFailure", Moment::After),
            ("stop", Moment::Stop),
        ],
        other_after_events: &["afterFileEdit"],
        project_settings: &[".cursor/hooks.json"],
        tools: Tools {
            shell: &["Shell"],
            edit: &["Write", "Edit", "StrReplace", "Delete"],
            read: "Read Grep Glob List Task WebFetch WebSearch ReadLints SemanticSearch TodoWrite",
        },
        recipe,
        also_loads: &["claude"],
        sent: |event| event.get("cursor_version").is_some(),
        read,
        answer,
        hears_at_prompt: false,
        warning_field: None,
        gap: Some("what it types into a running shell is not checked"),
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

fn recipe(site: &Site<'_>) -> Result<Recipe> {
    let entry = |command: &str, moment| json!({"command": command, "timeout": HOOK_SECONDS, "failClosed": moment == Moment::Before});
    Ok(Recipe {
        settings: vec![site.places.home.join(".cursor/hooks.json")],
        hooks: site.hooks(entry),
        retired_events: &["beforeShellExecution"],
        versioned: true,
        ..Recipe::default()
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
        // To Cursor no output is a failure, and `failClosed` blocks on those.
        Reply::Silence => json!({}),
        Reply::Ask(reason) | Reply::Deny(reason) => {
            json!({"permission": "deny", "user_message": reason, "agent_message": reason})
        }
        Reply::Tell(text) => json!({"additional_context": text}),
        Reply::Handled(text) => json!({"continue": false, "user_message": text}),
    })
}
