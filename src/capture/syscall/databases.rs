//! Has the workspace's databases saved before and after each command of a `guard run`, unless the agent's hooks do
//! that.
//!
//! The front process, which is the guard process that the user started, does the saving. Until it has finished, the
//! agent's `execve` calls are held, so that no command starts. All other system calls go on. A command's operation
//! begins only after the save, so that the history lists it after any database changes that the save found.

use super::command::RunningCommand;
use super::operations::FIRST;
use super::trap::Trap;
use crate::capture::channel::ToFront;
use crate::capture::recording::Front;
use crate::database::Databases;
use crate::database::calls::{Caller, Task};
use crate::platform::seccomp::{Notification, Reply};
use crate::policy;
use crate::preview::Prediction;
use crate::store::{Begin, new_id};

/// The saves that the front process has yet to finish, and the `execve` calls that wait for them.
#[derive(Default)]
pub struct DatabaseSaves {
    unfinished: usize,
    held: Vec<Notification>,
    /// The id of each held `execve` that will begin a command, with the key under which the databases are saved for
    /// that command.
    keys: Vec<(u64, String)>,
}

impl DatabaseSaves {
    fn request(&mut self, task: Task, front: &mut Front) {
        if front.is_listening() {
            front.send(&ToFront::SaveDatabases(task));
            self.unfinished += 1;
        }
    }

    pub fn are_pending(&self) -> bool {
        self.unfinished > 0
    }

    /// Returns the reply to an `execve`, or `None` if the call must wait. It is then handled again after the saves.
    pub fn hold(&mut self, trap: &Trap<'_>, reply: Reply) -> Option<Reply> {
        if self.are_pending() && trap.operation == FIRST && matches!(reply, Reply::Continue) {
            self.held.push(trap.notification);
            return None;
        }
        Some(reply)
    }

    /// Returns the key under which the databases were saved for the command that this `execve` begins, if they were
    /// saved.
    pub fn take_key(&mut self, call: u64) -> Option<String> {
        self.keys.extract_if(.., |(id, _)| *id == call).next().map(|(_, key)| key)
    }

    /// Has the databases saved before a command that may write to them, unless this `execve` has requested the save
    /// already.
    pub fn open_call(&mut self, trap: &mut Trap<'_>, begin: &Begin, prediction: &Prediction) {
        let (places, call) = (&trap.settings.config.places, trap.notification.id);
        // Only a hook begins a turn. So if the session has one, the agent has guard's hooks, which save the databases
        // themselves.
        let has_hooks =
            || begin.session.as_ref().is_some_and(|it| trap.settings.store.turns().current(it).is_some());
        let is_wanted = Databases::find(&places.store, &places.workspace).is_some()
            && policy::databases::may_write(prediction)
            && !has_hooks();
        if is_wanted && self.keys.iter().all(|(id, _)| *id != call) {
            let (key, begin) = (format!("command {}", new_id()), Box::new(begin.clone()));
            self.keys.push((call, key.clone()));
            self.request(Task::Open { key, begin, caller: Caller::CommandInRun }, trap.front);
        }
    }

    /// Has the databases saved after `command`. That save adds the command's database changes to its operation.
    pub fn close_call(&mut self, command: &mut RunningCommand, front: &mut Front) {
        if let Some(key) = command.database_call.take() {
            let operation = Some(command.id.clone()).filter(|id| !id.is_empty());
            self.request(Task::Close { key, operation }, front);
        }
    }

    /// Counts one save as finished. If it was the last, returns the `execve` calls that have waited, to be handled
    /// again.
    pub fn finish_one(&mut self) -> Vec<Notification> {
        self.unfinished = self.unfinished.saturating_sub(1);
        if self.are_pending() { Vec::new() } else { std::mem::take(&mut self.held) }
    }

    /// Requests the closing save for an `execve` that had the databases saved and then began no command, as when its
    /// process was killed while it waited.
    pub fn close_if_unused(&mut self, call: u64, front: &mut Front) {
        let is_held = self.held.iter().any(|held| held.id == call);
        if !is_held && let Some(key) = self.take_key(call) {
            self.request(Task::Close { key, operation: None }, front);
        }
    }

    /// Requests the last saves once the guarded program has ended, and returns the `execve` calls that are still held.
    /// The front process carries out these saves, but may no longer report their end.
    pub fn close_all(&mut self, commands: &mut [RunningCommand], front: &mut Front) -> Vec<Notification> {
        commands.iter_mut().for_each(|command| self.close_call(command, front));
        let Self { held, keys, .. } = std::mem::take(self);
        for (_, key) in keys {
            front.send(&ToFront::SaveDatabases(Task::Close { key, operation: None }));
        }
        held
    }
}
