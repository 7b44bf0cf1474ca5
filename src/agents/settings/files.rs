//! Reads and replaces the few files that `guard init` touches.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::disk::content::persist;
use crate::disk::places;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::{Stat, files, metadata};
use crate::text::escape::escape;

/// What is at a path, or what should be there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Absent,
    Text(String),
    Link(PathBuf),
}

impl Content {
    /// Reads `path` itself, without following a symlink.
    pub fn read(path: &Path) -> Result<Self> {
        let content = path.symlink_metadata().and_then(|info| match info.file_type() {
            kind if kind.is_symlink() => fs::read_link(path).map(Self::Link),
            kind if kind.is_file() => fs::read_to_string(path).map(Self::Text),
            _ => Err(io::Error::other("it is not a regular file")),
        });
        match content {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::Absent),
            content => content.context(|| format!("cannot read {}", escape(path))),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// Returns the path that the symlinks at `path` lead to. Writing there leaves the symlinks intact, which a dotfile
/// manager relies on.
pub fn follow(path: &Path) -> Result<PathBuf> {
    let message = || format!("cannot read {}: its symbolic links form a loop", escape(path));
    places::follow(path).ok_or_else(|| Error::of(ErrorKind::Config, message()))
}

/// A planned change to one file.
#[derive(Debug)]
pub struct Edit {
    pub path: PathBuf,
    pub before: Content,
    pub after: Content,
}

impl Edit {
    /// Fails if the file has changed since the edit was planned, or is read-only.
    pub fn check(&self) -> Result<()> {
        let name = escape(&self.path);
        if Content::read(&self.path)? != self.before {
            return Err(Error::of(ErrorKind::Conflict, format!("{name} was changed after guard read it"))
                .with_hint("run the command again"));
        }
        if self.path.symlink_metadata().is_ok_and(|info| info.permissions().readonly()) {
            return Err(Error::of(ErrorKind::Config, format!("{name} is read-only"))
                .with_hint("make it writable, or copy the change above to wherever the file comes from"));
        }
        Ok(())
    }

    /// Replaces the file by one rename, so that a running agent never reads half a file.
    pub fn apply(&self) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let write = || match &self.after {
            Content::Absent => fs::remove_file(&self.path),
            Content::Text(text) => fs::create_dir_all(folder).and_then(|()| self.write_text(folder, text)),
            Content::Link(_) => Err(io::Error::other("guard writes no symbolic links")),
        };
        write().context(|| format!("cannot write {}", escape(&self.path)))
    }

    /// Writes `text` to a temp file in `folder`, and renames that over the file. An existing file keeps its owner and
    /// mode, and a new script is made executable.
    fn write_text(&self, folder: &Path, text: &str) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        let file = draft.as_file();
        match self.path.symlink_metadata() {
            Ok(old) if old.is_file() => {
                // Only root can change a file's owner. For any other user this may fail, and the new file stays theirs.
                let Stat { uid, gid, .. } = Stat::from(&old);
                metadata::set_owner(draft.path(), uid, gid).or_log("keep the owner of a settings file");
                file.set_permissions(old.permissions())?;
            }
            _ if text.starts_with("#!") => metadata::set_file_mode(file, 0o700)?,
            _ => {}
        }
        files::sync(file)?;
        persist(draft, &self.path)
    }
}
