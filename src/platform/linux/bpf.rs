//! The instructions that seccomp filters are made of.

pub use libc::sock_filter as Instruction;
use libc::{BPF_ABS, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

/// The kernel's `AUDIT_ARCH_*` for this build, or 0 where guard does not know the calls.
pub const NATIVE_ARCH: u32 = if cfg!(target_arch = "x86_64") {
    0xc000_003e
} else if cfg!(target_arch = "aarch64") {
    0xc000_00b7
} else {
    0
};
/// Marks the calls of the x32 ABI.
pub const X32_BIT: u32 = 0x4000_0000;

pub const LOAD_NUMBER: Instruction = load(0);
pub const LOAD_ARCH: Instruction = load(4);
pub const ALLOW: Instruction = finish(libc::SECCOMP_RET_ALLOW);
pub const NOTIFY: Instruction = finish(libc::SECCOMP_RET_USER_NOTIF);

pub const fn fail(errno: i32) -> Instruction {
    finish(libc::SECCOMP_RET_ERRNO | errno as u32)
}

/// Loads the low 32 bits of a call's argument, which come first in memory on every supported architecture.
pub const fn load_argument(index: u32) -> Instruction {
    load(16 + 8 * index)
}

/// Skips `yes` instructions if the test holds, else `no`.
pub fn jump(test: u32, k: u32, yes: usize, no: usize) -> Instruction {
    debug_assert!(yes.max(no) <= u8::MAX.into());
    Instruction { code: (BPF_JMP | test) as u16, jt: yes as u8, jf: no as u8, k }
}

const fn load(offset: u32) -> Instruction {
    Instruction { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

const fn finish(action: u32) -> Instruction {
    Instruction { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}
