//! Runs a program as this process's own child. This is for systems such as macOS, where a supervisor could neither trap
//! system calls nor adopt the program's orphans.
//!
//! Nothing is recorded while the program runs. The caller compares snapshots from before and after.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{Ending, GRACE, Job, KILL_ROUND, KILL_WAIT, Outcome, Watcher, cannot_start};
use crate::error::{Context, OrLog, Result};
use crate::platform::pipes;
use crate::platform::tree::ProcessTree;

/// How often the wait for the program checks whether the job has been cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(20);

/// Starts the job's program, and waits until it has ended, timed out or been cancelled.
pub fn run(job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    let program = &job.launch.command.program;
    let deadline = job.timeout.and_then(|limit| Instant::now().checked_add(limit));
    let mut tree = ProcessTree::start(job.launch.command.to_command(job.launch.output), job.forward_signals)
        .map_err(|error| cannot_start(program, error))?;
    let ending = wait(&mut tree, deadline, job.cancel)?;
    let has_jobs = tree.is_running();
    if has_jobs && matches!(ending, Ending::TimedOut | Ending::Cancelled) {
        watcher.warn("some of the command's processes could not be ended, and still run");
    }
    watcher.ended();
    for pipe in job.drain {
        pipes::discard_rest(pipe).or_log("keep reading the output of background jobs");
    }
    let (id, summary) = Default::default();
    Ok(Outcome { id, ending, summary, has_jobs })
}

/// Waits for the program to end. Once `deadline` has passed or `cancel` is set, kills the program and all its
/// descendants.
fn wait(tree: &mut ProcessTree, deadline: Option<Instant>, cancel: Option<&AtomicBool>) -> Result<Ending> {
    let why = loop {
        let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let limit = time_left.into_iter().chain(cancel.map(|_| CANCEL_CHECK)).min();
        if let Some(termination) = tree.wait(limit).context(|| "cannot tell how the command ended")? {
            return Ok(super::ending_of(termination));
        } else if cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            break Ending::Cancelled;
        } else if time_left == Some(Duration::ZERO) {
            break Ending::TimedOut;
        }
    };
    let since = Instant::now();
    tree.terminate();
    while tree.is_running() && since.elapsed() < KILL_WAIT {
        if since.elapsed() > GRACE {
            tree.kill();
        }
        std::thread::sleep(KILL_ROUND);
    }
    Ok(why)
}
