//! Converts between the ways to write a path, and finds the user's folders. Most conversions matter only on Windows.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform::UserFolders;

pub const HOME_VARIABLE: &str = "HOME";
pub const TEMP_VARIABLE: &str = "TMPDIR";

/// Resolves the symlinks in the path of an existing file, and returns the form that guard stores and compares. Use it
/// in place of `Path::canonicalize`, whose result on Windows starts with `\\?\` and so equals no ordinary path.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Returns the path of the current folder, with symlinks resolved.
pub fn current_dir() -> io::Result<PathBuf> {
    std::env::current_dir()
}

pub fn user_folders() -> Option<UserFolders> {
    let base = directories::BaseDirs::new()?;
    Some(UserFolders {
        home: base.home_dir().into(),
        data: base.data_dir().into(),
        config: base.config_dir().into(),
    })
}

/// Converts a path that a person, an agent or git wrote to this system's own form, without looking at the disk. On
/// Windows, `/c/code` becomes `C:\code`. On Unix nothing changes.
pub fn native(path: &Path) -> Cow<'_, Path> {
    path.into()
}

/// Converts a path in a bash command to this system's own form. On Windows, Git Bash reads `/c/code` as `C:\code`, and
/// `/tmp` as the user's temporary folder. On Unix nothing changes.
pub fn as_git_bash_reads(path: &Path) -> Cow<'_, Path> {
    path.into()
}

/// Returns `path` if it names a device that exists only inside the shell, such as `/dev/null` in Git Bash on Windows.
/// On Unix this is always `None`.
pub fn emulated_device(_path: &Path) -> Option<PathBuf> {
    None
}

/// Returns the bytes of a path with `/` as its separator, which is the form that git and glob patterns use.
pub fn with_slashes(path: &[u8]) -> Cow<'_, [u8]> {
    path.into()
}

/// Returns the full file name if the path ends in one of Windows' short names, such as `PROGRA~1`.
pub fn long_name(_path: &Path) -> Option<OsString> {
    None
}

/// Returns the reason why a new file should not get this name, if the system would refuse or misread it.
pub fn why_invalid(_name: &OsStr) -> Option<&'static str> {
    None
}
