//! The selection and the scroll position of a list that may be longer than its pane.

use std::ops::Range;

/// The selected row of a list, and the first row that is in view.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    pub at: usize,
    pub top: usize,
    /// The number of rows that were in view when the list was last drawn.
    pub height: usize,
}

impl Default for Cursor {
    fn default() -> Self {
        // The real height is unknown until the first frame. This guess fills most terminals, and decides how much
        // history is read before then.
        Self { at: 0, top: 0, height: 30 }
    }
}

impl Cursor {
    /// Moves the selection down by `rows`, or up if that is negative, within a list of `length` rows.
    pub fn step(&mut self, rows: isize, length: usize) {
        self.at = self.at.saturating_add_signed(rows).min(length.saturating_sub(1));
    }

    /// Returns the rows to draw, scrolling no more than is needed to keep the cursor in view.
    pub fn window(&mut self, length: usize, height: usize) -> Range<usize> {
        self.height = height.max(1);
        self.at = self.at.min(length.saturating_sub(1));
        self.top = self.top.clamp((self.at + 1).saturating_sub(self.height), self.at);
        self.top = self.top.min(length.saturating_sub(self.height));
        self.top..length.min(self.top + self.height)
    }
}
