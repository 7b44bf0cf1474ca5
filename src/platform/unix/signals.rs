//! Catches signals, and ends this process by a signal.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

/// The signal of Ctrl-C.
pub const INTERRUPT: i32 = libc::SIGINT;
/// The signal of writing to a pipe that nobody reads.
pub const BROKEN_PIPE: i32 = libc::SIGPIPE;

/// The signals that guard passes on to the program that it runs.
pub const FORWARDED: [i32; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_interrupt(_signal: libc::c_int) {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Makes Ctrl-C, SIGTERM and SIGHUP set the returned flag instead of ending the process.
pub fn catch_interrupts() -> &'static AtomicBool {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(signal, note_interrupt as *const () as libc::sighandler_t) };
    }
    &INTERRUPTED
}

/// Lets SIGHUP end the process again, as it does by default.
pub fn die_on_hangup() {
    // SAFETY: restoring a default action touches no memory.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
}

/// Ends this process by `signal`, without a core dump. guard calls this when its command died of that signal, so that
/// guard's parent sees the status that the command itself would have given.
pub fn die_of(signal: i32) {
    let no_core = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
    // Lowering a limit cannot fail.
    let _ = rustix::process::setrlimit(rustix::process::Resource::Core, no_core);
    // SAFETY: neither call touches memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// The file descriptor to which the handler of a [`SignalPipe`] writes.
static PIPE: AtomicI32 = AtomicI32::new(-1);

/// Delivers signals as data on a socket, so that `poll` can wait for them. A process may have only one `SignalPipe` at
/// a time. Dropping it restores the earlier signal handlers.
pub struct SignalPipe {
    reader: UnixStream,
    /// The end that the signal handler writes to. Another thread may write to it too, to wake the reader.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor writes to it"))]
    pub writer: UnixStream,
    replaced: Vec<(i32, libc::sigaction)>,
}

/// A signal that a [`SignalPipe`] has received.
#[derive(Debug, Clone, Copy)]
pub struct Caught {
    pub signal: i32,
    /// The pid of the sender. For a signal from the terminal, Linux gives 0, and macOS the terminal program's pid.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor reads it"))]
    pub sender: i32,
}

/// Handles a signal by writing its number and its sender's pid to [`PIPE`].
extern "C" fn write_to_pipe(signal: libc::c_int, info: *mut libc::siginfo_t, _context: *mut libc::c_void) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno;
    #[cfg(not(target_os = "linux"))]
    use libc::__error as errno;
    // SAFETY: the kernel passes valid `info`, and `write` is safe in a handler once errno is put back.
    unsafe {
        let saved = *errno();
        let message = [signal, (*info).si_pid()];
        libc::write(PIPE.load(Ordering::Relaxed), message.as_ptr().cast(), size_of_val(&message));
        *errno() = saved;
    }
}

impl SignalPipe {
    /// Starts to catch `signals`. A signal that is ignored, as SIGHUP is under `nohup`, stays ignored so that children
    /// ignore it too. The exception is SIGCHLD, which is caught even if it was ignored.
    pub fn catch(signals: &[i32]) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        PIPE.store(writer.as_raw_fd(), Ordering::Relaxed);
        let mut replaced = Vec::new();
        for signal in signals {
            // SAFETY: all zeros is a valid action, and the handler does only what handlers may.
            unsafe {
                let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                new.sa_sigaction = write_to_pipe as *const () as libc::sighandler_t;
                new.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(*signal, &new, &mut old);
                if old.sa_sigaction == libc::SIG_IGN && *signal != libc::SIGCHLD {
                    libc::sigaction(*signal, &old, std::ptr::null_mut());
                }
                replaced.push((*signal, old));
            }
        }
        Ok(Self { reader, writer, replaced })
    }

    /// Returns the signals that have arrived, without waiting.
    pub fn take(&self) -> Vec<Caught> {
        let mut bytes = [0; 512];
        let length = (&self.reader).read(&mut bytes).unwrap_or(0);
        let (numbers, _) = bytes[..length].as_chunks();
        let (pairs, _) = numbers.as_chunks();
        let caught = |[signal, sender]: &[[u8; 4]; 2]| Caught {
            signal: i32::from_ne_bytes(*signal),
            sender: i32::from_ne_bytes(*sender),
        };
        pairs.iter().map(caught).collect()
    }
}

impl AsFd for SignalPipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Drop for SignalPipe {
    fn drop(&mut self) {
        for (signal, old) in &self.replaced {
            // SAFETY: `old` is the action that the kernel returned for this signal.
            unsafe { libc::sigaction(*signal, old, std::ptr::null_mut()) };
        }
    }
}
