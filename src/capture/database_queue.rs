//! Saves databases for the supervisor, on a thread of the front process.
//!
//! The supervisor cannot wait for a dump itself: a server that the agent started makes system calls, which only the
//! supervisor answers.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use super::channel::{Channel, ToSupervisor};
use crate::config::Config;
use crate::database::calls::Task;
use crate::error::OrLog;

/// A queue of database saves, and the thread that carries them out in order. The first task starts the thread.
#[derive(Default)]
pub struct DatabaseQueue(Option<(Sender<Task>, JoinHandle<Vec<String>>)>);

impl DatabaseQueue {
    /// Queues a task. The supervisor is told through `channel` when the task is done, or at once if it cannot be
    /// carried out.
    pub fn push(&mut self, task: Task, config: &Config, channel: &mut Channel) {
        if self.0.is_none() {
            self.0 = start(config.clone(), channel).or_log("start saving the databases");
        }
        if self.0.as_ref().is_none_or(|(tasks, _)| tasks.send(task).is_err()) {
            channel.send(&ToSupervisor::DatabasesSaved);
        }
    }

    /// Waits for the remaining tasks, and returns the warnings of all tasks.
    pub fn finish(self) -> Vec<String> {
        let Some((tasks, thread)) = self.0 else { return Vec::new() };
        drop(tasks);
        thread.join().unwrap_or_default()
    }
}

fn start(config: Config, channel: &Channel) -> io::Result<(Sender<Task>, JoinHandle<Vec<String>>)> {
    let (mut channel, (tasks, waiting)) = (channel.sender()?, mpsc::channel());
    let carry_out = move |task: Task| {
        let warnings = task.start(&config).wait(None);
        channel.send(&ToSupervisor::DatabasesSaved);
        warnings
    };
    Ok((tasks, thread::Builder::new().spawn(move || waiting.into_iter().flat_map(carry_out).collect())?))
}
