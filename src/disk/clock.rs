//! The clock that dates files. On Linux it moves in ticks of up to 10 ms.

use std::time::Duration;

use super::Time;
use crate::platform::clock::file_time;

const STEP: Duration = Duration::from_micros(250);
/// In case the clock is set back meanwhile.
const MOST_STEPS: usize = 100;

/// Returns once whatever changes next gets a later time than all that has changed so far.
pub fn await_tick() {
    let start = Time::now();
    for _ in 0..MOST_STEPS {
        if file_time() > start {
            return;
        }
        std::thread::sleep(STEP);
    }
}
