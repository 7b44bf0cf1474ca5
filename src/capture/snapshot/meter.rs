//! Lets a slow snapshot show how many files it has looked at. The caller decides how to draw that.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const REDRAW: Duration = Duration::from_millis(100);

/// Makes a display for a growing count of files. The display is a closure, and ends when it is dropped.
pub type Meter = fn() -> Box<dyn FnMut(u64) + Send>;

/// Runs `work`, and shows on the meter the count of files that `work` keeps.
pub fn metered<T>(meter: Option<Meter>, work: impl FnOnce(&AtomicU64) -> T) -> T {
    reporting(meter.map(|meter| meter()), work)
}

/// Runs `work`, while another thread passes the count that `work` keeps to `report` at intervals.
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
