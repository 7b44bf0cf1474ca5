//! Checks that the store still holds what its records say, for `guard verify`. Nothing is repaired, but damaged content
//! is noted, which makes the next snapshot store every file again.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::content::Marks;
use super::files::paths_in;
use super::operations::index::{all_ids, needed_by_unfinished_rollbacks};
use super::snapshots::checkpoints::Checkpoint;
use super::snapshots::{SnapshotDir, frozen};
use super::version::Content;
use super::{Fault, Operation, OperationId, PathChange, Progress, Store, Version};
use crate::disk::hash::Hash;
use crate::disk::{self, parallel};
use crate::error::{Context, Result, describe};
use crate::store::workspaces;
use crate::text::escape::escape;
use crate::text::words::count;

/// How many of the newest operations [`quick`] reads.
const QUICK: usize = 20;
/// How many stored files are checked between two reports of progress.
const CHECKED_AT_ONCE: usize = 1024;

/// What a [`Finding`] is about. docs/store.md explains each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    DamagedHead,
    DamagedJournal,
    TornJournal,
    Missing,
    Altered,
    /// The operation's records exist, but the index does not list it.
    Unlisted,
    /// The trash holds saved files for an operation whose records are gone.
    Orphaned,
    /// The process that recorded the operation died. The operation can still be rolled back.
    Interrupted,
    UnfinishedRollback,
    DamagedCheckpoint,
    DamagedSnapshot,
}

/// One fault or note that the check found.
#[derive(Debug)]
pub struct Finding {
    /// The operation concerned. The id is empty for a finding about a snapshot or a checkpoint.
    pub id: OperationId,
    pub kind: Kind,
    /// The user's file, if the finding concerns a single file.
    pub path: Option<PathBuf>,
    /// The file or folder in the store that the finding concerns.
    pub file: PathBuf,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Report {
    pub operations: u64,
    pub saved_files: u64,
    pub findings: Vec<Finding>,
}

impl Kind {
    /// Returns whether a finding of this kind is a fault, as opposed to a note that guard was interrupted.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Interrupted | Self::UnfinishedRollback)
    }

    /// Returns what the user can do about a finding of this kind.
    pub fn hint(self) -> &'static str {
        match self {
            Self::DamagedHead | Self::DamagedJournal | Self::Orphaned => {
                "the files that a damaged operation deleted may still be in its trash folder, to be copied out by hand"
            }
            Self::TornJournal => "`guard rollback ID` undoes the changes that the journal still lists",
            Self::Missing | Self::Altered => {
                "`guard rollback ID --force` restores the rest; `--path` picks single files"
            }
            Self::DamagedCheckpoint => "`guard rollback --to NAME --force` restores the files that are sound",
            Self::DamagedSnapshot => "the next snapshot stores the files again",
            Self::Unlisted => "`guard gc` puts it back in the log",
            Self::Interrupted => "`guard rollback ID` undoes what it changed until then",
            Self::UnfinishedRollback => "`guard rollback`, in the folder where it ran, finishes it",
        }
    }
}

impl Report {
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.kind.is_fault())
    }
}

/// Checks every operation, snapshot and checkpoint, with all saved content. `progress` receives the number of items
/// done and the total.
pub fn all(store: &Store, progress: &mut dyn FnMut(u64, u64)) -> Result<Report> {
    let ids = all_ids(store)?;
    let mut report = Report::default();
    let mut listed: FxHashSet<OperationId> = store.listed()?.collect();
    let mut checked_content = CheckedContent::default();
    for (done, id) in (1..).zip(&ids) {
        let mut checked = check(store, id, &listed, Some(&mut checked_content))?;
        if checked.faults().next().is_some() {
            // A concurrent rollback or clean-up can look like a fault, so the check is repeated under the lock that
            // they take.
            let _lock = crate::platform::outer::operation().is_none().then(|| store.lock());
            if !listed.contains(id) {
                listed = store.listed()?.collect();
            }
            checked = check(store, id, &listed, Some(&mut CheckedContent::default()))?;
        }
        report.operations += checked.operations;
        report.saved_files += checked.saved_files;
        report.findings.append(&mut checked.findings);
        progress(done, ids.len() as u64);
    }
    check_trees(store, &mut checked_content, &mut report, progress)
        .context(|| "cannot list the snapshots")?;
    if checked_content.faults.values().any(Option::is_some) && crate::platform::outer::operation().is_none() {
        store.content.note_damage();
    }

    Ok(report)
}

/// Checks only the head files, which say what ran, of the newest operations and of unfinished rollbacks, which is quick
/// on a store of any size.
pub fn quick(store: &Store) -> Result<Report> {
    let listed: FxHashSet<OperationId> = store.listed()?.take(QUICK).collect();
    let mut report = Report::default();
    for id in listed.iter().chain(&needed_by_unfinished_rollbacks(store)?).collect::<BTreeSet<_>>() {
        let mut checked = check(store, id, &FxHashSet::from_iter([id.clone()]), None)?;
        report.operations += checked.operations;
        report.findings.append(&mut checked.findings);
    }
    Ok(report)
}

