//! Tracks when each path of a running operation was last *touched*, which means named by a system call that may change
//! it.
//!
//! The supervisor records a path's new state once that path has been quiet for a moment, however busy other paths are.
//! The sooner it does so, the sooner an edit by another process stops counting as the operation's.

use std::time::Instant;

use crate::store::wal::record::SlotId;

/// The time at which each *slot* (a name in a folder) of a write-ahead log was last touched.
#[derive(Default)]
pub struct TouchTimes {
    /// The time to note for a touch. It is `None`, and nothing is noted, where no supervisor sets it, as in `guard
    /// apply`.
    pub now: Option<Instant>,
    last: Vec<Option<Instant>>,
    /// The time up to which the new state of touched slots has been recorded. A slot that was touched earlier and still
    /// awaits that holds a file that a process has open.
    pub observed_until: Option<Instant>,
}

/// The number of touched paths whose new state has not been recorded yet.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Unobserved {
    /// The paths that have been left alone for long enough to have their new state recorded.
    pub quiet: usize,
    /// The paths that were touched so recently that they may still be changing.
    pub recent: usize,
}

impl TouchTimes {
    pub fn note(&mut self, slot: SlotId) {
        let slot = slot as usize;
        if self.now.is_some() {
            self.last.resize(self.last.len().max(slot + 1), None);
            self.last[slot] = self.now;
        }
    }

    pub fn of(&self, slot: SlotId) -> Option<Instant> {
        self.last.get(slot as usize).copied().flatten()
    }

    /// Counts the `touched` slots by whether they were touched after `quiet_since`. Slots that are only waiting for a
    /// process to close their file are not counted.
    pub fn count(&self, touched: &[SlotId], quiet_since: Instant) -> Unobserved {
        let mut unobserved = Unobserved::default();
        for time in touched.iter().map(|slot| self.of(*slot)) {
            if time > Some(quiet_since) {
                unobserved.recent += 1;
            } else if time > self.observed_until {
                unobserved.quiet += 1;
            }
        }
        unobserved
    }
}
