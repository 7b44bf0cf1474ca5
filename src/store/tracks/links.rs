//! Shares the writes to a hard-linked file among the tracks of all its links.
//!
//! A write through one link shows through all of them, but a journal may list only the link that the command named.
//! The track of another link would then mistake the write for somebody else's edit, and would not know the file's
//! original content.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::{Run, Source, Track, push_run};
use crate::disk::Inode;
use crate::store::{Content, PathChange, TrashedInode, Unsaved, Version};

/// One operation's change to the content or the metadata of a hard-linked file.
pub struct LinkedWrite {
    /// The link through which the change was made.
    pub path: PathBuf,
    pub source: Source,
    /// The file before and after the change. Both versions exist, even if the operation then deleted the link.
    pub run: Run,
}

/// The writes that some operations made to each hard-linked file, oldest first, with at most one for each operation.
pub struct LinkedWrites(pub FxHashMap<Inode, Vec<LinkedWrite>>);

impl LinkedWrites {
    /// Collects the writes in `lists`, which has one list of changes for each operation. A write counts only if
    /// `is_wanted` accepts the link through which it was made.
    pub fn of(lists: &[Vec<(u32, PathChange)>], is_wanted: impl Fn(&Path) -> bool) -> Self {
        let mut writes: FxHashMap<Inode, Vec<LinkedWrite>> = FxHashMap::default();
        for (list, changes) in lists.iter().enumerate() {
            for (index, change) in changes {
                let Some((inode, run)) = write_in(change).filter(|_| is_wanted(&change.path)) else {
                    continue;
                };
                let known = writes.entry(inode).or_default();
                // An operation may list the same write under each of the file's links.
                if known.last().is_none_or(|last| last.source.0 != list) {
                    known.push(LinkedWrite { path: change.path.clone(), source: (list, *index), run });
                }
            }
        }
        writes.values_mut().for_each(|writes| writes.sort_by_key(|write| write.run.order));
        Self(writes)
    }

    /// Adds to `track` the writes that were made through the other links of its file.
    pub fn add_to(&self, track: &mut Track) {
        let is_written = |run: &Run| run.before.iter().chain(&run.after).any(|it| !self.to(it).is_empty());
        if self.0.is_empty() || !track.runs.iter().any(is_written) {
            return;
        }
        let mut runs = Vec::new();
        let add_missed_writes = |runs: &mut Vec<Run>, file: &Option<Version>, until: u64| {
            let period = runs.last().map_or(0, |last| last.order.1)..until;
            for write in file.iter().flat_map(|file| self.to(file)) {
                let is_own = track.sources.iter().any(|(list, _)| *list == write.source.0);
                if !is_own && period.contains(&write.run.order.0) {
                    push_run(runs, write.run.clone());
                }
            }
        };
        for run in &track.runs {
            add_missed_writes(&mut runs, &run.before, run.order.0);
            push_run(&mut runs, run.clone());
        }
        add_missed_writes(&mut runs, &track.after().cloned(), u64::MAX);
        track.runs = runs;
        self.add_to_trashed_link(track);
    }

    /// If the track's link went to the trash, records the later writes through the other links, which have changed the
    /// file in the trash too. It stops at the first sign that somebody else has changed the file.
    fn add_to_trashed_link(&self, track: &mut Track) -> Option<()> {
        let trashed = track.extra.as_mut()?.trashed_inode.as_mut()?;
        let deleted = trashed.version();
        let starts_from_deleted = |run: &Run| run.before.as_ref().is_some_and(|it| it.is_like(&deleted));
        let later = self.to(&deleted).iter().map(|write| write.run.clone());
        let mut later = later.skip_while(|run| !starts_from_deleted(run));
        let mut since = later.next()?;
        later.find_map(|run| since.try_extend(run));
        let (saved, left) = since.before.zip(since.after)?;
        (trashed.stat, trashed.hash) = (left.stat, if since.rewritten { left.hash() } else { trashed.hash });

        let versions = track.runs.iter_mut().flat_map(|run| &mut run.before);
        for old in versions.filter(|old| old.trashed() == Some(&trashed.place)) {
            match &mut old.content {
                Content::Trashed(kept) if !since.rewritten => {
                    (kept.mtime, kept.mode) = (left.stat.mtime, Some(left.stat.mode))
                }
                // The file in the trash no longer has the deleted content, but the first write has saved it.
                content => content.clone_from(&saved.content),
            }
        }
        Some(())
    }

    /// Returns the writes to the file that `version` is a version of.
    fn to(&self, version: &Version) -> &[LinkedWrite] {
        let is_same_file = |writes: &&Vec<LinkedWrite>| {
            writes.iter().flat_map(|it| &it.run.before).all(|old| old.stat.is_same_inode(&version.stat))
        };
        self.0.get(&version.stat.inode()).filter(is_same_file).map_or(&[], Vec::as_slice)
    }
}

/// If `change` altered the content or the metadata of a hard-linked file, returns the file's inode and that alteration.
fn write_in(change: &PathChange) -> Option<(Inode, Run)> {
    let mut before = change.before.clone().filter(|old| old.stat.is_file() && old.has_other_names())?;
    let (after, rewritten) = match &change.after {
        Some(after) if after.stat.is_same_inode(&before.stat) => (after.clone(), change.rewritten),
        _ => {
            let trashed = TrashedInode::left_by(change)?;
            (trashed.version(), before.trashed() != Some(&trashed.place))
        }
    };
    if !rewritten && after.stat.looks_like(&before.stat) {
        return None;
    }
    if !rewritten && before.trashed().is_some() {
        // The place in the trash belongs to the deleted link, and not to the links that share this write.
        before.content = Content::NotSaved(Unsaved::Unread);
    }
    let inode = before.stat.inode();
    let (before, after) = (Some(before), Some(after));
    Some((inode, Run { before, after, rewritten, order: change.order, also_seen: Vec::new() }))
}
