//! Chooses the system calls that a dry run traps, and decodes each into what it is about to do to which paths.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::platform::calls::{self, FileCall, LastSymlink, PathArgument, SYSCALLS, WRITING};
use crate::platform::linux::filter::{ArgumentTest, Filter};
use crate::platform::seccomp::Notification;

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

/// Returns the seccomp filter for the command. It traps `connect` and each call that can change a file.
pub fn filter() -> Filter {
    use FileCall::{Create, Link, Meta, Mkdir, Open, OpenHow, Remove, Rename, Rewrite};
    let mut filter = Filter::new();
    filter.refuse_escape_routes();
    filter.keep_sockets_in_namespace();
    filter.hold(libc::SYS_connect, ArgumentTest::Always);
    for call in SYSCALLS {
        // The kind of a call does not depend on its arguments, so zeros are enough to decode it.
        if let Open(..) | OpenHow(..) | Rewrite(_) | Meta(_) | Create(_) | Mkdir(_) | Remove(..) | Rename(..)
        | Link(..) = (call.decode)(&[0; 6])
            && let Some(number) = call.native
        {
            let when = match call.when {
                calls::TrapCondition::AnyBit(index, bits) => ArgumentTest::HasAny(index, bits),
                _ => ArgumentTest::Always,
            };
            filter.hold(number.into(), when);
        }
    }
    filter
}

/// Returns what a trapped call is about to do, or `None` if it changes nothing or will fail for a bad path.
pub fn intent(held: &Notification) -> Option<Intent> {
    let proc_folder = PathBuf::from(format!("/proc/{}", held.tid));
    let caller = CallingThread { memory: File::open(proc_folder.join("mem")).ok()?, proc_folder };
    if libc::c_long::from(held.number) == libc::SYS_connect {
        return caller.connection(held.args[1]);
    }
    Some(match calls::decode(held)? {
        FileCall::Open(name, flags) => caller.opening(name, flags)?,
        FileCall::OpenHow(name, how) => caller.opening(name, i32::from_ne_bytes(caller.read(how)?))?,
        FileCall::Rewrite(name) => caller.opening(name, libc::O_WRONLY)?,
        FileCall::Meta(name) => match new_owner(held) {
            Some((uid, gid)) => Intent::SetOwner { path: caller.path(name)?, uid, gid },
            None => Intent::SetAttributes(caller.path(name)?),
        },
        FileCall::Create(name) | FileCall::Mkdir(name) => Intent::Add(caller.path(name)?),
        FileCall::Remove(name, _) => Intent::Remove(caller.path(name)?),
        FileCall::Rename(from, to, flags) => {
            let exchanges = flags & libc::RENAME_EXCHANGE != 0;
            Intent::Rename { from: caller.path(from)?, to: caller.path(to)?, exchanges }
        }
        FileCall::Link(from, to) => Intent::Link { from: caller.path(from)?, to: caller.path(to)? },
        _ => return None,
    })
}

/// Returns the user and group that a `chown` call asks for, or `None` for any other call.
fn new_owner(held: &Notification) -> Option<(u32, u32)> {
    let first = match libc::c_long::from(held.number) {
        libc::SYS_fchownat => 2,
        libc::SYS_fchown => 1,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown | libc::SYS_lchown => 1,
        _ => return None,
    };
    Some((held.args[first] as u32, held.args[first + 1] as u32))
}

/// Resolves the symlinks in `path` as `canonicalize` does, but in three system calls however deep the path is. It reads
/// `/proc/1`, since this process is process 1 of the dry run.
fn resolve(path: &Path) -> Option<PathBuf> {
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    std::fs::read_link(format!("/proc/1/fd/{}", file.as_raw_fd())).ok().filter(|path| path.is_absolute())
}

/// The thread that made a trapped call, whose memory holds the call's path arguments.
struct CallingThread {
    /// The calling thread's folder in `/proc`.
    proc_folder: PathBuf,
    memory: File,
}

impl CallingThread {
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    /// Returns the intent of an `open` with these flags, or `None` if it does not open the file for writing.
    fn opening(&self, name: PathArgument, flags: i32) -> Option<Intent> {
        let last =
            if flags & (libc::O_NOFOLLOW | libc::O_EXCL) == 0 { name.last } else { LastSymlink::NoFollow };
        let path = self.path(PathArgument { last, ..name }).filter(|_| flags as u32 & WRITING != 0)?;
        Some(Intent::Write { path, truncates: flags & libc::O_TRUNC != 0 })
    }

    /// Returns the intent of a `connect` to the `sockaddr` at `address`. A Unix socket's path follows the two bytes of
    /// the address family.
    fn connection(&self, address: u64) -> Option<Intent> {
        match i32::from(u16::from_ne_bytes(self.read(address)?)) {
            libc::AF_INET | libc::AF_INET6 => Some(Intent::ConnectToNetwork),
            libc::AF_UNIX => {
                resolve(&self.read_path(libc::AT_FDCWD, address + 2)?).map(Intent::ConnectToSocket)
            }
            _ => None,
        }
    }

    /// Reads the path at `address` in the thread's memory. A relative path is joined to the thread's file descriptor
    /// `folder`, and `/proc/self` is replaced by the thread's own folder in `/proc`.
    fn read_path(&self, folder: i32, address: u64) -> Option<PathBuf> {
        let proc_folder = &self.proc_folder;
        let base = if folder == libc::AT_FDCWD {
            proc_folder.join("cwd")
        } else {
            proc_folder.join(format!("fd/{folder}"))
        };
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = if address == 0 { 0 } else { self.memory.read_at(&mut bytes, address).ok()? };
        let path = Path::new(OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?));
        let aliases = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let aliased = (aliases.iter())
            .find_map(|(alias, inside)| Some(proc_folder.join(inside).join(path.strip_prefix(alias).ok()?)));
        // Collecting drops the trailing slash that joining an empty path leaves.
        Some(aliased.unwrap_or_else(|| base.join(path)).components().collect())
    }

    /// Returns the absolute path that a path argument refers to, with symlinks resolved as the call would resolve them.
    fn path(&self, name: PathArgument) -> Option<PathBuf> {
        let path = self.read_path(name.fd, name.path)?;
        let unfollowed = || Some(resolve(path.parent()?)?.join(path.file_name()?));
        match unfollowed() {
            Some(entry) if name.last != LastSymlink::Follow && !entry.starts_with("/proc") => Some(entry),
            entry => resolve(&path).or(entry),
        }
    }
}
