//! Checks a tree that went to the trash, or came out of it, in one rename. No journal lists what the tree holds, so
//! timestamps must tell: the rename set the ctime of the tree's top folder, and whatever is newer changed afterwards.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::conflict::ConflictKind;
use super::filter::SkipReason;
use super::git;
use super::pass::Pass;
use super::view::Handle;
use crate::disk::change::Size;
use crate::disk::path_map::rebased;
use crate::disk::{Stat, value};
use crate::error::OrLog;
use crate::platform::metadata;
use crate::store::tracks::Track;
use crate::store::trash;

/// Lists the tree and all that it holds, each folder before its contents, and adds up their size.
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

/// Whether the file was written after `since`. A write sets both times, so an mtime beyond the ctime does not count.
fn is_written(stat: &Stat, since: i64) -> bool {
    stat.mtime.nanos() > since && stat.mtime.nanos() <= stat.ctime
}

/// Notes a conflict for each file of a trashed tree that was written since, through a hard link or an open descriptor.
pub fn check_trashed(pass: &mut Pass<'_>, track: &Track) {
    let Some((old, place)) = track.before().and_then(|old| Some((old, old.trashed()?))) else { return };
    let ((all, size), operation) = (walk(place), pass.operations_of(track).next());
    let Some((_, top)) = all.first() else { return };
    pass.set_current(track);
    pass.sizes.insert(track.origin.clone(), size);
    let expired = operation.iter().flat_map(|operation| &operation.expired);
    pass.plan.report.expired.extend(expired.filter(|expired| expired.starts_with(&track.origin)).cloned());

    // Taking a part out, or expiry, changes folders and gives the top a new ctime.
    let is_whole =
        operation.is_none_or(|operation| operation.reversals.is_empty() && operation.expired.is_empty());
    let since = match operation.and_then(|operation| operation.closed) {
        Some(closed) if !is_whole || top.mtime != old.stat.mtime => top.ctime.min(closed.nanos()),
        _ => top.ctime,
    };
    for (saved, _) in all.iter().filter(|(_, stat)| is_written(stat, since) && (is_whole || !stat.is_dir())) {
        let path = rebased(saved, place, &track.origin);
        if pass.filter.is_asked_for(&path) && pass.filter.skipped(&path).is_none() {
            pass.conflict(&path, ConflictKind::SavedAltered);
        }
    }
}

/// Notes what has changed in a tree that arrived whole, and that is about to go again.
pub fn check_arrived(pass: &mut Pass<'_>, track: &Track, tree: Handle) {
    let Some((top, left)) = pass.view.real(tree).map(Path::to_owned).zip(track.after()) else { return };
    // A command may have gone on filling a folder that snapshots leave out, up to the time of the snapshot.
    let is_commands =
        pass.operations_of(track).last().is_none_or(|operation| operation.begin.reverts.is_none());
    let since = left.stat.ctime.max(if is_commands { track.order().1.try_into().unwrap_or(0) } else { 0 });
    let (all, size) = walk(&top);
    pass.sizes.insert(top, size);

    // A new file explains the new time of its folder.
    let explained: FxHashSet<&Path> =
        all.iter().filter(|(_, stat)| stat.ctime > since).filter_map(|(path, _)| path.parent()).collect();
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
            true => is_written(stat, since) && !explained.contains(path.as_path()),
            false if restored.contains(&(stat.inode(), stat.mtime)) => false,
            // A new ctime may mean a new mode or name, or a write that was dated back. But a new hard link sets the
            // ctime too, and so does guard when it reads a file that its owner may not. In a tree from a backup, every
            // ctime is new.
            false => {
                is_written(stat, since)
                    || (stat.links == 1 && stat.mode & 0o400 != 0 && all[0].1.is_same_inode(&left.stat))
            }
        };
        changed.extend(is_changed.then_some((path, stat.is_dir())));
    }
    changed.into_iter().for_each(|(path, is_dir)| git::conflict_in_tree(pass, path, is_dir));
}
