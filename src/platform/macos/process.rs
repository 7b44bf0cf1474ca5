//! Inspects other processes, through libproc and sysctl.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::ptr::null_mut;

use crate::platform::posix::check;
use crate::platform::{ProcessId, ProcessInfo, ProcessState};

pub fn all() -> Vec<u32> {
    /// Room for the processes that start between counting the pids and listing them.
    const SPARE_ROOM: usize = 256;
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut pids = vec![0_u32; usize::try_from(count).unwrap_or(0) + SPARE_ROOM];
    // SAFETY: the call writes at most the given number of bytes, and returns a number of pids.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.truncate(count.try_into().unwrap_or(0));
    pids
}

pub fn info(pid: u32) -> Option<ProcessInfo> {
    /// With this argument the kernel also describes a process that has exited.
    const FIND_ZOMBIES: u64 = 1;
    // SAFETY: the structure is plain data, for which zeros are valid.
    let mut info: libc::proc_bsdinfo = unsafe { std::mem::zeroed() };
    let (number, size) = (pid.try_into().ok()?, size_of_val(&info) as i32);
    // SAFETY: the call writes at most `size` bytes, which is the size of `info`.
    let written = unsafe {
        libc::proc_pidinfo(number, libc::PROC_PIDTBSDINFO, FIND_ZOMBIES, (&raw mut info).cast(), size)
    };
    let state = match info.pbi_status {
        libc::SZOMB => ProcessState::Ended,
        libc::SSTOP => ProcessState::Stopped,
        _ => ProcessState::Running,
    };
    let started = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
    (written == size).then_some(ProcessInfo { id: ProcessId { pid, started }, parent: info.pbi_ppid, state })
}

pub fn arguments(pid: u32) -> Option<Vec<OsString>> {
    let (mut strings, count) = start_strings(pid)?;
    strings.truncate(count);
    Some(strings)
}

/// Returns the environment that a process was started with, as `NAME=VALUE` strings. The kernel hides it for a
/// restricted program, such as those that come with macOS.
pub fn variables(pid: u32) -> Option<Vec<OsString>> {
    let (strings, count) = start_strings(pid)?;
    Some(strings.into_iter().skip(count).collect())
}

/// Returns a value that is equal for two processes if file descriptor `descriptor` is the same pipe in both.
pub fn pipe_identity(pid: u32, descriptor: i32) -> Option<u64> {
    const PROC_PIDFDPIPEINFO: i32 = 6;
    /// `struct pipe_fdinfo` of `<sys/proc_info.h>`.
    #[repr(C)]
    struct PipeInfo {
        _file: [u64; 3],
        _stat: libc::vinfo_stat,
        handle: u64,
        _peer_handle: u64,
        _status: [i32; 2],
    }
    // SAFETY: the structure is plain data, for which zeros are valid.
    let mut info: PipeInfo = unsafe { std::mem::zeroed() };
    let (pid, size) = (pid.try_into().ok()?, size_of_val(&info) as i32);
    // SAFETY: the call writes at most `size` bytes, which is the size of `info`.
    let written =
        unsafe { libc::proc_pidfdinfo(pid, descriptor, PROC_PIDFDPIPEINFO, (&raw mut info).cast(), size) };
    (written == size && info.handle != 0).then_some(info.handle)
}

/// Returns the arguments of a process followed by its variables, and the number of arguments. The kernel
/// gives that number, the program's path, some padding, and then the strings, each of which ends in a NUL.
fn start_strings(pid: u32) -> Option<(Vec<OsString>, usize)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.try_into().ok()?];
    let mut size = 0;
    // SAFETY: with no buffer, the call only writes the size that it needs.
    check(unsafe { libc::sysctl(name.as_mut_ptr(), 3, null_mut(), &mut size, null_mut(), 0) }).ok()?;
    // The buffer gets 4 KB to spare, since the kernel returns the wrong part of the strings if they only just fit. It
    // is capped at `ARG_MAX`, since the kernel refuses a larger one.
    size = (size + 4096).min(1 << 20);
    let mut buffer = vec![0_u8; size];
    // SAFETY: the call writes at most `size` bytes, which is the length of `buffer`.
    check(unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, buffer.as_mut_ptr().cast(), &mut size, null_mut(), 0)
    })
    .ok()?;
    let (count, rest) = buffer.get(..size)?.split_first_chunk()?;
    let strings = rest.split(|byte| *byte == 0).skip(1).skip_while(|string| string.is_empty());
    let strings = strings.map(|string| OsString::from_vec(string.into())).collect();
    Some((strings, i32::from_ne_bytes(*count).try_into().ok()?))
}

/// Does nothing, since only glibc has a setting for the number of heaps.
pub fn share_one_heap() {}
