//! Plans the undo of the databases that the user has added to guard. A database cannot be merged, so it is either
//! restored whole or left as it is.

use super::conflict::{Conflict, ConflictKind};
use super::plan::{NotUndone, Plan};
use super::request::Request;
use super::step::{Action, Step, UNORDERED};
use crate::database::calls::Calls;
use crate::database::{Databases, outline_of};
use crate::disk::places::Places;
use crate::error::Result;
use crate::store::tracks::Track;
use crate::store::{Operation, PathChange, Store, Version};

/// Adds the steps that restore databases to a plan that already covers the files.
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
    /// Plans to restore the database of each track, or records in `plan` that the database is left out.
    pub fn add_to(&self, plan: &mut Plan, tracks: &[Track]) {
        for track in tracks {
            if self.plan(plan, track) {
                plan.touched.extend(track.sources.iter().map(|(index, _)| *index));
            } else {
                plan.not_undone
                    .extend(track.sources.iter().map(|&source| NotUndone { source, makes_partial: true }));
            }
        }
    }

    /// Returns whether `tracks` include the database changes of the command that `operation` ran. One command may be
    /// recorded as several operations, so they are matched by their command text and turn.
    pub fn covers(&self, tracks: &[Track], operation: &Operation) -> bool {
        let mut writers = tracks
            .iter()
            .flat_map(|track| &track.sources)
            .filter_map(|(index, _)| self.operations.get(*index));
        // A return to a checkpoint has no list of operations, so any database track counts.
        (self.operations.is_empty() && !tracks.is_empty())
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
        let first = track.sources.first().and_then(|(index, _)| self.operations.get(*index));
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
        if let Some((why, description)) = objection {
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
                description,
            });
        }
        let Ok(present) = present else {
            plan.report.skipped.push(path.clone());
            return false;
        };
        let change = PathChange::between(path.clone(), present, track.before().cloned(), UNORDERED);
        plan.changes.extend(change.reported());
        // A database is restored first, so that no file has changed yet if the server refuses.
        let step = Step::new(plan.steps.changes.len(), Action::RestoreDatabase);
        plan.steps.list.insert(0, step);
        plan.steps.changes.push(change);
        true
    }

    /// Dumps the database as it is now, so that the undo can compare it and a redo can restore it.
    fn present_version(&self, track: &Track) -> Result<Option<Version>> {
        let (databases, database) = Databases::at_path(self.store.root(), &track.path)?;
        Calls::new(self.store, &databases).save_one(&database)
    }

    /// Returns whether anybody else wrote to the database between the operations being undone, or after the last of
    /// them.
    fn has_later_writes(&self, track: &Track, present: Option<&Version>) -> bool {
        let followers = track.runs.iter().skip(1).map(|run| run.before.as_ref()).chain([present]);
        track.runs.iter().zip(followers).any(|(run, next)| {
            // If the server was down when the operations ended, their result is unknown. A database with no rows is
            // then assumed to be that result.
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
