//! Matches the files of a later snapshot with those of an earlier snapshot, and turns the pairs into changes.
//!
//! An equal inode number does not prove a match, because numbers are reused after a deletion, and FUSE and overlayfs
//! change them freely. Nor is the birth time reliable, since macOS can lower it. A wrong match affects only how a
//! change is described: a missed move is undone as a deletion and a creation, and matched files always have their
//! content compared.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::disk::change::ChangeKind;
use crate::disk::hash::Hash;
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::{content, git, git_index};
use crate::store::tracks::FolderMoves;
use crate::store::{PathChange, Store, Version};

/// The largest old size at which a file that has grown is read again, to see whether it was only appended to.
const LARGEST_CHECKED_FOR_APPEND: u64 = 16 << 20;

/// The state of the matching: what is left of the earlier snapshot, and the folders that have been found to have moved.
struct Pairing {
    /// The earlier versions that have not been matched yet.
    before: PathMap<(Version, u64)>,
    moves: FolderMoves,
}

/// Returns the changes that lead from `before` to `after`. Each earlier version comes with its *stamp order*, the
/// position in the store's order of changes at which it was seen, and `seen` is that position for all later versions.
/// Files are matched by inode, then by path, then by content.
pub fn pair(
    before: PathMap<(Version, u64)>,
    after: PathMap<Version>,
    store: &Store,
    seen: u64,
) -> Vec<PathChange> {
    let mut pairing = Pairing { before, moves: FolderMoves::default() };
    let mut origins = pairing.match_by_inode(&after);
    for ((path, new), origin) in after.iter().zip(&mut origins).filter(|(_, origin)| origin.is_none()) {
        let place = pairing.moves.old_place_of(path).filter(|old| {
            pairing.before.get(old).is_some_and(|(old, _)| old.stat.is_dir() == new.stat.is_dir())
        });
        *origin = place.and_then(|place| pairing.take(place));
    }
    pairing.match_by_content(&after, &mut origins);

    let (mut changes, mut latest_carried) = (Vec::new(), None);
    for ((path, new), origin) in after.into_entries().zip(origins) {
        let Some(Origin { path: from, version: old, since }) = origin else {
            let mut change = PathChange::between(path, None, Some(new), (seen, seen));
            git::packed_value(&change.path)
                .into_iter()
                .for_each(|it| change.extra_mut().hidden_ref = Some(it));
            changes.push(change);
            continue;
        };
        let has_moved = pairing.moves.old_place_of(&path).is_none_or(|place| place != from);
        let from = Some(from).filter(|from| *from != path);
        latest_carried = latest_carried.max(from.as_ref().map(|_| since));
        let change = PathChange { from, ..PathChange::between(path, Some(old), Some(new), (since, seen)) };
        changes.extend(classify(change, has_moved, store));
    }
    // A file in a folder that the later snapshot leaves out may still be there, so its deletion is not reported.
    let left_out = changes.iter().filter(|change| change.after.as_ref().is_some_and(Version::is_tree));
    let left_out: PathMap<()> = left_out.map(|change| (change.path_before().to_owned(), ())).collect();
    let deletion = |(path, (old, since))| {
        let change = PathChange::between(path, Some(old), None, (since, seen));
        PathChange { kind: change.kind.filter(|_| left_out.nearest(&change.path).is_none()), ..change }
    };
    changes.extend(pairing.before.into_entries().map(deletion));
    // All moves get the same stamp order, which must come after every recorded change to the moved files. That includes
    // a file which only moved with its folder, and so has no change of its own.
    let latest = changes.iter().filter(|change| change.before.is_some()).map(|change| change.order.0).max();
    let latest = latest.max(latest_carried);
    for change in changes.iter_mut().filter(|change| change.from.is_some()) {
        change.order.0 = latest.unwrap_or(change.order.0);
    }
    changes
}

/// The file in the earlier snapshot that a file in the later snapshot was matched with.
struct Origin {
    path: PathBuf,
    version: Version,
    /// The stamp order at which `version` was seen.
    since: u64,
}

impl Pairing {
    fn take(&mut self, path: PathBuf) -> Option<Origin> {
        self.before.remove(&path).map(|(version, since)| Origin { path, version, since })
    }

    /// Returns the earlier file with the same inode for each version in `after`, in order. Parents come before their
    /// children, so a folder's move is known when its files are matched.
    fn match_by_inode(&mut self, after: &PathMap<Version>) -> Vec<Option<Origin>> {
        let is_same_inode = |one: &Version, other: &Version| {
            (one.stat.inode(), one.stat.file_type()) == (other.stat.inode(), other.stat.file_type())
        };
        // For each inode in the later snapshot, the paths where it was before and is no longer.
        let mut departed: FxHashMap<(u64, u64), Vec<PathBuf>> =
            after.iter().map(|(_, new)| (new.stat.inode(), Vec::new())).collect();
        for (path, (old, _)) in self
            .before
            .iter()
            .filter(|(path, (old, _))| !after.get(path).is_some_and(|new| is_same_inode(old, new)))
        {
            departed.entry(old.stat.inode()).and_modify(|paths| paths.push(path.to_owned()));
        }
        let origin_of = |(path, new): (&Path, &Version)| {
            let fits = |from: &PathBuf| self.before.get(from).is_some_and(|(old, _)| is_same_inode(old, new));
            if let Some(place) = self.moves.old_place_of(path).filter(fits) {
                return self.take(place);
            }
            let has_moved_here = |from: &&PathBuf| {
                let has_kept_a_child = || {
                    let is_kept = |(inner, (old, _)): (&Path, &(Version, u64))| {
                        after.get(&rebased(inner, from, path)).is_some_and(|new| is_same_inode(old, new))
                    };
                    self.before.below(from).any(is_kept)
                };
                fits(from)
                    && self
                        .before
                        .get(from)
                        .is_some_and(|(old, _)| may_have_moved(old, new) || has_kept_a_child())
            };
            // The file may be back at its old path, although its old folder has moved away.
            let own_path = [path.to_owned()];
            let from = departed
                .get(&new.stat.inode())
                .into_iter()
                .flatten()
                .chain(&own_path)
                .find(has_moved_here)?
                .clone();
            if new.stat.is_dir() {
                self.moves.add(&from, path);
            }
            self.take(from)
        };
        after.iter().map(origin_of).collect()
    }

