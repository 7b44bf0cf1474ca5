//! Previews an agent's command in the shell that will run it.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::event::Event;
use crate::agents::spec::shells::Shells;
use crate::agents::system::is_windows;
use crate::config::Config;
use crate::policy::{self, Coverage};
use crate::preview::{self, Prediction, PreviewSetup, QUICK_BUDGET};
use crate::programs::shells::Language;

/// Previews `command` in the language of the shell that will run it. On Windows that shell may be unknown, and then the
/// result is the most severe of the possible previews.
pub fn predict(command: &str, event: &Event, config: &Config) -> Prediction {
    let env: Vec<(OsString, OsString)> = std::env::vars_os().collect();
    let setup = PreviewSetup { places: &config.places, env: &env, budget: QUICK_BUDGET };
    let in_shell = |shell: &OsStr| preview::predict_in(Path::new(shell), command.as_ref(), &setup);
    let in_language = |language: Language| in_shell(language.shell().as_ref());
    match (event.call.as_ref().and_then(|call| call.language), std::env::var_os("SHELL")) {
        (Some(language), _) => in_language(language),
        (None, _) if is_windows() => match languages_on_windows(event) {
            [only] => in_language(*only),
            several => most_severe(several.iter().map(|it| (*it, in_language(*it))).collect(), config),
        },
        (None, Some(users)) if !event.sender.shells.always_bash => in_shell(&users),
        (None, _) => in_language(Language::Bash),
    }
}

/// Returns the shells that may run the event's command on Windows. If the tool is not one of the agent's own shell
/// tools, any shell may run it.
fn languages_on_windows(event: &Event) -> &'static [Language] {
    let is_own =
        event.call.as_ref().is_some_and(|call| event.hooks.tools.shell.contains(&call.tool.as_str()));
    if is_own { event.sender.shells.on_windows } else { Shells::PLAIN.on_windows }
}

/// Picks, from a command's previews in each possible shell, the one with the most severe verdict. A tie goes to the
/// preview that changes the most files, and then to the first.
///
/// If bash or PowerShell parses the command, the previews that failed to parse and found no action are dropped, so that
/// the user is not asked merely because of another shell's syntax error. A parse by cmd does not count for this, since
/// cmd parses nearly any text.
fn most_severe(mut previews: Vec<(Language, Prediction)>, config: &Config) -> Prediction {
    if previews.iter().any(|(language, it)| *language != Language::Cmd && it.parse_error.is_none()) {
        previews.retain(|(_, it)| it.parse_error.is_none() || !it.actions.is_empty());
    }
    let severity = |prediction: &Prediction| {
        let decision = policy::judge(prediction, config, Coverage::Workspace.into());
        (decision.verdict, decision.risk, prediction.changes.len())
    };
    previews.into_iter().rev().map(|(_, prediction)| prediction).max_by_key(severity).unwrap_or_default()
}
