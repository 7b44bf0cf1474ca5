//! The user that this process runs as.

use std::sync::LazyLock;

/// Windows has no numbers for users, so this is a checksum of the user's security identifier.
pub fn id() -> u32 {
    static ID: LazyLock<u32> =
        LazyLock::new(|| crc32fast::hash(super::security::current_user().unwrap_or_default().as_bytes()));
    *ID
}

pub fn group_id() -> u32 {
    0
}

/// Not even an administrator is exempt from a file's access list or its read-only attribute.
pub fn is_root() -> bool {
    false
}
