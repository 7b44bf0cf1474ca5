//! Deletes saved data in an order that is safe against a kill at any point. First an event in the operation's head file
//! records that the data has expired. Then each item is renamed to a `.gone` name, where no rollback looks for it. Only
//! then is the item deleted, which needs no lock.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::choose::{Expiring, ExpiryPlan};
use super::holder::{Holder, HolderKind};
use super::inventory::Inventory;
use super::measure::{SavedItem, measure};
use super::{Expiry, Pin, Report, content};
use crate::disk::{self, Unlock};
use crate::error::{Context, Error, Result};
use crate::store::files::unless_missing;
use crate::store::operations::index::needed_by_unfinished_rollbacks;
use crate::store::trash::{self, outside};
use crate::store::{Event, OperationId, Store, append_event, new_id, tally};
use crate::text::bytes_json::Bytes;
use crate::text::escape::escape;

/// The extension of an expired item that has been renamed, and is waiting to be deleted.
const GONE: &str = "gone";
/// The store's lock is released after this many renames, so that a waiting rollback gets it within milliseconds.
const RENAMES_PER_LOCK: usize = 256;
/// The most paths in an `Expired` event. `guard log` reads every head, so a longer list is shortened by replacing paths
/// with their parent folders.
const MOST_PATHS: usize = 500;

/// A file or folder in a trash that is to be deleted.
struct ExpiredItem {
    path: PathBuf,
    /// The top-level folder of the trash that holds the item.
    trash: PathBuf,
}

/// Deletes what `plan` says, and returns a report. A dry run only makes the report.
pub fn carry_out(store: &Store, inventory: &Inventory, plan: &ExpiryPlan<'_>, dry_run: bool) -> Report {
    let mut report = Report { left: plan.left(), failures: inventory.failures.clone(), ..Report::default() };
    for (holder, pin) in plan.pinned.iter().map(|(holder, pin)| (&inventory.holders[*holder], *pin)) {
        report.snapshots_in_use += u64::from(matches!(holder.kind, HolderKind::Snapshot(_)));
        report.pinned.extend(holder.has_saved_files().then(|| (holder.id.clone(), pin)));
    }
    for (holder, expiring) in
        plan.expiring.iter().map(|(holder, expiring)| (&inventory.holders[*holder], expiring))
    {
        let (items, paths) = items_of(store, holder, expiring);
        let outcome = if dry_run { Ok(true) } else { expire(store, holder, &items, &paths) };
        let side = if matches!(outcome, Ok(true)) { &mut report.freed } else { &mut report.left };
        side.operations += u64::from(holder.has_saved_files());
        side.files += expiring.files;
        side.bytes += expiring.bytes;
        match outcome {
            Ok(true) => {
                report.expired.extend(holder.operation.clone().filter(|_| holder.has_saved_files()).map(
                    |operation| Expiry { operation, cause: expiring.cause, paths, bytes: expiring.bytes },
                ))
            }
            Ok(false) => report.pinned.push((holder.id.clone(), Pin::Replay)),
            Err(error) => report.failures.push(error.to_string()),
        }
    }
    report
}

/// Returns the items to delete from a holder's trash folders, and the original paths of the expiring data. An empty
/// list of paths means that all of the holder's data expires.
fn items_of(store: &Store, holder: &Holder, expiring: &Expiring) -> (Vec<ExpiredItem>, Vec<PathBuf>) {
    let root_of = |folder: &Path| folder.parent().unwrap_or(folder).to_owned();
    if expiring.groups.len() == holder.groups.len() {
        let item = |folder: &PathBuf| ExpiredItem { path: folder.clone(), trash: root_of(folder) };
        return (holder.folders.iter().map(item).collect(), Vec::new());
    }
    let is_expiring = |folder: usize, derived: bool| {
        let mut groups = expiring.groups.iter().map(|index| &holder.groups[*index]);
        groups.any(|group| group.folder == folder && group.derived == derived)
    };
    let (mut items, mut paths) = (Vec::new(), BTreeSet::new());
    for measured in measure(store, holder.operation.as_ref(), &holder.folders) {
        if is_expiring(measured.group.folder, measured.group.derived) {
            let root = root_of(&holder.folders[measured.group.folder]);
            for SavedItem { saved, original } in measured.items {
                // If an item's original path is unknown, the folder that contains all the operation's changes is marked
                // as expired.
                paths.extend(original.or_else(|| holder.operation.as_ref()?.root.clone()));
                items.push(ExpiredItem { path: saved, trash: root.clone() });
            }
        }
    }
    let stored =
        holder.operation.iter().flat_map(|operation| content::stored_versions_of(store, operation)).flatten();
    // Data in the content store expires together with folder 0, the operation's folder in the store's own trash.
    paths.extend(stored.filter(|stored| is_expiring(0, stored.is_derived)).map(|stored| stored.original));
    while paths.len() > MOST_PATHS {
        let deepest = paths.iter().map(|path| path.iter().count()).max().unwrap_or(0);
        paths = paths.iter().map(|path| path.iter().take(deepest - 1).collect()).collect();
    }
    (items, paths.into_iter().collect())
}

