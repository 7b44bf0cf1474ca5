//! Changes that guard makes itself, each journaled first: for `apply`, `rollback` and `trash restore`.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::operation::Ending;
use super::record::{Record, State, Touch};
use super::recorder::{Recorder, Spot};
use super::{Summary, Threshold};
use crate::disk::meta::{self, Patch};
use crate::disk::{self, Stat, Time, Unlock, content};
use crate::error::{Context, Result};

/// For work that nothing cancels.
static NEVER: AtomicBool = AtomicBool::new(false);

/// Paths are absolute, with no symlink in their parents. Nothing is ever overwritten: a taken target is
/// `AlreadyExists`.
pub struct Editor {
    recorder: Recorder,
    /// Whether it opens up the user's own read-only folders and files when they are in the way.
    insists: bool,
    /// The folders met since one was last moved or removed.
    folders: FxHashMap<OsString, Stat>,
}

impl Editor {
    pub(super) fn new(recorder: Recorder, insists: bool) -> Self {
        Self { recorder, insists, folders: FxHashMap::default() }
    }

    pub fn id(&self) -> &super::OperationId {
        self.recorder.id()
    }

    /// Moves a file or a whole tree to the trash.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        let mut pending = vec![(path.to_owned(), false)];
        while let Some((path, emptied)) = pending.pop() {
            let (spot, stat) = self.present(&path)?;
            if !emptied && self.recorder.move_to_trash(&spot, self.insists)? {
                continue;
            }
            if stat.is_dir() && !emptied {
                let names = disk::names_in(&path)?;
                pending.push((path.clone(), true));
                pending.extend(names.into_iter().map(|name| (path.join(name), false)));
                continue;
            }
            self.recorder.save_inode(&spot)?;
            self.act(
                &path,
                Unlock::Way,
                |path| if emptied { fs::remove_dir(path) } else { fs::remove_file(path) },
            )?;
        }
        Ok(())
    }

    /// Across filesystems it copies with metadata, then removes.
    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.rename_until(from, to, &NEVER)
    }

    /// As [`Self::rename`], with any copying done by [`Self::copy_until`].
    pub fn rename_until(&mut self, from: &Path, to: &Path, cancel: &AtomicBool) -> io::Result<()> {
        let (source, stat) = self.present(from)?;
        let target = self.claim(to, Touch::Fill)?;
        self.recorder.touch(&source, Touch::Vacate);
        match self.move_inode(from, to) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                self.copy_until(from, to, cancel)?;
                self.remove(from)
            }
            // The outcome is known, which spares two looks at the disk for each of many moves.
            Ok(()) if stat.is_file() => {
                let unaltered =
                    source.existing.filter(|node| self.recorder.ledger().node(*node).saved.is_none());
                if unaltered.is_some() {
                    self.recorder.journal.record(Record::Seen(source.slot, None, None));
                    self.recorder.journal.record(Record::Seen(
                        target.slot,
                        unaltered,
                        Some(State { stat, details: None }),
                    ));
                }
                Ok(())
            }
            result => result,
        }
    }

    /// Moves a saved file or tree out of the trash.
    pub fn take_back(&mut self, saved: &Path, to: &Path) -> io::Result<()> {
        let stat = disk::lstat(saved)?.ok_or(io::ErrorKind::NotFound)?;
        // Its other links are somebody's files, so a write to it must be saved like any other.
        if stat.links > 1 && !stat.is_dir() && self.recorder.ledger().node_of(&stat).is_none() {
            self.recorder.look(Path::new("/"))?;
            self.recorder.add_node(stat);
        }
        self.claim(to, Touch::Graft)?;
        match self.move_inode(saved, to) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => self.copy(saved, to),
            result => result,
        }
    }

    /// Copies a file or a tree, with metadata and hard links, symlinks as symlinks.
    pub fn copy(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.copy_until(from, to, &NEVER)
    }

    /// As [`Self::copy`], but fails as soon as `cancel` is set. The part that was made is in the journal.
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
                self.create(&to, &stat, None)?;
                pending.extend(names.into_iter().map(|name| (from.join(&name), to.join(&name))));
                folders.push((to, patch));
            } else if let Some(first) = first_links.get(&stat.inode()) {
                self.link(first, &to)?;
            } else {
                let target =
                    stat.is_symlink().then(|| disk::reach(&from, |from| fs::read_link(from))).transpose()?;
                self.create_until(&to, &stat, Some(target.as_deref().unwrap_or(&from)), cancel)?;
                patch.apply(&to)?;
                first_links.extend((stat.links > 1).then_some((stat.inode(), to)));
            }
        }
        folders.iter().rev().try_for_each(|(folder, patch)| patch.apply(folder))
    }

    pub fn mkdir(&mut self, path: &Path) -> io::Result<()> {
        self.claim(path, Touch::Fill)?;
        self.act(path, Unlock::Way, |path| fs::create_dir(path))
    }

    /// Makes something of the type and size of `like`, private until its metadata is set. `source` is a
    /// file's content or a symlink's target.
    pub fn create(&mut self, path: &Path, like: &Stat, source: Option<&Path>) -> io::Result<()> {
        self.create_until(path, like, source, &NEVER)
    }

    fn create_until(
        &mut self,
        path: &Path,
        like: &Stat,
        source: Option<&Path>,
        cancel: &AtomicBool,
    ) -> io::Result<()> {
        self.claim(path, Touch::Fill)?;
        self.act(path, Unlock::Way, |path| match source {
            _ if like.is_dir() => fs::DirBuilder::new().mode(0o700).create(path),
            Some(target) if like.is_symlink() => std::os::unix::fs::symlink(target, path),
            Some(source) if like.is_file() => {
                content::copy(&content::open(source)?, &content::create_private(path)?, like.size, cancel)
            }
            _ => crate::platform::files::make_special(path, like).map(drop),
        })
    }

    pub fn link(&mut self, existing: &Path, to: &Path) -> io::Result<()> {
        let (source, _) = self.present(existing)?;
        self.recorder.touch(&source, Touch::Alter);
        self.claim(to, Touch::Fill)?;
        self.act_on(&[existing, to], Unlock::Way, || disk::hard_link(existing, to))
    }

    /// Gives a file the first `length` bytes of `source`, or of itself. It stays the same inode, so that
    /// its other links and open descriptors see the change.
    pub fn rewrite(&mut self, path: &Path, source: Option<&Path>, length: u64) -> io::Result<()> {
        let (spot, _) = self.present(path)?;
        let source: Option<File> = source.map(content::open).transpose()?;
        // A big file that has only grown is cut, however its old content was saved.
        let has_only_grown = |source: &File| {
            length >= Threshold::Large.bytes()
                && content::open(path).is_ok_and(|file| content::start_alike(source, &file, length))
        };
        let Some(source) = source.filter(|source| !has_only_grown(source)) else {
            self.recorder.save_tail(&spot, length)?;
            return self.open_to_write(path)?.set_len(length);
        };
        self.recorder.save_content(&spot, false)?;
        let file = self.open_to_write(path)?;
        // ext4 writes a file out at once if it was emptied and filled again, so a small one is not emptied.
        if length <= Threshold::CopyOnAppend.bytes() {
            let mut bytes = vec![0; length as usize];
            source.read_exact_at(&mut bytes, 0)?;
            file.write_all_at(&bytes, 0)?;
            return if file.metadata()?.len() > length { file.set_len(length) } else { Ok(()) };
        }
        file.set_len(0)?;
        content::copy(&source, &file, length, &NEVER)
    }

    /// Keeps the first `start` bytes of a file, and puts those of `tail` after them.
    pub fn extend(&mut self, path: &Path, tail: &Path, start: u64) -> io::Result<()> {
        let (spot, _) = self.present(path)?;
        let mut tail = content::open(tail)?;
        self.recorder.save_tail(&spot, start)?;
        let mut file = self.open_to_write(path)?;
        file.set_len(start)?;
        file.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut tail, &mut file).map(drop)
    }

    /// Gives a file these bytes, as [`Self::rewrite`] does, or makes one that holds them.
    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if disk::lstat(path)?.is_none() {
            self.claim(path, Touch::Fill)?;
            return self.act(path, Unlock::Way, |path| File::create_new(path))?.write_all(bytes);
        }
        let (spot, _) = self.present(path)?;
        self.recorder.save_content(&spot, false)?;
        let mut file = self.open_to_write(path)?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)
    }

    fn open_to_write(&mut self, path: &Path) -> io::Result<File> {
        let open = |path: &Path| {
            OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
        };
        self.act(path, Unlock::Target, open)
    }

    pub fn set_meta(&mut self, path: &Path, patch: &Patch) -> io::Result<()> {
        let (spot, _) = self.present(path)?;
        self.recorder.save_meta(&spot);
        self.recorder.flush()?;
        patch.apply(path)
    }

    /// Notes which step of a plan comes next. It reaches the journal before that step changes anything.
    pub fn mark_step(&mut self, step: usize) {
        self.recorder.journal.record(Record::Step(step));
    }

    /// The step that an interrupted run had reached.
    pub fn last_step(&self) -> Option<usize> {
        self.recorder.ledger().step
    }

    /// Whether this operation put what is at `path` there.
    pub fn made(&mut self, path: &Path) -> bool {
        self.recorder.look(path).is_ok_and(|spot| spot.found.is_some() && !spot.holds_old())
    }

    /// Keeps only a hash of what it writes, and no content to merge with.
    pub fn keep_no_content(&mut self) {
        self.recorder.store.keeps_content = false;
    }

    /// Seals the operation.
    pub fn finish(mut self, exit_code: u8) -> Result<Summary> {
        let id = self.id().to_owned();
        let ended = self.recorder.end(Time::now(), Some(Ending::Exited(exit_code)));
        let closed = ended.and_then(|()| self.recorder.close());
        closed.context(|| format!("cannot finish the journal of {id}"))
    }

    fn present<'a>(&mut self, path: &'a Path) -> io::Result<(Spot<'a>, Stat)> {
        let stat = disk::lstat(path)?.ok_or_else(|| io::Error::from_raw_os_error(libc::ENOENT))?;
        let spot = self.spot(path, Some(stat))?;
        if stat.is_dir() {
            self.folders.clear();
        }
        Ok((spot, stat))
    }

    fn spot<'a>(&mut self, path: &'a Path, found: Option<Stat>) -> io::Result<Spot<'a>> {
        let parent = path.parent().unwrap_or(path);
        let mut folder = self.folders.get(parent.as_os_str()).copied();
        if folder.is_none() {
            folder = disk::lstat(parent)?.filter(Stat::is_dir);
            self.folders.extend(folder.map(|stat| (parent.into(), stat)));
        }
        Ok(self.recorder.spot_in(folder.as_ref(), path, found)?)
    }

    fn claim<'a>(&mut self, path: &'a Path, touch: Touch) -> io::Result<Spot<'a>> {
        if disk::lstat(path)?.is_some() && !disk::spelling::was_only_cached(path) {
            return Err(io::Error::from_raw_os_error(libc::EEXIST));
        }
        let spot = self.spot(path, None)?;
        self.recorder.touch(&spot, touch);
        Ok(spot)
    }

    fn move_inode(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.act_on(&[from, to], Unlock::Target, || disk::rename_new(from, to))
    }

    fn act<T>(&mut self, path: &Path, unlock: Unlock, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        self.act_on(&[path], unlock, || disk::reach(path, &act))
    }

    fn act_on<T>(
        &mut self,
        paths: &[&Path],
        unlock: Unlock,
        act: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        self.recorder.flush()?;
        disk::insisting(if self.insists { paths } else { &[] }, unlock, act)
    }
}
