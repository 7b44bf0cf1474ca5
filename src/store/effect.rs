//! The net effect of an operation: for each name of each inode, where it was and where it is.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::Stamp;
use super::ledger::{Ledger, Node};
use super::record::{Content, NodeId, SlotId, State};
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::meta::Patch;
use crate::disk::{Stat, content};

#[derive(Clone, Copy)]
pub struct Effect<'a> {
    ledger: &'a Ledger,
    pub node: NodeId,
    from: Option<SlotId>,
    to: Option<SlotId>,
}

impl Ledger {
    pub fn effects(&self) -> Vec<Effect<'_>> {
        let effect = |node, from, to| Effect { ledger: self, node, from, to };
        let numbered = || (0..).zip(&self.slots);
        let mut arrivals: FxHashMap<NodeId, Vec<SlotId>> = FxHashMap::default();
        let mut effects = Vec::new();
        for (id, slot) in numbered().filter(|(_, slot)| slot.now != slot.before) {
            match slot.now {
                Some(node) if self.node(node).was.is_some() => arrivals.entry(node).or_default().push(id),
                Some(node) => effects.push(effect(node, None, Some(id))),
                None => {}
            }
        }
        for (id, slot) in numbered() {
            let Some(node) = slot.before else { continue };
            if slot.now != slot.before {
                effects.push(effect(node, Some(id), arrivals.get_mut(&node).and_then(Vec::pop)));
                continue;
            }
            let stayed = effect(node, Some(id), Some(id));
            if stayed.is_rewritten() || self.node(node).entries_touched || !stayed.patch().is_empty() {
                effects.push(stayed);
            }
        }
        for (node, new_links) in arrivals {
            effects.extend(new_links.into_iter().map(|slot| effect(node, None, Some(slot))));
        }
        effects
    }

    /// The folders that the operation made and removed again.
    pub fn passing_folders(&self) -> Vec<PathBuf> {
        let made = self.numbered_nodes().filter(|(_, node)| node.was.is_none() && node.is_dir());
        let gone = made.filter(|(id, node)| self.slot(node.last_slot).now != Some(*id));
        gone.map(|(_, node)| self.path_before(node.last_slot)).collect()
    }

    /// The effects that people care about, by path.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for effect in self.effects() {
            let Some(change) = effect.change() else { continue };
            let edit = effect.moved_and_changed().then(|| Change {
                kind: ChangeKind::Modify,
                from: None,
                ..change.clone()
            });
            changes.push(change);
            changes.extend(edit);
        }
        changes.sort_by(|one, other| (&one.path, !one.destroys()).cmp(&(&other.path, !other.destroys())));
        changes
    }
}

