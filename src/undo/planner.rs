//! Makes a plan from tracks.
//!
//! A path that is left out can bring up new conflicts, and can settle others. So each pass plans from the start,
//! until one finds nothing more to leave.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::arrange::Script;
use super::compare::Comparer;
use super::conflict::{Conflict, Why};
use super::git;
use super::later::Later;
use super::plan::Plan;
use super::reach::{Left, Reach};
use super::request::Request;
use super::subjects::Subjects;
use super::view::{Handle, View};
use crate::disk::change::Size;
use crate::disk::hash::Hash;
use crate::disk::parallel;
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::places::Places;
use crate::disk::value::{self, Appraiser, Value};
use crate::store::tracks::{self, FolderMoves, Source, Track};
use crate::store::{Fault, Operation, Store, Version};

/// What all passes share.
pub struct Setting<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub operations: &'a [Operation],
    pub subjects: &'a Subjects,
    pub later: &'a Later<'a>,
    /// What is wrong with the saved content that the tracks begin with.
    pub faults: FxHashMap<Hash, Option<Fault>>,
    /// For changes that belong to no operation.
    own_appraiser: Appraiser,
}

/// One track to undo.
pub struct Item<'a> {
    pub track: std::borrow::Cow<'a, Track>,
    /// Where it goes back to. That is its origin, unless that lies in a moved folder that stays where it is.
    pub home: PathBuf,
    /// What is at the track's path. For a deleted file, that is what has been put in its place.
    pub found: Option<Handle>,
    pub is_moved: bool,
    pub if_changed: IfChanged,
}

/// What to do about an item whose path has been changed since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfChanged {
    Conflict,
    /// Leave it, without a word.
    Yield,
    /// Undo it all the same. A folder that the operation made goes with all that is in it.
    Prevail,
}

/// A path that the next pass is to leave alone.
struct Leave {
    path: PathBuf,
    why: Left,
    /// What to tell the user of it, beyond its name.
    remark: Option<String>,
}

/// One pass.
pub struct Planner<'a> {
    pub(super) setting: &'a Setting<'a>,
    pub(super) request: &'a Request,
    pub(super) reach: Reach<'a>,
    pub(super) view: View,
    pub(super) plan: Plan,
    pub(super) git: git::Repositories,
    pub(super) script: Script,
    /// The moves of folders that are undone.
    pub(super) moves: FolderMoves,
    /// What the folders that come or go in one rename hold, by the paths that are reported.
    pub(super) sizes: FxHashMap<PathBuf, Size>,
    /// The operation that the track at hand was last changed by, as its place in the list.
    pub(super) current: usize,
    left: Vec<(Source, bool)>,
    leave: Vec<Leave>,
}

impl<'a> Setting<'a> {
    pub fn new(
        store: &'a Store,
        places: &'a Places,
        operations: &'a [Operation],
        subjects: &'a Subjects,
        later: &'a Later<'a>,
    ) -> Self {
        let needed = subjects.tracks.iter().filter(|track| track.is_rewritten()).filter_map(Track::before);
        let needed: FxHashMap<Hash, &Version> = needed.filter_map(|old| Some((old.hash()?, old))).collect();
        let faults = parallel::map(Vec::from_iter(needed), |(hash, old)| (hash, old.fault(store)));
        let own_appraiser = Appraiser::new(&places.workspace, &places.home);
        Self {
            store,
            places,
            operations,
            subjects,
            later,
            faults: faults.into_iter().collect(),
            own_appraiser,
        }
    }

    pub fn plan(&'a self, request: &'a Request) -> Plan {
        let mut reach = Reach::new(&request.only);
        request.exclude.iter().for_each(|path| _ = reach.leave(path, Left::Skipped));
        request.hunks.iter().for_each(|hunk| _ = reach.leave(&hunk.path, Left::Picked));
        let mut remarks = Vec::new();
        loop {
            let mut planner = Planner::new(self, request, reach.clone());
            planner.run();
            let leave = std::mem::take(&mut planner.leave);
            // Leaving build output may settle conflicts that would otherwise be skipped.
            let has_new_stale =
                leave.iter().any(|it| it.why == Left::Stale && reach.left(&it.path).is_none());
            let mut is_settled = true;
            for Leave { path, why, remark } in
                leave.into_iter().filter(|it| !has_new_stale || it.why == Left::Stale)
            {
                is_settled &= !reach.leave(&path, why);
                remarks.extend(remark.filter(|remark| !remarks.contains(remark)));
            }
            if is_settled {
                planner.plan.report.remarks.append(&mut remarks);
                return planner.finish();
            }
        }
    }
}

