//! Opening, making, cloning, renaming and syncing files.

use std::ffi::{CString, OsStr};
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
/// Reads and writes at an offset: `read_at`, `read_exact_at` and `write_all_at`. They may move the file's
/// cursor on some systems, so do not mix them with `Read` and `Write` on one handle.
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};
use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::{metadata, os};
pub use crate::platform::errors::is_not_downloaded;
use crate::platform::errors::not_downloaded;
use crate::platform::posix::check;
pub use crate::platform::posix::private_options;
use crate::platform::{Access, DiskSpace, LookupFailure, SpecialFile, Stat};

/// Returns a builder for folders that only their owner can enter.
pub fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

/// Denies other users all access to a folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    metadata::set_mode(folder, 0o700)
}

pub fn is_private(folder: &Path) -> io::Result<bool> {
    Ok(Stat::from(folder.metadata()?).mode & 0o077 == 0)
}

/// Opens `path`, and fails if it is a symlink. This never waits for the other end of a FIFO. If the file's content is
/// only in the cloud, it fails with an error that [`is_not_downloaded`] recognises.
pub fn open_no_follow(path: &Path, options: &OpenOptions) -> io::Result<File> {
    refuse_dataless(path)?;
    options.clone().custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Opens a file to read, following symlinks, and never waits for the other end of a FIFO.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Opens a folder for [`metadata::stat_in`]. It fails on a symlink.
pub fn open_folder(path: &Path) -> io::Result<metadata::OpenFolder> {
    let flags = os::files::FOLDER_ACCESS | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Fails if `path` is dataless, which means that its content is only in the cloud and reading would download it.
/// [`is_not_downloaded`] recognises the error. On Linux this makes no system call.
pub fn refuse_dataless(path: &Path) -> io::Result<()> {
    refuse_dataless_at(CWD, path.as_os_str())
}

pub(super) fn refuse_dataless_at(folder: BorrowedFd<'_>, name: &OsStr) -> io::Result<()> {
    if os::files::is_dataless_at(folder, name) { Err(not_downloaded()) } else { Ok(()) }
}

/// Returns whether a system call failed because of a file's mode, which its owner can change (`EACCES`), and not for
/// lack of a privilege (`EPERM`).
pub fn is_denied_by_mode(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EACCES)
}

/// Returns whether a call failed because another program has the file open. That happens only on Windows.
pub fn is_in_use(_error: &io::Error) -> bool {
    false
}

/// Returns the error for cancelled work. It avoids the kind `Interrupted`, since callers retry after such an error.
pub fn cancelled() -> io::Error {
    io::Error::from_raw_os_error(libc::ECANCELED)
}

/// Returns the error that the system itself would give for a path that cannot be looked up.
pub fn lookup_error(failure: LookupFailure) -> io::Error {
    io::Error::from(match failure {
        LookupFailure::NotFound => Errno::NOENT,
        LookupFailure::NotAFolder => Errno::NOTDIR,
        LookupFailure::TooManyLinks => Errno::LOOP,
        LookupFailure::TooLong => Errno::NAMETOOLONG,
    })
}

/// Succeeds if the file's mode and its mount allow `access`. A refusal has the kind `PermissionDenied` or
/// `ReadOnlyFilesystem`.
pub fn check_access(path: &Path, access: Access) -> io::Result<()> {
    let wanted = match access {
        Access::Read => rustix::fs::Access::READ_OK,
        Access::Write => rustix::fs::Access::WRITE_OK,
        Access::Execute => rustix::fs::Access::EXEC_OK,
    };
    Ok(rustix::fs::access(path, wanted)?)
}

/// Calls `act` with a path to the same file that is within the system's limit on path length. macOS cannot shorten a
/// path, so there `act` gets `path` itself.
pub fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    os::files::with_short_path(path, act)
}

/// Creates a symlink at `link` that points to `target`. On Windows, which has several kinds of link, the third argument
/// says which kind to create.
pub fn make_link(target: &Path, link: &Path, _like: &Stat) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Makes the file or folder `target` readable at the path `alias` too. Unix uses a symlink, and Windows uses a kind of
/// link that needs no privilege.
pub fn make_alias(target: &Path, alias: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, alias)
}

/// Makes a FIFO, a socket or a device of the same type as `like`. Only root can make a device.
pub fn make_special(path: &Path, like: &Stat) -> io::Result<SpecialFile> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    let mode = (like.file_type() | 0o600) as libc::mode_t;
    // SAFETY: the path is a C string that outlives the call.
    match check(unsafe { libc::mknod(name.as_ptr(), mode, like.size as libc::dev_t) }) {
        Ok(_) => Ok(SpecialFile::Made),
        // On macOS, `mknod` cannot create a socket. `bind` can, if the path has at most 103 bytes.
        Err(error) if like.is_socket() && metadata::is_not_permitted(&error) => {
            match UnixDatagram::bind(path) {
                Ok(_) => Ok(SpecialFile::Made),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(Errno::EXIST.into()),
                Err(_) if is_denied_by_mode(&error) => Err(error),
                Err(_) => Ok(SpecialFile::SkippedSocket),
            }
        }
        Err(error) => Err(error),
    }
}

/// Deletes anything but a folder, even if it is read-only. A symlink is deleted, and its target is left alone.
pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Renames the finished temporary file `draft` over `path`, even while another guard process has `path` open.
pub fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    fs::rename(draft, path)
}

