//! Combines the changes of several operations into one [`Track`] for each file.
//!
//! A file's first `before` is its original version, and its last `after` is what should be on the disk now. Where a
//! change does not start from the version that the previous change left, somebody else edited the file in between.
//! Undo, `diff` and snapshots all read history through this module.

mod compose;
mod links;
mod timing;

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

pub use self::compose::{compose, compose_with};
pub use self::links::{LinkedWrite, LinkedWrites};
use super::trashed::TrashedInode;
use super::version::{Author, Content, Extra, PathChange, Unsaved, Version};
use crate::disk;
use crate::disk::change::ChangeKind;
use crate::disk::path_map::PathMap;

/// Identifies one change: the index of its list in the input of [`compose()`], and its index in its operation's
/// journal.
pub type Source = (usize, u32);

/// The history of one file or folder across several operations, followed through its renames.
///
/// The history is divided into runs, with a new run wherever somebody else edited the file. A track with a single run
/// therefore holds only the changes of the operations that were combined.
#[derive(Debug, Clone)]
pub struct Track {
    /// The file's path before the first change.
    pub origin: PathBuf,
    /// The file's path after the last change. For a deleted file, this is where the file would be now.
    pub path: PathBuf,
    /// The runs, oldest first. There is at least one, and somebody else changed the file between any two of them.
    pub runs: Vec<Run>,
    /// The changes that the track was made from.
    pub sources: Vec<Source>,
    pub author: Author,
    /// Whether reports list any of the track's changes.
    pub is_reported: bool,
    pub extra: Option<Box<Extra>>,
}

/// Changes to one file that follow each other with nobody else's edit in between.
#[derive(Debug, Clone)]
pub struct Run {
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// Whether the file had other content, or was absent, at some point in the run.
    pub rewritten: bool,
    /// When `before` and `after` were seen, each as the `order` of a [`Stamp`](super::Stamp).
    pub order: (u64, u64),
    /// Other versions that the run may have ended with. When operations overlap in time, each records its own `after`,
    /// and guard cannot tell which came last.
    pub also_seen: Vec<Option<Version>>,
}

/// The renames of one operation whose other changes are not being combined, such as a later `mv` that is not being
/// undone. Tracks follow these renames.
pub struct Renames {
    /// When the first rename happened, as the `order` of a [`Stamp`](super::Stamp).
    pub order: u64,
    /// The old and the new path of each renamed file or folder.
    pub moves: Vec<(PathBuf, PathBuf)>,
    /// Whether the operation is a rollback or a redo, which may have moved back a file that a track had moved.
    pub is_reversal: bool,
}

impl Renames {
    /// Collects the renames among an operation's `changes`. Returns `None` if there are no moves.
    ///
    /// Except in a rollback or redo, a rename is skipped if a file was created or deleted at either of its paths. For
    /// example, an editor that saves by renaming `a.txt` to `a.txt~` and writing a new `a.txt` has edited the file, not
    /// moved it.
    pub fn of(changes: &[PathChange], is_reversal: bool) -> Option<Self> {
        let moves = || changes.iter().filter(|change| change.kind == Some(ChangeKind::Move));
        let order = moves().map(|change| change.order.0).min()?;
        let created_or_deleted =
            changes.iter().filter(|change| change.before.is_none() != change.after.is_none());
        let replaced: FxHashSet<&PathBuf> = created_or_deleted.map(|change| &change.path).collect();
        let plain = moves().filter(|change| is_reversal || !change.paths().any(|end| replaced.contains(end)));
        let moves = plain.map(|change| (change.path_before().to_owned(), change.path.clone())).collect();
        Some(Self { order, moves, is_reversal })
    }
}

/// Pairs each change of a complete journal with its index in that journal.
pub fn numbered(changes: Vec<PathChange>) -> Vec<(u32, PathChange)> {
    (0..).zip(changes).collect()
}

