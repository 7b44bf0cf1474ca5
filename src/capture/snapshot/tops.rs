//! Chooses the folders that a workspace's snapshot covers. Each becomes a top: the root of one scanned tree.

use std::path::{Path, PathBuf};

use super::calls::can_hold_files;
use crate::disk::places::{Places, follow};
use crate::disk::value::has_build_name;
use crate::disk::{self, git};
use crate::store::snapshots::Tree;

/// Returns the workspace, the folders `others`, and the git folders of all of them. None lies in another.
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

/// Returns the targets of the symlinks in `trees` that lie outside those trees, and that the snapshot should cover too.
pub fn linked_tops(places: &Places, trees: &[Tree]) -> Vec<PathBuf> {
    let is_work =
        |tree: &Tree, link: &Path| !link.strip_prefix(tree.top()).unwrap_or(link).iter().any(has_build_name);
    let links = trees
        .iter()
        .flat_map(|tree| tree.outward_links().into_iter().filter(move |link| is_work(tree, link)));
    let is_apart = |target: &Path| {
        let mut taken = trees.iter().map(Tree::top).chain([places.store.as_path()]);
        !places.home.starts_with(target)
            && !taken.any(|top| top.starts_with(target) || target.starts_with(top))
    };
    let targets =
        links.filter_map(|link| follow(&link)).filter(|target| can_hold_files(target) && is_apart(target));
    let mut tops: Vec<PathBuf> = targets.filter(|target| !disk::refuses_writing(target)).collect();
    tops.sort();
    tops.dedup_by(|inner, outer| inner.starts_with(outer));
    tops
}
