//! What operations did and what is left of it: turns, net changes, and one file through time.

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

/// Is told of a record that cannot be read, and is passed over.
pub type OnDamage = fn(&Error);

/// Newest first.
pub fn readable(store: &Store, on_damage: OnDamage) -> Result<impl Iterator<Item = Operation>> {
    Ok(store.history()?.filter_map(move |operation| operation.inspect_err(on_damage).ok()))
}

/// Whether the operation ran in, or changed something under, `folder`. A linked work tree that lies in `folder` is
/// a workspace of its own for as long as it exists. Once it is deleted, it is undone from the repository's others.
pub fn concerns(store: &Store, operation: &Operation, folder: &Path) -> bool {
    let begin = &operation.begin;
    let is_nested = || begin.workspace.starts_with(folder) && git::is_linked_work_tree(&begin.workspace);
    let is_there =
        || !is_nested() && (begin.cwd.starts_with(folder) || changed_work_tree(store, operation, folder));
    !operation.is_foreign
        && (begin.workspace == folder || is_there() || is_deleted_sibling(&begin.workspace, folder))
}

/// A commit in a linked work tree changes the main one's `.git`, which does not make it that one's operation.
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

/// Whether it changed `path`, something under it, or a tree that holds it.
pub fn changed(store: &Store, operation: &Operation, path: &Path) -> bool {
    let holds_all = operation.root.as_ref().is_some_and(|root| root.starts_with(path));
    let has_some = || {
        store
            .outline(operation)
            .is_ok_and(|journal| journal.changes.iter().any(|it| it.is_reported() && it.reaches(path)))
    };
    operation.is_near(path) && (holds_all || has_some())
}

/// The newest operation that changed one of `paths`, or with none, anything here.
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

/// Oldest first. What was rolled back is left out, unless that is everything.
pub fn of_session(store: &Store, session: &str, on_damage: OnDamage) -> Result<Vec<Operation>> {
    let sound = readable(store, on_damage)?;
    Ok(still_standing(sound.filter(|one| one.begin.session.as_deref() == Some(session))))
}

/// What this workspace's operations have changed since `time`, as for a session.
pub fn since(store: &Store, workspace: &Path, time: Time) -> Result<Vec<Operation>> {
    Ok(still_standing(store.since(time)?.filter(|one| concerns(store, one, workspace))))
}

/// Takes them newest first, and gives them oldest first.
fn still_standing(operations: impl Iterator<Item = Operation>) -> Vec<Operation> {
    let (mut undone, mut standing): (Vec<_>, Vec<_>) = operations
        .filter(|one| one.is_forward() && (one.summary.total() > 0 || !one.gaps.is_empty()))
        .partition(Operation::is_undone);
    if standing.iter().all(|one| one.summary.total() == 0) {
        standing.append(&mut undone);
    }
    standing.sort_by_key(Operation::first_change);
    standing
}

/// Its changes, with only those backups that are still there, and with deleted trees measured.
pub fn changes(store: &Store, operation: &Operation) -> Result<Vec<Change>> {
    let mut changes = store.changes(operation)?;
    for change in &mut changes {
        change.backup.take_if(|backup| !matches!(disk::lstat(backup), Ok(Some(_))));
    }
    // The journal does not know what a folder held that went to the trash whole.
    let mut trees: Vec<&mut Change> =
        changes.iter_mut().filter(|it| it.is_dir && it.backup.is_some()).collect();
    let sizes = sizes_of(trees.iter().filter_map(|tree| tree.backup.as_deref()));
    trees.iter_mut().zip(sizes).for_each(|(tree, size)| tree.size = size);
    Ok(changes)
}

/// What `operations` changed in all, with each file listed once.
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

/// What each saved tree holds, as far as it can be counted without keeping anybody waiting.
pub fn sizes_of<'a>(trees: impl Iterator<Item = &'a Path>) -> Vec<Option<Size>> {
    let mut trees: Vec<Change> =
        trees.map(|tree| Change { is_dir: true, ..Change::new(ChangeKind::Delete, tree) }).collect();
    measure(&mut trees, QUICK_BUDGET);
    trees.into_iter().map(|tree| tree.size).collect()
}

/// The outermost `.git` folder that holds `path`.
pub fn git_folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).filter(|up| up.ends_with(".git")).last()
}
