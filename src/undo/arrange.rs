//! Turns goals into steps, and into the changes that those steps make.
//!
//! There are three rounds. First, files get their content back where they stand. Then what the operations made or moved
//! is taken away, deepest first, so that each path is still the one that they left. Then what they moved or deleted is
//! put back, shallowest first. Folders get their modes and times last.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::ConflictKind;
use super::filter::SkipReason;
use super::goal::{Goal, Wanted};
use super::merge::{self, LARGEST_TEXT};
use super::pass::Pass;
use super::request::Hunk;
use super::step::{Action, Script, depth};
use super::view::Handle;
use crate::disk::change::{ChangeKind, Size};
use crate::disk::hash::Hash;
use crate::disk::meta::Patch;
use crate::disk::places::in_trash;

use crate::disk::{self, Stat, Time, git, value};
use crate::store::{Content, PathChange, Trashed, Unsaved, Version, new_id};

/// Writes the script of one pass. Beside the script, it holds what the three rounds tell one another.
struct Arranger<'p, 'a> {
    pass: &'p mut Pass<'a>,
    script: Script,
    /// Maps the index of each goal to the index of its change in the script, once it has one.
    change_of: FxHashMap<usize, usize>,
    /// The temporary path of each moved file whose old path is not ready for it yet, by the index of its goal.
    parked: FxHashMap<usize, PathBuf>,

    /// For each hard-linked inode, a path that has been restored, so that the other names can be linked to it.
    linked: FxHashMap<(u64, u64), PathBuf>,
    written: FxHashSet<(u64, u64)>,
    taken_from_trash: FxHashSet<PathBuf>,
    /// Folders that the operations made, and that stay because others have put something in them.
    kept_folders: Vec<PathBuf>,
    /// The change, path and metadata of each folder that gets its metadata at the end.
    folder_patches: Vec<(usize, PathBuf, Patch)>,
}

/// Turns the goals into a script, and stores that in the pass's plan.
pub fn arrange(pass: &mut Pass<'_>, mut goals: Vec<Goal>) {
    mark_new_content(pass, &mut goals);
    goals.sort_by_cached_key(|goal| depth(&goal.home));
    let (script, change_of, parked, linked, written, taken_from_trash, kept_folders, folder_patches) =
        Default::default();
    let arranger = Arranger {
        pass,
        script,
        change_of,
        parked,
        linked,
        written,
        taken_from_trash,
        kept_folders,
        folder_patches,
    };
    pass.plan.script = arranger.run(goals);
}

/// make, cargo and reloaders go by mtime, so a file that takes the place of other content must look new.
fn mark_new_content(pass: &mut Pass<'_>, goals: &mut [Goal]) {
    let mut restored_links = FxHashSet::default();
    for goal in goals.iter_mut() {
        let Some(there) = pass.view.find(&goal.home).filter(|there| !pass.view.stat(*there).is_dir()) else {
            restored_links.extend(goal.shared_inode);
            continue;
        };
        if matches!(goal.want, Wanted::Nothing)
            || (matches!(goal.want, Wanted::Found) && goal.found == Some(there))
        {
            continue;
        }
        let wanted = goal.seen(&pass.view).map(|seen| seen.version);
        let now = Goal::new(PathBuf::new(), Some(there)).seen(&pass.view);
        // git compares its index's mtime with those in the work tree, so git's own files keep their times.
        let is_gits =
            git::name_in_git_folder(&goal.home).is_some() || pass.repository_of(&goal.home).is_some();
        goal.looks_new = !is_gits
            && pass.comparer().difference(&goal.home, now.as_ref(), wanted.as_ref())
                == Some(ConflictKind::Edited);
    }
    // Hard links share one mtime. A file keeps its old time if it is a saved copy, or if one of its other names was
    // only deleted.
    for goal in goals {
        let is_saved = goal.home.starts_with(pass.store.root()) || in_trash(&goal.home);
        goal.looks_new &=
            !is_saved && !goal.shared_inode.is_some_and(|inode| restored_links.contains(&inode));
    }
}

