//! Paths that several operations changed at the same time, or in an order that other paths contradict.
//!
//! Such a *tangle* is checked against the last state seen, and gets the earliest.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::{self, Why};
use super::order::{Visit, overlap, visits};
use super::passes::Subject;
use super::planner::Planner;
use super::triage::{IfChanged, Item};
use crate::disk::content;
use crate::store::Stamp;

/// One operation's part in a tangle.
pub struct Role<'a> {
    /// For the first to be undone, the visits of which one's outcome must still be there.
    checks: Vec<Visit<'a>>,
    /// One that is undone later puts back an earlier state.
    is_passing: bool,
    /// The path has an earlier state back already.
    is_superseded: bool,
    /// Somebody else changed it between two of them.
    is_broken: bool,
    /// Undoing the earliest may not bring back how the file began, which size and mtime would not show.
    is_start_in_doubt: bool,
    /// For the last to be undone, the visit that found the path as it must then be.
    restores: Option<Visit<'a>>,
}

pub type Roles<'a> = FxHashMap<PathBuf, Role<'a>>;

/// For each of the sorted subjects, its tangled paths.
pub fn roles(subjects: &[Subject]) -> Vec<Roles<'_>> {
    let mut roles: Vec<Roles<'_>> = subjects.iter().map(|_| Roles::default()).collect();
    if !overlap(subjects) {
        return roles;
    }
    for (path, visits) in visits(subjects, |effect| !effect.is_dir()) {
        for tangle in tangles(&visits).into_iter().filter(|tangle| tangle.len() > 1) {
            let earliest =
                tangle.iter().filter(|visit| visit.knows_content()).min_by_key(|visit| visit.began);
            let first = tangle.iter().min_by_key(|visit| visit.began).copied();
            let is_broken = is_broken(tangle);
            let is_start_in_doubt =
                earliest.is_some_and(|earliest| tangle.iter().any(|other| earliest.may_lose_start_to(other)));
            for (number, visit) in tangle.iter().enumerate() {
                let is_superseded = earliest.is_some_and(|earliest| earliest.at < visit.at);
                let is_passing = earliest.is_some_and(|earliest| earliest.at > visit.at);
                let checks = if number == 0 { maybe_last(tangle).copied().collect() } else { Vec::new() };
                let restores = if number + 1 == tangle.len() { first } else { None };
                let role = Role { checks, is_passing, is_superseded, is_broken, is_start_in_doubt, restores };
                roles[visit.at].insert(path.clone(), role);
            }
        }
    }
    roles
}

/// Cuts a path's visits wherever all before the cut began after all behind it were seen.
fn tangles<'v, 'a>(visits: &'v [Visit<'a>]) -> Vec<&'v [Visit<'a>]> {
    let mut last_seen_from = vec![Stamp::default(); visits.len() + 1];
    for (at, visit) in visits.iter().enumerate().rev() {
        last_seen_from[at] = last_seen_from[at + 1].max(visit.seen);
    }
    let (mut tangles, mut start, mut began) = (Vec::new(), 0, None);
    for (at, visit) in visits.iter().enumerate() {
        if *began.insert(began.unwrap_or(visit.began).min(visit.began)) >= last_seen_from[at + 1] {
            tangles.push(&visits[start..=at]);
            start = at + 1;
        }
    }
    tangles
}

/// Whether the file changed at a moment when none of them was at work on it.
fn is_broken(tangle: &[Visit<'_>]) -> bool {
    let mut in_order = tangle.to_vec();
    in_order.sort_by_key(|visit| visit.began);
    let mut last_seen = Stamp::default();
    (1..in_order.len()).any(|count| {
        let (earlier, next) = (&in_order[..count], in_order[count]);
        last_seen = last_seen.max(earlier[count - 1].seen);
        let found = next.old.and_then(|effect| effect.was()).map(|was| (was.size, was.mtime));
        let left_it = |last: &Visit<'_>| {
            last.new.and_then(|effect| effect.now()).map(|left| (left.stat.size, left.stat.mtime)) == found
        };
        last_seen <= next.began && !maybe_last(earlier).any(left_it)
    })
}

/// Those that were still at work when the last of them began. A file is seen a moment before that is stamped,
/// so the latest stamp need not have the latest state.
fn maybe_last<'v, 'a>(visits: &'v [Visit<'a>]) -> impl Iterator<Item = &'v Visit<'a>> {
    let last_began = visits.iter().map(|visit| visit.began).max().unwrap_or_default();
    visits.iter().filter(move |visit| visit.seen >= last_began)
}

