//! The state that all stages of one planning pass share.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::compare::Comparer;
use super::conflict::{Conflict, ConflictKind};
use super::filter::{PathFilter, SkipReason};
use super::later::LaterHistory;
use super::net_changes::Values;
use super::plan::{NotUndone, Plan};
use super::request::Request;
use super::view::View;
use crate::disk::change::Size;
use crate::disk::places::Places;
use crate::disk::value::Value;
use crate::store::tracks::{FolderMoves, Track};
use crate::store::{Operation, Store};

/// One attempt at a plan, which each stage of the planner works on in turn. It holds a view of the disk as the plan so
/// far would leave it, and collects the conflicts. A pass changes no file.
///
/// A stage that finds a path to leave out does not revise what it has planned. It calls [`Self::skip`], and the planner
/// starts a new pass without that path.
pub struct PlanningPass<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    /// The operations that are being undone.
    pub operations: &'a [Operation],
    pub later: &'a LaterHistory<'a>,
    pub request: &'a Request,
    pub filter: PathFilter<'a>,
    pub values: Values,
    pub view: View,
    pub plan: Plan,
    /// The folder moves that this pass undoes.
    pub moves: FolderMoves,
    /// The git folders in which something is undone.
    pub git_folders: Vec<PathBuf>,
    /// The total size of each folder that is removed or restored in one rename, by the path that the plan shows for it.
    pub sizes: FxHashMap<PathBuf, Size>,
    /// The index in `operations` of the operation to name in a conflict.
    pub current: usize,
    /// The paths that this pass has found must be left out.
    pub skips: Vec<Skip>,
}

/// A path that the next pass is to leave alone.
pub struct Skip {
    pub path: PathBuf,
    pub why: SkipReason,
    /// What to tell the user about the path, beyond its name.
    pub remark: Option<String>,
}

impl<'a> PlanningPass<'a> {
    pub fn new(later: &'a LaterHistory<'a>, places: &'a Places, request: &'a Request) -> Self {
        let (view, plan, moves, git_folders, sizes, skips) = Default::default();
        let (store, operations) = (later.store, later.undone);
        let (filter, values) = (PathFilter::new(&request.only), Values::new(places));
        Self {
            store,
            places,
            operations,
            later,
            request,
            filter,
            values,
            view,
            plan,
            moves,
            git_folders,
            sizes,
            current: 0,
            skips,
        }
    }

    pub fn comparer(&self) -> Comparer<'_> {
        Comparer { store: self.store, later: self.later, view: &self.view }
    }

    /// Returns the innermost of `git_folders` that is or contains `path`.
    pub fn repository_of(&self, path: &Path) -> Option<&PathBuf> {
        let around = self.git_folders.iter().filter(|folder| path.starts_with(folder));
        around.max_by_key(|folder| folder.as_os_str().len())
    }

    /// Asks the next pass to leave `path` alone. It has no effect on this pass.
    pub fn skip(&mut self, path: &Path, why: SkipReason, remark: Option<String>) {
        self.skips.push(Skip { path: path.to_owned(), why, remark });
    }

    /// Attributes the conflicts recorded from now on to the last operation that changed the track's file.
    pub fn set_current(&mut self, track: &Track) {
        self.current = track.sources.last().map_or(0, |(index, _)| *index);
    }

    /// Returns the operations that changed the track's file, oldest first.
    pub fn operations_of<'t>(&self, track: &'t Track) -> impl Iterator<Item = &'a Operation> + use<'a, 't> {
        let operations = self.operations;
        track.sources.iter().filter_map(|(index, _)| operations.get(*index))
    }

    fn value_of(&self, path: &Path, is_dir: bool) -> Value {
        self.values.of(path, is_dir, self.operations.get(self.current))
    }

    /// Returns the folder of build output, such as `target`, that is or contains `path`.
    fn build_folder(&self, path: &Path, is_dir: bool) -> Option<PathBuf> {
        if let Value::BuildOutput(folder) = self.value_of(path, is_dir) { Some(folder) } else { None }
    }

    /// Returns whether the file at `path` is build output.
    pub fn is_built_file(&self, path: &Path) -> bool {
        self.build_folder(path, false).is_some()
    }

    /// Returns whether the folder at `path` is build output.
    pub fn is_built_folder(&self, path: &Path) -> bool {
        self.build_folder(path, true).is_some()
    }

    /// Records a conflict at `path`. If the path is build output or a cache, or if `--skip-conflicts` was given, this
    /// also asks the next pass to leave it out.
    pub fn conflict(&mut self, path: &Path, why: ConflictKind) {
        let repository = self.repository_of(path).cloned();
        let is_dir = self.view.stat_at(path).is_none_or(|stat| stat.is_dir());
        // A conflict in build output or a shared cache does not stop an undo. The path is skipped instead.
        let is_cache = !self.insists_on(path) && matches!(self.value_of(path, false), Value::SharedCache(_));
        if !self.skip_if_built(path, is_dir) && (self.request.skip_conflicts || is_cache) {
            match &repository {
                Some(repository) => self.skip(repository, SkipReason::Git, None),
                None => self.skip(path, SkipReason::Excluded, None),
            }
        }
        if why.is_loss() {
            self.plan.report.lost.push(path.to_owned());
        }
        let id = self.operations.get(self.current).map(|it| it.origin().clone()).unwrap_or_default();
        self.plan.conflicts.push(Conflict {
            id,
            path: path.into(),
            why,
            merges: false,
            repository,
            description: None,
        });
    }

    /// Returns whether `--force` or `--path` asks to restore `path` even if it is build output or a cache.
    fn insists_on(&self, path: &Path) -> bool {
        self.request.force || self.filter.names(path)
    }

    /// If `path` is build output, skips its whole build folder, since half a build is of no use. Returns whether the
    /// folder was skipped.
    pub fn skip_if_built(&mut self, path: &Path, is_dir: bool) -> bool {
        if self.insists_on(path) || self.filter.skipped(path).is_some() {
            return false;
        }
        let Some(folder) = self.build_folder(path, is_dir) else { return false };
        self.skip(&folder, SkipReason::StaleBuild, None);
        true
    }

    /// Reports that a track is not undone, because its file is at or under the skipped path `top`.
    pub fn report_skipped(&mut self, track: &Track, top: &Path, why: SkipReason) {
        let report = &mut self.plan.report;
        let paths = if why == SkipReason::StaleBuild { &mut report.stale } else { &mut report.skipped };
        if track.is_reported && paths.last().is_none_or(|last| last != top) {
            paths.push(top.to_owned());
        }
        self.record_not_undone(track, track.is_reported && why != SkipReason::StaleBuild);
    }

    /// Records that the track's changes are not undone. With `makes_partial`, their operations then count as only
    /// partly undone.
    pub fn record_not_undone(&mut self, track: &Track, makes_partial: bool) {
        self.plan.not_undone.extend(track.sources.iter().map(|&source| NotUndone { source, makes_partial }));
    }
}
