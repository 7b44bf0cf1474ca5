//! Compares the disk with the snapshots, records every difference, and stores the new snapshots. A difference is
//! attributed to an open *call* (a command or a use of an agent's tool), or else to an *outside* operation, which means
//! that no call made it.
//!
//! The operations are written before the snapshot is replaced. After a kill or a full disk, the next update starts from
//! the old snapshot again, and skips the changes that are already recorded.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use super::authors::{Claims, keep_own_edits};
use super::calls::{Caller, NamedSnapshot, OpenCall, State};
use super::losses::{losses_in, mark_if_unsaved};
use super::scan_roots::{linked_roots, roots_with};
use super::{Closed, End, records};
use crate::disk::places::Places;
use crate::disk::{self, Time, spelling};
use crate::error::OrLog;
use crate::store::content::Writer;
use crate::store::snapshots::{
    self, Difference, Position, Rules, ScanRootKind, Snapshot, SnapshotDir, Tree, frozen,
};
use crate::store::tracks::compose;
use crate::store::{Begin, Event, Finished, Kind, PathChange, Store, Unsaved, append_event, tally};

/// A first snapshot is discarded as too large if it left files out for lack of space, and less than this many bytes of
/// room remain.
const LEAST_ROOM: u64 = 1 << 20;

const NO_SNAPSHOT: &str =
    "the snapshot from before it was damaged or deleted, so its changes cannot be undone";

/// What an [`Update`] scans. The paths that open calls are expected to change are always scanned. But if a call is
/// ending and there is no full scan, only that call's paths are.
pub struct Extent<'a> {
    /// `Some` if the whole workspace is scanned. The slice has further scan roots to add to those of the snapshot.
    pub full_scan: Option<&'a [PathBuf]>,
    /// Whether the snapshot drops the scan roots that neither `full_scan` nor an open call needs.
    pub drops_unused_roots: bool,
    /// The index of the call that has just reported its end, and how it ended.
    pub ending: Option<(usize, End)>,
}

impl Extent<'static> {
    /// Scans everything that the snapshot covers.
    pub const FULL_SCAN: Self = Self { full_scan: Some(&[]), drops_unused_roots: false, ending: None };
    /// Scans only the paths that open calls name.
    pub const NAMED_PATHS: Self = Self { full_scan: None, drops_unused_roots: false, ending: None };
}

/// A scan of the whole workspace whose result is not stored yet.
struct FullScan {
    earlier: Option<Snapshot>,
    later: Snapshot,
    differs: bool,
    /// Whether to write the new snapshot. If not, only the stored snapshot's position is advanced.
    is_worth_storing: bool,
}

/// One round of comparing a workspace with its snapshots, recording the differences, and storing the new state. The
/// caller must hold the workspace's lock.
pub struct Update<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub dir: &'a SnapshotDir,
    pub calls: &'a mut [OpenCall],
    pub writer: &'a Writer,
    /// Counts the files that scans have visited, for a progress display.
    pub seen: &'a AtomicU64,
    /// Receives the trees of a full scan.
    pub trees: &'a mut Vec<Tree>,
    /// Set if the workspace's first snapshot did not fit in the store. The caller must then delete the unused content.
    pub is_discarded: &'a mut bool,
}

