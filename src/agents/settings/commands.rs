//! Writes and recognises the commands by which an agent's settings call guard. Those for Unix are in sh, and those
//! for Windows in PowerShell.

use std::env;
use std::path::{Path, PathBuf};

use super::powershell;
use crate::agents::system::is_windows;
use crate::platform::paths;
use crate::shell::tokens::{self, Token};

/// The ending of every hook command except the one before a tool, since nothing may block a prompt or the end of a
/// turn.
const OR_WARN: &str = " || exit 1";

/// Matches the names that agents give their tools for reading and searching files, in any case.
pub const READING_TOOLS: &str = "read|view|grep|glob|find|ls|rg|(read|list|grep|search)_[a-z_]+";

/// The command for a hook that must not hold the agent up.
pub fn observing_hook(guard: &str, agent: &str) -> String {
    if is_windows() {
        return powershell::observing_hook(guard, agent);
    }
    format!("{} hook {agent}{OR_WARN}", quote(guard))
}

/// The command for the hook before a tool. If guard cannot run, the command prints `message` to stderr, and
/// `refusal` to stdout for an agent that shows only the reason in a JSON answer.
pub fn blocking_hook(guard: &str, agent: &str, message: &str, refusal: Option<&str>) -> String {
    if is_windows() {
        return powershell::blocking_hook(guard, agent, &reading_event_pattern(), message, refusal);
    }
    let on_failure =
        or_block(&quote(&reading_event_pattern()), &quote(message), refusal.map(quote).as_deref());
    format!("{} hook {agent}{on_failure}", quote(guard))
}

/// Returns the ending of the hook command before a tool. Status 2 is guard's own refusal, and the one status that
/// blocks a tool in every agent. Any other failure means that guard is missing or was killed, and then only tools
/// that read may go on.
fn or_block(pattern: &str, message: &str, refusal: Option<&str>) -> String {
    let answer = refusal.map(|refusal| format!("echo {refusal}; ")).unwrap_or_default();
    format!(
        " || {{ test $? = 2 && exit 2; grep -Eiq {pattern} && echo {{}} && exit 0; {answer}echo {message} >&2; exit 2; }}"
    )
}

/// A pattern for `grep -Ei` or PowerShell, which matches the event of a tool that only reads.
pub fn reading_event_pattern() -> String {
    format!(r#""tool_?name": ?"({READING_TOOLS})""#)
}

/// What an agent's user is told when guard has gone. `way_out` says how to take guard out of the agent by hand.
pub fn cannot_run(way_out: &str) -> String {
    format!("guard cannot run, so tools that may write are blocked. Install guard again, or {way_out}")
}

/// Splits a hook's command into the call itself and what follows it in case of failure.
fn split_at_failure(command: &str) -> (&str, &str) {
    if let Some(hook) = powershell::Hook::parse(command) {
        return command.split_at(command.len() - hook.ending.len());
    }
    let is_guards = |ending: &str| tokens::split(ending.as_bytes()).is_some_and(|it| is_on_failure(&it));
    let mut splits = command.match_indices(" || ").map(|(at, _)| command.split_at(at));
    splits.find(|(_, ending)| is_guards(ending)).unwrap_or((command, ""))
}

/// Whether `ending` only handles a failure of the hook, in one of the ways that guard writes.
pub fn is_on_failure(ending: &[Token]) -> bool {
    /// Stands in a template for any word that the shell takes literally.
    const BLANK: &str = "BLANK";
    let fits = |template: &str| {
        let template = tokens::split(template.as_bytes()).unwrap_or_default();
        let agrees = |(wanted, found): (&Token, &Token)| {
            wanted == found || (wanted.is(BLANK) && found.literal().is_some())
        };
        template.len() == ending.len() && template.iter().zip(ending).all(agrees)
    };
    let [plain, with_answer] = [None, Some(BLANK)].map(|refusal| or_block(BLANK, BLANK, refusal));
    [OR_WARN, " || exit 2", &plain, &with_answer].into_iter().any(fits)
}

/// The command to put in the place of `current`. If that calls the same guard as `wanted`, it keeps the options
/// that the user has added.
pub fn updated_hook(current: &str, wanted: &str) -> String {
    if guard_in_hook(current) != guard_in_hook(wanted) {
        return wanted.into();
    }
    [split_at_failure(current).0, split_at_failure(wanted).1].concat()
}

/// The path of the guard that a hook's command calls, if calling guard is all that the command does.
pub fn guard_in_hook(command: &str) -> Option<PathBuf> {
    let words = match powershell::Hook::parse(command) {
        Some(hook) => {
            [hook.program].into_iter().chain(hook.arguments.split_whitespace().map(Into::into)).collect()
        }
        None => shlex::split(split_at_failure(command).0)?,
    };
    let (program, arguments) = words.split_first()?;
    let is_plain = |word: &String| !word.contains([';', '&', '|']);
    let calls_hook = arguments.iter().any(|word| word == "hook") && arguments.iter().all(is_plain);
    (calls_hook && is_guard(program)).then(|| program.into())
}

/// Whether a hook's command is in the language that agents on this system run hooks in.
pub fn suits_this_system(command: &str) -> bool {
    powershell::Hook::parse(command).is_some() == is_windows()
}

/// The path of the guard that the value of a shell setting names, if it names one.
pub fn guard_in_shell(value: &str) -> Option<PathBuf> {
    let program = value.strip_suffix(" -c").unwrap_or(value);
    is_guard(program).then(|| program.into())
}

/// The path of the guard that one line of a plugin or script names, in JavaScript, PowerShell or sh.
pub fn guard_in_line(line: &str) -> Option<PathBuf> {
    if let Some(literal) = line.strip_prefix("$guard = ") {
        return powershell::unquote(literal).map(Into::into);
    }
    match line.strip_prefix("const guard = ") {
        Some(literal) => serde_json::from_str(literal).ok(),
        None => shlex::split(line.strip_prefix("guard=")?)?.pop().map(Into::into),
    }
}

/// Whether `path` leads to a guard, which need not be the one that is running.
pub fn leads_to_guard(path: &Path) -> bool {
    paths::canonicalize(path).is_ok_and(|real| is_guard(&real.to_string_lossy()))
}

/// The path may be one of another system, as in settings that were copied from there.
fn is_guard(program: &str) -> bool {
    let name = program.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_running = || env::current_exe().is_ok_and(|own| own.file_name() == Some(name.as_ref()));
    name == "guard" || name.eq_ignore_ascii_case("guard.exe") || is_running()
}

/// Quotes a word for any Unix shell. The quotes are closed and reopened after a `$`, since some agents expand
/// `$NAME` anywhere in their settings.
pub fn quote(word: &str) -> String {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+@".contains(&byte)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''").replace('$', "$''"))
}
