//! Finds the model's command inside the shells that an agent starts.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::agents::known::ALL;
use crate::agents::settings::commands::is_failure_handler;
use crate::agents::spec::Agent;
use crate::agents::wrappers::{contains, file_name, is_one_of};
use crate::platform::bytes::{OsStrExt, OsStringExt};
use crate::programs::shells::is_shell;
use crate::shell::tokens::{self, Token};

/// Returns the command as the model wrote it, if `argv` starts a shell with `-c`. Returns `None` for other programs,
/// and for a shell that only starts an agent, collects the user's environment or calls guard's hook.
///
/// The result is only for the log. It may leave out set-up that the user has told the agent to run first.
pub fn shell_command(argv: &[OsString]) -> Option<OsString> {
    let script = script_of(argv)?.as_bytes();
    let collects_environment = |script| ALL.iter().any(|agent| (agent.shells.collects_environment)(script));
    match ALL.iter().find_map(|agent| (agent.shells.command_in)(script)) {
        Some(command) => Some(OsString::from_vec(command)),
        None if collects_environment(script)
            || starts_an_agent(script)
            || is_guard_hook(OsStr::from_bytes(script)) =>
        {
            None
        }
        None => Some(OsString::from_vec(script.to_vec())),
    }
}

/// Returns the model's command without the preamble that an agent wraps around it. A script that does more than
/// harmless set-up is returned whole, so that the policy sees all that will run.
pub fn unwrap_script(script: &OsStr) -> OsString {
    let command = ALL.iter().find_map(|agent| (agent.shells.only_command_in)(script.as_bytes()));
    command.map_or_else(|| script.to_owned(), OsString::from_vec)
}

/// Returns whether `script` does nothing but call `guard hook`, as `guard init` sets it up.
pub fn is_guard_hook(script: &OsStr) -> bool {
    let script = script.as_bytes();
    let Some(tokens) = contains(script, " hook ").then(|| tokens::split(script)).flatten() else {
        return false;
    };
    let is_guard = |word: &Token| word.literal().is_some_and(|path| file_name(path) == b"guard");
    let (call, ending) = tokens.split_at(tokens.len().min(3));
    match call {
        _ if !ending.is_empty() && !is_failure_handler(ending) => false,
        [guard, flag, inner] if flag.is("-c") => {
            is_guard(guard) && inner.literal().is_some_and(|inner| is_guard_hook(OsStr::from_bytes(inner)))
        }
        [guard, hook, agent] => is_guard(guard) && hook.is("hook") && agent.literal().is_some(),
        _ => false,
    }
}

/// Returns whether `argv` starts a shell that `agent` runs for itself and not for the model, such as a user's hook or a
/// status line.
pub fn is_helper_of(agent: &Agent, argv: &[OsString]) -> bool {
    script_of(argv)
        .is_some_and(|script| (agent.shells.is_helper)(file_name(argv[0].as_bytes()), script.as_bytes()))
}

/// Returns whether `argv` is a shell that the agent runs for itself and not for the model, such as a user's hook or a
/// status line. `started_as` is the command line that started the agent.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
pub fn is_helper_shell(started_as: &[OsString], argv: &[OsString]) -> bool {
    agent_in(started_as).is_some_and(|agent| is_helper_of(agent, argv))
}

/// Returns the agent that a command line starts, directly or through an interpreter, as in `node gemini.js`.
pub fn agent_in(started_as: &[OsString]) -> Option<&'static Agent> {
    let named = |word: &OsString| {
        let stem = Path::new(word).file_stem()?.to_str()?;
        ALL.into_iter().find(|agent| agent.program == Some(stem))
    };
    started_as.iter().take(2).find_map(named)
}

/// Returns the script of a `SHELL -c SCRIPT` command line, in whichever order and grouping the shell's options come.
pub fn script_of(argv: &[OsString]) -> Option<&OsStr> {
    let (program, arguments) = argv.split_first()?;
    let name = file_name(program.as_bytes());
    if ALL.iter().any(|agent| is_one_of(name, agent.shells.sandbox_helpers)) {
        let end = arguments.iter().position(|argument| argument == "--")?;
        return script_of(&arguments[end + 1..]);
    }
    if !str::from_utf8(name.strip_prefix(b"-").unwrap_or(name)).is_ok_and(is_shell) {
        return None;
    }
    let (mut arguments, mut has_command) = (arguments.iter(), false);
    let operand = loop {
        let argument = arguments.next()?;
        match argument.as_bytes() {
            b"--" | b"-" => break arguments.next()?,
            b"--rcfile" | b"--init-file" => drop(arguments.next()),
            [b'-', b'-', ..] => {}
            [b'-' | b'+', flags @ ..] if flags.iter().all(u8::is_ascii_alphabetic) => {
                has_command |= flags.contains(&b'c');
                if flags.contains(&b'o') || flags.contains(&b'O') {
                    arguments.next();
                }
            }
            _ => break argument,
        }
    };
    has_command.then_some(operand)
}

