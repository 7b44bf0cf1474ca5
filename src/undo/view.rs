//! The disk as it would be after the steps planned so far, so that conflicts are found before any is taken.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::disk::meta::Patch;
use crate::disk::spelling::Spellings;
use crate::disk::{self, Stat, Time, content};
use crate::error::OrLog;

/// One thing in the view. It keeps its handle when it moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handle(usize);

struct Entry {
    /// Where it really is now. `None` if a planned step makes it.
    real: Option<PathBuf>,
    inode: usize,
    /// What has been looked up or changed so far.
    children: FxHashMap<OsString, Option<Handle>>,
}

struct Inode {
    stat: Stat,
    /// Planned steps have changed it, so that the real file says nothing about it.
    planned: bool,
    /// Where its bytes are, if planned steps give it others than the real file's.
    source: Option<Source>,
}

/// Holds a file's bytes at its start, and may go on beyond them.
#[derive(Clone)]
pub enum Source {
    File(PathBuf),
    Bytes(Rc<[u8]>),
    /// Pieced together from a file and a saved tail.
    Extended,
}

pub struct View {
    entries: Vec<Entry>,
    inodes: Vec<Inode>,
    linked: FxHashMap<(u64, u64), usize>,
    root: Option<Handle>,
    spellings: Spellings,
    has_plain_paths: bool,
}

impl View {
    pub fn new() -> Self {
        let mut view = Self {
            entries: Vec::new(),
            inodes: Vec::new(),
            linked: FxHashMap::default(),
            root: None,
            spellings: Spellings::default(),
            has_plain_paths: true,
        };
        view.root = view.load("/".into());
        view
    }

    /// Whether steps in different folders have nothing to do with each other. That ends with a file of several
    /// names, and with a folder that must be opened up for each step below it.
    pub fn has_plain_paths(&self) -> bool {
        self.has_plain_paths
    }

    /// Symlinks are never followed: what lies behind one is not at this path.
    pub fn find(&mut self, path: &Path) -> Option<Handle> {
        let mut handle = self.root?;
        for part in path.components() {
            if let Component::Normal(name) = part {
                handle = self.child(handle, name)?;
            }
        }
        Some(handle)
    }

    pub fn child(&mut self, folder: Handle, name: &OsStr) -> Option<Handle> {
        if let Some(known) = self.entries[folder.0].children.get(name) {
            return *known;
        }
        if !self.stat(folder).is_dir() {
            return None;
        }
        let real = self.origin(folder).map(|real| real.join(name));
        let found = real.and_then(|real| Some((disk::lstat(&real).ok()??, real)));
        // On a disk that ignores case, another spelling leads wherever the file's own name does by now.
        if let Some(own) = found.as_ref().and_then(|(_, real)| self.spellings.respelt(real)) {
            return self.child(folder, own.file_name()?);
        }
        let child = found.map(|(stat, real)| self.add_real(real, stat));
        self.entries[folder.0].children.insert(name.into(), child);
        child
    }

    pub fn stat_at(&mut self, path: &Path) -> Option<Stat> {
        self.find(path).map(|handle| self.stat(handle))
    }

    pub fn has_folder(&mut self, path: &Path) -> bool {
        self.stat_at(path).is_some_and(|stat| stat.is_dir())
    }

    pub fn stat(&self, handle: Handle) -> Stat {
        self.inodes[self.entries[handle.0].inode].stat
    }

    /// The real file, unless planned steps change it.
    pub fn real(&self, handle: Handle) -> Option<&Path> {
        if self.inodes[self.entries[handle.0].inode].planned { None } else { self.origin(handle) }
    }

    /// Where it is until the plan is carried out.
    pub fn origin(&self, handle: Handle) -> Option<&Path> {
        self.entries[handle.0].real.as_deref()
    }

    /// Equal for the names of one inode.
    pub fn inode(&self, handle: Handle) -> usize {
        self.entries[handle.0].inode
    }

    /// The real file that starts with the bytes of this one.
    pub fn holder(&self, handle: Handle) -> Option<&Path> {
        match &self.inodes[self.inode(handle)].source {
            None => self.origin(handle),
            Some(Source::File(path)) => Some(path),
            Some(Source::Bytes(_) | Source::Extended) => None,
        }
    }

    pub fn is_extended(&self, handle: Handle) -> bool {
        matches!(self.inodes[self.inode(handle)].source, Some(Source::Extended))
    }

