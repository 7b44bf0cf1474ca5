//! Keeps git repositories consistent in an undo. The files in a git folder cannot be restored one by one, since later
//! commits, branches and stashes depend on those files without changing them. These rules apply instead:
//!
//! - an object that the operations added is kept, and an object that they destroyed is restored;
//! - a ref is compared and restored by its value, whether that is in a loose file or in `packed-refs`;
//! - no ref, reflog or index is restored if it names an object that git has since pruned;
//! - a remote-tracking ref is never rewound, since the remote itself is not;
//! - an index from one branch is never restored while another branch is checked out;
//! - a repository is either undone whole or left as it is.

mod ask;
mod index;
mod layout;
mod objections;
mod reflogs;
mod refs;
mod repository;
mod update;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

pub use self::update::add_goals;

use self::layout::{FileKind, kind_of};
use self::repository::{Force, Repository, git_conflict, with_repository_name};
use self::update::RefUpdate;
use self::values::in_words;
use super::conflict::ConflictKind;
use super::filter::SkipReason;
use super::goal::{IfChanged, LocatedTrack};
use super::pass::PlanningPass;
use crate::text::escape::escape;

/// Applies git's rules to the tracks that lie in a git folder. Returns the tracks that are still to be undone as plain
/// files, and the ref updates that [`add_goals`] plans afterwards.
pub fn apply_rules(
    pass: &mut PlanningPass<'_>,
    mut located_tracks: Vec<LocatedTrack>,
) -> (Vec<LocatedTrack>, Vec<RefUpdate>) {
    let (mut updates, mut known) = (Vec::new(), FxHashMap::default());
    let mut by_folder: BTreeMap<PathBuf, Vec<LocatedTrack>> = BTreeMap::new();
    let outside_git = |located: LocatedTrack| {
        let path = &located.track.path;
        let nearest = if located.track.is_dir() { path } else { path.parent().unwrap_or(path) };
        let folder = layout::folder_around(&mut pass.view, nearest, &mut known);
        if let Some(top) = kept_git_at(pass, &located, path, folder.as_deref()) {
            pass.report_skipped(&located.track, &top, SkipReason::Git);
            pass.filter.skip(&top, SkipReason::Git);
        } else if let Some(folder) = folder {
            by_folder.entry(folder).or_default().push(located);
        } else {
            return Some(located);
        }
        None
    };
    located_tracks = located_tracks.into_iter().filter_map(outside_git).collect();
    pass.git_folders.extend(by_folder.keys().cloned());
    for (folder, own) in by_folder {
        let mut repository = Repository::new(folder, own, &pass.moves);
        pass.current = repository
            .located_tracks
            .iter()
            .flat_map(|located| &located.track.sources)
            .map(|(index, _)| *index)
            .min()
            .unwrap_or(0);
        pass.plan.moves_head |=
            repository.new.keys().any(|name| layout::split_off_work_tree(name).1 == Path::new("HEAD"));
        check_deleted_repository(pass, &mut repository);
        let conflicts = pass.plan.conflicts.len();
        updates.extend(refs::check_refs(pass, &mut repository));
        reflogs::check_reflogs(pass, &mut repository);
        let has_ref_conflict = pass.plan.conflicts.len() > conflicts;
        index::check_indexes(pass, &mut repository, has_ref_conflict);
        located_tracks.extend(repository.into_located_tracks());
    }
    (located_tracks, updates)
}

/// Returns the git folder or `.git` file that is or holds `path`, if it is to stay as it is.
fn kept_git_at(
    pass: &PlanningPass<'_>,
    located: &LocatedTrack,
    path: &Path,
    folder: Option<&Path>,
) -> Option<PathBuf> {
    if pass.request.keep_git {
        return path.ancestors().filter(|up| up.ends_with(".git")).last().or(folder).map(Into::into);
    }
    // The `.git` file of a linked work tree or a submodule points into a git folder. So it is left as it is whenever
    // any git folder is.
    let is_git_link = !located.track.is_dir() && path.ends_with(".git");
    let follows = is_git_link && pass.filter.skipped_in(Path::new("")).any(|(_, why)| why == SkipReason::Git);
    follows.then(|| path.into())
}

