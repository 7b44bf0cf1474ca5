//! Brings a snapshot up to date with the disk, on several threads.
//!
//! A file whose inode, size, mtime and ctime are unchanged costs one `stat`, and an unchanged folder is not even
//! listed. A problem with one file never stops the scan, which leaves that file out.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use super::build_output::{BuildOutput, outline};
use super::entries::Entry;
use super::entries::{Entries, Record};
use super::limits;
use super::reader::{Reader, Rules, ScanTotals, Tops, has_round_times, is_gone};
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
/// Up to this many bytes, reading racy files again at the next scan is cheaper than writing a new index.
const CHEAP_TO_READ_AGAIN: u64 = 1 << 20;

#[derive(Default)]
pub struct Scan {
    pub trees: Vec<Tree>,
    /// Whether any of the trees differs from its earlier tree.
    pub differs: bool,
    /// Whether storing the trees would save the next scan much reading.
    pub has_read_much: bool,
}

/// Scans each of `tops`, and stores the files that are new or have changed since the `earlier` trees.
pub fn scan(tops: &[PathBuf], earlier: &[Tree], rules: &Rules<'_>) -> Scan {
    let earlier: PathMap<&Tree> = earlier.iter().map(|tree| (tree.top().to_owned(), tree)).collect();
    let (totals, mut spellings, mut scan) = (ScanTotals::default(), Spellings::default(), Scan::default());
    for top in tops {
        let nothing = Tree::empty(top);
        let old = earlier.get(top).copied().unwrap_or(&nothing);
        let workspace = if rules.tops_are == Tops::Named { &rules.places.workspace } else { top };
        let builds = Mutex::new(BuildOutput::new(workspace, &rules.places.home));
        scan.differs |= !earlier.contains(top);
        scan.trees.push(
            Scanner { old, reader: Reader::new(old, rules, &totals), rules, builds }.tree(&mut spellings),
        );
    }
    scan.differs |= totals.differs.into_inner();
    scan.has_read_much = totals.read.into_inner() > CHEAP_TO_READ_AGAIN;
    scan
}

struct Scanner<'a> {
    old: &'a Tree,
    reader: Reader<'a>,
    rules: &'a Rules<'a>,
    builds: Mutex<BuildOutput>,
}

/// A folder that is yet to be listed.
struct Folder {
    inside: PathBuf,
    is_unchanged: bool,
    /// Whether the mode of this folder, or of a folder above it, locks its owner out.
    is_locked: bool,
}

