//! The sizes at which saving changes its method.

use std::sync::LazyLock;

#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    /// A file of this size is cloned where its filesystem allows, and its hash is remembered while it is unchanged.
    Large,
    /// A file of this size is copied on another thread.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    SlowCopy,
    /// A file of this size is replaced by a new inode instead of being copied before a truncation. File watchers and
    /// bind mounts lose track of the file, so the threshold is high. Snapshots treat a file of this size as
    /// huge, and clone it where they can.
    Swap,
}

/// In a debug build, `GUARD_TEST_SCALE=N` divides every threshold by N, so that tests can treat small files as large.
static SCALE: LazyLock<u64> = LazyLock::new(|| {
    let setting = if cfg!(debug_assertions) { std::env::var("GUARD_TEST_SCALE").ok() } else { None };
    setting.and_then(|scale| scale.parse().ok()).unwrap_or(1).max(1)
});

impl Threshold {
    pub fn bytes(self) -> u64 {
        let bytes: u64 = match self {
            Self::Large => 1 << 20,
            Self::SlowCopy => 4 << 20,
            Self::Swap => 64 << 20,
        };
        (bytes / *SCALE).max(1)
    }
}
