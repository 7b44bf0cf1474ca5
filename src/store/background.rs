//! Threads that a supervisor runs while it goes on answering system calls, and waits for before it exits.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use crate::error::OrLog;

/// A set of threads that can all be waited for at once.
#[derive(Debug, Default)]
pub struct Background(Mutex<Vec<JoinHandle<()>>>);

impl Background {
    /// Starts `work` on a new thread. If no thread can be started, the failure is logged and `work` does not run.
    pub fn run(&self, work: impl FnOnce() + Send + 'static) {
        let started = std::thread::Builder::new().spawn(work).or_log("start a thread");
        self.running().extend(started);
    }

    pub fn is_busy(&self) -> bool {
        !self.running().is_empty()
    }

    /// Waits for all the threads that have been started so far.
    pub fn finish(&self) {
        let running = std::mem::take(&mut *self.running());
        for thread in running {
            thread.join().map_err(|_| "it panicked").or_log("finish a thread");
        }
    }

    /// Locks the list of threads, and drops the finished threads from the list.
    fn running(&self) -> MutexGuard<'_, Vec<JoinHandle<()>>> {
        let mut threads = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        threads.retain(|thread| !thread.is_finished());
        threads
    }
}
