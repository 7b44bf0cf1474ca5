//! Finds what differs between two snapshots, leaving out the changes that are already recorded as operations. A *stamp
//! order* here is a position in the store's order of all changes.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::entries::Entry;
use super::index::Position;
use super::pairing;
use super::tree::{Listing, Tree, find};
use crate::disk::path_map::{PathMap, rebased};
use crate::store::tracks::Track;
use crate::store::{Content, PathChange, Store, Unsaved, Version};

/// The earlier and the later version of every path that may have changed between two snapshots.
pub struct Difference<'a> {
    /// The earlier and the later tree of each scan root that both snapshots have.
    pairs: Vec<(&'a Tree, &'a Tree)>,
    /// The earlier versions, each with the [`Stamp`](crate::store::Stamp) order at which it was seen.
    before: PathMap<(Version, u64)>,
    after: PathMap<Version>,
    /// The stamp order at which the earlier trees were scanned.
    since: u64,
}

/// Whether the snapshots cover the path that a file had before its recorded changes (`origin`), and its path after
/// them.
struct Covered {
    origin: bool,
    path: bool,
}

impl<'a> Difference<'a> {
    /// Compares the `old` trees with the `new` trees. `since` is the stamp order at which `old` was scanned.
    pub fn between(old: &'a [Tree], new: &'a [Tree], since: u64) -> Self {
        let earlier: PathMap<&Tree> = old.iter().map(|tree| (tree.root_path().to_owned(), tree)).collect();
        let pairs: Vec<_> =
            new.iter().filter_map(|new| Some((*earlier.get(new.root_path())?, new))).collect();
        let (before, after) = Default::default();
        let mut difference = Self { pairs: pairs.clone(), before, after, since };
        pairs.into_iter().for_each(|(old, new)| difference.compare(old, new));
        difference
    }

    /// Adds every path that differs between two trees of one scan root to `before` and `after`.
    fn compare(&mut self, old: &Tree, new: &Tree) {
        let to_enter = folders_to_enter(old, new);
        let mut pending = vec![(PathBuf::new(), old.root.clone(), new.root.clone(), false)];
        while let Some((relative, was, now, may_have_moved)) = pending.pop() {
            let (was, now) = (was.as_ref(), now.as_ref());
            let [old_listing, new_listing] = [(old, was), (new, now)]
                .map(|(tree, entry)| entry.filter(|it| it.stat.is_dir()).and(tree.listing(&relative)));
            let is_left_out =
                [old_listing, new_listing].into_iter().flatten().any(|it| it.left_out().is_some());
            if is_left_out
                || may_have_moved
                || !was.zip(now).map_or(was.is_none() && now.is_none(), |(was, now)| is_same(was, now))
            {
                let version_in =
                    |tree: &Tree, entry: Option<&Entry>| Some(tree.version_of(entry?, &relative));
                self.insert(old.path_of(&relative), version_in(old, was), version_in(new, now));
            }
            // A folder's entries cannot be compared if either side leaves them out. The exception is build output that
            // has only now grown too big, whose earlier files can still be restored.
            let has_outgrown = new_listing.is_some_and(|new| new.left_out() == Some(Unsaved::BuildOutput));
            if new_listing.is_some()
                && old_listing.is_some_and(|old| old.left_out().is_some() || (is_left_out && !has_outgrown))
            {
                continue;
            }
            let is_shared = old_listing.zip(new_listing).is_some_and(|(old, new)| old.is_shared_with(new));
            let unpack = |listing: Option<&Listing>| {
                listing.and_then(Listing::packed).map(|it| it.unpack()).unwrap_or_default()
            };
            let (old_names, new_names) = (&unpack(old_listing), &unpack(new_listing.filter(|_| !is_shared)));
            // If another folder has this path now, even its entries that look unchanged may have been moved here.
            let is_other_folder = was.zip(now).is_some_and(|(was, now)| was.stat.inode() != now.stat.inode());
            for was in old_names {
                let now = if is_shared { Some(was) } else { find(new_names, &was.name) };
                let differs = is_other_folder || (!is_shared && !now.is_some_and(|now| was.is_like(now)));
                if differs || (was.stat.is_dir() && to_enter.contains(&*relative.join(&was.name))) {
                    pending.push((
                        relative.join(&was.name),
                        Some(was.clone()),
                        now.cloned(),
                        is_other_folder,
                    ));
                }
            }
            let added = new_names.iter().filter(|now| find(old_names, &now.name).is_none());
            pending.extend(added.map(|now| (relative.join(&now.name), None, Some(now.clone()), false)));
        }
        // The folders above the scan root may have been deleted along with it, or created for it.
        let folders_above = |tree: &Tree, other: &Tree| {
            let above = tree.root_path().ancestors().skip(1);
            let missing = above.clone().count().saturating_sub(tree.above.len());
            let own =
                above.skip(missing).zip(&tree.above).take(tree.above.len().saturating_sub(other.above.len()));
            Vec::from_iter(
                own.map(|(folder, stat)| (folder.to_owned(), Version::new(*stat, Content::None, None))),
            )
        };
        for (folder, version) in folders_above(old, new) {
            self.before.insert(folder, (version, self.since));
        }
        for (folder, version) in folders_above(new, old) {
            self.after.insert(folder, version);
        }
    }