/// The check of one operation.
struct Check<'a> {
    store: &'a Store,
    id: &'a OperationId,
    report: Report,
}

/// Checks one operation's head. If `checked_content` is given, also checks the journal and the saved files.
fn check(
    store: &Store,
    id: &OperationId,
    listed: &FxHashSet<OperationId>,
    checked_content: Option<&mut CheckedContent>,
) -> Result<Report> {
    let mut check = Check { store, id, report: Report::default() };
    let (head, is_listed) = (store.head_path(id), listed.contains(id));
    let Some(operation) = check.head(is_listed) else { return Ok(check.report) };
    check.report.operations = 1;
    if operation.progress == Progress::Running {
        return Ok(check.report);
    }
    let is_in_unfinished_rollback = needed_by_unfinished_rollbacks(store)?.contains(id);
    let has_journal = store.has_changes(id);
    if store.replays().join(id.as_str()).exists() {
        check.note(Kind::UnfinishedRollback, &head, "this rollback was interrupted".into());
    } else if operation.progress == Progress::Abandoned && has_journal && !is_in_unfinished_rollback {
        check.note(Kind::Interrupted, &head, "guard was killed while it ran".into());
    }
    if !is_listed && has_journal {
        check.note(Kind::Unlisted, &head, "the index does not list it".into());
    }
    if let Some(checked) = checked_content {
        check.journal(&operation, is_in_unfinished_rollback, checked);
    }
    Ok(check.report)
}

impl Check<'_> {
    fn note(&mut self, kind: Kind, file: &Path, message: String) {
        self.report.findings.push(Finding {
            id: self.id.clone(),
            kind,
            path: None,
            file: file.into(),
            message,
        });
    }

    /// Checks the head, and returns the operation if the head can be read.
    fn head(&mut self, is_listed: bool) -> Option<Operation> {
        let (path, trash) = (self.store.head_path(self.id), self.store.trash_of(self.id));
        let has_saved = disk::names_in(&trash).is_ok_and(|names| !names.is_empty());
        match Operation::read(self.id, &path) {
            Ok(Some(mut operation)) => {
                workspaces::locate(self.store, &mut operation);
                if operation.damaged_lines > 0 && operation.progress != Progress::Running {
                    let lines = count(operation.damaged_lines as u64, "line");
                    self.note(Kind::DamagedHead, &path, format!("{lines} of its record cannot be read"));
                }
                return Some(operation);
            }
            // The operation is starting at this moment, or was killed as it started.
            Ok(None) if !is_listed && !has_saved => {}
            Ok(None) => self.note(Kind::DamagedHead, &path, "the first line of its record is damaged".into()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.note(Kind::DamagedHead, &path, format!("cannot read its record: {}", describe(&error)));
            }
            Err(_) if has_saved => {
                self.note(Kind::Orphaned, &trash, "it has saved files, but no record".into())
            }
            Err(_) => {}
        }
        None
    }

    /// Checks the journal, and the saved files that the journal refers to.
    fn journal(
        &mut self,
        operation: &Operation,
        is_in_unfinished_rollback: bool,
        checked: &mut CheckedContent,
    ) {
        let (store, path) = (self.store, self.store.journal_path(self.id));
        let journal = match store.outline(operation) {
            Ok(journal) => journal,
            Err(error) => return self.note(Kind::DamagedJournal, &path, error.to_string()),
        };
        if journal.is_torn {
            self.note(Kind::TornJournal, &path, "its journal has lost its last lines".into());
        }
        let changes = || {
            (0..).zip(&journal.changes).filter(|(_, change)| !operation.has_expired_at(change.path_before()))
        };
        checked
            .add(store, changes().flat_map(|(_, change)| change.versions()).filter_map(Version::stored_hash));
        for (at, change) in changes() {
            let fault_of = |version: &Version| {
                version.hash().map_or_else(|| version.fault(store), |hash| checked.faults[&hash])
            };
            let is_kept = |old: &&Version| {
                old.hash().is_some()
                    || (!is_in_unfinished_rollback && belongs_in_trash(operation, at, change, old))
            };
            let saved = change.destroyed().filter(is_kept).map(Version::restorable);
            let saved = saved.as_ref();
            let fault = saved.and_then(fault_of);
            self.report.saved_files += u64::from(saved.is_some() && fault != Some(Fault::Missing));
            // An undo or a redo may have written to a file in the trash through another hard link, which is not a
            // fault. Nor is a write by a program that has the deleted file open.
            let may_be_written = |old: &Version| match &old.content {
                Content::Trashed(trashed) => {
                    trashed.was_open || (operation.begin.reverts.is_some() && old.has_other_names())
                }
                _ => false,
            };
            let (kind, message) = match fault {
                Some(Fault::Missing) => (Kind::Missing, "its saved copy is missing"),
                Some(Fault::Altered) if !saved.is_some_and(may_be_written) => {
                    (Kind::Altered, "its saved copy has been altered")
                }
                _ if change.after.as_ref().and_then(fault_of) == Some(Fault::Altered) => {
                    (Kind::Altered, "the copy of what was written to it has been altered")
                }
                _ => continue,
            };
            let file = saved.and_then(Version::trashed).unwrap_or(store.content.folder()).into();
            let (id, path) = (self.id.clone(), Some(change.path_before().into()));
            self.report.findings.push(Finding { id, kind, path, file, message: message.into() });
        }
    }
}

