//! Corrects a rollback's journal, which was written in advance, to what its steps really did.

use crate::disk::{self, git};
use crate::store::{Content, Fields, PathChange, Version};

/// Updates the recorded size and mtime of a hard-linked file that the change moved to the trash. An earlier step may
/// have written to the file through another link.
pub fn observe_trashed(change: &mut PathChange) {
    if let Some(Fields { stat, content: Content::Trashed(trashed), .. }) = change.before.as_deref_mut()
        && let Ok(Some(found)) = disk::lstat(&trashed.place)
        && (found.size, found.mtime) != (stat.size, trashed.mtime)
    {
        (stat.size, stat.mtime, trashed.mtime) = (found.size, found.mtime, found.mtime);
    }
}

/// Updates the change with what is on the disk now. Returns false if the change was not made, which is possible only if
/// some step failed.
pub fn observe(change: &mut PathChange, all_succeeded: bool, is_resumed: bool) -> bool {
    let is_in_trash = |old: &Version| old.trashed().is_some_and(|place| place.symlink_metadata().is_ok());
    let (old, found) = (change.before.as_ref(), disk::lstat(&change.path).ok().flatten());
    let Some(new) = &mut change.after else { return all_succeeded || old.is_some_and(is_in_trash) };
    let is_untouched = |now: &disk::Stat| old.is_some_and(|old| old.stat == *now);
    let is_as_planned = |now: &disk::Stat| {
        now.file_type() == new.stat.file_type()
            && (!now.is_file() || now.size == new.stat.size || now.links > 1)
    };
    match found.filter(|now| is_as_planned(now) && (all_succeeded || !is_untouched(now))) {
        // Somebody may have edited the file while the rollback was interrupted. So its ctime is not recorded, and a
        // later comparison has to read the content.
        Some(now) => {
            new.stat = disk::Stat { ctime: if is_resumed && now.is_file() { 0 } else { now.ctime }, ..now }
        }
        None if all_succeeded => {}
        None => {
            (change.after, change.rewritten, change.kind) =
                (None, false, Some(disk::change::ChangeKind::Delete));
            change.path = change.from.take().unwrap_or_else(|| change.path.clone());
            return old.is_some_and(is_in_trash);
        }
    }
    if old.is_none()
        && let Some(hidden) = git::packed_value(&change.path)
    {
        change.extra_mut().hidden_ref = Some(hidden);
    }
    true
}
