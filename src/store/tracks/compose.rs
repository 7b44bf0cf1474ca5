//! Builds each file's history, its [`Track`], by applying the changes of several operations in the order in which they
//! happened.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::timing::times_of;
use super::{LinkedWrites, Renames, Source, Track, expand_trashed_folder, join};
use crate::disk::change::ChangeKind;
use crate::disk::path_map::{PathMap, rebased};
use crate::store::{Author, PathChange, Version};

/// Combines lists of changes, one list per operation, into one track for each file. A file that was created and then
/// deleted gets no track.
pub fn compose(lists: Vec<Vec<(u32, PathChange)>>, renames: Vec<Renames>) -> Vec<Track> {
    let writes = LinkedWrites::of(&lists, |_| true);
    compose_with(lists, renames, &writes)
}

/// Works like [`compose()`], but shares only the given `writes` among the hard links of each file.
pub fn compose_with(
    lists: Vec<Vec<(u32, PathChange)>>,
    mut renames: Vec<Renames>,
    writes: &LinkedWrites,
) -> Vec<Track> {
    let mut timed = Vec::new();
    for (list, changes) in lists.into_iter().enumerate() {
        let times = times_of(&Vec::from_iter(changes.iter().map(|(_, change)| change)));
        timed.extend(
            times.into_iter().zip(changes).map(|(time, (index, change))| (time, (list, index), change)),
        );
    }
    timed.sort_by_key(|(order, source, _)| (*order, *source));
    // If several tool calls may have made a change, each call's journal lists it, with `Author::Unsure`. Only one copy
    // is kept.
    let mut unsure = FxHashSet::default();
    timed.retain(|(_, _, it)| {
        it.author != Author::Unsure || unsure.insert((it.order, it.path.clone(), it.after.is_some()))
    });

    renames.sort_by_key(|renames| std::cmp::Reverse(renames.order));

    // The changes of one operation that have the same order are applied together, after any renames that came earlier.
    let (mut composer, mut timed) = (Composer::default(), timed.into_iter().peekable());
    while let Some(&(order, (list, _), _)) = timed.peek() {
        while let Some(earlier) = renames.pop_if(|renames| renames.order < order) {
            composer.follow(&earlier);
        }
        let batch = std::iter::from_fn(|| timed.next_if(|(at, source, _)| (*at, source.0) == (order, list)));
        composer.apply(batch.map(|(_, source, change)| (source, change)).collect());
    }
    renames.iter().rev().for_each(|later| composer.follow(later));
    composer.tracks.iter_mut().for_each(|track| writes.add_to(track));
    join(composer.tracks)
}

/// Builds tracks from changes that are applied in order.
#[derive(Default)]
struct Composer {
    tracks: Vec<Track>,
    /// For each path, the index in `tracks` of the file that is at that path after the changes applied so far, or that
    /// was deleted there.
    by_path: PathMap<usize>,
    has_moved_folders: bool,
}

impl Composer {
    /// Applies changes that happen at once. Every file leaves its old path before any file arrives at its new path,
    /// because two files may have swapped names.
    fn apply(&mut self, mut batch: Vec<(Source, PathChange)>) {
        self.split_trees(&mut batch);
        let origins: Vec<PathBuf> =
            batch.iter().map(|(_, change)| self.original_path(change.path_before())).collect();
        let (mut arrivals, mut creations, mut moves) = (Vec::new(), Vec::new(), PathMap::default());
        for ((source, change), origin) in batch.into_iter().zip(origins) {
            if change.is_dir() && (change.from.is_some() || change.kind == Some(ChangeKind::Move)) {
                moves.insert(change.path_before().to_owned(), change.path.clone());
            }
            if change.before.is_none() {
                creations.push(Track { origin, ..Track::of(change, vec![source]) });
                continue;
            }
            let earlier = self.by_path.remove(change.path_before());
            let is_deletion = change.after.is_none();
            let track = self.add_or_continue(earlier, Track { origin, ..Track::of(change, vec![source]) });
            if is_deletion {
                self.index_by_path(track);
            } else {
                arrivals.push(track);
            }
        }
        self.has_moved_folders |= !moves.is_empty();
        self.carry_along(&moves).into_iter().for_each(|track| self.index_by_path(track));
        for arrival in arrivals {
            self.end_displaced(arrival);
            self.index_by_path(arrival);
        }
        for track in creations {
            let earlier = self.by_path.get(&track.path).copied();
            let created = self.add_or_continue(earlier, track);
            self.index_by_path(created);
        }
    }

