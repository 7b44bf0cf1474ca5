//! The plain values that the platform layer takes and returns. They are the same on every system.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The bits of a mode that give the file's type, which C calls `S_IFMT`.
pub(super) const TYPE_BITS: u32 = 0o170_000;

/// A point in time, as the whole seconds since 1970 and the nanoseconds within that second.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64, pub u32);

impl Time {
    pub fn now() -> Self {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(since.as_secs() as i64, since.subsec_nanos())
    }

    pub fn plus_seconds(self, seconds: i64) -> Self {
        let Self(whole_seconds, nanos) = self;
        Self(whole_seconds.saturating_add(seconds), nanos)
    }

    /// Returns the time in nanoseconds since 1970.
    pub fn nanos(self) -> i64 {
        let Self(seconds, nanos) = self;
        seconds.saturating_mul(1_000_000_000).saturating_add(nanos.into())
    }
}

/// A device number and an inode number, which together identify a file.
pub type Inode = (u64, u64);

/// The metadata of one file, read without following a symlink. The bits of `mode` have their Unix meaning on every
/// system.
///
/// `metadata::lstat` and `metadata::fstat` fill in every field. Converting a `std::fs::Metadata` is enough for the
/// mode, size and mtime, but on Windows it leaves placeholders in the other fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
pub struct Stat {
    pub dev: u64,
    pub ino: u64,
    /// The birth time in nanoseconds since 1970, or 0 if unknown. It distinguishes a file from a deleted one that had
    /// the same inode number.
    pub born: i64,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub links: u32,
    /// The length in bytes, or the device number if the file is a device.
    pub size: u64,
    pub mtime: Time,
    /// The time of the last change to the inode, in nanoseconds since 1970.
    pub ctime: i64,
}

/// The serialised form of a [`Stat`]. An array without field names keeps the store's journals small.
type Row = (u64, u64, i64, u32, u32, u32, u32, u64, Time, i64);

impl From<Row> for Stat {
    fn from((dev, ino, born, mode, uid, gid, links, size, mtime, ctime): Row) -> Self {
        Self { dev, ino, born, mode, uid, gid, links, size, mtime, ctime }
    }
}

impl From<Stat> for Row {
    fn from(stat: Stat) -> Self {
        let Stat { dev, ino, born, mode, uid, gid, links, size, mtime, ctime } = stat;
        (dev, ino, born, mode, uid, gid, links, size, mtime, ctime)
    }
}

impl Stat {
    /// Returns the `S_IFMT` bits of the mode.
    pub fn file_type(&self) -> u32 {
        self.mode & TYPE_BITS
    }

    pub fn permissions(&self) -> u32 {
        self.mode & !TYPE_BITS
    }

    pub fn is_dir(&self) -> bool {
        self.file_type() == 0o040_000
    }

    pub fn is_file(&self) -> bool {
        self.file_type() == 0o100_000
    }

    pub fn is_symlink(&self) -> bool {
        self.file_type() == 0o120_000
    }

    pub fn is_socket(&self) -> bool {
        self.file_type() == 0o140_000
    }

    pub fn is_block_device(&self) -> bool {
        self.file_type() == 0o060_000
    }

    /// Returns whether the file is a block device or a character device.
    pub fn is_device(&self) -> bool {
        self.is_block_device() || self.file_type() == 0o020_000
    }

    pub fn inode(&self) -> Inode {
        (self.dev, self.ino)
    }

    /// Returns whether two files have the same mode, owner, size and mtime, whichever inodes they are. The size and the
    /// mtime are compared only for regular files and symlinks.
    pub fn looks_like(&self, other: &Self) -> bool {
        let has_content = self.is_file() || self.is_symlink();
        (self.mode, self.uid, self.gid) == (other.mode, other.uid, other.gid)
            && (!has_content || (self.size, self.mtime) == (other.size, other.mtime))
    }
}

/// The user's home, and the folders in which programs keep their data and their settings.
pub struct UserFolders {
    pub home: PathBuf,
    pub data: PathBuf,
    pub config: PathBuf,
}

/// The type of an entry in a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    /// A FIFO, a socket or a device.
    Special,
}

/// Something that a process may or may not be allowed to do with a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

/// Why a path cannot be looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LookupFailure {
    NotFound,
    NotAFolder,
    TooManyLinks,
    TooLong,
}

/// The size of a filesystem, in bytes. `total` is 0 for a filesystem that reports no size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DiskSpace {
    pub total: u64,
    /// The free space that an ordinary user may fill.
    pub available: u64,
}

/// The outcome of an attempt to create a FIFO, a socket or a device.
#[must_use]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no special files"))]
pub enum SpecialFile {
    Made,
    /// The system cannot make this socket, so nothing is at its path. A socket holds no data, and its
    /// server makes a new one when it starts, so the caller can go on without it.
    SkippedSocket,
}

/// Identifies one process, even after it has ended. The system reuses a pid, but never with the same start time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    /// When the process started, in a unit of the system's choosing, or 0 if the system would not say.
    pub started: u64,
}

/// One row of the system's table of processes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProcessInfo {
    pub id: ProcessId,
    /// The parent's pid, or 0 if the parent lives outside this process's container.
    pub parent: u32,
    pub state: ProcessState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessState {
    Running,
    /// A signal such as Ctrl-Z's has suspended the process.
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no such signal"))]
    Stopped,
    /// The process has exited, and its parent has not yet waited for it.
    Ended,
}
