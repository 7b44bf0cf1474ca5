//! The two halves of an undo: making a plan, which changes nothing, and carrying it out under the store's lock.

use std::path::Path;

use super::conflict::ConflictKind;

use super::later::LaterHistory;
use super::marks;
use super::plan::{Plan, Remedy};
use super::planner::plan_until_stable;
use super::replay::{Replay, Replayed};
use super::request::{Request, Selector};
use super::select::{Scope, Selection};

use crate::config::Config;
use crate::disk::git;
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::{title_of, title_of_turn, turn_of};

use crate::store::{Operation, Progress, Store, Turn, workspaces};

/// With more later prompts than this in the way, guard does not work out which of them can stay.
const MOST_LATER_TRIED: usize = 12;

/// One request to undo or redo, in two halves. [`Rollback::plan`] selects the operations and plans, without changing a
/// file. [`Rollback::run`] takes the store's lock, plans again if the plan may be out of date, and replays it.
pub struct Rollback<'a> {
    scope: Scope<'a>,
}

/// What [`Rollback::plan`] found.
#[expect(clippy::large_enum_variant, reason = "only one is made at a time")]
pub enum Planned {
    Plan(Plan),
    /// No operation fits the request. If what the user named is undone already, this holds a message that says so.
    Nothing(Option<String>),
}

/// How [`Rollback::run`] ended.
pub enum RunOutcome {
    Applied(Plan, Replayed),
    /// Files have changed since the plan was made, and this is the plan now. Nothing was done.
    Replanned(Plan),
}

/// Later work that causes a conflict: a turn, or a command outside any turn.
#[derive(Clone)]
enum Blocker {
    Turn(Turn),
    Alone(Box<Operation>),
}

impl<'a> Rollback<'a> {
    pub fn new(store: &'a Store, config: &'a Config, request: &'a Request) -> Result<Self> {
        let own = store.borrow()?.map(|outer| outer.session_or_id());
        if own.is_some() && request.force {
            return Err(Error::of(ErrorKind::Refused, "a guarded command may not use --force")
                .with_hint("run `guard rollback --force` yourself, in a terminal outside guard"));
        }
        Ok(Self {
            scope: Scope { store, places: &config.places, request, own, passed_over: Default::default() },
        })
    }

    /// Whether an earlier rollback or redo here was cut short. It must be finished before anything else.
    pub fn is_interrupted(&self) -> Result<bool> {
        let _lock = self.scope.store.lock()?;
        Ok(Replay::interrupted(self.scope.store, &self.scope.places.workspace).is_some())
    }

