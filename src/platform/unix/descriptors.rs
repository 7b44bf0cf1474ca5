//! Letting go of the descriptors that a background process inherited, so that nobody waits for it to close them.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::OnceLock;

/// The debug log's descriptor, which no process of guard's lets go of.
pub(super) static ALWAYS_KEPT: OnceLock<RawFd> = OnceLock::new();

/// The descriptors that were open at one moment. Listing them is slow, so most of that waits for later.
pub struct Inherited {
    low: Vec<RawFd>,
    /// New descriptors take the lowest free numbers, so whatever is open from here on is an old one.
    high: RawFd,
}

impl Inherited {
    /// Far more than the supervisor opens before it calls [`Self::release`].
    const ROOM: usize = 32;

    pub fn note() -> Self {
        let (mut low, mut high) = (Vec::new(), 0);
        while (high as usize) < low.len() + Self::ROOM {
            // SAFETY: the command only reads flags.
            low.extend((unsafe { libc::fcntl(high, libc::F_GETFD) } >= 0).then_some(high));
            high += 1;
        }
        Self { low, high }
    }

    /// Lets go of all but `kept`. The numbers stay open, on `null`, for whatever still owns them.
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