impl<'a> Planner<'a> {
    pub(super) fn new(setting: &'a Setting<'a>, request: &'a Request, reach: Reach<'a>) -> Self {
        let (view, git, script, moves, sizes, leave) = Default::default();
        let plan = Plan { report: setting.subjects.report.clone(), ..Plan::default() };
        Self {
            setting,
            request,
            reach,
            view,
            plan,
            git,
            script,
            moves,
            sizes,
            current: 0,
            left: setting.subjects.left.clone(),
            leave,
        }
    }

    fn run(&mut self) {
        let mut tracks = self.open_trees();
        self.leave_both_ends(&tracks);
        let all_moves = FolderMoves::of(tracks.iter().map(|track| &**track));
        tracks.retain(|track| self.is_wanted(track));
        self.moves = FolderMoves::of(tracks.iter().map(|track| &**track));
        let items = self.locate(tracks, &all_moves);
        let items = self.sort_out_git(items);
        let mut goals = self.resolve(items);
        self.finish_git(&mut goals);
        self.arrange(goals);
    }

    pub(super) fn finish(mut self) -> Plan {
        self.plan.changes = self.script.reported(&self.sizes);
        self.plan.script = self.script;
        self.left.sort_unstable();
        self.plan.left = self.left;
        self.plan.tidy();
        self.plan
    }

