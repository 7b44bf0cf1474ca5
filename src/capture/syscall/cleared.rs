//! Tracks the processes that have been allowed to do something that cannot be undone. The programs that they start need
//! no second question, as with the `dpkg` under an `apt-get install`.

use super::caller::Caller;
use crate::error::OrLog;

/// The most ancestors of a process that are checked. Parents can change while they are being followed, which could
/// otherwise lead round in a circle.
const MOST_ANCESTORS: usize = 256;

/// A process, identified by its id and its start time, since ids are reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Process {
    pid: i32,
    started: u64,
}

/// The processes that have been allowed to do something irreversible. The permission extends to their descendants.
#[derive(Debug, Default)]
pub struct ClearedProcesses(Vec<Process>);

impl ClearedProcesses {
    pub fn add(&mut self, caller: Caller) {
        self.0.retain(|known| with_parent(known.pid).is_some_and(|(now, _)| now == *known));
        let process = caller.pidfd().and_then(|(pid, _)| with_parent(pid));
        self.0.extend(process.map(|(process, _)| process));
    }

    /// Returns whether the caller's process has the permission, or descends from a process that has.
    pub fn covers(&self, caller: Caller) -> bool {
        let first = caller.pidfd().and_then(|(pid, _)| with_parent(pid));
        let family = std::iter::successors(first, |(_, parent)| with_parent(*parent));
        family.take(MOST_ANCESTORS).any(|(process, _)| self.0.contains(&process))
    }
}

/// Returns the process that has the id `pid` now, and the id of its parent.
fn with_parent(pid: i32) -> Option<(Process, i32)> {
    let stat = crate::capture::processes::unless_gone(std::fs::read(Caller { tid: pid }.proc("stat")));
    let stat = stat.or_log("read a process's status")??;
    let stat = String::from_utf8_lossy(&stat);
    // The fields of `/proc/PID/stat` are counted from the end of the program's name, which may hold any character. The
    // parent's id is the 2nd field after it, and the start time the 20th.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some((Process { pid, started: fields.get(19)?.parse().ok()? }, fields.get(1)?.parse().ok()?))
}
