//! The steps that put back what an operation moved or deleted.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::{self, Why};
use super::planner::{Planner, depth};
use super::step::Action;
use super::triage::Item;
use super::view::{Handle, View};
use crate::disk::Stat;
use crate::disk::meta::{self, Patch};

impl Planner<'_, '_> {
    pub(super) fn put_back(&mut self, items: &mut [Item<'_>], mut parked: FxHashMap<PathBuf, PathBuf>) {
        items.reverse();
        items.sort_by_cached_key(|item| depth(&item.from));
        let homes: FxHashSet<&Path> = items.iter().filter_map(|item| item.from.as_deref()).collect();
        for item in items.iter().filter(|item| !item.effect.stayed()) {
            let (effect, Some(home), Some(was)) = (&item.effect, &item.from, item.effect.was()) else {
                continue;
            };
            self.quiet = effect.is_incidental();
            if let Some(place) = parked.remove(home) {
                self.make_room(home);
                self.shared.view.put(&place, None);
                self.shared.view.put(home, item.found);
                self.step(home, Action::MoveFrom(place));
            } else if effect.is_gone() && was.is_dir() {
                self.restore_folder(home, item, was, &homes);
            } else if effect.is_gone() {
                self.restore_file(home, item, was);
            }
        }
        self.quiet = false;
        for folder in std::mem::take(&mut self.kept_folders) {
            let is_explained =
                self.shared.reach.holds_left(&folder) || self.git.repository_of(&folder).is_some();
            if !is_explained && !self.leave_if_built(&folder, true) {
                self.shared.plan.kept.push(folder);
            }
        }
    }

    fn restore_file(&mut self, home: &Path, item: &Item<'_>, was: &Stat) {
        let effect = &item.effect;
        self.make_room_unless(home, |view, found| conflict::is_as_before(view, found, effect, item.found));
        if let Some((twin, handle)) = self.restored.get(&effect.node).cloned() {
            return self.place(home, handle, Action::LinkTo(twin));
        }
        let handle = match item.found.zip(effect.kept()) {
            None => self.rebuild(home, effect, was),
            Some((handle, kept)) => {
                self.place(home, handle, Action::TakeBack(kept));
                // Through another of its names, it may have been rewritten already.
                let pending =
                    effect.is_altered() && self.mended.insert((effect.node, self.shared.view.inode(handle)));
                if pending && effect.is_rewritten() {
                    self.rewrite(home, handle, effect, was);
                } else if pending {
                    self.set_meta(home, handle, effect.old_meta());
                }
                handle
            }
        };
        self.restored.insert(effect.node, (home.into(), handle));
    }

    fn restore_folder(&mut self, home: &Path, item: &Item<'_>, was: &Stat, homes: &FxHashSet<&Path>) {
        let effect = &item.effect;
        if item.found.is_some() && self.operation.partly_reverted_by.is_empty() {
            self.make_room_for_repository(home);
        }
        // A folder that is in the way is merged with, so that what others put there stays.
        let merges = self.shared.view.has_folder(home);
        let is_due = |view: &mut View, name: &OsStr| {
            homes.contains(&*home.join(name))
                || item.found.is_some_and(|tree| view.child(tree, name).is_some())
        };
        if !merges {
            self.make_room(home);
        } else if !self.kept_folders.remove(home) && !self.may_share(home, is_due) {
            self.conflict(home, Why::Created);
        }
        match item.found.zip(effect.kept()) {
            Some((tree, kept)) => {
                let expired = self.operation.expired.iter().filter(|expired| expired.starts_with(home));
                self.shared.plan.expired.extend(expired.cloned());
                self.check_trashed_tree(home, tree, was);
                self.restore_tree(home, tree, kept, Action::TakeBack);
                if effect.is_altered() {
                    self.folder_patches.push((home.into(), effect.old_meta()));
                }
            }
            None if merges => self.folder_patches.push((home.into(), effect.old_meta())),
            None => _ = self.rebuild(home, effect, was),
        }
    }

    /// Whether a deleted folder may come back into one that has been made at its path since, so that only the
    /// files in it can be in conflict. `is_due` says whether something comes back under a name.
    fn may_share(&mut self, folder: &Path, is_due: impl Fn(&mut View, &OsStr) -> bool) -> bool {
        let request = self.shared.request;
        if !self.operation.partly_reverted_by.is_empty() || self.git.repository_of(folder).is_some() {
            return true;
        }
        if self.worth.build_folder(folder, true).is_some() {
            return false; // Two builds must not be mixed.
        }
        let view = &mut self.shared.view;
        let names = view.find(folder).map(|it| view.names(it)).unwrap_or_default();
        let mut is_foreign =
            |name: &OsStr| !is_due(view, name) && self.worth.build_folder(&folder.join(name), true).is_none();
        request.merge || request.skip_conflicts || !names.iter().any(|name| is_foreign(name))
    }

    /// In one rename where it can be; piece by piece into a folder that is there, or for part of it.
    fn restore_tree(&mut self, home: &Path, saved: Handle, kept: PathBuf, whole: fn(PathBuf) -> Action) {
        if let Some((top, why)) = self.shared.reach.left(home) {
            return self.note_left(top, why);
        }
        let stat = self.shared.view.stat(saved);
        let merges = stat.is_dir() && self.shared.view.has_folder(home);
        if !merges && self.git.gives_way(home) && self.shared.view.find(home).is_some() {
            return;
        }
        if !merges {
            self.make_room_unless(home, |view, found| conflict::are_alike(view, found, saved));
            let reach = &self.shared.reach;
            if !stat.is_dir() || (reach.is_asked_for(home) && !reach.holds_left(home)) {
                return self.place(home, saved, whole(kept));
            }
            let handle = self.shared.view.invent(stat);
            self.place(home, handle, Action::Create(Box::new(stat), None));
        }
        self.folder_patches.push((home.into(), Patch::all_of(&stat, Some(&meta::xattrs(&kept)))));
        for name in self.shared.view.names(saved) {
            let (home, kept) = (home.join(&name), kept.join(&name));
            let is_wanted = self.shared.reach.is_asked_for(&home) || self.shared.reach.leads_to_asked(&home);
            if is_wanted && let Some(child) = self.shared.view.child(saved, &name) {
                self.restore_tree(&home, child, kept, Action::TakeOutOfTree);
            }
        }
    }
}
