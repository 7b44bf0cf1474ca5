//! Decides which saved data expires. Build output and caches go before the user's own files, and old data goes before
//! new.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::holder::{Holder, HolderKind};
use super::inventory::Inventory;
use super::measure::Group;
use super::{Cause, Filter, Pin, Usage, is_older};
use crate::config::StoreConfig;
use crate::store::Operation;
use crate::store::snapshots::SnapshotDir;
use crate::store::space::FreeSpace;

/// A snapshot can be taken again, so it expires once it has been unused for this long.
const IDLE_SNAPSHOT: Duration = Duration::from_secs(7 * 24 * 3600);

/// A snapshot that was used within this time is not deleted to reach `min_free`.
const SNAPSHOT_IN_USE: Duration = Duration::from_secs(3600);

/// The part of the data of one [`Holder`] (an operation, a snapshot or a checkpoint) that expires.
pub struct Expiring {
    /// Indexes into [`Holder::groups`].
    pub groups: Vec<usize>,
    pub cause: Cause,
    pub files: u64,
    pub bytes: u64,
}

/// A plan of what to delete from an [`Inventory`]. Making the plan deletes nothing.
pub struct ExpiryPlan<'a> {
    holders: &'a [Holder],
    /// What expires, by the holder's index in the inventory.
    pub expiring: BTreeMap<usize, Expiring>,
    /// The holders that would have expired if they were not protected, each with the reason, by their index in the
    /// inventory.
    pub pinned: BTreeMap<usize, Pin>,
    /// How many links to each hard-linked inode would remain in the trash.
    links: FxHashMap<(u64, u64), u32>,
    /// How many bytes would remain on each device.
    remaining: BTreeMap<u64, u64>,
}

