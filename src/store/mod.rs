//! The store: all history, and every saved version of a file. docs/store.md describes its format.

mod background;
pub mod content;
pub mod files;
mod format;
mod ids;
pub mod lines;
mod lookup;
mod migrate;
mod operations;
pub mod retention;
mod sequence;
pub mod snapshots;
pub mod space;
pub mod tally;
mod thresholds;
pub mod tracks;
pub mod trash;
mod trashed;
mod turns;
pub mod verify;
mod version;
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "parts serve only the supervisor")
)]
mod wal;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use files::{Lock, private_folder, private_log, replace_private, sync_folder_of};
pub use ids::{OperationId, SessionId, TurnId};
pub use operations::classify::ChangeClassifier;
pub use operations::head::{Finished, Head, amend, append_event, span_of};
pub use operations::index::new_id;
pub use operations::journal::{self, Journal};
pub use operations::operation::{
    Begin, Ending, Event, Kind, Operation, Progress, Remainder, Reverts, SideEffect, SideEffectKind, Target,
};
pub use operations::summary::Summary;
pub use operations::workspaces;
pub use sequence::Stamp;
pub use thresholds::Threshold;
pub use trashed::{Fault, Trashed, TrashedInode};
pub use turns::Turn;
pub use version::{Author, Content, Extra, Fields, PathChange, Unsaved, Version};
#[cfg(target_os = "linux")]
pub use wal::{ChangeTarget, Copied, CopyJob, Involvement, NodeId, RecordError, Recorder, Touch};
pub use wal::{Editor, await_holders};

use self::background::Background;
use self::content::ContentStore;
use self::operations::decisions::Decisions;
use self::operations::workspaces::WorkspaceLocator;
use self::sequence::Sequence;
use self::snapshots::checkpoints::Checkpoints;
use self::turns::Turns;
use crate::config::{Config, StoreConfig};
use crate::disk::value::ValueClassifier;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::platform::outer;
use crate::text::escape::escape;

/// The version of the store's format that this guard writes.
const FORMAT: u32 = 3;

/// Returns the folder that has a subfolder for each workspace to which a database has been added.
pub fn databases_folder(store_root: &Path) -> PathBuf {
    store_root.join("databases")
}

/// A handle on the store, which is the folder that holds all history and all saved files.
///
/// An open store has the current format. The handle is cheap to clone, and any number of processes may use one store at
/// once, because they coordinate through file locks.
#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
    /// The user's home folder, which the classifier needs to recognise shared caches.
    home: PathBuf,
    limits: StoreConfig,
    content: ContentStore,
    sequence: Arc<Sequence>,
    locator: Arc<WorkspaceLocator>,
    /// The threads that hash files and write journals, or `None` if that work is done on the calling thread.
    background: Option<Arc<Background>>,
}

impl Store {
    /// Opens the store, creating it (mode 0700) if need be.
    pub fn open(config: &Config) -> Result<Self> {
        let places = &config.places;
        let store = Self {
            root: places.store.clone(),
            limits: config.store.clone(),
            content: ContentStore::new(places.store.join("content"), config.store.sync),
            home: places.home.clone(),
            sequence: Arc::new(Sequence::new(places.store.join("sequence"))),
            locator: Arc::new(WorkspaceLocator::seen_from(&places.workspace)),
            background: None,
        };
        format::prepare(&store).map(|()| store)
    }

