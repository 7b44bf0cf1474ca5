//! Deletes saved data so that a kill at any point is safe: the head says first that it has expired, then
//! each piece is renamed out of a rollback's sight, and only then taken apart, without the store's lock.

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

/// The extension of what is in a trash only until it has been taken apart.
const GONE: &str = "gone";
/// So that a waiting rollback gets the lock within milliseconds.
const RENAMES_PER_LOCK: usize = 256;
/// Every `guard log` reads the head, so a longer list is cut down to the folders above.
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

/// What to delete, each with the trash that it is in, and the original paths. No paths stands for all.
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
                // Without a path, the folder that the operation changed stands in.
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

/// False if a rollback has come between.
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
    // Content has no pieces. The mark alone gives it up.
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

/// A full disk is when clean-up matters most, so a few blocks are kept in reserve for the mark.
fn mark(store: &Store, id: &OperationId, event: &Event) -> Result<()> {
    append_event(store, id, event).or_else(|error: Error| {
        tally::release_reserve(store);
        append_event(store, id, event).map_err(|_| error)
    })
}

/// Returns where it is now, if it was there at all.
fn hide(saved: &Path, root: &Path) -> Result<Option<PathBuf>> {
    let failed = || format!("cannot delete {}", escape(saved));
    if disk::lstat(saved).context(failed)?.is_none() {
        return Ok(None);
    }
    let gone = root.join(new_id() + &new_id()).with_extension(GONE);
    // It may lie in a saved tree, whose folders must come back with their times.
    let renamed = disk::keeping_mtime(saved.parent().unwrap_or(root), || {
        disk::with_owner_access(&[saved], Unlock::Target, || disk::rename_new(saved, &gone))
    });
    match renamed {
        // No room even for a name. It is marked as expired, so it can be taken apart where it is.
        Err(error) if error.kind() == std::io::ErrorKind::StorageFull => destroy(saved).map(|()| None),
        renamed => renamed.map(|()| Some(gone)).context(failed),
    }
}

fn destroy(path: &Path) -> Result<()> {
    trash::destroy(path).context(|| format!("cannot delete {}", escape(path)))
}

/// Removes what nothing refers to: leftovers of a killed clean-up, content and empty trashes.
pub fn sweep(store: &Store, inventory: &Inventory, report: &mut Report) {
    // It fails for one that an operation has begun to use meanwhile.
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

/// None if the folder is not there.
pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    disk::names_in(folder).unwrap_or_default().iter().map(|name| folder.join(name)).collect()
}
