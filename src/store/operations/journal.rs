//! An operation's journal: the list of its changes, which is written when the operation closes.
//!
//! The first line says how many changes follow, so a reader notices a journal that has lost its end. Paths in the
//! workspace are stored relative to the workspace, and paths in the store's trash relative to the store, so that either
//! folder can be moved.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk::path_map::rebased;
use crate::disk::places::below;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::bytes::OsStrExt;
use crate::store::files::replace_with;
use crate::store::version::{Content, PathChange};
use crate::store::{Operation, OperationId, Store, lines};
use crate::text::escape::escape;

/// The changes of one operation, with absolute paths.
#[derive(Debug, Default)]
pub struct Journal {
    pub changes: Vec<PathChange>,
    /// Whether the end of the journal is lost, in which case the operation may have changed more.
    pub is_torn: bool,
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// How many changes the journal should have.
    changes: usize,
}

/// Writes the operation's journal, replacing any earlier journal. `workspace` is the workspace's current path.
pub fn write(store: &Store, id: &OperationId, workspace: &Path, changes: &[PathChange]) -> io::Result<()> {
    write_at(store, &store.journal_path(id), workspace, changes)
}

pub(in crate::store) fn write_at(
    store: &Store,
    path: &Path,
    workspace: &Path,
    changes: &[PathChange],
) -> io::Result<()> {
    let encode = |changes: &[PathChange]| {
        let mut stored = changes.to_vec();
        for change in &mut stored {
            map_paths(
                change,
                |path| make_relative(path, workspace),
                |place| make_relative(place, &store.root),
            );
        }
        lines::encoded(&stored)
    };
    replace_with(path, store.syncs(), |file| {
        file.write_all(&lines::encoded(&Header { changes: changes.len() }))?;
        lines::write_list(file, changes, encode)
    })
}

/// Reads the operation's journal, and makes its paths absolute. Returns `None` if the operation has no journal.
pub(in crate::store) fn read(store: &Store, operation: &Operation) -> Result<Option<Journal>> {
    let (path, workspace) = (store.journal_path(&operation.id), &operation.begin.workspace);
    let locate_place = |place: &mut PathBuf| match &operation.moved_from {
        Some(old_workspace) if place.is_absolute() => *place = rebased(place, old_workspace, workspace),
        _ => make_absolute(place, &store.root),
    };
    let locate =
        |change: &mut PathChange| map_paths(change, |path| make_absolute(path, workspace), locate_place);
    match File::open(&path).and_then(|file| lines::read_list::<Header, _>(file, locate)) {
        Ok((header, changes)) => Ok(Some(Journal { is_torn: changes.len() < header.changes, changes })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(line) if line.kind() == io::ErrorKind::InvalidData => {
            Err(damaged(store, &operation.id, &format!("{line} of {} is damaged", escape(&path))))
        }
        Err(error) => Err(error).context(|| format!("cannot read {}", escape(&path))),
    }
}

/// Calls `on_path` with each of the user's paths in `change`, and `on_place` with each path in a trash.
fn map_paths(change: &mut PathChange, on_path: impl Fn(&mut PathBuf), on_place: impl Fn(&mut PathBuf)) {
    change.from.iter_mut().chain([&mut change.path]).for_each(on_path);
    for version in change.before.iter_mut().chain(&mut change.after) {
        if let Content::Trashed(trashed) = &mut version.content {
            on_place(&mut trashed.place);
        }
    }
    if let Some(extra) = &mut change.extra {
        extra
            .taken_from
            .iter_mut()
            .map(|trashed| &mut trashed.place)
            .chain(extra.trashed_inode.as_mut().map(|kept| &mut kept.place))
            .for_each(on_place);
    }
}

fn make_relative(path: &mut PathBuf, root: &Path) {
    if let Some(inside) = below(path.as_os_str().as_bytes(), root.as_os_str().as_bytes()) {
        *path = std::ffi::OsStr::from_bytes(inside).into();
    }
}

fn make_absolute(path: &mut PathBuf, root: &Path) {
    // `Path::join` would allocate spare capacity, which adds up in a journal of many changes.
    let mut whole = PathBuf::with_capacity(root.as_os_str().len() + 1 + path.as_os_str().len());
    whole.extend([root, path].into_iter().filter(|part| !part.as_os_str().is_empty()));
    *path = whole;
}

/// Makes the error for an operation whose records cannot be read. `fault` says what is wrong.
pub fn damaged(store: &Store, id: &OperationId, fault: &str) -> Error {
    Error::of(ErrorKind::Damaged, format!("cannot read the journal of {id}: {fault}")).with_hint(format!(
        "the files that it deleted may still be in {}; `guard verify` checks the rest of the store",
        escape(store.trash_of(id))
    ))
}
