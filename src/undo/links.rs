//! Plans the undo of hard-linked files. All links to an inode share its content and times, and a journal may know only
//! some of those links.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::goal::{Goal, Wanted};
use super::later::files_in;
use super::pass::PlanningPass;
use super::view::View;
use crate::disk::meta::Patch;
use crate::disk::{Inode, git};
use crate::store::tracks::Track;
use crate::store::{Content, Kind, Trashed, Version};

/// Makes the goal restore its file as a copy, and reports that. Use this when the file's other hard links hold
/// somebody's later edit, which restoring the old content through the shared inode would overwrite.
pub fn restore_as_copy(pass: &mut PlanningPass<'_>, goal: &mut Goal) {
    if let Wanted::Saved(old) = &mut goal.want
        && old.has_other_names()
    {
        (old.stat.links, goal.shared_inode) = (1, None);
        pass.plan.report.unlinked.push(goal.destination.clone());
    }
}

/// If a rollback trashed one link of a file that still has other links, makes the goal restore that link to the file as
/// it is now, and returns true. A later change to such a file is no damage, since the link only shares what it holds.
pub fn relink_for_redo(pass: &PlanningPass<'_>, track: &Track, goal: &mut Goal) -> bool {
    let (Wanted::Saved(old), Some(now)) = (&goal.want, goal.in_trash.as_deref()) else { return false };
    let is_shared = old.has_other_names() && now.links > 1 && now.is_same_inode(&old.stat);
    let is_redo = pass.operations_of(track).all(|operation| operation.begin.kind == Kind::Rollback);
    let Some(place) = old.trashed().filter(|_| is_shared && is_redo) else { return false };
    let link = Version::new(*now, Content::Trashed(Trashed::new(place.to_owned(), now.mtime)), None);
    (goal.want, goal.patch) = (Wanted::Saved(link), Patch::default());
    true
}

/// Adds a goal for each hard-linked file that was changed and then deleted, since its inode may still have a link that
/// no journal knows. The goal undoes the change through the link that the trash holds, and the deleted paths are then
/// linked to that inode again.
pub fn add_trashed_inodes(view: &mut View, goals: &mut Vec<Goal>) {
    let (mut added, mut inodes) = (Vec::new(), FxHashSet::default());
    // One goal for each inode is enough. If any link was written through, that link's goal has the old content, so
    // those goals come first.
    let has_stored_content = |goal: &&Goal| goal.wanted_stored_version().is_some();
    let (written, others): (Vec<_>, Vec<_>) =
        goals.iter().filter(|goal| goal.shared_inode.is_some()).partition(has_stored_content);
    for goal in written.into_iter().chain(others) {
        let Wanted::Saved(old) = &goal.want else { continue };
        let Some(place) = goal
            .extra
            .as_ref()
            .and_then(|extra| Some(extra.trashed_inode.as_ref()?.place.as_path()))
            .or(old.trashed())
            .filter(|_| old.has_other_names())
        else {
            continue;
        };
        let Some(kept) = view.find(place) else { continue };
        let (now, was_written) = (view.stat(kept), old.trashed() != Some(place));
        let has_new_mtime =
            matches!(&old.content, Content::Trashed(trashed) if trashed.mtime != old.stat.mtime);
        let has_changed = was_written || has_new_mtime || now.mode != old.stat.mode;
        if now.inode() == old.stat.inode() && has_changed && inodes.insert(now.inode()) {
            added.push(Goal {
                want: if was_written { Wanted::Saved(old.clone()) } else { Wanted::Found },
                patch: old.metadata(),
                shared_inode: Some(now.inode()),
                is_quiet: true,
                ..Goal::new(place.to_owned(), Some(kept))
            });
        }
    }
    goals.append(&mut added);
}

/// Searches the workspace for a surviving link to each hard-linked file that a snapshot saved as a copy, and adds a
/// goal for that link. The deleted paths are then restored as links to it, and not as copies.
pub fn add_other_names(pass: &mut PlanningPass<'_>, goals: &mut Vec<Goal>) {
    let mut wanted: FxHashMap<Inode, Version> = FxHashMap::default();
    let has_inode_on_disk = |goal: &&Goal| {
        goal.found.is_some_and(|found| {
            matches!(goal.want, Wanted::Found) || Some(pass.view.stat(found).inode()) == goal.shared_inode
        })
    };
    for goal in goals.iter().filter(|goal| !has_inode_on_disk(goal)) {
        if let Some(old) = goal.wanted_stored_version()
            && old.has_other_names()
        {
            wanted.insert(old.stat.inode(), old.clone());
        }
    }
    for inode in goals.iter().filter(has_inode_on_disk).filter_map(|goal| goal.shared_inode) {
        wanted.remove(&inode);
    }
    if wanted.is_empty() {
        return;
    }
    let changing: FxHashSet<_> = goals.iter().filter_map(|goal| goal.found).collect();
    for (path, stat) in files_in(&pass.places.workspace) {
        let is_unchanged_link = |old: &Version| stat.is_same_inode(&old.stat) && stat.looks_like(&old.stat);
        if wanted.get(&stat.inode()).is_some_and(is_unchanged_link)
            && let Some(found) = pass.view.find(&path).filter(|found| !changing.contains(found))
        {
            let goal = Goal::new(pass.moves.old_paths.follow(&path), Some(found));
            goals.push(Goal { shared_inode: Some(stat.inode()), ..goal });
            wanted.remove(&stat.inode());
        }
    }
    note_lost_links(pass, goals, &wanted);
}

/// Warns of each inode in `copies` that had more hard links than the undo restores, as when one link lies outside the
/// workspace. The restored file no longer shares its content with those links.
fn note_lost_links(pass: &mut PlanningPass<'_>, goals: &[Goal], copies: &FxHashMap<Inode, Version>) {
    let mut names: FxHashMap<Inode, Vec<&PathBuf>> = FxHashMap::default();
    for goal in goals {
        if let Some(inode) = goal.shared_inode.filter(|inode| copies.contains_key(inode)) {
            names.entry(inode).or_default().push(&goal.destination);
        }
    }
    let missing_links =
        names.into_iter().filter(|(inode, names)| names.len() < copies[inode].stat.links as usize);
    let is_work = |path: &&PathBuf| !pass.is_built_file(path) && !git::is_object(path);
    let paths: Vec<PathBuf> = missing_links.flat_map(|(_, names)| names).filter(is_work).cloned().collect();
    pass.plan.report.unlinked.extend(paths);
}
