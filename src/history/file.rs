//! Reads the history of one file: the operations that changed it under any of its names, and its versions.

use std::path::{Path, PathBuf};

use super::delta::{self, PlacedVersion};
use super::{OnDamage, readable};
use crate::disk::path_map::rebased;
use crate::disk::places::Places;
use crate::disk::{self, Time};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::store::{Operation, PathChange, Store, Version};

/// The largest version that `show` prints, since it holds the version in memory to verify it.
const LARGEST_SHOWN: u64 = 256 << 20;

/// Follows a file or folder back through its renames. It must be given the operations newest first.
pub struct RenameTrail<'a> {
    store: &'a Store,
    /// The path that the file had before the oldest operation seen so far.
    path: PathBuf,
}

/// The paths that a file had before and after an operation that changed it.
#[derive(Debug, Clone)]
pub struct Names {
    pub before: PathBuf,
    pub after: PathBuf,
}

impl<'a> RenameTrail<'a> {
    pub fn new(store: &'a Store, path: &Path) -> Self {
        Self { store, path: path.to_owned() }
    }

    /// Follows the file back through one operation. Returns `None` if the operation left the file alone.
    pub fn step(&mut self, operation: &Operation) -> Result<Option<Names>> {
        // Each operation records a folder that contains all its changes, so most lists of changes need not be read.
        if !operation.is_near(&self.path) {
            return Ok(None);
        }
        let changes = self.store.outline(operation)?.changes;
        if !changes.iter().any(|change| change.is_reported() && change.reaches(&self.path)) {
            return Ok(None);
        }
        let before = self.name_before(&changes);
        Ok(Some(Names { after: std::mem::replace(&mut self.path, before.clone()), before }))
    }

    fn name_before(&self, changes: &[PathChange]) -> PathBuf {
        // A rename over an existing file is not followed. After `mv new.tmp file`, people want the history of `file`,
        // and not that of `new.tmp`.
        let is_replaced = changes.iter().any(|it| it.after.is_none() && it.path == self.path);
        let moves = changes.iter().filter(|change| self.path.starts_with(&change.path));
        let nearest = moves.filter_map(|it| Some((&it.path, it.from.as_ref()?))).max();
        match nearest {
            Some((to, from)) if !is_replaced => rebased(&self.path, to, from),
            _ => self.path.clone(),
        }
    }
}

/// Returns every operation that changed the file, with the paths that the file had then, oldest first.
pub fn operations_on(store: &Store, path: &Path, on_damage: OnDamage) -> Result<Vec<(Operation, Names)>> {
    let mut trail = RenameTrail::new(store, path);
    let mut found = Vec::new();
    for operation in readable(store, on_damage)? {
        match trail.step(&operation) {
            Ok(Some(names)) => found.push((operation, names)),
            Ok(None) => {}
            Err(error) => on_damage(&error),
        }
    }
    found.reverse();
    Ok(found)
}

/// A file's versions before and after one operation. A version is `None` if the file did not exist then.
pub struct Revision {
    /// The sequence number of the change, which orders all changes in the store.
    pub order: u64,
    pub old: Option<PlacedVersion>,
    pub new: Option<PlacedVersion>,
}

impl Revision {
    /// Reads the file's versions from the operation. Returns `None` if the operation did not change the file itself, as
    /// when only a folder above it moved.
    pub fn of(store: &Store, operation: &Operation, names: &Names) -> Result<Option<Self>> {
        let wanted = [names.before.clone(), names.after.clone()];
        let mut revision = Self { order: operation.last_change().order, old: None, new: None };
        for delta in delta::all(store, std::slice::from_ref(operation), &wanted)? {
            let old = delta.old.filter(|old| old.path == names.before);
            let new = delta.new.filter(|new| new.path == names.after);
            if old.is_some() || new.is_some() {
                let order = revision.order.min(delta.order);
                revision = Self { order, old: old.or(revision.old), new: new.or(revision.new) };
            }
        }
        Ok((revision.old.is_some() || revision.new.is_some()).then_some(revision))
    }

    fn side(self, side: Side) -> Lookup {
        let version = if side == Side::Before { self.old } else { self.new };
        version.map_or(Lookup::Absent, Lookup::Found)
    }
}

/// Which version of a file is meant: the one before an operation, or the one after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// The result of a search for a file's version at one moment.
enum Lookup {
    Found(PlacedVersion),
    /// The file did not exist at that moment.
    Absent,
    /// The history does not show what the file held at that moment.
    Unknown,
}

