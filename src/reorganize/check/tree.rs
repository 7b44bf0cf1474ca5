//! A simulated file tree, which shows the disk as it will be after the plan's steps so far. The disk is read lazily,
//! each path once.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::disk;
use crate::disk::spelling::Spellings;
use crate::platform::files::{check_access, lookup_error};
use crate::platform::{Access, LookupFailure, paths};
use crate::preview::Kind;
use crate::reorganize::spelling::composed;

/// The most symlinks that one path may lead through, which is also Linux's limit.
const MAX_SYMLINKS: u32 = 40;
const MAX_PATH_BYTES: usize = 4095;
const MAX_NAME_BYTES: usize = 255;

/// The index of a [`Node`] in its [`Tree`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeId(usize);

/// A file or folder in the simulated tree.
#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub bytes: u64,
    /// The number of the step that created the node, or moved or copied it to where it is.
    pub placed_by: Option<usize>,
    /// The node's path on the disk now, or `None` if the plan creates it.
    origin: Option<PathBuf>,
    /// The folder's entries that a step has looked up or changed. They take precedence over the disk's entries under
    /// `origin`.
    children: FxHashMap<OsString, Slot>,
    /// Whether this user may write to the folder, cached after the first check.
    writable: Option<bool>,
    /// The non-ASCII names that the folder holds or has held, keyed by their composed Unicode form (NFC). The map is
    /// built when first needed.
    spellings: Option<FxHashMap<String, Vec<OsString>>>,
}

impl Node {
    fn new(kind: Kind, bytes: u64, origin: Option<PathBuf>) -> Self {
        Self {
            kind,
            bytes,
            placed_by: None,
            origin,
            children: FxHashMap::default(),
            writable: None,
            spellings: None,
        }
    }

    /// Adds `child` to this folder under `name`.
    fn place(&mut self, name: &OsStr, child: NodeId) {
        self.children.insert(name.into(), Slot::Taken(child));
        self.note_spelling(name);
    }

    /// Adds `name` to `spellings`, if that map has been built.
    fn note_spelling(&mut self, name: &OsStr) {
        if let Some(spellings) = &mut self.spellings
            && let Some(form) = composed(name)
        {
            let known = spellings.entry(form).or_default();
            if !known.iter().any(|known| known == name) {
                known.push(name.into());
            }
        }
    }
}

/// The state of one directory entry in the simulated tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Slot {
    Taken(NodeId),
    Free,
    /// The path's entry was moved or deleted by the step with this number.
    Vacated(usize),
}

/// A resolved path in the simulated tree. It has no `.` or `..`, and no symlink before its last component. Its last
/// components need not exist.
#[derive(Debug, Clone)]
pub struct Place {
    pub path: PathBuf,
    /// The state of each component of `path`, starting with the root.
    trail: Vec<Slot>,
}

impl Place {
    fn slot(&self) -> Slot {
        self.trail.last().copied().unwrap_or(Slot::Free)
    }

    pub fn node(&self) -> Option<NodeId> {
        match self.slot() {
            Slot::Taken(node) => Some(node),
            _ => None,
        }
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Returns the number of the step that moved or deleted this path, or a folder above it.
    pub fn vacated_by(&self) -> Option<usize> {
        self.trail.iter().find_map(|slot| if let Slot::Vacated(step) = slot { Some(*step) } else { None })
    }

    /// Counts the names at the end of the path that do not exist.
    pub fn missing(&self) -> usize {
        self.trail.iter().rev().take_while(|slot| !matches!(slot, Slot::Taken(_))).count()
    }

    /// Returns whether `node` is at this path, or is a folder above it.
    pub fn passes_through(&self, node: NodeId) -> bool {
        self.trail.contains(&Slot::Taken(node))
    }

    /// Returns the nearest folder above this place that exists.
    fn existing_parent(&self) -> Option<NodeId> {
        let mut above = self.trail.iter().rev().skip(1);
        above.find_map(|slot| if let Slot::Taken(node) = slot { Some(*node) } else { None })
    }

    pub fn go_up(&mut self) {
        if self.path.pop() {
            self.trail.pop();
        }
    }
}

/// The simulated file tree. It holds a node for each path that a step has looked at or made.
#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    /// The node of each root. Unix has one root, and Windows has one for each drive.
    roots: FxHashMap<PathBuf, NodeId>,
    /// Finds the name under which a case-insensitive disk stores a file.
    on_disk: Spellings,
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }
}

impl Tree {
    /// Returns the root that an absolute path starts from.
    pub fn root_of(&mut self, path: &Path) -> Place {
        let top = paths::native(path.ancestors().last().unwrap_or(path));
        let known = self.roots.get(&*top).copied();
        let node = known.unwrap_or_else(|| self.add(Node::new(Kind::Folder, 0, Some(top.to_path_buf()))));
        self.roots.extend(known.is_none().then(|| (top.to_path_buf(), node)));
        let mut root = Place { path: PathBuf::with_capacity(128), trail: Vec::with_capacity(12) };
        root.path.push(top);
        root.trail.push(Slot::Taken(node));
        root
    }

