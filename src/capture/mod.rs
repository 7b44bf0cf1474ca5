//! Runs a program so that every change it makes is saved and journaled first.
//!
//! On Linux the process that the user started, the *front*, starts a *supervisor*, which starts the program.
//! Elsewhere the front starts the program itself, in `direct`.

#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod database_queue;
mod databases;
mod direct;
#[cfg(target_os = "linux")]
mod front;
mod launch;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod recording;
#[cfg(target_os = "linux")]
mod request;
#[cfg(target_os = "linux")]
pub mod signal_probe;
pub mod snapshot;
#[cfg(target_os = "linux")]
mod start;
#[cfg(target_os = "linux")]
pub mod supervisor;
#[cfg(target_os = "linux")]
mod syscall;

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

#[cfg(target_os = "linux")]
pub use self::launch::WritablePaths;
pub use self::launch::{CommandSpec, Launch, SandboxSpec};
#[cfg(target_os = "linux")]
use self::{front::wait_for, syscall::why_unavailable};
use crate::config::Config;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::exit::Termination;
use crate::platform::{outer, user};
use crate::policy::{Coverage, Reason, effects};
use crate::preview::Prediction;
pub use crate::store::Ending;
use crate::store::{Begin, Kind, OperationId, SessionId, Summary};
use crate::text::escape::escape;

/// Programs that are of no use without their setuid bit.
const GAIN_PRIVILEGES: [&str; 7] = ["sudo", "doas", "su", "pkexec", "sudoedit", "crontab", "passwd"];

/// How long a command that is being ended gets to clean up, before its processes are killed.
const GRACE: Duration = Duration::from_millis(500);
/// How long guard waits in all for those processes to die, and how often it looks meanwhile.
const KILL_WAIT: Duration = Duration::from_secs(3);
const KILL_ROUND: Duration = Duration::from_millis(10);

/// The variable that tells a command that guard has started it, where there is no supervisor to ask.
pub const UNSUPERVISED_MARK: &str = "GUARD_UNSUPERVISED";

/// How changes are recorded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Capture {
    /// Syscall capture where the kernel can, else snapshot, else static
    #[default]
    Auto,
    /// Record every call that changes a file, whatever program makes it
    Syscall,
    /// Compare the workspace before and after; needs nothing of the kernel
    Snapshot,
    /// Save only what the preview names
    Static,
}

/// The capture that a command will really get.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    Syscall,
    /// Snapshots, with the reason why syscall capture is not used. There is no reason if the user chose snapshots.
    Snapshot(Option<String>),
    /// Static capture, with the reason why no better one is used. There is no reason if the user chose it.
    Static(Option<String>),
    /// An outer guard already captures this process.
    Joined,
}

impl Mode {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Syscall => "syscall",
            Self::Snapshot(_) => "snapshot",
            Self::Static(_) => "static",
            Self::Joined => "joined",
        }
    }

    pub fn coverage(&self) -> Coverage {
        match self {
            Self::Syscall | Self::Joined => Coverage::Everything,
            Self::Snapshot(_) => Coverage::Workspace,
            Self::Static(_) => Coverage::Named,
        }
    }
}

/// Whose program a job runs, which decides how its changes are filed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// A command that the user or a caller has asked for.
    Command,
    /// One command of an agent's model. It may also write the agent's own state files.
    AgentShell,
    /// A command that an agent runs for itself, such as a hook, a status line or a probe.
    AgentHelper,
    /// A whole agent. Each of its commands is an operation.
    Agent,
}

/// The start or the end of a line that a person has typed into a shell under `guard run`.
pub enum Line {
    Starts(OsString),
    Ends(Ending),
}

/// What capture must know of an agent, without knowing any by name.
pub trait AgentBehavior {
    /// Returns all that it takes to build this value again in another process.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor needs it"))]
    fn describe(&self) -> AgentDescription;
    /// The model's command, if the agent starts a shell for one with these words.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn command_in(&self, argv: &[OsString]) -> Option<OsString>;
    /// Returns the start or end of a typed line, if a person's shell reports one by starting a program with these
    /// words.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn line_in(&self, _argv: &[OsString]) -> Option<Line> {
        None
    }
    /// Whether a person's shell keeps its history at this path.
    fn is_shell_history(&self, _path: &Path) -> bool {
        false
    }
    /// Whether this path is the agent's own state, and not its user's work.
    fn owns(&self, path: &Path) -> bool;
    /// Whether the agent may have to create this folder to hold its state.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn leads_to(&self, path: &Path) -> bool;
    /// Whether guard's hook has shown each command's preview, and asked, before the agent runs it.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn is_asked_beforehand(&self) -> bool {
        false
    }
}

