//! Keeps an agent's work in its own process tree, where the supervisor sees it.

use std::ffi::OsString;
use std::path::Path;

use crate::agents::known::ALL;

/// Programs whose first operand names the agent to start, as in `npx codex`.
const LAUNCHERS: [&str; 5] = ["node", "npx", "bun", "bunx", "pnpx"];

/// Adjusts an agent's command line so that the agent runs its commands itself, and not in a daemon. If the command line
/// explicitly asks for a server, it is left alone, and the result is a warning for the user.
pub fn keep_work_in_process(argv: &mut Vec<OsString>) -> Option<&'static str> {
    const ELSEWHERE: &str =
        "these arguments make the agent work through a server, whose changes guard cannot record";
    let name =
        |word: &OsString| Some(Path::new(word).file_name()?.to_str()?.split(['.', '@']).next()?.to_owned());
    let is_launcher = LAUNCHERS.contains(&name(argv.first()?)?.as_str());
    let at = if is_launcher {
        argv.iter().skip(1).position(|word| !word.as_encoded_bytes().starts_with(b"-"))? + 1
    } else {
        0
    };
    let program = name(&argv[at])?;
    let shells = &ALL.iter().find(|agent| agent.program == Some(&program))?.shells;
    let has =
        |flag: &str| argv[at + 1..].iter().any(|word| word.to_string_lossy().split('=').next() == Some(flag));
    if shells.server_arguments.iter().any(|word| has(word)) {
        return Some(ELSEWHERE);
    }
    if let Some(flag) = (shells.in_process_flag)(&argv[..=at])
        && !has(flag)
    {
        argv.insert(at + 1, flag.into());
    }
    None
}
