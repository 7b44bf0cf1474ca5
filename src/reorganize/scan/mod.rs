//! Describes the files in a folder, changing nothing.

mod content;
mod duplicates;
mod page;
mod walk;

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::ops::Not;
use std::path::Path;

use chrono::{DateTime, SecondsFormat};
use serde::{Serialize, Serializer};

use super::rules::PathRules;
use super::spelling::looks_like_variable;
use crate::config::{Config, expand_home};
use crate::disk::places::with_slashes;
use crate::dry_run::Fence;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::paths;
use crate::text::escape::{escape, for_json};
use duplicates::Candidate;
use page::Collector;
pub use page::Page;
use walk::{Identity, Walk};

const LARGEST_KEPT: usize = 5;
const ERRORS_KEPT: usize = 10;

/// A progress callback. It is given the number of files done and their total (0 while unknown), and returns false to
/// cancel the scan.
type OnProgress<'a> = &'a mut dyn FnMut(u64, u64) -> bool;
/// A callback that is given each entry as soon as it is scanned.
type Sink<'a> = &'a mut dyn FnMut(Entry) -> Result<()>;

/// What a scan should report beyond the totals.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScanOptions {
    pub duplicates: bool,
    /// Which of the entries to list. If this is `None`, the scan gives only totals.
    pub page: Option<Page>,
}

/// The result of scanning a folder. The totals always cover the whole folder, whichever page is listed.
#[derive(Debug, Default, Serialize)]
pub struct Scan {
    pub root: String,
    pub files: u64,
    pub folders: u64,
    /// The number of symlinks, pipes, sockets and devices.
    pub others: u64,
    pub bytes: u64,
    pub unreadable: u64,
    /// The first few paths that could not be read.
    pub errors: Vec<Unreadable>,
    /// The totals for each type of file, with the most bytes first.
    pub types: Vec<TypeTotal>,
    /// The sizes and paths of the largest files, largest first.
    #[serde(skip)]
    pub largest: Vec<(u64, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates: Option<Vec<Duplicates>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<Vec<Entry>>,
    /// The `offset` to ask for to get the next page, if there is one.
    pub next_offset: Option<u64>,
}

/// A path that the scan could not read, and why.
#[derive(Debug, Serialize)]
pub struct Unreadable {
    pub path: String,
    pub error: String,
}

/// The number and the total size of the files of one MIME type.
#[derive(Debug, Serialize)]
pub struct TypeTotal {
    pub mime: &'static str,
    pub files: u64,
    pub bytes: u64,
}

/// Files with the same content.
#[derive(Debug, Serialize)]
pub struct Duplicates {
    /// The group's number, by which a reader can rejoin a group that is split across pages.
    pub group: u64,
    pub size: u64,
    /// The bytes that keeping only one of the files would free. Hard links to one file count once.
    pub wasted: u64,
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum EntryKind {
    #[default]
    File,
    Folder,
    Symlink,
    Special,
}

/// What a scan reports about one file, folder or symlink.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Entry {
    /// The path, in a form that can be copied into a plan.
    path: String,
    kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extension: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_utc")]
    mtime: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    /// Whether the file may hold credentials, in which case there is no excerpt.
    #[serde(skip_serializing_if = "Not::not")]
    sensitive: bool,
    /// The target, if the entry is a symlink.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip)]
    identity: Option<Identity>,
}

impl Entry {
    fn new(prefix: &str, name: &OsStr, kind: EntryKind) -> Self {
        let name = name.to_str().map_or_else(|| for_json(name).into(), std::borrow::Cow::from);
        let prefix = if prefix.is_empty() && looks_like_variable(&name) { "./" } else { prefix };
        let extension = name.rsplit_once('.').filter(|(stem, end)| !stem.is_empty() && !end.is_empty());
        let extension =
            extension.filter(|_| kind == EntryKind::File).map(|(_, end)| end.to_ascii_lowercase());
        Self { path: [prefix, &name].concat(), kind, extension, ..Self::default() }
    }
}

fn as_utc<S: Serializer>(seconds: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    let time = seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).serialize(serializer)
}

