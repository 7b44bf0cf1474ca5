//! Deletes the text of prompts. People paste secrets into prompts, so the text expires when saved files do.

use std::time::Duration;

use rustc_hash::FxHashSet;

use super::inventory::Inventory;
use super::{Filter, is_older};
use crate::error::OrLog;
use crate::store::{Store, Turn};

/// Deletes the text and the checkpoint of each prompt that is older than `max_age`.
pub fn forget_old(store: &Store, max_age: Duration) {
    forget(store, |turn| is_older(turn.at, max_age));
}

/// Deletes the prompts of the operations that `filter` selects. With `whole_sessions`, deletes all prompts of their
/// sessions, including prompts that ran no command and so have no operation.
pub fn forget_selected(store: &Store, inventory: &Inventory, filter: Filter<'_>, whole_sessions: bool) {
    let Some(filter) = filter else { return forget(store, |_| true) };
    let selected =
        || inventory.records.iter().filter_map(|entry| entry.operation.as_ref()).filter(|it| filter(it));
    let turns: FxHashSet<_> = selected().filter_map(|operation| operation.begin.turn.as_ref()).collect();
    let sessions: FxHashSet<_> =
        selected().filter_map(|operation| operation.begin.session.as_ref()).collect();
    forget(store, |turn| turns.contains(&turn.id) || (whole_sessions && sessions.contains(&turn.session)));
}

/// Deletes the prompt's text and the checkpoint of each expiring turn. The rest of the turn's record is kept, because
/// it gives the order of turns.
fn forget(store: &Store, is_expiring: impl Fn(&Turn) -> bool) {
    for turn in store.turns().ids().iter().filter_map(|id| store.turns().get(id)).filter(is_expiring) {
        store.checkpoints().drop_of_prompt(&turn.id).or_log("drop the checkpoint of a prompt");
        if turn.prompt.is_some() {
            store.turns().write(&Turn { prompt: None, ..turn }).or_log("forget a prompt");
        }
    }
}
