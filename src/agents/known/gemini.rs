//! Gemini CLI. Its events carry no call id, and its timeouts are in milliseconds.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agents::settings::commands::leads_to_guard;
use crate::agents::settings::files::Content;
use crate::agents::settings::json::Settings;
use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
use crate::agents::spec::fields::{EventKind, Fields, number_after};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::inspection::{AgentSettings, Findings};
use crate::agents::spec::installation::{
    Installation, InstallationContext, SIGNATURE, TimeoutUnit, path_from_env,
};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::disk::places::resolve;
use crate::error::{OrLog, Result};
use crate::programs::search::on_path;
use crate::programs::shells::Language;
use crate::shell::tokens::{self, Token};

const PROJECT_SETTINGS: &[&str] = &[".gemini/settings.json"];

pub static AGENT: Agent = Agent {
    name: "gemini",
    aliases: &[],
    title: "Gemini CLI",
    program: Some("gemini"),
    installed_paths: &[".gemini"],
    // `can_ask` stays false, since Gemini CLI would hang on an "ask" if no user is present.
    hooks: Some(Hooks {
        events: &[
            ("BeforeAgent", EventKind::Prompt),
            ("BeforeTool", EventKind::Before),
            ("AfterTool", EventKind::After),
            ("AfterAgent", EventKind::Stop),
        ],
        project_settings: PROJECT_SETTINGS,
        tools: Tools {
            shell: &["run_shell_command"],
            edit: &["replace", "write_file"],
            read: "read_file read_many_files list_directory glob grep_search search_file_content web_fetch \
                google_web_search write_todos update_topic ask_user enter_plan_mode exit_plan_mode invoke_agent \
                activate_skill list_background_processes read_background_output",
        },
        installation,
        read,
        answer,
        undo: Some("/guard:undo"),
        // The user may have put a symlink to guard, named `bash`, first on PATH.
        shell_is_guard: |_| on_path("bash").is_some_and(|bash| leads_to_guard(&bash)),
        inspect,
        limitation: Some("it runs no hook in a folder that you do not trust"),
        ..Hooks::COMMON
    }),
    shells: Shells {
        always_bash: true,
        on_windows: &[Language::PowerShell],
        command_in: |script| command_in(script).map(<[u8]>::to_vec),
        only_command_in: |script| command_in(script).map(<[u8]>::to_vec),
        is_helper: |_, script| !script.starts_with(b"shopt -u "),
        session_variables: &[("GEMINI_SESSION_ID", "")],
        ..Shells::PLAIN
    },
    state: StateFiles {
        in_home: &[".gemini"],
        moved_by: &[("GEMINI_CLI_HOME", ".gemini")],
        is_in_temp: |name| name.starts_with("gemini-shell-") || name.starts_with("gemini-client-error-"),
        ..StateFiles::NONE
    },
};

fn installation(context: &InstallationContext<'_>) -> Result<Installation> {
    let folder = path_from_env(context.places, "GEMINI_CLI_HOME", "").join(".gemini");
    // Each slash command expands to a prompt that the hook answers before the model is called.
    let command = |verb: &str, description: &str| {
        let text = format!(
            "# {SIGNATURE}.\ndescription = \"{description}\"\nprompt = \"guard {verb} {{{{args}}}}\"\n"
        );
        (folder.join(format!("commands/guard/{verb}.toml")), Content::Text(text))
    };
    Ok(Installation {
        extras: vec![
            command("undo", "Take back what the last prompt did to files, or the turn with this id"),
            command("redo", "Bring back what was last undone"),
        ],
        ..context.grouped_hooks_in(folder.join("settings.json"), TimeoutUnit::Milliseconds)
    })
}

fn inspect(found: &AgentSettings<'_>) -> Findings {
    let skips_hook = if !found.has_hook {
        None
    } else if found.flag_in_force(PROJECT_SETTINGS, &["hooksConfig", "enabled"]) == Some(false) {
        Some("`hooksConfig.enabled` is false in its settings, or in this project's")
    } else if found.settings.lists_guard(&["hooksConfig", "disabled"]) {
        Some("`hooksConfig.disabled` lists guard's hook: type /hooks enable-all in Gemini CLI")
    } else if distrusts_this_folder(found) {
        Some(
            "Gemini CLI does not trust this folder: trust it with /permissions, or use `guard run -- gemini`",
        )
    } else {
        None
    };
    Findings { skips_hook, ..Findings::default() }
}

/// Returns whether Gemini CLI is configured not to trust the current folder. A folder with no rule does not count,
/// since Gemini CLI asks the user about it before doing anything.
fn distrusts_this_folder(found: &AgentSettings<'_>) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    match (&*variable("GEMINI_RESTRICTED_MODE"), &*variable("GEMINI_CLI_TRUST_WORKSPACE")) {
        ("true", _) | (_, "false") => return true,
        (_, "true") => return false,
        _ if found.settings.flag(&["security", "folderTrust", "enabled"]) == Some(false) => return false,
        _ => {}
    }
    let moved = env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").filter(|path| !path.is_empty());
    let path = moved.map_or_else(|| found.path.with_file_name("trustedFolders.json"), PathBuf::from);
    let Some(rules) = Settings::read(&path).or_log("read the folders that Gemini CLI trusts") else {
        return false;
    };
    let level_here = |rule: String| {
        let level = rules.string(&[&rule]).ok()??;
        let folder = if level == "TRUST_PARENT" { Path::new(&rule).parent()? } else { Path::new(&rule) };
        found.places.cwd.starts_with(resolve(folder)).then_some((rule.len(), level))
    };
    // The rule with the longest path decides.
    rules
        .names(&[])
        .into_iter()
        .filter_map(level_here)
        .max()
        .is_some_and(|(_, level)| level == "DO_NOT_TRUST")
}

fn read(event: &Value) -> Fields<'_> {
    // Gemini CLI states an exit code only if it is not 0. A missing code cannot be read as 0, since the command may
    // have been cancelled.
    let exit_code = number_after(&event["tool_response"]["llmContent"], "\nExit Code: ");
    Fields { exit_code, failed: !event["tool_response"]["error"].is_null(), ..Fields::common(event) }
}

fn answer(reply: &Reply, event: &str) -> Answer {
    match reply {
        Reply::Ask(reason) | Reply::Deny(reason) | Reply::Handled(reason) => {
            Answer::json(json!({"decision": "deny", "reason": reason}))
        }
        _ => Answer::common(reply, event),
    }
}

/// Finds the model's command in the script that Gemini CLI wraps around it. That script turns some options off, and
/// runs the command in a subshell that lists its background jobs on exit.
fn command_in(script: &[u8]) -> Option<&[u8]> {
    let rest = script.strip_prefix(b"shopt -u promptvars nullglob extglob nocaseglob dotglob; ")?;
    let in_subshell = || {
        let rest = rest.strip_prefix(b"_bgpids_file=")?;
        let (file, rest) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
        let [file] = <[Token; 1]>::try_from(tokens::split(file)?).ok()?;
        file.literal().filter(|file| file.ends_with(b"/bgpids.tmp"))?;
        let rest = rest.strip_prefix(b"\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n")?;
        rest.strip_suffix(b"\n)\n__code=$?\nexit $__code")
    };
    Some(in_subshell().unwrap_or(rest))
}
