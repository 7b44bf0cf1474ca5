//! Moves and copies files and whole trees, with their metadata and hard links.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::{fs, io};

use rustc_hash::FxHashMap;

use super::meta::{self, Patch};
use super::{
    Unlock, content, hard_link, lstat, names_in, read_link, rename_new, spelling, with_owner_access,
    with_short_path,
};
use crate::platform::files;

/// Moves a file or a tree, and fails if something is at `to`. Across filesystems it copies, and removes `from` only
/// once the copy is complete.
pub fn move_tree(from: &Path, to: &Path) -> io::Result<()> {
    // The target is unlocked too, since moving a folder to another parent needs write permission on the folder itself.
    let rename = || with_owner_access(&[from, to], Unlock::Target, || rename_new(from, to));
    match rename() {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            copy_tree(from, to).and_then(|()| remove_copied(from, to))
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && spelling::was_only_cached(to) => {
            rename()
        }
        outcome => outcome,
    }
}

/// Copies a tree under a temporary name and then renames it, so that nothing is at `to` until the copy is
/// complete.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let name = blake3::hash(to.as_os_str().as_encoded_bytes()).to_hex();
    let draft = to.with_file_name(format!(".guard-{}", &name[..12]));
    // An interrupted attempt may have left a partial copy under the temporary name.
    remove_where(&draft, &|_| true)?;
    let copied = copy_all(from, &draft)
        .and_then(|()| with_owner_access(&[&draft], Unlock::Target, || rename_new(&draft, to)));
    copied.inspect_err(|_| drop(remove_where(&draft, &|_| true)))
}

/// Copies the tree `from` to `to`, which must not exist. Hard links within the tree stay linked. Folders get their
/// metadata last, since filling a folder changes its mtime and needs write permission.
fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    let (mut first_links, mut folders) = (FxHashMap::<_, PathBuf>::default(), Vec::new());
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = pending.pop() {
        let stat = lstat(&from)?.ok_or(io::ErrorKind::NotFound)?;
        let patch = Patch::all_of(&stat, Some(&meta::xattrs(&from)));
        let make = |make: &dyn Fn(&Path) -> io::Result<()>| {
            with_owner_access(&[&to], Unlock::Ancestors, || with_short_path(&to, make))
        };
        if stat.is_dir() {
            make(&|to| files::private_folder().create(to))?;
            pending.extend(names_in(&from)?.into_iter().map(|name| (from.join(&name), to.join(&name))));
            folders.push((to, patch));
            continue;
        }
        if let Some(first) = first_links.get(&stat.inode()) {
            hard_link(first, &to)?;
            continue;
        }
        make(&|to| match read_link(&from, &stat) {
            Some(target) => files::make_link(&target, to, &stat),
            None if stat.is_file() => content::copy(
                &content::open(&from)?,
                &content::create_private(to)?,
                stat.size,
                &AtomicBool::new(false),
            ),
            None => files::make_special(to, &stat).map(drop),
        })?;
        // A socket that cannot be made is left out.
        if lstat(&to)?.is_some() {
            patch.apply(&to)?;
        }
        first_links.extend((stat.links > 1).then_some((stat.inode(), to)));
    }
    folders.iter().rev().try_for_each(|(folder, patch)| patch.apply(folder))
}

/// Removes the tree `original` after it was copied to `copy`. This fails at the first file whose size or mtime differs
/// from its copy's.
pub fn remove_copied(original: &Path, copy: &Path) -> io::Result<()> {
    remove_where(original, &|path| {
        let stats =
            [path, &super::path_map::rebased(path, original, copy)].map(|path| lstat(path).ok().flatten());
        // Times may differ by two seconds, since some filesystems store them that coarsely.
        matches!(stats, [Some(one), Some(other)] if one.size == other.size && one.mtime.0.abs_diff(other.mtime.0) <= 2)
            || stats[0].is_some_and(|stat| stat.is_socket())
    })
}

/// Removes the tree at `top`, and fails at the first file for which `may_go` returns false.
fn remove_where(top: &Path, may_go: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    let mut pending = vec![(top.to_owned(), false)];
    while let Some((path, is_emptied)) = pending.pop() {
        let Some(stat) = lstat(&path)? else { continue };
        if stat.is_dir() && !is_emptied {
            let inside: Vec<_> = names_in(&path)?.into_iter().map(|name| (path.join(name), false)).collect();
            pending.extend([(path, true)].into_iter().chain(inside));
        } else if stat.is_dir() || may_go(&path) {
            let remove =
                |path: &Path| if is_emptied { fs::remove_dir(path) } else { files::remove_file(path) };
            with_owner_access(&[&path], Unlock::Ancestors, || with_short_path(&path, remove))?;
        } else {
            return Err(io::Error::other("it was changed while it was being moved"));
        }
    }
    Ok(())
}
