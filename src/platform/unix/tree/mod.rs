//! A program that runs as this process's own child, together with every process that it starts.
//!
//! guard runs a command this way where it cannot start a supervisor process to trap the command's system calls, as on
//! macOS. No second guard process is needed, so this also works when guard is a library.

mod helpers;
mod members;

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use self::helpers::{GroupSignalProbe, Watchdog};
use self::members::{Marks, Members};
use super::pipes::wait_for;
use super::process::{self, group_of, to_pid};
use super::signals::{FORWARDED, SignalPipe};
use crate::error::OrLog;
use crate::platform::exit::Termination;
use crate::platform::{ProcessId, ProcessState};

/// A running program and its descendants. If guard is killed, the program is killed too, just as it would have been if
/// the caller had started it directly. Background jobs are left to run.
pub struct ProcessTree {
    program: ProcessId,
    members: Members,
    /// Each change of the program's state arrives here, as a wait status.
    statuses: PipeReader,
    /// The signals that this process receives, if they are to be forwarded to the program.
    signals: Option<SignalPipe>,
    probe: Option<GroupSignalProbe>,
    watchdog: Option<Watchdog>,
}

impl ProcessTree {
    /// Starts `command`. With `forward_signals`, the program gets the signals that are sent to this process, and this
    /// process is suspended whenever the program is. That suits a process that runs one command and nothing else.
    pub fn start(mut command: Command, forward_signals: bool) -> io::Result<Self> {
        // If SIGCHLD stayed ignored, as a parent may leave it, the program's status would be lost.
        let caught = [&FORWARDED[..], &[libc::SIGCHLD]].concat();
        let signals = forward_signals.then(|| SignalPipe::catch(&caught)).transpose()?;
        let probe = forward_signals.then(GroupSignalProbe::start).flatten();
        let watchdog = Watchdog::start().or_log("start the watchdog");
        let marks = Marks::put_on(&mut command)?;
        let (statuses, mut report) = io::pipe()?;
        watchdog.iter().try_for_each(|watchdog| watchdog.watch(&mut command))?;
        let child = command.spawn()?;
        let (program, pid) = (ProcessId::of(child.id()), Pid::from_child(&child));
        let watch = move || {
            while let Some(status) = next_status(pid) {
                if report.write_all(&status.into_raw().to_ne_bytes()).is_err()
                    || status.stopped_signal().is_none()
                {
                    break;
                }
            }
        };
        std::thread::Builder::new().spawn(watch).inspect_err(|_| send(program, Signal::KILL))?;
        Ok(Self { program, members: Members::new(program, marks), statuses, signals, probe, watchdog })
    }

    /// Waits for the program to end, at most for `limit`. It may return `None` sooner, after passing a signal on.
    /// It must not be called again once it has returned how the program ended.
    pub fn wait(&mut self, limit: Option<Duration>) -> io::Result<Option<Termination>> {
        let sources: Vec<_> =
            [self.statuses.as_fd()].into_iter().chain(self.signals.as_ref().map(AsFd::as_fd)).collect();
        if wait_for(&sources, limit)?[0].is_empty() {
            let caught: Vec<_> = self.signals.iter().flat_map(SignalPipe::take).collect();
            for caught in caught.iter().filter(|caught| FORWARDED.contains(&caught.signal)) {
                self.forward(caught.signal);
            }
            return Ok(None);
        }
        let mut status = [0; 4];
        let lost = |_| {
            io::Error::other("the command's exit status is lost: other code in this process waited for it")
        };
        self.statuses.read_exact(&mut status).map_err(lost)?;
        let status = ExitStatus::from_raw(i32::from_ne_bytes(status));
        if let Some(signal) = status.stopped_signal() {
            self.stop_with_program(signal);
            return Ok(None);
        }
        (self.watchdog, self.probe) = (None, None);
        Ok(Some(process::termination(status)))
    }

    /// Returns whether any process of the tree has not yet ended.
    pub fn is_running(&mut self) -> bool {
        !self.members.list().is_empty()
    }

