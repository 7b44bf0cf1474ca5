//! Works out what each file should become.
//!
//! It starts from the file as it is, and takes back the runs of its track from the newest to the oldest. Where the
//! file is not as a run left it, somebody has changed it since, and that change is merged or is a conflict.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::compare::Seen;
use super::conflict::Why;

use super::merge::{self, LARGEST_TEXT};
use super::planner::{IfChanged, Item, Planner, place_now};
use super::request::Hunk;
use super::view::Handle;
use crate::disk::hash::Hash;
use crate::disk::meta::{self, Patch};
use crate::disk::places::in_trash;
use crate::disk::{self, Stat, git, value};
use crate::store::tracks::{Run, Track};
use crate::store::{Content, Fault, Trashed, Unsaved, Version};

/// What is to be at a file's old path.
pub enum Want {
    Nothing,
    /// The file that was found, with the content that it has.
    Found,
    Saved(Box<Version>),
    Text(Vec<u8>),
}

/// What one file is to become.
pub struct Goal {
    pub home: PathBuf,
    pub found: Option<Handle>,
    pub want: Want,
    /// The metadata to give it.
    pub patch: Patch,
    pub is_moved: bool,
    /// Nobody would notice the change.
    pub is_quiet: bool,
    /// A folder that was found goes with all that is in it.
    pub goes_whole: bool,
    /// The place in a trash that a rollback took the found file from.
    pub returns_to: Option<Trashed>,
    /// Where the inode is, if a file with several names was written and then deleted.
    pub kept_inode: Option<PathBuf>,
    /// The inode that the file had, if it had other names too. It may have another by now, after a rollback and a redo.
    pub shared_inode: Option<(u64, u64)>,
    /// The undone operations left it the same inode.
    pub kept_its_inode: bool,
    /// What is at the place in the trash that a saved version names.
    pub in_trash: Option<Stat>,
    /// Its path now holds other content, so it must look new to build tools.
    pub looks_new: bool,
    /// The operation to name in a conflict, as its place in the list.
    pub operation: usize,
}

impl Goal {
    /// At first, the file is to stay as it is.
    pub fn new(home: PathBuf, found: Option<Handle>) -> Self {
        Self {
            home,
            found,
            want: if found.is_some() { Want::Found } else { Want::Nothing },
            patch: Patch::default(),
            is_moved: false,
            is_quiet: false,
            goes_whole: false,
            returns_to: None,
            kept_inode: None,
            shared_inode: None,
            kept_its_inode: false,
            in_trash: None,
            looks_new: false,
            operation: 0,
        }
    }

    /// The metadata for a file that is written. One that must look new keeps the time of that write.
    pub fn patch_for_writing(&self) -> Patch {
        Patch { mtime: self.patch.mtime.filter(|_| !self.looks_new), ..self.patch.clone() }
    }

    /// Takes the run back whole, whatever has happened since.
    fn take_back(&mut self, run: &Run) {
        let Some(before) = &run.before else { return self.want = Want::Nothing };
        let is_plain_folder = |version: &Version| version.stat.is_dir() && !version.is_tree();
        let keeps_content = run
            .after
            .as_ref()
            .is_some_and(|after| !run.rewritten || (is_plain_folder(before) && is_plain_folder(after)));
        match &run.after {
            Some(after) if keeps_content && !matches!(self.want, Want::Nothing) => {
                self.take_back_metadata(before, after)
            }
            _ => {
                (self.want, self.patch) = (Want::Saved(Box::new(before.clone())), before.metadata());
            }
        }
    }

    /// Gives back only what the run changed. A folder's mtime follows the names in it, and is left alone.
    fn take_back_metadata(&mut self, before: &Version, after: &Version) {
        let (old, new, patch) = (before.metadata(), after.metadata(), &mut self.patch);
        patch.mode = old.mode.filter(|_| old.mode != new.mode).or(patch.mode);
        patch.owner = old.owner.filter(|_| old.owner != new.owner).or(patch.owner);
        patch.mtime = old.mtime.filter(|_| old.mtime != new.mtime && !before.stat.is_dir()).or(patch.mtime);
        if old.xattrs.is_some() && old.xattrs != new.xattrs {
            patch.xattrs = old.xattrs;
        }
    }
}

