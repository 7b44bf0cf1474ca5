//! Simulates changes of a shell's current folder.

use std::path::{Component, PathBuf};
use std::rc::Rc;

use super::Status;
use super::process::Process;
use super::state::Folder;
use crate::platform::paths;
use crate::preview::Arg;

/// How a change of folder treats a `..` that comes after a symlink.
#[derive(Clone, Copy, PartialEq)]
pub enum PathMode {
    /// `..` removes the previous name from the path's text, as in a plain `cd`.
    Logical,
    /// Symlinks are resolved first, as in `cd -P` and the `chdir` system call.
    Physical,
}

/// Simulates `cd TARGET`, and returns whether it succeeds, or `None` if that is unknown. If the target cannot be
/// resolved, the shell's folder becomes unknown.
pub fn go_to(process: &mut Process<'_>, target: &Arg, mode: PathMode) -> Status {
    if target.text.is_empty() {
        return Some(true);
    }
    let from_root = std::path::Path::new(&target.text).has_root();
    let uses_cdpath = !from_root
        && !target.bytes().starts_with(b".")
        && process
            .shell
            .get("CDPATH")
            .is_some_and(|path| path.known && !path.text.is_empty() && path.text != ".");
    let base =
        process.shell.folder.as_ref().map(|folder| folder.logical.clone()).or(from_root.then(PathBuf::new));
    let found = base.filter(|_| !uses_cdpath).and_then(|base| {
        let mut logical = PathBuf::new();
        for part in base.join(paths::as_git_bash_reads(target.text.as_ref())).components() {
            match part {
                Component::ParentDir => drop(logical.pop()),
                _ => logical.push(part),
            }
        }
        let path = if mode == PathMode::Physical {
            target.clone()
        } else {
            target.with_text(logical.as_os_str().as_encoded_bytes())
        };
        let place = process.locate(&path)?;
        let logical = if mode == PathMode::Physical { place.path.clone() } else { logical };
        Some((place.is_folder(), Rc::new(Folder { logical, physical: place.path })))
    });
    match found {
        Some((true, folder)) => {
            process.shell.enter(Some(folder));
            Some(true)
        }
        Some((false, folder)) => {
            process.shell.attempted_folder = Some(folder);
            process.disk.is_certain().then_some(false)
        }
        None => {
            process.shell.enter(None);
            None
        }
    }
}

/// Changes to `folder`, if one is given, and assumes that the change succeeds. Options such as `git -C` are simulated
/// with this.
pub fn enter_folder(process: &mut Process<'_>, folder: Option<&Arg>) {
    if let Some(folder) = folder {
        go_to(process, folder, PathMode::Physical);
        process.shell.assume(true);
    }
}
