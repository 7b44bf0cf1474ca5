//! Writes an operation's head, the file that says what ran and what has become of it. The writer keeps the head locked,
//! which tells readers that the operation is still running.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::operation::{Begin, Ending, Event};
use super::summary::Summary;
use super::{index, journal};
use crate::disk::identity::Identity;
use crate::disk::{Time, git};
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::platform::{files, locks};
use crate::store::files::Lock;
use crate::store::{OperationId, PathChange, Stamp, Store, lines, tally};
use crate::text::bytes_json::Bytes;

/// How long to wait for a running operation to close. A supervisor normally notices the request much sooner.
const CLOSE_WAIT: Duration = Duration::from_secs(20);

/// The head of an operation that this process is recording. The head's file stays locked until this value is dropped.
pub struct Head {
    pub id: OperationId,
    pub begin: Begin,
    file: File,
    /// The file's length after this process's last write. A greater length means that another process has appended to
    /// it.
    length: u64,
}

impl Head {
    /// Starts an operation, and lists it in the index.
    pub fn create(store: &Store, begin: Begin) -> io::Result<Self> {
        let head = Self::create_unlisted(store, begin)?;
        head.add_to_index(store).inspect_err(|_| drop(fs::remove_file(store.head_path(&head.id))))?;
        Ok(head)
    }

    fn create_unlisted(store: &Store, mut begin: Begin) -> io::Result<Self> {
        begin.identity = Identity::of(&begin.workspace).or(begin.identity);
        begin.branch = begin.branch.or_else(|| git::branch_of(&begin.workspace));
        begin.command = crate::text::secrets::mask(&begin.command);
        let (id, file) = loop {
            let id = OperationId::random();
            match files::private_options().read(true).append(true).create_new(true).open(store.head_path(&id))
            {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => break (id, file?),
            }
        };
        let mut head = Self { id, begin: begin.clone(), file, length: 0 };
        locks::exclusive(&head.file).and_then(|()| head.append(&Event::Begin(begin))).inspect_err(|_| {
            fs::remove_file(store.head_path(&head.id)).or_log("remove half a head");
        })?;
        log::debug!("began {}, {:?}", head.id, head.begin.kind);
        Ok(head)
    }

    fn add_to_index(&self, store: &Store) -> io::Result<()> {
        if store.syncs() {
            files::sync_data(&self.file)?;
        }
        let _index_lock = Lock::shared(&store.index_lock_path())?;
        index::append(&store.index_path(), &self.id, store.syncs())
    }

