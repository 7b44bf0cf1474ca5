//! The order in which operations are undone. It comes from the store's sequence, never from a clock.
//!
//! Operations that ran one after another are undone last first. For those that overlapped, each path has a
//! say: whoever changed it later goes first. Where no order suits every path, or two wrote to one file at the
//! same time, the path is *tangled*: it is checked against the last state seen, and gets the earliest.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::{self, Why};
use super::passes::Subject;
use super::planner::Planner;
use super::triage::{IfChanged, Item};
use crate::disk::content;
use crate::store::{Effect, Operation, Stamp};

/// All that one operation did at one path.
#[derive(Clone, Copy)]
struct Visit<'a> {
    /// The operation's place in the list.
    at: usize,
    operation: &'a Operation,
    began: Stamp,
    seen: Stamp,
    old: Option<Effect<'a>>,
    new: Option<Effect<'a>>,
}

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

fn overlap(subjects: &[Subject]) -> bool {
    let mut earliest_so_far = None;
    subjects.iter().filter(|it| it.operation.summary.total() > 0).any(|Subject { operation, .. }| {
        let overlaps = earliest_so_far.is_some_and(|earliest| operation.last_change() > earliest);
        earliest_so_far = Some(operation.first_change());
        overlaps
    })
}

/// For each path, its visits in the order of the list.
fn visits(subjects: &[Subject], counts: fn(&Effect<'_>) -> bool) -> FxHashMap<PathBuf, Vec<Visit<'_>>> {
    let mut visits: FxHashMap<PathBuf, Vec<Visit<'_>>> = FxHashMap::default();
    for (at, Subject { operation, ledger, .. }) in subjects.iter().enumerate() {
        for effect in ledger.effects().into_iter().filter(counts) {
            for (path, is_new) in [(effect.path_before(), false), (effect.path_after(), true)] {
                let Some(path) = path else { continue };
                let ((began, seen), all) = (effect.span_at(is_new), visits.entry(path).or_default());
                let earlier = all.pop_if(|last| last.at == at);
                let mut visit = earlier.unwrap_or(Visit { at, operation, began, seen, old: None, new: None });
                (visit.began, visit.seen) = (visit.began.min(began), visit.seen.max(seen));
                *(if is_new { &mut visit.new } else { &mut visit.old }) = Some(effect);
                all.push(visit);
            }
        }
    }
    visits
}

pub fn sorted(mut subjects: Vec<Subject>) -> Vec<Subject> {
    subjects.sort_by_cached_key(|subject| Reverse(subject.operation.last_change()));
    if !overlap(&subjects) {
        return subjects;
    }
    let mut followers = vec![FxHashSet::default(); subjects.len()];
    // For each operation, how many others must go first, and how many should.
    let mut waits_for = vec![[0usize; 2]; subjects.len()];
    for (first, then, need) in constraints(&subjects) {
        if first != then && followers[first].insert((then, need)) {
            waits_for[then][need as usize] += 1;
        }
    }
    let mut waiting: BTreeSet<usize> = (0..subjects.len()).collect();
    let mut subjects: Vec<Option<Subject>> = subjects.into_iter().map(Some).collect();
    let mut sorted = Vec::new();
    loop {
        let free = || waiting.iter().find(|at| waits_for[**at] == [0, 0]);
        let nearly_free = || waiting.iter().find(|at| waits_for[**at][Need::Must as usize] == 0);
        // If each waits for another, the paths disagree, and the last to change anything goes first.
        let Some(next) = free().or_else(nearly_free).or(waiting.first()).copied() else { return sorted };
        waiting.remove(&next);
        followers[next].iter().for_each(|(follower, need)| waits_for[*follower][*need as usize] -= 1);
        sorted.extend(subjects[next].take());
    }
}

/// Writes to a file that stays in its place can be undone in any order, as a tangle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    Must,
    Should,
}

/// Pairs of operations of which the first is to be undone first.
fn constraints(subjects: &[Subject]) -> Vec<(usize, usize, Need)> {
    // A folder that only got a new mode takes its turn as a file does.
    let files = visits(subjects, |effect| !effect.is_dir() || (effect.stayed() && !effect.is_incidental()));
    let folders = visits(subjects, |effect| effect.is_dir() && !effect.stayed());
    let mut pairs = Vec::new();
    // A file may also have taken a folder's place.
    let all = files.iter().map(|file| (file, 0)).chain(folders.iter().map(|folder| (folder, 1)));
    for ((path, visits), nearest_folder) in all {
        let mut latest_first = visits.clone();
        latest_first.sort_by_key(|visit| Reverse(visit.began));
        let runs: Vec<_> = latest_first.chunk_by(|one, next| one.stays() && next.stays()).collect();
        for run in &runs {
            pairs.extend(run.windows(2).map(|pair| (pair[0].at, pair[1].at, Need::Should)));
        }
        for (later, earlier) in runs.iter().zip(&runs[1..]) {
            pairs.extend(
                later.iter().flat_map(|one| earlier.iter().map(|other| (one.at, other.at, Need::Must))),
            );
        }
        for up in path.ancestors().skip(nearest_folder) {
            for folder in folders.get(up).into_iter().flatten() {
                let came_or_went =
                    folder.came_or_went(files.get(up).into_iter().chain(folders.get(up)).flatten());
                let pair = |inner: &Visit<'_>| {
                    if inner.began >= came_or_went { (inner.at, folder.at) } else { (folder.at, inner.at) }
                };
                pairs.extend(visits.iter().map(pair).map(|(first, then)| (first, then, Need::Must)));
            }
        }
    }
    pairs
}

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
    /// A folder is first touched when its contents are. So its going shows only when that is seen, or when
    /// one of the other visits to its path puts something in its place.
    fn came_or_went<'v>(&self, to_its_path: impl Iterator<Item = &'v Visit<'v>>) -> Stamp {
        if self.new.is_some() {
            return self.began;
        }
        let successors = to_its_path.filter(|other| other.old.is_none() && other.began > self.began);
        successors.map(|other| other.began).fold(self.seen, Stamp::min)
    }

    fn stays(&self) -> bool {
        self.old.is_some_and(|effect| effect.stayed())
    }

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
