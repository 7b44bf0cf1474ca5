//! Decides what expires. Build output and caches go before work, and old data goes before new.

use std::collections::BTreeMap;

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::holder::{Held, Holder};
use super::inventory::Inventory;
use super::measure::Group;
use super::{Cause, Filter, Pin, Usage, is_older};
use crate::config::StoreConfig;

use crate::store::Operation;
use crate::store::snapshots::SnapshotDir;
use crate::store::space::FreeSpace;

/// A snapshot can be taken again, so it expires once it has been unused for this long.
const IDLE_SNAPSHOT: Duration = Duration::from_secs(7 * 24 * 3600);

const SNAPSHOT_IN_USE: Duration = Duration::from_secs(3600);

/// The groups of one holder that expire, by their indexes in [`Holder::groups`].
pub struct Expiring {
    pub groups: Vec<usize>,
    pub cause: Cause,
    pub files: u64,
    pub bytes: u64,
}

/// A plan of what to delete from an [`Inventory`]. Making the plan deletes nothing.
pub struct Choice<'a> {
    holders: &'a [Holder],
    /// What expires, by the holder's index in the inventory.
    pub expiring: BTreeMap<usize, Expiring>,
    pub pinned: BTreeMap<usize, Pin>,
    /// How many links to each hard-linked inode would remain in the trash.
    links: FxHashMap<(u64, u64), u32>,
    /// How many bytes would remain on each device.
    held: BTreeMap<u64, u64>,
}

