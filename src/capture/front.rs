//! The *front* process, which is the one that the user started. It starts the supervisor, asks the user the
//! supervisor's questions, and passes signals on. It stays in the terminal's foreground group, beside the command.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

use super::channel::{Channel, ToFront, ToSupervisor};
use super::database_queue::DatabaseQueue;
use super::request::Request;
use super::signal_probe::GroupSignalProbe;
use super::{Job, Mode, Outcome, Watcher, supervisor};
use crate::config::Config;
use crate::error::{Context, Error, OrLog, Result};
use crate::platform::linux::process;
use crate::platform::signals::{FORWARDED, SignalPipe};
use crate::platform::{pipes, subprocess};

/// How often the front process checks whether the job has been cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(20);
/// How long the front process waits before it starts the signal probe, an idle process that tells whether a signal went
/// to the whole process group. Most commands end sooner, and are spared that cost.
const PROBE_AFTER: Duration = Duration::from_millis(20);

/// Returns whether the job should run under a supervisor. Syscall capture and the Linux sandboxes need one. Any other
/// job gets one if the kernel lets a supervisor adopt orphans, since the supervisor then knows exactly which processes
/// belong to the command.
pub fn needs_supervisor(job: &Job<'_>) -> bool {
    matches!(job.mode, Mode::Syscall | Mode::Joined)
        || job.launch.sandbox.confinement.is_some()
        || job.launch.sandbox.is_wrapper
        || process::can_adopt_orphans()
}

/// Starts the supervisor, and answers its messages until the program has ended.
pub fn run(job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    let starting = || "cannot start the supervisor";
    let (ours, theirs) = UnixStream::pair().context(starting)?;
    let (cancel, forwards_signals, agent) = (job.cancel, job.forward_signals, job.agent);
    let config = job.config;
    let (request, descriptors) = Request::of(job, theirs);
    let supervise = |request, descriptors| supervisor::run(request, descriptors, agent);
    let supervisor = subprocess::start(request, descriptors.into_list(), supervise).context(starting)?;
    let signals = forwards_signals.then(|| SignalPipe::catch(&FORWARDED).ok()).flatten();
    serve_supervisor(Channel::new(ours), supervisor, signals, cancel, config, watcher)
}

/// Waits until one of `sources` is readable, and returns the events of each. All are empty if `limit` has passed,
/// or if a signal has interrupted the wait.
pub fn wait_for(sources: &[BorrowedFd<'_>], limit: Option<Duration>) -> Vec<PollFlags> {
    // A failed wait is treated like an interrupted one, since every caller waits again in a loop.
    pipes::wait_for(sources, limit).unwrap_or_else(|_| vec![PollFlags::empty(); sources.len()])
}

/// Answers the supervisor's messages, and passes signals and a cancellation on to it, until it reports the
/// program's end.
fn serve_supervisor(
    mut channel: Channel,
    supervisor: Pid,
    signals: Option<SignalPipe>,
    mut cancel: Option<&AtomicBool>,
    config: &Config,
    watcher: &mut dyn Watcher,
) -> Result<Outcome> {
    let start = Instant::now();
    let (mut probe, mut wants_probe) = (None::<GroupSignalProbe>, signals.is_some());
    let mut database_queue = DatabaseQueue::default();
    let (result, keeps_running) = loop {
        if cancel.take_if(|flag| flag.load(Ordering::Relaxed)).is_some() {
            channel.send(&ToSupervisor::Cancel);
        }
        let sources: Vec<_> =
            [channel.as_fd()].into_iter().chain(signals.as_ref().map(AsFd::as_fd)).collect();
        let probe_due = wants_probe.then(|| PROBE_AFTER.saturating_sub(start.elapsed()));
        let limit = probe_due.into_iter().chain(cancel.map(|_| CANCEL_CHECK)).min();
        let has_message = channel.has_buffered() || !wait_for(&sources, limit)[0].is_empty();
        if !has_message {
            // A signal from the terminal has no sender, and is not passed on, since the command gets it too. The
            // exception is SIGHUP, which the terminal sends only to the session's leader.
            let caught = signals.iter().flat_map(SignalPipe::take);
            for caught in caught.filter(|caught| caught.sender != 0 || caught.signal == libc::SIGHUP) {
                let reached_group = probe.as_mut().is_some_and(|probe| probe.has_received(caught));
                channel.send(&ToSupervisor::Signal {
                    signal: caught.signal,
                    sender: caught.sender,
                    reached_group,
                });
            }
            if probe_due.is_some() && start.elapsed() >= PROBE_AFTER {
                (probe, wants_probe) = (GroupSignalProbe::start().or_log("start the signal probe"), false);
            }
            continue;
        }
        match channel.receive() {
            Some(ToFront::Warn(message)) => watcher.warn(&message),
            Some(ToFront::Ask(path, reason)) => {
                channel.send(&ToSupervisor::Answer(watcher.allow(&path, &reason)))
            }
            Some(ToFront::AskToStart(command, reason)) => {
                channel.send(&ToSupervisor::Answer(watcher.allow_program(&command, &reason)))
            }
            Some(ToFront::SaveDatabases(task)) => database_queue.push(task, config, &mut channel),
            Some(ToFront::Stopped) if signals.is_some() => channel.send(&ToSupervisor::IsStillStopped),
            Some(ToFront::Stopped) => {}
            Some(ToFront::Stop(signal)) => {
                kill_process(getpid(), Signal::from_named_raw(signal).unwrap_or(Signal::STOP)).or_log("stop");
                channel.send(&ToSupervisor::Resumed);
            }
            Some(ToFront::Done { id, ending, summary, keeps_running }) => {
                break (Ok(Outcome { id, ending, summary, has_jobs: keeps_running }), keeps_running);
            }
            Some(ToFront::Failed { message, hint }) => {
                break (Err(hint.into_iter().fold(Error::new(message), Error::with_hint)), false);
            }
            None => {
                let error = Error::new("the supervisor was killed, so the command can change no more files");
                break (Err(error.with_hint("`guard rollback` undoes what it changed until then")), false);
            }
        }
    };
    watcher.ended();
    database_queue.finish().iter().for_each(|warning| watcher.warn(warning));
    drop(channel);
    let reap = move || _ = waitpid(Some(supervisor), WaitOptions::empty());
    if keeps_running {
        std::thread::Builder::new().spawn(reap).or_log("wait for the supervisor");
    } else {
        reap();
    }
    result
}
