//! Turns an operation's effects into steps.
//!
//! Files get their content back where they stand. Then what the operation made or moved is taken away,
//! deepest first, so that each path is still the one it left. Then what it moved or deleted is put back,
//! shallowest first. Folders get their modes and times last.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::caches::Worth;
use super::conflict::{self, Conflict, Why};
use super::earlier::Earlier;
use super::git;
use super::passes::{Leave, Subject};
use super::plan::{Part, Plan};
use super::reach::{Left, Reach};
use super::request::Request;
use super::step::{Action, Step, expect};
use super::tangles::Roles;
use super::triage::{IfChanged, Item, unsettled_folders};
use super::view::{Handle, Source, View};
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::meta::Patch;
use crate::disk::places::Places;
use crate::disk::{Stat, Time};
use crate::store::{Content, Effect, Fault, Ledger, NodeId, Operation, Store};
use crate::text::bytes_json::Bytes;

/// What lasts from one operation of a plan to the next.
pub struct Shared<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub request: &'a Request,
    pub reach: Reach<'a>,
    pub plan: Plan,
    pub view: View,
    pub leave: Vec<Leave>,
    /// Files of which some hunks are undone, so that the rest has to be merged.
    pub resumed: FxHashSet<PathBuf>,
    pub repositories: git::Repositories,
    /// For each tangled path, whether only the plan's operations have changed it.
    pub untangled: FxHashMap<PathBuf, bool>,
    /// Old times that could not be given back yet, since the folder has a later change.
    folder_times: FxHashMap<Handle, Time>,
    /// Folders that are made only for what has to pass through them, outermost first.
    scaffolds: Vec<PathBuf>,
}

/// Plans for one operation.
pub struct Planner<'a, 's> {
    pub(super) shared: &'a mut Shared<'s>,
    pub(super) operation: &'a Operation,
    ledger: &'a Ledger,
    pub(super) earlier: &'a Earlier,
    pub(super) sound_copies: &'a FxHashSet<NodeId>,
    pub(super) worth: &'a Worth<'a>,
    pub(super) roles: &'a Roles<'a>,
    /// Paths where what is in the way is the doing of another operation of the plan.
    pub(super) overrides: FxHashSet<PathBuf>,
    /// Nothing of it is left to be rolled back later.
    pub(super) complete: bool,
    pub(super) left_alone: FxHashSet<PathBuf>,
    /// Inodes that are back, for their other names to link to.
    pub(super) restored: FxHashMap<NodeId, (PathBuf, Handle)>,
    /// Nodes whose content and metadata are back, each with the inode that got them.
    pub(super) mended: FxHashSet<(NodeId, usize)>,
    pub(super) git: git::Pending,
    steps: Vec<Step>,
    pub(super) folder_patches: Vec<(PathBuf, Patch)>,
    /// Folders that the operation made, and that stay because others have put something in them.
    pub(super) kept_folders: FxHashSet<PathBuf>,
    /// What the folders that come or go in one rename hold.
    sizes: FxHashMap<Handle, Size>,
    pub(super) quiet: bool,
}

