//! Measures and aligns text that holds colour codes.

use unicode_width::UnicodeWidthStr;

use crate::text::put;

/// The maximum width of a table's column. A wider cell is printed in full, and shifts the later cells of its row to the
/// right.
const WIDEST_COLUMN: usize = 44;

/// Returns the text without its colour codes.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Lines up rows of cells, which may hold colour codes.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |cell: &str| anstream::adapter::strip_str(cell).map(UnicodeWidthStr::width).sum::<usize>();
    let mut columns = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        columns[column] = columns[column].max(width(cell).min(WIDEST_COLUMN));
    }
    let mut text = String::new();
    for row in rows {
        let mut gap = 0;
        for (cell, column) in row.iter().zip(&columns).filter(|(_, column)| **column > 0) {
            if !cell.is_empty() {
                put!(text, "{:gap$}{cell}", "");
                gap = 0;
            }
            gap += column.saturating_sub(width(cell)) + 2;
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use owo_colors::OwoColorize;

    use super::*;

    #[test]
    fn columns_line_up_by_what_a_terminal_shows() {
        let rows =
            [["日本".red().to_string(), "a".into(), String::new()], ["b".into(), String::new(), "c".into()]];
        let text = table(&rows.map(Vec::from));
        assert_eq!(plain(&text), "日本  a\nb        c\n");
    }
}
