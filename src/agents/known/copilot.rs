//! GitHub Copilot CLI. Its events do not include their names, so guard tells them apart by their fields.

use std::env;
use std::path::Path;

use serde_json::{Value, json};

use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::{EventKind, Fields, number_after, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::installation::{HOOK_SECONDS, Installation, InstallationContext, path_from_env};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::agents::system::is_windows;
use crate::agents::wrappers::contains;
use crate::disk::git::small_file;
use crate::programs::shells::Language;

pub static AGENT: Agent = Agent {
    name: "copilot",
    aliases: &[],
    title: "Copilot CLI",
    program: Some("copilot"),
    installed_paths: &[".copilot/config.json"],
    hooks: Some(Hooks {
        events: EVENTS,
        project_settings: &[".github/hooks"],
        tools: Tools {
            shell: &["bash", "powershell"],
            edit: &["edit", "create", "apply_patch"],
            read: "view grep glob rg web_fetch web_search skill task sql session_store_sql read_agent list_agents \
                write_agent list_bash read_bash stop_bash list_powershell read_powershell stop_powershell \
                ask_user report_intent update_todo fetch_copilot_cli_documentation",
        },
        installation: |context| {
            Ok(installation_in(&path_from_env(context.places, "COPILOT_HOME", ".copilot"), context))
        },
        read,
        answer,
        can_ask: true,
        warning_field: None,
        // The user may have pointed `BASH_ENV` at a file that hands each command to guard.
        shell_is_guard: |_| {
            let start_up = env::var_os("BASH_ENV").and_then(|file| small_file(file.as_ref()));
            start_up.is_some_and(|text| contains(&text, "exec guard -c"))
        },
        ..Hooks::COMMON
    }),
    shells: Shells {
        always_bash: true,
        on_windows: &[Language::Bash],
        collects_environment: |script| {
            script.trim_ascii_start().starts_with(b"printf %s '__copilot_login_env_snapshot_")
        },
        // Copilot CLI never gives the model's commands to `sh`.
        is_helper: |shell, _| shell == b"sh",
        session_variables: &[("COPILOT_AGENT_SESSION_ID", "")],
        ..Shells::PLAIN
    },
    state: StateFiles {
        in_home: &[".copilot", "Library/Caches/copilot"],
        moved_by: &[("COPILOT_HOME", "")],
        in_xdg: &["copilot", ".copilot", "Microsoft/DeveloperTools"],
        ..StateFiles::NONE
    },
};

const EVENTS: &[(&str, EventKind)] = &[
    ("userPromptSubmitted", EventKind::Prompt),
    ("preToolUse", EventKind::Before),
    ("postToolUse", EventKind::After),
    ("postToolUseFailure", EventKind::After),
    ("agentStop", EventKind::Stop),
];

/// Returns the installation for `hooks/guard.json` in Copilot CLI's settings folder `folder`. VS Code reads that file
/// too.
pub(super) fn installation_in(folder: &Path, context: &InstallationContext<'_>) -> Installation {
    let context =
        InstallationContext { name: AGENT.name, events: EVENTS, json_answer: Some(answer), ..*context };
    let shell = if is_windows() { "powershell" } else { "bash" };
    let entry = |command: &str, _| json!({"type": "command", shell: command, "timeoutSec": HOOK_SECONDS});
    Installation {
        hook_folder: Some(folder.join("hooks")),
        versioned: true,
        ..context.hooks_in(folder.join("hooks/guard.json"), entry)
    }
}

fn read(event: &Value) -> Fields<'_> {
    let common = Fields::common(event);
    if common.name.is_some() || event.get("tool_name").is_some() {
        return common;
    }
    let has = |field| event.get(field).is_some();
    let kind = if has("toolResult") || (has("toolName") && has("error")) {
        Some(EventKind::After)
    } else if has("toolName") {
        Some(EventKind::Before)
    } else if has("prompt") {
        Some(EventKind::Prompt)
    } else {
        has("stopReason").then_some(EventKind::Stop)
    };
    let output = &event["toolResult"]["textResultForLlm"];
    let exit_code = number_after(output, "with exit code ");
    Fields {
        kind,
        prompt_id: None,
        parent_session: text(&event["parentAgentId"]),
        input: &event["toolArgs"],
        exit_code,
        // The result of a command that is still running holds a `shellId`, but no exit code.
        in_background: exit_code.is_none() && text(output).is_some_and(|output| output.contains("shellId")),
        failed: has("error") || text(&event["toolResult"]["resultType"]).is_some_and(|it| it != "success"),
        ..common
    }
}

fn answer(reply: &Reply, _event: &str) -> Answer {
    Answer::json(match reply {
        Reply::Silence => return Answer::default(),
        Reply::Ask(reason) => json!({"permissionDecision": "ask", "permissionDecisionReason": reason}),
        Reply::Deny(reason) => json!({"permissionDecision": "deny", "permissionDecisionReason": reason}),
        Reply::Tell(text) => json!({"additionalContext": text}),
        Reply::Handled(text) => json!({"handled": true, "responseContent": text}),
    })
}