    /// Treats a deleted file and a new file with the same content as a rename, if no other unmatched file has that
    /// content.
    fn match_by_content(&mut self, after: &PathMap<Version>, origins: &mut [Option<Origin>]) {
        let identifying_hash =
            |version: &Version| version.hash().filter(|_| version.stat.size > 0 && version.stat.links == 1);
        // For each hash: the paths of the unmatched earlier files, and the indexes of the unmatched later files.
        let mut by_hash: FxHashMap<Hash, (Vec<PathBuf>, Vec<usize>)> = FxHashMap::default();
        for (at, (path, new)) in after.iter().enumerate().filter(|(at, _)| origins[*at].is_none()) {
            // Files in `.git` are never matched by content: two refs that point to the same commit are not a rename.
            if let Some(hash) = identifying_hash(new).filter(|_| git::name_in_git_folder(path).is_none()) {
                let (_, arrivals) = by_hash.entry(hash).or_default();
                arrivals.push(at);
            }
        }
        for (path, hash) in
            self.before.iter().filter_map(|(path, (old, _))| Some((path, identifying_hash(old)?)))
        {
            by_hash.entry(hash).and_modify(|(departures, _)| departures.push(path.to_owned()));
        }
        for (departures, arrivals) in by_hash.into_values() {
            if let ([from], [at]) = (&departures[..], &arrivals[..]) {
                origins[*at] = self.take(from.clone());
            }
        }
    }
}

/// Returns whether anything besides the inode number suggests that `old` and `new` are the same file.
fn may_have_moved(old: &Version, new: &Version) -> bool {
    let (was, now) = (&old.stat, &new.stat);
    let has_same_bytes = was.size > 0 && old.hash().is_some() && old.hash() == new.hash();
    // Size and mtime identify a folder only where there are no birth times. Folders that were made together have equal
    // mtimes, and an undo may give one folder the inode number and mtime of another.
    let looks_the_same = (was.size, was.mtime) == (now.size, now.mtime) && (!was.is_dir() || was.born == 0);
    (was.born != 0 && was.born == now.born) || looks_the_same || has_same_bytes
}

/// Refines the kind of a change between two versions. Returns `None` if there is no change after all.
fn classify(mut change: PathChange, has_moved: bool, store: &Store) -> Option<PathChange> {
    let (old, new) = change.before.as_ref().zip(change.after.as_ref())?;
    let (was, now) = (&old.stat, &new.stat);
    let is_linked = old.has_other_names() || new.has_other_names();
    change.rewritten |=
        (old.is_tree() || new.is_tree()) && (was.mtime != now.mtime || old.is_tree() != new.is_tree());
    // A copy that replaced a hard link has the same bytes, but an undo must replace it to restore the link.
    change.rewritten |= is_linked && was.inode() != now.inode();
    let has_new_metadata = !old.is_like(new)
        || (was.mtime != now.mtime && !was.is_dir())
        || old.xattrs.as_ref().zip(new.xattrs.as_ref()).is_some_and(|(old, new)| old != new);
    change.kind = match () {
        () if has_moved => Some(ChangeKind::Move),
        () if git_index::has_index_name(&change.path) && stages_the_same(old, new, &change.path, store) => {
            None
        }
        () if change.rewritten && has_only_grown(old, new, &change.path) => Some(ChangeKind::Append),
        () if change.rewritten => Some(ChangeKind::Modify),
        () if has_new_metadata => Some(ChangeKind::Metadata),
        // Only the link count changed. The change is kept so that an undo can restore the deleted hard links as links
        // to this file.
        () if is_linked && was.links != now.links => None,
        () => return None,
    };
    Some(change)
}

/// Returns whether two versions of git's index stage the same files, so that git only refreshed its cached stats.
fn stages_the_same(old: &Version, new: &Version, path: &Path, store: &Store) -> bool {
    let digest =
        |index: &Version| git_index::digest_of(&index.read(store, git_index::MAX_GIT_FILE_BYTES)?, path);
    digest(old).is_some_and(|old| Some(old) == digest(new))
}

/// Returns whether the file at `path` was only appended to, because it still starts with the content of `old`.
fn has_only_grown(old: &Version, new: &Version, path: &Path) -> bool {
    let (length, is_same_file) = (old.stat.size, old.stat.inode() == new.stat.inode() && new.stat.is_file());
    let start = || Hash::of_file(&content::open(path).ok()?, length).ok();
    is_same_file
        && length < new.stat.size.min(LARGEST_CHECKED_FOR_APPEND)
        && old.hash().is_some()
        && start() == old.hash()
}
