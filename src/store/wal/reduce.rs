//! Reduces a write-ahead log to a list of changes by path. The log knows only *slots* (names in folders) and *nodes*
//! (inodes).

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::record::{NodeId, OldContent, SlotId};
use super::state::{LogState, Node};
use super::written::Hashes;
use crate::disk::change::ChangeKind;
use crate::disk::{self, Time, content};
use crate::error::OrLog;
use crate::platform::files::take_lease;
use crate::store::content::Writer;
use crate::store::{Author, Content, PathChange, Stamp, Trashed, TrashedInode, Unsaved, Version};

/// If the recording process was killed, its command may have written for this many seconds after that process's last
/// sign of life.
const LAST_WRITES_SECONDS: i64 = 2;

/// What became of one name of one inode. `from` is `None` for a new name, and `to` is `None` for a deleted name.
#[derive(Clone, Copy)]
pub struct Effect {
    pub node: NodeId,
    pub from: Option<SlotId>,
    pub to: Option<SlotId>,
}

/// An operation's changes by path, as worked out from its write-ahead log.
pub struct Reduction {
    pub changes: Vec<PathChange>,
    /// For each change, the log's inodes for the version before and the version after.
    pub nodes: Vec<[Option<NodeId>; 2]>,
    /// The positions, in the order of all changes, at which the first change began and the last change was observed.
    pub span: Option<(Stamp, Stamp)>,
}

/// Returns what became of each name that the operation created, deleted or moved, or whose file it altered.
pub fn effects(log_state: &LogState) -> Vec<Effect> {
    let numbered = || (0..).zip(&log_state.slots);
    let mut arrivals: FxHashMap<NodeId, Vec<SlotId>> = FxHashMap::default();
    let mut effects = Vec::new();
    for (id, slot) in numbered().filter(|(_, slot)| slot.now != slot.before) {
        match slot.now {
            Some(node) if log_state.node(node).was.is_some() => arrivals.entry(node).or_default().push(id),
            Some(node) => effects.push(Effect { node, from: None, to: Some(id) }),
            None => {}
        }
    }
    for (id, slot) in numbered() {
        let Some(node) = slot.before else { continue };
        if slot.now != slot.before {
            effects.push(Effect { node, from: Some(id), to: arrivals.get_mut(&node).and_then(Vec::pop) });
        } else if log_state.node(node).saved.is_some() {
            effects.push(Effect { node, from: Some(id), to: Some(id) });
        }
    }
    for (node, new_links) in arrivals {
        effects.extend(new_links.into_iter().map(|slot| Effect { node, from: None, to: Some(slot) }));
    }
    effects
}

/// Returns when the first of these slots began to change, and when the new state of the last was recorded, as positions
/// in the store's order of changes.
fn span_of(log_state: &LogState, slots: impl Iterator<Item = SlotId> + Clone) -> (Stamp, Stamp) {
    let seen = slots.clone().filter_map(|slot| log_state.slot(slot).seen);
    let began = log_state.stamp(slots.filter_map(|slot| log_state.slot(slot).began).min());
    // A slot has no stamps if its file was changed through another hard link. It then gets the span of the whole log.
    let (first, last) =
        log_state.stamps.first().copied().zip(log_state.stamps.last().copied()).unwrap_or(log_state.times);
    (
        began.or(log_state.stamp(seen.clone().min())).unwrap_or(first),
        log_state.stamp(seen.max()).unwrap_or(last),
    )
}

