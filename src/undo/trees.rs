//! Checks a tree that went to the trash, or came out of it, in one rename. No journal lists what it holds, so
//! the kernel's times must tell: the rename set the ctime of its top, and whatever is newer changed afterwards.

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

/// The tree and all that it holds, each folder before its contents.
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

/// A write sets both times. An mtime beyond the ctime is only a date in the future.
fn is_written(stat: &Stat, since: i64) -> bool {
    stat.mtime.nanos() > since && stat.mtime.nanos() <= stat.ctime
}

/// A file in the trash can still be written, through another link or a descriptor that was open.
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
    // A command may have filled a folder that a snapshot leaves out, until the snapshot was taken.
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
            // Its mode or its name may have changed, or it was written and dated back. But a new link sets the
            // ctime too, as does guard's reading a closed file. In a tree from a backup, every ctime is new.
            false => {
                is_written(stat, since)
                    || (stat.links == 1 && stat.mode & 0o400 != 0 && all[0].1.is_same_inode(&left.stat))
            }
        };
        changed.extend(is_changed.then_some((path, stat.is_dir())));
    }
    changed.into_iter().for_each(|(path, is_dir)| git::conflict_in_tree(pass, path, is_dir));
}
