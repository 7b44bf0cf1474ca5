//! Each event makes a *cut*: the snapshot is brought up to date, and what changed since the last cut
//! becomes an operation of one open call. The new snapshot replaces the old only once that operation is
//! closed, so after a crash or a full disk the next cut finds the same changes again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Tracker;
use crate::capture::snapshot::Closed;
use crate::capture::snapshot::calls::Caller;
use crate::disk::{Time, spelling};
use crate::error::OrLog;
use crate::store::snapshots::{self, Comparison, Rules, Scan, Shelf};
use crate::store::{Ending, Event, Recorder};

/// A shelf, and what the disk holds by now.
struct Update {
    shelf: Shelf,
    scan: Scan,
}

/// Whose the changes of a cut are.
#[derive(Clone, Copy)]
pub(super) enum Claim {
    Nobody,
    Running(usize),
    Ended(usize, Option<Ending>),
}

#[derive(Default)]
pub(super) struct Cut {
    pub closed: Closed,
    differs: bool,
    workspace: Option<Shelf>,
}

impl<'a> Tracker<'a> {
    /// From here on, cuts take in the whole workspace.
    pub(super) fn cover_workspace(&mut self) -> io::Result<()> {
        // Calls that began without its snapshot must not be measured against what that held long ago.
        if !self.calls.is_whole && !self.calls.open.is_empty() {
            let mut shelf = self.shelf(&self.area.workspace())?;
            if shelf.stage(shelf.scan(&[&self.places.workspace], &self.rules(false)))? {
                shelf.commit()?;
            }
        }
        self.calls.is_whole = true;
        Ok(())
    }

    pub(super) fn cut_for_claimant(&mut self) -> io::Result<Option<Shelf>> {
        let claimant = self.calls.claimant();
        let cut = self.cut(claimant.map_or(Claim::Nobody, Claim::Running))?;
        if claimant.is_none() && cut.differs {
            for call in self.calls.open.iter_mut().filter(|call| call.caller == Caller::Hook) {
                call.add_gap("guard took it for finished too soon, and missed what it changed meanwhile");
            }
        }
        Ok(cut.workspace)
    }

    pub(super) fn cut(&mut self, claim: Claim) -> io::Result<Cut> {
        for path in self.calls.open.iter().flat_map(|call| &call.named) {
            // For its effect: after a write under one spelling, Linux's cache of the others is stale.
            spelling::is_there(path);
        }
        let mut updates = Vec::new();
        if self.calls.is_whole {
            updates.push(self.update(
                &self.area.workspace(),
                std::slice::from_ref(&self.places.workspace),
                false,
            )?);
        }
        let mut tops: Vec<PathBuf> = self.calls.open.iter().flat_map(|call| call.tops.clone()).collect();
        tops.sort();
        tops.dedup();
        if tops.is_empty() {
            Shelf::remove(&self.area.named_paths())?;
        } else {
            updates.push(self.update(&self.area.named_paths(), &tops, true)?);
        }
        let differs = updates.iter().any(|update| update.scan.differs);
        let (recorder, mut closed) = match claim {
            Claim::Nobody => (None, Closed::default()),
            Claim::Running(at) | Claim::Ended(at, _) => self.transcribe(at, claim, &updates)?,
        };
        let has_linked = recorder.as_ref().is_some_and(Recorder::has_kept_inodes);

        let mut shelves = Vec::new();
        let staged = updates.into_iter().try_for_each(|Update { mut shelf, scan }| {
            let is_staged = shelf.stage(scan)?;
            shelves.push((shelf, is_staged));
            Ok(())
        });
        match (recorder, claim) {
            (Some(recorder), Claim::Running(at) | Claim::Ended(at, _)) => {
                if let Err(error) = staged {
                    recorder.discard().or_log("take back half an operation");
                    return Err(error);
                }
                self.seal(recorder, at, claim, &mut closed)?;
            }
            _ => staged?,
        }
        for (shelf, _) in shelves.iter().filter(|(_, is_staged)| *is_staged) {
            shelf.commit()?;
        }
        self.calls.writing = None;
        if shelves.iter().any(|(shelf, _)| shelf.is_damaged()) {
            // More of it may be. Reading every file again is the only way to be sure.
            self.put_aside(&self.area.workspace())?;
            return self.cut(Claim::Nobody).map(|cut| Cut { closed, differs, ..cut });
        }
        // A file that was linked into the trash has a name more than this snapshot says, which matters to
        // the calls that go on from it.
        if let Claim::Running(at) | Claim::Ended(at, _) = claim
            && has_linked
            && (matches!(claim, Claim::Running(_)) || self.calls.open.len() > 1)
        {
            return self.cut(Claim::Running(at)).map(|cut| Cut { closed, differs, ..cut });
        }
        let workspace = if self.calls.is_whole { shelves.into_iter().next() } else { None };
        if let Some((shelf, true)) = &workspace
            && shelf.trees.iter().any(|tree| snapshots::is_too_large(self.places, tree))
        {
            self.area.mark_too_large()?;
        }
        Ok(Cut { closed, differs, workspace: workspace.map(|(shelf, _)| shelf) })
    }

