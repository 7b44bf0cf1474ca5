//! Converts old operations, newest first.
//!
//! The old formats made one rollback for each operation that was undone, and tied those rollbacks together in a
//! *batch*. A redo took the place of the operation that it brought back. In the current format a rollback is one
//! operation, and a redo puts the original operation back in effect.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value;

use super::Staging;
use super::journals::{self, Later};
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::{Stat, Time};
use crate::platform::locks;
use crate::store::FORMAT;
use crate::store::content::Writer;
use crate::store::files::paths_in;
use crate::store::operations::index;
use crate::store::tracks::{self, Track};
use crate::store::{
    Content, Event, Kind, Operation, OperationId, PathChange, Progress, Remainder, Reverts, Store, Summary,
    Target, Trashed, Version, journal, lines, replace_private,
};
use crate::text::bytes_json::Bytes;

#[derive(Clone, Deserialize)]
struct OldReverts {
    target: OperationId,
    origin: OperationId,
    batch: String,
}

#[derive(Clone, Deserialize)]
struct OldReversal {
    by: OperationId,
    partly: bool,
}

/// An operation of an older format that is being converted.
struct Old {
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
        ids.iter().filter_map(|id| read(store, id).transpose()).collect::<io::Result<Vec<Old>>>()?;
    let has_running = all.iter().any(|old| old.operation.progress == Progress::Running);
    all.retain(|old| old.operation.progress != Progress::Running);
    all.sort_by_key(|old| std::cmp::Reverse((old.operation.last_change(), old.operation.begin.at)));

    // Only rollbacks and their targets depend on one another, so all other operations are written out at once.
    let (mut later, mut tied) = (Later::default(), BTreeMap::new());
    let undone: FxHashSet<OperationId> =
        all.iter().filter_map(|old| Some(old.reverts.clone()?.target)).collect();
    for mut old in all {
        old.changes = journals::convert(store, &mut old.operation, writer, &mut later, staging)?;
        if old.reverts.is_some() || undone.contains(&old.operation.id) {
            tied.insert(old.operation.id.clone(), old);
        } else {
            write(store, &old, &[], staging)?;
        }
    }
    untie(store, tied, staging)?;
    let is_old = |replay: &std::path::PathBuf| fs::read(replay).is_ok_and(|bytes| bytes.starts_with(b"\n"));
    staging.obsolete.extend(paths_in(&store.replays())?.into_iter().filter(is_old));
    Ok(has_running)
}

/// Returns `None` for a head that needs no conversion, or whose first line is damaged.
fn read(store: &Store, id: &OperationId) -> io::Result<Option<Old>> {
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
    Ok(Some(Old { operation, lines: kept, reverts, reversals, changes: None }))
}

fn write(store: &Store, old: &Old, marks: &[Event], staging: &Staging) -> io::Result<()> {
    let Old { operation, changes, .. } = old;
    let begin = crate::store::Begin { version: FORMAT, ..operation.begin.clone() };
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
    ending.chain(marks.iter().cloned()).for_each(|event| lines::encode(&event, &mut bytes));
    replace_private(&staging.store.head_path(&operation.id), &bytes)
}

fn untie(store: &Store, mut tied: BTreeMap<OperationId, Old>, staging: &Staging) -> io::Result<()> {
    let mut oldest_first: Vec<(OperationId, OldReverts)> =
        tied.values().filter_map(|old| Some((old.operation.id.clone(), old.reverts.clone()?))).collect();
    oldest_first.sort_by_key(|(id, _)| tied[id].operation.begin.at);
    for (id, reverts) in &oldest_first {
        follow_saved_files(&mut tied, id, reverts);
    }

    let mut batches: FxHashMap<&str, Vec<(&OperationId, &OldReverts)>> = FxHashMap::default();
    for (id, reverts) in &oldest_first {
        batches.entry(&reverts.batch).or_default().push((id, reverts));
    }
    let lead_of: FxHashMap<&OperationId, &OperationId> =
        batches.values().flat_map(|batch| batch.iter().map(|(id, _)| (*id, batch[0].0))).collect();
    let mut marks: FxHashMap<OperationId, Vec<Event>> = FxHashMap::default();
    let mut merged = Vec::new();
    for batch in batches.values() {
        let mut reverts = Reverts::default();
        for (id, old) in batch {
            let remainder = remainder_of(&tied, &old.target, id);
            let target = (*lead_of.get(&old.target).unwrap_or(&&old.target)).clone();
            if stands(&tied, id) {
                marks
                    .entry(target.clone())
                    .or_default()
                    .push(Event::Reverted(batch[0].0.clone(), remainder.clone()));
            }
            reverts.targets.retain(|known| known.id != target);
            reverts.targets.push(Target { id: target, remainder, is_untouched: false });
            reverts.origins.push(old.origin.clone());
        }
        let turn_of = |origin: &OperationId| tied.get(origin)?.operation.begin.turn.clone();
        reverts.turn = turn_of(&reverts.origins[0])
            .filter(|turn| reverts.origins.iter().all(|it| turn_of(it).as_ref() == Some(turn)));
        merged.push((batch, reverts));
    }
    for (batch, reverts) in merged {
        merge_batch(&mut tied, &Vec::from_iter(batch.iter().map(|(id, _)| *id)), reverts);
    }
    tied.values()
        .try_for_each(|old| write(store, old, &marks.remove(&old.operation.id).unwrap_or_default(), staging))
}

