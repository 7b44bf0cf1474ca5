//! Threads for work on many files.

use std::io;

use rayon::prelude::*;

use crate::error::OrLog;

/// More only wait for one another in the kernel.
const MOST_THREADS: usize = 8;
/// Fewer items are done sooner than threads have started.
const FEWEST_SHARED: usize = 16;

pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// Not rayon's global pool, whose threads would be missing after a fork.
pub fn pool() -> io::Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads()).build().map_err(io::Error::other)
}

/// Keeps the order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    match (items.len() >= FEWEST_SHARED).then(|| pool().or_log("start threads")).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}
