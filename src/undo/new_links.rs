//! Handles writes through a hard link that the undone operations made themselves.
//!
//! After `ln a b` in one operation and `echo x > b` in the next, no journal names `a`, although `a` has changed too.
//! Undoing both operations only removes `b`. So each change through `b` is also listed as a change to `a`.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::later::files_in;
use super::request::Request;
use super::view::Inode;
use crate::disk::Stat;
use crate::disk::path_map::PathMap;
use crate::store::{Operation, PathChange, Version};
use crate::text::escape::escape;

/// The changes to undo in one operation, each with its index in the operation's journal.
type Changes = Vec<(u32, PathChange)>;

/// A change to a file through one of the new hard links.
struct WriteThroughLink {
    /// The index of the operation that made the change.
    operation: usize,
    /// The change's index in that operation's journal.
    index: u32,
    change: PathChange,
    inode: Inode,
}

/// Adds to `lists` a copy of each change through a new hard link, for an older name of the same file. `lists` has the
/// changes of each of the `operations`, newest first. Returns a warning for each change that could not be copied.
pub fn add_changes_to_older_names(
    operations: &[Operation],
    request: &Request,
    lists: &mut [Changes],
) -> Vec<String> {
    let (mut writes, new_links) = find_writes(operations, lists);
    let left_out = || request.exclude.iter().chain(request.hunks.iter().map(|hunk| &hunk.path));
    writes.retain(|write| !left_out().any(|path| write.change.path.starts_with(path)));
    let Some(newest) = operations.first().filter(|_| !writes.is_empty()) else { return Vec::new() };

    let all =
        || lists.iter().enumerate().flat_map(|(at, list)| list.iter().map(move |(_, change)| (at, change)));
    // A name that was moved had another path when the file was written, so only an unmoved name will do.
    let moved: PathMap<()> =
        all().filter(|(_, it)| it.from.is_some()).map(|(_, it)| (it.path.clone(), ())).collect();
    let older_names: FxHashMap<Inode, (PathBuf, Stat)> = files_in(&newest.begin.workspace)
        .filter(|(path, stat)| {
            stat.links > 1 && !new_links.contains_key(path) && moved.nearest(path).is_none()
        })
        .map(|(path, stat)| (stat.inode(), (path, stat)))
        .collect();
    // A snapshot sees a write under every name, so its journal lists the older name already.
    let listed: FxHashSet<(usize, PathBuf)> =
        all().filter(|(_, it)| altered_by(it).is_some()).map(|(at, it)| (at, it.path.clone())).collect();

    let mut warnings = Vec::new();
    for WriteThroughLink { operation, index, change, inode } in writes {
        let older_name = older_names.get(&inode);
        if older_name.is_some_and(|(path, _)| listed.contains(&(operation, path.clone()))) {
            continue;
        }
        match older_name.and_then(|(path, stat)| copy_for(&change, path, stat)) {
            Some(copy) => lists[operation].push((index, copy)),
            None => {
                let link = escape(&change.path);
                warnings
                    .push(format!("the file that {link} was a hard link to may keep what was written to it"));
            }
        }
    }
    warnings
}

/// Returns the changes through links that an earlier one of the `operations` made to an older file, and the last path
/// of each such link.
fn find_writes(
    operations: &[Operation],
    lists: &[Changes],
) -> (Vec<WriteThroughLink>, FxHashMap<PathBuf, Inode>) {
    let (mut writes, mut links) = (Vec::new(), FxHashMap::<PathBuf, Inode>::default());
    for (operation, changes) in lists.iter().enumerate().rev() {
        for (index, change) in changes.iter().filter(|_| !links.is_empty()) {
            let altered = altered_by(change).map(|old| old.stat.inode());
            if let Some(inode) = altered.filter(|inode| links.get(change.path_before()) == Some(inode)) {
                writes.push(WriteThroughLink { operation, index: *index, change: change.clone(), inode });
            }
        }
        let moves = changes.iter().filter_map(|(_, it)| Some((it.from.clone()?, it.path.clone())));
        let moves: PathMap<PathBuf> = if links.is_empty() { PathMap::default() } else { moves.collect() };
        if !moves.is_empty() {
            links = links.into_iter().map(|(path, inode)| (moves.follow(&path), inode)).collect();
        }
        let began = operations[operation].begin.at.nanos();
        for (_, change) in changes {
            if let Some(linked) = linked_by(change).filter(|linked| linked.stat.born < began) {
                links.insert(change.path.clone(), linked.stat.inode());
            }
        }
    }
    (writes, links)
}

/// Returns `change` as a change to `path`, another name of the same file, whose stat is `now`. Returns `None` if what
/// the change wrote can no longer be told from later edits.
fn copy_for(change: &PathChange, path: &Path, now: &Stat) -> Option<PathChange> {
    let Some(trashed) = change.extra.as_ref().and_then(|extra| extra.trashed_inode.as_ref()) else {
        return Some(PathChange { path: path.into(), from: None, ..change.clone() });
    };
    // The link was written and then deleted, so only the file itself has what was written.
    let after = (!trashed.is_edited()).then(|| Version::unread(path, *now))?;
    Some(PathChange::between(path.into(), change.before.clone(), Some(after), change.order))
}

/// Returns the file that `change` gave a further name to, if it did that.
fn linked_by(change: &PathChange) -> Option<&Version> {
    let after = change.after.as_ref().filter(|after| after.stat.is_file() && after.has_other_names())?;
    change.before.as_ref().is_none_or(|before| before.stat.inode() != after.stat.inode()).then_some(after)
}

/// Returns the old version of the hard-linked file whose content or metadata `change` altered, if it did that.
fn altered_by(change: &PathChange) -> Option<&Version> {
    let before = change.before.as_ref().filter(|before| before.has_other_names())?;
    let is_altered = match change.after.as_ref().filter(|after| after.stat.inode() == before.stat.inode()) {
        Some(after) => change.rewritten || !after.stat.looks_like(&before.stat),
        None => change.extra.as_ref().is_some_and(|extra| extra.trashed_inode.is_some()),
    };
    is_altered.then_some(before)
}
