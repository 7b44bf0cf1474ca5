//! Decides whether git's index can go back to what it staged before.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::layout::{self, FileKind};
use super::repository::{Force, Repository, bytes_before, git_conflict, is_file_as_left, will_have_objects};
use super::values::in_words;
use crate::disk::git;
use crate::disk::git_index::{self, Index, MAX_GIT_FILE_BYTES};
use crate::undo::pass::PlanningPass;

/// Records a conflict for each index that cannot be restored, and adds each index that must stay as it is to
/// `repository.untouched`.
///
/// With `has_ref_conflict`, a later change to the index is not reported, since the ref's conflict already explains it.
pub fn check_indexes(pass: &mut PlanningPass<'_>, repository: &mut Repository, has_ref_conflict: bool) {
    for name in repository.changed(FileKind::Index) {
        let path = repository.folder.join(&name);
        let old = repository.track_before(&name).and_then(|located| bytes_before(pass, located));
        let now = pass.view.read_at(&path, MAX_GIT_FILE_BYTES);
        let is_refresh = repository.track_after(&name).is_some_and(|located| !located.track.is_reported);
        let is_as_left = now.is_none() || is_file_as_left(pass, repository, &name);
        let digest = |bytes: &Option<Vec<u8>>| git_index::digest_of(bytes.as_ref()?, &path);
        let is_as_before = !is_as_left && digest(&old).is_some() && digest(&old) == digest(&now);
        if is_as_before || (is_refresh && !is_as_left) {
            repository.untouched.insert(name);
            continue;
        }
        let left_branch = branch_if_switched(pass, repository, &name)
            .filter(|branch| !is_as_left || repository.has_changed(Path::new(branch)));
        if let Some(branch) = left_branch {
            let description = format!(
                "it ran on {}, and git's index now belongs to another branch",
                in_words(Path::new(&branch))
            );
            git_conflict(pass, &repository.folder, &name, description, Force::CannotOverride);
        } else if !is_as_left && !has_ref_conflict {
            let description =
                "git's index was changed after it ran, by staging, a commit or a checkout".into();
            git_conflict(pass, &repository.folder, &name, description, Force::Overrides);
        }
        if old.is_none_or(|old| index_will_be_sound(pass, repository, &path, &old, now.as_deref())) {
            continue;
        }
        if is_refresh {
            repository.untouched.insert(name);
        } else {
            let description = "git has since pruned what was staged before it ran".into();
            git_conflict(pass, &repository.folder, &name, description, Force::CannotOverride);
        }
    }
}

/// Returns the branch that the index was last changed on, if its work tree is on another branch now.
fn branch_if_switched(pass: &PlanningPass<'_>, repository: &Repository, index: &Path) -> Option<String> {
    let own_folder = repository.folder.join(layout::split_off_work_tree(index).0);
    let operation = pass.operations_of(&repository.track_after(index)?.track).last()?;
    let is_its_own = crate::disk::places::resolve(&git::own_folder(&operation.begin.workspace))
        == own_folder.components().collect::<PathBuf>();
    let branch = operation
        .begin
        .branch
        .clone()
        .filter(|_| is_its_own && !repository.has_changed(&index.with_file_name("HEAD")))?;
    (git::branch_in(&own_folder).as_ref() != Some(&branch)).then_some(branch)
}

/// Returns whether the repository will have every object that the `old` index stages. Objects that are staged in `now`,
/// the present index, are assumed to exist.
fn index_will_be_sound(
    pass: &mut PlanningPass<'_>,
    repository: &Repository,
    path: &Path,
    old: &[u8],
    now: Option<&[u8]>,
) -> bool {
    let Some(mut ids) = git_index::objects(old, path) else {
        // Either the old index was never valid, or its shared index is gone and must come back with it.
        return Index::parse(old).is_none()
            || repository.old.keys().any(|name| layout::is_shared_index(name));
    };
    let present: FxHashSet<String> =
        now.and_then(|now| git_index::objects(now, path)).into_iter().flatten().collect();
    ids.retain(|id| !present.contains(id));
    will_have_objects(pass, repository, &ids)
}
