//! Gemini CLI. Its events carry no call id, and its timeouts are in milliseconds.

use serde_json::{Value, json};

use super::Agent;
use crate::agents::hook::Hooks;
use crate::agents::hook::answer::{Answer, Reply};
use crate::agents::hook::event::{Fields, Moment, number_after};
use crate::agents::hook::tool::Tools;
use crate::agents::init::files::Content;
use crate::agents::init::recipe::{Recipe, SIGNATURE, Site, leads_to_guard};
use crate::agents::init::status::{Found, Status};
use crate::agents::under_guard::tokens::{self, Token};
use crate::agents::under_guard::{Shells, StateFiles};
use crate::error::Result;
use crate::programs::search::on_path;

const PROJECT_SETTINGS: &[&str] = &[".gemini/settings.json"];

pub static AGENT: Agent = Agent {
    name: "gemini",
    aliases: &[],
    title: "Gemini CLI",
    program: Some("gemini"),
    signs: &[".gemini"],
    // It cannot ask: with nobody there, it would hang.
    hooks: Some(Hooks {
        events: &[
            ("BeforeAgent", Moment::Prompt),
            ("BeforeTool", Moment::Before),
            ("AfterTool", Moment::After),
            ("AfterAgent", Moment::Stop),
        ],
        project_settings: PROJECT_SETTINGS,
        tools: Tools {
            shell: &["run_shell_command"],
            edit: &["replace", "write_file"],
            read: "read_file read_many_files list_directory glob grep_search search_file_content web_fetch \
                google_web_search write_todos update_topic ask_user enter_plan_mode exit_plan_mode invoke_agent \
                activate_skill list_background_processes read_background_output",
        },
        recipe,
        read,
        answer,
        undo: Some("/guard:undo"),
        // The user may have put a link to guard first on PATH.
        shell_is_guard: |_| on_path("bash").is_some_and(|bash| leads_to_guard(&bash)),
        inspect,
        ..Hooks::COMMON
    }),
    shells: Shells {
        always_bash: true,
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

fn recipe(site: &Site<'_>) -> Result<Recipe> {
    let folder = site.folder("GEMINI_CLI_HOME", "").join(".gemini");
    // Each expands to a prompt that the hook answers before the model is called.
    let command = |verb: &str, description: &str| {
        let text = format!(
            "# {SIGNATURE}.\ndescription = \"{description}\"\nprompt = \"guard {verb} {{{{args}}}}\"\n"
        );
        (folder.join(format!("commands/guard/{verb}.toml")), Content::Text(text))
    };
    Ok(Recipe {
        settings: vec![folder.join("settings.json")],
        hooks: site.grouped_hooks(1000),
        extras: vec![
            command("undo", "Take back what the last prompt did to files, or the turn with this id"),
            command("redo", "Bring back what was last undone"),
        ],
        ..Recipe::default()
    })
}

fn inspect(found: &Found<'_>, status: &mut Status) {
    if !status.hook {
        return;
    }
    if found.flag_in_force(PROJECT_SETTINGS, &["hooksConfig", "enabled"]) == Some(false) {
        status.skips_hook = Some("`hooksConfig.enabled` is false in its settings, or in this project's");
    } else if found.settings.lists_guard(&["hooksConfig", "disabled"]) {
        status.skips_hook =
            Some("`hooksConfig.disabled` lists guard's hook: type /hooks enable-all in Gemini CLI");
    }
}

fn read(event: &Value) -> Fields<'_> {
    // It states only a status that is not 0, which cannot be told from a command that was cancelled.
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

/// Gemini CLI turns some options off, then runs the command in a subshell that lists its jobs.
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
