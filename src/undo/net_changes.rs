//! Reads the journals of the operations being undone, and adds up their changes file by file.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::filter::PathFilter;
use super::later::LaterHistory;
use super::plan::NotUndone;
use super::report::Report;
use super::request::Request;
use super::{new_links, races};
use crate::disk::change::ChangeKind;
use crate::disk::parallel;
use crate::disk::places::{Places, is_within};
use crate::disk::value::{Value, ValueClassifier};
use crate::error::{Error, Result};
use crate::store::tracks::{self, LinkedWrites, Track};
use crate::store::{Author, ChangeClassifier, Journal, Operation, OperationId, PathChange, Progress, Store};
use crate::text::escape::escape;

/// The net effect of the operations being undone, as one [`Track`] for each file. Every planning pass starts from it.
///
/// The tracks omit what an undo leaves by default, such as writes to shared caches, or that may be somebody else's.
#[derive(Default)]
pub struct NetChanges {
    /// The tracks to undo. Their `sources` name each operation by its index in `LaterHistory::undone`.
    pub tracks: Vec<Track>,
    /// The changes that are left out of the tracks.
    pub not_undone: Vec<NotUndone>,
    /// The start of the plan's report, which names what was left out here.
    pub report: Report,
    /// The operations whose journals could not be read, and why.
    pub failures: Vec<(OperationId, Error)>,
}

/// Classifies the paths that the undo touches as the user's work, build output or a shared cache.
pub struct Values {
    /// The files that an agent's edit tool wrote. They count as the user's work, even inside a build folder.
    pub edited: FxHashSet<PathBuf>,
    /// Each workspace has one classifier, since a classifier may have to read git's index.
    classifiers: FxHashMap<PathBuf, ValueClassifier>,
    /// The classifier for changes that belong to no operation.
    own_classifier: ValueClassifier,
}

impl Values {
    pub fn new(places: &Places) -> Self {
        let own_classifier = ValueClassifier::new(&places.workspace, &places.home);
        Self { edited: FxHashSet::default(), classifiers: FxHashMap::default(), own_classifier }
    }

    /// Classifies `path` by the workspace of `operation`, which is the operation that changed it.
    pub fn of(&self, path: &Path, is_dir: bool, operation: Option<&Operation>) -> Value {
        let classifier = operation.and_then(|operation| self.classifiers.get(&operation.begin.workspace));
        if self.edited.contains(path) {
            Value::Work
        } else {
            classifier.unwrap_or(&self.own_classifier).value(path, is_dir)
        }
    }
}

impl NetChanges {
    /// Reads and adds up the operations in `later.undone`. Also adds their workspaces and edited files to `values`.
    pub fn read(
        later: &LaterHistory<'_>,
        request: &Request,
        filter: &PathFilter<'_>,
        values: &mut Values,
    ) -> Self {
        let (store, operations) = (later.store, later.undone);
        // The journal of an operation that has not closed is completed by inspecting the disk, which only one thread
        // may do.
        let read = |operation: &Operation| store.journal(operation);
        let journals: Vec<Result<Journal>> = match operations.iter().all(|it| it.progress == Progress::Closed)
        {
            true => parallel::map(operations.iter().collect(), read),
            false => operations.iter().map(read).collect(),
        };
        let (mut net, mut change_lists) = (Self::default(), Vec::new());
        for (index, (operation, journal)) in operations.iter().zip(journals).enumerate() {
            let journal = journal.unwrap_or_else(|error| {
                net.failures.push((operation.id.clone(), error));
                Journal::default()
            });
            net.note_doubts(operation, &journal);
            change_lists.push(net.select_changes(
                store,
                (index, operation),
                journal.changes,
                request,
                values,
            ));
        }
        net.report.doubts.extend(races::warnings(operations, &change_lists));
        // A write through a link that the undo leaves out must stay, so the other links do not share it.
        let is_wanted = |link: &Path| filter.is_asked_for(link) && filter.skipped(link).is_none();
        let writes = LinkedWrites::of(&change_lists, is_wanted);
        let made =
            change_lists.iter().flatten().map(|(_, change)| change).filter(|change| change.before.is_none());
        let made =
            std::cell::LazyCell::new(|| FxHashSet::from_iter(made.map(|change| change.path.as_path())));
        let renames = later.renames(request.merge, &|path| made.contains(path));
        drop(made);
        net.tracks = tracks::compose_with(change_lists, renames, &writes);
        net.report.doubts.extend(new_links::add_older_names(operations, &writes, &mut net.tracks));
        net.report.unsure.retain(|path| path.symlink_metadata().is_ok());
        net
    }

    /// Adds up changes that belong to no operation, such as those since a checkpoint.
    pub fn of_changes(changes: &[PathChange]) -> Self {
        Self {
            tracks: tracks::compose(vec![tracks::numbered(changes.into())], Vec::new()),
            ..Self::default()
        }
    }

    /// Reports each reason why the operation may have changed more than its journal says.
    fn note_doubts(&mut self, operation: &Operation, journal: &Journal) {
        let id = operation.origin();
        self.report
            .doubts
            .extend(operation.gaps.iter().map(|gap| format!("{id} is incomplete: {}", escape(gap))));
        self.report.doubts.extend(journal.is_torn.then(|| {
            format!("the end of {id}'s journal is cut off, so it may have changed more; `guard verify` checks the store")
        }));
    }

    /// Returns those of an operation's changes that are to be undone, each with its index in the journal. The other
    /// changes are recorded as left out.
    fn select_changes(
        &mut self,
        store: &Store,
        (index, operation): (usize, &Operation),
        changes: Vec<PathChange>,
        request: &Request,
        values: &mut Values,
    ) -> Vec<(u32, PathChange)> {
        let begin = &operation.begin;
        let classifier =
            values.classifiers.entry(begin.workspace.clone()).or_insert_with(|| store.classifier(begin));
        let change_classifier = ChangeClassifier::new(begin, classifier);
        let is_named =
            |path: &Path| request.only.iter().any(|only| path.starts_with(only) || only.starts_with(path));
        let mut taken = Vec::with_capacity(changes.len());
        for (at, change) in (0..).zip(changes).filter(|(at, _)| operation.is_change_in_effect(*at)) {
            let is_asked_for = change.paths().any(|path| is_named(path));
            let is_inside = change.paths().any(|path| is_within(path, &begin.workspace));
            let shared_cache = match (!is_asked_for && !is_inside).then(|| change_classifier.of(&change)) {
                Some(Value::SharedCache(cache)) => Some(cache),
                _ => None,
            };
            let (reported, path) = match change.author {
                // An unsure write may be the user's, so it stays. An unsure deletion is undone, which harms nobody.
                Author::Unsure if change.after.is_some() && !request.include_unsure => {
                    (&mut self.report.unsure, change.kind.filter(|_| !change.is_dir()).map(|_| change.path))
                }
                _ if is_asked_for => {
                    taken.push((at, change));
                    continue;
                }
                Author::AgentState => (
                    &mut self.report.spared,
                    (change.kind == Some(ChangeKind::Delete)).then_some(change.path),
                ),
                _ if shared_cache.is_some() => (&mut self.report.caches, change.kind.and(shared_cache)),
                _ => {
                    values.edited.extend(begin.is_edit_tool.then(|| change.path.clone()));
                    taken.push((at, change));
                    continue;
                }
            };
            reported.extend(path.filter(|path| request.only.is_empty() && reported.last() != Some(path)));
            self.not_undone.push(NotUndone { source: (index, at), makes_partial: false });
        }
        taken
    }
}
