//! Finds later changes inside a tree, which here means a folder that was recorded as one change, such as one that went
//! to the trash in one rename.
//!
//! No journal lists a tree's contents, so the check goes by timestamps. The rename set the ctime of the tree's top
//! folder, and anything inside that is newer changed afterwards.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::conflict::ConflictKind;
use super::filter::SkipReason;
use super::git;
use super::pass::PlanningPass;
use super::view::Handle;
use crate::disk::change::Size;
use crate::disk::path_map::rebased;
use crate::disk::{Stat, value};
use crate::error::OrLog;
use crate::platform::metadata;
use crate::store::tracks::Track;
use crate::store::trash;

const OWNER_READ: u32 = 0o400;

/// Lists `top` and everything under it, each folder before its contents, and adds up their size.
fn walk(top: &Path) -> (Vec<(PathBuf, Stat)>, Size) {
    let (mut all, mut size) = (Vec::new(), Size::default());
    let mut visit = |path: &Path, info: &std::fs::Metadata| {
        all.push((path.to_owned(), metadata::complete(path, info)));
        size.files += u64::from(!info.is_dir());
        size.bytes += if info.is_dir() { 0 } else { info.len() };
        true
    };
    trash::walk(top, &mut visit).or_log("look through a tree");
    (all, size)
}

/// Returns whether the file was written after `since`, in nanoseconds. A write sets both the mtime and the ctime, so an
/// mtime that is later than the ctime was set by hand, and does not count.
fn is_written(stat: &Stat, since: i64) -> bool {
    stat.mtime.nanos() > since && stat.mtime.nanos() <= stat.ctime
}

/// Records a conflict for each file in a trashed folder that has been written since it was trashed, which can happen
/// through a hard link or an open file descriptor.
pub fn check_trashed(pass: &mut PlanningPass<'_>, track: &Track) {
    let Some((old, place)) = track.before().and_then(|old| Some((old, old.trashed()?))) else { return };
    let ((all, size), operation) = (walk(place), pass.operations_of(track).next());
    let Some((_, top)) = all.first() else { return };
    pass.set_current(track);
    pass.sizes.insert(track.origin.clone(), size);
    let expired = operation.iter().flat_map(|operation| &operation.expired);
    pass.plan.report.expired.extend(expired.filter(|expired| expired.starts_with(&track.origin)).cloned());

    // A partial restore or an expiry removes entries from the trashed folder. That changes the times of folders, so the
    // top folder's ctime may no longer be the time of the rename.
    let is_intact =
        operation.is_none_or(|operation| operation.reversals.is_empty() && operation.expired.is_empty());
    let since = match operation.and_then(|operation| operation.closed) {
        Some(closed) if !is_intact || top.mtime != old.stat.mtime => top.ctime.min(closed.nanos()),
        _ => top.ctime,
    };
    for (saved, _) in all.iter().filter(|(_, stat)| is_written(stat, since) && (is_intact || !stat.is_dir()))
    {
        let path = rebased(saved, place, &track.origin);
        if pass.filter.is_asked_for(&path) && pass.filter.skipped(&path).is_none() {
            pass.conflict(&path, ConflictKind::SavedAltered);
        }
    }
}

/// Records a conflict for each later change inside a folder whose creation was recorded as one change, and that the
/// undo is about to remove.
pub fn check_arrived(pass: &mut PlanningPass<'_>, track: &Track, tree: Handle) {
    let Some((top, left)) = pass.view.disk_path(tree).map(Path::to_owned).zip(track.after()) else { return };
    // If snapshots do not list the folder's contents, the command may have gone on filling it until the snapshot was
    // taken. Only what is newer than that snapshot is a later change.
    let is_made_by_command =
        pass.operations_of(track).last().is_none_or(|operation| operation.begin.reverts.is_none());
    let since =
        left.stat.ctime.max(if is_made_by_command { track.order().1.try_into().unwrap_or(0) } else { 0 });
    let (all, size) = walk(&top);
    pass.sizes.insert(top, size);

    // If a folder has a changed entry, only the entry is reported, although the folder's own times changed too.
    let parents_of_changed: FxHashSet<&Path> =
        all.iter().filter(|(_, stat)| stat.ctime > since).filter_map(|(path, _)| path.parent()).collect();
    let is_original_folder = all.first().is_some_and(|(_, top)| top.is_same_inode(&left.stat));
    let later = pass.later;
    let restored = std::cell::LazyCell::new(|| later.restored_files());
    let mut changed = Vec::new();
    for (path, stat) in &all {
        if pass.request.keep_git && path.ends_with(".git") {
            pass.filter.skip(path, SkipReason::Git);
        }
        let is_changed = match stat.is_dir() {
            _ if stat.ctime <= since || pass.filter.skipped(path).is_some() || value::is_litter(path) => {
                false
            }
            true => is_written(stat, since) && !parents_of_changed.contains(path.as_path()),
            false if restored.contains(&(stat.inode(), stat.mtime)) => false,
            // A new ctime alone may mean a new mode or name, or a write whose mtime was set back. It is ignored where
            // it has a harmless cause: a new hard link, guard making an unreadable file readable to save it, or the
            // whole folder having been copied back from a backup.
            false => {
                is_written(stat, since)
                    || (stat.links == 1 && stat.mode & OWNER_READ != 0 && is_original_folder)
            }
        };
        changed.extend(is_changed.then_some((path, stat.is_dir())));
    }
    changed.into_iter().for_each(|(path, is_dir)| git::conflict_in_tree(pass, path, is_dir));
}
