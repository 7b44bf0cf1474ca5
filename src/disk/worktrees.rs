//! The other work trees of a repository, which belong to the same project.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::git::{branch_of, common_folder, own_folder, small_file};
use super::places::resolve;
use crate::platform::bytes::OsStrExt;
use crate::platform::paths::native;

/// Returns the repository's main work tree and each linked one, without `work_tree` itself.
pub fn siblings_of(work_tree: &Path) -> Vec<PathBuf> {
    let Some(common) = common_folder(work_tree) else { return Vec::new() };
    // git's record of a linked work tree can outlive the tree, and another project may have that path by now.
    let leads_back = |tree: &PathBuf| tree != work_tree && common_folder(tree).as_ref() == Some(&common);
    common.parent().map(Path::to_owned).into_iter().chain(recorded_in(&common)).filter(leads_back).collect()
}

/// Returns whether `gone` was a linked work tree of the repository at `work_tree`, and was deleted without
/// `git worktree remove`.
pub fn is_deleted_sibling(gone: &Path, work_tree: &Path) -> bool {
    !gone.exists()
        && common_folder(work_tree).is_some_and(|common| recorded_in(&common).any(|tree| tree == gone))
}

/// Returns the linked work trees that the git folder `common` has records of.
fn recorded_in(common: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    // Most repositories have no `worktrees` folder, so failing to read it is not an error.
    let records = common.join("worktrees").read_dir().into_iter().flatten().flatten();
    records.filter_map(|record| {
        let pointer = small_file(&record.path().join("gitdir"))?;
        Some(resolve(record.path().join(OsStr::from_bytes(pointer.trim_ascii())).parent()?))
    })
}

/// Returns the paths that belong only to the work tree `tree`, and that `work_tree`, another work tree of the same
/// repository, must leave alone. These are git's files for `tree`, the ref and reflog of the branch that `tree` has
/// checked out, and `tree` itself if it lies inside `work_tree`.
pub fn own_paths(tree: &Path, work_tree: &Path) -> Vec<PathBuf> {
    const OF_MAIN_TREE: &str = "HEAD index logs/HEAD ORIG_HEAD COMMIT_EDITMSG MERGE_HEAD MERGE_MSG MERGE_MODE AUTO_MERGE \
        CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD rebase-merge rebase-apply sequencer";
    let (Some(common), own) = (common_folder(tree), resolve(&own_folder(tree))) else { return Vec::new() };
    let mut paths = if own == common {
        OF_MAIN_TREE.split_whitespace().map(|name| own.join(name)).collect()
    } else {
        vec![own]
    };
    paths.extend(
        branch_of(tree).iter().flat_map(|branch| [common.join(branch), common.join("logs").join(branch)]),
    );
    paths.extend(tree.starts_with(work_tree).then(|| tree.to_owned()));
    paths.iter().map(|path| native(path).into_owned()).collect()
}
