//! The clocks that the standard library does not offer.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::platform::Time;

/// Returns the mtime that a file would get if it were written now. On Linux this clock moves in ticks of up to 10 ms.
pub fn file_time() -> Time {
    #[cfg(target_os = "linux")]
    let now = clock_gettime(ClockId::RealtimeCoarse);
    #[cfg(not(target_os = "linux"))]
    let now = clock_gettime(ClockId::Realtime);
    Time(now.tv_sec, now.tv_nsec as u32)
}

/// Returns how long the calling thread has run on a processor.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
