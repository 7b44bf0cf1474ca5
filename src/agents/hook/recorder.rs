//! Decides which guard process records a tool call, and how much of the call can then be undone.

use super::event::Event;
use super::session::Session;
use super::verdict::UndoCoverage;
use crate::agents::init::status::Status;
use crate::capture::{self, Capture, snapshot};
use crate::config::Config;
use crate::disk::places::Places;
use crate::policy::Coverage;
use crate::policy::effects::{self, Writes};
use crate::preview::{Action, Prediction};
use crate::programs::shells::Language;

/// The part of guard that records a tool call. Each call is recorded once, so the hooks take snapshots around a call
/// only if no supervisor, the guard process that traps system calls, sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recorder {
    /// The supervisor of `guard run`, or of another guard command that started the agent.
    Supervisor,
    /// `guard -c`, which the agent uses as its shell.
    Shell,
    /// guard's hooks, which take a snapshot before and after the call.
    Hooks,
    /// The call is not recorded.
    Nobody,
}

impl Recorder {
    /// Returns the recorder of the event's call.
    pub fn of(event: &Event, session: Option<&Session>, prediction: &Prediction, places: &Places) -> Self {
        if capture::is_guarded() {
            return Self::Supervisor;
        }
        // `guard -c` records only if it can use syscall capture. For snapshots the hooks are better, since they know
        // when a call returns, and which subagent made it.
        let can_trap_syscalls = || capture::choose(Capture::Syscall, prediction, places).is_ok();
        // An agent starts PowerShell directly, even if guard is its shell.
        let is_for_unix_shell = event.command().is_some()
            && event.call.as_ref().is_some_and(|it| it.language != Some(Language::PowerShell));
        if is_for_unix_shell && (event.hooks.shell_is_guard)(places) && can_trap_syscalls() {
            return Self::Shell;
        }
        let Some(session) = session else { return Self::Nobody };
        // If some of guard's hooks are not installed, the end of a call may never be reported. The call would then
        // be blamed for the user's own later edits.
        let has_incomplete_hooks = session.store.turns().current(&session.id).is_none()
            && Status::of(event.via, places).is_ok_and(|status| status.is_incomplete());
        if has_incomplete_hooks { Self::Nobody } else { Self::Hooks }
    }

    /// Returns how much of a command guard could undo under this recorder. `recording` is the configuration that the
    /// hooks would take snapshots under, if it could be loaded.
    pub fn coverage(
        self,
        event: &Event,
        prediction: &Prediction,
        recording: Option<&Config>,
    ) -> UndoCoverage {
        let why_no_snapshot = match (self, recording) {
            (Self::Supervisor | Self::Shell, _) => return UndoCoverage::of(Coverage::Everything),
            (Self::Nobody, _) => return UndoCoverage::nothing(how_to_record(event)),
            // A command that writes nothing needs no snapshot. This comes first, since finding out whether the
            // workspace can have a snapshot may take a scan of all its files.
            _ if effects::writes(prediction) == Writes::Listed && prediction.changes.is_empty() => None,
            (_, Some(config)) if config.places.cwd.starts_with(&config.places.workspace) => {
                snapshot::why_not(&config.places)
            }
            _ => Some("it runs outside the workspace".into()),
        };
        let is_fully_predicted = |action: &Action| action.understood && action.unknown.is_empty();
        match why_no_snapshot {
            None => UndoCoverage::of(Coverage::Workspace),
            Some(_) if !prediction.partial && prediction.actions.iter().all(is_fully_predicted) => {
                UndoCoverage::of(Coverage::Named)
            }
            // guard saves the predicted files here too, but promises nothing. With `Coverage::Named`, the policy would
            // ask about every build and test run, since their changes cannot be predicted.
            Some(why) => {
                UndoCoverage::nothing(format!("guard saves only the files listed here, since {why}."))
            }
        }
    }
}

/// Returns the sentence that tells the user how to have guard record the agent that sent `event`.
fn how_to_record(event: &Event) -> String {
    let run = event.sender.program.map(|program| format!("`guard run -- {program}` or ")).unwrap_or_default();
    format!("guard is not recording this agent: undo needs {run}`guard init {}`.", event.via.name)
}
