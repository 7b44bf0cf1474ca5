//! The state that the records of a write-ahead log add up to. A *node* is an inode, a *slot* is a name in a folder, and
//! a *stamp* is a position in the store's order of all changes. To *observe* a slot is to record what it holds after a
//! change.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::record::{NodeId, NodeState, OldContent, Record, SlotId, Touch, TrashId, Unlinked};
use crate::disk::identity::Identity;
use crate::disk::meta::Xattrs;
use crate::disk::path_map::rebased;
use crate::disk::{self, Stat};
use crate::store::Stamp;

/// The slot of the folder `/`.
pub const ROOT: SlotId = 0;

/// What the log knows about one inode.
#[derive(Default)]
pub struct Node {
    /// The inode's stat before the operation, or `None` if the operation created it.
    pub was: Option<Box<Stat>>,
    /// The inode's state when it was last observed after a change.
    pub now: Option<Box<NodeState>>,
    /// The old metadata and content, if the operation was about to change either.
    pub saved: Option<Box<Saved>>,
    /// The trash that the inode has been moved or linked to, if any.
    pub kept: Option<TrashId>,
    /// The file's state when the operation last deleted one of its several hard links.
    pub unlinked: Option<Box<Unlinked>>,
    /// The name under which the log first met this inode.
    pub first_slot: Option<SlotId>,
    /// The name under which the log most recently met this inode.
    pub last_slot: SlotId,
    /// Whether the operation may have added, removed or renamed entries in this folder.
    pub entries_touched: bool,
    /// Whether this folder was put in place together with all its contents, so that the log lists none of them.
    pub grafted: bool,
}

/// What was saved of an inode because its metadata or content was about to change.
pub struct Saved {
    pub xattrs: Xattrs,
    pub content: Option<OldContent>,
}

/// What the log knows about one name in one folder.
pub struct Slot {
    pub folder: NodeId,
    pub name: Arc<OsStr>,
    /// The inode that had this name before the operation.
    pub before: Option<NodeId>,
    /// The inode that had this name when the name was last observed.
    pub now: Option<NodeId>,
    /// The strongest kind of change that may have happened to this name since it was last observed.
    pub touch: Option<Touch>,
    /// Whether the name is part of an agent's own state, such as its transcript, which an undo leaves alone.
    pub is_agent_state: bool,
    /// The number of stamps in the log when this name was first touched, which dates the change.
    pub began: Option<u32>,
    /// The number of stamps in the log when this name was last observed.
    pub seen: Option<u32>,
}

/// Every node and slot that an operation has met, each with its state before the operation and when last observed.
///
/// The state is built by [`LogState::apply`], so the log's writer and its readers arrive at the same state. A slot
/// names its folder by node and not by path, so the paths below a moved folder follow it without further records.
pub struct LogState {
    pub nodes: Vec<Node>,
    pub slots: Vec<Slot>,
    /// The operation's trash folders, by [`TrashId`].
    pub trashes: Vec<PathBuf>,
    /// The slots whose new state has yet to be observed. The list may also have slots that have been observed since.
    pub touched: Vec<SlotId>,

    /// The log's positions in the order of all changes in the store, oldest first.
    pub stamps: Vec<Stamp>,
    /// The stamps of the operation's first and last change. They date the changes of a log that has no stamps of its
    /// own.
    pub times: (Stamp, Stamp),
    /// The inode and the current path of a workspace that somebody else has renamed.
    anchor: Option<((u64, u64), PathBuf)>,
    by_inode: FxHashMap<(u64, u64), NodeId>,
    by_name: FxHashMap<NodeId, FxHashMap<Arc<OsStr>, SlotId>>,
}

impl Node {
    pub fn stat(&self) -> Option<&Stat> {
        self.was.as_deref().or(self.now.as_ref().map(|state| &state.stat))
    }

    pub fn is_dir(&self) -> bool {
        self.stat().is_some_and(Stat::is_dir)
    }

    pub fn content(&self) -> Option<&OldContent> {
        self.saved.as_ref()?.content.as_ref()
    }

