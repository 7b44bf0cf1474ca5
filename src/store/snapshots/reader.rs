//! Reads one file for a scan, and saves its content unless the earlier snapshot already has it.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::entries::{Entry, PackedEntry};
use super::tree::Tree;
use crate::disk::places::Places;
use crate::disk::{self, Stat, Time, clock, content, git, meta};
use crate::platform::{files, metadata};
use crate::store::content::Writer;
use crate::store::{Content, Threshold, Unsaved};

/// How many times a file that changes while it is read is tried before it is left out.
const TRIES: usize = 3;
/// The time resolution assumed for filesystems such as FAT and HFS+, whose file times advance every second or two.
const COARSE_TICK_NANOS: i64 = 3_000_000_000;
/// Opening a file is counted as costing as much as reading this many bytes.
const OPEN_COST_BYTES: u64 = 4096;

/// The settings of one scan.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub places: &'a Places,
    pub writer: &'a Writer,
    /// What kind of paths the scan roots are.
    pub root_kind: ScanRootKind,
    /// Whether the earlier snapshot's hashes may be reused. After damage to the store, every file is stored again.
    pub trusts_earlier: bool,
    /// Counts the files that the scan has visited, for a progress display.
    pub seen: &'a AtomicU64,
}

/// The kinds of scan root. The kind decides how much below a root is saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScanRootKind {
    /// Each root is a project's folder, and is saved except for its big build output.
    Workspaces,
    /// Each root is a path that a command is expected to change. The root is saved if it fits in the store.
    Named,
    /// Each root is the target of a symlink in the workspace. The root is left out if it has many files or bytes.
    Linked,
}

/// What a whole scan has found so far.
#[derive(Default)]
pub struct ScanTotals {
    /// Whether anything differs from the earlier snapshot.
    pub differs: AtomicBool,
    /// The bytes that have been read, plus [`OPEN_COST_BYTES`] for each file.
    pub read: AtomicU64,
}

/// Reads the files below one scan root. `old` is that root's tree in the earlier snapshot.
pub struct Reader<'a> {
    old: &'a Tree,
    /// The earlier entries by inode, for finding the saved content of a file that has moved.
    by_inode: OnceLock<FxHashMap<(u64, u64), PackedEntry<'a>>>,
    rules: &'a Rules<'a>,
    /// When the scan began, in nanoseconds since 1970.
    began: i64,
    pub totals: &'a ScanTotals,
}

impl<'a> Reader<'a> {
    pub fn new(old: &'a Tree, rules: &'a Rules<'a>, totals: &'a ScanTotals) -> Self {
        Self { old, by_inode: OnceLock::new(), rules, began: Time::now().nanos(), totals }
    }

    /// Sets [`ScanTotals::differs`] if a path's old and new entries differ.
    pub fn note_if_different(&self, old: Option<&Entry>, new: Option<&Entry>) {
        let is_same = match (old, new) {
            (Some(old), Some(new)) => old.is_like(new) && old.content == new.content,
            (old, new) => old.is_none() && new.is_none(),
        };
        if !is_same {
            self.totals.differs.store(true, Relaxed);
        }
    }

    /// Makes the entry for `path`, and saves the file if it changed. Returns `None` if nothing is there.
    pub fn read(&self, path: &Path, name: &OsStr, old: Option<&Entry>) -> Option<Entry> {
        let mut entry = None;
        for _ in 0..TRIES {
            let mut stat = match disk::lstat(path) {
                Ok(stat) => stat?,
                // A failing disk or a dead mount must not look like a deletion.
                Err(_) => return old.cloned(),
            };
            let content = match disk::read_link(path, &stat) {
                Some(target) => Content::Target(target),
                None if stat.is_symlink() => Content::NotSaved(Unsaved::Changing),
                None if stat.is_file() => self.save(path, &mut stat, old),
                None => Content::None,
            };
            let is_stable = content != Content::NotSaved(Unsaved::Changing);
            entry = Some(Entry {
                name: name.into(),
                stat,
                xattrs: meta::xattrs(path),
                content,
                is_racy: self.is_racy(&stat),
            });
            if is_stable {
                break;
            }
        }
        entry
    }