    /// Finishes an interrupted rollback in this workspace. Returns `None` if there was nothing to finish.
    pub fn finish_interrupted(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Option<(Plan, Replayed)>> {
        let Scope { store, places, request, .. } = self.scope;
        let _lock = store.lock()?;
        let Some(operation) = Replay::interrupted(store, &places.workspace) else { return Ok(None) };
        self.scope.check_own(&operation)?;
        let Some(replay) = Replay::resume(store, &operation)? else { return Ok(None) };
        let (report, replayed) = replay.run(places, request.force, progress)?;
        let turn = operation.begin.reverts.and_then(|reverts| store.turns().get(&reverts.turn?));
        Ok(Some((Plan { report, turn, ..Plan::default() }, replayed)))
    }

    /// Selects the operations and plans their undo. It changes no file.
    pub fn plan(&mut self) -> Result<Planned> {
        let selector = &self.scope.request.selector;
        loop {
            let selection = self.scope.select()?;
            let is_named = matches!(selector, Selector::Id(_) | Selector::Redo);
            let counts = |it: &Operation| {
                is_named || it.summary.total() > 0 || !it.gaps.is_empty() || !it.begin.side_effects.is_empty()
            };
            if !selection.operations.iter().any(counts) && !matches!(selector, Selector::Checkpoint(_)) {
                return Ok(Planned::Nothing(selection.already_undone));
            }
            let plan = self.plan_with_ways_on(selection)?;
            // An undo with no id passes over operations that have nothing left to take back, provided that they were
            // partly undone before or that the user has been told.
            let was_begun =
                plan.operations.iter().any(|it| !it.reversals.is_empty()) && plan.report.expired.is_empty();
            if !selector.walks_back()
                || !plan.is_empty()
                || !(was_begun || self.scope.has_been_told(&plan.operations))
            {
                return Ok(Planned::Plan(plan));
            }
            self.scope.passed_over.extend(plan.operations.into_iter().map(|operation| operation.id));
        }
    }

    fn plan_with_ways_on(&self, selection: Selection) -> Result<Plan> {
        let request = self.scope.request;
        let mut plan = self.plan_for(selection.clone(), request)?;
        if plan.conflicts.is_empty() || (request.force && !request.with_later) {
            return Ok(plan);
        }
        let (blockers, with_later) = self.blockers(&selection, &plan)?;
        let settles_all = with_later.as_ref().is_some_and(|plan| plan.conflicts.is_empty());
        if let Some(with_later) = with_later.filter(|_| request.with_later) {
            plan = with_later;
        }
        if plan.conflicts.is_empty() || request.force {
            return Ok(plan);
        }
        let keep_git = plan.has_conflict_in_git() && !request.keep_git;
        let gentler = Request {
            merge: true,
            keep_git: keep_git || request.keep_git,
            lists_texts: false,
            ..request.clone()
        };
        let trial = self.plan_for(selection, &gentler)?;
        for conflict in &mut plan.conflicts {
            let remains = trial.conflicts.binary_search_by(|it| it.path.cmp(&conflict.path)).is_ok();
            conflict.merges = !request.merge && !remains && conflict.repository.is_none();
        }
        plan.remedy = Remedy {
            merge: plan.conflicts.iter().any(|conflict| conflict.merges),
            keep_git,
            with_later: settles_all && !request.with_later && !plan.is_redo(),
            markers: request.merge
                && plan.conflicts.iter().all(|conflict| conflict.why == ConflictKind::Overlaps),
            leaves_some: !trial.conflicts.is_empty(),
        };
        let title = |blocker: &Blocker| match blocker {
            Blocker::Turn(turn) => title_of_turn(turn),
            Blocker::Alone(operation) => title_of(operation),
        };
        plan.in_the_way = blockers.iter().filter(|_| !request.with_later).map(title).collect();
        Ok(plan)
    }

    /// Returns the later turns that must be undone too for the plan's conflicts to end, and the plan that includes
    /// them.
    fn blockers(&self, selection: &Selection, plan: &Plan) -> Result<(Vec<Blocker>, Option<Plan>)> {
        let request = Request { force: false, lists_texts: false, ..self.scope.request.clone() };
        let plan_with = |blockers: &[Blocker], request: &Request| {
            self.plan_for(self.along_with(selection, blockers)?, request)
        };
        let (mut blockers, mut latest): (Vec<Blocker>, Option<Plan>) = (Vec::new(), None);
        loop {
            let plan = latest.as_ref().unwrap_or(plan);
            let found = self.later_than(plan);
            if found.is_empty() || (blockers.len() + found.len() > MOST_LATER_TRIED && !request.with_later) {
                let is_too_many = !found.is_empty();
                blockers.extend(found);
                if is_too_many || latest.is_none() {
                    return Ok((blockers, None));
                }
                break;
            }
            blockers.extend(found);
            latest = Some(plan_with(&blockers, &request)?);
        }
        let fewest = latest.map_or(0, |plan| plan.conflicts.len());
        for at in (0..blockers.len()).rev() {
            let spared = blockers.remove(at);
            if plan_with(&blockers, &request)?.conflicts.len() > fewest {
                blockers.insert(at, spared);
            }
        }
        let plan = plan_with(&blockers, self.scope.request)?;
        Ok((blockers, Some(plan)))
    }

    /// The later turns and commands that have changed what is in conflict.
    fn later_than(&self, plan: &Plan) -> Vec<Blocker> {
        let paths: Vec<&Path> =
            plan.conflicts.iter().filter(|it| !it.why.is_loss()).map(|it| it.path.as_path()).collect();
        let (later, mut blockers) = (LaterHistory::new(self.scope.store, &plan.operations), Vec::new());
        for operation in later.that_changed(&paths).into_iter().filter(|it| self.scope.stands(it)) {
            match turn_of(self.scope.store, operation) {
                Some(turn)
                    if blockers
                        .iter()
                        .any(|known| matches!(known, Blocker::Turn(it) if it.id == turn.id)) => {}
                Some(turn) => blockers.push(Blocker::Turn(turn)),
                None => blockers.push(Blocker::Alone(Box::new(operation.clone()))),
            }
        }
        blockers
    }

    fn along_with(&self, selection: &Selection, blockers: &[Blocker]) -> Result<Selection> {
        let turns = blockers
            .iter()
            .filter_map(|it| if let Blocker::Turn(turn) = it { Some(turn.clone()) } else { None });
        let mut all = self.scope.turns(turns.collect())?;
        all.operations.extend(
            blockers
                .iter()
                .filter_map(|it| if let Blocker::Alone(one) = it { Some((**one).clone()) } else { None }),
        );
        all.operations.retain(|later| selection.operations.iter().all(|own| own.id != later.id));
        all.operations.extend(selection.operations.iter().cloned());
        all.turns.extend(selection.turns.iter().cloned());
        all.doubts.extend(selection.doubts.iter().cloned());
        Ok(all)
    }

    fn plan_for(&self, selection: Selection, request: &Request) -> Result<Plan> {
        let Selection { mut operations, mut turns, doubts, remarks, .. } = selection;
        let Scope { store, places, .. } = self.scope;
        workspaces::align(store, &mut operations);
        if let Some(foreign) =
            operations.iter().find(|it| it.is_foreign && it.summary.total() > 0 && !request.force)
        {
            let place = places.show_in_full(&foreign.begin.workspace);
            let message =
                format!("cannot roll back {}: another project lies at {place} now", foreign.origin());
            return Err(Error::of(ErrorKind::Conflict, message).with_hint(
                "run this in the folder where its project is now; `--force` puts its files into this one",
            ));
        }
        let mut plan = plan_until_stable(store, places, &operations, request)?;
        plan.report.doubts.extend(doubts);
        plan.report.remarks.extend(remarks);
        let is_checkpoint = matches!(request.selector, Selector::Checkpoint(_));
        plan.other_branch =
            operations.iter().find_map(branch_left).filter(|_| !is_checkpoint && !plan.moves_head);
        plan.turn_count = turns.len();
        plan.turn = turns.pop();
        Ok(Plan { operations, ..plan })
    }

    /// Carries out the plan. If it `was_confirmed` by the user, time has passed, so the plan is made again first.
    pub fn run(
        &self,
        mut plan: Plan,
        was_confirmed: bool,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<RunOutcome> {
        let Scope { store, places, request, .. } = self.scope;
        let _lock = store.lock()?;
        let (mut latest, mut is_stale) = (Vec::new(), was_confirmed);
        for operation in &plan.operations {
            let now = store.close(operation)?;
            if now.is_undone() && !operation.is_undone() {
                return Err(Error::of(
                    ErrorKind::Conflict,
                    format!("{} was rolled back meanwhile", now.origin()),
                ));
            }
            is_stale |= operation.progress != Progress::Closed
                || now.expired != operation.expired
                || now.reversals != operation.reversals;
            latest.push(now);
        }
        if is_stale {
            // The old script is dropped first, so that two huge scripts are never in memory at once.
            plan.script = Default::default();
            let earlier = std::mem::replace(&mut plan, self.plan_for(Selection::of(latest), request)?);
            let does_more = plan.does_more_than(&earlier);
            plan.take_over_from(earlier);
            if (was_confirmed && does_more) || (!plan.conflicts.is_empty() && !request.force) {
                return Ok(RunOutcome::Replanned(plan));
            }
        }
        let begin = marks::begin_of(&plan, request, places, self.scope.own.clone());
        let replay = Replay::prepare(store, begin, std::mem::take(&mut plan.script), plan.report.clone())?;
        let (_, replayed) = replay.run(places, request.force, progress)?;
        Ok(RunOutcome::Applied(plan, replayed))
    }
}

/// The branch that the operation ran on, if another is checked out now.
fn branch_left(operation: &Operation) -> Option<String> {
    let branch = operation.begin.branch.as_ref().filter(|_| operation.is_forward())?;
    let is_left = git::branch_of(&operation.begin.workspace).is_some_and(|now| now != *branch);
    is_left.then(|| branch.trim_start_matches("refs/heads/").to_owned())
}
