//! Claude Code. Other agents copy its hook protocol, so [`Hooks::COMMON`] describes that protocol.

use std::env;
use std::path::Path;

use serde_json::Value;

use crate::agents::settings::commands::{guard_in_shell, quote};
use crate::agents::settings::files::Content;
use crate::agents::spec::Agent;
use crate::agents::spec::fields::{EventKind, Fields, number_after, text};
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::inspection::{AgentSettings, Findings};
use crate::agents::spec::installation::{
    Installation, InstallationContext, SIGNATURE, ShellSetting, TimeoutUnit, path_from_env, utf8,
};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::{StateFiles, is_hex};
use crate::agents::system::is_windows;
use crate::agents::wrappers::{contains, file_name, is_one_of, last_script};
use crate::error::Result;
use crate::programs::search::on_path;
use crate::programs::shells::Language;
use crate::shell::tokens::{self, Token};

const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
const PLUGINS: &str = "enabledPlugins";
const PROJECT_SETTINGS: &[&str] = &[".claude/settings.local.json", ".claude/settings.json"];
const SANDBOX: &[&str] = &["sandbox", "enabled"];
/// The most shells that may be nested around a command. Claude Code's sandbox alone adds three.
const MAX_NESTING: usize = 6;
/// How many bytes at the end of a script are searched for `pwd -P >`, with which Claude Code ends the script that it
/// wraps around each command.
const WRAPPER_END_BYTES: usize = 1024;

