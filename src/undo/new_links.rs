//! Handles writes through a hard link that the undone operations made themselves.
//!
//! After `ln a b` in one operation and `echo x > b` in the next, no journal names `a`, although `a` has changed too.
//! Undoing both operations would only remove `b`. So this module finds `a`, and gives it a track of its own.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::later::files_in;
use crate::disk::Inode;
use crate::store::tracks::{FolderMoves, LinkedWrite, LinkedWrites, Track, push_run};
use crate::store::{Author, Operation};
use crate::text::escape::escape;

/// Adds a track for each older file that the `operations` wrote only through their own new links. `operations` are
/// ordered newest first. Returns a warning for each such file that is not in the workspace.
pub fn add_older_names(
    operations: &[Operation],
    writes: &LinkedWrites,
    tracks: &mut Vec<Track>,
) -> Vec<String> {
    let Some((newest, oldest)) = operations.first().zip(operations.last()).filter(|_| !writes.0.is_empty())
    else {
        return Vec::new();
    };
    let tracked: FxHashSet<Inode> = tracks.iter().filter_map(|it| Some(it.before()?.stat.inode())).collect();
    let is_older = |write: &LinkedWrite| {
        write.run.before.as_ref().is_some_and(|old| old.stat.born < oldest.begin.at.nanos())
    };
    let untracked =
        writes.0.iter().filter(|(inode, writes)| !tracked.contains(inode) && is_older(&writes[0]));
    let mut untracked: FxHashMap<_, _> = untracked.collect();
    if untracked.is_empty() {
        return Vec::new();
    }

    let moves = FolderMoves::of(&*tracks);
    let new_links: FxHashSet<PathBuf> = tracks.iter().map(|track| track.path.clone()).collect();
    for (path, stat) in files_in(&newest.begin.workspace).filter(|(path, _)| !new_links.contains(path)) {
        if let Some(origin) = moves.old_place_of(&path)
            && let Some(writes) = untracked.remove(&stat.inode())
        {
            tracks.push(track_of(origin, path, writes));
        }
    }
    let warning = |writes: &Vec<LinkedWrite>| {
        format!(
            "the file that {} was a hard link to may keep what was written to it",
            escape(&writes[0].path)
        )
    };
    untracked.into_values().map(warning).collect()
}

/// Returns the track of a file that the operations changed only by these `writes` through its other links.
fn track_of(origin: PathBuf, path: PathBuf, writes: &[LinkedWrite]) -> Track {
    let mut runs = Vec::new();
    writes.iter().for_each(|write| push_run(&mut runs, write.run.clone()));
    let sources = writes.iter().map(|write| write.source).collect();
    Track { origin, path, runs, sources, author: Author::Operation, is_reported: true, extra: None }
}