    /// Adds a path's versions to `before` and `after`, unless either map has the path already.
    fn insert(&mut self, path: PathBuf, old: Option<Version>, new: Option<Version>) {
        if !self.before.contains(&path) && !self.after.contains(&path) {
            new.map(|version| self.after.insert(path.clone(), version));
            old.map(|version| self.before.insert(path, (version, self.since)));
        }
    }

    /// Adds a path's versions to `before` and `after`, even if the versions are equal. Returns false if no tree covers
    /// the path.
    fn insert_from_trees(&mut self, path: &Path) -> bool {
        let covering = self.pairs.iter().find(|(old, new)| old.covers(path) && new.covers(path)).copied();
        if let Some((old, new)) = covering {
            let relative = path.strip_prefix(old.root_path()).unwrap_or(path);
            self.insert(old.path_of(relative), old.version_at(relative), new.version_at(relative));
        }
        covering.is_some()
    }

    /// Forgets whatever differs at or below `path`.
    pub fn ignore(&mut self, path: &Path) {
        self.before.remove(path);
        self.before.take_below(path);
        self.after.remove(path);
        self.after.take_below(path);
    }

    /// Removes the differences that `tracks` explain. A [`Track`] is all that the operations recorded since the earlier
    /// snapshot did to one file. Each file's earlier version is replaced by the version that its track left, so that
    /// only later changes remain.
    ///
    /// Returns the unrecorded changes that happened before a file's first recorded change, or between two of its
    /// recorded changes.
    pub fn account_for(&mut self, tracks: &[Track], earlier: &Position, later: &Position) -> Vec<PathChange> {
        let cover = |track: &Track| Covered {
            origin: self.insert_from_trees(&track.origin),
            path: self.insert_from_trees(&track.path),
        };
        let covered: Vec<Covered> = tracks.iter().map(cover).collect();
        let (mut unrecorded, mut seen) = (Vec::new(), vec![None; tracks.len()]);
        // Files that existed are handled first, because a file must leave its path before a new file can take it.
        for had_a_file in [true, false] {
            for (at, track) in tracks.iter().enumerate().filter(|(_, it)| it.before().is_some() == had_a_file)
            {
                if covered[at].origin {
                    seen[at] = self.before.remove(&track.origin).map(|(version, _)| version);
                    unrecorded.extend(unrecorded_changes(track, seen[at].as_ref(), earlier.ended.order));
                }
            }
        }
        // The contents of a moved folder move along with it, and the contents of a trashed folder are gone.
        let mut carried = Vec::new();
        for (at, track) in tracks.iter().enumerate().rev().filter(|(_, track)| track.is_dir()) {
            let has_moved = track.is_folder_before_and_after() && track.origin != track.path;
            if has_moved || track.before().is_some_and(Version::is_tree) {
                let contents = self
                    .before
                    .take_below(&track.origin)
                    .into_iter()
                    .filter(|_| has_moved && covered[at].path);
                carried.extend(
                    contents.map(|(path, version)| (rebased(&path, &track.origin, &track.path), version)),
                );
            }
        }
        for (path, version) in carried {
            self.insert_from_trees(&path);
            self.before.insert(path, version);
        }
        // From here on, each file's earlier version is the version that its track left.
        for ((track, seen), covered) in tracks.iter().zip(seen).zip(&covered) {
            let Some(left) = track.after().filter(|_| covered.path) else { continue };
            // A change that only moved the file did not save its content, but the earlier snapshot did.
            let saved =
                seen.filter(|seen| left.unsaved().is_some() && !left.is_tree() && seen.has_content_of(left));
            let content = saved.map_or_else(|| left.content.clone(), |seen| seen.content.clone());
            self.before
                .insert(track.path.clone(), (left.with_content(content), track.order().1.saturating_add(1)));
        }

        for (track, covered) in tracks.iter().zip(covered) {
            // A folder above a scan root is not covered by any tree, but may be in `before` or `after`.
            if !covered.path && track.is_dir() {
                self.before.remove(&track.origin);
                self.after.remove(&track.path);
            }
            let arrived_whole = track
                .after()
                .is_some_and(|it| it.is_tree() || (track.is_folder_before_and_after() && !covered.origin));
            // If the file changed while the scan ran, the scan may have seen any of its states. The file is left to the
            // next scan.
            let was_changing = track.order().1 > later.began.order && !track.is_folder_before_and_after();
            if was_changing && track.before().is_none() && !arrived_whole {
                // Only the new path itself is skipped. If it is a folder, the files in it have changes of their own,
                // which may not be recorded yet.
                self.before.remove(&track.path);
                self.after.remove(&track.path);
            } else if was_changing {
                self.ignore(&track.origin);
                self.ignore(&track.path);
            } else if arrived_whole && covered.path {
                self.ignore(&track.path);
            }
            let mut trees = self.pairs.iter().flat_map(|(old, new)| [old, new]).filter(|_| !covered.path);
            let left_out = trees.find_map(|tree| tree.left_out_above(&track.path));
            drop(trees);
            if let Some(left_out) = left_out {
                self.ignore(&left_out);
            }
        }
        unrecorded
    }

