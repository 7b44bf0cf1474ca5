//! The user that this process runs as.

use rustix::process::{getegid, geteuid};

/// The id of the user who owns the files that this process makes.
pub fn id() -> u32 {
    geteuid().as_raw()
}

/// The id of that user's main group.
pub fn group_id() -> u32 {
    getegid().as_raw()
}

pub fn is_root() -> bool {
    geteuid().is_root()
}
