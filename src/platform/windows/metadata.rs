//! Reading and setting a file's metadata, in the Unix terms that the store uses.
//!
//! | in the store | on Windows |
//! | --- | --- |
//! | device and inode | the volume's serial number and the file's id |
//! | the mode of a file | 644, or 444 if the file is read-only |
//! | the mode of a symlink | whether it is a link to a file, a link to a folder, or a junction |
//! | owner | always the current user |
//! | extended attributes | `windows.hidden` and `windows.system`, for those two file attributes |

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File, Metadata};
use std::io;
use std::os::windows::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_NAME, ERROR_INVALID_PARAMETER,
    ERROR_NOT_SUPPORTED, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_HIDDEN, FILE_ATTRIBUTE_NORMAL,
    FILE_ATTRIBUTE_READONLY, FILE_ATTRIBUTE_REPARSE_POINT, FILE_ATTRIBUTE_SYSTEM, FILE_ATTRIBUTE_TAG_INFO,
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_ID_INFO,
    FILE_INFO_BY_HANDLE_CLASS, FILE_READ_ATTRIBUTES, FILE_WRITE_ATTRIBUTES, FileAttributeTagInfo,
    FileBasicInfo, FileIdInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
    SetFileInformationByHandle,
};

use super::clock::{ticks_of, time_of};
use super::paths::literal;
use super::{check, is_one_of, user};
use crate::platform::{Stat, Time};

// Each kind of link is recorded as a symlink's mode, and the permission bits tell the kinds apart.
const LINK_TO_FILE: u32 = 0o120_777;
pub(super) const LINK_TO_FOLDER: u32 = 0o120_755;
pub(super) const JUNCTION: u32 = 0o120_711;

/// The bit of a reparse tag that marks a link to another path. The tags of OneDrive's files lack it.
const NAME_SURROGATE: u32 = 1 << 29;
const JUNCTION_TAG: u32 = 0xa000_0003;

/// The file attributes that guard records, each with the name of the extended attribute that represents it.
const KEPT_ATTRIBUTES: [(&str, u32); 2] =
    [("windows.hidden", FILE_ATTRIBUTE_HIDDEN), ("windows.system", FILE_ATTRIBUTE_SYSTEM)];

impl From<Metadata> for Stat {
    fn from(info: Metadata) -> Self {
        Self::from(&info)
    }
}

impl From<&Metadata> for Stat {
    fn from(info: &Metadata) -> Self {
        let mode = match info.file_type() {
            kind if kind.is_symlink_dir() => LINK_TO_FOLDER,
            kind if kind.is_symlink() => LINK_TO_FILE,
            _ => mode_of(info.file_attributes()),
        };
        let mtime = time_of(info.last_write_time() as i64);
        let (uid, size, ctime) = (user::id(), info.len(), mtime.nanos());
        Self { dev: 0, ino: 0, born: 0, mode, uid, gid: 0, links: 1, size, mtime, ctime }
    }
}

/// Returns the Unix mode that represents the attributes of a file or a folder.
fn mode_of(attributes: u32) -> u32 {
    // On a folder, the read-only attribute only tells Explorer to look for an icon.
    match (attributes & FILE_ATTRIBUTE_DIRECTORY, attributes & FILE_ATTRIBUTE_READONLY) {
        (0, 0) => 0o100_644,
        (0, _) => 0o100_444,
        _ => 0o040_755,
    }
}

pub fn lstat(path: &Path) -> io::Result<Stat> {
    match open_attributes(path, FILE_READ_ATTRIBUTES) {
        Ok(file) => fstat(&file),
        // If the file cannot be opened, the standard library can still get most of its metadata from the folder's
        // listing.
        Err(error) if is_one_of(&error, &[ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION]) => {
            fs::symlink_metadata(literal(path)).map(Stat::from)
        }
        Err(error) if is_one_of(&error, &[ERROR_INVALID_NAME]) => Err(io::ErrorKind::NotFound.into()),
        Err(error) => Err(error),
    }
}

