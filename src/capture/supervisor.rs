//! The process that starts the command and records it. It is the ancestor of all that the command
//! starts, so it may read their memory, and it outlives them, in a session of its own.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

use super::channel::{Channel, ToFront, ToSupervisor};
use super::front::FORWARDED;
use super::{Job, Mode, Role, predicted, processes, wait_for};
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::escape::escape;
use crate::policy::Reason;
use crate::store::{Ending, Store, Summary, retention};
use crate::sys::process::{open_descriptors, release_descriptor};
use crate::sys::signals::SignalPipe;

/// How long a stopped command gets to clean up, and how long its processes then get to die.
const GRACE: Duration = Duration::from_millis(500);
const KILL_WAIT: Duration = Duration::from_secs(3);
const KILL_ROUND: Duration = Duration::from_millis(10);

/// One way of recording what a command does.
pub trait Recording {
    /// Must succeed for the program to start. It runs while the kernel compiles the filter.
    fn open(&mut self) -> Result<()> {
        Ok(())
    }

    /// What `serve` waits for, and for how long at most.
    fn sources(&self) -> (Vec<BorrowedFd<'_>>, Option<Duration>) {
        (Vec::new(), None)
    }

    /// `ready` says which of the sources are.
    fn serve(&mut self, _ready: &[PollFlags], _front: &mut Front) {}

    /// The program is gone, and if `alone`, so is all that it started. Returns the operation's id.
    fn program_ended(&mut self, ending: Ending, alone: bool, front: &mut Front) -> (String, Summary);

    /// Its last background job is gone.
    fn finish(&mut self) {}

    /// It could not be started.
    fn discard(&mut self) {}
}

/// The front process, for as long as it is there.
pub struct Front {
    channel: Option<Channel>,
    listening: bool,
    /// What arrived while an answer was awaited.
    queued: Vec<ToSupervisor>,
}

impl Front {
    pub fn is_listening(&self) -> bool {
        self.listening && self.channel.is_some()
    }

    fn send(&mut self, message: &ToFront) {
        if let Some(channel) = self.channel.as_mut().filter(|_| self.listening) {
            channel.send(message);
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.send(&ToFront::Warn(message.into()));
    }

    pub fn ask(&mut self, path: &Path, reason: &Reason) -> bool {
        self.send(&ToFront::Ask(path.into(), reason.clone()));
        while let Some(message) = self.channel.as_mut().filter(|_| self.listening).and_then(Channel::receive)
        {
            match message {
                ToSupervisor::Answer(allowed) => return allowed,
                other => self.queued.push(other),
            }
        }
        false
    }
}

struct Supervisor<'a> {
    front: Front,
    recording: Box<dyn Recording + 'a>,
    wakes: SignalPipe,
    program: Pid,
    /// The program only wraps the command, and passes no signal on.
    wrapped: bool,
    ending: Option<Ending>,
    deadline: Option<Instant>,
    /// Since when the whole tree is being ended, and why.
    stopping: Option<(Instant, Ending)>,
    drain: Vec<OwnedFd>,
    config: &'a Config,
    /// What the operation saved, which may make a clean-up due. `None` under an outer guard.
    saved: Option<(Store, Summary)>,
}

pub fn supervise(job: Job<'_>, role: &Role, channel: Channel) {
    let mut inherited = open_descriptors();
    inherited.retain(|fd| {
        *fd != channel.as_fd().as_raw_fd() && job.drain.iter().all(|own| own.as_raw_fd() != *fd)
    });
    let mut front = Front { channel: Some(channel), listening: true, queued: Vec::new() };
    let (deadline, wrapped) =
        (job.timeout.and_then(|limit| Instant::now().checked_add(limit)), job.launch.wrapped);
    let mut job = job;
    let (drain, config, is_joined) = (std::mem::take(&mut job.drain), job.config, job.mode == Mode::Joined);
    match start(job, role, &mut front) {
        Ok((recording, wakes, program)) => {
            detach(&inherited);
            let saved = (!is_joined)
                .then(|| Store::open(config).ok())
                .flatten()
                .map(|store| (store, Summary::default()));
            Supervisor {
                front,
                recording,
                wakes,
                program,
                wrapped,
                ending: None,
                deadline,
                stopping: None,
                drain,
                config,
                saved,
            }
            .run();
        }
        Err(error) => {
            front.send(&ToFront::Failed { message: error.to_string(), hint: error.hint().map(Into::into) })
        }
    }
}

