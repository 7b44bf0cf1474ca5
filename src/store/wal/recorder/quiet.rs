//! When each path of a running operation was last touched. One that has been quiet for a moment is
//! observed, so that what others then do to it is known as theirs, however busy other paths are.

use std::io;
use std::time::Instant;

use super::Recorder;
use crate::disk::Stat;
use crate::store::wal::observe::observe_some;
use crate::store::wal::record::SlotId;

#[derive(Default)]
pub(super) struct Touches {
    /// `None` unless a supervisor keeps the time.
    now: Option<Instant>,
    last: Vec<Option<Instant>>,
    /// What was touched before this has been looked at. If it is still unobserved, somebody holds it open.
    looked_until: Option<Instant>,
}

impl Touches {
    pub fn note(&mut self, slot: SlotId) {
        let slot = slot as usize;
        if self.now.is_some() {
            self.last.resize(self.last.len().max(slot + 1), None);
            self.last[slot] = self.now;
        }
    }

    fn of(&self, slot: SlotId) -> Option<Instant> {
        self.last.get(slot as usize).copied().flatten()
    }
}

/// The paths that wait for their first look since they were touched.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Waiting {
    pub quiet: usize,
    pub recent: usize,
}

impl Recorder {
    /// The time of the touches that follow.
    pub fn set_time(&mut self, now: Instant) {
        self.touches.now = Some(now);
        // Records may still wait from an earlier call, and another operation may have come between.
        self.wal.stamp_anew();
    }

    pub fn waiting(&self, quiet_since: Instant) -> Waiting {
        let mut waiting = Waiting::default();
        for touched in self.state().touched.iter().map(|slot| self.touches.of(*slot)) {
            if touched > Some(quiet_since) {
                waiting.recent += 1;
            } else if touched > self.touches.looked_until {
                waiting.quiet += 1;
            }
        }
        waiting
    }

    /// As [`Self::observe_and_flush`], for the paths that were last touched at `quiet_since` or before.
    pub fn observe_quiet(&mut self, quiet_since: Instant, is_busy: &dyn Fn(&Stat) -> bool) -> io::Result<()> {
        let touches = &self.touches;
        let seen = observe_some(&mut self.wal, is_busy, &|slot| touches.of(slot) <= Some(quiet_since));
        self.touches.looked_until = self.touches.looked_until.max(Some(quiet_since));
        crate::store::wal::written::keep(&self.store, &self.head.id, &self.head.begin, seen.left);
        self.flush()
    }
}
