//! Inspects a guarded thread through `/proc` and its memory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::capture::processes::unless_gone;
use crate::error::OrLog;
use crate::platform::process::{lock_limit, read_memory};
use crate::text::escape::escape;

const PAGE: u64 = 4096;
/// The kernel's limits on the length of a path, on the length of one argument, and on the number of arguments.
const LONGEST_PATH: usize = 4096;
const LONGEST_ARGUMENT: usize = 128 << 10;
const MOST_ARGUMENTS: usize = 1 << 20;

/// The thread that made a trapped call, by its thread id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    pub tid: i32,
}

impl Caller {
    pub fn supervisor() -> Self {
        Self { tid: rustix::process::getpid().as_raw_pid() }
    }

    /// Returns the path `/proc/TID/name`.
    pub fn proc(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.tid).into()
    }

    /// Returns the path in `/proc` of one of the thread's descriptors, or of its current folder.
    pub fn link_to(self, fd: i32) -> PathBuf {
        if fd == libc::AT_FDCWD { self.proc("cwd") } else { format!("/proc/{}/fd/{fd}", self.tid).into() }
    }

    /// Reads the thread's memory at `address` into `buffer`, and returns how many bytes were read.
    pub fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match read_memory(self.tid, address, buffer) {
            // Some sandboxes block the system call that reads another process's memory, but still allow
            // `/proc/PID/mem`.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOSYS)) => {
                File::open(self.proc("mem"))?.read_at(buffer, address)
            }
            result => result,
        }
    }

    /// Reads a null-terminated path from the thread's memory.
    pub fn path(self, address: u64) -> io::Result<OsString> {
        self.string(address, LONGEST_PATH)
    }

    fn string(self, mut address: u64, longest: usize) -> io::Result<OsString> {
        let mut text = Vec::new();
        while text.len() < longest {
            let start = text.len();
            // Reading starts small and never crosses a page, since most strings are short and the next page may
            // not be mapped.
            let wanted = (PAGE - address % PAGE).min(if start == 0 { 256 } else { PAGE });
            text.resize(start + wanted as usize, 0);
            if self.read(address, &mut text[start..])? != wanted as usize {
                break;
            }
            if let Some(end) = text[start..].iter().position(|byte| *byte == 0) {
                text.truncate(start + end);
                return Ok(OsString::from_vec(text));
            }
            address = address.wrapping_add(wanted);
        }
        Err(io::Error::from_raw_os_error(libc::EFAULT))
    }

    /// Reads a null-terminated array of strings, such as argv, from the thread's memory. Its pointers are `width` bytes
    /// each.
    pub fn strings(self, mut address: u64, width: usize) -> io::Result<Vec<OsString>> {
        let mut strings = Vec::new();
        let mut pointers = [0; 512];
        while address != 0 && strings.len() < MOST_ARGUMENTS {
            let wanted = ((PAGE - address % PAGE) as usize).clamp(width, pointers.len()) / width * width;
            let length = self.read(address, &mut pointers[..wanted])?.max(width);
            for pointer in pointers[..length].chunks_exact(width) {
                match pointer.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)) {
                    0 => return Ok(strings),
                    pointer => strings.push(self.string(pointer, LONGEST_ARGUMENT + PAGE as usize)?),
                }
            }
            address = address.wrapping_add(length as u64);
        }
        Ok(strings)
    }

    /// Returns the name of the thread's program, escaped for a message.
    pub fn name(self) -> String {
        let name = fs::read(self.proc("comm")).unwrap_or_default();
        escape(OsString::from_vec(name.trim_ascii_end().to_vec()))
    }

    /// Returns the values of these fields of `/proc/TID/status`, in the file's order.
    fn status(self, fields: &[&str]) -> Vec<String> {
        let status = String::from_utf8_lossy(&fs::read(self.proc("status")).unwrap_or_default()).into_owned();
        let wanted =
            status.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| fields.contains(name));
        wanted.map(|(_, value)| value.trim().to_owned()).collect()
    }

    /// Returns the id of the thread's process, and a descriptor that polls as ready once that process has exited.
    pub fn pidfd(self) -> Option<(i32, OwnedFd)> {
        let pid = self.status(&["Tgid"]).first()?.parse().ok()?;
        Some((pid, pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?))
    }

    /// Returns whether the process is alive. A zombie is not, unless some of its other threads still run.
    pub fn is_alive(self) -> io::Result<bool> {
        let Some(status) = unless_gone(fs::read(self.proc("status")))? else { return Ok(false) };
        let status = String::from_utf8_lossy(&status);
        let has_exited = status.contains("\nState:\tZ") || status.contains("\nState:\tX");
        Ok(!has_exited || !status.contains("\nThreads:\t1\n"))
    }

    /// Returns whether the thread runs the program `name`, as installed under `/usr` or `/bin`.
    pub fn is_system_tool(self, name: &str) -> bool {
        let program = fs::read_link(self.proc("exe")).unwrap_or_default();
        (program.starts_with("/usr") || program.starts_with("/bin")) && self.name() == name
    }

    /// Returns the thread's credentials. Two threads with equal credentials may do the same things to files.
    pub fn credentials(self) -> Vec<String> {
        let mut credentials = self.status(&["Uid", "Gid", "Groups", "CapEff"]);
        credentials.extend(fs::read_to_string(self.proc("attr/current")));
        credentials.extend(fs::read_link(self.proc("ns/user")).map(escape));
        credentials
    }

    pub fn runs_same_program_as(self, other: Self) -> bool {
        let inode = |caller: Self| fs::metadata(caller.proc("exe")).ok().map(|info| (info.dev(), info.ino()));
        inode(self).is_some_and(|mine| Some(mine) == inode(other))
    }

    /// Returns the thread's *tag*, which tells an agent's commands apart. The tag is kept in the soft limit on
    /// file locks, because Linux ignores that limit and children inherit it, even those that daemonize.
    pub fn tag(self) -> u64 {
        lock_limit(self.tid, None).map(|(soft, _)| soft).unwrap_or_else(|_| {
            let limits = fs::read_to_string(self.proc("limits")).unwrap_or_default();
            let line = limits.lines().find_map(|line| line.strip_prefix("Max file locks"));
            line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(0)
        })
    }

    /// Gives the thread a *tag*, the number that says which command it belongs to, and returns the tag. Each `serial`
    /// gives a different tag.
    pub fn set_tag(self, serial: u64) -> io::Result<u64> {
        let (_, hard) = lock_limit(self.tid, None)?;
        let tag = hard.min(1 << 40).checked_sub(serial).ok_or(io::ErrorKind::InvalidInput)?;
        lock_limit(self.tid, Some((tag, hard))).map(|_| tag)
    }

    /// Writes to the thread's stderr, unless that would block.
    pub fn tell(self, text: &str) -> Option<()> {
        let shared = self.pidfd().and_then(|(_, pidfd)| pidfd_getfd(pidfd, 2, PidfdGetfdFlags::empty()).ok());
        // Docker forbids `pidfd_getfd`, so the fallback opens stderr again through `/proc`. That works for
        // anything but a socket.
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let stderr = shared
            .or_else(|| rustix::fs::open(self.link_to(2), flags, Mode::empty()).or_log("reach a stderr"))?;
        let mut source = [PollFd::from_borrowed_fd(stderr.as_fd(), PollFlags::OUT)];
        poll(&mut source, Some(&Timespec::default())).ok().filter(|ready| *ready > 0)?;
        rustix::io::write(&stderr, &text.as_bytes()[..text.len().min(libc::PIPE_BUF)]).ok().map(drop)
    }
}
