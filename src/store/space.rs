//! Works out how much more guard may write to a disk before it reaches `min_free` or `max_size`.

use std::path::Path;

use super::Store;
use crate::config::StoreConfig;
use crate::platform::{DiskSpace, files};

/// How the free space on one filesystem compares with the `min_free` setting.
pub struct FreeSpace {
    /// How many bytes would have to be freed to reach `min_free`.
    pub lacking: u64,
    /// How many bytes of saved data a clean-up keeps even when the filesystem stays below `min_free`.
    pub spared: u64,
    /// How many more bytes guard may write to the filesystem.
    room: u64,
}

impl FreeSpace {
    /// Measures the filesystem that holds `folder`. Returns `None` if its size is unknown.
    pub fn at(folder: &Path, limits: &StoreConfig) -> Option<Self> {
        // `folder` may not exist, since an operation that saved only to the content store has no trash folder.
        let space = folder.ancestors().find_map(|existing| files::space(existing).ok());
        let DiskSpace { total, available: free } = space.filter(|disk| disk.total > 0)?;
        // The default `min_free` is relaxed to keep undo working on a small or crowded disk: it is at most a tenth of
        // the disk, and a sixteenth of that amount may always be used for saved data. A value that the user set holds
        // exactly.
        let is_default = limits.min_free == StoreConfig::default().min_free;
        let min_free = if is_default { limits.min_free.min(total / 10) } else { limits.min_free };
        let spared = if is_default { min_free / 16 } else { 0 };
        Some(Self {
            lacking: min_free.saturating_sub(free),
            spared,
            room: free.saturating_sub(min_free).max(spared.min(free / 4)),
        })
    }
}

/// Returns how many bytes one snapshot, or one batch of optional copies, may add to the store.
pub fn room(store: &Store) -> u64 {
    FreeSpace::at(store.root(), &store.limits).map_or(u64::MAX, |free| free.room).min(store.limits.max_size)
}