    /// A file that starts with the bytes that this one would have.
    pub fn open(&self, handle: Handle) -> Option<File> {
        if !self.stat(handle).is_file() {
            return None;
        }
        match &self.inodes[self.inode(handle)].source {
            Some(Source::Bytes(bytes)) => tempfile::tempfile()
                .and_then(|mut file| file.write_all(bytes).map(|()| file))
                .or_log("hold a merged text"),
            _ => content::open(self.holder(handle)?).or_log("open a file to compare it"),
        }
    }

    /// The bytes that a file would have. `None` if they are more than `limit`.
    pub fn read(&self, handle: Handle, limit: u64) -> Option<Vec<u8>> {
        let size = self.stat(handle).size;
        match &self.inodes[self.inode(handle)].source {
            Some(Source::Bytes(bytes)) => bytes.get(..size as usize).map(Into::into),
            _ => read_start(self.open(handle)?, size, limit),
        }
    }

    pub fn read_at(&mut self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        self.find(path).and_then(|handle| self.read(handle, limit))
    }

    pub fn names(&self, folder: Handle) -> Vec<OsString> {
        let entry = &self.entries[folder.0];
        let on_disk = entry.real.as_deref().and_then(|real| disk::names_in(real).ok()).unwrap_or_default();
        let known = entry.children.iter().filter(|(_, child)| child.is_some()).map(|(name, _)| name.clone());
        on_disk.into_iter().filter(|name| !entry.children.contains_key(name)).chain(known).collect()
    }

    pub fn put(&mut self, path: &Path, handle: Option<Handle>) {
        if let Some((folder, name)) = path.parent().and_then(|parent| self.find(parent)).zip(path.file_name())
        {
            self.entries[folder.0].children.insert(name.into(), handle);
        }
    }

    /// Something real, not yet at any path of the view.
    pub fn load(&mut self, real: PathBuf) -> Option<Handle> {
        disk::lstat(&real).ok()?.map(|stat| self.add_real(real, stat))
    }

    fn add_real(&mut self, real: PathBuf, stat: Stat) -> Handle {
        let next = self.inodes.len();
        let has_links = stat.links > 1 && !stat.is_dir();
        let inode = if has_links { *self.linked.entry(stat.inode()).or_insert(next) } else { next };
        if inode == next {
            self.inodes.push(Inode { stat, planned: false, source: None });
        }
        self.add(Some(real), inode)
    }

    pub fn invent(&mut self, stat: Stat) -> Handle {
        self.inodes.push(Inode { stat, planned: true, source: None });
        self.add(None, self.inodes.len() - 1)
    }

    /// An empty file at `path`, whose folder is there.
    pub fn invent_file(&mut self, path: &Path) -> Handle {
        let folder = path.parent().and_then(|parent| self.find(parent)).unwrap_or(Handle(0));
        let handle = self.invent(Stat { mode: 0o100_644, size: 0, links: 1, ..self.stat(folder) });
        self.put(path, Some(handle));
        handle
    }

    pub fn change(&mut self, handle: Handle, patch: &Patch) {
        let inode = &mut self.inodes[self.entries[handle.0].inode];
        let stat = &mut inode.stat;
        inode.planned = true;
        stat.mode = stat.file_type() | patch.mode.unwrap_or(stat.permissions());
        (stat.uid, stat.gid) = patch.owner.unwrap_or((stat.uid, stat.gid));
        stat.mtime = patch.mtime.unwrap_or(stat.mtime);
        self.has_plain_paths &= is_plain(stat);
    }

    /// Gives a file the first `size` bytes of `source`, or of itself.
    pub fn fill(&mut self, handle: Handle, source: Option<Source>, size: u64) {
        let inode = &mut self.inodes[self.entries[handle.0].inode];
        (inode.planned, inode.stat.size) = (true, size);
        inode.source = source.or(inode.source.take());
    }

    /// The mtime that a planned step gave it.
    pub fn planned_mtime(&self, handle: Handle) -> Option<Time> {
        let inode = &self.inodes[self.entries[handle.0].inode];
        inode.planned.then_some(inode.stat.mtime)
    }

    fn add(&mut self, real: Option<PathBuf>, inode: usize) -> Handle {
        self.has_plain_paths &= is_plain(&self.inodes[inode].stat);
        self.entries.push(Entry { real, inode, children: FxHashMap::default() });
        Handle(self.entries.len() - 1)
    }
}

fn is_plain(stat: &Stat) -> bool {
    if stat.is_dir() { stat.mode & 0o700 == 0o700 || !stat.is_mine() } else { stat.links <= 1 }
}

/// The first `length` bytes of a file that was just opened. `None` if they are more than `limit`, or it has fewer.
pub fn read_start(mut file: File, length: u64, limit: u64) -> Option<Vec<u8>> {
    if length > limit {
        return None;
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes).or_log("read a file to compare it")?;
    Some(bytes)
}
