//! Counts the files and bytes that a change covers.

use std::path::Path;
use std::time::Duration;

use super::budget::Budget;
use super::change::{Change, ChangeKind, Size};

/// Fills in the size of each change that lacks one, spending at most about `budget` on it.
///
/// A file that is yet to be created gets no size, and a change to a folder's metadata covers no files.
pub fn measure(changes: &mut [Change], budget: Duration) {
    let mut budget = Budget::new(budget);
    // Files are measured before folders, so that one huge folder does not use up all the time.
    for folders in [false, true] {
        for change in changes.iter_mut().filter(|change| change.size.is_none() && change.is_dir == folders) {
            change.size = match change.kind {
                ChangeKind::Create => None,
                ChangeKind::Metadata if folders => Some(Size::default()),
                _ if !budget.spend() => Some(Size { files: u64::from(!folders), bytes: 0, partial: true }),
                _ => size_of(change.from.as_ref().unwrap_or(&change.path), &mut budget),
            };
        }
    }
}

/// Counts the files and bytes at and below `path`. Returns `None` if `path` cannot be looked up.
fn size_of(path: &Path, budget: &mut Budget) -> Option<Size> {
    let metadata = path.symlink_metadata().ok()?;
    if !metadata.is_dir() {
        return Some(Size { files: 1, bytes: metadata.len(), partial: false });
    }
    let mut size = Size::default();
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = folder.read_dir();
        size.partial |= entries.is_err();
        for entry in entries.into_iter().flatten().flatten() {
            if !budget.spend() {
                return Some(Size { partial: true, ..size });
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else {
                size.files += 1;
                size.bytes = size.bytes.saturating_add(entry.metadata().map_or(0, |metadata| metadata.len()));
            }
        }
    }
    Some(size)
}
