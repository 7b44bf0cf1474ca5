//! Works out each ref's value before the operations being undone, after them and now, and decides how to restore it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::layout::{FileKind, is_remote_tracking, log_of};
use super::objections::{check_objects, check_stash, objection};
use super::reflogs::first_logged;
use super::repository::{
    Force, Repository, bytes_after, bytes_before, git_conflict, is_file_as_left, undoes_rollback,
};
use super::update::RefUpdate;
use super::values::{PACKED, PackedRefs, RefChange, RefValue, STASH, heads, id_in, loose_under, value_now};
use crate::disk::{Stat, Time};
use crate::store::Version;
use crate::undo::pass::PlanningPass;
use crate::undo::view::View;

const TABLE_LIST: &str = "reftable/tables.list";

/// Returns whether the operations wrote a loose file for the ref and then packed it, as a commit followed by `git gc`
/// does. If not, they only packed an older loose file, which a later `git gc` may have removed.
fn wrote_then_packed(view: &mut View, repository: &Repository, name: &Path, ended: Time) -> bool {
    let path = repository.folder.join(name);
    let Some(packed) = repository.track_after(Path::new(PACKED)).map(|located| &located.track) else {
        return false;
    };
    let own_file = view.stat_at(&path).filter(Stat::is_file);
    if own_file.zip(packed.after()).is_some_and(|(file, packed)| file.mtime < packed.stat.mtime) {
        return false;
    }
    let size = |log: Option<&Version>| log.map_or(0, |log| log.stat.size);
    let was_logged = repository
        .track_after(&log_of(name))
        .is_some_and(|log| size(log.track.after()) > size(log.track.before()));
    let folder = path.ancestors().skip(1).find_map(|folder| view.stat_at(folder));

    was_logged || folder.is_some_and(|folder| folder.mtime <= ended)
}

/// The versions of `packed-refs` that the undo compares.
struct PackedRefsVersions {
    now: PackedRefs,
    /// The content before and after the operations, if they changed the file.
    changed: Option<(PackedRefs, PackedRefs)>,
}

/// Returns whether the operations changed a reftable, and any reftable has changed since. The tables of every work tree
/// count, since the `HEAD` in one table may name a branch in another.
fn has_later_tables(pass: &mut PlanningPass<'_>, repository: &Repository) -> bool {
    let changed = repository.changed(FileKind::Reftable);
    if changed.is_empty() {
        return false;
    }
    let (view, began) =
        (&mut pass.view, pass.operations.iter().map(|it| it.begin.at).max().unwrap_or_else(Time::now));
    let lists = heads(view, &repository.folder).into_iter().map(|head| head.with_file_name(TABLE_LIST));
    let mut others = lists.filter(|list| !changed.contains(list));
    others.any(|list| view.stat_at(&repository.folder.join(list)).is_some_and(|it| it.mtime > began))
        || !changed.iter().all(|name| is_file_as_left(pass, repository, name))
}

/// Records the conflicts among the repository's refs. Returns the ref updates to plan once the other files have their
/// goals, if there are any.
pub fn check_refs(pass: &mut PlanningPass<'_>, repository: &mut Repository) -> Option<RefUpdate> {
    let folder = repository.folder.clone();
    if has_later_tables(pass, repository) {
        let description = "git's refs were changed after it ran".into();
        git_conflict(pass, &folder, Path::new("HEAD"), description, Force::CannotOverride);
    }
    let files = [repository.changed(FileKind::Ref), repository.changed(FileKind::PackedRefs)].concat();
    if files.is_empty() && !repository.has_changed(&log_of(Path::new(STASH))) {
        return None;
    }
    let packed_versions = packed_versions(pass, repository);
    let (mut changes, could_lose_refs) = changes(pass, repository, &packed_versions);
    // Restoring the ref files themselves is preferred, since it restores their times too. But it is right only if each
    // ref then has its old value. Otherwise the refs are written by value.
    let shows_old_value = |change: &RefChange| {
        let uncovers_packed =
            repository.track_before(&change.name).is_none() && packed_versions.changed.is_none();
        !uncovers_packed
            || change.before == RefValue::Unknown
            || packed_versions.now.get(&change.name) == change.before
    };
    // A remote keeps what was pushed to it, so a remote-tracking ref is not rewound. It is restored only if it was
    // deleted.
    let is_kept = |change: &mut RefChange| {
        is_remote_tracking(&change.name)
            && change.now != RefValue::Absent
            && !repository.is_created
            && !repository.is_replaced
    };
    let kept: Vec<RefChange> = changes.extract_if(.., is_kept).collect();
    let has_repacked_remotes =
        packed_versions.changed.is_some() && kept.iter().any(|change| change.now != change.before);
    let mut untouched = Vec::new();
    for change in kept.iter().filter(|change| change.now != change.before) {
        let names = [log_of(&change.name), change.name.clone()];
        untouched.extend(
            names
                .iter()
                .flat_map(|name| name.ancestors())
                .filter(|name| is_remote_tracking(name))
                .map(Path::to_owned),
        );
    }
    let can_restore_files = !could_lose_refs
        && !has_repacked_remotes
        && changes
            .iter()
            .all(|change| change.now == change.after && !change.is_interleaved && shows_old_value(change))
        && files.iter().all(|name| untouched.contains(name) || is_file_as_left(pass, repository, name));
    repository.rewrites_refs = !can_restore_files;
    repository.untouched.extend(untouched);

    changes.retain(|change| {
        change.now != change.before && !(change.was_changed_since() && is_remote_tracking(&change.name))
    });
    if !repository.is_created {
        changes.retain(|change| change.before != change.after || change.before == RefValue::Unknown);
    }
    check_stash(pass, repository, &changes);
    for change in &changes {
        if let Some((description, force)) =
            objection(pass, repository, change, &changes, &packed_versions.now)
        {
            git_conflict(pass, &folder, &change.name, description, force);
        }
    }
    check_objects(pass, repository, &changes);
    (!repository.is_created).then_some(RefUpdate { folder, changes, writes_refs: !can_restore_files })
}

