//! Reads the history of a workspace, and groups its changes by file. A file is followed through its renames.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::{Author, Decision};
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::places::{Places, is_within};
use crate::disk::value::{ValueClassifier, is_litter};
use crate::disk::{self, Time, git, parallel};
use crate::error::Result;
use crate::history::{OnDamage, concerns, delta};
use crate::store::{
    self, Content, Kind, Operation, OperationId, PathChange, Progress, Store, Trashed, Version,
};

/// Who made a change. Only an agent's changes become pending.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    Agent(Author),
    User,
    Rollback(OperationId),
    /// A redo, with the id of the rollback that it reverses and the author of the changes that it brings back. If the
    /// file's pending changes from before that rollback cannot be restored, the redo's change is attributed to that
    /// author.
    Redo(OperationId, Option<Author>),
}

/// One recorded change to one file.
#[derive(Debug, Clone)]
pub struct Step {
    pub actor: Actor,
    pub operation: OperationId,
    pub began: Time,
    pub change: PathChange,
}

/// All that has happened to one file since an agent first changed it.
#[derive(Debug, Default)]
pub struct FileHistory {
    /// The user's newest keep or undo of this file. The changes from before it are not in `steps`.
    pub decision: Option<Decision>,
    pub steps: Vec<Step>,
    /// The agents' operations that changed the file.
    pub operations: Vec<OperationId>,
}

/// The histories of all files that agents have changed.
#[derive(Default)]
pub struct Histories {
    /// The history of each file, by the path that it has now, or had when it was deleted.
    pub files: PathMap<FileHistory>,
    /// Each folder that an agent created or deleted, with its earlier version, which is `None` for a created folder.
    pub folders: PathMap<Option<Version>>,
    pub folder_moves: Vec<Step>,
}

/// Returns the workspace's operations that a review reads, oldest first, beginning with the first that an agent made.
pub fn operations(store: &Store, places: &Places, on_damage: OnDamage) -> Result<Vec<Operation>> {
    let readable = store.whole_history()?.filter_map(|one| one.inspect_err(on_damage).ok());
    let counts = |one: &Operation| {
        one.summary.work.iter().any(|count| *count > 0)
            && !one.has_expired_whole()
            && concerns(store, one, &places.workspace)
    };
    let mut operations: Vec<Operation> = readable.filter(counts).collect();
    while operations.pop_if(|oldest| !is_agents(oldest)).is_some() {}
    operations.reverse();
    Ok(operations)
}

/// Returns whether an agent made the operation, as a command, an edit or an applied plan.
pub fn is_agents(operation: &Operation) -> bool {
    operation.begin.session.is_some()
        && matches!(operation.begin.kind, Kind::Exec | Kind::Edits | Kind::Apply)
}

/// A change to files, or a decision by the user to keep or undo changes. Events are applied in the order of their
/// sequence numbers.
enum Event {
    /// Changes of one operation that must be applied together.
    Changes(Vec<Step>),
    Decision(Box<Decision>),
}

