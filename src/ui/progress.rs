//! A progress bar that appears only on a terminal, and only once the work proves slow.

pub struct Progress {}

impl Progress {
    pub fn new(label: &'static str) -> Self {
        Self {}
    }

    /// `total` is 0 while it is not known.
    pub fn set(&mut self, done: u64, total: u64) {}
}
