//! Plans the first round of steps, which restores content and metadata without moving or replacing any file.

use std::path::Path;

use super::{Arranger, FoundFile, content_from};
use crate::disk::change::ChangeKind;
use crate::disk::hash::Hash;
use crate::disk::{self, Stat};
use crate::store::{Content, PathChange, Version};
use crate::undo::goal::{Goal, Wanted};
use crate::undo::merge::{self, LARGEST_TEXT};
use crate::undo::request::Hunk;
use crate::undo::step::{Action, UNORDERED};
use crate::undo::view::Handle;

/// Plans the changes to the content and metadata of a file that keeps its inode. `at` is the index of the goal.
/// Afterwards the goal wants `Wanted::Found`, so the later rounds can only move the file.
pub fn change_in_place(arranger: &mut Arranger<'_, '_>, at: usize, goal: &mut Goal) {
    let Some(FoundFile { handle: found, path, stat }) = arranger.found_file(goal) else { return };
    if arranger.pass.request.lists_texts && !goal.is_moved {
        list_text(arranger, found, &path, &goal.want);
    }
    let is_still_shared = goal.kept_its_inode && goal.shared_inode.is_some() && stat.links > 1;
    // A new file that only reuses the inode number of a hard-linked file does not have that file's other links.
    let has_inode_of = |old: &Version| match old.has_other_names() {
        true => old.stat.is_same_inode(&stat),
        false => old.stat.inode() == stat.inode(),
    };
    let (size, source) = match &goal.want {
        Wanted::Found => (stat.size, None),
        Wanted::Text(bytes) if arranger.pass.view.read(found, LARGEST_TEXT).as_ref() == Some(bytes) => {
            (stat.size, None)
        }
        Wanted::Text(bytes) => (bytes.len() as u64, Some(Content::Blob(Hash::of_bytes(bytes)))),
        // The link was deleted and then made again, so the file in the trash is this very file. Copying it onto itself
        // would empty it.
        Wanted::Saved(old)
            if old.trashed().is_some()
                && goal.in_trash.as_ref().is_some_and(|it| it.is_same_inode(&stat)) =>
        {
            (stat.size, None)
        }
        // A write in place is undone in place, so that hard links and open descriptors see the old content too.
        Wanted::Saved(old)
            if stat.is_file() && old.stat.is_file() && (has_inode_of(old) || is_still_shared) =>
        {
            (old.stat.size, Some(old.content.clone()))
        }
        Wanted::Saved(_) | Wanted::Nothing => return,
    };
    if let Wanted::Text(bytes) = std::mem::replace(&mut goal.want, Wanted::Found) {
        arranger.steps.texts.push(bytes);
    }
    arranger.linked.extend(goal.shared_inode.map(|inode| (inode, goal.destination.clone())));
    let patch = match source {
        Some(_) => goal.patch_for_writing(),
        None => goal.patch.clone().without_unchanged(&path, &stat),
    };
    if source.is_none() && patch.is_empty() && !goal.is_moved {
        return;
    }
    let xattrs = patch.xattrs.as_ref().map(|_| disk::meta::xattrs(&path));
    let mut before = Version::unread(&path, stat);
    before.xattrs = xattrs;
    let content =
        source.as_ref().map_or_else(|| before.content.clone(), |source| content_from(source, &stat));
    let after = Version::new(Stat { size, ..patch.applied_to(stat) }, content, patch.xattrs.clone());
    let kind = match source {
        _ if goal.is_moved => ChangeKind::Move,
        Some(_) => ChangeKind::Modify,
        None => ChangeKind::Metadata,
    };
    let from = Some(path.clone()).filter(|path| *path != goal.destination);
    let change = PathChange::between(goal.destination.clone(), Some(before), Some(after), UNORDERED);
    let change = arranger.steps.add_change(
        PathChange { from, kind: Some(kind), rewritten: source.is_some(), ..change },
        goal.is_quiet,
    );
    arranger.change_of.insert(at, change);
    if let Some(source) = source.filter(|_| arranger.written.insert(stat.inode())) {
        arranger.steps.add_step(change, &path, Action::Write(source));
    }
    arranger.set_metadata(change, if stat.is_dir() { &goal.destination } else { &path }, &stat, patch);
}

/// Adds a text file's present and wanted content to `Plan::texts`, so that the user can choose hunks.
fn list_text(arranger: &mut Arranger<'_, '_>, found: Handle, path: &Path, want: &Wanted) {
    let wanted = match want {
        Wanted::Text(bytes) => Some(bytes.clone()),
        Wanted::Saved(old) if old.stat.is_file() => old.read(arranger.pass.store, LARGEST_TEXT),
        _ => None,
    };
    let texts = arranger.pass.view.read(found, LARGEST_TEXT).zip(wanted);
    let texts = texts
        .filter(|(written, wanted)| written != wanted && merge::is_text(written) && merge::is_text(wanted));
    arranger.pass.plan.texts.extend(texts.map(|(written, wanted)| Hunk {
        path: path.to_owned(),
        written,
        wanted,
    }));
}