    /// Returns whether the file changed so recently that another write could leave its times the same, which git calls
    /// "racy". File times advance only every few milliseconds, or more slowly on some filesystems.
    fn is_racy(&self, stat: &Stat) -> bool {
        let tick = if has_coarse_times(stat) { COARSE_TICK_NANOS } else { clock::MAX_LAG_NANOS };
        stat.ctime > self.began - tick
    }

    /// Stores the file at `path`, unless the earlier snapshot has its content. Updates `stat` if storing the file
    /// changes it.
    fn save(&self, path: &Path, stat: &mut Stat, old: Option<&Entry>) -> Content {
        let moved =
            if old.is_some_and(|old| old.stat.inode() == stat.inode()) { None } else { self.moved(stat) };
        let earlier = moved.as_ref().or(old).filter(|it| it.stat.is_file() && it.unsaved().is_none());
        if let Some(earlier) = earlier.filter(|it| self.rules.trusts_earlier && is_unwritten(path, it, stat))
        {
            return earlier.content.clone();
        }
        let store = |stat: &mut Stat| {
            let (source, writer) = (content::open(path)?, self.rules.writer);
            if let Some(hash) = writer.put_without_copy(path, &source, stat.size) {
                // Making a hard link changes the file's ctime, so the stat is read again.
                *stat = metadata::fstat(&source)?;
                return Ok(hash);
            }
            // A large new file is left out if it would take over three quarters of the remaining room, which the small
            // files need. A file that was saved before is exempt, since most of its chunks are stored already.
            let is_huge_and_new = stat.size >= Threshold::Large.bytes() && earlier.is_none();
            if is_huge_and_new && metadata::allocated_bytes(&source.metadata()?) > writer.room() / 4 * 3 {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.totals.read.fetch_add(stat.size + OPEN_COST_BYTES, Relaxed);
            writer.put_file(&source, stat.size)
        };
        store(stat).map_or_else(|error| Content::NotSaved(why_unsaved(&error)), Content::Blob)
    }

    /// Returns the earlier entry that has the same inode as `stat`, under any path.
    fn moved(&self, stat: &Stat) -> Option<Entry> {
        let table = || self.old.records().map(|record| (record.stat.inode(), record)).collect();
        self.by_inode.get_or_init(table).get(&stat.inode())?.unpack()
    }
}

/// Returns whether the file can be assumed, without reading it, to have the same content as at the earlier scan.
fn is_unwritten(path: &Path, earlier: &Entry, now: &Stat) -> bool {
    let is_same_file = (earlier.stat.inode(), earlier.stat.size) == (now.inode(), now.size);
    // A huge file is trusted by its mtime, because reading gigabytes after each rename or chmod would stall the
    // command. A git pack is trusted while it stays read-only, because git updates its mtime when it reuses an object.
    let is_only_touched = now.size >= Threshold::Swap.bytes() && earlier.stat.mtime == now.mtime;
    let is_git_pack = || path.extension().is_some_and(|it| it == "pack") && git::is_object(path);
    let stayed_read_only = (earlier.stat.mode | now.mode) & 0o222 == 0 && earlier.stat.born == now.born;
    is_same_file
        && ((!earlier.is_racy && (earlier.stat == *now || is_only_touched))
            || (stayed_read_only && is_git_pack()))
}

fn why_unsaved(error: &io::Error) -> Unsaved {
    match error.kind() {
        _ if files::is_not_downloaded(error) => Unsaved::NotDownloaded,
        _ if is_gone(error) => Unsaved::Changing,
        io::ErrorKind::UnexpectedEof => Unsaved::Changing,
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Unsaved::NoSpace,
        _ => Unsaved::Unreadable,
    }
}

/// Returns whether the file seems to be on a filesystem with coarse times, because its ctime is a multiple of 10 ms.
pub fn has_coarse_times(stat: &Stat) -> bool {
    stat.ctime % 10_000_000 == 0
}

pub fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
