//! Simulates the disk as it would be partway through a command.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::git::cached::ResizedFiles;
use super::spellings::KnownNames;
use crate::disk::budget::Budget;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::git::small_file;
use crate::disk::places::{is_separator, resolve};
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;

/// The length in bytes from which Linux refuses a path.
pub const MAX_PATH: usize = 4096;
/// The most symlinks that Linux follows in one path.
const MAX_LINKS: usize = 40;
/// The most components that a path may have. The cost of resolving a path grows with the square of that number, since
/// each component is checked against all its ancestors.
const MAX_PARTS: usize = 128;
/// The most [`Node`]s that are copied along with a folder. A copy in a loop could otherwise keep doubling their
/// number.
const MAX_COPIED: usize = 10_000;

/// The type of a file. `Special` covers devices, sockets and FIFOs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Special,
}

impl From<fs::FileType> for Kind {
    fn from(kind: fs::FileType) -> Self {
        if kind.is_file() {
            Self::File
        } else if kind.is_dir() {
            Self::Folder
        } else if kind.is_symlink() {
            Self::Link
        } else {
            Self::Special
        }
    }
}

/// Whether a lookup follows a symlink in the last part of a path. Symlinks in earlier parts are always followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symlink {
    /// The lookup finds the symlink's target, as `stat` does.
    Follow,
    /// The lookup finds the symlink itself, as `lstat` does.
    NoFollow,
}

impl Symlink {
    pub fn follow_if(condition: bool) -> Self {
        if condition { Self::Follow } else { Self::NoFollow }
    }
}

/// A resolved path on the simulated disk, and the type of the file there. The path is absolute, and has no symlink
/// before its last part.
#[derive(Debug, Clone)]
pub struct Place {
    pub path: PathBuf,
    /// The type of the file at the path, or `None` if nothing is there.
    pub kind: Option<Kind>,
    /// Whether the folder that would hold the path exists.
    pub has_parent: bool,
}

impl Place {
    pub fn is_folder(&self) -> bool {
        self.kind == Some(Kind::Folder)
    }

    pub fn exists(&self) -> bool {
        self.kind.is_some()
    }

    pub fn change(&self, kind: ChangeKind) -> Change {
        Change { is_dir: self.is_folder(), ..Change::new(kind, &self.path) }
    }
}

/// The simulated state of one path that the command has created, changed, moved or deleted.
#[derive(Debug, Clone, Default)]
struct Node {
    /// The type of what is at the path, or `None` once it is deleted.
    kind: Option<Kind>,
    /// The path on the real disk whose content and children appear at this path. It is `None` for a new file.
    origin: Option<PathBuf>,
    /// Whether this is a copy of `origin`, so that deleting it does not lose the original.
    copied: bool,
    /// How the command has changed the file in place, if it has.
    edit: Option<ChangeKind>,
    /// A new link's target or a new file's text.
    content: Option<Rc<[u8]>>,
    /// The value of [`Disk::unknown_effects`] when `content` was written. If that has grown since, an unknown
    /// program may have changed the text.
    written_at: u64,
}

/// The real disk, overlaid in memory with the changes that the command has made so far.
///
/// Nothing is ever written. A path that the command has touched has a [`Node`], and any other path is looked up on
/// the real disk. Once a program with unknown effects has run, the disk is *uncertain*, and a missing file may exist
/// after all.
pub struct Disk {
    /// The paths that the command has touched. The keys are bytes, so that everything below a folder forms one
    /// range.
    nodes: BTreeMap<Vec<u8>, Node>,
    /// The paths on the real disk whose content the command destroys, and whether each is a folder.
    lost: BTreeMap<PathBuf, bool>,
    /// A cache of the paths that were found to be folders on the real disk.
    real_folders: FxHashSet<OsString>,
    /// The paths that files were moved away from, in order.
    vacated: Vec<PathBuf>,
    /// The paths that were moved away in a branch that may not run, so that their files may still be there.
    maybe_there: BTreeSet<PathBuf>,
    /// The number of steps so far whose effects on the disk are unknown, such as unknown programs and branches that may
    /// not run.
    unknown_effects: u64,
    /// The number of simulated changes so far.
    edits: u64,
    /// The folders in which the command has run `git init`, or into which it has cloned.
    repositories: Vec<PathBuf>,
    spellings: KnownNames,
    pub budget: Budget,
    pub resized_files: ResizedFiles,
}

