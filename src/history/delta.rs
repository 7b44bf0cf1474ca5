//! Works out each file's version before and after one operation, or a series of operations.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::{self, Stat, Time};
use crate::error::Result;
use crate::store::tracks::{self, Track};
use crate::store::{Content, Operation, PathChange, Store, Trashed, Unsaved, Version};

/// A version of a file, and the path that the file had at that moment.
#[derive(Debug, Clone)]
pub struct PlacedVersion {
    pub path: PathBuf,
    pub version: Version,
}

/// The net change to one file or folder, as a diff shows it: the old version and the new, each with its path.
///
/// At least one version is present. A missing `old` means that the file was created, and a missing `new` that it was
/// deleted. If somebody else edited the file between two operations, it gets one delta before that edit and one after.
pub struct Delta {
    pub old: Option<PlacedVersion>,
    pub new: Option<PlacedVersion>,
    /// Whether the content may have changed, as opposed to only the name or the metadata.
    pub rewritten: bool,
    /// Whether this is a folder that was recorded with no list of its files, as when it went to the trash in one
    /// rename, and some of those files can no longer be found.
    pub has_unknown_files: bool,
    /// The change's sequence number, which orders all changes in the store.
    pub order: u64,
    /// Whether an agent's edit tool changed the file. The file then never counts as build output, even in a build
    /// folder.
    pub is_edited: bool,
}

impl Deref for PlacedVersion {
    type Target = Version;

    fn deref(&self) -> &Version {
        &self.version
    }
}

impl PlacedVersion {
    /// Returns a file's bytes or a symlink's target, if they are saved or still on the disk.
    pub fn read(&self, store: &Store) -> Option<Vec<u8>> {
        if self.stat.size == 0 { Some(Vec::new()) } else { self.read_or_find(store, &self.path, u64::MAX) }
    }
}

impl Delta {
    /// Returns the versions that exist, the new one first.
    pub fn sides(&self) -> impl Iterator<Item = &PlacedVersion> {
        self.new.iter().chain(&self.old)
    }

    /// Returns the file's new path, or its old path if it was deleted.
    pub fn path(&self) -> &Path {
        self.sides().next().map_or(Path::new(""), |version| &version.path)
    }

    /// Returns the file's old path, if it has moved.
    pub fn from(&self) -> Option<&Path> {
        self.old.as_ref().map(|old| old.path.as_path()).filter(|old| *old != self.path())
    }

    pub fn is_dir(&self) -> bool {
        self.sides().any(|version| version.stat.is_dir())
    }

    pub fn kind(&self) -> ChangeKind {
        match (&self.old, &self.new) {
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            _ if self.from().is_some() => ChangeKind::Move,
            _ if self.rewritten => ChangeKind::Modify,
            _ => ChangeKind::Metadata,
        }
    }

    pub fn to_change(&self) -> Change {
        let file = if self.is_dir() { None } else { self.sides().next() };
        Change {
            from: self.from().map(Path::to_owned),
            is_dir: self.is_dir(),
            size: file.map(|file| Size { files: 1, bytes: file.stat.size, partial: false }),
            ..Change::new(self.kind(), self.path())
        }
    }

    /// Returns whether the delta concerns one of the paths in `only`. An empty list matches every delta.
    fn is_among(&self, only: &[PathBuf]) -> bool {
        let may_hold_it = self.has_unknown_files || (self.is_dir() && self.from().is_some());
        let concerns = |wanted: &PathBuf| {
            self.sides()
                .any(|side| side.path.starts_with(wanted) || (may_hold_it && wanted.starts_with(&side.path)))
        };
        only.is_empty() || only.iter().any(concerns)
    }
}

/// Returns the net change of `operations`, sorted by path. A file that somebody else edited between two of them gets
/// one delta before that edit and one after. If `only` holds any paths, all other paths are left out.
pub fn net(store: &Store, operations: &[Operation], only: &[PathBuf]) -> Result<Vec<Delta>> {
    let mut deltas = all(store, operations, only)?;
    // As in git, a created or deleted folder is not listed if the files in it are.
    let sides = deltas.iter().flat_map(Delta::sides);
    let parents: FxHashSet<PathBuf> =
        sides.filter_map(|side| side.path.parent().map(Path::to_owned)).collect();
    deltas.retain(|delta| {
        let is_created_or_deleted = matches!(delta.kind(), ChangeKind::Create | ChangeKind::Delete);
        !(delta.is_dir()
            && is_created_or_deleted
            && !delta.has_unknown_files
            && parents.contains(delta.path()))
    });
    Ok(deltas)
}

