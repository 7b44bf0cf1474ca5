//! The timeline's state, and the actions that the user can take in it.

use std::time::{Duration, Instant};

use super::cursor::Cursor;
use super::detail::{Detail, FileDiff};
use super::feed::EntryFeed;
use super::undoing::{PendingUndo, Target};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::history::entries::Entry;
use crate::store::Store;

/// The longest that the timeline reads history without a break, so that key presses and redraws are not held up.
const SLICE: Duration = Duration::from_millis(15);

/// The three panes of the screen, one of which has the focus.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Turns,
    Files,
    Diff,
}

/// What the keys currently do: browse, type a search, or close or answer a dialog.
pub enum Mode {
    Browse,
    Search,
    Help,
    Confirm(Box<PendingUndo>),
    /// An error, which is shown until a key is pressed.
    Failure(Error),
}

/// Where the cursor goes when the history is read again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Select {
    /// The cursor moves with its entry, which newer entries may have pushed down.
    SameEntry,
    /// The cursor keeps its row, whichever entry is there now.
    SameRow,
}

/// All the state of the timeline. Keys change it, and each frame is drawn from it.
pub struct App<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub feed: EntryFeed<'a>,
    pub cursor: Cursor,
    /// The files and the diff of the selected entry, once they have been loaded.
    pub detail: Option<Detail<'a>>,
    pub focus: Pane,
    pub mode: Mode,
    pub query: String,
    /// A message about what was just done, which is shown until the next key.
    pub notice: Option<String>,
    /// Whether the user pressed End, so that the cursor stays on the last row until the whole history has been read.
    seeks_end: bool,
    pub is_done: bool,
}

impl<'a> App<'a> {
    pub fn new(store: &'a Store, config: &'a Config) -> Result<Self> {
        Ok(Self {
            store,
            config,
            feed: EntryFeed::open(store, &config.places, "")?,
            cursor: Cursor::default(),
            detail: None,
            focus: Pane::Turns,
            mode: Mode::Browse,
            query: String::new(),
            notice: None,
            seeks_end: false,
            is_done: false,
        })
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.feed.get(self.cursor.at)
    }

    pub fn diff(&mut self) -> Option<&mut FileDiff> {
        self.load_detail();
        self.detail.as_mut()?.diff.as_mut()
    }

    /// Returns whether history or a diff is still to be loaded, so that the event loop must not block on the keyboard.
    pub fn is_busy(&self) -> bool {
        self.wants_more() || (self.detail.is_none() && self.entry().is_some())
    }

    /// Returns whether more history should be read. The timeline reads one page beyond the screen, so that Page Down
    /// does not have to wait.
    pub fn wants_more(&self) -> bool {
        let rows = self.cursor.top..self.cursor.at + 2 * self.cursor.height;
        !self.feed.has_ended() && (self.seeks_end || !rows.rev().all(|row| self.feed.is_complete(row)))
    }

    /// Reads history until the screen has enough rows, or for one [`SLICE`] of time.
    pub fn read_more(&mut self) {
        let start = Instant::now();
        while self.wants_more() && start.elapsed() < SLICE {
            self.feed.read_one();
        }
        if self.seeks_end {
            self.cursor.step(isize::MAX, self.feed.len());
            self.seeks_end = !self.feed.has_ended();
        }
    }

    /// Loads the files and the diff of the selected entry, once all of that entry's operations have been read.
    pub fn load_detail(&mut self) {
        self.detail
            .take_if(|detail| self.feed.get(self.cursor.at).is_none_or(|entry| entry.key() != detail.key));
        if self.detail.is_none() && !self.seeks_end && self.feed.is_complete(self.cursor.at) {
            self.detail = self.entry().map(|entry| Detail::of(self.store, &self.config.places, entry));
        }
        if let Some(detail) = &mut self.detail {
            detail.load_diff(&self.config.places);
        }
    }

    /// Shows the operations that have been recorded since the last refresh, unless a confirmation dialog is open.
    pub fn refresh(&mut self) {
        if matches!(self.mode, Mode::Confirm(_)) {
            return;
        }
        if self.feed.is_stale() {
            // If the cursor is on the first row, it moves to each new entry, as `tail -f` follows a file.
            let is_at_top = self.cursor.at == 0 && self.focus == Pane::Turns;
            self.reload(if is_at_top { Select::SameRow } else { Select::SameEntry });
        } else if self.entry().is_some_and(Entry::is_running) {
            // A running entry's diff is always reloaded, since `is_stale` compares only counts of changed files, and so
            // misses a second edit of the same file.
            self.reload_detail();
        }
    }

