//! Tracks when each path of a running operation was last touched. A path is observed once it has been quiet for a
//! moment, however busy other paths are, so that later changes to it by others are not taken for the operation's.

use std::io;
use std::time::Instant;

use super::Recorder;
use crate::disk::Stat;
use crate::store::wal::observe::observe_some;
use crate::store::wal::record::SlotId;

/// The time of the last touch of each slot.
#[derive(Default)]
pub(super) struct Touches {
    /// The current time, or `None` if no supervisor has called [`Recorder::set_time`].
    now: Option<Instant>,
    last: Vec<Option<Instant>>,
    /// Slots touched up to this time have been looked at. Any that are still unobserved are held open by a process.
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

/// How many paths have not been looked at since they were touched, split by whether they have gone quiet.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Waiting {
    pub quiet: usize,
    pub recent: usize,
}

impl Recorder {
    /// Sets the time for the touches that follow.
    pub fn set_time(&mut self, now: Instant) {
        self.touches.now = Some(now);
        // Unwritten records may remain from an earlier call, and another operation may have made a change since then.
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

    /// Like [`Self::observe_and_flush`], but only for the paths that were last touched at `quiet_since` or before.
    pub fn observe_quiet(&mut self, quiet_since: Instant, is_busy: &dyn Fn(&Stat) -> bool) -> io::Result<()> {
        let touches = &self.touches;
        let seen = observe_some(&mut self.wal, is_busy, &|slot| touches.of(slot) <= Some(quiet_since));
        self.touches.looked_until = self.touches.looked_until.max(Some(quiet_since));
        crate::store::wal::written::keep(&self.store, &self.head.id, &self.head.begin, seen.left);
        self.flush()
    }
}
