//! Works out which settings and files connect an agent to guard on this machine.

use super::program;
use crate::agents::spec::Agent;
use crate::agents::spec::installation::{Installation, InstallationContext, utf8};
use crate::disk::places::Places;
use crate::error::Result;

/// Returns what `guard init` writes for `agent`. The installation is empty if the agent has no hooks.
pub fn installation_for(agent: &Agent, places: &Places) -> Result<Installation> {
    let Some(hooks) = &agent.hooks else { return Ok(Installation::default()) };
    let guard = program::lasting_path(places)?;
    (hooks.installation)(&InstallationContext {
        places,
        guard: utf8(&guard)?,
        name: agent.name,
        events: hooks.events,
        json_answer: None,
    })
}
