//! One command's way from verdict to report.

pub mod approver;
pub mod assessment;
pub mod backend;
pub mod describe;
mod environment;
pub mod forecast;
mod output;
pub mod pending;
pub mod rehearsal;
pub mod report;
pub mod request;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "one field answers the supervisor"))]
pub mod stages;