    /// Turns the remaining differences into changes, and detects moves. `seen` is the stamp order at which the later
    /// trees were scanned.
    pub fn into_changes(self, store: &Store, seen: u64) -> Vec<PathChange> {
        pairing::pair(self.before, self.after, store, seen)
    }
}

/// Returns whether an entry is unchanged. A folder's times are ignored, because its entries are compared one by one.
fn is_same(was: &Entry, now: &Entry) -> bool {
    let own = |entry: &Entry| (entry.stat.inode(), entry.stat.mode, entry.stat.uid, entry.stat.gid);
    if was.stat.is_dir() { own(was) == own(now) && was.xattrs == now.xattrs } else { was.is_like(now) }
}

/// Returns the changes that nobody recorded before each *run* of `track`. A run is a series of recorded changes to the
/// file with no other edit in between. `seen` is the file's version in the earlier snapshot, whose scan ended at the
/// stamp order `since`. A run that began before `since` is skipped, because `seen` may be newer than that run.
fn unrecorded_changes(track: &Track, seen: Option<&Version>, since: u64) -> Vec<PathChange> {
    let outcomes = track.runs.iter().map(|run| (run.after.as_ref(), run.order.1.saturating_add(1)));
    let starts = [(seen, since)].into_iter().chain(outcomes).zip(&track.runs);
    let change_before_run = |((left, at), run): ((Option<&Version>, u64), &crate::store::tracks::Run)| {
        let found = run.before.as_ref();
        let are_folders = [left, found].iter().all(|side| side.is_some_and(|it| it.stat.is_dir()));
        let is_same =
            left.zip(found).map_or(left.is_none() && found.is_none(), |(left, found)| left.is_like(found));
        // A file in the trash belongs to the operation that deleted it, so this change must not refer to that file.
        let found = found.map(|found| match found.content {
            Content::Trashed(_) => Version::unread(Path::new(""), found.stat),
            _ => found.clone(),
        });
        let is_unrecorded = at >= since && run.order.0 > at && !is_same && !are_folders;
        is_unrecorded.then(|| PathChange::between(track.origin.clone(), left.cloned(), found, (at, at)))
    };
    starts.filter_map(change_before_run).collect()
}

/// Returns the folders in which something may differ, along with their ancestors.
fn folders_to_enter<'a>(old: &Tree, new: &'a Tree) -> FxHashSet<&'a Path> {
    let mut folders = FxHashSet::default();
    for (relative, listing) in &new.folders {
        if !old.folders.get(relative).is_some_and(|earlier| earlier.is_shared_with(listing)) {
            for folder in Path::new(&relative.0).ancestors() {
                if !folders.insert(folder) {
                    break;
                }
            }
        }
    }
    folders
}
