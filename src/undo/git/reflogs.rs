//! Reads what the undone operations did to reflogs, and decides whether an old reflog can come back.

use std::collections::BTreeSet;
use std::path::Path;

use super::layout::{FileKind, log_of};
use super::repository::{
    Force, Repository, bytes_after, bytes_before, git_conflict, undoes_rollback, will_have_objects,
};
use super::values::{RefValue, STASH, log_entries};
use crate::disk::git_index::MAX_GIT_FILE_BYTES;
use crate::undo::goal::LocatedTrack;
use crate::undo::pass::PlanningPass;

/// Leaves a rewritten reflog as it is if git has since pruned a commit that its old version names. For the stash's
/// reflog, this also records a conflict.
pub fn check_reflogs(pass: &mut PlanningPass<'_>, repository: &mut Repository) {
    for name in repository.changed(FileKind::Reflog) {
        let Some(located) = repository.track_before(&name) else { continue };
        let is_still_there = was_appended_to(located) || !located.track.is_rewritten();
        if is_still_there || repository.untouched.contains(&name) {
            continue;
        }
        let ids = |log: Option<Vec<u8>>| -> BTreeSet<String> {
            log_entries(&log.unwrap_or_default())
                .flatten()
                .filter_map(|value| value.id().map(Into::into))
                .collect()
        };
        let old = ids(bytes_before(pass, located));
        let now = ids(pass.view.read_at(&repository.folder.join(&name), MAX_GIT_FILE_BYTES));
        if will_have_objects(pass, repository, &old.difference(&now).cloned().collect::<Vec<_>>()) {
            continue;
        }
        if name == log_of(Path::new(STASH)) {
            let description = "git has since pruned a stash that it dropped".into();
            git_conflict(pass, &repository.folder, Path::new(STASH), description, Force::CannotOverride);
        }
        repository.untouched.insert(name);
    }
}

/// Returns the old and new value in the first line that the operations added to a reflog.
pub fn first_logged(pass: &PlanningPass<'_>, repository: &Repository, log: &Path) -> Option<[RefValue; 2]> {
    let located = repository.track_after(log)?;
    // The first new line is known only if git created the reflog or appended to it. Any other reflog was rewritten, or
    // came with a branch that was renamed or restored.
    let is_fresh =
        located.track.before().is_none() && repository.track_before(log).is_none() && !undoes_rollback(pass);
    if !is_fresh && !was_appended_to(located) {
        return None;
    }
    let start = located.track.before().map_or(0, |old| old.stat.size as usize);
    log_entries(bytes_after(pass, located)?.get(start..)?).next()
}

/// Returns whether the reflog kept its path and inode and did not shrink, which is taken to mean an append.
fn was_appended_to(log: &LocatedTrack) -> bool {
    let sides = log.track.before().zip(log.track.after()).filter(|_| !log.is_moved);
    sides.is_some_and(|(old, new)| old.stat.inode() == new.stat.inode() && old.stat.size <= new.stat.size)
}
