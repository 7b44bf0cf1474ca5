//! Finds operations, and reads what they did.

use std::io;

use super::journal::{self, Journal};
use super::observe::{Adoption, observe};
use super::{Begin, Ledger, Operation, OperationId, Progress, Store, Summary, index};
use crate::disk::change::Change;
use crate::disk::value::Appraiser;
use crate::disk::{Time, parallel};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::text::escape::escape;

/// How many operations before a time are searched for jobs that changed files only after it.
const LONG_JOBS_WITHIN: usize = 1000;
const READ_AT_ONCE: usize = 2048;

impl Store {
    /// The ids in the index, newest first.
    pub(super) fn listed(&self) -> Result<index::Newest> {
        let path = self.index_path();
        index::Newest::open(&path).context(|| format!("cannot read {}", escape(&path)))
    }

    /// Every operation, newest first. One whose head is damaged is an error in its place.
    pub fn history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        Ok(self.listed()?.filter_map(|id| self.load(&id).transpose()))
    }

    /// The same, sooner for one who reads it to the end.
    pub fn whole_history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        let mut ids = self.listed()?;
        let next_batch =
            move || Some(Vec::from_iter(ids.by_ref().take(READ_AT_ONCE))).filter(|ids| !ids.is_empty());
        let read = |ids| parallel::map(ids, |id| self.read_head(&id).transpose());
        let heads = std::iter::from_fn(next_batch).flat_map(read).flatten();
        Ok(heads.map(|head| head.map(|operation| self.with_outcome(operation))))
    }

    /// The history, newest first, as far back as an operation that is since `time` may lie.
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
                return Err(Error::of(
                    ErrorKind::Input,
                    format!("more than one operation starts with {}", escape(id)),
                )
                .with_hint(format!("it could be {}", matches.join(", "))));
            }
            _ => None,
        };
        found.ok_or_else(|| {
            Error::of(ErrorKind::NotFound, format!("no operation has the id {}", escape(id)))
                .with_hint("`guard log` lists them")
        })
    }

    /// `None` if it has been forgotten.
    fn load(&self, id: &OperationId) -> Result<Option<Operation>> {
        Ok(self.read_head(id)?.map(|operation| self.with_outcome(operation)))
    }

    fn read_head(&self, id: &OperationId) -> Result<Option<Operation>> {
        let path = self.head_path(id);
        let mut operation = match Operation::read(id, &path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.context(|| format!("cannot read {}", escape(&path)))?.ok_or_else(|| {
                journal::damaged(self, id, &format!("the first line of {} is damaged", escape(&path)))
            })?,
        };
        self.locate(&mut operation);
        Ok(Some(operation))
    }

    /// Unless it is closed, that is read off the disk. It may mean opening up a locked folder, which only one
    /// thread can do.
    fn with_outcome(&self, mut operation: Operation) -> Operation {
        if operation.progress != Progress::Closed {
            match self.outline(&operation) {
                Ok(ledger) => {
                    (operation.summary, operation.root) =
                        Summary::of(&ledger, &self.appraiser(&operation.begin));
                    operation.span = ledger.span();
                }
                // One that cannot be read must not pass for one that changed nothing.
                Err(_) => operation.summary = Summary { modified: 1, ..Summary::default() },
            }
        }
        operation
    }

    /// What the journal says, with the hash of each file that it left. It waits for those to be taken.
    pub fn ledger(&self, operation: &Operation) -> Result<Ledger> {
        let mut ledger = self.outline(operation)?;
        self.add_hashes(&operation.id, &mut ledger);
        Ok(ledger)
    }

    /// The same without hashes. What the journal has not yet recorded of the outcome is read off the disk.
    pub fn outline(&self, operation: &Operation) -> Result<Ledger> {
        let mut journal = Journal::read(self, operation, false)?;
        // Closing leaves nothing touched, so then lines are gone from the end.
        let is_cut = journal.torn || journal.ledger.slots.iter().any(|slot| slot.touch.is_some());
        journal.ledger.torn = is_cut && operation.progress == Progress::Closed;
        observe(&mut journal, Adoption::of(&operation.begin, operation.interrupted), &|_| false);
        if operation.summary.total() > 0 && journal.ledger.effects().is_empty() {
            let fault = format!("{} is missing or cut short", escape(self.journal_path(&operation.id)));
            return Err(journal::damaged(self, &operation.id, &fault));
        }
        Ok(journal.ledger)
    }

    /// Tells work from build output and caches, as the operation's workspace has them.
    pub fn appraiser(&self, begin: &Begin) -> Appraiser {
        Appraiser::new(&begin.workspace, &self.home)
    }

    pub fn changes(&self, operation: &Operation) -> Result<Vec<Change>> {
        Ok(self.outline(operation)?.changes())
    }
}
