//! A big file that is replaced is kept as its inode, so a step that regenerates it unchanged would store it
//! again each time. Once the operation has closed, such an inode becomes a copy, and copies share an object.

use std::fs;

use super::journal::Journal;
use super::objects;
use super::record::{Content, NodeId, Record};
use super::recorder::Recorder;
use super::{OperationId, Store, Threshold, private_folder, retention};
use crate::disk::{Stat, content, meta};
use crate::error::{Context, OrLog, Result};

/// It is hashed with the store locked.
const LARGEST_SHARED: u64 = 256 << 20;

impl Recorder {
    pub(super) fn share_replaced(&self) {
        let ledger = self.ledger();
        let mut alike = Vec::new();
        for (old, new) in ledger.slots.iter().filter_map(|slot| slot.before.zip(slot.now)) {
            let (node, successor) = (ledger.node(old), ledger.node(new));
            let Some(was) = node.was.as_deref().filter(|was| was.is_file() && was.links == 1) else {
                continue;
            };
            let is_big = (Threshold::Large.bytes()..=LARGEST_SHARED).contains(&was.size);
            let is_only_kept = node.kept == Some(0) && node.saved.is_none();
            if is_big && is_only_kept && successor.stat().is_some_and(|now| now.size == was.size) {
                alike.push(old);
            }
        }
        if let Some(background) = &self.store.background
            && !alike.is_empty()
        {
            let (store, id) = (self.store.clone(), self.id.clone());
            background.run(move || {
                alike.into_iter().try_for_each(|node| store.turn_into_copy(&id, node)).or_log("share a file");
            });
        }
    }
}

impl Store {
    /// In an order that leaves the file whole under a name that the journal knows, wherever this stops.
    fn turn_into_copy(&self, id: &OperationId, node: NodeId) -> Result<()> {
        let _lock = self.lock()?;
        let operation = self.find(id)?;
        let is_untouched = operation.reverted_by.is_none() && operation.partly_reverted_by.is_empty();
        if !is_untouched || retention::needed_by_replays(self)?.contains(id) {
            return Ok(());
        }
        let mut journal = Journal::read(self, &operation, true)?;
        let (kept, copy) = (journal.ledger.kept_path(node, 0), journal.ledger.copy_path(node, 0));
        let mut convert = || {
            // Whoever still has it open could write to it, and so to every copy that shares it.
            let is_closed = crate::platform::files::take_lease(&content::open(&kept)?);
            let file = content::open(&kept)?;
            let found = Stat::from(file.metadata()?);
            let was = journal.ledger.node(node).was.as_deref().copied();
            let is_settled = is_closed && found.links == 1;
            let Some(was) = was.filter(|was| is_settled && was.looks_like(&found)) else { return Ok(()) };
            let hash = content::hash(&file, was.size, None)?;
            let xattrs = meta::xattrs(&kept);
            let object = self.objects().join(&hash);
            let has_twin = objects::link_to_twin(&object, &file, was.size, &copy);
            if !has_twin {
                fs::hard_link(&kept, &copy)?;
            }
            journal.record(Record::Meta(node, was, xattrs));
            journal.record(Record::Content(node, Content::Copy { trash: 0, hash: Some(hash) }));
            journal.record(Record::Released(node));
            journal.flush_to_disk()?;
            fs::remove_file(&kept)?;
            if has_twin {
                Ok(())
            } else {
                private_folder(&self.objects()).and_then(|()| fs::hard_link(&copy, object))
            }
        };
        convert().context(|| format!("cannot share a file of {id}"))
    }
}