impl Reduction {
    /// Reduces a log. `interrupted` is the time at which the log's writer was last alive, if it died.
    pub fn of(log_state: &LogState, interrupted: Option<Time>) -> Self {
        let (mut reduction, effects) =
            (Self { changes: Vec::new(), nodes: Vec::new(), span: None }, effects(log_state));
        let is_file = |effect: &&Effect| !log_state.node(effect.node).is_dir();
        let deleted = effects.iter().filter(is_file).filter(|effect| effect.to.is_none());
        let mut deleted: FxHashMap<SlotId, NodeId> =
            deleted.filter_map(|it| Some((it.from?, it.node))).collect();
        // A new file in the place of an old one is one modification, as after `sed -i`.
        let made = effects.iter().filter(is_file).filter(|effect| log_state.node(effect.node).was.is_none());
        let replaced: FxHashMap<SlotId, NodeId> =
            made.filter_map(|it| deleted.remove_entry(&it.to?)).collect();

        for Effect { node, from, to } in effects {
            let (old, from) = match to.and_then(|slot| replaced.get(&slot)) {
                Some(old) => (Some(*old), to),
                None if to.is_none() && from.is_some_and(|slot| replaced.contains_key(&slot)) => continue,
                None => (from.and(Some(node)), from),
            };
            let (began, seen) = span_of(log_state, from.into_iter().chain(to));
            let change = change_of(log_state, old.zip(from), to.map(|slot| (node, slot)), interrupted);
            if change.kind.is_some() {
                let (first, last) = reduction.span.unwrap_or((began, seen));
                reduction.span = Some((first.min(began), last.max(seen)));
            }
            // A change that left the file as it was is still recorded if another operation may have seen the file in
            // between.
            if change.kind.is_some() || change.rewritten || began != seen {
                // A rename touches both names, so it cannot have come before either was first touched.
                let first_touch = |slot: SlotId| log_state.stamp(log_state.slot(slot).began);
                let start = from.into_iter().chain(to).filter_map(first_touch).max().unwrap_or(began);
                reduction
                    .changes
                    .push(PathChange { order: (start.order.min(seen.order), seen.order), ..change });
                reduction.nodes.push([old, to.and(Some(node))]);
                // The rename replaced a file that this operation had created. Other operations may have seen that file,
                // so an empty change records when it existed.
                if let Some(slot) = to.filter(|slot| log_state.slot(*slot).before.is_none())
                    && let Some(made) = first_touch(slot).filter(|made| made.order < start.order)
                {
                    let order = (made.order, start.order - 1);
                    reduction.changes.push(PathChange::between(
                        log_state.path_after(slot),
                        None,
                        None,
                        order,
                    ));
                    reduction.nodes.push([None, None]);
                }
            }
        }
        reduction.add_passing_files(log_state);
        reduction
    }

    /// Adds an empty change for each file that the operation created and that is gone again, if other operations made
    /// changes meanwhile. One of them may have deleted the file, and an undo of both must not restore it as if it had
    /// always been there.
    fn add_passing_files(&mut self, log_state: &LogState) {
        for (id, slot) in
            (0..).zip(&log_state.slots).filter(|(_, slot)| slot.before.is_none() && slot.now.is_none())
        {
            let (began, seen) = span_of(log_state, [id].into_iter());
            if slot.began.is_some() && began != seen && !log_state.stamps.is_empty() {
                self.changes.push(PathChange::between(
                    log_state.path_after(id),
                    None,
                    None,
                    (began.order, seen.order),
                ));
                self.nodes.push([None, None]);
            }
        }
    }

    /// Fills in the hashes of the files that the operation wrote.
    pub fn add_written(&mut self, hashes: &Hashes) {
        for (change, [_, node]) in self.changes.iter_mut().zip(&self.nodes) {
            if let Some((after, (ctime, hash))) =
                change.after.as_mut().zip(node.and_then(|node| hashes.get(&node)))
                && after.stat.ctime == *ctime
            {
                after.content = hash.map_or(Content::NotSaved(Unsaved::Overwritten), Content::Blob);
            }
        }
    }

