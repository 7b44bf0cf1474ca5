//! Runs a program so that every change it makes to files is recorded and can be undone.
//!
//! On Linux the guard process that the user started, the *front*, starts a *supervisor*, which starts the program.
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
use std::path::{Path, PathBuf};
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

/// Programs that need their setuid bit, which has no effect under syscall capture.
const GAIN_PRIVILEGES: [&str; 7] = ["sudo", "doas", "su", "pkexec", "sudoedit", "crontab", "passwd"];

/// How long a command that is being ended gets to clean up, before its processes are killed.
const GRACE: Duration = Duration::from_millis(500);
/// How long guard waits in all for a command's processes to die after it has begun to end them, and how often it checks
/// meanwhile.
const KILL_WAIT: Duration = Duration::from_secs(3);
const KILL_ROUND: Duration = Duration::from_millis(10);

/// The environment variable that tells a command's processes that guard started them, where there is no supervisor for
/// them to ask.
pub const UNSUPERVISED_MARK: &str = "GUARD_UNSUPERVISED";

/// How changes are recorded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Capture {
    /// Use the best that works here: syscall, then snapshot, then static
    #[default]
    Auto,
    /// Record each system call that changes a file, anywhere on the disk (Linux only)
    Syscall,
    /// Compare the workspace before and after the command; works on every system
    Snapshot,
    /// Save only the files that the preview says the command will change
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

    /// Returns which changes this capture can record: all, those in the workspace, or those that the preview lists.
    pub fn coverage(&self) -> Coverage {
        match self {
            Self::Syscall | Self::Joined => Coverage::Everything,
            Self::Snapshot(_) => Coverage::Workspace,
            Self::Static(_) => Coverage::Named,
        }
    }
}

/// Who asked for a program to be run. The role decides how the program's changes are grouped into operations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// A command that the user or a caller has asked for.
    Command,
    /// One command that an agent's model has asked for, with guard as the agent's shell. The command may also write the
    /// agent's own state files.
    AgentShell,
    /// A command that an agent runs for itself, such as a hook, a status line or a check of its environment.
    AgentHelper,
    /// A whole agent under `guard run`. Each shell command that the agent starts is an operation.
    Agent,
}

/// The start or the end of a line that a person has typed into a shell under `guard run`.
pub enum Line {
    Starts(OsString),
    Ends(Ending),
}

/// What capture must know about an agent. The `agents` module implements it, so that capture need not know any agent by
/// name.
pub trait AgentBehavior {
    /// Returns a description from which another process, the supervisor, can build this value again.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor needs it"))]
    fn describe(&self) -> AgentDescription;
    /// Returns the command that the agent's model asked for, if `argv` is the agent starting a shell to run one.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn command_in(&self, argv: &[OsString]) -> Option<OsString>;
    /// Returns the start or end of a typed line, if `argv` is an interactive shell's hook reporting one.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn line_in(&self, _argv: &[OsString]) -> Option<Line> {
        None
    }
    /// Returns whether the user's interactive shell keeps its history at this path.
    fn is_shell_history(&self, _path: &Path) -> bool {
        false
    }
    /// Returns whether this path is the agent's own state, such as its transcripts, and not the user's work.
    fn owns(&self, path: &Path) -> bool;
    /// Returns whether this folder is a parent of the agent's state folder, which the agent may have to create first.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn leads_to(&self, path: &Path) -> bool;
    /// Returns whether the agent has guard's hook, which shows each command's preview and asks the user before the
    /// command runs.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn is_asked_beforehand(&self) -> bool {
        false
    }
}

/// The data from which the supervisor process builds an [`AgentBehavior`].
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

/// Chooses between snapshots and static capture, where system calls cannot be trapped for the reason `why`. Fails if
/// syscall capture was asked for.
pub fn without_trap(wanted: Capture, why: &str, places: &Places) -> Result<Mode> {
    let mode = match wanted {
        Capture::Syscall => {
            return Err(Error::of(ErrorKind::Unsupported, format!("cannot capture system calls: {why}"))
                .with_hint("use `--capture snapshot`, which works on every system"));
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

/// Returns a reason to avoid syscall capture, if the command runs a setuid program such as `sudo`.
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

/// Returns whether this process runs under a supervisor. It asks the supervisor itself, so the answer is never out of
/// date.
pub fn is_guarded() -> bool {
    outer::operation().is_some()
}

/// Returns whether guard has started this process or one of its ancestors, with or without a supervisor. Such a process
/// may be an agent's, so it may not do what only a person should, such as trusting a config or approving a request.
pub fn is_started_by_guard() -> bool {
    is_guarded() || std::env::var_os(UNSUPERVISED_MARK).is_some()
}

/// Asks the supervisor to let this guard process, but not its children, write to the store, which is otherwise
/// read-only to guarded processes. It does nothing if there is no supervisor.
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
    /// The agent that the job belongs to. Every role but [`Role::Command`] has one.
    pub agent: Option<&'a dyn AgentBehavior>,
    pub mode: Mode,
    pub prediction: &'a Prediction,
    /// The paths in shared caches that the program's own command line names, if `prediction` does not cover that line.
    /// An undo restores a shared cache only at such paths.
    pub named_cache_paths: Vec<PathBuf>,
    /// The time after which all of the command's processes are ended.
    pub timeout: Option<Duration>,
    /// A flag that another thread can set to have all of the command's processes ended.
    pub cancel: Option<&'a AtomicBool>,
    /// Whether this process's signals are passed on to the program. A detached program gets none.
    pub forward_signals: bool,
    /// The read ends of the program's output pipes. They are drained after the program has ended, so that its
    /// background jobs get no SIGPIPE.
    pub drain: Vec<PipeReader>,
    /// Shows the progress of a slow snapshot.
    pub meter: Option<snapshot::Meter>,
}

impl<'a> Job<'a> {
    /// Returns a job that runs in the foreground: it gets this process's signals and standard streams, and has no
    /// session or time limit.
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
            named_cache_paths: Vec::new(),
            timeout,
            cancel,
            forward_signals: true,
            drain,
            meter: None,
        }
    }

    /// Returns the record with which the job's operation begins.
    fn begin(&self) -> Begin {
        let begin = Begin {
            session: self.session.clone(),
            named_cache_paths: self.named_cache_paths.clone(),
            ..Begin::new(Kind::Exec, self.shown, &self.config.places)
        };
        // Snapshot capture adds the side effects and caches itself, in `Call::of_command`.
        if self.mode == Mode::Syscall {
            effects::describe_for_undo(begin, self.prediction, self.config)
        } else {
            begin
        }
    }
}

/// Receives the supervisor's warnings and questions while the program runs.
pub trait Watcher {
    /// Passes on something that the user must know at once, such as a change that was not captured.
    fn warn(&mut self, message: &str);
    /// Returns whether the program may destroy `path`, which its preview did not show. If not, the system call that
    /// would destroy the path fails.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn allow(&mut self, path: &Path, reason: &Reason) -> bool;
    /// Returns whether `command` may start, though it cannot be undone. If not, its `execve` fails.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
    fn allow_program(&mut self, _command: &OsStr, _reason: &Reason) -> bool {
        false
    }
    /// Is called when the program has ended. guard does not read from [`Job::drain`] until this returns, so the watcher
    /// can collect the remaining output.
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
            "landlock cannot protect modes and times unless this guard process uses syscall capture",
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

/// Runs the program under a supervisor if the job needs one or gains from one, and otherwise as a child of this
/// process.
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
