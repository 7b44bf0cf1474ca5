//! Finds the files that were deleted or overwritten with no intact copy in the store, so that their operation can
//! report the loss.

use crate::disk::places::Places;
use crate::store::{Content, PathChange, Store, Unsaved};
use crate::text::words::count;

/// How many lost files get a message of their own.
const MOST_GAPS_NAMED: usize = 5;
/// How many saved copies [`damage_in`] reads.
const MOST_SPOT_CHECKED: usize = 64;
/// The largest file that [`damage_in`] reads.
const LARGEST_SPOT_CHECKED: u64 = 256 << 10;

/// Marks the change's old version as not saved if the content store lacks it. That happens if the version comes from
/// syscall capture, which hashes every file that a command wrote but stores only some of them.
pub fn mark_if_unsaved(store: &Store, mut change: PathChange) -> PathChange {
    if let Some(old) =
        change.before.as_mut().filter(|old| old.hash().is_some_and(|hash| !store.content().contains(hash)))
    {
        old.content = Content::NotSaved(Unsaved::TooMuch);
    }
    change
}

/// Returns messages about the files that `changes` deleted or overwrote with no intact copy. Unsaved build output
/// counts only if it was deleted, and not if it was rebuilt.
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
    losses.extend((more > 0).then(|| format!("{} could not be saved", count(more as u64, "more file"))));
    losses.extend(damage_in(store, places, changes));
    losses
}

/// Reads some of the saved copies of the files that `changes` destroyed, and returns a message if one is damaged.
/// Finding damage early makes the next snapshot store all files again, before more is lost.
fn damage_in(store: &Store, places: &Places, changes: &[PathChange]) -> Option<String> {
    let small = |change: &&PathChange| {
        change.destroyed().is_some_and(|old| old.hash().is_some() && old.stat.size <= LARGEST_SPOT_CHECKED)
    };
    let is_damaged = |change: &&PathChange| change.destroyed().is_some_and(|old| old.fault(store).is_some());
    let damaged = changes.iter().filter(small).take(MOST_SPOT_CHECKED).find(is_damaged)?;
    store.content().note_damage();
    Some(format!("the saved copy of {} is damaged", places.show(damaged.path_before())))
}
