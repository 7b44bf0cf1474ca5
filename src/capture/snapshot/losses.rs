//! Finds the files that were destroyed without a sound copy in the store, so that the operation can say so.

use crate::disk::places::Places;
use crate::store::{Content, PathChange, Store, Unsaved};

const MOST_GAPS_NAMED: usize = 5;
const MOST_SPOT_CHECKED: usize = 64;
const LARGEST_SPOT_CHECKED: u64 = 256 << 10;

/// Marks the change's old version as not saved if the content store lacks it. The version may come from a supervisor,
/// which knows the hash of every file that it saw written, but does not keep all of them.
pub fn as_stored(store: &Store, mut change: PathChange) -> PathChange {
    if let Some(old) =
        change.before.as_mut().filter(|old| old.hash().is_some_and(|hash| !store.content().contains(hash)))
    {
        old.content = Content::NotSaved(Unsaved::TooMuch);
    }
    change
}

/// Returns a message for each file that these changes destroyed with no sound copy. Rebuilt build output is no loss.
pub fn losses_in(store: &Store, places: &Places, changes: &[PathChange]) -> Vec<String> {
    let loss = |change: &PathChange| {
        let why = change
            .destroyed()?
            .unsaved()
            .filter(|why| *why != Unsaved::BuildOutput || change.after.is_none())?;
        let verb = if change.after.is_none() { "deleted" } else { "changed" };
        Some(format!(
            "{} was {verb}, and was not saved: it {}",
            places.show(change.path_before()),
            why.in_words()
        ))
    };
    let mut losses: Vec<String> = changes.iter().filter_map(loss).collect();
    let more = losses.drain(MOST_GAPS_NAMED.min(losses.len())..).count();
    losses.extend((more > 0).then(|| format!("{more} more files were not saved")));
    losses.extend(damage_in(store, places, changes));
    losses
}

/// Spot-checks the copies of what these changes destroyed, so that damage is found before more is lost to it.
/// An undo checks every copy.
fn damage_in(store: &Store, places: &Places, changes: &[PathChange]) -> Option<String> {
    let small = |change: &&PathChange| {
        change.destroyed().is_some_and(|old| old.hash().is_some() && old.stat.size <= LARGEST_SPOT_CHECKED)
    };
    let is_damaged = |change: &&PathChange| change.destroyed().is_some_and(|old| old.fault(store).is_some());
    let damaged = changes.iter().filter(small).take(MOST_SPOT_CHECKED).find(is_damaged)?;
    store.content().note_damage();
    Some(format!("the saved copy of {} is damaged", places.show(damaged.path_before())))
}
