//! Handles hard links. All names of a file share its content and times, and a journal may know only some of them.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::goal::{Goal, IfChanged, Item, Wanted};
use super::later::files_in;
use super::pass::Pass;
use super::view::View;
use crate::disk::git;
use crate::disk::meta::Patch;
use crate::store::tracks::Track;
use crate::store::{Content, Version};

/// The files with several names that the undone operations wrote to: for each inode, the names that were written.
pub struct WrittenLinks(FxHashMap<(u64, u64), Vec<PathBuf>>);

impl WrittenLinks {
    pub fn of(items: &[Item]) -> Self {
        let mut names: FxHashMap<_, Vec<PathBuf>> = FxHashMap::default();
        for Item { track, .. } in items.iter().filter(|item| item.track.is_rewritten()) {
            if let Some(old) = track.before().filter(|old| old.has_other_names() && old.hash().is_some()) {
                names.entry(old.stat.inode()).or_default().push(track.origin.clone());
            }
        }
        Self(names)
    }

    /// Whether the track's old file was written through another name, so that its content goes back with that name.
    pub fn has_other_name_of(&self, track: &Track) -> bool {
        let names = track.before().and_then(|old| self.0.get(&old.stat.inode()));
        names.is_some_and(|names| names.iter().any(|name| *name != track.origin))
    }
}

/// Checks only the most recently changed name of a hard-linked file for edits, since a write shows through all names.
pub fn defer_to_latest(view: &View, items: &mut [Item]) {
    let shared_inode = |item: &Item| {
        let found = view.stat(item.found?);
        let is_own = item.track.after().is_some_and(|left| left.stat.inode() == found.inode());
        (found.is_file() && found.links > 1 && is_own).then(|| found.inode())
    };
    let mut latest: FxHashMap<(u64, u64), u64> = FxHashMap::default();
    for item in items.iter().filter(|item| item.if_changed == IfChanged::Conflict) {
        if let Some(order) = shared_inode(item).map(|inode| latest.entry(inode).or_default()) {
            *order = item.track.order().1.max(*order);
        }
    }
    for item in items {
        if shared_inode(item).and_then(|inode| latest.get(&inode)) > Some(&item.track.order().1) {
            item.if_changed = IfChanged::Prevail;
        }
    }
}

/// Gives the names of one file the same goal. Operations may have written through each name in turn, and only the
/// version from before the first of those writes is what the file held.
pub fn agree_on_oldest_version(goals: &mut [Goal]) {
    let stored_version = |goal: &Goal| match &goal.want {
        Wanted::Saved(old) if old.hash().is_some() => Some((goal.shared_inode?, old.clone())),
        _ => None,
    };
    let mut oldest: FxHashMap<(u64, u64), (Version, Patch)> = FxHashMap::default();
    for (goal, (inode, old)) in goals.iter().filter_map(|goal| Some((goal, stored_version(goal)?))) {
        if oldest.get(&inode).is_none_or(|(known, _)| old.stat.ctime < known.stat.ctime) {
            oldest.insert(inode, (old, goal.patch.clone()));
        }
    }
    for goal in goals {
        if let Some((old, patch)) = stored_version(goal).and_then(|(inode, _)| oldest.get(&inode)) {
            (goal.want, goal.patch) = (Wanted::Saved(old.clone()), patch.clone());
        }
    }
}

/// Adds a goal for each hard-linked file that was changed and then deleted, since it may live on under a name that no
/// journal has. The change is undone through the file's link in the trash, and the deleted names are linked to that.
pub fn add_kept_inodes(view: &mut View, goals: &mut Vec<Goal>) {
    let (mut added, mut inodes) = (Vec::new(), FxHashSet::default());
    // One goal for each file is enough, but it must come from a name that was written, if there is one.
    let has_stored_content = |goal: &&Goal| matches!(&goal.want, Wanted::Saved(old) if old.hash().is_some());
    let (written, others): (Vec<_>, Vec<_>) =
        goals.iter().filter(|goal| goal.shared_inode.is_some()).partition(has_stored_content);
    for goal in written.into_iter().chain(others) {
        let Wanted::Saved(old) = &goal.want else { continue };
        let Some(place) = goal
            .extra
            .as_ref()
            .and_then(|extra| extra.kept_inode.as_deref())
            .or(old.trashed())
            .filter(|_| old.has_other_names())
        else {
            continue;
        };
        let Some(kept) = view.find(place) else { continue };
        let (now, was_written) = (view.stat(kept), old.trashed() != Some(place));
        let was_dated = matches!(&old.content, Content::Trashed(trashed) if trashed.mtime != old.stat.mtime);
        let has_changed = was_written || was_dated || now.mode != old.stat.mode;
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

/// Adds a goal for a surviving name of each hard-linked file that a snapshot saved. The saved names then come back as
/// links to that name, and not as copies.
pub fn add_other_names(pass: &mut Pass<'_>, goals: &mut Vec<Goal>) {
    let mut wanted: FxHashMap<(u64, u64), Version> = FxHashMap::default();
    let is_there = |goal: &&Goal| {
        goal.found.is_some_and(|found| {
            matches!(goal.want, Wanted::Found) || Some(pass.view.stat(found).inode()) == goal.shared_inode
        })
    };
    for goal in goals.iter().filter(|goal| !is_there(goal)) {
        if let Wanted::Saved(old) = &goal.want
            && old.has_other_names()
            && old.hash().is_some()
        {
            wanted.insert(old.stat.inode(), old.clone());
        }
    }
    for inode in goals.iter().filter(is_there).filter_map(|goal| goal.shared_inode) {
        wanted.remove(&inode);
    }
    if wanted.is_empty() {
        return;
    }
    let changing: FxHashSet<_> = goals.iter().filter_map(|goal| goal.found).collect();
    for (path, stat) in files_in(&pass.places.workspace) {
        let is_it = |old: &Version| stat.is_same_inode(&old.stat) && stat.looks_like(&old.stat);
        if wanted.get(&stat.inode()).is_some_and(is_it)
            && let Some(found) = pass.view.find(&path).filter(|found| !changing.contains(found))
        {
            let goal = Goal::new(pass.moves.old_paths.follow(&path), Some(found));
            goals.push(Goal { shared_inode: Some(stat.inode()), ..goal });
            wanted.remove(&stat.inode());
        }
    }
    note_lost_links(pass, goals, &wanted);
}

/// Warns of each file in `copies` that had more hard links than come back, such as one outside the snapshot.
fn note_lost_links(pass: &mut Pass<'_>, goals: &[Goal], copies: &FxHashMap<(u64, u64), Version>) {
    let mut names: FxHashMap<(u64, u64), Vec<&PathBuf>> = FxHashMap::default();
    for goal in goals {
        if let Some(inode) = goal.shared_inode.filter(|inode| copies.contains_key(inode)) {
            names.entry(inode).or_default().push(&goal.home);
        }
    }
    let cut_off = names.into_iter().filter(|(inode, names)| names.len() < copies[inode].stat.links as usize);
    let is_work = |path: &&PathBuf| pass.build_folder(path, false).is_none() && !git::is_object(path);
    let paths: Vec<PathBuf> = cut_off.flat_map(|(_, names)| names).filter(is_work).cloned().collect();
    pass.plan.report.unlinked.extend(paths);
}
