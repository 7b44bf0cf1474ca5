//! Scans the disk on several threads, and builds the trees of a new snapshot from those of an earlier snapshot.
//!
//! A file whose inode, size, mode, mtime and ctime are unchanged costs one `stat`, and an unchanged folder is not even
//! listed. A problem with one file never stops the scan, which leaves that file out.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use super::build_output::{BuildOutput, outline};
use super::entries::{Entries, Entry, PackedEntry};
use super::limits;
use super::reader::{Reader, Rules, ScanRootKind, ScanTotals, has_coarse_times, is_gone};
use super::tree::{Listing, Tree};
use crate::disk::path_map::PathMap;
use crate::disk::spelling::{self, Spellings};
use crate::disk::{self, Stat, parallel};
use crate::platform::metadata::{OpenFolder, stat_in};
use crate::store::Unsaved;
use crate::text::bytes_json::Bytes;

/// Threads share a large folder in batches of this many entries.
const BATCH: usize = 32;
/// A folder of up to this many entries is first checked as a whole, on one thread.
const SMALL_FOLDER: usize = 512;
/// A scan may read files and find them unchanged, as with files that were modified just before the previous scan. If it
/// read no more than this many bytes, reading them again next time is cheaper than storing a new snapshot.
const CHEAP_TO_READ_AGAIN: u64 = 1 << 20;

/// The result of [`scan`].
#[derive(Default)]
pub struct Scan {
    pub trees: Vec<Tree>,
    /// Whether any of the trees differs from its earlier tree.
    pub differs: bool,
    /// Whether the scan read so much that storing its trees is worthwhile even if nothing differs.
    pub has_read_much: bool,
}

/// Scans each of `root_paths`, and stores the files that are new or have changed since the `earlier` trees.
pub fn scan(root_paths: &[PathBuf], earlier: &[Tree], rules: &Rules<'_>) -> Scan {
    let earlier: PathMap<&Tree> = earlier.iter().map(|tree| (tree.root_path().to_owned(), tree)).collect();
    let (totals, mut spellings, mut scan) = (ScanTotals::default(), Spellings::default(), Scan::default());
    for root_path in root_paths {
        let nothing = Tree::empty(root_path);
        let old = earlier.get(root_path).copied().unwrap_or(&nothing);
        let workspace =
            if rules.root_kind == ScanRootKind::Named { &rules.places.workspace } else { root_path };
        let builds = Mutex::new(BuildOutput::new(workspace, &rules.places.home));
        scan.differs |= !earlier.contains(root_path);
        scan.trees.push(
            Scanner { old, reader: Reader::new(old, rules, &totals), rules, builds }.tree(&mut spellings),
        );
    }
    scan.differs |= totals.differs.into_inner();
    scan.has_read_much = totals.read.into_inner() > CHEAP_TO_READ_AGAIN;
    scan
}

/// The scan of one root. `old` is the root's tree in the earlier snapshot.
struct Scanner<'a> {
    old: &'a Tree,
    reader: Reader<'a>,
    rules: &'a Rules<'a>,
    builds: Mutex<BuildOutput>,
}

/// A folder that is yet to be listed.
struct Folder {
    /// The folder's path relative to the scan root.
    relative: PathBuf,
    /// Whether the folder's stat shows that no entry has been added, removed or renamed since the earlier scan.
    is_unchanged: bool,
    /// Whether the mode of this folder, or of a folder above it, denies its owner read or search permission.
    denies_owner: bool,
}

