//! Works out what the undone operations did to each ref, by value, and how the refs are to go back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::layout::{Place, is_remotes, log_of};
use super::objections::{check_objects, check_stash, objection};
use super::reflogs::first_logged;
use super::repository::{
    Force, Repository, bytes_after, bytes_before, git_conflict, is_file_as_left, undoes_guard,
};
use super::update::Update;
use super::values::{PACKED, Packed, RefChange, STASH, Value, heads, id_in, loose_under, value_now};
use crate::disk::{Stat, Time};
use crate::store::Version;
use crate::undo::pass::Pass;
use crate::undo::view::View;

const TABLE_LIST: &str = "reftable/tables.list";

/// Whether the operations wrote a loose file for the ref and then packed it, as a commit followed by `git gc` does. If
/// not, they only packed an older loose file, which a later `git gc` may have removed.
fn had_passing_file(view: &mut View, repository: &Repository, name: &Path, ended: Time) -> bool {
    let path = repository.folder.join(name);
    let Some(packed) = repository.left(Path::new(PACKED)).map(|item| &item.track) else { return false };
    let own_file = view.stat_at(&path).filter(Stat::is_file);
    if own_file.zip(packed.after()).is_some_and(|(file, packed)| file.mtime < packed.stat.mtime) {
        return false;
    }
    let size = |log: Option<&Version>| log.map_or(0, |log| log.stat.size);
    let was_logged =
        repository.left(&log_of(name)).is_some_and(|log| size(log.track.after()) > size(log.track.before()));
    let folder = path.ancestors().skip(1).find_map(|folder| view.stat_at(folder));

    was_logged || folder.is_some_and(|folder| folder.mtime <= ended)
}

/// The content of `packed-refs` now. If the operations changed it, `changed` has its content before and after.
struct Packs {
    now: Packed,
    changed: Option<(Packed, Packed)>,
}

