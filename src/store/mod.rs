//! The journal and the trash. docs/store.md describes the format.

mod background;
mod editor;
mod effect;
mod files;
mod format;
mod handover;
mod ids;
mod index;
mod journal;
mod ledger;
pub mod lines;
mod lookup;
mod objects;
mod observe;
mod operation;
pub mod outside;
mod placing;
mod quiet;
mod record;
mod recorder;
pub mod retention;
mod saving;
mod sequence;
mod sharing;
pub mod snapshots;
mod summary;
mod thresholds;
mod transcript;
mod trash;
mod turns;
pub mod verify;
mod whereabouts;
mod written;

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use editor::Editor;
pub use effect::{Effect, Fault};
pub use files::{private_folder, private_log, replace_private, sync_folder_of};
pub use handover::Stake;
pub use ids::{NodeId, OperationId, SessionId, TurnId};
pub use index::new_id;
pub use ledger::Ledger;
pub use objects::{CopyJob, is_hash};
pub use operation::{Begin, Ending, Event, Kind, Operation, Progress, Reverts};
pub use record::{Content, Touch};
pub use recorder::{Recorder, Spot, Trouble};
pub use sequence::Stamp;
pub use summary::Summary;
pub use thresholds::Threshold;
pub use turns::Turn;

use self::background::Background;
use self::journal::Journal;
use self::operation::Head;
use self::sequence::Sequence;
use self::whereabouts::Whereabouts;
use crate::disk::identity::Identity;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::platform::outer;
use crate::text::escape::escape;

/// A supervisor notices a request to close within a fraction of this.
const CLOSE_WAIT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
    sync: bool,
    home: PathBuf,
    /// Its marker names an earlier format, and moves on with the first operation that is begun.
    is_outdated: bool,
    /// Of the work that an operation writes. Otherwise it keeps only hashes.
    keeps_content: bool,
    sequence: Arc<Sequence>,
    whereabouts: Arc<Whereabouts>,
    background: Option<Arc<Background>>,
    /// Two threads that made a trash at once would each put back a different time of its parent.
    making_trash: Arc<Mutex<()>>,
}

impl Store {
    /// For a supervisor: hashing goes on beside its work. It must call [`Self::finish_background`].
    pub fn with_background(self) -> Self {
        Self { background: Some(Arc::default()), ..self }
    }

    /// For editors that never work on one path at the same time, so that they need no order among themselves.
    pub fn for_disjoint_edits(&self) -> Self {
        Self { sequence: Arc::new(self.sequence.for_disjoint_writers()), ..self.clone() }
    }

    pub fn has_background_work(&self) -> bool {
        self.background.as_ref().is_some_and(|background| background.is_busy())
    }

    pub fn finish_background(&self) {
        self.background.iter().for_each(|background| background.finish());
    }

    /// Locked shared to append to the index, and exclusively to replace it.
    fn index_gate(&self) -> io::Result<File> {
        File::open(self.heads())
    }

