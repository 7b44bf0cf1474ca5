//! The two halves of an undo: making a plan, which changes nothing, and carrying it out under the store's lock.

use super::passes::{self, Subject};
use super::plan::Plan;
use super::replay::{Replay, Replayed};
use super::request::{Request, Selector};
use super::select::{Scope, Selection};
use crate::config::Config;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Operation, Progress, SessionId, Store};

pub struct Rollback<'a> {
    store: &'a Store,
    places: &'a Places,
    request: &'a Request,
    /// For a guarded process, the only session or operation that it may undo.
    own: Option<SessionId>,
}

impl<'a> Rollback<'a> {
    pub fn new(store: &'a Store, config: &'a Config, request: &'a Request) -> Result<Self> {
        let own = store.borrow()?.map(|outer| outer.session_or_id());
        if own.is_some() && request.force {
            return Err(Error::of(ErrorKind::Refused, "a guarded command may not use --force")
                .with_hint("run `guard rollback --force` yourself, in a terminal outside guard"));
        }
        Ok(Self { store, places: &config.places, request, own })
    }

    /// Whether an earlier rollback or redo here was cut short. It must be finished before anything else.
    pub fn is_interrupted(&self) -> Result<bool> {
        let _lock = self.store.lock()?;
        Ok(Replay::interrupted(self.store, &self.places.workspace).is_some())
    }

    /// `None` if there was nothing to finish.
    pub fn finish_interrupted(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Option<Replayed>> {
        let _lock = self.store.lock()?;
        let Some(replay) = Replay::interrupted(self.store, &self.places.workspace) else { return Ok(None) };
        let targets = replay.targets().map(|id| self.store.find(id)).collect::<Result<Vec<_>>>()?;
        targets.iter().try_for_each(|target| self.scope().check_own(target))?;
        replay.run(&targets, self.store, self.places, self.request.force, progress).map(Some)
    }

    fn scope(&self) -> Scope<'_> {
        Scope::new(self.store, self.places, &self.request.only, self.own.clone())
    }

    /// Changes nothing. `None` if no operation fits the request.
    pub fn plan(&self) -> Result<Option<Plan>> {
        let selector = &self.request.selector;
        let mut scope = self.scope();
        loop {
            let selection = scope.select(selector)?;
            let is_named = matches!(selector, Selector::Id(_) | Selector::Redo);
            let counts = |it: &Operation| is_named || it.summary.total() > 0 || !it.gaps.is_empty();
            if !selection.operations.iter().any(counts) {
                return Ok(None);
            }
            let plan = self.plan_for(selection)?;
            // Repeating a rollback walks back, also past what it has undone as far as this request goes.
            let was_begun = plan.operations.iter().any(|it| !it.partly_reverted_by.is_empty());
            let is_spent = plan.changes.is_empty() && plan.conflicts.is_empty() && plan.expired.is_empty();
            if !(selector.walks_back() && was_begun && is_spent) {
                return Ok(Some(plan));
            }
            scope.passed_over.extend(plan.operations.into_iter().map(|operation| operation.id));
        }
    }

    fn plan_for(&self, Selection { mut operations, turn, doubts, remarks }: Selection) -> Result<Plan> {
        self.store.align(&mut operations);
        if let Some(foreign) = operations.iter().find(|it| it.is_foreign && it.summary.total() > 0)
            && !self.request.force
        {
            let place = self.places.show_in_full(&foreign.begin.workspace);
            let message =
                format!("cannot roll back {}: another project lies at {place} now", foreign.origin());
            return Err(Error::of(ErrorKind::Conflict, message).with_hint(
                "run this in the folder where its project is now; `--force` puts its files into this one",
            ));
        }
        let (mut subjects, mut failures) = (Vec::new(), Vec::new());
        let is_one_of_many = operations.len() > 1;
        for subject in Subject::read_all(self.store, operations, self.request) {
            match subject {
                Ok(subject) if is_one_of_many && subject.is_idle() => {}
                Ok(subject) => subjects.push(subject),
                Err(error) => failures.push(error),
            }
        }
        // A record that cannot be read blocks only itself.
        if !failures.is_empty() && subjects.iter().all(|it| it.operation.summary.total() == 0) {
            return Err(failures.remove(0));
        }
        let mut plan = passes::plan(self.store, self.places, self.request, subjects);
        plan.unreadable = failures.iter().map(Error::to_string).collect();
        plan.doubts.extend(doubts);
        plan.remarks.extend(remarks);
        plan.turn = turn;
        Ok(plan)
    }

    /// Carries out the plan. If it `may_be_stale`, as after a prompt, it is made again first.
    /// The inner error is a plan that was not carried out, because of its conflicts.
    pub fn run(
        &self,
        mut plan: Plan,
        may_be_stale: bool,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<std::result::Result<(Plan, Replayed), Plan>> {
        let _lock = self.store.lock()?;
        let mut latest = Vec::new();
        let mut stale = may_be_stale;
        for operation in &plan.operations {
            let now = self.store.close(operation)?;
            if now.reverted_by.is_some() {
                let message = format!("{} was rolled back meanwhile", now.origin());
                return Err(Error::of(ErrorKind::Conflict, message));
            }
            stale |= operation.progress != Progress::Closed
                || !now.expired.is_empty()
                || now.partly_reverted_by != operation.partly_reverted_by;
            latest.push(now);
        }
        if stale {
            let (mut earlier, selection) = (plan, Selection { operations: latest, ..Selection::default() });
            plan = self.plan_for(selection)?;
            // What was learnt in choosing the operations still holds.
            plan.turn = earlier.turn;
            plan.unreadable.append(&mut earlier.unreadable);
            earlier.doubts.retain(|doubt| !plan.doubts.contains(doubt));
            plan.doubts.append(&mut earlier.doubts);
        }
        if !plan.conflicts.is_empty() && !self.request.force {
            return Ok(Err(plan));
        }
        let has_plain_paths = plan.has_plain_paths && plan.conflicts.is_empty();
        let replay =
            Replay::write(self.store, self.places, std::mem::take(&mut plan.parts), has_plain_paths)?;
        let replayed = replay.run(&plan.operations, self.store, self.places, self.request.force, progress)?;
        Ok(Ok((plan, replayed)))
    }
}