    /// Returns whether the file's bytes may differ from what they were before the operation.
    pub fn is_rewritten(&self) -> bool {
        let is_same = |was: &Stat| {
            self.now.as_ref().is_some_and(|now| now.details().keeps_old && now.stat.size == was.size)
        };
        self.content().is_some() && self.was.as_ref().is_some_and(|was| was.is_file() && !is_same(was))
    }
}

impl LogState {
    pub fn new(own_trash: PathBuf) -> Self {
        Self {
            nodes: Vec::new(),
            slots: Vec::new(),
            trashes: vec![own_trash],
            touched: Vec::new(),

            stamps: Vec::new(),
            times: Default::default(),
            anchor: None,
            by_inode: FxHashMap::default(),
            by_name: FxHashMap::default(),
        }
    }

    /// Returns the operation's trash folders that lie outside the store.
    pub fn outside_trashes(&self) -> &[PathBuf] {
        &self.trashes[1..]
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn numbered_nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId::at(index), node))
    }

    pub fn slot(&self, id: SlotId) -> &Slot {
        &self.slots[id as usize]
    }

    /// Returns the node of the inode that `stat` describes, if the log has met that inode.
    pub fn node_of(&self, stat: &Stat) -> Option<NodeId> {
        let id = *self.by_inode.get(&stat.inode())?;
        self.node(id).stat()?.is_same_inode(stat).then_some(id)
    }

    pub fn slot_of(&self, folder: NodeId, name: &OsStr) -> Option<SlotId> {
        self.by_name.get(&folder)?.get(name).copied()
    }

    pub fn has_slots_in(&self, folder: NodeId) -> bool {
        self.by_name.contains_key(&folder)
    }

    /// Returns the known node for a `stat` that was found in `slot`. A node that the operation created counts only in a
    /// slot where the operation could have put it, because another process's new file may have reused its inode number.
    pub fn occupant(&self, slot: SlotId, stat: &Stat) -> Option<NodeId> {
        let slot = self.slot(slot);
        let plausible =
            |id| self.node(id).was.is_some() || slot.now == Some(id) || slot.touch >= Some(Touch::Fill);
        self.node_of(stat).filter(|id| plausible(*id))
    }

    /// Returns the path in a trash to which the inode of `node` is moved or linked.
    pub fn kept_path(&self, node: NodeId, trash: TrashId) -> PathBuf {
        self.trashes[usize::from(trash)].join(node.to_string())
    }

    /// Returns the path in a trash for a clone of the old content of `node`.
    pub fn copy_path(&self, node: NodeId, trash: TrashId) -> PathBuf {
        self.trashes[usize::from(trash)].join(format!("{node}.copy"))
    }

    /// Returns the slot's path before the operation, which differs from its later path if a parent folder was moved.
    pub fn path_before(&self, slot: SlotId) -> PathBuf {
        self.path(slot, |folder| folder.first_slot.unwrap_or(folder.last_slot))
    }

    /// Returns the slot's path after the operation, taking moved parent folders into account.
    pub fn path_after(&self, slot: SlotId) -> PathBuf {
        self.path(slot, |folder| folder.last_slot)
    }

    /// Builds the slot's path by climbing through its parent folders. `place` says which slot to take for each folder.
    fn path(&self, slot: SlotId, place: impl Fn(&Node) -> SlotId) -> PathBuf {
        let upward = std::iter::successors(Some(slot), |id| Some(place(self.node(self.slot(*id).folder))));
        // The walk up is bounded, because folders that others moved meanwhile could form a cycle.
        let (mut top, mut names) = (Path::new("/"), Vec::new());
        let anchor = self.anchored();
        for id in upward.take_while(|id| *id != ROOT).take(self.slots.len()) {
            if let Some((_, path)) = anchor.filter(|(slot, _)| *slot == id) {
                top = path;
                break;
            }
            names.push(&*self.slot(id).name);
        }
        let length = top.as_os_str().len() + names.iter().map(|name| name.len() + 1).sum::<usize>();
        let mut path = PathBuf::with_capacity(length);
        path.push(top);
        path.extend(names.into_iter().rev());
        path
    }

    /// Records that the workspace was renamed. Every path below it follows, since each slot is relative to its folder.
    pub fn move_workspace(&mut self, identity: Identity, from: &Path, to: &Path) {
        self.anchor = Some(((identity.dev, identity.ino), to.to_owned()));
        self.trashes[1..].iter_mut().for_each(|trash| *trash = rebased(trash, from, to));
    }

    /// Returns the workspace's slot and its current path, if somebody else has renamed the workspace. Returns `None` if
    /// it was not renamed, or if the operation itself moved it.
    pub fn anchored(&self) -> Option<(SlotId, &Path)> {
        let (inode, path) = self.anchor.as_ref()?;
        let node = *self.by_inode.get(inode)?;
        let id = self.node(node).first_slot?;
        let slot = self.slot(id);
        let stayed = slot.before == Some(node) && slot.now == Some(node) && slot.touch <= Some(Touch::Alter);
        stayed.then_some((id, path))
    }

    /// Updates the log's device numbers, which may change when a disk is mounted again. Each new number is read from a
    /// folder that the log knows on that disk.
    pub fn follow_devices(&mut self) {
        let mut devices = FxHashMap::default();
        for node in &self.nodes {
            if let Some((was, slot)) = node.was.as_deref().zip(node.first_slot)
                && was.is_dir()
                && !devices.contains_key(&was.dev)
                && let Ok(Some(now)) = disk::lstat(&self.path_before(slot))
                && was.is_same_inode(&Stat { dev: was.dev, ..now })
            {
                devices.insert(was.dev, now.dev);
            }
        }
        devices.retain(|old, new| old != new);
        if devices.is_empty() {
            return;
        }
        let follow = |dev: &mut u64| *dev = devices.get(dev).copied().unwrap_or(*dev);
        for node in &mut self.nodes {
            node.was.iter_mut().for_each(|was| follow(&mut was.dev));
            node.now.iter_mut().for_each(|now| follow(&mut now.stat.dev));
        }
        self.anchor.iter_mut().for_each(|((dev, _), _)| follow(dev));
        self.by_inode =
            self.numbered_nodes().filter_map(|(id, node)| Some((node.stat()?.inode(), id))).collect();
    }

    /// Returns the stamp for a slot's `began` or `seen`, or `None` if the log had no stamp by then.
    pub fn stamp(&self, count: Option<u32>) -> Option<Stamp> {
        self.stamps.get((count? as usize).checked_sub(1)?).copied()
    }

    /// Adds a record. Returns `None`, and changes nothing, if it refers to something that no earlier record introduced.
    pub fn apply(&mut self, record: &Record) -> Option<()> {
        self.refers_to_known(record).then_some(())?;
        match record {
            Record::Node(stat) => _ = self.add(stat, Node { was: Some(Box::new(*stat)), ..Node::default() }),
            Record::Slot(folder, name, held) => self.add_slot(*folder, name, *held),
            Record::Made(slot, stat) => _ = self.add_made(*slot, &NodeState { stat: *stat, details: None }),
            Record::Touch(slot, touch) => self.touch(*slot, *touch),
            Record::Spare(slot) => self.slots[*slot as usize].is_agent_state = true,
            Record::Meta(node, stat, xattrs) => {
                let node = &mut self.nodes[node.index()];
                // If the operation has changed this folder's entries, the mtime in `stat` is no longer the original.
                let mtime = match &node.was {
                    Some(was) if node.entries_touched => was.mtime,
                    _ => stat.mtime,
                };
                node.was = Some(Box::new(Stat { mtime, ..*stat }));
                node.saved = Some(Box::new(Saved { xattrs: xattrs.clone(), content: None }));
            }
            Record::Content(node, content) => {
                self.nodes[node.index()].saved.as_mut()?.content = Some(content.clone())
            }
            Record::Kept(node, trash) => self.nodes[node.index()].kept = Some(*trash),
            Record::Released(node) => self.nodes[node.index()].kept = None,
            Record::Unlinked(node, state) => {
                self.nodes[node.index()].unlinked = Some(Box::new(state.clone()))
            }
            Record::Trash(path) => self.trashes.push(path.clone()),
            Record::Seen(slot, node, state) => {
                if let Some(node) = node {
                    self.nodes[node.index()].now = state.clone().map(Box::new);
                }
                self.see(*slot, *node);
            }
            Record::Found(slot, state) => {
                let node = self.add_made(*slot, state);
                self.see(*slot, Some(node));
            }

            Record::Stamp(stamp) => self.stamps.push(*stamp),
            Record::Optional(..) => {}
        }
        Some(())
    }

    fn refers_to_known(&self, record: &Record) -> bool {
        let node = |id: &NodeId| id.index() < self.nodes.len();
        let slot = |id: &SlotId| (*id as usize) < self.slots.len();
        let trash = |id: &TrashId| usize::from(*id) < self.trashes.len();
        match record {
            Record::Node(_) | Record::Trash(_) | Record::Stamp(_) | Record::Optional(..) => true,
            Record::Slot(folder, _, held) => node(folder) && held.as_ref().is_none_or(node),
            Record::Made(id, _) | Record::Touch(id, _) | Record::Spare(id) | Record::Found(id, _) => slot(id),
            Record::Content(id, OldContent::Clone(place)) | Record::Kept(id, place) => {
                node(id) && trash(place)
            }
            Record::Meta(id, ..)
            | Record::Content(id, _)
            | Record::Released(id)
            | Record::Unlinked(id, _) => node(id),
            Record::Seen(id, held, _) => slot(id) && held.as_ref().is_none_or(node),
        }
    }

    fn add(&mut self, stat: &Stat, node: Node) -> NodeId {
        let id = NodeId::at(self.nodes.len());
        self.by_inode.insert(stat.inode(), id);
        self.nodes.push(node);
        id
    }

    fn add_made(&mut self, slot: SlotId, state: &NodeState) -> NodeId {
        let grafted = self.slot(slot).touch == Some(Touch::Graft);
        self.add(
            &state.stat,
            Node { now: Some(Box::new(state.clone())), last_slot: slot, grafted, ..Node::default() },
        )
    }

    fn add_slot(&mut self, folder: NodeId, name: &OsStr, held: Option<NodeId>) {
        let name: Arc<OsStr> = name.into();
        let next = self.slots.len() as SlotId;
        let id = *self.by_name.entry(folder).or_default().entry(name.clone()).or_insert(next);
        let slot = Slot {
            folder,
            name,
            before: held,
            now: held,
            touch: None,
            is_agent_state: false,
            began: None,
            seen: None,
        };
        match self.slots.get_mut(id as usize) {
            Some(known) => *known = slot,
            None => self.slots.push(slot),
        }
        if let Some(node) = held.map(|held| &mut self.nodes[held.index()]) {
            node.first_slot.get_or_insert(id);
            node.last_slot = id;
        }
    }

    fn touch(&mut self, id: SlotId, touch: Touch) {
        let slot = &mut self.slots[id as usize];
        if slot.touch.is_none() {
            self.touched.push(id);
        }
        slot.touch = slot.touch.max(Some(touch));
        slot.began.get_or_insert(self.stamps.len() as u32);
        if touch > Touch::Alter {
            let folder = &mut self.nodes[slot.folder.index()];
            folder.entries_touched = true;
            let place = folder.last_slot;
            self.touch(place, Touch::Alter);
        }
    }

    fn see(&mut self, id: SlotId, node: Option<NodeId>) {
        let slot = &mut self.slots[id as usize];
        (slot.now, slot.touch, slot.seen) = (node, None, Some(self.stamps.len() as u32));
        if let Some(node) = node {
            self.nodes[node.index()].last_slot = id;
        }
    }
}