/// Returns the net change of `operations`, sorted by path. A created or deleted folder is listed as well as the files
/// in it, whereas [`net`] lists only the files.
pub(super) fn all(store: &Store, operations: &[Operation], only: &[PathBuf]) -> Result<Vec<Delta>> {
    let (mut lists, mut are_edits) = (Vec::new(), Vec::new());
    for operation in operations.iter().filter(|operation| operation.summary.total() > 0) {
        let mut changes = store.journal(operation)?.changes;
        changes.retain(|change| change.is_reported() || (change.kind.is_none() && operations.len() > 1));
        // A folder's listing can be limited to `only` for a single operation, but not for several, since a later
        // operation may rename another file to one of those paths.
        let wanted = if operations.len() == 1 { only } else { &[] };
        let inside: Vec<_> =
            changes.iter_mut().flat_map(|change| expand_trees(change, operation, wanted)).collect();
        changes.extend(inside);
        lists.push(tracks::numbered(changes));
        are_edits.push(operation.begin.is_edit_tool);
    }
    let tracks = tracks::compose(lists, Vec::new()).into_iter().filter(|track| track.is_reported);
    let mut deltas: Vec<Delta> =
        tracks.flat_map(|track| deltas_of(track, &are_edits)).filter(|delta| delta.is_among(only)).collect();
    deltas.sort_by(|one, other| (one.path(), one.order).cmp(&(other.path(), other.order)));
    Ok(deltas)
}

/// Turns `track`, which is all that the operations did to one file, into a delta for each series of changes that nobody
/// else's edit interrupts. `are_edits` says for each operation whether an agent's edit tool made it.
fn deltas_of(track: Track, are_edits: &[bool]) -> Vec<Delta> {
    let is_edited = track.sources.iter().any(|(list, _)| are_edits[*list]);
    let mut deltas = Vec::new();
    for (at, run) in track.runs.into_iter().enumerate() {
        let old = run.before.map(|version| PlacedVersion {
            path: if at == 0 { &track.origin } else { &track.path }.clone(),
            version,
        });
        let new = run.after.map(|version| PlacedVersion { path: track.path.clone(), version });
        let delta = |old: Option<PlacedVersion>, new: Option<PlacedVersion>| {
            let has_unknown_files = old.iter().chain(&new).any(|side| side.is_tree());
            let rewritten = run.rewritten || old.is_none() || new.is_none();
            Delta { old, new, rewritten, has_unknown_files, order: run.order.0, is_edited }
        };
        match (old, new) {
            (None, None) => {}
            // A file that became a folder, or the reverse, is a deletion and a creation.
            (Some(old), Some(new)) if old.stat.is_dir() != new.stat.is_dir() => {
                deltas.extend([delta(Some(old), None), delta(None, Some(new))]);
            }
            (Some(old), Some(new))
                if old.stat.is_dir()
                    && old.path == new.path
                    && old.is_like(&new)
                    && !new.is_tree()
                    && !old.is_tree() => {}
            (old, new) => deltas.push(delta(old, new)),
        }
    }
    deltas
}

/// Returns a creation or deletion for each entry in a folder that `change` records with no list of its files, such as a
/// folder that went to the trash in one rename. If all the entries were found, `change` is edited to cover only the
/// folder itself.
pub(super) fn expand_trees(
    change: &mut PathChange,
    operation: &Operation,
    only: &[PathBuf],
) -> Vec<PathChange> {
    let (order, old_path) = (change.order, change.path_before().to_owned());
    let mut inside = Vec::new();
    for (tree, path, is_old) in
        [(&mut change.before, &old_path, true), (&mut change.after, &change.path, false)]
    {
        let can_be_listed =
            |tree: &&mut Version| tree.is_tree() && tree.unsaved().is_none_or(|why| why == Unsaved::Unlisted);
        let Some(tree) = tree.as_mut().filter(can_be_listed) else { continue };
        let (files, is_complete) = files_of(tree, path, operation, only);
        if is_complete {
            tree.content = Content::None;
        }
        inside.extend(files.into_entries().map(|(path, file)| match is_old {
            true => PathChange::between(path, Some(file), None, order),
            false => PathChange::between(path, None, Some(file), order),
        }));
    }
    inside
}

