//! Brings a snapshot up to date with the disk, on several threads.
//!
//! A file whose inode, size, mtime and ctime are what they were costs one `stat`, and a folder whose own
//! are is not even listed. Nothing that goes wrong with one file stops the scan: that file is left out.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::contents::{Contents, LARGEST_PACKED};
use super::limits::{self, LARGEST_FILE, MOST_BYTES};
use super::tree::{Entry, Held, Listing, Tree, Why, find};
use crate::disk::places::Places;
use crate::disk::spelling::Spellings;
use crate::disk::value::{Appraiser, Value};
use crate::disk::{self, Stat, Time, content, meta};

/// A thread is given no fewer entries of one folder than this.
const BATCH: usize = 256;
/// Reading racy files again is cheaper than writing the index, up to this much. Each counts as a page more.
const CHEAP_TO_READ_AGAIN: u64 = 1 << 20;
const TRIES: usize = 3;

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

pub(super) fn scan(
    tops: &[&Path],
    earlier: &[Tree],
    contents: &Contents,
    rules: &Rules<'_>,
) -> io::Result<Scan> {
    // Not rayon's global pool, whose threads would be missing after a fork.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(disk::parallel::threads()).build();
    let pool = pool.map_err(io::Error::other)?;
    let earlier: FxHashMap<&Path, &Tree> = earlier.iter().map(|tree| (tree.top(), tree)).collect();
    let tally = Tally::default();
    let mut scan = Scan { differs: tops.len() != earlier.len(), ..Scan::default() };
    pool.install(|| {
        let appraiser = Appraiser::new(&rules.places.workspace, &rules.places.home);
        let mut spellings = Spellings::default();
        for top in tops {
            let nothing = Tree::empty(top);
            let old = earlier.get(top).copied().unwrap_or(&nothing);
            scan.differs |= !earlier.contains_key(top);
            let began = Time::now().nanos();
            let scanner = Scanner { old, by_inode: OnceLock::new(), contents, rules, began, tally: &tally };
            scan.trees.push(scanner.tree(&appraiser, &mut spellings, &mut scan.outgrown));
        }
    });
    scan.differs |= tally.differs.into_inner();
    scan.is_worth_saving = scan.differs || tally.read.into_inner() > CHEAP_TO_READ_AGAIN;
    Ok(scan)
}

#[derive(Default)]
struct Tally {
    differs: AtomicBool,
    read: AtomicU64,
    copied: AtomicU64,
}

struct Scanner<'a> {
    old: &'a Tree,
    /// Finds the saved content of a file that has moved.
    by_inode: OnceLock<FxHashMap<(u64, u64), &'a Entry>>,
    contents: &'a Contents,
    rules: &'a Rules<'a>,
    began: i64,
    tally: &'a Tally,
}

/// A folder that is yet to be listed.
struct Folder {
    inside: PathBuf,
    is_unchanged: bool,
    /// Its mode, or that of a folder above, shuts its owner out.
    is_locked: bool,
    saves_content: bool,
}

impl<'a> Scanner<'a> {
    fn tree(&self, appraiser: &Appraiser, spellings: &mut Spellings, outgrown: &mut Vec<PathBuf>) -> Tree {
        let top = self.old.top();
        let mut tree = Tree::empty(top);
        let above = top.ancestors().skip(1).map(|folder| disk::lstat(folder).ok().flatten());
        tree.above = above.flatten().filter(Stat::is_dir).collect();
        if !self.rules.are_named || spellings.respelt(top).is_none() {
            tree.root = self.read(top, OsStr::new(""), self.old.root.as_ref(), true);
        }
        self.note(self.old.root.as_ref(), tree.root.as_ref());
        let Some(root) = tree.root.as_ref().filter(|root| root.stat.is_dir()) else { return tree };
        if self.rules.are_named && limits::survey(self.rules.places, top, MOST_BYTES).is_too_large {
            tree.leave_out(Path::new(""), Why::TooMuch);
            return tree;
        }
        let mut level = vec![Folder::new(PathBuf::new(), root, self.old.root.as_ref(), None)];
        let mut is_big = FxHashMap::default();
        while !level.is_empty() {
            level.retain_mut(|folder| {
                let is_left_out = self.is_big_build_output(folder, appraiser, &mut is_big, outgrown);
                if is_left_out {
                    tree.folders.insert(folder.inside.clone().into(), Listing::LeftOut(Why::BuildOutput));
                }
                !is_left_out
            });
            // A locked folder is opened up for the moment of each call, which only one thread can do.
            let (locked, mut open): (Vec<_>, Vec<_>) = level.drain(..).partition(|folder| folder.is_locked);
            let mut listings: Vec<Listing> = open.par_iter().map(|folder| self.list(folder)).collect();
            listings.extend(locked.iter().map(|folder| self.list(folder)));
            open.extend(locked);
            for (folder, listing) in open.into_iter().zip(listings) {
                let earlier = self.old.listing(&folder.inside).map_or(&[][..], Listing::entries);
                for entry in listing.entries().iter().filter(|entry| entry.stat.is_dir()) {
                    let inside = folder.inside.join(&entry.name);
                    level.push(Folder::new(inside, entry, find(earlier, &entry.name), Some(&folder)));
                }
                tree.folders.insert(folder.inside.into(), listing);
            }
        }
        tree
    }

