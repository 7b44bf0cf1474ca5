//! Takes one command from its text to a report: predict, judge, ask, run and report.
//!
//! Start with [`stages::Pipeline`], which `guard exec`, the MCP server and the library all use.

pub mod approver;
pub mod assessment;
pub mod backend;
pub mod describe;
pub mod dry_run_report;
mod environment;
pub mod forecast;
mod output;
pub mod pending;
pub mod report;
pub mod request;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "one field answers the supervisor"))]
pub mod stages;
