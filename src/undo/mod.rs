//! Undoes operations. It makes a plan against the disk as it is now, and then carries the plan out as a new operation.
//!
//! [`perform`] is the entry point. `select` finds the operations, and `planner` takes their changes through these
//! stages:
//!
//! 1. `net_changes` adds up all the changes to each file into one `Track`.
//! 2. `locate` chooses the tracks to undo, and finds the file that is on the disk for each.
//! 3. `git` applies special rules to the files inside a git folder.
//! 4. `resolve` works out what each file should become, which is its `Goal`.
//! 5. `arrange` turns the goals into an ordered list of steps, such as moves and writes.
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
pub mod merge;
mod net_changes;
mod new_links;
mod options;
mod outcome;
mod pass;
pub mod pending;
mod plan;
mod planner;
mod races;
mod replay;
mod report;
mod reported_empty;
mod request;
mod resolve;
mod reversals;
mod rollback;
mod scope;
mod select;
mod sqlite;
mod step;
pub mod trash;
mod trees;
mod turns;
mod view;

pub use options::{UndoOptions, UndoSelection};
pub use outcome::{Frontend, Outcome, Review, Status, perform, perform_after_unfinished, undo};
pub use plan::Plan;
pub use request::{CheckpointChanges, Hunk, Request, Selector};
