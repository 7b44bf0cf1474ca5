//! The *supervisor*, which is the process that starts a command and records it. The *front* is the guard process that
//! the user started, and that started the supervisor.
//!
//! The supervisor is the ancestor of every process that the command starts, which gives it the right to read their
//! memory. It moves to a session of its own, and lives until the last of those processes has ended.

use std::io::PipeReader;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::time::Instant;

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, WaitOptions, getppid, kill_process, wait};

use super::channel::{Channel, ToFront, ToSupervisor};
use super::recording::{Front, Recording};
use super::request::Descriptors;
pub use super::request::Request;
use super::start::{Started, start};
use super::{AgentBehavior, GRACE, KILL_ROUND, KILL_WAIT, processes, wait_for};
use crate::config::Config;
use crate::disk::clock;
use crate::error::OrLog;
use crate::platform::process::{Inherited, detach_keeping, group_of, lower_priority};
use crate::platform::signals::{FORWARDED, SignalPipe};
use crate::store::{Ending, Store, retention};

/// The state of the supervisor's event loop, which serves the recording, the front's messages and the ends of child
/// processes.
struct Supervisor<'a> {
    front: Front,
    recording: Box<dyn Recording + 'a>,
    signals: SignalPipe,
    program: Pid,
    /// Whether the program is a sandbox wrapper that does not forward signals, as bubblewrap is. Signals must then go
    /// to the wrapper's grandchild, which is the real command.
    wrapped: bool,
    /// How the program ended, once it has.
    ending: Option<Ending>,
    deadline: Option<Instant>,
    /// When the supervisor began to end all of the command's processes, and why.
    stopping: Option<(Instant, Ending)>,
    /// The command's output pipes. Once the front has gone, the supervisor empties them for the background jobs.
    drain: Vec<PipeReader>,
    config: &'a Config,
    /// The store, or `None` if another process records the command.
    store: Option<Store>,
    /// Whether the supervisor goes on after it has reported the program's end, for background jobs or a clean-up.
    keeps_running: bool,
    front_pid: Option<Pid>,
    /// The process group of the front process.
    front_group: Option<i32>,
    /// The signal that has stopped the program, for as long as it stays stopped.
    stopped_by: Option<i32>,
    /// Whether the front has been asked to suspend itself because the program was stopped, as by Ctrl-Z, and has not
    /// resumed since.
    is_front_stopped: bool,
    /// The last signal that was sent to the supervisor itself, as by `pkill guard`, with its sender.
    own_signal: Option<(i32, i32)>,
}

/// Runs the main loop of the supervisor's process. `agent` must be built from the description in `request`.
pub fn run(request: Request, descriptors: Vec<OwnedFd>, agent: Option<&dyn AgentBehavior>) {
    let inherited = Inherited::note();
    let kept: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let Request { command, sandbox, ref config, timeout, capture, has_output } = request;
    let Some(Descriptors { channel, output, drain }) = Descriptors::from_list(descriptors, has_output) else {
        return;
    };
    let wrapped = sandbox.is_wrapper;
    let mut front = Front { channel: Some(Channel::new(channel)), listening: true, queued: Vec::new() };
    let deadline = timeout.and_then(|limit| Instant::now().checked_add(limit));
    match start(command.to_command(output), sandbox, capture, config, agent, &mut front) {
        Ok(Started { recording, signals, program, store }) => {
            let (front_pid, front_group) = (getppid(), group_of(None));
            detach_keeping(inherited, &kept);
            processes::raise_descriptor_limit();
            let (ending, stopping, keeps_running) = (None, None, true);
            Supervisor {
                front,
                recording,
                signals,
                program,
                wrapped,
                ending,
                deadline,
                stopping,
                drain,
                config,
                store,
                keeps_running,
                front_pid,
                front_group,
                stopped_by: None,
                is_front_stopped: false,
                own_signal: None,
            }
            .run();
        }
        Err(error) => {
            front.send(&ToFront::Failed { message: error.to_string(), hint: error.hint().map(Into::into) })
        }
    }
}

