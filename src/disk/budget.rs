//! Limits the time that a preview spends looking at the disk.

use std::time::{Duration, Instant};

use crate::platform::clock::thread_cpu_time;

/// How long `check` and hooks may spend looking at the disk.
pub const QUICK_BUDGET: Duration = Duration::from_millis(200);

/// This many entries may be looked at even when the time is up, so that a busy machine cannot change a small
/// preview.
const FREE_LOOKS: u64 = 2_000;
/// Even the free looks end this long after the time is up.
const MAX_DELAY: Duration = Duration::from_secs(3);

/// The time that is left for walking the disk.
///
/// A walk calls [`Self::spend`] for each entry, and stops when that returns false. `partial` then tells the caller
/// that the result is incomplete.
#[derive(Debug, Clone)]
pub struct Budget {
    start: Instant,
    worked_before: Duration,
    time: Duration,
    looks: u64,
    /// Whether a walk was cut short.
    pub partial: bool,
}

impl Budget {
    pub fn new(time: Duration) -> Self {
        Self { start: Instant::now(), worked_before: thread_cpu_time(), time, looks: 0, partial: false }
    }

    /// Whether one more entry may be looked at.
    pub fn spend(&mut self) -> bool {
        self.spend_with_grace(Duration::ZERO)
    }

    /// Spends as [`Self::spend`] does, but with extra time. It is for the work after a walk, whose results would
    /// be wasted if the walk had used all the time.
    pub fn spend_late(&mut self) -> bool {
        self.spend_with_grace(self.time / 2)
    }

    fn spend_with_grace(&mut self, grace: Duration) -> bool {
        self.looks += 1;
        let granted = !self.is_overdue_by(if self.looks <= FREE_LOOKS { MAX_DELAY } else { grace });
        self.partial |= !granted;
        granted
    }

    pub fn is_overdue_by(&self, grace: Duration) -> bool {
        self.start.elapsed() > self.time.saturating_add(grace)
    }

    /// As [`Self::is_overdue_by`], but not counting time spent waiting for a busy machine.
    pub fn is_overworked_by(&self, grace: Duration) -> bool {
        self.is_overdue_by(grace)
            && thread_cpu_time().saturating_sub(self.worked_before) > self.time.saturating_add(grace)
    }

    pub fn left(&self) -> Duration {
        self.time.saturating_sub(self.start.elapsed())
    }
}
