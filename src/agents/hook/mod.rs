//! guard's side of an agent's hooks: a verdict before each command, and a record of each prompt and tool call.
//!
//! Only a verdict may block a tool. Any other failure becomes a warning, since it must not lock the user out of their
//! agent.
//!
//! [`handle`] passes each event to `turns`, `before_call` or `after_call`.

mod after_call;
mod before_call;
pub mod event;
mod hook_run;
mod input;
mod loss_notice;
mod other_hooks;
mod prediction;
mod process;
mod recorder;
mod session;
mod snapshot_call;
pub mod subagents;
pub mod tool;
mod turns;
pub mod undo;
pub mod undo_notice;
mod verdict;

use std::time::Instant;

use self::event::{Event, EventKind};
use self::hook_run::HookRun;
use super::spec::answer::{Answer, Reply};
use crate::config::Overrides;
use crate::error::Result;

/// Works out the answer to one event. It fails only if a command could not be checked.
pub fn handle(event: &Event, overrides: &Overrides, deadline: Instant) -> Result<Answer> {
    let mut run = HookRun { event, overrides, deadline, warnings: Vec::new() };
    let reply = match (event.kind, event.command()) {
        // An error before a call is returned, and blocks the call. Any other error becomes a warning below.
        (Some(EventKind::Before), Some(command)) => Ok(before_call::on_command(&mut run, command)?),
        (Some(EventKind::Before), None) => Ok(before_call::on_other_tool(&mut run)?),
        (Some(EventKind::After), _) => after_call::on_end(&mut run),
        (Some(EventKind::Prompt), _) => turns::on_prompt(&mut run),
        (Some(EventKind::Stop), _) => turns::on_stop(&run),
        (None, _) => Ok(Reply::Silence),
    };
    let reply = reply.unwrap_or_else(|error| {
        run.warn_unrecorded(&error);
        Reply::Silence
    });
    Ok(event.answer(&reply, &run.warnings))
}