/// Whether any reftable has changed since the operations changed one. The tables of every work tree count, since the
/// `HEAD` in one may name a branch in another.
fn has_later_tables(pass: &mut Pass<'_>, repository: &Repository) -> bool {
    let changed = repository.changed(Place::Table);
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

/// Notes the conflicts among the refs, and returns what is left to do for them once the other files are planned.
pub fn sort_out_refs(pass: &mut Pass<'_>, repository: &mut Repository) -> Option<Update> {
    let folder = repository.folder.clone();
    if has_later_tables(pass, repository) {
        let account = "git's refs were changed after it ran".into();
        git_conflict(pass, &folder, Path::new("HEAD"), account, Force::Cannot);
    }
    let files = [repository.changed(Place::Ref), repository.changed(Place::Packed)].concat();
    if files.is_empty() && !repository.has_changed(&log_of(Path::new(STASH))) {
        return None;
    }
    let packs = packs(pass, repository);
    let (mut changes, could_lose_refs) = changes(pass, repository, &packs);
    // Putting the files back is exact, down to their times, but only right if each ref then has its old value.
    let shows_old_value = |change: &RefChange| {
        let uncovers_packed = repository.old(&change.name).is_none() && packs.changed.is_none();
        !uncovers_packed || change.before == Value::Unknown || packs.now.get(&change.name) == change.before
    };
    // A remote keeps what was pushed to it, so a remote-tracking ref stays. It comes back only if it was deleted.
    let is_kept = |change: &mut RefChange| {
        is_remotes(&change.name)
            && change.now != Value::Absent
            && !repository.is_made
            && !repository.is_replaced
    };
    let kept: Vec<RefChange> = changes.extract_if(.., is_kept).collect();
    let has_repacked_remotes =
        packs.changed.is_some() && kept.iter().any(|change| change.now != change.before);
    let mut untouched = Vec::new();
    for change in kept.iter().filter(|change| change.now != change.before) {
        let names = [log_of(&change.name), change.name.clone()];
        untouched.extend(
            names
                .iter()
                .flat_map(|name| name.ancestors())
                .filter(|name| is_remotes(name))
                .map(Path::to_owned),
        );
    }
    let is_exact = !could_lose_refs
        && !has_repacked_remotes
        && changes
            .iter()
            .all(|change| change.now == change.after && !change.is_interleaved && shows_old_value(change))
        && files.iter().all(|name| untouched.contains(name) || is_file_as_left(pass, repository, name));
    repository.rewrites_refs = !is_exact;
    repository.untouched.extend(untouched);

    changes
        .retain(|change| change.now != change.before && !(change.has_moved_on() && is_remotes(&change.name)));
    if !repository.is_made {
        changes.retain(|change| change.before != change.after || change.before == Value::Unknown);
    }
    check_stash(pass, repository, &changes);
    for change in &changes {
        if let Some((account, force)) = objection(pass, repository, change, &changes, &packs.now) {
            git_conflict(pass, &folder, &change.name, account, force);
        }
    }
    check_objects(pass, repository, &changes);
    (!repository.is_made).then_some(Update { folder, changes, writes_refs: !is_exact })
}

fn packs(pass: &mut Pass<'_>, repository: &Repository) -> Packs {
    let name = Path::new(PACKED);
    let changed = repository.has_changed(name).then(|| {
        let before = repository.old(name).map(|item| Packed::parse(bytes_before(pass, item)));
        let after = repository.left(name).map(|item| Packed::parse(bytes_after(pass, item)));
        (before.unwrap_or_else(Packed::none), after.unwrap_or_else(Packed::none))
    });
    Packs { now: Packed::now(&mut pass.view, &repository.folder), changed }
}

/// Returns every ref that the operations may have changed, which is every ref if they made the repository. Also returns
/// whether restoring the old `packed-refs` would lose a ref that has no loose file any more.
fn changes(pass: &mut Pass<'_>, repository: &Repository, packs: &Packs) -> (Vec<RefChange>, bool) {
    let undoes_guard = undoes_guard(pass);
    let ended = pass.operations.iter().filter_map(|it| it.closed).max().unwrap_or_else(Time::now);
    let (view, folder) = (&mut pass.view, &repository.folder);
    let mut names: BTreeSet<PathBuf> = repository.changed(Place::Ref).into_iter().collect();
    let mut could_lose_refs = false;
    if repository.is_made {
        names.extend([loose_under(view, folder, Path::new("refs")), heads(view, folder)].concat());
        names.extend(packs.now.names().cloned());
    } else if let Some((before, after)) = &packs.changed {
        for name in before.names().chain(after.names()).filter(|name| before.get(name) != after.get(name)) {
            if names.contains(name) {
                continue;
            }
            // The value is not new if git only packed a loose ref and left its file in place.
            let is_new_value = after.get(name) == Value::Absent
                || undoes_guard
                || had_passing_file(view, repository, name, ended);
            if is_new_value {
                names.insert(name.clone());
            } else {
                could_lose_refs |= view.find(&folder.join(name)).is_none();
            }
        }
    }
    let change = |name: PathBuf| {
        let after = match (repository.left(&name), &packs.changed) {
            (Some(item), _) => Value::parse(bytes_after(pass, item)),
            (None, Some((_, after))) => after.get(&name),
            (None, None) => packed_under_deleted(pass, repository, &name, &packs.now),
        };
        let before = match (repository.old(&name), &packs.changed) {
            (Some(item), _) => Value::parse(bytes_before(pass, item)),
            (None, Some((before, _))) => before.get(&name),
            (None, None) if repository.is_made => Value::Absent,
            (None, None) => packed_under_made(pass, repository, &name, &after, &packs.now),
        };
        let now = value_now(&mut pass.view, folder, &name, &packs.now);
        let is_interleaved =
            repository.left(&name).or(repository.old(&name)).is_some_and(|item| item.track.runs.len() > 1);
        RefChange { name, before, after, now, is_interleaved }
    };
    (names.into_iter().map(change).collect(), could_lose_refs)
}

/// Returns the value that a ref had once its loose file was deleted: the packed one, if `packed-refs` is the older.
fn packed_under_deleted(pass: &mut Pass<'_>, repository: &Repository, name: &Path, packed: &Packed) -> Value {
    let deleted = repository.old(name).and_then(|item| Some(item.track.before()?.stat));
    let pack = pass.view.stat_at(&repository.folder.join(PACKED));
    let was_there = deleted.zip(pack).is_some_and(|(deleted, pack)| pack.mtime <= deleted.mtime);
    if was_there { packed.get(name) } else { Value::Absent }
}

/// Returns the value that a ref had before the operations gave it a loose file. The ref may have been packed then, and
/// `packed-refs` may have been rewritten since.
fn packed_under_made(
    pass: &Pass<'_>,
    repository: &Repository,
    name: &Path,
    after: &Value,
    packed: &Packed,
) -> Value {
    if let Some(hidden) =
        repository.left(name).and_then(|item| item.track.extra.as_ref()?.hidden_ref.as_ref())
    {
        return id_in(hidden.as_bytes()).map_or(Value::Absent, Value::Id);
    }
    // The journal lacks the packed value if the journal is old, or if `packed-refs` was very long.
    let is_renamed = repository.left(&log_of(name)).is_some_and(|log| log.is_moved);
    match (first_logged(pass, repository, &log_of(name)), packed.get(name)) {
        (Some([before, _]), _) => before,
        (None, packed) if packed != *after && has_own_file(pass, repository, name) => packed,
        (None, Value::Absent) => Value::Absent,
        (None, _) if is_renamed => Value::Absent,
        // A tag has no reflog and hardly ever moves, so it is taken to be new.
        (None, _) if !name.starts_with("refs/heads") => Value::Absent,
        (None, _) => Value::Unknown,
    }
}

fn has_own_file(pass: &Pass<'_>, repository: &Repository, name: &Path) -> bool {
    repository.left(name).is_some_and(|item| pass.comparer().is_as_left(item))
}
