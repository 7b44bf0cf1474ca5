//! A command or a whole agent that guard starts itself, between two snapshots.

use super::calls::{Caller, OpenCall};
use super::detached::{Task, Wait, detached};
use super::meter::metered;
use super::tracker::Tracker;
use super::{Call, Closed, SESSION_VARIABLE, named_by};
use crate::capture::{Job, Outcome, Role, Watcher, supervised};
use crate::error::{OrLog, Result};
use crate::store::{Begin, Kind, OperationId, Store};

pub fn record(mut job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    let (config, places) = (job.config, &job.config.places);
    let store = Store::open(config)?;
    let (mut caller, mut begin, mut _running) = (Caller::Command, job.begin(), None);
    if let (Role::Agent, Some(session)) = (job.role, &job.session) {
        (caller, begin) = (Caller::Run, Begin { kind: Kind::Edits, ..begin });
        job.launch.command.env(SESSION_VARIABLE, session.as_str());
        _running = store.hold_session(session).or_log("hold the session");
    }
    let mut named = named_by(job.prediction);
    named.retain(|path| !job.launch.scratch.iter().any(|scratch| path.starts_with(scratch)));
    let key = format!("guard {}", OperationId::random());
    let call = Call { key: key.clone(), begin, named, names_all: false };
    let call = OpenCall::new(call, caller, rustix::process::getpid().as_raw_pid(), &store, config);

    // In this process, so that Ctrl-C ends it and leaves no call open.
    let opened = metered(job.meter, |seen| Tracker::lock(&store, places, seen)?.open(call, None));
    opened?.iter().for_each(|warning| watcher.warn(warning));

    let wait = Wait::Shown(job.meter);
    let ran = supervised(job, watcher);
    let ending = ran.as_ref().ok().map(|outcome| outcome.ending);
    let has_jobs = ran.as_ref().is_ok_and(|outcome| outcome.has_jobs);
    let task = Task::Close { places: places.clone(), key, ending, has_jobs };
    let closed = detached::<Option<Closed>>(config, wait, "the record of this command", task);
    let mut outcome = ran?;
    // The command has run, so its status must not be lost to an error here.
    match closed {
        Ok(closed) => {
            let closed = closed.unwrap_or_default();
            closed.gaps.iter().for_each(|gap| watcher.warn(gap));
            (outcome.id, outcome.summary) = (closed.id, closed.summary);
        }
        Err(error) => {
            watcher.warn(&format!("{error}; {}", error.hint().unwrap_or("its changes are not recorded")))
        }
    }
    Ok(outcome)
}
