//! Chooses a snapshot's *scan roots*, the paths that are scanned with all below them: the workspace, and the paths
//! outside it that the snapshot also covers.

use std::path::{Path, PathBuf};

use super::calls::can_hold_files;
use crate::disk::places::{Places, follow};
use crate::disk::value::has_build_name;
use crate::disk::{self, git};
use crate::store::snapshots::Tree;

/// Returns the workspace, the folders `others`, and the git folders of all of them. A folder is left out if it is
/// inside another of these folders, or contains the workspace or the home folder.
pub fn roots_with<'p>(places: &Places, others: impl Iterator<Item = &'p PathBuf>) -> Vec<PathBuf> {
    let (places, workspace) = (&places, &places.workspace);
    let mut others: Vec<PathBuf> = others.cloned().collect();
    let git_folders: Vec<_> =
        others.iter().chain([workspace]).filter_map(|root| git::common_folder(root)).collect();
    others.extend(git_folders);
    others.retain(|root| {
        !root.starts_with(workspace) && !workspace.starts_with(root) && !places.home.starts_with(root)
    });
    others.sort();
    others.dedup_by(|inner, outer| inner.starts_with(outer));
    [vec![workspace.clone()], others].concat()
}

/// Returns the paths outside `trees` that symlinks in `trees` point to, so that a write through a symlink can be
/// undone. Symlinks in build output and read-only targets are skipped.
pub fn linked_roots(places: &Places, trees: &[Tree]) -> Vec<PathBuf> {
    let is_work = |tree: &Tree, link: &Path| {
        !link.strip_prefix(tree.root_path()).unwrap_or(link).iter().any(has_build_name)
    };
    let links = trees
        .iter()
        .flat_map(|tree| tree.outward_links().into_iter().filter(move |link| is_work(tree, link)));
    let overlaps_nothing = |target: &Path| {
        let mut taken = trees.iter().map(Tree::root_path).chain([places.store.as_path()]);
        !places.home.starts_with(target)
            && !taken.any(|root_path| root_path.starts_with(target) || target.starts_with(root_path))
    };
    let targets = links
        .filter_map(|link| follow(&link))
        .filter(|target| can_hold_files(target) && overlaps_nothing(target));
    let mut root_paths: Vec<PathBuf> = targets.filter(|target| !disk::refuses_writing(target)).collect();
    root_paths.sort();
    root_paths.dedup_by(|inner, outer| inner.starts_with(outer));
    root_paths
}