/// The state of the simulated disk at one point in the command, for [`Disk::mark_uncertain_since`].
pub struct Mark {
    /// The number of moves that had been simulated.
    moves: usize,
    /// The number of changes of any kind that had been simulated.
    edits: u64,
}

fn key(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn to_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Splits `name` into its root, which on Windows includes the drive, and the remainder. A relative name has an empty
/// root.
fn split_root(name: &[u8]) -> (PathBuf, &[u8]) {
    let is_root = |part: &Component<'_>| matches!(part, Component::Prefix(_) | Component::RootDir);
    let root: PathBuf = to_path(name).components().take_while(is_root).collect();
    let rest = name.get(key(&root).len()..).unwrap_or_default();
    (root, rest)
}

/// Returns whether the path is a device or a kernel setting. Writing to such a path changes no file.
pub fn is_device(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|root| path.starts_with(root)) && !path.starts_with("/dev/shm")
}

impl Disk {
    pub fn new(budget: Budget) -> Self {
        let (nodes, lost, real_folders, vacated, maybe_there, spellings) = Default::default();
        Self {
            nodes,
            lost,
            real_folders,
            vacated,
            maybe_there,
            unknown_effects: 0,
            edits: 0,
            repositories: Vec::new(),
            spellings,
            budget,
            resized_files: ResizedFiles::default(),
        }
    }

    /// Notes that a program with unknown effects has run, so that any file may have appeared or gone.
    pub fn mark_uncertain(&mut self) {
        self.unknown_effects += 1;
    }

    /// Returns whether the effects of everything that has run so far are known.
    pub fn is_certain(&self) -> bool {
        self.unknown_effects == 0
    }

    /// Returns the current point in the simulation, to pass to [`Self::mark_uncertain_since`] later.
    pub fn mark(&self) -> Mark {
        Mark { moves: self.vacated.len(), edits: self.edits }
    }

    /// Notes that the changes since `mark` may not happen, as when they are in a branch whose condition is unknown.
    pub fn mark_uncertain_since(&mut self, mark: Mark) {
        self.maybe_there.extend(self.vacated.drain(mark.moves.min(self.vacated.len())..));
        if self.edits != mark.edits {
            self.mark_uncertain();
        }
    }

    /// Returns `place` as it is on the real disk, if its file is missing only because of a move that may not happen, as
    /// in `make && mv a b; rm a`.
    pub fn if_not_moved(&self, place: &Place) -> Option<Place> {
        place.path.ancestors().find(|path| !place.exists() && self.maybe_there.contains(*path))?;
        Some(Place { kind: Some(place.path.symlink_metadata().ok()?.file_type().into()), ..place.clone() })
    }

    /// Returns the node at `path`. If the path has no node, this derives one, without a `kind`, from the node of its
    /// nearest ancestor: after `mv a b`, the node for `b/x` has the origin `a/x`.
    fn node_at(&self, path: &Path) -> Node {
        let mut above = path.ancestors().take_while(|_| !self.nodes.is_empty());
        match above.find_map(|folder| Some((self.nodes.get(key(folder))?, path.strip_prefix(folder).ok()?))) {
            Some((node, rest)) if rest.as_os_str().is_empty() => node.clone(),
            Some((node, rest)) => Node {
                origin: node.origin.as_ref().map(|origin| origin.join(rest)),
                copied: node.copied,
                ..Node::default()
            },
            None => Node { origin: Some(path.to_owned()), ..Node::default() },
        }
    }

    /// Returns the type of the file at `path` on the simulated disk, without following a symlink.
    fn kind(&mut self, path: &Path) -> Option<Kind> {
        let node = self.node_at(path);
        let (None, Some(origin)) = (node.kind, node.origin) else { return node.kind };
        if self.real_folders.contains(origin.as_os_str()) {
            return Some(Kind::Folder);
        }
        let kind = origin.symlink_metadata().ok()?.file_type().into();
        if kind == Kind::Folder {
            self.real_folders.insert(origin.into());
        }
        Some(kind)
    }

    /// Returns whether `path` could be created along with its missing folders, because no file is in the way.
    pub fn is_vacant(&mut self, path: &Path) -> bool {
        /// The most missing folders above the path that are looked up.
        const MAX_MISSING: usize = 64;
        path.ancestors().skip(1).take(MAX_MISSING).find_map(|folder| self.kind(folder)) == Some(Kind::Folder)
            && self.kind(path).is_none()
    }

