//! Forking the supervisor, and looking into the processes that it watches.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::OnceLock;

use rustix::process::Pid;

use super::check;

/// Runs `child` in a copy of this process, which never returns or runs destructors.
///
/// Of a process with several threads only the calling one is copied, so `child` must not take a lock
/// that another may hold. The allocator's are safe, and guard's supervisor takes no others.
pub fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: the child keeps to the rule above, and leaves through `_exit`.
    match Pid::from_raw(check(unsafe { libc::fork() })?) {
        Some(pid) => Ok(pid),
        None => {
            share_one_heap();
            let panicked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err();
            // SAFETY: ends the process, without flushing buffers that belong to the parent.
            unsafe { libc::_exit(i32::from(panicked)) }
        }
    }
}

/// In a process that is soon over, a heap of its own for each thread takes longer to set up than it saves.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a parameter of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// The id of a process's group, or of this one's. It is 0 if the group's leader lives outside this
/// namespace, as under `docker exec`, which rustix does not allow for.
pub fn group_of(pid: Option<Pid>) -> Option<i32> {
    // SAFETY: the call takes and returns plain numbers.
    check(unsafe { libc::getpgid(Pid::as_raw(pid)) }).ok()
}

/// The debug log's descriptor, which no process of guard's lets go of.
pub static ALWAYS_KEPT: OnceLock<RawFd> = OnceLock::new();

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

#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::os::fd::{AsRawFd, BorrowedFd};

    use super::check;

    /// Reads up to the first page that is not mapped.
    pub fn read_memory(pid: i32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
        // SAFETY: `local` covers exactly `buffer`, and `remote` is only an address in another process.
        check(unsafe { libc::process_vm_readv(pid, &local, 1, &remote, 1, 0) }).map(|length| length as usize)
    }

    /// Another process's limit on file locks, soft and hard, after setting it to `new` if that is given.
    pub fn lock_limit(pid: i32, new: Option<(u64, u64)>) -> io::Result<(u64, u64)> {
        let new = new.map(|(rlim_cur, rlim_max)| libc::rlimit64 { rlim_cur, rlim_max });
        let mut old = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: both pointers are null or point to a limit that outlives the call.
        check(unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, new, &mut old) })?;
        Ok((old.rlim_cur, old.rlim_max))
    }

    /// The wait status of somebody else's child, once it is reaped. Needs Linux 6.15.
    pub fn wait_status(pidfd: BorrowedFd<'_>) -> Option<i32> {
        const PIDFD_GET_INFO: u32 = 0xc040_ff0b;
        const INFO_EXIT: u64 = 1 << 3;
        #[repr(C)]
        struct Info {
            mask: u64,
            _ids: [u32; 13],
            exit_code: i32,
        }
        let mut info = Info { mask: INFO_EXIT, _ids: [0; 13], exit_code: 0 };
        // SAFETY: the request names a structure of 64 bytes, which `info` is.
        check(unsafe { libc::ioctl(pidfd.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) }).ok()?;
        (info.mask & INFO_EXIT != 0).then_some(info.exit_code)
    }
}
