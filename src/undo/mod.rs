//! Undoes operations: plans against the disk as it is, then replays as one more operation.
//!
//! [`perform`] is the way in. `select` finds the operations, and `planner` takes their changes through these stages:
//!
//! 1. `net_changes` adds the changes up into one track for each file.
//! 2. `locate` chooses the tracks to undo, and finds what is on the disk for each.
//! 3. `git` applies git's rules to those that lie in a repository.
//! 4. `resolve` works out what each file should become.
//! 5. `arrange` turns that into steps.
//!
//! `replay` then takes the steps.

mod arrange;
mod compare;
mod conflict;
mod databases;
mod filter;
mod git;
mod goal;
mod later;
mod links;
mod locate;
mod marks;
pub mod merge;
mod net_changes;
mod options;
mod outcome;
mod pass;
pub mod pending;
mod plan;
mod planner;
mod prompts;
mod replay;
mod report;
mod request;
mod resolve;
mod rollback;
mod select;
mod sqlite;
mod step;
mod step_log;
pub mod trash;
mod trees;
mod view;

pub use options::{UndoOptions, UndoSelection};
pub use outcome::{Frontend, Outcome, Review, Status, perform, perform_after_unfinished, undo};
pub use plan::Plan;
pub use request::{Hunk, Request, Selector, WayBack};
