//! Reports the progress of a slow snapshot, as a count of files. The caller decides how to display the count.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const REDRAW: Duration = Duration::from_millis(100);

/// A function that starts a progress display. The closure that it returns receives the count of files so far, and
/// dropping the closure ends the display.
pub type Meter = fn() -> Box<dyn FnMut(u64) + Send>;

/// Runs `work`, which increments the counter that it is given for each file, and shows the count on `meter`.
pub fn metered<T>(meter: Option<Meter>, work: impl FnOnce(&AtomicU64) -> T) -> T {
    reporting(meter.map(|meter| meter()), work)
}

/// Runs `work`, which increments the counter that it is given for each file. Meanwhile another thread passes the count
/// to `report` at intervals.
pub fn reporting<T>(report: Option<impl FnMut(u64) + Send>, work: impl FnOnce(&AtomicU64) -> T) -> T {
    let seen = &AtomicU64::new(0);
    let Some(mut report) = report else { return work(seen) };
    let (done, is_done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while is_done.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                report(seen.load(Ordering::Relaxed));
            }
        });
        let result = work(seen);
        drop(done);
        result
    })
}