impl Arranger<'_, '_> {
    fn run(mut self, mut goals: Vec<Goal>) -> Script {
        for (at, goal) in goals.iter_mut().enumerate() {
            self.change_in_place(at, goal);
        }
        self.take_away(&goals);
        // A link needs the file's other name to be in its place, so the links come last.
        let mut links = Vec::new();
        for (at, goal) in goals.into_iter().enumerate() {
            match &goal.want {
                Wanted::Saved(old) if old.has_other_names() => links.push((at, goal)),
                _ => self.put_back(at, &goal),
            }
        }
        links.iter().for_each(|(at, goal)| self.put_back(*at, goal));
        for folder in self.kept_folders {
            let is_explained =
                self.pass.filter.holds_skipped(&folder) || self.pass.repository_of(&folder).is_some();
            if !is_explained && !self.pass.skip_if_built(&folder, true) {
                self.pass.plan.report.kept.push(folder);
            }
        }
        self.folder_patches.sort_by_key(|(_, path, _)| Reverse(depth(path)));
        for (change, path, patch) in self.folder_patches {
            self.script.set_metadata(change, &path, patch);
        }
        self.script
    }

    fn found_of(&self, goal: &Goal) -> Option<(Handle, PathBuf, Stat)> {
        goal.found.and_then(|found| {
            Some((found, self.pass.view.real(found)?.to_owned(), self.pass.view.stat(found)))
        })
    }

