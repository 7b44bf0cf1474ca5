//! Runs a plan on a simulated file tree, to find every bad step before anything changes.

mod locate;
mod tree;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Problem;
use super::edit::Edit;
use super::read::{Action, Plan, Step, Target};
use super::rules::{PathRules, PathUse};
use crate::config::{Config, Profile};
use crate::disk::change::{Change, ChangeKind, Size};
use crate::dry_run::Fence;
use crate::error::{Error, ErrorKind, Result, describe};
use crate::platform::bytes::OsStrExt;
use crate::policy::{self, Decision, Verdict};
use crate::preview::Kind;
use crate::text::words::count;
use locate::{Locator, check_new_names};
use tree::{NodeId, Place, Tree};

/// The total time allowed for measuring the sizes of the folders that a plan moves, copies or deletes.
const COUNTING_BUDGET: Duration = Duration::from_millis(500);
/// Only this many missing paths get a "did you mean" suggestion, since looking for a similar name reads a whole folder.
const SUGGESTIONS: u32 = 20;

/// A plan whose steps all succeeded in a simulation of the current disk, with the exact edits to make and the policy's
/// verdict on them.
#[derive(Debug)]
pub struct CheckedPlan {
    /// The plan's changes, in the order of its steps.
    pub changes: Vec<Change>,
    pub decision: Decision,
    /// Each path that goes to the trash, with the reason that its step gives.
    pub reasons: Vec<(PathBuf, String)>,
    pub(super) step_count: usize,
    /// The edits to make, each with the number of its step.
    pub(super) edits: Vec<(usize, Edit)>,
}

impl CheckedPlan {
    /// Returns whether a person must approve the plan. Only the `auto` and `balanced` profiles apply a plan without
    /// asking, and only if its verdict is allow.
    pub fn needs_approval(&self, config: &Config) -> bool {
        let trusts_verdict = matches!(config.profile, Profile::Auto | Profile::Balanced);
        !self.edits.is_empty() && (!trusts_verdict || self.decision.verdict != Verdict::Allow)
    }

    /// Returns the text that takes the place of a command when the user's approval of this plan is stored. The text
    /// holds a hash of the edits, so that the approval fits no other plan.
    pub fn command(&self) -> OsString {
        let mut hasher = blake3::Hasher::new();
        for (_, edit) in &self.edits {
            let (tag, first, second) = match edit {
                Edit::Mkdir(path) => (b'k', path, path),
                Edit::Remove(path) => (b'r', path, path),
                Edit::Move { from, to } => (b'm', from, to),
                Edit::Copy { from, to } => (b'c', from, to),
            };
            for path in [first, second] {
                hasher.update(&[0, tag]).update(path.as_os_str().as_bytes());
            }
        }
        format!("{} {}", self.title(), &hasher.finalize().to_hex()[..24]).into()
    }

    /// Returns the name under which the history lists the applied plan, such as "guard apply: 3 steps".
    pub(super) fn title(&self) -> String {
        format!("guard apply: {}", count(self.step_count as u64, "step"))
    }

    /// Checks the plan again after the user has confirmed it, since the disk may have changed while they were reading.
    /// Fails if the plan would now make other edits, or destroy more.
    pub fn confirm_unchanged(&self, plan: &Plan, config: &Config, fences: &[Fence]) -> Result<()> {
        let why = match check(plan, config, fences) {
            Err(problems) => problems[0].to_string(),
            Ok(now) if now.edits != self.edits => "its paths now resolve to other files".into(),
            Ok(now) => {
                match self.changes.iter().zip(&now.changes).find(|(then, now)| destroys_more(then, now)) {
                    Some((change, _)) => {
                        format!(
                            "{} has grown or been replaced since the preview",
                            config.places.show(&change.path)
                        )
                    }
                    None => return Ok(()),
                }
            }
        };
        Err(Error::of(
            ErrorKind::Conflict,
            format!("files changed while the plan waited, so nothing was applied: {why}"),
        )
        .with_hint("apply it again to see a fresh preview"))
    }
}

