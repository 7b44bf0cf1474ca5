//! The tree of processes below the supervisor.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::store::Ending;

/// Keeps daemons and other orphans below this process, where the system can.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

pub fn ending(wait_status: i32) -> Ending {
    let status = std::process::ExitStatus::from_raw(wait_status);
    status.signal().map_or(Ending::Exited(status.code().unwrap_or(0) as u8), Ending::Signaled)
}

pub fn signal_all(signal: Signal) {
    for pid in descendants() {
        let _ = kill_process(pid, signal);
    }
}

pub fn first_child(parent: Pid) -> Option<Pid> {
    Family::now().children(parent).first().copied()
}

/// Parents before their children.
pub fn descendants() -> Vec<Pid> {
    let family = Family::now();
    let mut found = family.children(getpid());
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(family.children(*parent));
        next += 1;
    }
    found
}

enum Family {
    /// The kernel lists each thread's children.
    Listed,
    /// Every process, with its parent.
    Table(Vec<(Pid, Pid)>),
}

fn numbers(text: &str) -> impl Iterator<Item = i32> {
    text.split_ascii_whitespace().filter_map(|word| word.parse::<u32>().ok()?.try_into().ok())
}

impl Family {
    fn now() -> Self {
        if std::path::Path::new("/proc/thread-self/children").exists() {
            return Self::Listed;
        }
        let lines: Vec<String> = if cfg!(target_os = "linux") {
            let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            let stats = processes.filter_map(|process| std::fs::read(process.path().join("stat")).ok());
            // The name, in brackets, may hold anything.
            let without_name =
                |stat: &str| Some(format!("{} {}", stat.split_once('(')?.0, stat.rsplit_once(')')?.1));
            stats.filter_map(|stat| without_name(&String::from_utf8_lossy(&stat))).collect()
        } else {
            let listing = std::process::Command::new("/bin/ps").args(["-axo", "pid=,ppid="]).output();
            String::from_utf8_lossy(&listing.map(|done| done.stdout).unwrap_or_default())
                .lines()
                .map(Into::into)
                .collect()
        };
        Self::Table(lines.iter().filter_map(|line| pair(line)).collect())
    }

    fn children(&self, parent: Pid) -> Vec<Pid> {
        match self {
            Self::Table(table) => table.iter().filter(|row| row.1 == parent).map(|row| row.0).collect(),
            Self::Listed => {
                let threads =
                    std::fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())).into_iter().flatten();
                let lists = threads
                    .flatten()
                    .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
                lists.flat_map(|list| numbers(&list).filter_map(Pid::from_raw).collect::<Vec<_>>()).collect()
            }
        }
    }
}

fn pair(line: &str) -> Option<(Pid, Pid)> {
    let mut numbers = numbers(line);
    Pid::from_raw(numbers.next()?).zip(Pid::from_raw(numbers.next()?))
}
