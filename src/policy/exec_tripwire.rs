//! Applies the policy to each program as it starts, so that a script or a Makefile can hide nothing.
//!
//! A denied program never starts. A program whose effect cannot be undone is asked about, unless the command's own
//! text showed it, in which case it has had its verdict already.

use std::ffi::OsString;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::call::ProgramCall;
use super::evaluate::{by_rules, denied_by_user, is_in_container};
use super::facts::{CommandFacts, name_started_by};
use super::finding::subject;
use super::rules::{self, Level, Rule};
use super::zones::Zones;
use super::{Reason, Verdict, user};
use crate::config::Config;
use crate::preview::{self, Action, Arg};
use crate::programs;

/// The rules that apply only to the command's text. The program that `sudo` starts is judged by itself, and a
/// script that fetches a token does so for its own use.
const LEFT_TO_THE_TEXT: [&str; 2] = ["system.sudo", "secrets.print"];

/// The rules that do not apply to an agent's own programs, since an agent reads its own credentials and updates
/// itself.
const AGENTS_UPKEEP: [&str; 2] = ["secrets.read", "packages.global"];

/// The tools that work through ssh or a container engine, and tidy up after themselves there. The rules judge
/// their own arguments, which say more than those of the programs that they start.
const DRIVERS: &str =
    "rsync scp ansible ansible-playbook molecule vagrant kind k3d minikube colima limactl devcontainer";

/// The tripwires' verdict on a program that is about to start.
#[derive(Debug, PartialEq, Eq)]
pub enum ExecVerdict {
    Harmless,
    /// The program may run: it was shown, is allowed, or was judged by its own arguments. That covers the programs
    /// that it starts.
    Cleared,
    Ask(Reason),
    Deny(Reason),
}

/// Tracks which programs a command's preview showed, and what the command has started so far.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct ExecTripwire {
    /// Each program that the command's text names, with its arguments.
    shown: FxHashSet<(String, Vec<OsString>)>,
    /// The programs whose arguments were not known in the preview, each with a rule that it matched.
    shown_loosely: FxHashSet<(String, String)>,
    started: Vec<String>,
    /// Whether the programs are started by the agent for itself, and not by a command of its model.
    pub is_agents_own: bool,
}

fn exactly(call: &ProgramCall<'_>) -> (String, Vec<OsString>) {
    // Programs are compared by their usual names, since the text may use an alias such as `k` for `kubectl`.
    let name = match programs::find(&call.program).usual_name() {
        "" => &call.program,
        usual => usual,
    };
    (name.to_owned(), call.args().iter().map(|arg| arg.text.clone()).collect())
}

fn may_last(rule: &Rule, action: &Action) -> bool {
    // The `files` rules are left out, because they need predicted changes, and a program that is starting has
    // none.
    (!rule.level.is_undoable() || action.remote.is_some()) && !rule.id.starts_with("files.")
}

impl ExecTripwire {
    /// Notes that the user was shown `action`, which must be one of the command's actions.
    pub fn announce(&mut self, action: &Action, facts: &CommandFacts<'_>) {
        for call in ProgramCall::chain(action) {
            self.shown.insert(exactly(&call));
            // An argument that used an empty variable is not certain, because a login shell may set that variable.
            let is_settled = |arg: &Arg| {
                arg.known && !arg.is_globbed && arg.fed_by.is_empty() && arg.empty_variable.is_none()
            };
            if !call.argv.iter().all(is_settled) || call.is_wrapped_in("find") {
                let matched =
                    rules::all().filter(|rule| may_last(rule, action) && rule.check(&call, facts).is_some());
                self.shown_loosely.extend(matched.map(|rule| (call.program.clone(), rule.id.into())));
            }
        }
    }

    pub fn judge(&mut self, argv: &[OsString], cwd: &Path, zones: &Zones, config: &Config) -> ExecVerdict {
        let actions = preview::actions_of(argv, cwd);
        let mut facts = CommandFacts::new(&actions, zones, true);
        facts.started = &self.started;
        let is_driver =
            actions.iter().any(|action| action.remote.is_none() && ProgramCall::of(action).is(DRIVERS));
        let mut start = if is_driver { ExecVerdict::Cleared } else { ExecVerdict::Harmless };
        for action in &actions {
            let calls = ProgramCall::chain(action);
            if let Some(reason) = denial(&calls, &facts, config) {
                return ExecVerdict::Deny(reason);
            }
            let applies = |rule: &&Rule| {
                let is_upkeep = self.is_agents_own && AGENTS_UPKEEP.contains(&rule.id);
                may_last(rule, action) && !LEFT_TO_THE_TEXT.contains(&rule.id) && !is_upkeep
            };
            let subject = || subject(action, &zones.places);
            for finding in by_rules(&calls, &facts, config, rules::all().filter(applies), &subject) {
                let is_open =
                    finding.verdict != Verdict::Allow && !self.was_shown(&calls, &finding.reason.rule);
                match start {
                    ExecVerdict::Ask(_) => {}
                    _ if is_open => start = ExecVerdict::Ask(finding.reason),
                    _ => start = ExecVerdict::Cleared,
                }
            }
        }
        let names =
            actions.iter().filter_map(|action| name_started_by(&ProgramCall::of(action)).map(str::to_owned));
        self.started.extend(names);
        start
    }

    fn was_shown(&self, calls: &[ProgramCall<'_>], rule: &str) -> bool {
        calls.iter().any(|call| {
            self.shown.contains(&exactly(call))
                || self.shown_loosely.iter().any(|(program, id)| *program == call.program && *id == rule)
        })
    }
}

fn denial(calls: &[ProgramCall<'_>], facts: &CommandFacts<'_>, config: &Config) -> Option<Reason> {
    let action = calls.first()?.action;
    let denies = |rule: &&Rule| match rule.level {
        Level::Catastrophe => !is_in_container(action),
        _ => user::names_rule(&config.deny, rule.id) && !rule.id.starts_with("files."),
    };
    let built_in = rules::all().filter(denies).find_map(|rule| {
        let detail = calls.iter().find_map(|call| rule.check(call, facts))?;
        Some(rule.reason(&subject(action, &config.places), &detail))
    });
    built_in.or_else(|| denied_by_user(&config.deny, calls, &config.places))
}
