//! Lists and signals the supervisor's descendants.

use std::io;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, kill_process, setrlimit};

use crate::error::OrLog;
use crate::platform::linux::process::{all, info, stat_fields};
use crate::platform::process::termination;
use crate::store::Ending;

/// Makes this process the parent of any daemon or other orphan among its descendants, where the system allows that.
pub fn adopt_orphans() {
    rustix::process::set_child_subreaper(Some(getpid())).or_log("adopt orphans");
}

/// Raises this process's limit on open files, since it holds a few for each command. Call it after the program has
/// started, so that the program keeps the limit that it was given.
pub fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .or_log("raise the descriptor limit");
}

/// Converts a raw status from `wait` into an [`Ending`].
pub fn ending(wait_status: i32) -> Ending {
    super::ending_of(termination(std::process::ExitStatus::from_raw(wait_status)))
}

/// Returns the wait status of a process that has exited, and that its parent has not yet waited for.
pub fn zombie_status(pid: i32) -> Option<i32> {
    let fields = stat_fields(pid)?;
    // The list starts at the third field of `/proc/PID/stat`, which is the state. The 52nd field is the wait status.
    (fields.first()? == "Z").then(|| fields.get(49)?.parse().ok())?
}

/// Sends `signal` to every descendant of this process.
pub fn signal_all(signal: Signal) {
    for pid in descendants() {
        // The process may have ended since it was listed.
        let _ = kill_process(pid, signal);
    }
}

pub fn first_child(parent: Pid) -> Option<Pid> {
    ProcessTable::now().children(parent).ok()?.first().copied()
}

/// Returns this process's descendants, or none if they cannot be listed.
pub fn descendants() -> Vec<Pid> {
    all_descendants().or_log("list the command's processes").unwrap_or_default()
}

/// Returns this process's descendants, with parents before their children.
pub fn all_descendants() -> io::Result<Vec<Pid>> {
    let family = ProcessTable::now();
    let mut found = family.children(getpid())?;
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(family.children(*parent)?);
        next += 1;
    }
    Ok(found)
}

/// Returns whether reading a file in `/proc` failed because its process or thread has ended.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH))
}

/// Passes on the result of reading a file in `/proc`, with `None` in place of the error that its process has ended.
pub fn unless_gone<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if is_gone(&error) => Ok(None),
        read => read.map(Some),
    }
}

/// A way to find the children of a process.
enum ProcessTable {
    /// The kernel lists each thread's children in `/proc`.
    Listed,
    /// The kernel does not list children in `/proc`, so this table holds every process with its parent.
    Table(Vec<(Pid, Pid)>),
}

fn numbers(text: &str) -> impl Iterator<Item = i32> {
    text.split_ascii_whitespace().filter_map(|word| word.parse::<u32>().ok()?.try_into().ok())
}

impl ProcessTable {
    fn now() -> Self {
        if std::path::Path::new("/proc/thread-self/children").exists() {
            return Self::Listed;
        }
        let to_pid = |pid: u32| Pid::from_raw(pid.try_into().ok()?);
        Self::Table(all().into_iter().filter_map(|pid| to_pid(pid).zip(to_pid(info(pid)?.parent))).collect())
    }

    fn children(&self, parent: Pid) -> io::Result<Vec<Pid>> {
        if let Self::Table(table) = self {
            return Ok(table.iter().filter(|row| row.1 == parent).map(|row| row.0).collect());
        }
        let mut children = Vec::new();
        let threads = unless_gone(std::fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())))?;
        for thread in threads.into_iter().flatten() {
            let list =
                unless_gone(thread.and_then(|it| std::fs::read_to_string(it.path().join("children"))))?;
            children.extend(numbers(&list.unwrap_or_default()).filter_map(Pid::from_raw));
        }
        Ok(children)
    }
}
