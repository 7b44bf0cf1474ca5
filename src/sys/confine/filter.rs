//! Seccomp filters that refuse calls, or hold them until a listener has had a look.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

/// The kernel's `AUDIT_ARCH_*` for this build. All are little-endian, which [`load_argument`] relies on.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};
const X32_CALLS: u32 = 0x4000_0000;

/// A test on the low 32 bits of the argument at an index.
#[derive(Debug, Clone, Copy)]
pub enum When {
    Always,
    HasAny(u32, u32),
    Is(u32, u32),
    IsNoneOf(u32, &'static [i32]),
}

#[derive(Debug, Clone)]
pub struct Filter(Vec<sock_filter>);

impl Filter {
    /// Allows every native call. Those of another ABI have other numbers, and would pass every rule.
    pub fn new() -> Self {
        let unknown = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
        let native = jump(BPF_JEQ, ARCHITECTURE.unwrap_or(0), 1, 0);
        Self(vec![load(4), native, unknown, load(0), jump(BPF_JGE, X32_CALLS, 0, 1), unknown])
    }

    pub fn refuse(&mut self, call: c_long, when: When, errno: i32) {
        self.add(call, when, libc::SECCOMP_RET_ERRNO | errno as u32);
    }

    pub fn hold(&mut self, call: c_long, when: When) {
        self.add(call, when, libc::SECCOMP_RET_USER_NOTIF);
    }

    /// Refuses the ways out that neither namespaces nor Landlock close.
    pub fn close_side_doors(&mut self) {
        // io_uring makes calls that no filter sees. Programs fall back when it seems to be missing.
        for call in [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key] {
            self.refuse(call, When::Always, libc::ENOSYS);
        }
        // These type into the terminal, for the user's shell to read afterwards.
        for request in [libc::TIOCSTI as u32, libc::TIOCLINUX as u32] {
            self.refuse(libc::SYS_ioctl, When::Is(1, request), libc::EPERM);
        }
    }

    /// Refuses sockets that reach past a network namespace, such as vsock.
    pub fn keep_sockets_in_namespace(&mut self) {
        let local = &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        self.refuse(libc::SYS_socket, When::IsNoneOf(0, local), libc::EAFNOSUPPORT);
    }

    fn add(&mut self, call: c_long, when: When, action: u32) {
        let test = match when {
            When::Always => Vec::new(),
            When::HasAny(index, bits) => vec![load_argument(index), jump(BPF_JSET, bits, 0, 1)],
            When::Is(index, value) => vec![load_argument(index), jump(BPF_JEQ, value, 0, 1)],
            When::IsNoneOf(index, values) => {
                let skips = (1..=values.len() as u8).rev();
                let tests =
                    values.iter().zip(skips).map(|(value, skip)| jump(BPF_JEQ, *value as u32, skip, 0));
                std::iter::once(load_argument(index)).chain(tests).collect()
            }
        };
        self.0.extend([load(0), jump(BPF_JEQ, call as u32, 0, test.len() as u8 + 1)]);
        self.0.extend(test);
        self.0.push(give(action));
    }

    /// Binds the calling thread and all that it starts.
    pub fn install(&self) -> io::Result<()> {
        self.install_with(0).map(drop)
    }

    /// As [`Self::install`]; held calls come to the returned descriptor. `EBUSY` if one listens already.
    pub fn listen(&self) -> io::Result<OwnedFd> {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let fd = (self.install_with(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV))
            .or_else(|_| self.install_with(flags))?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd) })
    }

    fn install_with(&self, flags: libc::c_ulong) -> io::Result<i32> {
        ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?;
        rustix::thread::set_no_new_privs(true)?;
        let mut code = [&self.0[..], &[give(libc::SECCOMP_RET_ALLOW)]].concat();
        let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
        // SAFETY: `program` describes `code`, and both outlive the call.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result as i32),
        }
    }
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn load_argument(index: u32) -> sock_filter {
    load(16 + 8 * index)
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt, jf, k }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}

/// A call that waits for its answer.
#[derive(Debug)]
pub struct Held {
    id: u64,
    pub pid: u32,
    pub call: c_long,
    pub args: [u64; 6],
}

impl Held {
    pub fn receive(listener: BorrowedFd<'_>) -> io::Result<Self> {
        // SAFETY: the structure is plain integers, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { id: notice.id, pid: notice.pid, call: notice.data.nr.into(), args: notice.data.args })
    }

    /// Lets the kernel make the call, or fails it with `errno`. The caller may have died meanwhile.
    pub fn answer(self, listener: impl AsFd, errno: Option<i32>) {
        let flags = if errno.is_some() { 0 } else { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 };
        let answer = libc::seccomp_notif_resp { id: self.id, val: 0, error: -errno.unwrap_or(0), flags };
        // SAFETY: the request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(listener.as_fd().as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}
