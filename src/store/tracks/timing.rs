//! Decides when each change of an operation counts as having happened, among the changes of other operations.
//!
//! Most changes count from when they began. But what a path refers to depends on whether a move, or the deletion of a
//! folder, has happened yet. So such a change forms a *group* with all the changes at or below its paths. The group
//! counts as happening at one moment, except for the changes that `GroupTimes::time_of` dates earlier or later.

use std::path::Path;

use rustc_hash::FxHashSet;

use crate::disk::change::ChangeKind;
use crate::disk::path_map::PathMap;
use crate::store::PathChange;

/// When a group's last move began, and when the last deletion of or in one of its deleted folders began.
#[derive(Clone, Copy, Default)]
struct GroupTimes {
    last_move: u64,
    last_deletion: u64,
}

impl GroupTimes {
    /// Returns the time of one of the group's changes. The group happens with the last of its moves and deletions,
    /// since other operations may have changed its files until then.
    fn time_of(self, change: &PathChange) -> u64 {
        let ((began, seen), time) = (change.order, self.last_move.max(self.last_deletion));
        match (&change.from, &change.after) {
            // A deletion that was recorded before the group's time stays earlier, as another operation may have reused
            // the path in between. A folder's deletion still comes no earlier than the deletions of its files.
            (_, None) if seen < time && change.is_dir() => self.last_deletion,
            (_, None) if seen < time => began,
            // A file that was created or edited, but not moved, is recorded under its final path. So its change is
            // valid at any time from the group's time on.
            (None, Some(_)) => time.max(began),
            _ => time,
        }
    }
}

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

    let mut times = vec![GroupTimes::default(); changes.len()];
    for (change, group) in members.iter().filter_map(|(change, group)| Some((change, (*group)?))) {
        let is_in_deleted_folder = change.path.parent().is_some_and(|up| deleted_folders.contains(up));
        let GroupTimes { last_move, last_deletion } = &mut times[group];
        if is_move(change) {
            *last_move = change.order.0.max(*last_move);
        } else if deletes_folder(change) || (change.after.is_none() && is_in_deleted_folder) {
            *last_deletion = change.order.0.max(*last_deletion);
        }
    }
    let time_of = |(change, group): (&&PathChange, Option<usize>)| {
        group.map_or(change.order.0, |group| times[group].time_of(change))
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
