//! Recognises a folder after it has been renamed, without writing a marker into it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Stat;
use crate::platform::metadata;

/// A folder's device, inode number and birth time, which stay the same when it is renamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The device number. It may change with each mount, so comparisons rely on the birth time where there is one.
    pub dev: u64,
    pub ino: u64,
    /// The birth time in nanoseconds, or 0 if it is unknown.
    pub born: i64,
}

impl Identity {
    /// Returns the identity of the folder at `path`, or `None` if no folder is there.
    pub fn of(path: &Path) -> Option<Self> {
        let stat = metadata::lstat(path).ok().filter(Stat::is_dir)?;
        Some(Self { dev: stat.dev, ino: stat.ino, born: metadata::birth(path, &stat) })
    }

    /// Returns whether `now` is surely the same folder as `self`, which was recorded earlier. An equal inode number is
    /// not enough, since inode numbers are reused.
    pub fn is_surely(self, now: Self) -> bool {
        // macOS lowers a file's birth time when its mtime is set to something older.
        let was_lowered = cfg!(target_os = "macos") && self.dev == now.dev && now.born < self.born;
        self.ino == now.ino && self.born != 0 && (self.born == now.born || was_lowered)
    }

    /// Returns whether `now` is surely not the folder that `self` was recorded from. Only birth times can prove that,
    /// since some filesystems number their inodes anew at each mount.
    pub fn is_surely_not(self, now: Self) -> bool {
        let has_births = self.born != 0 && now.born != 0;
        has_births && !self.is_surely(now) && self.born != now.born
    }
}
