//! Finds the changes that other guard processes have recorded since a snapshot, so that none is recorded twice.

use std::path::Path;

use crate::disk;
use crate::error::OrLog;
use crate::store::snapshots::{Position, Tree};
use crate::store::tracks::numbered;
use crate::store::{Kind, Operation, OperationId, PathChange, Progress, Store};

/// How many of the newest operations [`running`] checks.
const RUNNING_WITHIN: usize = 32;

/// [`since`] reads operations back to [`Position::newest`]. If a clean-up has deleted that operation, the search ends
/// after this many operations that closed before the earlier scan.
const MOST_OLDER: usize = 200;

/// Returns the [`Position`] of a scan that is about to begin: a new stamp, and the newest operation so far.
pub fn position_now(store: &Store) -> Position {
    let newest = store.listed().or_log("list the operations").and_then(|mut ids| ids.next());
    let began = store.stamp();
    Position { began, ended: began, newest, ..Position::default() }
}

/// Returns the recent operations that are still running. Only a first scan needs this, since later scans find the
/// running operations in the earlier scan's [`Position::pending`].
pub fn running(store: &Store) -> Vec<OperationId> {
    let recent = store.listed().into_iter().flatten().take(RUNNING_WITHIN);
    recent
        .filter(|id| {
            store.head_of(id).is_ok_and(|head| head.is_some_and(|it| it.progress == Progress::Running))
        })
        .collect()
}

/// Returns one list of changes for each operation that may have changed `trees` since the position `earlier`. Adds the
/// operations that the next scan must read again to `later.pending`.
pub fn since(
    store: &Store,
    workspace: &Path,
    trees: &[Tree],
    earlier: &Position,
    later: &mut Position,
) -> Vec<Vec<(u32, PathChange)>> {
    let (mut lists, mut older) = (Vec::new(), 0);
    let newer = store.listed().into_iter().flatten().take_while(|id| Some(id) != earlier.newest.as_ref());
    for id in earlier.pending.iter().cloned().chain(newer.filter(|id| !earlier.pending.contains(id))) {
        let Ok(Some(operation)) = store.head_of(&id) else { continue };
        let is_open = operation.progress != Progress::Closed;
        older += usize::from(!is_open && operation.closed < Some(earlier.began.at));
        if older > MOST_OLDER {
            break;
        }
        let is_unfinished_rollback = is_open && operation.begin.reverts.is_some();
        // Even a closed operation must be read again next time if it closed during the scan, because it may have
        // changed a file that the scan had already visited.
        if operation.progress == Progress::Running
            || is_unfinished_rollback
            || (!is_open && operation.last_change() > later.began)
        {
            later.pending.push(id);
        }
        // If workspaces overlap, the other workspace records this workspace's changes as made outside any call. A call
        // here may have made them, so they do not count as recorded.
        let is_unclaimed = operation.begin.kind == Kind::Outside && operation.begin.workspace != workspace;
        let may_matter = || {
            operation.last_change() > earlier.began
                && (operation.root.is_none() || trees.iter().any(|tree| operation.is_near(tree.root_path())))
        };
        if !is_unclaimed && (is_open || may_matter()) {
            lists.push(changes_since(store, &operation, earlier));
        }
    }
    lists
}

/// Returns the operation's changes to files that the snapshot at `earlier` may lack, each with its index in the
/// journal.
fn changes_since(store: &Store, operation: &Operation, earlier: &Position) -> Vec<(u32, PathChange)> {
    let mut changes =
        numbered(store.journal(operation).or_log("read an operation").unwrap_or_default().changes);
    // A process can write to a file that it has open without the change getting a later position in the order of
    // changes. So a running operation's change is also kept if its result matches the disk.
    let is_current = |change: &PathChange| {
        let left = change.after.as_ref().filter(|left| {
            left.stat.is_file() && change.from.is_none() && operation.progress != Progress::Closed
        });
        left.is_some_and(|left| disk::lstat(&change.path).is_ok_and(|found| found == Some(left.stat)))
    };
    // Changes to databases are dropped, since snapshots hold only files.
    changes.retain(|(_, change)| !change.is_database());
    changes.retain(|(_, change)| change.order.1 > earlier.began.order || is_current(change));
    changes
}