    /// Takes apart each tree in the trash that cannot come back in one rename.
    fn open_trees(&mut self) -> Vec<std::borrow::Cow<'a, Track>> {
        let all = &self.setting.subjects.tracks;
        let is_saved_tree =
            |track: &Track| track.before().is_some_and(|old| old.is_tree() && old.trashed().is_some());
        all.iter().filter(|track| is_saved_tree(track)).for_each(|tree| self.check_trashed_tree(tree));
        let mut tracks: Vec<_> = all.iter().map(std::borrow::Cow::Borrowed).collect();
        loop {
            let moves = FolderMoves::of(tracks.iter().map(|track| &**track));
            let mut pieces = Vec::new();
            let mut has_opened = false;
            for tree in tracks.iter_mut().filter(|track| is_saved_tree(track)) {
                if self.must_open(tree, &moves) {
                    pieces.extend(tree.to_mut().split_trashed_tree());
                    has_opened |= !is_saved_tree(tree);
                }
            }
            if !has_opened {
                return tracks;
            }
            let owned = tracks.into_iter().map(std::borrow::Cow::into_owned).chain(pieces);
            tracks = tracks::join(owned.collect()).into_iter().map(std::borrow::Cow::Owned).collect();
        }
    }

    fn must_open(&mut self, tree: &Track, moves: &FolderMoves) -> bool {
        let (home, reach) = (&tree.origin, &self.reach);
        let is_wanted_in_part =
            reach.holds_left(home) || (!reach.is_asked_for(home) && reach.leads_to_asked(home));
        // A folder that has been made in its place is merged with, so that what others put there stays.
        let meets_a_folder = match tree.after() {
            Some(successor) => successor.stat.is_dir() && !successor.is_tree(),
            None => {
                !home.ends_with(".git")
                    && place_now(moves, home).is_some_and(|place| self.view.has_folder(&place))
            }
        };
        is_wanted_in_part || meets_a_folder
    }

    /// A move is undone whole or not at all. If it stays, so does all else that happened at its ends.
    fn leave_both_ends(&mut self, tracks: &[std::borrow::Cow<'a, Track>]) {
        let (reach, folders) = (&mut self.reach, FolderMoves::of(tracks.iter().map(|track| &**track)));
        let is_chosen = |why: Left| matches!(why, Left::Skipped | Left::Picked);
        let mut moves: Vec<_> = tracks.iter().filter(|track| is_move(track, &folders)).collect();
        loop {
            let count = moves.len();
            moves.retain(|track| {
                let stays = [&track.origin, &track.path].into_iter().any(|end| {
                    reach.left(end).is_some_and(|(_, why)| is_chosen(why))
                        || (reach.holds_left(end) && reach.left_in(end).any(|(_, why)| is_chosen(why)))
                });
                for end in [&track.origin, &track.path].into_iter().filter(|_| stays) {
                    reach.leave(end, Left::Skipped);
                }
                !stays
            });
            if moves.len() == count {
                return;
            }
        }
    }

    fn is_wanted(&mut self, track: &Track) -> bool {
        let (reach, ends) = (&self.reach, [&track.origin, &track.path]);
        if !ends.iter().any(|end| reach.is_asked_for(end)) {
            // The folders above a wanted path are needed too, if they are gone. The rest of them may follow later.
            let leads_there =
                track.is_dir() && track.after().is_none() && reach.leads_to_asked(&track.origin);
            self.leave_standing(track, track.is_reported);
            return leads_there;
        }
        let lefts = ends.map(|end| reach.left(end));
        let Some((top, why)) = lefts.iter().rev().flatten().next().copied() else {
            if track.is_dir() && reach.holds_left(&track.path) {
                self.leave_standing(track, false);
            }
            return true;
        };
        // Work that was moved into a build folder, or out of one, is still moved back.
        if why == Left::Stale && (lefts.contains(&None) || self.setting.subjects.edited.contains(&track.path))
        {
            return true;
        }
        self.note_left(track, top, why);
        false
    }

    /// Finds what is on the disk for each track.
    fn locate(&mut self, tracks: Vec<std::borrow::Cow<'a, Track>>, all_moves: &FolderMoves) -> Vec<Item<'a>> {
        let mut items: Vec<Item<'a>> = Vec::with_capacity(tracks.len());
        for mut track in tracks {
            let mut found = track.after().and_then(|_| self.view.find(&track.path));
            if found.is_none()
                && let Some(renamed) = self.find_renamed(&track)
            {
                found = self.view.find(&renamed);
                (track.to_mut().origin, track.to_mut().path) = (renamed.clone(), renamed);
            }
            let yields = !track.is_reported || value::is_litter(&track.path);
            items.push(Item {
                home: self.home_of(&track, all_moves),
                found,
                is_moved: is_move(&track, all_moves),
                if_changed: if yields { IfChanged::Yield } else { IfChanged::Conflict },
                track,
            });
        }
        // What is where a deleted file was may be another track's, or lie in a tree that is about to go.
        let claimed: FxHashSet<Handle> = items.iter().filter_map(|item| item.found).collect();
        let trees = items.iter().filter(|item| item.track.after().is_some_and(Version::is_tree));
        let trees: PathMap<()> = trees.map(|item| (item.track.path.clone(), ())).collect();
        for item in items.iter_mut().filter(|item| item.track.after().is_none()) {
            let place =
                place_now(all_moves, &item.track.origin).filter(|place| trees.nearest(place).is_none());
            item.found = place
                .and_then(|place| self.view.find_uncached(&place))
                .filter(|found| !claimed.contains(found));
        }
        items
    }

    fn home_of(&self, track: &Track, all_moves: &FolderMoves) -> PathBuf {
        let moved_folder = track.origin.parent().and_then(|folder| all_moves.new_paths.nearest(folder));
        match moved_folder.filter(|(from, _)| !self.moves.new_paths.contains(from)) {
            Some((from, to)) => rebased(&track.origin, from, &self.moves.old_paths.follow(to)),
            None => track.origin.clone(),
        }
    }

    pub(super) fn comparer(&self) -> Comparer<'a> {
        Comparer { store: self.setting.store, later: self.setting.later }
    }

    pub(super) fn take_up(&mut self, track: &Track) {
        self.current = track.sources.last().map_or(0, |(list, _)| *list);
    }

    /// The operations that changed the track, oldest first.
    pub(super) fn operations_of<'t>(
        &self,
        track: &'t Track,
    ) -> impl Iterator<Item = &'a Operation> + use<'a, 't> {
        let operations = self.setting.operations;
        track.sources.iter().filter_map(|(list, _)| operations.get(*list))
    }

    fn value_of(&self, path: &Path, is_dir: bool) -> Value {
        let Setting { subjects, operations, own_appraiser, .. } = self.setting;
        let appraiser =
            operations.get(self.current).and_then(|it| subjects.appraisers.get(&it.begin.workspace));
        if subjects.edited.contains(path) {
            Value::Work
        } else {
            appraiser.unwrap_or(own_appraiser).value(path, is_dir)
        }
    }

    /// The build folder that is, or holds, `path`.
    pub(super) fn build_folder(&self, path: &Path, is_dir: bool) -> Option<PathBuf> {
        if let Value::BuildOutput(folder) = self.value_of(path, is_dir) { Some(folder) } else { None }
    }

    /// Notes a conflict, and what the next pass is to leave alone because of it.
    pub(super) fn conflict(&mut self, path: &Path, why: Why) {
        let repository = self.git.repository_of(path);
        let is_dir = self.view.stat_at(path).is_none_or(|stat| stat.is_dir());
        // Build output and caches never block.
        let is_cache = !self.insists_on(path) && matches!(self.value_of(path, false), Value::SharedCache(_));
        if !self.leave_if_built(path, is_dir) && (self.request.skip_conflicts || is_cache) {
            match &repository {
                Some(repository) => self.leave(repository, Left::Git, None),
                None => self.leave(path, Left::Skipped, None),
            }
        }
        if why.is_loss() {
            self.plan.report.lost.push(path.to_owned());
        }
        let id = self.setting.operations.get(self.current).map(|it| it.origin().clone()).unwrap_or_default();
        let account = repository.as_ref().and_then(|folder| self.account_of_file(folder, path, why));
        self.plan.conflicts.push(Conflict { id, path: path.into(), why, merges: false, repository, account });
    }

    /// `--force` and `--path` ask even for build output and caches as they were.
    fn insists_on(&self, path: &Path) -> bool {
        self.request.force || self.reach.names(path)
    }

    /// Leaves all of the build folder that `path` lies in, if any, since half a build is of no use.
    pub(super) fn leave_if_built(&mut self, path: &Path, is_dir: bool) -> bool {
        if self.insists_on(path) || self.reach.left(path).is_some() {
            return false;
        }
        let Some(folder) = self.build_folder(path, is_dir) else { return false };
        self.leave(&folder, Left::Stale, None);
        true
    }

    pub(super) fn leave(&mut self, path: &Path, why: Left, remark: Option<String>) {
        self.leave.push(Leave { path: path.to_owned(), why, remark });
    }

    /// Reports that a track stays, along with all else at or under `top`.
    pub(super) fn note_left(&mut self, track: &Track, top: &Path, why: Left) {
        let report = &mut self.plan.report;
        let paths = if why == Left::Stale { &mut report.stale } else { &mut report.skipped };
        if track.is_reported && paths.last().is_none_or(|last| last != top) {
            paths.push(top.to_owned());
        }
        self.leave_standing(track, track.is_reported && why != Left::Stale);
    }

    /// Notes that the track's changes can still be undone later. If that `matters`, so can their operations.
    pub(super) fn leave_standing(&mut self, track: &Track, matters: bool) {
        self.left.extend(track.sources.iter().map(|source| (*source, matters)));
    }
}

fn is_move(track: &Track, folders: &FolderMoves) -> bool {
    track.before().is_some() && track.after().is_some() && folders.has_moved(track)
}

/// Where the name that was at `origin` is now. It is nowhere if another folder has moved to the place of its own.
pub(super) fn place_now(moves: &FolderMoves, origin: &Path) -> Option<PathBuf> {
    if moves.new_paths.is_empty() {
        return Some(origin.to_owned());
    }
    let (folder, name) = origin.parent().zip(origin.file_name())?;
    let now = moves.new_paths.follow(folder);
    (moves.old_paths.follow(&now) == folder).then(|| now.join(name))
}
