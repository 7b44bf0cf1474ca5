//! Reads a program's output from pipes that its background jobs may keep open indefinitely.

use std::io::{self, PipeReader};
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::thread;
use std::time::{Duration, Instant};

use windows_sys::Win32::Globalization::MultiByteToWideChar;
use windows_sys::Win32::System::Console::GetConsoleOutputCP;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// Waits until a pipe has data or is at its end, or `limit` passes, and returns for each pipe whether it is ready.
///
/// Windows cannot wait on an anonymous pipe, so this polls. The pauses grow with the wait, which keeps up with a busy
/// program and costs little for a quiet one.
pub fn wait_readable(pipes: &[&PipeReader], limit: Option<Duration>) -> io::Result<Vec<bool>> {
    let start = Instant::now();
    loop {
        let ready: Vec<bool> = pipes.iter().map(|pipe| peek(pipe) != Some(0)).collect();
        match start.elapsed() {
            waited if ready.contains(&true) || limit.is_some_and(|limit| waited >= limit) => {
                return Ok(ready);
            }
            waited if waited < Duration::from_millis(1) => thread::yield_now(),
            waited => thread::sleep((waited / 4).min(LONGEST_PAUSE)),
        }
    }
}

pub fn waiting_bytes(pipe: &PipeReader) -> usize {
    peek(pipe).unwrap_or(0)
}

/// Discards whatever is still written to the pipe, for as long as this process lives. After that a write fails, but
/// Windows has no SIGPIPE that would kill the writer.
pub fn discard_rest(mut pipe: PipeReader) -> io::Result<()> {
    if peek(&pipe).is_some() {
        thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()))?;
    }
    Ok(())
}

/// Converts a command's output to UTF-8. cmd and Windows PowerShell write in the console's code page, and most other
/// programs in UTF-8. One command may run both kinds, so each line is converted separately.
pub fn output_as_utf8(output: Vec<u8>) -> Vec<u8> {
    if output.contains(&0) || str::from_utf8(&output).is_ok() {
        return output;
    }
    let convert = |line: &[u8]| match str::from_utf8(line) {
        Ok(_) => line.to_vec(),
        Err(_) => from_code_page(line).map_or_else(|| line.to_vec(), String::into_bytes),
    };
    output.split_inclusive(|byte| *byte == b'\n').flat_map(convert).collect()
}

/// Decodes `bytes` from the console's code page.
fn from_code_page(bytes: &[u8]) -> Option<String> {
    /// `CP_OEMCP`, the code page that a new console starts with. It is used if this process has no console.
    const OEM: u32 = 1;
    let (mut units, length) = (vec![0; bytes.len()], bytes.len().try_into().ok()?);
    // SAFETY: both buffers are `length` long, and no byte decodes to more than one UTF-16 unit.
    let written = unsafe {
        MultiByteToWideChar(
            GetConsoleOutputCP().max(OEM),
            0,
            bytes.as_ptr(),
            length,
            units.as_mut_ptr(),
            length,
        )
    };
    (written > 0).then(|| String::from_utf16_lossy(&units[..written as usize]))
}

/// Returns how many bytes are waiting, or `None` once the pipe has ended.
fn peek(pipe: &PipeReader) -> Option<usize> {
    let mut waiting = 0;
    // SAFETY: the handle is open, and with no buffer the call only writes the count.
    let result =
        unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut()) };
    (result != 0).then_some(waiting as usize)
}
