//! Plans the third round of steps, which puts deleted, replaced and moved files back at their old paths.

use std::path::Path;

use super::{Arranger, content_from, source_path};
use crate::disk::change::ChangeKind;
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::disk::{Stat, Time, value};
use crate::store::{Content, Extra, PathChange, Trashed, Version};
use crate::undo::conflict::ConflictKind;
use crate::undo::filter::SkipReason;
use crate::undo::goal::{Goal, Wanted};
use crate::undo::merge::LARGEST_TEXT;
use crate::undo::step::{Action, UNORDERED};

/// Plans the step that puts the goal's file at its destination, if it is not there yet. `at` is the index of the
/// goal.
pub fn put_back(arranger: &mut Arranger<'_, '_>, at: usize, goal: &Goal) {
    let destination = &goal.destination;
    arranger.pass.current = goal.operation;

    let (old, source) = match &goal.want {
        Wanted::Nothing => return,
        Wanted::Found => {
            let Some((found, change)) =
                goal.found.zip(arranger.change_of.get(&at).copied()).filter(|_| goal.is_moved)
            else {
                return;
            };
            if let Some(place) = arranger.parked.remove(&at) {
                make_room(arranger, destination);
                arranger.pass.view.put(&place, None);
                arranger.pass.view.put(destination, Some(found));
                arranger.steps.add_step(change, destination, Action::MoveFrom(place));
            }
            let stat = arranger.pass.view.stat(found);
            // A new mtime would also show in the file's other hard links, and one of those may be a saved copy.
            if stat.is_file() && stat.links == 1 && goal.needs_new_mtime {
                arranger.set_metadata(
                    change,
                    destination,
                    &stat,
                    Patch { mtime: Some(Time::now()), ..Patch::default() },
                );
            }
            return;
        }
        Wanted::Saved(old) => (old.stat, old.content.clone()),
        Wanted::Text(bytes) => {
            arranger.steps.texts.push(bytes.clone());
            (Stat::of_new_file(bytes.len() as u64), Content::Blob(Hash::of_bytes(bytes)))
        }
    };
    if old.is_dir() && source == Content::None && arranger.kept_folders.contains(destination) {
        return reuse_kept_folder(arranger, goal);
    }
    make_room(arranger, destination);
    let needs_new_mtime =
        old.is_file() && goal.needs_new_mtime && goal.in_trash.as_ref().is_none_or(|saved| saved.links == 1);
    let (action, taken_from) = restore_action(arranger, goal, &old, &source, needs_new_mtime);
    let mut patch = if needs_new_mtime { goal.patch_for_writing() } else { goal.patch.clone() };
    let mut stat = Stat { size: old.size, ..patch.applied_to(old) };
    if let Some((taken, found)) = taken_from.as_ref().zip(goal.in_trash.as_deref().copied()) {
        patch.mtime = patch.mtime.or(needs_new_mtime.then(Time::now));
        patch = patch.without_unchanged(&taken.place, &found);
        stat = patch.applied_to(found);
    }
    let disk_path = source_path(&source).filter(|_| old.is_dir());
    let handle = arranger.pass.view.add(disk_path.map(Path::to_owned), stat);
    arranger.pass.view.put(destination, Some(handle));

    let after = Version::new(stat, content_from(&source, &old), patch.xattrs.clone());
    // Versions are reference-counted, so reusing the journal's version when it is equal saves memory.
    let after = match &goal.want {
        Wanted::Saved(old) if *old == after => old.clone(),
        _ => after,
    };
    let change = record_arrival(arranger, at, goal, after);

    arranger.steps.changes[change].extra =
        taken_from.map(|taken| Box::new(Extra { taken_from: Some(taken), ..Default::default() }));
    let is_link = matches!(action, Action::LinkTo(_));
    arranger.steps.add_step(change, destination, action);

    if old.links > 1 && !old.is_dir() {
        arranger.linked.entry(old.inode()).or_insert_with(|| destination.clone());
    }
    if !is_link {
        arranger.set_metadata(change, destination, &old, patch);
    }
}

/// Lets a new folder that could not be removed stand in for the deleted folder at its path, with that folder's mode and
/// owner.
fn reuse_kept_folder(arranger: &mut Arranger<'_, '_>, goal: &Goal) {
    let path = &goal.destination;
    arranger.kept_folders.retain(|kept| kept != path);
    let Some(stat) = arranger.pass.view.stat_at(path) else { return };
    let patch = Patch { mode: goal.patch.mode, owner: goal.patch.owner, ..Patch::default() };
    let patch = patch.without_unchanged(path, &stat);
    if !patch.is_empty() {
        let [before, after] =
            [stat, patch.applied_to(stat)].map(|stat| Some(Version::new(stat, Content::None, None)));
        let change = arranger
            .steps
            .add_change(PathChange::between(path.clone(), before, after, UNORDERED), goal.is_quiet);
        arranger.set_metadata(change, path, &stat, patch);
    }
}

