//! Restores files from the trash, by a partial rollback or by copying. Either way is recorded as an operation.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::saved::Saved;
use crate::config::Config;
use crate::disk;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Begin, Fault, Kind, Operation, Progress, Store};
use crate::undo::arrange::arrange;
use crate::undo::goal::{Goal, Wanted};
use crate::undo::later::LaterHistory;
use crate::undo::pass::PlanningPass;
use crate::undo::replay::Replay;
use crate::undo::rollback::{Planned, Rollback, RunOutcome};
use crate::undo::{Request, Selector};

/// A rollback is limited to at most this many paths, since it compares each change with each of them.
const MOST_PATHS: usize = 2000;

/// The files to restore from one operation.
pub struct Job {
    pub operation: Operation,
    /// The paths that were asked for.
    pub wanted: Vec<PathBuf>,
    pub items: Vec<Item>,
}

/// One saved file or folder, and the path to restore it to.
pub struct Item {
    pub saved: Saved,
    pub to: PathBuf,
}

/// Restores the job's files by rolling back only that part of its operation. The rest can still be rolled back later.
/// Returns false, and changes nothing, if a rollback would do anything but bring these files back.
pub fn by_rollback(store: &Store, config: &Config, job: &Job, force: bool) -> Result<bool> {
    let operation = &job.operation;
    let is_in_effect = !operation.is_undone() && operation.is_forward();
    // A rollback would close an operation that is still running.
    if !is_in_effect || operation.progress == Progress::Running {
        return Ok(false);
    }
    let paths: FxHashSet<&Path> = job.items.iter().map(|item| item.to.as_path()).collect();
    let is_asked_for = |change: &Change| match change.kind {
        ChangeKind::Create => change.is_dir || change.path.ancestors().any(|up| paths.contains(up)),
        ChangeKind::Modify | ChangeKind::Delete => force && paths.contains(change.path.as_path()),
        _ => false,
    };
    let outermost = paths.iter().filter(|path| path.parent().is_none_or(|parent| !paths.contains(parent)));
    let exact: Vec<PathBuf> = outermost.map(|path| path.to_path_buf()).collect();
    for only in [job.wanted.clone(), exact].into_iter().filter(|only| only.len() <= MOST_PATHS) {
        let request =
            Request { selector: Selector::Id(operation.id.to_string()), only, force, ..Request::default() };
        let mut rollback = Rollback::new(store, config, &request)?;
        if rollback.is_interrupted()? {
            return Err(Error::of(ErrorKind::Conflict, "a rollback was interrupted here")
                .with_hint("`guard rollback` finishes it"));
        }
        let Planned::Plan(plan) = rollback.plan()? else { continue };
        let returning: FxHashSet<&Path> = plan.changes.iter().map(|change| change.path.as_path()).collect();
        let is_complete = paths.iter().all(|path| path.ancestors().any(|up| returning.contains(up)));
        if !is_complete || !plan.changes.iter().all(is_asked_for) || !(force || plan.conflicts.is_empty()) {
            continue;
        }
        let was_confirmed = false;
        let replayed = match rollback.run(plan, was_confirmed, &mut |_, _| {})? {
            RunOutcome::Applied(_, replayed) => replayed,
            RunOutcome::Replanned(plan) => return Err(plan.refusal(&config.places)),
        };
        return match replayed.failures.is_empty() {
            true => Ok(true),
            false => Err(Error::of(ErrorKind::Io, replayed.failures.join("\n  "))),
        };
    }
    Ok(false)
}

/// Returns the existing path that prevents creating a file at `to`: either `to` itself, or an ancestor that is not a
/// folder.
pub fn obstacle(to: &Path) -> Option<&Path> {
    // The search goes from the top down, since `lstat` would follow a symlink that has taken a folder's place.
    let mut way: Vec<&Path> = to.ancestors().collect();
    way.reverse();
    let mut existing = way.into_iter().map_while(|path| Some((path, disk::lstat(path).ok()??)));
    existing.find(|(path, stat)| *path == to || !stat.is_dir()).map(|(path, _)| path)
}

/// Copies the items out of the trash, as an operation of its own, which the log shows as the command `shown`. A file
/// that is in the way is moved to the trash.
pub fn by_copying(store: &Store, places: &Places, shown: &OsStr, items: &[&Item]) -> Result<()> {
    let is_damaged = |item: &&&Item| {
        item.saved.version.hash().is_some() && item.saved.version.fault(store) == Some(Fault::Altered)
    };
    if let Some(item) = items.iter().find(is_damaged) {
        let message = format!("cannot restore {}: its saved copy is damaged", places.show(&item.saved.path));
        return Err(Error::of(ErrorKind::Damaged, message)
            .with_hint("`guard trash list PATH` shows whether there are other versions"));
    }
    let _lock = store.lock()?;
    let (request, later) = (Request { force: true, ..Request::default() }, LaterHistory::new(store, &[]));
    let mut pass = PlanningPass::new(&later, places, &request);
    let goal_of = |Item { saved, to }: &&Item| Goal {
        want: Wanted::Saved(saved.version.clone()),
        patch: saved.version.metadata(),
        ..Goal::new(to.clone(), None)
    };
    arrange(&mut pass, items.iter().map(goal_of).collect());

    let session = store.borrow()?.map(|outer| outer.session_or_id());
    let replay = Replay::prepare(
        store,
        Begin { session, ..Begin::new(Kind::Restore, shown, places) },
        pass.plan.steps,
        Default::default(),
    )?;
    let (_, replayed) = replay.run(places, request.force, &mut |_, _| {})?;
    match replayed.failures {
        failures if failures.is_empty() => Ok(()),
        failures => Err(Error::of(ErrorKind::Io, failures.join("\n  "))
            .with_hint("the trash still holds it; `--to DEST` restores it somewhere else")),
    }
}