pub fn fstat(file: &File) -> io::Result<Stat> {
    let mut info = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the call fills in the structure.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut info) })?;
    let times: FILE_BASIC_INFO = query(file, FileBasicInfo)?;
    let tag = match info.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT {
        0 => 0,
        _ => query::<FILE_ATTRIBUTE_TAG_INFO>(file, FileAttributeTagInfo)?.ReparseTag,
    };
    let mode = match tag {
        JUNCTION_TAG => JUNCTION,
        _ if tag & NAME_SURROGATE == 0 => mode_of(info.dwFileAttributes),
        _ if info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY != 0 => LINK_TO_FOLDER,
        _ => LINK_TO_FILE,
    };
    let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let ino = match joined(info.nFileIndexHigh, info.nFileIndexLow) {
        // ReFS, as on a Dev Drive, has ids of 128 bits, and reports this value if one does not fit in 64.
        u64::MAX => {
            let id = u128::from_le_bytes(query::<FILE_ID_INFO>(file, FileIdInfo)?.FileId.Identifier);
            (id >> 64) as u64 ^ (id as u64).rotate_left(32)
        }
        ino => ino,
    };
    // A filesystem that keeps no birth time reports the mtime in its place, and FAT reports 0 for the ctime.
    let has_birth = times.CreationTime != times.LastWriteTime;
    let changed = if times.ChangeTime == 0 { times.LastWriteTime } else { times.ChangeTime };
    Ok(Stat {
        dev: info.dwVolumeSerialNumber.into(),
        ino,
        born: if has_birth { time_of(times.CreationTime).nanos().max(0) } else { 0 },
        mode,
        uid: user::id(),
        gid: user::group_id(),
        links: info.nNumberOfLinks,
        size: joined(info.nFileSizeHigh, info.nFileSizeLow),
        mtime: time_of(times.LastWriteTime),
        ctime: time_of(changed).nanos(),
    })
}

/// Returns the full [`Stat`] of `path`. This asks the system again, since the standard library's `Metadata` lacks the
/// file's id.
pub fn complete(path: &Path, info: &Metadata) -> Stat {
    lstat(path).unwrap_or_else(|_| info.into())
}

/// A folder in which names can be looked up. It is only a path, since Windows has no documented call like `openat`.
pub struct OpenFolder {
    pub(super) path: PathBuf,
}

pub fn stat_in(folder: &OpenFolder, name: &OsStr) -> io::Result<Stat> {
    lstat(&folder.path.join(name))
}

pub fn birth(_path: &Path, stat: &Stat) -> i64 {
    stat.born
}

pub fn exists_uncached(_path: &Path) -> Option<bool> {
    None
}

/// Estimates the bytes that a file takes up on its disk. A sparse or compressed file is counted at its full length.
pub fn allocated_bytes(info: &Metadata) -> u64 {
    const USUAL_CLUSTER: u64 = 4096;
    info.len().next_multiple_of(USUAL_CLUSTER)
}

pub fn inode_of(entry: &DirEntry) -> u64 {
    lstat(&entry.path()).map_or(0, |stat| stat.ino)
}

pub fn is_virtual_device(_device: u64) -> bool {
    false
}

