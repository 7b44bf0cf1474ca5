//! Finds the reasons why a ref cannot get its old value back, and describes them in git's terms.

use std::path::{Path, PathBuf};

use super::layout::log_of;
use super::reflogs::first_logged;
use super::repository::{
    Force, Repository, bytes_before, git_conflict, git_in, is_file_as_left, will_have_objects,
};
use super::values::{
    PACKED, PackedRefs, RefChange, RefValue, STASH, heads, in_words, log_entries, loose_under, value_now,
};
use crate::disk::git_index::MAX_GIT_FILE_BYTES;
use crate::undo::pass::PlanningPass;

/// Returns the reason why the ref cannot get its old value, if there is one, and whether `--force` overrides it.
pub fn objection(
    pass: &mut PlanningPass<'_>,
    repository: &Repository,
    change: &RefChange,
    all: &[RefChange],
    packed: &PackedRefs,
) -> Option<(String, Force)> {
    let (folder, what) = (&repository.folder, in_words(&change.name));
    let can_be_written = change.before != RefValue::Unknown;
    if change.was_changed_since() {
        let can_force = can_be_written && !repository.is_created && change.name != Path::new(STASH);
        return Some((
            how_it_moved(pass, folder, change),
            if can_force { Force::Overrides } else { Force::CannotOverride },
        ));
    }
    let description = match &change.before {
        _ if repository.is_created => None,
        RefValue::Unknown if repository.rewrites_refs => {
            Some(format!("no reflog says where {what} was before it ran"))
        }
        RefValue::Unknown => None,
        RefValue::Absent if was_checked_out_since(pass, repository, change, packed) => {
            Some(format!("{what}, which it made, has been checked out since"))
        }
        RefValue::Absent => None,
        RefValue::Symbolic(target)
            if all.iter().all(|it| it.name != *target)
                && was_deleted_since(pass, repository, &change.name, target, packed) =>
        {
            Some(format!("{}, which {what} was on, has been deleted since", in_words(target)))
        }
        _ => in_the_way(pass, folder, change, all, packed)
            .map(|other| format!("{} is in the way of {what}", in_words(&other))),
    };
    description.map(|description| (description, Force::CannotOverride))
}

/// Returns the message for a ref that somebody changed after the operations, naming the new commits if there are any.
fn how_it_moved(pass: &mut PlanningPass<'_>, folder: &Path, change: &RefChange) -> String {
    let what = in_words(&change.name);
    match &change.now {
        RefValue::Absent => format!("{what} was deleted after it ran"),
        RefValue::Symbolic(target) => format!("{what} was switched to {} after it ran", in_words(target)),
        RefValue::Unknown => format!("{what} was changed after it ran"),
        RefValue::Id(tip) => {
            let base = change.after.id().or(change.before.id());
            let commits = git_in(pass, folder).map_or_else(|| tip.clone(), |git| git.name_commits(tip, base));
            let verb = if change.after == RefValue::Absent { "was made" } else { "was moved" };
            format!("{what} {verb} after it ran: {commits}")
        }
    }
}

/// Returns whether a work tree has switched to the branch since the operations created it. Deleting the branch would
/// then leave `HEAD` dangling, which is right only when a first commit is undone.
fn was_checked_out_since(
    pass: &mut PlanningPass<'_>,
    repository: &Repository,
    change: &RefChange,
    packed: &PackedRefs,
) -> bool {
    let (view, folder) = (&mut pass.view, &repository.folder);
    let made = repository.track_after(&change.name).or(repository.track_after(Path::new(PACKED)));
    let made_at = made.and_then(|located| located.track.after()).map(|left| left.stat.ctime);
    heads(view, folder).iter().filter(|head| !repository.has_changed(head)).any(|head| {
        value_now(view, folder, head, packed) == RefValue::Symbolic(change.name.clone())
            && view.stat_at(&folder.join(head)).map(|stat| stat.mtime.nanos()) > made_at
    })
}