impl<'a> Shared<'a> {
    pub fn new(store: &'a Store, places: &'a Places, request: &'a Request, reach: Reach<'a>) -> Self {
        Self {
            store,
            places,
            request,
            reach,
            plan: Plan::default(),
            view: View::new(),
            leave: Vec::new(),
            resumed: FxHashSet::default(),
            repositories: git::Repositories::default(),
            untangled: FxHashMap::default(),
            folder_times: FxHashMap::default(),
            scaffolds: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        Subject { operation, ledger, earlier, sound_copies }: &Subject,
        roles: &Roles<'_>,
        worth: &Worth<'_>,
    ) {
        let mut planner = Planner {
            shared: self,
            operation,
            ledger,
            earlier,
            sound_copies,
            worth,
            roles,
            overrides: FxHashSet::default(),
            complete: true,
            left_alone: FxHashSet::default(),
            restored: FxHashMap::default(),
            mended: FxHashSet::default(),
            git: git::Pending::default(),
            steps: Vec::new(),
            folder_patches: Vec::new(),
            kept_folders: FxHashSet::default(),
            sizes: FxHashMap::default(),
            quiet: false,
        };
        let mut items = planner.triage(ledger.effects());
        planner.rewrite_files(&mut items);
        let parked = planner.take_away(&mut items);
        planner.put_back(&mut items, parked);
        planner.check_moves(&items);
        planner.finish_tangles();
        planner.finish_git();
        planner.remove_scaffolds();
        planner.finish_folders(&items);
        let Planner { steps, complete, .. } = planner;
        self.plan.parts.push(Part { target: operation.id.clone(), steps, complete });
    }
}

pub(super) fn depth(path: &Option<PathBuf>) -> usize {
    path.as_ref()
        .map_or(0, |path| path.as_os_str().as_encoded_bytes().iter().filter(|byte| **byte == b'/').count())
}

impl Planner<'_, '_> {
    /// Notes a conflict, and what the next pass is to leave alone because of it.
    pub(super) fn conflict(&mut self, path: &Path, why: Why) {
        let request = self.shared.request;
        let repository = self.git.repository_of(path);
        let is_dir = self.shared.view.stat_at(path).is_none_or(|stat| stat.is_dir());
        // Build output and caches never block.
        let is_cache = !self.insists_on(path) && self.worth.is_in_cache(path);
        if !self.leave_if_built(path, is_dir) && (request.skip_conflicts || is_cache) {
            match &repository {
                Some(repository) => self.leave(repository, Left::Git, None),
                None => self.leave(path, Left::Skipped, None),
            }
        }
        if why.is_loss() {
            self.shared.plan.lost.push(path.to_owned());
        }
        let id = self.operation.origin().clone();
        let account = repository.as_ref().and_then(|folder| self.account_of_file(folder, path, why));
        let conflict = Conflict { id, path: path.into(), why, merges: false, repository, account };
        self.shared.plan.conflicts.push(conflict);
    }

    /// `--force` and `--path` ask even for build output and caches as they were.
    fn insists_on(&self, path: &Path) -> bool {
        self.shared.request.force || self.shared.reach.names(path)
    }

    /// Leaves all of the build folder that `path` lies in, if any, since half a build is of no use.
    pub(super) fn leave_if_built(&mut self, path: &Path, is_dir: bool) -> bool {
        if self.insists_on(path) || self.shared.reach.left(path).is_some() {
            return false;
        }
        let Some(folder) = self.worth.build_folder(path, is_dir) else { return false };
        self.leave(&folder, Left::Stale, None);
        true
    }

    pub(super) fn leave(&mut self, path: &Path, why: Left, remark: Option<String>) {
        self.shared.leave.push(Leave { path: path.to_owned(), why, remark });
    }

    /// Reports that something of this operation's at or under `top` stays.
    pub(super) fn note_left(&mut self, top: &Path, why: Left) {
        let plan = &mut self.shared.plan;
        let paths = if why == Left::Stale { &mut plan.stale } else { &mut plan.skipped };
        if paths.last().is_none_or(|last| last != top) {
            paths.push(top.to_owned());
        }
        self.complete &= why == Left::Stale;
    }

    pub(super) fn step(&mut self, path: &Path, action: Action) {
        self.steps.push(Step { path: path.into(), action });
    }

    pub(super) fn has_step_for(&self, path: &Path) -> bool {
        self.steps.iter().any(|step| step.path == path)
    }

    fn size_of(&self, handle: Handle) -> Option<Size> {
        let stat = self.shared.view.stat(handle);
        if stat.is_dir() {
            self.sizes.get(&handle).copied()
        } else {
            Some(Size { files: 1, bytes: stat.size, partial: false })
        }
    }

    /// Notes that `folder` comes or goes with these in it.
    pub(super) fn count(&mut self, folder: Handle, inside: impl Iterator<Item = Handle>) {
        let mut total = Size::default();
        for size in inside.filter_map(|handle| self.size_of(handle)) {
            total.files += size.files;
            total.bytes += size.bytes;
        }
        if total.files > 0 {
            self.sizes.insert(folder, total);
        }
    }

