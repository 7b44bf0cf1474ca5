//! Works out what each file should become.
//!
//! It starts from the file as it is, and takes back the runs of its track from the newest to the oldest. Where the
//! file is not as a run left it, somebody has changed it since, and that change is merged or is a conflict.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::ConflictKind;
use super::goal::{Goal, IfChanged, Item, Seen, Wanted};
use super::links::{self, WrittenLinks};
use super::merge::{self, LARGEST_TEXT};
use super::pass::Pass;
use super::request::Hunk;
use super::trees;
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::disk::{self, Stat, git, value};
use crate::store::tracks::Run;
use crate::store::{Content, Fault, Unsaved, Version};

/// What is wrong with each piece of stored content that has been checked.
pub type Faults = FxHashMap<Hash, Option<Fault>>;

/// What one item's goal needs to know of the other items.
struct Known<'a> {
    /// The paths that files come back to. It is filled only if a deleted folder meets a newer one.
    homes: FxHashSet<PathBuf>,
    /// The files of which some hunks have been undone already.
    rewritten_in_part: FxHashSet<PathBuf>,
    written_links: WrittenLinks,
    faults: &'a Faults,
}

/// Returns a goal for each item that is to change, and for each file of which the user has chosen hunks.
pub fn goals_of(pass: &mut Pass<'_>, mut items: Vec<Item>, faults: &Faults) -> Vec<Goal> {
    links::defer_to_latest(&pass.view, &mut items);
    let is_any_folder_shared = items.iter().any(|item| shares_its_folder(pass, item));
    let returning = items.iter().filter(|item| is_any_folder_shared && item.track.before().is_some());
    let known = Known {
        homes: returning.map(|item| item.home.clone()).collect(),
        rewritten_in_part: pass.later.rewritten_in_part(),
        written_links: WrittenLinks::of(&items),
        faults,
    };
    let mut goals: Vec<Goal> = items.into_iter().filter_map(|item| goal_of(pass, &item, &known)).collect();
    links::agree_on_oldest_version(&mut goals);
    links::add_kept_inodes(&mut pass.view, &mut goals);
    links::add_other_names(pass, &mut goals);
    goals.extend(pass.request.hunks.iter().filter_map(|hunk| goal_of_hunk(pass, hunk)));
    goals
}

/// Returns the item's goal, or `None` if the file is to stay as it is. After noting a conflict, it goes on to plan what
/// `--force` would do.
fn goal_of(pass: &mut Pass<'_>, item: &Item, known: &Known<'_>) -> Option<Goal> {
    let track = &item.track;
    pass.set_current(track);
    // The rest of a file's hunks can only be undone by merging.
    let may_merge = pass.request.merge || known.rewritten_in_part.contains(&track.path);
    let path = item.found.and_then(|found| pass.view.real(found)).unwrap_or(&track.path).to_owned();
    let mut goal = Goal {
        is_moved: item.is_moved,
        is_quiet: !track.is_reported,
        goes_whole: item.if_changed == IfChanged::Prevail || track.after().is_some_and(Version::is_tree),
        extra: track.extra.clone(),
        shared_inode: track.before().filter(|old| old.has_other_names()).map(|old| old.stat.inode()),
        kept_its_inode: track
            .before()
            .zip(track.after())
            .is_some_and(|(old, new)| old.stat.inode() == new.stat.inode()),
        operation: pass.current,
        ..Goal::new(item.home.clone(), item.found)
    };
    if was_moved_back(pass, item) || is_unsaved_build_output(pass, item) {
        return None;
    }
    if shares_its_folder(pass, item) {
        check_sharing(pass, item, &path, &known.homes);
        goal.patch = Patch { mtime: None, ..track.before()?.metadata() };
        goal.forget_place_in_trash();
        return Some(goal);
    }

    let conflicts = pass.plan.conflicts.len();
    let mut is_as_left = true;
    for run in track.runs.iter().rev() {
        let Some(why) = pass.comparer().difference_from_run(&path, &goal, run) else {
            goal.take_back(run);
            continue;
        };
        is_as_left = false;
        let only_moves = !run.rewritten && run.before.is_some() && run.after.is_some() && item.is_moved;
        match item.if_changed {
            _ if !only_moves
                && (item.if_changed != IfChanged::Prevail || !track.is_dir())
                && pass.comparer().is_like(&path, &goal, run.before.as_ref()) =>
            {
                continue;
            }
            IfChanged::Yield => return None,
            IfChanged::Prevail => {}
            IfChanged::Conflict => match merge_run(pass, &path, &mut goal, run, why, may_merge) {
                Ok(()) => continue,
                Err(why) => pass.conflict(&path, why),
            },
        }
        goal.take_back(run);
    }
    if let Some(found) = item
        .found
        .filter(|_| track.after().is_some_and(Version::is_tree) && !matches!(goal.want, Wanted::Found))
    {
        trees::check_arrived(pass, track, found);
    }
    if !is_as_left || pass.plan.conflicts.len() > conflicts {
        goal.forget_place_in_trash();
    }
    can_come_back(pass, item, &mut goal, known).then_some(goal)
}

