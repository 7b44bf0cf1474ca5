//! Accesses files whose paths exceed the system's limit, or whose modes deny their own owner access.

use std::fs::{self, File, Permissions};
use std::io;
use std::path::Path;

use super::Stat;
use crate::error::OrLog;
pub use crate::platform::files::with_short_path;
use crate::platform::{files, metadata};

/// Which files [`with_owner_access`] may temporarily make accessible to their owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unlock {
    /// Only the folders above the path are unlocked.
    Ancestors,
    /// The folders above the path are unlocked, and so is the file or folder itself.
    Target,
}

/// Runs `act`. If permission is denied, this adds the owner's permission bits to the user's own files along `paths`,
/// runs `act` again, and restores the modes. That lets guard undo a command such as `chmod 000 src`.
pub fn with_owner_access<T>(
    paths: &[&Path],
    unlock: Unlock,
    mut act: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let denied = match act() {
        Err(error) if files::is_denied_by_mode(&error) => error,
        result => return result,
    };
    let mut opened = Vec::new();
    for path in paths {
        let way: Vec<&Path> = path.ancestors().skip(usize::from(unlock == Unlock::Ancestors)).collect();
        opened.extend(
            way.into_iter().rev().filter_map(|step| with_short_path(step, grant_owner_access).ok().flatten()),
        );
    }
    let result = if opened.is_empty() { Err(denied) } else { act() };
    // The modes are restored through descriptors, since `act` may have moved the files.
    for (file, mode) in opened.into_iter().rev() {
        file.set_permissions(mode).or_log("put a mode back");
    }
    result
}

/// Gives the user full access to a file or folder of their own. Returns the opened file and its old permissions, or
/// `None` if its mode was not changed.
fn grant_owner_access(path: &Path) -> io::Result<Option<(File, Permissions)>> {
    let info = fs::symlink_metadata(path)?;
    let needed = if info.is_dir() { 0o700 } else { 0o600 };
    let stat = Stat::from(&info);
    if !stat.is_mine() || stat.mode & needed == needed || !(info.is_dir() || info.is_file()) {
        return Ok(None);
    }
    metadata::set_mode(path, stat.permissions() | needed)?;
    let file = metadata::open_to_set_mode(path)
        .inspect_err(|_| drop(fs::set_permissions(path, info.permissions())))?;
    Ok(Some((file, info.permissions())))
}
