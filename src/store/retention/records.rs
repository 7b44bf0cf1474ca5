//! Deletes the records of old operations, and keeps the index in step with the operations that remain.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expire::paths_in;
use super::holder::OperationRecords;
use super::inventory::Inventory;
use super::{Report, is_older, pins};
use crate::config::StoreConfig;
use crate::disk;
use crate::error::{Context, OrLog, Result};
use crate::store::operations::index::{self, needed_by_unfinished_rollbacks};
use crate::store::{Lock, OperationId, Store, sync_folder_of};
use crate::text::escape::escape;

const DAY: u64 = 86_400;
/// How long after `max_age` an operation is still listed by `guard log`, marked as expired.
const LISTED_AFTER_EXPIRY: Duration = Duration::from_secs(7 * DAY);
/// How long to keep an operation whose trash is on an unplugged disk, since only its head records where that trash is.
const WAIT_FOR_DISK: Duration = Duration::from_secs(365 * DAY);
/// The records of operations have a budget of their own, on top of `max_size`. It is a tenth of `max_size`, and at
/// least this many bytes.
const LEAST_BUDGET: u64 = 64 << 20;
/// The store's lock is released after this many operations, so that a waiting rollback gets it soon.
const FORGOTTEN_PER_LOCK: usize = 256;

/// Removes old operations and turns from the history, and notes the outcome in `report`.
pub fn forget_old(
    store: &Store,
    limits: &StoreConfig,
    inventory: &Inventory,
    dry_run: bool,
    report: &mut Report,
) {
    let old = too_old_or_many(limits, &inventory.records);
    if dry_run {
        report.forgotten = old.len() as u64;
        return;
    }
    let forgotten =
        old.chunks(FORGOTTEN_PER_LOCK).try_for_each(|batch| forget(store, batch, &mut report.forgotten));
    forget_turns(store, limits, inventory);
    let path = store.index_path();
    let rewritten = rewrite_index(store, inventory).context(|| format!("cannot rewrite {}", escape(&path)));
    report.failures.extend([forgotten, rewritten].into_iter().filter_map(|it| Some(it.err()?.to_string())));
}

/// Returns the operations to remove from the history: those that are too old, and as many others as it takes to bring
/// the records within their budget. Operations that changed nothing go first.
fn too_old_or_many<'a>(limits: &StoreConfig, entries: &'a [OperationRecords]) -> Vec<&'a OperationRecords> {
    let is_removable = |entry: &&OperationRecords| {
        !entry.in_use
            && entry.pin != Some(super::Pin::Running)
            && (!entry.has_absent_trash || is_older(entry.at, WAIT_FOR_DISK))
    };
    let (mut removed, mut rest): (Vec<_>, Vec<_>) = (entries.iter().filter(is_removable))
        .partition(|entry| is_older(entry.at, limits.max_age.saturating_add(LISTED_AFTER_EXPIRY)));
    let mut bytes: u64 = rest.iter().map(|entry| entry.bytes).sum();
    // An operation that only moved or created files has no saved data, but can be undone from its journal. So recent
    // records are kept even over the budget.
    rest.retain(|entry| {
        is_older(entry.at, Duration::from_secs(if entry.changed_something { DAY } else { 60 }))
    });
    rest.sort_by_key(|entry| entry.changed_something);
    for entry in rest {
        if bytes > LEAST_BUDGET.max(limits.max_size / 10) {
            bytes -= entry.bytes;
            removed.push(entry);
        }
    }
    removed
}

/// Deletes the records of the operations in `batch`, unless a rollback needs them by now, and adds their number to
/// `count`.
fn forget(store: &Store, batch: &[&OperationRecords], count: &mut u64) -> Result<()> {
    let _lock = store.lock()?;
    let needed = needed_by_unfinished_rollbacks(store)?;
    for OperationRecords { id, .. } in batch.iter().filter(|entry| !needed.contains(&entry.id)) {
        // The head is deleted first, because a head without its journal would look damaged.
        let removed = store.records_of(id).iter().try_for_each(|file| crate::store::trash::destroy(file));
        removed.context(|| format!("cannot forget {id}"))?;
        *count += 1;
    }
    Ok(())
}

/// Deletes the records of old turns that no operation refers to, and the files of sessions that have long been unused.
fn forget_turns(store: &Store, limits: &StoreConfig, inventory: &Inventory) {
    let operations = inventory.records.iter().filter_map(|entry| entry.operation.as_ref());
    let named: FxHashSet<&OsStr> =
        operations.filter_map(|it| Some(it.begin.turn.as_ref()?.as_ref())).collect();
    for path in
        [store.turns().folder(), store.turns().sessions_folder()].iter().flat_map(|folder| paths_in(folder))
    {
        let is_old = disk::lstat(&path)
            .ok()
            .flatten()
            .is_some_and(|stat| is_older(stat.mtime, limits.max_age.saturating_add(LISTED_AFTER_EXPIRY)));
        if is_old && !path.file_name().is_some_and(|name| named.contains(name)) && !pins::is_locked(&path) {
            crate::store::trash::destroy(&path).or_log("forget a turn");
        }
    }
}

/// Drops the ids of deleted operations from the index, and adds the ids of operations that a crash left unlisted.
pub fn rewrite_index(store: &Store, inventory: &Inventory) -> io::Result<()> {
    let path = store.index_path();
    let listed: Vec<OperationId> = index::Newest::open(&path)?.collect();
    let known: FxHashSet<&OperationId> = listed.iter().collect();
    let exists = |id: &OperationId| store.head_path(id).exists();
    let began: FxHashMap<&OperationId, _> = inventory
        .records
        .iter()
        .filter_map(|entry| Some((&entry.id, entry.operation.as_ref()?.begin.at)))
        .collect();
    let unlisted: Vec<&OperationId> =
        began.keys().copied().filter(|id| !known.contains(id) && exists(id)).collect();
    let mut ids: Vec<&OperationId> = listed.iter().rev().filter(|id| exists(id)).collect();
    if unlisted.is_empty() && ids.len() == listed.len() {
        return Ok(());
    }
    if !unlisted.is_empty() {
        ids.extend(unlisted);
        ids.sort_by_key(|id| (!began.contains_key(id), began.get(id)));
    }
    // No operation can begin while the index is locked, so the slow work is done before the lock is taken.
    let draft_path = path.with_extension("new");
    crate::store::trash::destroy(&draft_path)?;
    let mut draft: File = crate::disk::content::create_private(&draft_path)?;
    draft.write_all(ids.iter().flat_map(|id| [id.as_str(), "\n"]).collect::<String>().as_bytes())?;
    crate::platform::files::sync_data(&draft)?;
    let written: FxHashSet<&OperationId> = ids.into_iter().collect();
    let _index_lock = Lock::exclusive(&store.index_lock_path())?;
    // Operations that began while the new index was being written are appended to it now.
    let mut late: Vec<OperationId> =
        index::Newest::open(&path)?.take_while(|id| Some(id) != listed.first()).collect();
    late.retain(|id| !written.contains(id));
    late.iter().rev().try_for_each(|id| index::append(&draft_path, id, store.syncs()))?;
    crate::platform::files::replace(&draft_path, &path)?;
    if store.syncs() { sync_folder_of(&path) } else { Ok(()) }
}
