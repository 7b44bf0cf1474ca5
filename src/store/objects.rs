//! Content, kept once by its hash. A saved copy is a hard link to its object, so it stays whole whatever
//! happens here. Clean-up sweeps the objects that have no such link, and that nothing names.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::record::{Content, NodeId, TrashId};
use super::{Store, Threshold, private_folder};
use crate::disk::{self, Stat, Time, content};
use crate::error::OrLog;

/// A write through a mapping moves a file's ctime only once for each write-back, about twice a minute.
const WRITE_BACK_SECONDS: i64 = 60;

impl Store {
    pub(super) fn objects(&self) -> PathBuf {
        self.root.join("objects")
    }

    /// Symlinks from big files that were opened for writing to their last copy, named by inode and ctime.
    pub(super) fn standby(&self) -> PathBuf {
        self.root.join("standby")
    }

    /// What has this hash, if it is kept and sound.
    pub fn content(&self, hash: &str) -> Option<File> {
        if !is_hash(hash) {
            return None;
        }
        let mut object = content::open(&self.objects().join(hash)).ok()?;
        let is_sound = content::hash(&object, object.metadata().ok()?.len(), None).ok()? == hash;
        object.rewind().ok()?;
        is_sound.then_some(object)
    }

    pub(super) fn add_object(&self, hash: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.objects().join(hash);
        let mut object = match content::create_private(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                if fs::read(&path)? == bytes {
                    return Ok(());
                }
                fs::remove_file(&path).and_then(|()| content::create_private(&path))?
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.exists() => {
                private_folder(&self.objects()).and_then(|()| content::create_private(&path))?
            }
            object => object?,
        };
        // One that is cut short fails its hash, and the next sweep takes it.
        object.write_all(bytes)
    }
}

pub fn is_hash(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether no write since `then` can have left the file's ctime as it is.
pub fn ctime_tells_all(file: &File, stat: &Stat, then: Time) -> bool {
    stat.ctime < then.plus_seconds(-WRITE_BACK_SECONDS).nanos() && disk::dates_mapped_writes(file)
}

/// A copy that is ready to be made, on any thread.
pub struct CopyJob {
    pub node: NodeId,
    pub length: u64,
    pub(super) source: File,
    pub(super) trash: TrashId,
    pub(super) target: PathBuf,
    /// On the target's filesystem.
    pub(super) objects: PathBuf,
    pub(super) standby: PathBuf,
    pub(super) sync: bool,
}

impl CopyJob {
    pub fn run(&self) -> io::Result<Content> {
        let hash = self.link_or_copy().inspect_err(|_| {
            super::trash::destroy(&self.target).or_log("remove half a copy");
        })?;
        if self.sync {
            File::open(&self.target)?.sync_all()?;
            super::sync_folder_of(&self.target)?;
        }
        Ok(Content::Copy { trash: self.trash, hash })
    }

    fn link_or_copy(&self) -> io::Result<Option<String>> {
        if self.length < Threshold::Large.bytes() {
            let hash = content::hash(&self.source, self.length, None)?;
            return if self.link_to(&hash, &self.source, &self.target) {
                Ok(Some(hash))
            } else {
                self.copy()
            };
        }
        let (stat, now) = (Stat::from(self.source.metadata()?), Time::now());
        let note = self.standby.join(format!("{}-{}-{}-{}", stat.dev, stat.ino, stat.ctime, self.length));
        let hash = match self.reuse(&note, &stat) {
            Some(hash) => Some(hash),
            None => self.copy()?,
        };
        if let Some(hash) = &hash {
            self.leave_note(&note, hash, now).or_log("note a copy for reuse");
        }
        Ok(hash)
    }

    /// A database is opened for writing by every query, and must not be copied for each.
    fn reuse(&self, note: &Path, stat: &Stat) -> Option<String> {
        let hash = fs::read_link(note).ok()?.file_name()?.to_str()?.to_owned();
        let checked = disk::lstat(note).ok()??.mtime;
        let object = self.objects.join(&hash);
        let is_linked = if ctime_tells_all(&self.source, stat, checked) {
            object.metadata().is_ok_and(|info| info.len() == self.length)
                && fs::hard_link(&object, &self.target).is_ok()
        } else {
            self.link_to(&hash, &self.source, &self.target)
        };
        log::debug!(
            "an earlier copy of inode {} {}",
            stat.ino,
            if is_linked { "serves" } else { "is stale" }
        );
        is_linked.then_some(hash)
    }

    fn leave_note(&self, note: &Path, hash: &str, checked: Time) -> io::Result<()> {
        private_folder(&self.standby)?;
        super::trash::destroy(note)?;
        std::os::unix::fs::symlink(self.objects.join(hash), note)?;
        disk::meta::set_mtime(note, checked)
    }

    /// A reflink is not read, and so has no hash.
    fn copy(&self) -> io::Result<Option<String>> {
        // An interrupted try may have left one, which is also why no link could be made.
        super::trash::destroy(&self.target)?;
        // `clonefile` makes its target itself, so it cannot be a case of `reflink`.
        if cfg!(target_os = "macos") && crate::platform::files::clone_file(&self.source, &self.target).is_ok()
        {
            return File::options().write(true).open(&self.target)?.set_len(self.length).map(|()| None);
        }
        let copy = content::create_private(&self.target)?;
        if content::reflink(&self.source, &copy, self.length) {
            return Ok(None);
        }
        let hash = content::hash(&self.source, self.length, Some(&copy))?;
        self.share(&copy, &hash).or_log("share a copy, which only costs space");
        Ok(Some(hash))
    }

    /// Makes the copy the object of its hash, or a link to the one that there is.
    fn share(&self, copy: &File, hash: &str) -> io::Result<()> {
        let object = self.objects.join(hash);
        match fs::hard_link(&self.target, &object) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => private_folder(&self.objects)?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let link = self.target.with_extension("link");
                if self.link_to(hash, copy, &link) {
                    return fs::rename(&link, &self.target);
                }
                fs::remove_file(&object)?;
            }
            linked => return linked,
        }
        fs::hard_link(&self.target, &object)
    }

    fn link_to(&self, hash: &str, original: &File, link: &Path) -> bool {
        link_to_twin(&self.objects.join(hash), original, self.length, link)
    }
}

/// Links to the object if it is like `original`. The bytes are compared, so that one damaged object does not
/// spoil the copies after it.
pub(super) fn link_to_twin(object: &Path, original: &File, length: u64, link: &Path) -> bool {
    let is_sound = File::open(object).is_ok_and(|object| {
        object.metadata().is_ok_and(|info| info.len() == length)
            && content::start_alike(&object, original, length)
    });
    is_sound && fs::hard_link(object, link).is_ok()
}
