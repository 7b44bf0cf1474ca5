//! Opening, making, renaming and syncing files.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::os::windows::fs::{FileExt as _, MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::Path;
use std::ptr::null_mut;

use memmap2::{Mmap, MmapMut};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_CANCELLED, ERROR_CANT_RESOLVE_FILENAME, ERROR_DIRECTORY, ERROR_FILE_NOT_FOUND,
    ERROR_FILENAME_EXCED_RANGE, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION, ERROR_USER_MAPPED_FILE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ADD_SUBDIRECTORY, FILE_ATTRIBUTE_OFFLINE, FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS,
    FILE_FLAG_BACKUP_SEMANTICS, FILE_READ_DATA, FILE_WRITE_DATA, GetDiskFreeSpaceExW, MoveFileExW,
};

use super::metadata::{self, JUNCTION, LINK_TO_FOLDER, OpenFolder};
use super::paths::{literal, native};
pub use super::security::{is_private, make_private};
use super::{check, error_of, is_one_of, wide};
use crate::error::OrLog;
pub use crate::platform::errors::is_not_downloaded;
use crate::platform::errors::not_downloaded;
use crate::platform::{Access, DiskSpace, LookupFailure, SpecialFile, Stat, retry_transient};

/// Reads and writes at an offset. Unlike on Unix, these methods move the file's cursor.
pub trait FileExt {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.seek_read(buffer, offset)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            match self.seek_read(&mut buffer[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => done += length,
            }
        }
        Ok(())
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match self.seek_write(&bytes[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                length => done += length,
            }
        }
        Ok(())
    }
}

/// Returns the default options. A new file inherits its folder's access control list, so it is private if
/// [`make_private`] was called on the folder.
pub fn private_options() -> OpenOptions {
    OpenOptions::new()
}

/// Returns the default builder. A new folder inherits its parent's access control list, and is private if the parent
/// is.
pub fn private_folder() -> DirBuilder {
    DirBuilder::new()
}

/// Opens `path`, and fails if it is a link or if its content is only in the cloud.
///
/// This checks for a link before it opens the file. `FILE_FLAG_OPEN_REPARSE_POINT` would do both at once, but it also
/// bypasses the drivers of OneDrive and of deduplication, whose files would then read as zeros.
pub fn open_no_follow(path: &Path, options: &OpenOptions) -> io::Result<File> {
    let path = literal(path);
    match fs::symlink_metadata(&path) {
        Ok(info) if info.is_symlink() => Err(lookup_error(LookupFailure::TooManyLinks)),
        Ok(info) if is_placeholder(&info) => Err(not_downloaded()),
        _ => options.open(path),
    }
}

pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::open(literal(path))
}

pub fn open_folder(path: &Path) -> io::Result<OpenFolder> {
    if metadata::lstat(path)?.is_dir() {
        Ok(OpenFolder { path: path.into() })
    } else {
        Err(error_of(ERROR_DIRECTORY))
    }
}

pub fn refuse_dataless(path: &Path) -> io::Result<()> {
    let is_dataless = fs::symlink_metadata(literal(path)).is_ok_and(|info| is_placeholder(&info));
    if is_dataless { Err(not_downloaded()) } else { Ok(()) }
}

/// Returns whether OneDrive, or another provider, would have to download the file before it could be read.
fn is_placeholder(info: &fs::Metadata) -> bool {
    info.file_attributes() & (FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS | FILE_ATTRIBUTE_OFFLINE) != 0
}

/// Returns whether access was denied. Windows gives the same error for the read-only attribute as for an access control
/// list.
pub fn is_denied_by_mode(error: &io::Error) -> bool {
    is_one_of(error, &[ERROR_ACCESS_DENIED])
}

pub fn is_in_use(error: &io::Error) -> bool {
    is_one_of(error, &[ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION, ERROR_USER_MAPPED_FILE])
        || error.kind() == io::ErrorKind::ResourceBusy
}

pub fn cancelled() -> io::Error {
    error_of(ERROR_CANCELLED)
}