    fn update(&mut self, folder: &Path, tops: &[PathBuf], are_named: bool) -> io::Result<Update> {
        let shelf = self.shelf(folder)?;
        if shelf.trees.is_empty() {
            for call in &mut self.calls.open {
                call.add_gap(
                    "the snapshot from before it was damaged or deleted, so its changes cannot be undone",
                );
            }
        }
        let tops: Vec<&Path> = tops.iter().map(PathBuf::as_path).collect();
        let scan = shelf.scan(&tops, &self.rules(are_named));
        Ok(Update { shelf, scan })
    }

    pub(super) fn rules(&self, are_named: bool) -> Rules<'a> {
        Rules { places: self.places, are_named, seen: self.seen }
    }

    pub(super) fn shelf(&self, folder: &Path) -> io::Result<Shelf> {
        match Shelf::read(folder, self.store.syncs()) {
            Ok(Some(shelf)) => return Ok(shelf),
            Ok(None) => {}
            Err(error) if error.kind() == io::ErrorKind::InvalidData => self.put_aside(folder)?,
            Err(error) => return Err(error),
        }
        Shelf::create(folder, self.store.syncs())
    }

    fn put_aside(&self, folder: &Path) -> io::Result<()> {
        log::debug!("a snapshot is damaged, and is taken afresh");
        Shelf::remove(&self.area.damaged())?;
        snapshots::unless_missing(fs::rename(folder, self.area.damaged()))
    }

    /// Begins the call's operation, if it needs one, and writes the changes into it.
    fn transcribe(
        &mut self,
        at: usize,
        claim: Claim,
        updates: &[Update],
    ) -> io::Result<(Option<Recorder>, Closed)> {
        let mut pairs = Vec::new();
        // The named paths go first, since the workspace may have been looked at only in the middle of an edit.
        for Update { shelf, scan } in updates.iter().rev().filter(|update| update.scan.differs) {
            let earlier: rustc_hash::FxHashMap<_, _> =
                shelf.trees.iter().map(|tree| (tree.top(), tree)).collect();
            for new in &scan.trees {
                pairs.extend(earlier.get(new.top()).map(|old| (shelf.view(old), shelf.view(new))));
            }
        }
        let comparison = Comparison::of(&pairs, self.calls.reach(at).as_deref());
        let call = &self.calls.open[at];
        if comparison.is_empty() && call.gaps.is_empty() {
            match (claim, &call.recorded_as) {
                (Claim::Ended(_, ending), Some(id)) => {
                    self.store.append(id, &Event::Ended(Time::now(), ending)).or_log("note how a call ended");
                    let summary = self.store.find(id).map(|operation| operation.summary).unwrap_or_default();
                    return Ok((None, Closed { id: id.clone(), summary, ..Closed::default() }));
                }
                // The log lists a command even if it changed nothing.
                (Claim::Ended(..), None) if call.caller != Caller::Run => {}
                _ => return Ok((None, Closed::default())),
            }
        }
        let mut recorder = self.store.begin(call.begin.clone())?;
        let mut closed = Closed { id: recorder.id().clone(), gaps: call.gaps.clone(), ..Closed::default() };
        if !comparison.is_empty() {
            self.calls.writing = Some(closed.id.clone());
            match self.save().and_then(|()| recorder.transcribe(&comparison, self.places)) {
                Ok(gaps) => closed.gaps.extend(gaps),
                Err(error) => {
                    recorder.discard().or_log("take back half an operation");
                    return Err(error);
                }
            }
        }
        Ok((Some(recorder), closed))
    }

    fn seal(
        &mut self,
        mut recorder: Recorder,
        at: usize,
        claim: Claim,
        closed: &mut Closed,
    ) -> io::Result<()> {
        let call = &mut self.calls.open[at];
        closed.gaps.retain(|gap| recorder.gap(gap));
        let ending = if let Claim::Ended(_, ending) = claim { ending } else { None };
        recorder.end(Time::now(), ending)?;
        closed.summary = recorder.close()?;
        (call.recorded_as, call.begin.at) = (Some(closed.id.clone()), Time::now());
        call.gaps.clear();
        Ok(())
    }
}
