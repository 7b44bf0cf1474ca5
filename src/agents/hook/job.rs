//! The state of one hook process.

use std::time::Instant;

use super::event::Event;
use crate::config::Overrides;

/// One event, while it is handled.
pub struct HookRun<'a> {
    pub event: &'a Event,
    pub overrides: &'a Overrides,
    /// When recording must give up, so that the agent gets its answer in time.
    pub deadline: Instant,
    /// What the user will be told along with the answer.
    pub warnings: Vec<String>,
}