pub static AGENT: Agent = Agent {
    name: "claude",
    aliases: &["claude-code"],
    title: "Claude Code",
    program: Some("claude"),
    installed_paths: &[".claude"],
    hooks: Some(Hooks {
        events: &[
            ("UserPromptSubmit", EventKind::Prompt),
            ("PreToolUse", EventKind::Before),
            ("PostToolUse", EventKind::After),
            ("PostToolUseFailure", EventKind::After),
            ("Stop", EventKind::Stop),
        ],
        project_settings: PROJECT_SETTINGS,
        tools: Tools {
            shell: &["Bash", "PowerShell", "Monitor"],
            edit: &["Edit", "MultiEdit", "Write", "NotebookEdit"],
            read: "Read Glob Grep LS LSP NotebookRead WebFetch WebSearch ToolSearch Agent Task Workflow Skill \
                ListAgents SendMessage ReportFindings ScheduleWakeup TodoWrite TaskCreate TaskGet TaskList \
                TaskUpdate TaskOutput TaskStop BashOutput KillShell AskUserQuestion EnterPlanMode ExitPlanMode \
                ListMcpResourcesTool ReadMcpResourceTool",
        },
        installation,
        read,
        can_ask: true,
        undo: Some("/guard:undo"),
        // The environment variable is read and not the user's settings file, since a project's settings may override
        // that file.
        shell_is_guard: |_| env::var(SHELL_PREFIX).is_ok_and(|value| guard_in_shell(&value).is_some()),
        inspect,
        // Claude Code sends no event when the user refuses a call, so guard looks for these strings in the transcript.
        // A tool's output cannot forge them, since the transcript escapes the quotes in that output.
        refusal_marks: Some(|id| {
            vec![format!(r#""tool_use_id":"{id}""#), r#""toolDenialBeforeRun":true"#.into()]
        }),
        ..Hooks::COMMON
    }),
    shells: Shells {
        on_windows: &[Language::Bash],
        command_in,
        only_command_in,
        collects_environment,
        // The scripts that Claude Code runs for itself lack the wrapper that it puts around the model's commands.
        is_helper: |shell, script| shell == b"sh" || !contains(script, "pwd -P >"),
        helper_variable: Some("CLAUDE_PROJECT_DIR"),
        session_variables: &[("CLAUDE_CODE_SESSION_ID", "")],
        ..Shells::PLAIN
    },
    state: StateFiles {
        // Claude Code touches `~/.cache/dconf` when it registers its URL scheme. `~/.config/dconf` is not listed, since
        // it holds the user's settings.
        in_home: &[".claude", "Library/Caches/claude-cli-nodejs", ".cache/dconf"],
        moved_by: &[("CLAUDE_CONFIG_DIR", "")],
        in_xdg: &["claude", "claude-cli-nodejs", "anthropic", "applications/claude-code-url-handler.desktop"],
        temp_variables: &["CLAUDE_CODE_TMPDIR"],
        // The lock, the backups and the temporary copies of `.claude.json` add a suffix to its name.
        is_in_home: |name| name == ".claude.json" || name.starts_with(".claude.json."),
        is_in_temp,
        ..StateFiles::NONE
    },
};

fn installation(context: &InstallationContext<'_>) -> Result<Installation> {
    let folder = path_from_env(context.places, "CLAUDE_CONFIG_DIR", ".claude");
    // These files only make the slash commands known to Claude Code. The hook answers the commands before the model is
    // called.
    let command = |verb: &str, description: &str| {
        let text = format!(
            "---\n# {SIGNATURE}.\ndescription: {description}\ndisable-model-invocation: true\n---\n\
             guard's hook did not answer this command. Change nothing, and tell the user to run \
             `guard {verb}` in a terminal, then `guard doctor`.\n"
        );
        (folder.join(format!("commands/guard/{verb}.md")), Content::Text(text))
    };
    let mut installation = context.grouped_hooks_in(folder.join("settings.json"), TimeoutUnit::Seconds);
    installation.extras = vec![
        command("undo", "Take back what the last prompt did to files, or the turn with this id"),
        command("redo", "Bring back what was last undone"),
    ];
    if is_windows() {
        // Without the `shell` key, Claude Code would run the hook in Git Bash if that is installed. The other form of
        // hook, with an `args` list, needs no shell, but could not block a tool when guard is missing.
        installation.hooks.iter_mut().for_each(|hook| hook.json["hooks"][0]["shell"] = "powershell".into());
    } else {
        installation.shell = Some(shell(&folder, context.guard)?);
    }
    Ok(installation)
}

/// Returns the setting that makes Claude Code put guard in front of each command, as its "shell prefix".
///
/// For commands and hooks, Claude Code splits the prefix into a program and ` -c`. For MCP servers it starts the whole
/// string as one program. So guard writes two scripts, called `guard` and `guard -c`, and the prefix is the path of the
/// second.
fn shell(folder: &Path, guard: &str) -> Result<ShellSetting> {
    let (for_commands, launcher) = (folder.join("guard/guard"), folder.join("guard/guard -c"));
    // bash is preferred, since Debian's sh would drop exported functions and oddly named variables. With `-p`, bash
    // reads no start-up file.
    let interpreter = if Path::new("/bin/bash").is_file() { "/bin/bash -p" } else { "/bin/sh" };
    let start_guard = format!(
        r#"#!{interpreter}
# {SIGNATURE}. Claude Code runs its commands and hooks through this file.
guard={}
[ -x "$guard" ] && exec "$guard" "$@"
# guard has gone. Its hooks must still run, since they block commands and say why.
case $SHELL in */bash | */zsh) exec "$SHELL" "$@" ;; esac
exec /bin/sh "$@"
"#,
        quote(guard)
    );
    let script = format!(
        "#!/bin/sh\n# {SIGNATURE}. Claude Code starts its MCP servers through this file.\nexec /bin/sh -c \"exec $1\"\n"
    );
    Ok(ShellSetting {
        key: &["env", SHELL_PREFIX],
        value: utf8(&launcher)?.into(),
        files: vec![(for_commands, Content::Text(start_guard)), (launcher, Content::Text(script))],
        names_a_shell: false,
        sandbox_key: Some(SANDBOX),
    })
}

fn inspect(found: &AgentSettings<'_>) -> Findings {
    let is_on = |name: &str| found.settings.flag(&[PLUGINS, name]) == Some(true);
    let has_plugin =
        found.settings.names(&[PLUGINS]).iter().any(|name| name.starts_with("guard@") && is_on(name));
    let mut findings = Findings { has_plugin, ..Findings::default() };
    if has_plugin && on_path("guard").is_none() {
        findings.skips_hook =
            Some("its guard plugin blocks every tool that may write until `guard` is on PATH");
    }
    if found.shell.is_some_and(|prefix| !Path::new(prefix).is_file()) {
        findings.faults.push("its MCP servers cannot start through this shell prefix".into());
    }
    if found.shell.is_some() && found.settings.flag(SANDBOX) == Some(true) {
        findings.faults.push("guard cannot be the shell inside its own sandbox, which is on".into());
    }
    if (found.has_hook || has_plugin)
        && found.flag_in_force(PROJECT_SETTINGS, &["disableAllHooks"]) == Some(true)
    {
        findings.skips_hook = Some("`disableAllHooks` is on in its settings, or in this project's");
    }
    findings
}

fn read(event: &Value) -> Fields<'_> {
    let mut fields = Fields::common(event);
    // `cwd` follows the model's `cd`, so the project folder comes from the environment.
    let project = env::var("CLAUDE_PROJECT_DIR").ok();
    if project.as_ref().zip(fields.cwd).is_some_and(|(project, cwd)| Path::new(cwd).starts_with(project)) {
        fields.roots.extend(project.map(Into::into));
    }
    fields.unattended = env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|attended| attended == "0");
    // Claude Code also moves a command to the background when the command runs too long, or when the user asks.
    fields.in_background =
        fields.tool == Some("Monitor") || event["tool_response"].get("backgroundTaskId").is_some();
    match fields.name {
        Some("PostToolUse") if !fields.in_background => {
            fields.exit_code = Some(0);
        }
        Some("PostToolUseFailure") => fields.exit_code = number_after(&event["error"], "Exit code "),
        // Claude Code announces the end of background work with a prompt of its own.
        Some("UserPromptSubmit") => {
            fields.is_ignored = fields.prompt.is_some_and(|prompt| prompt.starts_with("<task-notification>"));
        }
        // A plugin's slash commands may arrive as this event. All but guard's own are ignored.
        Some("UserPromptExpansion") => {
            fields.kind = Some(EventKind::Prompt);
            fields.is_ignored = !text(&event["command_name"]).is_some_and(|name| name.starts_with("guard:"));
        }
        _ => {}
    }
    // A `Monitor` call without a command watches a socket, and is ignored.
    fields.is_ignored |= fields.tool == Some("Monitor") && fields.input.get("command").is_none();
    fields
}

