//! The system calls that init looks at, and the paths they name.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::fs::{Mode, OFlags};

use crate::sys::confine::filter::{Filter, Held, When};

const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
// Newer calls have one number on every architecture, and libc lacks names for some.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;

/// What a call is about to do. Paths are absolute, with symlinks resolved as the call would.
#[derive(Debug)]
pub enum Intent {
    Write { path: PathBuf, truncates: bool },
    SetAttributes(PathBuf),
    SetOwner { path: PathBuf, uid: u32, gid: u32 },
    Add(PathBuf),
    Remove(PathBuf),
    Rename { from: PathBuf, to: PathBuf, exchanges: bool },
    Link { from: PathBuf, to: PathBuf },
    ConnectToNetwork,
    ConnectToSocket(PathBuf),
}

/// Which arguments name a file.
#[derive(Clone, Copy)]
enum Name {
    Path(usize),
    /// A folder's descriptor, then a path.
    At(usize),
    Descriptor,
}

/// Whether a symlink at the end of the path is followed.
#[derive(Clone, Copy)]
enum Follow {
    Yes,
    No,
    UnlessFlagIn(usize),
}

#[derive(Clone, Copy)]
enum Shape {
    /// With the index of the flags, where there are any.
    Open(Name, Option<usize>),
    Attributes(Name, Follow),
    /// With the index of the user id.
    Owner(Name, Follow, usize),
    Add(Name),
    Remove(Name),
    Rename(Name, Name),
    Link(Name, Name),
    Connect,
}

use Follow::{No, UnlessFlagIn, Yes};
use Name::{At, Descriptor};

const FIRST: Name = Name::Path(0);
const SECOND: Name = Name::Path(1);

const CALLS: &[(c_long, Shape)] = &[
    (libc::SYS_openat, Shape::Open(At(0), Some(2))),
    (libc::SYS_openat2, Shape::Open(At(0), None)),
    (libc::SYS_truncate, Shape::Open(FIRST, None)),
    (libc::SYS_fchmod, Shape::Attributes(Descriptor, Yes)),
    (libc::SYS_fchmodat, Shape::Attributes(At(0), Yes)),
    (SYS_FCHMODAT2, Shape::Attributes(At(0), UnlessFlagIn(3))),
    (libc::SYS_utimensat, Shape::Attributes(At(0), UnlessFlagIn(3))),
    (libc::SYS_setxattr, Shape::Attributes(FIRST, Yes)),
    (libc::SYS_lsetxattr, Shape::Attributes(FIRST, No)),
    (libc::SYS_fsetxattr, Shape::Attributes(Descriptor, Yes)),
    (SYS_SETXATTRAT, Shape::Attributes(At(0), UnlessFlagIn(2))),
    (libc::SYS_removexattr, Shape::Attributes(FIRST, Yes)),
    (libc::SYS_lremovexattr, Shape::Attributes(FIRST, No)),
    (libc::SYS_fremovexattr, Shape::Attributes(Descriptor, Yes)),
    (SYS_REMOVEXATTRAT, Shape::Attributes(At(0), UnlessFlagIn(2))),
    (libc::SYS_fchown, Shape::Owner(Descriptor, Yes, 1)),
    (libc::SYS_fchownat, Shape::Owner(At(0), UnlessFlagIn(4), 2)),
    (libc::SYS_mkdirat, Shape::Add(At(0))),
    (libc::SYS_mknodat, Shape::Add(At(0))),
    (libc::SYS_symlinkat, Shape::Add(At(1))),
    (libc::SYS_unlinkat, Shape::Remove(At(0))),
    (libc::SYS_renameat, Shape::Rename(At(0), At(2))),
    (libc::SYS_renameat2, Shape::Rename(At(0), At(2))),
    (libc::SYS_linkat, Shape::Link(At(0), At(2))),
    (libc::SYS_connect, Shape::Connect),
];

