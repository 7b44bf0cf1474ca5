//! The classic BPF instructions that seccomp filters are made of.

pub use libc::sock_filter as Instruction;
use libc::{BPF_ABS, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

/// The kernel's `AUDIT_ARCH_*` value for this build, or 0 on an architecture whose system calls guard does not know.
pub const NATIVE_ARCH: u32 = if cfg!(target_arch = "x86_64") {
    0xc000_003e
} else if cfg!(target_arch = "aarch64") {
    0xc000_00b7
} else {
    0
};
/// The bit that is set in the number of each system call of the x32 ABI.
pub const X32_BIT: u32 = 0x4000_0000;

/// Loads the system call's number.
pub const LOAD_NUMBER: Instruction = load(0);
pub const LOAD_ARCH: Instruction = load(4);
pub const ALLOW: Instruction = finish(libc::SECCOMP_RET_ALLOW);
/// Suspends the system call, and hands it to the filter's listener.
pub const NOTIFY: Instruction = finish(libc::SECCOMP_RET_USER_NOTIF);

/// Returns an instruction that makes the system call fail with `errno`.
pub const fn fail(errno: i32) -> Instruction {
    finish(libc::SECCOMP_RET_ERRNO | errno as u32)
}

/// Loads the low 32 bits of a call's argument, which come first in memory on every supported architecture.
pub const fn load_argument(index: u32) -> Instruction {
    load(16 + 8 * index)
}

/// Returns an instruction that compares the loaded value with `k` by `test`, such as `BPF_JEQ`. It skips the next `yes`
/// instructions if the test holds, and the next `no` if not.
pub fn jump(test: u32, k: u32, yes: usize, no: usize) -> Instruction {
    debug_assert!(yes.max(no) <= u8::MAX.into());
    Instruction { code: (BPF_JMP | test) as u16, jt: yes as u8, jf: no as u8, k }
}

/// Returns an instruction that loads the 32 bits at `offset` in the kernel's `struct seccomp_data`.
const fn load(offset: u32) -> Instruction {
    Instruction { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Returns an instruction that ends the filter with `action`, a `SECCOMP_RET_*` value.
const fn finish(action: u32) -> Instruction {
    Instruction { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}