impl Histories {
    /// Reads the changes that `operations` made, and which of them the user has kept or undone. `actors[i]` is who made
    /// `operations[i]`.
    pub fn read(
        store: &Store,
        places: &Places,
        operations: &[Operation],
        actors: &[Actor],
        on_damage: OnDamage,
    ) -> Self {
        let classifier = ValueClassifier::new(&places.workspace, &places.home);
        let is_reviewed = |path: &Path, is_dir: bool, is_edited: bool| {
            is_within(path, &places.workspace)
                && git::name_in_git_folder(path).is_none()
                && !is_litter(path)
                && (is_edited || classifier.value(path, is_dir).is_work())
        };
        // Only finished operations are read in parallel. The changes of an unfinished operation are worked out by
        // inspecting the disk, which only one thread may do.
        let read_closed = |one: &Operation| (one.progress == Progress::Closed).then(|| store.journal(one));
        let journals = parallel::map(operations.iter().collect(), read_closed);
        let in_effect: FxHashSet<&OperationId> =
            operations.iter().filter(|it| !it.is_undone()).map(|it| &it.id).collect();
        let mut events = Vec::new();
        for ((operation, actor), journal) in operations.iter().zip(actors).zip(journals) {
            let journal = journal.unwrap_or_else(|| store.journal(operation));
            let Ok(mut changes) = journal.map(|it| it.changes).inspect_err(on_damage) else { continue };
            // If the decisions about an operation cannot be read, all its changes count as kept.
            let decisions = store.decisions().of::<Vec<Decision>>(&operation.id);
            let actor = if decisions.is_ok() { actor } else { &Actor::User };
            for mut decision in decisions.unwrap_or_default().into_iter().flatten() {
                if decision.rollback.as_ref().is_none_or(|id| in_effect.contains(id)) {
                    decision.map_paths(|path| operation.begin.workspace.join(path));
                    events.push((decision.order, Event::Decision(Box::new(decision))));
                }
            }
            let is_edited = operation.begin.is_edit_tool || operation.begin.reverts.is_some();
            changes.retain(|it| {
                it.is_reported()
                    && !it.is_database()
                    && it.author != store::Author::AgentState
                    && it.paths().any(|path| is_reviewed(path, it.is_dir(), is_edited))
            });
            // A folder that was recorded with no list of its files is expanded into a change for each file in it.
            let mut inside: Vec<_> =
                changes.iter_mut().flat_map(|it| delta::expand_trees(it, operation, &[])).collect();
            // A file that was moved into an expanded folder already has a change of its own, and must not also count as
            // created.
            let listed: FxHashSet<&PathBuf> =
                changes.iter().filter(|it| it.after.is_some()).map(|it| &it.path).collect();
            inside.retain(|it| {
                is_reviewed(&it.path, it.is_dir(), false)
                    && !(it.after.is_some() && listed.contains(&it.path))
            });
            changes.append(&mut inside);
            events.extend(events_of(operation, actor, changes));
        }
        events.sort_by_key(|(order, _)| *order);
        let mut histories = Self::default();
        for (_, event) in events {
            match event {
                Event::Changes(steps) => histories.apply(steps),
                Event::Decision(decision) => histories.decide(*decision),
            }
        }
        histories.add_moved_files(&|path, is_dir| is_reviewed(path, is_dir, false));
        histories
    }

    /// Restarts a file's history at the user's `decision` to keep or undo, and drops the file's earlier steps.
    fn decide(&mut self, decision: Decision) {
        let path = decision.entry.path.clone();
        let mut file = self.take(&path, decision.entry.version.as_ref()).unwrap_or_default();
        file.steps.retain(|step| step.change.order.1 > decision.order);
        file.decision = Some(decision);
        self.files.insert(path, file);
    }

    /// Adds steps that happened together to their files' histories. Every file leaves its old path before any file
    /// takes its new path, since two files may swap names.
    fn apply(&mut self, steps: Vec<Step>) {
        let (mut arrivals, mut moves) = (Vec::new(), Vec::new());
        for step in steps {
            let change = &step.change;
            if change.is_dir() {
                let is_created_or_deleted = change.before.is_none() || change.after.is_none();
                if matches!(step.actor, Actor::Agent(_))
                    && is_created_or_deleted
                    && !self.folders.contains(&change.path)
                {
                    self.folders.insert(change.path.clone(), change.before.clone());
                }
                moves.extend(change.from.is_some().then_some(step));
                continue;
            }
            let earlier = change.before.as_ref().and_then(|old| self.take(change.path_before(), Some(old)));
            match change.after {
                None => self.add(earlier, step),
                Some(_) => arrivals.push((earlier, step)),
            }
        }
        // The deepest folder goes first, so that a folder that was moved out of another moved folder gets its own
        // files.
        moves.sort_by(|one, other| other.change.from.cmp(&one.change.from));
        for step in &moves {
            for (path, file) in self.files.take_below(step.change.path_before()) {
                let last = file.steps.last().map(|it| it.change.after.as_ref());
                match last.or(file.decision.as_ref().map(|it| it.entry.version.as_ref())).flatten() {
                    Some(version) => {
                        let moved = move_with_folder(step, &path, version);
                        arrivals.push((Some(file), moved));
                    }
                    None => _ = self.files.insert(path, file),
                }
            }
        }
        self.folder_moves.append(&mut moves);
        for (earlier, mut step) in arrivals {
            let Some(replaced) = self.files.remove(&step.change.path) else {
                self.add(earlier, step);
                continue;
            };
            // A rename over an existing file is split in two. After `mv new old`, people see `old` as changed and `new`
            // as deleted.
            if let Some(from) = step.change.from.take() {
                let mut gone = step.change.before.take();
                if let Some(unread) =
                    gone.as_mut().filter(|it| it.unsaved().is_some() && !step.change.rewritten)
                {
                    let place = step.change.path.clone();
                    unread.content = Content::Trashed(Trashed::new(place, unread.stat.mtime));
                }
                let change = PathChange::between(from, gone, None, step.change.order);
                self.add(earlier, Step { change, ..step.clone() });
            }
            self.add(Some(replaced), step);
        }
    }

