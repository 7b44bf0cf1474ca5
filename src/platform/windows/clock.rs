//! The clocks that the standard library does not offer.

use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::SystemInformation::GetSystemTimeAsFileTime;
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};

use crate::platform::Time;

/// Windows counts time in ticks of 100 ns, from the year 1601.
const TICKS_PER_SECOND: i64 = 10_000_000;
const SECONDS_BEFORE_1970: i64 = 11_644_473_600;

/// Returns the mtime that a file would get if it were written now. This clock moves in steps of up to 16 ms.
pub fn file_time() -> Time {
    let mut now = FILETIME::default();
    // SAFETY: the call fills in the structure.
    unsafe { GetSystemTimeAsFileTime(&mut now) };
    time_of(ticks(now) as i64)
}

pub fn thread_cpu_time() -> Duration {
    let [mut started, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the call fills in the four structures. If it fails they stay zero.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut started, &mut ended, &mut kernel, &mut user) };
    Duration::from_nanos((ticks(kernel) + ticks(user)) * 100)
}

pub(super) fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

/// Converts Windows' ticks of 100 ns since 1601 to a [`Time`].
pub(super) fn time_of(ticks: i64) -> Time {
    let nanos = ticks.rem_euclid(TICKS_PER_SECOND) * 100;
    Time(ticks.div_euclid(TICKS_PER_SECOND) - SECONDS_BEFORE_1970, nanos as u32)
}

/// Converts a [`Time`] to Windows' ticks of 100 ns since 1601.
pub(super) fn ticks_of(Time(seconds, nanos): Time) -> i64 {
    let whole = seconds.saturating_add(SECONDS_BEFORE_1970).saturating_mul(TICKS_PER_SECOND);
    whole.saturating_add(i64::from(nanos / 100))
}
