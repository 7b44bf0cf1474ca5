//! Looks at every touched slot, and records what is there now.

use std::fs::File;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Threshold;
use super::journal::Journal;
use super::ledger::Ledger;
use super::objects::ctime_tells_all;
use super::operation::{Begin, Kind};
use super::record::{Content, Details, NodeId, Record, SlotId, State, Touch};
use super::written::Left;
use crate::disk::spelling::{self, Spellings};
use crate::disk::{self, Stat, Time, content, git, git_index, meta};

/// Which files in a folder that the operation made count as its work, though the journal does not name them.
#[derive(Clone, Copy)]
pub enum Adoption {
    Nothing,
    /// Static capture sees no calls, so it takes all that is newer than its start.
    NewSince(Time),
    /// A supervisor that died may have held back the records of its last moment.
    BornAround(Time),
}

impl Adoption {
    pub fn of(begin: &Begin, interrupted: Option<Time>) -> Self {
        match interrupted {
            _ if begin.static_capture => Self::NewSince(begin.at),
            Some(last_alive) if matches!(begin.kind, Kind::Exec | Kind::Edits) => {
                Self::BornAround(last_alive)
            }
            _ => Self::Nothing,
        }
    }

    fn takes(self, stat: &Stat, is_known: bool) -> bool {
        // File times come from a clock that lags a little.
        const LAG: i64 = 20_000_000;
        match self {
            Self::Nothing => false,
            Self::NewSince(start) => {
                let is_new = |time: i64| time >= start.nanos() - LAG;
                // `cp -p` gives a new file an old mtime, and on a Mac that pulls its birth time back too.
                let may_be_backdated = is_new(stat.ctime) && stat.born == stat.mtime.nanos();
                is_known || stat.born == 0 || is_new(stat.born) || (may_be_backdated && disk::births_move())
            }
            Self::BornAround(last_alive) => {
                let born = if stat.born == 0 { stat.ctime } else { stat.born };
                !is_known
                    && (last_alive.plus_seconds(-1).nanos()..last_alive.plus_seconds(1).nanos())
                        .contains(&born)
            }
        }
    }
}

pub struct Observed {
    /// The files that were written.
    pub left: Vec<Left>,
    /// Why some slot could not be looked at. It stays touched.
    pub failure: Option<std::io::Error>,
}

/// Slots whose node `is_busy` stay touched, to be looked at again.
pub fn observe(journal: &mut Journal, adoption: Adoption, is_busy: &dyn Fn(&Stat) -> bool) -> Observed {
    observe_due(journal, adoption, is_busy, &|_| true)
}

/// The same while the operation runs: slots that are not due stay touched as well.
pub fn observe_some(
    journal: &mut Journal,
    is_busy: &dyn Fn(&Stat) -> bool,
    is_due: &dyn Fn(SlotId) -> bool,
) -> Observed {
    observe_due(journal, Adoption::Nothing, is_busy, is_due)
}

fn observe_due(
    journal: &mut Journal,
    adoption: Adoption,
    is_busy: &dyn Fn(&Stat) -> bool,
    is_due: &dyn Fn(SlotId) -> bool,
) -> Observed {
    let mut waiting = std::mem::take(&mut journal.ledger.touched);
    journal.ledger.touched.extend(waiting.extract_if(.., |slot| !is_due(*slot)));
    let is_partial = !journal.ledger.touched.is_empty();
    let mut observer = Observer {
        journal,
        is_busy,
        adoption,
        adopted: Vec::new(),
        left: Vec::new(),
        spellings: Spellings::default(),
        failure: None,
    };
    let mut folders = FxHashMap::default();
    waiting.sort_unstable();
    waiting.dedup();
    waiting.retain(|slot| observer.journal.ledger.slot(*slot).touch.is_some());
    // A folder that moved has a path only once its new slot is seen, so this takes several rounds.
    loop {
        let count = waiting.len();
        folders.retain(|_, path: &mut Option<PathBuf>| path.is_some());
        waiting.retain(|id| {
            let ledger = &observer.journal.ledger;
            let slot = ledger.slot(*id);
            let folder = folders.entry(slot.folder).or_insert_with(|| settled_path(ledger, slot.folder));
            let path = match ledger.anchored() {
                Some((workspace, path)) if workspace == *id => Some(path.to_owned()),
                _ => folder.as_ref().map(|folder| folder.join(&*slot.name)),
            };
            path.map(|path| observer.see(*id, &path)).is_none()
        });
        if waiting.len() == count {
            break;
        }
        waiting.append(&mut observer.adopted);
    }
    // Their folders are gone, unless one is on its way to a slot that has not been seen.
    if is_partial || observer.failure.is_some() {
        observer.journal.ledger.touched.append(&mut waiting);
    }
    for slot in waiting {
        observer.record(slot, None, None);
    }
    Observed { left: observer.left, failure: observer.failure }
}

