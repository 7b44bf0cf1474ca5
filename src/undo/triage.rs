//! Sorts an operation's effects into those to undo, those to leave, those already undone, and those that
//! cannot be.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::{self, Why};
use super::planner::Planner;
use super::reach::Left;
use super::view::Handle;
use crate::disk::Stat;
use crate::disk::value::Value;
use crate::store::{Content, Effect, Fault};

/// One effect to undo.
pub struct Item<'a> {
    pub effect: Effect<'a>,
    /// Its path before the operation, and after.
    pub from: Option<PathBuf>,
    pub to: Option<PathBuf>,
    /// What is at `to`; for something gone, its inode in the trash.
    pub found: Option<Handle>,
    pub if_changed: IfChanged,
}

/// What to do about an item whose path has been changed since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfChanged {
    Conflict,
    /// Leave it, without a word.
    Yield,
    /// Undo it all the same. A folder that the operation made goes with all that is in it.
    Prevail,
}

impl Item<'_> {
    pub fn ends(&self) -> impl Iterator<Item = &PathBuf> {
        self.from.iter().chain(&self.to)
    }

    pub fn is_move(&self) -> bool {
        self.from.is_some() && self.to.is_some() && !self.effect.stayed()
    }
}

impl Planner<'_, '_> {
    /// The items that the planner is to undo.
    pub(super) fn triage<'e>(&mut self, effects: Vec<Effect<'e>>) -> Vec<Item<'e>> {
        let mut items: Vec<Item<'e>> = effects.into_iter().map(|effect| self.item(effect)).collect();
        items.retain(|item| !self.is_undone(item) && self.is_wanted(item));
        self.leave_both_ends(&items);
        items.retain(|item| !self.is_left(item));
        self.sort_out_git(&mut items);
        self.untangle(&mut items);
        let (mut gone, mut present): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| item.to.is_none());
        gone.retain(|item| self.can_come_back(item));
        let returning = gone.iter().filter_map(|item| Some((item.from.as_deref()?, item)));
        let returning: FxHashMap<&Path, &Item<'e>> = returning.collect();
        present.retain(|item| {
            let replaced = item.to.as_deref().and_then(|to| returning.get(to)).copied();
            self.is_to_be_undone(item, replaced)
        });
        let refilled: FxHashSet<&PathBuf> = present.iter().filter_map(|item| item.to.as_ref()).collect();
        gone.retain(|item| {
            let Some(home) = &item.from else { return false };
            let gives_way =
                item.if_changed == IfChanged::Yield && !item.effect.is_dir() && !refilled.contains(home);
            !(self.left_alone.contains(home) || (gives_way && self.shared.view.find(home).is_some()))
        });
        present.append(&mut gone);
        present
    }

    fn item<'e>(&mut self, effect: Effect<'e>) -> Item<'e> {
        let (from, to) = (effect.path_before(), effect.path_after());
        let found = match &to {
            Some(path) => self.shared.view.find(path),
            None => effect.kept().and_then(|kept| self.shared.view.load(kept)),
        };
        let if_changed = if effect.is_incidental() { IfChanged::Yield } else { IfChanged::Conflict };
        Item { effect, from, to, found, if_changed }
    }

    fn is_wanted(&mut self, item: &Item<'_>) -> bool {
        let (effect, reach) = (&item.effect, &self.shared.reach);
        if reach.is_limited() {
            // The folders above a wanted path are needed too, if they are gone, or only for their times.
            let leads_there = effect.is_dir() && (effect.is_gone() || effect.is_incidental());
            let is_wanted = |path: &PathBuf| reach.names(path) || (leads_there && reach.leads_to_asked(path));
            let is_wanted = item.ends().any(is_wanted);
            let is_split =
                effect.kept().is_some() && item.from.as_ref().is_some_and(|from| !reach.names(from));
            let is_missed = if is_wanted { is_split } else { effect.kind().is_some() && !effect.is_spared() };
            self.complete &= !is_missed;
            return is_wanted;
        }
        if effect.is_spared() {
            self.shared.plan.spared.extend(effect.change().map(|change| change.path));
            return false;
        }
        if item.ends().any(|path| path.starts_with(&self.operation.begin.workspace)) {
            return true;
        }
        let Value::SharedCache(cache) = self.worth.of_ends(effect, item.from.as_deref(), item.to.as_deref())
        else {
            return true;
        };
        if effect.kind().is_some() && !self.shared.plan.caches.contains(&cache) {
            self.shared.plan.caches.push(cache);
        }
        false
    }

    /// A move is undone whole or not at all. If it stays, so does what this and earlier operations did at its ends.
    fn leave_both_ends(&mut self, items: &[Item<'_>]) {
        let reach = &mut self.shared.reach;
        let is_chosen = |why: Left| matches!(why, Left::Skipped | Left::Picked);
        let mut moves: Vec<&Item<'_>> = items.iter().filter(|item| item.is_move()).collect();
        loop {
            let count = moves.len();
            moves.retain(|item| {
                let stays = item.ends().any(|end| {
                    reach.left(end).is_some_and(|(_, why)| is_chosen(why))
                        || (reach.holds_left(end) && reach.left_in(end).any(|(_, why)| is_chosen(why)))
                });
                if stays {
                    for end in item.ends() {
                        reach.leave(end, Left::Skipped);
                    }
                }
                !stays
            });
            if moves.len() == count {
                return;
            }
        }
    }

    fn is_left(&mut self, item: &Item<'_>) -> bool {
        let lefts: Vec<_> = item.ends().map(|end| self.shared.reach.left(end)).collect();
        let Some((top, why)) = lefts.iter().rev().flatten().next().copied() else { return false };
        // Work that was moved into a build folder, or out of one, is still moved back.
        if why == Left::Stale && lefts.contains(&None) {
            return false;
        }
        if !item.effect.is_incidental() {
            self.note_left(top, why);
        }
        if let Some(path) = &item.to
            && self.shared.request.hunks.iter().any(|hunk| hunk.path == *path)
            && self.shared.resumed.insert(path.clone())
        {
            self.take_hunks(path);
        }
        true
    }

    /// Whether an earlier, partial rollback has dealt with it.
    fn is_undone(&mut self, item: &Item<'_>) -> bool {
        let effect = &item.effect;
        if self.operation.partly_reverted_by.is_empty() || effect.is_incidental() {
            return false;
        }
        let is_recorded = self.earlier.has_undone(item);
        let Some((from, was)) = item.from.as_ref().zip(effect.was()) else {
            return is_recorded || item.found.is_none();
        };
        let view = &mut self.shared.view;
        let Some(back) = view.find(from).filter(|found| view.stat(*found).looks_like(was)) else {
            return is_recorded;
        };
        let still_saved = effect.kept().is_some_and(|kept| view.load(kept).is_some());
        let still_there = item.to.as_ref().zip(item.found).is_some_and(|(to, there)| {
            conflict::difference(view, to, there, effect, self.operation).is_none()
        });
        let may_be_filled_further = effect.is_dir() && effect.is_gone() && effect.kept().is_none();
        if !is_recorded && (still_saved || still_there || may_be_filled_further) {
            return false;
        }
        self.restored.insert(effect.node, (from.clone(), back));
        self.left_alone.insert(from.clone());
        true
    }

    fn can_come_back(&mut self, item: &Item<'_>) -> bool {
        let (effect, Some(path)) = (&item.effect, &item.from) else { return false };
        if self.restored.contains_key(&effect.node) {
            return true;
        }
        if let Some(kept) = item.found
            && effect.kept_fault(Some(self.shared.view.stat(kept))).is_some()
            // git sets the time of an object that it finds it has already, through any link.
            && item.if_changed != IfChanged::Yield
            && !self.is_passing(path)
        {
            self.conflict(path, Why::SavedAltered);
        }
        let rebuilds = |was: &Stat| match effect.content() {
            Some(Content::Prefix { .. } | Content::Tail { .. }) => false,
            None => effect.kept().is_none() && effect.is_altered() && !was.is_file() && !was.is_symlink(),
            Some(_) => true,
        };
        let has_expired = effect.is_dir()
            && self.operation.expired.iter().any(|it| it.parent().is_some() && path.starts_with(it));
        if item.found.is_none() && (has_expired || !effect.was().is_some_and(rebuilds)) {
            self.cannot_restore(path, Fault::Missing);
            return false;
        }
        self.has_sound_copy(effect, path)
    }

    fn has_sound_copy(&mut self, effect: &Effect<'_>, path: &Path) -> bool {
        if effect.is_rewritten()
            && !self.sound_copies.contains(&effect.node)
            && let Some(fault) = effect.copy_fault()
        {
            self.cannot_restore(path, fault);
            return false;
        }
        true
    }

    /// Whatever is at the path stays, since nothing better can be put there.
    pub(super) fn cannot_restore(&mut self, path: &Path, fault: Fault) {
        self.left_alone.insert(path.to_owned());
        match fault {
            Fault::Missing if self.operation.expired.iter().any(|expired| path.starts_with(expired)) => {
                self.shared.plan.expired.push(path.to_owned());
            }
            Fault::Missing => self.conflict(path, Why::SavedMissing),
            Fault::Altered => self.conflict(path, Why::SavedAltered),
        }
    }

    /// False if there is nothing more to do for it. A conflict is noted, and planned as `--force` would go.
    /// `replaced` is what comes back to its place.
    fn is_to_be_undone(&mut self, item: &Item<'_>, replaced: Option<&Item<'_>>) -> bool {
        let (effect, Some(path)) = (&item.effect, &item.to) else { return false };
        if effect.stayed() && effect.is_incidental() {
            return item.found.is_some();
        }
        if (item.from.is_none() && self.left_alone.contains(path)) || !self.has_sound_copy(effect, path) {
            return false;
        }
        let Some(mut why) = self.difference(item) else {
            if effect.is_grafted() {
                self.check_grafted_tree(item);
            }
            return true;
        };
        let before = match item.from {
            None => replaced,
            // Its edits would go with it to its old name, and be lost to the file that it replaced.
            Some(_) if replaced.is_some() => None,
            Some(_) => Some(item),
        };
        if item.found.is_none() && (self.was_moved_back(item) || (item.from.is_none() && replaced.is_none()))
        {
            return false;
        }
        if before.is_some_and(|before| self.is_as_before(item, before)) {
            return true;
        }
        if item.if_changed == IfChanged::Yield {
            self.left_alone.insert(path.clone());
            return false;
        }
        let held_what_is_needed = item.is_move() || effect.is_rewritten();
        if item.found.is_none() && held_what_is_needed && effect.copy().is_none() {
            self.shared.plan.lost.extend(item.from.clone());
        }
        if item.if_changed == IfChanged::Prevail {
            return true;
        }
        if let Some(before) = before
            && item.found.is_some()
            && self.may_merge(item, path)
        {
            match self.merge_into(item, before) {
                Ok(()) => {
                    self.left_alone.insert(path.clone());
                    return item.is_move();
                }
                Err(Why::Edited) => {}
                Err(obstacle) => why = obstacle,
            }
        }
        self.conflict(path, why);
        true
    }

    pub(super) fn difference(&self, item: &Item<'_>) -> Option<Why> {
        let Some((path, found)) = item.to.as_ref().zip(item.found) else { return Some(Why::Removed) };
        conflict::difference(&self.shared.view, path, found, &item.effect, self.operation)
    }

    /// Whether somebody has put the old content back already, as `git checkout` does.
    fn is_as_before(&self, item: &Item<'_>, before: &Item<'_>) -> bool {
        let kept = if before.effect.is_gone() { before.found } else { None };
        item.found.is_some_and(|found| conflict::is_as_before(&self.shared.view, found, &before.effect, kept))
    }

    fn was_moved_back(&mut self, item: &Item<'_>) -> bool {
        let (Some(home), Some(was)) = (&item.from, item.effect.was()) else { return false };
        let is_it = |stat: Stat| stat.is_same_inode(was) && stat.looks_like(was);
        item.is_move() && !was.is_dir() && self.shared.view.stat_at(home).is_some_and(is_it)
    }

    fn may_merge(&mut self, item: &Item<'_>, path: &Path) -> bool {
        // The rest of a file's hunks can only be undone by merging, here and for earlier operations.
        if self.earlier.has_altered(path) {
            self.shared.resumed.insert(path.to_owned());
        }
        let is_asked = self.shared.request.merge || self.shared.resumed.contains(path);
        is_asked && !matches!(self.worth.of(&item.effect), Value::BuildOutput(_))
    }
}

/// The folders whose own place changes, by their paths before and after.
pub fn unsettled_folders(items: &[Item<'_>]) -> FxHashSet<PathBuf> {
    let moving = items.iter().filter(|item| item.effect.is_dir() && !item.effect.stayed());
    moving.flat_map(|item| item.ends().cloned()).collect()
}
