//! The processes of a dry run. The keeper makes the namespaces, and init, their process 1, mounts the overlays, starts
//! bash and watches it.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};
use rustix::thread::{CapabilitySet, UnshareFlags};

use super::files::NEW_ROOT;
use super::inspect::{Answer, CallInspector};
use super::mounts::{OverlayTree, Rootless};
use super::report::{FinishedRun, Preparation, Report};
use super::{Attempt, calls, compare, fences, wait_for};
use crate::error::{Context, Error, Result, describe};
use crate::platform::exit::Exit;
use crate::platform::linux::isolate;
use crate::platform::seccomp::{Listener, Reply};

/// How long background jobs may go on once the shell has ended.
const GRACE: Duration = Duration::from_secs(2);
/// How long init waits for an event before it checks the deadline and the free space again.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// The pipes through which the isolated processes send the report and the command's output.
struct Pipes {
    report: PipeWriter,
    stdout: PipeWriter,
    stderr: PipeWriter,
}

/// Why init stopped watching the command.
enum Ending {
    /// The command has ended with this exit code, or has timed out if it is `None`.
    Finished(Option<u8>),
    Restart(Preparation),
}

/// Runs the keeper, the process that makes the namespaces and starts init in them. The keeper stays in the process
/// group of guard's main process, so Ctrl-C ends it, and the whole dry run with it.
pub fn run_keeper(attempt: Attempt, descriptors: Vec<OwnedFd>) {
    let keep = Vec::from_iter(descriptors.iter().map(AsRawFd::as_raw_fd));
    let Ok(descriptors) = <[OwnedFd; 3]>::try_from(descriptors) else { return };
    let [report, stdout, stderr] = descriptors.map(PipeWriter::from);
    isolate::run_isolated(&keep, || start_init(&attempt, Pipes { report, stdout, stderr }))
}

/// Starts init in new namespaces and waits for it. Returns the keeper's exit status.
fn start_init(attempt: &Attempt, pipes: Pipes) -> u8 {
    let fail = |error: Error| Report::Failed(error.to_string()).send(&[], &pipes.report);
    let started = enter_namespaces().context(|| "user namespaces are not available").and_then(|rootless| {
        let keep = [&pipes.report, &pipes.stdout, &pipes.stderr].map(AsRawFd::as_raw_fd);
        let init = || match run_init(attempt, rootless, &pipes) {
            Ok((report, contents)) => report.send(&contents, &pipes.report),
            Err(error) => fail(error),
        };
        isolate::fork(&keep, || init().is_err().into()).context(|| "cannot start a process")
    });
    started.map(wait_for).or_else(fail).is_err().into()
}

/// Moves this process into new namespaces. If that needs a user namespace too, as it does without root, this returns
/// the user's real ids.
fn enter_namespaces() -> io::Result<Option<Rootless>> {
    let namespaces = UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS;
    // The initial user namespace maps the whole range of ids, whose length is `u32::MAX`.
    let all_ids = fs::read_to_string("/proc/self/uid_map").map_or(true, |map| map.contains("4294967295"));
    if all_ids && isolate::unshare(namespaces).is_ok() {
        return Ok(None);
    }
    let ids = Rootless { uid: rustix::process::geteuid().as_raw(), gid: rustix::process::getegid().as_raw() };
    isolate::unshare(namespaces | UnshareFlags::NEWUSER)?;
    map_ids(&format!("0 {} 1", ids.uid), &format!("0 {} 1", ids.gid))?;
    Ok(Some(ids))
}

fn map_ids(users: &str, groups: &str) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", users)?;
    fs::write("/proc/self/gid_map", groups)
}

/// Does all of init's work: it mounts the overlays, runs the command, and compares the result with the disk.
fn run_init(attempt: &Attempt, rootless: Option<Rootless>, pipes: &Pipes) -> Result<(Report, Vec<u8>)> {
    let deadline = attempt.deadline();
    detach(&pipes.report).context(|| "cannot leave the terminal")?;
    isolate::raise_loopback().context(|| "cannot set up an empty network")?;
    let umask = rustix::process::umask(rustix::fs::Mode::empty());
    let mut inspector = CallInspector::new(OverlayTree::build(attempt, rootless)?, attempt);
    rustix::process::umask(umask);
    let (shell, listener) = start(attempt, rootless, pipes).context(|| "cannot start bash")?;
    let ending = serve(deadline, shell, &listener, &mut inspector);
    // This is `kill(-1)`. From process 1 of a pid namespace, it reaches every other process in there and none outside.
    if rustix::process::getpid().is_init() {
        // The kill fails only if no other process is left.
        let _ = rustix::process::kill_process_group(Pid::INIT, Signal::KILL);
    }
    while rustix::process::wait(WaitOptions::empty()).is_ok() {}
    match ending.context(|| "cannot watch the dry run")? {
        Ending::Restart(preparation) => Ok((Report::Restart(preparation), Vec::new())),
        Ending::Finished(exit_code) => {
            inspector.check_space();
            let (found, contents) = compare::changes(&mut inspector.fixer);
            let caveats = inspector.fixer.caveats;
            Ok((Report::Done(FinishedRun { exit_code, caveats, ..found }), contents))
        }
    }
}