/// Deletes a holder's expiring data. Returns false if a rollback that needs the data has started meanwhile.
fn expire(store: &Store, holder: &Holder, items: &[ExpiredItem], paths: &[PathBuf]) -> Result<bool> {
    let removed = match &holder.kind {
        HolderKind::Operation => None,
        HolderKind::Snapshot(dir) => Some(dir.remove(store.root())),
        HolderKind::Prompt(checkpoint) => Some(unless_missing(fs::remove_file(checkpoint))),
    };
    if let Some(removed) = removed {
        return removed.map(|()| true).context(|| "cannot delete a snapshot");
    }
    let mut unmarked = holder.operation.as_ref().filter(|operation| !operation.has_expired_whole());
    // The loop runs once even with no items, because the `Expired` event is what releases the operation's data in the
    // content store.
    for batch in items.chunks(RENAMES_PER_LOCK).chain(items.is_empty().then_some(items)) {
        let lock = store.lock()?;
        if needed_by_unfinished_rollbacks(store)?.contains(&holder.id) {
            return Ok(false);
        }
        if let Some(operation) = unmarked.take() {
            let paths = paths.iter().map(|path| Bytes(path.clone().into())).collect();
            mark(store, &operation.id, &Event::Expired(paths))?;
        }
        let hidden: Result<Vec<_>> = batch.iter().map(|item| hide(&item.path, &item.trash)).collect();
        drop(lock);
        hidden?.iter().flatten().try_for_each(|path| destroy(path))?;
    }
    Ok(true)
}

/// Appends an `Expired` event to an operation's head. If that fails, as on a full disk, empties the store's reserve
/// file to make room and tries again.
fn mark(store: &Store, id: &OperationId, event: &Event) -> Result<()> {
    append_event(store, id, event).or_else(|error: Error| {
        tally::release_reserve(store);
        append_event(store, id, event).map_err(|_| error)
    })
}

/// Renames `saved` to a `.gone` name in the trash `root`, and returns the new path. Returns `None` if the item is
/// already deleted.
fn hide(saved: &Path, root: &Path) -> Result<Option<PathBuf>> {
    let failed = || format!("cannot delete {}", escape(saved));
    if disk::lstat(saved).context(failed)?.is_none() {
        return Ok(None);
    }
    let gone = root.join(new_id() + &new_id()).with_extension(GONE);
    // The item may be inside a saved folder, which must keep its mtime for when it is restored.
    let renamed = disk::keeping_mtime(saved.parent().unwrap_or(root), || {
        disk::with_owner_access(&[saved], Unlock::Target, || disk::rename_new(saved, &gone))
    });
    match renamed {
        // The disk has no room even for a new name. The item is marked as expired, so it can be deleted in place.
        Err(error) if error.kind() == std::io::ErrorKind::StorageFull => destroy(saved).map(|()| None),
        renamed => renamed.map(|()| Some(gone)).context(failed),
    }
}

fn destroy(path: &Path) -> Result<()> {
    trash::destroy(path).context(|| format!("cannot delete {}", escape(path)))
}

/// Removes what nothing refers to: the leftovers of a killed clean-up, unused content, and empty trashes.
pub fn sweep(store: &Store, inventory: &Inventory, report: &mut Report) {
    // `remove_dir` fails harmlessly if an operation has put something in the folder since the inventory was taken.
    inventory.empty_folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    let is_no_symlink =
        |root: &&PathBuf| disk::lstat(root).is_ok_and(|stat| stat.is_some_and(|it| !it.is_symlink()));
    let roots: Vec<&PathBuf> = inventory.roots.iter().filter(is_no_symlink).collect();
    for path in roots.iter().flat_map(|root| paths_in(root)) {
        if path.extension().is_some_and(|it| it == GONE) {
            let failure = destroy(&path).err().map(|error| error.to_string());
            report.failures.extend(failure.filter(|failure| !report.failures.contains(failure)));
        }
    }
    let swept =
        content::sweep(store).context(|| format!("cannot clean up {}", escape(store.content.folder())));
    report.failures.extend(swept.err().map(|error| error.to_string()));
    roots.iter().filter(|root| ***root != store.own_trash()).for_each(|root| outside::remove_if_empty(root));
}

/// Lists a folder. The list is empty if the folder is missing or cannot be read.
pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    disk::names_in(folder).unwrap_or_default().iter().map(|name| folder.join(name)).collect()
}
