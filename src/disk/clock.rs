//! The clock that dates files. On Linux it moves in ticks of up to 10 ms.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::Time;

#[cfg(target_os = "linux")]
const FILE_CLOCK: ClockId = ClockId::RealtimeCoarse;
#[cfg(not(target_os = "linux"))]
const FILE_CLOCK: ClockId = ClockId::Realtime;

const STEP: Duration = Duration::from_micros(250);
/// In case the clock is set back meanwhile.
const MOST_STEPS: usize = 100;

/// Returns once whatever changes next gets a later time than all that has changed so far.
pub fn await_tick() {
    let start = Time::now();
    for _ in 0..MOST_STEPS {
        let now = clock_gettime(FILE_CLOCK);
        if Time(now.tv_sec, now.tv_nsec as u32) > start {
            return;
        }
        std::thread::sleep(STEP);
    }
}
