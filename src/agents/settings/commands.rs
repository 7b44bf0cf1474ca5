//! Writes and recognises the commands by which an agent's settings call guard. The commands are in sh on Unix, and in
//! PowerShell on Windows.

use std::env;
use std::path::{Path, PathBuf};

use super::powershell;
use crate::agents::system::is_windows;
use crate::platform::paths;
use crate::shell::tokens::{self, Token};

/// The ending of a hook command that must never block, such as the hook for a prompt. It turns any failure into status
/// 1, which agents treat as a warning.
const OR_WARN: &str = " || exit 1";

/// Matches the names that agents give their tools for reading and searching files, in any case.
pub const READING_TOOLS: &str = "read|view|grep|glob|find|ls|rg|(read|list|grep|search)_[a-z_]+";

/// Returns the command for a hook that only reports an event to guard, and never blocks the agent.
pub fn observing_hook(guard: &str, agent: &str) -> String {
    if is_windows() {
        return powershell::observing_hook(guard, agent);
    }
    format!("{} hook {agent}{OR_WARN}", quote(guard))
}

/// Returns the command for the hook before a tool. If guard cannot run, the command blocks any tool that may write. It
/// then prints `message` to stderr, and `refusal`, a JSON answer for agents that do not show stderr, to stdout.
pub fn blocking_hook(guard: &str, agent: &str, message: &str, refusal: Option<&str>) -> String {
    if is_windows() {
        return powershell::blocking_hook(guard, agent, &reading_event_pattern(), message, refusal);
    }
    let on_failure =
        or_block(&quote(&reading_event_pattern()), &quote(message), refusal.map(quote).as_deref());
    format!("{} hook {agent}{on_failure}", quote(guard))
}

/// Returns the `|| { … }` ending of the hook command before a tool. The arguments must be quoted already.
///
/// Status 2 is guard's own refusal, and the only status that blocks a tool in every agent. Any other failure means that
/// guard is missing or was killed. The tool is then blocked too, unless its event matches `pattern`.
fn or_block(pattern: &str, message: &str, refusal: Option<&str>) -> String {
    let answer = refusal.map(|refusal| format!("echo {refusal}; ")).unwrap_or_default();
    format!(
        " || {{ test $? = 2 && exit 2; grep -Eiq {pattern} && echo {{}} && exit 0; {answer}echo {message} >&2; exit 2; }}"
    )
}

/// Returns a pattern, for `grep -Ei` or PowerShell, that matches the event of a tool that only reads.
pub fn reading_event_pattern() -> String {
    format!(r#""tool_?name": ?"({READING_TOOLS})""#)
}

/// Returns the message that a hook prints when guard is missing. `way_out` says how to take guard out of the agent by
/// hand.
pub fn cannot_run(way_out: &str) -> String {
    format!("guard cannot run, so tools that may write are blocked. Install guard again, or {way_out}")
}

/// Splits a hook's command into the call of guard and the ending that handles a failure, such as ` || exit 1`.
fn split_at_failure(command: &str) -> (&str, &str) {
    if let Some(hook) = powershell::Hook::parse(command) {
        return command.split_at(command.len() - hook.ending.len());
    }
    let is_guards = |ending: &str| tokens::split(ending.as_bytes()).is_some_and(|it| is_failure_handler(&it));
    let mut splits = command.match_indices(" || ").map(|(at, _)| command.split_at(at));
    splits.find(|(_, ending)| is_guards(ending)).unwrap_or((command, ""))
}

/// Returns whether `ending`, the tokens after `guard hook AGENT`, is one of the failure handlers that guard writes,
/// such as `|| exit 1`.
pub fn is_failure_handler(ending: &[Token]) -> bool {
    /// A placeholder in a template, which matches any word that has no expansions.
    const PLACEHOLDER: &str = "BLANK";
    let fits = |template: &str| {
        let template = tokens::split(template.as_bytes()).unwrap_or_default();
        let agrees = |(wanted, found): (&Token, &Token)| {
            wanted == found || (wanted.is(PLACEHOLDER) && found.literal().is_some())
        };
        template.len() == ending.len() && template.iter().zip(ending).all(agrees)
    };
    let [plain, with_answer] =
        [None, Some(PLACEHOLDER)].map(|refusal| or_block(PLACEHOLDER, PLACEHOLDER, refusal));
    [OR_WARN, " || exit 2", &plain, &with_answer].into_iter().any(fits)
}

/// Returns the hook command that should replace `current`. If the two commands call different guard programs, that is
/// `wanted`. Otherwise it is `current` with the failure handler of `wanted`, so that options that the user has added
/// are kept.
pub fn updated_hook(current: &str, wanted: &str) -> String {
    if guard_in_hook(current) != guard_in_hook(wanted) {
        return wanted.into();
    }
    let ((call, _), (_, ending)) = (split_at_failure(current), split_at_failure(wanted));
    [call, ending].concat()
}

/// Returns the path of the guard program that a hook's command calls, or `None` if the command does anything besides
/// calling `guard hook`.
pub fn guard_in_hook(command: &str) -> Option<PathBuf> {
    let words = match powershell::Hook::parse(command) {
        Some(hook) => {
            [hook.program].into_iter().chain(hook.arguments.split_whitespace().map(Into::into)).collect()
        }
        None => {
            let (call, _) = split_at_failure(command);
            shlex::split(call)?
        }
    };
    let (program, arguments) = words.split_first()?;
    let is_plain = |word: &String| !word.contains([';', '&', '|']);
    let calls_hook = arguments.iter().any(|word| word == "hook") && arguments.iter().all(is_plain);
    (calls_hook && is_guard(program)).then(|| program.into())
}

/// Returns whether a hook's command is in this system's language for hooks: PowerShell on Windows, and sh elsewhere.
pub fn suits_this_system(command: &str) -> bool {
    powershell::Hook::parse(command).is_some() == is_windows()
}

/// Returns guard's path if the value of an agent's shell setting names guard, as in `/bin/guard` or `/bin/guard -c`.
pub fn guard_in_shell(value: &str) -> Option<PathBuf> {
    let program = value.strip_suffix(" -c").unwrap_or(value);
    is_guard(program).then(|| program.into())
}

/// Returns guard's path if `line` assigns it to a variable, as in `const guard = "/bin/guard"`. Each plugin or script
/// that guard writes has such a line, in JavaScript, PowerShell or sh.
pub fn guard_in_line(line: &str) -> Option<PathBuf> {
    if let Some(literal) = line.strip_prefix("$guard = ") {
        return powershell::unquote(literal).map(Into::into);
    }
    match line.strip_prefix("const guard = ") {
        Some(literal) => serde_json::from_str(literal).ok(),
        None => shlex::split(line.strip_prefix("guard=")?)?.pop().map(Into::into),
    }
}

/// Returns whether `path`, with its symlinks resolved, is a guard executable. It need not be the running one.
pub fn leads_to_guard(path: &Path) -> bool {
    paths::canonicalize(path).is_ok_and(|real| is_guard(&real.to_string_lossy()))
}

/// Returns whether a program's file name is guard's. Both `/` and `\` count as separators, since the settings may have
/// been copied from another system.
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
