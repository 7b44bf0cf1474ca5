//! What an operation did to refs, by value, and whether that can still be undone.
//!
//! A ref is a file of its own, or else a line of `packed-refs`, and `git gc` moves it from one to the other.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use std::path::{Path, PathBuf};

use super::layout::{Place, is_remotes, log_of, place_of, split_off_work_tree};
use super::update::Update;
use super::{Force, Repository};
use crate::disk::git_index::LARGEST;
use crate::disk::{Stat, Time};
use crate::platform::bytes::OsStrExt;
use crate::store::Version;
use crate::text::escape::escape;
use crate::undo::planner::{Item, Planner};

use crate::undo::view::View;

pub const PACKED: &str = "packed-refs";
const TABLE_LIST: &str = "reftable/tables.list";
pub const STASH: &str = "refs/stash";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Absent,
    Id(String),
    /// Another ref's name.
    Link(PathBuf),
    Unknown,
}

/// One ref, by its path inside the git folder.
#[derive(Debug, Clone)]
pub struct Shift {
    pub name: PathBuf,
    pub before: Value,
    pub after: Value,
    pub now: Value,
    /// Somebody else moved it between two of the operations.
    is_interleaved: bool,
}

/// The lines of a `packed-refs`. `None` if they are not known.
pub struct Packed(Option<BTreeMap<PathBuf, String>>);

impl Value {
    pub fn parse(bytes: Option<Vec<u8>>) -> Self {
        let text = bytes.as_deref().unwrap_or_default().trim_ascii();
        match text.strip_prefix(b"ref:") {
            Some(name) => Self::Link(OsStr::from_bytes(name.trim_ascii()).into()),
            None => id_in(text).map_or(Self::Unknown, Self::Id),
        }
    }

    pub fn id(&self) -> Option<&str> {
        if let Self::Id(id) = self { Some(id) } else { None }
    }
}

fn id_in(word: &[u8]) -> Option<String> {
    let is_id = matches!(word.len(), 40 | 64) && word.iter().all(u8::is_ascii_hexdigit);
    is_id.then(|| String::from_utf8_lossy(word).into_owned())
}

/// The old and the new value in each line of a reflog.
pub fn log_entries(log: &[u8]) -> impl DoubleEndedIterator<Item = [Value; 2]> {
    log.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut ids = line.split(|byte| *byte == b' ').map(id_in);
        let value =
            |id: String| if id.bytes().all(|digit| digit == b'0') { Value::Absent } else { Value::Id(id) };
        Some([value(ids.next()??), value(ids.next()??)])
    })
}

impl Shift {
    /// Whether somebody has given it a value of their own since.
    pub fn has_moved_on(&self) -> bool {
        (self.now != self.after || self.is_interleaved) && self.now != self.before
    }
}

impl Packed {
    pub fn parse(bytes: Option<Vec<u8>>) -> Self {
        let entry = |line: &[u8]| {
            let space = line.iter().position(|byte| *byte == b' ')?;
            Some((OsStr::from_bytes(&line[space + 1..]).into(), id_in(&line[..space])?))
        };
        Self(bytes.map(|bytes| bytes.split(|byte| *byte == b'\n').filter_map(entry).collect()))
    }

    fn none() -> Self {
        Self(Some(BTreeMap::new()))
    }

    pub fn now(view: &mut View, folder: &Path) -> Self {
        view.find(&folder.join(PACKED)).map_or_else(Self::none, |file| Self::parse(view.read(file, LARGEST)))
    }

    pub fn get(&self, name: &Path) -> Value {
        self.0
            .as_ref()
            .map_or(Value::Unknown, |refs| refs.get(name).cloned().map_or(Value::Absent, Value::Id))
    }

    fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().flat_map(BTreeMap::keys)
    }
}

pub fn value_now(view: &mut View, folder: &Path, name: &Path, packed: &Packed) -> Value {
    match view.find(&folder.join(name)).filter(|file| !view.stat(*file).is_dir()) {
        Some(file) => Value::parse(view.read(file, LARGEST)),
        None => packed.get(name),
    }
}

/// The `HEAD` of each work tree.
pub fn heads(view: &mut View, folder: &Path) -> Vec<PathBuf> {
    let linked = view.find(&folder.join("worktrees")).map(|it| view.names(it)).unwrap_or_default();
    linked
        .into_iter()
        .map(|name| Path::new("worktrees").join(name).join("HEAD"))
        .chain(["HEAD".into()])
        .collect()
}