/// Returns whether `branch`, which `head` would point to again, has been deleted since the operations. A branch that
/// never had a commit has no ref either. The reflog tells the two cases apart, or else the mtime of `refs/heads` does.
fn was_deleted_since(
    pass: &mut PlanningPass<'_>,
    repository: &Repository,
    head: &Path,
    branch: &Path,
    packed: &PackedRefs,
) -> bool {
    let (view, folder) = (&mut pass.view, &repository.folder);
    if !branch.starts_with("refs/heads")
        || repository.has_changed(branch)
        || value_now(view, folder, branch, packed) != RefValue::Absent
    {
        return false;
    }
    let branches_at = view.stat_at(&folder.join("refs/heads")).map(|stat| stat.mtime.nanos());
    let left = repository.located_tracks.iter().filter_map(|located| located.track.after());
    match first_logged(pass, repository, &log_of(head)) {
        Some([old, _]) => old != RefValue::Absent,
        None => branches_at > left.map(|left| left.stat.ctime).max(),
    }
}

/// Returns another ref whose name prevents restoring the deleted ref of `change`. Refs are files, so `a` and `a/b`
/// cannot both exist.
fn in_the_way(
    pass: &mut PlanningPass<'_>,
    folder: &Path,
    change: &RefChange,
    all: &[RefChange],
    packed: &PackedRefs,
) -> Option<PathBuf> {
    if change.now != RefValue::Absent {
        return None;
    }
    let view = &mut pass.view;
    let mut others = loose_under(view, folder, &change.name);
    others.extend(packed.names().filter(|name| name.starts_with(&change.name)).cloned());
    let above =
        change.name.ancestors().skip(1).filter(|up| value_now(view, folder, up, packed) != RefValue::Absent);
    others.extend(above.map(Path::to_owned));
    others
        .into_iter()
        .find(|name| !all.iter().any(|other| other.name == *name && other.before == RefValue::Absent))
}

/// Records a conflict if the list of stashes has changed since the operations. That list is the reflog of `refs/stash`,
/// so unlike other reflogs it can be neither overwritten nor silently left as it is.
pub fn check_stash(pass: &mut PlanningPass<'_>, repository: &mut Repository, changes: &[RefChange]) {
    let (name, log) = (Path::new(STASH), log_of(Path::new(STASH)));
    if repository.is_created || !repository.has_changed(&log) || is_file_as_left(pass, repository, &log) {
        return;
    }
    let old = repository.track_before(&log).and_then(|located| bytes_before(pass, located));
    let now = pass.view.read_at(&repository.folder.join(&log), MAX_GIT_FILE_BYTES);
    let stashes = |log: &Option<Vec<u8>>| -> Vec<RefValue> {
        log_entries(log.as_deref().unwrap_or_default()).map(|[_, new]| new).collect()
    };
    if stashes(&old) == stashes(&now) {
        repository.untouched.insert(log);
    } else if !changes.iter().any(|change| change.name == name && change.was_changed_since()) {
        git_conflict(
            pass,
            &repository.folder,
            name,
            "the stash was changed after it ran".into(),
            Force::CannotOverride,
        );
    }
}

/// Records a conflict if git has since pruned a commit that one of the refs is to point to again.
pub fn check_objects(pass: &mut PlanningPass<'_>, repository: &Repository, changes: &[RefChange]) {
    let ids: Vec<String> = changes.iter().filter_map(|change| change.before.id()).map(Into::into).collect();
    if will_have_objects(pass, repository, &ids) {
        return;
    }
    for change in changes {
        if let Some(id) = change.before.id()
            && (ids.len() == 1 || !will_have_objects(pass, repository, &[id.into()]))
        {
            let description =
                format!("git has since pruned commit {}, where {} was", &id[..7], in_words(&change.name));
            return git_conflict(pass, &repository.folder, &change.name, description, Force::CannotOverride);
        }
    }
}
