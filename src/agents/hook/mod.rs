//! guard's side of an agent's hooks: a verdict before each command, and a record of each prompt and tool call.
//!
//! Only a verdict may block. Whatever else fails is a warning, since it must not lock the user out of their
//! agent.

mod damage;
pub mod event;
mod input;
mod job;
pub mod news;
mod other_hooks;
mod prediction;
mod process;
mod record;
mod session;
pub mod subagents;
pub mod tool;
pub mod undo;
mod verdict;

use std::time::Instant;

use self::answer::{Answer, Reply};
use self::event::{Event, Moment};
use self::job::Job;
use super::spec::answer;
use crate::config::Overrides;
use crate::error::Result;

/// Works out the answer to one event. It fails only if a command could not be checked.
pub fn handle(event: &Event, overrides: &Overrides, deadline: Instant) -> Result<Answer> {
    let mut job = Job { event, overrides, deadline, warnings: Vec::new() };
    let reply = match (event.moment, event.command()) {
        (Some(Moment::Before), Some(command)) => Ok(job.before_command(command)?),
        (Some(Moment::Before), None) => match verdict::on_unknown_tool(event, overrides)? {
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
        (Some(Moment::After), _) => job.after_tool(),
        (Some(Moment::Prompt), _) => job.prompt(),
        (Some(Moment::Stop), _) => job.stop(),
        (None, _) => Ok(Reply::Silence),
    };
    let reply = reply.unwrap_or_else(|error| {
        job.warnings.push(record::unrecorded(&error));
        Reply::Silence
    });
    Ok(event.answer(&reply, &job.warnings))
}