/// Takes the run's changes out of a file that has been changed since, and keeps the rest.
fn merge_run(
    pass: &mut Pass<'_>,
    path: &Path,
    goal: &mut Goal,
    run: &Run,
    why: ConflictKind,
    may_merge: bool,
) -> Result<(), ConflictKind> {
    let (Some(before), Some(after), Some(now)) =
        (&run.before, &run.after, goal.seen(&pass.view).map(|seen| seen.version))
    else {
        return Err(why);
    };
    let are_same_type = [before, after].iter().all(|it| it.stat.file_type() == now.stat.file_type());
    if !may_merge
        || !are_same_type
        || pass.build_folder(path, false).is_some()
        || git::name_in_git_folder(path).is_some()
    {
        return Err(why);
    }
    let [old_mode, left_mode, mode] = [before, after, &now].map(|version| version.stat.mode);
    if old_mode != left_mode && mode != left_mode && mode != old_mode {
        return Err(ConflictKind::Metadata);
    }
    if run.rewritten && !now.stat.is_dir() {
        let found = goal.found.filter(|found| pass.view.stat(*found).is_file()).ok_or(why)?;
        let text = match &goal.want {
            Wanted::Text(bytes) => Some(bytes.clone()),
            Wanted::Saved(version) => version.read(pass.store, LARGEST_TEXT),
            _ => pass.view.read(found, LARGEST_TEXT),
        };
        let ((text, left), old) = text
            .zip(pass.comparer().bytes_left(after, path))
            .zip(before.read(pass.store, LARGEST_TEXT))
            .ok_or(why)?;
        goal.want =
            Wanted::Text(if text == left { old } else { merge_texts(pass, path, &left, &text, &old)? });
    }
    let mtime = goal.patch.mtime;
    goal.take_back_metadata(before, after);
    // The file has been written since, and restoring its old mtime would hide that.
    goal.patch.mtime = if why == ConflictKind::Metadata && !run.rewritten { goal.patch.mtime } else { mtime };
    if why != ConflictKind::Metadata {
        pass.plan.report.merged.push(goal.home.clone());
    }
    Ok(())
}

fn merge_texts(
    pass: &mut Pass<'_>,
    path: &Path,
    left: &[u8],
    now: &[u8],
    wanted: &[u8],
) -> Result<Vec<u8>, ConflictKind> {
    if ![left, now, wanted].into_iter().all(merge::is_text) {
        return Err(ConflictKind::Edited);
    }
    match merge::merge(left, now, wanted) {
        Some(merged) => Ok(merged),
        None if pass.request.markers => {
            pass.plan.report.marked.push(path.to_owned());
            Ok(merge::with_markers(left, now, wanted))
        }
        None => Err(ConflictKind::Overlaps),
    }
}

/// Takes back the hunks that the user chose in a file.
fn goal_of_hunk(pass: &mut Pass<'_>, Hunk { path, written, wanted }: &Hunk) -> Option<Goal> {
    let found = pass.view.find(path);
    let now = found
        .ok_or(ConflictKind::Removed)
        .and_then(|found| pass.view.read(found, LARGEST_TEXT).ok_or(ConflictKind::Edited));
    let merged = now.and_then(|now| merge_texts(pass, path, written, &now, wanted));
    let merged = merged.inspect_err(|why| pass.conflict(path, *why)).ok()?;
    Some(Goal { want: Wanted::Text(merged), ..Goal::new(pass.moves.old_paths.follow(path), found) })
}

fn was_moved_back(pass: &mut Pass<'_>, item: &Item) -> bool {
    if !item.is_moved || item.found.is_some() {
        return false;
    }
    let found = pass.moves.new_place_of(&item.home).and_then(|place| pass.view.find(&place));
    let is_it = |old: &Version| {
        found.is_some_and(|found| !old.stat.is_dir() || pass.view.stat(found).is_same_inode(&old.stat))
    };
    item.track.before().is_some_and(is_it)
        && pass.comparer().is_like(&item.home, &Goal::new(PathBuf::new(), found), item.track.before())
}

/// Whether the item is a folder that changed while snapshots left it out, such as big build output. Such a change
/// cannot be undone, so the folder is reported. A folder that was also moved gives false, since it can be moved back.
fn is_unsaved_build_output(pass: &mut Pass<'_>, item: &Item) -> bool {
    let track = &item.track;
    let is_left_out = |version: &Version| {
        version.is_tree() && version.unsaved().is_some_and(|why| why != Unsaved::Unlisted)
    };
    let is_unsaved = track.is_lasting_folder()
        && track.is_rewritten()
        && (track.before().is_some_and(is_left_out)
            || track
                .after()
                .is_some_and(|new| is_left_out(new) && new.unsaved() != Some(Unsaved::BuildOutput)));
    let is_built =
        track.before().into_iter().chain(track.after()).any(|it| it.unsaved() == Some(Unsaved::BuildOutput));
    if is_unsaved {
        if is_built { &mut pass.plan.report.stale } else { &mut pass.plan.report.lost }
            .push(track.path.clone());
    }
    is_unsaved && !item.is_moved
}