/// Returns the file's bytes as they were before the first of `operations`, or after the last. The operations are oldest
/// first, and `name` is the id by which the user named them.
pub fn content_at(
    store: &Store,
    places: &Places,
    (name, operations): (&str, &[Operation]),
    side: Side,
    path: &Path,
    on_damage: OnDamage,
) -> Result<Vec<u8>> {
    let shown = places.show(path);
    let when = format!("{} {name}", if side == Side::Before { "before" } else { "after" });
    let failure = |message: String| {
        Error::of(ErrorKind::NotFound, message)
            .with_hint(format!("`guard log {shown}` lists the operations that changed it"))
    };

    let lookup = match own_version(store, operations, side, path)? {
        Lookup::Unknown => version_by_trail(store, operations, side, path, on_damage)?,
        known => known,
    };
    let version = match lookup {
        Lookup::Found(version) => version,
        Lookup::Absent => return Err(failure(format!("{shown} did not exist {when}"))),
        Lookup::Unknown => {
            return Err(failure(format!(
                "{name} did not change {shown}, and guard cannot tell what it held"
            )));
        }
    };
    if !version.stat.is_file() && !version.stat.is_symlink() {
        return Err(failure(format!("{shown} was not a regular file {when}")));
    }
    if version.stat.size > LARGEST_SHOWN {
        return Err(Error::of(ErrorKind::Input, format!("{shown} is too large to show"))
            .with_hint("`guard trash restore PATH --from ID --to DEST` copies a saved version"));
    }
    let saved_later = || saved_later(store, &version, path, on_damage);
    version
        .read(store)
        .or_else(saved_later)
        .ok_or_else(|| failure(format!("guard has no copy of {shown} as it was {when}")))
}

/// Looks for the version among the changes that `operations` themselves made at `path`.
fn own_version(store: &Store, operations: &[Operation], side: Side, path: &Path) -> Result<Lookup> {
    let mut nearest_first: Vec<&Operation> = operations.iter().collect();
    if side == Side::After {
        nearest_first.reverse();
    }
    for operation in nearest_first {
        let Some(names) = RenameTrail::new(store, path).step(operation)? else { continue };
        if let Some(revision) = Revision::of(store, operation, &names)? {
            return Ok(revision.side(side));
        }
    }
    Ok(Lookup::Unknown)
}

/// Looks for the version in the file's whole history, and then on the disk. This finds a file that has been renamed
/// since `operations`, or that they did not change.
fn version_by_trail(
    store: &Store,
    operations: &[Operation],
    side: Side,
    path: &Path,
    on_damage: OnDamage,
) -> Result<Lookup> {
    let Some(start) = operations.first().map(|first| first.begin.at) else { return Ok(Lookup::Unknown) };
    let trail = operations_on(store, path, on_damage)?;
    let mut own = trail.iter().filter(|(one, _)| operations.iter().any(|named| named.id == one.id));
    if let Some((operation, names)) = if side == Side::Before { own.next() } else { own.next_back() }
        && let Some(revision) = Revision::of(store, operation, names)?
    {
        return Ok(revision.side(side));
    }
    // The version that a later operation found is the right one, if its ctime shows no change since `operations` began.
    for (operation, names) in trail.iter().filter(|(one, _)| one.begin.at > start) {
        if let Some(revision) = Revision::of(store, operation, names)? {
            return Ok(revision
                .old
                .filter(|old| is_unchanged_since(old, start))
                .map_or(Lookup::Unknown, Lookup::Found));
        }
    }
    let live = disk::lstat(path).context(|| "cannot look at the file")?;
    let live = live.map(|stat| PlacedVersion { path: path.to_owned(), version: Version::unread(path, stat) });
    Ok(live.filter(|live| is_unchanged_since(live, start)).map_or(Lookup::Unknown, Lookup::Found))
}

/// Reads the content of a version that guard did not save, because the file was only moved. A later operation that
/// overwrote the file may have saved that content, or it may still be on the disk.
fn saved_later(store: &Store, version: &Version, path: &Path, on_damage: OnDamage) -> Option<Vec<u8>> {
    let trail = operations_on(store, path, on_damage).ok()?;
    let revisions =
        trail.iter().filter_map(|(operation, names)| Revision::of(store, operation, names).ok()?);
    let later = revisions.filter_map(|revision| revision.old).filter(|old| old.has_content_of(version));
    later.into_iter().find_map(|old| old.read(store)).or_else(|| version.read_or_find(store, path, u64::MAX))
}

fn is_unchanged_since(version: &Version, time: Time) -> bool {
    version.stat.ctime <= time.nanos()
}
