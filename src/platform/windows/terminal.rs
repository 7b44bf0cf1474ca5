//! Asks the user questions on the console, and reads the console's width.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::windows::io::AsRawHandle;
use std::ptr::null;

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, FlushConsoleInputBuffer,
    GetConsoleMode, GetConsoleScreenBufferInfo, ReadConsoleW, SetConsoleMode, WriteConsoleW,
};

use super::check;
use crate::error::OrLog;

pub fn stderr_columns() -> Option<usize> {
    let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the call fills in the structure, and fails for a handle that is no console.
    check(unsafe { GetConsoleScreenBufferInfo(io::stderr().as_raw_handle(), &mut info) }).ok()?;
    usize::try_from(info.srWindow.Right - info.srWindow.Left + 1).ok().filter(|columns| *columns > 0)
}

/// This process's console, opened for asking a question.
pub struct Console {
    input: File,
    output: File,
}

impl Console {
    /// Opens the console, but only if stdin, stdout or stderr is connected to it. Agents start commands on pipes, often
    /// with a hidden console at which nobody could answer.
    pub fn open() -> Option<Self> {
        let streams =
            [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()];
        streams.into_iter().find_map(mode_of)?;
        let open = |name| File::options().read(true).write(true).open(name).ok().filter(File::is_terminal);
        let console = Self { input: open("CONIN$")?, output: open("CONOUT$")? };
        let mode = mode_of(console.output.as_raw_handle())?;
        set_mode(&console.output, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING).or_log("switch colours on");
        Some(console)
    }

    pub fn file(&self) -> &File {
        &self.output
    }

    pub fn input(&self) -> &File {
        &self.input
    }

    /// Writes `text` as UTF-16, since the console would interpret bytes in its own code page.
    pub fn write(&self, text: &str) -> io::Result<()> {
        let units: Vec<u16> = text.replace('\n', "\r\n").encode_utf16().collect();
        let mut rest = &units[..];
        while !rest.is_empty() {
            let (length, mut written) = (rest.len().min(1 << 13) as u32, 0);
            // SAFETY: the handle is open, and the call reads at most `length` units.
            check(unsafe {
                WriteConsoleW(self.output.as_raw_handle(), rest.as_ptr(), length, &mut written, null())
            })?;
            rest = rest.get(written as usize..).filter(|_| written > 0).ok_or(io::ErrorKind::WriteZero)?;
        }
        Ok(())
    }

    /// Calls `show_prompt`, and returns one line that was typed after that. Ctrl-C ends the process. That is safe on
    /// Windows, where guard never pauses a running command to ask a question.
    pub fn ask(&self, show_prompt: impl FnOnce()) -> Option<Vec<u8>> {
        let original = mode_of(self.input.as_raw_handle())?;
        let by_lines = original | ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT | ENABLE_PROCESSED_INPUT;
        set_mode(&self.input, by_lines & !ENABLE_VIRTUAL_TERMINAL_INPUT).ok()?;
        // Discard earlier input, since keys typed before the question appeared are not an answer to it.
        // SAFETY: the handle is open.
        let line =
            check(unsafe { FlushConsoleInputBuffer(self.input.as_raw_handle()) }).ok().and_then(|()| {
                show_prompt();
                self.read_line()
            });
        set_mode(&self.input, original).or_log("restore the console");
        line
    }

    /// Reads one line. Returns `None` if it starts with Ctrl-Z, which means the end of input on Windows.
    fn read_line(&self) -> Option<Vec<u8>> {
        let (mut units, mut length) = ([0_u16; 4096], 0);
        let (buffer, room) = (units.as_mut_ptr().cast(), units.len() as u32);
        // SAFETY: the handle is open, and the call writes at most `room` units.
        check(unsafe { ReadConsoleW(self.input.as_raw_handle(), buffer, room, &mut length, null()) }).ok()?;
        let line = String::from_utf16_lossy(&units[..length as usize]);
        line.strip_suffix("\r\n").filter(|line| !line.starts_with('\x1a')).map(Into::into)
    }
}

fn mode_of(console: std::os::windows::io::RawHandle) -> Option<u32> {
    let mut mode = 0;
    // SAFETY: the call writes one number, and fails for a handle that is no console.
    check(unsafe { GetConsoleMode(console, &mut mode) }).ok().map(|()| mode)
}

fn set_mode(console: &File, mode: u32) -> io::Result<()> {
    // SAFETY: the handle is open.
    check(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}
