//! Plans for several operations at once.
//!
//! A path that is left out must be left out of all of them, and leaving it out can bring up new conflicts.
//! So each pass plans from the start, until one finds nothing more to leave.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::caches::Worth;
use super::earlier::Earlier;
use super::merge::{self, LARGEST_TEXT};
use super::plan::{Plan, Remedy};
use super::planner::Shared;
use super::reach::{Left, Reach};
use super::request::{Hunk, Request};
use super::view::View;
use super::{order, tangles};
use crate::disk::change::ChangeKind;
use crate::disk::parallel;
use crate::disk::places::Places;
use crate::error::Result;
use crate::store::{Effect, Ledger, NodeId, Operation, Progress, Store, Threshold};
use crate::text::escape::escape;

/// An operation to undo, with its records.
pub struct Subject {
    pub operation: Operation,
    pub ledger: Ledger,
    pub earlier: Earlier,
    /// The small files whose saved copies have been checked already.
    pub sound_copies: FxHashSet<NodeId>,
}

/// A path that the next pass is to leave alone.
pub struct Leave {
    pub path: PathBuf,
    pub why: Left,
    /// What to tell the user of it, beyond its name.
    pub remark: Option<String>,
}

impl Subject {
    pub fn read_all(store: &Store, operations: Vec<Operation>, request: &Request) -> Vec<Result<Self>> {
        // Of the others, the outcome is read off the disk, which may mean opening up a locked folder.
        let are_closed = operations.iter().all(|operation| operation.progress == Progress::Closed);
        let read = |operation| Self::read(store, operation, request);
        if are_closed { parallel::map(operations, read) } else { operations.into_iter().map(read).collect() }
    }

    fn read(store: &Store, operation: Operation, request: &Request) -> Result<Self> {
        let ledger = store.ledger(&operation)?;
        let is_sound = |effect: &Effect<'_>| {
            let is_small = effect.was().is_some_and(|was| was.size < Threshold::Large.bytes());
            is_small && effect.is_rewritten() && effect.copy_fault().is_none()
        };
        let due = if request.only.is_empty() { ledger.effects() } else { Vec::new() };
        let sound_copies = due.into_iter().filter(is_sound).map(|effect| effect.node).collect();
        Ok(Self { ledger, earlier: Earlier::of(store, &operation), operation, sound_copies })
    }

    pub fn is_idle(&self) -> bool {
        self.ledger.slots.is_empty() && self.operation.gaps.is_empty() && !self.ledger.torn
    }

    fn doubts(&self) -> Vec<String> {
        let id = self.operation.origin();
        let gaps = self.operation.gaps.iter().map(|gap| format!("{id} is incomplete: {}", escape(gap)));
        let torn = self.ledger.torn.then(|| {
            format!("the end of {id}'s journal is cut off, so it may have changed more; `guard verify` checks the store")
        });
        gaps.chain(torn).collect()
    }
}

pub fn plan(store: &Store, places: &Places, request: &Request, subjects: Vec<Subject>) -> Plan {
    let subjects = order::sorted(subjects);
    let mut plan = settle(store, places, request, &subjects);
    if !plan.conflicts.is_empty() && !request.force {
        let keep_git = plan.has_conflict_in_git() && !request.keep_git;
        let gentler = Request { merge: true, keep_git: true, lists_texts: false, ..request.clone() };
        let trial =
            settle(store, places, &Request { keep_git: keep_git || request.keep_git, ..gentler }, &subjects);
        for conflict in &mut plan.conflicts {
            let remains = trial.conflicts.binary_search_by(|it| it.path.cmp(&conflict.path)).is_ok();
            conflict.merges = !request.merge && !remains && conflict.repository.is_none();
        }
        let merge = plan.conflicts.iter().any(|conflict| conflict.merges);
        plan.remedy = Remedy { merge, keep_git, leaves_some: !trial.conflicts.is_empty() };
    }
    plan.doubts.extend(subjects.iter().flat_map(Subject::doubts));
    plan.operations = subjects.into_iter().map(|subject| subject.operation).collect();
    plan
}

fn settle(store: &Store, places: &Places, request: &Request, subjects: &[Subject]) -> Plan {
    let mut reach = Reach::new(&request.only);
    for path in &request.exclude {
        reach.leave(path, Left::Skipped);
    }
    for hunk in &request.hunks {
        reach.leave(&hunk.path, Left::Picked);
    }
    let roles = tangles::roles(subjects);
    let mut remarks = Vec::new();
    // One for each workspace, since it may have to read git's index.
    let mut appraisers = FxHashMap::default();
    loop {
        let mut shared = Shared::new(store, places, request, reach.clone());
        for (subject, roles) in subjects.iter().zip(&roles) {
            let begin = &subject.operation.begin;
            let appraiser = appraisers.entry(&begin.workspace).or_insert_with(|| store.appraiser(begin));
            shared.add(subject, roles, &Worth::new(places, &subject.operation, appraiser));
        }
        let Shared { mut plan, mut view, leave, .. } = shared;
        let mut is_settled = true;
        // Leaving build output may settle conflicts that would otherwise be skipped.
        let has_new_stale = leave.iter().any(|it| it.why == Left::Stale && reach.left(&it.path).is_none());
        for Leave { path, why, remark } in
            leave.into_iter().filter(|it| !has_new_stale || it.why == Left::Stale)
        {
            is_settled &= !reach.leave(&path, why);
            remarks.extend(remark.filter(|remark| !remarks.contains(remark)));
        }
        if is_settled {
            plan.remarks.append(&mut remarks);
            plan.tidy();
            plan.has_plain_paths = view.has_plain_paths();
            if request.lists_texts {
                plan.texts = texts(&plan, &mut view);
            }
            return plan;
        }
    }
}

fn texts(plan: &Plan, planned: &mut View) -> Vec<Hunk> {
    let mut present = View::new();
    let mut texts = Vec::new();
    for changes in plan.changes.chunk_by(|one, other| one.path == other.path) {
        let path = &changes[0].path;
        if changes.iter().all(|change| matches!(change.kind, ChangeKind::Modify | ChangeKind::Metadata))
            && let Some(written) = present.read_at(path, LARGEST_TEXT).filter(|it| merge::is_text(it))
            && let Some(wanted) = planned.read_at(path, LARGEST_TEXT).filter(|it| merge::is_text(it))
            && written != wanted
        {
            texts.push(Hunk { path: path.clone(), written, wanted });
        }
    }
    texts
}