    /// Appends a step to `earlier`, the file's history so far, and stores that under the file's new path. If the file
    /// has no history yet, only an agent's step starts one.
    fn add(&mut self, earlier: Option<FileHistory>, step: Step) {
        let is_agents = matches!(step.actor, Actor::Agent(_));
        let Some(mut file) = earlier.or_else(|| is_agents.then(FileHistory::default)) else { return };
        let path = step.change.path.clone();
        file.push(step);
        self.files.insert(path, file);
    }

    /// Removes and returns the history of the file at `path`. If the file has none, but an agent has moved a folder
    /// above it, this builds a history from those moves.
    fn take(&mut self, path: &Path, version: Option<&Version>) -> Option<FileHistory> {
        if let Some(file) = self.files.remove(path) {
            return Some(file);
        }
        let (version, mut path, mut steps) = (version?, path.to_owned(), Vec::new());
        for step in self.folder_moves.iter().rev() {
            if path.starts_with(&step.change.path) {
                path = rebased(&path, &step.change.path, step.change.path_before());
                steps.push(move_with_folder(step, &path, version));
            }
        }
        let mut file = FileHistory::default();
        steps.into_iter().rev().for_each(|step| file.push(step));
        (!file.operations.is_empty()).then_some(file)
    }

    /// Adds the files whose only change is that an agent moved their folder.
    fn add_moved_files(&mut self, is_reviewed: &dyn Fn(&Path, bool) -> bool) {
        let tops: FxHashSet<PathBuf> =
            self.folder_moves.iter().map(|step| step.change.path.clone()).collect();
        for top in tops {
            let walk = walkdir::WalkDir::new(top).follow_root_links(false).into_iter();
            let walk = walk.filter_entry(|it| is_reviewed(it.path(), it.file_type().is_dir()));
            for path in walk.flatten().map(walkdir::DirEntry::into_path) {
                let Some(stat) = disk::lstat(&path).ok().flatten().filter(|it| !it.is_dir()) else {
                    continue;
                };
                if let Some(file) = self.take(&path, Some(&Version::unread(&path, stat))) {
                    self.files.insert(path, file);
                }
            }
        }
    }
}

impl FileHistory {
    fn push(&mut self, step: Step) {
        if matches!(step.actor, Actor::Agent(_)) && self.operations.last() != Some(&step.operation) {
            self.operations.push(step.operation.clone());
        }
        if self.decision.as_ref().is_none_or(|decision| step.change.order.1 > decision.order) {
            self.steps.push(step);
        }
    }
}

/// Returns a step that moves the single file at `path`, given the step `folder` that moved a folder above it.
fn move_with_folder(folder: &Step, path: &Path, version: &Version) -> Step {
    let to = rebased(path, folder.change.path_before(), &folder.change.path);
    let change = PathChange::between(to, Some(version.clone()), Some(version.clone()), folder.change.order);
    Step { change: PathChange { from: Some(path.to_owned()), ..change }, ..folder.clone() }
}

/// Turns an operation's changes into events, each with its sequence number. If the operation moved anything, all its
/// changes make one event, since one change's paths may depend on another change's move.
fn events_of(operation: &Operation, actor: &Actor, changes: Vec<PathChange>) -> Vec<(u64, Event)> {
    let first_move = changes.iter().filter(|it| it.from.is_some()).map(|it| it.order.0).min();
    let step = |change: PathChange| {
        // If guard cannot tell whether the command or the user wrote a file, the write counts as the user's. A deletion
        // in the same doubt stays pending, since undoing a deletion destroys nothing.
        let may_be_users = change.author == store::Author::Unsure && change.after.is_some();
        let actor = if may_be_users { Actor::User } else { actor.clone() };
        Step { actor, operation: operation.id.clone(), began: operation.begin.at, change }
    };
    let mut steps: Vec<Step> = changes.into_iter().map(step).collect();
    if let Some(order) = first_move {
        return vec![(order, Event::Changes(steps))];
    }
    steps.sort_by_key(|step| step.change.after.is_some());
    steps.into_iter().map(|step| (step.change.order.0, Event::Changes(vec![step]))).collect()
}
