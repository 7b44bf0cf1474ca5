//! Plans the undo of hard-linked files. All links to an inode share its content and times, and a journal may know only
//! some of those links.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::goal::{Goal, IfChanged, LocatedTrack, Wanted};
use super::later::files_in;
use super::pass::PlanningPass;
use super::view::{Inode, View};
use crate::disk::git;
use crate::disk::meta::Patch;
use crate::store::tracks::Track;
use crate::store::{Content, Version};

/// For each hard-linked inode that the operations being undone wrote to, the paths through which they wrote.
pub struct WrittenLinks(FxHashMap<Inode, Vec<PathBuf>>);

impl WrittenLinks {
    pub fn of(located_tracks: &[LocatedTrack]) -> Self {
        let mut names: FxHashMap<_, Vec<PathBuf>> = FxHashMap::default();
        for LocatedTrack { track, .. } in located_tracks.iter().filter(|located| located.track.is_rewritten())
        {
            if let Some(old) = track.before().filter(|old| old.has_other_names() && old.hash().is_some()) {
                names.entry(old.stat.inode()).or_default().push(track.origin.clone());
            }
        }
        Self(names)
    }

    /// Returns whether the track's original inode was written through another hard link. Undoing that write restores
    /// this file's content too.
    pub fn has_other_name_of(&self, track: &Track) -> bool {
        let names = track.before().and_then(|old| self.0.get(&old.stat.inode()));
        names.is_some_and(|names| names.iter().any(|name| *name != track.origin))
    }
}

/// Turns off the check for later edits on each hard link whose file was next changed by one of the undone operations,
/// through another link. A write shows through every link, so that change would otherwise look like somebody else's
/// edit. The other link's own check then covers all that came later.
pub fn defer_to_latest(view: &View, located_tracks: &mut [LocatedTrack]) {
    let inode_on_disk = |located: &LocatedTrack| {
        let found = view.stat(located.found?);
        let is_same_inode = located.track.after().is_some_and(|left| left.stat.inode() == found.inode());
        (found.is_file() && found.links > 1 && is_same_inode).then(|| found.inode())
    };
    // A link that was deleted is checked by its inode in the trash.
    let is_checked = |located: &LocatedTrack| {
        let trashed = located.track.extra.as_ref().and_then(|extra| extra.trashed_inode.as_ref());
        inode_on_disk(located).is_some() || trashed.is_some_and(|trashed| !trashed.is_edited())
    };
    // For each inode, the versions that the operations started from, each with the order at which its changes ended.
    let mut starts: FxHashMap<Inode, Vec<(Version, u64)>> = FxHashMap::default();
    for located in located_tracks.iter().filter(|it| it.if_changed == IfChanged::Conflict && is_checked(it)) {
        for old in located.track.runs.iter().flat_map(|run| &run.before).filter(|old| old.has_other_names()) {
            starts.entry(old.stat.inode()).or_default().push((old.clone(), located.track.order().1));
        }
    }
    // With several runs, somebody else edited the file between them, and that edit must still be checked.
    for located in located_tracks.iter_mut().filter(|located| located.track.runs.len() == 1) {
        let Some((inode, left)) = inode_on_disk(located).zip(located.track.after()) else { continue };
        // The other link's changes start from what this link's left, or began together with this link's.
        let fits = |start: &Version| {
            start.is_like(left) || located.track.before().is_some_and(|old| old.stat == start.stat)
        };
        let continues = |(start, end): &(Version, u64)| *end > located.track.order().1 && fits(start);
        if starts.get(&inode).is_some_and(|starts| starts.iter().any(continues)) {
            located.if_changed = IfChanged::UndoAnyway;
        }
    }
}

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

/// Gives the goals of all links to one inode the same version to restore. The operations may have written through each
/// link in turn, and only the version from before the first write is the original.
pub fn agree_on_oldest_version(goals: &mut [Goal]) {
    let mut oldest: FxHashMap<Inode, (Version, Patch)> = FxHashMap::default();
    for goal in goals.iter() {
        let (Some(inode), Some(old)) = (goal.shared_inode, goal.wanted_stored_version()) else { continue };
        if oldest.get(&inode).is_none_or(|(known, _)| old.stat.ctime < known.stat.ctime) {
            oldest.insert(inode, (old.clone(), goal.patch.clone()));
        }
    }
    for goal in goals.iter_mut().filter(|goal| goal.wanted_stored_version().is_some()) {
        if let Some((old, patch)) = goal.shared_inode.and_then(|inode| oldest.get(&inode)) {
            (goal.want, goal.patch) = (Wanted::Saved(old.clone()), patch.clone());
        }
    }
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