pub fn lookup_error(failure: LookupFailure) -> io::Error {
    error_of(match failure {
        LookupFailure::NotFound => ERROR_FILE_NOT_FOUND,
        LookupFailure::NotAFolder => ERROR_DIRECTORY,
        LookupFailure::TooManyLinks => ERROR_CANT_RESOLVE_FILENAME,
        LookupFailure::TooLong => ERROR_FILENAME_EXCED_RANGE,
    })
}

/// Succeeds if this user has `access` to `path`. For reading and writing, this opens the file to see what its access
/// control list allows. A file counts as executable by its extension alone.
pub fn check_access(path: &Path, access: Access) -> io::Result<()> {
    let path = literal(path);
    // The Microsoft Store's app aliases, such as `pwsh.exe`, are reparse points that cannot be followed.
    let info = fs::metadata(&path).or_else(|error| fs::symlink_metadata(&path).map_err(|_| error))?;
    let wanted = match access {
        Access::Execute if info.is_dir() || super::programs::has_program_extension(&path) => return Ok(()),
        Access::Execute => return Err(error_of(ERROR_ACCESS_DENIED)),
        _ if is_placeholder(&info) => return Ok(()),
        Access::Read => FILE_READ_DATA,
        Access::Write if info.is_dir() => FILE_ADD_SUBDIRECTORY,
        Access::Write => FILE_WRITE_DATA,
    };
    match File::options().access_mode(wanted).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path) {
        Err(error) if !is_in_use(&error) => Err(error),
        _ => Ok(()),
    }
}

/// Calls `act` with a form of `path` that Windows accepts at any length, and in which names such as `nul` are taken
/// literally.
pub fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    act(&literal(path))
}

/// Creates a junction, a symlink to a folder or a symlink to a file, as the mode of `like` says. A junction needs no
/// privilege, while a symlink needs Developer Mode or an administrator.
pub fn make_link(target: &Path, link: &Path, like: &Stat) -> io::Result<()> {
    match like.mode {
        JUNCTION => junction::create(native(target), link),
        LINK_TO_FOLDER => symlink_dir(target, link),
        _ => symlink_file(target, link),
    }
}

/// Makes `target` readable at `alias` without needing a privilege: a folder gets a junction, and a file gets a hard
/// link or else a copy.
pub fn make_alias(target: &Path, alias: &Path) -> io::Result<()> {
    if target.is_dir() {
        return junction::create(target, alias);
    }
    fs::hard_link(target, alias).or_else(|_| fs::copy(target, alias).map(drop))
}

/// Always fails. Windows has no FIFOs, sockets or devices in its filesystems, so guard never has one to restore.
pub fn make_special(_path: &Path, _like: &Stat) -> io::Result<SpecialFile> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Deletes a file or a link, even if it is read-only. A link to a folder needs `remove_dir`, which leaves the target
/// alone.
pub fn remove_file(path: &Path) -> io::Result<()> {
    let path = literal(path);
    match fs::remove_file(&path) {
        Err(error) if is_denied_by_mode(&error) => match metadata::lstat(&path)?.mode {
            JUNCTION | LINK_TO_FOLDER => fs::remove_dir(path),
            mode if mode & 0o200 == 0 => {
                metadata::set_mode(&path, 0o644)?;
                fs::remove_file(&path).inspect_err(|_| drop(metadata::set_mode(&path, mode)))
            }
            _ => Err(error),
        },
        outcome => outcome,
    }
}

pub fn rename_no_replace(from: &Path, to: &Path) -> io::Result<()> {
    let (old, new) = (wide(&*literal(from))?, wide(&*literal(to))?);
    // SAFETY: both paths end in a NUL.
    let rename = || check(unsafe { MoveFileExW(old.as_ptr(), new.as_ptr(), 0) });
    match rename() {
        // A folder cannot be renamed while a file in it is open, and Windows only says that access is denied. So look
        // for that file. If none is open, it may just have been closed, so try again.
        Err(error) if is_denied_by_mode(&error) => match find_open_file(from) {
            Some(in_use) => Err(in_use),
            None => rename(),
        },
        outcome => outcome,
    }
}