    /// Returns a handle that does slow hashing and journal writing on other threads. The caller must call
    /// [`Self::finish_background`] before it exits.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn with_background(self) -> Self {
        Self { background: Some(Arc::default()), ..self }
    }

    pub fn has_background_work(&self) -> bool {
        self.background.as_ref().is_some_and(|background| background.is_busy())
    }

    /// Waits for the threads that [`Self::with_background`] allowed.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn finish_background(&self) {
        self.background.iter().for_each(|background| background.finish());
    }

    /// Turns a failed write to the store into an error for the user, with a hint that fits the cause.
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

    pub fn content(&self) -> &ContentStore {
        &self.content
    }

    pub fn turns(&self) -> Turns<'_> {
        Turns(self)
    }

    pub fn checkpoints(&self) -> Checkpoints<'_> {
        Checkpoints(self)
    }

    pub fn decisions(&self) -> Decisions<'_> {
        Decisions(self)
    }

    /// Returns a classifier that tells the user's own files from build output and caches in the operation's workspace.
    pub fn classifier(&self, begin: &Begin) -> ValueClassifier {
        ValueClassifier::new(&begin.workspace, &self.home)
    }

    /// Returns the file that editors watch. Its mtime changes with each new operation and each review decision.
    pub fn watched_file(&self) -> PathBuf {
        self.index_path()
    }

    /// Returns the `store.sync` setting: whether saved data is flushed to the disk before each destructive step.
    pub fn syncs(&self) -> bool {
        self.limits.sync
    }

    /// Returns a new *stamp*, a position in the order of all changes. It sorts after every stamp that any guard process
    /// has taken from this store.
    pub fn stamp(&self) -> Stamp {
        self.sequence.after(None)
    }

    /// Returns the folder that holds the plan and the progress of each unfinished rollback.
    pub fn replays(&self) -> PathBuf {
        self.root.join("replays")
    }

    /// Returns the folder that holds each operation's head (what ran), journal (what changed) and other records.
    fn heads(&self) -> PathBuf {
        self.root.join("ops")
    }

    /// Returns the trash inside the store, as opposed to the trashes that guard makes on other filesystems.
    fn own_trash(&self) -> PathBuf {
        self.root.join("trash")
    }

    fn index_path(&self) -> PathBuf {
        self.root.join("index")
    }

    /// Returns the index's lock file. Appending to the index takes a shared lock, and replacing it an exclusive lock.
    fn index_lock_path(&self) -> PathBuf {
        self.root.join("index.lock")
    }

    /// Returns the file that [`Self::lock`] locks.
    pub fn lock_path(&self) -> PathBuf {
        self.root.join("lock")
    }

    fn head_path(&self, id: &OperationId) -> PathBuf {
        self.heads().join(id.as_str())
    }

    fn journal_path(&self, id: &OperationId) -> PathBuf {
        self.head_path(id).with_extension("journal")
    }

    fn wal_path(&self, id: &OperationId) -> PathBuf {
        self.head_path(id).with_extension("wal")
    }

    /// Returns whether the operation still has a write-ahead log.
    fn has_log(&self, id: &OperationId) -> bool {
        self.wal_path(id).exists()
    }

    /// Returns whether the operation has a write-ahead log or a journal. A closed operation that changed nothing has
    /// neither.
    pub fn has_changes(&self, id: &OperationId) -> bool {
        self.has_log(id) || self.journal_path(id).exists()
    }

    /// Returns the paths of all the files that an operation can have in `ops/`, with the head first.
    fn records_of(&self, id: &OperationId) -> [PathBuf; 5] {
        ["", "journal", "wal", "written", "reviewed"]
            .map(|extension| self.head_path(id).with_extension(extension))
    }

    /// Returns the operation's folder in the trash inside the store.
    pub fn trash_of(&self, id: &OperationId) -> PathBuf {
        self.own_trash().join(id.as_str())
    }

    /// If this process runs under a guard supervisor, which makes the store read-only for it, asks the supervisor for
    /// write access. Returns the operation that this process is part of, or `None` if there is no supervisor.
    pub fn borrow(&self) -> Result<Option<Operation>> {
        outer::borrow_store()?.map(|id| self.find(&id)).transpose()
    }

    /// Closes an operation so that no more changes are added to it, and returns its final state.
    pub fn close(&self, operation: &Operation) -> Result<Operation> {
        if operation.progress == Progress::Running {
            self.ask_recorder(&operation.id, &Event::CloseRequested)?;
        }
        if operation.progress != Progress::Closed {
            wal::close_for_its_recorder(self, operation)?;
        }
        self.find(&operation.id)
    }

    /// Sends a request to the supervisor that records an operation, by appending an event to the operation's head file.
    pub fn ask_recorder(&self, id: &OperationId, request: &Event) -> Result<()> {
        append_event(self, id, request)?;
        // A supervisor that is watching open files with inotify wakes up when the lock file is opened. Any other
        // supervisor finds the request at its next periodic check.
        private_log(&self.lock_path()).or_log("wake a supervisor");
        Ok(())
    }

    /// Deletes an operation's records, its folder in the store's trash, and its folders `other_trashes` on other
    /// filesystems. The operation's id stays in the index, where readers skip it.
    pub fn forget(&self, id: &OperationId, other_trashes: &[PathBuf]) -> io::Result<()> {
        let trashes = other_trashes.iter().cloned().chain([self.trash_of(id)]);
        trashes.chain(self.records_of(id)).try_for_each(|path| trash::destroy(&path))
    }

    /// Takes the lock that a rollback or a clean-up holds while it takes files out of the trash.
    pub fn lock(&self) -> Result<Lock> {
        Lock::exclusive(&self.lock_path()).map_err(|error| self.unwritable(error))
    }
}