pub fn mount_id(folder: &Path) -> io::Result<(u64, u64)> {
    let mut options = File::options();
    options.access_mode(FILE_READ_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    Ok((fstat(&options.open(literal(folder))?)?.dev, 0))
}

pub fn mapped_writes_update_ctime(_file: &File) -> bool {
    false
}

/// Returns true, since birth times cannot tell two files apart on Windows. Any program can set them, and a new file
/// inherits the birth time of a just-deleted file of the same name. NTFS makes up for that by giving the new file
/// another id.
pub fn birth_times_can_change() -> bool {
    true
}

pub fn is_not_permitted(error: &io::Error) -> bool {
    is_one_of(
        error,
        &[ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED],
    )
}

pub fn open_to_set_mode(path: &Path) -> io::Result<File> {
    open_attributes(path, FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    set_file_mode(&open_to_set_mode(path)?, mode)
}

pub fn set_file_mode(file: &File, mode: u32) -> io::Result<()> {
    if file.metadata()?.is_dir() {
        Ok(())
    } else {
        set_attribute(file, FILE_ATTRIBUTE_READONLY, mode & 0o200 == 0)
    }
}

/// Does nothing, since guard does not record owners on Windows.
pub fn set_owner(_path: &Path, _user: u32, _group: u32) -> io::Result<()> {
    Ok(())
}

pub fn set_mtime(path: &Path, mtime: Time) -> io::Result<()> {
    let times = FILE_BASIC_INFO { LastWriteTime: ticks_of(mtime), ..FILE_BASIC_INFO::default() };
    set_basic_info(&open_attributes(path, FILE_WRITE_ATTRIBUTES)?, times)
}

pub fn xattr_names(path: &Path) -> io::Result<Vec<OsString>> {
    let attributes = fs::symlink_metadata(literal(path))?.file_attributes();
    Ok(KEPT_ATTRIBUTES.iter().filter(|(_, bit)| attributes & bit != 0).map(|(name, _)| name.into()).collect())
}

/// Returns an empty value. On Windows guard's extended attributes represent flags, such as "hidden", which have no
/// value.
pub fn xattr(_path: &Path, _name: &OsStr) -> io::Result<OsString> {
    Ok(OsString::new())
}

pub fn set_xattr(path: &Path, name: &OsStr, _value: &OsStr) -> io::Result<()> {
    set_attribute(&open_to_set_mode(path)?, attribute_named(name)?, true)
}

pub fn remove_xattr(path: &Path, name: &OsStr) -> io::Result<()> {
    set_attribute(&open_to_set_mode(path)?, attribute_named(name)?, false)
}

fn attribute_named(name: &OsStr) -> io::Result<u32> {
    let found = KEPT_ATTRIBUTES.iter().find(|(known, _)| name == *known);
    found.map(|(_, bit)| *bit).ok_or_else(|| super::error_of(ERROR_NOT_SUPPORTED))
}

/// Sets or clears one `FILE_ATTRIBUTE_*` bit of an open file.
fn set_attribute(file: &File, bit: u32, is_set: bool) -> io::Result<()> {
    let old = query::<FILE_BASIC_INFO>(file, FileBasicInfo)?.FileAttributes & !FILE_ATTRIBUTE_NORMAL;
    let new = match if is_set { old | bit } else { old & !bit } {
        new if new == old => return Ok(()),
        0 => FILE_ATTRIBUTE_NORMAL,
        new => new,
    };
    set_basic_info(file, FILE_BASIC_INFO { FileAttributes: new, ..FILE_BASIC_INFO::default() })
}

/// Sets a file's times and attributes. Windows leaves unchanged each field that is 0 in `info`.
fn set_basic_info(file: &File, info: FILE_BASIC_INFO) -> io::Result<()> {
    let (pointer, size) = ((&raw const info).cast(), size_of_val(&info) as u32);
    // SAFETY: the handle is open, and the call reads `size` bytes.
    check(unsafe { SetFileInformationByHandle(file.as_raw_handle(), FileBasicInfo, pointer, size) })
}

/// Opens a file, folder or link for its metadata only, without following the link. Since no access to the content is
/// asked for, this starts no download, and succeeds even while another program has the file open exclusively.
fn open_attributes(path: &Path, access: u32) -> io::Result<File> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    File::options().access_mode(access).custom_flags(flags).open(literal(path))
}

/// Returns one class of information about an open file. `T` must be the plain structure that Windows documents for
/// `class`.
fn query<T: Default>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> io::Result<T> {
    let mut info = T::default();
    let (pointer, size) = ((&raw mut info).cast(), size_of::<T>() as u32);
    // SAFETY: the handle is open, and the call writes at most `size` bytes.
    check(unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), class, pointer, size) })?;
    Ok(info)
}