fn packed_versions(pass: &mut PlanningPass<'_>, repository: &Repository) -> PackedRefsVersions {
    let name = Path::new(PACKED);
    let changed = repository.has_changed(name).then(|| {
        let before =
            repository.track_before(name).map(|located| PackedRefs::parse(bytes_before(pass, located)));
        let after = repository.track_after(name).map(|located| PackedRefs::parse(bytes_after(pass, located)));
        (before.unwrap_or_else(PackedRefs::none), after.unwrap_or_else(PackedRefs::none))
    });
    PackedRefsVersions { now: PackedRefs::now(&mut pass.view, &repository.folder), changed }
}

/// Returns every ref that the operations may have changed, which is every ref if they made the repository. Also returns
/// whether restoring the old `packed-refs` would lose a ref that has no loose file any more.
fn changes(
    pass: &mut PlanningPass<'_>,
    repository: &Repository,
    packed_versions: &PackedRefsVersions,
) -> (Vec<RefChange>, bool) {
    let undoes_rollback = undoes_rollback(pass);
    let ended = pass.operations.iter().filter_map(|it| it.closed).max().unwrap_or_else(Time::now);
    let (view, folder) = (&mut pass.view, &repository.folder);
    let mut names: BTreeSet<PathBuf> = repository.changed(FileKind::Ref).into_iter().collect();
    let mut could_lose_refs = false;
    if repository.is_created {
        names.extend([loose_under(view, folder, Path::new("refs")), heads(view, folder)].concat());
        names.extend(packed_versions.now.names().cloned());
    } else if let Some((before, after)) = &packed_versions.changed {
        for name in before.names().chain(after.names()).filter(|name| before.get(name) != after.get(name)) {
            if names.contains(name) {
                continue;
            }
            // The ref's value did not change if git only copied an older loose ref into `packed-refs`.
            let is_new_value = after.get(name) == RefValue::Absent
                || undoes_rollback
                || wrote_then_packed(view, repository, name, ended);
            if is_new_value {
                names.insert(name.clone());
            } else {
                could_lose_refs |= view.find(&folder.join(name)).is_none();
            }
        }
    }
    let change = |name: PathBuf| {
        let after = match (repository.track_after(&name), &packed_versions.changed) {
            (Some(located), _) => RefValue::parse(bytes_after(pass, located)),
            (None, Some((_, after))) => after.get(&name),
            (None, None) => value_after_deletion(pass, repository, &name, &packed_versions.now),
        };
        let before = match (repository.track_before(&name), &packed_versions.changed) {
            (Some(located), _) => RefValue::parse(bytes_before(pass, located)),
            (None, Some((before, _))) => before.get(&name),
            (None, None) if repository.is_created => RefValue::Absent,
            (None, None) => value_before_loose_file(pass, repository, &name, &after, &packed_versions.now),
        };
        let now = value_now(&mut pass.view, folder, &name, &packed_versions.now);
        let is_interleaved = repository
            .track_after(&name)
            .or(repository.track_before(&name))
            .is_some_and(|located| located.track.runs.len() > 1);
        RefChange { name, before, after, now, is_interleaved }
    };
    (names.into_iter().map(change).collect(), could_lose_refs)
}

/// Returns the value that a ref had after the operations deleted its loose file. That is its value in `packed-refs`,
/// provided that `packed-refs` is no newer than the deleted file.
fn value_after_deletion(
    pass: &mut PlanningPass<'_>,
    repository: &Repository,
    name: &Path,
    packed: &PackedRefs,
) -> RefValue {
    let deleted = repository.track_before(name).and_then(|located| Some(located.track.before()?.stat));
    let pack = pass.view.stat_at(&repository.folder.join(PACKED));
    let was_there = deleted.zip(pack).is_some_and(|(deleted, pack)| pack.mtime <= deleted.mtime);
    if was_there { packed.get(name) } else { RefValue::Absent }
}

/// Returns the value that a ref had before the operations gave it a loose file. The ref may have been packed then, and
/// `packed-refs` may have been rewritten since.
fn value_before_loose_file(
    pass: &PlanningPass<'_>,
    repository: &Repository,
    name: &Path,
    after: &RefValue,
    packed: &PackedRefs,
) -> RefValue {
    if let Some(hidden) =
        repository.track_after(name).and_then(|located| located.track.extra.as_ref()?.hidden_ref.as_ref())
    {
        return id_in(hidden.as_bytes()).map_or(RefValue::Absent, RefValue::Id);
    }
    // The journal lacks the packed value if an older guard wrote it, or if `packed-refs` was very long. The value must
    // then be inferred.
    let is_renamed = repository.track_after(&log_of(name)).is_some_and(|log| log.is_moved);
    match (first_logged(pass, repository, &log_of(name)), packed.get(name)) {
        (Some([before, _]), _) => before,
        (None, packed) if packed != *after && has_loose_file(pass, repository, name) => packed,
        (None, RefValue::Absent) => RefValue::Absent,
        (None, _) if is_renamed => RefValue::Absent,
        // A tag has no reflog and hardly ever moves, so it is taken to be new.
        (None, _) if !name.starts_with("refs/heads") => RefValue::Absent,
        (None, _) => RefValue::Unknown,
    }
}

/// Returns whether the ref still has the loose file that the operations left.
fn has_loose_file(pass: &PlanningPass<'_>, repository: &Repository, name: &Path) -> bool {
    repository.track_after(name).is_some_and(|located| pass.comparer().is_as_left(located))
}