impl<'a> Planner<'a> {
    pub(super) fn resolve(&mut self, mut items: Vec<Item<'a>>) -> Vec<Goal> {
        self.defer_to_latest_links(&mut items);
        let resumed = self.setting.later.rewritten_in_part();
        let returning =
            items.iter().filter(|item| item.track.before().is_some()).map(|item| item.home.as_path());
        let homes = std::cell::LazyCell::new(|| FxHashSet::from_iter(returning));
        let mut goals = Vec::with_capacity(items.len());
        for item in &items {
            self.take_up(&item.track);
            // The rest of a file's hunks can only be undone by merging.
            let may_merge = self.request.merge || resumed.contains(&item.track.path);
            goals.extend(self.goal_of(item, may_merge, &|home| homes.contains(home)));
        }
        self.add_kept_inodes(&mut goals);
        self.add_other_names(&mut goals);
        for hunk in &self.request.hunks {
            goals.extend(self.goal_of_hunk(hunk));
        }
        goals
    }

    /// Returns `None` if the file is to stay as it is. A conflict is noted, and planned as `--force` would go.
    fn goal_of(&mut self, item: &Item<'a>, may_merge: bool, is_home: &dyn Fn(&Path) -> bool) -> Option<Goal> {
        let track = &*item.track;
        let path = item.found.and_then(|found| self.view.real(found)).unwrap_or(&track.path).to_owned();
        let mut goal = Goal {
            is_moved: item.is_moved,
            is_quiet: !track.is_reported,
            goes_whole: item.if_changed == IfChanged::Prevail || track.after().is_some_and(Version::is_tree),
            kept_inode: track.extra.as_ref().and_then(|extra| extra.kept_inode.clone()),
            shared_inode: track.before().filter(|old| old.has_other_names()).map(|old| old.stat.inode()),
            kept_its_inode: track
                .before()
                .zip(track.after())
                .is_some_and(|(old, new)| old.stat.inode() == new.stat.inode()),
            operation: self.current,
            ..Goal::new(item.home.clone(), item.found)
        };
        if self.was_moved_back(item) || self.is_unsaved_build_output(item) {
            return None;
        }
        if self.shares_its_folder(item) {
            self.check_sharing(item, &path, is_home);
            goal.patch = Patch { mtime: None, ..track.before()?.metadata() };
            return Some(goal);
        }

        let conflicts = self.plan.conflicts.len();
        let mut is_as_left = true;
        for run in track.runs.iter().rev() {
            let Some(why) = self.difference(&path, &goal, run) else {
                goal.take_back(run);
                continue;
            };
            is_as_left = false;
            let only_moves = !run.rewritten && run.before.is_some() && run.after.is_some() && item.is_moved;
            match item.if_changed {
                _ if !only_moves
                    && (item.if_changed != IfChanged::Prevail || !track.is_dir())
                    && self.is_like(&path, &goal, run.before.as_ref()) =>
                {
                    continue;
                }
                IfChanged::Yield => return None,
                IfChanged::Prevail => {}
                IfChanged::Conflict => match self.merge_run(&path, &mut goal, run, why, may_merge) {
                    Ok(()) => continue,
                    Err(why) => self.conflict(&path, why),
                },
            }
            goal.take_back(run);
        }
        if let Some(found) = item
            .found
            .filter(|_| track.after().is_some_and(Version::is_tree) && !matches!(goal.want, Want::Found))
        {
            self.check_arrived_tree(track, found);
        }
        if is_as_left && self.plan.conflicts.len() == conflicts {
            goal.returns_to = track.extra.as_ref().and_then(|extra| extra.taken_from.clone());
        }
        self.can_come_back(item, &mut goal).then_some(goal)
    }

    /// make, cargo and reloaders go by mtime, so a file that takes the place of other content must look new.
    pub(super) fn mark_new_content(&mut self, goals: &mut [Goal]) {
        let mut restored_links = FxHashSet::default();
        for goal in goals.iter_mut() {
            let Some(there) = self.view.find(&goal.home).filter(|there| !self.view.stat(*there).is_dir())
            else {
                restored_links.extend(goal.shared_inode);
                continue;
            };
            if matches!(goal.want, Want::Nothing)
                || (matches!(goal.want, Want::Found) && goal.found == Some(there))
            {
                continue;
            }
            let wanted = self.seen(goal).map(|seen| seen.version);
            let now = self.seen(&Goal::new(PathBuf::new(), Some(there)));
            // git compares the time of its index with those of the work tree, so its own files keep theirs.
            let is_gits =
                git::name_in_git_folder(&goal.home).is_some() || self.git.repository_of(&goal.home).is_some();
            goal.looks_new = !is_gits
                && self.comparer().difference(&goal.home, now.as_ref(), wanted.as_ref()) == Some(Why::Edited);
        }
        // The names of one file share its time. A name that was only deleted keeps that, and so does a link in the trash.
        for goal in goals {
            let is_saved = goal.home.starts_with(self.setting.store.root()) || in_trash(&goal.home);
            goal.looks_new &=
                !is_saved && !goal.shared_inode.is_some_and(|inode| restored_links.contains(&inode));
        }
    }

