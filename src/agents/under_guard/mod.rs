//! What `guard run` and `guard -c` must know about the agents they serve.

mod command;
mod launch;
mod state;

pub use command::{is_guard_hook, script_of, shell_command, unwrap_script};
pub use launch::keep_work_in_process;
pub use state::AgentState;

use std::ffi::OsString;
use std::path::Path;

use super::init::status::Status;
use super::known::ALL;
use super::spec::Agent;
use crate::capture::{AgentBehavior, AgentDescription};
use crate::disk::places::Places;
use crate::store::SessionId;

/// Tells the code that records changes how agents behave: which shells run the model's commands, and which files are an
/// agent's own.
pub struct KnownAgents {
    /// The command line that started the agent. It is empty unless `guard run` started the agent.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    started_as: Vec<OsString>,
    state: AgentState,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    places: Places,
}

impl KnownAgents {
    pub fn new(started_as: Vec<OsString>, places: &Places) -> Self {
        Self { started_as, state: AgentState::new(places), places: places.clone() }
    }
}

impl AgentBehavior for KnownAgents {
    fn describe(&self) -> AgentDescription {
        AgentDescription { started_as: self.started_as.clone(), typed_session: None }
    }

    fn command_in(&self, argv: &[OsString]) -> Option<OsString> {
        let command = shell_command(argv)?;
        (!command::is_helper_shell(&self.started_as, argv)).then_some(command)
    }

    fn owns(&self, path: &Path) -> bool {
        self.state.contains(path)
    }

    fn leads_to(&self, path: &Path) -> bool {
        self.state.leads_to(path)
    }

    fn is_asked_beforehand(&self) -> bool {
        let names_session =
            |agent: &&Agent| agent.shells.session_variables.iter().any(|(name, _)| is_set(name));
        let agent = match self.started_as.as_slice() {
            [] => ALL.into_iter().find(names_session),
            words => command::agent_in(words),
        };
        let status = agent.and_then(|agent| Status::of(agent, &self.places).ok());
        status.is_some_and(|status| status.hook && status.skips_hook.is_none())
    }
}

/// Returns the id of the agent session that started this process, if an environment variable names one.
pub fn session_from_env() -> Option<SessionId> {
    ALL.iter().flat_map(|agent| agent.shells.session_variables).find_map(|(variable, prefix)| {
        let id = std::env::var(variable).ok().filter(|id| is_plain_id(id))?;
        Some(format!("{prefix}{id}").into())
    })
}

/// Returns whether an agent's id for a session is short and needs no quoting, so that it can be shown and typed as it
/// is.
pub fn is_plain_id(id: &str) -> bool {
    (1..=100).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Returns whether the agent that started this `guard -c` runs `argv` for itself and not for the model, as it does a
/// hook or a status line.
pub fn is_helper_of_calling_agent(argv: &[OsString]) -> bool {
    ALL.iter()
        .any(|agent| agent.shells.helper_variable.is_some_and(is_set) && command::is_helper_of(agent, argv))
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}
