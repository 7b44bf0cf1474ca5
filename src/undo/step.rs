//! The steps of a rollback. They are written to the store before the first is taken.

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

/// The steps of a rollback in their order, and the changes that they make, which become the rollback's journal.
///
/// Each step belongs to one change, and a change may take several steps. Nothing in a script is stored yet.
#[derive(Debug, Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// The changes that the steps make. Until the replay is prepared, a file that is to be trashed has an empty place
    /// in the trash, and a file that is to be overwritten has not been saved.
    pub changes: Vec<PathChange>,
    /// Merged texts, which are not in the content store yet.
    pub texts: Vec<Vec<u8>>,
}

impl Script {
    pub fn add(&mut self, change: PathChange, is_quiet: bool) -> usize {
        self.changes.push(PathChange { kind: change.kind.filter(|_| !is_quiet), ..change });
        self.changes.len() - 1
    }

    pub fn step(&mut self, change: usize, path: &Path, action: Action) {
        let step = Step::new(change, action);
        let is_usual = step.path(&self.changes[change]).as_os_str() == path.as_os_str();
        self.steps.push(Step { other_path: (!is_usual).then(|| path.to_owned()), ..step });
    }

    /// Adds the patch to the last step if that is about the same file, and otherwise makes a step of it.
    pub fn set_metadata(&mut self, change: usize, path: &Path, patch: Patch) {
        let is_same_file =
            |step: &Step| step.change as usize == change && step.path(&self.changes[change]) == path;
        if !self.steps.last().is_some_and(|last| is_same_file(last) && last.patch.is_empty()) {
            self.step(change, path, Action::SetMeta);
        }
        if let Some(last) = self.steps.last_mut() {
            last.patch = patch;
        }
    }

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

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Moves the file to the place in the trash that the change's old version names.
    Trash,
    /// Moves the file out of the trash, from the change's `taken_from`.
    TakeBack,
    MoveFrom(#[serde(with = "bytes_json")] PathBuf),
    LinkTo(#[serde(with = "bytes_json")] PathBuf),
    /// Makes a file, folder or symlink like the change's new version.
    Create(Content),
    /// Makes a missing parent folder of which no version is recorded.
    Mkdir,
    /// Writes the content over the change's old version, which has been saved.
    Write(Content),

    /// Does nothing but apply the step's patch.
    SetMeta,
    /// Gives a database the change's new version.
    RestoreDatabase,
}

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

fn trashed_by(change: &PathChange) -> io::Result<&Trashed> {
    match change.before.as_ref().map(|old| &old.content) {
        Some(Content::Trashed(trashed)) => Ok(trashed),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn taken_by(change: &PathChange) -> io::Result<&Path> {
    let taken = change.extra.as_ref().and_then(|extra| extra.taken_from.as_ref());
    taken.map(|taken| taken.place.as_path()).ok_or(io::ErrorKind::InvalidData.into())
}

impl Step {
    pub fn new(change: usize, action: Action) -> Self {
        Self { change: change as u32, other_path: None, action, patch: Patch::default() }
    }

    /// The path of the file at this point of the rollback. `change` is the one that the step belongs to.
    pub fn path<'a>(&'a self, change: &'a PathChange) -> &'a Path {
        match &self.other_path {
            Some(path) => path,
            None if matches!(self.action, Action::Trash | Action::Write(_)) => change.path_before(),
            None => &change.path,
        }
    }

    /// Whether a look at the trash shows if the step has been taken. Such a step needs no mark in the step log.
    pub fn is_evident(&self) -> bool {
        matches!(self.action, Action::Trash | Action::TakeBack) && self.patch.is_empty()
    }

    /// Steps in a row that have the same key do not depend on one another, so threads can share them. A step without
    /// a key must be taken alone.
    pub fn batch_key(&self, store: &Store, change: &PathChange) -> Option<impl PartialEq + use<>> {
        let place = match self.action {
            Action::Trash => Some(trashed_by(change).ok()?.place.as_path()),
            Action::TakeBack => Some(taken_by(change).ok()?),
            Action::Create(_) | Action::Write(_) | Action::SetMeta => None,
            Action::MoveFrom(_) | Action::LinkTo(_) | Action::Mkdir | Action::RestoreDatabase => return None,
        };
        let is_independent = place.and_then(|place| saved_folder_of(store, place)).is_none()
            && !change.versions().any(Version::has_other_names);
        is_independent.then(|| (discriminant(&self.action), self.is_evident(), depth(self.path(change))))
    }

    pub fn take(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        self.act(store, change).and_then(|()| self.apply_patch(change))
    }

    /// Takes a step that an interrupted rollback may have taken already, in whole or in part.
    pub fn retake(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        self.act_again(store, change).and_then(|()| self.apply_patch(change))
    }

    fn apply_patch(&self, change: &PathChange) -> io::Result<()> {
        // Not every system can make a socket.
        let is_socket = change.after.as_ref().is_some_and(|new| new.stat.is_socket());
        if self.patch.is_empty() || (is_socket && !exists(self.path(change))?) {
            return Ok(());
        }
        self.patch.apply(self.path(change))
    }

    fn act(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        let path = self.path(change);
        let make = |make: &dyn Fn(&Path) -> io::Result<()>| {
            let attempt = || disk::with_owner_access(&[path], Unlock::Ancestors, || disk::reach(path, make));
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
                let Trashed { place, mtime } = trashed_by(change)?;
                in_trash(store, place, || transfer::move_tree(path, place))?;
                let has_other_time = change.before.as_ref().is_some_and(|old| old.stat.mtime != *mtime);
                if has_other_time { meta::set_mtime(place, *mtime) } else { Ok(()) }
            }
            Action::TakeBack => {
                let place = taken_by(change)?;
                in_trash(store, place, || transfer::move_tree(place, path))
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

    fn act_again(&self, store: &Store, change: &PathChange) -> io::Result<()> {
        let is_there = exists(self.path(change))?;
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
            Action::Trash if !is_there => return Ok(()),
            Action::TakeBack if !exists(taken_by(change)?)? => return Ok(()),
            Action::TakeBack
                if is_there
                    && change.after.as_ref().is_some_and(|new| is_like(self.path(change), &new.stat)) =>
            {
                return Ok(());
            }
            Action::MoveFrom(from) if is_there && !exists(from)? => return Ok(()),
            Action::LinkTo(_) | Action::Mkdir if is_there => return Ok(()),
            Action::Create(source) if is_there && self.may_be_half_made(store, change, source) => {
                let is_file = change.after.as_ref().is_some_and(|new| new.stat.is_file());
                return if is_file { write(store, self.path(change), source, change) } else { Ok(()) };
            }
            _ => {}
        }
        self.act(store, change)
    }

    /// Whether the file at the step's path is the start of what the step creates, as opposed to somebody's new file.
    fn may_be_half_made(&self, store: &Store, change: &PathChange, source: &Content) -> bool {
        let Some((new, found)) = change.after.as_ref().zip(disk::lstat(self.path(change)).ok().flatten())
        else {
            return false;
        };
        let starts_so = || {
            let whole = tempfile::tempfile_in(store.root())?;
            fill(store, &whole, source)?;
            io::Result::Ok(content::start_alike(&content::open(self.path(change))?, &whole, found.size))
        };
        found.file_type() == new.stat.file_type() && (!found.is_file() || starts_so().unwrap_or(false))
    }

    /// Whether somebody has changed the file that the step trashes or overwrites since the plan was made.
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

/// Returns the folder that holds `place`, if that is part of a saved tree and not one of the trash's own folders.
fn saved_folder_of<'a>(store: &Store, place: &'a Path) -> Option<&'a Path> {
    place.parent().filter(|folder| !trash::is_trash_folder(store, folder))
}

/// Runs `change`, which adds or removes `place`. A saved tree's folders keep their times, to come back with them.
fn in_trash(store: &Store, place: &Path, change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    match saved_folder_of(store, place) {
        Some(folder) => disk::keeping_mtime(folder, change),
        None => change(),
    }
}

fn create(store: &Store, path: &Path, like: &Version, source: &Content) -> io::Result<()> {
    match source {
        Content::Target(target) => files::make_link(target, path, &like.stat),
        Content::Trashed(trashed) if !like.stat.is_file() => transfer::copy_tree(&trashed.place, path),
        _ if like.stat.is_dir() => files::private_folder().create(path),
        _ if like.stat.is_file() => {
            // A file that is not for all to read may hold a secret, so it is private until it gets its own mode.
            let mut options =
                if like.stat.mode & 0o004 == 0 { files::private_options() } else { File::options() };
            let file = options.write(true).create_new(true).open(path)?;
            fill(store, &file, source).inspect_err(|_| drop(fs::remove_file(path)))
        }
        _ => files::make_special(path, &like.stat).map(drop),
    }
}

fn write(store: &Store, path: &Path, source: &Content, change: &PathChange) -> io::Result<()> {
    let open = |path: &Path| {
        let file = files::open_no_follow(path, File::options().read(true).write(true))?;
        if files::must_be_replaced(&file) { Err(io::ErrorKind::ExecutableFileBusy.into()) } else { Ok(file) }
    };
    match disk::with_owner_access(&[path], Unlock::Target, || disk::reach(path, open)) {
        Ok(file) => fill(store, &file, source),
        // A running program, or somebody else's file in the user's folder, can only be replaced.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::ExecutableFileBusy | io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound
            ) =>
        {
            let like = change.after.as_ref().ok_or(error)?;
            crate::store::files::unless_missing(disk::reach(path, files::remove_file))?;
            disk::reach(path, |path| create(store, path, like, source))?;
            Patch { mode: Some(like.stat.permissions()), ..Patch::default() }.apply(path)
        }
        Err(error) => Err(error),
    }
}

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