fn settled_path(ledger: &Ledger, folder: NodeId) -> Option<PathBuf> {
    let mut node = folder;
    for _ in 0..ledger.nodes.len() {
        if node == NodeId::ROOT {
            return Some(ledger.path_after(ledger.node(folder).last_slot));
        }
        let slot = ledger.slot(ledger.node(node).last_slot);
        if slot.now != Some(node) || slot.touch > Some(Touch::Alter) {
            break;
        }
        node = slot.folder;
    }
    None
}

struct Observer<'a> {
    journal: &'a mut Journal,
    is_busy: &'a dyn Fn(&Stat) -> bool,
    adoption: Adoption,
    adopted: Vec<SlotId>,
    left: Vec<Left>,
    failure: Option<std::io::Error>,
    spellings: Spellings,
}

impl Observer<'_> {
    fn see(&mut self, id: SlotId, path: &Path) {
        let slot = self.journal.ledger.slot(id);
        let may_be_renamed = slot.touch > Some(Touch::Alter);
        let may_be_deleted = may_be_renamed && slot.now.is_some();
        let mut found = disk::lstat(path);
        if matches!(found, Ok(Some(_))) {
            // First, since the name would be found again if another spelling of it were made meanwhile.
            if may_be_deleted && spelling::is_gone(path) {
                return self.record(id, Some(path), None);
            }
            if let Some(own) = self.spellings.respelt(path)
                && may_be_renamed
            {
                return self.see_respelt(id, path, &own);
            }
            // After a write under another spelling, the first answer may have come from a stale cache.
            if self.spellings.is_blind_at(path) && spelling::is_there(path) {
                found = disk::lstat(path);
            }
        }
        match found {
            Ok(found) => self.record(id, Some(path), found),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                self.journal.record(Record::Seen(id, self.journal.ledger.slot(id).now, None));
            }
            // It stays touched, to be looked at again. If the operation closes first, rollback says so.
            Err(error) => {
                log::warn!("cannot observe {}: {error}", path.display());
                self.journal.ledger.touched.push(id);
                self.failure = Some(error);
            }
        }
    }

    /// On a disk that ignores case, what `path` finds is the file of another name, `own`.
    fn see_respelt(&mut self, id: SlotId, path: &Path, own: &Path) {
        let ledger = &self.journal.ledger;
        let (slot, name) = (ledger.slot(id), own.file_name().unwrap_or_default());
        if slot.touch >= Some(Touch::Fill) && ledger.slot_of(slot.folder, name).is_none() {
            let (folder, added) = (slot.folder, ledger.slots.len() as SlotId);
            self.journal.record(Record::Slot(folder, name.into(), None));
            self.journal.record(Record::Touch(added, Touch::Fill));
            self.adopted.push(added);
        }
        self.record(id, Some(path), None);
    }

    fn record(&mut self, id: SlotId, path: Option<&Path>, found: Option<Stat>) {
        let slot = self.journal.ledger.slot(id);
        let (held, touch @ Some(_)) = (slot.now, slot.touch) else { return };
        let known = found.and_then(|stat| self.journal.ledger.occupant(id, &stat));
        let is_busy = found.is_some_and(|stat| (self.is_busy)(&stat));
        // A server may hold a file open for days, and looking at it again and again would say nothing.
        if is_busy && touch == Some(Touch::Alter) && known == held {
            return self.journal.ledger.touched.push(id);
        }
        let record = match (path.zip(found), known) {
            _ if touch == Some(Touch::Alter) && (known.is_none() || known != held) => {
                // Somebody else removed or replaced it. A made node keeps its state, which no longer fits.
                let made = held.map(|node| self.journal.ledger.node(node)).filter(|node| node.was.is_none());
                Record::Seen(id, held, made.and_then(|node| node.now.as_deref().cloned()))
            }
            (Some((path, stat)), Some(node)) => {
                Record::Seen(id, known, Some(self.state(id, Some(node), path, stat)))
            }
            (Some((path, stat)), None) if touch >= Some(Touch::Fill) => {
                Record::Found(id, self.state(id, None, path, stat))
            }
            // Nothing, or something that the operation cannot have put there.
            _ => Record::Seen(id, None, None),
        };
        let has_new_state = matches!(record, Record::Found(..)) || (known.is_some() && found.is_some());
        self.journal.record(record);
        if has_new_state && !is_busy {
            self.note_written(id, path);
        }
        if let Some(path) = path
            && !matches!(self.adoption, Adoption::Nothing)
        {
            self.adopt(id, path);
        }
        if is_busy && self.journal.ledger.slot(id).now.is_some() {
            self.journal.record(Record::Touch(id, Touch::Alter));
        }
        self.journal.spill();
    }

    fn note_written(&mut self, slot: SlotId, path: Option<&Path>) {
        let ledger = &self.journal.ledger;
        let Some((node, path)) = ledger.slot(slot).now.zip(path) else { return };
        log::debug!("observed {}", path.display());
        self.left.extend(Left::of(ledger, node, path));
    }

    fn adopt(&mut self, slot: SlotId, path: &Path) {
        let ledger = &self.journal.ledger;
        let is_made_folder = |id: &NodeId| ledger.node(*id).was.is_none() && ledger.node(*id).is_dir();
        let Some(folder) = ledger.slot(slot).now.filter(is_made_folder) else { return };
        for name in disk::names_in(path).unwrap_or_default() {
            let ledger = &self.journal.ledger;
            if ledger.slot_of(folder, &name).is_none()
                && let Ok(Some(stat)) = disk::lstat(&path.join(&name))
                && self.adoption.takes(&stat, ledger.node_of(&stat).is_some())
            {
                let id = ledger.slots.len() as SlotId;
                self.journal.record(Record::Slot(folder, name, None));
                self.journal.record(Record::Touch(id, Touch::Fill));
                self.adopted.push(id);
            }
        }
        if self.journal.ledger.slot(slot).touch.is_some() {
            self.adopted.push(slot);
        }
    }

    fn state(&mut self, slot: SlotId, id: Option<NodeId>, path: &Path, stat: Stat) -> State {
        let ledger = &self.journal.ledger;
        let node = id.map(|id| ledger.node(id));
        let mut details = Details::default();
        if node.is_some_and(|node| node.saved.is_some()) {
            details.xattrs = meta::xattrs(path);
        }
        let written =
            stat.is_file() && node.is_none_or(|node| node.was.is_none() || node.content().is_some());
        if written && git_index::has_index_name(path) {
            details.staged = git_index::staged_digest(path);
        }
        if written && ledger.slot(slot).before.is_none() {
            details.packed = git::packed_value(path);
        }
        if stat.is_symlink() {
            details.target = content::hash_of_target(path);
        }
        if details.staged.is_some() && node.is_none_or(|node| node.was.is_none()) {
            let old =
                ledger.slot(slot).before.and_then(|old| Some(ledger.kept_path(old, ledger.node(old).kept?)));
            details.keeps_old = old.and_then(|old| git_index::staged_digest_as(&old, path)) == details.staged;
        }
        if let Some(id) = id
            && written
            && ledger.node(id).content().is_some()
            && let Ok(file) = content::open(path)
        {
            details.keeps_old |= keeps_old_content(ledger, id, &file, &stat);
        }
        State { stat, details: (details != Details::default()).then(|| Box::new(details)) }
    }
}

fn keeps_old_content(ledger: &Ledger, id: NodeId, file: &File, now: &Stat) -> bool {
    let node = ledger.node(id);
    match (node.was.as_deref(), node.content()) {
        (Some(was), _) if now.size < was.size => false,
        (Some(was), Some(Content::Prefix { ends })) => content::ends(file, was.size).ok() == Some(*ends),
        (Some(was), Some(Content::Copy { trash, .. })) => {
            let saved_at = ledger.stamp(node.first_slot.and_then(|slot| ledger.slot(slot).began));
            let is_surely_unchanged = was.ctime == now.ctime
                && was.size >= Threshold::Large.bytes()
                && was.looks_like(now)
                && saved_at.is_some_and(|stamp| ctime_tells_all(file, now, stamp.at));
            is_surely_unchanged
                || content::open(&ledger.copy_path(id, *trash))
                    .is_ok_and(|copy| content::start_alike(&copy, file, was.size))
        }
        _ => false,
    }
}