/// Chooses the action that restores a saved version. If the action moves the file out of the trash, this also
/// returns its place there.
fn restore_action(
    arranger: &mut Arranger<'_, '_>,
    goal: &Goal,
    old: &Stat,
    source: &Content,
    needs_new_mtime: bool,
) -> (Action, Option<Trashed>) {
    let has_other_names = old.links > 1 && !old.is_dir();
    if let Some(other_link) = arranger.linked.get(&old.inode()).filter(|_| has_other_names) {
        return (Action::LinkTo(other_link.clone()), None);
    }
    if let (Content::Trashed(trashed), Some(found)) = (source, &goal.in_trash) {
        // A small file that replaces another is copied out of the trash, and not moved. The trash then still has
        // the original, which a redo needs if the copy is edited in the meantime.
        let replaces_a_file = old.is_file() && goal.found.is_some();
        let is_copied = (needs_new_mtime || replaces_a_file) && old.size <= LARGEST_TEXT && !has_other_names;
        // A later undo may restore the hard links that this partial undo leaves out, so the saved file must stay in the
        // trash.
        if has_other_names && !arranger.pass.filter.is_everything() {
            return (Action::LinkTo(trashed.place.clone()), None);
        }
        let is_shared_copy =
            old.is_file() && !has_other_names && found.links > 1 && found.inode() != old.inode();
        if !is_copied
            && !is_shared_copy
            && (!has_other_names || arranger.taken_from_trash.insert(trashed.place.clone()))
        {
            return (Action::TakeBack, Some(trashed.clone()));
        }
    }

    (Action::Create(source.clone()), None)
}

/// Records that the version `after` arrives at the goal's destination, and returns the index of the change. If a
/// file was removed for the same goal, the removal and the arrival become one change.
fn record_arrival(arranger: &mut Arranger<'_, '_>, at: usize, goal: &Goal, after: Version) -> usize {
    let removal = arranger
        .change_of
        .get(&at)
        .copied()
        .filter(|removal| !arranger.steps.changes[*removal].is_dir() && !after.stat.is_dir());
    let Some(removal) = removal else {
        return arranger.steps.add_change(
            PathChange::between(goal.destination.clone(), None, Some(after), UNORDERED),
            goal.is_quiet,
        );
    };
    let change = &mut arranger.steps.changes[removal];
    let from = Some(std::mem::replace(&mut change.path, goal.destination.clone()))
        .filter(|from| *from != goal.destination);
    let kind = change.kind.map(|_| if goal.is_moved { ChangeKind::Move } else { ChangeKind::Modify });
    (change.from, change.kind, change.after, change.rewritten) = (from, kind, Some(after), true);
    removal
}

/// Adds the steps that free `path` and give it a parent folder. A file that is already at `path` is usually a
/// conflict.
fn make_room(arranger: &mut Arranger<'_, '_>, path: &Path) {
    make_parent(arranger, path);
    let Some(obstacle) = arranger.pass.view.find(path) else { return };
    // A deleted ref `a/b` leaves the folder `a` behind, which is in the way of a ref called `a`.
    let is_leftover =
        arranger.pass.repository_of(path).is_some() && arranger.pass.view.stat(obstacle).is_dir();
    if !is_leftover && !value::is_litter(path) {
        arranger.pass.conflict(path, ConflictKind::Created);
    }
    if arranger.pass.filter.holds_skipped(path) && arranger.pass.request.force {
        arranger.pass.skip(path, SkipReason::Excluded, None);
    }
    arranger.remove(path, obstacle);
}

/// Adds the steps that create the missing folders above `path`. A missing folder is usually a conflict, since
/// somebody has moved or deleted it.
fn make_parent(arranger: &mut Arranger<'_, '_>, path: &Path) {
    let missing: Vec<&Path> =
        path.ancestors().skip(1).take_while(|up| !arranger.pass.view.has_folder(up)).collect();
    let Some(top) = missing.last() else { return };
    // A missing parent is no conflict inside a repository, since git removes its own empty folders.
    let is_conflict = !arranger.pass.filter.is_limited()
        && arranger.pass.repository_of(top).is_none()
        && !value::is_litter(top);
    if is_conflict || arranger.pass.view.find(top).is_some() {
        arranger.pass.conflict(top, ConflictKind::Removed);
    }
    for folder in missing.into_iter().rev() {
        if let Some(obstacle) = arranger.pass.view.find(folder) {
            arranger.remove(folder, obstacle);
        }
        let Some(stat) = folder.parent().and_then(|parent| arranger.pass.view.stat_at(parent)) else {
            continue;
        };
        let handle = arranger.pass.view.add(None, stat);
        arranger.pass.view.put(folder, Some(handle));
        let made = Version::new(stat, Content::None, None);
        let is_quiet = false;
        let change = arranger
            .steps
            .add_change(PathChange::between(folder.to_owned(), None, Some(made), UNORDERED), is_quiet);
        arranger.steps.add_step(change, folder, Action::Mkdir);
    }
}
