//! One operation's journal file, with the ledger that it adds up to.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::format::FORMAT;
use super::ledger::Ledger;
use super::record::Record;
use super::sequence::Sequence;
use super::{Operation, OperationId, Store, lines};
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::text::escape::escape;

/// Records are held back only this soon after a write, so the file's mtime dates those that a crash loses.
const HOLD_BACK: Duration = Duration::from_millis(20);

pub struct Journal {
    pub ledger: Ledger,
    /// It ends in an unfinished line. The call that the line was for never went ahead.
    pub torn: bool,
    path: PathBuf,
    /// Created by the first write, since most commands change nothing.
    file: Option<File>,
    length: u64,
    unwritten: Vec<Record>,
    written_at: Option<Instant>,
    writable: bool,
    sync: bool,
    /// `None` once nothing changes under it any more: what is then observed happened at its last stamp.
    sequence: Option<Arc<Sequence>>,
    /// The records since the last write have their stamp.
    is_stamped: bool,
}

impl Journal {
    pub fn create(store: &Store, id: &OperationId) -> Self {
        Self {
            ledger: Ledger::new(store.trash_of(id)),
            torn: false,
            path: store.journal_path(id),
            file: None,
            length: 0,
            unwritten: Vec::new(),
            written_at: None,
            writable: true,
            sync: store.sync,
            sequence: Some(Arc::clone(&store.sequence)),
            is_stamped: false,
        }
    }

    /// Records added to a journal that is not `writable` stay in memory.
    pub fn read(store: &Store, operation: &Operation, writable: bool) -> Result<Self> {
        let (id, begin) = (&operation.id, &operation.begin);
        if begin.version > FORMAT {
            let message = format!("{id} has format {}, which a newer guard wrote", begin.version);
            return Err(Error::of(ErrorKind::Unsupported, message).with_hint("upgrade guard"));
        }
        let mut journal = Self { writable, sequence: None, ..Self::create(store, id) };
        journal.ledger.times = (operation.first_change(), operation.last_change());
        let path = journal.path.clone();
        let reading = || format!("cannot read {}", escape(&path));
        let mut reader = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(journal),
            file => BufReader::with_capacity(1 << 16, file.context(reading)?),
        };
        let mut line = Vec::new();
        for number in 1u64.. {
            line.clear();
            if reader.read_until(b'\n', &mut line).context(reading)? == 0 {
                break;
            }
            let records = lines::decode::<Vec<Record>>(&line);
            if records.is_none() && !line.ends_with(b"\n") {
                journal.torn = true;
                break;
            }
            if records
                .and_then(|records| records.iter().try_for_each(|one| journal.ledger.apply(one)))
                .is_none()
            {
                return Err(damaged(store, id, &format!("line {number} of {} is damaged", escape(&path))));
            }
            journal.length += line.len() as u64;
        }
        if let Some((identity, from)) = begin.identity.zip(operation.moved_from.as_ref()) {
            journal.ledger.move_workspace(identity, from, &begin.workspace);
        }
        journal.ledger.follow_devices();
        Ok(journal)
    }

    /// For one that was read, and is to record new changes.
    pub fn go_on(&mut self, store: &Store) {
        self.sequence = Some(Arc::clone(&store.sequence));
    }

    pub fn record(&mut self, record: Record) {
        if matches!(record, Record::Touch(..) | Record::Seen(..) | Record::Found(..)) {
            self.stamp();
        }
        self.record_unstamped(record);
    }

    /// For what belongs to the same moment as the last record.
    pub fn record_unstamped(&mut self, record: Record) {
        let applied = self.ledger.apply(&record);
        debug_assert!(applied.is_some(), "{record:?} refers to nothing");
        if self.writable && applied.is_some() {
            self.unwritten.push(record);
        }
    }

    pub fn stamp_anew(&mut self) {
        self.is_stamped = false;
    }

    pub(super) fn stamp(&mut self) {
        let Some(sequence) = &self.sequence else { return };
        if std::mem::replace(&mut self.is_stamped, true) {
            return;
        }
        let last = self.ledger.stamps.last().copied();
        let stamp = sequence.after(last);
        if Some(stamp) != last {
            self.record(Record::Stamp(stamp));
        }
    }

    /// Whether the newest record starts a slot, and can wait for the next write.
    pub fn may_hold_back_slot(&self) -> bool {
        !self.sync
            && matches!(self.unwritten.last(), Some(Record::Slot(..)))
            && self.written_at.is_some_and(|at| at.elapsed() < HOLD_BACK)
    }

    /// Writes out a long run of records in pieces, so that memory stays flat. Failures wait for `flush`.
    pub fn spill(&mut self) {
        if !self.unwritten.is_empty() && self.unwritten.len().is_multiple_of(512) {
            self.flush().or_log("write the journal yet");
        }
    }

    /// Appends what was recorded, as one line. After a failure it is still held, and tried again.
    pub fn flush(&mut self) -> io::Result<()> {
        self.stamp_anew();
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let mut line = Vec::with_capacity(128 * self.unwritten.len());
        lines::encode(&self.unwritten, &mut line);
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.open()?),
        };
        // A half-written line is overwritten by the next try, which begins with the same records.
        file.write_all_at(&line, self.length)?;
        if self.sync {
            file.sync_data()?;
        }
        self.length += line.len() as u64;
        self.unwritten.clear();
        self.written_at = Some(Instant::now());
        Ok(())
    }

    /// For records that a power cut must not lose, whatever the store's setting.
    pub fn flush_to_disk(&mut self) -> io::Result<()> {
        self.sync = true;
        self.flush()
    }

    fn open(&self) -> io::Result<File> {
        let file =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&self.path)?;
        if self.torn {
            file.set_len(self.length)?;
        }
        if self.sync {
            super::sync_folder_of(&self.path)?;
        }
        Ok(file)
    }
}

pub fn damaged(store: &Store, id: &OperationId, fault: &str) -> Error {
    Error::of(ErrorKind::Damaged, format!("cannot read the journal of {id}: {fault}")).with_hint(format!(
        "its saved files are still in {}; `guard verify` checks the rest of the store",
        escape(store.trash_of(id))
    ))
}
