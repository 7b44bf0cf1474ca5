//! Finds programs on PATH.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::platform::{Access, files, programs};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Returns each executable called `name` in the folders of `path`, which is a value of PATH. Relative folders are
/// skipped, so that a file in the workspace is never chosen.
pub fn all_in(path: Option<&OsStr>, name: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = std::env::split_paths(path.unwrap_or(DEFAULT_PATH.as_ref()));
    folders
        .filter(|folder| folder.is_absolute())
        .flat_map(move |folder| programs::files_for(folder.join(name)))
        .filter(|it| is_executable(it))
}

/// Returns the first executable called `name` on this process's PATH.
pub fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    all_in(std::env::var_os("PATH").as_deref(), name.as_ref()).next()
}

/// Returns whether `file` is a regular file that this process may execute.
pub fn is_executable(file: &Path) -> bool {
    files::check_access(file, Access::Execute).is_ok() && file.is_file()
}
