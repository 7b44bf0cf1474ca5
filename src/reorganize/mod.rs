//! File reorganizations: scanning a folder, and checking and applying a plan.
//!
//! A plan is a JSON list of moves, copies, deletions and new folders, usually written by a model. `json` and `read`
//! parse it into steps. `check` simulates the steps, and works out the exact edits to the disk. `apply` makes those
//! edits as one operation in the history, which can be undone.

mod apply;
mod check;
mod edit;
mod json;
mod read;
mod rules;
mod scan;
mod schema;
mod spelling;

use std::fmt;

pub use apply::{Outcome, apply};
pub use check::{CheckedPlan, check};
pub use json::extract_json;
pub use read::Plan;
pub use scan::{Duplicates, Page, Scan, ScanOptions, scan, scan_each};
pub use schema::{schema, step_schema};

/// Why one step of a plan cannot be carried out.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// The step's number, counted from 1.
    pub step: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}: {}", self.step, self.message)
    }
}
