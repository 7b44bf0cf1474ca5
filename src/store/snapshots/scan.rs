//! Brings a snapshot up to date with the disk, on several threads.
//!
//! A file whose inode, size, mtime and ctime are what they were costs one `stat`, and a folder whose own
//! are is not even listed. Nothing that goes wrong with one file stops the scan: that file is left out.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::build_output::{BuildOutput, Treatment};
use super::contents::Contents;
use super::entries::{Entries, Record};
use super::limits::{self, LARGEST_FILE, MOST_BYTES};
use super::reader::{Reader, Tally, has_round_times, is_gone};
use super::tree::{Entry, Listing, Tree, Why};
use crate::disk::places::Places;
use crate::disk::spelling::Spellings;
use crate::disk::{self, Stat, Time, parallel};

/// Threads share a large folder in batches of this many entries.
const BATCH: usize = 32;
/// Up to this many entries, a folder is first tried as a whole on one thread.
const SMALL_FOLDER: usize = 512;
/// Reading racy files again is cheaper than writing the index, up to this much.
const CHEAP_TO_READ_AGAIN: u64 = 1 << 20;

pub struct Rules<'a> {
    pub places: &'a Places,
    /// The tops were named by a command, so that even large files are worth a copy.
    pub are_named: bool,
    /// Counts the files that have been looked at.
    pub seen: &'a AtomicU64,
}

#[derive(Default)]
pub struct Scan {
    pub trees: Vec<Tree>,
    /// Whether any of them says something other than the earlier one did.
    pub differs: bool,
    pub(super) is_worth_saving: bool,
    /// Build output that has grown big. It is listed this once more, so that it can be compared.
    pub(super) outgrown: Vec<PathBuf>,
}

pub(super) fn scan(tops: &[&Path], earlier: &[Tree], contents: &Contents, rules: &Rules<'_>) -> Scan {
    let earlier: FxHashMap<&Path, &Tree> = earlier.iter().map(|tree| (tree.top(), tree)).collect();
    let (tally, builds) = (Tally::default(), Mutex::new(BuildOutput::new(rules.places)));
    let largest = if rules.are_named { MOST_BYTES } else { LARGEST_FILE };
    let mut scan = Scan { differs: tops.len() != earlier.len(), ..Scan::default() };
    let mut spellings = Spellings::default();
    for top in tops {
        let nothing = Tree::empty(top);
        let old = earlier.get(top).copied().unwrap_or(&nothing);
        scan.differs |= !earlier.contains_key(top);
        let reader = Reader::new(old, contents, largest, &tally);
        scan.trees.push(Scanner { old, reader, rules, builds: &builds }.tree(&mut spellings));
    }
    scan.outgrown = builds.into_inner().unwrap_or_else(PoisonError::into_inner).outgrown;
    scan.differs |= tally.differs.into_inner();
    scan.is_worth_saving = scan.differs || tally.read.into_inner() > CHEAP_TO_READ_AGAIN;
    scan
}

struct Scanner<'a> {
    old: &'a Tree,
    reader: Reader<'a>,
    rules: &'a Rules<'a>,
    builds: &'a Mutex<BuildOutput>,
}

/// A folder that is yet to be listed.
struct Folder {
    inside: PathBuf,
    is_unchanged: bool,
    /// Its mode, or that of a folder above, shuts its owner out.
    is_locked: bool,
    saves_content: bool,
}

