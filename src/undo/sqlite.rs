//! Undoes a SQLite file together with its write-ahead log, since a log and a main file from different moments make a
//! corrupt database. `--keep-databases` and `--skip-conflicts` apply to the files as one database.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::conflict::{Conflict, ConflictKind};
use super::plan::Plan;
use super::request::Request;
use super::step::UNORDERED;
use crate::disk::places::Places;
use crate::disk::{self, content};
use crate::store::tracks::Track;
use crate::store::{Operation, PathChange, Store, Version};

const MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// The suffixes of a database's main file, its write-ahead log, that log's index, and its rollback journal.
const ENDINGS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

/// A SQLite database on the disk that has at least one file which the undo would change.
pub struct SqliteDatabase {
    /// The paths of the database's files, in the order of [`ENDINGS`].
    files: [PathBuf; 4],
    /// Whether the database has since been written to, in a file that the undone operations did not change.
    has_later_writes: bool,
    /// Whether a file that has to go back with the others was not saved.
    is_lost: bool,
}

fn is_sqlite(path: &Path) -> bool {
    let mut start = [0; 16];
    path.is_file()
        && content::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *MAGIC
}

/// Returns the main file of the SQLite database that the track's file belongs to, if any.
fn database_of(track: &Track) -> Option<PathBuf> {
    let version =
        track.after().or(track.before()).filter(|it| it.stat.is_file() && track.origin == track.path)?;
    let name = track.path.file_name()?.to_str()?;
    let main = match ENDINGS[1..].iter().find_map(|ending| name.strip_suffix(ending)) {
        Some(main) => track.path.with_file_name(main),
        // A database's size is a multiple of its page size, which is at least 512. So most files need not be opened.
        None if version.stat.size.is_multiple_of(512) && track.is_rewritten() => track.path.clone(),
        None => return None,
    };
    is_sqlite(&main).then_some(main)
}

impl SqliteDatabase {
    /// Finds the databases that `tracks` touch, and adds a track for each other file that must go back with them.
    pub fn find_and_add_tracks(
        tracks: &mut Vec<Track>,
        store: &Store,
        operations: &[Operation],
    ) -> Vec<Self> {
        let mains: std::collections::BTreeSet<PathBuf> = tracks.iter().filter_map(database_of).collect();
        mains.iter().map(|main| Self::with_missing_tracks(main, tracks, store, operations)).collect()
    }

    /// Describes the database whose main file is `main`, and adds a track for each other file that must go back too.
    fn with_missing_tracks(
        main: &Path,
        tracks: &mut Vec<Track>,
        store: &Store,
        operations: &[Operation],
    ) -> Self {
        let files =
            ENDINGS.map(|ending| [main.as_os_str(), ending.as_ref()].join(std::ffi::OsStr::new("")).into());
        let mut database = Self { files, has_later_writes: false, is_lost: false };
        let track_of = |file: &PathBuf| tracks.iter().find(|track| track.path == *file);
        let present = |file: &PathBuf| Some(Version::unread(file, disk::lstat(file).ok()??));
        let [main, log, ..] = &database.files;
        let mut added = Vec::new();
        if track_of(main).is_none() {
            // The operations wrote only to the log. If the main file is newer, SQLite has since moved the log into it.
            let logged = track_of(log).and_then(|track| Some(track.after()?.stat.mtime));
            let Some(logged) =
                logged.filter(|logged| present(main).is_some_and(|it| it.stat.mtime > *logged))
            else {
                return database;
            };
            let began = operations.iter().map(|operation| operation.begin.at).min();
            let later = began.and_then(|began| store.since(began).ok()).into_iter().flatten();
            let changes = later
                .filter(|it| it.is_near(main))
                .flat_map(|it| store.outline(&it).unwrap_or_default().changes);
            let mut saved = changes.filter(|change| change.path == *main).filter_map(|change| change.before);
            let earlier = saved.find(|version| version.stat.mtime <= logged && version.hash().is_some());
            (database.has_later_writes, database.is_lost) = (true, earlier.is_none());
            added.push(PathChange::between(main.clone(), earlier, present(main), UNORDERED));
        }
        for file in database.files[1..].iter().filter(|file| track_of(file).is_none()) {
            let Some(version) = present(file) else { continue };
            database.has_later_writes |= file == log && version.stat.size > 0;
            added.push(PathChange::between(file.clone(), None, Some(version), UNORDERED));
        }
        tracks.extend(added.into_iter().map(|change| Track::of(change, Vec::new())));
        database
    }

    /// Returns the files of the databases that must be left out of the undo. `plan` is a plan that includes them.
    pub fn to_leave(all: &[Self], plan: &Plan, request: &Request) -> Vec<PathBuf> {
        let stays = |database: &&Self| {
            let [main, ..] = &database.files;
            let is_skipped = |file: &PathBuf| plan.report.skipped.contains(file);
            let is_asked_for = |file: &PathBuf| {
                request.only.is_empty() || request.only.iter().any(|only| file.starts_with(only))
            };
            request.keep_databases
                || database.is_lost
                || database.files.iter().any(is_skipped)
                || (request.skip_conflicts && database.has_later_writes && is_asked_for(main))
        };
        all.iter().filter(stays).flat_map(|database| database.files.clone()).collect()
    }

    /// Replaces the conflicts in the database's files with one conflict for the whole database, and reports a lost
    /// file.
    pub fn report(&self, plan: &mut Plan, operations: &[Operation], places: &Places) {
        let [main, _, log_index, _] = &self.files;
        plan.report.lost.extend(self.is_lost.then(|| main.clone()));
        let is_own = |conflict: &Conflict| self.files.contains(&conflict.path) && !conflict.why.is_loss();
        let is_changed = plan.changes.iter().any(|change| self.files.contains(&change.path));
        if !(plan.conflicts.iter().any(is_own) || (self.has_later_writes && is_changed)) {
            return;
        }
        let id = plan
            .conflicts
            .iter()
            .find(|it| is_own(it))
            .map(|it| &it.id)
            .or(operations.first().map(Operation::origin));
        let id = id.cloned().unwrap_or_default();
        plan.conflicts.retain(|conflict| !is_own(conflict));
        plan.conflicts.push(Conflict {
            id,
            path: main.clone(),
            why: ConflictKind::Written,
            merges: false,
            repository: None,
            description: None,
        });
        // SQLite deletes the index of the log when the last connection closes.
        if log_index.exists() {
            plan.report
                .remarks
                .push(format!("a program may have {} open; restart it after the undo", places.show(main)));
        }
    }
}
