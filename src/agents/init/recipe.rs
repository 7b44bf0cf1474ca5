//! Works out which settings and files connect an agent to guard on this machine.

use super::program;
use crate::agents::spec::Agent;
use crate::agents::spec::recipe::{Recipe, RecipeContext, utf8};
use crate::disk::places::Places;
use crate::error::Result;

/// Returns what `guard init` writes for `agent`. The recipe is empty if the agent has no hooks.
pub fn recipe_for(agent: &Agent, places: &Places) -> Result<Recipe> {
    let Some(hooks) = &agent.hooks else { return Ok(Recipe::default()) };
    let guard = program::lasting_path(places)?;
    (hooks.recipe)(&RecipeContext {
        places,
        guard: utf8(&guard)?,
        name: agent.name,
        events: hooks.events,
        json_answer: None,
    })
}
