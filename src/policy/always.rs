//! Stores and applies the answer "always", which a user can give when guard asks about a command.
//!
//! The answer allows one exact command in one folder, and only for the reasons that the user was shown.

use super::coverage::{SNAPSHOT_CAPTURE, STATIC_CAPTURE};
use super::evaluate::findings;
use super::finding::{Finding, quoted};
use super::{Coverage, Verdict};
use crate::config::Config;
use crate::config::remembered::{AlwaysRule, always_rules, update_always_rules};
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::preview::{Action, Prediction, Stdin};
use crate::text::escape::for_json;

/// The number of characters of a stored answer's id that people see and type.
pub const SHORT_ID: usize = 6;

/// The most actions that one "always" answer may cover. If guard asks about more actions of one command, the answer is
/// refused.
const MAX_RULES: usize = 20;

/// The most commands of one pipeline that go into an action's hash.
const MAX_PIPELINE: usize = 64;

/// The number of hex digits in the id of a stored answer.
const ID_LENGTH: usize = 32;

/// The most characters of a command that a stored answer quotes.
const MAX_QUOTED: usize = 200;

/// Returns a hash of everything that decides what the action does, including the commands that are piped into it. An
/// "always" answer is stored under this hash.
fn identity(action: &Action, prediction: &Prediction) -> String {
    let mut hasher = blake3::Hasher::new();
    let mut next = Some(action);
    for _ in 0..MAX_PIPELINE {
        let Some(action) = next.take() else { break };
        let argv: Vec<_> = action.argv.iter().map(|arg| &arg.text).collect();
        let Action { wrappers, remote, cwd, redirects_to, .. } = action;
        hasher.update(format!("{argv:?}{wrappers:?}{remote:?}{cwd:?}{redirects_to:?}").as_bytes());
        match &action.stdin {
            Stdin::Inherited => {}
            Stdin::Pipe(source) => next = prediction.actions.get(*source),
            Stdin::File(path) => {
                hasher.update(path.as_os_str().as_encoded_bytes());
            }
            Stdin::Text(text) => {
                hasher.update(text);
            }
        }
    }
    hasher.finalize().to_hex()[..ID_LENGTH].to_owned()
}

/// Returns the action that a finding is about, unless one of its arguments is only known at run time.
fn known_action<'a>(finding: &Finding, prediction: &'a Prediction) -> Option<&'a Action> {
    prediction.actions.get(finding.action?).filter(|action| action.argv.iter().all(|arg| arg.known))
}

/// Changes the verdict from ask to allow in each finding that the user has answered with "always". If the file of
/// answers is damaged, no finding changes.
pub fn apply_answers(found: &mut [Finding], prediction: &Prediction, config: &Config) {
    if found.iter().all(|finding| finding.verdict != Verdict::Ask) {
        return;
    }
    let rules = always_rules(&config.places).or_log("read the \"always\" answers").unwrap_or_default();
    if rules.is_empty() {
        return;
    }
    for finding in found.iter_mut().filter(|finding| finding.verdict == Verdict::Ask) {
        let Some(id) = known_action(finding, prediction).map(|action| identity(action, prediction)) else {
            continue;
        };
        // "Static capture would not save this" and "a snapshot would not save this" are both stored under the first
        // rule's id. A user who accepts the first risk accepts the second, since a snapshot saves more.
        let rule_id =
            if finding.reason.rule == SNAPSHOT_CAPTURE { STATIC_CAPTURE } else { &finding.reason.rule };
        if rules.iter().any(|rule| rule.id == id && rule.lifts.iter().any(|lifted| lifted == rule_id)) {
            finding.allow(&format!("You always allow it here ({}).", &id[..SHORT_ID]));
        }
    }
}

/// Stores the narrowest rules that allow this command from now on. Returns a description such as "`rm a` in
/// /code/app".
pub fn always_allow(prediction: &Prediction, config: &Config) -> Result<String> {
    let cannot = |why: &str| {
        Error::of(ErrorKind::Refused, format!("cannot allow this permanently: {why}")).with_hint(
            "add an `allow` pattern to your config.toml instead; `guard config` shows where that file is",
        )
    };
    let mut rules: Vec<AlwaysRule> = Vec::new();
    // The command is judged as if only its predicted changes were saved, which raises the most questions. The stored
    // answer then holds however the command is recorded later.
    for finding in findings(prediction, config, Coverage::Named.into())
        .iter()
        .filter(|finding| finding.verdict != Verdict::Allow)
    {
        if finding.verdict == Verdict::Deny {
            return Err(Error::of(ErrorKind::Refused, "a denied command cannot be allowed"));
        }
        let is_asked_anyway = finding.reason.rule != STATIC_CAPTURE;
        let Some(action) = known_action(finding, prediction) else {
            if is_asked_anyway {
                return Err(cannot("part of it is only known at run time"));
            } else {
                continue;
            }
        };
        let id = identity(action, prediction);
        let is_full = rules.len() == MAX_RULES;
        match rules.iter_mut().find(|rule| rule.id == id) {
            Some(rule) => rule.lifts.push(finding.reason.rule.clone()),
            None if is_full => return Err(cannot("it runs too many different commands")),
            None => {
                let folder = for_json(action.cwd.as_ref().unwrap_or(&config.places.cwd));
                let command = quoted(action, &config.places, MAX_QUOTED);
                rules.push(AlwaysRule { id, command, folder, lifts: vec![finding.reason.rule.clone()] });
            }
        }
    }
    let words: Vec<String> =
        rules.iter().map(|rule| format!("`{}` in {}", rule.command, rule.folder)).collect();
    update_always_rules(&config.places, |stored| {
        stored.retain(|old| rules.iter().all(|new| new.id != old.id));
        stored.extend(rules);
        Ok(())
    })?;
    Ok(words.join(", "))
}
