//! The system calls that guard traps: their numbers, when each is trapped, and what its arguments mean.
//!
//! A seccomp filter suspends each trapped call and hands it to the *supervisor*, the guard process that saves files
//! before a command changes them.

use super::bpf::NATIVE_ARCH;
use super::seccomp::Notification;

/// The kernel's `AUDIT_ARCH_I386`, which marks the calls of 32-bit x86 programs.
pub const I386_ARCH: u32 = 0x4000_0003;

/// The number of `renameat`, which is 264 on x86-64 and 38 on aarch64.
const SYS_RENAMEAT: libc::c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// The flags of `open` that let the caller change or create the file.
pub const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, which `chattr` uses.
const SET_FLAGS: &[u32] = &[0x4008_6602, 0x401c_5820];

/// What a system call does if the last component of its path is a symlink.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LastSymlink {
    Follow,
    /// The symlink is followed only if the path ends in a slash.
    NoFollow,
    /// The symlink is never followed, since the call acts on the directory entry itself, as `unlink` does.
    Entry,
}

/// A path argument of a system call, with the file descriptor that a relative path starts from. A null or empty path
/// means the descriptor's own file.
#[derive(Debug, Clone, Copy)]
pub struct PathArgument {
    pub fd: i32,
    /// The address of the path in the caller's memory.
    pub path: u64,
    pub last: LastSymlink,
}

/// What a trapped system call would do, with its arguments decoded. Calls that act alike, such as `unlink` and
/// `unlinkat`, share a variant.
#[derive(Debug, Clone, Copy)]
pub enum FileCall {
    /// `open` or `creat`, with the open flags.
    Open(PathArgument, i32),
    /// `openat2`, with the address of the `struct open_how` that holds its flags.
    OpenHow(PathArgument, u64),
    /// `unlink` or `rmdir`, with the flags of `unlinkat`.
    Remove(PathArgument, i32),
    /// A rename, with the old path, the new path and the flags of `renameat2`.
    Rename(PathArgument, PathArgument, u32),
    /// A hard link, with the existing path and the new path.
    Link(PathArgument, PathArgument),
    /// `symlink` or `mknod`, with the path of the new file.
    Create(PathArgument),
    Mkdir(PathArgument),
    /// `bind`, which creates a file if the socket address at `address` is a path.
    Bind {
        address: u64,
        length: u64,
    },
    /// A call that truncates a file, or punches a hole in it.
    Rewrite(PathArgument),
    /// A call that changes a file's mode, owner, times or extended attributes.
    Meta(PathArgument),
    /// A call that changes inode flags, as `chattr` does.
    SetFlags(PathArgument),
    /// `open_by_handle_at`, which opens a file without naming its path.
    OpenByHandle,
    Exec {
        program: PathArgument,
        argv: u64,
        envp: u64,
    },
    /// A call such as `mount` or `chroot`, after which a path may lead the caller and the supervisor to different
    /// files.
    ChangeView,
    /// A call such as `setuid` or `unshare`, after which the caller may have other rights than the supervisor.
    ChangeCredentials,
    /// `landlock_restrict_self`, by which the caller puts itself in a sandbox.
    Landlock,
    /// A call whose effects guard cannot record, and that must fail as if the kernel lacked it.
    Absent,
    /// A call that changes no file. It is trapped only because the filter traps every call of a 32-bit program.
    Harmless,
}

