//! The user that this process runs as.

use rustix::process::{getegid, geteuid};

/// Returns the effective user id, which owns the files that this process creates.
pub fn id() -> u32 {
    geteuid().as_raw()
}

/// Returns the effective group id.
pub fn group_id() -> u32 {
    getegid().as_raw()
}

pub fn is_root() -> bool {
    geteuid().is_root()
}
