//! The two halves of an undo: making a plan, which changes nothing, and carrying it out under the store's lock.

use std::path::Path;

use super::conflict::ConflictKind;
use super::later::LaterHistory;
use super::plan::{Plan, Remedy};
use super::planner::plan_until_stable;
use super::replay::{Replay, Replayed};
use super::request::{Request, Selector};
use super::scope::{Scope, Selection};
use super::select::select;
use super::{reported_empty, reversals, turns};

use crate::config::Config;
use crate::disk::git;
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::{title_of, title_of_turn, turn_of};
use crate::store::{Operation, Progress, Store, Turn, workspaces};

/// The most conflicting later turns for which guard works out whether `--with-later` would help. Each turn costs one
/// more plan. The limit does not apply if the user has given `--with-later`.
const MOST_BLOCKERS_TRIED: usize = 12;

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
    /// Nothing was done, because files have changed since the plan was made. This holds the new plan.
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
        Ok(Self { scope: Scope { store, places: &config.places, request, own, skipped: Default::default() } })
    }

    /// Returns whether a rollback or redo in this workspace was interrupted. It must be finished before another starts.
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
            let selection = select(&self.scope)?;
            let is_named = matches!(selector, Selector::Id(_) | Selector::Redo);
            let has_effects = |it: &Operation| {
                is_named || it.summary.total() > 0 || !it.gaps.is_empty() || !it.begin.side_effects.is_empty()
            };
            if !selection.operations.iter().any(has_effects) && !matches!(selector, Selector::Checkpoint(_)) {
                return Ok(Planned::Nothing(selection.already_undone));
            }
            let plan = self.plan_with_remedy(selection)?;
            // If the selected operations have nothing to take back, an undo with no id moves on to older ones. It does
            // so only if they were partly undone before, or if an earlier undo has already told the user about them.
            let was_partly_undone =
                plan.operations.iter().any(|it| !it.reversals.is_empty()) && plan.report.expired.is_empty();
            if !selector.walks_back()
                || !plan.is_empty()
                || !(was_partly_undone || reported_empty::check_and_record(&self.scope, &plan.operations))
            {
                return Ok(Planned::Plan(plan));
            }
            self.scope.skipped.extend(plan.operations.into_iter().map(|operation| operation.id));
        }
    }

    /// Plans the undo of `selection`. If the plan has conflicts, this makes trial plans to find out which flags would
    /// resolve them, and records the answer in `Plan::remedy`.
    fn plan_with_remedy(&self, selection: Selection) -> Result<Plan> {
        let request = self.scope.request;
        let mut plan = self.plan_for(selection.clone(), request)?;
        if plan.conflicts.is_empty() || (request.force && !request.with_later) {
            return Ok(plan);
        }
        let (blockers, with_later) = self.blockers(&selection, &plan)?;
        let resolves_all = with_later.as_ref().is_some_and(|plan| plan.conflicts.is_empty());
        if let Some(with_later) = with_later.filter(|_| request.with_later) {
            plan = with_later;
        }
        if plan.conflicts.is_empty() || request.force {
            return Ok(plan);
        }
        let keep_git = plan.has_conflict_in_git() && !request.keep_git;
        let lenient = Request {
            merge: true,
            keep_git: keep_git || request.keep_git,
            lists_texts: false,
            ..request.clone()
        };
        let trial = self.plan_for(selection, &lenient)?;
        for conflict in &mut plan.conflicts {
            let remains = trial.conflicts.binary_search_by(|it| it.path.cmp(&conflict.path)).is_ok();
            conflict.merges = !request.merge && !remains && conflict.repository.is_none();
        }
        plan.remedy = Remedy {
            merge: plan.conflicts.iter().any(|conflict| conflict.merges),
            keep_git,
            with_later: resolves_all && !request.with_later && !plan.is_redo(),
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

    /// Returns the later turns and commands that must be undone too to resolve the conflicts of `plan`, and a plan that
    /// includes them. That plan is `None` if there are no such turns, or too many to try.
    fn blockers(&self, selection: &Selection, plan: &Plan) -> Result<(Vec<Blocker>, Option<Plan>)> {
        let request = Request { force: false, lists_texts: false, ..self.scope.request.clone() };
        let plan_with = |blockers: &[Blocker], request: &Request| {
            self.plan_for(self.with_blockers(selection, blockers)?, request)
        };
        let mut blockers: Vec<Blocker> = Vec::new();
        let mut latest: Option<Plan> = None;
        loop {
            let plan = latest.as_ref().unwrap_or(plan);
            let found = self.direct_blockers(plan);
            if found.is_empty() || (blockers.len() + found.len() > MOST_BLOCKERS_TRIED && !request.with_later)
            {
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
        // Drop each blocker that can stay without adding a conflict.
        let fewest = latest.map_or(0, |plan| plan.conflicts.len());
        for at in (0..blockers.len()).rev() {
            let dropped = blockers.remove(at);
            if plan_with(&blockers, &request)?.conflicts.len() > fewest {
                blockers.insert(at, dropped);
            }
        }
        let plan = plan_with(&blockers, self.scope.request)?;
        Ok((blockers, Some(plan)))
    }

    /// Returns the later turns and commands that have changed a path at which `plan` has a conflict.
    fn direct_blockers(&self, plan: &Plan) -> Vec<Blocker> {
        let paths: Vec<&Path> =
            plan.conflicts.iter().filter(|it| !it.why.is_loss()).map(|it| it.path.as_path()).collect();
        let (later, mut blockers) = (LaterHistory::new(self.scope.store, &plan.operations), Vec::new());
        for operation in later.that_changed(&paths).into_iter().filter(|it| self.scope.is_undoable(it)) {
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

    /// Returns `selection` with the operations of `blockers` added.
    fn with_blockers(&self, selection: &Selection, blockers: &[Blocker]) -> Result<Selection> {
        let turns = blockers
            .iter()
            .filter_map(|it| if let Blocker::Turn(turn) = it { Some(turn.clone()) } else { None });
        let mut all = turns::operations_of(&self.scope, turns.collect())?;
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

    /// Makes one plan for `selection`. Without `--force`, it fails if the operations belong to another project that
    /// used to be at the same path.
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
            operations.iter().find_map(branch_if_switched).filter(|_| !is_checkpoint && !plan.moves_head);
        plan.turn_count = turns.len();
        plan.turn = turns.pop();
        Ok(Plan { operations, ..plan })
    }

    /// Carries out the plan under the store's lock. If the plan may be out of date, it is made again first.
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
            // The old steps are dropped first, so that two huge lists of steps are never in memory at once.
            plan.steps = Default::default();
            let earlier = std::mem::replace(&mut plan, self.plan_with_remedy(Selection::of(latest))?);
            let does_more = plan.does_more_than(&earlier);
            plan.take_over_from(earlier);
            if (was_confirmed && does_more) || (!plan.conflicts.is_empty() && !request.force) {
                return Ok(RunOutcome::Replanned(plan));
            }
        }
        let begin = reversals::begin_of(&plan, request, places, self.scope.own.clone());
        let replay = Replay::prepare(store, begin, std::mem::take(&mut plan.steps), plan.report.clone())?;
        let (_, replayed) = replay.run(places, request.force, progress)?;
        Ok(RunOutcome::Applied(plan, replayed))
    }
}

/// Returns the branch that the operation ran on, if another branch is checked out now.
fn branch_if_switched(operation: &Operation) -> Option<String> {
    let branch = operation.begin.branch.as_ref().filter(|_| operation.is_forward())?;
    let is_left = git::branch_of(&operation.begin.workspace).is_some_and(|now| now != *branch);
    is_left.then(|| branch.trim_start_matches("refs/heads/").to_owned())
}
