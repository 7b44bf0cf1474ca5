//! Groups the changes in one git folder, and holds the helpers that the rules for refs, reflogs and the index share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::ask::Git;
use super::layout::{self, FileKind, kind_of};
use crate::disk::git_index::MAX_GIT_FILE_BYTES;
use crate::store::Version;
use crate::store::tracks::FolderMoves;
use crate::text::escape::escape;
use crate::undo::conflict::ConflictKind;
use crate::undo::filter::SkipReason;
use crate::undo::goal::{IfChanged, LocatedTrack};
use crate::undo::pass::PlanningPass;

/// One git folder, and the changes to undo inside it. A file's "name" here is its path relative to the folder, such as
/// `refs/heads/main`.
pub struct Repository {
    pub folder: PathBuf,
    pub located_tracks: Vec<LocatedTrack>,
    /// Maps the name that each changed file had before the operations to its index in `located_tracks`.
    pub old: BTreeMap<PathBuf, usize>,
    /// Maps the name that each changed file had after the operations to its index in `located_tracks`.
    pub new: BTreeMap<PathBuf, usize>,
    /// For each of `located_tracks`, the file's name after the operations, or its old name if they deleted it.
    pub names: Vec<PathBuf>,
    /// Whether the operations created the repository.
    pub is_created: bool,
    /// Whether the operations replaced or deleted the repository.
    pub is_replaced: bool,
    /// The names of the changed files that the undo leaves as they are.
    pub untouched: FxHashSet<PathBuf>,
    /// Whether refs are restored by value, because putting their old files back would not give the old values.
    pub rewrites_refs: bool,
}

/// Whether `--force` can get past a conflict and leave the repository sound, with all the user's work in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Force {
    Overrides,
    CannotOverride,
}

impl Repository {
    pub fn new(folder: PathBuf, located_tracks: Vec<LocatedTrack>, moves: &FolderMoves) -> Self {
        let (mut old, mut new, mut names) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (at, LocatedTrack { track, .. }) in located_tracks.iter().enumerate() {
            let inside = |path: &Path| path.strip_prefix(&folder).ok().map(Path::to_owned);
            let from = track.before().and_then(|_| inside(&moves.new_place_of(&track.origin)?));
            let to = track.after().and_then(|_| inside(&track.path));
            names.push(to.clone().or(from.clone()).unwrap_or_default());
            // A ref's file may take the place of a folder, such as the one that a deleted ref `a/b` left at `a`.
            let is_file = |side: Option<&Version>| side.is_some_and(|version| !version.stat.is_dir());
            old.extend(from.filter(|_| is_file(track.before())).map(|name| (name, at)));
            new.extend(to.filter(|_| is_file(track.after())).map(|name| (name, at)));
        }
        let track_of = |name: &str| {
            located_tracks
                .iter()
                .zip(&names)
                .find(|(_, own)| *own == Path::new(name))
                .map(|(located, _)| &located.track)
        };
        let is_created = ["objects", "HEAD"]
            .iter()
            .all(|name| track_of(name).is_some_and(|track| track.before().is_none()));
        let is_replaced = track_of("objects").is_some_and(|track| track.is_rewritten());
        Self {
            folder,
            located_tracks,
            old,
            new,
            names,
            is_created,
            is_replaced,
            untouched: FxHashSet::default(),
            rewrites_refs: false,
        }
    }

    /// Returns the track of the changed file that was called `name` before the operations.
    pub fn track_before(&self, name: &Path) -> Option<&LocatedTrack> {
        self.old.get(name).map(|at| &self.located_tracks[*at])
    }

    /// Returns the track of the changed file that was called `name` after the operations.
    pub fn track_after(&self, name: &Path) -> Option<&LocatedTrack> {
        self.new.get(name).map(|at| &self.located_tracks[*at])
    }

    pub fn has_changed(&self, name: &Path) -> bool {
        self.old.contains_key(name) || self.new.contains_key(name)
    }

    /// Returns the names of the files of this kind that the operations changed, each once.
    pub fn changed(&self, kind: FileKind) -> Vec<PathBuf> {
        let made = self.new.keys().filter(|name| !self.old.contains_key(*name));
        self.old.keys().chain(made).filter(|name| kind_of(name) == kind).cloned().collect()
    }

    /// Returns the tracks that are to be undone as plain files, with `if_changed` set by the kind of each file.
    pub fn into_located_tracks(self) -> impl Iterator<Item = LocatedTrack> {
        let Self {
            folder,
            located_tracks,
            old,
            names,
            is_created,
            is_replaced,
            untouched,
            rewrites_refs,
            ..
        } = self;
        located_tracks.into_iter().zip(names).filter_map(move |(mut located, name)| {
            let (kind, track) = (kind_of(&name), &located.track);
            let is_new = track.before().is_none()
                || (located.is_moved && !old.contains_key(&name) && !track.origin.starts_with(&folder));
            let removes_contents = track.is_dir()
                && track.before().is_none()
                && (is_created || layout::is_work_tree_folder(&name));
            located.if_changed = match kind {
                _ if untouched.contains(&name) => return None,
                _ if track.after().is_some_and(Version::is_tree) && kind != FileKind::Object => {
                    IfChanged::Conflict
                }
                _ if removes_contents => IfChanged::UndoAnyway,
                FileKind::Other | FileKind::Reftable => located.if_changed,
                _ if is_created => IfChanged::UndoAnyway,
                FileKind::Object if is_new && !is_replaced => return None,
                FileKind::Ref | FileKind::PackedRefs if rewrites_refs => return None,
                FileKind::Object | FileKind::Reflog | FileKind::Scratch => IfChanged::KeepFile,
                FileKind::Index if track.is_reported => IfChanged::UndoAnyway,
                FileKind::Ref | FileKind::PackedRefs | FileKind::Index => located.if_changed,
            };
            Some(located)
        })
    }
}

