//! The ways of starting a program that the standard library's `Command` has no portable method for.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
};

use super::signals::SharedInterrupts;

/// The creation flags that give a program a hidden console of its own, and shield it from its caller's Ctrl-C. If it
/// had no console at all, each program that it started would open a window.
pub(super) const DETACHED: u32 = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;

/// Does nothing, since on Windows a program's `argv[0]` is always its path.
pub fn set_name(command: &mut Command, _name: impl AsRef<OsStr>) -> &mut Command {
    command
}

pub fn add_unquoted(command: &mut Command, text: &OsStr) {
    command.raw_arg(text);
}

/// Runs the program, and exits with its status, since Windows has no `exec`. Returns only if the program could not be
/// started.
pub fn replace_this_process(command: &mut Command) -> io::Error {
    let _interrupts = SharedInterrupts::begin();
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

pub fn start_in_new_session(command: &mut Command) {
    command.creation_flags(DETACHED);
}

/// Starts a background program that can outlive this process, and that shares neither its console nor its standard
/// streams.
pub fn spawn_worker(command: &mut Command) -> io::Result<Child> {
    // A child inherits the handles of this process's standard streams even if its own streams are redirected. An agent
    // that reads guard's output to its end would then wait for the child too.
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call changes only a flag, and fails harmlessly for a stream that is closed.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
    // An agent may kill the whole job object that its hook runs in, so try to leave the job. Not every job allows that.
    let outside_job = command.creation_flags(DETACHED | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside_job.or_else(|_| command.creation_flags(DETACHED).spawn())
}