/// Returns whether the operation's trash should hold `old` now. `old` is the version that `change` destroyed, and `at`
/// is the change's index in the journal.
fn belongs_in_trash(operation: &Operation, at: u32, change: &PathChange, old: &Version) -> bool {
    // A redo puts files back in the trash of the operation that first deleted them. Those files are checked with that
    // operation, and not with the redo.
    let is_own =
        |place: &Path| place.iter().any(|name| name.as_encoded_bytes().starts_with(operation.id.as_bytes()));
    // A rollback takes a file out of the trash and a redo puts it back. The exception is a git object, which a redo
    // leaves in the repository.
    let has_stayed_out = operation.was_reinstated && disk::git::is_object(change.path_before());
    old.trashed().is_some_and(is_own) && operation.is_change_in_effect(at) && !has_stayed_out
}

/// The fault, or `None`, of each stored file that has been checked, so that no content is read twice.
#[derive(Default)]
struct CheckedContent {
    faults: FxHashMap<Hash, Option<Fault>>,
}

impl CheckedContent {
    /// Checks the content of those `hashes` that have not been checked yet.
    fn add(&mut self, store: &Store, hashes: impl Iterator<Item = Hash>) {
        let unread: BTreeSet<Hash> = hashes.filter(|hash| !self.faults.contains_key(hash)).collect();
        self.faults
            .extend(parallel::map(Vec::from_iter(unread), |hash| (hash, Fault::of_content(hash, store))));
    }

    /// Checks the content of `hashes`, and returns how many of the stored files are missing or damaged.
    fn count_faults(&mut self, store: &Store, hashes: &[Hash], progress: &mut dyn FnMut(u64, u64)) -> u64 {
        for (done, part) in (0..).step_by(CHECKED_AT_ONCE).zip(hashes.chunks(CHECKED_AT_ONCE)) {
            self.add(store, part.iter().copied());
            progress(done, hashes.len() as u64);
        }
        hashes.iter().filter(|hash| self.faults[*hash].is_some()).count() as u64
    }
}

/// Checks the content of every checkpoint and snapshot.
fn check_trees(
    store: &Store,
    checked: &mut CheckedContent,
    report: &mut Report,
    progress: &mut dyn FnMut(u64, u64),
) -> io::Result<()> {
    let mut note = |kind, file: &Path, message| {
        report.findings.push(Finding {
            id: OperationId::default(),
            kind,
            path: None,
            file: file.into(),
            message,
        });
    };
    let mut sound = Marks::default();
    for file in
        [paths_in(&store.checkpoints().named_folder())?, paths_in(&store.checkpoints().prompts_folder())?]
            .concat()
    {
        let Some(checkpoint) = Checkpoint::read(&file) else {
            if file.exists() {
                note(Kind::DamagedCheckpoint, &file, "the record of a checkpoint is damaged".into());
            }
            continue;
        };
        let mut hashes = Vec::new();
        let is_whole = frozen::each_hash(checkpoint.trees, &store.content, &mut sound, &mut |hash, marks| {
            marks.mark(&store.content, hash);
            hashes.push(hash);
        });
        let faults = checked.count_faults(store, &hashes, progress).max(u64::from(!is_whole));
        if faults > 0 && file.exists() {
            let message =
                format!("the checkpoint {} has {}", escape(&checkpoint.name), count(faults, "damaged file"));
            note(Kind::DamagedCheckpoint, &file, message);
            // Marked folders are skipped. The next checkpoint may share the damaged folders, so the marks are cleared.
            sound = Marks::default();
        }
    }
    for dir in SnapshotDir::all(store)? {
        let faults = dir.read().map_or(1, |snapshot| {
            let hashes: Vec<Hash> =
                snapshot.iter().flat_map(|it| &it.trees).flat_map(|tree| tree.hashes()).collect();
            checked.count_faults(store, &hashes, progress)
        });
        if faults > 0 {
            note(
                Kind::DamagedSnapshot,
                &dir.file("index"),
                format!("a snapshot has {}", count(faults, "damaged file")),
            );
        }
    }
    Ok(())
}
