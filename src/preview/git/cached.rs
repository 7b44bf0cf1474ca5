//! Compares a work tree with the sizes and times that git's index has cached. For nearly every file, the comparison
//! shows whether the file has changed, and it is quicker than starting git.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use crate::disk::git_index::{self, Entry};
use crate::disk::places::below;
use crate::disk::places::join_git_name;
use crate::disk::{self, Stat, Time, git, parallel};
use crate::platform::bytes::OsStrExt;
use crate::platform::metadata::{OpenFolder, stat_in};
use crate::platform::paths;

/// The most files of one folder that a thread takes at a time.
const BATCH: usize = 256;
/// The most files that [`ResizedFiles`] holds.
const MAX_CACHED: usize = 200;

/// The bits of a file mode that give the file's type.
const TYPE_BITS: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;
/// The only permission bit that git tracks.
const OWNER_EXECUTES: u32 = 0o100;

/// The tracked files that were last found to differ in size from git's index.
///
/// The preview, the policy and the prompt may each ask about the same file, and a big index is slow to read.
/// So a prediction carries this cache, and its clones share the entries. An entry holds the `stat` of the index
/// and of the file, and counts only while both are unchanged.
#[derive(Debug, Clone, Default)]
pub struct ResizedFiles(Arc<Mutex<BTreeMap<PathBuf, [Stat; 2]>>>);

/// How a tracked file compares with what git's index has cached for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexMatch {
    Unchanged,
    /// The size differs. git also counts that as a change, without reading the file.
    Resized,
    /// Only git can tell whether the content has changed.
    Unsure,
    /// The file is in conflict, was added with `--intent-to-add`, or has a flag such as `--assume-unchanged` that
    /// makes git ignore its changes.
    Flagged,
}

/// Compares each tracked file in `subtrees` with the index, and returns the files whose result passes `is_wanted`.
/// `subtrees` are files or folders relative to `root`, and an empty list means all files. Returns `None` if the index
/// cannot be read.
pub fn compare_with_index(
    root: &Path,
    subtrees: &[PathBuf],
    cache: &ResizedFiles,
    deadline: Instant,
    is_wanted: fn(IndexMatch) -> bool,
) -> Option<Vec<(PathBuf, IndexMatch)>> {
    let path = git::own_folder(root).join("index");
    // The index's modification time is taken before the index is read. If it were taken afterwards, git could
    // rewrite the index in between, and a changed file could seem unchanged.
    let Some(index) = disk::lstat(&path).ok()? else { return Some(Vec::new()) };
    let mut resized = cache.0.lock().unwrap_or_else(PoisonError::into_inner);
    let is_still_resized = |subtree: &PathBuf| {
        let file = root.join(subtree);
        resized.get(&file).is_some_and(|then| stats_of(index, &file) == Some(*then))
    };
    if !subtrees.is_empty() && subtrees.iter().all(is_still_resized) && is_wanted(IndexMatch::Resized) {
        return Some(subtrees.iter().map(|subtree| (root.join(subtree), IndexMatch::Resized)).collect());
    }
    let comparisons = compare_entries(root, &path, subtrees, index.mtime, deadline, is_wanted)?;
    let found =
        comparisons.iter().filter(|(_, comparison)| *comparison == IndexMatch::Resized).take(MAX_CACHED);
    *resized = found.filter_map(|(file, _)| Some((file.clone(), stats_of(index, file)?))).collect();
    Some(comparisons)
}

/// Returns the size and the modification time that the index of the repository at `root` has cached for `file`.
pub fn cached_size_and_time(root: &Path, file: &Path) -> Option<(u64, Time)> {
    let (path, name) = (git::own_folder(root).join("index"), file.strip_prefix(root).ok()?);
    git_index::with_parsed(&git_index::read(&path)?, &path, |index| {
        let name = paths::with_slashes(name.as_os_str().as_encoded_bytes());
        let entry = index.entries.iter().find(|entry| *entry.name == *name)?;
        let [_, _, mtime, mtime_nanos, .., size] = entry.cached();
        Some((size.into(), Time(mtime.into(), mtime_nanos)))
    })?
}

