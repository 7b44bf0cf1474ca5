//! Plans the second round of steps, which moves files away from the paths where the operations left them.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Arranger, FoundFile};
use crate::disk::change::Size;
use crate::disk::value;
use crate::store::new_id;
use crate::undo::filter::SkipReason;
use crate::undo::goal::{Goal, Wanted};
use crate::undo::step::{Action, depth};
use crate::undo::view::Handle;

/// Plans the removal of each file that is to go or be replaced, and the move of each moved file. A file whose
/// destination is not ready moves to a temporary path first.
pub fn take_away(arranger: &mut Arranger<'_, '_>, goals: &[Goal]) {
    let leaves = |(_, goal): &(usize, &Goal)| goal.is_moved || !matches!(goal.want, Wanted::Found);
    let leaving = goals
        .iter()
        .enumerate()
        .filter(leaves)
        .filter_map(|(at, goal)| Some((at, arranger.found_file(goal)?)));
    let mut leaving: Vec<_> = leaving.collect();
    leaving.sort_by_cached_key(|(_, file)| Reverse(depth(&file.path)));

    // The folders that the undo creates, moves or removes, by their paths before and after.
    let is_new_folder = |goal: &&Goal| matches!(&goal.want, Wanted::Saved(old) if old.stat.is_dir());
    let mut changing_folders: FxHashSet<&Path> =
        goals.iter().filter(is_new_folder).map(|goal| goal.destination.as_path()).collect();
    // For each folder that is to be removed, the entries that are to be removed from it. If they prove to be all of
    // its entries, a single rename removes the folder with them.
    let mut removed_folders: FxHashMap<&Path, Vec<(usize, &Path, Handle)>> = FxHashMap::default();
    for (at, FoundFile { path, .. }) in leaving.iter().filter(|(_, file)| file.stat.is_dir()) {
        changing_folders.extend([path.as_path(), &goals[*at].destination]);
        if !matches!(goals[*at].want, Wanted::Found) {
            removed_folders.insert(path, Vec::new());
        }
    }
    let is_stable = |folder: &Path| {
        changing_folders.is_empty() || !folder.ancestors().any(|up| changing_folders.contains(up))
    };

    for (at, FoundFile { handle: found, path, stat }) in &leaving {
        let goal = &goals[*at];
        arranger.pass.current = goal.operation;

        if matches!(goal.want, Wanted::Found) {
            let is_ready = goal
                .destination
                .parent()
                .is_some_and(|up| is_stable(up) && arranger.pass.view.has_folder(up));
            let mut place = goal.destination.clone();
            if !is_ready || arranger.pass.view.find(&place).is_some() {
                let stable_folder = path.ancestors().skip(1).find(|up| is_stable(up)).unwrap_or(path);
                place = stable_folder.join(format!(".guard-{}-{at}", new_id()));
                arranger.parked.insert(*at, place.clone());
            }
            arranger.pass.view.put(path, None);
            arranger.pass.view.put(&place, Some(*found));
            arranger.steps.add_step(arranger.change_of[at], &place, Action::MoveFrom(path.clone()));
            continue;
        }
        let inside = removed_folders.remove(path.as_path()).unwrap_or_default();
        let has_work = |names: Vec<OsString>| names.iter().any(|name| !value::is_litter(name.as_ref()));
        if stat.is_dir()
            && (!goal.removes_contents || arranger.pass.filter.holds_skipped(path))
            && has_work(arranger.pass.view.names(*found))
        {
            inside
                .into_iter()
                .for_each(|(at, path, handle)| remove_for(arranger, at, &goals[at], path, handle));
            if goal.removes_contents {
                remove_unskipped(arranger, path, *found)
            } else {
                arranger.kept_folders.push(path.clone())
            }
            continue;
        }
        record_size(arranger, path, inside.iter().map(|(_, path, handle)| (*path, *handle)));
        // A file gets a step of its own if it returns to a particular place in the trash. So does a file in a git
        // folder, because a redo must find each ref and reflog in the journal to apply git's rules to it.
        let goes_singly = goal.place_in_trash().is_some()
            || (!goal.removes_contents && arranger.pass.repository_of(path).is_some());
        match path.parent().and_then(|parent| removed_folders.get_mut(parent)) {
            Some(siblings) if !goes_singly => {
                siblings.push((*at, path, *found));
                arranger.pass.view.put(path, None);
            }
            _ => remove_for(arranger, *at, goal, path, *found),
        }
    }
}

/// Adds up the size of the entries `inside`, and records it as the size of `folder`, which is removed in one
/// rename.
fn record_size<'p>(
    arranger: &mut Arranger<'_, '_>,
    folder: &Path,
    inside: impl Iterator<Item = (&'p Path, Handle)>,
) {
    let mut total = Size::default();
    for (path, stat) in inside.map(|(path, handle)| (path, arranger.pass.view.stat(handle))) {
        let size = if stat.is_dir() {
            arranger.pass.sizes.get(path).copied().unwrap_or_default()
        } else {
            Size { files: 1, bytes: stat.size, partial: false }
        };
        total.files += size.files;
        total.bytes += size.bytes;
    }
    if total.files > 0 {
        arranger.pass.sizes.insert(folder.to_owned(), total);
    }
}

/// Plans to move the file of the goal with the index `at` to the trash.
fn remove_for(arranger: &mut Arranger<'_, '_>, at: usize, goal: &Goal, path: &Path, found: Handle) {
    let change = arranger.move_to_trash(path, found, goal.place_in_trash().cloned(), goal.is_quiet);
    arranger.change_of.insert(at, change);
}

/// Plans the removal of `path` and all that is under it, except for the skipped paths and the folders above them.
fn remove_unskipped(arranger: &mut Arranger<'_, '_>, path: &Path, handle: Handle) {
    if let Some((top, why)) = arranger.pass.filter.skipped(path) {
        let report = &mut arranger.pass.plan.report;
        let paths = if why == SkipReason::StaleBuild { &mut report.stale } else { &mut report.skipped };
        paths.push(top.to_owned());
        return;
    }
    let is_kept_in_part =
        arranger.pass.filter.holds_skipped(path) && arranger.pass.view.stat(handle).is_dir();
    for name in arranger.pass.view.names(handle).into_iter().filter(|_| is_kept_in_part) {
        if let Some(child) = arranger.pass.view.child(handle, &name) {
            remove_unskipped(arranger, &path.join(name), child);
        }
    }
    if !is_kept_in_part || arranger.pass.view.names(handle).is_empty() {
        arranger.remove(path, handle);
    }
}
