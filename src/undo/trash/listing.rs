//! Lists the deleted and overwritten files that the store holds, newest first.

use std::path::Path;
use std::rc::Rc;

use super::saved::{self, Saved};
use crate::disk::change::Size;
use crate::error::Result;
use crate::history::{OnDamage, concerns, git_folder_of, readable, sizes_of};
use crate::store::{Operation, Store};

/// How many operations in a row may yield no entry before a query with `may_give_up` stops.
const MOST_WITHOUT_ENTRY: usize = 1000;

/// What `guard trash list` asks for.
pub struct Query<'a> {
    /// If set, only the versions of this file are listed, or what was in this folder.
    pub path: Option<&'a Path>,
    /// The workspace to list. `None` lists every workspace, and git's own files too.
    pub workspace: Option<&'a Path>,
    pub limit: usize,
    /// Whether the search may stop early, once it has some entries and many operations in a row add none.
    pub may_give_up: bool,
}

/// One row of the listing: a file or folder that an operation saved.
pub struct Entry {
    pub operation: Rc<Operation>,
    pub saved: Saved,
    pub size: Size,
}

/// Returns the entries that the query asks for, and whether there may be more.
pub fn list(store: &Store, query: &Query<'_>, on_damage: OnDamage) -> Result<(Vec<Entry>, bool)> {
    let is_here = |operation: &Operation| match query.path {
        Some(path) => operation.is_near(path),
        None => query.workspace.is_none_or(|workspace| concerns(store, operation, workspace)),
    };
    let shows_git =
        query.workspace.is_none() || query.path.is_some_and(|path| path.iter().any(|name| name == ".git"));
    let (mut entries, mut without_entry) = (Vec::new(), 0);
    let mut operations = readable(store, on_damage)?.peekable();
    while entries.len() <= query.limit
        && (!query.may_give_up || entries.is_empty() || without_entry < MOST_WITHOUT_ENTRY)
        && let Some(operation) = operations.next()
    {
        let before = entries.len();
        if saved::may_hold(&operation) && is_here(&operation) {
            let saved = saved::by(store, &operation).inspect_err(on_damage).unwrap_or_default();
            let found = entries_of(operation, saved, query.path).into_iter();
            entries.extend(found.filter(|entry| shows_git || git_folder_of(&entry.saved.path).is_none()));
        }
        without_entry = if entries.len() == before { without_entry + 1 } else { 0 };
    }
    let has_more = entries.len() > query.limit || operations.peek().is_some();
    entries.truncate(query.limit);
    let sizes = sizes_of(entries.iter().filter_map(|entry| entry.saved.tree()));
    for (entry, size) in entries.iter_mut().filter(|entry| entry.saved.tree().is_some()).zip(sizes) {
        entry.size = size.unwrap_or_default();
    }
    Ok((entries, has_more))
}

/// Turns what an operation saved into entries. A folder that was deleted file by file still makes one entry.
fn entries_of(operation: Operation, mut saved: Vec<Saved>, wanted: Option<&Path>) -> Vec<Entry> {
    if let Some(wanted) = wanted {
        // A folder that is asked for by name is listed by its contents, as with `ls`.
        let opened =
            |it: Saved| if it.path == wanted && it.stat().is_dir() { it.children() } else { vec![it] };
        let narrowed = saved.into_iter().filter_map(|it| it.narrowed_to(wanted));
        saved = narrowed.flat_map(opened).collect();
    }
    let operation = Rc::new(operation);
    let mut entries: Vec<Entry> = Vec::new();
    for saved in saved {
        let is_file = !saved.stat().is_dir();
        let mut size = Size {
            files: is_file.into(),
            bytes: if is_file { saved.stat().size } else { 0 },
            partial: false,
        };
        match entries.last_mut() {
            Some(folder)
                if folder.saved.stat().is_dir()
                    && folder.saved.tree().is_none()
                    && saved.path.starts_with(&folder.saved.path) =>
            {
                size.partial = saved.tree().is_some();
                folder.size.files += size.files;
                folder.size.bytes = folder.size.bytes.saturating_add(size.bytes);
                folder.size.partial |= size.partial;
            }
            _ => entries.push(Entry { operation: operation.clone(), saved, size }),
        }
    }
    entries
}
