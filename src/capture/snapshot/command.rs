//! Records a command or a whole agent that guard starts itself, by a snapshot before and a snapshot after.

use super::calls::{Call, Caller, OpenCall};
use super::detached::{Task, Wait, detached};
use super::meter::metered;
use super::tracker::Tracker;
use super::{Closed, End, SESSION_VARIABLE};
use crate::capture::{Job, Mode, Outcome, Role, Watcher, supervised};
use crate::disk::change::ChangeKind;
use crate::error::{Error, OrLog, Result};
use crate::platform::ProcessId;
use crate::policy::effects::Writes;
use crate::store::{Kind, OperationId, Store};

/// Runs `job` under snapshot or static capture, and records its changes. If the files cannot be saved beforehand, the
/// command is not run.
pub fn record(mut job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    let (config, places) = (job.config, &job.config.places);
    let store = Store::open(config)?;
    store.borrow()?;
    let key = format!("guard {}", OperationId::random());
    let mut call = Call::of_command(key.clone(), job.begin(), job.prediction, config);
    (call.owner, call.begin.static_capture) =
        (Some(ProcessId::current()), matches!(job.mode, Mode::Static(_)));
    // An agent's shell writes to the agent's own state folder for every command. Such paths are saved only if the
    // command deletes them.
    let is_deleted = |path: &std::path::Path| {
        job.prediction.changes.iter().any(|it| it.kind == ChangeKind::Delete && path.starts_with(&it.path))
    };
    let is_housekeeping = |path| {
        job.agent.is_some_and(|agent| agent.owns(path))
            && (job.role == Role::AgentHelper || !is_deleted(path))
    };
    let named = std::mem::take(&mut call.named);
    let is_scratch =
        |path: &std::path::Path| job.launch.sandbox.scratch.iter().any(|scratch| path.starts_with(scratch));
    call.named = named.iter().filter(|path| !is_housekeeping(path) && !is_scratch(path)).cloned().collect();

    let (mut caller, mut _running) = (Caller::Command, None);
    if let (Role::Agent, Some(session)) = (job.role, &job.session) {
        (caller, call.begin.kind, call.writes) = (Caller::Run, Kind::Edits, Writes::Anything);
        job.launch.command.env(SESSION_VARIABLE, session.as_str());
        _running = store.turns().hold_session(session).or_log("hold the session");
    }
    let mut open = OpenCall::new(call, caller, &store, config);
    open.is_by_hand = job.role == Role::Command;
    let is_static = open.call.begin.static_capture;
    // The call is opened in this process and not in a worker, so that Ctrl-C leaves no call open.
    let opened = metered(job.meter, |seen| Tracker::lock(&store, places, seen)?.open(open));
    let not_run = |error: Error| {
        let hint = error.hint().unwrap_or_default().to_owned();
        Error::of(error.kind(), format!("cannot save what it would change, so nothing was run: {error}"))
            .with_hint(hint)
    };
    opened.map_err(not_run)?.warnings.iter().for_each(|warning| watcher.warn(warning));

    let wait = Wait::Shown(job.meter);
    let ran = supervised(job, watcher);
    let has_jobs = ran.as_ref().is_ok_and(|outcome| outcome.has_jobs);
    let end = End {
        ending: ran.as_ref().ok().map(|outcome| outcome.ending),
        was_not_made: false,
        lingers: has_jobs,
    };
    let gap = (has_jobs && !is_static)
        .then(|| "it left a background job, whose later changes are not recorded as part of it".into());
    let task = Task::Close { places: places.clone(), key, end, gap };
    let closed = detached::<Option<Closed>>(config, wait, "the record of this command", task);
    let mut outcome = ran?;
    // The command has run, so a failure to record it is only a warning, and its exit status is still returned.
    match closed {
        Ok(closed) => {
            let closed = closed.unwrap_or_default();
            // The warning about what static capture misses was shown before the command ran, and is not repeated.
            closed
                .gaps
                .iter()
                .filter(|gap| !gap.starts_with("static capture"))
                .for_each(|gap| watcher.warn(gap));
            (outcome.id, outcome.summary) = (closed.id, closed.summary);
        }
        Err(error) => {
            watcher.warn(&format!("{error}; {}", error.hint().unwrap_or("its changes are not recorded")))
        }
    }
    Ok(outcome)
}
