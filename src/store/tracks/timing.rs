//! Decides when each change of an operation counts as having happened, among the changes of other operations.
//!
//! Most changes count from when they began. But what a path refers to depends on whether a move, or the deletion of a
//! folder, has happened yet. So such a change forms a *group* with all the changes at or below its paths, and the whole
//! group counts as happening at one moment.

use std::path::Path;

use rustc_hash::FxHashSet;

use crate::disk::change::ChangeKind;
use crate::disk::path_map::PathMap;
use crate::store::PathChange;

/// Returns the time of each of one operation's `changes`, as the `order` of a [`Stamp`](crate::store::Stamp).
pub fn times_of(changes: &[&PathChange]) -> Vec<u64> {
    if changes.windows(2).all(|pair| pair[0].order.0 == pair[1].order.0) {
        return changes.iter().map(|change| change.order.0).collect();
    }
    let deleted_folders: FxHashSet<&Path> =
        changes.iter().filter(|change| deletes_folder(change)).map(|change| change.path.as_path()).collect();
    let groups = group_paths(changes);
    let group_of = |change: &&PathChange| change.paths().find_map(|path| Some(*groups.nearest(path)?.1));
    let members = Vec::from_iter(changes.iter().zip(changes.iter().map(group_of)));

    // A group happens with the last of its moves and deletions, since other operations may have changed its files until
    // then.
    let mut times = vec![0; changes.len()];
    for (change, group) in &members {
        let empties_folder =
            change.after.is_none() && change.path.parent().is_some_and(|up| deleted_folders.contains(up));
        if let Some(group) = group.filter(|_| is_move(change) || deletes_folder(change) || empties_folder) {
            times[group] = times[group].max(change.order.0);
        }
    }
    let time_of = |(change, group): (&&PathChange, Option<usize>)| {
        // A file that was gone before its group happened keeps its own time, as others may have used its path since.
        let was_gone_by = |time: &u64| change.after.is_none() && !change.is_dir() && change.order.1 < *time;
        group.map(|group| times[group]).filter(|time| !was_gone_by(time)).unwrap_or(change.order.0)
    };
    members.into_iter().map(time_of).collect()
}

/// Returns the group of each path that was moved, moved to or deleted as a folder, as a number below `changes.len()`.
/// Two such changes are in one group if a path of one is at or below a path of the other.
fn group_paths(changes: &[&PathChange]) -> PathMap<usize> {
    let founders = || changes.iter().copied().filter(|change| is_move(change) || deletes_folder(change));
    let mut ungrouped: [PathMap<&PathChange>; 2] = [
        founders().map(|change| (change.path_before().to_owned(), change)).collect(),
        founders().filter(|change| is_move(change)).map(|change| (change.path.clone(), change)).collect(),
    ];
    let mut groups = PathMap::default();
    for (group, founder) in founders().enumerate() {
        let mut related = vec![founder];
        while let Some(change) = related.pop() {
            for path in change.paths() {
                if groups.contains(path) {
                    continue;
                }
                groups.insert(path.clone(), group);
                for by_path in &mut ungrouped {
                    related.extend(path.ancestors().filter_map(|up| by_path.remove(up)));
                    related.extend(by_path.take_below(path).into_iter().map(|(_, below)| below));
                }
            }
        }
    }
    groups
}

fn is_move(change: &PathChange) -> bool {
    change.kind == Some(ChangeKind::Move)
}

fn deletes_folder(change: &PathChange) -> bool {
    change.is_dir() && change.after.is_none()
}
