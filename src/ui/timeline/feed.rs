//! The timeline's list of entries. History is read newest first, and only as far as the screen or a search needs.

use std::path::Path;

use crate::disk::places::Places;
use crate::error::Result;
use crate::history::concerns;
use crate::history::entries::{Entries, Entry, Key, is_idle, is_quiet, is_undo_of_turns};
use crate::store::{Kind, Operation, OperationId, Progress, Store};

/// The timeline's list of entries, newest first. It reads the history lazily, and filters it by the search text.
pub struct EntryFeed<'a> {
    store: &'a Store,
    places: &'a Places,
    /// The operations that have not been read yet, or `None` once the whole history has been read.
    unread: Option<Box<dyn Iterator<Item = Result<Operation>> + 'a>>,
    entries: Entries,
    /// The search text, in lower case. An empty text matches everything.
    query: String,
    /// The indices in `entries` of the entries that match the search, in order.
    shown: Vec<usize>,
    /// The id of the newest operation when the feed was opened. If the store's newest id differs, the feed is out of
    /// date.
    newest: Option<OperationId>,
    /// The operations that were still running when they were read.
    running: Vec<Operation>,
    /// The number of operations that could not be read.
    pub damaged: usize,
}

impl<'a> EntryFeed<'a> {
    pub fn open(store: &'a Store, places: &'a Places, query: &str) -> Result<Self> {
        Ok(Self {
            store,
            places,
            // The newest id is read before the history is opened, so that an operation that begins in between is
            // not missed.
            newest: newest(store),
            unread: Some(Box::new(store.history()?)),
            entries: Entries::default(),
            query: query.to_lowercase(),
            shown: Vec::new(),
            running: Vec::new(),
            damaged: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, row: usize) -> Option<&Entry> {
        self.shown.get(row).map(|index| &self.entries.list[*index])
    }

    pub fn row_of(&self, key: &Key) -> Option<usize> {
        self.shown.binary_search(&self.entries.index_of(key)?).ok()
    }

    pub fn has_ended(&self) -> bool {
        self.unread.is_none()
    }

    /// Returns whether any operation that has been read was still running.
    pub fn is_live(&self) -> bool {
        !self.running.is_empty()
    }

    /// Returns whether all the operations of the entry in `row` have been read, so that reading more history cannot
    /// change it.
    pub fn is_complete(&self, row: usize) -> bool {
        self.has_ended() || self.get(row).is_some_and(|entry| self.entries.is_complete(entry))
    }

    /// Returns whether the list is out of date, because an operation has begun since it was opened, or a running
    /// operation has ended or changed more files.
    pub fn is_stale(&self) -> bool {
        let has_moved_on = |was: &Operation| {
            self.store
                .find(&was.id)
                .is_ok_and(|now| (now.progress, &now.summary) != (was.progress, &was.summary))
        };
        newest(self.store) != self.newest || self.running.iter().any(has_moved_on)
    }

    pub fn read_one(&mut self) {
        match self.unread.as_mut().and_then(Iterator::next) {
            None => self.unread = None,
            Some(Err(_)) => self.damaged += 1,
            Some(Ok(operation)) => self.take_in(operation),
        }
    }

    /// Adds an operation to its entry, unless the timeline hides such operations, and shows the entry if it matches the
    /// search.
    fn take_in(&mut self, operation: Operation) {
        self.entries.mark_read(&operation);
        let key = Key::of(&operation);
        let is_known = self.entries.has_turn_of(&operation);
        if !is_known && !concerns(self.store, &operation, &self.places.workspace) {
            return;
        }
        if operation.progress == Progress::Running {
            self.running.push(operation.clone());
        }
        // A turn is listed even if it changed nothing. A command outside any turn is left out if it had no effect.
        if is_idle(&operation)
            || operation.begin.kind == Kind::Outside
            || is_undo_of_turns(self.store, &operation)
            || (is_quiet(&operation) && !matches!(key, Key::Turn(_)))
        {
            return;
        }
        let matches = self.row_of(&key).is_some() || self.operation_matches(&operation);
        let index = self.entries.add(self.store, operation);
        if (matches || (!is_known && self.turn_matches(&self.entries.list[index])))
            && let Err(row) = self.shown.binary_search(&index)
        {
            self.shown.insert(row, index);
        }
    }

    fn holds_query(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.query)
    }

    fn turn_matches(&self, entry: &Entry) -> bool {
        let Some(turn) = &entry.turn else { return false };
        turn.id.starts_with(&self.query)
            || turn.prompt.as_ref().is_some_and(|prompt| self.holds_query(prompt))
    }

    fn operation_matches(&self, operation: &Operation) -> bool {
        if operation.id.starts_with(&self.query)
            || self.holds_query(&operation.begin.command.to_string_lossy())
        {
            return true;
        }
        let is_named = |path: &Path| {
            self.holds_query(&path.strip_prefix(&self.places.workspace).unwrap_or(path).to_string_lossy())
        };
        // An operation whose list of changes cannot be read matches no file name. Selecting its entry reports the
        // damage.
        let changes = || self.store.changes(operation).unwrap_or_default();
        operation.summary.total() > 0
            && changes().iter().any(|change| change.paths().any(|path| is_named(path)))
    }
}

fn newest(store: &Store) -> Option<OperationId> {
    Some(store.history().ok()?.flatten().next()?.id)
}
