//! Sockets and pipes to other programs on this machine, where only some systems have what is asked for.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ChildStdout;
use std::time::Duration;

/// A connection of any kind.
pub trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// Connects to a Unix domain socket. A read fails once it has waited for `patience`.
#[cfg(unix)]
pub fn connect_to_socket(path: &Path, patience: Duration) -> io::Result<Box<dyn Stream>> {
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(Some(patience))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
pub fn connect_to_socket(_path: &Path, _patience: Duration) -> io::Result<Box<dyn Stream>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Lets a pipe hold `size` bytes, and returns whether the system agreed.
#[cfg(target_os = "linux")]
pub fn enlarge_pipe(pipe: &ChildStdout, size: usize) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, size).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn enlarge_pipe(_pipe: &ChildStdout, _size: usize) -> bool {
    false
}
