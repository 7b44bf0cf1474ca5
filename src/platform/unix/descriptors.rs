//! Releases the file descriptors that a background process inherited, so that a caller who reads a pipe to its end does
//! not wait for that process.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::OnceLock;

/// The file descriptor of the debug log, which [`Inherited::release`] always leaves open.
pub(super) static ALWAYS_KEPT: OnceLock<RawFd> = OnceLock::new();

/// The file descriptors that a process had when it started.
///
/// Listing all descriptors is slow, so [`Self::note`] probes only the low numbers, and [`Self::release`] lists the
/// higher ones later.
pub struct Inherited {
    /// The inherited descriptors below `high`.
    low: Vec<RawFd>,
    /// The first number that was not probed. New descriptors take the lowest free numbers, so any open descriptor from
    /// this number up is inherited.
    high: RawFd,
}

impl Inherited {
    /// How many unused descriptor numbers [`Self::note`] leaves below `high`. The process must open fewer descriptors
    /// than this before it calls [`Self::release`], or the extra ones would count as inherited.
    const ROOM: usize = 32;

    /// Records which file descriptors are open now.
    pub fn note() -> Self {
        let (mut low, mut high) = (Vec::new(), 0);
        while (high as usize) < low.len() + Self::ROOM {
            // SAFETY: the command only reads flags.
            low.extend((unsafe { libc::fcntl(high, libc::F_GETFD) } >= 0).then_some(high));
            high += 1;
        }
        Self { low, high }
    }

    /// Redirects each inherited descriptor that is not in `kept` to `null`, an open `/dev/null`. They are not closed,
    /// since other code may still own their numbers.
    pub fn release(self, kept: &[RawFd], null: BorrowedFd<'_>) {
        let listing = std::fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" });
        let open = listing
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let high: Vec<RawFd> = open.filter(|fd| *fd >= self.high).collect();
        let is_kept = |fd: &RawFd| kept.contains(fd) || ALWAYS_KEPT.get() == Some(fd);
        for fd in self.low.into_iter().chain(high).filter(|fd| !is_kept(fd)) {
            // SAFETY: `fd` is open before and after, so no owner is left with a dangling number.
            unsafe { libc::dup2(null.as_raw_fd(), fd) };
        }
    }
}