    pub(super) fn report(&mut self, kind: ChangeKind, path: &Path, from: Option<&Path>, handle: Handle) {
        let stat = self.shared.view.stat(handle);
        let size = self.size_of(handle);
        let change =
            Change { from: from.map(Into::into), is_dir: stat.is_dir(), size, ..Change::new(kind, path) };
        if !self.quiet {
            self.shared.plan.changes.push(change);
        }
    }

    pub(super) fn set_meta(&mut self, path: &Path, handle: Handle, patch: Patch) {
        self.shared.view.change(handle, &patch);
        self.step(path, Action::SetMeta(patch));
    }

    pub(super) fn remove(&mut self, path: &Path, handle: Handle) {
        self.shared.view.put(path, None);
        self.step(path, Action::Remove(expect(&self.shared.view.stat(handle))));
        self.report(ChangeKind::Delete, path, None, handle);
    }

    pub(super) fn place(&mut self, path: &Path, handle: Handle, action: Action) {
        self.shared.view.put(path, Some(handle));
        self.step(path, action);
        self.report(ChangeKind::Create, path, None, handle);
    }

    /// Removes a tree that arrived whole, but for the paths in it that are to stay.
    fn remove_around(&mut self, path: &Path, handle: Handle) {
        if let Some((top, why)) = self.shared.reach.left(path) {
            return self.note_left(top, why);
        }
        if !self.shared.reach.holds_left(path) || !self.shared.view.stat(handle).is_dir() {
            return self.remove(path, handle);
        }
        for name in self.shared.view.names(handle) {
            if let Some(child) = self.shared.view.child(handle, &name) {
                self.remove_around(&path.join(name), child);
            }
        }
        if self.shared.view.names(handle).is_empty() {
            self.remove(path, handle);
        }
    }

    /// Sees to it that `path` is free, and has a parent.
    pub(super) fn make_room(&mut self, path: &Path) {
        self.make_parent(path);
        let Some(obstacle) = self.shared.view.find(path) else { return };
        if !self.overrides.contains(path) || self.shared.view.stat(obstacle).is_dir() {
            self.conflict(path, Why::Created);
        }
        if self.shared.reach.holds_left(path) && self.shared.request.force {
            self.leave(path, Left::Skipped, None);
        }
        self.remove(path, obstacle);
    }

    /// The same, but that a file in the way is no conflict if it `is_alike` what comes back.
    pub(super) fn make_room_unless(&mut self, path: &Path, is_alike: impl Fn(&View, Handle) -> bool) {
        if let Some(twin) = self.shared.view.find(path).filter(|found| is_alike(&self.shared.view, *found)) {
            self.remove(path, twin);
        }
        self.make_room(path);
    }

    fn make_parent(&mut self, path: &Path) {
        let missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|up| !self.shared.view.has_folder(up)).collect();
        let Some(top) = missing.last() else { return };
        // Somebody else had put the file into a folder that the operation made and removed.
        let was_passing = self.ledger.passing_folders().iter().any(|folder| folder == top);
        if was_passing {
            self.shared.scaffolds.extend(missing.iter().rev().map(|folder| folder.to_path_buf()));
        }
        // git removes its own empty folders.
        let is_missed =
            !was_passing && !self.shared.reach.is_limited() && self.git.repository_of(top).is_none();
        if is_missed || self.shared.view.find(top).is_some() {
            self.conflict(top, Why::Removed);
        }
        for folder in missing.into_iter().rev() {
            if let Some(obstacle) = self.shared.view.find(folder) {
                self.remove(folder, obstacle);
            }
            if let Some(like) = folder.parent().and_then(|parent| self.shared.view.stat_at(parent)) {
                let handle = self.shared.view.invent(like);
                self.place(folder, handle, Action::Mkdir);
            }
        }
    }