impl Visit<'_> {
    /// Whether it had only appended, and so saved no content, when the other overwrote the file.
    fn may_lose_start_to(&self, other: &Self) -> bool {
        let Some((mine, theirs)) = self.old.zip(other.old) else { return false };
        let Some((was, their_copy)) = mine.was().zip(theirs.copy()) else { return false };
        let Some((copied, copy)) = mine.copied_late().zip(mine.copy()) else {
            // An overwrite that is undone first gives the start back.
            return mine.needed_prefix().is_some() && theirs.is_rewritten() && other.at > self.at;
        };
        let copies = || content::open(&copy).ok().zip(content::open(&their_copy).ok());
        theirs.copied_late().unwrap_or(other.began) < copied
            && !copies().is_some_and(|(mine, theirs)| content::start_alike(&mine, &theirs, was.size))
    }

    /// Whether undoing it settles what the path holds, and not only its mode.
    fn knows_content(&self) -> bool {
        self.old.is_none_or(|effect| !effect.stayed() || effect.is_rewritten())
    }
}

impl Planner<'_, '_> {
    /// What other operations of the plan did to a tangled path is no conflict.
    pub(super) fn untangle(&mut self, items: &mut Vec<Item<'_>>) {
        let roles = self.roles;
        if roles.is_empty() {
            return;
        }
        let paths: FxHashSet<&PathBuf> = items.iter().flat_map(Item::ends).collect();
        let mut superseded = FxHashSet::default();
        for (path, role) in roles.iter().filter(|(path, _)| paths.contains(path)) {
            if !role.checks.is_empty() {
                let view = &mut self.shared.view;
                let found = view.find(path);
                let is_as_left = role.checks.iter().any(|last| match (found, last.new) {
                    (Some(found), Some(left)) => {
                        conflict::difference(view, path, found, &left, last.operation).is_none()
                    }
                    (found, left) => found.is_none() && left.is_none(),
                });
                self.shared.untangled.insert(path.clone(), is_as_left && !role.is_broken);
            }
            // Otherwise somebody else has been at it, and each operation has to see for itself.
            let is_theirs_alone = self.shared.untangled.get(path) == Some(&true);
            if is_theirs_alone {
                self.overrides.insert(path.clone());
            }
            if role.is_superseded {
                superseded.insert(path);
                if !is_theirs_alone {
                    self.conflict(path, Why::Edited);
                }
            }
        }
        items.retain(|item| {
            item.effect.is_dir() || item.is_move() || !item.ends().any(|end| superseded.contains(end))
        });
        items.retain(|item| !self.is_overtaken_append(item));
        for item in items.iter_mut().filter(|item| !item.effect.is_dir()) {
            if item.to.as_ref().is_some_and(|to| self.overrides.contains(to)) {
                item.if_changed = IfChanged::Prevail;
            }
        }
    }

    /// Whether an operation that is undone later settles what the path holds.
    pub(super) fn is_passing(&self, path: &Path) -> bool {
        self.overrides.contains(path) && self.roles.get(path).is_some_and(|role| role.is_passing)
    }

    /// Whether it is an append to a start that is gone, on the way to an earlier state still.
    fn is_overtaken_append(&self, item: &Item<'_>) -> bool {
        let (Some(path), Some(found), Some((length, ends))) =
            (&item.to, item.found, item.effect.needed_prefix())
        else {
            return false;
        };
        self.is_passing(path)
            && item.effect.stayed()
            && !conflict::has_prefix(&self.shared.view, found, length, ends)
    }

    /// A file that is moved back from a tangled path may be another than the one that was moved there.
    pub(super) fn check_moves(&mut self, items: &[Item<'_>]) {
        for item in items.iter().filter(|item| item.is_move() && !item.effect.is_dir()) {
            if let (Some(home), Some(to), Some(was)) = (&item.from, &item.to, item.effect.was())
                && self.overrides.contains(to)
                && !self.is_passing(home)
                && !self.shared.view.stat_at(home).is_some_and(|now| now.looks_like(was))
            {
                self.doubt(home);
            }
        }
    }

    fn doubt(&mut self, path: &Path) {
        let path = self.shared.places.show(path);
        let doubt = format!("several operations changed {path} at once, so it may not be as it was");
        if !self.shared.plan.doubts.contains(&doubt) {
            self.shared.plan.doubts.push(doubt);
        }
    }

    /// Once all of a tangle is undone, its path must be as the first of them found it. Metadata can be put
    /// right. Anything more is owned up to.
    pub(super) fn finish_tangles(&mut self) {
        for (path, role) in self.roles {
            let Some(first) = role.restores else { continue };
            let is_undone =
                self.shared.untangled.get(path).is_some_and(|alone| *alone || self.shared.request.force);
            if !is_undone || self.shared.reach.left(path).is_some() || self.git.repository_of(path).is_some()
            {
                continue;
            }
            let found = self.shared.view.find(path).map(|handle| (handle, self.shared.view.stat(handle)));
            match (first.old.and_then(|old| Some((old, old.was()?))), found) {
                (None, None) => {}
                (Some((old, was)), Some((handle, now)))
                    if !role.is_start_in_doubt
                        && (was.file_type(), was.size) == (now.file_type(), now.size)
                        && (was.mtime == now.mtime || !old.stayed() || old.content().is_some()) =>
                {
                    if (was.mode, was.uid, was.gid, was.mtime) != (now.mode, now.uid, now.gid, now.mtime) {
                        self.set_meta(path, handle, old.old_meta());
                    }
                }
                _ => self.doubt(path),
            }
        }
    }
}
