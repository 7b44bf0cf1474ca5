//! Reading and copying files as init sees them.
//!
//! Init's root is the overlaid world, but its current folder is the real root, mounted read-only. So an
//! absolute path names what the command sees, and a relative one the real thing.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use crate::disk::meta::{self, Xattrs};

/// The scratch space is mounted over a folder that every system has and the dry run does not need.
pub const SCRATCH: &str = "/dev/pts";

pub const NEW_ROOT: &str = "/dev/pts/root";

pub fn real(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(".").join(path.strip_prefix("/").unwrap_or(path))
}

/// Turns a path in the real tree back into the path that the command sees. This is the inverse of [`real`].
pub fn unreal(path: &Path) -> PathBuf {
    Path::new("/").join(path.strip_prefix(".").unwrap_or(path))
}

pub fn stat(path: impl AsRef<Path>) -> Option<Metadata> {
    fs::symlink_metadata(path).ok()
}

pub fn names(folder: impl AsRef<Path>) -> io::Result<Vec<OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}

/// Returns whether the real file's permissions allow `access`. It ignores that init's view of the real tree is
/// read-only.
pub fn allows(path: &Path, access: rustix::fs::Access) -> bool {
    matches!(rustix::fs::access(real(path), access), Ok(()) | Err(Errno::ROFS))
}

/// Returns whether the file's owner or group is not the caller's, in a dry run without root. The kernel will not
/// copy such a file up.
pub fn is_foreign(info: &Metadata) -> bool {
    info.uid() != 0 || info.gid() != 0
}

/// The mode that gives the caller, as owner of a copy, the rights they have on the real file.
pub fn mode_for_copy(path: &Path, info: &Metadata) -> u32 {
    use rustix::fs::Access;
    let mode = info.mode() & 0o7777;
    if info.uid() == 0 || info.is_symlink() {
        return mode;
    }
    let rights = [(Access::READ_OK, 0o400), (Access::WRITE_OK, 0o200), (Access::EXEC_OK, 0o100)];
    let granted = rights.into_iter().filter(|(access, _)| allows(path, *access));
    granted.fold(mode & !0o700, |mode, (_, bit)| mode | bit)
}

/// Returns the extended attributes, without those of the overlay and of SELinux.
pub fn xattrs(path: &Path) -> Xattrs {
    let ours: [&[u8]; 3] = [b"user.overlay.", b"trusted.overlay.", b"security.selinux"];
    let mut xattrs = meta::xattrs(path);
    xattrs.retain(|(name, _)| !ours.iter().any(|prefix| name.0.as_encoded_bytes().starts_with(prefix)));
    xattrs
}

pub fn set_times(path: &Path, like: &Metadata) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: like.atime(), tv_nsec: like.atime_nsec() as _ },
        last_modification: Timespec { tv_sec: like.mtime(), tv_nsec: like.mtime_nsec() as _ },
    };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Makes a stand-in for `from` at `to`, with `mode`. A folder is made empty, and a `hollow` file is made of zeros
/// that take no space.
pub fn imitate(from: &Path, info: &Metadata, to: &Path, mode: u32, hollow: bool) -> io::Result<()> {
    match FileType::from_raw_mode(info.mode()) {
        FileType::Symlink => {
            std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
            return set_times(to, info);
        }
        FileType::Directory => fs::create_dir(to)?,
        FileType::RegularFile => {
            let mut copy = File::create_new(to)?;
            match File::open(from) {
                Ok(mut original) if !hollow => drop(io::copy(&mut original, &mut copy)?),
                _ => copy.set_len(info.len())?,
            }
        }
        kind => rustix::fs::mknodat(CWD, to, kind, Mode::empty(), info.rdev())?,
    }
    for (name, value) in xattrs(from) {
        // A failure is ignored. Some kinds of attribute need privileges, and a stand-in can do without them.
        let _ = rustix::fs::lsetxattr(to, &name.0, value.0.as_encoded_bytes(), XattrFlags::empty());
    }
    fs::set_permissions(to, Permissions::from_mode(mode))?;
    set_times(to, info)
}

/// Where `path` is while the new root is being built.
pub fn staged(path: impl AsRef<Path>) -> PathBuf {
    Path::new(NEW_ROOT).join(real(path))
}