/// Returns the `stat` of the index and of `file`, which is what [`ResizedFiles`] stores for a file.
fn stats_of(index: Stat, file: &Path) -> Option<[Stat; 2]> {
    Some([index, disk::lstat(file).ok()??])
}

/// Reads the index at `path`, which was last modified at `written`, and compares its entries in `subtrees` with the
/// work tree.
fn compare_entries(
    root: &Path,
    path: &Path,
    subtrees: &[PathBuf],
    written: Time,
    deadline: Instant,
    is_wanted: fn(IndexMatch) -> bool,
) -> Option<Vec<(PathBuf, IndexMatch)>> {
    git_index::with_parsed(&git_index::read(path)?, path, |mut index| {
        let is_below = |name: &[u8], subtree: &PathBuf| below(name, subtree.as_os_str().as_bytes()).is_some();
        index.entries.retain(|entry| {
            subtrees.is_empty() || subtrees.iter().any(|subtree| is_below(&entry.name, subtree))
        });
        let folders = index.entries.chunk_by(|one, other| folder_of(&one.name) == folder_of(&other.name));
        let comparisons =
            parallel::map(folders.flat_map(|folder| folder.chunks(BATCH)).collect(), |entries| {
                let folder = root.join(folder_of(&entries[0].name));
                let folder = (Instant::now() < deadline).then(|| disk::open_folder(&folder).ok()).flatten();
                let comparisons = entries
                    .iter()
                    .map(|entry| (entry, compare_entry(entry, index.id_length, folder.as_ref(), written)));
                let wanted = comparisons.filter(|(_, comparison)| is_wanted(*comparison));
                Vec::from_iter(
                    wanted.map(|(entry, comparison)| (join_git_name(root, &entry.name), comparison)),
                )
            });
        comparisons.into_iter().flatten().collect()
    })
}

/// Returns the part of a path from the index before its last slash, which is empty for a file in the root.
fn folder_of(name: &[u8]) -> &OsStr {
    OsStr::from_bytes(&name[..name.iter().rposition(|byte| *byte == b'/').unwrap_or(0)])
}

/// Returns the part of a path from the index after its last slash.
fn file_name_of(name: &[u8]) -> &OsStr {
    OsStr::from_bytes(name.rsplit(|byte| *byte == b'/').next().unwrap_or_default())
}

/// Compares one entry of the index with its file in `folder`, which is `None` if that folder could not be opened in
/// time.
fn compare_entry(
    entry: &Entry<'_>,
    id_length: usize,
    folder: Option<&OpenFolder>,
    index_written: Time,
) -> IndexMatch {
    if entry.has_flags(id_length) {
        return IndexMatch::Flagged;
    }
    if entry.is_submodule() {
        return IndexMatch::Unchanged;
    }
    let now = folder.and_then(|folder| stat_in(folder, file_name_of(&entry.name)).ok());
    let Some(now) = now else { return IndexMatch::Unsure };
    let [ctime, ctime_nanos, mtime, mtime_nanos, _, inode, mode, _, _, size] = entry.cached();
    let kind_of = |mode: u32| {
        if mode & TYPE_BITS == REGULAR_FILE { mode & (TYPE_BITS | OWNER_EXECUTES) } else { mode & TYPE_BITS }
    };
    // git caches a size of 0 for a file that it means to read again.
    if kind_of(mode) != kind_of(now.mode) || (size == 0 && now.size != 0) {
        return IndexMatch::Unsure;
    }
    if size != now.size as u32 {
        return IndexMatch::Resized;
    }
    let is_as_cached = [ctime, ctime_nanos, mtime, mtime_nanos, inode]
        == [
            (now.ctime / 1_000_000_000) as u32,
            (now.ctime % 1_000_000_000) as u32,
            now.mtime.0 as u32,
            now.mtime.1,
            now.ino as u32,
        ];
    // A file that was written in the same clock tick as the index may have changed again with no new time.
    let is_racy = Time(mtime.into(), mtime_nanos) >= index_written;
    if is_as_cached && !is_racy { IndexMatch::Unchanged } else { IndexMatch::Unsure }
}
