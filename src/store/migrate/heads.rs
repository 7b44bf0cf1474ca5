//! Converts the *heads* of old operations, which are the files that say what ran, newest first.
//!
//! The old formats made one rollback for each operation that was undone, and grouped the rollbacks of one command into
//! a *batch*. A redo took the place of the operation that it brought back. In the current format a batch is one
//! operation, and a redo puts the original operation back in effect.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value;

use super::Staging;
use super::journals::{self, Later};
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::value::shared_caches;
use crate::disk::{Stat, Time};
use crate::platform::locks;

use crate::store::FORMAT;
use crate::store::content::Writer;
use crate::store::files::paths_in;
use crate::store::operations::index;
use crate::store::tracks::{self, Track};
use crate::store::{
    Begin, Content, Event, Kind, Operation, OperationId, PathChange, Progress, Remainder, Reverts, Store,
    Summary, Target, Trashed, Version, journal, lines, replace_private,
};
use crate::text::bytes_json::Bytes;

/// What an old rollback or redo undid. `target` is the operation that it reversed, which may itself be a rollback.
/// `origin` is the command at the start of that chain.
#[derive(Clone, Deserialize)]
struct OldReverts {
    target: OperationId,
    origin: OperationId,
    batch: String,
}

/// An old `reverted` event, which says that the rollback `by` undid the operation.
#[derive(Clone, Deserialize)]
struct OldReversal {
    by: OperationId,
    partly: bool,
}

/// An operation of an older format that is being converted.
struct OldOperation {
    operation: Operation,
    /// The lines of the head that are copied unchanged. A damaged line stays damaged.
    lines: Vec<u8>,
    reverts: Option<OldReverts>,
    reversals: Vec<OldReversal>,
    /// The converted changes, or `None` if the journal is damaged or has not been read yet.
    changes: Option<Vec<PathChange>>,
}

/// Converts every old operation that is not running, and returns whether any running operation was skipped.
pub fn convert_all(store: &Store, writer: &Writer, staging: &mut Staging) -> io::Result<bool> {
    let ids = index::all_ids(store).map_err(io::Error::other)?;
    let mut all =
        ids.iter().filter_map(|id| read(store, id).transpose()).collect::<io::Result<Vec<OldOperation>>>()?;
    let has_running = all.iter().any(|old| old.operation.progress == Progress::Running);
    all.retain(|old| old.operation.progress != Progress::Running);
    all.sort_by_key(|old| std::cmp::Reverse((old.operation.last_change(), old.operation.begin.at)));

    // Only rollbacks and their targets depend on one another, so all other operations are written out at once.
    let (mut later, mut linked) = (Later::default(), BTreeMap::new());
    let undone: FxHashSet<OperationId> =
        all.iter().filter_map(|old| Some(old.reverts.clone()?.target)).collect();
    for mut old in all {
        old.changes = journals::convert(store, &mut old.operation, writer, &mut later, staging)?;
        if old.reverts.is_some() || undone.contains(&old.operation.id) {
            linked.insert(old.operation.id.clone(), old);
        } else {
            write(store, &old, &[], staging)?;
        }
    }
    convert_rollbacks(store, linked, staging)?;
    // The plan of an unfinished rollback starts with a line feed only in the old formats. Such a plan cannot be
    // resumed.
    let is_old = |replay: &std::path::PathBuf| fs::read(replay).is_ok_and(|bytes| bytes.starts_with(b"\n"));
    staging.obsolete.extend(paths_in(&store.replays())?.into_iter().filter(is_old));
    Ok(has_running)
}

/// Reads an old head. Returns `None` if the head needs no conversion, or if its first line is damaged.
fn read(store: &Store, id: &OperationId) -> io::Result<Option<OldOperation>> {
    let path = store.head_path(id);
    let Ok(head) = File::open(&path) else { return Ok(None) };
    let is_running = matches!(locks::try_shared(&head), Err(TryLockError::WouldBlock));
    let bytes = fs::read(&path)?;
    let (mut kept, mut events, mut reverts, mut reversals) = (Vec::new(), Vec::new(), None, Vec::new());
    for line in lines::split(&bytes) {
        let json: Value = lines::decode(line).unwrap_or_default();
        if let Ok(reversal) = OldReversal::deserialize(&json["reverted"]) {
            reversals.push(reversal);
            continue;
        }
        reverts = reverts.or(OldReverts::deserialize(&json["begin"]["reverts"]).ok());
        let event = Event::deserialize(&json).ok();
        if !matches!(event, Some(Event::Begin(_) | Event::Closed(..) | Event::Interrupted(_))) {
            kept.extend([line, b"\n"].concat());
        }
        events.push(event);
    }
    let operation = Operation::of_events(id, events.into_iter(), is_running);
    let Some(mut operation) = operation.filter(|operation| operation.begin.version < FORMAT) else {
        return Ok(None);
    };
    if operation.progress == Progress::Abandoned && operation.interrupted.is_none() {
        let files = [head.metadata(), store.journal_path(id).metadata()];
        operation.interrupted = files.into_iter().flatten().map(|info| Stat::from(info).mtime).max();
    }
    Ok(Some(OldOperation { operation, lines: kept, reverts, reversals, changes: None }))
}

