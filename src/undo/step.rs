//! Defines the steps of a rollback, such as a move or a write, and performs each one on the disk.

use std::fs::{self, File};
use std::io;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::database;
use crate::disk::change::{Change, Size};
use crate::disk::meta::{self, Patch};
use crate::disk::{self, Stat, Unlock, content, transfer};
use crate::platform::files;
use crate::store::{Content, PathChange, Store, Trashed, Version, trash};
use crate::text::bytes_json;

/// The placeholder for [`PathChange::order`] in a planned change. The real order is set when the plan is carried out.
pub const UNORDERED: (u64, u64) = (0, 0);

const WORLD_READ: u32 = 0o004;

/// The steps of a rollback in their order, and the changes that they make, which become the rollback's journal.
///
/// Each step belongs to one change, and a change may take several steps. None of this has been written to the store
/// yet.
#[derive(Debug, Default)]
pub struct Steps {
    pub list: Vec<Step>,
    /// The changes that the steps make. Until the replay is prepared, a file that is to be trashed has an empty place
    /// in the trash, and a file that is to be overwritten has not been saved.
    pub changes: Vec<PathChange>,
    /// Merged texts, which are not in the content store yet.
    pub texts: Vec<Vec<u8>>,
}

impl Steps {
    /// Adds a change, and returns its index. A change that `is_quiet` is journalled, but not listed in reports.
    pub fn add_change(&mut self, change: PathChange, is_quiet: bool) -> usize {
        self.changes.push(PathChange { kind: change.kind.filter(|_| !is_quiet), ..change });
        self.changes.len() - 1
    }

    /// Adds a step that performs `action` on `path`, as part of the change with the index `change`.
    pub fn add_step(&mut self, change: usize, path: &Path, action: Action) {
        let step = Step::new(change, action);
        let is_default_path = step.path(&self.changes[change]).as_os_str() == path.as_os_str();
        self.list.push(Step { other_path: (!is_default_path).then(|| path.to_owned()), ..step });
    }

    /// Plans to apply `patch` to `path`. The patch joins the last step if that acts on the same file, and otherwise
    /// gets a step of its own.
    pub fn set_metadata(&mut self, change: usize, path: &Path, patch: Patch) {
        let is_same_file =
            |step: &Step| step.change as usize == change && step.path(&self.changes[change]) == path;
        if !self.list.last().is_some_and(|last| is_same_file(last) && last.patch.is_empty()) {
            self.add_step(change, path, Action::SetMeta);
        }
        if let Some(last) = self.list.last_mut() {
            last.patch = patch;
        }
    }

    /// Returns the changes to show to the user. `sizes` supplies the size of each folder that moves in one rename.
    pub fn reported(&self, sizes: &FxHashMap<PathBuf, Size>) -> Vec<Change> {
        let with_size = |change: Change| {
            let size = change.size.or_else(|| sizes.get(&change.path).copied().filter(|size| size.files > 0));
            Change { size, backup: None, ..change }
        };
        self.changes.iter().flat_map(PathChange::reported).map(with_size).collect()
    }
}

/// One action on one path, and the metadata to set after it. A step that may have been cut short by a kill can be taken
/// again with [`Step::retake`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// The index of the step's change in the rollback's journal.
    pub change: u32,
    /// The file's path at this point of the rollback, if that differs from the path in the change.
    #[serde(default, with = "bytes_json::option", skip_serializing_if = "Option::is_none")]
    other_path: Option<PathBuf>,
    pub action: Action,
    /// The metadata that the file gets after the action.
    #[serde(default, skip_serializing_if = "Patch::is_empty")]
    patch: Patch,
}

