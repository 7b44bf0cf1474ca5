//! Keeps git repositories sound. Their files cannot be put back one by one, since later commits, branches and stashes
//! depend on those files without changing them. These rules apply instead:
//!
//! - an object that the operation added stays, and one that it destroyed comes back;
//! - a ref is compared and restored by its value, whichever file holds that now;
//! - nothing comes back that names an object which git has pruned since;
//! - a remote-tracking ref is never rewound, since the remote is not;
//! - one branch's index is never put under another;
//! - a repository is undone whole or left whole.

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

use self::layout::{Place, place_of};
use self::repository::{Force, Repository, git_conflict, located};
use self::update::Update;
use self::values::in_words;
use super::conflict::ConflictKind;
use super::filter::SkipReason;
use super::goal::{IfChanged, Item};
use super::pass::Pass;
use crate::text::escape::escape;

/// Applies git's rules to the items that lie in a repository. Returns the items that are still to be undone as files,
/// and the updates of refs that [`add_goals`] plans afterwards.
pub fn sort_out(pass: &mut Pass<'_>, mut items: Vec<Item>) -> (Vec<Item>, Vec<Update>) {
    let (mut updates, mut known) = (Vec::new(), FxHashMap::default());
    let mut by_folder: BTreeMap<PathBuf, Vec<Item>> = BTreeMap::new();
    let outside_git = |item: Item| {
        let path = &item.track.path;
        let nearest = if item.track.is_dir() { path } else { path.parent().unwrap_or(path) };
        let folder = layout::folder_around(&mut pass.view, nearest, &mut known);
        if let Some(top) = kept_git_at(pass, &item, path, folder.as_deref()) {
            pass.report_skipped(&item.track, &top, SkipReason::Git);
            pass.filter.skip(&top, SkipReason::Git);
        } else if let Some(folder) = folder {
            by_folder.entry(folder).or_default().push(item);
        } else {
            return Some(item);
        }
        None
    };
    items = items.into_iter().filter_map(outside_git).collect();
    pass.git_folders.extend(by_folder.keys().cloned());
    for (folder, own) in by_folder {
        let mut repository = Repository::new(folder, own, &pass.moves);
        pass.current = repository
            .items
            .iter()
            .flat_map(|item| &item.track.sources)
            .map(|(list, _)| *list)
            .min()
            .unwrap_or(0);
        pass.plan.moves_head |=
            repository.new.keys().any(|name| layout::split_off_work_tree(name).1 == Path::new("HEAD"));
        check_deleted_repository(pass, &mut repository);
        let conflicts = pass.plan.conflicts.len();
        updates.extend(refs::sort_out_refs(pass, &mut repository));
        reflogs::sort_out_logs(pass, &mut repository);
        let has_ref_conflict = pass.plan.conflicts.len() > conflicts;
        index::sort_out_indexes(pass, &mut repository, has_ref_conflict);
        items.extend(repository.into_items());
    }
    (items, updates)
}

/// Returns the git folder or `.git` file that is or holds `path`, if it is to stay as it is.
fn kept_git_at(pass: &Pass<'_>, item: &Item, path: &Path, folder: Option<&Path>) -> Option<PathBuf> {
    if pass.request.keep_git {
        return path.ancestors().filter(|up| up.ends_with(".git")).last().or(folder).map(Into::into);
    }
    // The `.git` file of a linked work tree or a submodule stays whenever a repository stays.
    let is_tie = !item.track.is_dir() && path.ends_with(".git");
    let follows = is_tie && pass.filter.skipped_in(Path::new("")).any(|(_, why)| why == SkipReason::Git);
    follows.then(|| path.into())
}

/// Notes the conflict for a later change at `path`, inside a tree that the undo removes whole.
pub fn conflict_in_tree(pass: &mut Pass<'_>, path: &Path, is_dir: bool) {
    let Some(folder) = layout::folder_around(&mut pass.view, path, &mut FxHashMap::default()) else {
        return pass.conflict(path, ConflictKind::Edited);
    };
    if !pass.git_folders.contains(&folder) {
        pass.git_folders.push(folder.clone());
    }
    match place_of(path.strip_prefix(&folder).unwrap_or(path)) {
        Place::Ref | Place::Packed | Place::Table if !is_dir => {
            let account = "commits or branches were made after it ran".into();
            git_conflict(pass, &folder, Path::new("HEAD"), account, Force::Cannot);
        }
        Place::Other if !is_dir => pass.conflict(path, ConflictKind::Edited),
        _ => {}
    }
}

/// A git folder that was deleted is never mixed with one that has been made in its place.
fn check_deleted_repository(pass: &mut Pass<'_>, repository: &mut Repository) {
    let is_top = |(_, name): &(&mut Item, &PathBuf)| name.as_os_str().is_empty();
    let Some((top, _)) = repository.items.iter_mut().zip(&repository.names).find(is_top) else { return };
    let is_resumed = pass.operations_of(&top.track).any(|operation| !operation.reversals.is_empty());
    let is_back = top
        .found
        .zip(top.track.before())
        .is_some_and(|(found, old)| pass.view.stat(found).is_same_inode(&old.stat));
    if top.track.after().is_some() || top.found.is_none() || is_resumed || is_back {
        return;
    }
    top.if_changed = IfChanged::Prevail;
    let folder = repository.folder.clone();
    git_conflict(
        pass,
        &folder,
        Path::new("HEAD"),
        "a new repository was made after it ran".into(),
        Force::Can,
    );
    // The newer repository is removed whole, so no file in it is in the way.
    for (item, _) in repository.items.iter_mut().zip(&repository.names).filter(|pair| !is_top(pair)) {
        item.found = None;
    }
    (repository.old, repository.new) = Default::default();
}

/// Describes each conflict at one of git's own files in git's terms, unless it has a description already.
pub fn explain_conflicts(pass: &mut Pass<'_>) {
    let mut conflicts = std::mem::take(&mut pass.plan.conflicts);
    for conflict in conflicts.iter_mut().filter(|conflict| conflict.account.is_none()) {
        let folder = conflict.repository.as_ref();
        conflict.account =
            folder.and_then(|folder| account_of_file(pass, folder, &conflict.path, conflict.why));
    }
    pass.plan.conflicts = conflicts;
}

fn account_of_file(pass: &Pass<'_>, folder: &Path, path: &Path, why: ConflictKind) -> Option<String> {
    let name = path.strip_prefix(folder).ok().filter(|name| name.file_name().is_some())?;
    let what = match place_of(name) {
        Place::Ref => in_words(name),
        Place::Table => "git's table of refs".into(),
        Place::Log => format!("the reflog of {}", in_words(&layout::ref_of_log(name))),
        _ => format!("git's {}", escape(name)),
    };
    Some(located(pass, folder, format!("{what} {}", why.in_words())))
}