impl Supervisor<'_> {
    fn run(mut self) {
        // The first round does not wait for events, since the program may have ended already.
        let (mut is_last_process, mut first_round) = (false, true);
        while !is_last_process || self.is_front_stopped {
            if std::mem::take(&mut first_round) || self.wait_and_serve() {
                is_last_process = self.reap();
            }
            self.enforce_deadline();
            self.wake_front();
            let gave_up = self.stopping.is_some_and(|(since, _)| since.elapsed() > KILL_WAIT);
            let finished = self.ending.is_some() && (self.stopping.is_none() || is_last_process);
            if self.front.listening && (finished || gave_up) && !self.is_front_stopped {
                self.report(is_last_process);
            }
        }
        self.recording.finish();
        self.store.iter().for_each(Store::finish_background);
        if let Some(store) =
            self.store.as_ref().filter(|store| self.keeps_running && retention::is_due(store, self.config))
        {
            lower_priority();
            retention::clean_up_if_due(store, self.config);
        }
        // The process is about to exit, which frees everything faster than dropping it would.
        std::mem::forget(self);
    }

    /// Tells the front process how the program ended. `is_last_process` says whether all of the command's other
    /// processes have ended too.
    fn report(&mut self, is_last_process: bool) {
        let ending = self.stopping.take().map(|(_, why)| why).or(self.ending).unwrap_or(Ending::Cancelled);
        let (id, summary) = self.recording.program_ended(ending, is_last_process, &mut self.front);
        if summary.deleted_trees > 0 {
            // A later write to a tree in the trash is recognised by an mtime after the operation's end. File times
            // advance in ticks of a few milliseconds, so the next tick is awaited.
            clock::await_tick();
        }
        let has_more_to_do =
            |store: &Store| store.has_background_work() || retention::is_due(store, self.config);
        self.keeps_running = !is_last_process || self.store.as_ref().is_some_and(has_more_to_do);
        self.front.send(&ToFront::Done { id, ending, summary, keeps_running: self.keeps_running });
        (self.front.listening, self.deadline) = (false, None);
    }

    /// Waits for the next events and handles them. Returns whether a signal came, which may mean that a child has
    /// ended.
    fn wait_and_serve(&mut self) -> bool {
        let (mut sources, recording_limit) = self.recording.sources();
        let own = sources.len();
        sources.push(self.signals.as_fd());
        match &self.front.channel {
            Some(channel) => sources.push(channel.as_fd()),
            None => sources.extend(self.drain.iter().map(AsFd::as_fd)),
        }
        let until_deadline = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let is_pressing = self.stopping.is_some() || (self.is_front_stopped && self.stopped_by.is_none());
        let limit =
            [recording_limit, until_deadline, is_pressing.then_some(KILL_ROUND)].into_iter().flatten().min();
        let ready = wait_for(&sources, limit);
        let caught = if ready[own].is_empty() { Vec::new() } else { self.signals.take() };
        let sent = caught.iter().rfind(|caught| FORWARDED.contains(&caught.signal));
        self.own_signal = sent.map(|caught| (caught.signal, caught.sender)).or(self.own_signal);
        match self.front.channel {
            Some(_) if !ready[own + 1].is_empty() => self.read_from_front(),
            Some(_) => {}
            None => {
                let mut ready = ready[own + 1..].iter();
                let is_open = |pipe: &PipeReader| rustix::io::read(pipe, &mut vec![0; 1 << 16][..]) != Ok(0);
                self.drain.retain(|pipe| ready.next().is_none_or(PollFlags::is_empty) || is_open(pipe));
            }
        }
        self.recording.serve(&ready[..own], &mut self.front);
        for message in std::mem::take(&mut self.front.queued) {
            self.handle_message(message);
        }
        !caught.is_empty()
    }

    fn read_from_front(&mut self) {
        while let Some(channel) = &mut self.front.channel {
            let (message, more) = (channel.receive(), channel.has_buffered());
            if message.is_none() {
                (self.front.channel, self.is_front_stopped) = (None, false);
            }
            // A closed channel means that the front was killed. Whoever killed it took it for the command's shell, so
            // the program is killed too.
            self.handle_message(message.unwrap_or(ToSupervisor::Signal {
                signal: libc::SIGKILL,
                sender: 0,
                reached_group: false,
            }));
            if !more {
                break;
            }
        }
    }

    fn handle_message(&mut self, message: ToSupervisor) {
        match message {
            ToSupervisor::Resumed => {
                self.is_front_stopped = false;
                self.reap();
                if self.stopped_by.is_some() {
                    kill_process(self.program, Signal::CONT).or_log("continue the program");
                }
            }
            ToSupervisor::DatabasesSaved => self.recording.databases_saved(&mut self.front),
            _ if self.ending.is_some() => {}
            ToSupervisor::Cancel => self.stop(Ending::Cancelled),
            ToSupervisor::Signal { signal, sender, reached_group } => {
                self.forward(signal, sender, reached_group)
            }
            ToSupervisor::IsStillStopped => {
                self.reap();
                if let Some(signal) = self.stopped_by
                    && !self.is_front_stopped
                {
                    self.is_front_stopped = true;
                    self.front.send(&ToFront::Stop(signal));
                }
            }
            ToSupervisor::Answer(_) => {}
        }
    }

    /// Passes a signal that the front has caught on to the program, unless the program has received the signal already.
    fn forward(&mut self, signal: i32, sender: i32, reached_group: bool) {
        let inner = self.wrapped.then(|| processes::first_child(processes::first_child(self.program)?));
        let program = inner.flatten().unwrap_or(self.program);
        // A signal sent by name, as with `pkill guard`, reaches the signal probe and the supervisor but not the
        // program. It must not be mistaken for a signal to the whole process group.
        let was_sent_by_name = self.own_signal.take() == Some((signal, sender));
        let has_had_it = reached_group && !was_sent_by_name && group_of(Some(program)) == self.front_group;
        // A signal that one of the command's own processes sent, as with `kill 0`, has reached the program already.
        let is_echo = sender != 0 && processes::descendants().iter().any(|pid| pid.as_raw_pid() == sender);
        if let Some(signal) = Signal::from_named_raw(signal)
            && !has_had_it
            && !is_echo
        {
            kill_process(program, signal).or_log("pass a signal on");
        }
    }

    /// Continues a stopped front process if somebody has continued or killed only the program. This is repeated until
    /// the front answers, since the front may not have stopped yet.
    fn wake_front(&self) {
        if let (true, None, Some(front)) = (self.is_front_stopped, self.stopped_by, self.front_pid) {
            kill_process(front, Signal::CONT).or_log("continue the front");
        }
    }

    /// Collects the status of every child that has ended or stopped. Returns whether no child is left.
    fn reap(&mut self) -> bool {
        let mut has_orphan_ended = false;
        let is_last_process = loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((pid, status))) if pid == self.program => {
                    self.stopped_by = status.stopping_signal();
                    if status.stopped() {
                        self.front.send(&ToFront::Stopped);
                    } else if !status.continued() {
                        self.ending = Some(processes::ending(status.as_raw()));
                    }
                }
                Ok(Some((_, status))) => has_orphan_ended |= status.exited() || status.signaled(),
                Err(rustix::io::Errno::INTR) => {}
                Ok(None) => break false,
                Err(_) => break true,
            }
        };
        if has_orphan_ended && !is_last_process {
            self.recording.orphan_ended();
        }
        is_last_process
    }

    /// Begins to end all of the command's processes, with SIGTERM. `why` is what will be reported as the command's
    /// ending.
    fn stop(&mut self, why: Ending) {
        if self.stopping.is_none() {
            self.stopping = Some((Instant::now(), why));
            processes::signal_all(Signal::TERM);
        }
    }

    /// Begins to end a command that has run out of time, and kills the processes that have outlived SIGTERM for too
    /// long.
    fn enforce_deadline(&mut self) {
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() && self.ending.is_none() {
            self.stop(Ending::TimedOut);
        }
        if self.stopping.is_some_and(|(since, _)| since.elapsed() > GRACE) {
            processes::signal_all(Signal::KILL);
        }
    }
}
