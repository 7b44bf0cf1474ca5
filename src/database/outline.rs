//! Summarises a dump for `guard diff`, which compares the summaries of two versions.

use crate::text::words::count;

/// A dump without its rows: the schema, and how many rows each table has.
#[derive(Default)]
pub struct Outline {
    schema: Vec<u8>,
    /// Each table's name and number of rows.
    tables: Vec<(String, u64)>,
    /// Whether the lines being read are the rows of the last of the `tables`.
    pub(super) is_in_rows: bool,
}

impl Outline {
    pub fn has_rows(&self) -> bool {
        self.tables.iter().any(|(_, rows)| *rows > 0)
    }

    /// Returns the schema, followed by a comment for each table with its number of rows.
    pub fn into_text(self) -> Vec<u8> {
        let counts = self.tables.iter().map(|(table, rows)| format!("-- {table}: {}\n", count(*rows, "row")));
        [self.schema, counts.collect::<String>().into_bytes()].concat()
    }

    pub(super) fn add_schema(&mut self, line: &[u8]) {
        if !line.starts_with(b"--") && !line.trim_ascii().is_empty() {
            self.schema.extend(line);
        }
    }

    pub(super) fn begin_table(&mut self, name: &str) {
        self.tables.push((name.into(), 0));
    }

    pub(super) fn count_rows(&mut self, added: u64) {
        self.tables.last_mut().into_iter().for_each(|(_, rows)| *rows += added);
    }
}