impl Scanner<'_> {
    /// Scans the root and everything below it, and returns the new tree.
    fn tree(self, spellings: &mut Spellings) -> Tree {
        let root_path = self.old.root_path();
        let mut tree = Tree::empty(root_path);
        let above = root_path.ancestors().skip(1).map(|folder| disk::lstat(folder).ok().flatten());
        tree.above = above.flatten().filter(Stat::is_dir).collect();
        // If the scan root does not exist, only the list of folders above it shows that its parent was created or
        // deleted.
        if tree.above.len() != self.old.above.len() {
            self.reader.totals.differs.store(true, Relaxed);
        }
        // On a case-insensitive filesystem, `lstat` may succeed for a name that no longer exists: the file may have
        // been renamed to another case, or deleted as `A` while `a` is still in the kernel's cache.
        if self.rules.root_kind != ScanRootKind::Named
            || (spellings.respelt(root_path).is_none() && !spelling::is_gone(root_path))
        {
            tree.root = self.reader.read(root_path, OsStr::new(""), self.old.root.as_ref());
        }
        self.reader.note_if_different(self.old.root.as_ref(), tree.root.as_ref());
        let Some(root) = tree.root.as_ref().filter(|root| root.stat.is_dir()) else { return tree };
        let is_unchanged = self.old.root.as_ref().is_some_and(|old| old.stat == root.stat && !old.is_racy);
        let earlier = self.old.listing(Path::new(""));
        let is_too_much = match self.rules.root_kind {
            ScanRootKind::Workspaces => false,
            _ if is_unchanged && earlier.is_some() => {
                matches!(earlier, Some(Listing::LeftOut(Unsaved::TooMuch)))
            }
            ScanRootKind::Named => {
                earlier.is_none() && limits::exceeds(self.rules.places, root_path, self.rules.writer.room())
            }
            ScanRootKind::Linked => limits::is_big(root_path),
        };
        if is_too_much {
            tree.leave_out(Path::new(""), Listing::LeftOut(Unsaved::TooMuch));
            return tree;
        }
        let root = Folder::new(&root.stat, is_unchanged);
        // To read a folder that denies its owner access, guard changes the folder's mode during each system call. So
        // such folders are read afterwards, on one thread.
        let by_access = |folders: Vec<Folder>| folders.into_iter().partition(|folder| folder.denies_owner);
        let (mut denied, open): (Vec<_>, _) = by_access(vec![root]);
        let visits = parallel::explore(open, |folder| {
            let (listing, below) = self.visit(&folder);
            let (denied, open) = by_access(below);
            ((folder.relative, listing, denied), open)
        });
        for (relative, listing, denied_below) in visits {
            tree.folders.insert(Bytes(relative.into()), listing);
            denied.extend(denied_below);
        }
        while let Some(folder) = denied.pop() {
            let (listing, below) = self.visit(&folder);
            tree.folders.insert(Bytes(folder.relative.into()), listing);
            denied.extend(below);
        }
        for build in self.builds.into_inner().unwrap_or_else(PoisonError::into_inner).big_folders() {
            tree.leave_out(build.strip_prefix(root_path).unwrap_or(&build), outline(&build, None));
            self.reader.totals.differs.store(true, Relaxed);
        }
        tree
    }

    /// Returns a folder's listing, and its subfolders.
    fn visit(&self, folder: &Folder) -> (Listing, Vec<Folder>) {
        let (earlier, path) = (self.old.listing(&folder.relative), self.old.path_of(&folder.relative));
        if let Some(known @ Listing::Outline(times)) = earlier.filter(|_| folder.is_unchanged) {
            let listing = outline(&path, Some(times));
            self.reader.totals.differs.fetch_or(!listing.is_shared_with(known), Relaxed);
            return (listing, Vec::new());
        }
        // Only a changed folder is tested for being big build output, so that scanning an unchanged workspace stays
        // cheap.
        let is_big = || {
            self.builds
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .is_left_out(self.old.root_path(), &path)
        };
        if (!folder.is_unchanged || earlier.is_none()) && is_big() {
            return (Listing::LeftOut(Unsaved::BuildOutput), Vec::new());
        }
        self.list(folder, &path, earlier.and_then(Listing::packed))
    }

    /// Scans the entries of the folder at `path`, and returns its listing and its subfolders. `earlier` has the
    /// folder's entries in the earlier snapshot.
    fn list(&self, folder: &Folder, path: &Path, earlier: Option<&Arc<Entries>>) -> (Listing, Vec<Folder>) {
        // With no open handle on the folder, each entry is read by its full path. That is slower, but copes with very
        // long paths and with folders that deny their owner access.
        let handle = disk::open_folder(path).ok().filter(|_| self.rules.trusts_earlier);
        let known = earlier.map_or_else(Vec::new, |entries| entries.all_records());
        // Usually nothing in the folder has changed, and its earlier entries are reused as they are.
        if let Some((earlier, handle)) = earlier.zip(handle.as_ref())
            && folder.is_unchanged
            && known.len() <= SMALL_FOLDER
            && known.iter().all(|record| is_current(record, handle))
        {
            self.rules.seen.fetch_add(known.len() as u64, Relaxed);
            let folders = known.iter().filter(|record| record.stat.is_dir());
            let below = folders.map(|record| folder.child(record.name(), &record.stat, true));
            return (Listing::Entries(Arc::clone(earlier)), below.collect());
        }
        let names: Vec<Cow<'_, OsStr>> = if folder.is_unchanged && earlier.is_some() {
            known.iter().map(|record| Cow::Borrowed(record.name())).collect()
        } else {
            match self.names_in(path) {
                Ok(names) => names.into_iter().map(Cow::Owned).collect(),
                Err(_) => return (Listing::LeftOut(Unsaved::Unreadable), Vec::new()),
            }
        };
        let find =
            |name: &OsStr| known.binary_search_by_key(&name, PackedEntry::name).ok().map(|at| &known[at]);
        let scan_entry = |(at, name): (usize, &Cow<'_, OsStr>)| {
            let old = known.get(at).filter(|old| old.name() == *name).or_else(|| find(name));
            match old.zip(handle.as_ref()) {
                Some((old, handle)) if is_current(old, handle) => Some(Found::Same(old)),
                _ => {
                    let old = old.and_then(PackedEntry::unpack);
                    let new = self.reader.read(&path.join(name), name, old.as_ref());
                    self.reader.note_if_different(old.as_ref(), new.as_ref());
                    new.map(|new| Found::Read(Box::new(new)))
                }
            }
        };
        let batch = if folder.denies_owner { usize::MAX } else { BATCH };
        let batches = parallel::map(names.chunks(batch).enumerate().collect(), |(number, names)| {
            (number * batch..).zip(names).filter_map(scan_entry).collect::<Vec<_>>()
        });
        let found: Vec<Found<'_>> = batches.into_iter().flatten().collect();
        self.rules.seen.fetch_add(found.len() as u64, Relaxed);

        let folders = found.iter().map(Found::name_and_stat).filter(|(_, stat)| stat.is_dir());
        let below = folders.map(|(name, stat)| {
            let is_unchanged = find(name).is_some_and(|old| old.stat == *stat && old.is_reusable);
            folder.child(name, stat, is_unchanged)
        });
        let below = below.collect();
        let is_same = found.len() == known.len() && found.iter().all(|it| matches!(it, Found::Same(_)));
        if is_same && let Some(earlier) = earlier {
            return (Listing::Entries(Arc::clone(earlier)), below);
        }
        let entries = Entries::pack(found.into_iter().filter_map(Found::into_entry));
        if entries.totals.count != known.len() as u64 {
            self.reader.totals.differs.store(true, Relaxed);
        }
        (Listing::Entries(Arc::new(entries)), below)
    }

    /// Returns the sorted names in a folder, without guard's store and trashes. A folder that has vanished has no
    /// names.
    fn names_in(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = match disk::names_in(folder) {
            Err(error) if is_gone(&error) => Vec::new(),
            names => names?,
        };
        // A folder that can be listed but not entered must fail here, or it would look empty.
        if let Some(first) = names.first() {
            disk::lstat(&folder.join(first))?;
        }
        names.retain(|name| !limits::is_store_or_trash(self.rules.places, &folder.join(name)));
        names.sort_unstable();
        Ok(names)
    }
}

