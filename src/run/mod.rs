//! One command's way from verdict to report.

pub mod pending;
pub mod sandbox;