    /// Only a folder that has changed is asked about, so that an idle workspace pays nothing for this.
    fn is_big_build_output(
        &self,
        folder: &mut Folder,
        appraiser: &Appraiser,
        is_big: &mut FxHashMap<PathBuf, bool>,
        outgrown: &mut Vec<PathBuf>,
    ) -> bool {
        let earlier = self.old.listing(&folder.inside);
        if folder.is_unchanged && earlier.is_some() {
            return earlier.and_then(Listing::left_out) == Some(Why::BuildOutput);
        }
        let Value::BuildOutput(build) = appraiser.value(&self.old.path_of(&folder.inside), true) else {
            return false;
        };
        // A command that names something inside it gets that much saved.
        let Ok(inside) = build.strip_prefix(self.old.top()) else { return false };
        if !*is_big.entry(build.clone()).or_insert_with(|| limits::is_big_build_output(&build)) {
            return false;
        }
        if !matches!(self.old.listing(inside), Some(Listing::Entries(_))) {
            return true;
        }
        folder.saves_content = false;
        if !outgrown.contains(&build) {
            outgrown.push(build);
        }
        false
    }

    fn list(&self, folder: &Folder) -> Listing {
        let path = self.old.path_of(&folder.inside);
        let earlier = match self.old.listing(&folder.inside) {
            Some(Listing::Entries(entries)) => Some(entries),
            _ => None,
        };
        let known: &[Entry] = earlier.map_or(&[], |entries| entries);
        let names: Vec<Cow<'_, OsStr>> = if folder.is_unchanged && earlier.is_some() {
            known.iter().map(|entry| Cow::Borrowed(&*entry.name)).collect()
        } else {
            match self.names_in(&path) {
                Ok(names) => names.into_iter().map(Cow::Owned).collect(),
                Err(_) => return Listing::LeftOut(Why::Unreadable),
            }
        };
        // Without it, each entry is looked at by its path, which also gets past long names and locks.
        let handle = disk::open_folder(&path).ok();
        let look = |(at, name): (usize, &Cow<'_, OsStr>)| {
            let old = known.get(at).filter(|old| old.name == **name).or_else(|| find(known, name));
            match old.zip(handle.as_ref()) {
                Some((old, handle)) if is_current(old, handle) => Some(Found::Same(old)),
                _ => {
                    let new = self.read(&path.join(name), name, old, folder.saves_content);
                    self.note(old, new.as_ref());
                    new.map(|new| Found::Read(Box::new(new)))
                }
            }
        };
        let batch = if folder.is_locked { usize::MAX } else { BATCH };
        let found: Vec<Option<Found<'_>>> =
            names.par_iter().enumerate().with_min_len(batch).map(look).collect();
        self.rules.seen.fetch_add(found.len() as u64, Relaxed);

        let is_same = found.len() == known.len() && found.iter().all(|it| matches!(it, Some(Found::Same(_))));
        if is_same && let Some(earlier) = earlier {
            return Listing::Entries(Arc::clone(earlier));
        }
        let mut entries = Vec::with_capacity(found.len());
        entries.extend(found.into_iter().flatten().map(Found::into_entry));
        if entries.len() != known.len() {
            self.tally.differs.store(true, Relaxed);
        }
        Listing::Entries(Arc::new(entries))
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

    fn note(&self, old: Option<&Entry>, new: Option<&Entry>) {
        let is_same = match (old, new) {
            (Some(old), Some(new)) => old.is_like(new) && old.held == new.held,
            (old, new) => old.is_none() && new.is_none(),
        };
        if !is_same {
            self.tally.differs.store(true, Relaxed);
        }
    }

    /// `None` if nothing is there.
    fn read(&self, path: &Path, name: &OsStr, old: Option<&'a Entry>, saves_content: bool) -> Option<Entry> {
        let mut entry = None;
        for _ in 0..TRIES {
            let stat = match disk::lstat(path) {
                Ok(stat) => stat?,
                // A failing disk or a dead mount is no deletion.
                Err(_) => return old.cloned(),
            };
            let held = if stat.is_file() && saves_content {
                self.save(path, &stat, old)
            } else if stat.is_file() {
                Held::LeftOut(Why::BuildOutput)
            } else if stat.is_symlink() {
                let target =
                    disk::insisting(&[path], disk::Unlock::Way, || disk::reach(path, |it| fs::read_link(it)));
                target.map_or(Held::LeftOut(Why::Changing), |target| Held::Target(target.into()))
            } else {
                Held::Nothing
            };
            let is_settled = held != Held::LeftOut(Why::Changing);
            let xattrs = meta::xattrs(path).into_iter().map(|(name, value)| (name.0, value.0)).collect();
            entry = Some(Entry { name: name.into(), stat, xattrs, held, is_racy: self.is_racy(&stat) });
            if is_settled {
                break;
            }
        }
        entry
    }

