//! The coding agents that guard knows, one file each.
//!
//! All that is particular to one agent belongs in its file. docs/agents/adding.md says how to add one.

mod aider;
mod claude;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod devin;
mod gemini;
mod grok;
mod opencode;
mod pi;
mod vscode;
mod windsurf;

use clap::builder::PossibleValue;

use super::spec::Agent;

/// The agents that `guard init` and `guard hook` take by name.
pub static ALL: [&Agent; 11] = [
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &opencode::AGENT,
    &copilot::AGENT,
    &vscode::AGENT,
    &cursor::AGENT,
    &windsurf::AGENT,
    &cline::AGENT,
    &pi::AGENT,
    &aider::AGENT,
];

/// The agent whose hook protocol most others have copied. `guard doctor` tests the hooks with events in this agent's
/// form.
pub static COMMON_PROTOCOL: &Agent = &claude::AGENT;

/// The agents that reach guard only by loading another agent's hook file, and so have no set-up of their own.
static WITHOUT_SETUP: [&Agent; 2] = [&devin::AGENT, &grok::AGENT];

/// Returns every agent that guard knows. Agents whose events are easier to recognise come later, and the search for an
/// event's sender tries them first.
pub fn every_agent() -> impl DoubleEndedIterator<Item = &'static Agent> {
    ALL.into_iter().chain(WITHOUT_SETUP)
}

impl clap::ValueEnum for &'static Agent {
    fn value_variants<'a>() -> &'a [Self] {
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).aliases(self.aliases).help(self.title))
    }
}
