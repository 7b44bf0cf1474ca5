//! The data for the right side of the timeline: the files that the selected entry changed, and the diff of one file.

use super::cursor::Cursor;
use crate::disk::places::Places;
use crate::error::Result;
use crate::history::delta::{self, Delta};
use crate::history::entries::{Entry, Key};
use crate::history::lines::{self, LARGEST_COMPARED, Sign};
use crate::store::Store;
use crate::text::layout::plain;
use crate::text::words::shortened;
use crate::ui::diff::overview::SummedUp;
use crate::ui::diff::{escape_line, patch};

/// A row is cut to this length, since minified code can have lines of megabytes.
pub const LONGEST_ROW: usize = 2000;
const TAB: &str = "    ";

/// The right side of the screen: the files that one entry changed, and the diff of the selected file.
pub struct Detail<'a> {
    pub key: Key,
    pub files: Vec<Delta>,
    /// Lines to show below the files: summaries of the changes to `.git` and to build output, or an error.
    pub remarks: Vec<String>,
    pub cursor: Cursor,
    /// The diff of the selected file, once it has been worked out.
    pub diff: Option<FileDiff>,
    store: &'a Store,
}

/// The rows of one file's diff, and how far they are scrolled.
pub struct FileDiff {
    pub rows: Vec<Row>,
    pub cursor: Cursor,
    /// The number of columns by which the diff is scrolled sideways.
    pub shift: u16,
    /// The old and the new text. `None` unless both are regular text files, since only then can a single hunk be
    /// undone.
    pub sides: Option<[Vec<u8>; 2]>,
}

/// One row of a diff.
pub struct Row {
    pub kind: RowKind,
    pub text: String,
    /// The number of the hunk that the row belongs to.
    pub hunk: Option<usize>,
}

/// What a row of a diff shows, which decides its style.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Remark,
    Header,
    Line(Sign),
}

impl<'a> Detail<'a> {
    pub fn of(store: &'a Store, places: &Places, entry: &Entry) -> Self {
        let operations = entry.operations_to_diff();
        let listed: Result<_> = delta::net(store, &operations, &[]).map(|mut files| {
            let mut folded = SummedUp::default();
            folded.take_git(&mut files, &[]);
            folded.take_regenerated(&mut files, &[], places);
            (files, plain(&folded.render(places)).lines().map(String::from).collect())
        });
        let (files, remarks) = listed.unwrap_or_else(|error| (Vec::new(), vec![error.to_string()]));
        Self { key: entry.key(), files, remarks, cursor: Cursor::default(), diff: None, store }
    }

    pub fn file(&self) -> Option<&Delta> {
        self.files.get(self.cursor.at)
    }

    pub fn load_diff(&mut self, places: &Places) {
        if self.diff.is_none() {
            self.diff = self.file().map(|delta| FileDiff::of(delta, self.store, places));
        }
    }

    /// Copies the selected file and the scroll position from `earlier`, which showed the same entry before a reload.
    pub fn continue_from(&mut self, earlier: &Self, places: &Places) {
        let same_file = |file: &Delta| earlier.file().is_some_and(|was| was.path() == file.path());
        // A file is listed twice if somebody else edited it between two of the entry's operations, so the old row is
        // tried before a search by path.
        let row = match self.files.get(earlier.cursor.at) {
            Some(file) if same_file(file) => Some(earlier.cursor.at),
            _ => self.files.iter().position(same_file),
        };
        let Some(at) = row else { return };
        self.cursor = Cursor { at, ..earlier.cursor };
        self.load_diff(places);
        if let (Some(diff), Some(was)) = (&mut self.diff, &earlier.diff) {
            (diff.cursor, diff.shift) = (was.cursor, was.shift);
        }
    }
}

impl FileDiff {
    fn of(delta: &Delta, store: &Store, places: &Places) -> Self {
        let remark = |text: String| Row { kind: RowKind::Remark, text, hunk: None };
        let (name, old_name) = (places.show(delta.path()), places.show(delta.from().unwrap_or(delta.path())));
        let mut rows: Vec<Row> = patch::headers(delta, &old_name, &name).into_iter().map(remark).collect();
        let mut sides = None;
        match patch::contents(delta, store, LARGEST_COMPARED) {
            Err(why) => rows.push(remark(why)),
            Ok(both) if both.iter().flatten().any(|side| lines::is_binary(side)) => {
                rows.push(remark(format!("binary, {}", patch::sizes(delta))));
            }
            Ok([old, new]) => {
                rows.extend(hunk_rows(lines::hunks(
                    old.as_deref().unwrap_or_default(),
                    new.as_deref().unwrap_or_default(),
                )));
                if delta.sides().all(|side| side.stat.is_file()) {
                    sides = old.zip(new).map(<[_; 2]>::from);
                }
            }
        }
        if rows.is_empty() {
            rows.push(remark("the content is unchanged".into()));
        }
        let at = rows.iter().position(|row| row.hunk.is_some()).unwrap_or(0);
        Self { rows, cursor: Cursor { at, ..Cursor::default() }, shift: 0, sides }
    }

    /// Returns the index of the hunk under the cursor.
    pub fn hunk(&self) -> Option<usize> {
        self.rows.get(self.cursor.at)?.hunk
    }

    pub fn hunk_count(&self) -> usize {
        self.rows.last().and_then(|row| row.hunk).map_or(0, |last| last + 1)
    }

    pub fn count(&self, sign: Sign) -> usize {
        self.rows.iter().filter(|row| row.kind == RowKind::Line(sign)).count()
    }

    /// Moves the cursor forward by `hunks` hunks, or back if that is negative, and scrolls that hunk to the top.
    pub fn jump(&mut self, hunks: isize) {
        let wanted = self.hunk().map_or(0, |hunk| hunk.saturating_add_signed(hunks));
        if let Some(at) = self.rows.iter().position(|row| row.hunk == Some(wanted)) {
            (self.cursor.at, self.cursor.top) = (at, at);
        }
    }
}

pub fn hunk_rows(hunks: Vec<lines::Hunk<'_>>) -> Vec<Row> {
    let mut rows = Vec::new();
    for (number, hunk) in hunks.into_iter().enumerate() {
        let mut push = |kind, text| rows.push(Row { kind, text, hunk: Some(number) });
        push(RowKind::Header, hunk.header);
        for (sign, line) in hunk.lines {
            let text = shortened(&escape_line(line), LONGEST_ROW).replace('\t', TAB);
            push(RowKind::Line(sign), format!("{}{text}", sign.mark()));
            if !line.ends_with(b"\n") {
                push(RowKind::Remark, "\\ No newline at end of file".into());
            }
        }
    }
    rows
}
