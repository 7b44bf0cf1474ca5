//! The clock from which files get their times. On Linux it moves in ticks of up to 10 ms.

use std::time::Duration;

use super::Time;
use crate::platform::clock::file_time;

/// The largest amount, in nanoseconds, by which a file's mtime or ctime can lag behind the real time of the change.
pub const MAX_LAG_NANOS: i64 = 20_000_000;
const STEP: Duration = Duration::from_micros(250);
/// [`await_tick`] gives up after this many sleeps, in case the clock is set back meanwhile.
const MOST_STEPS: usize = 100;

/// Waits for the file clock's next tick, so that any later change to a file gets a later time than every change so far.
pub fn await_tick() {
    let start = Time::now();
    for _ in 0..MOST_STEPS {
        if file_time() > start {
            return;
        }
        std::thread::sleep(STEP);
    }
}
