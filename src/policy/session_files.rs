//! Finds the files that only one agent session has changed, and that are still as the session left them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::config::Config;
use crate::disk::budget::QUICK_BUDGET;
use crate::disk::{Stat, Time, lstat};
use crate::error::{OrLog, Result};
use crate::preview;
use crate::store::{Author, Operation, PathChange, Store, Version};

/// How many of the history's latest operations are searched. A file that an older operation wrote counts as the user's.
const MAX_OPERATIONS: usize = 500;

/// A file's size and modification time, which tell one version of it from another.
type SizeAndTime = (u64, Time);

fn size_and_time(stat: &Stat) -> SizeAndTime {
    (stat.size, stat.mtime)
}

/// One change that the session made to a file. Each side has the path, and the size and time of that version. A side
/// is `None` if the file did not exist. A moved folder has paths but no sizes and times.
struct FileChange {
    before: Option<(PathBuf, Option<SizeAndTime>)>,
    after: Option<(PathBuf, Option<SizeAndTime>)>,
}

/// The versions that a file has had since anyone other than the session last wrote to it.
#[derive(Default)]
struct Versions {
    /// Whether the session created the file.
    is_new: bool,
    /// The size and time of each version, oldest first. Unless the file is new, the first is the version from before
    /// the session's edits.
    sizes_and_times: Vec<SizeAndTime>,
}

/// Answers whether a file is an agent session's own work, which the `balanced` profile lets that session destroy.
pub struct SessionFiles<'a> {
    config: &'a Config,
    session: Option<&'a str>,
    /// The files that the session has written, by path. They are read from the history on first use.
    files: OnceCell<FxHashMap<PathBuf, Versions>>,
}

impl<'a> SessionFiles<'a> {
    pub fn new(config: &'a Config, session: Option<&'a str>) -> Self {
        Self { config, session, files: OnceCell::new() }
    }

    /// Returns whether the session created the file at `path`, and nobody else has written to it.
    pub fn has_made(&self, path: &Path) -> bool {
        self.versions_of(path).is_some_and(|versions| versions.is_new)
    }

    /// Returns whether the file at `path` differs from the last commit only by the session's edits.
    pub fn has_only_edited(&self, path: &Path) -> bool {
        self.versions_of(path).is_some_and(|versions| {
            preview::committed_size_and_time(path, QUICK_BUDGET)
                .is_some_and(|size_and_time| versions.sizes_and_times.contains(&size_and_time))
        })
    }

    /// Returns the versions of the file at `path`, if the session wrote the version that is on the disk now.
    fn versions_of(&self, path: &Path) -> Option<&Versions> {
        let files = self.files.get_or_init(|| {
            let operations = self.session.map(|session| changes_of(session, self.config));
            let mut files = FxHashMap::default();
            for changes in operations.and_then(|it| it.or_log("read the session's files")).unwrap_or_default()
            {
                apply_changes(changes, &mut files);
            }
            files
        });
        let versions = files.get(path)?;
        (versions.sizes_and_times.last() == Some(&size_and_time(&lstat(path).ok()??))).then_some(versions)
    }
}

/// Returns the changes of each of the session's operations, oldest first. This is the policy's only use of the
/// history.
fn changes_of(session: &str, config: &Config) -> Result<Vec<Vec<FileChange>>> {
    if !config.places.store.exists() {
        return Ok(Vec::new());
    }
    let store = Store::open(config)?;
    // Rollbacks and restores are skipped. A file that they bring back is recorded as new, but the session did not write
    // its content.
    let counts = |operation: &Operation| {
        operation.begin.session.as_deref() == Some(session)
            && operation.begin.reverts.is_none()
            && operation.begin.kind != crate::store::Kind::Restore
            && operation.summary.total() > 0
    };
    let operations: Vec<Operation> = store.history()?.take(MAX_OPERATIONS).flatten().filter(counts).collect();
    let journals = operations.iter().rev().filter_map(|it| store.outline(it).or_log("read an operation"));
    let side = |path: &Path, version: &Version| {
        (path.to_owned(), (!version.stat.is_dir()).then(|| size_and_time(&version.stat)))
    };
    let changes = journals.map(|journal| {
        let is_its_own = |change: &&PathChange| {
            change.author != Author::Unsure && (!change.is_dir() || change.from.is_some())
        };
        let changes = journal.changes.iter().filter(is_its_own).map(|change| FileChange {
            before: change.before.as_ref().map(|old| side(change.path_before(), old)),
            after: change.after.as_ref().map(|new| side(&change.path, new)),
        });
        changes.collect()
    });
    Ok(changes.collect())
}

/// Updates `files`, which holds the versions of each file that the session has written, with the changes of one more
/// operation.
fn apply_changes(changes: Vec<FileChange>, files: &mut FxHashMap<PathBuf, Versions>) {
    let mut found = FxHashMap::default();
    for (path, was) in changes.iter().filter_map(|change| change.before.as_ref()) {
        let Some(was) = *was else { continue };
        let known = files.remove(path).filter(|versions| versions.sizes_and_times.last() == Some(&was));
        found.insert(path, known.unwrap_or_else(|| Versions { is_new: false, sizes_and_times: vec![was] }));
    }
    for change in &changes {
        if let (Some((from, None)), Some((to, None))) = (&change.before, &change.after) {
            let inside: Vec<_> = files.extract_if(|path, _| path.starts_with(from)).collect();
            let moved =
                |(path, versions): (PathBuf, _)| Some((to.join(path.strip_prefix(from).ok()?), versions));
            files.extend(inside.into_iter().filter_map(moved));
        }
    }
    for change in &changes {
        let Some((path, Some(now))) = &change.after else { continue };
        // `sed -i` replaces a file with a new one. If the old file was not the session's, the new file is not
        // either.
        let sources = [change.before.as_ref().map(|(before, _)| before), Some(path)];
        let sources: Vec<&Versions> =
            sources.into_iter().flatten().filter_map(|path| found.get(path)).collect();
        let is_moved_in = change.before.as_ref().is_some_and(|(before, _)| before != path);
        let is_new = sources.iter().all(|versions| versions.is_new);
        let earlier = found.get(path).filter(|_| !is_moved_in).map(|versions| &versions.sizes_and_times[..]);
        files.insert(
            path.clone(),
            Versions { is_new, sizes_and_times: [earlier.unwrap_or_default(), &[*now]].concat() },
        );
    }
}