    pub fn kind_at(&self, place: &Place) -> Option<Kind> {
        place.node().map(|node| self[node].kind)
    }

    /// Moves `place` along `path`, following every symlink except one at the end.
    pub fn walk(&mut self, place: &mut Place, path: &Path) -> io::Result<()> {
        self.walk_within(place, path, &mut { MAX_SYMLINKS })
    }

    /// Moves `place` to the final target of the symlink there. It does nothing if `place` is not a symlink.
    pub fn follow(&mut self, place: &mut Place) -> io::Result<()> {
        self.follow_within(place, &mut { MAX_SYMLINKS })
    }

    fn walk_within(&mut self, place: &mut Place, path: &Path, links_left: &mut u32) -> io::Result<()> {
        for part in path.components() {
            self.follow_within(place, links_left)?;
            match (part, self.kind_at(place)) {
                (Component::RootDir, _) => *place = self.root_of(&place.path.join(path)),
                (_, Some(Kind::File | Kind::Special)) => return Err(lookup_error(LookupFailure::NotAFolder)),
                (Component::ParentDir, None) => return Err(lookup_error(LookupFailure::NotFound)),
                (Component::ParentDir, _) => place.go_up(),
                (Component::Normal(name), _) => self.go_down(place, name)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn follow_within(&mut self, place: &mut Place, links_left: &mut u32) -> io::Result<()> {
        while let Some(Node { kind: Kind::Link, origin: Some(link), .. }) = place.node().map(|it| &self[it]) {
            *links_left =
                links_left.checked_sub(1).ok_or_else(|| lookup_error(LookupFailure::TooManyLinks))?;
            let target = fs::read_link(link)?;
            place.go_up();
            self.walk_within(place, &target, links_left)?;
            // A dangling symlink may point into a disk that is not mounted, so nothing is created through it.
            place.node().ok_or_else(|| io::Error::other("a symlink on the way leads nowhere"))?;
        }
        Ok(())
    }

    /// Moves `place` to its entry `name`, which need not exist.
    fn go_down(&mut self, place: &mut Place, name: &OsStr) -> io::Result<()> {
        if name.len() > MAX_NAME_BYTES || place.path.as_os_str().len() + name.len() >= MAX_PATH_BYTES {
            return Err(lookup_error(LookupFailure::TooLong));
        }
        // A case-insensitive disk finds `Secrets` under the name `secrets` too. The stored name is used, since
        // protected paths are matched against it.
        let stored_name = place.node().and_then(|folder| self.stored_name(folder, name));
        let listed = stored_name.as_deref().unwrap_or(name);
        let slot = place.node().map_or(Ok(Slot::Free), |folder| self.child(folder, listed))?;
        place.path.push(if matches!(slot, Slot::Taken(_)) { listed } else { name });
        place.trail.push(slot);
        Ok(())
    }

    /// Returns the name under which the disk stores the entry `name` of `folder`, if that differs, as it can on a
    /// case-insensitive disk.
    fn stored_name(&mut self, folder: NodeId, name: &OsStr) -> Option<OsString> {
        let Node { origin, children, .. } = &self.nodes[folder.0];
        let path = origin.as_ref().filter(|_| !children.contains_key(name))?.join(name);
        self.on_disk.respelt(&path)?.file_name().map(Into::into)
    }

    /// Returns the state of the entry `name` in `folder`, and reads it from the disk the first time.
    fn child(&mut self, folder: NodeId, name: &OsStr) -> io::Result<Slot> {
        if let Some(slot) = self[folder].children.get(name) {
            return Ok(*slot);
        }
        let Some(origin) = self[folder].origin.as_ref().map(|origin| origin.join(name)) else {
            return Ok(Slot::Free);
        };
        match disk::with_short_path(&origin, |origin| origin.symlink_metadata()) {
            Ok(info) => {
                let slot =
                    Slot::Taken(self.add(Node::new(info.file_type().into(), info.len(), Some(origin))));
                self.nodes[folder.0].children.insert(name.into(), slot);
                Ok(slot)
            }
            Err(error) if error.kind() == ErrorKind::NotFound || paths::why_invalid(name).is_some() => {
                Ok(Slot::Free)
            }
            Err(error) => Err(error),
        }
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    /// Makes a new, empty file or folder that has no place in the tree yet.
    pub fn make(&mut self, kind: Kind) -> NodeId {
        self.add(Node::new(kind, 0, None))
    }

    /// Makes a copy of `node` and its contents, which has no place in the tree yet.
    pub fn duplicate(&mut self, node: NodeId) -> NodeId {
        let mut copy = self[node].clone();
        for slot in copy.children.values_mut() {
            if let Slot::Taken(child) = slot {
                *child = self.duplicate(*child);
            }
        }
        self.add(copy)
    }

    /// Removes the entry at `place`, and remembers which step did so.
    pub fn vacate(&mut self, place: &Place, step: usize) {
        if let Some(folder) = place.existing_parent()
            && let Some(slot) = self.nodes[folder.0].children.get_mut(place.name())
        {
            *slot = Slot::Vacated(step);
        }
    }

    /// Puts `node` at `place`, and returns the folders that had to be made above it, outermost first.
    pub fn put(&mut self, place: &Place, node: NodeId, step: usize) -> Vec<PathBuf> {
        let Some(mut folder) = place.existing_parent() else { return Vec::new() };
        let missing = place.path.ancestors().take(place.missing()).skip(1);
        let mut made: Vec<PathBuf> = missing.map(Path::to_owned).collect();
        made.reverse();
        for name in made.iter().filter_map(|path| path.file_name()) {
            let new = self.make(Kind::Folder);
            self.nodes[folder.0].place(name, new);
            folder = new;
        }
        self.nodes[node.0].placed_by = Some(step);
        self.nodes[folder.0].place(place.name(), node);
        made
    }

    /// Returns whether permissions and the mount let this user add or remove the entry at `place`.
    pub fn may_change(&mut self, place: &Place) -> bool {
        let Some(folder) = place.existing_parent() else { return false };
        let Node { writable, origin, .. } = &mut self.nodes[folder.0];
        *writable.get_or_insert_with(|| {
            origin.as_ref().is_none_or(|path| check_access(path, Access::Write).is_ok())
        })
    }

    pub fn may_open(&self, node: NodeId) -> bool {
        let Node { kind, origin, .. } = &self[node];
        *kind == Kind::Link || origin.as_ref().is_none_or(|path| check_access(path, Access::Read).is_ok())
    }

    /// Lists the names that the disk has in the nearest existing folder above `place`.
    pub fn neighbours(&self, place: &Place) -> impl Iterator<Item = OsString> {
        let listing =
            place.existing_parent().and_then(|folder| fs::read_dir(self[folder].origin.as_ref()?).ok());
        listing.into_iter().flatten().flatten().map(|entry| entry.file_name())
    }

    /// Returns the existing names that differ from the name of `place` only in Unicode normalisation. `place` must be a
    /// missing entry of an existing folder. Names that an earlier step removed are included.
    pub fn other_spellings(&mut self, place: &Place) -> Vec<OsString> {
        let (Some(folder), Some(form), 1) =
            (place.existing_parent(), composed(place.name()), place.missing())
        else {
            return Vec::new();
        };
        if self[folder].spellings.is_none() {
            let names: Vec<_> = self.neighbours(place).chain(self[folder].children.keys().cloned()).collect();
            let node = &mut self.nodes[folder.0];
            node.spellings = Some(FxHashMap::default());
            names.iter().for_each(|name| node.note_spelling(name));
        }
        self[folder]
            .spellings
            .as_ref()
            .and_then(|spellings| spellings.get(&form))
            .cloned()
            .unwrap_or_default()
    }

    /// Calls `visitor` with the relative path, kind and size of everything below `folder`. Returns the visitor's
    /// `Break` value if it stops early, or an error if a folder cannot be read.
    pub fn visit<B>(
        &self,
        folder: NodeId,
        visitor: &mut dyn FnMut(&Path, Kind, u64) -> ControlFlow<B>,
    ) -> io::Result<Option<B>> {
        let mut waiting = vec![(PathBuf::new(), Some(folder), self[folder].origin.clone())];
        while let Some((path, node, origin)) = waiting.pop() {
            let known = node.map(|node| &self[node].children);
            let mut report = |name: &OsStr, kind, bytes, node, origin| {
                let path = path.join(name);
                let flow = visitor(&path, kind, bytes);
                if kind == Kind::Folder {
                    waiting.push((path, node, origin));
                }
                flow.break_value()
            };
            for (name, slot) in known.into_iter().flatten() {
                if let Slot::Taken(id) = *slot
                    && let Some(found) =
                        report(name, self[id].kind, self[id].bytes, Some(id), self[id].origin.clone())
                {
                    return Ok(Some(found));
                }
            }
            for entry in origin.map(fs::read_dir).transpose()?.into_iter().flatten() {
                let entry = entry?;
                let name = entry.file_name();
                if known.is_none_or(|known| !known.contains_key(&name)) {
                    let info = entry.metadata()?;
                    if let Some(found) =
                        report(&name, info.file_type().into(), info.len(), None, Some(entry.path()))
                    {
                        return Ok(Some(found));
                    }
                }
            }
        }
        Ok(None)
    }
}
