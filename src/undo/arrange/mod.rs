//! Turns goals, which say what each file is to become, into an ordered list of steps and the changes that they make.
//!
//! The steps come in three rounds, each with its own module:
//!
//! 1. `in_place` restores the content and metadata of files at the paths that they have now.
//! 2. `take_away` removes what the operations created, and moves away what they moved. It works deepest first, so that
//!    no path has changed by the time that it is used.
//! 3. `put_back` restores what the operations moved or deleted, shallowest first.
//!
//! Folders get their modes and times last.

mod in_place;
mod mtimes;
mod put_back;
mod take_away;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use self::in_place::change_in_place;
use self::mtimes::choose_new_mtimes;
use self::put_back::put_back;
use self::take_away::take_away;
use super::goal::{Goal, Wanted};
use super::pass::PlanningPass;
use super::step::{Action, Steps, UNORDERED, depth};
use super::view::Handle;
use crate::disk::meta::Patch;
use crate::disk::{Inode, Stat};
use crate::store::{Content, PathChange, Trashed, Unsaved, Version};

/// The steps planned so far, and the state that the three rounds share.
struct Arranger<'p, 'a> {
    pass: &'p mut PlanningPass<'a>,
    steps: Steps,
    /// Maps the index of each goal to the index of its change in `steps`, once it has a change.
    change_of: FxHashMap<usize, usize>,
    /// The temporary path of each moved file whose destination is not ready yet, by the index of its goal.
    parked: FxHashMap<usize, PathBuf>,
    /// For each hard-linked inode, a path that has been restored, so that the inode's other paths can be linked to it.
    linked: FxHashMap<Inode, PathBuf>,
    /// The inodes that a step writes to already, so that a file with several hard links is written only once.
    written: FxHashSet<Inode>,
    /// The paths in the trash of the hard-linked files that a planned step already moves out of it.
    taken_from_trash: FxHashSet<PathBuf>,
    /// Folders that the operations made, and that stay because others have put something in them.
    kept_folders: Vec<PathBuf>,
    /// The metadata to set on folders after all other steps, each with the index of its change and the folder's path.
    folder_patches: Vec<(usize, PathBuf, Patch)>,
}

/// A goal's file as it is on the disk before the undo.
struct FoundFile {
    handle: Handle,
    path: PathBuf,
    stat: Stat,
}

/// Turns the goals into steps, and stores the steps in the pass's plan.
pub fn arrange(pass: &mut PlanningPass<'_>, mut goals: Vec<Goal>) {
    choose_new_mtimes(pass, &mut goals);
    goals.sort_by_cached_key(|goal| depth(&goal.destination));
    let (steps, change_of, parked, linked, written, taken_from_trash, kept_folders, folder_patches) =
        Default::default();
    let arranger = Arranger {
        pass,
        steps,
        change_of,
        parked,
        linked,
        written,
        taken_from_trash,
        kept_folders,
        folder_patches,
    };
    pass.plan.steps = arranger.run(goals);
}

impl Arranger<'_, '_> {
    fn run(mut self, mut goals: Vec<Goal>) -> Steps {
        // A write checks that its file is unchanged since the plan, so it must come before a new mtime is set through
        // another hard link.
        let (last, first): (Vec<_>, Vec<_>) = (0..goals.len())
            .partition(|at| goals[*at].shared_inode.is_some() && matches!(goals[*at].want, Wanted::Found));
        for at in first.into_iter().chain(last) {
            change_in_place(&mut self, at, &mut goals[at]);
        }
        take_away(&mut self, &goals);
        // A hard link can only be made once the file that it links to is in place, so hard-linked files come last.
        let mut links = Vec::new();
        for (at, goal) in goals.into_iter().enumerate() {
            match &goal.want {
                Wanted::Saved(old) if old.has_other_names() => links.push((at, goal)),
                _ => put_back(&mut self, at, &goal),
            }
        }
        links.iter().for_each(|(at, goal)| put_back(&mut self, *at, goal));
        for folder in self.kept_folders {
            let is_explained =
                self.pass.filter.holds_skipped(&folder) || self.pass.repository_of(&folder).is_some();
            if !is_explained && !self.pass.skip_if_built(&folder, true) {
                self.pass.plan.report.kept.push(folder);
            }
        }
        self.folder_patches.sort_by_key(|(_, path, _)| Reverse(depth(path)));
        for (change, path, patch) in self.folder_patches {
            self.steps.set_metadata(change, &path, patch);
        }
        self.steps
    }

    /// Returns the goal's file as it is on the disk now, if there is one.
    fn found_file(&self, goal: &Goal) -> Option<FoundFile> {
        let (handle, view) = (goal.found?, &self.pass.view);
        Some(FoundFile { handle, path: view.disk_path(handle)?.to_owned(), stat: view.stat(handle) })
    }

    /// Plans to apply `patch` to `path`. A folder's patch waits until the end, since adding entries would change its
    /// mtime, and its mode may forbid adding them.
    fn set_metadata(&mut self, change: usize, path: &Path, stat: &Stat, patch: Patch) {
        if patch.is_empty() {
            return;
        }
        if stat.is_dir() {
            self.folder_patches.push((change, path.to_owned(), patch));
        } else {
            self.steps.set_metadata(change, path, patch);
        }
    }

    /// Plans to move a file that has no goal of its own to the trash, such as one that is in the way.
    fn remove(&mut self, path: &Path, handle: Handle) {
        let is_quiet = false;
        self.move_to_trash(path, handle, None, is_quiet);
    }

    /// Adds a step that moves `path` to the trash, and returns the index of its change. If `place` is `None`, the
    /// replay chooses the place in the trash.
    fn move_to_trash(
        &mut self,
        path: &Path,
        handle: Handle,
        place: Option<Trashed>,
        is_quiet: bool,
    ) -> usize {
        let stat = self.pass.view.stat(handle);
        let content = Content::Trashed(place.unwrap_or(Trashed::new(PathBuf::new(), stat.mtime)));
        let disk_path = self.pass.view.disk_path(handle).unwrap_or(path).to_owned();
        let change = PathChange::between(disk_path, Some(Version::new(stat, content, None)), None, UNORDERED);
        let change = self.steps.add_change(change, is_quiet);
        self.steps.add_step(change, path, Action::Trash);
        self.pass.view.put(path, None);
        change
    }
}

/// Returns the content's place in the trash, if it is in the trash.
fn source_path(source: &Content) -> Option<&Path> {
    if let Content::Trashed(trashed) = source { Some(&trashed.place) } else { None }
}

/// Returns the content that the rollback's journal records for a file restored from `source`. The journal must not name
/// a place in the trash, since that place belongs to the operation that filled it.
fn content_from(source: &Content, stat: &Stat) -> Content {
    match source_path(source) {
        None => source.clone(),
        Some(_) if stat.is_dir() => Content::NotSaved(Unsaved::Unlisted),
        Some(place) => Version::unread(place, *stat).content.clone(),
    }
}
