//! Remembers that an undo has told the user that a turn has nothing to take back.
//!
//! If the newest turn has nothing to take back, `guard undo` says so and stops, since the user may want to keep the
//! turn before it. A second `guard undo` finds this record, and goes on to that earlier turn.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::scope::Scope;
use super::turns::has_notable_effects;
use crate::error::OrLog;
use crate::store::{Operation, OperationId, lines, replace_private};

/// The stored list of operations for which an undo has already said that there is nothing to take back.
#[derive(Default, Serialize, Deserialize)]
struct ReportedEmpty {
    /// The newest command or tool call at the time of the message. A newer one makes the list obsolete.
    newest: Option<OperationId>,
    operations: Vec<OperationId>,
}

/// Returns whether an earlier undo has said that these operations have nothing to take back. If not, this records
/// that the present undo says so.
pub fn check_and_record(scope: &Scope<'_>, operations: &[Operation]) -> bool {
    let mut record = read(scope);
    let was_reported =
        operations.iter().filter(|it| has_notable_effects(it)).all(|it| record.operations.contains(&it.id));
    if !was_reported && !scope.request.dry_run {
        record.operations.extend(operations.iter().map(|operation| operation.id.clone()));
        replace_private(&path(scope), &lines::encoded(&record))
            .or_log("note that a prompt has nothing to take back");
    }
    was_reported
}

/// Reads the stored list, or returns an empty one if it is missing or obsolete.
fn read(scope: &Scope<'_>) -> ReportedEmpty {
    let is_notable_here =
        |one: &Operation| one.is_forward() && has_notable_effects(one) && scope.is_here(one);
    let newest =
        scope.store.history().into_iter().flatten().flatten().find(is_notable_here).map(|newest| newest.id);
    let record = std::fs::read(path(scope)).ok().and_then(|line| lines::decode::<ReportedEmpty>(&line));
    record
        .filter(|record| record.newest == newest)
        .unwrap_or(ReportedEmpty { newest, operations: Vec::new() })
}

fn path(scope: &Scope<'_>) -> PathBuf {
    let workspace = scope.places.workspace.to_string_lossy().into_owned();
    scope.store.turns().session_file(scope.request.conversation.as_ref().unwrap_or(&workspace.into()), "told")
}