/// What an [`AgentBehavior`] is built from.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct AgentDescription {
    /// The command line that started the agent, if `guard run` started it.
    pub started_as: Vec<OsString>,
    /// The session, if the program is a person's shell and not an agent.
    pub typed_session: Option<SessionId>,
}

/// Chooses the capture for a command. Fails if syscall capture was asked for and is not available.
pub fn choose(wanted: Capture, prediction: &Prediction, places: &Places) -> Result<Mode> {
    if is_guarded() {
        return Ok(Mode::Joined);
    }
    if matches!(wanted, Capture::Snapshot | Capture::Static) {
        return without_trap(wanted, "", places);
    }
    match why_unavailable().or_else(|| needs_privileges(prediction)) {
        None => Ok(Mode::Syscall),
        Some(why) => without_trap(wanted, &why, places),
    }
}

/// Chooses the capture as [`choose`] does, where system calls cannot be trapped for the reason `why`.
pub fn without_trap(wanted: Capture, why: &str, places: &Places) -> Result<Mode> {
    let mode = match wanted {
        Capture::Syscall => {
            return Err(Error::of(ErrorKind::Unsupported, format!("cannot capture system calls: {why}"))
                .with_hint("`--capture snapshot` needs nothing of the kernel"));
        }
        Capture::Static => Mode::Static(None),
        Capture::Snapshot => {
            snapshot::why_not(places).map_or(Mode::Snapshot(None), |why| Mode::Static(Some(why)))
        }
        Capture::Auto => match snapshot::why_not(places) {
            None => Mode::Snapshot(Some(why.into())),
            Some(also) => Mode::Static(Some(format!("{why}, and {also}"))),
        },
    };
    log::debug!("capture: {mode:?}");
    Ok(mode)
}

#[cfg(not(target_os = "linux"))]
fn why_unavailable() -> Option<String> {
    Some("only Linux has syscall capture".into())
}

fn needs_privileges(prediction: &Prediction) -> Option<String> {
    let local = prediction.actions.iter().filter(|action| action.remote.is_none());
    let mut names = local.flat_map(|action| {
        let program = action.argv.first().and_then(|program| Path::new(&program.text).file_name()?.to_str());
        action.wrappers.iter().map(String::as_str).chain(program)
    });
    let name = names.find(|name| GAIN_PRIVILEGES.contains(name))?;
    if user::is_root() {
        return None;
    }
    Some(format!("{name} cannot gain privileges under syscall capture"))
}

/// Whether this process runs under a supervisor. It asks the supervisor itself, so the answer is never out of date.
pub fn is_guarded() -> bool {
    outer::operation().is_some()
}

/// Whether guard has started this process or one of its ancestors, with or without a supervisor. Such a process may
/// not do what is for a person to do, such as trusting a config or approving a request.
pub fn is_started_by_guard() -> bool {
    is_guarded() || std::env::var_os(UNSUPERVISED_MARK).is_some()
}

/// Under a guard the store is read-only. This asks the supervisor to let this guard process (not its
/// children) write to it. Does nothing outside a guard.
pub fn borrow_store() -> Result<()> {
    outer::borrow_store().map(drop)
}

/// One program to run under capture, with all that the recording needs to know about it.
///
/// [`run`] takes a job after the policy has let it through. The job's `mode` says who records it: a supervisor,
/// snapshots around it, or an outer guard.
pub struct Job<'a> {
    pub launch: Launch,
    pub config: &'a Config,
    /// The command as the log shows it.
    pub shown: &'a OsStr,
    pub session: Option<SessionId>,
    pub role: Role,
    /// What is known of the agent. Every role but [`Role::Command`] has this.
    pub agent: Option<&'a dyn AgentBehavior>,
    pub mode: Mode,
    pub prediction: &'a Prediction,
    /// The time after which all of the command's processes are ended.
    pub timeout: Option<Duration>,
    /// A flag that another thread can set to have all of the command's processes ended.
    pub cancel: Option<&'a AtomicBool>,
    /// Whether this process's signals are passed on to the program, as suits a command line that runs one command.
    pub forward_signals: bool,
    /// Read ends of output pipes, drained after `run` returns so that background jobs get no SIGPIPE.
    pub drain: Vec<PipeReader>,
    /// Shows how a slow snapshot is getting on.
    pub meter: Option<snapshot::Meter>,
}

