//! Reads one file for a scan, and saves its content unless the earlier snapshot has that.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use rustc_hash::FxHashMap;

use super::contents::{Contents, LARGEST_PACKED};
use super::entries::Record;
use super::limits::{LARGEST_FILE, MOST_BYTES};
use super::tree::{Entry, Held, Tree, Why};
use crate::disk::{self, Stat, Time, content, meta};

const TRIES: usize = 3;

/// Of a whole scan.
#[derive(Default)]
pub struct Tally {
    pub differs: AtomicBool,
    /// Bytes, with a page more for each file.
    pub read: AtomicU64,
    copied: AtomicU64,
}

pub struct Reader<'a> {
    old: &'a Tree,
    /// Finds the saved content of a file that has moved.
    by_inode: OnceLock<FxHashMap<(u64, u64), Record<'a>>>,
    contents: &'a Contents,
    /// The largest file that is worth a copy.
    largest: u64,
    began: i64,
    pub tally: &'a Tally,
}

impl<'a> Reader<'a> {
    pub fn new(old: &'a Tree, contents: &'a Contents, largest: u64, tally: &'a Tally) -> Self {
        Self { old, by_inode: OnceLock::new(), contents, largest, began: Time::now().nanos(), tally }
    }

    pub fn note(&self, old: Option<&Entry>, new: Option<&Entry>) {
        let is_same = match (old, new) {
            (Some(old), Some(new)) => old.is_like(new) && old.held == new.held,
            (old, new) => old.is_none() && new.is_none(),
        };
        if !is_same {
            self.tally.differs.store(true, Relaxed);
        }
    }

    /// `None` if nothing is there.
    pub fn read(&self, path: &Path, name: &OsStr, old: Option<&Entry>, saves_content: bool) -> Option<Entry> {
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

    fn save(&self, path: &Path, stat: &Stat, old: Option<&Entry>) -> Held {
        let is_it = |entry: &&Entry| entry.stat.inode() == stat.inode();
        let moved = if old.is_some_and(|old| is_it(&old)) { None } else { self.moved(stat) };
        let earlier = moved.as_ref().or(old);
        let earlier = earlier.filter(|it| it.stat.is_file() && it.stat.size == stat.size);
        if let Some(it) = earlier.filter(|it| it.stat == *stat && it.is_dependable()) {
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
        if stat.size > self.largest {
            return Held::LeftOut(Why::LargeFile);
        }
        if self.tally.copied.fetch_add(stat.size, Relaxed) + stat.size > MOST_BYTES {
            return Held::LeftOut(Why::TooMuch);
        }
        self.contents.save_copy(&source, stat.size)
    }

    fn moved(&self, stat: &Stat) -> Option<Entry> {
        let table = || self.old.records().map(|record| (record.stat.inode(), record)).collect();
        self.by_inode.get_or_init(table).get(&stat.inode())?.unpack()
    }
}

pub fn has_round_times(stat: &Stat) -> bool {
    stat.ctime % 10_000_000 == 0
}

pub fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
