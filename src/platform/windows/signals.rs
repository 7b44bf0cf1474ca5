//! Ctrl-C, which Windows delivers to every process on a console.

use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

/// Unix's number for SIGINT. Windows has no signals, so guard's records and exit statuses use the Unix numbers.
pub const INTERRUPT: i32 = 2;
pub const BROKEN_PIPE: i32 = 13;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Handles a console event. It returns 1 for Ctrl-C and Ctrl-Break, which tells Windows not to end the process.
extern "system" fn survive_interrupt(event: u32) -> i32 {
    [CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event).into()
}

extern "system" fn note_interrupt(event: u32) -> i32 {
    INTERRUPTED.store(true, Ordering::Relaxed);
    survive_interrupt(event)
}

pub fn catch_interrupts() -> &'static AtomicBool {
    // SAFETY: the handler only stores to an atomic.
    unsafe { SetConsoleCtrlHandler(Some(note_interrupt), 1) };
    &INTERRUPTED
}

/// Does nothing, since closing a console always ends the processes on it.
pub fn die_on_hangup() {}

/// Exits with Windows' status for Ctrl-C if `signal` is [`INTERRUPT`]. For any other signal this does nothing, since
/// Windows has no matching status.
pub fn die_of(signal: i32) {
    if signal == INTERRUPT {
        std::process::exit(STATUS_CONTROL_C_EXIT);
    }
}

/// While this value lives, Ctrl-C does not end this process. It still reaches the other processes on the console.
pub(super) struct SharedInterrupts(());

impl SharedInterrupts {
    pub fn begin() -> Self {
        // SAFETY: the handler touches no memory.
        unsafe { SetConsoleCtrlHandler(Some(survive_interrupt), 1) };
        Self(())
    }
}

impl Drop for SharedInterrupts {
    fn drop(&mut self) {
        // SAFETY: the call only takes the handler off the list.
        unsafe { SetConsoleCtrlHandler(Some(survive_interrupt), 0) };
    }
}
