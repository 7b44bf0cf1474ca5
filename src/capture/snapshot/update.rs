//! Brings what has been saved up to date with the disk, and records every difference: as an operation of an open
//! call, or else as an outside operation.
//!
//! The operations are written before the snapshot is replaced. After a kill or a full disk, the next update starts
//! from the old snapshot again, and passes over the changes that are on record already.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use super::authors::Claims;
use super::calls::{Caller, Frozen, OpenCall, State};
use super::losses::{as_stored, losses_in};
use super::tops::{linked_tops, roots_with};
use super::{Closed, End, records};
use crate::disk::places::Places;
use crate::disk::{self, Time, spelling};
use crate::error::OrLog;
use crate::store::content::Writer;
use crate::store::snapshots::{self, Difference, Position, Rules, Snapshot, SnapshotDir, Tops, Tree, frozen};
use crate::store::tracks::compose;
use crate::store::{Begin, Event, Finished, Kind, PathChange, Store, Unsaved, append_event, tally};

/// A first snapshot that ends with less room than this, and files left out, did not fit.
const LEAST_ROOM: u64 = 1 << 20;

const NO_SNAPSHOT: &str =
    "the snapshot from before it was damaged or deleted, so its changes cannot be undone";

/// What an update looks at.
pub struct Extent<'a> {
    /// `None` if the workspace is not walked. Otherwise, the folders to cover beside those that the snapshot has.
    pub walks: Option<&'a [PathBuf]>,
    /// Whether the snapshot drops the folders that neither `walks` nor an open call needs.
    pub narrows: bool,
    /// The index of the call that has just reported its end, and how it ended.
    pub ending: Option<(usize, End)>,
}

/// A walk of the workspace whose result is not stored yet.
struct Walk {
    earlier: Option<Snapshot>,
    later: Snapshot,
    differs: bool,
    is_worth_storing: bool,
}

/// One update of a workspace's snapshot and of its open calls. The caller holds the workspace's lock.
pub struct Update<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub dir: &'a SnapshotDir,
    pub calls: &'a mut [OpenCall],
    pub writer: &'a Writer,
    /// Counts the files that have been looked at, for a progress line.
    pub seen: &'a AtomicU64,
    /// The workspace as the last walk found it.
    pub trees: &'a mut Vec<Tree>,
    /// Set if a first snapshot did not fit, so that its content is to be deleted again.
    pub is_discarded: &'a mut bool,
}

