//! Reads a program's output from pipes that its background jobs may keep open indefinitely.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use super::command::start_in_new_session;

/// Waits until a pipe has data or is at its end, and returns for each pipe whether it is ready. All are false if
/// `limit` passes or a signal arrives first.
pub fn wait_readable(pipes: &[&PipeReader], limit: Option<Duration>) -> io::Result<Vec<bool>> {
    let descriptors: Vec<_> = pipes.iter().map(|pipe| pipe.as_fd()).collect();
    Ok(wait_for(&descriptors, limit)?.iter().map(|events| !events.is_empty()).collect())
}

/// Waits until a file descriptor is readable, `limit` passes or a signal arrives. Returns the `poll` events of each
/// descriptor.
pub fn wait_for(sources: &[BorrowedFd<'_>], limit: Option<Duration>) -> io::Result<Vec<PollFlags>> {
    let mut polled: Vec<_> = sources.iter().map(|fd| PollFd::from_borrowed_fd(*fd, PollFlags::IN)).collect();
    match poll(&mut polled, limit.and_then(|limit| limit.try_into().ok()).as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(polled.iter().map(PollFd::revents).collect()),
        Err(error) => Err(error.into()),
    }
}

/// Returns how many bytes can be read from the pipe without waiting.
pub fn waiting_bytes(pipe: &PipeReader) -> usize {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize
}

/// Starts a `cat` that discards whatever is still written to the pipe, even after this process has exited. Otherwise a
/// background job would die of SIGPIPE the next time that it printed.
pub fn discard_rest(pipe: PipeReader) -> io::Result<()> {
    if wait_for(&[pipe.as_fd()], Some(Duration::ZERO))?[0].contains(PollFlags::HUP) {
        return Ok(());
    }
    let mut cat = Command::new("/bin/cat");
    cat.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
    start_in_new_session(&mut cat);
    let mut cat = cat.spawn()?;
    std::thread::Builder::new().spawn(move || cat.wait()).map(drop)
}

/// Converts a program's output to UTF-8 from the encoding that this system's shells write. On Unix nothing changes.
pub fn output_as_utf8(output: Vec<u8>) -> Vec<u8> {
    output
}
