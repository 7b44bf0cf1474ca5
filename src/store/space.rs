//! How much more guard may write to a disk before it reaches `min_free` or `max_size`.

use std::path::Path;

use super::Store;
use crate::config::StoreConfig;
use crate::platform::{DiskSpace, files};

/// How the free space on one filesystem compares with `min_free`. `lacking` is the shortfall in bytes.
pub struct FreeSpace {
    pub lacking: u64,
    /// How many bytes of saved data a clean-up keeps even when the filesystem stays below `min_free`.
    pub spared: u64,
    /// How much more guard may write.
    room: u64,
}

impl FreeSpace {
    pub fn at(folder: &Path, limits: &StoreConfig) -> Option<Self> {
        // `folder` may not exist, since an operation that saved only to the content store has no trash folder.
        let space = folder.ancestors().find_map(|existing| files::space(existing).ok());
        let DiskSpace { total, available: free } = space.filter(|disk| disk.total > 0)?;
        // The user did not choose the default, so it is relaxed to keep undo working on a small or crowded disk.
        let is_default = limits.min_free == StoreConfig::default().min_free;
        let floor = if is_default { limits.min_free.min(total / 10) } else { limits.min_free };
        let spared = if is_default { floor / 16 } else { 0 };
        Some(Self {
            lacking: floor.saturating_sub(free),
            spared,
            room: free.saturating_sub(floor).max(spared.min(free / 4)),
        })
    }
}

/// How many bytes one snapshot may add to the store.
pub fn room(store: &Store) -> u64 {
    FreeSpace::at(store.root(), &store.limits).map_or(u64::MAX, |floor| floor.room).min(store.limits.max_size)
}
