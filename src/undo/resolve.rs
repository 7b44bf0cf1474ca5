//! Works out what each file should become.
//!
//! A file's changes, called its track, are grouped into runs, with a new [`Run`] wherever somebody else edited the
//! file. This stage starts from the file as it is now, and takes back the runs from the newest to the oldest. If the
//! file is not as a run left it, somebody has changed it since, and that change is either merged or reported as a
//! conflict.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::ConflictKind;
use super::goal::{Goal, IfChanged, LocatedTrack, SeenFile, Wanted};
use super::links;
use super::merge::{self, LARGEST_TEXT};
use super::pass::PlanningPass;
use super::request::Hunk;
use super::trees;
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::disk::{self, Stat, git, value};
use crate::store::tracks::Run;
use crate::store::{Content, Fault, Trashed, TrashedInode, Unsaved, Version};

/// The result of verifying each piece of stored content, by its hash. `None` means that the content is sound.
pub type Faults = FxHashMap<Hash, Option<Fault>>;

/// The facts about the whole undo that are needed to work out the goal of one file.
struct Context<'a> {
    /// The paths that files are restored to. The set is filled only if some deleted folder has since been created
    /// again.
    destinations: FxHashSet<PathBuf>,
    /// The files in which an earlier rollback has undone some hunks.
    rewritten_in_part: FxHashSet<PathBuf>,
    faults: &'a Faults,
}

/// Returns a goal for each file that is to change, including the files in which the user has chosen hunks.
pub fn goals_of(
    pass: &mut PlanningPass<'_>,
    located_tracks: Vec<LocatedTrack>,
    faults: &Faults,
) -> Vec<Goal> {
    let is_any_folder_recreated = located_tracks.iter().any(|located| is_recreated_folder(pass, located));
    let returning =
        located_tracks.iter().filter(|located| is_any_folder_recreated && located.track.before().is_some());
    let context = Context {
        destinations: returning.map(|located| located.destination.clone()).collect(),
        rewritten_in_part: pass.later.rewritten_in_part(),
        faults,
    };
    let mut goals: Vec<Goal> =
        located_tracks.into_iter().filter_map(|located| goal_of(pass, &located, &context)).collect();
    links::add_trashed_inodes(&mut pass.view, &mut goals);
    links::add_other_names(pass, &mut goals);
    goals.extend(pass.request.hunks.iter().filter_map(|hunk| goal_of_hunk(pass, hunk)));
    goals
}

/// Returns the goal for one file, or `None` if the file is to stay as it is. After recording a conflict, it goes on to
/// plan what `--force` would do.
fn goal_of(pass: &mut PlanningPass<'_>, located: &LocatedTrack, context: &Context<'_>) -> Option<Goal> {
    let track = &located.track;
    pass.set_current(track);
    // Once some hunks of a file have been undone, the others can only be undone by merging.
    let may_merge = pass.request.merge || context.rewritten_in_part.contains(&track.path);
    let path = located.found.and_then(|found| pass.view.disk_path(found)).unwrap_or(&track.path).to_owned();
    let mut goal = Goal {
        is_moved: located.is_moved,
        is_quiet: !track.is_reported,
        removes_contents: located.if_changed == IfChanged::UndoAnyway
            || track.after().is_some_and(Version::is_tree),
        extra: track.extra.clone(),
        shared_inode: track.before().filter(|old| old.has_other_names()).map(|old| old.stat.inode()),
        kept_its_inode: track
            .before()
            .zip(track.after())
            .is_some_and(|(old, new)| old.stat.inode() == new.stat.inode()),
        operation: pass.current,
        ..Goal::new(located.destination.clone(), located.found)
    };
    if was_moved_back(pass, located) || is_unsaved_build_output(pass, located) {
        return None;
    }
    if is_recreated_folder(pass, located) {
        check_recreated_folder(pass, located, &path, &context.destinations);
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
        let only_moves = !run.rewritten && run.before.is_some() && run.after.is_some() && located.is_moved;
        match located.if_changed {
            // Somebody has already put the file back as it was before the run.
            _ if !only_moves
                && (located.if_changed != IfChanged::UndoAnyway || !track.is_dir())
                && pass.comparer().is_like(&path, &goal, run.before.as_ref()) =>
            {
                continue;
            }
            IfChanged::KeepFile => return None,
            IfChanged::UndoAnyway => {}
            IfChanged::Conflict => match merge_run(pass, &path, &mut goal, run, why, may_merge) {
                Ok(()) => continue,
                Err(why) => pass.conflict(&path, why),
            },
        }
        goal.take_back(run);
    }
    if let Some(found) = located
        .found
        .filter(|_| track.after().is_some_and(Version::is_tree) && !matches!(goal.want, Wanted::Found))
    {
        trees::check_arrived(pass, track, found);
    }
    if !is_as_left || pass.plan.conflicts.len() > conflicts {
        goal.forget_place_in_trash();
    }
    if goal.wanted_stored_version().is_some()
        && goal
            .extra
            .as_ref()
            .and_then(|extra| extra.trashed_inode.as_ref())
            .is_some_and(TrashedInode::is_edited)
    {
        links::restore_as_copy(pass, &mut goal);
    }
    check_restorable(pass, located, &mut goal, context).then_some(goal)
}

