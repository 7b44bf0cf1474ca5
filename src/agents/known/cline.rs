//! Cline, in an editor or a terminal. A hook is a script named after its event, and it can block a tool only by
//! printing JSON, not by its exit status.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};

use crate::agents::settings::commands::{cannot_run, quote, reading_event_pattern};
use crate::agents::settings::files::Content;
use crate::agents::settings::powershell::{self, HAS_ANSWERED};
use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::{EventKind, Fields, paths_in, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::installation::{Installation, InstallationContext, SIGNATURE};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::agents::system::is_windows;
use crate::error::Result;

pub static AGENT: Agent = Agent {
    name: "cline",
    aliases: &[],
    title: "Cline",
    program: Some("cline"),
    installed_paths: &[".cline", "Documents/Cline"],
    hooks: Some(Hooks {
        events: &[
            // When Cline runs in a terminal, `TaskStart` or `TaskResume` may be the only sign of a prompt.
            ("TaskStart", EventKind::Prompt),
            ("TaskResume", EventKind::Prompt),
            ("UserPromptSubmit", EventKind::Prompt),
            ("PreToolUse", EventKind::Before),
            ("PostToolUse", EventKind::After),
            ("TaskComplete", EventKind::Stop),
            ("TaskCancel", EventKind::Stop),
        ],
        project_settings: &[".clinerules/hooks", ".cline/hooks"],
        tools: Tools {
            shell: &["run_commands", "execute_command"],
            edit: &["editor", "write_to_file", "replace_in_file", "apply_patch"],
            read: "read_files read_file search_codebase search_files list_files list_code_definition_names \
                fetch_web_content web_fetch web_search skills ask_question ask_followup_question \
                attempt_completion submit_and_exit plan_mode_respond access_mcp_resource spawn_agent",
        },
        installation,
        read,
        answer,
        // In a terminal, Cline does not wait for the prompt's hook.
        can_add_context_at_prompt: false,
        undo: None,
        warning_field: None,
        note_after_init: Some("in an editor, Cline runs hooks only if they are enabled in its settings"),
        limitation: Some("in a terminal it may not pass on a prompt's text, and then the turn has no title"),
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles { in_home: &[".cline"], moved_by: &[("CLINE_DIR", "")], ..StateFiles::NONE },
};

fn installation(context: &InstallationContext<'_>) -> Result<Installation> {
    let folders = [context.places.home.join("Documents/Cline/Hooks")].into_iter().chain(hooks_in_onedrive());
    Ok(Installation {
        plugins: folders.flat_map(|folder| scripts_in(&folder, context)).collect(),
        hook_folder: Some(context.places.home.join(".cline/hooks")),
        ..Installation::default()
    })
}

/// Returns the hook folder that Cline uses in an editor on Windows, if the user's Documents folder has moved to
/// OneDrive. That folder is then named in the user's language, so every folder in OneDrive is tried.
fn hooks_in_onedrive() -> Option<PathBuf> {
    let folders = fs::read_dir(env::var_os("OneDrive").filter(|_| is_windows())?).ok()?.flatten();
    folders
        .map(|entry| entry.path().join("Cline"))
        .find(|cline| cline.is_dir())
        .map(|cline| cline.join("Hooks"))
}

fn scripts_in(folder: &Path, context: &InstallationContext<'_>) -> Vec<(PathBuf, Content)> {
    let message = cannot_run(&format!("delete its scripts from {}", context.places.show_in_full(folder)));
    let refusal = json!({"cancel": true, "errorMessage": message}).to_string();
    let script = |(event, kind): &(&str, EventKind)| {
        let refusal = (*kind == EventKind::Before).then_some(refusal.as_str());
        match is_windows() {
            true => (folder.join(format!("{event}.ps1")), powershell_script(context.guard, refusal)),
            false => (folder.join(event), sh_script(context.guard, refusal)),
        }
    };
    context.events.iter().map(script).collect()
}

/// Returns a hook script for Unix. If guard cannot run, the script answers with `refusal`, unless that is `None` or the
/// tool only reads.
fn sh_script(guard: &str, refusal: Option<&str>) -> Content {
    // If guard did not start, the event is still on stdin for `grep` to read.
    let on_failure = refusal.map_or("answer='{}'".into(), |refusal| {
        format!(
            "{{ answer='{{}}'; grep -Eiq {} || answer={}; }}",
            quote(&reading_event_pattern()),
            quote(refusal)
        )
    });
    Content::Text(format!(
        "#!/bin/sh\n# {SIGNATURE}.\nguard={}\nanswer=$(\"$guard\" hook cline) || [ -n \"$answer\" ] || {on_failure}\n\
         printf '%s\\n' \"$answer\"\n",
        quote(guard)
    ))
}

/// Returns a hook script for Windows. If guard cannot run, the script answers with `refusal`, unless that is `None` or
/// the tool only reads. The script starts with a byte order mark, so that Windows PowerShell reads it as UTF-8.
fn powershell_script(guard: &str, refusal: Option<&str>) -> Content {
    let on_failure = refusal.map_or("'{}'".into(), |refusal| {
        let only_reads = powershell::event_matches(&reading_event_pattern());
        format!("if ({only_reads}) {{ '{{}}' }} else {{ {} }}", powershell::quote(refusal))
    });
    Content::Text(format!(
        "\u{feff}# {SIGNATURE}.\n$guard = {}\n& $guard hook cline\nif ({HAS_ANSWERED}) {{ exit 0 }}\n{on_failure}\nexit 0\n",
        powershell::quote(guard)
    ))
}

/// Reads an event. Cline names its events differently in an editor and in a terminal, but gives them the same fields.
fn read(event: &Value) -> Fields<'_> {
    let parts = [
        ("taskStart", EventKind::Prompt),
        ("taskResume", EventKind::Prompt),
        ("userPromptSubmit", EventKind::Prompt),
        ("preToolUse", EventKind::Before),
        ("postToolUse", EventKind::After),
        ("taskComplete", EventKind::Stop),
        ("taskCancel", EventKind::Stop),
    ];
    let Some((part, kind)) = parts.into_iter().find_map(|(key, kind)| Some((event.get(key)?, kind))) else {
        return Fields { is_ignored: event.get("hookName").is_some(), ..Fields::common(event) };
    };
    // Only Cline in a terminal sends `tool_call` and `tool_result`. Their `input` is preferred to `parameters`, in
    // which every value has been turned into a string.
    let call = event.get("tool_call").unwrap_or(&event["tool_result"]);
    let prompt = text(&part["prompt"]).or(text(&part["taskMetadata"]["initialTask"])).map(without_tag);
    let parent = text(&event["parent_agent_id"]);
    Fields {
        kind: Some(kind),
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