    /// Returns the path on the real disk of the file that would be at `path`. After `mv a b`, the real path of `b`
    /// is `a`. Returns `None` if the command has created or deleted the file.
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.node_at(path).origin
    }

    /// Returns the metadata from the real disk for the file at `path`, or `None` if the command itself makes or
    /// changes that file.
    pub fn metadata(&self, path: &Path) -> Option<fs::Metadata> {
        let node = self.node_at(path);
        if node.copied || node.edit.is_some() { None } else { node.origin?.symlink_metadata().ok() }
    }

    /// Returns the text that the command has written to the file at `place`, if it is known. It never reads a file
    /// on the real disk, which may hold secrets.
    pub fn text(&self, place: &Place) -> Option<Rc<[u8]>> {
        let node = self.nodes.get(key(&place.path)).filter(|node| node.kind == Some(Kind::File))?;
        if node.written_at == self.unknown_effects { node.content.clone() } else { None }
    }

    /// Returns the text of a script, a Makefile or a similar small file, reading the real disk if necessary. Returns
    /// `None` if the command has edited the file in an unknown way.
    pub fn content_of(&self, path: &Path) -> Option<Vec<u8>> {
        let node = self.node_at(&resolve(path));
        match node.content {
            Some(text) if node.kind == Some(Kind::File) => Some(text.to_vec()),
            _ if matches!(node.edit, Some(ChangeKind::Modify | ChangeKind::Append)) => None,
            _ => small_file(&node.origin?),
        }
    }

    /// Returns the paths on the real disk of the files that would be at or below `path`. Copies and new files do not
    /// count.
    pub fn originals_at(&self, path: &Path) -> Vec<PathBuf> {
        let top = self.node_at(path);
        let nodes = std::iter::once(&top).chain(self.below(path).map(|(_, node)| node));
        nodes.filter(|node| !node.copied).filter_map(|node| node.origin.clone()).collect()
    }

    /// Notes that the command creates a git repository at `root`.
    pub fn note_repository(&mut self, root: &Path) {
        self.repositories.push(root.to_owned());
    }

    /// Returns whether `folder` is inside a repository that the command itself creates, as with `git init new`, and
    /// in which no file exists on the real disk.
    pub fn is_in_new_repository(&self, folder: &Path) -> bool {
        let holds_nothing =
            |root: &Path| self.originals_at(root).iter().all(|path| path.symlink_metadata().is_err());
        self.repositories.iter().any(|root| folder.starts_with(root) && holds_nothing(root))
    }

    /// Changes the last part of `path` to the spelling that the file already has, if the disk ignores case.
    fn respell(&mut self, path: &mut PathBuf) {
        let real_folder = path.parent().and_then(|folder| self.real_path(folder));
        if let Some(name) = self.spellings.other_name(path, real_folder.as_deref()) {
            path.set_file_name(name);
        }
    }

    /// Records the whole text of a file that the command has just written.
    pub fn set_text(&mut self, path: &Path, text: &[u8]) {
        if let Some(node) = self.nodes.get_mut(key(path)).filter(|node| node.kind == Some(Kind::File)) {
            (node.content, node.written_at) = (Some(text.into()), self.unknown_effects);
        }
    }

    fn link_target(&self, path: &Path) -> Option<Vec<u8>> {
        let node = self.node_at(path);
        node.content
            .map(|target| target.to_vec())
            .or_else(|| Some(key(&node.origin?.read_link().ok()?).to_vec()))
    }

    /// Resolves `name` from the working folder `folder` as the kernel would. Returns `None` if the result cannot be
    /// known.
    pub fn locate(&mut self, folder: Option<&Path>, name: &[u8], symlink: Symlink) -> Option<Place> {
        if let Some(device) = paths::emulated_device(to_path(name)) {
            return Some(Place { path: device, kind: Some(Kind::Special), has_parent: true });
        }
        let native = paths::as_git_bash_reads(to_path(name));
        let (root, below_root) = split_root(key(&native));
        let path = if root.is_absolute() { root } else { folder?.iter().chain(&root).collect() };
        let kind = self.kind(&path);
        let mut place = Place { path, kind, has_parent: true };
        if name.is_empty() || name.len() >= MAX_PATH {
            return Some(Place { kind: None, has_parent: false, ..place });
        }
        let follow = symlink == Symlink::Follow || name.ends_with(b"/");
        let backwards = |name: &[u8]| -> Vec<_> {
            name.rsplit(is_separator).filter(|part| !part.is_empty()).map(<[u8]>::to_vec).collect()
        };
        let (mut parts, mut links) = (backwards(below_root), 0);
        while let Some(part) = parts.pop() {
            place.has_parent &= place.is_folder();
            match &part[..] {
                b"." => {}
                b".." => {
                    place.path.pop();
                }
                _ => {
                    place.path.push(to_path(&part));
                    if place.has_parent {
                        self.respell(&mut place.path);
                    }
                }
            }
            if place.path.as_os_str().len() >= MAX_PATH
                || key(&place.path).iter().filter(|byte| is_separator(byte)).count() > MAX_PARTS
            {
                return None;
            }
            // On the real disk, these paths would resolve to guard's own file descriptors and process, not to the
            // command's.
            let own =
                ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self", "/proc/thread-self"];
            if own.iter().any(|own| own.as_bytes() == key(&place.path)) {
                place.path.extend(parts.iter().rev().map(|part| to_path(part)));
                return Some(Place { kind: Some(Kind::Special), ..place });
            }
            place.kind = if place.has_parent { self.kind(&place.path) } else { None };
            if place.kind == Some(Kind::Link) && (follow || !parts.is_empty()) {
                links += 1;
                if links > MAX_LINKS {
                    return Some(Place { kind: None, has_parent: false, ..place });
                }
                let target = self.link_target(&place.path)?;
                place.path.pop();
                let target = paths::native(to_path(&target));
                let (root, target) = split_root(key(&target));
                place.path.extend(&root);
                place.kind = Some(Kind::Folder);
                parts.extend(backwards(target));
            }
        }
        if name.ends_with(b"/") && place.exists() && !place.is_folder() {
            (place.kind, place.has_parent) = (None, false);
        }
        Some(place)
    }

    /// Returns the entry `name` of `folder`, whether or not it exists.
    pub fn child(&mut self, folder: &Place, name: &OsStr) -> Place {
        let mut path = folder.path.join(name);
        self.respell(&mut path);
        let has_parent = folder.is_folder() && path.as_os_str().len() < MAX_PATH;
        Place { kind: if has_parent { self.kind(&path) } else { None }, path, has_parent }
    }

    /// Returns the place that `place` leads to if it is a symlink, and otherwise `place` itself.
    pub fn follow(&mut self, place: &Place) -> Option<Place> {
        if place.kind == Some(Kind::Link) {
            self.locate(None, key(&place.path), Symlink::Follow)
        } else {
            Some(place.clone())
        }
    }

    /// Returns the nodes below `folder`, each with its path relative to that folder.
    fn below(&self, folder: &Path) -> impl Iterator<Item = (&[u8], &Node)> {
        let prefix = key(&folder.join("")).to_vec();
        let range = self.nodes.range(prefix.clone()..);
        range.map_while(move |(path, node)| Some((path.strip_prefix(&prefix[..])?, node)))
    }

    /// Returns the entries of a folder, sorted by name. The list is incomplete if the time budget runs out.
    pub fn list(&mut self, folder: &Path) -> Vec<(OsString, Place)> {
        let mut kinds = BTreeMap::new();
        let real = match self.real_path(folder) {
            Some(origin) if self.budget.spend() => origin.read_dir().ok(),
            _ => None,
        };
        for entry in real.into_iter().flatten().flatten().take_while(|_| self.budget.spend()) {
            kinds.insert(entry.file_name(), entry.file_type().ok().map(Kind::from));
        }
        for (name, node) in
            self.below(folder).filter(|(name, _)| !name.is_empty() && !name.iter().any(is_separator))
        {
            kinds.insert(OsStr::from_bytes(name).to_owned(), node.kind);
        }
        let place = |name: &OsStr, kind| Place { path: folder.join(name), kind, has_parent: true };
        kinds
            .into_iter()
            .filter(|(_, kind)| kind.is_some())
            .map(|(name, kind)| (name.clone(), place(&name, kind)))
            .collect()
    }

    pub fn is_empty(&mut self, folder: &Path) -> bool {
        let real = self.real_path(folder).and_then(|origin| origin.read_dir().ok());
        self.below(folder).all(|(_, node)| node.kind.is_none())
            && real
                .into_iter()
                .flatten()
                .flatten()
                .all(|entry| self.nodes.contains_key(key(&folder.join(entry.file_name()))))
    }

    /// Removes the node at `place` and all the nodes below it, and returns them with their paths relative to
    /// `place`.
    fn detach(&mut self, place: &Place) -> Vec<(Vec<u8>, Node)> {
        let mut tree = vec![(Vec::new(), Node { kind: place.kind, ..self.node_at(&place.path) })];
        let names: Vec<_> = self.below(&place.path).map(|(name, _)| name.to_vec()).collect();
        for name in names {
            tree.extend(self.nodes.remove(key(&place.path.join(to_path(&name)))).map(|node| (name, node)));
        }
        self.put(&place.path, Node::default());
        tree
    }

    /// Puts nodes at and below `root`. Their paths are relative to `root`.
    fn attach(&mut self, root: &Path, tree: Vec<(Vec<u8>, Node)>) {
        for (name, node) in tree {
            self.put(&if name.is_empty() { root.to_owned() } else { root.join(to_path(&name)) }, node);
        }
    }

    fn put(&mut self, path: &Path, node: Node) {
        self.edits += 1;
        self.spellings.note_change(path);
        self.nodes.insert(key(path).to_vec(), node);
    }

    /// Deletes `place` and everything below it, and records which files of the real disk that destroys.
    pub fn remove(&mut self, place: &Place) {
        for (_, node) in self.detach(place) {
            if let (Some(kind), Some(origin), false) = (node.kind, node.origin, node.copied) {
                self.lost.insert(origin, kind == Kind::Folder);
            }
        }
    }

    /// Records that the command destroys the file that the real disk has at `place`, whatever the command has put there
    /// since.
    pub fn lose(&mut self, place: &Place) {
        self.lost.insert(place.path.clone(), place.is_folder());
    }

    pub fn create(&mut self, place: &Place, kind: Kind, link_target: Option<&[u8]>) {
        self.remove(place);
        self.put(
            &place.path,
            Node { kind: Some(kind), content: link_target.map(Rc::from), ..Node::default() },
        );
    }

    pub fn rename(&mut self, from: &Place, to: &Place) {
        self.remove(to);
        let tree = self.detach(from);
        self.attach(&to.path, tree);
        self.vacated.push(from.path.clone());
    }

    pub fn copy(&mut self, from: &Place, to: &Place) {
        let top = (&b""[..], &Node { kind: from.kind, ..self.node_at(&from.path) });
        let copy = |(name, node): (&[u8], &Node)| (name.to_vec(), Node { copied: true, ..node.clone() });
        let tree: Vec<_> =
            std::iter::once(top).chain(self.below(&from.path).take(MAX_COPIED)).map(copy).collect();
        self.budget.partial |= tree.len() > MAX_COPIED;
        self.remove(to);
        self.attach(&to.path, tree);
    }

    /// Changes a path's content or metadata in place.
    pub fn edit(&mut self, place: &Place, edit: ChangeKind) {
        let mut node = Node { kind: place.kind, ..self.node_at(&place.path) };
        if edit != ChangeKind::Metadata {
            node.content = None;
        }
        if node.edit.is_none() || edit == ChangeKind::Modify || node.edit == Some(ChangeKind::Metadata) {
            node.edit = Some(edit);
        }
        self.put(&place.path, node);
    }

    /// Returns how the simulated disk now differs from the real one.
    pub fn net_changes(&self) -> Vec<Change> {
        let is_covered =
            |path: &Path| path.ancestors().skip(1).any(|folder| self.lost.get(folder) == Some(&true));
        let mut changes = Vec::new();
        let mut replaced = BTreeSet::new();
        for (path, &is_dir) in self.lost.iter().filter(|(path, _)| !is_covered(path)) {
            let now = self.nodes.get(key(path)).and_then(|node| node.kind);
            let overwritten = !is_dir && now.is_some_and(|kind| kind != Kind::Folder);
            let kind = if overwritten { ChangeKind::Modify } else { ChangeKind::Delete };
            replaced.extend(overwritten.then_some(path.as_path()));
            changes.push(Change { is_dir, ..Change::new(kind, path) });
        }
        for (path, node) in &self.nodes {
            let (path, Some(kind)) = (to_path(path), node.kind) else { continue };
            let change = |what| Change { is_dir: kind == Kind::Folder, ..Change::new(what, path) };
            let above = path.parent().map(|parent| self.node_at(parent)).unwrap_or_default();
            let expected = above.origin.zip(path.file_name()).map(|(folder, name)| folder.join(name));
            if node.origin.is_none() || node.copied {
                changes
                    .extend((!above.copied && !replaced.contains(path)).then(|| change(ChangeKind::Create)));
                continue;
            }
            if node.origin != expected && node.origin.as_deref() != Some(path) {
                changes.push(Change { from: node.origin.clone(), ..change(ChangeKind::Move) });
            }
            changes.extend(node.edit.map(change));
        }
        changes
    }
}
