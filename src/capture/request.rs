//! The request with which the guard process that the user started, the *front*, starts a supervisor.

use std::io::{PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AgentBehavior, AgentDescription, CommandSpec, Job, Mode, Role, SandboxSpec};
use crate::config::Config;
use crate::disk::places::Places;
use crate::platform::subprocess;
use crate::policy::{Announced, Tripwires};
use crate::preview::Prediction;
use crate::store::Begin;

/// The part of a [`Job`] that the supervisor needs, in a form that can be sent to a new process.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub(super) command: CommandSpec,
    pub(super) sandbox: SandboxSpec,
    pub(super) config: Config,
    pub(super) timeout: Option<Duration>,
    /// The settings for syscall capture. It is `None` if the supervisor only manages the processes, while snapshots or
    /// an outer guard record their changes.
    pub(super) capture: Option<CaptureRequest>,
    /// Whether the [`Descriptors`] include pipes for the program's output.
    pub(super) has_output: bool,
}

/// What syscall capture needs to know before the program starts.
#[derive(Serialize, Deserialize)]
pub(super) struct CaptureRequest {
    pub role: Role,
    pub agent: Option<AgentDescription>,
    /// The description of the first operation: its command, folder and session.
    pub begin: Begin,
    /// What the command's preview showed, and therefore needs no question while the command runs.
    pub announced: Announced,
}

impl subprocess::Request for Request {
    const KIND: &'static str = "supervisor";
}

impl Request {
    /// Divides a job into the request and its descriptors. `channel` is the supervisor's end of the channel.
    pub(super) fn of(job: Job<'_>, channel: UnixStream) -> (Self, Descriptors) {
        let capture = (job.mode == Mode::Syscall).then(|| CaptureRequest {
            role: job.role,
            agent: job.agent.map(AgentBehavior::describe),
            begin: job.begin(),
            announced: tripwires_of(job.prediction, job.config, job.agent).into_announced(),
        });
        let request = Self {
            command: job.launch.command,
            sandbox: job.launch.sandbox,
            config: job.config.clone(),
            timeout: job.timeout,
            capture,
            has_output: job.launch.output.is_some(),
        };
        (request, Descriptors { channel, output: job.launch.output, drain: job.drain })
    }

    pub fn agent(&self) -> Option<&AgentDescription> {
        self.capture.as_ref()?.agent.as_ref()
    }

    pub fn places(&self) -> &Places {
        &self.config.places
    }
}

/// The open files that go with a [`Request`]. They travel as one list.
pub(super) struct Descriptors {
    pub channel: UnixStream,
    pub output: Option<[PipeWriter; 2]>,
    /// The read ends of the `output` pipes, which the supervisor drains for background jobs once the program has ended.
    pub drain: Vec<PipeReader>,
}

impl Descriptors {
    pub fn into_list(self) -> Vec<OwnedFd> {
        let output = self.output.into_iter().flatten().map(OwnedFd::from);
        [self.channel.into()]
            .into_iter()
            .chain(output)
            .chain(self.drain.into_iter().map(Into::into))
            .collect()
    }

    pub fn from_list(list: Vec<OwnedFd>, has_output: bool) -> Option<Self> {
        let mut list = list.into_iter();
        let channel = list.next()?.into();
        let output = if has_output { Some([list.next()?.into(), list.next()?.into()]) } else { None };
        Some(Self { channel, output, drain: list.map(Into::into).collect() })
    }
}

/// Returns the tripwires for a command, which are the checks that run while the command does. They allow whatever the
/// command's preview showed, since the policy has judged that already.
pub(super) fn tripwires_of(
    prediction: &Prediction,
    config: &Config,
    agent: Option<&dyn AgentBehavior>,
) -> Tripwires {
    let mut tripwires = Tripwires::new(config);
    let has_recipes = prediction.actions.iter().any(|action| action.runner.is_some());
    // Without guard's hook, an agent shows its user only the command's text, and not what a `make` or `npm run` in it
    // would run.
    let recipes_were_shown = has_recipes && agent.is_none_or(|agent| agent.is_asked_beforehand());
    tripwires.announce_actions(&prediction.actions, recipes_were_shown);
    tripwires
}
