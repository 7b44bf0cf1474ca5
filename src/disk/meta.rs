//! Reading and setting mode, owner, mtime and extended attributes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags};
use serde::{Deserialize, Serialize};

use super::{Stat, Time, Unlock, insisting, lstat, reach};
use crate::text::bytes_json::Bytes;

/// Names and values, sorted by name.
pub type Xattrs = Vec<(Bytes, Bytes)>;

/// The parts of a file's metadata to set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub mode: Option<u32>,
    pub owner: Option<(u32, u32)>,
    pub mtime: Option<Time>,
    pub xattrs: Option<Xattrs>,
}

impl Patch {
    pub fn all_of(stat: &Stat, xattrs: Option<&Xattrs>) -> Self {
        let owner = Some((stat.uid, stat.gid));
        Self { mode: Some(stat.permissions()), owner, mtime: Some(stat.mtime), xattrs: xattrs.cloned() }
    }

    pub fn is_at_most_mtime(&self) -> bool {
        self.mode.is_none() && self.owner.is_none() && self.xattrs.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.is_at_most_mtime() && self.mtime.is_none()
    }

    /// What is not permitted or not supported is left as it is: nobody can give away a file, or date
    /// somebody else's folder.
    pub fn apply(&self, path: &Path) -> io::Result<()> {
        let stat = lstat(path)?.ok_or(io::ErrorKind::NotFound)?;
        let set = |unlock, act: &dyn Fn(&Path) -> io::Result<()>| {
            where_permitted(insisting(&[path], unlock, || reach(path, act)))
        };
        // The owner comes first, since changing it clears setuid bits and capabilities.
        let new_owner = self.owner.filter(|owner| *owner != (stat.uid, stat.gid));
        let mut may_have_new_mode = new_owner.is_some();
        if let Some((uid, gid)) = new_owner {
            let chown = |path: &Path, uid| std::os::unix::fs::lchown(path, uid, Some(gid));
            set(Unlock::Way, &|path| chown(path, Some(uid)).or_else(|_| chown(path, None)))?;
        }
        if let Some(wanted) = &self.xattrs {
            let present = xattrs(path);
            // An ACL sets the mode too.
            may_have_new_mode |= present != *wanted;
            for (name, _) in present.iter().filter(|(name, _)| wanted.iter().all(|(other, _)| other != name))
            {
                set(Unlock::Target, &|path| Ok(rustix::fs::lremovexattr(path, &name.0)?))?;
            }
            for (name, value) in wanted.iter().filter(|pair| !present.contains(pair)) {
                let flags = XattrFlags::empty();
                set(Unlock::Target, &|path| {
                    Ok(rustix::fs::lsetxattr(path, &name.0, value.0.as_bytes(), flags)?)
                })?;
            }
        }
        if let Some(mode) = self.mode
            && !stat.is_symlink()
            && (may_have_new_mode || mode != stat.permissions())
        {
            set(Unlock::Way, &|path| fs::set_permissions(path, fs::Permissions::from_mode(mode)))?;
        }
        self.mtime.map_or(Ok(()), |mtime| set(Unlock::Way, &|path| set_mtime(path, mtime)))
    }
}

fn where_permitted(result: io::Result<()>) -> io::Result<()> {
    match result.as_ref().err().and_then(io::Error::raw_os_error) {
        Some(libc::EPERM | libc::EACCES | libc::ENOTSUP | libc::EINVAL) => Ok(()),
        _ => result,
    }
}

pub fn set_mtime(path: &Path, mtime: Time) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification: Timespec { tv_sec: mtime.0, tv_nsec: mtime.1.into() },
    };
    reach(path, |path| Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?))
}

/// Those that can be read; none on a filesystem without them.
pub fn xattrs(path: &Path) -> Xattrs {
    let fetch = |call: &dyn Fn(&Path, &mut [u8]) -> rustix::io::Result<usize>| {
        let sized = |path: &Path| {
            let mut buffer = vec![0; 256];
            let length = loop {
                match call(path, &mut buffer) {
                    Err(rustix::io::Errno::RANGE) if buffer.len() < 1 << 26 => {
                        buffer.resize(buffer.len() * 16, 0)
                    }
                    length => break length?,
                }
            };
            buffer.truncate(length);
            Ok(buffer)
        };
        insisting(&[path], Unlock::Target, || reach(path, sized)).ok()
    };
    let names = fetch(&|path, buffer| rustix::fs::llistxattr(path, buffer)).unwrap_or_default();
    let pairs = names.split(|byte| *byte == 0).filter(|name| !name.is_empty()).filter_map(|name| {
        let value = fetch(&|path, buffer| rustix::fs::lgetxattr(path, name, buffer))?;
        Some((Bytes(OsStr::from_bytes(name).into()), Bytes(OsString::from_vec(value))))
    });
    let mut pairs: Xattrs = pairs.collect();
    pairs.sort();
    pairs
}
