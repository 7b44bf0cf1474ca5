//! Tracks the system calls that the supervisor has let through and that the kernel may not have finished yet. A file's
//! new state must not be recorded while such a call may still change it.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::caller::Caller;
use super::failure::is_own_failure;
use crate::platform::seccomp::Notification;

/// The longest that the supervisor waits for the kernel to finish a system call.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// Once the table has more threads than this, the calls that have finished are removed from it.
const MOST_THREADS: usize = 512;

/// The last system call that was let through for each thread, by thread id.
#[derive(Default)]
pub struct InFlight(FxHashMap<i32, PendingCall>);

/// A call that was let through, and that the kernel may not have finished yet.
struct PendingCall {
    notification: Notification,
    /// The tag of the calling process, which says which command it belongs to.
    tag: Option<u64>,
    /// When the call was let through. The time is taken before the call's paths are marked as touched in the log.
    at: Instant,
    /// The CPU time that the thread had spent outside the kernel when it was first seen running after the call.
    user_time: Option<u64>,
}

impl InFlight {
    pub fn insert(&mut self, notification: Notification, tag: Option<u64>, at: Instant) {
        self.0.insert(notification.tid, PendingCall { notification, tag, at, user_time: None });
        if self.0.len() > MOST_THREADS && self.0.len().is_power_of_two() {
            self.0.retain(|_, call| call.may_be_under_way());
        }
    }

    /// Forgets a thread's last system call. Use this when the thread makes another, which proves that the last one has
    /// finished.
    pub fn remove(&mut self, tid: i32) {
        self.0.remove(&tid);
    }

    /// Returns when the oldest possibly unfinished call of the command with this `tag` was let through.
    pub fn oldest(&mut self, tag: Option<u64>) -> Option<Instant> {
        self.0.retain(|_, call| call.tag != tag || call.may_be_under_way());
        self.0.values().filter(|call| call.tag == tag).map(|call| call.at).min()
    }

    /// Returns whether the thread's last call may still be unfinished.
    pub fn has(&mut self, tid: i32) -> bool {
        self.0.get_mut(&tid).is_some_and(PendingCall::may_be_under_way)
    }
}

/// Waits while `is_pending` returns true, but no longer than `LONGEST_WAIT`.
pub fn wait_while(mut is_pending: impl FnMut() -> bool) {
    let start = Instant::now();
    while is_pending() && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep((start.elapsed() / 4).min(Duration::from_millis(5)));
    }
}

impl PendingCall {
    fn may_be_under_way(&mut self) -> bool {
        let Notification { tid, number, args: [first, second, third, ..], .. } = self.notification;
        let state = match std::fs::read_to_string(Caller { tid }.proc("syscall")) {
            Ok(state) => state,
            Err(error) => return is_own_failure(&error),
        };
        if state.starts_with("running") {
            // `/proc` does not show which system call a running thread is in. But a thread whose user CPU time has
            // grown must have left the kernel.
            return user_ticks(tid).is_some_and(|now| now <= *self.user_time.get_or_insert(now) + 1);
        }
        state.starts_with(&format!("{number} {first:#x} {second:#x} {third:#x} "))
    }
}

/// Returns the CPU time that a thread has spent outside the kernel, in clock ticks.
fn user_ticks(tid: i32) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{tid}/task/{tid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(11)?.parse().ok()
}
