//! Changes that guard makes itself, such as the steps of `guard apply`. Each is logged before it happens.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::{fs, io};

use rustc_hash::FxHashMap;

use super::record::{NodeState, Record, Touch};
use super::recorder::{ChangeTarget, Recorder};
use crate::disk::meta::{self, Patch};
use crate::disk::{self, Stat, Time, content};
use crate::error::{Context, Result};
use crate::platform::files;
use crate::platform::retry_transient;
use crate::store::{Begin, Ending, OperationId, Store, Summary};

/// Changes files and records the changes as one operation, which can be rolled back like a command.
///
/// Paths must be absolute, with no symlink among their parents. Nothing is ever overwritten: a destination that exists
/// gives an `AlreadyExists` error.
pub struct Editor {
    recorder: Recorder,
    /// A cache of the stats of parent folders. It is cleared whenever a folder is moved or removed.
    folders: FxHashMap<OsString, Stat>,
}

impl Editor {
    /// Starts an operation in which guard itself changes files, step by step.
    pub fn begin(store: &Store, mut begin: Begin) -> Result<Self> {
        begin.session = begin.session.or(store.borrow()?.map(|outer| outer.session_or_id()));
        begin.turn = begin.session.as_ref().and_then(|session| store.turns().current(session));
        let recorder = Recorder::begin(store, begin).map_err(|error| store.unwritable(error))?;
        Ok(Self { recorder, folders: FxHashMap::default() })
    }

    pub fn id(&self) -> &OperationId {
        self.recorder.id()
    }

