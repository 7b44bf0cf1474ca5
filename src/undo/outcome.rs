//! Runs one undo from request to result. The command line, MCP, the hooks, the timeline and the library all come
//! through here, so that none of them can report a partial undo as a complete one.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::plan::Plan;
use super::replay::Replayed;
use super::request::{Request, Selector};
use super::rollback::{Planned, Rollback, RunOutcome};
use crate::config::Config;
use crate::database::Databases;
use crate::database::calls::Calls;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::{title_of, title_of_turn};
use crate::store::{Kind, Operation, SideEffectKind, Store};
use crate::text::escape::{escape, for_json};
use crate::text::words;

/// The caller of an undo, which may review its plans and follow its progress. `()` accepts every plan.
pub trait Frontend {
    /// Receives each plan before anything changes, even a plan that has conflicts. Returning an error ends the undo.
    fn review(&mut self, _plan: &Plan, _request: &Request) -> Result<Review> {
        Ok(Review::Proceed)
    }

    /// Receives the number of steps that are done, and the total number of steps.
    fn progress(&mut self, _done: u64, _total: u64) {}
}

impl Frontend for () {}

/// A frontend's answer to a plan.
pub enum Review {
    /// Carry out the plan, unless it has conflicts that are not forced, or this is a dry run.
    Proceed,
    /// Proceed, but make the plan again first, since files may have changed while the user was asked.
    Confirmed,
    /// Drop the plan, and plan for this request instead.
    Instead(Request),
    Stop,
}

/// How an undo ended, in one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    /// The plan was carried out, but some file was not restored, or guard did not record all that the operations did.
    Incomplete,
    DryRun,
    /// The frontend stopped the undo.
    Refused,
    Conflict,
    /// There was nothing to undo.
    Nothing,
    /// No plan was made, because the request is a dry run and an earlier rollback must be finished first.
    Interrupted,
}

/// The result of an undo: its status, its plan, and what was done.
///
/// Files have changed only if the status is `Done` or `Incomplete`. A conflict, or having nothing to undo, is an
/// outcome and not an error. Every frontend takes its messages and its JSON from this type.
#[derive(Debug)]
pub struct Outcome {
    pub status: Status,
    pub plan: Plan,
    pub replayed: Replayed,
    /// Whether the undo only finished an interrupted rollback, and did not get to the request.
    pub only_finished: bool,
    /// Why nothing was changed, for `Conflict` and `Nothing`.
    pub refusal: Option<Error>,
    selector: Selector,
}

/// Plans the undo that `request` asks for, and carries it out if `frontend` agrees. It prints nothing. An error means
/// that guard failed, or that the request is not valid.
pub fn perform(
    store: &Store,
    config: &Config,
    mut request: Request,
    frontend: &mut dyn Frontend,
) -> Result<Outcome> {
    let places = &config.places;
    let rollback = Rollback::new(store, config, &request)?;
    if request.dry_run && rollback.is_interrupted()? {
        return Ok(Outcome::unchanged(Status::Interrupted, Plan::default(), &request));
    }
    if let Some((plan, replayed)) =
        rollback.finish_interrupted(&mut |done, total| frontend.progress(done, total))?
    {
        return Ok(Outcome { only_finished: true, ..Outcome::of(plan, replayed, &request) });
    }
    Databases::find(&places.store, &places.workspace)
        .iter()
        .for_each(|databases| Calls::new(store, databases).record_open_calls());
    let mut replanned = None;
    loop {
        let mut rollback = Rollback::new(store, config, &request)?;
        let planned = match replanned.take() {
            Some(plan) => Planned::Plan(plan),
            None => rollback.plan()?,
        };
        let plan = match planned {
            Planned::Plan(plan) => plan,
            Planned::Nothing(already_undone) => {
                return Ok(Outcome::nothing(
                    Plan::default(),
                    &request,
                    nothing_selected(&request, places, already_undone),
                ));
            }
        };
        if let Some(error) = nothing_to_do(&plan, &request) {
            return Ok(Outcome::nothing(plan, &request, error));
        }
        let is_refused = !plan.conflicts.is_empty() && !request.force;
        let was_confirmed = match frontend.review(&plan, &request)? {
            Review::Instead(other) => {
                request = other;
                continue;
            }
            _ if is_refused => return Ok(Outcome::conflict(plan, &request, places)),
            Review::Stop => return Ok(Outcome::unchanged(Status::Refused, plan, &request)),
            _ if request.dry_run => return Ok(Outcome::unchanged(Status::DryRun, plan, &request)),
            Review::Confirmed => true,
            Review::Proceed => false,
        };
        match rollback.run(plan, was_confirmed, &mut |done, total| frontend.progress(done, total))? {
            RunOutcome::Applied(plan, replayed) => return Ok(Outcome::of(plan, replayed, &request)),
            RunOutcome::Replanned(plan) => replanned = Some(plan),
        }
    }
}