impl<'a> Choice<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let (mut links, mut held) = (FxHashMap::<_, u32>::default(), BTreeMap::<u64, u64>::new());
        for holder in &inventory.holders {
            for group in &holder.groups {
                let device = holder.devices[group.folder];
                let held = held.entry(device).or_default();
                *held += group.bytes;
                for (inode, bytes) in &group.shared {
                    let links = links.entry((device, *inode)).or_default();
                    *held += if *links == 0 { *bytes } else { 0 };
                    *links += 1;
                }
            }
        }
        Self { holders: &inventory.holders, expiring: BTreeMap::new(), pinned: BTreeMap::new(), links, held }
    }

    /// What the trash would still hold.
    pub fn left(&self) -> Usage {
        let mut left = Usage { bytes: self.held.values().sum(), ..Usage::default() };
        for (number, holder) in self.holders.iter().enumerate() {
            let (groups, files) = self.expiring.get(&number).map_or((0, 0), |it| (it.groups.len(), it.files));
            left.operations += u64::from(groups < holder.groups.len() && holder.has_saved_files());
            left.files += holder.groups.iter().map(|group| group.files).sum::<u64>() - files;
        }
        left
    }

    /// Returns how much deleting the operations that `filter` picks would free.
    pub fn held_by(mut self, filter: Filter<'_>) -> Usage {
        for (holder, group) in self.groups(|holder, _| is_picked(holder, filter, &[])) {
            self.expire(holder, group, Cause::Emptied);
        }
        let sum = |part: fn(&Expiring) -> u64| self.expiring.values().map(part).sum();
        let operations =
            self.expiring.keys().filter(|at| self.holders[**at].has_saved_files()).count() as u64;
        Usage { operations, files: sum(|it| it.files), bytes: sum(|it| it.bytes) }
    }

    /// Chooses all saved data. With a filter, it chooses only the picked operations and the given `snapshots`.
    pub fn everything(mut self, filter: Filter<'_>, snapshots: &[SnapshotDir]) -> Self {
        self.take(Cause::Emptied, |holder, _| is_picked(holder, filter, snapshots), |_| true);
        self
    }

    pub fn within(mut self, limits: &StoreConfig) -> Self {
        let at_first = self.held.clone();
        let is_marked =
            |holder: &Holder, _: &Group| holder.operation.as_ref().is_some_and(Operation::has_expired_whole);
        self.take(Cause::Unfinished, is_marked, |_| true);
        let is_old = |holder: &Holder, _: &Group| {
            let is_snapshot = matches!(holder.held, Held::Snapshot(_));
            is_older(holder.at, if is_snapshot { limits.max_age.min(IDLE_SNAPSHOT) } else { limits.max_age })
        };
        self.take(Cause::MaxAge, is_old, |_| true);
        // If pinned data alone exceeds the limit, nothing can meet it. The limit then applies to the unpinned data.
        let pinned = self.pinned_bytes();
        let goal =
            if pinned > limits.max_size { pinned.saturating_add(limits.max_size) } else { limits.max_size };
        self.take(Cause::MaxSize, |_, _| true, |held| held.values().sum::<u64>() > goal);
        if pinned > limits.max_size {
            self.pinned
                .extend(self.holders.iter().enumerate().filter_map(|(number, it)| Some((number, it.pin?))));
        }
        let mut folders = BTreeMap::new();
        for holder in self.holders {
            folders.extend(
                holder
                    .groups
                    .iter()
                    .map(|group| (holder.devices[group.folder], &holder.folders[group.folder])),
            );
        }
        for (device, folder) in folders {
            let Some(floor) = FreeSpace::at(folder, limits) else { continue };
            let goal = at_first[&device].saturating_sub(floor.lacking).max(floor.spared);
            let is_there = |holder: &Holder, group: &Group| {
                // Deleting a snapshot that is in use would gain nothing, because it would be taken again at once.
                let is_in_use =
                    matches!(holder.held, Held::Snapshot(_)) && !is_older(holder.at, SNAPSHOT_IN_USE);
                holder.devices[group.folder] == device && !is_in_use
            };
            self.take(Cause::MinFree, is_there, |held| held[&device] > goal);
        }
        self
    }

    /// Returns the bytes that would remain if everything unpinned were deleted.
    fn pinned_bytes(&self) -> u64 {
        let (mut bytes, mut shared) = (0, FxHashMap::default());
        for holder in self.holders.iter().filter(|holder| holder.pin.is_some()) {
            for group in &holder.groups {
                bytes += group.bytes;
                shared.extend(
                    group.shared.iter().map(|(inode, size)| ((holder.devices[group.folder], *inode), *size)),
                );
            }
        }
        bytes + shared.values().sum::<u64>()
    }

    /// Returns the groups that `fit` and are not yet expiring, as holder and group indexes, in order of expiry.
    fn groups(&self, fit: impl Fn(&Holder, &Group) -> bool) -> Vec<(usize, usize)> {
        let mut groups = Vec::new();
        for (number, holder) in self.holders.iter().enumerate() {
            let is_expiring =
                |group: &usize| self.expiring.get(&number).is_some_and(|it| it.groups.contains(group));
            let fitting = (0..holder.groups.len())
                .filter(|group| !is_expiring(group) && fit(holder, &holder.groups[*group]));
            groups.extend(fitting.map(|group| (number, group)));
        }
        groups.sort_by_key(|(holder, group)| !self.holders[*holder].groups[*group].derived);
        groups
    }

    fn take(
        &mut self,
        cause: Cause,
        fit: impl Fn(&Holder, &Group) -> bool,
        is_over: impl Fn(&BTreeMap<u64, u64>) -> bool,
    ) {
        let (mut passed_over, mut taken) = (Vec::new(), Vec::new());
        let is_wanted_gone = matches!(cause, Cause::Emptied | Cause::Unfinished);
        for (number, group) in self.groups(fit) {
            if !is_over(&self.held) {
                break;
            }
            let holder = &self.holders[number];
            match holder.pin {
                Some(pin) if !(is_wanted_gone && holder.is_settled()) => passed_over.push((number, pin)),
                _ => {
                    self.expire(number, group, cause);
                    taken.push((number, group));
                }
            }
        }
        if is_over(&self.held) {
            return self.pinned.extend(passed_over);
        }
        // The last group may be so big that smaller groups before it can stay after all.
        for (number, group) in taken.into_iter().rev() {
            self.spare(number, group);
            if is_over(&self.held) {
                self.expire(number, group, cause);
            }
        }
    }

    fn expire(&mut self, number: usize, group_number: usize, cause: Cause) {
        let holder = &self.holders[number];
        let group = &holder.groups[group_number];
        let (device, mut bytes) = (holder.devices[group.folder], group.bytes);
        for (inode, size) in &group.shared {
            let links = self.links.entry((device, *inode)).and_modify(|links| *links -= 1).or_default();
            bytes += if *links == 0 { *size } else { 0 };
        }
        self.held.entry(device).and_modify(|held| *held = held.saturating_sub(bytes));
        let expiring =
            self.expiring.entry(number).or_insert(Expiring { groups: Vec::new(), cause, files: 0, bytes: 0 });
        expiring.groups.push(group_number);
        expiring.files += group.files;
        expiring.bytes += bytes;
    }

    /// Reverses one call of [`Self::expire`], so that the group stays.
    fn spare(&mut self, number: usize, group_number: usize) {
        let holder = &self.holders[number];
        let group = &holder.groups[group_number];
        let (device, mut bytes) = (holder.devices[group.folder], group.bytes);
        for (inode, size) in &group.shared {
            let links = self.links.entry((device, *inode)).or_default();
            bytes += if *links == 0 { *size } else { 0 };
            *links += 1;
        }
        *self.held.entry(device).or_default() += bytes;
        if let Some(expiring) = self.expiring.get_mut(&number) {
            expiring.groups.retain(|expiring| *expiring != group_number);
            expiring.files -= group.files;
            expiring.bytes = expiring.bytes.saturating_sub(bytes);
            if expiring.groups.is_empty() {
                self.expiring.remove(&number);
            }
        }
    }
}

fn is_picked(holder: &Holder, filter: Filter<'_>, snapshots: &[SnapshotDir]) -> bool {
    let is_named = matches!(&holder.held, Held::Snapshot(dir) if snapshots.contains(dir));
    is_named || filter.is_none_or(|filter| holder.operation.as_ref().is_some_and(filter))
}
