//! Codex CLI. It runs a hook only once the user has trusted that hook, and may run its commands in a daemon.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::agents::spec::Agent;
use crate::agents::spec::fields::Fields;
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::inspection::{AgentSettings, Findings};
use crate::agents::spec::installation::{Installation, InstallationContext, TimeoutUnit, path_from_env};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::agents::system::is_windows;
use crate::agents::wrappers::{contains, last_script};
use crate::error::Result;
use crate::shell::tokens;

const TRUST: &str = "Codex skips a new or changed hook until you trust it: start Codex, or type /hooks in it";

const READ_ONLY_TOOLS: &str = "view_image update_plan web_search tool_search request_user_input sleep spawn_agent \
    send_input send_message followup_task wait_agent interrupt_agent resume_agent close_agent list_agents \
    list_agent_models list_mcp_resources list_mcp_resource_templates read_mcp_resource";

pub static AGENT: Agent = Agent {
    name: "codex",
    aliases: &[],
    title: "Codex",
    program: Some("codex"),
    installed_paths: &[".codex"],
    // `can_ask` stays false, since Codex would answer an "ask" by running the command if no user is present.
    hooks: Some(Hooks {
        project_settings: &[".codex/hooks.json"],
        tools: Tools {
            shell: &["Bash", "shell", "exec_command", "shell_command"],
            edit: &["apply_patch"],
            read: READ_ONLY_TOOLS,
        },
        installation,
        read,
        inspect,
        note_after_init: Some(TRUST),
        limitation: Some(
            "what it types into a running shell (write_stdin) reaches no hook, so is not checked",
        ),
        ..Hooks::COMMON
    }),
    shells: Shells {
        command_in,
        collects_environment,
        sandbox_helpers: &["codex-linux-sandbox", "sandbox-exec"],
        session_variables: &[("CODEX_SESSION_ID", ""), ("CODEX_THREAD_ID", "")],
        server_arguments: &["--remote"],
        in_process_flag,
        ..Shells::PLAIN
    },
    state: StateFiles {
        in_home: &[".codex"],
        moved_by: &[("CODEX_HOME", ""), ("CODEX_SQLITE_HOME", "")],
        is_in_temp: |name| name.starts_with("codex-daemon-") || name.starts_with("codex-bwrap-"),
        ..StateFiles::NONE
    },
};

fn installation(context: &InstallationContext<'_>) -> Result<Installation> {
    let folder = path_from_env(context.places, "CODEX_HOME", ".codex");
    let mut installation = context.grouped_hooks_in(folder.join("hooks.json"), TimeoutUnit::Seconds);
    for hook in installation.hooks.iter_mut().filter(|_| is_windows()) {
        let entry = &mut hook.json["hooks"][0];
        entry["commandWindows"] = hook.command.as_str().into();
        // Codex requires the `command` key too. That command runs if a Codex in WSL shares this settings folder.
        entry["command"] = "guard hook codex".into();
    }
    Ok(installation)
}

fn read(event: &Value) -> Fields<'_> {
    let common = Fields::common(event);
    // A tool's namespace is joined to its name with no separator, as in `collaborationwait_agent`.
    let without_namespace = |tool: &str| READ_ONLY_TOOLS.split_whitespace().find(|name| tool.ends_with(name));
    let built_in = common.tool.filter(|tool| !tool.starts_with("mcp__"));
    Fields {
        tool: built_in.and_then(without_namespace).or(common.tool),
        // `cwd` is the command's `workdir`, but the hook itself starts in the folder that Codex was opened in.
        roots: std::env::current_dir().into_iter().collect(),
        ..common
    }
}

fn inspect(found: &AgentSettings<'_>) -> Findings {
    let events = ["user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"];
    let is_skipped = found.has_hook && !trusts(found.path, &events);
    Findings { skips_hook: is_skipped.then_some(TRUST), ..Findings::default() }
}

/// Returns whether the user has trusted guard's hooks. Codex notes each trusted hook in config.toml, under the
/// file's name and the event.
fn trusts(hooks: &Path, events: &[&str]) -> bool {
    let config = fs::read_to_string(hooks.with_file_name("config.toml")).unwrap_or_default();
    let config: toml::Table = config.parse().unwrap_or_default();
    let Some(states) = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table()) else {
        return false;
    };
    events.iter().all(|event| {
        let prefix = format!("{}:{event}:", hooks.display());
        states.iter().any(|(key, state)| key.starts_with(&prefix) && state.get("trusted_hash").is_some())
    })
}

/// Returns the flag that keeps Codex from handing its work to a daemon, which may have been started outside guard.
/// Versions without the daemon refuse the flag, so it is returned only if `--help` lists it.
fn in_process_flag(program: &[OsString]) -> Option<&'static str> {
    const FLAG: &str = "--no-daemon";
    let (program, arguments) = program.split_first()?;
    let help = Command::new(program).args(arguments).arg("--help").stdin(Stdio::null()).output().ok()?;
    contains(&help.stdout, FLAG).then_some(FLAG)
}

/// Returns whether the script is one with which Codex saves the user's shell environment, or tests the saved copy.
fn collects_environment(script: &[u8]) -> bool {
    let takes_snapshot = contains(script, "# Snapshot file'\n") && contains(script, "__codex_snapshot_");
    let tries_snapshot = script.trim_ascii_start().starts_with(b"set -e; . ")
        && contains(script, "/shell_snapshots/")
        && !script.contains(&b'\n');
    takes_snapshot || tries_snapshot
}

/// Finds the model's command in the script that Codex wraps around it, which restores the saved shell environment and
/// ends with `exec SHELL -c 'COMMAND'`.
fn command_in(script: &[u8]) -> Option<Vec<u8>> {
    let restores = script.starts_with(b"__CODEX_SNAPSHOT_")
        || script.starts_with(b"if . '") && contains(script, "/shell_snapshots/");
    last_script(&tokens::split(restores.then_some(script)?)?)
}
