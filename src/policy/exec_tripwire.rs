//! Applies the policy to each program as it starts, so that a script or a Makefile can hide nothing.
//!
//! A denied program never starts. A program whose effect cannot be undone is asked about, unless it appeared in the
//! command's text and so has had its verdict already.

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

/// The ids of the rules that apply only to the command's text, and not to each program as it starts. `sudo` is exempt
/// because the program that it starts is judged separately. Printing a token is exempt because a script normally
/// captures that output for its own use.
const NOT_CHECKED_AT_START: [&str; 2] = ["system.sudo", "secrets.print"];

/// The ids of the rules that do not apply to the programs that an agent starts for itself, since an agent reads its
/// own credentials and updates itself.
const NOT_CHECKED_FOR_AGENTS: [&str; 2] = ["secrets.read", "packages.global"];

/// The tools that run commands through ssh or a container engine, and routinely delete their own temporary files or
/// containers there. Such a tool is judged by its own arguments, and the programs that it starts are not asked about.
const DRIVERS: &str =
    "rsync scp ansible ansible-playbook molecule vagrant kind k3d minikube colima limactl devcontainer";

/// The tripwires' verdict on a program that is about to start.
#[derive(Debug, PartialEq, Eq)]
pub enum ExecVerdict {
    /// No rule matches. The programs that this program starts are judged in their turn.
    Harmless,
    /// The program may run, and the programs that it starts are not asked about. Either a rule matched and the user
    /// has accepted or allowed that, or the program is a tool such as `ansible` that is judged only by its own
    /// arguments.
    Cleared,
    Ask(Reason),
    Deny(Reason),
}

/// Judges each program that a command starts. It remembers which programs the preview showed, so that the user is
/// not asked about them twice.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct ExecTripwire {
    /// Each program that the command's text names, with its arguments.
    shown: FxHashSet<(String, Vec<OsString>)>,
    /// Pairs of a program and the id of a rule that it matched, for the shown programs whose arguments were not known
    /// exactly. When such a program starts, that rule does not ask again, whatever the arguments are.
    shown_loosely: FxHashSet<(String, String)>,
    /// The names of the terminal sessions and containers that the command has started so far. It may end those without
    /// being asked.
    started: Vec<String>,
    /// Whether the agent starts these programs for its own needs, as opposed to running a command from its model.
    pub is_agents_own: bool,
}

/// Returns a call's program and arguments, as a key by which to recognise a starting program that the user was shown.
fn program_and_arguments(call: &ProgramCall<'_>) -> (String, Vec<OsString>) {
    // Programs are compared by their usual names, since the text may use an alias such as `k` for `kubectl`.
    let name = match programs::find(&call.program).usual_name() {
        "" => &call.program,
        usual => usual,
    };
    (name.to_owned(), call.args().iter().map(|arg| arg.text.clone()).collect())
}

/// Returns whether `rule` is checked when a program starts. Only effects that no rollback can undo are checked,
/// which includes every effect on another machine.
fn is_checked_at_start(rule: &Rule, action: &Action) -> bool {
    // The `files.*` rules need an action's predicted changes, and none are predicted for a starting program.
    (!rule.level.is_undoable() || action.remote.is_some()) && !rule.id.starts_with("files.")
}

impl ExecTripwire {
    /// Notes that the user was shown `action`, which must be one of `facts.actions`.
    pub fn announce(&mut self, action: &Action, facts: &CommandFacts<'_>) {
        for call in ProgramCall::chain(action) {
            self.shown.insert(program_and_arguments(&call));
            // An argument that was built from an empty variable is not certain, because a login shell's start-up files
            // may set that variable.
            let is_certain = |arg: &Arg| {
                arg.known && !arg.is_globbed && arg.fed_by.is_empty() && arg.empty_variable.is_none()
            };
            if !call.argv.iter().all(is_certain) || call.is_wrapped_in("find") {
                let matched = rules::all()
                    .filter(|rule| is_checked_at_start(rule, action) && rule.check(&call, facts).is_some());
                self.shown_loosely.extend(matched.map(|rule| (call.program.clone(), rule.id.into())));
            }
        }
    }

    /// Returns the verdict on a program that is about to start with `argv` in `cwd`.
    pub fn judge(&mut self, argv: &[OsString], cwd: &Path, zones: &Zones, config: &Config) -> ExecVerdict {
        let actions = preview::actions_of(argv, cwd);
        let mut facts = CommandFacts::text_only(&actions, zones);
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
                let is_upkeep = self.is_agents_own && NOT_CHECKED_FOR_AGENTS.contains(&rule.id);
                is_checked_at_start(rule, action) && !NOT_CHECKED_AT_START.contains(&rule.id) && !is_upkeep
            };
            let subject = || subject(action, &zones.places);
            for finding in by_rules(&calls, &facts, config, rules::all().filter(applies), &subject) {
                let needs_answer =
                    finding.verdict != Verdict::Allow && !self.was_shown(&calls, &finding.reason.rule);
                match start {
                    ExecVerdict::Ask(_) => {}
                    _ if needs_answer => start = ExecVerdict::Ask(finding.reason),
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
            self.shown.contains(&program_and_arguments(call))
                || self.shown_loosely.iter().any(|(program, id)| *program == call.program && *id == rule)
        })
    }
}

/// Returns the reason to deny a starting program: a catastrophe, or a match in the user's `deny` list.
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