/// Starts a new session, which has no terminal. Fails if guard's main process has already died.
fn detach(report: &PipeWriter) -> io::Result<()> {
    // If the main process died before the parent-death signals were set up, the report's pipe has no reader.
    let mut pipe = [PollFd::new(report, PollFlags::OUT)];
    rustix::event::poll(&mut pipe, Some(&TICK))?;
    if pipe[0].revents().contains(PollFlags::ERR) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    Ok(rustix::process::setsid().map(drop)?)
}

/// Starts bash under the seccomp filter, and returns its pid and the filter's listener. The child sends the listener
/// over a socket, followed by an error message if it cannot start bash.
fn start(attempt: &Attempt, rootless: Option<Rootless>, pipes: &Pipes) -> io::Result<(Pid, Listener)> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let keep = [theirs.as_raw_fd(), pipes.stdout.as_raw_fd(), pipes.stderr.as_raw_fd()];
    let shell = isolate::fork(&keep, move || {
        let Err(error) = become_shell(attempt, rootless, pipes, &theirs);
        // If nobody reads the message, the exit status still shows the failure.
        let _ = write!(&theirs, " {}", describe(&error));
        127
    })?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let mut failure = String::new();
    ours.read_to_string(&mut failure)?;
    let listener = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) if failure.is_empty() => fds.next().map(Listener::from),
        _ => None,
    });
    Ok((shell, listener.ok_or_else(|| io::Error::other(failure.trim()))?))
}

/// Confines this process, sends its seccomp listener to init, and replaces the process with bash. It returns only on
/// failure.
fn become_shell(
    attempt: &Attempt,
    rootless: Option<Rootless>,
    pipes: &Pipes,
    to_init: &UnixStream,
) -> io::Result<std::convert::Infallible> {
    let request = &attempt.request;
    if let Some(ids) = rootless {
        // A process in a chroot may not make a user namespace, so this one goes back to the real root, which is its
        // current folder, while it makes the namespace.
        rustix::process::chroot(".")?;
        isolate::unshare(UnshareFlags::NEWUSER)?;
        map_ids(&format!("{} 0 1", ids.uid), &format!("{} 0 1", ids.gid))?;
        rustix::process::chroot(NEW_ROOT)?;
    }
    std::env::set_current_dir(&request.places.cwd)?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(&pipes.stdout)?;
    rustix::stdio::dup2_stderr(&pipes.stderr)?;
    let between_users = CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::KILL;
    isolate::keep_capabilities(isolate::FILE_CAPABILITIES | between_users)?;
    let listener = calls::filter().listen()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, fds) = (SendAncillaryBuffer::new(&mut space), [listener.as_fd()]);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    rustix::net::sendmsg(to_init, &[IoSlice::new(b" ")], &mut control, SendFlags::empty())?;

    let mut bash = Command::new("bash");
    bash.args(["-c", "--"]).arg(&request.command).env_clear().envs(request.env.iter().cloned());
    if !request.fences.is_empty() {
        bash.env("TMPDIR", fences::PRIVATE_TEMP);
    }
    Err(bash.exec())
}

/// Answers the command's trapped system calls until every process has ended or time is up.
fn serve(
    deadline: Option<Instant>,
    shell: Pid,
    listener: &Listener,
    inspector: &mut CallInspector,
) -> io::Result<Ending> {
    let shell_end = rustix::process::pidfd_open(shell, PidfdFlags::empty())?;
    let mut exited: Option<(u8, Instant)> = None;
    loop {
        let mut waits = [PollFd::new(listener, PollFlags::IN), PollFd::new(&shell_end, PollFlags::IN)];
        let waits = &mut waits[..if exited.is_some() { 1 } else { 2 }];
        rustix::io::retry_on_intr(|| rustix::event::poll(waits, Some(&TICK)))?;
        if !waits[0].revents().contains(PollFlags::IN) {
            inspector.check_space();
        } else if let Some(held) = listener.receive() {
            match inspector.inspect(&held) {
                Answer::Proceed => listener.reply(held.id, Reply::Continue),
                Answer::Fail(errno) => listener.reply(held.id, Reply::Fail(errno)),
                Answer::Restart(preparation) => return Ok(Ending::Restart(preparation)),
            }
        }
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == shell => {
                    let signal = status.terminating_signal().map_or(Exit::GuardFailed, Exit::Signal);
                    exited =
                        Some((status.exit_status().map_or(signal.code(), |code| code as u8), Instant::now()));
                }
                Ok(Some(_)) => {}
                Err(Errno::CHILD) => return Ok(Ending::Finished(exited.map(|(code, _)| code))),
                Ok(None) | Err(_) => break,
            }
        }
        let late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        match exited {
            Some((_, at)) if late || at.elapsed() > GRACE => {
                inspector.fixer.caveat("background jobs were still running, and were stopped");
            }
            None if late => {}
            _ => continue,
        }
        return Ok(Ending::Finished(exited.map(|(code, _)| code)));
    }
}