impl<'a> Job<'a> {
    /// Returns a job that runs in this process's place: with its signals and its streams, and with no session or
    /// time limit.
    pub fn foreground(
        launch: Launch,
        config: &'a Config,
        shown: &'a OsStr,
        mode: Mode,
        prediction: &'a Prediction,
    ) -> Self {
        let (session, timeout, cancel, drain) = (None, None, None, Vec::new());
        Self {
            launch,
            config,
            shown,
            session,
            role: Role::Command,
            agent: None,
            mode,
            prediction,
            timeout,
            cancel,
            forward_signals: true,
            drain,
            meter: None,
        }
    }

    fn begin(&self) -> Begin {
        let side_effects = if self.mode == Mode::Syscall {
            effects::side_effects(self.prediction, self.config)
        } else {
            Vec::new()
        };
        Begin {
            session: self.session.clone(),
            side_effects,
            ..Begin::new(Kind::Exec, self.shown, &self.config.places)
        }
    }
}

/// Receives the supervisor's warnings and questions while the program runs.
pub trait Watcher {
    /// Passes on something that the user must know at once, such as a change that was not captured.
    fn warn(&mut self, message: &str);
    /// Answers a tripwire's question whether the program may destroy `path`. If not, that system call fails.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn allow(&mut self, path: &Path, reason: &Reason) -> bool;
    /// Answers a tripwire's question whether `command` may start, though it cannot be undone. If not, its `execve`
    /// fails.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn allow_program(&mut self, _command: &OsStr, _reason: &Reason) -> bool {
        false
    }
    /// The program has ended. [`Job::drain`] is left alone until this returns.
    fn ended(&mut self) {}
}

/// How a job ended, and what was recorded of it.
#[derive(Debug)]
pub struct Outcome {
    /// The operation that recorded the job. Under an outer guard, it is that guard's operation.
    pub id: OperationId,
    pub ending: Ending,
    pub summary: Summary,
    /// Under snapshot capture, whether the program left background jobs running.
    has_jobs: bool,
}

/// Runs a job, and returns when its program has ended. Under syscall capture, its background jobs stay captured.
pub fn run(mut job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    if job.launch.sandbox.writable.is_some() && job.mode != Mode::Syscall {
        return Err(Error::of(
            ErrorKind::Unsupported,
            "landlock needs syscall capture of its own to protect modes and times",
        )
        .with_hint("use `--sandbox bwrap`"));
    }
    if matches!(job.mode, Mode::Snapshot(_) | Mode::Static(_)) {
        job.launch.command.env(UNSUPERVISED_MARK, "1");
    }
    databases::around(job, watcher, |job, watcher| match job.mode {
        Mode::Snapshot(_) | Mode::Static(_) => snapshot::record(job, watcher),
        Mode::Syscall | Mode::Joined => supervised(job, watcher),
    })
}

/// Runs the program under a supervisor wherever that can do more than this process could do itself.
fn supervised(mut job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    let _held = job.launch.held.take();
    #[cfg(target_os = "linux")]
    if front::needs_supervisor(&job) {
        return front::run(job, watcher);
    }
    direct::run(job, watcher)
}

fn ending_of(termination: Termination) -> Ending {
    match termination {
        Termination::Exited(code) => Ending::Exited(code),
        Termination::Signaled(signal) => Ending::Signaled(signal),
    }
}

fn cannot_start(program: &OsStr, cause: io::Error) -> Error {
    let hint = match cause.kind() {
        io::ErrorKind::ArgumentListTooLong => "put the command in a file, and run that",
        _ => "check that it is installed, executable and on PATH",
    };
    Error::caused(format!("cannot start {}", escape(program)), cause).with_hint(hint)
}