/// Returns the shared caches that an old operation changed on purpose. The old formats do not record that, so a cache
/// counts if the command's text has the name of its folder, such as `.npm`.
fn named_caches(store: &Store, begin: &Begin) -> Vec<PathBuf> {
    let command = begin.command.to_string_lossy();
    let mut caches = shared_caches(&begin.workspace, &store.home);
    caches.retain(|cache| cache.file_name().is_some_and(|name| command.contains(&*name.to_string_lossy())));
    caches
}

/// Writes an operation's converted journal and head to the staging folder.
fn write(store: &Store, old: &OldOperation, reverted_events: &[Event], staging: &Staging) -> io::Result<()> {
    let OldOperation { operation, changes, .. } = old;
    let named_cache_paths = named_caches(store, &operation.begin);
    let begin = Begin { version: FORMAT, named_cache_paths, ..operation.begin.clone() };
    let (summary, root) = match changes {
        Some(changes) => Summary::of(changes, store, &begin),
        None => (
            Summary { work: operation.summary.counts(), ..operation.summary.clone() },
            operation.root.clone(),
        ),
    };
    // A damaged journal stays as it is, so that the operation goes on being reported as damaged.
    if let Some(changes) = changes.as_ref().filter(|_| store.journal_path(&operation.id).exists()) {
        journal::write_at(store, &staging.store.journal_path(&operation.id), &begin.workspace, changes)?;
    }
    let closed_at = operation.closed.or(operation.interrupted).unwrap_or_else(Time::now);
    let ending = operation.interrupted.map(Event::Interrupted).into_iter();
    let ending = ending.chain([Event::Closed(closed_at, summary, root.map(|root| Bytes(root.into())))]);
    let mut bytes = [lines::encoded(&Event::Begin(begin)), old.lines.clone()].concat();
    ending.chain(reverted_events.iter().cloned()).for_each(|event| lines::encode(&event, &mut bytes));
    replace_private(&staging.store.head_path(&operation.id), &bytes)
}

/// Converts and writes `linked`, which holds the old rollbacks and the operations that they undid. Each batch of
/// rollbacks becomes one operation.
fn convert_rollbacks(
    store: &Store,
    mut linked: BTreeMap<OperationId, OldOperation>,
    staging: &Staging,
) -> io::Result<()> {
    let mut oldest_first: Vec<(OperationId, OldReverts)> =
        linked.values().filter_map(|old| Some((old.operation.id.clone(), old.reverts.clone()?))).collect();
    oldest_first.sort_by_key(|(id, _)| linked[id].operation.begin.at);
    for (id, reverts) in &oldest_first {
        follow_saved_files(&mut linked, id, reverts);
    }

    let mut batches: FxHashMap<&str, Vec<(&OperationId, &OldReverts)>> = FxHashMap::default();
    for (id, reverts) in &oldest_first {
        batches.entry(&reverts.batch).or_default().push((id, reverts));
    }
    let first_in_batch: FxHashMap<&OperationId, &OperationId> =
        batches.values().flat_map(|batch| batch.iter().map(|(id, _)| (*id, batch[0].0))).collect();
    let mut reverted_events: FxHashMap<OperationId, Vec<Event>> = FxHashMap::default();
    let mut merged = Vec::new();
    for batch in batches.values() {
        let mut reverts = Reverts::default();
        for (id, old) in batch {
            let remainder = remainder_of(&linked, &old.target, id);
            let target = (*first_in_batch.get(&old.target).unwrap_or(&&old.target)).clone();
            if is_in_effect(&linked, id) {
                reverted_events
                    .entry(target.clone())
                    .or_default()
                    .push(Event::Reverted(batch[0].0.clone(), remainder.clone()));
            }
            reverts.targets.retain(|known| known.id != target);
            reverts.targets.push(Target { id: target, remainder, is_untouched: false });
            reverts.origins.push(old.origin.clone());
        }
        let turn_of = |origin: &OperationId| linked.get(origin)?.operation.begin.turn.clone();
        reverts.turn = turn_of(&reverts.origins[0])
            .filter(|turn| reverts.origins.iter().all(|it| turn_of(it).as_ref() == Some(turn)));
        merged.push((batch, reverts));
    }
    for (batch, reverts) in merged {
        merge_batch(&mut linked, &Vec::from_iter(batch.iter().map(|(id, _)| *id)), reverts);
    }
    linked.values().try_for_each(|old| {
        write(store, old, &reverted_events.remove(&old.operation.id).unwrap_or_default(), staging)
    })
}

