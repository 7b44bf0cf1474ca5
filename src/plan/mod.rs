//! File reorganizations: scanning a folder, and checking and applying a plan.
//!
//! A plan goes from text to steps (`json`, `read`), from steps to exact edits on a simulated tree
//! (`check`), and from edits to one journaled operation (`apply`).

mod apply;
mod check;
mod json;
mod read;
mod rules;
mod scan;
mod schema;
mod spelling;

use std::fmt;
use std::path::Path;

pub use apply::Outcome;
pub use check::Checked;
pub use json::extract_json;
pub use read::Plan;
pub use scan::{Duplicates, Page, Scan, ScanOptions, scan, scan_each};
pub use schema::{schema, step_schema};

/// What a sandbox lets a scan or a plan touch. Paths are absolute, with no symlink in their parents.
pub trait Access {
    /// False if everything is allowed, so that no tree need be walked to find out.
    fn is_limited(&self) -> bool;
    fn may_read(&self, path: &Path) -> bool;
    fn may_write(&self, path: &Path) -> bool;
}

/// Why one step of a plan cannot be carried out.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// Counted from 1.
    pub step: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}: {}", self.step, self.message)
    }
}