/// Whether the item is a deleted folder, and a new folder has been made at its path.
fn shares_its_folder(pass: &Pass<'_>, item: &Item) -> bool {
    let is_plain_folder = |old: &Version| old.stat.is_dir() && !old.is_tree();
    item.track.after().is_none()
        && item.if_changed != IfChanged::Prevail
        && item.track.before().is_some_and(is_plain_folder)
        && item.found.is_some_and(|found| pass.view.stat(found).is_dir())
}

/// Notes a conflict if a deleted folder may not come back into the newer folder at `path`. If the newer folder has
/// files of its own, that takes `--merge` or `--skip-conflicts`.
fn check_sharing(pass: &mut Pass<'_>, item: &Item, path: &Path, homes: &FxHashSet<PathBuf>) {
    let is_resumed = pass.operations_of(&item.track).any(|operation| !operation.reversals.is_empty());
    if is_resumed || pass.repository_of(path).is_some() || item.if_changed != IfChanged::Conflict {
        return;
    }
    let is_foreign = |name: &std::ffi::OsString| {
        !homes.contains(&item.home.join(name))
            && !value::is_litter(name.as_ref())
            && pass.build_folder(&path.join(name), true).is_none()
    };
    let has_own_files = || item.found.is_some_and(|found| pass.view.names(found).iter().any(is_foreign));
    // Two builds must not be mixed.
    if pass.build_folder(path, true).is_some()
        || !(pass.request.merge || pass.request.skip_conflicts || !has_own_files())
    {
        pass.conflict(path, ConflictKind::Created);
    }
}

/// Whether the saved version that the goal wants is still there. If it is not, the loss is reported and the file at the
/// path stays, since nothing better can be put there.
fn can_come_back(pass: &mut Pass<'_>, item: &Item, goal: &mut Goal, known: &Known<'_>) -> bool {
    let Wanted::Saved(old) = &mut goal.want else { return true };
    if old.unsaved().is_some()
        && let Some(saved) = pass.later.saved_copy_of(old)
    {
        old.content = saved.content.clone();
    }
    let path = &item.track.origin;
    let has_expired = pass.operations_of(&item.track).next().is_some_and(|first| first.has_expired_at(path));
    let fault = match &old.content {
        Content::Trashed(trashed) => {
            let is_first_version = item.track.before().and_then(Version::trashed).map(Path::as_os_str)
                == Some(trashed.place.as_os_str());
            let seen = item.in_trash.as_deref().copied().filter(|_| is_first_version);
            let in_trash = seen.or_else(|| disk::lstat(&trashed.place).ok().flatten());
            goal.in_trash = in_trash.map(Box::new);
            // A write through another hard link may have been undone since, which leaves only a new mtime.
            let is_as_saved = |found: Stat| {
                let seen =
                    Seen { version: Version::unread(&trashed.place, found), real: Some(&trashed.place) };
                let as_trashed = old.with_stat(Stat { mtime: trashed.mtime, ..old.stat });
                let saved = pass
                    .later
                    .saved_copy_of(old)
                    .or_else(|| pass.later.saved_copy_of(&as_trashed))
                    .filter(|saved| saved.hash().is_some());
                saved.is_some_and(|saved| {
                    pass.comparer().difference(path, Some(&seen), Some(&saved)) != Some(ConflictKind::Edited)
                })
            };
            let is_written_back =
                || old.has_other_names() && known.written_links.has_other_name_of(&item.track);
            trashed
                .fault(&old.stat, in_trash)
                .filter(|_| !in_trash.is_some_and(|found| is_as_saved(found) || is_written_back()))
        }
        Content::Blob(hash) => known.faults.get(hash).copied().unwrap_or_else(|| old.fault(pass.store)),
        Content::NotSaved(_) => Some(Fault::Missing),
        // An expired folder is not restored, since it is of no use without the files that were in it.
        Content::None if has_expired && old.stat.is_dir() => Some(Fault::Missing),
        Content::None | Content::Target(_) => None,
    };
    match fault {
        None => return true,
        // git touches an object that it finds it has already, which also changes the mtime of a link in the trash.
        Some(Fault::Altered) if goal.in_trash.is_some() && item.if_changed == IfChanged::Yield => {
            return true;
        }
        Some(Fault::Altered) => pass.conflict(path, ConflictKind::SavedAltered),
        Some(Fault::Missing) if has_expired => pass.plan.report.expired.push(path.clone()),
        Some(Fault::Missing) if old.unsaved().is_some_and(|why| why != Unsaved::Unread) => {
            pass.plan.report.lost.push(path.clone())
        }
        Some(Fault::Missing) => pass.conflict(path, ConflictKind::SavedMissing),
    }
    // A file in the trash that has been written to is still better than none.
    goal.in_trash.as_ref().is_some_and(|found| found.file_type() == old.stat.file_type())
}
