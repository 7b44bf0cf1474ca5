//! The context that the handlers of one trapped system call share.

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

/// The settings that stay the same for as long as the supervisor runs.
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
    /// Starts a clean-up of the store in the background, if one is due. An agent may run for days, so clean-ups cannot
    /// wait until it exits.
    pub fn tidy_if_due(&self) {
        if retention::is_due(&self.store, self.config) {
            let (store, config) = (self.store.clone(), self.config.clone());
            let tidy = move || retention::clean_up_if_due(&store, &config);
            std::thread::Builder::new().spawn(tidy).or_log("start a clean-up");
        }
    }
}

/// One trapped system call that awaits its reply, with everything that a handler needs to decide that reply.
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
    /// Whether the system call may go ahead before its record in the write-ahead log has reached the disk.
    pub may_delay_flush: bool,
    /// Whether the system call only writes to a file, or does more. That decides whether another operation that has
    /// worked on the file must close first.
    pub involvement: Involvement,
}

impl Trap<'_> {
    /// Shows a message at once, through the guard process that the user started. Under an agent, or if that process has
    /// gone, the message is also written to the calling command's stderr.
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

    /// Shows a message unless it has been shown for this command already, since a loop could repeat it a thousand
    /// times.
    pub fn tell_once(&mut self, message: &str) {
        let shown_messages = &mut self.operations[self.operation].shown_messages;
        if shown_messages.len() < 20 && !shown_messages.iter().any(|earlier| earlier == message) {
            shown_messages.push(message.into());
            self.tell(message);
        }
    }

    /// Returns the reply to a system call whose change cannot be recorded, for the reason `why`. The call goes ahead
    /// and is reported, except that the `strict` profile fails it.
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