    /// Copies the old versions of large files from the trash to the content store, where versions of one file share
    /// their chunks. Returns the files in the trash that are then no longer needed.
    pub fn ingest_large_copies(&mut self, writer: &Writer) -> Vec<PathBuf> {
        let mut ingested = FxHashMap::default();
        for old in self
            .changes
            .iter_mut()
            .filter(|change| change.may_be_packed())
            .flat_map(|change| &mut change.before)
        {
            let Content::Trashed(Trashed { place, mtime, .. }) = old.content.clone() else { continue };
            let ingest = || {
                // The file must be closed and have no other link, or somebody could still write to it.
                let is_closed = take_lease(&content::open(&place).ok()?);
                let found = disk::lstat(&place).ok()??;
                let is_final =
                    is_closed && (found.links, found.size, found.mtime) == (1, old.stat.size, mtime);
                let file = content::open(&place).ok().filter(|_| is_final)?;
                writer.put_file(&file, found.size).or_log("store a large file")
            };
            let known = ingested.get(&place).copied();
            if let Some(hash) = known.or_else(ingest) {
                old.xattrs.get_or_insert_with(|| disk::meta::xattrs(&place));
                old.content = Content::Blob(hash);
                ingested.insert(place, hash);
            }
        }
        ingested.into_keys().collect()
    }
}

/// Builds the change from `old` to `new`. Each side is an inode and the name that it had, or `None` if there was no
/// file.
fn change_of(
    log_state: &LogState,
    old: Option<(NodeId, SlotId)>,
    new: Option<(NodeId, SlotId)>,
    interrupted: Option<Time>,
) -> PathChange {
    let is_same_node = old.zip(new).is_some_and(|(old, new)| old.0 == new.0);
    let before = old.and_then(|(node, _)| version_before(log_state, node, !is_same_node));
    let mut after = new.and_then(|(node, _)| version_after(log_state.node(node), interrupted));
    let details = new.and_then(|(node, _)| Some(log_state.node(node).now.as_ref()?.details()));
    let rewritten =
        old.zip(new).is_some_and(|((node, _), _)| !is_same_node || log_state.node(node).is_rewritten());
    let keeps_old = details.is_some_and(|details| details.keeps_old);
    let kind = match (&before, &mut after) {
        (None, _) => Some(ChangeKind::Create),
        (_, None) => Some(ChangeKind::Delete),
        _ if old.map(|(_, slot)| slot) != new.map(|(_, slot)| slot) => Some(ChangeKind::Move),
        // The file is git's index, and git has only refreshed it without staging anything.
        _ if keeps_old && details.is_some_and(|details| details.staged.is_some()) && rewritten => None,
        _ if rewritten => Some(if keeps_old { ChangeKind::Append } else { ChangeKind::Modify }),
        (Some(before), Some(after)) => has_new_metadata(before, after).then_some(ChangeKind::Metadata),
    };
    let (from, to) =
        (old.map(|(_, slot)| log_state.path_before(slot)), new.map(|(_, slot)| log_state.path_after(slot)));
    let path = to.or_else(|| from.clone()).unwrap_or_default();
    let is_agent_state = old.into_iter().chain(new).any(|(_, slot)| log_state.slot(slot).is_agent_state);
    let author = if is_agent_state { Author::AgentState } else { Author::Operation };
    let from = from.filter(|from| *from != path);
    let mut change =
        PathChange { path, from, kind, before, after, rewritten, order: (0, 0), author, extra: None };
    if let Some(hidden) = details.and_then(|details| details.packed.clone()) {
        change.extra_mut().hidden_ref = Some(hidden);
    }
    if let Some((node, _)) = old.filter(|(node, _)| !is_same_node && log_state.node(*node).is_rewritten())
        && let Some(trash) =
            log_state.node(node).kept.filter(|_| change.before.as_ref().is_some_and(Version::has_other_names))
    {
        let place = log_state.kept_path(node, trash);
        change.extra_mut().trashed_inode = trashed_inode(log_state.node(node), place);
    }
    change
}

/// Returns whether the metadata differs. A folder's mtime is ignored, because it only reflects changes to the folder's
/// entries.
fn has_new_metadata(before: &Version, after: &Version) -> bool {
    let (was, now) = (&before.stat, &after.stat);
    (was.mode, was.uid, was.gid) != (now.mode, now.uid, now.gid)
        || (was.mtime != now.mtime && !was.is_dir())
        || before.xattrs != after.xattrs
}