/// Records the conflict for a later change at `path`, inside a folder that the undo removes whole. In a git folder,
/// changes to objects, reflogs, the index and temporary files such as locks are ignored.
pub fn conflict_in_tree(pass: &mut PlanningPass<'_>, path: &Path, is_dir: bool) {
    let Some(folder) = layout::folder_around(&mut pass.view, path, &mut FxHashMap::default()) else {
        return pass.conflict(path, ConflictKind::Edited);
    };
    if !pass.git_folders.contains(&folder) {
        pass.git_folders.push(folder.clone());
    }
    match kind_of(path.strip_prefix(&folder).unwrap_or(path)) {
        FileKind::Ref | FileKind::PackedRefs | FileKind::Reftable if !is_dir => {
            let description = "commits or branches were made after it ran".into();
            git_conflict(pass, &folder, Path::new("HEAD"), description, Force::CannotOverride);
        }
        FileKind::Other if !is_dir => pass.conflict(path, ConflictKind::Edited),
        _ => {}
    }
}

/// Records a conflict if the operations deleted the git folder, and a new one has since been created in its place. The
/// two are never mixed: with `--force`, the new folder is removed whole.
fn check_deleted_repository(pass: &mut PlanningPass<'_>, repository: &mut Repository) {
    let is_top = |(_, name): &(&mut LocatedTrack, &PathBuf)| name.as_os_str().is_empty();
    let Some((top, _)) = repository.located_tracks.iter_mut().zip(&repository.names).find(is_top) else {
        return;
    };
    let is_resumed = pass.operations_of(&top.track).any(|operation| !operation.reversals.is_empty());
    let is_back = top
        .found
        .zip(top.track.before())
        .is_some_and(|(found, old)| pass.view.stat(found).is_same_inode(&old.stat));
    if top.track.after().is_some() || top.found.is_none() || is_resumed || is_back {
        return;
    }
    top.if_changed = IfChanged::UndoAnyway;
    let folder = repository.folder.clone();
    git_conflict(
        pass,
        &folder,
        Path::new("HEAD"),
        "a new repository was made after it ran".into(),
        Force::Overrides,
    );
    // The newer repository is removed whole, so no file in it is in the way.
    for (located, _) in
        repository.located_tracks.iter_mut().zip(&repository.names).filter(|pair| !is_top(pair))
    {
        located.found = None;
    }
    (repository.old, repository.new) = Default::default();
}

/// Describes each conflict at one of git's own files in git's terms, unless it has a description already.
pub fn explain_conflicts(pass: &mut PlanningPass<'_>) {
    let mut conflicts = std::mem::take(&mut pass.plan.conflicts);
    for conflict in conflicts.iter_mut().filter(|conflict| conflict.description.is_none()) {
        let folder = conflict.repository.as_ref();
        conflict.description =
            folder.and_then(|folder| describe_conflict(pass, folder, &conflict.path, conflict.why));
    }
    pass.plan.conflicts = conflicts;
}

/// Returns the message for a conflict at `path` in the git folder `folder`, such as "the reflog of branch main was
/// edited after it ran".
fn describe_conflict(
    pass: &PlanningPass<'_>,
    folder: &Path,
    path: &Path,
    why: ConflictKind,
) -> Option<String> {
    let name = path.strip_prefix(folder).ok().filter(|name| name.file_name().is_some())?;
    let what = match kind_of(name) {
        FileKind::Ref => in_words(name),
        FileKind::Reftable => "git's table of refs".into(),
        FileKind::Reflog => format!("the reflog of {}", in_words(&layout::ref_of_log(name))),
        _ => format!("git's {}", escape(name)),
    };
    Some(with_repository_name(pass, folder, format!("{what} {}", why.in_words())))
}
