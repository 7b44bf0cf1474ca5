//! Lists and measures everything in the store, for a clean-up.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use serde::{Deserialize, Serialize};

use super::holder::{Entry, Fingerprint, Held, Holder};
use super::measure::{Group, measure};
use super::{Pin, content, is_older, pins};
use crate::disk::places::TRASH_PREFIX;
use crate::disk::{self, Stat, Time};
use crate::error::{Context, OrLog, Result};
use crate::platform::metadata;
use crate::platform::metadata::allocated_bytes;
use crate::store::files::paths_in;
use crate::store::operations::index::{all_ids, needed_by_replays};
use crate::store::snapshots::SnapshotDir;
use crate::store::tally::SIZES;
use crate::store::{self, Operation, OperationId, Progress, Store, lines, workspaces};
use crate::text::escape::escape;

/// An unfinished call pins its workspace's snapshot until the snapshot has been unused for this long.
const LONGEST_CALL: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

/// Everything that takes up space in the store: the holders of saved data, and the records of operations.
///
/// An inventory is taken without the store's lock, so it may be out of date. Code that deletes from it must check
/// again, under the lock, that no rollback needs the data.
#[derive(Default)]
pub struct Inventory {
    /// The holders of saved data, oldest first.
    pub holders: Vec<Holder>,
    pub entries: Vec<Entry>,
    /// The folder of every trash. The store's own comes first.
    pub roots: Vec<PathBuf>,
    pub empty_folders: Vec<PathBuf>,
    /// Error messages about operations that could not be opened. A clean-up leaves those operations alone.
    pub failures: Vec<String>,
}

/// One line of the `sizes` file: an operation's measured groups, which hold while its fingerprint is unchanged.
#[derive(Serialize, Deserialize)]
struct Sizes(OperationId, Fingerprint, Vec<Group>);

impl Inventory {
    pub fn take(store: &Store) -> Result<Self> {
        let ids = all_ids(store)?;
        let remembered = fs::read(store.root().join(SIZES)).unwrap_or_default();
        let mut sizes = (lines::split(&remembered).filter_map(lines::decode))
            .map(|Sizes(id, fingerprint, groups)| (id, (fingerprint, groups)))
            .collect();
        let replayed = needed_by_replays(store)?;
        let mut inventory = Self { roots: vec![store.own_trash()], ..Self::default() };
        for id in ids {
            let is_replayed = replayed.contains(&id);
            let failure = inventory.add(store, id, is_replayed, &mut sizes).err();
            inventory.failures.extend(failure.map(|error| error.to_string()));
        }
        inventory.add_snapshots(store).context(|| "cannot list the snapshots")?;
        let order = |operation: &Option<Operation>, at| {
            operation.as_ref().map_or(store::Stamp::of_time(at), Operation::last_change)
        };
        inventory.holders.sort_by_key(|holder| order(&holder.operation, holder.at));
        inventory.entries.sort_by_key(|entry| order(&entry.operation, entry.at));
        // Pinning comes first, because shared content is charged to a pinned holder if any pinned holder needs it.
        pins::pin_sessions(store, &mut inventory.holders, &mut inventory.entries);
        content::charge(store, &mut inventory.holders);
        inventory.holders.retain(|holder| !holder.groups.is_empty());
        let holding: FxHashSet<&OperationId> =
            inventory.holders.iter().filter(|it| it.has_saved_files()).map(|it| &it.id).collect();
        inventory.entries.iter_mut().for_each(|entry| entry.in_use |= holding.contains(&entry.id));
        Ok(inventory)
    }

    fn add_snapshots(&mut self, store: &Store) -> io::Result<()> {
        let device = metadata::lstat(store.root())?.dev;
        for dir in SnapshotDir::all(store)? {
            let (at, has_calls) =
                (dir.last_used().unwrap_or_default(), !dir.call_files(store.root())?.is_empty());
            let pin = (has_calls && !is_older(at, LONGEST_CALL)).then_some(Pin::Running);
            if has_calls || dir.has_snapshot() {
                self.holders.push(Holder::other(Held::Snapshot(dir), at, pin, store, device));
            }
        }
        for file in paths_in(&store.checkpoints().prompts_folder())? {
            let at = disk::lstat(&file)?.map(|stat| stat.mtime).unwrap_or_default();
            self.holders.push(Holder::other(Held::Prompt(file), at, None, store, device));
        }
        // An operation that saved only to the content store has no trash folder from which to read its device.
        self.holders.iter_mut().for_each(|holder| holder.devices[0] = device);
        Ok(())
    }

    fn add(
        &mut self,
        store: &Store,
        id: OperationId,
        is_replayed: bool,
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
        let changed_something = files[1..].iter().any(Option::is_some);
        let at = match &operation {
            Some(operation) => operation.interrupted.or(operation.closed).unwrap_or_else(Time::now),
            None => {
                let written = files.iter().flatten().map(|info| Stat::from(info.clone()));
                written.chain(found[0]).map(|stat| stat.mtime).max().unwrap_or_else(Time::now)
            }
        };
        let progress = operation.as_ref().map(|operation| operation.progress);
        let pin = (progress == Some(Progress::Running)).then_some(Pin::Running);
        let pin = pin.or(is_replayed.then_some(Pin::Replay));
        let mtimes = found.iter().map(|stat| stat.map(|stat| stat.mtime).unwrap_or_default()).collect();
        let fingerprint = (files[0].as_ref().map_or(0, |head| head.len()), mtimes);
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
        self.entries.push(Entry {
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
                held: Held::Operation,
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

    /// Writes the `sizes` file in place. That is safe because a torn or mixed line only fails its checksum.
    pub fn remember_sizes(&self, store: &Store) {
        let mut bytes = Vec::new();
        for holder in self.holders.iter().filter(|holder| holder.is_settled() && !holder.in_trash.is_empty())
        {
            lines::encode(
                &Sizes(holder.id.clone(), holder.fingerprint.clone(), holder.in_trash.clone()),
                &mut bytes,
            );
        }
        let file = OpenOptions::new().write(true).truncate(true).open(store.root().join(SIZES));
        file.and_then(|mut file| file.write_all(&bytes)).or_log("remember sizes");
    }
}

/// Returns an operation's trash folders. A clean-up deletes these, so a folder that the head names is included only if
/// its name and its parent's name fit the operation and a trash.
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