/// The program is started by a thread of its own, which alone takes on the filter and the sandbox.
fn start<'a>(
    mut job: Job<'a>,
    role: &'a Role,
    front: &mut Front,
) -> Result<(Box<dyn Recording + 'a>, SignalPipe, Pid)> {
    let signals = [&FORWARDED[..], &[libc::SIGCHLD, libc::SIGIO, libc::SIGXFSZ, libc::SIGPIPE]].concat();
    let wakes = SignalPipe::catch(&signals).context(|| "cannot start the supervisor")?;
    processes::adopt_orphans();
    let program = job.launch.command.get_program().to_owned();
    let confine = job.launch.confine.take();
    let mut command = std::mem::replace(&mut job.launch.command, std::process::Command::new(&program));
    let (mut recording, filter): (Box<dyn Recording + 'a>, Option<Filter>) = match job.mode {
        #[cfg(target_os = "linux")]
        Mode::Syscall => super::syscall::Monitor::new(job, role)
            .map(|(monitor, filter)| (Box::new(monitor) as _, Some(filter)))?,
        Mode::Joined => (Box::new(predicted::Joined), None),
        _ => (Box::new(predicted::Predicted::save(&job)?), None),
    };
    let ((report, outcome), (go, may_go)) = (mpsc::channel(), mpsc::channel());
    let mut wake = wakes.writer.try_clone().context(|| "cannot start the supervisor")?;
    let launcher = move || {
        let confined = confine.map_or(Ok(()), |confine| confine()).context(|| "cannot enter the sandbox");
        let filtered = confined.and_then(|()| {
            filter.map_or(Ok(()), |filter| filter()).context(|| "cannot capture system calls")
        });
        if may_go.recv().is_err() {
            return std::mem::forget(command);
        }
        let _ = report
            .send(filtered.and_then(|()| command.spawn().map_err(|error| cannot_start(&program, error))));
        // What it owns is the front process's to drop.
        std::mem::forget(command);
        let _ = io::Write::write(&mut wake, &[0; 8]);
    };
    let launched =
        std::thread::Builder::new().spawn(launcher).context(|| "cannot start a thread").and_then(|_| {
            recording.open()?;
            let _ = go.send(());
            loop {
                // The program's own `execve` is the first call to be answered.
                let (sources, limit) = recording.sources();
                let own = sources.len();
                let ready = wait_for(&[&sources[..], &[wakes.as_fd()]].concat(), limit);
                recording.serve(&ready[..own], front);
                match outcome.try_recv() {
                    Err(mpsc::TryRecvError::Empty) if !ready[own].is_empty() => drop(wakes.take()),
                    Err(mpsc::TryRecvError::Empty) => {}
                    result => break result.unwrap_or_else(|_| Err(Error::new("cannot start the command"))),
                }
            }
        });
    let child = launched.inspect_err(|_| recording.discard())?;
    Ok((recording, wakes, Pid::from_child(&child)))
}

/// Installs the seccomp filter on the thread that calls it.
pub type Filter = Box<dyn FnOnce() -> io::Result<()> + Send>;

fn cannot_start(program: &std::ffi::OsStr, cause: io::Error) -> Error {
    let hint = match cause.kind() {
        io::ErrorKind::ArgumentListTooLong => "put the command in a file, and run that",
        _ => "check that it is installed, executable and on PATH",
    };
    Error::caused(format!("cannot start {}", escape(program)), cause).with_hint(hint)
}

/// Holds none of the caller's pipes, nor its folder, and is out of reach of signals to its group.
fn detach(inherited: &[RawFd]) {
    let _ = rustix::process::setsid();
    let _ = std::env::set_current_dir("/");
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        inherited.iter().for_each(|fd| release_descriptor(*fd, null.as_fd()));
    }
}

