//! Reads the history for `log`, `diff`, `show`, `blame` and `review`: what operations did, and how much of that is
//! still in effect. Nothing in this module changes a file in the workspace.

pub mod blame;
pub mod delta;
pub mod entries;
pub mod file;
pub mod latest;
pub mod lines;
pub mod names;
pub mod review;
mod status;

use std::path::{Path, PathBuf};

pub use status::{Extent, UndoStatus};

use crate::disk::budget::QUICK_BUDGET;
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::measure::measure;
use crate::disk::places::Places;
use crate::disk::worktrees::is_deleted_sibling;
use crate::disk::{self, Time, git};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Kind, Operation, Store};
use crate::text::escape::escape;

/// A function that is called with the error of each unreadable record. The reader then skips that record.
pub type OnDamage = fn(&Error);

/// Returns the operations that can be read, newest first.
pub fn readable(store: &Store, on_damage: OnDamage) -> Result<impl Iterator<Item = Operation>> {
    Ok(store.history()?.filter_map(move |operation| operation.inspect_err(on_damage).ok()))
}

/// Returns whether the operation ran in `folder`, or changed something under it.
///
/// A linked git work tree inside `folder` is a workspace of its own for as long as it exists. Once that work tree is
/// deleted, its operations are listed in the repository's other work trees, so that they can be undone from there.
pub fn concerns(store: &Store, operation: &Operation, folder: &Path) -> bool {
    let begin = &operation.begin;
    let is_nested = || begin.workspace.starts_with(folder) && git::is_linked_work_tree(&begin.workspace);
    let is_inside =
        || !is_nested() && (begin.cwd.starts_with(folder) || changed_work_tree(store, operation, folder));
    !operation.is_foreign
        && (begin.workspace == folder || is_inside() || is_deleted_sibling(&begin.workspace, folder))
}

/// Returns whether the operation changed something under `folder`. A change to `folder/.git` does not count if the
/// operation's own work tree shares that git folder, since a commit in any linked work tree writes there.
fn changed_work_tree(store: &Store, operation: &Operation, folder: &Path) -> bool {
    let git_folder = folder.join(".git");
    changed(store, operation, folder)
        && (git::common_folder(&operation.begin.workspace).as_ref() != Some(&git_folder)
            || store.outline(operation).is_ok_and(|journal| {
                journal
                    .changes
                    .iter()
                    .any(|change| change.reaches(folder) && !change.path.starts_with(&git_folder))
            }))
}

/// Returns whether the operation changed `path` or something under it. Deleting or moving a folder above `path` counts
/// too.
pub fn changed(store: &Store, operation: &Operation, path: &Path) -> bool {
    let holds_all = operation.root.as_ref().is_some_and(|root| root.starts_with(path));
    let has_some = || {
        store
            .outline(operation)
            .is_ok_and(|journal| journal.changes.iter().any(|it| it.is_reported() && it.reaches(path)))
    };
    operation.is_near(path) && (holds_all || has_some())
}

/// Returns the newest operation that changed one of `paths`. With no paths, any change in the workspace counts.
pub fn newest(store: &Store, places: &Places, paths: &[PathBuf], on_damage: OnDamage) -> Result<Operation> {
    let fits = |one: &Operation| match paths {
        [] => concerns(store, one, &places.workspace),
        paths => paths.iter().any(|path| changed(store, one, path)),
    };
    let counts = |one: &Operation| one.summary.total() > 0 && one.begin.kind != Kind::Outside;
    readable(store, on_damage)?.find(|one| counts(one) && fits(one)).ok_or_else(|| {
        let place =
            paths.first().map_or_else(|| format!("anything in {}", escape(&places.workspace)), escape);
        Error::of(ErrorKind::NotFound, format!("no operation has changed {place}"))
            .with_hint("`guard log --all` lists the operations of every workspace")
    })
}

/// Returns a session's operations, oldest first. Undone operations are left out, unless all are undone.
pub fn of_session(store: &Store, session: &str, on_damage: OnDamage) -> Result<Vec<Operation>> {
    let operations = readable(store, on_damage)?;
    Ok(prefer_not_undone(operations.filter(|one| one.begin.session.as_deref() == Some(session))))
}

/// Returns the workspace's operations since `time`, oldest first. Undone operations are left out, unless all are
/// undone.
pub fn since(store: &Store, workspace: &Path, time: Time) -> Result<Vec<Operation>> {
    Ok(prefer_not_undone(store.since(time)?.filter(|one| concerns(store, one, workspace))))
}

/// Returns the operations that are not undone, oldest first. If none of them changed a file, the undone operations are
/// included too. Rollbacks, redos and changes made outside guard are always left out.
fn prefer_not_undone(operations: impl Iterator<Item = Operation>) -> Vec<Operation> {
    let (mut undone, mut in_effect): (Vec<_>, Vec<_>) = operations
        .filter(|one| one.is_forward() && (one.summary.total() > 0 || !one.gaps.is_empty()))
        .partition(Operation::is_undone);
    if in_effect.iter().all(|one| one.summary.total() == 0) {
        in_effect.append(&mut undone);
    }
    in_effect.sort_by_key(Operation::first_change);
    in_effect
}

/// Returns the operation's changes, with the size of each deleted folder. A change's `backup` path is cleared if the
/// saved copy no longer exists.
pub fn changes(store: &Store, operation: &Operation) -> Result<Vec<Change>> {
    let mut changes = store.changes(operation)?;
    for change in &mut changes {
        change.backup.take_if(|backup| !matches!(disk::lstat(backup), Ok(Some(_))));
    }
    // A folder that went to the trash in one rename has no recorded list of its files, so its size is measured in the
    // trash.
    let mut trees: Vec<&mut Change> =
        changes.iter_mut().filter(|it| it.is_dir && it.backup.is_some()).collect();
    let sizes = sizes_of(trees.iter().filter_map(|tree| tree.backup.as_deref()));
    trees.iter_mut().zip(sizes).for_each(|(tree, size)| tree.size = size);
    Ok(changes)
}

/// Returns the net effect of `operations`, with each file listed once.
pub fn net_changes(store: &Store, operations: &[Operation]) -> Result<Vec<Change>> {
    let mut deltas = delta::net(store, operations, &[])?;
    deltas.dedup_by(|later, earlier| {
        let is_same_file = later.path() == earlier.path() && later.is_dir() == earlier.is_dir();
        if is_same_file && (earlier.old.is_some() || later.new.is_some()) {
            (earlier.new, earlier.rewritten) = (later.new.take(), earlier.rewritten || later.rewritten);
        }
        is_same_file
    });
    Ok(deltas.iter().map(delta::Delta::to_change).collect())
}

/// Returns the size of each folder in `trees`, as far as it can be counted quickly.
pub fn sizes_of<'a>(trees: impl Iterator<Item = &'a Path>) -> Vec<Option<Size>> {
    let mut trees: Vec<Change> =
        trees.map(|tree| Change { is_dir: true, ..Change::new(ChangeKind::Delete, tree) }).collect();
    measure(&mut trees, QUICK_BUDGET);
    trees.into_iter().map(|tree| tree.size).collect()
}

/// Returns the outermost `.git` folder that contains `path`.
pub fn git_folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).filter(|up| up.ends_with(".git")).last()
}
