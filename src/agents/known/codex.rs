//! Codex CLI. It runs a hook only once the user has trusted it, and likes to work through a server.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Agent;
use crate::agents::hook::Hooks;
use crate::agents::hook::event::Moment;
use crate::agents::hook::tool::Tools;
use crate::agents::init::recipe::Recipe;
use crate::agents::init::status::{Found, Status};
use crate::agents::under_guard::tokens::{self, contains, last_script};
use crate::agents::under_guard::{Shells, StateFiles};

const TRUST: &str = "Codex skips a new or changed hook until you trust it: start Codex, or type /hooks in it";

pub static AGENT: Agent = Agent {
    name: "codex",
    aliases: &[],
    title: "Codex",
    program: Some("codex"),
    signs: &[".codex"],
    // It cannot ask: with nobody there, it would run the command.
    hooks: Some(Hooks {
        events: &[
            ("UserPromptSubmit", Moment::Prompt),
            ("PreToolUse", Moment::Before),
            ("PostToolUse", Moment::After),
            ("Stop", Moment::Stop),
        ],
        project_settings: &[".codex/hooks.json"],
        tools: Tools {
            shell: &["Bash", "shell", "exec_command", "shell_command"],
            edit: &["apply_patch"],
            read: "view_image update_plan web_search tool_search request_user_input spawn_agent send_input \
                wait_agent close_agent list_agent_models list_mcp_resources read_mcp_resource",
        },
        recipe: |site| {
            let settings = vec![site.folder("CODEX_HOME", ".codex").join("hooks.json")];
            Ok(Recipe { settings, hooks: site.grouped_hooks(1), ..Recipe::default() })
        },
        inspect,
        after_a_change: Some(TRUST),
        gap: Some("what it types into a running shell (write_stdin) reaches no hook, so is not checked"),
        ..Hooks::COMMON
    }),
    shells: Shells {
        command_in,
        is_probe,
        sandbox_helpers: &["codex-linux-sandbox", "sandbox-exec"],
        session_variables: &[("CODEX_SESSION_ID", ""), ("CODEX_THREAD_ID", "")],
        server_words: &["--remote"],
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

fn inspect(found: &Found<'_>, status: &mut Status) {
    let events: &[&str] = match status.records {
        true => &["user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"],
        false => &["pre_tool_use"],
    };
    if status.hook && !trusts(found.path, events) {
        status.skips_hook = Some(TRUST);
    }
}

/// Codex notes each hook that the user has trusted in config.toml, under the file's name and the event.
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

/// It hands its work to a background server, which may have been started outside guard. Versions without
/// the server refuse the flag.
fn in_process_flag(program: &[OsString]) -> Option<&'static str> {
    const FLAG: &str = "--no-daemon";
    let (program, arguments) = program.split_first()?;
    let help = Command::new(program).args(arguments).arg("--help").stdin(Stdio::null()).output().ok()?;
    contains(&help.stdout, FLAG).then_some(FLAG)
}

fn is_probe(script: &[u8]) -> bool {
    let takes_snapshot = contains(script, "# Snapshot file'\n") && contains(script, "__codex_snapshot_");
    let tries_snapshot = script.trim_ascii_start().starts_with(b"set -e; . ")
        && contains(script, "/shell_snapshots/")
        && !script.contains(&b'\n');
    takes_snapshot || tries_snapshot
}

/// Codex restores its snapshot, then ends with `exec SHELL -c 'COMMAND'`.
fn command_in(script: &[u8]) -> Option<Vec<u8>> {
    let restores = script.starts_with(b"__CODEX_SNAPSHOT_")
        || script.starts_with(b"if . '") && contains(script, "/shell_snapshots/");
    last_script(&tokens::split(restores.then_some(script)?)?)
}
