//! One operation's write-ahead log file, and the state that its records add up to.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::record::Record;
use super::state::LogState;
use crate::error::{Context, OrLog, Result};
use crate::platform::files::{self, FileExt};
use crate::store::operations::journal::damaged;
use crate::store::sequence::Sequence;
use crate::store::{Operation, OperationId, Store, lines, sync_folder_of};
use crate::text::escape::escape;

/// The longest that records may stay in memory after the last write to the log. Recovery after a crash relies on the
/// log's mtime to date the records that were lost.
const LONGEST_DELAY: Duration = Duration::from_millis(20);

/// A write-ahead log. A record takes effect in `state` at once, and reaches the disk at the next [`Wal::flush`].
pub struct Wal {
    pub state: LogState,
    /// Whether the log file ends in an unfinished line. The system call that the line was written for never went ahead.
    pub torn: bool,
    path: PathBuf,
    /// The file is created by the first write, because most commands change nothing.
    file: Option<File>,
    length: u64,
    unwritten: Vec<Record>,
    written_at: Option<Instant>,
    writable: bool,
    sync: bool,
    /// The counter that orders all changes in the store, from which the log takes *stamps*, which are positions in that
    /// order. It is `None` once the operation is over, and later records then share the operation's last stamp.
    sequence: Option<Arc<Sequence>>,
    /// Whether a stamp has been taken for the records that are being added.
    is_stamped: bool,
}

impl Wal {
    pub fn create(store: &Store, id: &OperationId) -> Self {
        Self {
            state: LogState::new(store.trash_of(id)),
            torn: false,
            path: store.wal_path(id),
            file: None,
            length: 0,
            unwritten: Vec::new(),
            written_at: None,
            writable: true,
            sync: store.syncs(),
            sequence: Some(Arc::clone(&store.sequence)),
            is_stamped: false,
        }
    }

    /// Makes a log for an operation that is over. Records that are added to it stay in memory.
    pub fn in_memory(store: &Store, operation: &Operation) -> Self {
        let mut wal = Self { writable: false, sequence: None, ..Self::create(store, &operation.id) };
        wal.state.times = (operation.first_change(), operation.last_change());
        wal
    }

    /// Reads an operation's log, or returns `None` if it has none. New records reach the disk only if `writable`.
    pub fn read(store: &Store, operation: &Operation, writable: bool) -> Result<Option<Self>> {
        let (id, mut wal) = (&operation.id, Self { writable, ..Self::in_memory(store, operation) });
        let path = wal.path.clone();
        let reading = || format!("cannot read {}", escape(&path));
        let mut reader = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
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
                wal.torn = true;
                break;
            }
            if records.and_then(|records| records.iter().try_for_each(|one| wal.state.apply(one))).is_none() {
                return Err(damaged(store, id, &format!("line {number} of {} is damaged", escape(&path))));
            }
            wal.length += line.len() as u64;
        }
        wal.follow_moves(operation);
        Ok(Some(wal))
    }

    /// Updates the log's paths and device numbers, in case the workspace was renamed or a disk was mounted again.
    pub fn follow_moves(&mut self, operation: &Operation) {
        if let Some((identity, from)) = operation.begin.identity.zip(operation.moved_from.as_ref()) {
            self.state.move_workspace(identity, from, &operation.begin.workspace);
        }
        self.state.follow_devices();
    }

    /// Returns whether any record has been written to the disk.
    pub fn exists(&self) -> bool {
        self.length > 0
    }

    /// Adds a record. One that says when a name changed is preceded by a stamp, which orders it among all operations.
    pub fn record(&mut self, record: Record) {
        if matches!(record, Record::Touch(..) | Record::Seen(..) | Record::Found(..)) {
            self.stamp();
        }
        self.record_unstamped(record);
    }

    /// Adds a record without a new stamp, for something that happened at the same moment as the previous record.
    pub fn record_unstamped(&mut self, record: Record) {
        let applied = self.state.apply(&record);
        debug_assert!(applied.is_some(), "{record:?} refers to nothing");
        if self.writable && applied.is_some() {
            self.unwritten.push(record);
        }
    }

    /// Makes the next record take a new stamp, because other operations may have made changes since the last one.
    pub fn expire_stamp(&mut self) {
        self.is_stamped = false;
    }

    /// Takes a stamp for the records that follow, unless one has been taken since the last [`Self::expire_stamp`].
    pub(super) fn stamp(&mut self) {
        let Some(sequence) = &self.sequence else { return };
        if std::mem::replace(&mut self.is_stamped, true) {
            return;
        }
        let last = self.state.stamps.last().copied();
        let stamp = sequence.after(last);
        if Some(stamp) != last {
            self.record(Record::Stamp(stamp));
        }
    }

    /// Returns whether the newest record only introduces a directory entry, and may stay in memory until the next write
    /// to the log.
    pub fn may_delay_slot(&self) -> bool {
        !self.sync
            && matches!(self.unwritten.last(), Some(Record::Slot(..)))
            && self.written_at.is_some_and(|at| at.elapsed() < LONGEST_DELAY)
    }

    /// Flushes after every 512 records, to limit memory use. A failure is left for the next `flush` to report.
    pub fn spill(&mut self) {
        if !self.unwritten.is_empty() && self.unwritten.len().is_multiple_of(512) {
            self.flush().or_log("write the journal yet");
        }
    }

    /// Appends the unwritten records as one line. After a failure they stay in memory, and the next flush tries again.
    pub fn flush(&mut self) -> io::Result<()> {
        self.expire_stamp();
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
            files::sync_data(file)?;
        }
        self.length += line.len() as u64;
        self.unwritten.clear();
        self.written_at = Some(Instant::now());
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        let file = files::private_options().write(true).create(true).truncate(false).open(&self.path)?;
        if self.torn {
            file.set_len(self.length)?;
        }
        if self.sync {
            sync_folder_of(&self.path)?;
        }
        Ok(file)
    }
}
