//! File reorganizations: scanning a folder, and checking and applying a plan.

mod json;

pub use json::extract_json;