/// What a step does to the file at its path.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Moves the file to the place in the trash that the change's old version names.
    Trash,
    /// Moves the file out of the trash, from the change's `taken_from`.
    TakeBack,
    /// Moves the file here from the given path.
    MoveFrom(#[serde(with = "bytes_json")] PathBuf),
    /// Makes a hard link to the given path.
    LinkTo(#[serde(with = "bytes_json")] PathBuf),
    /// Creates a file, folder or symlink with this content, of the type that the change's new version has.
    Create(Content),
    /// Makes a missing parent folder of which no version is recorded.
    Mkdir,
    /// Writes the content over the change's old version, which has been saved.
    Write(Content),
    /// Does nothing but apply the step's patch.
    SetMeta,
    /// Restores a database from the dump that is the change's new version.
    RestoreDatabase,
}

/// Returns the number of separators in `path`.
pub fn depth(path: &Path) -> usize {
    path.as_os_str()
        .as_encoded_bytes()
        .iter()
        .filter(|byte| std::path::is_separator(char::from(**byte)))
        .count()
}

fn exists(path: &Path) -> io::Result<bool> {
    disk::lstat(path).map(|found| found.is_some())
}

/// Returns the place in the trash that the change moves its old file to.
fn trashed_by(change: &PathChange) -> io::Result<&Trashed> {
    match change.before.as_ref().map(|old| &old.content) {
        Some(Content::Trashed(trashed)) => Ok(trashed),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Returns the place in the trash that the change takes its new file from.
fn taken_by(change: &PathChange) -> io::Result<&Path> {
    let taken = change.extra.as_ref().and_then(|extra| extra.taken_from.as_ref());
    taken.map(|taken| taken.place.as_path()).ok_or(io::ErrorKind::InvalidData.into())
}

impl Step {
    pub fn new(change: usize, action: Action) -> Self {
        Self { change: change as u32, other_path: None, action, patch: Patch::default() }
    }

    /// Returns the path of the file at this point of the rollback. `change` must be the step's own change.
    pub fn path<'a>(&'a self, change: &'a PathChange) -> &'a Path {
        match &self.other_path {
            Some(path) => path,
            None if matches!(self.action, Action::Trash | Action::Write(_)) => change.path_before(),
            None => &change.path,
        }
    }

    /// Returns whether the step only moves a file into or out of the trash. The trash shows whether such a step has
    /// been taken, so the step log, which records progress, omits it.
    pub fn is_plain_trash_move(&self) -> bool {
        matches!(self.action, Action::Trash | Action::TakeBack) && self.patch.is_empty()
    }

    /// Returns a key for grouping steps. Consecutive steps with equal keys do not depend on one another, so they can
    /// run in parallel. A step with no key must be taken alone.
    pub fn batch_key(&self, store: &Store, change: &PathChange) -> Option<impl PartialEq + use<>> {
        let place = match self.action {
            Action::Trash => Some(trashed_by(change).ok()?.place.as_path()),
            Action::TakeBack => Some(taken_by(change).ok()?),
            Action::Create(_) | Action::Write(_) | Action::SetMeta => None,
            Action::MoveFrom(_) | Action::LinkTo(_) | Action::Mkdir | Action::RestoreDatabase => return None,
        };
        let is_independent = place.and_then(|place| saved_folder_of(store, place)).is_none()
            && !change.versions().any(Version::has_other_names);
        is_independent
            .then(|| (discriminant(&self.action), self.is_plain_trash_move(), depth(self.path(change))))
    }

    pub fn take(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        self.act(store, change).and_then(|()| self.apply_patch(change))
    }

    /// Takes a step that an interrupted rollback may have taken already, in whole or in part.
    pub fn retake(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        self.act_again(store, change).and_then(|()| self.apply_patch(change))
    }

    fn apply_patch(&self, change: &PathChange) -> io::Result<()> {
        // Not every system can create a socket file, so a restored socket may be missing.
        let is_socket = change.after.as_ref().is_some_and(|new| new.stat.is_socket());
        if self.patch.is_empty() || (is_socket && !exists(self.path(change))?) {
            return Ok(());
        }
        self.patch.apply(self.path(change))
    }

    fn act(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        let path = self.path(change);
        let make = |make: &dyn Fn(&Path) -> io::Result<()>| {
            let attempt =
                || disk::with_owner_access(&[path], Unlock::Ancestors, || disk::with_short_path(path, make));
            match attempt() {
                Err(error)
                    if error.kind() == io::ErrorKind::AlreadyExists
                        && disk::spelling::was_only_cached(path) =>
                {
                    attempt()
                }
                outcome => outcome,
            }
        };
        match &self.action {
            Action::Trash => {
                let Trashed { place, mtime, .. } = trashed_by(change)?;
                keeping_saved_folder_mtime(store, place, || transfer::move_tree(path, place))?;
                let has_other_time = change.before.as_ref().is_some_and(|old| old.stat.mtime != *mtime);
                if has_other_time { meta::set_mtime(place, *mtime) } else { Ok(()) }
            }
            Action::TakeBack => {
                let place = taken_by(change)?;
                keeping_saved_folder_mtime(store, place, || transfer::move_tree(place, path))
            }
            Action::MoveFrom(from) => transfer::move_tree(from, path),
            Action::LinkTo(existing) => disk::with_owner_access(&[existing, path], Unlock::Ancestors, || {
                disk::hard_link(existing, path)
            }),
            Action::Mkdir => make(&|path| fs::create_dir(path)),
            Action::Create(source) => {
                let like = change.after.as_ref().ok_or(io::ErrorKind::InvalidData)?;
                make(&|path| create(store, path, like, source))
            }
            Action::Write(source) => write(store, path, source, change),
            Action::SetMeta => Ok(()),
            Action::RestoreDatabase => database::restore(store, change, false).map_err(io::Error::other),
        }
    }

    /// Inspects the disk, and performs the part of the step's action that has not happened yet.
    fn act_again(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        let path_exists = exists(self.path(change))?;
        match &self.action {
            Action::Trash if exists(&trashed_by(change)?.place)? => {
                let is_copied_only = change
                    .before
                    .as_ref()
                    .zip(disk::lstat(self.path(change))?)
                    .is_some_and(|(old, now)| now.is_same_inode(&old.stat));
                return if is_copied_only {
                    transfer::remove_copied(self.path(change), &trashed_by(change)?.place)
                } else {
                    Ok(())
                };
            }
            Action::Trash if !path_exists => return Ok(()),
            Action::TakeBack if !exists(taken_by(change)?)? => return Ok(()),
            Action::TakeBack
                if path_exists
                    && change.after.as_ref().is_some_and(|new| is_like(self.path(change), &new.stat)) =>
            {
                return Ok(());
            }
            Action::MoveFrom(from) if path_exists && !exists(from)? => return Ok(()),
            Action::LinkTo(_) | Action::Mkdir if path_exists => return Ok(()),
            Action::Create(source) if path_exists && self.may_be_half_made(store, change, source) => {
                let is_file = change.after.as_ref().is_some_and(|new| new.stat.is_file());
                return if is_file { write(store, self.path(change), source, change) } else { Ok(()) };
            }
            _ => {}
        }
        self.act(store, change)
    }

    /// Returns whether the file at the step's path could be a partial result of this step, as opposed to somebody's new
    /// file. For a regular file, its bytes must be a prefix of `source`.
    fn may_be_half_made(&self, store: &Store, change: &PathChange, source: &Content) -> bool {
        let Some((new, found)) = change.after.as_ref().zip(disk::lstat(self.path(change)).ok().flatten())
        else {
            return false;
        };
        let is_prefix = || {
            let whole = tempfile::tempfile_in(store.root())?;
            fill(store, &whole, source)?;
            io::Result::Ok(content::have_same_prefix(&content::open(self.path(change))?, &whole, found.size))
        };
        found.file_type() == new.stat.file_type() && (!found.is_file() || is_prefix().unwrap_or(false))
    }

    /// Returns whether the file that the step trashes or overwrites has changed since the plan was made.
    pub fn is_outdated(&self, change: &PathChange) -> bool {
        let Some(old) = change.before.as_ref().filter(|old| old.stat.is_file()) else { return false };
        let has_changed = |now: Stat| (now.size, now.mtime) != (old.stat.size, old.stat.mtime);
        let is_pending = match self.action {
            Action::Trash => !old.trashed().is_some_and(|place| exists(place).unwrap_or(false)),
            _ => matches!(self.action, Action::Write(_)),
        };
        is_pending && disk::lstat(self.path(change)).ok().flatten().is_some_and(has_changed)
    }
}

fn is_like(path: &Path, stat: &Stat) -> bool {
    disk::lstat(path).is_ok_and(|found| found.is_some_and(|found| found.looks_like(stat)))
}

/// Returns the parent of `place`, if that is a folder that was itself trashed, and not one of the trash's own folders.
fn saved_folder_of<'a>(store: &Store, place: &'a Path) -> Option<&'a Path> {
    place.parent().filter(|folder| !trash::is_trash_folder(store, folder))
}

/// Runs `change`, which adds or removes `place` in the trash. If the parent of `place` is a trashed folder, its mtime
/// is preserved, so that the folder can later be restored with its original time.
fn keeping_saved_folder_mtime(
    store: &Store,
    place: &Path,
    change: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    match saved_folder_of(store, place) {
        Some(folder) => disk::keeping_mtime(folder, change),
        None => change(),
    }
}

/// Creates a file of the same type as `like` at `path`, with the content `source`.
fn create(store: &Store, path: &Path, like: &Version, source: &Content) -> io::Result<()> {
    match source {
        Content::Target(target) => files::make_link(target, path, &like.stat),
        Content::Trashed(trashed) if !like.stat.is_file() => transfer::copy_tree(&trashed.place, path),
        _ if like.stat.is_dir() => files::private_folder().create(path),
        _ if like.stat.is_file() => {
            // A file that is not world-readable may hold a secret, so it is private until the step's patch sets its
            // mode.
            let mut options =
                if like.stat.mode & WORLD_READ == 0 { files::private_options() } else { File::options() };
            let file = options.write(true).create_new(true).open(path)?;
            fill(store, &file, source).inspect_err(|_| drop(fs::remove_file(path)))
        }
        _ => files::make_special(path, &like.stat).map(drop),
    }
}

/// Writes `source` into the existing file at `path`, or replaces the file if it cannot be opened for writing.
fn write(store: &Store, path: &Path, source: &Content, change: &PathChange) -> io::Result<()> {
    let open = |path: &Path| {
        let file = files::open_no_follow(path, File::options().read(true).write(true))?;
        if files::must_be_replaced(&file) { Err(io::ErrorKind::ExecutableFileBusy.into()) } else { Ok(file) }
    };
    match disk::with_owner_access(&[path], Unlock::Target, || disk::with_short_path(path, open)) {
        Ok(file) => fill(store, &file, source),
        // A running program, or somebody else's file in the user's folder, can only be replaced.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::ExecutableFileBusy | io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound
            ) =>
        {
            let like = change.after.as_ref().ok_or(error)?;
            crate::store::files::unless_missing(disk::with_short_path(path, files::remove_file))?;
            disk::with_short_path(path, |path| create(store, path, like, source))?;
            Patch { mode: Some(like.stat.permissions()), ..Patch::default() }.apply(path)
        }
        Err(error) => Err(error),
    }
}

/// Replaces the bytes of `file` with `source`.
fn fill(store: &Store, file: &File, source: &Content) -> io::Result<()> {
    match source {
        Content::Blob(hash) => store.content().copy_to(*hash, file),
        Content::Trashed(trashed) => {
            let saved = content::open(&trashed.place)?;
            file.set_len(0)?;
            content::copy(&saved, file, saved.metadata()?.len(), &AtomicBool::new(false))
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