/// Joins the track of each deleted file with the track of the new file that took its place.
pub fn join(mut tracks: Vec<Track>) -> Vec<Track> {
    tracks.retain(|track| track.runs.len() > 1 || track.before().is_some() || track.after().is_some());
    let is_created = |track: &Track| track.before().is_none() && track.after().is_some();
    if !tracks.iter().any(is_created) {
        return tracks;
    }
    let moves = FolderMoves::of(&tracks);
    let deleted = (0..).zip(&tracks).filter(|(_, track)| track.before().is_some() && track.after().is_none());
    let mut deleted: PathMap<usize> = deleted.map(|(at, track)| (track.origin.clone(), at)).collect();
    let mut tracks: Vec<Option<Track>> = tracks.into_iter().map(Some).collect();
    for at in 0..tracks.len() {
        let created = tracks[at].as_ref().filter(|track| is_created(track));
        let Some(old) = created.and_then(|track| deleted.remove(&moves.old_place_of(&track.path)?)) else {
            continue;
        };
        if let Some((mut new, old)) = tracks[at].take().zip(tracks[old].as_mut()) {
            // A new file that is older than the deletion reached this path later, when its folder moved. Its runs are
            // therefore sorted after the deletion.
            let deleted_at = old.order().1;
            if new.order().1 < deleted_at {
                new.runs.iter_mut().for_each(|run| run.order = (deleted_at, deleted_at));
            }
            old.continue_with(new);
        }
    }
    tracks.into_iter().flatten().collect()
}

/// A set of folder moves, which translates a path from before the moves to the path after them, and back.
#[derive(Default)]
pub struct FolderMoves {
    /// Maps each moved folder's new path to its old path.
    pub old_paths: PathMap<PathBuf>,
    /// Maps each moved folder's old path to its new path.
    pub new_paths: PathMap<PathBuf>,
}

impl FolderMoves {
    pub fn of<'a>(tracks: impl IntoIterator<Item = &'a Track>) -> Self {
        let mut moves = Self::default();
        let folders = tracks.into_iter().filter(|track| track.is_folder_before_and_after());
        let (moved, mut others): (Vec<_>, Vec<_>) = folders.partition(|track| track.origin != track.path);
        moved.iter().for_each(|track| moves.add(&track.origin, &track.path));
        // A folder can be back at its old path although its old parent has moved away, which counts as a move too.
        others.retain(|track| moves.has_moved(track));
        others.iter().for_each(|track| moves.add(&track.origin, &track.path));
        moves
    }

    pub fn add(&mut self, from: &Path, to: &Path) {
        self.old_paths.insert(to.to_owned(), from.to_owned());
        self.new_paths.insert(from.to_owned(), to.to_owned());
    }

    /// Returns the path that `path` had before its folder moved. Returns `None` if its folder is a new folder at the
    /// old path of a moved folder. After `mv a b; mkdir a`, `b/x` gives `a/x`, and `a/x` gives `None`.
    pub fn old_place_of(&self, path: &Path) -> Option<PathBuf> {
        translate(path, &self.old_paths, &self.new_paths)
    }

    /// Returns the path that `origin` has after its folder moved. Returns `None` if another folder has moved into the
    /// place of `origin`'s folder.
    pub fn new_place_of(&self, origin: &Path) -> Option<PathBuf> {
        translate(origin, &self.new_paths, &self.old_paths)
    }

    /// Returns whether the track's file was itself renamed or moved, as opposed to being carried along when its folder
    /// moved.
    pub fn has_moved(&self, track: &Track) -> bool {
        let is_unmoved = self.old_paths.is_empty() && track.origin.as_os_str() == track.path.as_os_str();
        !is_unmoved && self.old_place_of(&track.path).is_none_or(|place| place != track.origin)
    }
}

/// Returns `path` after the folder moves in `there`, or `None` if the moves in `back` would not lead back to `path`.
fn translate(path: &Path, there: &PathMap<PathBuf>, back: &PathMap<PathBuf>) -> Option<PathBuf> {
    if there.is_empty() {
        return Some(path.to_owned());
    }
    let (folder, name) = path.parent().zip(path.file_name())?;
    let moved = there.follow(folder);
    (back.follow(&moved) == folder).then(|| moved.join(name))
}

impl Track {
    pub fn of(mut change: PathChange, sources: Vec<Source>) -> Self {
        // A deleted hard link can be restored only from its own inode, so the track remembers where the trash has it.
        if let Some(trashed) = TrashedInode::left_by(&change) {
            change.extra_mut().trashed_inode = Some(trashed);
        }
        let (origin, is_reported) = (change.path_before().to_owned(), change.kind.is_some());
        let PathChange { path, before, after, rewritten, order, author, extra, .. } = change;
        let runs = vec![Run { before, after, rewritten, order, also_seen: Vec::new() }];
        Self { origin, path, runs, sources, author, is_reported, extra }
    }