    /// Moves a file or a whole tree to the trash.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        let mut pending = vec![(path.to_owned(), false)];
        while let Some((path, emptied)) = pending.pop() {
            let (target, stat) = self.present(&path)?;
            if !emptied && self.recorder.saver().move_to_trash(&target)? {
                continue;
            }
            if stat.is_dir() && !emptied {
                let names = disk::names_in(&path)?;
                pending.push((path.clone(), true));
                pending.extend(names.into_iter().map(|name| (path.join(name), false)));
                continue;
            }
            self.recorder.saver().save_inode(&target)?;
            self.act(&path, |path| if emptied { fs::remove_dir(path) } else { files::remove_file(path) })?;
        }
        Ok(())
    }

    /// Renames a file or folder. Across filesystems, it copies with [`Self::copy_until`] and then removes the source.
    pub fn rename_until(&mut self, from: &Path, to: &Path, cancel: &AtomicBool) -> io::Result<()> {
        let (source, stat) = self.present(from)?;
        let target = self.claim(to, Touch::Fill)?;
        self.recorder.log.touch(&source, Touch::Vacate);
        match self
            .recorder
            .flush()
            .and_then(|()| retry_transient(files::is_in_use, || disk::rename_new(from, to)))
        {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                self.copy_until(from, to, cancel)?;
                self.remove(from)
            }
            // After its own rename, guard knows what is at both paths, and records that without reading the disk.
            Ok(()) if stat.is_file() => {
                let unaltered =
                    source.existing.filter(|node| self.recorder.log.state().node(*node).saved.is_none());
                if unaltered.is_some() {
                    self.recorder.log.wal.record(Record::Seen(source.slot, None, None));
                    self.recorder.log.wal.record(Record::Seen(
                        target.slot,
                        unaltered,
                        Some(NodeState { stat, details: None }),
                    ));
                }
                Ok(())
            }
            result => result,
        }
    }

    /// Copies a file or a tree, with metadata and hard links. It fails as soon as `cancel` is set.
    pub fn copy_until(&mut self, from: &Path, to: &Path, cancel: &AtomicBool) -> io::Result<()> {
        let mut first_links = FxHashMap::<_, std::path::PathBuf>::default();
        let mut folders = Vec::new();
        let mut pending = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = pending.pop() {
            content::unless_cancelled(cancel)?;
            let stat = disk::lstat(&from)?.ok_or(io::ErrorKind::NotFound)?;
            let patch = Patch::all_of(&stat, Some(&meta::xattrs(&from)));
            if stat.is_dir() {
                let names = disk::names_in(&from)?;
                self.create_until(&to, &stat, None, cancel)?;
                pending.extend(names.into_iter().map(|name| (from.join(&name), to.join(&name))));
                folders.push((to, patch));
            } else if let Some(first) = first_links.get(&stat.inode()) {
                self.link(first, &to)?;
            } else {
                let target = stat
                    .is_symlink()
                    .then(|| disk::with_short_path(&from, |from| fs::read_link(from)))
                    .transpose()?;
                self.create_until(&to, &stat, Some(target.as_deref().unwrap_or(&from)), cancel)?;
                patch.apply(&to)?;
                first_links.extend((stat.links > 1).then_some((stat.inode(), to)));
            }
        }
        folders.iter().rev().try_for_each(|(folder, patch)| patch.apply(folder))
    }

    pub fn mkdir(&mut self, path: &Path) -> io::Result<()> {
        self.claim(path, Touch::Fill)?;
        self.act(path, |path| fs::create_dir(path))
    }

    /// Creates a file of the same type as `like`. `source` is the file to copy, or the target of a symlink. Fails as
    /// soon as `cancel` is set.
    fn create_until(
        &mut self,
        path: &Path,
        like: &Stat,
        source: Option<&Path>,
        cancel: &AtomicBool,
    ) -> io::Result<()> {
        self.claim(path, Touch::Fill)?;
        self.act(path, |path| match source {
            _ if like.is_dir() => files::private_folder().create(path),
            Some(target) if like.is_symlink() => files::make_link(target, path, like),
            Some(source) if like.is_file() => {
                content::copy(&content::open(source)?, &content::create_private(path)?, like.size, cancel)
            }
            _ => files::make_special(path, like).map(drop),
        })
    }

    fn link(&mut self, existing: &Path, to: &Path) -> io::Result<()> {
        let (source, _) = self.present(existing)?;
        self.recorder.log.touch(&source, Touch::Alter);
        self.claim(to, Touch::Fill)?;
        self.recorder.flush().and_then(|()| disk::hard_link(existing, to))
    }

    /// Ends the operation with this exit code, and closes it.
    pub fn finish(mut self, exit_code: u8) -> Result<Summary> {
        let id = self.id().to_owned();
        let ended = self.recorder.end(Time::now(), Some(Ending::Exited(exit_code)));
        let closed = ended.and_then(|()| self.recorder.close());
        closed.context(|| format!("cannot finish the journal of {id}"))
    }

    /// Looks up a path that must exist, and returns the log's entry for it and its stat.
    fn present<'a>(&mut self, path: &'a Path) -> io::Result<(ChangeTarget<'a>, Stat)> {
        let stat = disk::lstat(path)?.ok_or(io::ErrorKind::NotFound)?;
        let target = self.target(path, Some(stat))?;
        if stat.is_dir() {
            self.folders.clear();
        }
        Ok((target, stat))
    }

    fn target<'a>(&mut self, path: &'a Path, found: Option<Stat>) -> io::Result<ChangeTarget<'a>> {
        let parent = path.parent().unwrap_or(path);
        let mut folder = self.folders.get(parent.as_os_str()).copied();
        if folder.is_none() {
            folder = disk::lstat(parent)?.filter(Stat::is_dir);
            self.folders.extend(folder.map(|stat| (parent.into(), stat)));
        }
        Ok(self.recorder.log.target(folder.as_ref(), path, found)?)
    }

    /// Records that a file is about to be created at `path`, which must not exist.
    fn claim<'a>(&mut self, path: &'a Path, touch: Touch) -> io::Result<ChangeTarget<'a>> {
        if disk::lstat(path)?.is_some() && !disk::spelling::was_only_cached(path) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let target = self.target(path, None)?;
        self.recorder.log.touch(&target, touch);
        Ok(target)
    }

    /// Flushes the log, and then calls `act` to make the change that the log's last records describe.
    fn act<T>(&mut self, path: &Path, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        self.recorder.flush()?;
        retry_transient(files::is_in_use, || disk::with_short_path(path, &act))
    }
}
