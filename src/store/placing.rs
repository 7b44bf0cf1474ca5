//! Which trash a saved file goes to. One on its own filesystem takes it without a copy. But a trash inside a
//! project is found by `grep -r`, `tar` and a Docker build, so it gets only what would be slow to copy.

use std::io;
use std::path::{Path, PathBuf};

use super::operation::Event;
use super::record::{NodeId, Record, TrashId};
use super::recorder::{Recorder, Spot};
use super::{Threshold, outside, private_folder, sync_folder_of, trash};
use crate::disk::{self, Stat};
use crate::error::OrLog;
use crate::text::bytes_json::Bytes;

/// Build output of so many entries is moved whole even into a project's trash.
const BULKY_TREE: usize = 1000;

/// The mounts that an operation has met.
#[derive(Default)]
pub(super) struct Disks {
    known: Vec<Disk>,
    /// The last folder that was asked about, and its place in `known`.
    last: Option<(NodeId, usize)>,
    has_own_trash: bool,
}

struct Disk {
    mount: (u64, u64),
    is_stores: bool,
    /// Its trash would lie inside a project.
    is_exposed: bool,
    /// `None` until it is first needed. Then its trash, if it can have one.
    trash: Option<Option<TrashId>>,
}

impl Disks {
    pub fn has_any_trash(&self) -> bool {
        self.has_own_trash || self.known.iter().any(|disk| disk.trash.flatten().is_some())
    }
}

impl Recorder {
    pub(super) fn own_trash(&mut self) -> io::Result<TrashId> {
        if !self.disks.has_own_trash {
            let folder = &self.journal.ledger.trashes[0];
            private_folder(folder)?;
            if self.store.sync {
                sync_folder_of(folder)?;
            }
            self.disks.has_own_trash = true;
        }
        Ok(0)
    }

    /// A trash that what is at the spot can be moved or linked to. `None` if it is to be copied.
    pub(super) fn trash_near(&mut self, spot: &Spot<'_>) -> io::Result<Option<TrashId>> {
        let Some(folder) = spot.path.parent().filter(|folder| !folder.starts_with("/proc")) else {
            return Ok(None);
        };
        let place = self.disk_of(self.ledger().slot(spot.slot).folder, folder)?;
        let disk = &self.disks.known[place];
        if disk.is_stores {
            return self.own_trash().map(Some);
        }
        if disk.is_exposed && !spot.found.is_some_and(|found| self.is_unfit_to_copy(spot.path, &found)) {
            return Ok(None);
        }
        if disk.trash.is_none() {
            self.disks.known[place].trash = Some(self.open_trash_on(folder)?);
        }
        Ok(self.disks.known[place].trash.flatten())
    }

    /// A path in the trash of the spot's filesystem, for a file that is about to be renamed away.
    pub fn scratch_near(&mut self, spot: &Spot<'_>) -> io::Result<Option<PathBuf>> {
        Ok(self.trash_near(spot)?.map(|trash| self.ledger().trashes[usize::from(trash)].join("scratch")))
    }

    fn disk_of(&mut self, node: NodeId, folder: &Path) -> io::Result<usize> {
        if let Some((_, place)) = self.disks.last.filter(|(last, _)| *last == node) {
            return Ok(place);
        }
        let mount = disk::mount_of(folder)?;
        let known = self.disks.known.iter().position(|disk| trash::is_same_mount(disk.mount, mount));
        let place = known.unwrap_or(self.disks.known.len());
        if known.is_none() {
            let is_stores = trash::is_same_mount(disk::mount_of(self.store.root())?, mount);
            let is_exposed = !is_stores && outside::would_be_exposed(folder, &self.begin.workspace);
            self.disks.known.push(Disk { mount, is_stores, is_exposed, trash: None });
        }
        self.disks.last = Some((node, place));
        Ok(place)
    }

    fn is_unfit_to_copy(&self, path: &Path, found: &Stat) -> bool {
        if !found.is_dir() {
            // A copy would come back cut off from its other names, and one that cannot be read has no copy.
            let is_unreadable = found.is_file() && disk::content::open(path).is_err();
            return found.size >= Threshold::Swap.bytes() || found.links > 1 || is_unreadable;
        }
        let is_work = self.store.appraiser(&self.begin).value(path, true).is_work();
        !is_work && walkdir::WalkDir::new(path).into_iter().nth(BULKY_TREE).is_some()
    }

    fn open_trash_on(&mut self, folder: &Path) -> io::Result<Option<TrashId>> {
        let turn = self.store.making_trash.lock();
        let Some(root) = outside::root_near(folder) else { return Ok(None) };
        drop(turn);
        // Several stores may share it, so the id alone is not unique.
        let own = root.join(format!("{}-{:x}", self.id, self.begin.at.nanos()));
        self.head.append(&Event::Trash(Bytes(own.clone().into())))?;
        if private_folder(&own).or_log("make a trash on another disk").is_none() {
            return Ok(None);
        }
        self.store.describe(&self.id, &own).or_log("describe a trash");
        self.journal.record(Record::Trash(own));
        Ok(TrashId::try_from(self.ledger().trashes.len() - 1).ok())
    }
}
