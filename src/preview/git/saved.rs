//! Finds out whether git could bring back the files that a command is about to destroy.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::cached::{self, IndexMatch, ResizedFiles};
use super::repository::{MAX_NAMED, PathSyntax, Repository, UntrackedFiles, pathspecs};
use crate::disk::Time;
use crate::disk::budget::Budget;
use crate::disk::change::Change;
use crate::disk::places::work_tree;
use crate::preview::Arg;

/// The reason why git has no copy of a file's present content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsaved {
    Uncommitted,
    Untracked,
}

/// Returns the files that `changes` would destroy and that no commit holds. Files that git ignores do not count.
pub fn unsaved_work(changes: &[Change], cache: &ResizedFiles, budget: Duration) -> Vec<(PathBuf, Unsaved)> {
    let budget = Budget::new(budget);
    let mut roots = BTreeMap::new();
    let mut victims: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.destroys()) {
        let folder = if change.is_dir { &change.path } else { change.path.parent().unwrap_or(&change.path) };
        if let Some(root) = *roots.entry(folder).or_insert_with(|| work_tree(folder)) {
            victims.entry(root).or_default().insert(&change.path);
        }
    }
    let mut unsaved = Vec::new();
    for (root, victims) in victims {
        let paths = pathspecs(&Vec::from_iter(victims.iter().copied()));
        let Some(repository) = Repository::containing(root, &budget) else { continue };
        let repository = repository.limited_to(paths, PathSyntax::Literal).with_cache(cache);
        if are_all_resized(&repository, &victims) {
            unsaved.extend(victims.iter().map(|path| (path.into(), Unsaved::Uncommitted)));
            continue;
        }
        for (path, [staged, edited]) in repository.status(UntrackedFiles::Listed).into_iter().flatten() {
            if staged != b'D' && edited != b'D' && path.ancestors().any(|path| victims.contains(path)) {
                unsaved.push((path, if staged == b'?' { Unsaved::Untracked } else { Unsaved::Uncommitted }));
            }
        }
    }
    unsaved
}

/// Returns whether every one of `files` differs in size from git's index, which proves that it has changed, with no
/// need to start git.
fn are_all_resized(repository: &Repository, files: &BTreeSet<&Path>) -> bool {
    let resized =
        || repository.compare_with_index(|comparison| comparison == IndexMatch::Resized).unwrap_or_default();
    files.len() <= MAX_NAMED
        && resized().iter().filter(|(path, _)| files.contains(&**path)).count() == files.len()
}

/// How a tracked file compares with the last commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitStatus {
    Committed,
    Changed,
}

/// Compares each tracked file at or below `paths` in the work tree `root` with the last commit. Returns `None` if
/// git gives no answer.
pub fn commit_statuses(
    root: &Path,
    paths: &[&Path],
    cache: &ResizedFiles,
    budget: Duration,
) -> Option<FxHashMap<OsString, CommitStatus>> {
    let repository = Repository::containing(root, &Budget::new(budget))?
        .limited_to(pathspecs(paths), PathSyntax::Literal)
        .with_cache(cache);
    let tracked = repository.compare_with_index(|_| true)?;
    let has_flags = tracked.iter().any(|(_, comparison)| *comparison == IndexMatch::Flagged);
    let is_certain = tracked.iter().all(|(_, comparison)| *comparison == IndexMatch::Resized);
    let changes = if is_certain { Vec::new() } else { repository.changes_given(|| Some(tracked.clone()))? };
    let status_of = |comparison| {
        if matches!(comparison, IndexMatch::Flagged | IndexMatch::Resized) {
            CommitStatus::Changed
        } else {
            CommitStatus::Committed
        }
    };
    let tracked = tracked.into_iter().map(|(path, comparison)| (path, status_of(comparison)));
    let changed = changes.into_iter().map(|(path, _)| (path, CommitStatus::Changed));
    let conflicts = if has_flags { repository.untouched_conflicts().unwrap_or_default() } else { Vec::new() };
    // git has both sides of a conflict, so nothing is lost with the file until someone starts to resolve it.
    let conflicts = conflicts.into_iter().map(|path| (path, CommitStatus::Committed));
    Some(tracked.chain(changed).chain(conflicts).map(|(path, status)| (path.into(), status)).collect())
}

/// Returns the size and modification time that git's index has cached for `file`, unless the file has staged changes.
/// The pair identifies the version of the file that was committed.
pub fn committed_size_and_time(file: &Path, budget: Duration) -> Option<(u64, Time)> {
    let root = work_tree(file.parent()?)?;
    let repository = Repository::containing(root, &Budget::new(budget))?
        .limited_to(pathspecs(&[file]), PathSyntax::Literal);
    repository.has_nothing_staged().then_some(())?;
    cached::cached_size_and_time(root, file)
}

/// Returns whether other branches, tags or remotes hold every commit of `branches`, so that deleting `branches` loses
/// nothing.
pub fn are_held_elsewhere(folder: &Path, branches: &[Arg], budget: Duration) -> bool {
    let named = |prefix: &str, branch: &Arg| [OsStr::new(prefix), &branch.text].join(OsStr::new(""));
    let mut args: Vec<OsString> = vec!["rev-list".into(), "--max-count=1".into()];
    args.extend(branches.iter().map(|branch| named("refs/heads/", branch)));
    args.push("--not".into());
    args.extend(branches.iter().map(|branch| named("--exclude=", branch)));
    args.extend(["--branches", "--remotes", "--tags", "--"].map(Into::into));
    let args: Vec<&OsStr> = args.iter().map(OsString::as_os_str).collect();
    let own_commits =
        Repository::containing(folder, &Budget::new(budget)).and_then(|repository| repository.run(&args));
    own_commits.is_some_and(|commits| commits.is_empty())
}