/// What the scan found for one name: the earlier entry if the file is unchanged, or else a new entry.
enum Found<'a> {
    Same(&'a PackedEntry<'a>),
    Read(Box<Entry>),
}

impl Found<'_> {
    fn name_and_stat(&self) -> (&OsStr, &Stat) {
        match self {
            Self::Same(record) => (record.name(), &record.stat),
            Self::Read(entry) => (&entry.name, &entry.stat),
        }
    }

    fn into_entry(self) -> Option<Entry> {
        match self {
            Self::Same(record) => record.unpack(),
            Self::Read(entry) => Some(*entry),
        }
    }
}

impl Folder {
    fn new(stat: &Stat, has_same_stat: bool) -> Self {
        Self {
            relative: PathBuf::new(),
            // A disk with coarse times may not update a folder's times at all when its entries change.
            is_unchanged: has_same_stat && !has_coarse_times(stat),
            denies_owner: stat.mode & 0o500 != 0o500 && stat.is_mine(),
        }
    }

    fn child(&self, name: &OsStr, stat: &Stat, has_same_stat: bool) -> Self {
        let own = Self::new(stat, has_same_stat);
        let denies_owner = own.denies_owner || self.denies_owner;
        Self { relative: self.relative.join(name), denies_owner, ..own }
    }
}

/// Returns whether the file still matches its earlier entry. This `stat` is the only system call that an unchanged file
/// costs.
fn is_current(record: &PackedEntry<'_>, folder: &OpenFolder) -> bool {
    let compared_fields = |stat: &Stat| (stat.inode(), stat.size, stat.mode, stat.mtime, stat.ctime);
    record.is_reusable
        && stat_in(folder, record.name())
            .is_ok_and(|now| compared_fields(&now) == compared_fields(&record.stat))
}
