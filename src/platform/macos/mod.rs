//! The macOS versions of the calls that differ from Linux. They follow Apple's manual pages and the source of its
//! kernel, XNU.

pub mod files;
pub mod process;
