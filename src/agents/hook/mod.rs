//! guard's side of an agent's hooks: a verdict before each command, and a record of each prompt and tool call.
//!
//! Only a verdict may block a tool. Any other failure becomes a warning, since it must not lock the user out of their
//! agent.

pub mod event;
mod input;
mod job;
mod loss_notice;
mod other_hooks;
mod prediction;
mod process;
mod record;
mod session;
pub mod subagents;
pub mod tool;
pub mod undo;
pub mod undo_notice;
mod verdict;

use std::time::Instant;

use self::answer::{Answer, Reply};
use self::event::{Event, EventKind};
use self::job::HookRun;
use super::spec::answer;
use crate::config::Overrides;
use crate::error::Result;

/// Works out the answer to one event. It fails only if a command could not be checked.
pub fn handle(event: &Event, overrides: &Overrides, deadline: Instant) -> Result<Answer> {
    let mut job = HookRun { event, overrides, deadline, warnings: Vec::new() };
    let reply = match (event.moment, event.command()) {
        (Some(EventKind::Before), Some(command)) => Ok(job.before_command(command)?),
        (Some(EventKind::Before), None) => match verdict::on_unknown_tool(event, overrides)? {
            Reply::Silence => job.before_tool(),
            refusal @ Reply::Deny(_) => Ok(refusal),
            // The call is recorded now, since the user may agree to it. The question is asked even if recording
            // fails.
            question => {
                if let Err(error) = job.before_tool() {
                    job.warnings.push(record::unrecorded(&error));
                }
                Ok(question)
            }
        },
        (Some(EventKind::After), _) => job.after_tool(),
        (Some(EventKind::Prompt), _) => job.prompt(),
        (Some(EventKind::Stop), _) => job.stop(),
        (None, _) => Ok(Reply::Silence),
    };
    let reply = reply.unwrap_or_else(|error| {
        job.warnings.push(record::unrecorded(&error));
        Reply::Silence
    });
    Ok(event.answer(&reply, &job.warnings))
}
