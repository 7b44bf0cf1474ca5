//! Starts a child process that runs guard's own code, such as the supervisor that records a command, or a dry run.
//!
//! A fork copies only the calling thread. A lock that any other thread holds at that instant stays locked in the
//! child for ever, be it the standard library's, the allocator's, a logger's or guard's own. So guard forks only a
//! process that has one thread. In any other process it runs its own executable again, and sends the new process a
//! serialised request.
//!
//! The executable may be another program that uses guard as a library, and so has no subcommand for this. The new
//! process is therefore taken over by a constructor, before the program's `main` starts: see [`before_main`].

use std::ffi::CString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use rustix::process::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::process;
use crate::error::OrLog;
use crate::platform::exit::Exit;
use crate::platform::posix::check;

/// The environment variable that marks a subprocess. Its value is the file descriptor on which the request arrives.
const MARKER: &str = "GUARD_SUBPROCESS";

/// A request for a subprocess, which says what work to do. Each implementing type must be listed in `cli::subprocess`,
/// so that the new process can find the code that serves it.
pub trait Request: Serialize + DeserializeOwned {
    /// The name that tells this type of request from the others.
    const KIND: &'static str;
}

/// A serialised request, together with the other state that a forked child would have inherited.
#[derive(Serialize, Deserialize)]
struct Envelope {
    kind: String,
    request: Box<serde_json::value::RawValue>,
    descriptors: Vec<RawFd>,
    /// The name that `ps` and `pkill` know the parent by.
    process_name: CString,
}

/// Starts a child process that carries out `request`, and that owns `descriptors`.
///
/// A forked child calls `run`. If the executable is run again instead, the child calls the function that
/// `cli::subprocess` lists for this type of request. The two must do the same work.
pub fn start<R: Request>(
    request: R,
    descriptors: Vec<OwnedFd>,
    run: impl FnOnce(R, Vec<OwnedFd>),
) -> io::Result<Pid> {
    if should_start_afresh()
        && let Some(child) = start_afresh(&request, &descriptors).or_log("run this program again")
    {
        return Ok(child);
    }
    process::fork(move || run(request, descriptors))
}

/// Returns whether to run this executable again instead of forking. Forking is unsafe if this process has other
/// threads. Running again works only if guard's code is in the executable itself, and not in a shared library.
fn should_start_afresh() -> bool {
    let fields = process::stat_fields("self").unwrap_or_default();
    let field =
        |number: usize| fields.get(number - 3).and_then(|field| field.parse().ok()).unwrap_or(0_usize);
    // proc(5) calls these fields `num_threads`, `startcode` and `endcode`.
    let (threads, executables_code) = (field(20), field(26)..field(27));
    threads > 1 && executables_code.contains(&(should_start_afresh as *const () as usize))
}

/// Runs this executable again, passes it `request` and `descriptors`, and waits until it has accepted the request.
fn start_afresh<R: Request>(request: &R, descriptors: &[OwnedFd]) -> io::Result<Pid> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let envelope = Envelope {
        kind: R::KIND.into(),
        request: serde_json::value::to_raw_value(request)?,
        descriptors: descriptors.iter().map(AsRawFd::as_raw_fd).collect(),
        process_name: CString::new(std::fs::read("/proc/self/comm")?.trim_ascii_end())?,
    };
    let message = serde_json::to_vec(&envelope)?;
    let passed = [envelope.descriptors, vec![theirs.as_raw_fd()]].concat();
    // The child gets this process's arguments, so that `ps` and `pkill -f` see it as they would see a fork.
    let (mut command, mut arguments) = (Command::new("/proc/self/exe"), std::env::args_os());
    command.arg0(arguments.next().unwrap_or_default()).args(arguments);
    command.env(MARKER, theirs.as_raw_fd().to_string());
    // SAFETY: the closure only makes system calls, on descriptors that stay open until `spawn` has returned.
    unsafe { command.pre_exec(move || passed.iter().try_for_each(|fd| set_flags(*fd, 0))) };
    let mut child = command.spawn()?;
    drop(theirs);
    let sent = ours.write_all(&message).and_then(|()| ours.shutdown(Shutdown::Write));
    // The child answers with one byte once it has understood the request, and does nothing before that.
    if let Err(error) = sent.and_then(|()| ours.read_exact(&mut [0])) {
        child.kill().and_then(|()| child.wait()).or_log("end a subprocess that did not start");
        return Err(error);
    }
    Ok(Pid::from_child(&child))
}