impl Supervisor<'_> {
    fn run(mut self) {
        // It may have ended already.
        let (mut alone, mut first_round) = (false, true);
        while !alone {
            if std::mem::take(&mut first_round) || self.wait_and_serve() {
                alone = self.reap();
            }
            self.enforce_deadline();
            let gave_up = self.stopping.is_some_and(|(since, _)| since.elapsed() > KILL_WAIT);
            let finished = self.ending.is_some() && (self.stopping.is_none() || alone);
            if self.front.listening && (finished || gave_up) {
                self.report(alone);
            }
        }
        self.recording.finish();
        if let Some((store, summary)) = &self.saved {
            if retention::is_due(store, self.config, summary) {
                let _ = rustix::process::nice(19);
            }
            retention::tidy_if_due(store, self.config, summary);
        }
        // What the job owns is the front process's to drop.
        std::mem::forget(self.recording);
    }

    fn report(&mut self, alone: bool) {
        let ending = self.stopping.take().map(|(_, why)| why).or(self.ending).unwrap_or(Ending::Cancelled);
        let (id, summary) = self.recording.program_ended(ending, alone, &mut self.front);
        let is_due = self.saved.as_mut().is_some_and(|(store, saved)| {
            saved.clone_from(&summary);
            retention::is_due(store, self.config, saved)
        });
        let stays = !alone || is_due;
        self.front.send(&ToFront::Done { id, ending, summary, stays });
        (self.front.listening, self.deadline) = (false, None);
    }

    /// Returns whether a signal came, as one does when a child ends.
    fn wait_and_serve(&mut self) -> bool {
        let (mut sources, patience) = self.recording.sources();
        let own = sources.len();
        sources.push(self.wakes.as_fd());
        match &self.front.channel {
            Some(channel) => sources.push(channel.as_fd()),
            None => sources.extend(self.drain.iter().map(AsFd::as_fd)),
        }
        let until_deadline = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let limit = [patience, until_deadline, self.stopping.map(|_| KILL_ROUND)].into_iter().flatten().min();
        let ready = wait_for(&sources, limit);
        match self.front.channel {
            Some(_) if !ready[own + 1].is_empty() => self.hear_front(),
            Some(_) => {}
            None => {
                let mut ready = ready[own + 1..].iter();
                let is_open = |pipe: &OwnedFd| rustix::io::read(pipe, &mut [0; 1 << 16]) != Ok(0);
                self.drain.retain(|pipe| ready.next().is_none_or(PollFlags::is_empty) || is_open(pipe));
            }
        }
        self.recording.serve(&ready[..own], &mut self.front);
        for message in std::mem::take(&mut self.front.queued) {
            self.obey(message);
        }
        !ready[own].is_empty() && !self.wakes.take().is_empty()
    }

    fn hear_front(&mut self) {
        while let Some(channel) = &mut self.front.channel {
            let (message, more) = (channel.receive(), channel.has_buffered());
            if message.is_none() {
                self.front.channel = None;
            }
            // Whoever kills guard means the shell that it stands for.
            self.obey(message.unwrap_or(ToSupervisor::Signal { signal: libc::SIGKILL, sender: 0 }));
            if !more {
                break;
            }
        }
    }

    fn obey(&mut self, message: ToSupervisor) {
        match message {
            _ if self.ending.is_some() => {}
            ToSupervisor::Cancel => self.stop(Ending::Cancelled),
            ToSupervisor::Signal { signal, sender } => {
                // The command's own `kill 0` has reached it already.
                let is_echo =
                    sender != 0 && processes::descendants().iter().any(|pid| pid.as_raw_pid() == sender);
                let inner =
                    self.wrapped.then(|| processes::first_child(processes::first_child(self.program)?));
                if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !is_echo) {
                    let _ = kill_process(inner.flatten().unwrap_or(self.program), signal);
                }
            }
            ToSupervisor::Answer(_) => {}
        }
    }

    /// Returns whether no child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.program => {
                    self.ending = Some(processes::ending(status.as_raw()))
                }
                Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
                Ok(None) => return false,
                Err(_) => return true,
            }
        }
    }

    fn stop(&mut self, why: Ending) {
        if self.stopping.is_none() {
            self.stopping = Some((Instant::now(), why));
            processes::signal_all(Signal::TERM);
        }
    }

    fn enforce_deadline(&mut self) {
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() && self.ending.is_none() {
            self.stop(Ending::TimedOut);
        }
        if self.stopping.is_some_and(|(since, _)| since.elapsed() > GRACE) {
            processes::signal_all(Signal::KILL);
        }
    }
}