    fn remove_scaffolds(&mut self) {
        for folder in self.shared.scaffolds.clone().iter().rev() {
            let view = &mut self.shared.view;
            let is_spent = |view: &View, found| view.origin(found).is_none() && view.names(found).is_empty();
            if let Some(found) =
                view.find(folder).filter(|found| view.stat(*found).is_dir() && is_spent(view, *found))
            {
                self.remove(folder, found);
                self.shared.scaffolds.retain(|other| other != folder);
            }
        }
    }

    /// Makes it anew from what the journal and the copy hold.
    pub(super) fn rebuild(&mut self, path: &Path, effect: &Effect<'_>, was: &Stat) -> Handle {
        let source = match effect.content() {
            Some(Content::Target(target)) => Some(target.clone()),
            _ => effect.copy(),
        };
        let handle = self.shared.view.invent(*was);
        self.shared.view.fill(handle, effect.copy().map(Source::File), was.size);
        self.place(path, handle, Action::Create(Box::new(*was), source.map(|source| Bytes(source.into()))));
        match was.is_dir() {
            true => self.folder_patches.push((path.into(), effect.old_meta())),
            false => self.set_meta(path, handle, effect.old_meta()),
        }
        handle
    }

    /// False if its start was not saved, and is no longer as it was.
    pub(super) fn rewrite(&mut self, path: &Path, handle: Handle, effect: &Effect<'_>, was: &Stat) -> bool {
        if let Some((length, ends)) = effect.needed_prefix()
            && !conflict::has_prefix(&self.shared.view, handle, length, ends)
        {
            self.cannot_restore(path, Fault::Missing);
            return false;
        }
        let expected = expect(&self.shared.view.stat(handle));
        if let Some((tail, start)) = effect.tail() {
            self.step(path, Action::Extend { tail, start, expected });
            self.shared.view.fill(handle, Some(Source::Extended), was.size);
        } else {
            let copy = effect.copy().map(|copy| Bytes(copy.into()));
            self.step(path, Action::Rewrite { copy, was: Box::new(*was), expected });
            self.shared.view.fill(handle, effect.copy().map(Source::File), was.size);
        }
        self.set_meta(path, handle, effect.old_meta());
        true
    }

