//! One trapped call, with all that its handlers share.

use std::sync::{Arc, OnceLock};

use super::caller::Caller;
use super::kernel::Kernel;
use super::operations::Operations;
use crate::capture::recording::Front;
use crate::capture::{AgentBehavior, Role, SandboxSpec};
use crate::config::Config;
use crate::error::OrLog;
use crate::platform::seccomp::{Listener, Notification, Reply};
use crate::store::{Involvement, SessionId, Store, retention};

/// What stays the same for as long as the supervisor runs.
pub struct Settings<'a> {
    pub config: &'a Config,
    pub role: Role,
    pub agent: Option<&'a dyn AgentBehavior>,
    pub session: Option<SessionId>,
    pub sandbox: SandboxSpec,
    pub store: Store,
    /// The seccomp listener, which is set by the thread that installs the filter.
    pub listener: Arc<OnceLock<Listener>>,
}

impl Settings<'_> {
    /// Cleans the store up if that is due. An agent may run for days, so this cannot wait for its end.
    pub fn tidy_if_due(&self) {
        if retention::is_due(&self.store, self.config) {
            let (store, config) = (self.store.clone(), self.config.clone());
            let tidy = move || retention::tidy_unattended(&store, &config);
            std::thread::Builder::new().spawn(tidy).or_log("start a clean-up");
        }
    }
}

/// One trapped call, on its way to a reply. It is the context in which every handler in this folder works.
pub struct Trap<'t> {
    pub notification: Notification,
    pub caller: Caller,
    /// The index in `operations` of the command that the caller belongs to.
    pub operation: usize,
    pub operations: &'t mut Operations<Kernel>,
    pub settings: &'t Settings<'t>,
    pub front: &'t mut Front,
    /// The process that guard was asked to run, once it has started.
    pub program: Option<Caller>,
    /// Whether the call may go ahead before its record is written to the journal.
    pub record_may_wait: bool,
    /// Whether the call only writes to a file, or does more to it. That decides which other operations must close.
    pub stake: Involvement,
}

impl Trap<'_> {
    /// Shows a message at once, through the front process or, where that is not possible, on the caller's stderr.
    pub fn tell(&mut self, message: &str) {
        self.front.warn(message);
        let under_agent = self.settings.role == Role::Agent;
        // Nothing is written to the agent's own stderr, since that is its screen.
        if (under_agent || !self.front.is_listening())
            && !self.operations[self.operation].is_agents_own_work()
        {
            self.caller.tell(&format!("guard: {message}\n"));
        }
    }

    /// Shows a message unless the operation has shown it already, since a loop could repeat it a thousand times.
    pub fn tell_once(&mut self, message: &str) {
        let said = &mut self.operations[self.operation].said;
        if said.len() < 20 && !said.iter().any(|earlier| earlier == message) {
            said.push(message.into());
            self.tell(message);
        }
    }

    /// Handles a change that cannot be captured. It goes ahead and is reported, unless the profile is strict.
    pub fn gap(&mut self, why: &str) -> Reply {
        let what = format!("{} {why}", self.caller.name());
        if self.settings.config.profile == crate::config::Profile::Strict {
            self.tell_once(&format!("refused a change that could not be undone: {what}"));
            return Reply::Fail(libc::EPERM);
        }
        if self.operations.open(self.operation).map_or(true, |recorder| recorder.gap(&what)) {
            self.tell(&format!("not captured, so it cannot be undone: {what}"));
        }
        Reply::Continue
    }
}
