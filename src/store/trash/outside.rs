//! Trashes outside the store, for files on other mounts. Each has a label that marks it as guard's, and holds copies of
//! its operations' records, because it may outlive the store, as when a dev container is rebuilt and its workspace
//! stays.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{destroy, is_same_mount};
use crate::disk;
use crate::disk::identity::Identity;
use crate::disk::places::{in_trash, trash_name};
use crate::error::{Context, OrLog, Result};
use crate::platform::files::make_private;
use crate::store::operations::index;
use crate::store::{
    Event, Fault, Operation, OperationId, PathChange, Store, append_event, private_folder, replace_private,
};
use crate::text::bytes_json::Bytes;
use crate::text::escape::escape;

const GITIGNORE: &str = ".gitignore";
/// The name of the file that holds the trash folder's inode and birth time. In a copy of a trash, this label does not
/// match the folder.
const LABEL: &str = "label";
/// The folder that holds, for each operation, its head (what ran), its journal (what changed) and a note of the store
/// that owns it.
const RECORDS: &str = "records";
/// The extensions of the files that say what an operation changed.
const LOGS: [&str; 2] = ["journal", "wal"];

/// Returns `folder` and those of its ancestors that are on the same mount, from the top down.
fn way_down_to(folder: &Path) -> Vec<&Path> {
    let Ok(mount) = disk::mount_of(folder) else { return Vec::new() };
    let is_on_it = |up: &&Path| disk::mount_of(up).is_ok_and(|other| is_same_mount(other, mount));
    let mut way: Vec<&Path> = folder.ancestors().take_while(is_on_it).collect();
    way.reverse();
    way
}

/// Returns whether the trash for `folder` would lie inside a project, where searches and builds would find deleted
/// files.
pub fn would_lie_in_project(folder: &Path, workspace: &Path) -> bool {
    let parent = way_down_to(folder).into_iter().find(|up| disk::is_writable(up));
    parent.is_some_and(|parent| parent.starts_with(workspace) || is_bind_mount(parent))
}

/// Returns whether `folder` is a bind mount. A folder that is bound into a container is taken to be somebody's project.
#[cfg(target_os = "linux")]
fn is_bind_mount(folder: &Path) -> bool {
    let mounts = disk::mounts::own().unwrap_or_default();
    mounts.iter().rfind(|mount| mount.point == folder).is_some_and(|mount| mount.root != Path::new("/"))
}

#[cfg(not(target_os = "linux"))]
fn is_bind_mount(_folder: &Path) -> bool {
    false
}

/// Finds or creates the trash for `folder`, in the highest folder of its mount that the user may write to.
pub fn root_near(folder: &Path) -> Option<PathBuf> {
    way_down_to(folder).into_iter().find_map(|parent| {
        let root = parent.join(trash_name());
        if disk::lstat(&root).ok()?.is_none() {
            disk::keeping_mtime(parent, || private_folder(&root)).ok()?;
            make_private(&root).or_log("close a trash to other users");
        }
        // In a shared folder such as `/tmp`, another user may have taken the name.
        disk::lstat(&root).ok()?.filter(|stat| stat.is_dir() && stat.is_mine())?;
        if is_original(&root) != Some(true) {
            label(&root).or_log("label a trash");
        }
        Some(root)
    })
}

/// Writes the files that mark `root` as guard's trash, and that make git ignore it.
fn label(root: &Path) -> io::Result<()> {
    fs::write(root.join(GITIGNORE), "*\n")?;
    replace_private(&root.join(LABEL), &serde_json::to_vec(&Identity::of(root))?)
}

/// Returns true if guard made the trash at `root`, and false if the folder is a copy of a trash, as `cp -r` makes.
/// Returns `None` if it has no label.
pub fn is_original(root: &Path) -> Option<bool> {
    let labelled: Identity = serde_json::from_slice(&fs::read(root.join(LABEL)).ok()?).ok()?;
    let found = Identity::of(root)?;
    // Some filesystems have no birth times, and some number inodes anew at each mount.
    Some(labelled.born == found.born && (labelled.born != 0 || labelled.ino == found.ino))
}

/// Returns the outermost folder at or above `path` that has the name of a trash.
pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().take_while(|up| in_trash(up)).last()
}