impl Scanner<'_> {
    fn tree(self, spellings: &mut Spellings) -> Tree {
        let top = self.old.top();
        let mut tree = Tree::empty(top);
        let above = top.ancestors().skip(1).map(|folder| disk::lstat(folder).ok().flatten());
        tree.above = above.flatten().filter(Stat::is_dir).collect();
        // If the top does not exist, only the folders above it can show that its parent was created or deleted.
        if tree.above.len() != self.old.above.len() {
            self.reader.totals.differs.store(true, Relaxed);
        }
        // A name that was deleted under another spelling may still be in the kernel's cache.
        if self.rules.tops_are != Tops::Named || (spellings.respelt(top).is_none() && !spelling::is_gone(top))
        {
            tree.root = self.reader.read(top, OsStr::new(""), self.old.root.as_ref());
        }
        self.reader.note(self.old.root.as_ref(), tree.root.as_ref());
        let Some(root) = tree.root.as_ref().filter(|root| root.stat.is_dir()) else { return tree };
        let is_unchanged = self.old.root.as_ref().is_some_and(|old| old.stat == root.stat && !old.is_racy);
        let earlier = self.old.listing(Path::new(""));
        let is_too_much = match self.rules.tops_are {
            Tops::Workspaces => false,
            _ if is_unchanged && earlier.is_some() => {
                matches!(earlier, Some(Listing::LeftOut(Unsaved::TooMuch)))
            }
            Tops::Named => {
                earlier.is_none() && limits::exceeds(self.rules.places, top, self.rules.writer.room())
            }
            Tops::Linked => limits::is_big(top),
        };
        if is_too_much {
            tree.leave_out(Path::new(""), Listing::LeftOut(Unsaved::TooMuch));
            return tree;
        }
        let root = Folder::top(&root.stat, is_unchanged);
        // Reading a locked folder changes its mode for the length of each call, so only one thread may read those.
        let by_lock = |folders: Vec<Folder>| folders.into_iter().partition(|folder| folder.is_locked);
        let (mut locked, open): (Vec<_>, _) = by_lock(vec![root]);
        let visits = parallel::explore(open, |folder| {
            let (listing, below) = self.visit(&folder);
            let (locked, open) = by_lock(below);
            ((folder.inside, listing, locked), open)
        });
        for (inside, listing, locked_below) in visits {
            tree.folders.insert(Bytes(inside.into()), listing);
            locked.extend(locked_below);
        }
        while let Some(folder) = locked.pop() {
            let (listing, below) = self.visit(&folder);
            tree.folders.insert(Bytes(folder.inside.into()), listing);
            locked.extend(below);
        }
        for build in self.builds.into_inner().unwrap_or_else(PoisonError::into_inner).big_folders() {
            tree.leave_out(build.strip_prefix(top).unwrap_or(&build), outline(&build, None));
            self.reader.totals.differs.store(true, Relaxed);
        }
        tree
    }

    /// Returns a folder's listing, and its subfolders.
    fn visit(&self, folder: &Folder) -> (Listing, Vec<Folder>) {
        let (earlier, path) = (self.old.listing(&folder.inside), self.old.path_of(&folder.inside));
        if let Some(known @ Listing::Outline(times)) = earlier.filter(|_| folder.is_unchanged) {
            let listing = outline(&path, Some(times));
            self.reader.totals.differs.fetch_or(!listing.is_shared_with(known), Relaxed);
            return (listing, Vec::new());
        }
        // Only a changed folder is checked for being big build output, so that an idle workspace costs nothing here.
        let is_big =
            || self.builds.lock().unwrap_or_else(PoisonError::into_inner).is_left_out(self.old.top(), &path);
        if (!folder.is_unchanged || earlier.is_none()) && is_big() {
            return (Listing::LeftOut(Unsaved::BuildOutput), Vec::new());
        }
        self.list(folder, &path, earlier.and_then(Listing::packed))
    }

    fn list(&self, folder: &Folder, path: &Path, earlier: Option<&Arc<Entries>>) -> (Listing, Vec<Folder>) {
        // Without the handle, each entry is read by its path, which also copes with long paths and locked folders.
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
        let find = |name: &OsStr| known.binary_search_by_key(&name, Record::name).ok().map(|at| &known[at]);
        let look = |(at, name): (usize, &Cow<'_, OsStr>)| {
            let old = known.get(at).filter(|old| old.name() == *name).or_else(|| find(name));
            match old.zip(handle.as_ref()) {
                Some((old, handle)) if is_current(old, handle) => Some(Found::Same(old)),
                _ => {
                    let old = old.and_then(Record::unpack);
                    let new = self.reader.read(&path.join(name), name, old.as_ref());
                    self.reader.note(old.as_ref(), new.as_ref());
                    new.map(|new| Found::Read(Box::new(new)))
                }
            }
        };
        let batch = if folder.is_locked { usize::MAX } else { BATCH };
        let batches = parallel::map(names.chunks(batch).enumerate().collect(), |(number, names)| {
            (number * batch..).zip(names).filter_map(look).collect::<Vec<_>>()
        });
        let found: Vec<Found<'_>> = batches.into_iter().flatten().collect();
        self.rules.seen.fetch_add(found.len() as u64, Relaxed);

        let folders = found.iter().map(Found::name_and_stat).filter(|(_, stat)| stat.is_dir());
        let below = folders.map(|(name, stat)| {
            let is_unchanged = find(name).is_some_and(|old| old.stat == *stat && old.is_dependable);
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

    /// Returns the sorted names in a folder, without guard's own folders. A folder that has vanished has no names.
    fn names_in(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = match disk::names_in(folder) {
            Err(error) if is_gone(&error) => Vec::new(),
            names => names?,
        };
        // A folder that can be listed but not entered must fail here, or it would look empty.
        if let Some(first) = names.first() {
            disk::lstat(&folder.join(first))?;
        }
        names.retain(|name| !limits::is_guards_own(self.rules.places, &folder.join(name)));
        names.sort_unstable();
        Ok(names)
    }
}

enum Found<'a> {
    Same(&'a Record<'a>),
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
    fn top(stat: &Stat, has_same_stat: bool) -> Self {
        Self {
            inside: PathBuf::new(),
            // A disk with coarse times may not update a folder's times at all when its entries change.
            is_unchanged: has_same_stat && !has_round_times(stat),
            is_locked: stat.mode & 0o500 != 0o500 && stat.is_mine(),
        }
    }

    fn child(&self, name: &OsStr, stat: &Stat, has_same_stat: bool) -> Self {
        let own = Self::top(stat, has_same_stat);
        let is_locked = own.is_locked || self.is_locked;
        Self { inside: self.inside.join(name), is_locked, ..own }
    }
}

/// Whether the file is as its record says. This `stat` is the only system call that an unchanged file costs.
fn is_current(record: &Record<'_>, folder: &OpenFolder) -> bool {
    let telling = |stat: &Stat| (stat.inode(), stat.size, stat.mode, stat.mtime, stat.ctime);
    record.is_dependable
        && stat_in(folder, record.name()).is_ok_and(|now| telling(&now) == telling(&record.stat))
}
