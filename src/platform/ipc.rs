//! Features of local sockets and pipes that only some systems have.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ChildStdout;
use std::time::Duration;

/// A two-way connection, such as a TCP or Unix domain socket.
pub trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// Connects to a Unix domain socket. A read fails once it has waited for `read_timeout`.
#[cfg(unix)]
pub fn connect_to_socket(path: &Path, read_timeout: Duration) -> io::Result<Box<dyn Stream>> {
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(Some(read_timeout))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
pub fn connect_to_socket(_path: &Path, _read_timeout: Duration) -> io::Result<Box<dyn Stream>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Sets the capacity of a pipe to `size` bytes, and returns whether that succeeded.
#[cfg(target_os = "linux")]
pub fn enlarge_pipe(pipe: &ChildStdout, size: usize) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, size).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn enlarge_pipe(_pipe: &ChildStdout, _size: usize) -> bool {
    false
}
