//! Renders the log for people: sessions, their prompts, and what each prompt changed.
//!
//! ```text
//! session 4f2a91c0
//! ● p3xw9d  5 minutes ago  split it up                   1 deleted, 1 created
//! │ ab8kkp                   rm a                        1 deleted
//! │ wf4nzj                   Edit b                      1 created
//! │                          3 commands changed nothing
//! ```

use owo_colors::OwoColorize;

use super::history::{counts_in_words, entry_states, entry_title, operation_states, title_with_files};
use super::time::age;
use crate::disk::Time;
use crate::disk::places::Places;
use crate::history::Extent;
use crate::history::entries::{Entry, is_idle, is_quiet};
use crate::store::{Ending, Operation, Progress, SessionId, Store};
use crate::text::escape::escape;
use crate::text::layout;
use crate::text::words::{count, grouped};

/// A turn shows at most this many rows, so that one long turn does not push the others off the screen.
pub const ROWS_PER_TURN: usize = 12;

/// A renderer of log entries. It takes them a page at a time, and remembers the last entry's session so that a
/// session's heading is not repeated on the next page.
pub struct Log<'a> {
    store: &'a Store,
    places: &'a Places,
    now: Time,
    /// The session of the last entry that was rendered, if that entry has one.
    session: Option<SessionId>,
    /// Whether any entry has been rendered yet.
    has_rendered: bool,
    /// Whether commands that changed nothing are summed up in one line.
    pub folds: bool,
    pub rows_per_turn: usize,
    /// Whether each entry also shows the folder that it ran in.
    pub names_folders: bool,
}

enum Row {
    /// A heading spans all columns, so it does not affect their widths.
    Heading(String),
    Cells(Vec<String>),
}

/// Returns whether the command succeeded and changed nothing, as most of an agent's commands do. The log sums such
/// commands up in one line.
pub fn is_foldable(operation: &Operation) -> bool {
    is_quiet(operation)
        && operation.progress == Progress::Closed
        && operation.interrupted.is_none()
        && operation.begin.reverts.is_none()
        && operation.ending.is_none_or(|ending| ending == Ending::Exited(0))
}

/// Returns whether two neighbouring operations share one "N commands changed nothing" line. Both must have succeeded
/// and changed nothing, and be in the same session and in no turn.
pub fn fold_together(one: &Operation, other: &Operation) -> bool {
    let is_loose = |operation: &Operation| is_foldable(operation) && operation.begin.turn.is_none();
    is_loose(one) && is_loose(other) && one.begin.session == other.begin.session
}

/// Returns the symbol that shows, even without colour, whether an entry's changes are in place or undone.
pub fn mark(entry: &Entry) -> &'static str {
    match entry.undone() {
        _ if entry.changed().next().is_none() => "○",
        Extent::Not => "●",
        Extent::Partly => "◐",
        Extent::Wholly => "×",
    }
}

impl<'a> Log<'a> {
    pub fn new(store: &'a Store, places: &'a Places) -> Self {
        let now = Time::now();
        Self {
            store,
            places,
            now,
            session: None,
            has_rendered: false,
            folds: true,
            rows_per_turn: ROWS_PER_TURN,
            names_folders: false,
        }
    }

    pub fn render(&mut self, entries: &[Entry]) -> String {
        let mut rows = Vec::new();
        let folds = self.folds;
        for run in entries.chunk_by(|one, other| folds && fold_together(one.lead(), other.lead())) {
            let entry = &run[0];
            self.enter_session(entry.session(), &mut rows);
            if run.len() > 1 {
                let first = if entry.session().is_some() { "│" } else { "" };
                let age = age(entry.at(), self.now).green().to_string();
                rows.push(Row::Cells(vec![first.into(), age, changed_nothing(run.len())]));
                continue;
            }
            rows.push(self.entry_row(entry));
            if entry.turn.is_some() {
                rows.extend(self.turn_rows(entry));
            }
        }
        line_up(rows)
    }

