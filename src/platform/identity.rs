//! The methods of [`Stat`] and [`ProcessId`] that have to ask the system which file, user or process is meant.
//!
//! These methods are not beside their types in `types.rs`, because they call the code for each system, which itself
//! imports `types.rs`.

use super::system::{metadata, process, user};
use super::types::{ProcessId, ProcessState, Stat, Time};

impl Stat {
    /// Returns whether `self` and `other` describe the same file, and not a deleted file and a new one that reuses its
    /// inode number. Birth times tell those two apart, on systems where a birth time never changes.
    pub fn is_same_inode(&self, other: &Self) -> bool {
        let has_same_number = (self.inode(), self.file_type()) == (other.inode(), other.file_type());
        has_same_number && (self.born == other.born || metadata::birth_times_can_change())
    }

    /// Returns the metadata that a regular file of `size` bytes would have if the current user created it now.
    pub fn of_new_file(size: u64) -> Self {
        let (mtime, uid) = (Time::now(), user::id());
        Self { dev: 0, ino: 0, born: 0, mode: 0o100_644, uid, gid: 0, links: 1, size, mtime, ctime: 0 }
    }

    /// Returns whether the user that this process runs as owns the file.
    pub fn is_mine(&self) -> bool {
        self.uid == user::id()
    }
}

impl ProcessId {
    pub fn current() -> Self {
        Self::of(std::process::id())
    }

    /// Returns the id of the process that has `pid` now.
    pub fn of(pid: u32) -> Self {
        process::info(pid).map_or(Self { pid, started: 0 }, |info| info.id)
    }

    /// Returns whether the process is still running or stopped. If the system hides start times, any process with the
    /// same pid counts.
    pub fn is_alive(self) -> bool {
        match process::info(self.pid) {
            Some(now) => now.state != ProcessState::Ended && (self.started == 0 || now.id == self),
            None => process::exists(self.pid),
        }
    }
}
