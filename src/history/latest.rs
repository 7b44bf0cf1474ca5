//! Finds the newest turn and change in a workspace, without reading a long history to its end.

use std::path::Path;

use super::entries::{Entries, Entry, Key};
use super::{OnDamage, concerns, readable};
use crate::error::Result;
use crate::store::{Operation, Progress, Store};

/// The search for an operation that changed something stops after this many operations.
const MOST_SEARCHED: usize = 5000;
/// Only this many of the newest operations are checked for whether they are still running. That is enough, since even
/// an agent that runs for long begins a new operation now and then.
const RUNNING_WITHIN: usize = 200;

/// The most recent activity in a workspace, as `guard status` shows it.
#[derive(Default)]
pub struct Latest {
    /// The newest turn, unless a command outside any turn has changed something since.
    pub turn: Option<Entry>,
    /// The newest turn, or command outside any turn, that changed something. It is never a rollback.
    pub change: Option<Entry>,
    pub running: Vec<Operation>,
}

impl Latest {
    pub fn of(store: &Store, workspace: &Path, on_damage: OnDamage) -> Result<Self> {
        let (mut entries, mut running, mut has_change) = (Entries::default(), Vec::new(), false);
        for (read, operation) in readable(store, on_damage)?.enumerate() {
            let has_enough = read >= if has_change { RUNNING_WITHIN } else { MOST_SEARCHED };
            if has_enough && entries.are_complete() {
                break;
            }
            entries.mark_read(&operation);
            let is_in_known_turn = entries.has_turn_of(&operation);
            if !is_in_known_turn && (has_enough || !concerns(store, &operation, workspace)) {
                continue;
            }
            if operation.progress == Progress::Running {
                running.push(operation.clone());
            }
            let changes = operation.summary.total() > 0;
            let is_candidate = match Key::of(&operation) {
                Key::Turn(_) => true,
                Key::Alone(_) => changes && operation.is_forward(),
            };
            if is_in_known_turn || (is_candidate && !has_change) {
                has_change |= changes;
                entries.add(store, operation);
            }
        }
        let list = entries.take();
        let turn = list.first().filter(|entry| entry.turn.is_some()).cloned();
        let change = list.into_iter().find(|entry| entry.changed().next().is_some());
        Ok(Self { turn, change, running })
    }
}
