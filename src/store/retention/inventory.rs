//! Lists and measures everything in the store, for a clean-up.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::holder::{Fingerprint, Holder, HolderKind, OperationRecords};
use super::measure::{Group, measure};
use super::{Pin, content, is_older, pins};
use crate::disk::places::TRASH_PREFIX;
use crate::disk::{self, Stat, Time};
use crate::error::{Context, OrLog, Result};
use crate::platform::metadata;
use crate::platform::metadata::allocated_bytes;
use crate::store::files::paths_in;
use crate::store::operations::index::{all_ids, needed_by_unfinished_rollbacks};
use crate::store::snapshots::SnapshotDir;
use crate::store::tally::SIZES;
use crate::store::{self, Operation, OperationId, Progress, Store, lines, workspaces};
use crate::text::escape::escape;

/// A snapshot is kept for a tool call or command that has not ended, but only until the snapshot has been unused for
/// this long.
const LONGEST_CALL: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

/// Everything that takes up space in the store: saved data, and the records of operations.
///
/// An inventory is taken without the store's lock, so it may be out of date. Before deleting an item, check again under
/// the lock that no rollback needs it.
#[derive(Default)]
pub struct Inventory {
    /// The holders of saved data, oldest first.
    pub holders: Vec<Holder>,
    /// The records of every operation, oldest first.
    pub records: Vec<OperationRecords>,
    /// The top-level folder of each trash. The store's own trash comes first.
    pub roots: Vec<PathBuf>,
    /// The operations' trash folders that are empty and can be removed.
    pub empty_folders: Vec<PathBuf>,
    /// Error messages about operations that could not be opened. A clean-up leaves those operations alone.
    pub failures: Vec<String>,
}

/// One line of the `sizes` cache file: the measured sizes of an operation's trash folders, which are valid while the
/// [`Fingerprint`] is unchanged.
#[derive(Serialize, Deserialize)]
struct Sizes(OperationId, Fingerprint, Vec<Group>);

impl Inventory {
    pub fn take(store: &Store) -> Result<Self> {
        let ids = all_ids(store)?;
        let remembered = fs::read(store.root().join(SIZES)).unwrap_or_default();
        let mut sizes = (lines::split(&remembered).filter_map(lines::decode))
            .map(|Sizes(id, fingerprint, groups)| (id, (fingerprint, groups)))
            .collect();
        let replayed = needed_by_unfinished_rollbacks(store)?;
        let mut inventory = Self { roots: vec![store.own_trash()], ..Self::default() };
        for id in ids {
            let is_in_unfinished_rollback = replayed.contains(&id);
            let failure = inventory.add(store, id, is_in_unfinished_rollback, &mut sizes).err();
            inventory.failures.extend(failure.map(|error| error.to_string()));
        }
        inventory.add_snapshots(store).context(|| "cannot list the snapshots")?;
        let order = |operation: &Option<Operation>, at| {
            operation.as_ref().map_or(store::Stamp::of_time(at), Operation::last_change)
        };
        inventory.holders.sort_by_key(|holder| order(&holder.operation, holder.at));
        inventory.records.sort_by_key(|entry| order(&entry.operation, entry.at));
        // Holders are pinned before content is counted, because shared content counts for a pinned holder if any pinned
        // holder needs it.
        pins::pin_sessions(store, &mut inventory.holders, &mut inventory.records);
        content::charge(store, &mut inventory.holders);
        inventory.holders.retain(|holder| !holder.groups.is_empty());
        let holding: FxHashSet<&OperationId> =
            inventory.holders.iter().filter(|it| it.has_saved_files()).map(|it| &it.id).collect();
        inventory.records.iter_mut().for_each(|entry| entry.in_use |= holding.contains(&entry.id));
        Ok(inventory)
    }

    /// Adds a holder for each snapshot and each prompt's checkpoint. Call this after all operations have been added.
    fn add_snapshots(&mut self, store: &Store) -> io::Result<()> {
        let device = metadata::lstat(store.root())?.dev;
        for dir in SnapshotDir::all(store)? {
            let (at, has_calls) =
                (dir.last_used().unwrap_or_default(), !dir.call_files(store.root())?.is_empty());
            let pin = (has_calls && !is_older(at, LONGEST_CALL)).then_some(Pin::Running);
            if has_calls || dir.has_snapshot() {
                self.holders.push(Holder::without_operation(
                    HolderKind::Snapshot(dir),
                    at,
                    pin,
                    store,
                    device,
                ));
            }
        }
        for file in paths_in(&store.checkpoints().prompts_folder())? {
            let at = disk::lstat(&file)?.map(|stat| stat.mtime).unwrap_or_default();
            self.holders.push(Holder::without_operation(HolderKind::Prompt(file), at, None, store, device));
        }
        // An operation that saved only to the content store has no trash folder from which to read its device.
        self.holders.iter_mut().for_each(|holder| holder.devices[0] = device);
        Ok(())
    }