    fn rewrite_files(&mut self, items: &mut [Item<'_>]) {
        for item in items.iter_mut().filter(|item| !item.effect.is_dir() && item.effect.is_altered()) {
            let (effect, Some(path), Some(was)) = (&item.effect, &item.to, item.effect.was()) else {
                continue;
            };
            let same_type =
                item.found.filter(|found| self.shared.view.stat(*found).file_type() == was.file_type());
            match same_type {
                Some(found) if !self.mended.insert((effect.node, self.shared.view.inode(found))) => {}
                Some(found) if effect.is_rewritten() => {
                    let is_back = self.rewrite(path, found, effect, was);
                    if is_back {
                        self.report(ChangeKind::Modify, path, None, found);
                    }
                }
                Some(found) if !effect.patch().is_empty() => {
                    self.set_meta(path, found, effect.patch());
                    self.report(ChangeKind::Metadata, path, None, found);
                }
                None if effect.is_rewritten() && effect.copy().is_some() => {
                    self.make_room(path);
                    item.found = Some(self.rebuild(path, effect, was));
                }
                _ => {}
            }
        }
    }

    /// Returns where each moved node waits whose old place is not ready for it, by its old path.
    fn take_away(&mut self, items: &mut [Item<'_>]) -> FxHashMap<PathBuf, PathBuf> {
        let unsettled = unsettled_folders(items);
        let is_settled =
            |folder: &Path| unsettled.is_empty() || !folder.ancestors().any(|up| unsettled.contains(up));
        let made_folders = items.iter().filter(|item| item.from.is_none() && item.effect.is_dir());
        // What is to go from each made folder. If that proves to be everything, it goes in one rename.
        let mut doomed: FxHashMap<PathBuf, Vec<(PathBuf, Handle)>> =
            made_folders.filter_map(|item| Some((item.to.clone()?, Vec::new()))).collect();
        let mut parked = FxHashMap::default();
        items.sort_by_cached_key(|item| Reverse(depth(&item.to)));
        for item in items.iter().filter(|item| !item.effect.stayed()) {
            let (Some(path), Some(found)) = (&item.to, item.found) else { continue };
            self.quiet = item.effect.is_incidental();
            if let Some(home) = &item.from {
                let ready = home.parent().is_some_and(|up| is_settled(up) && self.shared.view.has_folder(up));
                let mut place = home.clone();
                if !ready || self.shared.view.find(home).is_some() {
                    let shelter =
                        path.ancestors().skip(1).find(|up| is_settled(up)).unwrap_or(Path::new("/"));
                    place = shelter.join(format!(".guard-{}-{}", self.operation.id, parked.len()));
                    parked.insert(home.clone(), place.clone());
                }
                self.shared.view.put(path, None);
                self.shared.view.put(&place, Some(found));
                self.step(&place, Action::MoveFrom(path.clone()));
                self.report(ChangeKind::Move, home, Some(path), found);
                continue;
            }
            let goes_whole = item.effect.is_grafted() || item.if_changed == IfChanged::Prevail;
            let inside = doomed.remove(path).unwrap_or_default();
            if item.effect.is_dir()
                && self.shared.view.stat(found).is_dir()
                && (!goes_whole || self.shared.reach.holds_left(path))
                && !self.shared.view.names(found).is_empty()
            {
                inside.into_iter().for_each(|(path, handle)| self.remove(&path, handle));
                if goes_whole {
                    self.remove_around(path, found);
                } else {
                    self.kept_folders.insert(path.clone());
                }
                continue;
            }
            self.count(found, inside.into_iter().map(|(_, handle)| handle));
            // A redo must find each ref and reflog in the journal, to apply git's rules to it.
            let goes_singly = !goes_whole && self.git.repository_of(path).is_some();
            match path.parent().and_then(|parent| doomed.get_mut(parent)) {
                Some(siblings) if !goes_singly => {
                    siblings.push((path.clone(), found));
                    self.shared.view.put(path, None);
                }
                _ => self.remove(path, found),
            }
        }
        self.quiet = false;
        parked
    }

    fn finish_folders(&mut self, items: &[Item<'_>]) {
        for item in items.iter().filter(|item| item.effect.is_dir() && !item.effect.is_gone()) {
            let (effect, Some(found)) = (&item.effect, item.found) else { continue };
            let Some(path) = item.ends().find(|path| self.shared.view.find(path) == Some(found)) else {
                continue;
            };
            let mut patch = effect.patch();
            // If others have changed the folder since, its time must go on saying so.
            let now = self.shared.view.stat(found).mtime;
            let undisturbed =
                effect.now().is_some_and(|left| left.stat.mtime == now) || patch.mtime == Some(now);
            patch.mtime = match self.shared.view.planned_mtime(found) {
                _ if undisturbed => patch.mtime.or(Some(now)),
                Some(planned) => effect.was().map(|was| was.mtime.min(planned)).or(patch.mtime),
                None => None,
            };
            // The later change may prove to be the work of an operation that overlapped this one.
            let owed = self.shared.folder_times.remove(&found);
            match patch.mtime {
                Some(time) => patch.mtime = Some(owed.map_or(time, |owed| owed.min(time))),
                None => {
                    let earliest = owed.into_iter().chain(effect.was().map(|was| was.mtime)).min();
                    self.shared.folder_times.extend(earliest.map(|time| (found, time)));
                }
            }
            if effect.stayed() && !effect.is_incidental() {
                self.report(ChangeKind::Metadata, path, None, found);
            }
            if !patch.is_empty() {
                self.folder_patches.push((path.clone(), patch));
            }
        }
        let mut patches = std::mem::take(&mut self.folder_patches);
        patches.sort_by_key(|(path, _)| Reverse(path.as_os_str().len()));
        for (path, patch) in patches {
            if let Some(handle) = self.shared.view.find(&path) {
                self.set_meta(&path, handle, patch);
            }
        }
    }
}
