//! The spellings of a path, and the user's folders.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform::UserFolders;

pub const HOME_VARIABLE: &str = "HOME";
pub const TEMP_VARIABLE: &str = "TMPDIR";

/// Returns the real path of a file that exists, in the form that guard stores and compares. Use it in place of
/// `Path::canonicalize`, whose result on Windows is equal to no path that anybody else writes.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Returns the real path of the current folder.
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

/// Gives a path that a person, an agent or git wrote this system's own separators and form of root. It does not
/// look at the disk.
pub fn native(path: &Path) -> Cow<'_, Path> {
    path.into()
}

/// Does as [`native`] does for a path in a bash command. On Windows, Git Bash has a `/tmp` of its own.
pub fn as_git_bash_reads(path: &Path) -> Cow<'_, Path> {
    path.into()
}

/// If a shell takes this path for a device that the disk does not show, returns that device's path on Unix.
pub fn emulated_device(_path: &Path) -> Option<PathBuf> {
    None
}

/// Returns the bytes of a path with `/` between its names, as git and patterns have them.
pub fn with_slashes(path: &[u8]) -> Cow<'_, [u8]> {
    path.into()
}

/// If the path ends in one of Windows' short names, such as `PROGRA~1`, returns the name that it stands for.
pub fn long_name(_path: &Path) -> Option<OsString> {
    None
}

/// Says why no new file should get this name, if the system would refuse or misread it.
pub fn why_invalid(_name: &OsStr) -> Option<&'static str> {
    None
}