    /// Plans the writes to a file that keeps its inode. The goal then wants the found file, which may yet be moved.
    fn change_in_place(&mut self, at: usize, goal: &mut Goal) {
        let Some((found, path, stat)) = self.found_of(goal) else { return };
        if self.pass.request.lists_texts && !goal.is_moved {
            self.list_text(found, &path, &goal.want);
        }
        let is_still_shared = goal.kept_its_inode && goal.shared_inode.is_some() && stat.links > 1;
        let (size, source) = match &goal.want {
            Wanted::Found => (stat.size, None),
            Wanted::Text(bytes) if self.pass.view.read(found, LARGEST_TEXT).as_ref() == Some(bytes) => {
                (stat.size, None)
            }
            Wanted::Text(bytes) => (bytes.len() as u64, Some(Content::Blob(Hash::of_bytes(bytes)))),
            // A write in place is undone in place, so that hard links and open descriptors see the old content too.
            Wanted::Saved(old)
                if stat.is_file()
                    && old.stat.is_file()
                    && (old.stat.inode() == stat.inode() || is_still_shared) =>
            {
                (old.stat.size, Some(old.content.clone()))
            }
            Wanted::Saved(_) | Wanted::Nothing => return,
        };
        if let Wanted::Text(bytes) = std::mem::replace(&mut goal.want, Wanted::Found) {
            self.script.texts.push(bytes);
        }
        self.linked.extend(goal.shared_inode.map(|inode| (inode, goal.home.clone())));
        let patch = match source {
            Some(_) => goal.patch_for_writing(),
            None => goal.patch.clone().without_what_holds(&path, &stat),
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
        let from = Some(path.clone()).filter(|path| *path != goal.home);
        let change = PathChange::between(goal.home.clone(), Some(before), Some(after), (0, 0));
        let change = self
            .script
            .add(PathChange { from, kind: Some(kind), rewritten: source.is_some(), ..change }, goal.is_quiet);
        self.change_of.insert(at, change);
        if let Some(source) = source.filter(|_| self.written.insert(stat.inode())) {
            self.script.step(change, &path, Action::Write(source));
        }
        self.set_metadata(change, if stat.is_dir() { &goal.home } else { &path }, &stat, patch);
    }

    fn list_text(&mut self, found: Handle, path: &Path, want: &Wanted) {
        let wanted = match want {
            Wanted::Text(bytes) => Some(bytes.clone()),
            Wanted::Saved(old) if old.stat.is_file() => old.read(self.pass.store, LARGEST_TEXT),
            _ => None,
        };
        let texts = self.pass.view.read(found, LARGEST_TEXT).zip(wanted);
        let texts = texts.filter(|(written, wanted)| {
            written != wanted && merge::is_text(written) && merge::is_text(wanted)
        });
        self.pass.plan.texts.extend(texts.map(|(written, wanted)| Hunk {
            path: path.to_owned(),
            written,
            wanted,
        }));
    }

    fn set_metadata(&mut self, change: usize, path: &Path, stat: &Stat, patch: Patch) {
        match stat.is_dir() {
            _ if patch.is_empty() => {}
            true => self.folder_patches.push((change, path.to_owned(), patch)),
            false => self.script.set_metadata(change, path, patch),
        }
    }

    fn take_away(&mut self, goals: &[Goal]) {
        let leaves = |(_, goal): &(usize, &Goal)| goal.is_moved || !matches!(goal.want, Wanted::Found);
        let leaving =
            goals.iter().enumerate().filter(leaves).filter_map(|(at, goal)| Some((at, self.found_of(goal)?)));
        let mut leaving: Vec<_> = leaving.collect();
        leaving.sort_by_cached_key(|(_, (_, path, _))| Reverse(depth(path)));

        // These are the folders that are made, moved or removed, by their paths before and after.
        let is_new_folder = |goal: &&Goal| matches!(&goal.want, Wanted::Saved(old) if old.stat.is_dir());
        let mut unsettled: FxHashSet<&Path> =
            goals.iter().filter(is_new_folder).map(|goal| goal.home.as_path()).collect();
        // This lists what is removed from each folder that is itself removed. If that proves to be everything in the
        // folder, a single rename removes it all.
        let mut doomed: FxHashMap<&Path, Vec<(usize, &Path, Handle)>> = FxHashMap::default();
        for (at, (_, path, _)) in leaving.iter().filter(|(_, (_, _, stat))| stat.is_dir()) {
            unsettled.extend([path.as_path(), &goals[*at].home]);
            doomed
                .extend((!matches!(goals[*at].want, Wanted::Found)).then_some((path.as_path(), Vec::new())));
        }
        let is_settled =
            |folder: &Path| unsettled.is_empty() || !folder.ancestors().any(|up| unsettled.contains(up));

        for (at, (found, path, stat)) in &leaving {
            let goal = &goals[*at];
            self.pass.current = goal.operation;

            if matches!(goal.want, Wanted::Found) {
                let is_ready =
                    goal.home.parent().is_some_and(|up| is_settled(up) && self.pass.view.has_folder(up));
                let mut place = goal.home.clone();
                if !is_ready || self.pass.view.find(&place).is_some() {
                    let shelter = path.ancestors().skip(1).find(|up| is_settled(up)).unwrap_or(path);
                    place = shelter.join(format!(".guard-{}-{at}", new_id()));
                    self.parked.insert(*at, place.clone());
                }
                self.pass.view.put(path, None);
                self.pass.view.put(&place, Some(*found));
                self.script.step(self.change_of[at], &place, Action::MoveFrom(path.clone()));
                continue;
            }
            let inside = doomed.remove(path.as_path()).unwrap_or_default();
            let has_work = |names: Vec<OsString>| names.iter().any(|name| !value::is_litter(name.as_ref()));
            if stat.is_dir()
                && (!goal.goes_whole || self.pass.filter.holds_skipped(path))
                && has_work(self.pass.view.names(*found))
            {
                inside
                    .into_iter()
                    .for_each(|(at, path, handle)| self.remove_for(at, &goals[at], path, handle));
                if goal.goes_whole {
                    self.remove_around(path, *found)
                } else {
                    self.kept_folders.push(path.clone())
                }
                continue;
            }
            self.count(path, inside.iter().map(|(_, path, handle)| (*path, *handle)));
            // A redo must find each ref and reflog in the journal, to apply git's rules to it.
            let goes_singly = goal.place_in_trash().is_some()
                || (!goal.goes_whole && self.pass.repository_of(path).is_some());
            match path.parent().and_then(|parent| doomed.get_mut(parent)) {
                Some(siblings) if !goes_singly => {
                    siblings.push((*at, path, *found));
                    self.pass.view.put(path, None);
                }
                _ => self.remove_for(*at, goal, path, *found),
            }
        }
    }

    /// Adds up the size of the entries `inside`, and notes it as the size of `folder`, which goes in one rename.
    fn count<'p>(&mut self, folder: &Path, inside: impl Iterator<Item = (&'p Path, Handle)>) {
        let mut total = Size::default();
        for (path, stat) in inside.map(|(path, handle)| (path, self.pass.view.stat(handle))) {
            let size = if stat.is_dir() {
                self.pass.sizes.get(path).copied().unwrap_or_default()
            } else {
                Size { files: 1, bytes: stat.size, partial: false }
            };
            (total.files, total.bytes) = (total.files + size.files, total.bytes + size.bytes);
        }
        self.pass.sizes.extend((total.files > 0).then(|| (folder.to_owned(), total)));
    }

    fn remove_for(&mut self, at: usize, goal: &Goal, path: &Path, found: Handle) {
        let change = self.remove(path, found, goal.place_in_trash().cloned(), goal.is_quiet);
        self.change_of.insert(at, change);
    }

    /// Adds a step that moves `path` to the trash, and returns the index of its change.
    fn remove(&mut self, path: &Path, handle: Handle, place: Option<Trashed>, is_quiet: bool) -> usize {
        let stat = self.pass.view.stat(handle);
        let content = Content::Trashed(place.unwrap_or(Trashed { place: PathBuf::new(), mtime: stat.mtime }));
        let real = self.pass.view.real(handle).unwrap_or(path).to_owned();
        let change = PathChange::between(real, Some(Version::new(stat, content, None)), None, (0, 0));
        let change = self.script.add(change, is_quiet);
        self.script.step(change, path, Action::Trash);
        self.pass.view.put(path, None);
        change
    }

    /// Removes a tree that arrived in one rename, except for the skipped paths in it.
    fn remove_around(&mut self, path: &Path, handle: Handle) {
        if let Some((top, why)) = self.pass.filter.skipped(path) {
            let report = &mut self.pass.plan.report;
            return if why == SkipReason::Stale { &mut report.stale } else { &mut report.skipped }
                .push(top.to_owned());
        }
        let is_kept_in_part = self.pass.filter.holds_skipped(path) && self.pass.view.stat(handle).is_dir();
        for name in self.pass.view.names(handle).into_iter().filter(|_| is_kept_in_part) {
            if let Some(child) = self.pass.view.child(handle, &name) {
                self.remove_around(&path.join(name), child);
            }
        }
        if !is_kept_in_part || self.pass.view.names(handle).is_empty() {
            self.remove(path, handle, None, false);
        }
    }

    fn put_back(&mut self, at: usize, goal: &Goal) {
        let home = &goal.home;
        self.pass.current = goal.operation;

        let (old, source) = match &goal.want {
            Wanted::Nothing => return,
            Wanted::Found => {
                let Some((found, change)) =
                    goal.found.zip(self.change_of.get(&at).copied()).filter(|_| goal.is_moved)
                else {
                    return;
                };
                if let Some(place) = self.parked.remove(&at) {
                    self.make_room(home);
                    self.pass.view.put(&place, None);
                    self.pass.view.put(home, Some(found));
                    self.script.step(change, home, Action::MoveFrom(place));
                }
                let stat = self.pass.view.stat(found);
                // A new mtime would also show in the file's other hard links, and one of those may be a saved copy.
                if stat.is_file() && stat.links == 1 && goal.looks_new {
                    self.set_metadata(
                        change,
                        home,
                        &stat,
                        Patch { mtime: Some(Time::now()), ..Patch::default() },
                    );
                }
                return;
            }
            Wanted::Saved(old) => (old.stat, old.content.clone()),
            Wanted::Text(bytes) => {
                self.script.texts.push(bytes.clone());
                (Stat::of_new_file(bytes.len() as u64), Content::Blob(Hash::of_bytes(bytes)))
            }
        };
        if old.is_dir() && source == Content::None && self.kept_folders.contains(home) {
            return self.kept_folders.retain(|kept| kept != home);
        }
        self.make_room(home);
        let is_new =
            old.is_file() && goal.looks_new && goal.in_trash.as_ref().is_none_or(|saved| saved.links == 1);
        let (action, taken_from) = self.way_back(goal, &old, &source, is_new);
        let mut patch = if is_new { goal.patch_for_writing() } else { goal.patch.clone() };
        let mut stat = Stat { size: old.size, ..patch.applied_to(old) };
        if let Some((taken, found)) = taken_from.as_ref().zip(goal.in_trash.as_deref().copied()) {
            patch.mtime = patch.mtime.or(is_new.then(Time::now));
            patch = patch.without_what_holds(&taken.place, &found);
            stat = patch.applied_to(found);
        }
        let real = source_path(&source).filter(|_| old.is_dir());
        let handle = self.pass.view.add(real.map(Path::to_owned), stat);
        self.pass.view.put(home, Some(handle));

        let after = Version::new(stat, content_from(&source, &old), patch.xattrs.clone());
        // A version that comes back unchanged shares its memory with the journal that it was read from.
        let after = if let Wanted::Saved(old) = &goal.want
            && *old == after
        {
            old.clone()
        } else {
            after
        };
        let change = self.arrive(at, goal, after);

        self.script.changes[change].extra = taken_from
            .map(|taken| Box::new(crate::store::Extra { taken_from: Some(taken), ..Default::default() }));
        let is_link = matches!(action, Action::LinkTo(_));
        self.script.step(change, home, action);

        if old.links > 1 && !old.is_dir() {
            self.linked.entry(old.inode()).or_insert_with(|| home.clone());
        }
        if !is_link {
            self.set_metadata(change, home, &old, patch);
        }
    }

    /// Chooses the action that restores a saved version. Also returns the place in the trash that it empties, if any.
    fn way_back(
        &mut self,
        goal: &Goal,
        old: &Stat,
        source: &Content,
        is_new: bool,
    ) -> (Action, Option<Trashed>) {
        let has_other_names = old.links > 1 && !old.is_dir();
        if let Some(twin) = self.linked.get(&old.inode()).filter(|_| has_other_names) {
            return (Action::LinkTo(twin.clone()), None);
        }
        if let (Content::Trashed(trashed), Some(found)) = (source, &goal.in_trash) {
            // A small file that was replaced is copied out of the trash. If the copy is merged into later, a redo still
            // has the original.
            let replaces_a_file = old.is_file() && goal.found.is_some();
            let is_copied = (is_new || replaces_a_file) && old.size <= LARGEST_TEXT && !has_other_names;
            // A later undo may restore the file's other hard links, so the saved file must stay in the trash.
            if has_other_names && !self.pass.filter.is_everything() {
                return (Action::LinkTo(trashed.place.clone()), None);
            }
            let is_shared_copy =
                old.is_file() && !has_other_names && found.links > 1 && found.inode() != old.inode();
            if !is_copied
                && !is_shared_copy
                && (!has_other_names || self.taken_from_trash.insert(trashed.place.clone()))
            {
                return (Action::TakeBack, Some(trashed.clone()));
            }
        }

        (Action::Create(source.clone()), None)
    }

    /// Records that `after` arrives at the goal's home, and returns the index of the change. If the goal has removed a
    /// file first, the removal and the arrival become one change.
    fn arrive(&mut self, at: usize, goal: &Goal, after: Version) -> usize {
        let went = self
            .change_of
            .get(&at)
            .copied()
            .filter(|went| !self.script.changes[*went].is_dir() && !after.stat.is_dir());
        let Some(went) = went else {
            return self
                .script
                .add(PathChange::between(goal.home.clone(), None, Some(after), (0, 0)), goal.is_quiet);
        };
        let change = &mut self.script.changes[went];
        let from =
            Some(std::mem::replace(&mut change.path, goal.home.clone())).filter(|from| *from != goal.home);
        let kind = change.kind.map(|_| if goal.is_moved { ChangeKind::Move } else { ChangeKind::Modify });
        (change.from, change.kind, change.after, change.rewritten) = (from, kind, Some(after), true);
        went
    }

    /// Adds the steps that free `path` and give it a parent folder. What is in the way is usually a conflict.
    fn make_room(&mut self, path: &Path) {
        self.make_parent(path);
        let Some(obstacle) = self.pass.view.find(path) else { return };
        // A deleted ref `a/b` leaves the folder `a` behind, which is in the way of a ref called `a`.
        let is_leftover = self.pass.repository_of(path).is_some() && self.pass.view.stat(obstacle).is_dir();
        if !is_leftover && !value::is_litter(path) {
            self.pass.conflict(path, ConflictKind::Created);
        }
        if self.pass.filter.holds_skipped(path) && self.pass.request.force {
            self.pass.skip(path, SkipReason::Excluded, None);
        }
        self.remove(path, obstacle, None, false);
    }

    fn make_parent(&mut self, path: &Path) {
        let missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|up| !self.pass.view.has_folder(up)).collect();
        let Some(top) = missing.last() else { return };
        // A missing parent is no conflict inside a repository, since git removes its own empty folders.
        let is_missed = !self.pass.filter.is_limited()
            && self.pass.repository_of(top).is_none()
            && !value::is_litter(top);
        if is_missed || self.pass.view.find(top).is_some() {
            self.pass.conflict(top, ConflictKind::Removed);
        }
        for folder in missing.into_iter().rev() {
            if let Some(obstacle) = self.pass.view.find(folder) {
                self.remove(folder, obstacle, None, false);
            }
            let Some(stat) = folder.parent().and_then(|parent| self.pass.view.stat_at(parent)) else {
                continue;
            };
            let handle = self.pass.view.add(None, stat);
            self.pass.view.put(folder, Some(handle));
            let made = Version::new(stat, Content::None, None);
            let change =
                self.script.add(PathChange::between(folder.to_owned(), None, Some(made), (0, 0)), false);
            self.script.step(change, folder, Action::Mkdir);
        }
    }
}

fn source_path(source: &Content) -> Option<&Path> {
    if let Content::Trashed(trashed) = source { Some(&trashed.place) } else { None }
}

/// Returns the content that the rollback's journal records for a file restored from `source`. The journal must not name
/// a place in the trash, since that place belongs to the operation that filled it.
fn content_from(source: &Content, stat: &Stat) -> Content {
    match source_path(source) {
        None => source.clone(),
        Some(_) if stat.is_dir() => Content::NotSaved(Unsaved::Unlisted),
        Some(place) => Version::unread(place, *stat).content.clone(),
    }
}
