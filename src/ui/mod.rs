//! What people see: previews, prompts, diffs and progress.

pub mod approval;
pub mod diff;
pub mod expiry;
pub mod output;
pub mod progress;
pub mod prompt;
pub mod report;
pub mod review;
pub mod scan;
pub mod timeline;