/// Rolls back one operation without asking and without force. It is an error if anything does not come back.
pub fn undo(store: &Store, config: &Config, id: &str, progress: &mut dyn FnMut(u64, u64)) -> Result<()> {
    struct Unattended<'a>(&'a mut dyn FnMut(u64, u64));
    impl Frontend for Unattended<'_> {
        fn progress(&mut self, done: u64, total: u64) {
            (self.0)(done, total);
        }
    }
    let request = Request { selector: Selector::Id(id.into()), ..Request::default() };
    perform_after_unfinished(store, config, &request, &mut Unattended(progress))?
        .into_result(&config.places)
        .map(drop)
}

/// Finishes any interrupted rollback, and then carries out `request`. [`perform`] stops once it has finished one.
pub fn perform_after_unfinished(
    store: &Store,
    config: &Config,
    request: &Request,
    frontend: &mut dyn Frontend,
) -> Result<Outcome> {
    loop {
        let outcome = perform(store, config, request.clone(), frontend)?;
        let is_requested = |target: &Operation| match &request.selector {
            Selector::Id(id) => target.origin().starts_with(id.as_str()),
            _ => false,
        };
        if !outcome.only_finished || outcome.replayed.targets.iter().any(is_requested) {
            return Ok(outcome);
        }
    }
}

/// Returns the error for a request that selects no operation.
fn nothing_selected(request: &Request, places: &Places, already_undone: Option<String>) -> Error {
    if let Some(message) = already_undone {
        return Error::of(ErrorKind::Conflict, message).with_hint("`guard redo` reverses the newest undo");
    }
    let place = request.only.first().unwrap_or(&places.workspace);
    let verb = match request.selector {
        Selector::Redo => "redo",
        Selector::Turn(_) | Selector::SinceTurn(_) => "undo",
        _ => "roll back",
    };
    Error::of(ErrorKind::NotFound, format!("nothing to {verb} in {}", escape(place)))
        .with_hint("`guard log` lists the operations")
}

/// Returns the reason to refuse a plan that changes nothing, and so would only mark its operations as undone.
fn nothing_to_do(plan: &Plan, request: &Request) -> Option<Error> {
    let report = &plan.report;
    if !plan.is_empty() || matches!(request.selector, Selector::Checkpoint(_)) {
        return None;
    }
    let (kind, hint) = if !report.expired.is_empty() {
        (
            ErrorKind::Damaged,
            "`guard log` shows what has expired; `guard rollback ID` undoes another operation",
        )
    } else if !report.skipped.is_empty() || !request.only.is_empty() {
        (
            ErrorKind::NotFound,
            "`guard show` lists what it changed; `guard rollback ID` undoes another operation",
        )
    } else if request.selector.is_by_turn() || plan.other_branch.is_some() {
        return Some(nothing_in_turn(plan, request));
    } else if !report.caches.is_empty() && report.stale.is_empty() {
        (ErrorKind::NotFound, "`--path FOLDER` rolls back a shared cache")
    } else if !report.lost.is_empty()
        || (!report.doubts.is_empty() && !matches!(request.selector, Selector::Id(_) | Selector::Redo))
    {
        (ErrorKind::NotFound, "what was changed was not captured")
    } else {
        return None;
    };
    Some(Error::of(kind, "nothing there can be rolled back").with_hint(hint))
}