/// Returns the inode's version from before the operation, or `None` if the operation created it. `is_gone` says whether
/// the inode was deleted or replaced, so that the trash may hold it.
fn version_before(log_state: &LogState, id: NodeId, is_gone: bool) -> Option<Version> {
    let node = log_state.node(id);
    let stat = **node.was.as_ref()?;
    let mtime_of = |place: &PathBuf| disk::lstat(place).ok().flatten().unwrap_or(stat).mtime;
    let kept = node.kept.filter(|_| is_gone).map(|trash| log_state.kept_path(id, trash));
    let content = match (node.content().filter(|_| node.is_rewritten() || !stat.is_file()), kept) {
        (Some(OldContent::Blob(hash)), _) => Content::Blob(*hash),
        (Some(OldContent::Clone(trash)), _) => {
            let place = log_state.copy_path(id, *trash);
            let mtime = mtime_of(&place);
            Content::Trashed(Trashed::new(place, mtime))
        }
        (_, Some(place)) => {
            // If the operation saved the file's metadata, it may have set a new mtime before the deletion.
            let left = node.saved.as_ref().and_then(|_| trashed_inode(node, place.clone()));
            let mtime = left.map_or(stat.mtime, |left| left.stat.mtime);
            let unlinked = node
                .unlinked
                .as_ref()
                .filter(|unlinked| node.saved.is_some() || unlinked.stat.mtime == mtime);
            Content::Trashed(Trashed {
                backup: unlinked.and_then(|it| it.backup),
                // If the operation went on to change the file through another link, the mode may be its own doing.
                mode: unlinked.filter(|_| node.now.is_none()).map(|it| it.stat.mode),
                ..Trashed::new(place, mtime)
            })
        }
        (Some(OldContent::Target(target)), None) => Content::Target(target.clone()),
        (None, None) if stat.is_file() || stat.is_symlink() => Content::NotSaved(Unsaved::Unread),
        (None, None) => Content::None,
    };
    let xattrs =
        node.saved.as_ref().map(|saved| &saved.xattrs).or(node.unlinked.as_ref().map(|it| &it.xattrs));
    Some(Version::new(stat, content, xattrs.cloned()))
}

/// Describes the inode at `place` in a trash as the operation left it.
fn trashed_inode(node: &Node, place: PathBuf) -> Option<TrashedInode> {
    let seen = node.now.as_ref().map(|now| now.stat);
    let (stat, hash) = match node.unlinked.as_ref().filter(|unlinked| !unlinked.was_open) {
        // The operation went on to change the inode through a link that it did not delete.
        Some(unlinked)
            if seen.is_some_and(|it| it.ctime >= unlinked.stat.ctime && !it.looks_like(&unlinked.stat)) =>
        {
            (seen, None)
        }
        Some(unlinked) => (Some(unlinked.stat), unlinked.backup),
        None => (disk::lstat(&place).ok().flatten().or(node.stat().copied()), None),
    };
    Some(TrashedInode { place, stat: stat?, hash })
}

/// Returns the version in which the operation left the inode. `interrupted` is the time at which the log's writer was
/// last alive, if it died.
fn version_after(node: &Node, interrupted: Option<Time>) -> Option<Version> {
    let overwritten = |stat| Version::new(stat, Content::NotSaved(Unsaved::Overwritten), None);
    let Some(now) = &node.now else { return node.stat().copied().map(overwritten) };
    let (stat, details) = (now.stat, now.details());
    // After a crash, the outcome is read from the disk later and may include somebody else's edit.
    let is_too_late =
        |alive: Time| stat.mtime.nanos().min(stat.ctime) > alive.plus_seconds(LAST_WRITES_SECONDS).nanos();
    let content = match &details.link {
        _ if stat.is_dir() => {
            if node.grafted {
                Content::NotSaved(Unsaved::Unlisted)
            } else {
                Content::None
            }
        }
        _ if interrupted.is_some_and(is_too_late) => return Some(overwritten(stat)),
        Some(target) => Content::Target(target.clone()),
        None if stat.is_file() || stat.is_symlink() => Content::NotSaved(Unsaved::Unread),
        None => Content::None,
    };
    Some(Version::new(stat, content, node.saved.as_ref().map(|_| details.xattrs.clone())))
}
