//! Deletes saved data in an order that is safe against a kill at any point. First the head records that the data has
//! expired. Then each item is renamed to where no rollback looks. Only then is it deleted, without the store's lock.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::choose::{Choice, Expiring};
use super::holder::{Held, Holder};
use super::inventory::Inventory;
use super::measure::{SavedItem, measure};
use super::{Expiry, Pin, Report, content};
use crate::disk::{self, Unlock};
use crate::error::{Context, Error, Result};
use crate::store::files::unless_missing;
use crate::store::operations::index::needed_by_replays;
use crate::store::trash::{self, outside};
use crate::store::{Event, OperationId, Store, append_event, new_id, tally};
use crate::text::bytes_json::Bytes;
use crate::text::escape::escape;

/// The extension of an expired item that has been renamed, and is waiting to be deleted.
const GONE: &str = "gone";
/// The lock is released after this many renames, so that a waiting rollback gets it within milliseconds.
const RENAMES_PER_LOCK: usize = 256;
/// The most paths in an `Expired` event. Every `guard log` reads the head, so more are reduced to their parent folders.
const MOST_PATHS: usize = 500;

pub fn carry_out(store: &Store, inventory: &Inventory, choice: &Choice<'_>, dry_run: bool) -> Report {
    let mut report =
        Report { left: choice.left(), failures: inventory.failures.clone(), ..Report::default() };
    for (holder, pin) in choice.pinned.iter().map(|(holder, pin)| (&inventory.holders[*holder], *pin)) {
        report.snapshots_in_use += u64::from(matches!(holder.held, Held::Snapshot(_)));
        report.pinned.extend(holder.has_saved_files().then(|| (holder.id.clone(), pin)));
    }
    for (holder, expiring) in
        choice.expiring.iter().map(|(holder, expiring)| (&inventory.holders[*holder], expiring))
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

/// Returns the items to delete, each with the trash that holds it, and their original paths. An empty list of paths
/// means that all of the holder's data expires.
fn items_of(store: &Store, holder: &Holder, expiring: &Expiring) -> (Vec<(PathBuf, PathBuf)>, Vec<PathBuf>) {
    let root_of = |folder: &Path| folder.parent().unwrap_or(folder).to_owned();
    if expiring.groups.len() == holder.groups.len() {
        return (holder.folders.iter().map(|folder| (folder.clone(), root_of(folder))).collect(), Vec::new());
    }
    let (mut items, mut paths) = (Vec::new(), BTreeSet::new());
    for measured in measure(store, holder.operation.as_ref(), &holder.folders) {
        let kind = (measured.group.folder, measured.group.derived);
        if expiring
            .groups
            .iter()
            .any(|group| (holder.groups[*group].folder, holder.groups[*group].derived) == kind)
        {
            let root = root_of(&holder.folders[measured.group.folder]);
            for SavedItem { saved, original } in measured.items {
                // If an item's original path is unknown, the folder that contains all the operation's changes stands
                // in.
                paths.extend(original.or_else(|| holder.operation.as_ref()?.root.clone()));
                items.push((saved, root.clone()));
            }
        }
    }
    let stored = holder.operation.iter().flat_map(|operation| content::stored_by(store, operation)).flatten();
    let is_expiring = |derived| {
        expiring
            .groups
            .iter()
            .any(|group| (holder.groups[*group].folder, holder.groups[*group].derived) == (0, derived))
    };
    paths.extend(stored.filter(|stored| is_expiring(stored.is_derived)).map(|stored| stored.original));
    while paths.len() > MOST_PATHS {
        let deepest = paths.iter().map(|path| path.iter().count()).max().unwrap_or(0);
        paths = paths.iter().map(|path| path.iter().take(deepest - 1).collect()).collect();
    }
    (items, paths.into_iter().collect())
}

/// Deletes a holder's expiring data. Returns false if a rollback that needs the data has started meanwhile.
fn expire(store: &Store, holder: &Holder, items: &[(PathBuf, PathBuf)], paths: &[PathBuf]) -> Result<bool> {
    let removed = match &holder.held {
        Held::Operation => None,
        Held::Snapshot(dir) => Some(dir.remove(store.root())),
        Held::Prompt(checkpoint) => Some(unless_missing(fs::remove_file(checkpoint))),
    };
    if let Some(removed) = removed {
        return removed.map(|()| true).context(|| "cannot delete a snapshot");
    }
    let mut unmarked = holder.operation.as_ref().filter(|operation| !operation.has_expired_whole());
    // The loop runs even with no items, because content in the content store is released by the event alone.
    for batch in items.chunks(RENAMES_PER_LOCK).chain(items.is_empty().then_some(items)) {
        let lock = store.lock()?;
        if needed_by_replays(store)?.contains(&holder.id) {
            return Ok(false);
        }
        if let Some(operation) = unmarked.take() {
            let paths = paths.iter().map(|path| Bytes(path.clone().into())).collect();
            mark(store, &operation.id, &Event::Expired(paths))?;
        }
        let hidden: Result<Vec<_>> = batch.iter().map(|(saved, root)| hide(saved, root)).collect();
        drop(lock);
        hidden?.iter().flatten().try_for_each(|path| destroy(path))?;
    }
    Ok(true)
}

/// Appends an `Expired` event. On a full disk, when clean-up matters most, it frees the reserve file to make room.
fn mark(store: &Store, id: &OperationId, event: &Event) -> Result<()> {
    append_event(store, id, event).or_else(|error: Error| {
        tally::release_reserve(store);
        append_event(store, id, event).map_err(|_| error)
    })
}

/// Renames a saved item to a `.gone` name in the trash `root`. Returns the new path, or `None` if nothing is left.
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
    // Removal fails harmlessly for a folder that an operation has begun to use meanwhile.
    inventory.empty_folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    let is_real =
        |root: &&PathBuf| disk::lstat(root).is_ok_and(|stat| stat.is_some_and(|it| !it.is_symlink()));
    let roots: Vec<&PathBuf> = inventory.roots.iter().filter(is_real).collect();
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
