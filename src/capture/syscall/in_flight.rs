//! Calls that were let through, and may not have happened yet. Nothing may be observed before they have.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::caller::Caller;
use crate::sys::seccomp::Notification;

const PATIENCE: Duration = Duration::from_millis(500);
const MOST_THREADS: usize = 512;

#[derive(Default)]
pub struct InFlight {
    /// Each thread's last call, and its user time when it was first seen running.
    calls: FxHashMap<i32, (Notification, Option<u64>)>,
}

impl InFlight {
    pub fn insert(&mut self, call: Notification) {
        self.calls.insert(call.tid, (call, None));
        if self.calls.len() > MOST_THREADS && self.calls.len().is_power_of_two() {
            self.is_empty();
        }
    }

    /// The thread is making another call.
    pub fn remove(&mut self, tid: i32) {
        self.calls.remove(&tid);
    }

    pub fn is_empty(&mut self) -> bool {
        self.calls.retain(|tid, call| may_be_in(*tid, call));
        self.calls.is_empty()
    }

    pub fn has(&mut self, tid: i32) -> bool {
        self.calls.get_mut(&tid).is_some_and(|call| may_be_in(tid, call))
    }
}

/// Waits, for a moment at most, while `is_pending` holds.
pub fn wait_while(mut is_pending: impl FnMut() -> bool) {
    let start = Instant::now();
    while is_pending() && start.elapsed() < PATIENCE {
        std::thread::sleep((start.elapsed() / 4).min(Duration::from_millis(5)));
    }
}

fn may_be_in(tid: i32, (call, user_time): &mut (Notification, Option<u64>)) -> bool {
    let Ok(state) = std::fs::read_to_string(Caller { tid }.proc("syscall")) else { return false };
    match state.split_whitespace().next() {
        // A running thread does not show its call, but one that uses user time has left the kernel.
        Some("running") => user_ticks(tid).is_some_and(|now| now <= *user_time.get_or_insert(now) + 1),
        _ => {
            let [first, second, third, ..] = call.args;
            state.starts_with(&format!("{} {first:#x} {second:#x} {third:#x} ", call.number))
        }
    }
}

fn user_ticks(tid: i32) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{tid}/task/{tid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(11)?.parse().ok()
}