/// Returns the content of the track's file before the operations, or `None` if that is not known.
pub fn bytes_before(pass: &PlanningPass<'_>, located: &LocatedTrack) -> Option<Vec<u8>> {
    let saved = located.track.before()?.read(pass.store, MAX_GIT_FILE_BYTES);
    saved.or_else(|| (!located.track.is_rewritten()).then(|| bytes_after(pass, located))?)
}

/// Returns the content of the track's file after the operations, or `None` if that is not known.
pub fn bytes_after(pass: &PlanningPass<'_>, located: &LocatedTrack) -> Option<Vec<u8>> {
    match located.found.filter(|_| pass.comparer().is_as_left(located)) {
        Some(found) => pass.view.read(found, MAX_GIT_FILE_BYTES),
        None => pass.comparer().bytes_left(located.track.after()?, &located.track.path),
    }
}

/// Returns whether any operation being undone is a rollback or a redo. In that case guard wrote the files, and not git.
pub fn undoes_rollback(pass: &PlanningPass<'_>) -> bool {
    pass.operations.iter().any(|operation| operation.begin.reverts.is_some())
}

/// Puts the name of the repository before `description`, unless it is the workspace's own repository.
pub fn with_repository_name(pass: &PlanningPass<'_>, folder: &Path, description: String) -> String {
    let places = pass.places;
    if folder.parent() == Some(&places.workspace) {
        return description;
    }
    if let Some(name) = layout::submodule_of(folder) {
        return format!("in the submodule {}, {description}", escape(name));
    }
    let top = if folder.ends_with(".git") { folder.parent().unwrap_or(folder) } else { folder };
    format!("in {}, {description}", places.show(top))
}

/// Records a conflict at the file `name` in the git folder. If `--force` was given but cannot override the conflict,
/// the next pass leaves the whole git folder out.
pub fn git_conflict(
    pass: &mut PlanningPass<'_>,
    folder: &Path,
    name: &Path,
    description: String,
    force: Force,
) {
    let description = with_repository_name(pass, folder, description);
    if force == Force::CannotOverride && pass.request.force {
        let remark = format!("{description}; so git is left as it is, even with --force");
        pass.skip(folder, SkipReason::Git, Some(remark));
    }
    pass.conflict(&folder.join(name), ConflictKind::Git);
    if let Some(conflict) = pass.plan.conflicts.last_mut() {
        conflict.description = Some(description);
    }
}

/// Returns a runner of git commands for the git folder `folder`, or `None` if that folder is not on the disk.
pub fn git_in(pass: &mut PlanningPass<'_>, folder: &Path) -> Option<Git> {
    let handle = pass.view.find(folder)?;
    Some(Git::new(pass.view.disk_path(handle)?))
}

/// Returns whether the repository will have the objects `ids` after the undo, and all that they refer to. Returns true
/// if git cannot say.
pub fn will_have_objects(pass: &mut PlanningPass<'_>, repository: &Repository, ids: &[String]) -> bool {
    if ids.is_empty() || repository.is_created {
        return true;
    }
    let objects = || {
        repository
            .located_tracks
            .iter()
            .zip(&repository.names)
            .filter_map(|(located, name)| Some((located, name.strip_prefix("objects").ok()?)))
    };
    // If the undo repairs damaged objects, git's answer about the present objects means nothing.
    let repairs_objects = objects().any(|(located, name)| {
        let is_object = !name.starts_with("info") && !name.ends_with("multi-pack-index");
        is_object
            && !located.track.is_dir()
            && located.track.before().zip(located.track.after()).is_some_and(|(old, new)| {
                old.stat.size != new.stat.size
                    || old.hash().zip(new.hash()).is_some_and(|(old, new)| old != new)
            })
    });
    let gone = objects().filter(|(located, _)| located.track.after().is_none());
    let returning: Vec<_> =
        gone.filter_map(|(located, name)| Some((name.to_owned(), located.track.before()?.clone()))).collect();
    repairs_objects
        || git_in(pass, &repository.folder)
            .and_then(|git| git.has_all(ids, &returning, pass.store))
            .unwrap_or(true)
}

/// Returns whether the file `name` is as the operations left it. If they left no file there, it must still be absent.
pub fn is_file_as_left(pass: &mut PlanningPass<'_>, repository: &Repository, name: &Path) -> bool {
    match repository.track_after(name) {
        Some(located) => pass.comparer().is_as_left(located),
        None => pass.view.find(&repository.folder.join(name)).is_none(),
    }
}