    /// git's rule. File times come from a clock that ticks every few milliseconds, or on FAT and HFS+,
    /// whose times are round, every second or two.
    fn is_racy(&self, stat: &Stat) -> bool {
        let tick = if has_round_times(stat) { 3_000_000_000 } else { 20_000_000 };
        stat.ctime > self.began - tick
    }

    fn save(&self, path: &Path, stat: &Stat, old: Option<&'a Entry>) -> Held {
        let is_it = |entry: &&Entry| entry.stat.inode() == stat.inode();
        let earlier = old.filter(is_it).or_else(|| self.moved(stat)).or(old);
        let earlier = earlier.filter(|it| it.stat.is_file() && it.stat.size == stat.size);
        if let Some(it) = earlier.filter(|it| it.stat == *stat && is_dependable(it)) {
            return it.held.clone();
        }
        let source = match content::open(path) {
            Ok(source) => source,
            Err(error) if is_gone(&error) => return Held::LeftOut(Why::Changing),
            Err(_) => return Held::LeftOut(Why::Unreadable),
        };
        self.tally.read.fetch_add(stat.size + 4096, Relaxed);
        if stat.size <= LARGEST_PACKED {
            return self.contents.save_small(&source, stat.size, earlier.map(|it| &it.held));
        }
        if let Some(it @ Entry { held: Held::Whole(number), .. }) = earlier {
            // Reading gigabytes again after each rename or chmod would stall the command.
            let is_unwritten =
                stat.size > LARGEST_FILE && is_it(&it) && it.stat.mtime == stat.mtime && !it.is_racy;
            if is_unwritten || self.contents.matches(*number, &source, stat.size) {
                return it.held.clone();
            }
        }
        if let Some(clone) = self.contents.save_clone(&source) {
            return clone;
        }
        if stat.size > if self.rules.are_named { MOST_BYTES } else { LARGEST_FILE } {
            return Held::LeftOut(Why::LargeFile);
        }
        if self.tally.copied.fetch_add(stat.size, Relaxed) + stat.size > MOST_BYTES {
            return Held::LeftOut(Why::TooMuch);
        }
        self.contents.save_copy(&source, stat.size)
    }

    fn moved(&self, stat: &Stat) -> Option<&'a Entry> {
        let table = || self.old.entries().map(|entry| (entry.stat.inode(), entry)).collect();
        self.by_inode.get_or_init(table).get(&stat.inode()).copied()
    }
}

enum Found<'a> {
    Same(&'a Entry),
    Read(Box<Entry>),
}

impl Found<'_> {
    fn into_entry(self) -> Entry {
        match self {
            Self::Same(entry) => entry.clone(),
            Self::Read(entry) => *entry,
        }
    }
}

impl Folder {
    fn new(inside: PathBuf, entry: &Entry, old: Option<&Entry>, parent: Option<&Self>) -> Self {
        let stat = &entry.stat;
        let shuts_out = stat.mode & 0o500 != 0o500 && stat.is_mine();
        Self {
            inside,
            // Disks with round times may not date a folder at all when its names change.
            is_unchanged: old.is_some_and(|old| old.stat == *stat && !old.is_racy) && !has_round_times(stat),
            is_locked: shuts_out || parent.is_some_and(|parent| parent.is_locked),
            saves_content: parent.is_none_or(|parent| parent.saves_content),
        }
    }
}

fn has_round_times(stat: &Stat) -> bool {
    stat.ctime % 10_000_000 == 0
}

/// Whether the entry still holds for as long as the file's times stay.
fn is_dependable(entry: &Entry) -> bool {
    let may_succeed_now = matches!(entry.held, Held::LeftOut(why) if why != Why::LargeFile);
    !entry.is_racy && !may_succeed_now
}

/// The one call that an unchanged file costs.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn is_current(entry: &Entry, folder: &File) -> bool {
    let Ok(now) = rustix::fs::statat(folder, &entry.name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW) else {
        return false;
    };
    let was = &entry.stat;
    is_dependable(entry)
        && (now.st_dev as u64, now.st_ino as u64, now.st_size as u64) == (was.dev, was.ino, was.size)
        && now.st_mode as u32 == was.mode
        && Time(now.st_mtime as i64, now.st_mtime_nsec as u32) == was.mtime
        && Time(now.st_ctime as i64, now.st_ctime_nsec as u32).nanos() == was.ctime
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
