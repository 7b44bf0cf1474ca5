//! Has the workspace's databases saved around each command of a `guard run`, where no hooks do that.
//!
//! The front process does the saving. Until it has finished, the agent can start no program, and so no command. All
//! other calls go on. A command's operation begins only after the save, so that it is newer than what the save found.

use super::{FIRST, Monitor, Trap};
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
    /// The id of each held call that begins a command, with the key of that command's [`Task::Open`].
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
    pub(super) fn hold(&mut self, trap: &Trap<'_>, reply: Reply) -> Option<Reply> {
        if self.are_pending() && trap.operation == FIRST && matches!(reply, Reply::Continue) {
            self.held.push(trap.notification);
            return None;
        }
        Some(reply)
    }

    /// Returns the key that ends the command which this call begins, if the databases were saved for it.
    pub fn take_key(&mut self, call: u64) -> Option<String> {
        self.keys.extract_if(.., |(id, _)| *id == call).next().map(|(_, key)| key)
    }
}

impl Monitor<'_> {
    /// Has the databases saved before a command that may write to them, unless that has been asked for already.
    pub(super) fn open_database_call(&mut self, trap: &mut Trap<'_>, begin: &Begin, prediction: &Prediction) {
        let (places, call) = (&self.job.config.places, trap.notification.id);
        // An agent with turns has hooks, which save the databases themselves.
        let has_hooks = || begin.session.as_ref().is_some_and(|it| self.store.turns().current(it).is_some());
        let is_wanted = Databases::find(&places.store, &places.workspace).is_some()
            && policy::databases::may_write(prediction)
            && !has_hooks();
        if is_wanted && self.database_saves.keys.iter().all(|(id, _)| *id != call) {
            let (key, begin) = (format!("command {}", new_id()), Box::new(begin.clone()));
            self.database_saves.keys.push((call, key.clone()));
            self.database_saves.request(Task::Open { key, begin, caller: Caller::CommandInRun }, trap.front);
        }
    }

    /// Has what the command at `index` wrote to the databases added to its operation.
    pub(super) fn close_database_call(&mut self, index: usize, front: &mut Front) {
        let command = &mut self.operations[index];
        if let Some(key) = command.database_call.take() {
            let operation = Some(command.id.clone()).filter(|id| !id.is_empty());
            self.database_saves.request(Task::Close { key, operation }, front);
        }
    }

    /// Counts one save as finished, and handles the waiting calls after the last.
    pub(super) fn finish_database_save(&mut self, front: &mut Front) {
        self.database_saves.unfinished = self.database_saves.unfinished.saturating_sub(1);
        if self.database_saves.are_pending() {
            return;
        }
        for call in std::mem::take(&mut self.database_saves.held) {
            self.handle(call, front);
            // A key is left over if the call's process was killed while it waited.
            let is_held = self.database_saves.held.iter().any(|held| held.id == call.id);
            if !is_held && let Some(key) = self.database_saves.take_key(call.id) {
                self.database_saves.request(Task::Close { key, operation: None }, front);
            }
        }
    }

    /// For when the program has ended. The front process finishes the saves, but may no longer report them.
    pub(super) fn close_all_database_calls(&mut self, front: &mut Front) {
        (0..self.operations.all().len()).for_each(|index| self.close_database_call(index, front));
        let DatabaseSaves { held, keys, .. } = std::mem::take(&mut self.database_saves);
        for (_, key) in keys {
            front.send(&ToFront::SaveDatabases(Task::Close { key, operation: None }));
        }
        for call in held {
            self.listener.get().inspect(|listener| listener.reply(call.id, Reply::Continue));
        }
    }
}
