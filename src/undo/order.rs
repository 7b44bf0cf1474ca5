//! The order in which operations are undone. It comes from the store's sequence, never from a clock.
//!
//! Operations that ran one after another are undone last first. For those that overlapped, each path has a
//! say: whoever changed it later goes first. What no order can settle is left to [`super::tangles`].

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::passes::Subject;
use crate::store::{Effect, Operation, Stamp};

/// All that one operation did at one path.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    /// The operation's place in the list.
    pub at: usize,
    pub operation: &'a Operation,
    pub began: Stamp,
    pub seen: Stamp,
    pub old: Option<Effect<'a>>,
    pub new: Option<Effect<'a>>,
}

pub fn overlap(subjects: &[Subject]) -> bool {
    let mut earliest_so_far = None;
    subjects.iter().filter(|it| it.operation.summary.total() > 0).any(|Subject { operation, .. }| {
        let overlaps = earliest_so_far.is_some_and(|earliest| operation.last_change() > earliest);
        earliest_so_far = Some(operation.first_change());
        overlaps
    })
}

/// For each path, its visits in the order of the list.
pub fn visits(subjects: &[Subject], counts: fn(&Effect<'_>) -> bool) -> FxHashMap<PathBuf, Vec<Visit<'_>>> {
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
}