impl<'a> ExpiryPlan<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let (mut links, mut remaining) = (FxHashMap::<_, u32>::default(), BTreeMap::<u64, u64>::new());
        for holder in &inventory.holders {
            for group in &holder.groups {
                let device = holder.devices[group.folder];
                let remaining = remaining.entry(device).or_default();
                *remaining += group.bytes;
                for (inode, bytes) in &group.shared {
                    let links = links.entry((device, *inode)).or_default();
                    *remaining += if *links == 0 { *bytes } else { 0 };
                    *links += 1;
                }
            }
        }
        Self {
            holders: &inventory.holders,
            expiring: BTreeMap::new(),
            pinned: BTreeMap::new(),
            links,
            remaining,
        }
    }

    /// Returns the saved data that would remain after the plan is carried out.
    pub fn left(&self) -> Usage {
        let mut left = Usage { bytes: self.remaining.values().sum(), ..Usage::default() };
        for (holder_index, holder) in self.holders.iter().enumerate() {
            let (groups, files) =
                self.expiring.get(&holder_index).map_or((0, 0), |it| (it.groups.len(), it.files));
            left.operations += u64::from(groups < holder.groups.len() && holder.has_saved_files());
            left.files += holder.groups.iter().map(|group| group.files).sum::<u64>() - files;
        }
        left
    }

    /// Returns how much would be freed by deleting the saved data that `filter` selects.
    pub fn usage_of(mut self, filter: Filter<'_>) -> Usage {
        for (holder, group) in self.groups(|holder, _| is_selected(holder, filter, &[])) {
            self.expire(holder, group, Cause::Emptied);
        }
        let sum = |part: fn(&Expiring) -> u64| self.expiring.values().map(part).sum();
        let operations =
            self.expiring.keys().filter(|at| self.holders[**at].has_saved_files()).count() as u64;
        Usage { operations, files: sum(|it| it.files), bytes: sum(|it| it.bytes) }
    }

    /// Plans to delete all saved data. With a filter, plans to delete only `snapshots` and the selected operations'
    /// data.
    pub fn everything(mut self, filter: Filter<'_>, snapshots: &[SnapshotDir]) -> Self {
        self.expire_while(Cause::Emptied, |holder, _| is_selected(holder, filter, snapshots), |_| true);
        self
    }

    /// Plans to delete as little as it takes to meet `max_age`, `max_size` and `min_free`, in that order.
    pub fn within(mut self, limits: &StoreConfig) -> Self {
        let initial = self.remaining.clone();
        let is_marked =
            |holder: &Holder, _: &Group| holder.operation.as_ref().is_some_and(Operation::has_expired_whole);
        self.expire_while(Cause::Unfinished, is_marked, |_| true);
        let is_old = |holder: &Holder, _: &Group| {
            let is_snapshot = matches!(holder.kind, HolderKind::Snapshot(_));
            is_older(holder.at, if is_snapshot { limits.max_age.min(IDLE_SNAPSHOT) } else { limits.max_age })
        };
        self.expire_while(Cause::MaxAge, is_old, |_| true);
        // If the pinned data, which no limit may delete, alone exceeds `max_size`, no deletion can meet the limit.
        // `max_size` then applies to the unpinned data alone.
        let pinned = self.pinned_bytes();
        let goal =
            if pinned > limits.max_size { pinned.saturating_add(limits.max_size) } else { limits.max_size };
        self.expire_while(Cause::MaxSize, |_, _| true, |remaining| remaining.values().sum::<u64>() > goal);
        if pinned > limits.max_size {
            self.pinned.extend(
                self.holders
                    .iter()
                    .enumerate()
                    .filter_map(|(holder_index, it)| Some((holder_index, it.pin?))),
            );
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
            let Some(space) = FreeSpace::at(folder, limits) else { continue };
            let goal = initial[&device].saturating_sub(space.lacking).max(space.spared);
            let frees_space = |holder: &Holder, group: &Group| {
                // Deleting a snapshot that is in use would gain nothing, because it would be taken again at once.
                let is_in_use =
                    matches!(holder.kind, HolderKind::Snapshot(_)) && !is_older(holder.at, SNAPSHOT_IN_USE);
                holder.devices[group.folder] == device && !is_in_use
            };
            self.expire_while(Cause::MinFree, frees_space, |remaining| remaining[&device] > goal);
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

    /// Returns the candidate groups that are not expiring yet, each as a holder's index and a group's index. Build
    /// output and caches come first, and within each class the oldest group comes first.
    fn groups(&self, is_candidate: impl Fn(&Holder, &Group) -> bool) -> Vec<(usize, usize)> {
        let mut groups = Vec::new();
        for (holder_index, holder) in self.holders.iter().enumerate() {
            let is_expiring =
                |group: &usize| self.expiring.get(&holder_index).is_some_and(|it| it.groups.contains(group));
            let candidates = (0..holder.groups.len())
                .filter(|group| !is_expiring(group) && is_candidate(holder, &holder.groups[*group]));
            groups.extend(candidates.map(|group| (holder_index, group)));
        }
        groups.sort_by_key(|(holder, group)| !self.holders[*holder].groups[*group].derived);
        groups
    }

    /// Adds candidate groups to the plan for as long as `is_over_limit` holds for the bytes that would remain on each
    /// device.
    fn expire_while(
        &mut self,
        cause: Cause,
        is_candidate: impl Fn(&Holder, &Group) -> bool,
        is_over_limit: impl Fn(&BTreeMap<u64, u64>) -> bool,
    ) {
        let (mut skipped, mut taken) = (Vec::new(), Vec::new());
        let overrides_pins = matches!(cause, Cause::Emptied | Cause::Unfinished);
        for (holder_index, group) in self.groups(is_candidate) {
            if !is_over_limit(&self.remaining) {
                break;
            }
            let holder = &self.holders[holder_index];
            match holder.pin {
                Some(pin) if !(overrides_pins && holder.is_idle()) => skipped.push((holder_index, pin)),
                _ => {
                    self.expire(holder_index, group, cause);
                    taken.push((holder_index, group));
                }
            }
        }
        if is_over_limit(&self.remaining) {
            return self.pinned.extend(skipped);
        }
        // The last group may have freed so much that some of the earlier groups can be kept after all.
        for (holder_index, group) in taken.into_iter().rev() {
            self.spare(holder_index, group);
            if is_over_limit(&self.remaining) {
                self.expire(holder_index, group, cause);
            }
        }
    }

    /// Adds one group to the plan. A hard-linked file frees its space only when its last link in the trash expires.
    fn expire(&mut self, holder_index: usize, group_index: usize, cause: Cause) {
        let holder = &self.holders[holder_index];
        let group = &holder.groups[group_index];
        let (device, mut bytes) = (holder.devices[group.folder], group.bytes);
        for (inode, size) in &group.shared {
            let links = self.links.entry((device, *inode)).and_modify(|links| *links -= 1).or_default();
            bytes += if *links == 0 { *size } else { 0 };
        }
        self.remaining.entry(device).and_modify(|remaining| *remaining = remaining.saturating_sub(bytes));
        let expiring = self.expiring.entry(holder_index).or_insert(Expiring {
            groups: Vec::new(),
            cause,
            files: 0,
            bytes: 0,
        });
        expiring.groups.push(group_index);
        expiring.files += group.files;
        expiring.bytes += bytes;
    }

    /// Takes a group out of the plan again, reversing [`Self::expire`].
    fn spare(&mut self, holder_index: usize, group_index: usize) {
        let holder = &self.holders[holder_index];
        let group = &holder.groups[group_index];
        let (device, mut bytes) = (holder.devices[group.folder], group.bytes);
        for (inode, size) in &group.shared {
            let links = self.links.entry((device, *inode)).or_default();
            bytes += if *links == 0 { *size } else { 0 };
            *links += 1;
        }
        *self.remaining.entry(device).or_default() += bytes;
        if let Some(expiring) = self.expiring.get_mut(&holder_index) {
            expiring.groups.retain(|expiring| *expiring != group_index);
            expiring.files -= group.files;
            expiring.bytes = expiring.bytes.saturating_sub(bytes);
            if expiring.groups.is_empty() {
                self.expiring.remove(&holder_index);
            }
        }
    }
}

/// Returns whether `holder` is one of `snapshots`, or an operation that `filter` selects. With no filter, every holder
/// is selected.
fn is_selected(holder: &Holder, filter: Filter<'_>, snapshots: &[SnapshotDir]) -> bool {
    let is_named = matches!(&holder.kind, HolderKind::Snapshot(dir) if snapshots.contains(dir));
    is_named || filter.is_none_or(|filter| holder.operation.as_ref().is_some_and(filter))
}