    /// Renders the entry's first line only, without the lines for a turn's operations.
    pub fn render_alone(&self, entry: &Entry) -> String {
        line_up(vec![self.entry_row(entry)])
    }

    /// Renders the lines for a turn's operations, which go below the line of its prompt.
    pub fn render_operations(&self, turn: &Entry) -> String {
        line_up(self.turn_rows(turn))
    }

    /// Adds a blank line and a session's heading to `rows`, if the next entry is in another session than the last.
    fn enter_session(&mut self, session: Option<&SessionId>, rows: &mut Vec<Row>) {
        if self.has_rendered {
            if self.session.as_ref() == session {
                return;
            }
            rows.push(Row::Heading(String::new()));
        }
        (self.session, self.has_rendered) = (session.cloned(), true);
        rows.extend(session.map(|id| Row::Heading(format!("session {}", escape(id)).blue().to_string())));
    }

    fn entry_row(&self, entry: &Entry) -> Row {
        let mut id = entry.id().yellow().to_string();
        if entry.session().is_some() {
            id = format!("{} {id}", mark(entry));
        }
        let mut title = entry_title(self.store, entry, self.places);
        if entry.turn.is_some() {
            title = title.bold().to_string();
        }
        let mut notes = notes(&entry.operations, &entry_states(entry));
        if self.names_folders {
            notes.push(
                format!("in {}", self.places.show_in_full(&entry.lead().begin.cwd)).dimmed().to_string(),
            );
        }
        Row::Cells(vec![id, age(entry.at(), self.now).green().to_string(), title, notes.join("  ")])
    }

    fn turn_rows(&self, turn: &Entry) -> Vec<Row> {
        let ran = turn.operations.iter().filter(|operation| !is_idle(operation));
        let (folded, listed): (Vec<_>, Vec<_>) =
            ran.partition(|operation| self.folds && is_foldable(operation));
        let remark = |text: String| Row::Cells(vec!["│".into(), String::new(), format!("  {text}")]);
        let mut rows = Vec::new();
        for operation in listed.iter().take(self.rows_per_turn) {
            rows.push(Row::Cells(vec![
                format!("│ {}", operation.id.dimmed()),
                String::new(),
                format!("  {}", title_with_files(self.store, operation, self.places)),
                notes(std::slice::from_ref(operation), &operation_states(operation)).join("  "),
            ]));
        }
        if listed.len() > self.rows_per_turn {
            let more = grouped((listed.len() - self.rows_per_turn) as u64);
            rows.push(remark(format!("and {more} more: guard show {}", turn.id()).dimmed().to_string()));
        }
        if !folded.is_empty() {
            rows.push(remark(changed_nothing(folded.len())));
        }
        rows
    }
}

fn changed_nothing(commands: usize) -> String {
    format!("{} changed nothing", count(commands as u64, "command")).dimmed().to_string()
}

/// Returns the remarks at the end of a row, such as "2 deleted" and "(rolled back)".
fn notes(operations: &[Operation], states: &[String]) -> Vec<String> {
    let mut notes = Vec::new();
    let counts = counts_in_words(operations);
    if !counts.is_empty() {
        notes.push(counts.cyan().to_string());
    }
    if !states.is_empty() {
        notes.push(format!("({})", states.join(", ")).magenta().to_string());
    }
    notes
}

/// Renders the rows with their cells aligned in columns.
fn line_up(rows: Vec<Row>) -> String {
    let cells = |row: &Row| match row {
        Row::Heading(_) => Vec::new(),
        Row::Cells(cells) => cells.clone(),
    };
    let table = layout::table(&rows.iter().map(cells).collect::<Vec<_>>());
    let line = |(row, lined_up): (&Row, &str)| match row {
        Row::Heading(heading) => format!("{heading}\n"),
        Row::Cells(_) => format!("{lined_up}\n"),
    };
    rows.iter().zip(table.lines()).map(line).collect()
}
