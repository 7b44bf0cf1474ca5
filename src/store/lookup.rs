//! Finds operations, and reads what they did.

use std::io;

use super::operations::journal::{self, Journal};
use super::operations::{index, workspaces};
use crate::disk::change::Change;
use crate::disk::{Time, parallel};
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::store::FORMAT;
use crate::store::{Operation, OperationId, PathChange, Progress, Store, Summary, migrate, wal};
use crate::text::escape::escape;

/// How many operations a search by time reads beyond the time that it wants, because a background job may change files
/// long after its operation began.
const LONG_JOBS_WITHIN: usize = 1000;
/// About how many lines an operation's id can be from its proper place in the index, when several guard processes
/// append to it at the same time.
const OUT_OF_ORDER_WITHIN: usize = 16;
/// How many operations [`Store::whole_history`] reads in one parallel batch.
const READ_AT_ONCE: usize = 2048;
/// How many candidates the error for an ambiguous id lists.
const MOST_MATCHES_SHOWN: usize = 5;

impl Store {
    /// Returns the operation ids in the index, newest first.
    pub fn listed(&self) -> Result<index::Newest> {
        let path = self.index_path();
        index::Newest::open(&path).context(|| format!("cannot read {}", escape(&path)))
    }

    /// Returns every operation, newest first. An operation whose record is damaged appears as an error.
    pub fn history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        Ok(self.listed()?.filter_map(|id| self.load(&id).transpose()))
    }

    /// Returns every operation, newest first. Unlike [`Self::history`], this reads ahead on several threads, which is
    /// quicker for a caller that reads to the end.
    pub fn whole_history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        let mut ids = self.listed()?;
        let next_batch =
            move || Some(Vec::from_iter(ids.by_ref().take(READ_AT_ONCE))).filter(|ids| !ids.is_empty());
        let read = |ids| parallel::map(ids, |id| self.head_of(&id).transpose());
        let heads = std::iter::from_fn(next_batch).flat_map(read).flatten();
        Ok(heads.map(|head| head.map(|operation| self.with_summary(operation))))
    }

    /// Returns the operations, newest first, until no older operation is likely to have made changes at `time` or
    /// later. The result may include older operations. With no `time`, it is the whole history.
    pub fn back_to(&self, time: Option<Time>) -> Result<impl Iterator<Item = Result<Operation>>> {
        let mut earlier = 0;
        Ok(self.history()?.take_while(move |operation| {
            if let (Ok(operation), Some(time)) = (operation, time) {
                earlier += usize::from(operation.is_well_before(time));
            }
            earlier <= LONG_JOBS_WITHIN
        }))
    }

    /// Returns the readable operations that made all their changes at `time` or later, newest first.
    pub fn since(&self, time: Time) -> Result<impl Iterator<Item = Operation>> {
        Ok(self.back_to(Some(time))?.flatten().filter(move |operation| operation.is_since(time)))
    }

    /// Returns the readable operations that began at `time` or later, newest first. Unlike [`Self::since`], this reads
    /// only a few older operations, so a hook can afford the call however long the history is.
    pub fn begun_since(&self, time: Time) -> Result<impl Iterator<Item = Operation>> {
        let mut earlier = 0;
        let recent = self.history()?.flatten().take_while(move |operation| {
            earlier += usize::from(operation.closed.is_some_and(|closed| closed < time));
            earlier <= OUT_OF_ORDER_WITHIN
        });
        Ok(recent.filter(move |operation| operation.begin.at >= time))
    }

    /// Returns the operation whose id starts with `id`. Fails if there is no such operation, or more than one.
    pub fn find(&self, id: &str) -> Result<Operation> {
        let mut matches = vec![OperationId::from(id)];
        if !index::is_id(id.as_bytes()) {
            let ids = self.listed().into_iter().flatten();
            matches = ids
                .filter(|known| known.starts_with(id) && self.head_path(known).exists())
                .take(MOST_MATCHES_SHOWN)
                .collect();
        }
        let found = match matches.as_slice() {
            [only] if !id.is_empty() => self.load(only)?,
            [_, _, ..] if !id.is_empty() => {
                let message = format!("more than one operation starts with {}", escape(id));
                return Err(Error::of(ErrorKind::Input, message)
                    .with_hint(format!("it could be {}", matches.join(", "))));
            }
            _ => None,
        };
        found.ok_or_else(|| {
            Error::of(ErrorKind::NotFound, format!("no operation has the id {}", escape(id)))
                .with_hint("`guard log` lists them")
        })
    }

    fn load(&self, id: &OperationId) -> Result<Option<Operation>> {
        Ok(self.head_of(id)?.map(|operation| self.with_summary(operation)))
    }

    /// Reads only an operation's *head*, the file that says what ran, so an unclosed operation has no summary. Returns
    /// `None` if the head is gone.
    pub fn head_of(&self, id: &OperationId) -> Result<Option<Operation>> {
        let operation = self.read_head(id)?;
        // The supervisor of an older guard that was running when the store was converted goes on writing the old
        // format. Its operations are converted here, once they have ended.
        let is_old = |it: &Operation| it.begin.version < FORMAT && it.progress != Progress::Running;
        if operation.as_ref().is_some_and(is_old)
            && migrate::convert_operations(self).or_log("convert an operation").is_some()
        {
            return self.read_head(id);
        }
        Ok(operation)
    }

    fn read_head(&self, id: &OperationId) -> Result<Option<Operation>> {
        let path = self.head_path(id);
        let mut operation = match Operation::read(id, &path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.context(|| format!("cannot read {}", escape(&path)))?.ok_or_else(|| {
                journal::damaged(self, id, &format!("the first line of {} is damaged", escape(&path)))
            })?,
        };
        workspaces::locate(self, &mut operation);
        Ok(Some(operation))
    }

    /// Fills in the summary of an unclosed operation from its write-ahead log and the disk. To read a folder that
    /// denies its owner access, guard changes the folder's mode for a moment, so this must not run on several threads
    /// at once.
    fn with_summary(&self, mut operation: Operation) -> Operation {
        if operation.progress != Progress::Closed {
            match self.outline(&operation) {
                Ok(Journal { changes, .. }) => {
                    (operation.summary, operation.root) = Summary::of(&changes, self, &operation.begin);
                    operation.span = wal::span_so_far(self, &operation);
                }
                // An operation that cannot be read must not look like an operation that changed nothing.
                Err(_) => operation.summary = Summary::unknown(),
            }
        }
        operation
    }

    /// Returns the operation's changes, with the hash of each file that the operation wrote. If the supervisor is still
    /// hashing those files, this waits for it.
    pub fn journal(&self, operation: &Operation) -> Result<Journal> {
        self.journal_or(operation, wal::journal_of)
    }

    /// Returns the operation's changes without waiting for the supervisor, so the hashes of written files may be
    /// missing. [`Self::journal`] waits for the hashes.
    pub fn outline(&self, operation: &Operation) -> Result<Journal> {
        self.journal_or(operation, wal::outline_of)
    }

    /// Reads the operation's journal. If there is no journal yet, `from_log` computes the changes from the write-ahead
    /// log.
    fn journal_or(
        &self,
        operation: &Operation,
        from_log: fn(&Self, &Operation) -> Result<Option<Journal>>,
    ) -> Result<Journal> {
        let (id, version) = (&operation.id, operation.begin.version);
        if version != FORMAT {
            let (message, hint) = match version > FORMAT {
                true => (format!("{id} has format {version}, which a newer guard wrote"), "upgrade guard"),
                false => (
                    format!("an older guard is still recording {id}"),
                    "try again once its command has ended",
                ),
            };
            return Err(Error::of(ErrorKind::Unsupported, message).with_hint(hint));
        }
        // The operation may close between two reads. Its log is deleted only after its journal is written, so if the
        // log has gone too, a second read of the journal succeeds.
        for read in [journal::read, from_log, journal::read] {
            if let Some(journal) = read(self, operation)? {
                return Ok(journal);
            }
        }
        if operation.summary.total() > 0 {
            return Err(journal::damaged(self, id, &format!("{} is missing", escape(self.journal_path(id)))));
        }
        Ok(Journal::default())
    }

    /// Returns the operation's changes in the form that reports use, sorted by path.
    pub fn changes(&self, operation: &Operation) -> Result<Vec<Change>> {
        let mut changes: Vec<Change> =
            self.outline(operation)?.changes.iter().flat_map(PathChange::reported).collect();
        changes.sort_by(|one, other| (&one.path, !one.destroys()).cmp(&(&other.path, !other.destroys())));
        Ok(changes)
    }
}
