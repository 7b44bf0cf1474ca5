//! The write-ahead log of a running operation, for the supervisor and for `guard apply`.
//!
//! The supervisor never learns whether a system call succeeded, so the log does not list calls. It records what each
//! touched name and inode was before its first change, and what was there afterwards. When the operation closes, or is
//! recovered after a crash, the difference is *reduced* to a journal of changes and the log is deleted.

mod backups;
mod copy;
mod editor;

pub(super) mod log;
pub(super) mod observe;
pub(super) mod state;

pub(super) mod record;
mod recorder;
pub(super) mod reduce;

mod written;

use std::fs::{self, File};
use std::io;

pub use copy::{Copied, CopyJob, standby_hashes};
pub use editor::Editor;

pub use record::{NodeId, Touch};
pub use recorder::{ChangeTarget, Involvement, RecordError, Recorder, await_holders};

use self::log::Wal;
use self::observe::observe;
use self::record::OldContent;
use self::reduce::Reduction;
use super::trash::outside;
use super::{Begin, Event, Head, Journal, Operation, OperationId, Progress, Stamp, Store, journal};
use crate::disk::Time;
use crate::disk::hash::Hash;
use crate::error::{OrLog, Result};
use crate::platform::locks;

/// Waits until a running operation has closed. If the process that was recording it has died, closes the operation in
/// that process's place.
pub(super) fn close_for_its_recorder(store: &Store, operation: &Operation) -> Result<()> {
    let mut head = Head::take_over(store, &operation.id, &operation.begin)?;
    if store.find(&operation.id)?.closed.is_some() {
        return Ok(());
    }
    let last_alive = operation.interrupted.unwrap_or_else(Time::now);
    head.append(&Event::Interrupted(last_alive)).map_err(|error| store.unwritable(error))?;
    let wal = Wal::read(store, operation, true)?.unwrap_or_else(|| Wal::create(store, &operation.id));
    let mut recorder = Recorder::new(store, head, wal);
    recorder.interrupted = Some(last_alive);
    recorder.close().map(drop).map_err(|error| store.unwritable(error))
}

/// Works out an operation's changes from its log, without writing anything. If the log lacks the new state of a path,
/// that state is read from the disk. The flag in the result is true if the log has lost its last lines.
fn reduce_now(store: &Store, operation: &Operation) -> Result<Option<(Reduction, bool)>> {
    let Some(mut wal) = Wal::read(store, operation, false)? else { return Ok(None) };
    // Closing records the new state of every changed name. So if a closed log lacks that state for some name, the log
    // has lost its last lines.
    let is_cut = wal.torn || wal.state.slots.iter().any(|slot| slot.touch.is_some());
    observe(&mut wal, operation.interrupted, &|_| false);
    Ok(Some((
        Reduction::of(&wal.state, operation.interrupted),
        is_cut && operation.progress == Progress::Closed,
    )))
}

/// Returns the changes in the operation's log, without the hashes of written files. Returns `None` if there is no log.
pub(super) fn outline_of(store: &Store, operation: &Operation) -> Result<Option<Journal>> {
    Ok(reduce_now(store, operation)?
        .map(|(reduction, is_torn)| Journal { changes: reduction.changes, is_torn }))
}

/// Returns the changes in the operation's log, with the hashes of written files, or `None` if there is no log. If the
/// operation is closed, this also writes the journal that its supervisor died before writing.
pub(super) fn journal_of(store: &Store, operation: &Operation) -> Result<Option<Journal>> {
    let is_closed = operation.progress == Progress::Closed;
    let _reducing = is_closed.then(|| lock_log(store, &operation.id));
    let Some((mut reduction, is_torn)) = reduce_now(store, operation)? else { return Ok(None) };
    reduction.add_written(&written::read(store, &operation.id));
    if is_closed && !is_torn && crate::platform::outer::operation().is_none() {
        persist(store, &operation.id, &operation.begin, &mut reduction, &operation.trashes)
            .or_log("write a journal");
    }
    Ok(Some(Journal { changes: reduction.changes, is_torn }))
}

/// Returns the positions of an unclosed operation's first and latest change in the store's order of changes.
pub(super) fn span_so_far(store: &Store, operation: &Operation) -> Option<(Stamp, Stamp)> {
    reduce_now(store, operation).ok()??.0.span
}

/// Returns every hash that an operation's log names, including those of files that are saved but not changed yet.
pub(super) fn hashes_in_use(store: &Store, operation: &Operation) -> Result<Vec<Hash>> {
    let Some(wal) = Wal::read(store, operation, false)? else { return Ok(Vec::new()) };
    let saved = wal.state.nodes.iter().filter_map(|node| match node.content()? {
        OldContent::Blob(hash) => Some(*hash),
        _ => None,
    });
    let backups = wal.state.nodes.iter().filter_map(|node| node.unlinked.as_ref()?.backup);
    Ok(saved
        .chain(backups)
        .chain(written::read_now(store, &operation.id).into_values().filter_map(|(_, hash)| hash))
        .collect())
}

/// Takes the lock that a process holds while it turns the log of a closed operation into a journal.
fn lock_log(store: &Store, id: &OperationId) -> Option<File> {
    File::open(store.wal_path(id)).and_then(|log| locks::exclusive(&log).map(|()| log)).ok()
}

/// Writes the changes in `reduction` as the operation's journal, and deletes the write-ahead log. `trashes` are the
/// operation's trash folders outside the store, each of which gets a copy of the journal.
fn persist(
    store: &Store,
    id: &OperationId,
    begin: &Begin,
    reduction: &mut Reduction,

    trashes: &[std::path::PathBuf],
) -> io::Result<()> {
    let writer = store.content.writer()?;
    let ingested = reduction.ingest_large_copies(&writer);
    writer.commit()?;
    backups::protect(store, begin, &mut reduction.changes).or_log("back up deleted files");
    if !reduction.changes.is_empty() {
        journal::write(store, id, &begin.workspace, &reduction.changes)?;
    }
    fs::remove_file(store.wal_path(id))?;
    super::files::unless_missing(fs::remove_file(written::path(store, id)))?;
    ingested.iter().try_for_each(fs::remove_file)?;
    for folder in trashes.iter().filter(|folder| folder.is_dir()) {
        outside::describe(store, id, folder).or_log("describe a trash");
    }
    Ok(())
}
