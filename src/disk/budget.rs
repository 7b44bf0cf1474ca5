//! The time that looking at the disk may take.

use std::time::{Duration, Instant};

use crate::platform::clock::thread_cpu_time;

/// How long `check` and hooks may spend looking at the disk.
pub const QUICK_BUDGET: Duration = Duration::from_millis(200);

/// Looks that are granted past the budget, so that a busy machine cannot change a small preview.
const FREE_LOOKS: u64 = 2_000;
/// How far past the budget even those end.
const MAX_DELAY: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Budget {
    start: Instant,
    worked_before: Duration,
    time: Duration,
    looks: u64,
    /// Something was left out.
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

    /// For using what a walk has found, which would be wasted if the walk took all the time.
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
