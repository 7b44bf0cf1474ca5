//! Decides what expires: derived data before source, and old before new.

use std::collections::BTreeMap;

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::holder::{Held, Holder};
use super::measure::Lot;
use super::survey::Survey;
use super::{Cause, Filter, Pin, Usage, is_older};
use crate::config::StoreConfig;

use crate::store::Operation;
use crate::store::snapshots::SnapshotDir;
use crate::store::space::FreeSpace;

/// A snapshot can be taken again, so it goes once it has not been used for this long.
const IDLE_SNAPSHOT: Duration = Duration::from_secs(7 * 24 * 3600);

const SNAPSHOT_IN_USE: Duration = Duration::from_secs(3600);

/// The lots of one holder that go.
pub struct Doomed {
    pub lots: Vec<usize>,
    pub cause: Cause,
    pub files: u64,
    pub bytes: u64,
}

pub struct Choice<'a> {
    holders: &'a [Holder],
    /// By the holder's place in the survey.
    pub doomed: BTreeMap<usize, Doomed>,
    pub pinned: BTreeMap<usize, Pin>,
    /// How many links the trash has left to each shared inode.
    links: FxHashMap<(u64, u64), u32>,
    /// Bytes left on each device.
    held: BTreeMap<u64, u64>,
}

impl<'a> Choice<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let (mut links, mut held) = (FxHashMap::<_, u32>::default(), BTreeMap::<u64, u64>::new());
        for holder in &survey.holders {
            for lot in &holder.lots {
                let device = holder.devices[lot.folder];
                let held = held.entry(device).or_default();
                *held += lot.bytes;
                for (inode, bytes) in &lot.shared {
                    let links = links.entry((device, *inode)).or_default();
                    *held += if *links == 0 { *bytes } else { 0 };
                    *links += 1;
                }
            }
        }
        Self { holders: &survey.holders, doomed: BTreeMap::new(), pinned: BTreeMap::new(), links, held }
    }

    /// What the trash would still hold.
    pub fn left(&self) -> Usage {
        let mut left = Usage { bytes: self.held.values().sum(), ..Usage::default() };
        for (number, holder) in self.holders.iter().enumerate() {
            let (lots, files) = self.doomed.get(&number).map_or((0, 0), |it| (it.lots.len(), it.files));
            left.operations += u64::from(lots < holder.lots.len() && holder.has_saved_files());
            left.files += holder.lots.iter().map(|lot| lot.files).sum::<u64>() - files;
        }
        left
    }

    /// What the picked operations alone hold.
    pub fn held_by(mut self, filter: Filter<'_>) -> Usage {
        for (holder, lot) in self.lots(|holder, _| is_picked(holder, filter, &[])) {
            self.doom(holder, lot, Cause::Emptied);
        }
        let sum = |part: fn(&Doomed) -> u64| self.doomed.values().map(part).sum();
        let operations = self.doomed.keys().filter(|at| self.holders[**at].has_saved_files()).count() as u64;
        Usage { operations, files: sum(|it| it.files), bytes: sum(|it| it.bytes) }
    }

    /// With a filter, only the `snapshots` go along with the picked operations.
    pub fn everything(mut self, filter: Filter<'_>, snapshots: &[SnapshotDir]) -> Self {
        self.take(Cause::Emptied, |holder, _| is_picked(holder, filter, snapshots), |_| true);
        self
    }

    pub fn within(mut self, limits: &StoreConfig) -> Self {
        let at_first = self.held.clone();
        let is_marked =
            |holder: &Holder, _: &Lot| holder.operation.as_ref().is_some_and(Operation::has_expired_whole);
        self.take(Cause::Unfinished, is_marked, |_| true);
        let is_old = |holder: &Holder, _: &Lot| {
            let is_snapshot = matches!(holder.held, Held::Snapshot(_));
            is_older(holder.at, if is_snapshot { limits.max_age.min(IDLE_SNAPSHOT) } else { limits.max_age })
        };
        self.take(Cause::MaxAge, is_old, |_| true);
        // If the pinned alone are over the limit, no expiry can meet it. The rest are then held to it apart.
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
                holder.lots.iter().map(|lot| (holder.devices[lot.folder], &holder.folders[lot.folder])),
            );
        }
        for (device, folder) in folders {
            let Some(floor) = FreeSpace::at(folder, limits) else { continue };
            let goal = at_first[&device].saturating_sub(floor.lacking).max(floor.spared);
            let is_there = |holder: &Holder, lot: &Lot| {
                // A snapshot that is in use would only be taken again.
                let is_in_use =
                    matches!(holder.held, Held::Snapshot(_)) && !is_older(holder.at, SNAPSHOT_IN_USE);
                holder.devices[lot.folder] == device && !is_in_use
            };
            self.take(Cause::MinFree, is_there, |held| held[&device] > goal);
        }
        self
    }

    /// What would be left if all else went.
    fn pinned_bytes(&self) -> u64 {
        let (mut bytes, mut shared) = (0, FxHashMap::default());
        for holder in self.holders.iter().filter(|holder| holder.pin.is_some()) {
            for lot in &holder.lots {
                bytes += lot.bytes;
                shared.extend(
                    lot.shared.iter().map(|(inode, size)| ((holder.devices[lot.folder], *inode), *size)),
                );
            }
        }
        bytes + shared.values().sum::<u64>()
    }

    /// The lots that `fit` and are not doomed yet, in the order in which they go.
    fn lots(&self, fit: impl Fn(&Holder, &Lot) -> bool) -> Vec<(usize, usize)> {
        let mut lots = Vec::new();
        for (number, holder) in self.holders.iter().enumerate() {
            let is_doomed = |lot: &usize| self.doomed.get(&number).is_some_and(|it| it.lots.contains(lot));
            let fitting =
                (0..holder.lots.len()).filter(|lot| !is_doomed(lot) && fit(holder, &holder.lots[*lot]));
            lots.extend(fitting.map(|lot| (number, lot)));
        }
        lots.sort_by_key(|(holder, lot)| !self.holders[*holder].lots[*lot].derived);
        lots
    }

    fn take(
        &mut self,
        cause: Cause,
        fit: impl Fn(&Holder, &Lot) -> bool,
        is_over: impl Fn(&BTreeMap<u64, u64>) -> bool,
    ) {
        let (mut passed_over, mut taken) = (Vec::new(), Vec::new());
        let is_wanted_gone = matches!(cause, Cause::Emptied | Cause::Unfinished);
        for (number, lot) in self.lots(fit) {
            if !is_over(&self.held) {
                break;
            }
            let holder = &self.holders[number];
            match holder.pin {
                Some(pin) if !(is_wanted_gone && holder.is_settled()) => passed_over.push((number, pin)),
                _ => {
                    self.doom(number, lot, cause);
                    taken.push((number, lot));
                }
            }
        }
        if is_over(&self.held) {
            return self.pinned.extend(passed_over);
        }
        // The last to go may be so big that smaller ones before it went for nothing.
        for (number, lot) in taken.into_iter().rev() {
            self.reprieve(number, lot);
            if is_over(&self.held) {
                self.doom(number, lot, cause);
            }
        }
    }

    fn doom(&mut self, number: usize, lot_number: usize, cause: Cause) {
        let holder = &self.holders[number];
        let lot = &holder.lots[lot_number];
        let (device, mut bytes) = (holder.devices[lot.folder], lot.bytes);
        for (inode, size) in &lot.shared {
            let links = self.links.entry((device, *inode)).and_modify(|links| *links -= 1).or_default();
            bytes += if *links == 0 { *size } else { 0 };
        }
        self.held.entry(device).and_modify(|held| *held = held.saturating_sub(bytes));
        let doomed =
            self.doomed.entry(number).or_insert(Doomed { lots: Vec::new(), cause, files: 0, bytes: 0 });
        doomed.lots.push(lot_number);
        doomed.files += lot.files;
        doomed.bytes += bytes;
    }

    /// Takes back one [`Self::doom`].
    fn reprieve(&mut self, number: usize, lot_number: usize) {
        let holder = &self.holders[number];
        let lot = &holder.lots[lot_number];
        let (device, mut bytes) = (holder.devices[lot.folder], lot.bytes);
        for (inode, size) in &lot.shared {
            let links = self.links.entry((device, *inode)).or_default();
            bytes += if *links == 0 { *size } else { 0 };
            *links += 1;
        }
        *self.held.entry(device).or_default() += bytes;
        if let Some(doomed) = self.doomed.get_mut(&number) {
            doomed.lots.retain(|doomed| *doomed != lot_number);
            doomed.files -= lot.files;
            doomed.bytes = doomed.bytes.saturating_sub(bytes);
            if doomed.lots.is_empty() {
                self.doomed.remove(&number);
            }
        }
    }
}

fn is_picked(holder: &Holder, filter: Filter<'_>, snapshots: &[SnapshotDir]) -> bool {
    let is_named = matches!(&holder.held, Held::Snapshot(dir) if snapshots.contains(dir));
    is_named || filter.is_none_or(|filter| holder.operation.as_ref().is_some_and(filter))
}
