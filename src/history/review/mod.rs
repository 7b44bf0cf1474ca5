//! Finds the pending changes: those that agents have made in a workspace, and that the user has not yet kept, committed
//! or undone.
//!
//! `steps` groups the history by file, `commits` asks git about those files, and `replay` goes through each file's
//! versions to tell the agents' lines from the user's.

mod commits;
mod file;
mod replay;
mod steps;
mod weave;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::file::Entry;
pub use self::file::{Part, PendingFile};
use self::steps::{Actor, Histories};
pub use self::weave::Hunk;
use super::OnDamage;
use super::names::turn_of;
use crate::disk::hash::Hash;
use crate::disk::path_map::PathMap;
use crate::disk::places::{Places, work_tree};
use crate::disk::{Time, parallel};
use crate::error::Result;
use crate::store::{Kind, Operation, OperationId, Store, Turn, TurnId, Version};

/// The author of a pending change: a turn, or an agent's operation outside any turn. The number is the store's sequence
/// number from when the author began, so a later author compares as greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Author(u64);

/// The turn or operation that an [`Author`] identifies.
#[derive(Debug, Clone)]
pub struct Cause {
    pub turn: Option<Turn>,
    /// The author's first operation that changed files.
    pub operation: Operation,
}

/// The stored state of a file just after the user kept or undid some of its changes. The next review starts from this
/// state, and ignores the file's earlier history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    /// The decision's sequence number, which orders it among all changes in the store.
    pub order: u64,
    /// The rollback that carried out the decision, if it was an undo. A redo of that rollback cancels the decision.
    pub rollback: Option<OperationId>,
    /// The file's path and version after the decision.
    pub entry: Entry,
    /// For each creation, deletion, move or other whole-file change that is still pending, its author and the file's
    /// state before it.
    pub earlier: Vec<(Author, Entry)>,
    /// Whether the user has changed the file's content after an agent did, in a file that is not reviewed by lines.
    pub is_edited: bool,
    /// For a text file that is still pending, the hash under which the store holds its lines, with who added and who
    /// removed each.
    pub lines: Option<Hash>,
}

/// All the changes that agents have made in one workspace, and that the user has not yet kept, committed or undone.
///
/// A review is not stored. It is worked out each time from the history, the user's decisions, git and the disk.
#[derive(Debug)]
pub struct Review {
    /// The store's sequence number when the review was read. Any later change has a higher number.
    pub order: u64,
    /// The files that have pending changes, sorted by path.
    pub files: Vec<PendingFile>,
    pub causes: BTreeMap<Author, Cause>,
    /// Each folder that an agent created or deleted, with its earlier version, which is `None` for a created folder.
    pub folders: PathMap<Option<Version>>,
    /// The new paths of the folders that were moved.
    pub moved_folders: PathMap<()>,
}

impl Cause {
    /// Returns the id that the log shows for the turn or operation.
    pub fn id(&self) -> &str {
        self.turn.as_ref().map_or(&self.operation.id, |turn| &turn.id)
    }
}

impl Decision {
    /// Rewrites each path with `map`. Paths are stored relative to the workspace, so that the workspace can be renamed.
    pub fn map_paths(&mut self, map: impl Fn(&Path) -> PathBuf) {
        for entry in self.earlier.iter_mut().map(|(_, entry)| entry).chain([&mut self.entry]) {
            entry.path = map(&entry.path);
        }
    }
}

impl Review {
    pub fn read(store: &Store, places: &Places, on_damage: OnDamage) -> Result<Self> {
        let order = store.stamp().order;
        let operations = steps::operations(store, places, on_damage)?;
        let (actors, causes) = actors_of(store, &operations);
        let Histories { files, folders, folder_moves } =
            Histories::read(store, places, &operations, &actors, on_damage);

        let mut commits = FxHashMap::default();
        let since = operations.iter().map(|operation| operation.begin.at).min().unwrap_or_else(Time::now);
        let earlier_paths =
            files.iter().flat_map(|(_, file)| &file.steps).filter_map(|it| it.change.from.as_deref());
        for (top, paths) in by_work_tree(files.iter().map(|(path, _)| path).chain(earlier_paths)) {
            commits.extend(commits::last_commits(top, &paths, since));
        }
        let replay = |(path, history)| replay::replay(store, path, history, &commits);
        let files = parallel::map(files.iter().collect(), replay).into_iter().flatten().collect();
        let moved_folders = folder_moves.into_iter().map(|step| (step.change.path, ())).collect();
        Ok(Self { order, files, causes, folders, moved_folders })
    }

    /// Returns each turn or operation that has pending changes, newest first, with the files that it changed.
    pub fn files_by_cause(&self) -> Vec<(Author, &Cause, Vec<&PendingFile>)> {
        let mut files = BTreeMap::<Author, Vec<&PendingFile>>::new();
        for file in &self.files {
            file.authors().into_iter().for_each(|author| files.entry(author).or_default().push(file));
        }
        let with_cause = |(author, files)| Some((author, self.causes.get(&author)?, files));
        files.into_iter().rev().filter_map(with_cause).collect()
    }
}

/// Returns who made each of `operations`, in the same order, and the turn or operation that each author identifies.
fn actors_of(store: &Store, operations: &[Operation]) -> (Vec<Actor>, BTreeMap<Author, Cause>) {
    let (mut causes, mut of_turns) = (BTreeMap::new(), FxHashMap::<&TurnId, Author>::default());
    let mut of_operations = FxHashMap::<&OperationId, Author>::default();
    let mut actors = Vec::new();
    for operation in operations {
        actors.push(match (operation.begin.kind, operation.targets().first()) {
            (Kind::Redo, Some(rollback)) => {
                Actor::Redo(rollback.id.clone(), of_operations.get(operation.origin()).copied())
            }
            (Kind::Rollback, _) => Actor::Rollback(operation.id.clone()),
            _ if steps::is_agents(operation) => {
                let known = operation.begin.turn.as_ref().and_then(|turn| of_turns.get(turn).copied());
                let author = known.unwrap_or_else(|| {
                    let turn = turn_of(store, operation);
                    let author = Author(turn.as_ref().map_or(operation.first_change().order, Turn::rank));
                    causes.insert(author, Cause { turn, operation: operation.clone() });
                    author
                });
                of_turns.extend(operation.begin.turn.as_ref().map(|turn| (turn, author)));
                of_operations.insert(&operation.id, author);
                Actor::Agent(author)
            }
            _ => Actor::User,
        });
    }
    (actors, causes)
}

/// Groups the paths by their git work tree, since a submodule or a nested repository has commits of its own.
fn by_work_tree<'a>(paths: impl Iterator<Item = &'a Path>) -> FxHashMap<&'a Path, FxHashSet<&'a Path>> {
    let (mut tops, mut groups) = (FxHashMap::default(), FxHashMap::<_, FxHashSet<_>>::default());
    for path in paths {
        let folder = path.parent().unwrap_or(path);
        if let Some(top) = *tops.entry(folder).or_insert_with(|| work_tree(folder)) {
            groups.entry(top).or_default().insert(path);
        }
    }
    groups
}
