//! Limits the time that a command's preview spends reading the disk.

use std::time::{Duration, Instant};

use crate::platform::clock::thread_cpu_time;

/// How long `guard check` and agents' hooks may spend reading the disk to predict a command's changes.
pub const QUICK_BUDGET: Duration = Duration::from_millis(200);

/// This many directory entries may be examined even after the time is up, so that a busy machine cannot cut a small
/// preview short.
const GUARANTEED_ENTRIES: u64 = 2_000;
/// How far the first [`GUARANTEED_ENTRIES`] entries may overrun the budget. After this delay, even they are refused.
const MAX_DELAY: Duration = Duration::from_secs(3);

/// The time that is left for walking the disk.
///
/// A walk calls [`Self::spend`] for each entry, and stops when that returns false. `partial` then tells the caller
/// that the result is incomplete.
#[derive(Debug, Clone)]
pub struct Budget {
    start: Instant,
    cpu_time_at_start: Duration,
    time: Duration,
    entries_seen: u64,
    /// Whether a walk was cut short.
    pub partial: bool,
}

impl Budget {
    pub fn new(time: Duration) -> Self {
        Self {
            start: Instant::now(),
            cpu_time_at_start: thread_cpu_time(),
            time,
            entries_seen: 0,
            partial: false,
        }
    }

    /// Counts one directory entry, and returns whether there is time to examine it.
    pub fn spend(&mut self) -> bool {
        self.spend_with_grace(Duration::ZERO)
    }

    /// Counts one directory entry or similar step, and returns whether less than one and a half times the budget has
    /// passed. The extra half is for work that follows a walk of the disk, so that a walk that used all the time is not
    /// wasted.
    pub fn spend_late(&mut self) -> bool {
        self.spend_with_grace(self.time / 2)
    }

    fn spend_with_grace(&mut self, grace: Duration) -> bool {
        self.entries_seen += 1;
        let granted =
            !self.is_overdue_by(if self.entries_seen <= GUARANTEED_ENTRIES { MAX_DELAY } else { grace });
        self.partial |= !granted;
        granted
    }

    /// Returns whether the elapsed time exceeds the budget by more than `grace`.
    pub fn is_overdue_by(&self, grace: Duration) -> bool {
        self.start.elapsed() > self.time.saturating_add(grace)
    }

    /// Returns whether this thread's processor time exceeds the budget by more than `grace`. Time spent waiting on a
    /// busy machine does not count.
    pub fn is_over_cpu_time_by(&self, grace: Duration) -> bool {
        self.is_overdue_by(grace)
            && thread_cpu_time().saturating_sub(self.cpu_time_at_start) > self.time.saturating_add(grace)
    }

    pub fn left(&self) -> Duration {
        self.time.saturating_sub(self.start.elapsed())
    }
}