    /// Where `batch` trashes a whole folder that contains the file of an earlier track, adds a deletion for each entry
    /// of the folder, so that the earlier track can be continued.
    fn split_trees(&self, batch: &mut Vec<(Source, PathChange)>) {
        let mut next = 0;
        while let Some((source, change)) = batch.get_mut(next) {
            next += 1;
            let (source, path, order) = (*source, change.path_before().to_owned(), change.order);
            let Some(tree) =
                change.before.as_mut().filter(|it| it.is_tree() && self.by_path.has_below(&path))
            else {
                continue;
            };
            let deletion =
                |(name, version)| (source, PathChange::between(path.join(name), Some(version), None, order));
            let inside: Vec<_> = expand_trashed_folder(tree).into_iter().map(deletion).collect();
            batch.extend(inside);
        }
    }

    /// Returns the path that `path` had before the folders above it were moved.
    fn original_path(&self, path: &Path) -> PathBuf {
        let folder_at = |up: &Path| {
            self.by_path.get(up).map(|at| &self.tracks[*at]).filter(|it| it.is_folder_before_and_after())
        };
        let moved = path.ancestors().skip(1).take_while(|_| self.has_moved_folders).find_map(folder_at);
        moved.map_or_else(|| path.to_owned(), |folder| rebased(path, &folder.path, &folder.origin))
    }

    /// Appends `track` to the track at index `earlier`, or adds it as a new track. Returns the resulting track's index.
    fn add_or_continue(&mut self, earlier: Option<usize>, track: Track) -> usize {
        let Some(earlier) = earlier else {
            self.tracks.push(track);
            return self.tracks.len() - 1;
        };
        self.tracks[earlier].continue_with(track);
        earlier
    }

    /// Marks a file as deleted if the file of the track `arrival` replaced it, but was recorded as its `after` version.
    /// That happens when a second guard process reads the path only after the replacement.
    fn end_displaced(&mut self, arrival: usize) {
        let Track { path, .. } = &self.tracks[arrival];
        let displaced = self.by_path.get(path).copied().filter(|displaced| *displaced != arrival);
        let Some((displaced, arrived)) = displaced.zip(self.tracks[arrival].after().map(|it| it.stat)) else {
            return;
        };
        let is_arrived_file =
            |version: &mut Version| !arrived.is_dir() && version.stat.is_same_inode(&arrived);
        if let Some(run) = self.tracks[displaced].runs.last_mut() {
            run.after.take_if(is_arrived_file);
        }
    }

    fn index_by_path(&mut self, track: usize) {
        self.by_path.insert(self.tracks[track].path.clone(), track);
    }

    /// Updates the paths of the tracks inside moved folders, and returns their indexes. The caller must pass each index
    /// to [`Self::index_by_path`].
    fn carry_along(&mut self, moves: &PathMap<PathBuf>) -> Vec<usize> {
        let inside: Vec<_> = moves.iter().flat_map(|(from, _)| self.by_path.take_below(from)).collect();
        // Files that were deleted below a folder's new path are unrelated to the files that the folder brings there.
        moves.iter().for_each(|(_, to)| drop(self.by_path.take_below(to)));
        let carry = |(path, track): (PathBuf, usize)| {
            self.tracks[track].path = moves.follow(&path);
            track
        };
        inside.into_iter().map(carry).collect()
    }

    /// Applies the renames of an operation that is not being combined. Those renames are not undone, so each track's
    /// `origin` moves along with its `path`.
    fn follow(&mut self, renames: &Renames) {
        let moves: PathMap<PathBuf> = renames.moves.iter().cloned().collect();
        let mut moved = self.carry_along(&moves);
        for track in &moved {
            self.tracks[*track].origin = moves.follow(&self.tracks[*track].origin);
        }
        for (from, to) in &renames.moves {
            let Some(&at) = self.by_path.get(from) else { continue };
            let track = &mut self.tracks[at];
            let kept_its_name = track.origin == track.path || track.before().is_none();
            // If the track renamed the file too, the two renames disagree. The track then keeps its paths, and undo
            // reports a conflict.
            if track.after().is_some() && (kept_its_name || renames.is_reversal) {
                if kept_its_name {
                    track.origin.clone_from(to);
                }
                track.path.clone_from(to);
                self.by_path.remove(from);
                moved.push(at);
            }
        }
        moved.into_iter().for_each(|track| self.index_by_path(track));
    }
}