    /// Asks every process of the tree to end.
    pub fn terminate(&mut self) {
        self.members.list().into_iter().for_each(|member| send(member, Signal::TERM));
    }

    /// Kills every process of the tree. A process that is forked meanwhile survives, so callers repeat this.
    pub fn kill(&mut self) {
        self.members.list().into_iter().for_each(|member| send(member, Signal::KILL));
    }

    /// Sends `signal` to the program, unless the program has received it already because it went to the whole process
    /// group, as Ctrl-C does.
    fn forward(&mut self, signal: i32) {
        let reached_group = self.probe.as_mut().is_some_and(|probe| probe.has_received(signal));
        let has_had_it = reached_group && group_of(to_pid(self.program.pid)) == group_of(None);
        if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !has_had_it) {
            send(self.program, signal);
        }
    }

    /// Suspends this process after the program was suspended, so that the calling shell sees the job stop. When this
    /// process is continued, it continues the program.
    fn stop_with_program(&self, signal: i32) {
        // Ctrl-Z stops this process too, so by the time that this code runs, both processes have been continued. This
        // process must not stop a second time, so check the program's present state.
        let is_stopped =
            || process::info(self.program.pid).is_some_and(|it| it.state == ProcessState::Stopped);
        if self.signals.is_some() && is_stopped() {
            // SAFETY: the call touches no memory, and returns once this process has been continued.
            unsafe { libc::raise(signal) };
            if is_stopped() {
                send(self.program, Signal::CONT);
            }
        }
    }
}

/// Waits until the child stops or ends.
fn next_status(child: Pid) -> Option<ExitStatus> {
    let waited = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::UNTRACED));
    waited.or_log("wait for the program")?.map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

/// Sends `signal` to `target`, unless that process has ended and another may have its pid.
fn send(target: ProcessId, signal: Signal) {
    if let Some(pid) = to_pid(target.pid).filter(|_| target.is_alive()) {
        kill_process(pid, signal).or_log("send a signal");
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufRead;
    use std::process::Stdio;

    use super::*;

    /// Runs a script that starts one job and prints the job's pid. Returns the tree, how the script ended, and the job.
    fn run(script: &str) -> (ProcessTree, Termination, ProcessId) {
        let (output, to_output) = io::pipe().unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", script]).stdin(Stdio::null()).stdout(to_output);
        let mut tree = ProcessTree::start(command, false).unwrap();
        let line = io::BufReader::new(output).lines().next().unwrap().unwrap();
        let ended = std::iter::repeat_with(|| tree.wait(None).unwrap()).flatten().next().unwrap();
        (tree, ended, ProcessId::of(line.parse().unwrap()))
    }

    #[test]
    fn an_orphan_is_found_by_either_mark_and_a_stranger_is_spared() {
        let (mut bystanders, _, bystander) = run("sleep 300 & echo $!");
        let closes_descriptors = r#"perl -MPOSIX -e 'POSIX::close($_) for 3..255; setsid; print "$$\n"; close STDOUT; sleep 300' &"#;
        let clears_variables = "env -i /bin/sh -c 'echo $$; exec /bin/sleep 300' &";
        // macOS hides the variables of its own programs, perl among them.
        let scripts = if cfg!(target_os = "macos") {
            &[clears_variables][..]
        } else {
            &[closes_descriptors, clears_variables]
        };
        for script in scripts {
            let (mut tree, ended, orphan) = run(&format!("({script}); exit 3"));
            assert_eq!(ended, Termination::Exited(3));
            assert!(orphan.is_alive() && tree.is_running(), "{script}");
            while tree.is_running() {
                tree.kill();
            }
            assert!(!orphan.is_alive(), "{script}");
        }
        assert!(bystander.is_alive());
        bystanders.kill();
    }

    #[test]
    fn a_program_without_jobs_leaves_nothing_running() {
        let (mut tree, ended, _) = run("echo $$; kill -KILL $$");
        assert_eq!(ended, Termination::Signaled(libc::SIGKILL));
        assert!(!tree.is_running());
    }
}
