//! Ctrl-C, which Windows delivers to every process on a console.

use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

/// Windows has no signals. Records and exit statuses use the numbers that Unix has for them.
pub const INTERRUPT: i32 = 2;
pub const BROKEN_PIPE: i32 = 13;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A handler returns 1 for an event that must not end the process.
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

/// Closing a console always ends the processes on it.
pub fn die_on_hangup() {}

/// It returns for anything but Ctrl-C, which alone has an exit status of its own.
pub fn die_of(signal: i32) {
    if signal == INTERRUPT {
        std::process::exit(STATUS_CONTROL_C_EXIT);
    }
}

/// While this value lives, Ctrl-C does not end this process. It still reaches the others on the console.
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
