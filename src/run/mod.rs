//! One command's way from verdict to report.

pub mod approver;
pub mod assessment;
pub mod backend;
pub mod dry_run;
mod environment;
pub mod forecast;
mod output;
pub mod pending;
pub mod pipeline;
pub mod programs;
pub mod report;
pub mod request;
pub mod sandbox;
mod shell;