    /// The file as the goal has it so far.
    fn seen(&self, goal: &Goal) -> Option<Seen<'_>> {
        let on_disk = || goal.found.and_then(|found| Some((self.view.real(found)?, self.view.stat(found))));
        let mut seen = match &goal.want {
            Want::Nothing => return None,
            Want::Found => on_disk()
                .map(|(real, stat)| Seen { version: Version::unread(real, stat), real: Some(real) })?,
            Want::Saved(version) => Seen { version: (**version).clone(), real: None },
            Want::Text(bytes) => {
                let stat = Stat { size: bytes.len() as u64, ..on_disk()?.1 };
                Seen { version: Version::new(stat, Content::Blob(Hash::of_bytes(bytes)), None), real: None }
            }
        };
        seen.version.stat = goal.patch.applied_to(seen.version.stat);
        Some(seen)
    }

    fn is_like(&self, path: &Path, goal: &Goal, version: Option<&Version>) -> bool {
        let seen = self.seen(goal);
        // Nothing tells what a tree held, so only the very same folder is like it.
        let is_other_tree = seen
            .as_ref()
            .zip(version)
            .is_some_and(|(now, old)| old.is_tree() && !now.version.stat.is_same_inode(&old.stat));
        !is_other_tree && self.comparer().difference(path, seen.as_ref(), version).is_none()
    }

    /// How the file differs from what the run left.
    fn difference(&self, path: &Path, goal: &Goal, run: &Run) -> Option<Why> {
        let (seen, comparer) = (self.seen(goal), self.comparer());
        let why = comparer.difference(path, seen.as_ref(), run.after.as_ref());
        let is_also_seen = || {
            run.also_seen.iter().any(|left| comparer.difference(path, seen.as_ref(), left.as_ref()).is_none())
        };
        let has_new_xattrs = || {
            let (real, after) = seen.as_ref()?.real.zip(run.after.as_ref())?;
            let (left, old) = after.xattrs.as_ref().zip(run.before.as_ref()?.xattrs.as_ref())?;
            (left != old && meta::xattrs(real) != *left).then_some(Why::Metadata)
        };
        why.or_else(has_new_xattrs).filter(|_| !is_also_seen())
    }

    /// Whether the file is as the item's last run left it.
    pub(super) fn is_as_left(&self, item: &Item<'_>) -> bool {
        let goal = Goal::new(PathBuf::new(), item.found);
        item.track.runs.last().is_some_and(|run| self.difference(&item.track.path, &goal, run).is_none())
    }

    /// Takes the run's changes out of a file that has been changed since, and keeps the rest.
    fn merge_run(
        &mut self,
        path: &Path,
        goal: &mut Goal,
        run: &Run,
        why: Why,
        may_merge: bool,
    ) -> Result<(), Why> {
        let (Some(before), Some(after), Some(now)) =
            (&run.before, &run.after, self.seen(goal).map(|seen| seen.version))
        else {
            return Err(why);
        };
        let are_same_type = [before, after].iter().all(|it| it.stat.file_type() == now.stat.file_type());
        if !may_merge
            || !are_same_type
            || self.build_folder(path, false).is_some()
            || git::name_in_git_folder(path).is_some()
        {
            return Err(why);
        }
        let [old_mode, left_mode, mode] = [before, after, &now].map(|version| version.stat.mode);
        if old_mode != left_mode && mode != left_mode && mode != old_mode {
            return Err(Why::Metadata);
        }
        if run.rewritten && !now.stat.is_dir() {
            let found = goal.found.filter(|found| self.view.stat(*found).is_file()).ok_or(why)?;
            let text = match &goal.want {
                Want::Text(bytes) => Some(bytes.clone()),
                Want::Saved(version) => version.read(self.setting.store, LARGEST_TEXT),
                _ => self.view.read(found, LARGEST_TEXT),
            };
            let ((text, left), old) = text
                .zip(self.bytes_left(after, path))
                .zip(before.read(self.setting.store, LARGEST_TEXT))
                .ok_or(why)?;
            goal.want =
                Want::Text(if text == left { old } else { self.merge_texts(path, &left, &text, &old)? });
        }
        let mtime = goal.patch.mtime;
        goal.take_back_metadata(before, after);
        // The file has been written since, so its old time would hide that.
        goal.patch.mtime = if why == Why::Metadata && !run.rewritten { goal.patch.mtime } else { mtime };
        if why != Why::Metadata {
            self.plan.report.merged.push(goal.home.clone());
        }
        Ok(())
    }

    /// What a run left in a file. If that was not saved, a file that has only grown still begins with it.
    pub(super) fn bytes_left(&self, after: &Version, path: &Path) -> Option<Vec<u8>> {
        let store = self.setting.store;
        let start = || {
            let mut bytes =
                Version::unread(path, disk::lstat(path).ok()??).read_or_find(store, path, LARGEST_TEXT)?;
            bytes.truncate(after.stat.size as usize);
            (after.hash() == Some(Hash::of_bytes(&bytes))).then_some(bytes)
        };
        let saved_later = || self.setting.later.saved_copy_of(after)?.read(store, LARGEST_TEXT);
        after.read(store, LARGEST_TEXT).or_else(start).or_else(saved_later)
    }

    fn merge_texts(&mut self, path: &Path, left: &[u8], now: &[u8], wanted: &[u8]) -> Result<Vec<u8>, Why> {
        if ![left, now, wanted].into_iter().all(merge::is_text) {
            return Err(Why::Edited);
        }
        match merge::merge(left, now, wanted) {
            Some(merged) => Ok(merged),
            None if self.request.markers => {
                self.plan.report.marked.push(path.to_owned());
                Ok(merge::with_markers(left, now, wanted))
            }
            None => Err(Why::Overlaps),
        }
    }

    /// Takes back the hunks that the user chose in a file.
    fn goal_of_hunk(&mut self, Hunk { path, written, wanted }: &Hunk) -> Option<Goal> {
        let found = self.view.find(path);
        let now = found
            .ok_or(Why::Removed)
            .and_then(|found| self.view.read(found, LARGEST_TEXT).ok_or(Why::Edited));
        let merged = now.and_then(|now| self.merge_texts(path, written, &now, wanted));
        let merged = merged.inspect_err(|why| self.conflict(path, *why)).ok()?;
        Some(Goal { want: Want::Text(merged), ..Goal::new(self.moves.old_paths.follow(path), found) })
    }

    fn was_moved_back(&mut self, item: &Item<'_>) -> bool {
        if !item.is_moved || item.found.is_some() {
            return false;
        }
        let found = place_now(&self.moves, &item.home).and_then(|place| self.view.find(&place));
        let is_it = |old: &Version| {
            found.is_some_and(|found| !old.stat.is_dir() || self.view.stat(found).is_same_inode(&old.stat))
        };
        item.track.before().is_some_and(is_it)
            && self.is_like(&item.home, &Goal::new(PathBuf::new(), found), item.track.before())
    }

    /// A snapshot only notices that big build output has changed, and cannot take that back.
    fn is_unsaved_build_output(&mut self, item: &Item<'_>) -> bool {
        let track = &item.track;
        let is_left_out = |version: &Version| {
            version.is_tree() && version.unsaved().is_some_and(|why| why != Unsaved::Unlisted)
        };
        let is_unsaved = track.is_lasting_folder()
            && track.is_rewritten()
            && (track.before().is_some_and(is_left_out)
                || track
                    .after()
                    .is_some_and(|new| is_left_out(new) && new.unsaved() != Some(Unsaved::BuildOutput)));
        let is_built = track
            .before()
            .into_iter()
            .chain(track.after())
            .any(|it| it.unsaved() == Some(Unsaved::BuildOutput));
        if is_unsaved {
            if is_built { &mut self.plan.report.stale } else { &mut self.plan.report.lost }
                .push(track.path.clone());
        }
        is_unsaved && !item.is_moved
    }

    /// Whether it is a deleted folder in whose place another has been made.
    fn shares_its_folder(&self, item: &Item<'_>) -> bool {
        let is_plain_folder = |old: &Version| old.stat.is_dir() && !old.is_tree();
        item.track.after().is_none()
            && item.if_changed != IfChanged::Prevail
            && item.track.before().is_some_and(is_plain_folder)
            && item.found.is_some_and(|found| self.view.stat(found).is_dir())
    }

    /// A deleted folder may come back into a newer one, so that only the files in it can be in conflict. That
    /// takes leave to merge if the newer one has files of its own.
    fn check_sharing(&mut self, item: &Item<'_>, path: &Path, is_home: &dyn Fn(&Path) -> bool) {
        let is_resumed = self.operations_of(&item.track).any(|operation| !operation.reversals.is_empty());
        if is_resumed || self.git.repository_of(path).is_some() || item.if_changed != IfChanged::Conflict {
            return;
        }
        let is_foreign = |name: &std::ffi::OsString| {
            !is_home(&item.home.join(name))
                && !value::is_litter(name.as_ref())
                && self.build_folder(&path.join(name), true).is_none()
        };
        let has_own_files = || item.found.is_some_and(|found| self.view.names(found).iter().any(is_foreign));
        // Two builds must not be mixed.
        if self.build_folder(path, true).is_some()
            || !(self.request.merge || self.request.skip_conflicts || !has_own_files())
        {
            self.conflict(path, Why::Created);
        }
    }

    /// Checks what was saved. If it is not there, whatever is at the path stays, since nothing better can be put there.
    fn can_come_back(&mut self, item: &Item<'_>, goal: &mut Goal) -> bool {
        let Want::Saved(old) = &mut goal.want else { return true };
        if old.unsaved().is_some()
            && let Some(saved) = self.setting.later.saved_copy_of(old)
        {
            old.content = saved.content.clone();
        }
        let path = &item.track.origin;
        let has_expired =
            self.operations_of(&item.track).next().is_some_and(|first| first.has_expired_at(path));
        let fault = match &old.content {
            Content::Trashed(trashed) => {
                goal.in_trash = disk::lstat(&trashed.place).ok().flatten();
                // A write through another name may have been undone since, which leaves only a new time.
                let is_as_saved = |found: Stat| {
                    let seen =
                        Seen { version: Version::unread(&trashed.place, found), real: Some(&trashed.place) };
                    let saved = self.setting.later.saved_copy_of(old).filter(|saved| saved.hash().is_some());
                    saved.is_some_and(|saved| {
                        self.comparer().difference(path, Some(&seen), Some(&saved)) != Some(Why::Edited)
                    })
                };
                let is_written_back =
                    || old.has_other_names() && self.writes_through_another_name(&item.track);
                trashed
                    .fault(&old.stat, goal.in_trash)
                    .filter(|_| !goal.in_trash.is_some_and(|found| is_as_saved(found) || is_written_back()))
            }
            Content::Blob(hash) => {
                self.setting.faults.get(hash).copied().unwrap_or_else(|| old.fault(self.setting.store))
            }
            Content::NotSaved(_) => Some(Fault::Missing),
            // A folder is of no use without the files that were in it.
            Content::None if has_expired && old.stat.is_dir() => Some(Fault::Missing),
            Content::None | Content::Target(_) => None,
        };
        match fault {
            None => return true,
            // git sets the time of an object that it finds it has already, through any link.
            Some(Fault::Altered) if goal.in_trash.is_some() && item.if_changed == IfChanged::Yield => {
                return true;
            }
            Some(Fault::Altered) => self.conflict(path, Why::SavedAltered),
            Some(Fault::Missing) if has_expired => self.plan.report.expired.push(path.clone()),
            Some(Fault::Missing) if old.unsaved().is_some_and(|why| why != Unsaved::Unread) => {
                self.plan.report.lost.push(path.clone())
            }
            Some(Fault::Missing) => self.conflict(path, Why::SavedMissing),
        }
        // A file in the trash that has been written to is still better than none.
        goal.in_trash.is_some_and(|found| found.file_type() == old.stat.file_type())
    }

    /// Looks for a file that was edited, and that somebody has since renamed with no guard to see it.
    pub(super) fn find_renamed(&self, track: &Track) -> Option<PathBuf> {
        let left =
            track.after().filter(|left| left.stat.is_file() && left.stat.size > 0 && self.request.merge)?;
        if track.before().is_none()
            || track.origin != track.path
            || git::name_in_git_folder(&track.path).is_some()
        {
            return None;
        }
        let mut arrivals =
            self.setting.later.arrivals(&self.setting.places.workspace).iter().filter(|(path, stat)| {
                let is_same_inode = stat.born != 0 && stat.is_same_inode(&left.stat);
                let seen = Seen { version: Version::unread(path, *stat), real: Some(path) };
                is_same_inode
                    || (stat.size == left.stat.size
                        && left.hash().is_some()
                        && self.comparer().difference(path, Some(&seen), Some(left)).is_none())
            });
        arrivals.next().filter(|_| arrivals.next().is_none()).map(|(path, _)| path.clone())
    }
}
