//! Checks that the store still holds what its records say. Changes nothing.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::journal::Journal;
use super::retention::{all_ids, needed_by_replays};
use super::{Effect, Fault, Operation, OperationId, Progress, Store};
use crate::disk;
use crate::error::{Result, describe};

/// How many of the newest operations [`quick`] reads.
const QUICK: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    DamagedHead,
    DamagedJournal,
    TornJournal,
    Missing,
    Altered,
    /// A head that the index does not list.
    Unlisted,
    /// Saved files without a head.
    Orphaned,
    /// Its recorder died. It rolls back like any other.
    Interrupted,
    UnfinishedRollback,
}

#[derive(Debug)]
pub struct Finding {
    pub id: OperationId,
    pub kind: Kind,
    /// The user's file, if it is about one.
    pub path: Option<PathBuf>,
    /// The file of the store that it is about.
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
    /// The others are only worth knowing.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Interrupted | Self::UnfinishedRollback)
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::DamagedHead | Self::DamagedJournal | Self::Orphaned => {
                "what a damaged operation saved is still in its trash folder, and can be copied out by hand"
            }
            Self::TornJournal => "`guard rollback ID` undoes what the journal records before the tear",
            Self::Missing | Self::Altered => {
                "`guard rollback ID --force` restores the rest; `--path` picks single files"
            }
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

/// Reads every head, journal and saved copy. `progress` gets operations done and in all.
pub fn all(store: &Store, progress: &mut dyn FnMut(u64, u64)) -> Result<Report> {
    let ids = all_ids(store)?;
    let mut report = Report::default();
    let mut listed: FxHashSet<OperationId> = store.listed()?.collect();
    for (done, id) in (1..).zip(&ids) {
        let mut checked = check(store, id, &listed, true)?;
        if checked.faults().next().is_some() {
            // A rollback or a clean-up may have been at work. Under the lock, none is.
            let _lock = crate::platform::outer::operation().is_none().then(|| store.lock());
            if !listed.contains(id) {
                listed = store.listed()?.collect();
            }
            checked = check(store, id, &listed, true)?;
        }
        report.operations += checked.operations;
        report.saved_files += checked.saved_files;
        report.findings.append(&mut checked.findings);
        progress(done, ids.len() as u64);
    }
    Ok(report)
}

/// The heads of the newest operations only, so that it takes no time on a store of any size.
pub fn quick(store: &Store) -> Result<Report> {
    let listed: FxHashSet<OperationId> = store.listed()?.take(QUICK).collect();
    let mut report = Report::default();
    for id in listed.iter().chain(&needed_by_replays(store)?).collect::<BTreeSet<_>>() {
        let mut checked = check(store, id, &FxHashSet::from_iter([id.clone()]), false)?;
        report.operations += checked.operations;
        report.findings.append(&mut checked.findings);
    }
    Ok(report)
}

struct Check<'a> {
    store: &'a Store,
    id: &'a OperationId,
    report: Report,
}

fn check(store: &Store, id: &OperationId, listed: &FxHashSet<OperationId>, deep: bool) -> Result<Report> {
    let mut check = Check { store, id, report: Report::default() };
    let (head, is_listed) = (store.head_path(id), listed.contains(id));
    let Some(operation) = check.head(is_listed) else { return Ok(check.report) };
    check.report.operations = 1;
    if operation.progress == Progress::Running {
        return Ok(check.report);
    }
    let is_replayed = needed_by_replays(store)?.contains(id);
    let has_journal = store.journal_path(id).exists();
    if is_replayed && operation.reverted_by.is_none() && operation.progress == Progress::Closed {
        check.note(Kind::UnfinishedRollback, &head, "a rollback that involves it was interrupted".into());
    } else if operation.progress == Progress::Abandoned && has_journal && !is_replayed {
        check.note(Kind::Interrupted, &head, "guard was killed while it ran".into());
    }
    if !is_listed && has_journal {
        check.note(Kind::Unlisted, &head, "the index does not list it".into());
    }
    if deep {
        check.journal(&operation, is_replayed);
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

    fn head(&mut self, is_listed: bool) -> Option<Operation> {
        let (path, trash) = (self.store.head_path(self.id), self.store.trash_of(self.id));
        let has_saved = disk::names_in(&trash).is_ok_and(|names| !names.is_empty());
        match Operation::read(self.id, &path) {
            Ok(Some(mut operation)) => {
                self.store.locate(&mut operation);
                if operation.damaged_lines > 0 && operation.progress != Progress::Running {
                    let lines = crate::text::words::count(operation.damaged_lines as u64, "line");
                    self.note(Kind::DamagedHead, &path, format!("{lines} of its record cannot be read"));
                }
                return Some(operation);
            }
            // It is beginning this instant, or was killed as it began.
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

    fn journal(&mut self, operation: &Operation, is_replayed: bool) {
        let path = self.store.journal_path(self.id);
        let torn = Journal::read(self.store, operation, false).is_ok_and(|journal| journal.torn);
        if torn {
            self.note(Kind::TornJournal, &path, "its journal ends in a torn line".into());
        }
        let ledger = match self.store.outline(operation) {
            Ok(ledger) => ledger,
            Err(error) => return self.note(Kind::DamagedJournal, &path, error.to_string()),
        };
        if !torn && ledger.torn {
            self.note(Kind::TornJournal, &path, "its journal has lost its last lines".into());
        }
        if operation.reverted_by.is_some() || is_replayed {
            return;
        }
        let taken_back = self.taken_back(operation);
        let mut seen = FxHashSet::default();
        for effect in ledger.effects().iter().filter(|effect| seen.insert(effect.node)) {
            let Some(original) = effect.path_before() else { continue };
            let is_excused = operation.expired.iter().any(|expired| original.starts_with(expired))
                || original.ancestors().any(|path| taken_back.contains(path));
            for (file, fault) in saved_files(effect) {
                self.report.saved_files += u64::from(fault != Some(Fault::Missing));
                let (kind, message) = match fault {
                    Some(Fault::Missing) if !is_excused => (Kind::Missing, "its saved copy is missing"),
                    Some(Fault::Altered) => (Kind::Altered, "its saved copy has been altered"),
                    _ => continue,
                };
                let (id, path) = (self.id.clone(), Some(original.clone()));
                self.report.findings.push(Finding { id, kind, path, file, message: message.into() });
            }
        }
    }

    /// Where partial rollbacks have put something.
    fn taken_back(&self, operation: &Operation) -> FxHashSet<PathBuf> {
        let mut paths = FxHashSet::default();
        for id in &operation.partly_reverted_by {
            match self.store.find(id).and_then(|rollback| self.store.ledger(&rollback)) {
                Ok(ledger) => paths.extend(
                    ledger.effects().iter().filter(|effect| !effect.stayed()).filter_map(Effect::path_after),
                ),
                // Nobody knows any more what it took.
                Err(_) => paths.extend([PathBuf::from("/")]),
            }
        }
        paths
    }
}

/// The files in the trash that undoing it needs, each with what is wrong with it.
fn saved_files(effect: &Effect<'_>) -> Vec<(PathBuf, Option<Fault>)> {
    let mut saved = Vec::new();
    if let Some(kept) = effect.kept()
        && effect.is_gone()
    {
        let fault = effect.kept_fault(disk::lstat(&kept).ok().flatten());
        saved.push((kept, fault));
    }
    if let Some(copy) = effect.copy().or(effect.tail().map(|(tail, _)| tail))
        && effect.is_rewritten()
    {
        saved.push((copy, effect.copy_fault()));
    }
    saved
}
