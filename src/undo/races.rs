//! Finds the files that two operations changed at the same moment, so that their order is not known.
//!
//! Commands that one guard process records take turns at a file. Commands under separate guard processes do not, and
//! each records a file's new state up to 50 ms after its change. If one command creates, deletes or moves the file in
//! that time, the other's guard may record the wrong file.

use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::disk::git;
use crate::store::{Operation, PathChange, Version};
use crate::text::escape::escape;

/// Returns a warning for each file that two operations changed at once. `lists` has the changes to undo in each of the
/// `operations`.
pub fn warnings(operations: &[Operation], lists: &[Vec<(u32, PathChange)>]) -> Vec<String> {
    let span = |operation: &Operation| (operation.first_change().order, operation.last_change().order);
    let mut by_path: FxHashMap<&Path, Vec<(usize, &PathChange)>> = FxHashMap::default();
    for index in overlapping(operations.iter().map(span).collect()) {
        let changes = lists[index].iter().map(|(_, change)| change);
        // git's own locks keep two commands from changing one of its files at once.
        for change in changes
            .filter(|it| it.kind.is_some() && !it.is_dir() && git::name_in_git_folder(&it.path).is_none())
        {
            change.paths().for_each(|path| by_path.entry(path).or_default().push((index, change)));
        }
    }
    let supervisor = |index: usize| operations[index].begin.supervisor;
    let took_turns =
        |one, other| one == other || supervisor(one).is_some() && supervisor(one) == supervisor(other);
    let has_race = |changes: &[(usize, &PathChange)]| {
        let others = |index: usize| changes.iter().filter(move |(other, _)| !took_turns(index, *other));
        changes.iter().any(|(index, one)| others(*index).any(|(_, other)| is_race(one, other)))
    };
    let raced: BTreeSet<&Path> =
        by_path.into_iter().filter(|(_, changes)| has_race(changes)).map(|(path, _)| path).collect();
    let warning = |path| {
        format!("two commands changed {} at the same moment, so it may not be as it was", escape(path))
    };
    raced.into_iter().map(warning).collect()
}

/// Returns the indices of the spans that overlap another span.
fn overlapping(spans: Vec<(u64, u64)>) -> BTreeSet<usize> {
    let mut by_start = Vec::from_iter(0..spans.len());
    by_start.sort_by_key(|index| spans[*index]);
    let (mut found, mut ends_last) = (BTreeSet::new(), None::<usize>);
    for index in by_start {
        let (start, end) = spans[index];
        found.extend(
            ends_last
                .filter(|earlier| start < spans[*earlier].1)
                .into_iter()
                .flat_map(|earlier| [earlier, index]),
        );
        ends_last = ends_last.filter(|earlier| end <= spans[*earlier].1).or(Some(index));
    }
    found
}

/// Returns whether `inner` began while `outer` was being recorded, and the two do not fit together. They fit if `inner`
/// starts from what `outer` left: the same inode at the same path, or nothing where `outer` moved a file away.
fn is_race(outer: &PathChange, inner: &PathChange) -> bool {
    let inode = |version: &Option<Version>| version.as_ref().map(|version| version.stat.inode());
    let began_meanwhile = outer.order.0 < inner.order.0 && inner.order.0 < outer.order.1;
    let follows = inner.path_before() == outer.path && inode(&inner.before) == inode(&outer.after);
    let fills_vacated_path =
        inner.before.is_none() && outer.path_before() == inner.path && outer.path != inner.path;
    // A change that only wrote to a file keeps to that inode, so it cannot have recorded another file.
    let only_wrote = outer.from.is_none() && inode(&outer.before) == inode(&outer.after);
    began_meanwhile && !only_wrote && !follows && !fills_vacated_path
}
