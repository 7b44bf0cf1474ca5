//! Decides what a snapshot leaves out and which workspaces get no snapshot, without taking a snapshot.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use walkdir::WalkDir;

use super::SnapshotDir;
use crate::disk::places::{Places, TRASH_PREFIX};
use crate::disk::value::{Value, ValueClassifier};
use crate::error::OrLog;
use crate::platform::{Access, files};
use crate::store::{Threshold, Unsaved, replace_private};
use crate::text::words;

/// A workspace with more files and folders than this gets no snapshot.
const MOST_ENTRIES: u64 = 400_000;
/// Build output, or a symlink's target, is left out if it has more files and folders than this.
const BIG_ENTRIES: usize = 5_000;
/// Build output, or a symlink's target, is also left out if it has more bytes than this.
const BIG_BYTES: u64 = 64 << 20;
/// Finding that a workspace is too large takes seconds, so the refusal is remembered for this long.
const REFUSED_FOR: Duration = Duration::from_secs(3600);

/// Returns the reason if this workspace gets no snapshot. If there is no snapshot yet, this counts the workspace's
/// files, which can take seconds.
pub fn why_not(places: &Places) -> Option<String> {
    let dir = SnapshotDir::of(&places.store, &places.workspace);
    let has_too_many = || !dir.has_snapshot() && survey(places, &places.workspace, None).is_too_large;
    known_refusal(places).or_else(|| has_too_many().then(|| refuse_for_entries(&dir)))
}

/// Returns whether the workspace is already known to get no snapshot. Unlike [`why_not`], this never counts files.
pub fn is_refused(places: &Places) -> bool {
    known_refusal(places).is_some()
}

fn known_refusal(places: &Places) -> Option<String> {
    if places.home.starts_with(&places.workspace) {
        return Some("guard takes no snapshot of home or a folder above it".into());
    }
    if places.workspace.starts_with(&places.store) {
        return Some("guard takes no snapshot of its own store".into());
    }
    let dir = SnapshotDir::of(&places.store, &places.workspace);
    let refused_at = fs::metadata(dir.file("refused")).and_then(|note| note.modified());
    let is_recent = refused_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < REFUSED_FOR));
    is_recent.then(|| fs::read_to_string(dir.file("refused")).ok())?
}

/// Stops snapshots of the workspace for an hour, and notes the reason.
pub fn refuse(dir: &SnapshotDir, why: &str) -> io::Result<()> {
    replace_private(&dir.file("refused"), why.as_bytes())
}

/// Refuses further snapshots if `count`, the number of entries in the workspace, is over the limit.
pub fn refuse_if_too_large(dir: &SnapshotDir, count: u64) {
    if count > MOST_ENTRIES {
        refuse_for_entries(dir);
    }
}

fn refuse_for_entries(dir: &SnapshotDir) -> String {
    let why =
        format!("the workspace is too large for a snapshot: over {} files", words::grouped(MOST_ENTRIES));
    refuse(dir, &why).or_log("note that the workspace is too large");
    why
}

/// Returns why a snapshot could not restore all of `path` after a command destroyed it, or `None` if it could.
pub fn left_out(places: &Places, path: &Path) -> Option<String> {
    let found = survey(places, path, None);
    let too_much =
        found.is_too_large.then(|| format!("{} {}", places.show(path), Unsaved::TooMuch.in_words()));
    too_much.or(found.first_left_out)
}

/// Returns whether the tree at `root` has too many entries for a snapshot, or more than `room` bytes. Huge files do not
/// count, because each can be left out by itself.
pub fn exceeds(places: &Places, root: &Path, room: u64) -> bool {
    survey(places, root, Some(room)).is_too_large
}

/// Returns whether `folder` exceeds [`BIG_ENTRIES`] or [`BIG_BYTES`].
pub(super) fn is_big(folder: &Path) -> bool {
    let mut bytes = 0;
    WalkDir::new(folder).into_iter().flatten().enumerate().any(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |info| info.len());
        count > BIG_ENTRIES || bytes > BIG_BYTES
    })
}

pub(super) fn is_store_or_trash(places: &Places, path: &Path) -> bool {
    let is_trash =
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(TRASH_PREFIX.as_bytes()));
    is_trash || path.as_os_str() == places.store.as_os_str()
}

#[derive(Default)]
struct Survey {
    is_too_large: bool,
    first_left_out: Option<String>,
}

/// Predicts whether a scan of `root` would be too large, and what it would leave out, without reading any file.
fn survey(places: &Places, root: &Path, room: Option<u64>) -> Survey {
    let classifier = ValueClassifier::new(&places.workspace, &places.home);
    let is_build_folder = |folder: &Path| matches!(classifier.value(folder, true), Value::BuildOutput(build) if build == folder);
    let (mut found, mut entries, mut bytes) = (Survey::default(), 0, 0);
    let mut walk = WalkDir::new(root).follow_root_links(false).into_iter();
    while let Some(entry) = walk.next().filter(|_| !found.is_too_large) {
        // An unreadable folder was already noted when the walk reached the folder itself.
        let Ok(entry) = entry else { continue };
        let Ok(Some(stat)) = crate::disk::lstat(entry.path()) else { continue };
        let (path, mut why) = (entry.path(), None);
        if stat.is_dir() && is_store_or_trash(places, path) {
            walk.skip_current_dir();
        } else if stat.is_dir() && is_build_folder(path) && is_big(path) {
            walk.skip_current_dir();
            why = Some(Unsaved::BuildOutput);
        } else if (stat.is_dir() || stat.is_file())
            && !stat.is_mine()
            && files::check_access(path, Access::Read).is_err()
        {
            why = Some(Unsaved::Unreadable);
        } else if stat.is_file() && stat.size < Threshold::Swap.bytes() {
            bytes += stat.size;
        }
        if let (Some(why), None) = (why, &found.first_left_out) {
            found.first_left_out = Some(format!("{} {}", places.show(path), why.in_words()));
        }
        entries += 1;
        found.is_too_large = entries > MOST_ENTRIES || room.is_some_and(|room| bytes > room);
    }
    found
}