    /// Adds an operation's records, and a holder if the operation may have saved data. `sizes` has the cached sizes of
    /// trash folders.
    fn add(
        &mut self,
        store: &Store,
        id: OperationId,
        is_in_unfinished_rollback: bool,
        sizes: &mut FxHashMap<OperationId, (Fingerprint, Vec<Group>)>,
    ) -> Result<()> {
        let head = store.head_path(&id);
        let mut operation = match Operation::read(&id, &head) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => read.context(|| format!("cannot read {}", escape(&head)))?,
        };
        operation.iter_mut().for_each(|operation| workspaces::locate(store, operation));
        let folders = folders_of(store, &id, operation.as_ref());
        let found: Vec<Option<Stat>> =
            folders.iter().map(|folder| disk::lstat(folder).ok().flatten().filter(Stat::is_dir)).collect();
        let files = store.records_of(&id).map(|file| file.metadata().ok());
        let [head_file, other_files @ ..] = &files;
        let changed_something = other_files.iter().any(Option::is_some);
        let at = match &operation {
            Some(operation) => operation.interrupted.or(operation.closed).unwrap_or_else(Time::now),
            None => {
                let written = files.iter().flatten().map(|info| Stat::from(info.clone()));
                written.chain(found[0]).map(|stat| stat.mtime).max().unwrap_or_else(Time::now)
            }
        };
        let progress = operation.as_ref().map(|operation| operation.progress);
        let pin = (progress == Some(Progress::Running)).then_some(Pin::Running);
        let pin = pin.or(is_in_unfinished_rollback.then_some(Pin::Replay));
        let mtimes = found.iter().map(|stat| stat.map(|stat| stat.mtime).unwrap_or_default()).collect();
        let fingerprint = (head_file.as_ref().map_or(0, |head| head.len()), mtimes);
        let groups = match sizes.remove(&id) {
            _ if found.iter().all(Option::is_none) => Vec::new(),
            Some((known, groups))
                if known == fingerprint && groups.iter().all(|group| group.folder < folders.len()) =>
            {
                groups
            }
            _ => measure(store, operation.as_ref(), &folders).into_iter().map(|it| it.group).collect(),
        };
        for (number, folder) in folders.iter().enumerate() {
            let root = folder.parent().filter(|root| !self.roots.iter().any(|known| known == root));
            self.roots.extend(root.map(Path::to_owned));
            let is_empty = found[number].is_some() && groups.iter().all(|group| group.folder != number);
            self.empty_folders.extend((is_empty && pin.is_none()).then(|| folder.clone()));
        }
        let may_have_saved = |it: &Operation| !it.is_undone() && !it.has_expired_whole();
        self.records.push(OperationRecords {
            id: id.clone(),
            operation: operation.clone(),
            pin,
            at,
            bytes: files.iter().flatten().map(allocated_bytes).sum(),
            changed_something,
            in_use: pin.is_some() || !groups.is_empty(),
            has_absent_trash: found[1..].contains(&None) && operation.as_ref().is_some_and(may_have_saved),
        });
        if !groups.is_empty() || changed_something {
            let devices = found.iter().map(|stat| stat.map_or(0, |stat| stat.dev)).collect();
            self.holders.push(Holder {
                kind: HolderKind::Operation,
                id,
                operation,
                at,
                folders,
                devices,
                in_trash: groups.clone(),
                groups,
                pin,
                fingerprint,
            });
        }
        Ok(())
    }

    /// Caches the measured sizes in the `sizes` file. Overwriting the file in place is safe, because a line that is
    /// incomplete or mixed with another process's write fails its checksum and is ignored.
    pub fn remember_sizes(&self, store: &Store) {
        let mut bytes = Vec::new();
        for holder in self.holders.iter().filter(|holder| holder.is_idle() && !holder.in_trash.is_empty()) {
            lines::encode(
                &Sizes(holder.id.clone(), holder.fingerprint.clone(), holder.in_trash.clone()),
                &mut bytes,
            );
        }
        let file = OpenOptions::new().write(true).truncate(true).open(store.root().join(SIZES));
        file.and_then(|mut file| file.write_all(&bytes)).or_log("remember sizes");
    }
}

/// Returns an operation's trash folders, starting with its folder in the store's own trash. A clean-up deletes these
/// folders, so a path from the head is accepted only if it looks like `.guard-trash-UID/ID`.
fn folders_of(store: &Store, id: &OperationId, operation: Option<&Operation>) -> Vec<PathBuf> {
    let starts = |path: Option<&Path>, prefix: &str| {
        path.and_then(Path::file_name)
            .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    let mut folders = vec![store.trash_of(id)];
    for folder in operation.iter().flat_map(|operation| &operation.trashes) {
        if starts(Some(folder), id) && starts(folder.parent(), TRASH_PREFIX) && !folders.contains(folder) {
            folders.push(folder.clone());
        }
    }
    folders
}
