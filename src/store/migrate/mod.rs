//! Converts a store of format 1 or 2 to the current format. No other module knows the old formats.
//!
//! The new records are first written to `migration/`, and nothing old is touched until all of them are there. Then the
//! file `migration/ready` is written, which lists the old files to delete. From that moment any guard process can
//! finish the job. So a kill or a full disk leaves either the old store, or a conversion that needs only renames and
//! deletions.

mod heads;
mod journals;
mod snapshots;

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::{paths_in, replace_with, unless_missing};
use super::{Lock, Store, lines, private_folder, trash};
use crate::error::{Error, ErrorKind, Result};
use crate::text::bytes_json::Bytes;
use crate::text::escape::escape;

const READY: &str = "ready";

/// Folders that only older formats used, and that the supervisor of an older guard writes to for as long as it runs.
const OLD_SUPERVISOR_FOLDERS: [&str; 2] = ["objects", "written"];
/// The folders in which older formats kept snapshots.
const OLD_SNAPSHOT_FOLDERS: [&str; 2] = ["snapshots/areas", "snapshots/checkpoints"];

/// The converted files that wait in `migration/`, and the old files to delete once those are in place.
struct Staging {
    /// A store whose root is `migration/`.
    store: Store,
    obsolete: Vec<PathBuf>,
}

/// Converts a store of an older format. `mark_as_new` then writes the current version to the store's `format` file.
pub fn convert_store(store: &Store, mark_as_new: fn(&Store) -> io::Result<()>) -> Result<()> {
    let convert = || {
        // An older guard's rollback takes this lock, so it cannot append to a head that is being converted.
        let _no_rollbacks = Lock::exclusive(&store.lock_path())?;
        convert_operations(store).and_then(|()| mark_as_new(store))
    };
    convert().map_err(|cause| {
        Error::caused(format!("cannot convert the store {} to its new format", escape(&store.root)), cause)
            .with_kind(ErrorKind::Store)
            .with_hint("nothing is lost; guard tries again the next time that it runs")
    })
}

/// Converts every operation of an older format that is not running. The supervisor of an older guard may still be
/// adding such operations, so this can be needed again after the store has been converted.
pub fn convert_operations(store: &Store) -> io::Result<()> {
    let _lock = Lock::exclusive(&store.root.join("migration.lock"))?;
    let folder = staging_folder(store);
    if !folder.join(READY).exists() {
        trash::destroy(&folder)?;
        stage(store, &folder).inspect_err(|_| drop(trash::destroy(&folder)))?;
    }
    install(store, &folder)
}

/// Returns whether a conversion is unfinished. If so, the content store has content that only the records in
/// `migration/` refer to.
pub fn is_under_way(store: &Store) -> bool {
    staging_folder(store).exists()
}

fn staging_folder(store: &Store) -> PathBuf {
    store.root.join("migration")
}

/// Writes the converted records to `folder`, and then the `ready` file.
fn stage(store: &Store, folder: &Path) -> io::Result<()> {
    private_folder(&folder.join("ops"))?;
    private_folder(store.content.folder())?;
    // The old copies are deleted afterwards, so the new copies are flushed to the disk whatever the `sync` setting is.
    let content = super::ContentStore::new(store.content.folder().into(), true);
    let writer = content.writer()?;
    let mut staging = Staging { store: Store { root: folder.into(), ..store.clone() }, obsolete: Vec::new() };
    let has_running = heads::convert_all(store, &writer, &mut staging)?;
    snapshots::convert_all(store, &writer, &mut staging)?;
    writer.commit()?;

    let unused = OLD_SUPERVISOR_FOLDERS.iter().filter(|_| !has_running).chain(&OLD_SNAPSHOT_FOLDERS);
    staging.obsolete.extend(unused.map(|name| store.root.join(name)));
    staging
        .obsolete
        .extend(paths_in(&store.root.join("standby"))?.into_iter().filter(|note| note.is_symlink()));
    let obsolete: Vec<Bytes> = staging.obsolete.into_iter().map(|path| Bytes(path.into())).collect();
    crate::platform::files::sync_filesystem(folder)?;
    replace_with(&folder.join(READY), true, |file| io::Write::write_all(file, &lines::encoded(&obsolete)))
}

/// Moves the converted records from `folder` into the store, and deletes the old files. This is safe to repeat after a
/// kill.
fn install(store: &Store, folder: &Path) -> io::Result<()> {
    let obsolete: Vec<Bytes> = lines::decode(&fs::read(folder.join(READY))?).unwrap_or_default();
    let entries = walkdir::WalkDir::new(folder).min_depth(2).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut staged: Vec<&Path> =
        entries.iter().filter(|it| it.file_type().is_file()).map(|it| it.path()).collect();
    // Journals are renamed first, because a head of the new format implies that its journal has the new format too.
    staged.sort_by_key(|path| path.extension().is_none());
    for path in staged {
        let target = crate::disk::path_map::rebased(path, folder, &store.root);
        private_folder(target.parent().unwrap_or(&target))?;
        unless_missing(fs::rename(path, target))?;
    }
    crate::platform::files::sync_folder(&store.heads())?;
    obsolete.iter().try_for_each(|path| trash::destroy(Path::new(&path.0)))?;
    trash::destroy(folder)
}