/// Returns the error that explains why the selected turn has nothing to take back.
fn nothing_in_turn(plan: &Plan, request: &Request) -> Error {
    let what = plan
        .turn
        .as_ref()
        .map(title_of_turn)
        .or_else(|| plan.operations.first().map(title_of))
        .unwrap_or_default();
    let report = &plan.report;
    let is_out_of_reach = !(report.stays.is_empty()
        && report.doubts.is_empty()
        && report.lost.is_empty()
        && report.stale.is_empty());
    let why = match &plan.other_branch {
        Some(branch) => format!("its work is on the branch {}", escape(branch)),
        None if !report.unsure.is_empty() => "all that changed may be somebody else's work".into(),
        None if is_out_of_reach => "what it did is out of guard's reach".into(),
        None => "its files are already as they were, so its work was stashed or taken back".into(),
    };
    let hint = match request.selector {
        Selector::Turn(None) => "nothing was changed. Undo once more to go on to the one before it",
        _ => "nothing was changed",
    };
    Error::of(ErrorKind::NotFound, format!("{what} has nothing to take back: {why}")).with_hint(hint)
}

impl Outcome {
    /// Makes the outcome of a plan that was carried out.
    fn of(plan: Plan, replayed: Replayed, request: &Request) -> Self {
        let mut outcome = Self { replayed, ..Self::unchanged(Status::Done, plan, request) };
        if outcome.has_failed() || !outcome.plan.report.doubts.is_empty() {
            outcome.status = Status::Incomplete;
        }
        outcome
    }

    /// Makes the outcome of an undo that changed no file.
    fn unchanged(status: Status, plan: Plan, request: &Request) -> Self {
        let selector = request.selector.clone();
        Self { status, plan, replayed: Replayed::default(), only_finished: false, refusal: None, selector }
    }

    fn nothing(plan: Plan, request: &Request, why: Error) -> Self {
        Self { refusal: Some(why), ..Self::unchanged(Status::Nothing, plan, request) }
    }

    fn conflict(plan: Plan, request: &Request, places: &Places) -> Self {
        Self { refusal: Some(plan.refusal(places)), ..Self::unchanged(Status::Conflict, plan, request) }
    }

    pub fn was_carried_out(&self) -> bool {
        matches!(self.status, Status::Done | Status::Incomplete)
    }

    /// Returns whether a step failed, a saved copy was lost, or an operation's journal could not be read.
    pub fn has_failed(&self) -> bool {
        !self.replayed.failures.is_empty()
            || !self.plan.report.lost.is_empty()
            || !self.plan.report.unreadable.is_empty()
    }

    /// Returns whether everything that the operations did is undone, except build output, caches and installed
    /// packages.
    pub fn is_complete(&self) -> bool {
        let report = &self.plan.report;
        let only_packages_stay = report.stays.iter().all(|effect| effect.kind == SideEffectKind::Packages);
        self.status == Status::Done
            && !self.replayed.partly
            && report.expired.is_empty()
            && report.unsure.is_empty()
            && only_packages_stay
    }

    /// Returns the operations that were rolled back, or that would have been.
    pub fn operations(&self) -> &[Operation] {
        if self.was_carried_out() { &self.replayed.targets } else { &self.plan.operations }
    }

    /// Returns the warnings to show along with the [`headline`](Self::headline).
    pub fn warnings(&self, places: &Places) -> Vec<String> {
        let mut warnings = self.plan.warnings(places);
        warnings.extend(self.replayed.failures.iter().cloned());
        if self.only_finished {
            warnings.push("this only finished an interrupted rollback".into());
        }
        warnings
    }

