//! The file sizes at which guard switches to another way of saving a file.

use std::sync::LazyLock;

/// A file size from which guard saves files differently. [`Threshold::bytes`] gives the size.
#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    /// From this size, a file is cloned where its filesystem allows, and its hash is cached while it is unchanged.
    Large,
    /// From this size, the supervisor copies a file on another thread, so that it can go on answering system calls.
    SlowCopy,
    /// From this size, a file that is about to be truncated is not copied. The supervisor moves the file to the trash
    /// and puts an empty file in its place. File watchers and bind mounts then lose track of the file, so the threshold
    /// is high.
    ///
    /// Snapshots use the same size: they clone such a file where they can, and trust its mtime.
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