/// Renames `from`, and fails with `AlreadyExists` if something is at `to`.
pub fn rename_no_replace(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Network filesystems do not support `RENAME_NOREPLACE`.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match fs::symlink_metadata(to) {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => fs::rename(from, to),
            Err(error) => Err(error),
        },
        result => Ok(result?),
    }
}

/// Creates `target` as a copy-on-write clone of `source` that only its owner can read. If the filesystem cannot clone,
/// this fails and leaves nothing at `target`.
pub fn clone_file(source: &File, target: &Path) -> io::Result<()> {
    os::files::clone_file(source, target)
}

/// Makes the open, empty file `target` a copy-on-write clone of `source`. Only Linux can do this, while [`clone_file`]
/// works on macOS too.
pub fn clone_into(source: &File, target: &File) -> io::Result<()> {
    os::files::clone_into(source, target)
}

/// Returns whether overwriting `file` in place would break it, so that a new file must be renamed over it. That holds
/// for programs and libraries on macOS. `file` must be open for reading.
pub fn must_be_replaced(file: &File) -> bool {
    os::files::must_be_replaced(file)
}

/// Finds the holes of a sparse file, so that a reader can skip them. It reports none if the file is not sparse, or if
/// the system's answers cannot be trusted.
pub struct Holes<'a>(Option<&'a File>);

impl<'a> Holes<'a> {
    pub fn of(file: &'a File) -> Self {
        Self(os::files::reports_holes(file).then_some(file))
    }

    /// Returns the first offset from `offset` on that may hold data, or `None` if only zeros follow. This may move the
    /// file's cursor.
    pub fn next_data(&self, offset: u64) -> Option<u64> {
        self.0.map_or(Some(offset), |file| os::files::next_data(file, offset))
    }
}

/// Returns once the file's content and metadata would survive a power cut. Use it in place of `sync_all`.
pub fn sync(file: &File) -> io::Result<()> {
    os::files::sync(file)
}

/// Returns once the file's content would survive a power cut, though its times may not. Use it in place of
/// `File::sync_data`.
pub fn sync_data(file: &File) -> io::Result<()> {
    os::files::sync_data(file)
}

/// Returns once the names that were made or removed in `folder` would survive a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    sync(&File::open(folder)?)
}

/// Returns once everything written to the filesystem of `folder` would survive a power cut. One such call is quicker
/// than syncing many small files.
pub fn sync_filesystem(folder: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(folder)?)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    sync_folder(folder)
}

/// Returns the size and the free space of the filesystem that holds `path`.
pub fn space(path: &Path) -> io::Result<DiskSpace> {
    os::files::space(path)
}

/// Maps one of the store's files into memory, and loads all its pages. The file must be one that guard only ever
/// replaces whole, and never writes in place.
pub fn map_own_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: guard never writes to such a file, and its folder is closed to other users. The map is a
    // private one, since some FUSE and 9p mounts refuse any other.
    unsafe { MmapOptions::new().populate().map_copy_read_only(file) }
}

/// Takes a write lease on `file`, and returns whether that succeeded. Success proves that nobody else has the file
/// open. The lease lasts until `file` is closed.
pub fn take_lease(file: &File) -> bool {
    os::files::take_lease(file)
}

/// Returns whether some process is known to have `file` open for writing. `file` itself must be open only for reading.
/// Close it soon afterwards, since the check may leave a lease on it that holds up writers.
pub fn is_open_for_writing(file: &File) -> bool {
    os::files::is_open_for_writing(file)
}

/// Maps one of the store's files into memory, and loads each page only when it is read. The file must be one that guard
/// only ever replaces whole, and never writes in place.
pub fn map_for_lookups(file: &File) -> io::Result<Mmap> {
    // SAFETY: guard never writes to the file, and its folder is closed to other users.
    unsafe { MmapOptions::new().map_copy_read_only(file) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stat(path: &Path) -> Stat {
        fs::symlink_metadata(path).unwrap().into()
    }

    #[test]
    fn opening_follows_no_link_and_waits_for_no_writer() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, fifo] = ["file", "link", "fifo"].map(|name| folder.path().join(name));
        private_options().write(true).create_new(true).open(&file).unwrap();
        make_link(&file, &link, &stat(&file)).unwrap();
        let like_a_fifo = Stat { mode: 0o010_600, size: 0, ..stat(&file) };
        assert_eq!(make_special(&fifo, &like_a_fifo).unwrap(), SpecialFile::Made);
        let opens = |path| open_no_follow(path, OpenOptions::new().read(true)).is_ok();
        assert_eq!([&file, &link, &fifo].map(|path| opens(path)), [true, false, true]);
        assert!(open_without_blocking(&link).is_ok());
        assert_eq!(stat(&file).permissions(), 0o600);
    }

    #[test]
    fn a_rename_replaces_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let [one, two, three] = ["one", "two", "three"].map(|name| folder.path().join(name));
        fs::write(&one, "1").unwrap();
        fs::write(&two, "2").unwrap();
        assert_eq!(rename_no_replace(&one, &two).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        rename_no_replace(&one, &three).unwrap();
        assert_eq!([two, three].map(|path| fs::read_to_string(path).unwrap()), ["2", "1"]);
    }

    #[test]
    fn no_data_is_taken_for_a_hole() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&[1; 200_000], 0).unwrap();
        file.write_all_at(b"end", 9 << 20).unwrap();
        let holes = Holes::of(&file);
        assert_eq!([0, 70_000, 9 << 20].map(|at| holes.next_data(at)), [0, 70_000, 9 << 20].map(Some));
        assert!(holes.next_data(1 << 20).is_some_and(|data| data <= 9 << 20));
    }
}
