//! Cline, in an editor or a terminal. A hook is a script named after its event, and only its JSON can block.

use serde_json::{Value, json};

use crate::agents::settings::commands::{cannot_run, quote, reading_event_pattern};
use crate::agents::settings::files::Content;
use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::{Fields, Moment, paths_in, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::recipe::{Recipe, RecipeContext, SIGNATURE};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::error::Result;

pub static AGENT: Agent = Agent {
    name: "cline",
    aliases: &[],
    title: "Cline",
    program: Some("cline"),
    installed_paths: &[".cline", "Documents/Cline"],
    hooks: Some(Hooks {
        events: &[
            // In a terminal, these two events may be the only sign of a prompt.
            ("TaskStart", Moment::Prompt),
            ("TaskResume", Moment::Prompt),
            ("UserPromptSubmit", Moment::Prompt),
            ("PreToolUse", Moment::Before),
            ("PostToolUse", Moment::After),
            ("TaskComplete", Moment::Stop),
            ("TaskCancel", Moment::Stop),
        ],
        project_settings: &[".clinerules/hooks", ".cline/hooks"],
        tools: Tools {
            shell: &["run_commands", "execute_command"],
            edit: &["editor", "write_to_file", "replace_in_file", "apply_patch"],
            read: "read_files read_file search_codebase search_files list_files list_code_definition_names \
                fetch_web_content web_fetch web_search skills ask_question ask_followup_question \
                attempt_completion submit_and_exit plan_mode_respond access_mcp_resource spawn_agent",
        },
        recipe,
        read,
        answer,
        // In a terminal, Cline does not wait for the prompt's hook.
        hears_at_prompt: false,
        undo: None,
        warning_field: None,
        after_a_change: Some("in an editor, Cline runs hooks only if they are enabled in its settings"),
        gap: Some("in a terminal it may not pass on a prompt's text, and then the turn has no title"),
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles { in_home: &[".cline"], moved_by: &[("CLINE_DIR", "")], ..StateFiles::NONE },
};

fn recipe(context: &RecipeContext<'_>) -> Result<Recipe> {
    let folder = context.places.home.join("Documents/Cline/Hooks");
    let message = cannot_run(&format!("delete its scripts from {}", context.places.show_in_full(&folder)));
    let refusal = quote(&json!({"cancel": true, "errorMessage": message}).to_string());
    let script = |(event, moment): &(&str, Moment)| {
        let on_failure = match moment {
            // If guard did not start, the event is still on stdin for `grep` to read.
            Moment::Before => {
                format!("{{ answer='{{}}'; grep -Eiq {} || answer={refusal}; }}", reading_event_pattern())
            }
            _ => "answer='{}'".into(),
        };
        let text = format!(
            "#!/bin/sh\n# {SIGNATURE}.\nguard={}\nanswer=$(\"$guard\" hook cline) || [ -n \"$answer\" ] || {on_failure}\n\
             printf '%s\\n' \"$answer\"\n",
            quote(context.guard)
        );
        (folder.join(event), Content::Text(text))
    };
    Ok(Recipe {
        plugins: context.events.iter().map(script).collect(),
        hook_folder: Some(context.places.home.join(".cline/hooks")),
        ..Recipe::default()
    })
}

/// Reads an event. The editor and the terminal name events differently, but give them the same fields.
fn read(event: &Value) -> Fields<'_> {
    let parts = [
        ("taskStart", Moment::Prompt),
        ("taskResume", Moment::Prompt),
        ("userPromptSubmit", Moment::Prompt),
        ("preToolUse", Moment::Before),
        ("postToolUse", Moment::After),
        ("taskComplete", Moment::Stop),
        ("taskCancel", Moment::Stop),
    ];
    let Some((part, moment)) = parts.into_iter().find_map(|(key, moment)| Some((event.get(key)?, moment)))
    else {
        return Fields { is_ignored: event.get("hookName").is_some(), ..Fields::common(event) };
    };
    // Only the terminal sends the call itself. In `parameters`, every value has been turned into a string.
    let call = event.get("tool_call").unwrap_or(&event["tool_result"]);
    let prompt = text(&part["prompt"]).or(text(&part["taskMetadata"]["initialTask"])).map(without_tag);
    let parent = text(&event["parent_agent_id"]);
    Fields {
        moment: Some(moment),
        session: text(&event["sessionContext"]["rootSessionId"]).or(text(&event["taskId"])),
        // The main agent has an `agent_id` too, but no parent.
        subagent: parent.and(text(&event["agent_id"]).or(parent)),
        roots: paths_in(&event["workspaceRoots"]),
        failed: part["success"] == false,
        prompt,
        server: text(&part["parameters"]["server_name"]),
        tool: text(&part["parameters"]["tool_name"]).or(text(&part["toolName"])),
        call_id: text(&call["id"]),
        input: call.get("input").unwrap_or(&part["parameters"]),
        is_ignored: prompt.is_some_and(|prompt| prompt.starts_with("[SYSTEM]")),
        ..Fields::common(event)
    }
}

/// Removes the `<user_input mode="…">` tag that Cline wraps around what the user typed.
fn without_tag(prompt: &str) -> &str {
    let inside = || prompt.strip_prefix("<user_input")?.split_once('>')?.1.strip_suffix("</user_input>");
    inside().unwrap_or(prompt)
}

fn answer(reply: &Reply, _event: &str) -> Answer {
    Answer::json(match reply {
        Reply::Silence => json!({"cancel": false}),
        Reply::Ask(text) | Reply::Deny(text) | Reply::Handled(text) => {
            json!({"cancel": true, "errorMessage": text})
        }
        Reply::Tell(text) => json!({"cancel": false, "contextModification": text}),
    })
}
