//! Builds seccomp filters that refuse system calls, or suspend them until a listener has replied.

use std::io;

use libc::{BPF_JEQ, BPF_JGE, BPF_JSET, c_long};

use super::bpf::{
    ALLOW, Instruction, LOAD_ARCH, LOAD_NUMBER, NATIVE_ARCH, NOTIFY, X32_BIT, fail, jump, load_argument,
};
use super::seccomp::{self, Listener};

/// A test on the low 32 bits of one argument of a system call. The first field of a variant is the argument's index.
#[derive(Debug, Clone, Copy)]
pub enum ArgumentTest {
    Always,
    HasAny(u32, u32),
    Is(u32, u32),
    IsNoneOf(u32, &'static [i32]),
}

/// A seccomp filter that is being built. Calls that no rule matches are allowed.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(from = "SerialisedFilter", into = "SerialisedFilter")]
pub struct Filter(Vec<Instruction>);

/// The fields of each instruction, since libc's own type cannot be serialised.
type SerialisedFilter = Vec<(u16, u8, u8, u32)>;

impl From<SerialisedFilter> for Filter {
    fn from(fields: SerialisedFilter) -> Self {
        Self(fields.into_iter().map(|(code, jt, jf, k)| Instruction { code, jt, jf, k }).collect())
    }
}

impl From<Filter> for SerialisedFilter {
    fn from(filter: Filter) -> Self {
        filter.0.into_iter().map(|Instruction { code, jt, jf, k }| (code, jt, jf, k)).collect()
    }
}

impl Filter {
    /// Returns a filter that allows every native call. Calls of another ABI fail with `ENOSYS`, since they have other
    /// numbers and would bypass every rule.
    pub fn new() -> Self {
        let (native, absent) = (jump(BPF_JEQ, NATIVE_ARCH, 1, 0), fail(libc::ENOSYS));
        Self(vec![LOAD_ARCH, native, absent, LOAD_NUMBER, jump(BPF_JGE, X32_BIT, 0, 1), absent])
    }

    /// Adds a rule that makes `call` fail with `errno` if its arguments pass `when`.
    pub fn refuse(&mut self, call: c_long, when: ArgumentTest, errno: i32) {
        self.add(call, when, fail(errno));
    }

    /// Adds a rule that suspends `call` and hands it to the listener that [`Self::listen`] returns.
    pub fn hold(&mut self, call: c_long, when: ArgumentTest) {
        self.add(call, when, NOTIFY);
    }

    /// Refuses the calls by which a process could get out of its sandbox, and that neither namespaces nor Landlock
    /// stop.
    pub fn refuse_escape_routes(&mut self) {
        // No seccomp filter sees the operations of io_uring, and the kernel's keyrings are shared with processes
        // outside the sandbox. `ENOSYS` makes programs fall back to working without either feature.
        for call in [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key] {
            self.refuse(call, ArgumentTest::Always, libc::ENOSYS);
        }
        // These requests push input into the terminal, which the user's shell would read afterwards.
        for request in [libc::TIOCSTI as u32, libc::TIOCLINUX as u32] {
            self.refuse(libc::SYS_ioctl, ArgumentTest::Is(1, request), libc::EPERM);
        }
    }

    /// Refuses sockets that reach past a network namespace, such as vsock.
    pub fn keep_sockets_in_namespace(&mut self) {
        let local = &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        self.refuse(libc::SYS_socket, ArgumentTest::IsNoneOf(0, local), libc::EAFNOSUPPORT);
    }

    /// Appends a rule that ends the filter with `action` if the system call is `call` and its arguments pass `when`.
    fn add(&mut self, call: c_long, when: ArgumentTest, action: Instruction) {
        let test = match when {
            ArgumentTest::Always => Vec::new(),
            ArgumentTest::HasAny(index, bits) => vec![load_argument(index), jump(BPF_JSET, bits, 0, 1)],
            ArgumentTest::Is(index, value) => vec![load_argument(index), jump(BPF_JEQ, value, 0, 1)],
            ArgumentTest::IsNoneOf(index, values) => {
                let skips = (1..=values.len()).rev();
                let tests =
                    values.iter().zip(skips).map(|(value, skip)| jump(BPF_JEQ, *value as u32, skip, 0));
                std::iter::once(load_argument(index)).chain(tests).collect()
            }
        };
        self.0.extend([LOAD_NUMBER, jump(BPF_JEQ, call as u32, 0, test.len() + 1)]);
        self.0.extend(test);
        self.0.push(action);
    }

    /// Installs the filter on the calling thread. Every process that the thread starts inherits it.
    pub fn install(&self) -> io::Result<()> {
        seccomp::add_filter(&self.prepare()?, 0).map(drop)
    }

    /// Installs the filter on the calling thread, and returns the listener that receives the calls that the filter
    /// suspends. Fails with `EBUSY` if the thread has a listener already.
    pub fn listen(&self) -> io::Result<Listener> {
        seccomp::install(&self.prepare()?)
    }

    /// Keeps the thread from gaining privileges, even as root, and returns the finished BPF program.
    fn prepare(&self) -> io::Result<Vec<Instruction>> {
        if NATIVE_ARCH == 0 {
            return Err(io::ErrorKind::Unsupported.into());
        }
        rustix::thread::set_no_new_privs(true)?;
        Ok([&self.0[..], &[ALLOW]].concat())
    }
}
