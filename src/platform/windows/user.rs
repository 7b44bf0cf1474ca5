//! The user that this process runs as.

use std::sync::LazyLock;

/// Returns a checksum of the user's security identifier, since Windows has no numeric user ids.
pub fn id() -> u32 {
    static ID: LazyLock<u32> =
        LazyLock::new(|| crc32fast::hash(super::security::current_user().unwrap_or_default().as_bytes()));
    *ID
}

pub fn group_id() -> u32 {
    0
}

/// Returns false, since not even an administrator is exempt from a file's access control list or read-only attribute.
pub fn is_root() -> bool {
    false
}