    /// Sums up an undo that was carried out, as in "rolled back part of k3f9 `make`; `guard redo` undoes this".
    pub fn headline(&self) -> String {
        let is_redo = self.operations().first().is_some_and(|it| it.begin.kind == Kind::Rollback);
        let (done, back) = match self.selector {
            _ if is_redo && self.plan.turn.is_some() && self.plan.turn_count <= 1 => {
                ("redid", "`guard undo` takes it back")
            }
            _ if is_redo => ("redid", "`guard rollback` undoes this"),
            Selector::Turn(_) | Selector::SinceTurn(_) => ("undid", "`guard redo` brings it back"),
            _ => ("rolled back", "`guard redo` undoes this"),
        };
        let is_partial = self.replayed.partly || self.has_failed() || !self.plan.report.expired.is_empty();
        let extent = match self.status {
            _ if is_partial => "part of ",
            Status::Incomplete => "only what is recorded of ",
            _ => "",
        };
        let report = &self.plan.report;
        let rest = [
            (report.stale.is_empty(), "build output"),
            (report.caches.is_empty(), "shared caches"),
            (report.unsure.is_empty(), "changes that may be somebody else's"),
            (report.stays.is_empty(), "what it did beyond files"),
        ];
        let rest: Vec<&str> =
            rest.into_iter().filter_map(|(is_none, what)| (!is_none).then_some(what)).collect();
        let but = if rest.is_empty() { String::new() } else { format!(", but for {}", rest.join(" and ")) };
        if let Selector::Checkpoint(way_back) = &self.selector {
            let part = if is_partial { " in part" } else { "" };
            return format!("went back{part} to {}{but}; {back}", way_back.title);
        }
        let counted: Vec<&Operation> = self.operations().iter().filter(|it| it.summary.total() > 0).collect();
        let what = match (&self.plan.turn, counted.as_slice(), self.operations()) {
            (Some(turn), ..) if self.plan.turn_count > 1 => format!(
                "{} and {}",
                title_of_turn(turn),
                words::count(self.plan.turn_count as u64 - 1, "later turn")
            ),
            (Some(turn), ..) => title_of_turn(turn),
            (None, &[only], _) if only.origins().len() > 1 && only.checkpoint().is_none() => {
                words::count(only.origins().len() as u64, "operation")
            }
            (None, &[only], _) | (None, [], [only]) => title_of(only),
            (None, ..) => words::count(counted.len() as u64, "operation"),
        };
        format!("{done} {extent}{what}{but}; {back}")
    }

    /// Returns an error if the undo had a conflict or could not restore everything, and otherwise the outcome itself.
    pub fn into_result(mut self, places: &Places) -> Result<Self> {
        let mut shortfalls = self.plan.shortfalls(places);
        shortfalls.extend(self.replayed.failures.iter().cloned());
        let hint = match self.refusal.take() {
            Some(refusal) if self.status == Status::Conflict => return Err(refusal),
            _ if shortfalls.is_empty() => return Ok(self),
            Some(_) => "nothing was changed",
            None => "the rest was undone",
        };
        let what = self.operations().first().map_or("it", |operation| operation.origin());
        let message = format!("cannot roll back all of {what}: {}", shortfalls.join("; "));
        Err(Error::of(ErrorKind::Damaged, message).with_hint(hint))
    }

    /// Returns the outcome as `--json` prints it.
    pub fn json(&self, places: &Places) -> Value {
        let plan = &self.plan;
        let paths = |paths: &[PathBuf]| paths.iter().map(for_json).collect::<Vec<_>>();
        let conflicts = plan.conflicts.iter().map(|conflict| {
            json!({"id": conflict.id, "path": for_json(&conflict.path), "reason": conflict.reason(), "merges": conflict.merges})
        });
        let is_only_one = self.operations().len() == 1;
        let listed = self
            .operations()
            .iter()
            .filter(|it| it.summary.total() > 0 || !it.gaps.is_empty() || is_only_one);
        json!({
            "status": self.status,
            "complete": self.is_complete(),
            "turn": plan.turn.as_ref().map(|turn| json!({"id": turn.id, "prompt": turn.prompt})),
            "operations": listed.flat_map(Operation::origins).collect::<Vec<_>>(),
            "changes": plan.changes,
            "conflicts": conflicts.collect::<Vec<_>>(),
            "merged": paths(&plan.report.merged),
            "skipped": paths(&plan.report.skipped),
            "marked": paths(&plan.report.marked),
            "unsure": paths(&plan.report.unsure),
            "stays": plan.report.stays,
            "stale": paths(&plan.report.stale),
            "caches": paths(&plan.report.caches),
            "expired": paths(&plan.report.expired),
            "lost": paths(&plan.report.lost),
            "warnings": self.warnings(places),
        })
    }
}