/// Sets a descriptor's flags, and fails if it is not open.
fn set_flags(descriptor: RawFd, flags: libc::c_int) -> io::Result<()> {
    // SAFETY: the call takes plain numbers, and changes only whether the descriptor survives an `exec`.
    check(unsafe { libc::fcntl(descriptor, libc::F_SETFD, flags) }).map(drop)
}

/// Registers a constructor in every program that links guard. If the program was started as a guard subprocess, the
/// constructor calls `serve` and exits, so that `main` never runs.
macro_rules! before_main {
    ($serve:path) => {
        #[allow(unsafe_code)]
        const _: () = {
            extern "C" fn constructor() {
                $crate::platform::subprocess::take_over($serve);
            }
            // The priority 101 in the section's name makes this constructor run before those of the program itself.
            #[used]
            #[unsafe(link_section = ".init_array.00101")]
            static CONSTRUCTOR: extern "C" fn() = constructor;
        };
    };
}
pub(crate) use before_main;

/// Returns at once in an ordinary process. In a subprocess it calls `serve` and exits. Only [`before_main`] calls it.
pub fn take_over(serve: fn(Received) -> io::Result<()>) {
    let Some(marker) = std::env::var_os(MARKER) else { return };
    let socket = marker.to_str().and_then(|number| number.parse().ok()).unwrap_or(-1);
    let has_succeeded = match catch_unwind(AssertUnwindSafe(|| Received::read(socket).and_then(serve))) {
        Ok(Err(error)) => {
            let _ =
                writeln!(io::stderr(), "guard: {MARKER} is set, but its request cannot be served: {error}");
            false
        }
        outcome => outcome.is_ok(),
    };
    // SAFETY: `_exit` ends the process without running the exit handlers of a program whose `main` never started.
    unsafe { libc::_exit(if has_succeeded { 0 } else { Exit::GuardFailed.code().into() }) }
}

/// A request that has arrived in a subprocess.
pub struct Received {
    envelope: Envelope,
    parent: UnixStream,
}

impl Received {
    /// Reads the parent's request from `socket`. A setuid program refuses, since whoever starts it could otherwise make
    /// it run any command with its privileges.
    fn read(socket: RawFd) -> io::Result<Self> {
        // SAFETY: the call only reads the auxiliary vector.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return Err(io::Error::other("a setuid or otherwise privileged program accepts no requests"));
        }
        // SAFETY: `main` has not started, so there is no other thread. SIGPIPE is ignored here because Rust's runtime,
        // which would do that, never starts.
        unsafe {
            std::env::remove_var(MARKER);
            libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        }
        process::share_one_heap();
        let (mut parent, mut message) = (UnixStream::from(adopt(socket)?), Vec::new());
        parent.read_to_end(&mut message)?;
        Ok(Self { envelope: serde_json::from_slice(&message)?, parent })
    }

    pub fn kind(&self) -> &str {
        &self.envelope.kind
    }

    /// Decodes the request, tells the parent that it is accepted, and has `run` carry it out.
    pub fn serve<R: Request>(self, run: impl FnOnce(R, Vec<OwnedFd>)) -> io::Result<()> {
        let Self { envelope, mut parent } = self;
        let request = serde_json::from_str(envelope.request.get())?;
        let descriptors = envelope.descriptors.into_iter().map(adopt).collect::<io::Result<_>>()?;
        rustix::thread::set_name(&envelope.process_name)?;
        parent.write_all(b".")?;
        drop(parent);
        run(request, descriptors);
        Ok(())
    }
}

/// Takes ownership of a file descriptor that the parent has passed, and marks it close-on-exec.
fn adopt(descriptor: RawFd) -> io::Result<OwnedFd> {
    set_flags(descriptor, libc::FD_CLOEXEC)?;
    // SAFETY: the descriptor is open, and the parent has passed it for this one owner.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}
