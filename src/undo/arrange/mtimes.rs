//! Decides which restored files get the present time as their mtime, instead of their old one.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use crate::disk::git;
use crate::disk::places::in_trash;
use crate::undo::conflict::ConflictKind;
use crate::undo::goal::{Goal, Wanted};
use crate::undo::pass::PlanningPass;

/// Sets `needs_new_mtime` on each goal that replaces a file with different content. make, cargo and reloaders compare
/// mtimes, so with its old mtime the restored file would not be rebuilt.
pub fn choose_new_mtimes(pass: &mut PlanningPass<'_>, goals: &mut [Goal]) {
    let mut restored_links = FxHashSet::default();
    for goal in goals.iter_mut() {
        let Some(occupant) =
            pass.view.find(&goal.destination).filter(|occupant| !pass.view.stat(*occupant).is_dir())
        else {
            restored_links.extend(goal.shared_inode);
            continue;
        };
        if matches!(goal.want, Wanted::Nothing)
            || (matches!(goal.want, Wanted::Found) && goal.found == Some(occupant))
        {
            continue;
        }
        let wanted = goal.seen(&pass.view).map(|seen| seen.version);
        let now = Goal::new(PathBuf::new(), Some(occupant)).seen(&pass.view);
        // git compares its index's mtime with those in the work tree, so git's own files keep their times.
        let is_git_file = git::name_in_git_folder(&goal.destination).is_some()
            || pass.repository_of(&goal.destination).is_some();
        goal.needs_new_mtime = !is_git_file
            && pass.comparer().difference(&goal.destination, now.as_ref(), wanted.as_ref())
                == Some(ConflictKind::Edited);
    }
    // Hard links share one mtime. So a file keeps its old time if it lies in the store or a trash, or if another link
    // to it was only deleted and must come back unchanged.
    for goal in goals {
        let is_saved = goal.destination.starts_with(pass.store.root()) || in_trash(&goal.destination);
        goal.needs_new_mtime &=
            !is_saved && !goal.shared_inode.is_some_and(|inode| restored_links.contains(&inode));
    }
}
