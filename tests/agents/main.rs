//! `guard init`, `hook`, `approve`, `run`, `-c` and `doctor`.

#[path = "../common/mod.rs"]
mod common;

mod approve;
mod conversation;
mod dialects;
mod doctor;
mod hook;
mod init;
mod missing;
mod record;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod shell;
mod subagents;
mod tell;
mod windows;

use std::fs;

use common::{Done, Scratch};
use serde_json::{Value, json};

/// Sends the hook an event in `agent`'s format that asks for a verdict on `command` and records nothing.
fn hook(scratch: &Scratch, agent: &str, command: &str) -> Done {
    scratch.guard_with_input(&["hook", agent], event(scratch, agent, command).to_string().as_bytes())
}

fn event(scratch: &Scratch, agent: &str, command: &str) -> Value {
    let (cwd, arguments) = (&scratch.workspace, json!({"command": command}));
    match agent {
        "copilot" => json!({"cwd": cwd, "toolName": "bash", "toolArgs": arguments}),
        "cursor" => json!({"command": command, "cwd": "", "workspace_roots": [cwd]}),
        "gemini" => json!({"cwd": cwd, "tool_name": "run_shell_command", "tool_input": arguments}),
        _ => json!({"session_id": "s", "cwd": cwd, "tool_name": "Bash", "tool_input": arguments}),
    }
}

/// Returns the decision and its reason from the hook's answer, taken from the fields that `agent` reads.
#[track_caller]
fn decision(agent: &str, done: &Done) -> (String, String) {
    let pointers = match agent {
        "claude" | "codex" => {
            ["/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason"]
        }
        "copilot" => ["/permissionDecision", "/permissionDecisionReason"],
        "cursor" => ["/permission", "/agent_message"],
        _ => ["/decision", "/reason"],
    };
    let answer = done.json();
    pointers.map(|pointer| answer.pointer(pointer).and_then(Value::as_str).expect(pointer).to_owned()).into()
}

fn write_in_home(scratch: &Scratch, path: &str, text: &str) {
    let path = scratch.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn write_config(scratch: &Scratch, text: &str) {
    let folder = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    write_in_home(scratch, &format!("{folder}/guard/config.toml"), text);
}
