//! Reads and copies files from within init, the process that mounts and watches a dry run's overlays.
//!
//! Init's root folder is the tree of overlays, but its current folder is the disk's real root, mounted read-only. So an
//! absolute path names what the command sees, and a relative path names the file on the disk.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use crate::disk::meta::{self, Xattrs};

/// Where the tmpfs for the overlays' upper layers is mounted. Every system has this folder, and the dry run does not
/// need the contents that the mount hides.
pub const SCRATCH: &str = "/dev/pts";

/// The folder in which the overlays are assembled, and which then becomes the command's root.
pub const NEW_ROOT: &str = "/dev/pts/root";

/// Turns a path that the command sees, such as `/etc/hosts`, into the path by which init reaches the file on the disk,
/// such as `./etc/hosts`.
pub fn real(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(".").join(path.strip_prefix("/").unwrap_or(path))
}

/// Turns init's path to a file on the disk, such as `./etc/hosts`, back into the path that the command sees. This is
/// the inverse of [`real`].
pub fn unreal(path: &Path) -> PathBuf {
    Path::new("/").join(path.strip_prefix(".").unwrap_or(path))
}

pub fn stat(path: impl AsRef<Path>) -> Option<Metadata> {
    fs::symlink_metadata(path).ok()
}

pub fn names(folder: impl AsRef<Path>) -> io::Result<Vec<OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}

/// Returns whether the permissions of the file on the disk allow `access`. This ignores that the dry run mounts the
/// disk read-only.
pub fn allows(path: &Path, access: rustix::fs::Access) -> bool {
    matches!(rustix::fs::access(real(path), access), Ok(()) | Err(Errno::ROFS))
}

/// Returns whether the file's owner or group is not the user's, in a dry run without root. The user namespace of such a
/// run shows the user's ids as 0. overlayfs cannot copy a file with other ids to its upper layer.
pub fn is_foreign(info: &Metadata) -> bool {
    info.uid() != 0 || info.gid() != 0
}

/// Returns the mode for a copy that the user will own. Its owner bits grant the access that the user has to the
/// original on the disk.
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

/// What the copy of a regular file holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    /// The original's bytes, or zeros if the original cannot be opened.
    Content,
    /// Zeros of the original's length, which take no space.
    Zeros,
}

/// Creates a copy of `from` at `to`, with the original's times and extended attributes and the given `mode`. A folder
/// is created empty.
pub fn copy_entry(from: &Path, info: &Metadata, to: &Path, mode: u32, fill: Fill) -> io::Result<()> {
    match FileType::from_raw_mode(info.mode()) {
        FileType::Symlink => {
            std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
            return set_times(to, info);
        }
        FileType::Directory => fs::create_dir(to)?,
        FileType::RegularFile => {
            let mut copy = File::create_new(to)?;
            match File::open(from) {
                Ok(mut original) if fill == Fill::Content => drop(io::copy(&mut original, &mut copy)?),
                _ => copy.set_len(info.len())?,
            }
        }
        kind => rustix::fs::mknodat(CWD, to, kind, Mode::empty(), info.rdev())?,
    }
    for (name, value) in xattrs(from) {
        // A failure is ignored. Some kinds of attribute need privileges, and a dry run can do without them.
        let _ = rustix::fs::lsetxattr(to, &name.0, value.0.as_encoded_bytes(), XattrFlags::empty());
    }
    fs::set_permissions(to, Permissions::from_mode(mode))?;
    set_times(to, info)
}

/// Returns where `path` is while the command's root is being assembled, before `chroot`.
pub fn staged(path: impl AsRef<Path>) -> PathBuf {
    Path::new(NEW_ROOT).join(real(path))
}
