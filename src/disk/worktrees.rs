//! The other work trees of a repository, which belong to the same project.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::git::{common_folder, small_file};
use super::places::resolve;
use crate::platform::bytes::OsStrExt;

/// The main work tree and each linked one, without `work_tree` itself.
pub fn siblings_of(work_tree: &Path) -> Vec<PathBuf> {
    let Some(common) = common_folder(work_tree) else { return Vec::new() };
    // Most repositories have no such folder.
    let records = common.join("worktrees").read_dir().into_iter().flatten().flatten();
    let linked = records.filter_map(|record| {
        let pointer = small_file(&record.path().join("gitdir"))?;
        Some(resolve(record.path().join(OsStr::from_bytes(pointer.trim_ascii())).parent()?))
    });
    // A record outlives its work tree, and another project may have the path by now.
    let leads_back = |tree: &PathBuf| tree != work_tree && common_folder(tree).as_ref() == Some(&common);
    common.parent().map(Path::to_owned).into_iter().chain(linked).filter(leads_back).collect()
}