    pub fn before(&self) -> Option<&Version> {
        self.runs.first()?.before.as_ref()
    }

    pub fn after(&self) -> Option<&Version> {
        self.runs.last()?.after.as_ref()
    }

    /// Returns when the track's first and last versions were seen, each as the `order` of a [`Stamp`](super::Stamp).
    pub fn order(&self) -> (u64, u64) {
        let (first, last) = (self.runs.first(), self.runs.last());
        (first.map_or(0, |run| run.order.0), last.map_or(0, |run| run.order.1))
    }

    pub fn is_dir(&self) -> bool {
        self.before().or(self.after()).is_some_and(|version| version.stat.is_dir())
    }

    /// Returns whether the track is a folder both before and after its changes.
    pub fn is_folder_before_and_after(&self) -> bool {
        [self.before(), self.after()].iter().all(|side| side.is_some_and(|version| version.stat.is_dir()))
    }

    /// Returns whether any run changed the file's content, created the file or deleted it.
    pub fn is_rewritten(&self) -> bool {
        self.runs.iter().any(|run| run.rewritten || run.before.is_none() != run.after.is_none())
    }

    /// Returns the whole track as one change, which then includes the edits that others made between the runs.
    pub fn flattened(&self) -> PathChange {
        let (before, after) = (self.before().cloned(), self.after().cloned());
        let path = if after.is_some() { &self.path } else { &self.origin };
        let mut change = PathChange::between(path.clone(), before, after, self.order());
        change.from = Some(self.origin.clone()).filter(|origin| change.before.is_some() && origin != path);
        change.kind =
            change.from.as_ref().and(Some(ChangeKind::Move)).or(change.kind).filter(|_| self.is_reported);
        PathChange { author: self.author, extra: self.extra.clone(), ..change }
    }

    /// If the track's folder went to the trash in one rename, returns a track for the deletion of each direct entry.
    /// This track then covers only the folder itself.
    pub fn split_trashed_tree(&mut self) -> Vec<Self> {
        let order = self.order();
        let Some(tree) = self.runs.first_mut().and_then(|run| run.before.as_mut()) else { return Vec::new() };
        let track_of = |(name, version): (PathBuf, Version)| Self {
            path: self.path.join(&name),
            author: self.author,
            ..Self::of(
                PathChange::between(self.origin.join(name), Some(version), None, order),
                self.sources.clone(),
            )
        };
        expand_trashed_folder(tree).into_iter().map(track_of).collect()
    }

    /// Appends `later`, a later track of the same file, to this track.
    fn continue_with(&mut self, later: Self) {
        let mut runs = later.runs.into_iter();
        runs.next().into_iter().for_each(|first| push_run(&mut self.runs, first));
        self.runs.extend(runs);
        self.path = later.path;
        self.sources.extend(later.sources);
        self.is_reported |= later.is_reported;
        if later.author == Author::Operation && later.is_reported {
            self.author = Author::Operation;
        }
        if let Some(later) = later.extra {
            let extra = self.extra.get_or_insert_default();
            extra.taken_from = later.taken_from;
            extra.trashed_inode = extra.trashed_inode.take().or(later.trashed_inode);
        }
    }
}

/// Appends `run` to `runs`. It is merged into the last run unless somebody else changed the file in between.
pub fn push_run(runs: &mut Vec<Run>, run: Run) {
    let separate_run = match runs.last_mut() {
        Some(last) => last.try_extend(run),
        None => Some(run),
    };
    runs.extend(separate_run);
}

/// Turns the version of a folder that was trashed with everything in it into the version of the folder alone. Returns
/// the name and the version of each entry, as found in the trash.
fn expand_trashed_folder(tree: &mut Version) -> Vec<(PathBuf, Version)> {
    let Some(place) = tree.trashed().filter(|_| tree.stat.is_dir()).map(Path::to_owned) else {
        return Vec::new();
    };
    let Ok(names) = disk::names_in(&place) else { return Vec::new() };
    tree.xattrs.get_or_insert_with(|| disk::meta::xattrs(&place));
    tree.content = Content::None;
    names
        .into_iter()
        .filter_map(|name| Some((PathBuf::from(&name), Version::in_trash(place.join(name))?)))
        .collect()
}

