//! Undoes operations: plans against the disk as it is, then replays as one more operation.
//!
//! [`perform`] is the way in. `select` finds the operations, and `subjects` adds their changes up into one track
//! for each file. `resolve` works out what each file should become, `arrange` turns that into steps, and `replay`
//! takes them.

mod arrange;
mod compare;
mod conflict;
mod databases;
mod git;
mod later;
mod links;
mod marks;
pub mod merge;
mod options;
mod outcome;
pub mod pending;
mod plan;
mod planner;
mod prompts;
mod reach;
mod replay;
mod request;
mod resolve;
mod rollback;
mod select;
mod sqlite;
mod step;
mod subjects;
pub mod trash;
mod trees;
mod view;

pub use options::{Leaving, Which};
pub use outcome::{Frontend, Outcome, Review, Status, perform, perform_after_unfinished, undo};
pub use plan::Plan;
pub use request::{Hunk, Request, Selector, WayBack};
