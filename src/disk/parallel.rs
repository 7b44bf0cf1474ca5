//! Threads for work on many files. All have ended when a call returns, since the process may go on to fork.

use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::error::OrLog;

/// More only wait for one another in the kernel.
const MOST_THREADS: usize = 8;
/// Fewer items are done sooner than threads have started.
const FEWEST_SHARED: usize = 16;

pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// Keeps the order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let threads = if items.len() < FEWEST_SHARED { 1 } else { threads() };
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let share = || std::iter::from_fn(next).map(|(number, item)| (number, work(item))).collect();
    gather(threads, share, share)
}

/// Runs `own` here and `helper` on each further thread, and sorts their results by the number that each bears.
pub fn gather<R: Send>(
    threads: usize,
    own: impl FnOnce() -> Vec<(usize, R)>,
    helper: impl Fn() -> Vec<(usize, R)> + Sync,
) -> Vec<R> {
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, &helper).or_log("start a thread");
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = own();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