/// Removes a trash that holds no saved files. The final `rmdir` fails safely if an operation has begun to use it.
pub fn remove_if_empty(root: &Path) {
    for name in disk::names_in(&root.join(RECORDS)).unwrap_or_default() {
        let record = root.join(RECORDS).join(&name);
        let is_draft = name.as_encoded_bytes().starts_with(b".");
        if !is_draft && !root.join(name).with_extension("").exists() {
            destroy(&record).or_log("drop the record of what has left a trash");
        }
    }
    // Removing the folder fails harmlessly while it still holds records.
    _ = fs::remove_dir(root.join(RECORDS));
    let is_empty = disk::names_in(root).is_ok_and(|all| all.iter().all(|it| it == GITIGNORE || it == LABEL));
    let (true, Some(parent)) = (is_empty, root.parent()) else { return };
    [GITIGNORE, LABEL].iter().try_for_each(|name| destroy(&root.join(name))).or_log("clear an empty trash");
    if disk::keeping_mtime(parent, || fs::remove_dir(root)).is_err() {
        label(root).or_log("label a trash");
    }
}

/// Returns the path at which a trash keeps its copy of the head of the operation that owns `folder`.
fn record_of(folder: &Path) -> Option<PathBuf> {
    Some(folder.with_file_name(RECORDS).join(folder.file_name()?))
}

/// Copies the operation's current records into the outside trash that contains its `folder`.
pub(in crate::store) fn describe(store: &Store, id: &OperationId, folder: &Path) -> io::Result<()> {
    let record = record_of(folder).ok_or(io::ErrorKind::InvalidInput)?;
    let owner = (Bytes(store.root.clone().into()), Identity::of(&store.root));
    replace_private(&record.with_extension("store"), &serde_json::to_vec(&owner)?)?;
    for extension in LOGS {
        match fs::read(store.head_path(id).with_extension(extension)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                destroy(&record.with_extension(extension))?
            }
            bytes => replace_private(&record.with_extension(extension), &bytes?)?,
        }
    }
    replace_private(&record, &fs::read(store.head_path(id))?)
}

/// Imports the operations that a lost store left in the trashes above `folder`, and returns how many there were. The
/// caller must add them to the index.
pub(in crate::store) fn adopt_above(store: &Store, folder: &Path) -> Result<usize> {
    let mut adopted = 0;
    // Only the mount of `folder` is searched. A trash on another mount may belong to a store that still exists outside
    // this container.
    for root in way_down_to(folder).into_iter().map(|up| up.join(trash_name())) {
        // A journal can make a rollback write anywhere, so records are imported only from a trash that guard made.
        let is_mine = matches!(disk::lstat(&root), Ok(Some(stat)) if stat.is_mine());
        if !is_mine || is_original(&root) != Some(true) {
            continue;
        }
        for name in disk::names_in(&root).unwrap_or_default() {
            adopted += usize::from(adopt(store, &root.join(name))?);
        }
    }
    Ok(adopted)
}

/// Imports the operation that owns the trash folder `folder`, if its store is gone. Returns whether it was imported.
fn adopt(store: &Store, folder: &Path) -> Result<bool> {
    let id = folder.file_name().and_then(|name| name.to_str()?.split_once('-')).map(|(id, _)| id);
    let Some((id, record)) = id.filter(|id| index::is_id(id.as_bytes())).zip(record_of(folder)) else {
        return Ok(false);
    };
    let id = OperationId::from(id);
    if store.head_path(&id).exists() || has_living_store(&record) {
        return Ok(false);
    }
    let Ok(head) = fs::read(&record) else { return Ok(false) };
    let failed = || format!("cannot import the trash {}", escape(folder));
    for extension in LOGS {
        if let Ok(bytes) = fs::read(record.with_extension(extension)) {
            replace_private(&store.head_path(&id).with_extension(extension), &bytes).context(failed)?;
        }
    }
    replace_private(&store.head_path(&id), &head).context(failed)?;
    log::debug!("took in {id} from {}", folder.display());

    expire_what_is_lost(store, &store.find(&id)?).map(|()| true)
}

/// Marks the versions that were saved in the lost store as expired, so that they are not reported as faults.
fn expire_what_is_lost(store: &Store, operation: &Operation) -> Result<()> {
    let Ok(journal) = store.journal(operation) else { return Ok(()) };
    let is_lost =
        |change: &&PathChange| change.destroyed().and_then(|old| old.fault(store)) == Some(Fault::Missing);
    let lost: Vec<_> =
        journal.changes.iter().filter(is_lost).map(|it| Bytes(it.path_before().into())).collect();
    if lost.is_empty() { Ok(()) } else { append_event(store, &operation.id, &Event::Expired(lost)) }
}

/// Returns whether the store that wrote `record` to a trash still exists.
fn has_living_store(record: &Path) -> bool {
    let owner = fs::read(record.with_extension("store")).unwrap_or_default();
    let Ok((path, identity)) = serde_json::from_slice::<(Bytes, Identity)>(&owner) else { return false };
    Identity::of(Path::new(&path.0)).is_some_and(|found| !identity.is_surely_not(found))
}
