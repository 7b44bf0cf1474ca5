//! The ways of starting a program that the standard library's `Command` has no portable method for.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

pub use rustix::process::Resource;
use rustix::process::{Rlimit, getrlimit, setrlimit};

/// Sets the program's `argv[0]`.
pub fn set_name(command: &mut Command, name: impl AsRef<OsStr>) -> &mut Command {
    command.arg0(name)
}

/// Adds `text` to the command line without quoting it. Only Windows quotes arguments, so on Unix this is
/// `Command::arg`.
pub fn add_unquoted(command: &mut Command, text: &OsStr) {
    command.arg(text);
}

/// Starts a background program that will call `process::detach` and outlive this process.
pub fn spawn_worker(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Runs the program in this process's place, and returns only if it could not be started.
pub fn replace_this_process(command: &mut Command) -> io::Error {
    command.exec()
}

/// Makes the program start in a new session, so that it has no controlling terminal and its `kill 0` does not reach
/// this process.
pub fn start_in_new_session(command: &mut Command) {
    // SAFETY: setsid is async-signal-safe, and the closure neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            // `setsid` fails only in the leader of a process group. The child leads a group only if a sandbox's set-up
            // has already given it a new session, so the error is ignored.
            let _ = rustix::process::setsid();
            Ok(())
        });
    }
}

/// Makes the new process write its pid and a newline to `pipe`, before it runs the program.
pub fn report_pid(command: &mut Command, pipe: OwnedFd) {
    let report = move || {
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "{}", std::process::id())?;
        rustix::io::write(&pipe, &line.get_ref()[..line.position() as usize])?;
        Ok(())
    };
    // SAFETY: the closure formats a number on the stack, and makes only async-signal-safe calls.
    unsafe { command.pre_exec(report) };
}

/// Lowers a resource limit for the program. The hard limit is lowered too, so the program cannot raise it again.
pub fn limit(command: &mut Command, resource: Resource, value: u64) {
    let lowered = |old: Option<u64>| Some(old.map_or(value, |old| old.min(value)));
    let old = getrlimit(resource);
    let new = Rlimit { current: lowered(old.current), maximum: lowered(old.maximum) };
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, new)?)) };
}
