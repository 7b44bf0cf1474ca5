//! Makes a plan for a list of operations, or for a return to a checkpoint.
//!
//! Leaving out a path can raise new conflicts and resolve others. So the planner works in passes. Each pass runs all
//! the stages from the start, until a pass finds nothing more to leave out. A pass consumes the changes that it has
//! read, which keeps the memory of a huge undo low, so the rare second pass reads the journals again.

use rustc_hash::FxHashSet;

use super::arrange::arrange;
use super::databases::DatabasePlanner;
use super::filter::{PathFilter, SkipReason};
use super::later::LaterHistory;
use super::net_changes::NetChanges;
use super::pass::{PlanningPass, Skip};
use super::plan::Plan;
use super::request::{Request, Selector};
use super::resolve::{self, Faults};
use super::sqlite::SqliteDatabase;
use super::{git, locate};
use crate::disk::parallel;
use crate::disk::places::Places;
use crate::error::{Error, Result};
use crate::store::tracks::Track;
use crate::store::{Fault, Operation, SideEffectKind, Store, Version};

/// Plans the undo of `operations`, repeating passes until no more paths are left out. Changes no file, and fails if
/// none of the operations can be read.
pub fn plan_until_stable(
    store: &Store,
    places: &Places,
    operations: &[Operation],
    request: &Request,
) -> Result<Plan> {
    // A checkpoint brings its own list of changes. The operations since then are only marked as undone.
    let way_back = if let Selector::Checkpoint(way_back) = &request.selector { Some(way_back) } else { None };
    let undone = if way_back.is_some() { &[] } else { operations };
    let later = LaterHistory::new(store, undone);
    let mut filter = PathFilter::new(&request.only);
    request.exclude.iter().for_each(|path| _ = filter.skip(path, SkipReason::Excluded));
    request.hunks.iter().for_each(|hunk| _ = filter.skip(&hunk.path, SkipReason::Hunks));
    let (mut remarks, mut faults) = (Vec::new(), Faults::default());
    loop {
        let mut pass = PlanningPass { filter: filter.clone(), ..PlanningPass::new(&later, places, request) };
        let NetChanges { mut tracks, not_undone, report, failures } = match way_back {
            Some(way_back) => NetChanges::of_changes(&way_back.changes),
            None => NetChanges::read(&later, request, &filter, &mut pass.values),
        };
        // An operation whose journal cannot be read does not block the others.
        let (unread, mut failures): (Vec<_>, Vec<_>) = failures.into_iter().unzip();
        if !failures.is_empty() && undone.iter().all(|it| it.summary.total() == 0 || unread.contains(&it.id))
        {
            return Err(failures.remove(0));
        }
        pass.plan = Plan { not_undone, report, unread, ..Plan::default() };
        pass.plan.report.unreadable = failures.iter().map(Error::to_string).collect();

        let is_database =
            |track: &mut Track| track.before().or(track.after()).is_some_and(Version::is_database);
        let databases: Vec<Track> = tracks.extract_if(.., is_database).collect();
        let sqlite = SqliteDatabase::find_and_add_tracks(&mut tracks, store, undone);
        check_content(store, &tracks, &mut faults);
        let located_tracks = locate::locate_tracks(&mut pass, tracks);
        let (located_tracks, ref_updates) = git::apply_rules(&mut pass, located_tracks);
        let mut goals = resolve::goals_of(&mut pass, located_tracks, &faults);
        git::add_goals(&mut pass, ref_updates, &mut goals);
        arrange(&mut pass, goals);
        git::explain_conflicts(&mut pass);
        let PlanningPass { mut plan, skips, sizes, view, .. } = pass;
        drop(view);

        // Leaving out build output may resolve other conflicts, so the other skips wait for a later pass.
        let has_new_stale =
            skips.iter().any(|it| it.why == SkipReason::StaleBuild && filter.skipped(&it.path).is_none());
        let mut is_stable = true;
        for Skip { path, why, remark } in
            skips.into_iter().filter(|it| !has_new_stale || it.why == SkipReason::StaleBuild)
        {
            is_stable &= !filter.skip(&path, why);
            remarks.extend(remark.filter(|remark| !remarks.contains(remark)));
        }
        if !has_new_stale {
            for file in SqliteDatabase::to_leave(&sqlite, &plan, request) {
                is_stable &= !filter.skip(&file, SkipReason::Excluded);
            }
        }
        if is_stable {
            plan.report.remarks.append(&mut remarks);
            plan.changes = plan.steps.reported(&sizes);
            sqlite.iter().for_each(|database| database.report(&mut plan, undone, places));
            let database_planner = DatabasePlanner { store, places, operations: undone, request };
            database_planner.add_to(&mut plan, &databases);
            note_side_effects(&mut plan, operations, |operation| {
                database_planner.covers(&databases, operation)
            });
            plan.tidy();
            return Ok(plan);
        }
    }
}

/// Verifies the saved content that the tracks would restore, on several threads, and adds the results to `faults`.
/// Content that is in `faults` already is not read again.
fn check_content(store: &Store, tracks: &[Track], faults: &mut Faults) {
    let needed =
        tracks.iter().filter(|track| track.is_rewritten()).filter_map(|track| track.before()?.hash());
    let unread: FxHashSet<_> = needed.filter(|hash| !faults.contains_key(hash)).collect();
    faults.extend(parallel::map(Vec::from_iter(unread), |hash| (hash, Fault::of_content(hash, store))));
}

/// Adds to the plan's report each effect outside files that the undo does not take back, such as a `git push`.
fn note_side_effects(
    plan: &mut Plan,
    operations: &[Operation],
    is_database_undone: impl Fn(&Operation) -> bool,
) {
    let report = &mut plan.report;
    for operation in operations.iter().rev() {
        // An install counts as undone if all the files that it wrote are restored.
        let are_packages_back =
            operation.summary.changed_packages && report.stale.is_empty() && report.lost.is_empty();
        for effect in &operation.begin.side_effects {
            let is_undone = (effect.kind == SideEffectKind::Packages && are_packages_back)
                || (effect.in_project_database && is_database_undone(operation));
            if !is_undone && !report.stays.contains(effect) {
                report.stays.push(effect.clone());
            }
        }
    }
}