/// Adds a move for each file inside a moved folder, since a git patch cannot move folders. `last` is the newest of the
/// operations that the deltas come from.
pub fn expand_folder_moves(deltas: &mut Vec<Delta>, last: &Operation, only: &[PathBuf]) {
    let mut accounted: FxHashSet<PathBuf> =
        deltas.iter().filter_map(|delta| Some(delta.new.as_ref()?.path.clone())).collect();
    let mut moves = Vec::new();
    // The loop runs backwards, so that a folder that moved inside another claims its files first.
    for delta in deltas.iter_mut().rev().filter(|delta| delta.is_dir()) {
        let (Some(from), Some(tree)) = (delta.from(), &delta.new) else { continue };
        // A rollback may have moved the folder back.
        let place =
            [&tree.path, from].into_iter().find(|place| is_at(place, &tree.stat)).unwrap_or(&tree.path);
        let (files, is_complete) = files_of(tree, place, last, &[]);
        for (path, version) in files.into_entries().filter(|(_, file)| !file.stat.is_dir()) {
            let [old, new] = [from, &tree.path]
                .map(|top| PlacedVersion { path: rebased(&path, place, top), version: version.clone() });
            if accounted.insert(new.path.clone()) {
                let (old, new, order) = (Some(old), Some(new), delta.order);
                moves.push(Delta {
                    old,
                    new,
                    rewritten: false,
                    has_unknown_files: false,
                    order,
                    is_edited: false,
                });
            }
        }
        delta.has_unknown_files |= !is_complete;
    }
    deltas.extend(moves.into_iter().filter(|delta| delta.is_among(only)));
}

/// Returns whether the path `place` names the same inode as `folder`.
fn is_at(place: &Path, folder: &Stat) -> bool {
    matches!(disk::lstat(place), Ok(Some(stat)) if stat.is_same_inode(folder))
}

/// Lists the entries of `tree`, a folder that was recorded with no list of its files, and returns whether all were
/// found. The entries are read from the trash, or from `path` if the folder is still there.
fn files_of(
    tree: &Version,
    path: &Path,
    operation: &Operation,
    only: &[PathBuf],
) -> (PathMap<Version>, bool) {
    let saved = tree.trashed().filter(|place| matches!(disk::lstat(place), Ok(Some(stat)) if stat.is_dir()));
    // A rollback may have moved single files out of the saved folder, into a new folder at `path`.
    let is_partly_restored = saved.is_some() && !operation.reversals.is_empty();
    let places: Vec<&Path> =
        saved.into_iter().chain((is_partly_restored || is_at(path, &tree.stat)).then_some(path)).collect();
    let end = operation.closed.or(operation.interrupted).unwrap_or_else(Time::now);
    let is_wanted =
        |path: &Path| only.is_empty() || only.iter().any(|it| it.starts_with(path) || path.starts_with(it));

    let mut is_complete = !places.is_empty() && !operation.expired.iter().any(|lost| lost.starts_with(path));
    let mut files = PathMap::default();
    for top in places {
        let mut pending = vec![top.to_owned()];
        while let Some(place) = pending.pop() {
            let original = rebased(&place, top, path);
            let Some(stat) = is_wanted(&original).then(|| disk::lstat(&place).ok().flatten()).flatten()
            else {
                continue;
            };
            // An entry that changed after the operation ended no longer shows what the folder held then.
            let is_newer = stat.mtime > end && stat.ctime > end.nanos();
            is_complete &= !is_newer || (stat.is_dir() && saved.is_some());
            if stat.is_dir() {
                let names = disk::names_in(&place).inspect_err(|_| is_complete = false).unwrap_or_default();
                pending.extend(names.into_iter().map(|name| place.join(name)));
            }
            if place != top && (!is_newer || stat.is_dir()) && !files.contains(&original) {
                let content = if stat.is_dir() {
                    Content::None
                } else {
                    Content::Trashed(Trashed::new(place, stat.mtime))
                };
                files.insert(original, Version::new(stat, content, None));
            }
        }
    }
    (files, is_complete)
}