    pub fn unwritable(&self, cause: io::Error) -> Error {
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "`guard trash empty` frees the space that it holds"
            }
            _ => "check its owner and mode, or point GUARD_HOME at a folder that you can write to",
        };
        Error::caused(format!("cannot write to the store {}", escape(&self.root)), cause)
            .with_kind(ErrorKind::Store)
            .with_hint(hint)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn syncs(&self) -> bool {
        self.sync
    }

    /// False once somebody has deleted it.
    pub fn exists(&self) -> bool {
        self.heads().is_dir()
    }

    pub fn replays(&self) -> PathBuf {
        self.root.join("replays")
    }

    fn heads(&self) -> PathBuf {
        self.root.join("ops")
    }

    fn own_trash(&self) -> PathBuf {
        self.root.join("trash")
    }

    fn index_path(&self) -> PathBuf {
        self.root.join("index")
    }

    pub fn lock_path(&self) -> PathBuf {
        self.root.join("lock")
    }

    fn head_path(&self, id: &OperationId) -> PathBuf {
        self.heads().join(id.as_str())
    }

    fn journal_path(&self, id: &OperationId) -> PathBuf {
        self.head_path(id).with_extension("journal")
    }

    /// The operation's folder in the store's own trash.
    pub fn trash_of(&self, id: &OperationId) -> PathBuf {
        self.own_trash().join(id.as_str())
    }

    /// Starts an operation. It counts as running for as long as the recorder lives.
    pub fn begin(&self, mut begin: Begin) -> io::Result<Recorder> {
        if self.is_outdated {
            self.write_marker()?;
        }
        begin.identity = Identity::of(&begin.workspace);
        begin.command = crate::text::secrets::mask(&begin.command);
        if begin.turn.is_none() && begin.reverts.is_none() {
            begin.turn = begin.session.as_ref().and_then(|session| self.current_turn(session));
        }
        let (id, file) = loop {
            let id = OperationId::random();
            match OpenOptions::new().append(true).create_new(true).mode(0o600).open(self.head_path(&id)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => break (id, file?),
            }
        };
        let mut head = Head { file, length: 0 };
        let mut announce = || {
            head.file.lock()?;
            head.append(&Event::Begin(begin.clone()))?;
            if self.sync {
                head.file.sync_data()?;
            }
            let gate = self.index_gate()?;
            gate.lock_shared()?;
            let appended = index::append(&self.index_path(), &id, self.sync);
            // Explicitly, since a process forked meanwhile may hold the descriptor too.
            gate.unlock().and(appended)
        };
        announce().inspect_err(|_| {
            fs::remove_file(self.head_path(&id)).or_log("remove half a head");
        })?;
        log::debug!("began {id}, {:?}", begin.kind);
        let journal = Journal::create(self, &id);
        Ok(Recorder::new(self, id, begin, head, journal))
    }

    /// Starts an operation in which guard itself changes files.
    pub fn edit_as(&self, mut begin: Begin) -> Result<Editor> {
        if let Some(outer) = self.borrow()? {
            begin.session = begin.session.or(Some(outer.session_or_id()));
        }
        let insists = begin.kind != Kind::Apply;
        Ok(Editor::new(self.begin(begin).map_err(|error| self.unwritable(error))?, insists))
    }

    /// Under a guard, gets this process leave to write here, and returns the operation that it runs in.
    pub fn borrow(&self) -> Result<Option<Operation>> {
        outer::borrow_store()?.map(|id| self.find(&id)).transpose()
    }

    /// Goes on with a rollback or redo whose process died.
    pub fn resume(&self, operation: &Operation) -> Result<Editor> {
        let mut recorder = self.take_over(operation)?;
        recorder.journal.go_on(self);
        // It may have died between recording a move to the trash and making it. Left like that, the
        // file would count as saved, and be deleted without more ado.
        let ledger = recorder.ledger();
        let kept =
            ledger.numbered_nodes().filter_map(|(id, node)| Some((id, ledger.kept_path(id, node.kept?))));
        let unmoved: Vec<_> =
            kept.filter(|(_, path)| !matches!(crate::disk::lstat(path), Ok(Some(_)))).collect();
        unmoved.into_iter().for_each(|(id, _)| recorder.journal.record(record::Record::Released(id)));
        Ok(Editor::new(recorder, true))
    }

    /// Makes sure that nothing more is added to an operation, and returns it as it then is.
    pub fn close(&self, operation: &Operation) -> Result<Operation> {
        if operation.progress == Progress::Running {
            self.append(&operation.id, &Event::CloseRequested)?;
            // A supervisor that watches held files wakes at this, and any other at its next tick.
            private_log(&self.lock_path()).or_log("wake a supervisor");
        }
        if operation.progress != Progress::Closed {
            let mut recorder = self.take_over(operation)?;
            let latest = self.find(&operation.id)?;
            if latest.closed.is_none() {
                let last_alive = operation.interrupted.unwrap_or_else(crate::disk::Time::now);
                self.append(&operation.id, &Event::Interrupted(last_alive))?;
                recorder.interrupted = Some(last_alive);
                recorder.close().map_err(|error| self.unwritable(error))?;
            }
        }
        self.find(&operation.id)
    }

    fn take_over(&self, operation: &Operation) -> Result<Recorder> {
        let id = &operation.id;
        let head = Head::open(&self.head_path(id)).map_err(|error| self.unwritable(error))?;
        let start = Instant::now();
        while matches!(head.file.try_lock(), Err(TryLockError::WouldBlock)) {
            if start.elapsed() > CLOSE_WAIT {
                return Err(Error::of(
                    ErrorKind::Conflict,
                    format!("{id} is still changing files, and does not answer"),
                )
                .with_hint("it may be waiting at a prompt; try again once it has ended"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(Recorder::new(
            self,
            id.clone(),
            operation.begin.clone(),
            head,
            Journal::read(self, operation, true)?,
        ))
    }

    pub fn append(&self, id: &OperationId, event: &Event) -> Result<()> {
        Head::open(&self.head_path(id))
            .and_then(|mut head| {
                head.append(event)?;
                if self.sync { head.file.sync_data() } else { Ok(()) }
            })
            .map_err(|error| self.unwritable(error))
    }

    /// Deletes an operation and all that it saved. Its id stays in the index, where it is passed over.
    fn forget(&self, id: &OperationId, other_trashes: &[PathBuf]) -> io::Result<()> {
        other_trashes.iter().try_for_each(|folder| trash::destroy(folder))?;
        [self.trash_of(id), self.written_path(id), self.journal_path(id), self.head_path(id)]
            .iter()
            .try_for_each(|path| trash::destroy(path))
    }

    /// Held by whoever takes files out of the trash, so that two never do at once.
    pub fn lock(&self) -> Result<File> {
        let locked = private_log(&self.lock_path()).and_then(|file| file.lock().map(|()| file));
        locked.map_err(|error| self.unwritable(error))
    }
}
