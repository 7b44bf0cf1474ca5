//! Reads what the undone operations did to reflogs, and decides whether an old reflog can come back.

use std::collections::BTreeSet;
use std::path::Path;

use super::layout::{Place, log_of};
use super::repository::{
    Force, Repository, bytes_after, bytes_before, git_conflict, undoes_guard, will_have,
};
use super::values::{STASH, Value, log_entries};
use crate::disk::git_index::LARGEST;
use crate::undo::goal::Item;
use crate::undo::pass::Pass;

/// An old reflog comes back only if git still has the commits in it.
pub fn sort_out_logs(pass: &mut Pass<'_>, repository: &mut Repository) {
    for name in repository.changed(Place::Log) {
        let Some(item) = repository.old(&name) else { continue };
        let is_still_there = was_appended_to(item) || !item.track.is_rewritten();
        if is_still_there || repository.untouched.contains(&name) {
            continue;
        }
        let ids = |log: Option<Vec<u8>>| -> BTreeSet<String> {
            log_entries(&log.unwrap_or_default())
                .flatten()
                .filter_map(|value| value.id().map(Into::into))
                .collect()
        };
        let old = ids(bytes_before(pass, item));
        let now = ids(pass.view.read_at(&repository.folder.join(&name), LARGEST));
        if will_have(pass, repository, &old.difference(&now).cloned().collect::<Vec<_>>()) {
            continue;
        }
        if name == log_of(Path::new(STASH)) {
            let account = "git has since pruned a stash that it dropped".into();
            git_conflict(pass, &repository.folder, Path::new(STASH), account, Force::Cannot);
        }
        repository.untouched.insert(name);
    }
}

/// Returns the old and new value in the first line that the operations added to a reflog.
pub fn first_logged(pass: &Pass<'_>, repository: &Repository, log: &Path) -> Option<[Value; 2]> {
    let item = repository.left(log)?;
    // Any other reflog was rewritten, or came with a branch that was renamed or brought back.
    let is_fresh = item.track.before().is_none() && repository.old(log).is_none() && !undoes_guard(pass);
    if !is_fresh && !was_appended_to(item) {
        return None;
    }
    let start = item.track.before().map_or(0, |old| old.stat.size as usize);
    log_entries(bytes_after(pass, item)?.get(start..)?).next()
}

fn was_appended_to(log: &Item) -> bool {
    let sides = log.track.before().zip(log.track.after()).filter(|_| !log.is_moved);
    sides.is_some_and(|(old, new)| old.stat.inode() == new.stat.inode() && old.stat.size <= new.stat.size)
}
