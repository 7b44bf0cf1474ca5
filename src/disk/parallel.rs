//! Spreads work on many files over threads. The threads have all ended by the time a function here returns.

use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::error::OrLog;

/// The most threads that are used. Further threads would only wait for each other's locks in the kernel.
const MOST_THREADS: usize = 8;
/// With fewer items than this, one thread finishes the work sooner than other threads could start.
const FEWEST_SHARED: usize = 16;

pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// Applies `work` to each item in parallel, and returns the results in the items' order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let threads = if items.len() < FEWEST_SHARED { 1 } else { threads() };
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let share = || std::iter::from_fn(next).map(|(number, item)| (number, work(item))).collect();
    gather(threads, share)
}

/// Applies `work` in parallel to each item, and to the further items that `work` returns, as in a walk of a tree of
/// folders. The results come in no set order.
pub fn explore<T: Send, R: Send>(mut items: Vec<T>, work: impl Fn(T) -> (R, Vec<T>) + Sync) -> Vec<R> {
    /// A queued item. Each job holds a sender, so the queue closes once the last job is done.
    struct Job<T>(T, Sender<Job<T>>);
    let enqueue = |items: Vec<T>, queue: Sender<Job<T>>| {
        // Sending cannot fail, because the receiver outlives every job.
        items.into_iter().for_each(|item| drop(queue.send(Job(item, queue.clone()))));
    };
    let mut results = Vec::new();
    while items.len() <= 1 {
        let Some(only) = items.pop() else { return results };
        let (result, more) = work(only);
        results.push(result);
        items = more;
    }
    let (queue, jobs) = mpsc::channel();
    enqueue(items, queue);
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
    let run = |Job(item, queue)| {
        let (result, more) = work(item);
        enqueue(more, queue);
        (0, result)
    };
    let share = || std::iter::from_fn(next).map(run).collect();
    results.extend(gather(threads(), share));
    results
}

/// Runs `work` once on each of `threads` threads, including this one. `work` returns pairs of a sort key and a result,
/// and this returns all the results in the order of their keys.
fn gather<R: Send>(threads: usize, work: impl Fn() -> Vec<(usize, R)> + Sync) -> Vec<R> {
    let mut results = thread::scope(|scope| {
        // Every thread sleeps once before it begins, in order to move to an idle core. Linux often starts a thread on
        // its parent's core, where one of the two must wait for the next clock tick. A thread that wakes from a sleep
        // is given an idle core.
        let (starting, all_started) = mpsc::channel::<()>();
        let work = &work;
        let spawn = move |_| {
            let starting = starting.clone();
            let run = move || {
                thread::sleep(Duration::from_micros(1));
                drop(starting);
                work()
            };
            thread::Builder::new().spawn_scoped(scope, run).or_log("start a thread")
        };
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        // `recv` fails once every sender is dropped, which is the sign that all threads have started.
        let _ = all_started.recv();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the children of `number` in a binary heap of the numbers below 5000.
    fn children(number: u32) -> Vec<u32> {
        [2 * number, 2 * number + 1].into_iter().filter(|child| *child < 5000).collect()
    }

    #[test]
    fn exploring_reaches_each_item_once() {
        let mut reached = explore(vec![1], |number| (number, children(number)));
        reached.sort_unstable();
        assert_eq!(reached, (1..5000).collect::<Vec<_>>());
        assert_eq!(
            explore(vec![3_u32], |number| (number, Vec::from_iter(number.checked_sub(1)))),
            [3, 2, 1, 0]
        );
        assert_eq!(explore(Vec::new(), |number| (number, children(number))), [0; 0]);
    }

    #[test]
    #[should_panic = "a bug"]
    fn a_panic_while_exploring_leaves_no_thread_waiting() {
        explore(vec![1], |number| (assert_ne!(number, 70, "a bug"), children(number)));
    }
}
