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

/// A search by time reads this many older operations too, since a background job may change files long after it began.
const LONG_JOBS_WITHIN: usize = 1000;
/// Guards that finish together can reach the index out of order, by at most about this many places.
const OUT_OF_ORDER_WITHIN: usize = 16;
const READ_AT_ONCE: usize = 2048;

impl Store {
    /// The ids in the index, newest first.
    pub fn listed(&self) -> Result<index::Newest> {
        let path = self.index_path();
        index::Newest::open(&path).context(|| format!("cannot read {}", escape(&path)))
    }

    /// Returns every operation, newest first. An operation whose head is damaged appears as an error.
    pub fn history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        Ok(self.listed()?.filter_map(|id| self.load(&id).transpose()))
    }

    /// The same as [`Self::history`], but quicker for a caller that reads it to the end.
    pub fn whole_history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        let mut ids = self.listed()?;
        let next_batch =
            move || Some(Vec::from_iter(ids.by_ref().take(READ_AT_ONCE))).filter(|ids| !ids.is_empty());
        let read = |ids| parallel::map(ids, |id| self.head_of(&id).transpose());
        let heads = std::iter::from_fn(next_batch).flat_map(read).flatten();
        Ok(heads.map(|head| head.map(|operation| self.with_outcome(operation))))
    }

    /// Returns the history, newest first, and stops once no older operation is likely to have changes from `time` on.
    pub fn back_to(&self, time: Option<Time>) -> Result<impl Iterator<Item = Result<Operation>>> {
        let mut earlier = 0;
        Ok(self.history()?.take_while(move |one| {
            if let (Ok(one), Some(time)) = (one, time) {
                earlier += usize::from(one.is_well_before(time));
            }
            earlier <= LONG_JOBS_WITHIN
        }))
    }

    /// The readable operations that made their changes at `time` or later, newest first.
    pub fn since(&self, time: Time) -> Result<impl Iterator<Item = Operation>> {
        Ok(self.back_to(Some(time))?.flatten().filter(move |one| one.is_since(time)))
    }

    /// The readable operations that began at `time` or later, newest first. Unlike [`Self::since`], this reads only a few
    /// older ones, so a hook can afford it however long the history is.
    pub fn begun_since(&self, time: Time) -> Result<impl Iterator<Item = Operation>> {
        let mut earlier = 0;
        let recent = self.history()?.flatten().take_while(move |one| {
            earlier += usize::from(one.closed.is_some_and(|closed| closed < time));
            earlier <= OUT_OF_ORDER_WITHIN
        });
        Ok(recent.filter(move |one| one.begin.at >= time))
    }

    /// The operation whose id starts with `id`.
    pub fn find(&self, id: &str) -> Result<Operation> {
        let mut matches = vec![OperationId::from(id)];
        if !index::is_id(id.as_bytes()) {
            let ids = self.listed().into_iter().flatten();
            matches =
                ids.filter(|known| known.starts_with(id) && self.head_path(known).exists()).take(5).collect();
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
        Ok(self.head_of(id)?.map(|operation| self.with_outcome(operation)))
    }

    /// Reads only an operation's head, so an unclosed operation has no summary. Returns `None` if the head is gone.
    pub fn head_of(&self, id: &OperationId) -> Result<Option<Operation>> {
        let operation = self.read_head(id)?;
        // A supervisor that was running during the conversion of the store goes on writing its own format.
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

    /// Fills in the summary of an unclosed operation from its write-ahead log and the disk. Reading the disk may mean
    /// changing the mode of a locked folder for a moment, so this must not run on several threads at once.
    fn with_outcome(&self, mut operation: Operation) -> Operation {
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

    /// Returns the operation's changes, with the hash of each file that it wrote. This waits for the hashing to finish.
    pub fn journal(&self, operation: &Operation) -> Result<Journal> {
        self.journal_or(operation, wal::journal_of)
    }

    /// Like [`Self::journal`], but does not wait, so the hashes of written files may be missing.
    pub fn outline(&self, operation: &Operation) -> Result<Journal> {
        self.journal_or(operation, wal::outline_of)
    }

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
        // The log is deleted only after the journal is written, so reading the journal again cannot miss both.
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