#[cfg(target_arch = "x86_64")]
const OLD_CALLS: &[(c_long, Shape)] = &[
    (libc::SYS_open, Shape::Open(FIRST, Some(1))),
    (libc::SYS_creat, Shape::Open(FIRST, None)),
    (libc::SYS_chmod, Shape::Attributes(FIRST, Yes)),
    (libc::SYS_utime, Shape::Attributes(FIRST, Yes)),
    (libc::SYS_utimes, Shape::Attributes(FIRST, Yes)),
    (libc::SYS_futimesat, Shape::Attributes(At(0), Yes)),
    (libc::SYS_chown, Shape::Owner(FIRST, Yes, 1)),
    (libc::SYS_lchown, Shape::Owner(FIRST, No, 1)),
    (libc::SYS_mkdir, Shape::Add(FIRST)),
    (libc::SYS_mknod, Shape::Add(FIRST)),
    (libc::SYS_symlink, Shape::Add(SECOND)),
    (libc::SYS_unlink, Shape::Remove(FIRST)),
    (libc::SYS_rmdir, Shape::Remove(FIRST)),
    (libc::SYS_rename, Shape::Rename(FIRST, SECOND)),
    (libc::SYS_link, Shape::Link(FIRST, SECOND)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: &[(c_long, Shape)] = &[];

pub fn filter() -> Filter {
    let mut filter = Filter::new();
    filter.close_side_doors();
    filter.keep_sockets_in_namespace();
    for (call, shape) in CALLS.iter().chain(OLD_CALLS) {
        match shape {
            Shape::Open(_, Some(flags)) => filter.hold(*call, When::HasAny(*flags as u32, WRITING as u32)),
            _ => filter.hold(*call, When::Always),
        }
    }
    filter
}

/// `None` for a call that changes nothing, or that will fail for a bad path.
pub fn intent(held: &Held) -> Option<Intent> {
    let (_, shape) = CALLS.iter().chain(OLD_CALLS).find(|(call, _)| *call == held.call)?;
    let caller = Caller { held, memory: File::open(format!("/proc/{}/mem", held.pid)).ok()? };
    let args = held.args;
    Some(match *shape {
        Shape::Open(name, index) => {
            let flags = match index {
                Some(index) => args[index] as i32,
                None if held.call == libc::SYS_openat2 => i32::from_ne_bytes(caller.read(args[2])?),
                None => libc::O_WRONLY,
            };
            let follow = if flags & (libc::O_NOFOLLOW | libc::O_EXCL) == 0 { Yes } else { No };
            let path = caller.path(name, follow).filter(|_| flags & WRITING != 0)?;
            Intent::Write { path, truncates: flags & libc::O_TRUNC != 0 }
        }
        Shape::Attributes(name, follow) => Intent::SetAttributes(caller.path(name, follow)?),
        Shape::Owner(name, follow, ids) => Intent::SetOwner {
            path: caller.path(name, follow)?,
            uid: args[ids] as u32,
            gid: args[ids + 1] as u32,
        },
        Shape::Add(name) => Intent::Add(caller.path(name, No)?),
        Shape::Remove(name) => Intent::Remove(caller.path(name, No)?),
        Shape::Rename(from, to) => {
            let exchanges = held.call == libc::SYS_renameat2 && args[4] as u32 & libc::RENAME_EXCHANGE != 0;
            Intent::Rename { from: caller.path(from, No)?, to: caller.path(to, No)?, exchanges }
        }
        Shape::Link(from, to) => Intent::Link { from: caller.path(from, No)?, to: caller.path(to, No)? },
        Shape::Connect => match i32::from(u16::from_ne_bytes(caller.read(args[1])?)) {
            libc::AF_INET | libc::AF_INET6 => Intent::ConnectToNetwork,
            libc::AF_UNIX => Intent::ConnectToSocket(resolve(&caller.text(args[1] + 2)?)?),
            _ => return None,
        },
    })
}

/// As `canonicalize`, in three system calls however deep the path is.
fn resolve(path: &Path) -> Option<PathBuf> {
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    std::fs::read_link(format!("/proc/1/fd/{}", file.as_raw_fd())).ok().filter(|path| path.is_absolute())
}

struct Caller<'a> {
    held: &'a Held,
    memory: File,
}

impl Caller<'_> {
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    /// The path at `address`, made absolute with the caller's current folder.
    fn text(&self, address: u64) -> Option<PathBuf> {
        self.text_in(libc::AT_FDCWD, address)
    }

    fn text_in(&self, folder: i32, address: u64) -> Option<PathBuf> {
        let own = PathBuf::from(format!("/proc/{}", self.held.pid));
        let base = if folder == libc::AT_FDCWD { own.join("cwd") } else { own.join(format!("fd/{folder}")) };
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = if address == 0 { 0 } else { self.memory.read_at(&mut bytes, address).ok()? };
        let path = Path::new(OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?));
        let aliases = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let aliased = (aliases.iter())
            .find_map(|(alias, inside)| Some(own.join(inside).join(path.strip_prefix(alias).ok()?)));
        // Collecting drops the trailing slash that joining an empty path leaves.
        Some(aliased.unwrap_or_else(|| base.join(path)).components().collect())
    }

    fn path(&self, name: Name, follow: Follow) -> Option<PathBuf> {
        let args = self.held.args;
        let path = match name {
            Name::Path(index) => self.text(args[index])?,
            At(index) => self.text_in(args[index] as i32, args[index + 1])?,
            Descriptor => self.text_in(args[0] as i32, 0)?,
        };
        let follows = match follow {
            Yes => true,
            No => false,
            UnlessFlagIn(index) => args[index] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        };
        let unfollowed = || Some(resolve(path.parent()?)?.join(path.file_name()?));
        match unfollowed() {
            Some(entry) if !follows && !entry.starts_with("/proc") => Some(entry),
            entry => resolve(&path).or(entry),
        }
    }
}