/// The refs that have a file, at or under `top`.
fn loose_under(view: &mut View, folder: &Path, top: &Path) -> Vec<PathBuf> {
    let (mut pending, mut names) = (vec![top.to_owned()], Vec::new());
    while let Some(name) = pending.pop() {
        match view.find(&folder.join(&name)) {
            Some(found) if view.stat(found).is_dir() => {
                pending.extend(view.names(found).iter().map(|it| name.join(it)))
            }
            Some(_) if place_of(&name) == Place::Ref => names.push(name),
            _ => {}
        }
    }
    names
}

/// Whether the operation gave a ref a file and packed that away again, as a commit followed by `git gc` does.
/// Otherwise it packed a ref whose older file it left, and which a later `git gc` may have removed.
fn had_passing_file(view: &mut View, repository: &Repository<'_>, name: &Path, ended: Time) -> bool {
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

fn was_appended_to(log: &Item<'_>) -> bool {
    let sides = log.track.before().zip(log.track.after()).filter(|_| !log.is_moved);
    sides.is_some_and(|(old, new)| old.stat.inode() == new.stat.inode() && old.stat.size <= new.stat.size)
}

/// "branch main".
pub fn in_words(name: &Path) -> String {
    let (work_tree, own) = split_off_work_tree(name);
    let kinds = [("refs/heads", "branch "), ("refs/tags", "tag ")];
    let short =
        kinds.iter().find_map(|(top, kind)| Some(format!("{kind}{}", escape(own.strip_prefix(top).ok()?))));
    match (short.unwrap_or_else(|| escape(own)), work_tree.file_name()) {
        _ if name == Path::new(STASH) => "the stash".into(),
        (words, Some(work_tree)) => format!("{words} of the work tree {}", escape(work_tree)),
        (words, None) => words,
    }
}

/// `packed-refs` now, and if the operation changed it, before and after that.
struct Packs {
    now: Packed,
    changed: Option<(Packed, Packed)>,
}

impl Planner<'_> {
    /// Each work tree has tables of its own, whose `HEAD` may name a branch in the others.
    fn has_later_tables(&mut self, repository: &Repository<'_>) -> bool {
        let changed = repository.changed(Place::Table);
        if changed.is_empty() {
            return false;
        }
        let (view, began) = (
            &mut self.view,
            self.setting.operations.iter().map(|it| it.begin.at).max().unwrap_or_else(Time::now),
        );
        let lists = heads(view, &repository.folder).into_iter().map(|head| head.with_file_name(TABLE_LIST));
        let mut others = lists.filter(|list| !changed.contains(list));
        others.any(|list| view.stat_at(&repository.folder.join(list)).is_some_and(|it| it.mtime > began))
            || !changed.iter().all(|name| self.is_file_as_left(repository, name))
    }

    pub(super) fn sort_out_refs(&mut self, repository: &mut Repository<'_>) {
        let folder = repository.folder.clone();
        if self.has_later_tables(repository) {
            let account = "git's refs were changed after it ran".into();
            self.git_conflict(&folder, Path::new("HEAD"), account, Force::Cannot);
        }
        let files = [repository.changed(Place::Ref), repository.changed(Place::Packed)].concat();
        if files.is_empty() && !repository.has_changed(&log_of(Path::new(STASH))) {
            return;
        }
        let packs = self.packs(repository);
        let (mut shifts, could_lose_refs) = self.shifts(repository, &packs);
        // Putting the files back is exact, down to their times, but only right if each ref then has its old value.
        let shows_old_value = |shift: &Shift| {
            let uncovers_packed = repository.old(&shift.name).is_none() && packs.changed.is_none();
            !uncovers_packed || shift.before == Value::Unknown || packs.now.get(&shift.name) == shift.before
        };
        // A remote keeps what was pushed to it, and git must go on knowing that. Only a deleted one comes back.
        let is_kept = |shift: &mut Shift| {
            is_remotes(&shift.name)
                && shift.now != Value::Absent
                && !repository.is_made
                && !repository.is_replaced
        };
        let kept: Vec<Shift> = shifts.extract_if(.., is_kept).collect();
        let has_repacked_remotes =
            packs.changed.is_some() && kept.iter().any(|shift| shift.now != shift.before);
        let mut untouched = Vec::new();
        for shift in kept.iter().filter(|shift| shift.now != shift.before) {
            let names = [log_of(&shift.name), shift.name.clone()];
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
            && shifts
                .iter()
                .all(|shift| shift.now == shift.after && !shift.is_interleaved && shows_old_value(shift))
            && files.iter().all(|name| untouched.contains(name) || self.is_file_as_left(repository, name));
        repository.rewrites_refs = !is_exact;
        repository.untouched.extend(untouched);

        shifts
            .retain(|shift| shift.now != shift.before && !(shift.has_moved_on() && is_remotes(&shift.name)));
        if !repository.is_made {
            shifts.retain(|shift| shift.before != shift.after || shift.before == Value::Unknown);
        }
        self.check_stash(repository, &shifts);
        for shift in &shifts {
            if let Some((account, force)) = self.objection(repository, shift, &shifts, &packs.now) {
                self.git_conflict(&folder, &shift.name, account, force);
            }
        }
        self.check_objects(repository, &shifts);
        if !repository.is_made {
            self.git.updates.push(Update { folder, shifts, writes_refs: !is_exact });
        }
    }

    fn packs(&mut self, repository: &Repository<'_>) -> Packs {
        let name = Path::new(PACKED);
        let changed = repository.has_changed(name).then(|| {
            let before = repository.old(name).map(|item| Packed::parse(self.bytes_before(item)));
            let after = repository.left(name).map(|item| Packed::parse(self.bytes_after(item)));
            (before.unwrap_or_else(Packed::none), after.unwrap_or_else(Packed::none))
        });
        Packs { now: Packed::now(&mut self.view, &repository.folder), changed }
    }

    /// Every ref that the operation may have changed; in a repository that it made, every ref. Also says
    /// whether the old `packed-refs` lacks a ref that has no other home by now.
    fn shifts(&mut self, repository: &Repository<'_>, packs: &Packs) -> (Vec<Shift>, bool) {
        let undoes_guard = self.undoes_guard();
        let ended = self.setting.operations.iter().filter_map(|it| it.closed).max().unwrap_or_else(Time::now);
        let (view, folder) = (&mut self.view, &repository.folder);
        let mut names: BTreeSet<PathBuf> = repository.changed(Place::Ref).into_iter().collect();
        let mut could_lose_refs = false;
        if repository.is_made {
            names.extend([loose_under(view, folder, Path::new("refs")), heads(view, folder)].concat());
            names.extend(packs.now.names().cloned());
        } else if let Some((before, after)) = &packs.changed {
            for name in before.names().chain(after.names()).filter(|name| before.get(name) != after.get(name))
            {
                if names.contains(name) {
                    continue;
                }
                // Otherwise git has only packed a ref that had a file, and left the file.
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
        let shift = |name: PathBuf| {
            let after = match (repository.left(&name), &packs.changed) {
                (Some(item), _) => Value::parse(self.bytes_after(item)),
                (None, Some((_, after))) => after.get(&name),
                (None, None) => self.packed_under_deleted(repository, &name, &packs.now),
            };
            let before = match (repository.old(&name), &packs.changed) {
                (Some(item), _) => Value::parse(self.bytes_before(item)),
                (None, Some((before, _))) => before.get(&name),
                (None, None) if repository.is_made => Value::Absent,
                (None, None) => self.packed_under_made(repository, &name, &after, &packs.now),
            };
            let now = value_now(&mut self.view, folder, &name, &packs.now);
            let is_interleaved = repository
                .left(&name)
                .or(repository.old(&name))
                .is_some_and(|item| item.track.runs.len() > 1);
            Shift { name, before, after, now, is_interleaved }
        };
        (names.into_iter().map(shift).collect(), could_lose_refs)
    }

    /// What showed once the operation had deleted a ref's file: a packed value, if that is the older.
    fn packed_under_deleted(&mut self, repository: &Repository<'_>, name: &Path, packed: &Packed) -> Value {
        let deleted = repository.old(name).and_then(|item| Some(item.track.before()?.stat));
        let pack = self.view.stat_at(&repository.folder.join(PACKED));
        let was_there = deleted.zip(pack).is_some_and(|(deleted, pack)| pack.mtime <= deleted.mtime);
        if was_there { packed.get(name) } else { Value::Absent }
    }

    /// What a ref was before the operation gave it a file. It may have been packed, and packed anew since.
    fn packed_under_made(
        &self,
        repository: &Repository<'_>,
        name: &Path,
        after: &Value,
        packed: &Packed,
    ) -> Value {
        if let Some(hidden) =
            repository.left(name).and_then(|item| item.track.extra.as_ref()?.hidden_ref.as_ref())
        {
            return id_in(hidden.as_bytes()).map_or(Value::Absent, Value::Id);
        }
        // The record does not say, if it is an old one, or `packed-refs` is very long.
        let is_renamed = repository.left(&log_of(name)).is_some_and(|log| log.is_moved);
        match (self.first_logged(repository, &log_of(name)), packed.get(name)) {
            (Some([before, _]), _) => before,
            (None, packed) if packed != *after && self.has_own_file(repository, name) => packed,
            (None, Value::Absent) => Value::Absent,
            (None, _) if is_renamed => Value::Absent,
            // A tag has no reflog, and is all but never moved.
            (None, _) if !name.starts_with("refs/heads") => Value::Absent,
            (None, _) => Value::Unknown,
        }
    }

    fn has_own_file(&self, repository: &Repository<'_>, name: &Path) -> bool {
        repository.left(name).is_some_and(|item| self.is_as_left(item))
    }

    /// The first line that the operation added to a reflog.
    fn first_logged(&self, repository: &Repository<'_>, log: &Path) -> Option<[Value; 2]> {
        let item = repository.left(log)?;
        // Otherwise it was rewritten, or came with a branch that was renamed or brought back.
        let is_fresh = item.track.before().is_none() && repository.old(log).is_none() && !self.undoes_guard();
        if !is_fresh && !was_appended_to(item) {
            return None;
        }
        let start = item.track.before().map_or(0, |old| old.stat.size as usize);
        log_entries(self.bytes_after(item)?.get(start..)?).next()
    }

    /// What stands against giving the ref its old value.
    fn objection(
        &mut self,
        repository: &Repository<'_>,
        shift: &Shift,
        all: &[Shift],
        packed: &Packed,
    ) -> Option<(String, Force)> {
        let (folder, what) = (&repository.folder, in_words(&shift.name));
        let can_be_written = shift.before != Value::Unknown;
        if shift.has_moved_on() {
            let can_force = can_be_written && !repository.is_made && shift.name != Path::new(STASH);
            return Some((
                self.how_it_moved(folder, shift),
                if can_force { Force::Can } else { Force::Cannot },
            ));
        }
        let account = match &shift.before {
            _ if repository.is_made => None,
            Value::Unknown if repository.rewrites_refs => {
                Some(format!("no reflog says where {what} was before it ran"))
            }
            Value::Unknown => None,
            Value::Absent if self.was_checked_out_since(repository, shift, packed) => {
                Some(format!("{what}, which it made, has been checked out since"))
            }
            Value::Absent => None,
            Value::Link(target)
                if all.iter().all(|it| it.name != *target)
                    && self.was_deleted_since(repository, &shift.name, target, packed) =>
            {
                Some(format!("{}, which {what} was on, has been deleted since", in_words(target)))
            }
            _ => self
                .in_the_way(folder, shift, all, packed)
                .map(|other| format!("{} is in the way of {what}", in_words(&other))),
        };
        account.map(|account| (account, Force::Cannot))
    }

    fn how_it_moved(&mut self, folder: &Path, shift: &Shift) -> String {
        let what = in_words(&shift.name);
        match &shift.now {
            Value::Absent => format!("{what} was deleted after it ran"),
            Value::Link(target) => format!("{what} was switched to {} after it ran", in_words(target)),
            Value::Unknown => format!("{what} was changed after it ran"),
            Value::Id(tip) => {
                let base = shift.after.id().or(shift.before.id());
                let commits =
                    self.git_in(folder).map_or_else(|| tip.clone(), |git| git.name_commits(tip, base));
                let verb = if shift.after == Value::Absent { "was made" } else { "was moved" };
                format!("{what} {verb} after it ran: {commits}")
            }
        }
    }

    /// Undoing a first commit leaves `HEAD` on a branch that is not there, as it was. Nothing else may.
    fn was_checked_out_since(&mut self, repository: &Repository<'_>, shift: &Shift, packed: &Packed) -> bool {
        let (view, folder) = (&mut self.view, &repository.folder);
        let made = repository.left(&shift.name).or(repository.left(Path::new(PACKED)));
        let made_at = made.and_then(|item| item.track.after()).map(|left| left.stat.ctime);
        heads(view, folder).iter().filter(|head| !repository.has_changed(head)).any(|head| {
            value_now(view, folder, head, packed) == Value::Link(shift.name.clone())
                && view.stat_at(&folder.join(head)).map(|stat| stat.mtime.nanos()) > made_at
        })
    }

    /// Whether the branch that `head` would be on again has been deleted. One with no commit yet is not there
    /// either. The reflog tells them apart, or else the time of the folder of branches.
    fn was_deleted_since(
        &mut self,
        repository: &Repository<'_>,
        head: &Path,
        branch: &Path,
        packed: &Packed,
    ) -> bool {
        let (view, folder) = (&mut self.view, &repository.folder);
        if !branch.starts_with("refs/heads")
            || repository.has_changed(branch)
            || value_now(view, folder, branch, packed) != Value::Absent
        {
            return false;
        }
        let branches_at = view.stat_at(&folder.join("refs/heads")).map(|stat| stat.mtime.nanos());
        let left = repository.items.iter().filter_map(|item| item.track.after());
        match self.first_logged(repository, &log_of(head)) {
            Some([old, _]) => old != Value::Absent,
            None => branches_at > left.map(|left| left.stat.ctime).max(),
        }
    }

    /// Refs are files, so `a` and `a/b` cannot both be there.
    fn in_the_way(
        &mut self,
        folder: &Path,
        shift: &Shift,
        all: &[Shift],
        packed: &Packed,
    ) -> Option<PathBuf> {
        if shift.now != Value::Absent {
            return None;
        }
        let view = &mut self.view;
        let mut others = loose_under(view, folder, &shift.name);
        others.extend(packed.names().filter(|name| name.starts_with(&shift.name)).cloned());
        let above =
            shift.name.ancestors().skip(1).filter(|up| value_now(view, folder, up, packed) != Value::Absent);
        others.extend(above.map(Path::to_owned));
        others
            .into_iter()
            .find(|name| !all.iter().any(|other| other.name == *name && other.before == Value::Absent))
    }

    /// The stash's reflog is the list of stashes itself, so it may neither be cut nor passed over.
    fn check_stash(&mut self, repository: &mut Repository<'_>, shifts: &[Shift]) {
        let (name, log) = (Path::new(STASH), log_of(Path::new(STASH)));
        if repository.is_made || !repository.has_changed(&log) || self.is_file_as_left(repository, &log) {
            return;
        }
        let old = repository.old(&log).and_then(|item| self.bytes_before(item));
        let now = self.view.read_at(&repository.folder.join(&log), LARGEST);
        let stashes = |log: &Option<Vec<u8>>| -> Vec<Value> {
            log_entries(log.as_deref().unwrap_or_default()).map(|[_, new]| new).collect()
        };
        if stashes(&old) == stashes(&now) {
            repository.untouched.insert(log);
        } else if !shifts.iter().any(|shift| shift.name == name && shift.has_moved_on()) {
            self.git_conflict(
                &repository.folder,
                name,
                "the stash was changed after it ran".into(),
                Force::Cannot,
            );
        }
    }

    fn check_objects(&mut self, repository: &Repository<'_>, shifts: &[Shift]) {
        let ids: Vec<String> = shifts.iter().filter_map(|shift| shift.before.id()).map(Into::into).collect();
        if self.will_have(repository, &ids) {
            return;
        }
        for shift in shifts {
            if let Some(id) = shift.before.id()
                && (ids.len() == 1 || !self.will_have(repository, &[id.into()]))
            {
                let account =
                    format!("git has since pruned commit {}, where {} was", &id[..7], in_words(&shift.name));
                return self.git_conflict(&repository.folder, &shift.name, account, Force::Cannot);
            }
        }
    }

    /// An old reflog comes back only if git still has the commits in it.
    pub(super) fn sort_out_logs(&mut self, repository: &mut Repository<'_>) {
        for name in repository.changed(Place::Log) {
            let Some(item) = repository.old(&name) else { continue };
            let is_still_there = was_appended_to(item) || !item.track.is_rewritten();
            if is_still_there || repository.untouched.contains(&name) {
                continue;
            }
            let ids = |log: Option<Vec<u8>>| -> BTreeSet<String> {
                log_entries(&log.unwrap_or_default())
                    .flatten()
                    .filter_map(|value| value.id().map(Into::into))
                    .collect()
            };
            let old = ids(self.bytes_before(item));
            let now = ids(self.view.read_at(&repository.folder.join(&name), LARGEST));
            if self.will_have(repository, &old.difference(&now).cloned().collect::<Vec<_>>()) {
                continue;
            }
            if name == log_of(Path::new(STASH)) {
                let account = "git has since pruned a stash that it dropped".into();
                self.git_conflict(&repository.folder, Path::new(STASH), account, Force::Cannot);
            }
            repository.untouched.insert(name);
        }
    }
}
