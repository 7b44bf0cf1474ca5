//! Handles writes through a hard link that the undone operations made themselves.
//!
//! After `ln a b` in one operation and `echo x > b` in the next, no journal names `a`, although `a` has changed too.
//! Undoing both operations only removes `b`. So each change through `b` is also listed as a change to `a`.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::later::files_in;
use super::view::Inode;
use crate::store::{Operation, PathChange, Version};
use crate::text::escape::escape;

/// The changes to undo in one operation, each with its index in the operation's journal.
type Changes = Vec<(u32, PathChange)>;

/// Adds to `lists` a copy of each change through a new hard link, for an older name of the same file. `lists` has the
/// changes of each of the `operations`. Returns a warning for each file whose older name was not found.
pub fn add_changes_to_older_names(operations: &[Operation], lists: &mut [Changes]) -> Vec<String> {
    let mut new_links: FxHashMap<Inode, Vec<PathBuf>> = FxHashMap::default();
    for (operation, changes) in operations.iter().zip(&*lists) {
        for (_, change) in changes {
            let is_older = |linked: &&Version| linked.stat.born < operation.begin.at.nanos();
            if let Some(linked) = linked_by(change).filter(is_older) {
                new_links.entry(linked.stat.inode()).or_default().push(change.path.clone());
            }
        }
    }
    let all = || lists.iter().flatten().map(|(_, change)| change);
    let through_new_link = |change: &PathChange| {
        let inode = altered_by(change)?.stat.inode();
        new_links.get(&inode)?.iter().any(|link| link == change.path_before()).then_some(inode)
    };
    let mut unfound: FxHashMap<Inode, PathBuf> =
        all().filter_map(|change| Some((through_new_link(change)?, change.path.clone()))).collect();
    let Some(newest) = operations.first().filter(|_| !unfound.is_empty()) else { return Vec::new() };

    // An older name is usable only if the operations did not move it, since it may have had another path at the write.
    let was_moved = |path: &Path| all().any(|change| change.from.is_some() && path.starts_with(&change.path));
    let mut older_names = FxHashMap::default();
    for (path, stat) in files_in(&newest.begin.workspace) {
        let inode = stat.inode();
        if unfound.contains_key(&inode) && !new_links[&inode].contains(&path) && !was_moved(&path) {
            unfound.remove(&inode);
            older_names.insert(inode, (path, stat));
        }
    }
    for changes in lists {
        let mut copies = Vec::new();
        for (index, change) in &*changes {
            let Some(inode) = through_new_link(change) else { continue };
            let Some((path, now)) = older_names.get(&inode) else { continue };
            // A snapshot sees a write under every name, so the change may be listed for the older name already.
            if changes.iter().any(|(_, other)| other.path == *path && altered_by(other).is_some()) {
                continue;
            }
            match change.extra.as_ref().and_then(|extra| extra.trashed_inode.as_ref()) {
                None => {
                    copies.push((*index, PathChange { path: path.clone(), from: None, ..change.clone() }))
                }
                // The link was written and then deleted. What was written is only in the file itself.
                Some(trashed) if !trashed.is_edited() => {
                    let (before, after) = (change.before.clone(), Some(Version::unread(path, *now)));
                    copies.push((*index, PathChange::between(path.clone(), before, after, change.order)));
                }
                Some(_) => _ = unfound.insert(inode, change.path.clone()),
            }
        }
        changes.append(&mut copies);
    }
    let warning =
        |link| format!("the file that {} was a hard link to may keep what was written to it", escape(link));
    unfound.into_values().map(warning).collect()
}

/// If `change` made a hard link to an existing file, as `ln a b` does, returns the version at the new link.
fn linked_by(change: &PathChange) -> Option<&Version> {
    let after = change.after.as_ref().filter(|after| after.stat.is_file() && after.has_other_names())?;
    change.before.as_ref().is_none_or(|before| before.stat.inode() != after.stat.inode()).then_some(after)
}

/// If `change` altered the content or metadata of a hard-linked file, returns the file's old version.
fn altered_by(change: &PathChange) -> Option<&Version> {
    let before = change.before.as_ref().filter(|before| before.has_other_names())?;
    let is_altered = match change.after.as_ref().filter(|after| after.stat.inode() == before.stat.inode()) {
        Some(after) => change.rewritten || !after.stat.looks_like(&before.stat),
        None => change.extra.as_ref().is_some_and(|extra| extra.trashed_inode.is_some()),
    };
    is_altered.then_some(before)
}
