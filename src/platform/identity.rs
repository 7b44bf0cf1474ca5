//! The methods of [`Stat`] and [`ProcessId`] that have to ask the system which file, user or process is meant.
//!
//! They are not in `types`, because the code for each system imports that module.

use super::system::{metadata, process, user};
use super::types::{ProcessId, ProcessState, Stat, Time};

impl Stat {
    pub fn is_same_inode(&self, other: &Self) -> bool {
        let has_same_number = (self.inode(), self.file_type()) == (other.inode(), other.file_type());
        has_same_number && (self.born == other.born || metadata::births_move())
    }

    /// Describes a regular file that is yet to be made.
    pub fn of_new_file(size: u64) -> Self {
        let (mtime, uid) = (Time::now(), user::id());
        Self { dev: 0, ino: 0, born: 0, mode: 0o100_644, uid, gid: 0, links: 1, size, mtime, ctime: 0 }
    }

    pub fn is_mine(&self) -> bool {
        self.uid == user::id()
    }
}

impl ProcessId {
    pub fn current() -> Self {
        Self::of(std::process::id())
    }

    /// The process that has this pid now.
    pub fn of(pid: u32) -> Self {
        process::info(pid).map_or(Self { pid, started: 0 }, |info| info.id)
    }

    /// Whether the process has not ended. Where start times are hidden, any process with this pid counts.
    pub fn is_alive(self) -> bool {
        match process::info(self.pid) {
            Some(now) => now.state != ProcessState::Ended && (self.started == 0 || now.id == self),
            None => process::exists(self.pid),
        }
    }
}
