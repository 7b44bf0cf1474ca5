//! Finds what stands against giving a ref its old value, and says it in git's terms.

use std::path::{Path, PathBuf};

use super::layout::log_of;
use super::reflogs::first_logged;
use super::repository::{Force, Repository, bytes_before, git_conflict, git_in, is_file_as_left, will_have};
use super::values::{
    PACKED, Packed, RefChange, STASH, Value, heads, in_words, log_entries, loose_under, value_now,
};
use crate::disk::git_index::LARGEST;
use crate::undo::pass::Pass;

/// Returns the reason why the ref cannot get its old value, if there is one, and whether `--force` overrides it.
pub fn objection(
    pass: &mut Pass<'_>,
    repository: &Repository,
    change: &RefChange,
    all: &[RefChange],
    packed: &Packed,
) -> Option<(String, Force)> {
    let (folder, what) = (&repository.folder, in_words(&change.name));
    let can_be_written = change.before != Value::Unknown;
    if change.has_moved_on() {
        let can_force = can_be_written && !repository.is_made && change.name != Path::new(STASH);
        return Some((
            how_it_moved(pass, folder, change),
            if can_force { Force::Can } else { Force::Cannot },
        ));
    }
    let account = match &change.before {
        _ if repository.is_made => None,
        Value::Unknown if repository.rewrites_refs => {
            Some(format!("no reflog says where {what} was before it ran"))
        }
        Value::Unknown => None,
        Value::Absent if was_checked_out_since(pass, repository, change, packed) => {
            Some(format!("{what}, which it made, has been checked out since"))
        }
        Value::Absent => None,
        Value::Link(target)
            if all.iter().all(|it| it.name != *target)
                && was_deleted_since(pass, repository, &change.name, target, packed) =>
        {
            Some(format!("{}, which {what} was on, has been deleted since", in_words(target)))
        }
        _ => in_the_way(pass, folder, change, all, packed)
            .map(|other| format!("{} is in the way of {what}", in_words(&other))),
    };
    account.map(|account| (account, Force::Cannot))
}

fn how_it_moved(pass: &mut Pass<'_>, folder: &Path, change: &RefChange) -> String {
    let what = in_words(&change.name);
    match &change.now {
        Value::Absent => format!("{what} was deleted after it ran"),
        Value::Link(target) => format!("{what} was switched to {} after it ran", in_words(target)),
        Value::Unknown => format!("{what} was changed after it ran"),
        Value::Id(tip) => {
            let base = change.after.id().or(change.before.id());
            let commits = git_in(pass, folder).map_or_else(|| tip.clone(), |git| git.name_commits(tip, base));
            let verb = if change.after == Value::Absent { "was made" } else { "was moved" };
            format!("{what} {verb} after it ran: {commits}")
        }
    }
}

/// Whether a work tree has switched to the branch since the operations made it. Deleting the branch would then leave
/// `HEAD` dangling, which is right only when a first commit is undone.
fn was_checked_out_since(
    pass: &mut Pass<'_>,
    repository: &Repository,
    change: &RefChange,
    packed: &Packed,
) -> bool {
    let (view, folder) = (&mut pass.view, &repository.folder);
    let made = repository.left(&change.name).or(repository.left(Path::new(PACKED)));
    let made_at = made.and_then(|item| item.track.after()).map(|left| left.stat.ctime);
    heads(view, folder).iter().filter(|head| !repository.has_changed(head)).any(|head| {
        value_now(view, folder, head, packed) == Value::Link(change.name.clone())
            && view.stat_at(&folder.join(head)).map(|stat| stat.mtime.nanos()) > made_at
    })
}

/// Whether `branch`, which `head` would point to again, has been deleted. A branch with no commit yet is absent too.
/// The reflog tells the two cases apart, or else the mtime of `refs/heads` does.
fn was_deleted_since(
    pass: &mut Pass<'_>,
    repository: &Repository,
    head: &Path,
    branch: &Path,
    packed: &Packed,
) -> bool {
    let (view, folder) = (&mut pass.view, &repository.folder);
    if !branch.starts_with("refs/heads")
        || repository.has_changed(branch)
        || value_now(view, folder, branch, packed) != Value::Absent
    {
        return false;
    }
    let branches_at = view.stat_at(&folder.join("refs/heads")).map(|stat| stat.mtime.nanos());
    let left = repository.items.iter().filter_map(|item| item.track.after());
    match first_logged(pass, repository, &log_of(head)) {
        Some([old, _]) => old != Value::Absent,
        None => branches_at > left.map(|left| left.stat.ctime).max(),
    }
}

/// Returns a ref that keeps this one from coming back. Refs are files, so `a` and `a/b` cannot both exist.
fn in_the_way(
    pass: &mut Pass<'_>,
    folder: &Path,
    change: &RefChange,
    all: &[RefChange],
    packed: &Packed,
) -> Option<PathBuf> {
    if change.now != Value::Absent {
        return None;
    }
    let view = &mut pass.view;
    let mut others = loose_under(view, folder, &change.name);
    others.extend(packed.names().filter(|name| name.starts_with(&change.name)).cloned());
    let above =
        change.name.ancestors().skip(1).filter(|up| value_now(view, folder, up, packed) != Value::Absent);
    others.extend(above.map(Path::to_owned));
    others
        .into_iter()
        .find(|name| !all.iter().any(|other| other.name == *name && other.before == Value::Absent))
}

/// Notes a conflict if the stashes have changed since. The stash's reflog is the list of stashes itself, so an undo may
/// neither shorten it nor leave it out.
pub fn check_stash(pass: &mut Pass<'_>, repository: &mut Repository, changes: &[RefChange]) {
    let (name, log) = (Path::new(STASH), log_of(Path::new(STASH)));
    if repository.is_made || !repository.has_changed(&log) || is_file_as_left(pass, repository, &log) {
        return;
    }
    let old = repository.old(&log).and_then(|item| bytes_before(pass, item));
    let now = pass.view.read_at(&repository.folder.join(&log), LARGEST);
    let stashes = |log: &Option<Vec<u8>>| -> Vec<Value> {
        log_entries(log.as_deref().unwrap_or_default()).map(|[_, new]| new).collect()
    };
    if stashes(&old) == stashes(&now) {
        repository.untouched.insert(log);
    } else if !changes.iter().any(|change| change.name == name && change.has_moved_on()) {
        git_conflict(
            pass,
            &repository.folder,
            name,
            "the stash was changed after it ran".into(),
            Force::Cannot,
        );
    }
}

pub fn check_objects(pass: &mut Pass<'_>, repository: &Repository, changes: &[RefChange]) {
    let ids: Vec<String> = changes.iter().filter_map(|change| change.before.id()).map(Into::into).collect();
    if will_have(pass, repository, &ids) {
        return;
    }
    for change in changes {
        if let Some(id) = change.before.id()
            && (ids.len() == 1 || !will_have(pass, repository, &[id.into()]))
        {
            let account =
                format!("git has since pruned commit {}, where {} was", &id[..7], in_words(&change.name));
            return git_conflict(pass, &repository.folder, &change.name, account, Force::Cannot);
        }
    }
}
