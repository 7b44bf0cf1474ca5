//! Undoes operations: plans against the disk as it is, then replays as one more operation.
//!
//! [`perform`] is the way in. `select` finds the operations, `passes` plans for them all, and for each one
//! `triage` decides what is to be undone and `planner` turns that into steps, which `replay` takes.

mod caches;
mod conflict;
mod earlier;
mod git;
pub mod history;
mod keeping;
mod lanes;
pub mod merge;
mod order;
mod outcome;
mod passes;
mod plan;
mod planner;
mod reach;
mod replay;
mod request;
mod restoring;
mod rollback;
mod select;
mod step;
mod tangles;
pub mod trash;
mod trees;
mod triage;
mod view;

pub use outcome::{
    Frontend, Outcome, Review, Status, perform, perform_after_unfinished, title_of, title_of_turn, undo,
};
pub use plan::Plan;
pub use request::{Hunk, Request, Selector};
pub use select::{batch_of, changed, concerns, session_named};
