//! Inspects processes, and changes the settings of the current process.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, FILETIME, STATUS_CONTROL_C_EXIT, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::{
    BELOW_NORMAL_PRIORITY_CLASS, GetCurrentProcess, GetProcessTimes, OpenProcess, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, QueryFullProcessImageNameW, SetPriorityClass,
    WaitForSingleObject,
};

use super::clock::ticks;
use super::signals::INTERRUPT;
use super::{check, is_one_of, own};
use crate::error::OrLog;
use crate::platform::exit::Termination;
use crate::platform::{ProcessId, ProcessInfo, ProcessState};

pub fn info(pid: u32) -> Option<ProcessInfo> {
    let process = open(pid).ok()?;
    let (started, mut basics) = (start_time(&process)?, PROCESS_BASIC_INFORMATION::default());
    let (handle, size) = (process.as_raw_handle(), size_of_val(&basics) as u32);
    // SAFETY: the handle is open, and the first call writes at most `size` bytes. If it fails, `basics` stays zeroed.
    let is_running = unsafe {
        NtQueryInformationProcess(
            handle,
            ProcessBasicInformation,
            (&raw mut basics).cast(),
            size,
            null_mut(),
        );
        WaitForSingleObject(handle, 0) == WAIT_TIMEOUT
    };
    // Windows still reports the parent's pid after the parent has ended, and may have reused that pid. A process that
    // started after this child cannot be its parent.
    let is_older = |pid: &u32| open(*pid).ok().and_then(|it| start_time(&it)).is_some_and(|it| it <= started);
    let parent = u32::try_from(basics.InheritedFromUniqueProcessId).ok().filter(is_older).unwrap_or(0);
    let state = if is_running { ProcessState::Running } else { ProcessState::Ended };
    Some(ProcessInfo { id: ProcessId { pid, started }, parent, state })
}

/// Returns only the path of a process's executable, since Windows has no documented way to read its arguments.
pub fn arguments(pid: u32) -> Option<Vec<OsString>> {
    let (process, mut name) = (open(pid).ok()?, vec![0; 1 << 15]);
    let mut length = name.len() as u32;
    // SAFETY: the handle is open, and the call writes at most `length` units.
    check(unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, name.as_mut_ptr(), &mut length) })
        .ok()?;
    Some(vec![OsString::from_wide(&name[..length as usize])])
}

pub fn exists(pid: u32) -> bool {
    open(pid).map_or_else(|error| is_one_of(&error, &[ERROR_ACCESS_DENIED]), |_| true)
}

/// Returns how a process ended. An exit status has 32 bits on Windows. A status that does not fit in 8 bits becomes
/// 255, so that a failure never reads as success.
pub fn termination(status: ExitStatus) -> Termination {
    match status.code() {
        Some(STATUS_CONTROL_C_EXIT) => Termination::Signaled(INTERRUPT),
        code => Termination::Exited(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)),
    }
}

pub fn lower_priority() {
    // SAFETY: the call takes plain numbers.
    check(unsafe { SetPriorityClass(GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS) })
        .or_log("lower this process's priority");
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn duplicate_stderr() -> io::Result<File> {
    io::stderr().as_handle().try_clone_to_owned().map(File::from)
}

/// Does nothing, since [`detach`] closes no file on Windows.
pub fn keep_log_open(_log: &File) {}

/// Changes to the system's folder, since Windows lets nobody delete or rename a process's current folder. Returns a
/// handle on stdout for replies. `command::spawn_worker` has already detached this process from its caller's console
/// and handles.
pub fn detach() -> io::Result<File> {
    let system = std::env::var_os("SystemRoot").unwrap_or_else(|| r"\".into());
    std::env::set_current_dir(system).or_log("leave the folder");
    io::stdout().as_handle().try_clone_to_owned().map(File::from)
}

/// Does nothing, since on Windows all threads share one heap already.
pub fn share_one_heap() {}

/// Calls `work` on a thread with 8 MB of stack, which guard's parsers assume. The main thread has only 1 MB on Windows.
pub fn with_full_stack<T: Send>(work: fn() -> T) -> T {
    const STACK_BYTES: usize = 8 << 20;
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        }
    })
}

fn open(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes plain numbers, and returns a new handle.
    unsafe { own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, 0, pid)) }
}

fn start_time(process: &OwnedHandle) -> Option<u64> {
    let [mut started, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and the call fills in the four structures.
    check(unsafe {
        GetProcessTimes(process.as_raw_handle(), &mut started, &mut ended, &mut kernel, &mut user)
    })
    .ok()?;
    Some(ticks(started))
}