/// Returns whether the script only starts an agent. Launchers such as npx do that through a shell, and the agent's
/// whole run must not be recorded as one command.
fn starts_an_agent(script: &[u8]) -> bool {
    let mut programs = ALL.iter().filter_map(|agent| agent.program);
    // This quick search saves splitting most scripts into tokens.
    if !programs.clone().any(|program| contains(script, program)) {
        return false;
    }
    let Some(tokens) = tokens::split(script) else { return false };
    let program = tokens.iter().find(|token| !token.is("exec")).and_then(Token::literal);
    program.is_some_and(|program| programs.any(|known| known.as_bytes() == file_name(program)))
        && tokens.iter().all(|token| matches!(token, Token::Word { .. }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SNAPSHOT: &str = "source /h/.claude/shell-snapshots/snapshot-bash-x.sh 2>/dev/null || true && \
        { \\builtin unalias -- 'which'; \\builtin unset -f -- 'which'; } >/dev/null 2>&1 || true";

    fn quote(text: &str) -> String {
        format!("'{}'", text.replace('\'', r#"'"'"'"#))
    }

    fn claude(preamble: &str, command: &str) -> String {
        format!("{preamble} && eval {} < /dev/null && pwd -P >| /tmp/claude-de1d-cwd", quote(command))
    }

    fn gemini(command: &str) -> String {
        format!(
            "shopt -u promptvars nullglob extglob nocaseglob dotglob; _bgpids_file=/tmp/gemini-shell-a/bgpids.tmp\n\
             (\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n{command}\n)\n__code=$?\nexit $__code"
        )
    }

    fn argv(words: &[&str]) -> Vec<OsString> {
        words.iter().map(OsString::from).collect()
    }

    fn command_in(words: &[&str]) -> Option<String> {
        shell_command(&argv(words)).map(|command| command.into_string().unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_command_comes_out_of_each_wrapper(command in r#"([a-c '"\\$`#;&|<>()\né]|eval | && pwd -P >\| ){0,24}"#) {
            let wrapped = claude(SNAPSHOT, &command);
            prop_assert_eq!(unwrap_script(wrapped.as_ref()), OsStr::new(&command));
            prop_assert_eq!(unwrap_script(gemini(&command).as_ref()), OsStr::new(&command));
            prop_assert_eq!(unwrap_script(command.as_ref()), OsStr::new(&command));

            let prefixed = format!("/bin/guard -c {}", quote(&wrapped));
            let sandboxed = format!("bwrap --dev /dev -- /bin/bash -c {}", quote(&prefixed));
            let codex = format!("__CODEX_SNAPSHOT_A=\"${{A-}}\"\n\nexec '/bin/bash' -c {}", quote(&command));
            for script in [&wrapped, &prefixed, &sandboxed, &codex, &gemini(&command)] {
                prop_assert_eq!(command_in(&["/bin/bash", "-c", script]), Some(command.clone()));
            }
        }
    }

    #[test]
    fn a_script_that_does_more_than_set_up_stays_whole() {
        let extras = [
            "rm -rf src",
            "true > notes",
            "export A=$(rm a)",
            "export A=\"`rm a`\"",
            "source ./x.sh",
            "eval 'rm a'",
        ];
        for extra in extras {
            let script = claude(&format!("{SNAPSHOT} && {extra}"), "ls");
            assert_eq!(unwrap_script(script.as_ref()), OsStr::new(&script));
        }
        for script in [claude(SNAPSHOT, "ls") + "; rm a", "true && eval 'ls' && pwd -P >| notes.txt".into()] {
            assert_eq!(unwrap_script(script.as_ref()), OsStr::new(&script));
        }
    }

    #[test]
    fn reads_each_way_of_passing_a_command() {
        for start in [
            &["/bin/bash", "--norc", "--noprofile", "-c"][..],
            &["zsh", "-lc"],
            &["bash", "-c", "-l"],
            &["/bin/sh", "-i", "-c", "--"],
            &["bash", "-o", "pipefail", "-c"],
            &["/x/codex-linux-sandbox", "--command-cwd", "/", "--", "/bin/bash", "-c"],
        ] {
            assert_eq!(command_in(&[start, &["mv a b"]].concat()).as_deref(), Some("mv a b"), "{start:?}");
        }
        for other in [&["bash", "build.sh", "-c", "x"][..], &["git", "-c", "a=b"], &["bash", "-c"], &[]] {
            assert_eq!(command_in(other), None, "{other:?}");
        }
    }

    #[test]
    fn a_hook_is_housekeeping_only_while_it_does_nothing_else() {
        let hook =
            crate::agents::settings::commands::blocking_hook("/my bin/guard", "claude", "~/it's $a", None);
        assert!(is_guard_hook(hook.as_ref()));
        for more in [hook.replace("echo {}", "rm a"), hook.replace("echo '", "echo `rm a`'"), hook + "; rm a"]
        {
            assert!(!is_guard_hook(more.as_ref()), "{more}");
        }
    }

    #[test]
    fn housekeeping_is_no_command() {
        for script in [
            "\n  \\builtin echo '--- claude-code-snapshot-started ---'\n SNAPSHOT_FILE=/h/shell-snapshots/snapshot-a",
            "set -e; . \"/h/.codex/shell_snapshots/1.tmp\"",
            "printf %s '__copilot_login_env_snapshot_10_18__'; env -0",
            "\"claude\" -p 'fix; it'",
            "'/my bin/guard' hook codex || exit 2",
            "/h/guard -c '/bin/guard hook claude || exit 2'",
        ] {
            assert_eq!(command_in(&["bash", "-c", script]), None, "{script}");
        }
        for script in
            ["guard hook claude; rm a", "claude -p a > b", "rm claude", "grep -r __codex_snapshot_ .", "env"]
        {
            assert_eq!(command_in(&["bash", "-c", script]).as_deref(), Some(script));
        }
        let status_line = argv(&["/bin/sh", "-c", "date"]);
        assert!(is_helper_shell(&argv(&["/bin/claude", "-p"]), &status_line));
        assert!(is_helper_shell(&argv(&["claude"]), &argv(&["bash", "-c", "date"])));
        assert!(!is_helper_shell(&argv(&["claude"]), &argv(&["bash", "-c", &claude(SNAPSHOT, "date")])));
        assert!(!is_helper_shell(&argv(&["aider"]), &status_line));
        assert!(!is_helper_shell(&argv(&["node", "/x/gemini.js"]), &argv(&["bash", "-c", &gemini("ls")])));
    }
}
