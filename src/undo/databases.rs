//! Plans the undo of databases. A database cannot be merged, so it goes back whole or stays whole.

use super::conflict::{Conflict, ConflictKind};
use super::plan::Plan;
use super::request::Request;
use super::step::{Action, Step};
use crate::database::calls::Calls;
use crate::database::{Databases, outline_of};
use crate::disk::places::Places;
use crate::error::Result;
use crate::store::tracks::Track;
use crate::store::{Operation, PathChange, Store, Version};

/// Adds the steps for the tracks of databases to a plan for files.
pub struct DatabasePlanner<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub operations: &'a [Operation],
    pub request: &'a Request,
}

fn is_same(one: Option<&Version>, other: Option<&Version>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| one.has_content_of(other))
}

impl DatabasePlanner<'_> {
    pub fn add_to(&self, plan: &mut Plan, tracks: &[Track]) {
        for track in tracks {
            if self.plan(plan, track) {
                plan.touched.extend(track.sources.iter().map(|(list, _)| *list));
            } else {
                plan.left.extend(track.sources.iter().map(|source| (*source, true)));
            }
        }
    }

    /// Whether a call with the command and the turn of `operation` has changed one of the databases. One call may
    /// be recorded as several operations.
    pub fn covers(&self, tracks: &[Track], operation: &Operation) -> bool {
        let mut writers =
            tracks.iter().flat_map(|track| &track.sources).filter_map(|(list, _)| self.operations.get(*list));
        self.operations.is_empty() && !tracks.is_empty()
            || writers.any(|it| {
                (&it.begin.command, &it.begin.turn) == (&operation.begin.command, &operation.begin.turn)
            })
    }

    /// Adds the step that restores one database, if it needs one. Returns false if the database is left out.
    fn plan(&self, plan: &mut Plan, track: &Track) -> bool {
        let (request, path) = (self.request, &track.path);
        if !request.only.is_empty() && !request.only.iter().any(|only| path.starts_with(only)) {
            return false;
        }
        if request.keep_databases || request.exclude.iter().any(|excluded| path.starts_with(excluded)) {
            plan.report.skipped.push(path.clone());
            return false;
        }
        let first = track.sources.first().and_then(|(list, _)| self.operations.get(*list));
        if first.is_some_and(|first| first.has_expired_at(path)) {
            plan.report.expired.push(path.clone());
            return false;
        }
        if track.before().is_some_and(|old| old.fault(self.store).is_some()) {
            plan.report.lost.push(path.clone());
            return false;
        }
        let present = self.present_version(track);
        if present.as_ref().is_ok_and(|present| is_same(present.as_ref(), track.before())) {
            return true;
        }
        let objection = match &present {
            Err(error) => Some((
                ConflictKind::Unreachable,
                Some(format!("{} cannot be restored now: {error}", self.places.show(path))),
            )),
            Ok(present) if self.has_later_writes(track, present.as_ref()) => {
                Some((ConflictKind::Written, None))
            }
            Ok(_) => None,
        };
        if let Some((why, account)) = objection {
            if request.skip_conflicts {
                plan.report.skipped.push(path.clone());
                return false;
            }
            plan.conflicts.push(Conflict {
                id: first.map(|it| it.origin().clone()).unwrap_or_default(),
                path: path.clone(),
                why,
                merges: false,
                repository: None,
                account,
            });
        }
        let Ok(present) = present else {
            plan.report.skipped.push(path.clone());
            return false;
        };
        let change = PathChange::between(path.clone(), present, track.before().cloned(), (0, 0));
        plan.changes.extend(change.reported());
        // A database is restored first, so that no file has changed yet if the server refuses.
        let step = Step::new(plan.script.changes.len(), Action::RestoreDatabase);
        plan.script.steps.insert(0, step);
        plan.script.changes.push(change);
        true
    }

    fn present_version(&self, track: &Track) -> Result<Option<Version>> {
        let (databases, database) = Databases::at_path(self.store.root(), &track.path)?;
        Calls::new(self.store, &databases).save_one(&database)
    }

    /// Whether anybody else wrote between two of the track's runs, or after the last.
    fn has_later_writes(&self, track: &Track, present: Option<&Version>) -> bool {
        let followers = track.runs.iter().skip(1).map(|run| run.before.as_ref()).chain([present]);
        track.runs.iter().zip(followers).any(|(run, next)| {
            // If the run left the server down, a database with no rows is taken to be what it left.
            let is_unknown = run.after.as_ref().is_some_and(|after| after.unsaved().is_some());
            let is_empty = || {
                next.is_none_or(|next| {
                    next.hash()
                        .is_some_and(|dump| outline_of(self.store, dump).is_ok_and(|it| !it.has_rows()))
                })
            };
            !(run.outcomes().any(|left| is_same(left, next))
                || is_same(run.before.as_ref(), next)
                || (is_unknown && is_empty()))
        })
    }
}
