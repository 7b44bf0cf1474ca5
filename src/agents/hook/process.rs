//! Finds the agent's process from inside a hook, so that guard can tell later whether the agent is still alive.

use std::ffi::OsString;
use std::path::Path;

use crate::agents::spec::hooks::Hooks;
use crate::agents::system::is_windows;
use crate::agents::under_guard::script_of;
use crate::platform::{ProcessId, process};
use crate::programs::shells;
use crate::text::matching::one_of;

/// The most shells that the search skips between a hook and its agent. No agent nests nearly as many, so this limit
/// only ends a search that has gone wrong.
const MOST_SHELLS: usize = 8;

/// Returns the nearest ancestor of the process `pid` that is not merely a shell that starts a hook.
///
/// A hook's parent is seldom the agent. Usually it is the shell that runs the hook's command, which waits in order to
/// handle a failure, and exits when the hook does.
pub fn agent_above(pid: u32, hooks: &Hooks) -> Option<ProcessId> {
    let parent_of = |pid| process::info(process::info(pid)?.parent).map(|info| info.id);
    let mut agent = parent_of(pid)?;
    for _ in 0..MOST_SHELLS {
        let is_shell = process::arguments(agent.pid).is_some_and(|argv| only_starts_a_hook(&argv, hooks));
        match parent_of(agent.pid) {
            Some(parent) if is_shell => agent = parent,
            _ => break,
        }
    }
    Some(agent)
}

/// Returns whether `argv` is a shell that runs a `-c` command, or a script that is named after a hook event.
fn only_starts_a_hook(argv: &[OsString], hooks: &Hooks) -> bool {
    let is_hook_script = |script| hooks.events.iter().any(|(event, _)| Path::new(script).ends_with(event));
    // On Windows, guard cannot read another process's arguments, only its program. No agent there is itself a shell, so
    // every shell is skipped.
    let is_shell = |program: &OsString| {
        let name = Path::new(program).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        is_windows() && (shells::is_shell(&name) || one_of(&name, "pwsh powershell cmd"))
    };
    argv.first().is_some_and(is_shell)
        || script_of(argv).is_some()
        || matches!(argv, [_, script] if is_hook_script(script))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    /// A shell command that plays the part of guard's hook. It prints its pid, and waits until its stdin is closed.
    const HOOK: &str = "sh -c 'echo $$; exec cat' || exit 2";

    /// Starts `sh` with these arguments, and returns its pid and the process that is found above the hook.
    fn found_above(arguments: &[&str]) -> (u32, u32) {
        let mut shell =
            Command::new("sh").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(shell.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let found = agent_above(line.trim().parse().unwrap(), &Hooks::COMMON).unwrap();
        shell.wait().unwrap();
        (shell.id(), found.pid)
    }

    #[test]
    fn looks_past_the_shells_that_start_a_hook_and_no_further() {
        let folder = tempfile::tempdir().unwrap();
        let [hook_script, agent_script] = ["PreToolUse", "agent"].map(|name| {
            let path = folder.path().join(name);
            std::fs::write(&path, HOOK).unwrap();
            path.into_os_string().into_string().unwrap()
        });
        for arguments in [&["-c", HOOK][..], &["-c", "sh -c \"$0\" || exit 2", HOOK], &[&hook_script]] {
            assert_eq!(found_above(arguments).1, std::process::id(), "{arguments:?}");
        }
        let (agent, found) = found_above(&[&agent_script]);
        assert_eq!(found, agent);
    }
}
