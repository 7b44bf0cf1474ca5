//! Which folder this is, whatever its name, with no marker written into it.

use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::Stat;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// It may change with each mount, so it counts only where there is no birth time.
    pub dev: u64,
    pub ino: u64,
    /// In nanoseconds. 0 if unknown.
    pub born: i64,
}

impl Identity {
    /// `None` if no folder is there.
    pub fn of(path: &Path) -> Option<Self> {
        let info = path.symlink_metadata().ok().filter(|info| info.is_dir())?;
        let born = info.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let Stat { dev, ino, .. } = info.into();
        Some(Self { dev, ino, born: born.map_or(0, |since| since.as_nanos() as i64) })
    }

    /// Proof enough to follow it to another name. An inode number alone may have been used again.
    pub fn is_surely(self, now: Self) -> bool {
        // macOS lowers a birth time to an older mtime.
        let was_lowered = cfg!(target_os = "macos") && self.dev == now.dev && now.born < self.born;
        self.ino == now.ino && self.born != 0 && (self.born == now.born || was_lowered)
    }

    /// Proof that another folder has taken its name. Some filesystems number inodes anew at each mount.
    pub fn is_surely_not(self, now: Self) -> bool {
        let has_births = self.born != 0 && now.born != 0;
        has_births && !self.is_surely(now) && self.born != now.born
    }
}