    /// Reads the history again, starting from its newest operation.
    fn reload(&mut self, then_select: Select) {
        let selected = self.entry().map(Entry::key);
        self.reopen();
        if then_select == Select::SameEntry
            && let Some(key) = selected
        {
            let is_found = |feed: &EntryFeed<'_>| feed.row_of(&key).is_some_and(|row| feed.is_complete(row));
            while !self.feed.has_ended() && !is_found(&self.feed) {
                self.feed.read_one();
            }
            self.cursor.at = self.feed.row_of(&key).unwrap_or(0);
        }
        self.read_more();
        self.reload_detail();
    }

    fn reopen(&mut self) {
        match EntryFeed::open(self.store, &self.config.places, &self.query) {
            Ok(feed) => self.feed = feed,
            Err(error) => self.mode = Mode::Failure(error),
        }
    }

    /// Loads the selected entry's files and diff again, and keeps the scroll position.
    fn reload_detail(&mut self) {
        let earlier = self.detail.take();
        self.load_detail();
        if let (Some(detail), Some(earlier)) = (&mut self.detail, earlier)
            && detail.key == earlier.key
        {
            detail.diff = None;
            detail.continue_from(&earlier, &self.config.places);
        }
    }

    /// Starts the search again, after `query` has changed.
    pub fn search(&mut self) {
        self.reopen();
        (self.cursor.at, self.focus, self.seeks_end) = (0, Pane::Turns, false);
    }

    /// Clears the search, and keeps the cursor on the selected entry.
    pub fn end_search(&mut self) {
        self.query.clear();
        self.reload(Select::SameEntry);
    }

    /// Moves the cursor of the focused pane down by `rows`, or up if that is negative. `isize::MAX` goes to the end.
    pub fn step(&mut self, rows: isize) {
        match self.focus {
            Pane::Turns => {
                self.cursor.step(rows, self.feed.len());
                self.seeks_end = rows == isize::MAX;
            }
            Pane::Files => {
                self.load_detail();
                if let Some(detail) = &mut self.detail {
                    detail.cursor.step(rows, detail.files.len());
                    detail.diff = None;
                }
            }
            Pane::Diff => {
                if let Some(diff) = self.diff() {
                    diff.cursor.step(rows, diff.rows.len());
                }
            }
        }
    }

    pub fn page(&mut self, pages: isize) {
        let cursor = match self.focus {
            Pane::Turns => Some(self.cursor),
            Pane::Files => self.detail.as_ref().map(|detail| detail.cursor),
            Pane::Diff => self.diff().map(|diff| diff.cursor),
        };
        self.step(pages * cursor.map_or(1, |cursor| cursor.height as isize));
    }

    /// Asks whether to undo what the focus is on: the turn, the file or the hunk.
    pub fn propose_undo(&mut self) {
        // The turn is read in full first, since otherwise only part of it would be undone.
        while !self.feed.is_complete(self.cursor.at) {
            self.feed.read_one();
        }
        self.seeks_end = false;
        self.load_detail();
        let (Some(entry), Some(detail)) = (self.entry(), &self.detail) else { return };
        let target = match (self.focus, detail.file(), &detail.diff) {
            (Pane::Turns, ..) => Target::Entry(entry),
            (_, None, _) => return,
            (Pane::Diff, Some(file), Some(diff)) => match diff.sides.as_ref().zip(diff.hunk()) {
                Some((sides, number)) => Target::Hunk { entry, file, sides, number },
                None => Target::File(entry, file),
            },
            (_, Some(file), _) => Target::File(entry, file),
        };
        self.ask(PendingUndo::new(self.store, self.config, &target));
    }

    /// Asks whether to undo the selected turn and all later turns.
    pub fn propose_going_back(&mut self) {
        let Some(entry) = self.entry().filter(|entry| entry.turn.is_some()) else {
            return self.notice = Some("U works only on a prompt; press u to undo this entry".into());
        };
        self.ask(PendingUndo::new(self.store, self.config, &Target::Since(entry)));
    }

    pub fn propose_redo(&mut self) {
        self.ask(PendingUndo::new(self.store, self.config, &Target::Redo));
    }

    /// Opens the confirmation dialog for a planned undo, or shows why the undo cannot be done.
    fn ask(&mut self, proposal: Result<PendingUndo>) {
        self.mode = proposal.map_or_else(Mode::Failure, |proposal| Mode::Confirm(Box::new(proposal)));
    }

    pub fn carry_out(&mut self, proposal: PendingUndo) {
        match proposal.carry_out(self.store, self.config) {
            Ok(done) => self.notice = Some(done),
            Err(error) => self.mode = Mode::Failure(error),
        }
        self.reload(Select::SameEntry);
    }
}