impl Update<'_> {
    /// Finds the changes, records them, and stores the new snapshot. Returns what the call in `extent.ending` did, or
    /// an empty result if no call is ending.
    pub fn run(&mut self, extent: &Extent<'_>) -> io::Result<Closed> {
        for path in self.calls.iter().flat_map(|open| &open.call.named) {
            // This is called only for its side effect. On a case-insensitive filesystem, Linux's directory entry cache
            // for `a` is stale after a write to `A`, and this call refreshes it.
            spelling::is_there(path);
        }
        let ending = extent.ending.map(|(at, _)| at);
        let mut full_scan = extent.full_scan.map(|roots| self.scan_workspace(roots)).transpose()?.flatten();
        // Named paths are scanned after the full scan. Any change to them that the full scan saw is then also seen
        // here, and is attributed to the call that names the path.
        let mut claims = Claims::new(self.calls.len());
        for at in (0..self.calls.len())
            .filter(|at| ending.is_none_or(|ending| ending == *at) || extent.full_scan.is_some())
        {
            let mut changes = self.rescan_named(at, &claims)?;
            keep_own_edits(&self.calls[at].call, &mut changes);
            let has_failed = extent.ending.is_some_and(|(ending, end)| ending == at && end.was_not_made);
            let claims_them =
                !has_failed && (self.calls[at].state != State::PresumedEnded || ending == Some(at));
            if claims_them {
                claims.of_calls[at].extend(changes);
            } else {
                claims.outside.extend(changes);
            }
        }
        if let Some(full_scan) = &mut full_scan {
            self.compare(full_scan, &mut claims, ending);
        }
        self.writer.commit()?;
        tally::count_bytes(self.store, self.writer.written());

        let (closed, recorded_ids) = self.record(claims, extent.ending)?;
        if let Some(FullScan { mut later, is_worth_storing, .. }) = full_scan {
            // The next update reads all operations after `position.newest`. If no other process has added one since the
            // scan began, that mark is moved past this update's own operations.
            let mut listed = self.store.listed().map_err(io::Error::other)?.peekable();
            let newest = listed.peek().cloned();
            if listed.find(|id| !recorded_ids.contains(id)) == later.position.newest {
                later.position.newest = newest;
            }
            let has_dropped_roots = extent.drops_unused_roots
                && self.drop_unused_roots(&mut later, extent.full_scan.unwrap_or_default());
            match is_worth_storing || has_dropped_roots {
                true => self.dir.write(&later, self.store.syncs())?,
                false => self.dir.advance(&later.position)?,
            }
            snapshots::refuse_if_too_large(self.dir, later.trees.iter().map(Tree::entry_count).sum());
            *self.trees = later.trees;
        }
        Ok(closed)
    }

    /// Returns the settings for a scan. The hashes of the scan at `earlier` are trusted unless the store has been found
    /// damaged since.
    fn rules<'w>(&'w self, root_kind: ScanRootKind, earlier: &Position) -> Rules<'w> {
        let trusts_earlier =
            self.store.content().damaged_at().is_none_or(|damaged| damaged < earlier.began.at);
        Rules { places: self.places, writer: self.writer, root_kind, trusts_earlier, seen: self.seen }
    }

    /// Scans the workspace, the snapshot's other scan roots, and `roots`. Returns `None` if this is the first snapshot
    /// and it does not fit in the store. The workspace then gets no snapshot for an hour.
    fn scan_workspace(&mut self, roots: &[PathBuf]) -> io::Result<Option<FullScan>> {
        let earlier = match self.dir.read() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => None,
            earlier => earlier?,
        };
        if earlier.is_none() {
            self.calls
                .iter_mut()
                .filter(|open| open.needs_full_scan)
                .for_each(|open| open.add_gap(NO_SNAPSHOT));
        }
        self.store.content().check_newest();
        let nothing = Snapshot::default();
        let Snapshot { position: since, trees: old } = earlier.as_ref().unwrap_or(&nothing);
        let mut position = records::position_now(self.store);
        position.roots = roots_with(self.places, since.roots.iter().chain(roots));
        let mut scan = snapshots::scan(&position.roots, old, &self.rules(ScanRootKind::Workspaces, since));

        // The former target of a symlink is scanned once more, since a call may have written through the link.
        let linked = linked_roots(self.places, &scan.trees);
        let mut others: Vec<PathBuf> = old
            .iter()
            .map(|tree| tree.root_path().to_owned())
            .filter(|root_path| !position.roots.contains(root_path))
            .collect();
        others.extend(
            linked.into_iter().filter(|root_path| !old.iter().any(|tree| tree.root_path() == root_path)),
        );
        let behind_links = snapshots::scan(&others, old, &self.rules(ScanRootKind::Linked, since));
        scan.trees.extend(behind_links.trees);
        position.ended = self.store.stamp();

        let lacks_room =
            || scan.trees.iter().flat_map(Tree::left_out).any(|(_, why)| why == Unsaved::NoSpace);
        if earlier.is_none() && self.writer.room() < LEAST_ROOM && lacks_room() {
            snapshots::refuse(self.dir, &format!("the workspace {}", Unsaved::NoSpace.in_words()))?;
            *self.is_discarded = true;
            return Ok(None);
        }
        if earlier.is_none() {
            position.pending = records::running(self.store);
        }
        let differs = scan.differs || behind_links.differs;
        let is_worth_storing = differs || scan.has_read_much || earlier.is_none();
        Ok(Some(FullScan {
            earlier,
            later: Snapshot { position, trees: scan.trees },
            differs,
            is_worth_storing,
        }))
    }

    /// Drops the trees that neither `roots` nor an open call needs, and returns whether there were any.
    fn drop_unused_roots(&self, snapshot: &mut Snapshot, roots: &[PathBuf]) -> bool {
        let wanted =
            roots_with(self.places, roots.iter().chain(self.calls.iter().flat_map(|open| &open.call.roots)));
        let (count, is_wanted) =
            (snapshot.trees.len(), |tree: &Tree| wanted.iter().any(|root| root == tree.root_path()));
        let kept: Vec<Tree> = snapshot.trees.iter().filter(|tree| is_wanted(tree)).cloned().collect();
        let linked = linked_roots(self.places, &kept);
        snapshot
            .trees
            .retain(|tree| is_wanted(tree) || linked.iter().any(|root_path| root_path == tree.root_path()));
        snapshot.position.roots.retain(|root| wanted.contains(root));
        snapshot.trees.len() < count
    }

    /// Scans the named paths of the call at index `at`, and replaces the call's own snapshot of them. Returns the
    /// changes that are neither recorded nor in `claims` already.
    fn rescan_named(&mut self, at: usize, claims: &Claims) -> io::Result<Vec<PathChange>> {
        let Some(NamedSnapshot { trees, position: since }) = self.calls[at].frozen.take() else {
            return Ok(Vec::new());
        };
        let Some(mut old) = frozen::thaw(trees, self.store.content()).or_log("read what a call saved") else {
            self.calls[at].add_gap(NO_SNAPSHOT);
            return Ok(Vec::new());
        };
        let mut spellings = spelling::Spellings::default();
        for respelt in Vec::from_iter(old.iter().filter_map(|tree| tree.of_new_spelling(&mut spellings))) {
            old.extend(old.iter().all(|tree| tree.root_path() != respelt.root_path()).then_some(respelt));
        }
        let root_paths: Vec<PathBuf> = old.iter().map(|tree| tree.root_path().to_owned()).collect();
        let mut position = records::position_now(self.store);
        let scan = snapshots::scan(&root_paths, &old, &self.rules(ScanRootKind::Named, &since));
        position.ended = self.store.stamp();
        let mut recorded = records::since(self.store, &self.places.workspace, &old, &since, &mut position);
        recorded.extend(claims.lists());
        let mut difference = Difference::between(&old, &scan.trees, since.ended.order);
        // This drops what other guard processes have recorded, and returns any changes to the same files that came
        // before theirs. Those still belong to this call.
        let mut changes = difference.account_for(&compose(recorded, Vec::new()), &since, &position);
        changes.extend(difference.into_changes(self.store, position.began.order));
        self.calls[at].frozen =
            Some(NamedSnapshot { trees: frozen::freeze(&scan.trees, self.writer)?, position });
        Ok(changes)
    }

    /// Compares the two snapshots of a full scan, and adds the changes that are not yet recorded or claimed to
    /// `claims`. `ending` is the index of the call that has just ended.
    fn compare(
        &self,
        FullScan { earlier, later, differs, .. }: &mut FullScan,
        claims: &mut Claims,
        ending: Option<usize>,
    ) {
        let Some(earlier) = earlier else { return };
        let mut recorded = records::since(
            self.store,
            &self.places.workspace,
            &earlier.trees,
            &earlier.position,
            &mut later.position,
        );
        recorded.extend(claims.lists());
        if !*differs && recorded.iter().all(Vec::is_empty) {
            return;
        }
        let mut difference = Difference::between(&earlier.trees, &later.trees, earlier.position.ended.order);
        let mut changes =
            difference.account_for(&compose(recorded, Vec::new()), &earlier.position, &later.position);
        changes.extend(difference.into_changes(self.store, later.position.began.order));
        claims.attribute(changes, self.calls, ending, self.store, self.places);
    }

    /// Writes `claims` to the history as operations. Returns what the call in `ending` did, and the ids of all the new
    /// operations.
    fn record(
        &mut self,
        claims: Claims,
        ending: Option<(usize, End)>,
    ) -> io::Result<(Closed, Vec<crate::store::OperationId>)> {
        let (store, mut closed, mut ids) = (self.store, Closed::default(), Vec::new());
        let has_outside = claims.outside.iter().any(|change| change.kind.is_some());
        if has_outside {
            let begin = Begin::new(Kind::Outside, "changes outside any call", self.places);
            let changes = claims.outside.into_iter().map(|change| mark_if_unsaved(store, change)).collect();
            ids.push(Finished { begin, changes, gaps: Vec::new(), ending: None }.record(store)?.0);
        }
        for (at, changes) in claims.of_calls.into_iter().enumerate() {
            let end = ending.filter(|(ending, _)| *ending == at).map(|(_, end)| end);
            let changes: Vec<PathChange> =
                changes.into_iter().map(|change| mark_if_unsaved(store, change)).collect();
            let losses = losses_in(store, self.places, &changes);
            let open = &mut self.calls[at];
            if has_outside
                && open.state == State::PresumedEnded
                && open.caller == Caller::Hook
                && end.is_none()
            {
                open.add_gap(
                    "the call was still running when guard had stopped recording it, so some of its changes may be missing",
                );
            }
            let has_something_to_record = changes.iter().any(|change| change.kind.is_some())
                || (!open.gaps.is_empty() && (open.state == State::Running || end.is_some()));
            // `guard log` lists a command even if it changed nothing.
            let is_listed_anyway = end.is_some() && open.recorded_as.is_none() && open.caller != Caller::Run;
            if has_something_to_record || is_listed_anyway {
                let (gaps, ending) =
                    ([std::mem::take(&mut open.gaps), losses].concat(), end.and_then(|end| end.ending));
                let (id, summary) =
                    Finished { begin: open.call.begin.clone(), changes, gaps: gaps.clone(), ending }
                        .record(store)?;
                (open.recorded_as, open.call.begin.at) = (Some(id.clone()), Time::now());
                open.call.begin.side_effects.clear();
                ids.push(id.clone());
                closed = if end.is_some() { Closed { id, summary, gaps } } else { closed };
            } else if let Some((end, id)) = end.zip(open.recorded_as.clone()) {
                append_event(store, &id, &Event::Ended(Time::now(), end.ending))
                    .or_log("note how a call ended");
                closed = Closed {
                    summary: store.find(&id).map(|it| it.summary).unwrap_or_default(),
                    id,
                    gaps: Vec::new(),
                };
            }
            if end.is_none() && (has_something_to_record || open.frozen.is_some() || !open.gaps.is_empty()) {
                open.write(store)?;
            }
        }
        Ok((closed, ids))
    }

    /// Saves the named paths of a new call in a snapshot of its own, except for paths that a full scan for the call
    /// covers. Returns the new trees.
    pub fn save_named(&self, open: &mut OpenCall) -> io::Result<Vec<Tree>> {
        let is_folder = |path: &Path| matches!(disk::lstat(path), Ok(Some(stat)) if stat.is_dir());
        let is_covered = |path: &Path| {
            path.starts_with(&self.places.store)
                || (open.needs_full_scan && self.trees.iter().any(|tree| tree.covers(path)))
        };
        // If a path's parent does not exist yet, the outermost missing folder becomes the scan root, which covers all
        // below it.
        let root_of = |path: &PathBuf| {
            path.ancestors().find(|step| step.parent().is_none_or(is_folder)).map(PathBuf::from)
        };
        let mut root_paths: Vec<PathBuf> =
            open.call.named.iter().filter(|path| !is_covered(path)).filter_map(root_of).collect();
        root_paths.sort();
        root_paths.dedup_by(|inner, outer| inner.starts_with(outer));
        if root_paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut position =
            Position { pending: records::running(self.store), ..records::position_now(self.store) };
        let trees = snapshots::scan(&root_paths, &[], &self.rules(ScanRootKind::Named, &position)).trees;
        position.ended = self.store.stamp();
        open.frozen = Some(NamedSnapshot { trees: frozen::freeze(&trees, self.writer)?, position });
        self.writer.commit().map(|()| trees)
    }
}
