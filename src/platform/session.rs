//! Starting a program away from the caller's terminal.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// The program will have no controlling terminal, and its `kill 0` will not reach the caller.
pub fn start_in_new_session(command: &mut Command) {
    // SAFETY: setsid is async-signal-safe, and the closure neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            // It fails only for a group leader, which a sandbox's own set-up has already detached.
            let _ = rustix::process::setsid();
            Ok(())
        });
    }
}
