//! Windsurf's agent, Cascade. Each kind of tool has events of its own, and a hook can answer only with its exit status
//! and stderr.

use serde_json::{Value, json};

use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, BLOCK, Reply};
use crate::agents::spec::fields::{EventKind, Fields, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::agents::system::is_windows;

pub static AGENT: Agent = Agent {
    name: "windsurf",
    aliases: &[],
    title: "Windsurf",
    program: None,
    installed_paths: &[".codeium/windsurf"],
    hooks: Some(Hooks {
        events: &[
            ("pre_user_prompt", EventKind::Prompt),
            ("pre_run_command", EventKind::Before),
            ("pre_write_code", EventKind::Before),
            ("pre_mcp_tool_use", EventKind::Before),
            ("post_run_command", EventKind::After),
            ("post_write_code", EventKind::After),
            ("post_mcp_tool_use", EventKind::After),
            ("post_cascade_response", EventKind::Stop),
        ],
        project_settings: &[".windsurf/hooks.json"],
        tools: Tools { shell: &["run_command"], edit: &["write_code"], read: "read_code" },
        installation: |context| {
            let settings = context.places.home.join(".codeium/windsurf/hooks.json");
            let key = if is_windows() { "powershell" } else { "command" };
            Ok(context.hooks_in(settings, |command, _| json!({key: command})))
        },
        read,
        answer,
        warning_field: None,
        limitation: Some("its hooks cannot pass text to the model, so the model is not told what was undone"),
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles { in_home: &[".codeium"], ..StateFiles::NONE },
};

fn read(event: &Value) -> Fields<'_> {
    let (name, info) = (text(&event["agent_action_name"]), &event["tool_info"]);
    let kind = name.and_then(|name| name.strip_prefix("pre_").or(name.strip_prefix("post_")));
    let is_ours = |name| AGENT.hooks.iter().flat_map(|hooks| hooks.events).any(|(ours, _)| *ours == name);
    Fields {
        name,
        session: text(&event["trajectory_id"]),
        cwd: text(&info["cwd"]),
        // Windsurf starts hooks in the folder that it was opened in.
        roots: std::env::current_dir().into_iter().collect(),
        prompt: text(&info["user_prompt"]),
        prompt_id: text(&event["execution_id"]),
        server: text(&info["mcp_server_name"]),
        tool: text(&info["mcp_tool_name"]).or(kind),
        input: info,
        is_ignored: name.is_some_and(|name| !is_ours(name)),
        ..Fields::common(event)
    }
}

fn answer(reply: &Reply, _event: &str) -> Answer {
    match reply {
        Reply::Silence | Reply::Tell(_) => Answer::default(),
        Reply::Ask(text) | Reply::Deny(text) | Reply::Handled(text) => {
            Answer { json: None, stderr: Some(text.clone()), status: BLOCK }
        }
    }
}