/// Scans a folder. `dir` is absolute, starts with `~`, or is relative to the configured current folder.
pub fn scan(
    dir: &Path,
    options: &ScanOptions,
    config: &Config,
    fences: &[Fence],
    progress: OnProgress<'_>,
) -> Result<Scan> {
    let Some(page) = options.page else {
        return scan_each(dir, options.duplicates, config, fences, progress, None);
    };
    let mut collector = Collector::new(page);
    let mut keep = |entry| {
        collector.offer(entry);
        Ok(())
    };
    let mut scan = scan_each(dir, options.duplicates, config, fences, progress, Some(&mut keep))?;
    collector.fill(&mut scan)?;
    Ok(scan)
}

/// Scans a folder, and passes each entry to `sink` instead of collecting it, so that memory does not grow with the
/// number of entries.
pub fn scan_each(
    dir: &Path,
    duplicates: bool,
    config: &Config,
    fences: &[Fence],
    progress: OnProgress<'_>,
    mut sink: Option<Sink<'_>>,
) -> Result<Scan> {
    let places = &config.places;
    let given = dir
        .to_str()
        .and_then(|text| expand_home(text, places))
        .unwrap_or(places.cwd.join(paths::native(dir)));
    let root = paths::canonicalize(&given).context(|| format!("cannot scan {}", escape(dir)))?;
    let rules = PathRules::new(config, fences);
    if rules.is_guards_own(&root) {
        return Err(Error::of(
            ErrorKind::Refused,
            format!("cannot scan {}: it holds guard's own files", escape(dir)),
        )
        .with_hint("`guard trash list` shows what is saved"));
    }
    if !rules.may_see(&root) {
        return Err(Error::of(
            ErrorKind::Refused,
            format!("cannot scan {}: the sandbox hides it", escape(dir)),
        ));
    }
    let mut scan = Scan { root: for_json(&root), ..Scan::default() };
    let mut candidates = Vec::new();
    let excerpts = sink.is_some();
    let mut report = |entry: Entry, real: &Path| {
        scan.count(&entry);
        if let (true, Some(size @ 1..), Some(identity)) = (duplicates, entry.size, entry.identity) {
            candidates.push(Candidate { size, identity, real: real.to_owned(), path: entry.path.clone() });
        }
        if !progress(scan.files, 0) {
            return Err(cancelled());
        }
        sink.as_mut().map_or(Ok(()), |sink| sink(entry))
    };
    Walk { rules: &rules, store: &places.store, excerpts, report: &mut report }.run(&root, &prefix(dir))?;
    scan.types.sort_by_key(|total| (Reverse(total.bytes), total.mime));
    if duplicates {
        let groups =
            duplicates::find(candidates, progress, &mut |path, error| scan.note_unreadable(path, error))?;
        scan.duplicates = Some(groups);
    }
    Ok(scan)
}

/// Returns the prefix of every listed path. The prefix is `dir` as it was typed, so that the paths work in a plan that
/// is applied from the same folder.
fn prefix(dir: &Path) -> String {
    let typed = for_json(with_slashes(dir));
    match typed.trim_end_matches('/') {
        "." => String::new(),
        "" if typed.is_empty() => typed,
        folder => format!("{folder}/"),
    }
}

fn cancelled() -> Error {
    Error::new("the scan was cancelled")
}

impl Scan {
    fn count(&mut self, entry: &Entry) {
        if let Some(error) = &entry.error {
            self.note_unreadable(&entry.path, error.clone());
        }
        match entry.kind {
            EntryKind::File => self.count_file(entry),
            EntryKind::Folder => self.folders += 1,
            EntryKind::Symlink | EntryKind::Special => self.others += 1,
        }
    }

    fn count_file(&mut self, entry: &Entry) {
        let (size, mime) = (entry.size.unwrap_or(0), entry.mime.unwrap_or("unknown"));
        self.files += 1;
        self.bytes = self.bytes.saturating_add(size);
        match self.types.iter_mut().find(|total| total.mime == mime) {
            Some(total) => {
                *total = TypeTotal { mime, files: total.files + 1, bytes: total.bytes.saturating_add(size) }
            }
            None => self.types.push(TypeTotal { mime, files: 1, bytes: size }),
        }
        let rank = self.largest.partition_point(|(other, _)| *other >= size);
        if rank < LARGEST_KEPT && size > 0 {
            self.largest.insert(rank, (size, entry.path.clone()));
            self.largest.truncate(LARGEST_KEPT);
        }
    }

    fn note_unreadable(&mut self, path: &str, error: String) {
        self.unreadable += 1;
        if self.errors.len() < ERRORS_KEPT {
            self.errors.push(Unreadable { path: path.to_owned(), error });
        }
    }
}