/// Returns whether a name in a temp folder is one that Claude Code or its sandbox creates.
fn is_in_temp(name: &str) -> bool {
    match name.strip_prefix("claude-") {
        Some(rest) => {
            rest.strip_prefix("host-").unwrap_or(rest).parse::<u32>().is_ok()
                || rest.strip_suffix("-cwd").is_some_and(is_hex)
                || rest.ends_with(".sock")
        }
        None => {
            matches!(name, "claude" | "cc-socks")
                || name.starts_with("cc-socks-")
                || name.starts_with("cc-daemon-")
                || name.starts_with("srt-mux-")
        }
    }
}

/// Returns whether the script is one with which Claude Code collects the user's variables and functions.
fn collects_environment(script: &[u8]) -> bool {
    let begins = |text: &str| script.trim_ascii_start().starts_with(text.as_bytes());
    let takes_snapshot = (begins("\\builtin echo '--- claude-code-snapshot") || begins("SNAPSHOT_FILE="))
        && contains(script, "/shell-snapshots/snapshot-");
    let reads_variables = begins("{ 'eval' ") && contains(script, "__cc_lib_") && script.ends_with(b"&& env");
    takes_snapshot || reads_variables
}

/// Finds the model's command in the script that Claude Code wraps around it, provided that the rest of the script is
/// harmless set-up.
fn only_command_in(script: &[u8]) -> Option<Vec<u8>> {
    let tokens = tokens::split(might_be_wrapped(script)?)?;
    let (preamble, command) = split_wrapper(&tokens)?;
    only_sets_up(preamble).then(|| command.to_vec())
}

