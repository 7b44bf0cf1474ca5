//! Sets the recording up in the supervisor, and starts the program under it.

use std::io;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::mpsc;

use rustix::process::Pid;

use super::recording::{Filter, Front, Recording};
use super::request::CaptureRequest;
use super::{AgentBehavior, SandboxSpec, cannot_start, processes, wait_for};
use crate::config::Config;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::outer;
use crate::platform::signals::{FORWARDED, SignalPipe};
use crate::store::{Ending, OperationId, Store, Summary};

/// A program that has started, with all that the supervisor needs to look after it.
pub struct Started<'a> {
    pub recording: Box<dyn Recording + 'a>,
    /// The signals that the supervisor has caught, including SIGCHLD.
    pub signals: SignalPipe,
    pub program: Pid,
    /// The store, or `None` if another process records the command.
    pub store: Option<Store>,
}

/// Starts the program. A short-lived thread does that, so that the seccomp filter and the sandbox apply only to that
/// thread and its children, and not the supervisor.
pub fn start<'a>(
    mut command: Command,
    mut sandbox: SandboxSpec,
    capture: Option<CaptureRequest>,
    config: &'a Config,
    agent: Option<&'a dyn AgentBehavior>,
    front: &mut Front,
) -> Result<Started<'a>> {
    let caught = [&FORWARDED[..], &[libc::SIGCHLD, libc::SIGIO, libc::SIGXFSZ, libc::SIGPIPE]].concat();
    let signals = SignalPipe::catch(&caught).context(|| "cannot start the supervisor")?;
    processes::adopt_orphans();
    let program = command.get_program().to_owned();
    let confinement = sandbox.confinement.take();
    let store = capture.is_some().then(|| Store::open(config).map(Store::with_background)).transpose()?;
    let (mut recording, filter): (Box<dyn Recording + 'a>, Option<Filter>) = match store.clone().zip(capture)
    {
        None => (Box::new(RecordedElsewhere), None),
        Some((store, capture)) => super::syscall::Monitor::new(capture, sandbox, config, agent, store)
            .map(|(monitor, filter)| (Box::new(monitor) as _, Some(filter)))?,
    };
    let ((report, outcome), (go, may_go)) = (mpsc::channel(), mpsc::channel());
    let mut wake = signals.writer.try_clone().context(|| "cannot start the supervisor")?;
    let launcher = move || {
        let confined = confinement.map_or(Ok(()), |it| it.apply()).context(|| "cannot enter the sandbox");
        let filtered = confined.and_then(|()| {
            filter.map_or(Ok(()), |filter| filter()).context(|| "cannot capture system calls")
        });
        if may_go.recv().is_err() {
            return;
        }
        // Sending fails only if the supervisor has given up, and it then reports its own error.
        let _ = report
            .send(filtered.and_then(|()| command.spawn().map_err(|error| cannot_start(&program, error))));
        io::Write::write(&mut wake, &[0; 8]).or_log("wake the supervisor");
    };
    let launched =
        std::thread::Builder::new().spawn(launcher).context(|| "cannot start a thread").and_then(|_| {
            recording.open()?;
            go.send(()).or_log("let the program start");
            loop {
                // The filter traps the program's own `execve`, so trapped system calls must be answered before `spawn`
                // can return.
                let (sources, limit) = recording.sources();
                let own = sources.len();
                let ready = wait_for(&[&sources[..], &[signals.as_fd()]].concat(), limit);
                recording.serve(&ready[..own], front);
                match outcome.try_recv() {
                    Err(mpsc::TryRecvError::Empty) if !ready[own].is_empty() => drop(signals.take()),
                    Err(mpsc::TryRecvError::Empty) => {}
                    result => {
                        break result
                            .unwrap_or_else(|_| Err(Error::of(ErrorKind::Io, "cannot start the command")));
                    }
                }
            }
        });
    let child = launched.inspect_err(|_| recording.discard())?;
    Ok(Started { recording, signals, program: Pid::from_child(&child), store })
}

/// A recording that does nothing, for when an outer guard records the command, or snapshots do.
struct RecordedElsewhere;

impl Recording for RecordedElsewhere {
    fn program_ended(
        &mut self,
        _ending: Ending,
        _is_last_process: bool,
        _front: &mut Front,
    ) -> (OperationId, Summary) {
        (outer::operation().unwrap_or_default().into(), Summary::default())
    }
}
