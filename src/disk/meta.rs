//! Reading and setting mode, owner, mtime and extended attributes.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Stat, Time, Unlock, lstat, with_owner_access, with_short_path};
use crate::platform::metadata;
use crate::text::bytes_json::Bytes;

/// A file's extended attributes as names and values, sorted by name.
pub type Xattrs = Vec<(Bytes, Bytes)>;

/// The parts of a file's metadata to set. A field that is `None` is left as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub mode: Option<u32>,
    pub owner: Option<(u32, u32)>,
    pub mtime: Option<Time>,
    pub xattrs: Option<Xattrs>,
}

impl Patch {
    /// Returns a patch that sets the mode, owner and mtime in `stat`, and `xattrs` if they are given.
    pub fn all_of(stat: &Stat, xattrs: Option<&Xattrs>) -> Self {
        let owner = Some((stat.uid, stat.gid));
        Self { mode: Some(stat.permissions()), owner, mtime: Some(stat.mtime), xattrs: xattrs.cloned() }
    }

    /// Returns whether the patch sets nothing, or only the mtime.
    pub fn is_at_most_mtime(&self) -> bool {
        self.mode.is_none() && self.owner.is_none() && self.xattrs.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.is_at_most_mtime() && self.mtime.is_none()
    }

    /// Returns what `stat` would be once this patch is applied.
    pub fn applied_to(&self, stat: Stat) -> Stat {
        let (uid, gid) = self.owner.unwrap_or((stat.uid, stat.gid));
        let mode = stat.file_type() | self.mode.unwrap_or(stat.permissions());
        Stat { mode, uid, gid, mtime: self.mtime.unwrap_or(stat.mtime), ..stat }
    }

    /// Returns the patch without the values that the file at `path` has already. `stat` is that file's metadata.
    pub fn without_unchanged(self, path: &Path, stat: &Stat) -> Self {
        Self {
            mode: self.mode.filter(|mode| *mode != stat.permissions()),
            owner: self.owner.filter(|owner| *owner != (stat.uid, stat.gid)),
            mtime: self.mtime.filter(|mtime| *mtime != stat.mtime),
            xattrs: self.xattrs.filter(|wanted| *wanted != xattrs(path)),
        }
    }

    /// Applies the patch. A part that is not permitted or not supported is skipped, since an ordinary user cannot
    /// give a file away or set the time of somebody else's folder.
    pub fn apply(&self, path: &Path) -> io::Result<()> {
        let stat = lstat(path)?.ok_or(io::ErrorKind::NotFound)?;
        let set = |unlock, act: &dyn Fn(&Path) -> io::Result<()>| {
            where_permitted(with_owner_access(&[path], unlock, || with_short_path(path, act)))
        };
        // The owner comes first, since changing it clears setuid bits and capabilities.
        let new_owner = self.owner.filter(|owner| *owner != (stat.uid, stat.gid));
        let mut may_have_new_mode = new_owner.is_some();
        if let Some((uid, gid)) = new_owner {
            set(Unlock::Ancestors, &|path| metadata::set_owner(path, uid, gid))?;
        }
        if let Some(wanted) = &self.xattrs {
            let present = xattrs(path);
            // Changing the attributes may change the mode, because an ACL is stored among them.
            may_have_new_mode |= present != *wanted;
            for (name, _) in present.iter().filter(|(name, _)| wanted.iter().all(|(other, _)| other != name))
            {
                set(Unlock::Target, &|path| metadata::remove_xattr(path, &name.0))?;
            }
            for (name, value) in wanted.iter().filter(|pair| !present.contains(pair)) {
                set(Unlock::Target, &|path| metadata::set_xattr(path, &name.0, &value.0))?;
            }
        }
        if let Some(mode) = self.mode
            && !stat.is_symlink()
            && (may_have_new_mode || mode != stat.permissions())
        {
            set(Unlock::Ancestors, &|path| metadata::set_mode(path, mode))?;
        }
        self.mtime.map_or(Ok(()), |mtime| set(Unlock::Ancestors, &|path| set_mtime(path, mtime)))
    }
}

/// Turns an error that means "not permitted" or "not supported" into success.
fn where_permitted(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if metadata::is_not_permitted(&error) { Ok(()) } else { Err(error) })
}

pub fn set_mtime(path: &Path, mtime: Time) -> io::Result<()> {
    with_short_path(path, |path| metadata::set_mtime(path, mtime))
}

/// Returns the extended attributes that can be read. The list is empty on a filesystem that has none.
pub fn xattrs(path: &Path) -> Xattrs {
    let names = with_owner_access(&[path], Unlock::Target, || with_short_path(path, metadata::xattr_names));
    let pairs = names.unwrap_or_default().into_iter().filter_map(|name| {
        let value = with_owner_access(&[path], Unlock::Target, || {
            with_short_path(path, |path| metadata::xattr(path, &name))
        });
        Some((Bytes(name), Bytes(value.ok()?)))
    });
    let mut pairs: Xattrs = pairs.collect();
    pairs.sort();
    pairs
}