/// Finds the model's command in the script that Claude Code wraps around it. The shell prefix and the sandbox each nest
/// that script in a further `… -c 'SCRIPT'`, so those layers are unwrapped first.
fn command_in(script: &[u8]) -> Option<Vec<u8>> {
    let mut script = might_be_wrapped(script)?.to_vec();
    for _ in 0..MAX_NESTING {
        let tokens = tokens::split(&script)?;
        if let Some((_, command)) = split_wrapper(&tokens) {
            return Some(command.to_vec());
        }
        script = last_script(&tokens)?;
    }
    None
}

/// Returns the script if `pwd -P >` is near its end, as in Claude Code's wrapper. This quick test saves splitting most
/// scripts into tokens.
fn might_be_wrapped(script: &[u8]) -> Option<&[u8]> {
    contains(&script[script.len().saturating_sub(WRAPPER_END_BYTES)..], "pwd -P >").then_some(script)
}

/// Splits `PREAMBLE && eval 'COMMAND' [< /dev/null] && pwd -P >| FILE` into the preamble and the command.
fn split_wrapper(tokens: &[Token]) -> Option<(&[Token], &[u8])> {
    let [rest @ .., and, pwd, physical, Token::Redirect(_), file] = tokens else { return None };
    let file = file.literal()?;
    let name = file_name(file);
    let is_cwd_file = contains(file, "/claude") && (name.ends_with(b"-cwd") || name.starts_with(b"cwd-"));
    let rest = match rest {
        [rest @ .., Token::Redirect(from), null] if from == b"<" && null.is("/dev/null") => rest,
        rest => rest,
    };
    let [preamble @ .., Token::Separator(_), eval, command] = rest else { return None };
    let matches = and.is("&&") && pwd.is("pwd") && physical.is("-P") && is_cwd_file && eval.is("eval");
    matches.then_some((preamble, command.literal()?))
}

/// Returns whether a preamble only loads Claude Code's saved shell environment, and sets options and variables.
fn only_sets_up(preamble: &[Token]) -> bool {
    const HARMLESS: [&str; 9] = ["shopt", "setopt", "unalias", "unset", "export", "true", ":", "[", "exit"];
    preamble.split(|token| matches!(token, Token::Separator(_))).all(|statement| {
        let (mut words, mut tokens) = (Vec::new(), statement.iter());
        while let Some(token) = tokens.next() {
            match token {
                Token::Redirect(kind) => {
                    let Some(target) = tokens.next() else { return false };
                    let is_descriptor =
                        kind.ends_with(b"&") && ["1", "2", "-"].iter().any(|fd| target.is(fd));
                    if !is_descriptor && !target.is("/dev/null") {
                        return false;
                    }
                }
                Token::Word { text, expands: true } if text.iter().any(|byte| b"`(".contains(byte)) => {
                    return false;
                }
                Token::Word { text, .. } if words.is_empty() && is_one_of(text, &["{", "}", "builtin"]) => {}
                Token::Word { text, .. } => words.push(text.as_slice()),
                Token::Separator(_) => {}
            }
        }
        match words.as_slice() {
            [] | [b"exec"] => true,
            [b"source", file] => contains(file, "/shell-snapshots/snapshot-"),
            [b"eval", code] => {
                code.starts_with(b"case \":${LD_LIBRARY_PATH") && code.ends_with(b"__cc_lib_drop;; esac")
            }
            [program, ..] => is_one_of(program, &HARMLESS),
        }
    })
}
