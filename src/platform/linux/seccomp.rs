//! Installs seccomp filters, and receives and answers the system calls that they trap. See seccomp_unotify(2).

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use super::bpf::Instruction;
use crate::platform::posix::check;

// These are the kernel's `SECCOMP_IOCTL_NOTIF_*` requests.
const NOTIF_RECV: u32 = 0xc050_2100;
const NOTIF_SEND: u32 = 0xc018_2101;
/// Linux first released this request with the wrong direction bits. Every kernel accepts that old number.
const NOTIF_ID_VALID: u32 = 0x8008_2102;
const NOTIF_SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// The descriptor through which a seccomp filter hands over calls, and through which they are answered.
pub struct Listener {
    fd: OwnedFd,
    /// Whether a call that the listener has received can be interrupted only by a fatal signal. That needs Linux 5.19.
    pub shields_from_signals: bool,
}

/// A trapped system call, whose thread is stopped until the listener replies.
#[derive(Debug, Clone, Copy)]
pub struct Notification {
    pub id: u64,
    pub tid: i32,
    pub arch: u32,
    pub number: u32,
    pub args: [u64; 6],
}

/// The answer to a trapped call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// The kernel carries out the call as usual.
    Continue,
    /// The kernel skips the call, which fails with this errno.
    Fail(i32),
    /// The kernel skips the call, and the caller gets this return value.
    Return(i64),
}

/// Returns whether this thread already has a seccomp filter, as in a container. Such a filter may forbid adding
/// another, and the only way to find out is to try.
pub fn is_filtered() -> bool {
    // SAFETY: the option takes no arguments.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) != 0 }
}

/// Adds a seccomp filter to the calling thread, and to every process that it starts from now on.
pub(super) fn add_filter(program: &[Instruction], flags: libc::c_ulong) -> io::Result<libc::c_long> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    check(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
}

/// Adds a seccomp filter, and returns the listener that receives the calls it traps. Fails with `EBUSY` if an earlier
/// filter has a listener.
pub fn install(program: &[Instruction]) -> io::Result<Listener> {
    let with = |flags| {
        add_filter(
            program,
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
        )
    };
    // This flag keeps a signal from interrupting a call while the supervisor handles it. Kernels before 5.19 refuse the
    // flag.
    let attempt = || match with(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => with(0).map(|fd| (fd, false)),
        result => result.map(|fd| (fd, true)),
    };
    let (fd, shields_from_signals) = match attempt() {
        // Without CAP_SYS_ADMIN, adding a filter needs `no_new_privs`. That flag stops setuid programs from working, so
        // it is set only after an attempt without it has failed.
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
            rustix::thread::set_no_new_privs(true)?;
            attempt()?
        }
        result => result?,
    };
    // SAFETY: the call returned a new descriptor that nothing else owns.
    let listener = Listener { fd: unsafe { OwnedFd::from_raw_fd(fd as i32) }, shields_from_signals };
    // SAFETY: the request takes an integer. It only speeds up the handing over of calls, so it does not matter that
    // kernels before 6.6 refuse it.
    unsafe { libc::ioctl(listener.fd.as_raw_fd(), NOTIF_SET_FLAGS as _, SYNC_WAKE_UP) };
    Ok(listener)
}

impl Listener {
    /// Returns the next trapped call, or `None` if its caller was killed or interrupted meanwhile. This blocks, so call
    /// it only after `poll` has reported the listener as readable.
    pub fn receive(&self) -> Option<Notification> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut raw = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request fills in this structure, which it wants zeroed.
        check(unsafe { libc::ioctl(self.fd.as_raw_fd(), NOTIF_RECV as _, &mut raw) }).ok()?;
        let libc::seccomp_data { nr, arch, args, .. } = raw.data;
        Some(Notification { id: raw.id, tid: raw.pid as i32, arch, number: nr as u32, args })
    }

    /// Answers the trapped call `id`. A failure is ignored, since it means that the caller has gone.
    pub fn reply(&self, id: u64, reply: Reply) {
        let (val, error, flags) = match reply {
            Reply::Continue => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Fail(errno) => (0, -errno, 0),
            Reply::Return(value) => (value, 0, 0),
        };
        let raw = libc::seccomp_notif_resp { id, val, error, flags };
        // SAFETY: the request reads this structure.
        unsafe { libc::ioctl(self.fd.as_raw_fd(), NOTIF_SEND as _, &raw) };
    }

    /// Returns whether the trapped call `id` still waits for its reply, which proves that its thread id has not been
    /// reused.
    pub fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: the request reads one integer.
        unsafe { libc::ioctl(self.fd.as_raw_fd(), NOTIF_ID_VALID as _, &id) == 0 }
    }
}

/// Wraps a listener that another process has installed and sent over a socket.
impl From<OwnedFd> for Listener {
    fn from(fd: OwnedFd) -> Self {
        Self { fd, shields_from_signals: false }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