/// Moves all changes of a batch to its first rollback. The other rollbacks remain only as owners of trash folders.
fn merge_batch(tied: &mut BTreeMap<OperationId, Old>, batch: &[&OperationId], reverts: Reverts) {
    let mut lists = Vec::new();
    for id in batch {
        let Some(old) = tied.get_mut(*id) else { continue };
        (old.operation.begin.reverts, old.operation.begin.turn) = (Some(Box::default()), None);
        lists.extend(old.changes.as_mut().map(std::mem::take));
    }
    let has_journal = |id: &&&OperationId| tied.get(**id).is_some_and(|old| old.changes.is_some());
    let is_whole = batch.iter().filter(has_journal).count() == batch.len();
    let Some(lead) = tied.get_mut(batch[0]) else { return };
    lead.operation.begin.reverts = Some(Box::new(reverts));
    lead.changes = match lists.len() {
        _ if !is_whole => None,
        1 => lists.pop(),
        _ => {
            let tracks = tracks::compose(lists.into_iter().map(tracks::numbered).collect(), Vec::new());
            Some(tracks.iter().map(Track::flattened).collect())
        }
    };
}

/// Whether the operation is in effect, which it is unless a full rollback of it is itself in effect.
fn stands(tied: &BTreeMap<OperationId, Old>, id: &OperationId) -> bool {
    let undoer = |id: &&OperationId| Some(&tied.get(*id)?.reversals.iter().find(|it| !it.partly)?.by);
    std::iter::successors(Some(id), undoer).take(tied.len() + 1).count() % 2 == 1
}

/// Works out what the rollback `by` left of `target` from the paths that it changed, as old formats did not record it.
fn remainder_of(tied: &BTreeMap<OperationId, Old>, target: &OperationId, by: &OperationId) -> Remainder {
    let Some(target) = tied.get(target) else { return Remainder::default() };
    if target.reversals.iter().any(|reversal| reversal.by == *by && !reversal.partly) {
        return Remainder::default();
    }
    // A file that stayed at its path counts as left, because only some of its hunks may have been undone.
    let came_or_went =
        |change: &&PathChange| !change.is_dir() && (change.from.is_some() || change.versions().count() == 1);
    let done: FxHashSet<_> =
        tied[by].changes.iter().flatten().filter(came_or_went).flat_map(PathChange::paths).collect();
    let left = (0..).zip(target.changes.iter().flatten()).filter(|(_, change)| !done.contains(&change.path));
    Remainder::of(left.map(|(at, _)| at), true)
}

/// Updates the places of saved files that the rollback or redo `id` moved. An old rollback took its target's files out
/// of the trash, and an old redo put them into a trash folder of its own.
fn follow_saved_files(tied: &mut BTreeMap<OperationId, Old>, id: &OperationId, reverts: &OldReverts) {
    let befores = |old: &Old| -> Vec<(std::path::PathBuf, Version)> {
        let changes = old.changes.iter().flatten();
        changes.filter_map(|change| Some((change.path_before().to_owned(), change.before.clone()?))).collect()
    };
    let saved = tied.get(&reverts.target).map(befores).unwrap_or_default().into_iter();
    let saved: FxHashMap<_, Trashed> = saved
        .filter_map(|(_, old)| {
            if let Content::Trashed(trashed) = old.content.clone() {
                Some((old.stat.inode(), trashed))
            } else {
                None
            }
        })
        .collect();
    let Some(reversal) = tied.get_mut(id) else { return };
    for change in reversal.changes.iter_mut().flatten() {
        if let Some(trashed) = change.after.as_ref().and_then(|after| saved.get(&after.stat.inode())) {
            change.extra_mut().taken_from = Some(trashed.clone());
        }
    }
    if reversal.operation.begin.kind != Kind::Redo {
        return;
    }
    let put_away: PathMap<Version> =
        befores(reversal).into_iter().filter(|(_, old)| old.trashed().is_some()).collect();
    for change in tied.get_mut(&reverts.origin).into_iter().flat_map(|origin| &mut origin.changes).flatten() {
        let path = change.path_before().to_owned();
        if let Some(Content::Trashed(trashed)) = change.before.as_mut().map(|before| &mut before.content)
            && trashed.place.symlink_metadata().is_err()
            && let Some((top, place)) =
                put_away.nearest(&path).and_then(|(top, old)| Some((top, old.trashed()?)))
        {
            trashed.place = rebased(&path, top, place);
        }
    }
}
