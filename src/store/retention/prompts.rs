//! Deletes the text of prompts. People paste secrets into prompts, so the text expires when saved files do.

use std::time::Duration;

use rustc_hash::FxHashSet;

use super::inventory::Inventory;
use super::{Filter, is_older};
use crate::error::OrLog;
use crate::store::{Store, Turn};

pub fn forget_old(store: &Store, max_age: Duration) {
    forget(store, |turn| is_older(turn.at, max_age));
}

/// Forgets the prompts of the picked operations. With `whole_sessions`, it forgets all of their sessions' prompts,
/// since a prompt that ran nothing has no operation.
pub fn forget_picked(store: &Store, inventory: &Inventory, filter: Filter<'_>, whole_sessions: bool) {
    let Some(filter) = filter else { return forget(store, |_| true) };
    let picked =
        || inventory.entries.iter().filter_map(|entry| entry.operation.as_ref()).filter(|it| filter(it));
    let turns: FxHashSet<_> = picked().filter_map(|operation| operation.begin.turn.as_ref()).collect();
    let sessions: FxHashSet<_> = picked().filter_map(|operation| operation.begin.session.as_ref()).collect();
    forget(store, |turn| turns.contains(&turn.id) || (whole_sessions && sessions.contains(&turn.session)));
}

/// Deletes the prompt and the checkpoint of each expiring turn. The turn's record stays, as it gives the turn's order.
fn forget(store: &Store, is_expiring: impl Fn(&Turn) -> bool) {
    for turn in store.turns().ids().iter().filter_map(|id| store.turns().get(id)).filter(is_expiring) {
        store.checkpoints().drop_of_prompt(&turn.id).or_log("drop the checkpoint of a prompt");
        if turn.prompt.is_some() {
            store.turns().write(&Turn { prompt: None, ..turn }).or_log("forget a prompt");
        }
    }
}
