//! The sizes at which saving changes its method.

use std::sync::LazyLock;

#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    /// From this a file is cloned where its filesystem can, and its hash is remembered while it stays the same.
    Large,
    /// From this a copy is made on another thread.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    SlowCopy,
    /// From this a truncated file gets a new inode. Watchers and bind mounts lose it, so this is high.
    Swap,
}

/// In a debug build, `GUARD_TEST_SCALE=N` divides every threshold by N, so that small files take the paths
/// of big ones.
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