impl Update<'_> {
    /// Finds the changes, records them, and stores the new snapshot. Returns what the ending call did.
    pub fn run(&mut self, extent: &Extent<'_>) -> io::Result<Closed> {
        for path in self.calls.iter().flat_map(|open| &open.call.named) {
            // This is called only for its effect on Linux's cache of names, which is stale after a write under another
            // spelling.
            spelling::is_there(path);
        }
        let ending = extent.ending.map(|(at, _)| at);
        let mut walk = extent.walks.map(|roots| self.walk(roots)).transpose()?.flatten();
        // Named paths are scanned after the walk, so that the walk sees no change to them that their calls have missed.
        let mut claims = Claims::new(self.calls.len());
        for at in (0..self.calls.len())
            .filter(|at| ending.is_none_or(|ending| ending == *at) || extent.walks.is_some())
        {
            let mut changes = self.look_at_named(at, &claims)?;
            self.calls[at].keep_own_edits(&mut changes);
            let has_failed = extent.ending.is_some_and(|(ending, end)| ending == at && end.was_not_made);
            let claims_them = !has_failed && (self.calls[at].state != State::Lapsed || ending == Some(at));
            if claims_them { &mut claims.of_calls[at] } else { &mut claims.outside }.extend(changes);
        }
        if let Some(walk) = &mut walk {
            self.compare(walk, &mut claims, ending);
        }
        self.writer.commit()?;
        tally::count_bytes(self.store, self.writer.written());

        let (closed, own) = self.record(claims, extent.ending)?;
        if let Some(Walk { mut later, is_worth_storing, .. }) = walk {
            // The next update need not read the records of this one.
            let mut listed = self.store.listed().map_err(io::Error::other)?.peekable();
            let newest = listed.peek().cloned();
            if listed.find(|id| !own.contains(id)) == later.position.newest {
                later.position.newest = newest;
            }
            let is_narrowed = extent.narrows && self.narrow(&mut later, extent.walks.unwrap_or_default());
            match is_worth_storing || is_narrowed {
                true => self.dir.write(&later, self.store.syncs())?,
                false => self.dir.advance(&later.position)?,
            }
            self.dir.check_entries(later.trees.iter().map(Tree::entry_count).sum());
            *self.trees = later.trees;
        }
        Ok(closed)
    }

    fn rules<'w>(&'w self, tops_are: Tops, earlier: &Position) -> Rules<'w> {
        let trusts_earlier =
            self.store.content().damaged_at().is_none_or(|damaged| damaged < earlier.began.at);
        Rules { places: self.places, writer: self.writer, tops_are, trusts_earlier, seen: self.seen }
    }

    /// Scans the workspace. Returns `None` if a first snapshot does not fit in the store. Its content is then deleted,
    /// and the workspace gets no snapshot for a while.
    fn walk(&mut self, roots: &[PathBuf]) -> io::Result<Option<Walk>> {
        let earlier = match self.dir.read() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => None,
            earlier => earlier?,
        };
        if earlier.is_none() {
            self.calls.iter_mut().filter(|open| open.walks).for_each(|open| open.add_gap(NO_SNAPSHOT));
        }
        self.store.content().check_newest();
        let nothing = Snapshot::default();
        let Snapshot { position: since, trees: old } = earlier.as_ref().unwrap_or(&nothing);
        let mut position = records::position_now(self.store);
        position.roots = roots_with(self.places, since.roots.iter().chain(roots));
        let mut scan = snapshots::scan(&position.roots, old, &self.rules(Tops::Workspaces, since));

        // The former target of a symlink is scanned once more, since a call may have written through the link.
        let linked = linked_tops(self.places, &scan.trees);
        let mut others: Vec<PathBuf> = old
            .iter()
            .map(|tree| tree.top().to_owned())
            .filter(|top| !position.roots.contains(top))
            .collect();
        others.extend(linked.into_iter().filter(|top| !old.iter().any(|tree| tree.top() == top)));
        let behind_links = snapshots::scan(&others, old, &self.rules(Tops::Linked, since));
        scan.trees.extend(behind_links.trees);
        position.ended = self.store.stamp();

        let lacks_room =
            || scan.trees.iter().flat_map(Tree::left_out).any(|(_, why)| why == Unsaved::NoSpace);
        if earlier.is_none() && self.writer.room() < LEAST_ROOM && lacks_room() {
            self.dir.refuse(&format!("the workspace {}", Unsaved::NoSpace.in_words()))?;
            *self.is_discarded = true;
            return Ok(None);
        }
        if earlier.is_none() {
            position.pending = records::running(self.store);
        }
        let differs = scan.differs || behind_links.differs;
        let is_worth_storing = differs || scan.has_read_much || earlier.is_none();
        Ok(Some(Walk { earlier, later: Snapshot { position, trees: scan.trees }, differs, is_worth_storing }))
    }

    /// Drops the trees that are not needed any more, and returns whether there were any.
    fn narrow(&self, snapshot: &mut Snapshot, roots: &[PathBuf]) -> bool {
        let wanted =
            roots_with(self.places, roots.iter().chain(self.calls.iter().flat_map(|open| &open.call.roots)));
        let (count, is_wanted) =
            (snapshot.trees.len(), |tree: &Tree| wanted.iter().any(|root| root == tree.top()));
        let kept: Vec<Tree> = snapshot.trees.iter().filter(|tree| is_wanted(tree)).cloned().collect();
        let linked = linked_tops(self.places, &kept);
        snapshot.trees.retain(|tree| is_wanted(tree) || linked.iter().any(|top| top == tree.top()));
        snapshot.position.roots.retain(|root| wanted.contains(root));
        snapshot.trees.len() < count
    }

    /// Returns what has changed among the paths that were saved for one call alone, and saves those anew.
    fn look_at_named(&mut self, at: usize, claims: &Claims) -> io::Result<Vec<PathChange>> {
        let Some(Frozen { trees, position: since }) = self.calls[at].frozen.take() else {
            return Ok(Vec::new());
        };
        let Some(mut old) = frozen::thaw(trees, self.store.content()).or_log("read what a call saved") else {
            self.calls[at].add_gap(NO_SNAPSHOT);
            return Ok(Vec::new());
        };
        let mut spellings = spelling::Spellings::default();
        for respelt in Vec::from_iter(old.iter().filter_map(|tree| tree.of_new_spelling(&mut spellings))) {
            old.extend(old.iter().all(|tree| tree.top() != respelt.top()).then_some(respelt));
        }
        let tops: Vec<PathBuf> = old.iter().map(|tree| tree.top().to_owned()).collect();
        let mut position = records::position_now(self.store);
        let scan = snapshots::scan(&tops, &old, &self.rules(Tops::Named, &since));
        position.ended = self.store.stamp();
        let mut recorded = records::since(self.store, &self.places.workspace, &old, &since, &mut position);
        recorded.extend(claims.lists());
        let mut difference = Difference::between(&old, &scan.trees, since.ended.order);
        // A change that came before another guard process's change to the same file still belongs to this call.
        let mut changes = difference.account_for(&compose(recorded, Vec::new()), &since, &position);
        changes.extend(difference.into_changes(self.store, position.began.order));
        self.calls[at].frozen = Some(Frozen { trees: frozen::freeze(&scan.trees, self.writer)?, position });
        Ok(changes)
    }

    fn compare(
        &self,
        Walk { earlier, later, differs, .. }: &mut Walk,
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
        claims.share_out(changes, self.calls, ending, self.places);
    }

    /// Writes the operations. Returns what the ending call did, and the ids of all the new operations.
    fn record(
        &mut self,
        claims: Claims,
        ending: Option<(usize, End)>,
    ) -> io::Result<(Closed, Vec<crate::store::OperationId>)> {
        let (store, mut closed, mut ids) = (self.store, Closed::default(), Vec::new());
        let has_outside = claims.outside.iter().any(|change| change.kind.is_some());
        if has_outside {
            let begin = Begin::new(Kind::Outside, "changes outside any call", self.places);
            let changes = claims.outside.into_iter().map(|change| as_stored(store, change)).collect();
            ids.push(Finished { begin, changes, gaps: Vec::new(), ending: None }.record(store)?.0);
        }
        for (at, changes) in claims.of_calls.into_iter().enumerate() {
            let end = ending.filter(|(ending, _)| *ending == at).map(|(_, end)| end);
            let changes: Vec<PathChange> =
                changes.into_iter().map(|change| as_stored(store, change)).collect();
            let losses = losses_in(store, self.places, &changes);
            let open = &mut self.calls[at];
            if has_outside && open.state == State::Lapsed && open.caller == Caller::Hook && end.is_none() {
                open.add_gap(
                    "the call was still running when guard had stopped recording it, so some of its changes may be missing",
                );
            }
            let has_news = changes.iter().any(|change| change.kind.is_some())
                || (!open.gaps.is_empty() && (open.state == State::Running || end.is_some()));
            // The log lists a command even if it changed nothing.
            let is_listed_anyway = end.is_some() && open.recorded_as.is_none() && open.caller != Caller::Run;
            if has_news || is_listed_anyway {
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
            if end.is_none() && (has_news || open.frozen.is_some() || !open.gaps.is_empty()) {
                open.write(store)?;
            }
        }
        Ok((closed, ids))
    }

    /// Saves the paths that a new call names and that the workspace's snapshot does not cover. Returns their trees.
    pub fn save_named(&self, open: &mut OpenCall) -> io::Result<Vec<Tree>> {
        let is_folder = |path: &Path| matches!(disk::lstat(path), Ok(Some(stat)) if stat.is_dir());
        let is_covered = |path: &Path| {
            path.starts_with(&self.places.store)
                || (open.walks && self.trees.iter().any(|tree| tree.covers(path)))
        };
        // If a path's folders do not exist yet, the outermost missing one is watched, which covers all below it.
        let top_of = |path: &PathBuf| {
            path.ancestors().find(|step| step.parent().is_none_or(is_folder)).map(PathBuf::from)
        };
        let mut tops: Vec<PathBuf> =
            open.call.named.iter().filter(|path| !is_covered(path)).filter_map(top_of).collect();
        tops.sort();
        tops.dedup_by(|inner, outer| inner.starts_with(outer));
        if tops.is_empty() {
            return Ok(Vec::new());
        }
        let mut position =
            Position { pending: records::running(self.store), ..records::position_now(self.store) };
        let trees = snapshots::scan(&tops, &[], &self.rules(Tops::Named, &position)).trees;
        position.ended = self.store.stamp();
        open.frozen = Some(Frozen { trees: frozen::freeze(&trees, self.writer)?, position });
        self.writer.commit().map(|()| trees)
    }
}
