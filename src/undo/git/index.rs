//! Decides whether git's index can go back to what it staged before.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::layout::{self, Place};
use super::repository::{Force, Repository, bytes_before, git_conflict, is_file_as_left, will_have};
use super::values::in_words;
use crate::disk::git;
use crate::disk::git_index::{self, Index, LARGEST};
use crate::undo::pass::Pass;

/// Notes a conflict for each index that cannot go back, and marks those that are to stay untouched.
///
/// `is_explained` means that a ref is in conflict already, so an index that changed with it need not be reported.
pub fn sort_out_indexes(pass: &mut Pass<'_>, repository: &mut Repository, is_explained: bool) {
    for name in repository.changed(Place::Index) {
        let home = repository.folder.join(&name);
        let old = repository.old(&name).and_then(|item| bytes_before(pass, item));
        let now = pass.view.read_at(&home, LARGEST);
        let is_refresh = repository.left(&name).is_some_and(|item| !item.track.is_reported);
        let is_as_left = now.is_none() || is_file_as_left(pass, repository, &name);
        let digest = |bytes: &Option<Vec<u8>>| git_index::digest_of(bytes.as_ref()?, &home);
        let is_as_before = !is_as_left && digest(&old).is_some() && digest(&old) == digest(&now);
        if is_as_before || (is_refresh && !is_as_left) {
            repository.untouched.insert(name);
            continue;
        }
        let left_branch = has_switched_branch(pass, repository, &name)
            .filter(|branch| !is_as_left || repository.has_changed(Path::new(branch)));
        if let Some(branch) = left_branch {
            let account = format!(
                "it ran on {}, and git's index belongs to another by now",
                in_words(Path::new(&branch))
            );
            git_conflict(pass, &repository.folder, &name, account, Force::Cannot);
        } else if !is_as_left && !is_explained {
            let account = "git's index was changed after it ran, by staging, a commit or a checkout".into();
            git_conflict(pass, &repository.folder, &name, account, Force::Can);
        }
        if old.is_none_or(|old| index_will_be_sound(pass, repository, &home, &old, now.as_deref())) {
            continue;
        }
        if is_refresh {
            repository.untouched.insert(name);
        } else {
            let account = "git has since pruned what was staged before it ran".into();
            git_conflict(pass, &repository.folder, &name, account, Force::Cannot);
        }
    }
}

/// Returns the branch that the index was last changed on, if its work tree is on another branch now.
fn has_switched_branch(pass: &Pass<'_>, repository: &Repository, index: &Path) -> Option<String> {
    let own_folder = repository.folder.join(layout::split_off_work_tree(index).0);
    let operation = pass.operations_of(&repository.left(index)?.track).last()?;
    let is_its_own = crate::disk::places::resolve(&git::own_folder(&operation.begin.workspace))
        == own_folder.components().collect::<PathBuf>();
    let branch = operation
        .begin
        .branch
        .clone()
        .filter(|_| is_its_own && !repository.has_changed(&index.with_file_name("HEAD")))?;
    (git::branch_in(&own_folder).as_ref() != Some(&branch)).then_some(branch)
}

fn index_will_be_sound(
    pass: &mut Pass<'_>,
    repository: &Repository,
    home: &Path,
    old: &[u8],
    now: Option<&[u8]>,
) -> bool {
    let Some(mut ids) = git_index::objects(old, home) else {
        // Either the old index was never valid, or its shared index is gone and must come back with it.
        return Index::parse(old).is_none()
            || repository.old.keys().any(|name| layout::is_shared_index(name));
    };
    let present: FxHashSet<String> =
        now.and_then(|now| git_index::objects(now, home)).into_iter().flatten().collect();
    ids.retain(|id| !present.contains(id));
    will_have(pass, repository, &ids)
}
