//! What a snapshot leaves out, and which folders get none. All of it can be asked without taking one.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use walkdir::WalkDir;

use super::Area;
use super::tree::{Tree, Why};
use crate::disk::places::{Places, TRASH_PREFIX, is_within};
use crate::disk::value::Appraiser;
use crate::disk::{self, Stat, content};
use crate::error::OrLog;
use crate::platform::files::clone_file;
use crate::store::private_folder;
use crate::text::words;

/// A larger file is saved only if it can be cloned, or the command names it.
pub const LARGEST_FILE: u64 = 100 << 20;
pub const MOST_ENTRIES: u64 = 400_000;
/// Clones do not count.
pub const MOST_BYTES: u64 = 2 << 30;
const MOST_BUILD_ENTRIES: usize = 5_000;
const MOST_BUILD_BYTES: u64 = 64 << 20;
/// Finding that a folder is too large takes seconds, so the answer is kept this long.
const TOO_LARGE_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Why this workspace gets no snapshot. Until its first one, that takes a walk.
pub fn why_not(places: &Places) -> Option<String> {
    if places.home.starts_with(&places.workspace) {
        return Some("guard takes no snapshot of home or a folder above it".into());
    }
    if places.workspace.starts_with(&places.store) {
        return Some("guard takes no snapshot of its own store".into());
    }
    let area = Area::of(&places.store, &places.workspace);
    let marked = fs::metadata(area.too_large_mark()).and_then(|mark| mark.modified());
    if !marked.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < TOO_LARGE_FOR)) {
        if area.workspace().exists() || !survey(places, &places.workspace, LARGEST_FILE).is_too_large {
            return None;
        }
        area.mark_too_large().or_log("note that the workspace is too large");
    }
    let (entries, bytes) = (words::grouped(MOST_ENTRIES), words::bytes(MOST_BYTES));
    Some(format!("the workspace is too large for a snapshot: over {entries} files, or {bytes} to copy"))
}

/// Why a snapshot could not bring back all of `path`, if a command that names it destroyed it.
pub fn left_out(places: &Places, path: &Path) -> Option<String> {
    let is_listed = is_within(path, &places.workspace) && path.is_dir();
    let found = survey(places, path, if is_listed { LARGEST_FILE } else { MOST_BYTES });
    if found.is_too_large {
        return Some(format!("{} {}", places.show(path), Why::TooMuch.in_words()));
    }
    found.first_left_out
}

/// Whether a workspace has grown past the limits since its first snapshot.
pub fn is_too_large(places: &Places, tree: &Tree) -> bool {
    let totals = tree.totals();
    let may_be = totals.count > MOST_ENTRIES || totals.copied_bytes > MOST_BYTES;
    // Cloning is tried on a file, which the survey finds.
    may_be && survey(places, tree.top(), LARGEST_FILE).is_too_large
}

impl Area {
    pub fn mark_too_large(&self) -> io::Result<()> {
        private_folder(&self.folder)?;
        fs::write(self.too_large_mark(), "\n")
    }
}

pub(super) fn is_big_build_output(folder: &Path) -> bool {
    let mut bytes = 0;
    WalkDir::new(folder).into_iter().flatten().enumerate().any(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |info| info.len());
        count > MOST_BUILD_ENTRIES || bytes > MOST_BUILD_BYTES
    })
}

pub(super) fn is_guards_own(places: &Places, path: &Path) -> bool {
    let is_trash =
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(TRASH_PREFIX.as_bytes()));
    is_trash || path.as_os_str() == places.store.as_os_str()
}

#[derive(Default)]
pub(super) struct Survey {
    pub is_too_large: bool,
    first_left_out: Option<String>,
}

/// Goes through `top` as a snapshot would, but reads no file.
pub(super) fn survey(places: &Places, top: &Path, largest_file: u64) -> Survey {
    let appraiser = Appraiser::new(&places.workspace, &places.home);
    let mut found = Survey::default();
    let (mut entries, mut bytes, mut clones) = (0, 0, None);
    let mut walk = WalkDir::new(top).follow_root_links(false).into_iter();
    while let Some(entry) = walk.next() {
        // An unreadable folder has been noted when it was met.
        let Ok(entry) = entry else { continue };
        let Ok(stat) = fs::symlink_metadata(entry.path()).map(Stat::from) else { continue };
        let path = entry.path();
        let mut can_clone = || *clones.get_or_insert_with(|| can_clone(places, path));
        let mut why = None;
        if stat.is_dir() && is_guards_own(places, path) {
            walk.skip_current_dir();
        } else if stat.is_dir() && is_build_top(&appraiser, path) && is_big_build_output(path) {
            walk.skip_current_dir();
            why = Some(Why::BuildOutput);
        } else if (stat.is_dir() || stat.is_file()) && !stat.is_mine() && !is_readable(path) {
            why = Some(Why::Unreadable);
        } else if stat.is_file() && stat.size > largest_file {
            if !can_clone() {
                why = Some(Why::LargeFile);
            }
        } else if stat.is_file() {
            bytes += stat.size;
            found.is_too_large = bytes > MOST_BYTES && !can_clone();
        }
        if let (Some(why), None) = (why, &found.first_left_out) {
            found.first_left_out = Some(format!("{} {}", places.show(path), why.in_words()));
        }
        entries += 1;
        found.is_too_large |= entries > MOST_ENTRIES;
        if found.is_too_large {
            break;
        }
    }
    found
}

fn is_build_top(appraiser: &Appraiser, folder: &Path) -> bool {
    matches!(appraiser.value(folder, true), disk::value::Value::BuildOutput(top) if top == folder)
}

fn is_readable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok()
}

/// Only trying tells: XFS, for one, can be made with or without.
fn can_clone(places: &Places, file: &Path) -> bool {
    let try_out = || {
        private_folder(&places.store)?;
        let scratch = tempfile::tempdir_in(&places.store)?;
        clone_file(&content::open(file)?, &scratch.path().join("clone"))
    };
    try_out().is_ok()
}
