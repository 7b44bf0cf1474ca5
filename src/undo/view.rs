//! Simulates the file tree as it would be after the steps planned so far, so that conflicts are found before any step
//! is taken.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::disk::spelling::{self, Spellings};
use crate::disk::{self, Stat, content};
use crate::error::OrLog;

/// Identifies one file or folder in the view. A file keeps its handle when it moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handle(u32);

impl Handle {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// One file, folder or symlink in the view.
struct Entry {
    /// The path that the entry has on the disk now, or `None` if a planned step makes it.
    disk_path: Option<PathBuf>,
    stat: Stat,
    /// The names in this folder that have been looked up or changed so far. `None` means that a name is free.
    children: FxHashMap<OsString, Option<Handle>>,
}

/// The file tree as it would be after the steps planned so far.
///
/// The view looks at the disk when it is first asked about a name, and remembers the answer. Planned moves and removals
/// change only the view. It models names and not content, so reading a file gives the bytes that it has now.
#[derive(Default)]
pub struct View {
    entries: Vec<Entry>,
    roots: FxHashMap<PathBuf, Option<Handle>>,
    /// Finds the case in which a name is stored on a case-insensitive filesystem.
    spellings: Spellings,
    /// A cache of the last folder that was looked up, since consecutive lookups are mostly in the same folder.
    last_folder: Option<(OsString, Handle)>,
}

impl View {
    /// Returns what is at `path`. Symlinks are never followed, so nothing is found behind one.
    pub fn find(&mut self, path: &Path) -> Option<Handle> {
        match path.parent().zip(path.file_name()) {
            Some((folder, name)) => self.folder(folder).and_then(|folder| self.child(folder, name)),
            None => self.folder(path),
        }
    }

    /// Returns what is at a path that was deleted, ignoring a stale entry in Linux's directory cache. On a disk that
    /// ignores case, such an entry remains if the file was deleted under another spelling.
    pub fn find_uncached(&mut self, path: &Path) -> Option<Handle> {
        let found = self.find(path)?;
        if self.disk_path(found).is_some_and(spelling::is_gone) {
            self.put(path, None);
            return None;
        }
        Some(found)
    }

    /// Returns what is at `path`, and caches it as the folder for the lookups that follow.
    fn folder(&mut self, path: &Path) -> Option<Handle> {
        if let Some((_, handle)) = self.last_folder.as_ref().filter(|(last, _)| last == path.as_os_str()) {
            return Some(*handle);
        }
        let root = path.ancestors().last()?;
        if !self.roots.contains_key(root) {
            let handle = disk::lstat(root).ok().flatten().map(|stat| self.add(Some(root.into()), stat));
            self.roots.insert(root.into(), handle);
        }
        let mut handle = self.roots[root]?;
        for part in path.components() {
            if let Component::Normal(name) = part {
                handle = self.child(handle, name)?;
            }
        }
        self.last_folder = Some((path.into(), handle));
        Some(handle)
    }

    /// Returns the entry called `name` in `folder`.
    pub fn child(&mut self, folder: Handle, name: &OsStr) -> Option<Handle> {
        if let Some(known) = self.entries[folder.index()].children.get(name) {
            return *known;
        }
        let disk_path = self
            .disk_path(folder)
            .filter(|_| self.stat(folder).is_dir())
            .map(|disk_path| disk_path.join(name));
        let found = disk_path.and_then(|disk_path| Some((disk::lstat(&disk_path).ok()??, disk_path)));
        // On a disk that ignores case, another spelling of a name must give the same answer as the file's own name.
        if let Some(own) = found.as_ref().and_then(|(_, disk_path)| self.spellings.respelt(disk_path)) {
            return self.child(folder, own.file_name()?);
        }
        let child = found.map(|(stat, disk_path)| self.add(Some(disk_path), stat));
        self.entries[folder.index()].children.insert(name.into(), child);
        child
    }

    pub fn stat_at(&mut self, path: &Path) -> Option<Stat> {
        self.find(path).map(|handle| self.stat(handle))
    }

    pub fn has_folder(&mut self, path: &Path) -> bool {
        self.folder(path).is_some_and(|handle| self.stat(handle).is_dir())
    }

    pub fn stat(&self, handle: Handle) -> Stat {
        self.entries[handle.index()].stat
    }

    /// Returns the path that the entry has on the disk until the plan is carried out. Returns `None` for an entry that
    /// a planned step creates.
    pub fn disk_path(&self, handle: Handle) -> Option<&Path> {
        self.entries[handle.index()].disk_path.as_deref()
    }

    /// Returns the bytes that a file has on the disk now, or `None` if it cannot be read or is larger than `limit`.
    pub fn read(&self, handle: Handle, limit: u64) -> Option<Vec<u8>> {
        let (stat, mut bytes) = (self.stat(handle), Vec::new());
        let disk_path = self.disk_path(handle).filter(|_| stat.is_file() && stat.size <= limit)?;
        content::open(disk_path)
            .and_then(|file| file.take(limit).read_to_end(&mut bytes))
            .or_log("read a file")?;
        Some(bytes)
    }

    pub fn read_at(&mut self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        self.find(path).and_then(|handle| self.read(handle, limit))
    }

    /// Returns the names that `folder` would hold after the steps planned so far.
    pub fn names(&self, folder: Handle) -> Vec<OsString> {
        let entry = &self.entries[folder.index()];
        let on_disk = entry
            .disk_path
            .as_deref()
            .and_then(|disk_path| disk::names_in(disk_path).ok())
            .unwrap_or_default();
        let known = entry.children.iter().filter(|(_, child)| child.is_some()).map(|(name, _)| name.clone());
        on_disk.into_iter().filter(|name| !entry.children.contains_key(name)).chain(known).collect()
    }

    /// Puts an entry at `path` in the view, or with `None` frees the path. Does nothing if the parent folder is
    /// missing.
    pub fn put(&mut self, path: &Path, handle: Option<Handle>) {
        let Some((folder, name)) = path.parent().and_then(|parent| self.folder(parent)).zip(path.file_name())
        else {
            return;
        };
        match self.entries[folder.index()].children.get_mut(name) {
            Some(known) => *known = handle,
            None => drop(self.entries[folder.index()].children.insert(name.into(), handle)),
        }
    }

    /// Adds an entry that is not at any path of the view yet. For a folder that comes out of the trash, `disk_path` is
    /// its place there, so that its contents can be looked up.
    pub fn add(&mut self, disk_path: Option<PathBuf>, stat: Stat) -> Handle {
        self.entries.push(Entry { disk_path, stat, children: FxHashMap::default() });
        Handle(self.entries.len() as u32 - 1)
    }
}