/// Looks below `folder` for a file that another program has open, and returns an error that names the file.
fn find_open_file(folder: &Path) -> Option<io::Error> {
    let is_open = |path: &Path| {
        let mut alone = File::options();
        alone.read(true).share_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
        open_no_follow(path, &alone).is_err_and(|error| is_in_use(&error))
    };
    let mut entries =
        walkdir::WalkDir::new(folder).follow_root_links(false).min_depth(1).into_iter().flatten();
    let found = entries.find(|entry| is_open(entry.path()))?;
    let name = found.path().strip_prefix(folder).ok()?.display();
    Some(io::Error::new(
        io::ErrorKind::ResourceBusy,
        format!("it contains {name}, which another program has open"),
    ))
}

/// Renames `draft` over `path`, even if another program has `path` open.
///
/// A virus scanner makes the rename fail for a moment, so it is retried. It keeps failing if `path` is a running
/// program, or any open file on FAT and some network shares. The last resort is then to move the old file aside first,
/// which leaves nothing at `path` for an instant.
pub fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    let is_held = |error: &io::Error| is_in_use(error) || is_denied_by_mode(error);
    let refusal = match retry_transient(is_held, || fs::rename(draft, path)) {
        Err(error) if is_held(&error) && metadata::lstat(path).is_ok_and(|old| old.mode == 0o100_644) => {
            error
        }
        outcome => return outcome,
    };
    let old = draft.with_added_extension("old");
    rename_no_replace(path, &old).map_err(|_| refusal)?;
    fs::rename(draft, path).inspect_err(|_| drop(rename_no_replace(&old, path)))?;
    fs::remove_file(old).or_log("delete a file that was replaced");
    Ok(())
}

/// Always fails. On Windows only ReFS can clone files, and guard does not use that feature.
pub fn clone_file(_source: &File, _target: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn clone_into(_source: &File, _target: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Returns false. Overwriting cannot break a running program on Windows, since its file cannot be opened for writing.
pub fn must_be_replaced(_file: &File) -> bool {
    false
}

/// A finder of holes in sparse files that never reports any, so callers read every byte. Sparse files are rare on
/// Windows.
pub struct Holes;

impl Holes {
    pub fn of(_file: &File) -> Self {
        Self
    }

    pub fn next_data(&self, offset: u64) -> Option<u64> {
        Some(offset)
    }
}

pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub fn sync_data(file: &File) -> io::Result<()> {
    sync(file)
}

/// Flushes a folder's entries to the disk. Some filesystems and network shares cannot do that, which counts as success.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    let opened = File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(literal(folder));
    match opened.and_then(|folder| sync(&folder)) {
        Err(error) if metadata::is_not_permitted(&error) || is_in_use(&error) => Ok(()),
        outcome => outcome,
    }
}

/// Flushes each file below `folder`, since only an administrator may flush a whole volume.
pub fn sync_filesystem(folder: &Path) -> io::Result<()> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file());
    let mut writable = files.filter_map(|file| File::options().write(true).open(file.path()).ok());
    writable.try_for_each(|file| sync(&file)).and_then(|()| sync_folder(folder))
}

pub fn space(path: &Path) -> io::Result<DiskSpace> {
    // The call takes only a folder, and the path of a share must end in a backslash.
    let folder = if fs::metadata(literal(path))?.is_dir() { path } else { path.parent().unwrap_or(path) };
    let (name, mut available, mut total) = (wide(literal(folder).join(""))?, 0, 0);
    // SAFETY: the path ends in a NUL, and the call fills in the two numbers.
    check(unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut available, &mut total, null_mut()) })?;
    Ok(DiskSpace { total, available })
}

/// Copies one of the store's files into anonymous memory. Mapping the file itself would stop other guard processes from
/// replacing it.
pub fn map_own_file(mut file: &File) -> io::Result<Mmap> {
    let mut copy = MmapMut::map_anon(file.metadata()?.len().try_into().map_err(io::Error::other)?)?;
    file.read_exact(&mut copy)?;
    copy.make_read_only()
}

pub fn map_for_lookups(file: &File) -> io::Result<Mmap> {
    map_own_file(file)
}

/// Returns false, since Windows has no file leases.
pub fn take_lease(_file: &File) -> bool {
    false
}

/// Returns false, since Windows has no file leases, which are how guard detects writers on Linux.
pub fn is_open_for_writing(_file: &File) -> bool {
    false
}
