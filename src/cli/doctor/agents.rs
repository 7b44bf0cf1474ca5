//! The checks of each agent's set-up: whether guard's hooks are installed, run, and are up to date.

use super::check::{Check, Health};
use crate::agents::Agent;
use crate::agents::init::program;
use crate::agents::init::status::{Status, is_installed};
use crate::agents::known::ALL;
use crate::disk::places::Places;

pub fn checks(places: &Places) -> Vec<Check> {
    ALL.iter().map(|agent| check(agent, places)).collect()
}

/// Returns what protection the agent's set-up gives, and a hint on how to improve it.
pub fn describe_agent(agent: &Agent, places: &Places) -> (String, Option<String>) {
    let Check { detail, hint, .. } = check(agent, places);
    (detail, hint)
}

fn check(agent: &Agent, places: &Places) -> Check {
    let name = agent.name;
    let status = match Status::of(agent, places) {
        Ok(status) => status,
        Err(error) => return Check::failed(name, Health::Warning, &error),
    };
    let init = format!("`guard init {name}`");
    if !status.faults.is_empty() {
        return Check::new(name, Health::Broken, status.faults.join("; "))
            .with_hint(format!("{init} fixes this"));
    }
    if !status.hook && !status.shell {
        let detail = match (&agent.hooks, agent.program) {
            _ if !is_installed(agent, places) => "not found, and not set up".into(),
            (None, Some(program)) => format!("start it with `guard run -- {program}`"),
            _ => format!("not set up: use {init}"),
        };
        return Check::new(name, Health::Absent, detail);
    }
    let limitation = agent
        .hooks
        .as_ref()
        .and_then(|hooks| hooks.limitation)
        .map(|limitation| format!("; {limitation}"))
        .unwrap_or_default();
    let check = |health, detail: &str| Check::new(name, health, format!("{detail}{limitation}"));
    if let Some(why) = status.skips_hook {
        return check(Health::Warning, "its hooks are installed, but do not run").with_hint(why);
    }
    let lacking = |detail| check(Health::Warning, detail).with_hint(format!("{init} brings it up to date"));
    if status.guards.contains(&program::copy_path(places)) && program::is_copy_stale(places).unwrap_or(true) {
        return lacking("its hooks call a copy of another build of guard");
    }
    match status {
        Status { records: true, shell: true, .. } => check(
            Health::Ok,
            "hooks and shell: commands are checked; prompts, edits and commands are recorded",
        ),
        Status { records: true, .. } => check(
            Health::Ok,
            "hooks: commands are checked; prompts, edits and commands are recorded by snapshot",
        ),
        _ => lacking("its hooks are incomplete, so not all of its work is checked and recorded"),
    }
}