impl Scanner<'_> {
    fn tree(&self, spellings: &mut Spellings) -> Tree {
        let top = self.old.top();
        let mut tree = Tree::empty(top);
        let above = top.ancestors().skip(1).map(|folder| disk::lstat(folder).ok().flatten());
        tree.above = above.flatten().filter(Stat::is_dir).collect();
        // A named file that is not there yet shows no change when its folder goes.
        if tree.above.len() != self.old.above.len() {
            self.reader.tally.differs.store(true, Relaxed);
        }
        if !self.rules.are_named || spellings.respelt(top).is_none() {
            tree.root = self.reader.read(top, OsStr::new(""), self.old.root.as_ref(), true);
        }
        self.reader.note(self.old.root.as_ref(), tree.root.as_ref());
        let Some(root) = tree.root.as_ref().filter(|root| root.stat.is_dir()) else { return tree };
        if self.rules.are_named && limits::survey(self.rules.places, top, MOST_BYTES).is_too_large {
            tree.leave_out(Path::new(""), Why::TooMuch);
            return tree;
        }
        let is_unchanged = self.old.root.as_ref().is_some_and(|old| old.stat == root.stat && !old.is_racy);
        let root = Folder::top(&root.stat, is_unchanged);
        // A locked folder is opened up for the moment of each call, which only one thread can do.
        let by_lock = |folders: Vec<Folder>| folders.into_iter().partition(|folder| folder.is_locked);
        let (mut locked, open): (Vec<_>, _) = by_lock(vec![root]);
        let visits = parallel::explore(open, |mut folder| {
            let (listing, below) = self.visit(&mut folder);
            let (locked, open) = by_lock(below);
            ((folder.inside, listing, locked), open)
        });
        for (inside, listing, locked_below) in visits {
            tree.folders.insert(inside.into(), listing);
            locked.extend(locked_below);
        }
        while let Some(mut folder) = locked.pop() {
            let (listing, below) = self.visit(&mut folder);
            tree.folders.insert(folder.inside.into(), listing);
            locked.extend(below);
        }
        tree
    }

    /// Also returns the folders in it.
    fn visit(&self, folder: &mut Folder) -> (Listing, Vec<Folder>) {
        let earlier = self.old.listing(&folder.inside);
        // Only a folder that has changed is asked about, so that an idle workspace pays nothing for this.
        let treatment = match earlier.filter(|_| folder.is_unchanged) {
            Some(Listing::LeftOut(Why::BuildOutput)) => Treatment::LeaveOut,
            Some(_) => Treatment::Save,
            None => {
                self.builds.lock().unwrap_or_else(PoisonError::into_inner).treatment(self.old, &folder.inside)
            }
        };
        if treatment == Treatment::LeaveOut {
            return (Listing::LeftOut(Why::BuildOutput), Vec::new());
        }
        folder.saves_content &= treatment == Treatment::Save;
        self.list(folder, earlier.and_then(Listing::packed))
    }

    fn list(&self, folder: &Folder, earlier: Option<&Arc<Entries>>) -> (Listing, Vec<Folder>) {
        let path = self.old.path_of(&folder.inside);
        // Without it, each entry is looked at by its path, which also gets past long names and locks.
        let handle = disk::open_folder(&path).ok();
        let known = earlier.map_or_else(Vec::new, |entries| entries.all_records());
        // The usual case, which needs nothing gathered.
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
            match self.names_in(&path) {
                Ok(names) => names.into_iter().map(Cow::Owned).collect(),
                Err(_) => return (Listing::LeftOut(Why::Unreadable), Vec::new()),
            }
        };
        let find = |name: &OsStr| known.binary_search_by_key(&name, Record::name).ok().map(|at| &known[at]);
        let look = |(at, name): (usize, &Cow<'_, OsStr>)| {
            let old = known.get(at).filter(|old| old.name() == *name).or_else(|| find(name));
            match old.zip(handle.as_ref()) {
                Some((old, handle)) if is_current(old, handle) => Some(Found::Same(old)),
                _ => {
                    let old = old.and_then(Record::unpack);
                    let new = self.reader.read(&path.join(name), name, old.as_ref(), folder.saves_content);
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
            self.reader.tally.differs.store(true, Relaxed);
        }
        (Listing::Entries(Arc::new(entries)), below)
    }

    /// Sorted. A folder that has vanished has none.
    fn names_in(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = match disk::names_in(folder) {
            Err(error) if is_gone(&error) => Vec::new(),
            names => names?,
        };
        // One that can be listed but not entered must not pass for empty.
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
            // Disks with round times may not date a folder at all when its names change.
            is_unchanged: has_same_stat && !has_round_times(stat),
            is_locked: stat.mode & 0o500 != 0o500 && stat.is_mine(),
            saves_content: true,
        }
    }

    fn child(&self, name: &OsStr, stat: &Stat, has_same_stat: bool) -> Self {
        let own = Self::top(stat, has_same_stat);
        let is_locked = own.is_locked || self.is_locked;
        Self { inside: self.inside.join(name), is_locked, saves_content: self.saves_content, ..own }
    }
}

/// The one call that an unchanged file costs.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn is_current(record: &Record<'_>, folder: &File) -> bool {
    let Ok(now) = rustix::fs::statat(folder, record.name(), rustix::fs::AtFlags::SYMLINK_NOFOLLOW) else {
        return false;
    };
    let was = &record.stat;
    record.is_dependable
        && (now.st_dev as u64, now.st_ino as u64, now.st_size as u64) == (was.dev, was.ino, was.size)
        && now.st_mode as u32 == was.mode
        && Time(now.st_mtime as i64, now.st_mtime_nsec as u32) == was.mtime
        && Time(now.st_ctime as i64, now.st_ctime_nsec as u32).nanos() == was.ctime
}
