//! A program that runs as this process's own child, together with every process that it starts.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_SUSPENDED, INFINITE, WaitForSingleObject};

use super::command::DETACHED;
use super::signals::SharedInterrupts;
use super::{check, own, process};
use crate::error::OrLog;
use crate::platform::ProcessId;
use crate::platform::exit::Termination;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// Resumes a suspended process. This call is undocumented, but `ResumeThread` needs the handle of the main thread,
    /// which the standard library does not expose.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// A running program and its descendants, held together by a job object. If guard is killed while the program runs,
/// Windows kills all of them.
pub struct ProcessTree {
    program: Child,
    job: OwnedHandle,
    interrupts: Option<SharedInterrupts>,
}

impl ProcessTree {
    /// Starts `command` in a new job object. With `forward_signals`, the program shares this process's console, and so
    /// gets its Ctrl-C.
    pub fn start(mut command: Command, forward_signals: bool) -> io::Result<Self> {
        // SAFETY: the call needs neither attributes nor a name, and returns a new handle.
        let job = unsafe { own(CreateJobObjectW(null(), null())) }?;
        set_limits(&job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        let interrupts = forward_signals.then(SharedInterrupts::begin);
        // The program starts suspended and is resumed once it is in the job, so that none of its children can start
        // outside the job.
        let flags = CREATE_SUSPENDED | if forward_signals { 0 } else { DETACHED };
        let mut program = command.creation_flags(flags).spawn()?;
        // SAFETY: both handles are open.
        let started =
            check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), program.as_raw_handle()) })
                // SAFETY: the handle is open.
                .and_then(|()| match unsafe { NtResumeProcess(program.as_raw_handle()) } {
                    0.. => Ok(()),
                    status => Err(io::Error::other(format!(
                        "Windows did not start the program (status {status:#x})"
                    ))),
                });
        started.inspect_err(|_| drop(program.kill()))?;
        Ok(Self { program, job, interrupts })
    }

    pub fn wait(&mut self, limit: Option<Duration>) -> io::Result<Option<Termination>> {
        let rounded_up = |limit: Duration| limit.as_micros().div_ceil(1000).min((INFINITE - 1).into()) as u32;
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.program.as_raw_handle(), limit.map_or(INFINITE, rounded_up)) };
        let Some(status) = self.program.try_wait()? else { return Ok(None) };
        set_limits(&self.job, 0).or_log("let background jobs outlive guard");
        self.interrupts = None;
        Ok(Some(process::termination(status)))
    }

    pub fn is_running(&mut self) -> bool {
        /// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
        #[repr(C)]
        struct Members {
            total: u32,
            listed: u32,
            pids: [usize; 32],
        }
        let mut members = Members { total: 0, listed: 0, pids: [0; 32] };
        let (job, size) = (self.job.as_raw_handle(), size_of::<Members>() as u32);
        // SAFETY: the handle is open, and the call writes at most `size` bytes.
        unsafe {
            QueryInformationJobObject(
                job,
                JobObjectBasicProcessIdList,
                (&raw mut members).cast(),
                size,
                null_mut(),
            )
        };
        let mut pids = members.pids.iter().take(members.listed as usize).map(|pid| *pid as u32);
        members.total > members.listed
            || pids.any(|pid| ProcessId::of(pid).is_alive() && !is_console_host(pid))
    }

    /// Kills every process of the tree. Unix asks the processes to end, but Windows cannot ask one console program
    /// without asking all the others on its console.
    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        // SAFETY: the handle is open.
        check(unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) }).or_log("end a command's processes");
    }
}

/// Returns whether `pid` is `conhost.exe`, the process behind a hidden console. It ends a moment after the program, and
/// must not count as a background job.
fn is_console_host(pid: u32) -> bool {
    let program = process::arguments(pid).into_iter().flatten().next().unwrap_or_default();
    Path::new(&program).file_name().is_some_and(|name| name.eq_ignore_ascii_case("conhost.exe"))
}

/// Sets the job's limit flags. The job always lets processes break away from it, since otherwise any attempt to start a
/// process with `CREATE_BREAKAWAY_FROM_JOB` would fail.
fn set_limits(job: &OwnedHandle, flags: u32) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (pointer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
    // SAFETY: the handle is open, and the call reads `size` bytes.
    check(unsafe {
        SetInformationJobObject(job.as_raw_handle(), JobObjectExtendedLimitInformation, pointer, size)
    })
}