    /// Locks the head of an existing operation for writing. If another process is recording the operation, this waits
    /// for that process to close it, and fails after a timeout.
    pub fn take_over(store: &Store, id: &OperationId, begin: &Begin) -> Result<Self> {
        let opened = File::options().read(true).append(true).open(store.head_path(id));
        let file = opened.map_err(|error| store.unwritable(error))?;
        let start = Instant::now();
        while matches!(locks::try_exclusive(&file), Err(TryLockError::WouldBlock)) {
            if start.elapsed() > CLOSE_WAIT {
                let message = format!("{id} is still changing files, and does not answer");
                return Err(Error::of(ErrorKind::Conflict, message)
                    .with_hint("it may be waiting at a prompt; try again once it has ended"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let length = file.metadata().map_err(|error| store.unwritable(error))?.len();
        Ok(Self { id: id.clone(), begin: begin.clone(), file, length })
    }

    pub fn append(&mut self, event: &Event) -> io::Result<()> {
        self.length += append_to(&self.file, event, self.length == 0)?;
        Ok(())
    }

    /// Returns whether another process has appended an event, which is how other processes ask for the operation to be
    /// closed.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn was_appended_to(&self) -> bool {
        self.file.metadata().is_ok_and(|info| info.len() > self.length)
    }

    /// Sets the head's mtime to now. After a crash, that mtime says when the recording process was last alive, which
    /// separates the operation's changes from later edits.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn heartbeat(&self) {
        self.file.set_modified(std::time::SystemTime::now()).or_log("date a head");
    }

    /// Closes the operation with a summary of all its `changes`. `span` has the positions of the first and the last of
    /// them in the store's order of changes.
    pub fn close(
        &mut self,
        store: &Store,
        changes: &[PathChange],
        span: Option<(Stamp, Stamp)>,
    ) -> io::Result<Summary> {
        let (summary, root) = Summary::of(changes, store, &self.begin);
        if let Some((first, last)) = span {
            self.append(&Event::Span(first, last))?;
        }
        self.append(&Event::Closed(Time::now(), summary.clone(), root.map(|root| Bytes(root.into()))))?;
        tally::count(store, &summary);
        store.locator.forget();
        log::debug!("closed {}: {summary:?}", self.id);
        Ok(summary)
    }
}

impl Drop for Head {
    fn drop(&mut self) {
        // The lock is released explicitly. A supervisor that was forked while the lock was held has inherited the file
        // descriptor, so closing the file here would not be enough.
        locks::release(&self.file).or_log("unlock a head");
    }
}

/// Appends one event to a head, and returns the number of bytes written.
fn append_to(mut file: &File, event: &Event, is_first: bool) -> io::Result<u64> {
    // The previous line may be incomplete after a crash, so the event starts with a line feed of its own.
    let mut line = if is_first { Vec::new() } else { vec![b'\n'] };
    lines::encode(event, &mut line);
    file.write_all(&line).map(|()| line.len() as u64)
}

/// An operation that is recorded in one step because all its changes are known, as when two snapshots have been
/// compared.
pub struct Finished {
    pub begin: Begin,
    pub changes: Vec<PathChange>,
    /// Messages about changes that guard knows it did not record.
    pub gaps: Vec<String>,
    pub ending: Option<Ending>,
}

impl Finished {
    /// Adds the operation to the history. The index lists the operation only once all its records are written.
    pub fn record(self, store: &Store) -> io::Result<(OperationId, Summary)> {
        let Self { begin, changes, gaps, ending } = self;
        let mut head = Head::create_unlisted(store, begin)?;
        let mut write = || {
            if !changes.is_empty() {
                journal::write(store, &head.id, &head.begin.workspace, &changes)?;
            }
            gaps.iter().try_for_each(|gap| head.append(&Event::Gap(gap.clone())))?;
            head.append(&Event::Ended(Time::now(), ending))?;
            let summary = head.close(store, &changes, span_of(&changes, head.begin.at))?;
            head.add_to_index(store).map(|()| summary)
        };
        let summary =
            write().inspect_err(|_| _ = store.forget(&head.id, &[]).or_log("remove half an operation"))?;
        Ok((head.id.clone(), summary))
    }
}

/// Adds changes that were found after an operation's command had returned, such as changes to a database.
pub fn amend(store: &Store, id: &OperationId, added: Vec<PathChange>, gaps: Vec<String>) -> Result<()> {
    let operation = store.close(&store.find(id)?)?;
    let mut head = Head::take_over(store, id, &operation.begin)?;
    let span =
        operation.span.or(span_of(&added, operation.begin.at)).map(|(first, _)| (first, store.stamp()));
    let changes = [store.journal(&operation)?.changes, added].concat();
    let mut write = || {
        journal::write(store, id, &operation.begin.workspace, &changes)?;
        gaps.iter().try_for_each(|gap| head.append(&Event::Gap(gap.clone())))?;
        head.close(store, &changes, span).map(drop)
    };
    write().map_err(|error| store.unwritable(error))
}

/// Adds an event to the head of an operation that another process wrote.
pub fn append_event(store: &Store, id: &OperationId, event: &Event) -> Result<()> {
    let append = |path: &Path| {
        let file = File::options().append(true).open(path)?;
        append_to(&file, event, false)?;
        if store.syncs() { files::sync_data(&file) } else { Ok(()) }
    };
    append(&store.head_path(id)).map_err(|error| store.unwritable(error))
}

/// Returns the first and the last stamp of `changes`, which were made between `began` and now.
pub fn span_of(changes: &[PathChange], began: Time) -> Option<(Stamp, Stamp)> {
    let first = Stamp { order: changes.iter().map(|change| change.order.0).min()?, at: began };
    Some((first, Stamp { order: changes.iter().map(|change| change.order.1).max()?, at: Time::now() }))
}
