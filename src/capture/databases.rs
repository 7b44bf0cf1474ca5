//! Saves the workspace's databases around a program that guard starts itself, and with each checkpoint.

use super::{Job, Mode, Outcome, Role, Watcher};
use crate::database::calls::{Caller, Calls, Task};
use crate::database::{Databases, Saved};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::policy;
use crate::store::snapshots::checkpoints::Checkpoint;
use crate::store::{PathChange, Store, Version, new_id};
use crate::text::bytes_json::Bytes;

/// Calls `run` on the job, and adds what was written to the workspace's databases meanwhile to the job's operation.
pub fn around(
    job: Job<'_>,
    watcher: &mut dyn Watcher,
    run: impl FnOnce(Job<'_>, &mut dyn Watcher) -> Result<Outcome>,
) -> Result<Outcome> {
    let (config, is_run) = (job.config, job.role == Role::Agent);
    if Databases::find(&config.places.store, &config.places.workspace).is_none() {
        return run(job, watcher);
    }
    let store = Store::open(config)?;
    let is_wanted = match job.role {
        Role::Agent => true,
        Role::AgentHelper => false,
        // Only a hook begins a turn. So if the session has one, the agent has guard's hooks, which save the databases
        // themselves.
        Role::AgentShell if job.session.as_ref().is_some_and(|it| store.turns().current(it).is_some()) => {
            false
        }
        Role::AgentShell | Role::Command => policy::databases::may_write(job.prediction),
    };
    if !is_wanted {
        return run(job, watcher);
    }
    let was_promised = policy::databases::is_promised(job.prediction, config);
    let (key, has_own_operation) = (format!("guard {}", new_id()), !is_run && job.mode != Mode::Joined);
    let caller = if is_run { Caller::Run } else { Caller::Command };
    let warnings =
        Task::Open { key: key.clone(), begin: Box::new(job.begin()), caller }.start(config).wait(None);
    let mut outcome = if was_promised && !policy::databases::is_promised(job.prediction, config) {
        Err(Error::of(ErrorKind::Io, format!("nothing was run, since {}", warnings.join("; ")))
            .with_hint("run it again to go ahead with no undo for that database"))
    } else {
        warnings.iter().for_each(|warning| watcher.warn(warning));
        run(job, watcher)
    };
    let own = outcome.as_mut().ok().filter(|outcome| has_own_operation && !outcome.id.is_empty());
    let operation = own.as_ref().map(|outcome| outcome.id.clone());
    Task::Close { key, operation }.start(config).wait(None).iter().for_each(|warning| watcher.warn(warning));
    if let Some(outcome) = own
        && let Some(amended) = store.find(&outcome.id).ok().filter(|it| it.closed.is_some())
    {
        outcome.summary = amended.summary;
    }
    outcome
}

/// Dumps each of the workspace's databases, and adds the dumps to `checkpoint`.
pub fn add_to_checkpoint(store: &Store, places: &Places, checkpoint: &mut Checkpoint) {
    let databases = Databases::find(&places.store, &places.workspace);
    for Saved { path, version } in
        databases.iter().flat_map(|databases| Calls::new(store, databases).save_all())
    {
        match version {
            Ok(version) => checkpoint.databases.push((Bytes(path.into()), version)),
            Err(error) => {
                checkpoint.left_out.push(format!("{} cannot be saved: {error}", places.show(&path)));
                checkpoint.databases.push((Bytes(path.into()), Some(Version::of_unread_database())));
            }
        }
    }
}

/// Returns a change for each database that now differs from the checkpoint. A database that cannot be read counts as
/// changed, so that the rollback reports why it cannot be restored.
pub fn changes_since(store: &Store, checkpoint: &Checkpoint) -> Vec<PathChange> {
    let change_of = |(path, then): &(Bytes, Option<Version>)| {
        let (databases, database) = Databases::at_path(store.root(), path.0.as_ref()).ok()?;
        let now = Calls::new(store, &databases)
            .save_one(&database)
            .unwrap_or_else(|_| Some(Version::of_unread_database()));
        (now != *then).then(|| PathChange::between(path.0.clone().into(), then.clone(), now, (0, 0)))
    };
    checkpoint.databases.iter().filter_map(change_of).collect()
}