/// The condition under which the seccomp filter hands a system call to the supervisor.
#[derive(Debug, Clone, Copy)]
pub enum TrapCondition {
    Always,
    /// The argument whose index is the first field has any bit of the second field set.
    AnyBit(u32, u32),
    /// The argument whose index is the first field equals one of the values in the second.
    OneOf(u32, &'static [u32]),
    /// The call is never handed over. The filter fails it, as if the kernel lacked it.
    Absent,
}

impl TrapCondition {
    fn holds(self, args: &[u64; 6]) -> bool {
        match self {
            Self::AnyBit(arg, mask) => args[arg as usize] as u32 & mask != 0,
            Self::OneOf(arg, values) => values.contains(&(args[arg as usize] as u32)),
            Self::Always | Self::Absent => true,
        }
    }
}

/// One row of the table of system calls: its numbers, when it is trapped, and how its arguments are decoded.
pub struct Syscall {
    /// The call's number on this build's architecture, or `None` if the architecture lacks the call.
    pub native: Option<u32>,
    /// The call's numbers on 32-bit x86, which has two versions of some calls.
    i386: &'static [u32],
    pub when: TrapCondition,
    pub decode: fn(&[u64; 6]) -> FileCall,
}

fn path(path: u64, last: LastSymlink) -> PathArgument {
    PathArgument { fd: libc::AT_FDCWD, path, last }
}

fn at(fd: u64, path: u64, last: LastSymlink) -> PathArgument {
    PathArgument { fd: fd as i32, path, last }
}

fn descriptor(fd: u64) -> PathArgument {
    at(fd, 0, LastSymlink::Follow)
}

/// Returns a path argument whose last symlink is followed unless `flags` has `AT_SYMLINK_NOFOLLOW`.
fn flagged(fd: u64, path: u64, flags: u64) -> PathArgument {
    at(
        fd,
        path,
        if flags as i32 & libc::AT_SYMLINK_NOFOLLOW == 0 {
            LastSymlink::Follow
        } else {
            LastSymlink::NoFollow
        },
    )
}

/// Returns the table's row for a call that is trapped whatever its arguments.
const fn always(native: libc::c_long, i386: &'static [u32], decode: fn(&[u64; 6]) -> FileCall) -> Syscall {
    only(TrapCondition::Always, native, i386, decode)
}

/// Returns the table's row for a call that is trapped only if `when` holds. `native` is -1 if this architecture lacks
/// the call.
const fn only(
    when: TrapCondition,
    native: libc::c_long,
    i386: &'static [u32],
    decode: fn(&[u64; 6]) -> FileCall,
) -> Syscall {
    Syscall { native: if native < 0 { None } else { Some(native as u32) }, i386, when, decode }
}

/// Expands to the number of an old call such as `SYS_unlink`, or to -1 on aarch64, which has only the newer form
/// (`unlinkat`).
macro_rules! legacy {
    ($name:ident) => {{
        #[cfg(target_arch = "x86_64")]
        let number = libc::$name;
        #[cfg(not(target_arch = "x86_64"))]
        let number = -1;
        number
    }};
}

use FileCall::{Create, Link, Meta, Mkdir, Open, Remove, Rename, Rewrite};
use LastSymlink::{Entry, Follow, NoFollow};

/// The system calls that the supervisor must see. Each row gives the native number, the numbers on 32-bit x86, and a
/// function that decodes the arguments. From number 424 on, a call has the same number on every architecture.
#[rustfmt::skip]
pub static SYSCALLS: &[Syscall] = &[
    only(TrapCondition::AnyBit(2, WRITING), libc::SYS_openat, &[295], |a| Open(at(a[0], a[1], Follow), a[2] as i32)),
    always(libc::SYS_unlinkat, &[301], |a| Remove(at(a[0], a[1], Entry), a[2] as i32)),
    only(TrapCondition::AnyBit(1, WRITING), legacy!(SYS_open), &[5], |a| Open(path(a[0], Follow), a[1] as i32)),
    always(legacy!(SYS_creat), &[8], |a| Open(path(a[0], Follow), libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)),
    always(437, &[437], |a| FileCall::OpenHow(at(a[0], a[1], Follow), a[2])), // openat2
    always(legacy!(SYS_unlink), &[10], |a| Remove(path(a[0], Entry), 0)),
    always(legacy!(SYS_rmdir), &[40], |a| Remove(path(a[0], Entry), libc::AT_REMOVEDIR)),
    always(legacy!(SYS_rename), &[38], |a| Rename(path(a[0], Entry), path(a[1], Entry), 0)),
    always(SYS_RENAMEAT, &[302], |a| Rename(at(a[0], a[1], Entry), at(a[2], a[3], Entry), 0)),
    always(libc::SYS_renameat2, &[353], |a| Rename(at(a[0], a[1], Entry), at(a[2], a[3], Entry), a[4] as u32)),
    always(legacy!(SYS_link), &[9], |a| Link(path(a[0], NoFollow), path(a[1], Entry))),
    always(libc::SYS_linkat, &[303], |a| {
        let last = if a[4] as i32 & libc::AT_SYMLINK_FOLLOW == 0 { NoFollow } else { Follow };
        Link(at(a[0], a[1], last), at(a[2], a[3], Entry))
    }),
    always(legacy!(SYS_symlink), &[83], |a| Create(path(a[1], Entry))),
    always(libc::SYS_symlinkat, &[304], |a| Create(at(a[1], a[2], Entry))),
    always(legacy!(SYS_mkdir), &[39], |a| Mkdir(path(a[0], Entry))),
    always(libc::SYS_mkdirat, &[296], |a| Mkdir(at(a[0], a[1], Entry))),
    always(legacy!(SYS_mknod), &[14], |a| Create(path(a[0], Entry))),
    always(libc::SYS_mknodat, &[297], |a| Create(at(a[0], a[1], Entry))),
    always(libc::SYS_bind, &[361], |a| FileCall::Bind { address: a[1], length: a[2] }),
    always(libc::SYS_truncate, &[92, 193], |a| Rewrite(path(a[0], Follow))),
    always(libc::SYS_ftruncate, &[93, 194], |a| Rewrite(descriptor(a[0]))),
    always(libc::SYS_fallocate, &[324], |a| Rewrite(descriptor(a[0]))),
    always(legacy!(SYS_chmod), &[15], |a| Meta(path(a[0], Follow))),
    always(libc::SYS_fchmod, &[94], |a| Meta(descriptor(a[0]))),
    always(libc::SYS_fchmodat, &[306], |a| Meta(at(a[0], a[1], Follow))),
    always(452, &[452], |a| Meta(flagged(a[0], a[1], a[3]))), // fchmodat2
    always(legacy!(SYS_chown), &[182, 212], |a| Meta(path(a[0], Follow))),
    always(legacy!(SYS_lchown), &[16, 198], |a| Meta(path(a[0], NoFollow))),
    always(libc::SYS_fchown, &[95, 207], |a| Meta(descriptor(a[0]))),
    always(libc::SYS_fchownat, &[298], |a| Meta(flagged(a[0], a[1], a[4]))),
    always(legacy!(SYS_utime), &[30], |a| Meta(path(a[0], Follow))),
    always(legacy!(SYS_utimes), &[271], |a| Meta(path(a[0], Follow))),
    always(legacy!(SYS_futimesat), &[299], |a| Meta(at(a[0], a[1], Follow))),
    always(libc::SYS_utimensat, &[320, 412], |a| Meta(flagged(a[0], a[1], a[3]))),
    always(libc::SYS_setxattr, &[226], |a| Meta(path(a[0], Follow))),
    always(libc::SYS_lsetxattr, &[227], |a| Meta(path(a[0], NoFollow))),
    always(libc::SYS_fsetxattr, &[228], |a| Meta(descriptor(a[0]))),
    always(libc::SYS_removexattr, &[235], |a| Meta(path(a[0], Follow))),
    always(libc::SYS_lremovexattr, &[236], |a| Meta(path(a[0], NoFollow))),
    always(libc::SYS_fremovexattr, &[237], |a| Meta(descriptor(a[0]))),
    always(463, &[463], |a| Meta(flagged(a[0], a[1], a[2]))), // setxattrat
    always(466, &[466], |a| Meta(flagged(a[0], a[1], a[2]))), // removexattrat
    only(TrapCondition::OneOf(1, SET_FLAGS), libc::SYS_ioctl, &[], |a| FileCall::SetFlags(descriptor(a[0]))),
    always(469, &[469], |a| FileCall::SetFlags(flagged(a[0], a[1], a[4]))), // file_setattr
    only(TrapCondition::AnyBit(2, WRITING), libc::SYS_open_by_handle_at, &[342], |_| FileCall::OpenByHandle),
    always(libc::SYS_execve, &[11], |a| FileCall::Exec { program: path(a[0], Follow), argv: a[1], envp: a[2] }),
    always(libc::SYS_execveat, &[358], |a| FileCall::Exec { program: at(a[0], a[1], Follow), argv: a[2], envp: a[3] }),
    always(libc::SYS_mount, &[21], |_| FileCall::ChangeView),
    always(libc::SYS_umount2, &[22, 52], |_| FileCall::ChangeView),
    always(429, &[429], |_| FileCall::ChangeView), // move_mount
    always(442, &[442], |_| FileCall::ChangeView), // mount_setattr
    always(libc::SYS_pivot_root, &[217], |_| FileCall::ChangeView),
    always(libc::SYS_chroot, &[61], |_| FileCall::ChangeView),
    always(libc::SYS_setns, &[346], |_| FileCall::ChangeView),
    always(libc::SYS_unshare, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setuid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setgid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setreuid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setregid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setresuid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setresgid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setfsuid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setfsgid, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_setgroups, &[], |_| FileCall::ChangeCredentials),
    always(libc::SYS_capset, &[], |_| FileCall::ChangeCredentials),
    always(446, &[446], |_| FileCall::Landlock), // landlock_restrict_self
    // This is `io_uring_setup`. No filter sees the operations of io_uring, and programs fall back to ordinary calls
    // without it.
    only(TrapCondition::Absent, 425, &[425], |_| FileCall::Absent),
];

/// Decodes a trapped call. Returns `None` if guard does not know the call numbers of the caller's architecture.
pub fn decode(notification: &Notification) -> Option<FileCall> {
    let number = notification.number;
    match notification.arch {
        NATIVE_ARCH => SYSCALLS
            .iter()
            .find(|call| call.native == Some(number))
            .map(|call| (call.decode)(&notification.args)),
        I386_ARCH => {
            let args = notification.args.map(|arg| arg & u64::from(u32::MAX));
            let call = SYSCALLS.iter().find(|call| call.i386.contains(&number) && call.when.holds(&args));
            Some(call.map_or(FileCall::Harmless, |call| (call.decode)(&args)))
        }
        _ => None,
    }
}