/// Returns whether two states of a path match: both are absent, or both have the same content, mode and owner. If `one`
/// has no saved content, an identical stat is enough.
fn are_alike(one: Option<&Version>, other: Option<&Version>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| {
        one.stat == other.stat && one.unsaved().is_some() || one.is_like(other)
    })
}

impl Run {
    /// Returns each state in which the run may have left the file.
    pub fn outcomes(&self) -> impl Iterator<Item = Option<&Version>> {
        [&self.after].into_iter().chain(&self.also_seen).map(Option::as_ref)
    }

    /// Merges `next` into this run. If somebody else changed the file between the two, hands `next` back, as it begins
    /// a new run.
    fn try_extend(&mut self, mut next: Self) -> Option<Self> {
        // A change that wrote a file and then moved it is sorted by the time of the move. So `next.before` may be older
        // than `self.before`, which the ctimes show. A ctime of 0 is unknown.
        let is_older = |(next, first): &(&Version, &Version)| {
            next.stat.is_same_inode(&first.stat)
                && (1..first.stat.ctime).contains(&next.stat.ctime)
                && next.hash().is_some()
        };
        let older =
            next.before.as_ref().zip(self.before.as_ref()).filter(is_older).map(|(older, _)| older.clone());
        let overlaps = next.order.0 < self.order.1 || older.is_some();
        self.before = older.or(self.before.take());
        let follows = self.outcomes().any(|left| are_alike(left, next.before.as_ref()));
        if !overlaps && !follows {
            return Some(next);
        }
        let inode = |version: &Option<Version>| version.as_ref().map(|version| version.stat.inode());
        let is_this_runs_inode = |side: &Option<Version>| {
            side.is_some() && [inode(&self.before), inode(&self.after)].contains(&inode(side))
        };
        // `next` is discarded if it changed a different inode that was at this path only briefly, during this run.
        if overlaps
            && next.order.1 < self.order.1
            && next.before.is_some()
            && !follows
            && !is_this_runs_inode(&next.before)
            && !is_this_runs_inode(&next.after)
        {
            return None;
        }
        let is_content_unchanged =
            !self.rewritten && self.after.is_some() && (follows || is_this_runs_inode(&next.before));
        // If this run only moved the file, it did not save the content. `next` may have saved that same content.
        if let Some((first, saved)) = self.before.as_mut().zip(next.before.as_ref())
            && (first.unsaved().is_some() || saved.is_tree())
            && saved.unsaved().is_none()
            && (is_content_unchanged || (overlaps && first.has_content_of(saved)))
        {
            first.content = saved.content.clone();
        }
        // If `next` only moved the file, it did not read the content, which is still what this run left.
        if let Some((left, unread)) = self.after.as_ref().zip(next.after.as_mut())
            && !next.rewritten
            && !overlaps
            && unread.unsaved() == Some(Unsaved::Unread)
        {
            unread.content = left.content.clone();
        }

        // A deletion counts as last even if a write was seen later, because writing to a deleted file through an open
        // descriptor does not bring the file back.
        let deletes_the_file = next.after.is_none() && inode(&next.before) == inode(&self.after);
        // If this run's file was replaced before guard could read it, `next` replaced it, and so came last.
        let was_replaced = self.after.as_ref().and_then(Version::unsaved) == Some(Unsaved::Overwritten);
        let ends_last = next.order.1 >= self.order.1 || !overlaps || deletes_the_file || was_replaced;
        let saved_and_left =
            self.before.as_ref().filter(|old| old.unsaved().is_none()).zip(next.after.as_ref());
        self.rewritten |= next.rewritten
            || (self.after.is_none() && next.after.is_some())
            || (overlaps && saved_and_left.is_some_and(|(saved, left)| !saved.has_content_of(left)));
        let superseded = if ends_last { std::mem::replace(&mut self.after, next.after) } else { next.after };
        if overlaps {
            self.also_seen.push(superseded);
        } else {
            self.also_seen = next.also_seen;
        }
        self.order.1 = self.order.1.max(next.order.1);
        None
    }
}