impl<'a> Effect<'a> {
    fn inode(&self) -> &'a Node {
        self.ledger.node(self.node)
    }

    pub fn path_before(&self) -> Option<PathBuf> {
        self.from.map(|slot| self.ledger.path_before(slot))
    }

    pub fn path_after(&self) -> Option<PathBuf> {
        self.to.map(|slot| self.ledger.path_after(slot))
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.from.into_iter().chain(self.to)
    }

    /// When its old state was recorded. Of several operations' effects on a path, the lowest holds its
    /// earliest state.
    pub fn began(&self) -> Stamp {
        let first = self.slots().filter_map(|slot| self.ledger.slot(slot).began).min();
        // A snapshot only sights a file that was written in place.
        let sighted = || self.ledger.stamp(self.slots().filter_map(|slot| self.ledger.slot(slot).seen).min());
        self.ledger.stamp(first).or_else(sighted).unwrap_or(self.ledger.times.0)
    }

    /// When its new state was recorded.
    pub fn seen(&self) -> Stamp {
        let last = self.slots().filter_map(|slot| self.ledger.slot(slot).seen).max();
        self.ledger.stamp(last).unwrap_or(self.ledger.times.1)
    }

    /// The same two for its new name alone, or its old one. A file may be written long before it is moved.
    pub fn span_at(&self, is_new: bool) -> (Stamp, Stamp) {
        let end = if is_new { Self { from: None, ..*self } } else { Self { to: None, ..*self } };
        (end.began(), end.seen())
    }

    /// It has the same name in the same folder, though that folder may have moved.
    pub fn stayed(&self) -> bool {
        self.from == self.to
    }

    pub fn is_gone(&self) -> bool {
        self.to.is_none()
    }

    /// `None` if the operation made it.
    pub fn was(&self) -> Option<&'a Stat> {
        self.inode().was.as_deref()
    }

    /// `None` if it is gone, or somebody else replaced it before the operation ended.
    pub fn now(&self) -> Option<&'a State> {
        self.to.and(self.inode().now.as_deref())
    }

    pub fn is_dir(&self) -> bool {
        self.inode().is_dir()
    }

    pub fn is_grafted(&self) -> bool {
        self.inode().grafted && self.is_dir()
    }

    pub fn is_spared(&self) -> bool {
        self.slots().any(|slot| self.ledger.slot(slot).spared)
    }

    /// Whether the operation set out to change the inode itself, and not only its name.
    pub fn is_altered(&self) -> bool {
        self.inode().saved.is_some()
    }

    /// Where the inode itself is in the trash.
    pub fn kept(&self) -> Option<PathBuf> {
        self.inode().kept.map(|trash| self.ledger.kept_path(self.node, trash))
    }

    pub fn content(&self) -> Option<&'a Content> {
        self.inode().content()
    }

    /// Where the copy of its old content is.
    pub fn copy(&self) -> Option<PathBuf> {
        match self.content()? {
            Content::Copy { trash, .. } => Some(self.ledger.copy_path(self.node, *trash)),
            _ => None,
        }
    }

    /// When that copy was made, if until then the operation had only appended.
    pub fn copied_late(&self) -> Option<Stamp> {
        self.ledger.stamp(self.inode().saved.as_ref()?.copied_late)
    }

    /// Where the end that was cut off it is, and at which offset that began.
    pub fn tail(&self) -> Option<(PathBuf, u64)> {
        match self.content()? {
            Content::Tail { trash, start, .. } => Some((self.ledger.tail_path(self.node, *trash), *start)),
            _ => None,
        }
    }

    /// The length and checksum of the start of its old content, if only the file itself holds that.
    pub fn needed_prefix(&self) -> Option<(u64, u32)> {
        match self.content()? {
            Content::Prefix { ends } => Some((self.was()?.size, *ends)),
            Content::Tail { start, ends, .. } => Some((*start, *ends)),
            Content::Copy { .. } | Content::Target(_) => None,
        }
    }

    /// Whether its bytes may differ from what they were.
    pub fn is_rewritten(&self) -> bool {
        let same = |was: &Stat, now: &State| now.details().keeps_old && now.stat.size == was.size;
        self.content().is_some()
            && self.was().is_some_and(|was| was.is_file() && !self.now().is_some_and(|now| same(was, now)))
    }

    pub fn moved_and_changed(&self) -> bool {
        self.kind() == Some(ChangeKind::Move) && self.is_rewritten()
    }

    /// All of its old metadata.
    pub fn old_meta(&self) -> Patch {
        let xattrs = self.inode().saved.as_ref().map(|saved| &saved.xattrs);
        self.was().map(|was| Patch::all_of(was, xattrs)).unwrap_or_default()
    }

    /// The part of its old metadata that the operation changed.
    pub fn patch(&self) -> Patch {
        let (old, altered) = (self.old_meta(), self.is_altered());
        let Some(now) = self.now() else {
            return if altered && !self.is_dir() { old } else { Patch::default() };
        };
        let stat = &now.stat;
        Patch {
            mode: old.mode.filter(|mode| altered && *mode != stat.permissions()),
            owner: old.owner.filter(|owner| altered && *owner != (stat.uid, stat.gid)),
            mtime: old
                .mtime
                .filter(|mtime| (altered || self.inode().entries_touched) && *mtime != stat.mtime),
            xattrs: old.xattrs.filter(|xattrs| *xattrs != now.details().xattrs),
        }
    }

    /// A side effect that is undone with the rest, but is neither reported nor ever a conflict: a
    /// folder's mtime, or git refreshing its index.
    pub fn is_incidental(&self) -> bool {
        if self.stayed() {
            return self.inode().entries_touched && self.patch().is_at_most_mtime();
        }
        let successor =
            self.slots().find_map(|slot| self.ledger.slot(slot).now).map(|node| self.ledger.node(node));
        let refreshed = |state: &State| state.details().staged.is_some() && state.details().keeps_old;
        successor.is_some_and(|node| node.was.is_none() && node.now.as_deref().is_some_and(refreshed))
    }

    /// A new file in the place of an old one is a modification to people, as after `sed -i`.
    fn is_replacement(&self, slot: SlotId) -> bool {
        let slot = self.ledger.slot(slot);
        let Some((old, new)) = slot.before.zip(slot.now) else { return false };
        let (old, new) = (self.ledger.node(old), self.ledger.node(new));
        let deleted = old.kept.is_some() || old.content().is_some();
        let moved_away =
            self.ledger.slot(old.last_slot).now == slot.before && old.first_slot != Some(old.last_slot);
        !old.is_dir() && !new.is_dir() && new.was.is_none() && deleted && !moved_away
    }

    /// `None` for what is not reported.
    pub fn kind(&self) -> Option<ChangeKind> {
        let kind = match (self.from, self.to) {
            _ if self.is_incidental() => return None,
            (Some(slot), None) if self.is_replacement(slot) => ChangeKind::Modify,
            (None, Some(slot)) if self.is_replacement(slot) => return None,
            (_, None) => ChangeKind::Delete,
            (None, _) => ChangeKind::Create,
            _ if !self.stayed() => ChangeKind::Move,
            _ if !self.is_rewritten() => ChangeKind::Metadata,
            _ if self.now().is_some_and(|now| now.details().keeps_old) => ChangeKind::Append,
            _ => ChangeKind::Modify,
        };
        (kind == ChangeKind::Delete || !self.is_spared()).then_some(kind)
    }

    pub fn change(&self) -> Option<Change> {
        let kind = self.kind()?;
        let path = match kind {
            ChangeKind::Delete => self.path_before()?,
            _ => self.ledger.path_after(self.to.or(self.from)?),
        };
        let stat = if kind == ChangeKind::Create { self.now().map(|now| &now.stat) } else { self.was() };
        let has_backup = self.from.is_some() && (self.is_gone() || self.is_rewritten());
        Some(Change {
            from: if kind == ChangeKind::Move { self.path_before() } else { None },
            is_dir: self.is_dir(),
            size: stat.filter(|stat| !stat.is_dir()).map(|stat| Size {
                files: 1,
                bytes: stat.size,
                partial: false,
            }),
            backup: has_backup.then(|| self.copy().or_else(|| self.kept())).flatten(),
            ..Change::new(kind, path)
        })
    }
}