/// Returns whether a change would destroy more `now` than it did `then`, when the user was shown it.
fn destroys_more(then: &Change, now: &Change) -> bool {
    let grew =
        |(then, now): (Size, Size)| !then.partial && (now.files > then.files || now.bytes > then.bytes);
    then.destroys() && (then.is_dir != now.is_dir || then.size.zip(now.size).is_some_and(grew))
}

/// Checks every step of `plan` against the disk, without changing anything. `fences` are the sandbox's access rules for
/// paths.
pub fn check(plan: &Plan, config: &Config, fences: &[Fence]) -> Result<CheckedPlan, Vec<Problem>> {
    let mut checker = Checker {
        config,
        rules: PathRules::new(config, fences),
        tree: Tree::default(),
        counting_left: COUNTING_BUDGET,
        suggestions_left: SUGGESTIONS,
        step_number: 0,
        edits: Vec::with_capacity(plan.steps.len()),
        changes: Vec::with_capacity(plan.steps.len()),
        reasons: Vec::new(),
        problems: Vec::new(),
    };
    for step in &plan.steps {
        checker.step_number += 1;
        if let Err(message) = step.as_ref().map_err(String::clone).and_then(|step| checker.simulate(step)) {
            checker.report_problem(message);
        }
    }
    let Checker { edits, changes, reasons, problems, .. } = checker;
    if !problems.is_empty() {
        return Err(problems);
    }
    let decision = policy::judge_changes(&changes, config);
    Ok(CheckedPlan { changes, decision, reasons, step_count: plan.steps.len(), edits })
}

/// The state of one simulation of a plan: the simulated tree, and the edits, changes and problems found so far.
struct Checker<'a> {
    config: &'a Config,
    rules: PathRules<'a>,
    tree: Tree,
    /// The time that is left for measuring the sizes of folders.
    counting_left: Duration,
    suggestions_left: u32,
    /// The number of the step that is being simulated.
    step_number: usize,
    edits: Vec<(usize, Edit)>,
    changes: Vec<Change>,
    reasons: Vec<(PathBuf, String)>,
    problems: Vec<Problem>,
}