/// Moves all changes of a batch to its first rollback. The other rollbacks remain only as owners of trash folders.
fn merge_batch(linked: &mut BTreeMap<OperationId, OldOperation>, batch: &[&OperationId], reverts: Reverts) {
    let mut lists = Vec::new();
    for id in batch {
        let Some(old) = linked.get_mut(*id) else { continue };
        (old.operation.begin.reverts, old.operation.begin.turn) = (Some(Box::default()), None);
        lists.extend(old.changes.as_mut().map(std::mem::take));
    }
    let has_journal = |id: &&&OperationId| linked.get(**id).is_some_and(|old| old.changes.is_some());
    let is_whole = batch.iter().filter(has_journal).count() == batch.len();
    let Some(first) = linked.get_mut(batch[0]) else { return };
    first.operation.begin.reverts = Some(Box::new(reverts));
    first.changes = match lists.len() {
        _ if !is_whole => None,
        1 => lists.pop(),
        _ => {
            let tracks = tracks::compose(lists.into_iter().map(tracks::numbered).collect(), Vec::new());
            Some(tracks.iter().map(Track::flattened).collect())
        }
    };
}

/// Returns whether the operation is in effect. The operation may have a full rollback, which may have its own, and so
/// on. An even number of those leaves the operation in effect.
fn is_in_effect(linked: &BTreeMap<OperationId, OldOperation>, id: &OperationId) -> bool {
    let undoer = |id: &&OperationId| Some(&linked.get(*id)?.reversals.iter().find(|it| !it.partly)?.by);
    std::iter::successors(Some(id), undoer).take(linked.len() + 1).count() % 2 == 1
}

/// Returns the changes of `target` that the rollback `by` did not undo. The old formats did not record that, so it is
/// inferred from the paths that the rollback changed.
fn remainder_of(
    linked: &BTreeMap<OperationId, OldOperation>,
    target: &OperationId,
    by: &OperationId,
) -> Remainder {
    let Some(target) = linked.get(target) else { return Remainder::default() };
    if target.reversals.iter().any(|reversal| reversal.by == *by && !reversal.partly) {
        return Remainder::default();
    }
    // A file that was edited in place counts as not undone, because the rollback may have undone only some of its
    // hunks.
    let is_created_deleted_or_moved =
        |change: &&PathChange| !change.is_dir() && (change.from.is_some() || change.versions().count() == 1);
    let done: FxHashSet<_> = linked[by]
        .changes
        .iter()
        .flatten()
        .filter(is_created_deleted_or_moved)
        .flat_map(PathChange::paths)
        .collect();
    let left = (0..).zip(target.changes.iter().flatten()).filter(|(_, change)| !done.contains(&change.path));
    Remainder::of(left.map(|(at, _)| at), true)
}

/// Updates the trash paths of the saved files that the rollback or redo `id` moved. An old rollback took its target's
/// files out of the trash, and an old redo put them into the redo's own trash folder.
fn follow_saved_files(
    linked: &mut BTreeMap<OperationId, OldOperation>,
    id: &OperationId,
    reverts: &OldReverts,
) {
    let befores = |old: &OldOperation| -> Vec<(std::path::PathBuf, Version)> {
        let changes = old.changes.iter().flatten();
        changes.filter_map(|change| Some((change.path_before().to_owned(), change.before.clone()?))).collect()
    };
    let saved = linked.get(&reverts.target).map(befores).unwrap_or_default().into_iter();
    let saved: FxHashMap<_, Trashed> = saved
        .filter_map(|(_, old)| {
            if let Content::Trashed(trashed) = old.content.clone() {
                Some((old.stat.inode(), trashed))
            } else {
                None
            }
        })
        .collect();
    let Some(reversal) = linked.get_mut(id) else { return };
    for change in reversal.changes.iter_mut().flatten() {
        if let Some(trashed) = change.after.as_ref().and_then(|after| saved.get(&after.stat.inode())) {
            change.extra_mut().taken_from = Some(trashed.clone());
        }
    }
    if reversal.operation.begin.kind != Kind::Redo {
        return;
    }
    let trashed_by_redo: PathMap<Version> =
        befores(reversal).into_iter().filter(|(_, old)| old.trashed().is_some()).collect();
    for change in linked.get_mut(&reverts.origin).into_iter().flat_map(|origin| &mut origin.changes).flatten()
    {
        let path = change.path_before().to_owned();
        if let Some(Content::Trashed(trashed)) = change.before.as_mut().map(|before| &mut before.content)
            && trashed.place.symlink_metadata().is_err()
            && let Some((folder, place)) =
                trashed_by_redo.nearest(&path).and_then(|(folder, old)| Some((folder, old.trashed()?)))
        {
            trashed.place = rebased(&path, folder, place);
        }
    }
}