/// Updates the goal to undo the changes in `run` while keeping a later change, whose kind is `why`. Returns the
/// conflict to report if the two cannot be merged.
fn merge_run(
    pass: &mut PlanningPass<'_>,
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
    if !may_merge || !are_same_type || pass.is_built_file(path) || git::name_in_git_folder(path).is_some() {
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
    // If the file has been written since, restoring its old mtime would hide that.
    if why != ConflictKind::Metadata || run.rewritten {
        goal.patch.mtime = mtime;
    }
    if why != ConflictKind::Metadata {
        pass.plan.report.merged.push(goal.destination.clone());
    }
    Ok(())
}

/// Merges into the present text `now` the change from `left`, which the operations wrote, to `wanted`. Overlapping
/// lines are a conflict, unless `--markers` was given.
fn merge_texts(
    pass: &mut PlanningPass<'_>,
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

/// Returns the goal that takes back the hunks that the user chose in one file, or `None` after recording a conflict.
fn goal_of_hunk(pass: &mut PlanningPass<'_>, Hunk { path, written, wanted }: &Hunk) -> Option<Goal> {
    let found = pass.view.find(path);
    let now = found
        .ok_or(ConflictKind::Removed)
        .and_then(|found| pass.view.read(found, LARGEST_TEXT).ok_or(ConflictKind::Edited));
    let merged = now.and_then(|now| merge_texts(pass, path, written, &now, wanted));
    let merged = merged.inspect_err(|why| pass.conflict(path, *why)).ok()?;
    Some(Goal { want: Wanted::Text(merged), ..Goal::new(pass.moves.old_paths.follow(path), found) })
}

/// Returns whether somebody has already moved a moved file back to its old path.
fn was_moved_back(pass: &mut PlanningPass<'_>, located: &LocatedTrack) -> bool {
    if !located.is_moved || located.found.is_some() {
        return false;
    }
    let found = pass.moves.new_place_of(&located.destination).and_then(|place| pass.view.find(&place));
    let may_be_same_file = |old: &Version| {
        found.is_some_and(|found| !old.stat.is_dir() || pass.view.stat(found).is_same_inode(&old.stat))
    };
    located.track.before().is_some_and(may_be_same_file)
        && pass.comparer().is_like(
            &located.destination,
            &Goal::new(PathBuf::new(), found),
            located.track.before(),
        )
}

/// Returns whether the track is a folder that changed while snapshots did not save its contents, such as large build
/// output. That change cannot be undone, so this adds the folder to the report. If the folder was also moved, the
/// result is false, since the move can be undone.
fn is_unsaved_build_output(pass: &mut PlanningPass<'_>, located: &LocatedTrack) -> bool {
    let track = &located.track;
    let is_left_out = |version: &Version| {
        version.is_tree() && version.unsaved().is_some_and(|why| why != Unsaved::Unlisted)
    };
    let is_unsaved = track.is_folder_before_and_after()
        && track.is_rewritten()
        && (track.before().is_some_and(is_left_out)
            || track
                .after()
                .is_some_and(|new| is_left_out(new) && new.unsaved() != Some(Unsaved::BuildOutput)));
    let is_built =
        track.before().into_iter().chain(track.after()).any(|it| it.unsaved() == Some(Unsaved::BuildOutput));
    if is_unsaved {
        let report = &mut pass.plan.report;
        let paths = if is_built { &mut report.stale } else { &mut report.lost };
        paths.push(track.path.clone());
    }
    is_unsaved && !located.is_moved
}

/// Returns whether the track is a deleted folder, and a new folder has since been created at its path.
fn is_recreated_folder(pass: &PlanningPass<'_>, located: &LocatedTrack) -> bool {
    let is_plain_folder = |old: &Version| old.stat.is_dir() && !old.is_tree();
    located.track.after().is_none()
        && located.if_changed != IfChanged::UndoAnyway
        && located.track.before().is_some_and(is_plain_folder)
        && located.found.is_some_and(|found| pass.view.stat(found).is_dir())
}

/// Records a conflict if a deleted folder's contents may not be restored into the newer folder at `path`. If the newer
/// folder has files of its own, restoring into it needs `--merge` or `--skip-conflicts`.
fn check_recreated_folder(
    pass: &mut PlanningPass<'_>,
    located: &LocatedTrack,
    path: &Path,
    destinations: &FxHashSet<PathBuf>,
) {
    let is_resumed = pass.operations_of(&located.track).any(|operation| !operation.reversals.is_empty());
    if is_resumed || pass.repository_of(path).is_some() || located.if_changed != IfChanged::Conflict {
        return;
    }
    let is_foreign = |name: &std::ffi::OsString| {
        !destinations.contains(&located.destination.join(name))
            && !value::is_litter(name.as_ref())
            && !pass.is_built_folder(&path.join(name))
    };
    let has_own_files = || located.found.is_some_and(|found| pass.view.names(found).iter().any(is_foreign));
    // A build folder is always a conflict, since the output of two builds must not be mixed.
    if pass.is_built_folder(path) || (!pass.request.merge && !pass.request.skip_conflicts && has_own_files())
    {
        pass.conflict(path, ConflictKind::Created);
    }
}

/// Returns whether the saved version that the goal wants can be restored, and reports it if it is missing or altered.
/// If the result is false, the file at the path stays, since there is nothing better to put there.
fn check_restorable(
    pass: &mut PlanningPass<'_>,
    located: &LocatedTrack,
    goal: &mut Goal,
    context: &Context<'_>,
) -> bool {
    let Wanted::Saved(old) = &mut goal.want else { return true };
    if old.unsaved().is_some()
        && let Some(saved) = pass.later.saved_copy_of(old)
    {
        old.content = saved.content.clone();
    }
    let path = &located.track.origin;
    let has_expired =
        pass.operations_of(&located.track).next().is_some_and(|first| first.has_expired_at(path));
    let fault = match &old.content {
        Content::Trashed(trashed) => {
            let is_first_version = located.track.before().and_then(Version::trashed).map(Path::as_os_str)
                == Some(trashed.place.as_os_str());
            let seen = located.in_trash.as_deref().copied().filter(|_| is_first_version);
            let in_trash = seen.or_else(|| disk::lstat(&trashed.place).ok().flatten());
            goal.in_trash = in_trash.map(Box::new);
            // The trashed file may have been written through another hard link. If that write was undone, only the
            // mtime differs, so the content is compared with a copy that a later operation saved, or with the backup.
            let is_as_saved = |found: Stat| {
                let seen = SeenFile {
                    version: Version::unread(&trashed.place, found),
                    disk_path: Some(&trashed.place),
                };
                let as_trashed = old.with_stat(Stat { mtime: trashed.mtime, ..old.stat });
                let saved = pass
                    .later
                    .saved_copy_of(old)
                    .or_else(|| pass.later.saved_copy_of(&as_trashed))
                    .filter(|saved| saved.hash().is_some())
                    .or_else(|| Some(old.with_content(Content::Blob(trashed.backup?))));
                saved.is_some_and(|saved| {
                    pass.comparer().difference(path, Some(&seen), Some(&saved)) != Some(ConflictKind::Edited)
                })
            };
            trashed.fault(&old.stat, in_trash).filter(|_| !in_trash.is_some_and(is_as_saved))
        }
        Content::Blob(hash) => context.faults.get(hash).copied().unwrap_or_else(|| old.fault(pass.store)),
        Content::NotSaved(_) => Some(Fault::Missing),
        // An expired folder is not restored, since it is of no use without the files that were in it.
        Content::None if has_expired && old.stat.is_dir() => Some(Fault::Missing),
        Content::None | Content::Target(_) => None,
    };
    if fault == Some(Fault::Altered) && links::relink_for_redo(pass, &located.track, goal) {
        return true;
    }
    let Wanted::Saved(old) = &mut goal.want else { return true };
    if fault.is_some() && !has_expired && old.trashed().is_some() {
        let substitute = old.restorable();
        if substitute != *old && (substitute.hash().is_none() || substitute.fault(pass.store).is_none()) {
            restore_substitute(pass, path, goal, substitute);
            return true;
        }
    }
    // If the operations left the mode alone, another mode comes from a later `chmod` through another hard link, and is
    // kept.
    if let (Content::Trashed(Trashed { mode: Some(mode), .. }), Some(now)) = (&old.content, &goal.in_trash)
        && old.stat.mode == *mode
    {
        (old.stat.mode, goal.patch.mode) = (now.mode, None);
    }
    match fault {
        None => return true,
        // git updates the mtime of an object file instead of writing the same object again. That also changes the mtime
        // of the object's hard link in the trash, but not its content.
        Some(Fault::Altered) if goal.in_trash.is_some() && located.if_changed == IfChanged::KeepFile => {
            return true;
        }
        Some(Fault::Altered) => pass.conflict(path, ConflictKind::SavedAltered),
        Some(Fault::Missing) if has_expired => pass.plan.report.expired.push(path.clone()),
        Some(Fault::Missing) if old.unsaved().is_some_and(|why| why != Unsaved::Unread) => {
            pass.plan.report.lost.push(path.clone())
        }
        Some(Fault::Missing) => pass.conflict(path, ConflictKind::SavedMissing),
    }
    // An altered copy in the trash is still restored, since it is better than no file.
    goal.in_trash.as_ref().is_some_and(|found| found.file_type() == old.stat.file_type())
}

/// Makes the goal restore `substitute` instead of a file that is missing from the trash or was altered there.
///
/// The substitute is either the file's backup, or the trashed file as it is now, if a program kept it open and wrote to
/// it. Those writes count as later edits: merging keeps them, and otherwise they are a conflict. The same inode comes
/// back, so the program goes on writing to the right file.
fn restore_substitute(pass: &mut PlanningPass<'_>, path: &Path, goal: &mut Goal, substitute: Version) {
    let is_backup = substitute.hash().is_some();
    goal.want = Wanted::Saved(substitute);
    if is_backup {
        // If the file is still in the trash, it was altered through another hard link.
        if goal.in_trash.take().is_some() {
            links::restore_as_copy(pass, goal);
        }
        return;
    }
    goal.patch.mtime = None;
    if pass.request.merge {
        pass.plan.report.merged.push(goal.destination.clone());
    } else {
        pass.conflict(path, ConflictKind::WrittenWhileDeleted);
    }
}