impl Checker<'_> {
    fn locator(&mut self) -> Locator<'_> {
        Locator {
            places: &self.config.places,
            rules: &self.rules,
            tree: &mut self.tree,
            suggestions_left: &mut self.suggestions_left,
        }
    }

    /// Simulates one step. A step that is only forbidden, as on a protected path, is reported but still changes the
    /// simulated tree. Otherwise each later step that depends on it would be reported too.
    fn simulate(&mut self, step: &Step) -> Result<(), String> {
        match &step.action {
            Action::Keep => Ok(()),
            Action::Mkdir => self.mkdir(&step.path),
            Action::Delete { only_if_empty } => self.delete(step, *only_if_empty),
            Action::Move(target) => self.transfer(step, target, PathUse::Change),
            Action::Copy(target) => self.transfer(step, target, PathUse::Read),
        }
    }

    fn mkdir(&mut self, text: &str) -> Result<(), String> {
        let mut place = self.locator().locate(text)?;
        if place.node().is_some() {
            let shown = self.show(&place);
            let is_folder =
                self.tree.follow(&mut place).is_ok() && self.tree.kind_at(&place) == Some(Kind::Folder);
            return if is_folder { Ok(()) } else { Err(format!("{shown} exists and is not a folder")) };
        }
        check_new_names(&place, text, "".as_ref())?;
        let folder = self.tree.make(Kind::Folder);
        self.permit(&place, folder, PathUse::Change);
        self.put(&place, folder);
        self.record_mkdir(place.path);
        Ok(())
    }

    fn delete(&mut self, step: &Step, only_if_empty: bool) -> Result<(), String> {
        let (place, node) = self.locator().locate_source(&step.path)?;
        if only_if_empty && self.tree[node].kind == Kind::Folder {
            let first_entry = self.tree.visit(node, &mut |_, _, _| ControlFlow::Break(()));
            if !matches!(first_entry, Ok(None)) {
                return Err(format!("{} is not empty", self.show(&place)));
            }
        }
        self.permit(&place, node, PathUse::Change);
        self.tree.vacate(&place, self.step_number);
        self.record_removal(ChangeKind::Delete, place.path, node, step);
        Ok(())
    }

    /// Simulates a move or a copy. `usage` tells them apart: a move changes its source, and a copy only reads it.
    fn transfer(&mut self, step: &Step, target: &Target, usage: PathUse) -> Result<(), String> {
        let (source, node) =
            self.locator().locate_source(&step.path).inspect_err(|_| self.reserve(target, &step.path))?;
        let place = self.locator().locate_target(target, &source, &step.path)?;
        if place.node() == Some(node) {
            return Err(format!("{} is its own target", self.show(&source)));
        }
        if place.passes_through(node) {
            return Err(format!("cannot put {} into itself, at {}", self.show(&source), self.show(&place)));
        }
        if self.permit(&source, node, usage) {
            self.permit(&place, node, PathUse::Change);
        }
        if let Some(occupant) = place.node() {
            self.check_overwrite(&place, occupant, node, target.overwrite)?;
            self.record_removal(ChangeKind::Modify, place.path.clone(), occupant, step);
        }
        let arrival = match usage {
            PathUse::Read => self.tree.duplicate(node),
            PathUse::Change => {
                self.tree.vacate(&source, self.step_number);
                node
            }
        };
        self.put(&place, arrival);
        let replaces = place.node().is_some();
        let (from, to) = (source.path, place.path);
        if usage == PathUse::Change {
            let change = Change { from: Some(from.clone()), ..self.change(ChangeKind::Move, &to, node) };
            self.changes.push(change);
            self.edits.push((self.step_number, Edit::Move { from, to }));
        } else {
            let change = (!replaces).then(|| self.change(ChangeKind::Create, &to, node));
            self.changes.extend(change);
            self.edits.push((self.step_number, Edit::Copy { from, to }));
        }
        Ok(())
    }

    /// Puts a placeholder file at the target of a step whose source is missing. A later step with the same target is
    /// then reported in the same check.
    fn reserve(&mut self, target: &Target, source_text: &str) {
        if let Ok(source) = self.locator().locate(source_text)
            && let Ok(place) = self.locator().locate_target(target, &source, source_text)
            && place.node().is_none()
            // A source without an extension may be a folder, into which later steps move files. A placeholder file
            // would make those steps fail.
            && source.path.extension().is_some()
        {
            let placeholder = self.tree.make(Kind::File);
            self.tree.put(&place, placeholder, self.step_number);
        }
    }

    /// Fails unless `arrival` may replace `occupant`, which is at `place` now. `may_overwrite` is the step's
    /// `overwrite` key.
    fn check_overwrite(
        &self,
        place: &Place,
        occupant: NodeId,
        arrival: NodeId,
        may_overwrite: bool,
    ) -> Result<(), String> {
        let shown = self.show(place);
        Err(match (self.tree[occupant].placed_by, self.tree[occupant].kind, self.tree[arrival].kind) {
            (Some(step), ..) => format!("{shown} is also the target of step {step}"),
            (_, Kind::Folder, _) => {
                format!("the folder {shown} exists, and folders are never merged or overwritten")
            }
            (_, _, Kind::Folder) => format!("{shown} exists and is not a folder"),
            _ if !may_overwrite => format!("{shown} exists; add \"overwrite\": true to replace it"),
            _ => return Ok(()),
        })
    }

    /// Returns whether `node`, with all that it holds, may be used at `place`, and reports a problem if not.
    fn permit(&mut self, place: &Place, node: NodeId, usage: PathUse) -> bool {
        let Some(message) = self.objection(place, node, usage) else { return true };
        self.report_problem(message);
        false
    }

    /// Returns the reason why `node`, or something inside it, may not be used at `place`, if there is one.
    fn objection(&mut self, place: &Place, node: NodeId, usage: PathUse) -> Option<String> {
        let mut touched = place.path.ancestors().take(place.missing().max(1));
        if let Some(objection) = touched.find_map(|path| self.rules.objection(path, usage)) {
            return Some(objection);
        }
        match usage {
            PathUse::Change if place.node().is_some() && self.rules.holds_store(&place.path) => {
                return Some(format!("{} is protected: it holds guard's store", self.show(place)));
            }
            PathUse::Change if !self.tree.may_change(place) => {
                return Some(format!("no permission to change the folder that holds {}", self.show(place)));
            }
            PathUse::Read if self.tree[node].kind == Kind::Special => {
                return Some(format!("cannot copy {}: it is a pipe, a socket or a device", self.show(place)));
            }
            PathUse::Read if !self.tree.may_open(node) => {
                return Some(format!("no permission to read {}", self.show(place)));
            }
            _ if self.tree[node].kind != Kind::Folder
                || !self.rules.must_check_contents(&place.path, usage) =>
            {
                return None;
            }
            _ => {}
        }
        let inside = self.tree.visit(node, &mut |path, _, _| {
            let objection = self.rules.objection(&place.path.join(path), usage);
            objection.map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        inside.unwrap_or_else(|error| {
            Some(format!("cannot look inside {}: {}", self.show(place), describe(&error)))
        })
    }

    /// Puts `node` at `place` in the simulated tree, and records the creation of any missing parent folders.
    fn put(&mut self, place: &Place, node: NodeId) {
        for parent in self.tree.put(place, node, self.step_number) {
            self.record_mkdir(parent);
        }
    }

    fn record_mkdir(&mut self, path: PathBuf) {
        let size = Some(Size::default());
        self.changes.push(Change { is_dir: true, size, ..Change::new(ChangeKind::Create, &path) });
        self.edits.push((self.step_number, Edit::Mkdir(path)));
    }

    fn record_removal(&mut self, kind: ChangeKind, path: PathBuf, node: NodeId, step: &Step) {
        let change = self.change(kind, &path, node);
        self.changes.push(change);
        self.reasons.extend(step.reason.clone().map(|reason| (path.clone(), reason)));
        self.edits.push((self.step_number, Edit::Remove(path)));
    }

    /// Describes a change to `node` for the preview, with the node's size.
    fn change(&mut self, kind: ChangeKind, path: &Path, node: NodeId) -> Change {
        let is_dir = self.tree[node].kind == Kind::Folder;
        let size = if is_dir {
            self.measure(node)
        } else {
            Size { files: 1, bytes: self.tree[node].bytes, partial: false }
        };
        Change { is_dir, size: Some(size), ..Change::new(kind, path) }
    }

    /// Measures a folder as it will be at this step, after the earlier steps have moved or deleted parts of it. The
    /// size is partial if time runs out.
    fn measure(&mut self, folder: NodeId) -> Size {
        let mut size = Size { partial: true, ..Size::default() };
        if self.counting_left.is_zero() {
            return size;
        }
        let start = Instant::now();
        let stopped = self.tree.visit(folder, &mut |_, kind, bytes| {
            if kind != Kind::Folder {
                size.files += 1;
                size.bytes = size.bytes.saturating_add(bytes);
            }
            if start.elapsed() < self.counting_left {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        self.counting_left = self.counting_left.saturating_sub(start.elapsed());
        Size { partial: !matches!(stopped, Ok(None)), ..size }
    }

    fn report_problem(&mut self, message: String) {
        self.problems.push(Problem { step: self.step_number, message });
    }

    fn show(&self, place: &Place) -> String {
        self.config.places.show(&place.path)
    }
}