/// What is wrong with a saved file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Missing,
    Altered,
}

impl Effect<'_> {
    /// Reads the whole copy of its old content, if it has one.
    pub fn copy_fault(&self) -> Option<Fault> {
        let size = self.was()?.size;
        let (path, length, hash) = match self.content()? {
            Content::Copy { hash, .. } => (self.copy()?, size, hash.as_ref()),
            Content::Tail { hash, start, .. } => (self.tail()?.0, size.saturating_sub(*start), Some(hash)),
            Content::Prefix { .. } | Content::Target(_) => return None,
        };
        let Ok(file) = content::open(&path) else { return Some(Fault::Missing) };
        let has_hash = |wanted: &String| content::hash(&file, length, None).is_ok_and(|hash| hash == *wanted);
        let is_sound = file.metadata().is_ok_and(|info| info.len() == length) && hash.is_none_or(has_hash);
        (!is_sound).then_some(Fault::Altered)
    }

    /// A kept inode was never read, so only its size and mtime can show a write through another link.
    pub fn kept_fault(&self, found: Option<Stat>) -> Option<Fault> {
        let (Some(found), Some(was)) = (found, self.was()) else { return Some(Fault::Missing) };
        let written = found.size != was.size || (found.mtime != was.mtime && !self.is_altered());
        let altered =
            found.file_type() != was.file_type() || (was.is_file() && self.content().is_none() && written);
        altered.then_some(Fault::Altered)
    }
}
