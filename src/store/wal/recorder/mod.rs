//! Records one operation from its beginning to its close.
//!
//! For each change the order is always: save the old version, [`Recorder::flush`], and only then let the change happen.

mod inherited;
mod involvement;
mod paths;
mod saver;
mod touch_times;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use std::{fs, io};

pub use self::inherited::await_holders;
use self::inherited::{InheritedFile, InheritedFiles};
pub use self::involvement::Involvement;
use self::paths::PathLog;
pub use self::paths::{ChangeTarget, RecordError};
use self::saver::Saver;

use super::log::Wal;
use super::observe::observe;
use super::record::Touch;
use super::reduce::Reduction;
use super::{backups, written};
use crate::disk::value::ValueClassifier;
use crate::disk::{self, Stat, Time};
use crate::error::{OrLog, describe};
use crate::platform::locks;
use crate::store::content::Writer;
use crate::store::trash::Trashes;
use crate::store::{Begin, Ending, Event, Head, Kind, OperationId, Store, Summary, TurnId};

/// The most *gaps*, which are notes of changes that could not be captured, that one operation records. A command that
/// evades capture in a loop then cannot fill the disk.
const MOST_GAPS: usize = 20;
/// How many times in a row an operation may fail to read the new state of its changed paths, before it gives up and
/// notes that they are not recorded.
const MOST_FAILED_OBSERVATIONS: usize = 4;
/// A journal of up to this many changes is written before the command returns. A longer one is written afterwards.
const FEW_CHANGES: usize = 64;

/// Records one running operation in its write-ahead log.
///
/// For each change, the caller looks up a [`ChangeTarget`] in `log`, has the [`Recorder::saver`] save what the change
/// would destroy, and calls [`Recorder::flush`]. Only then may the change happen. Afterwards the recorder *observes*
/// the changed paths, which records their new state, and [`Recorder::close`] turns the log into a journal. If the
/// recorder is dropped without closing, the operation counts as abandoned and can still be rolled back.
pub struct Recorder {
    pub log: PathLog,
    store: Store,
    head: Head,
    trashes: Trashes,
    /// The content store's writer, while the log has unwritten records that name new content.
    writer: Option<Arc<Writer>>,
    inherited: InheritedFiles,
    /// Tells work from build output. It is built on first use, since few operations need it while they run.
    classifier: OnceCell<ValueClassifier>,
    /// When the process that began the operation was last alive, if it died and this recorder is closing in its place.
    pub(super) interrupted: Option<Time>,
    gaps: Vec<String>,
    failed_observations: usize,
}

impl Recorder {
    /// Starts an operation. It counts as running for as long as the recorder lives.
    pub fn begin(store: &Store, begin: Begin) -> io::Result<Self> {
        let head = Head::create(store, begin)?;
        let wal = Wal::create(store, &head.id);
        Ok(Self::new(store, head, wal))
    }

    pub(super) fn new(store: &Store, head: Head, wal: Wal) -> Self {
        Self {
            log: PathLog::new(wal),
            store: store.clone(),
            inherited: InheritedFiles::new(&head.id),
            head,
            trashes: Trashes::default(),
            writer: None,
            classifier: OnceCell::new(),
            interrupted: None,
            gaps: Vec::new(),
            failed_observations: 0,
        }
    }

    pub fn id(&self) -> &OperationId {
        &self.head.id
    }

    pub fn began(&self) -> Time {
        self.head.begin.at
    }

    pub fn turn(&self) -> Option<&TurnId> {
        self.head.begin.turn.as_ref()
    }

    pub fn saver(&mut self) -> Saver<'_> {
        let Self { store, head, log, trashes, writer, inherited, classifier, .. } = self;
        Saver { store, head, log, trashes, writer, inherited, classifier }
    }

    /// Writes the log's new records to the disk.
    pub fn flush(&mut self) -> io::Result<()> {
        self.saver().flush()
    }

    /// Updates the recorder's paths after the workspace has been renamed to `to`.
    pub fn follow_workspace(&mut self, to: &Path) {
        let from = std::mem::replace(&mut self.head.begin.workspace, to.to_owned());
        self.classifier.take();
        if let Some(identity) = self.head.begin.identity {
            self.log.wal.state.move_workspace(identity, &from, to);
            self.trashes.follow_workspace(&from, to);
        }
    }

    /// Notes in the history that a change was not captured. Returns false if the operation has the same note already,
    /// or has too many.
    pub fn gap(&mut self, what: &str) -> bool {
        let is_new = self.gaps.len() < MOST_GAPS && !self.gaps.iter().any(|gap| gap == what);
        if is_new {
            self.gaps.push(what.to_owned());
            log::warn!("not captured in {}: {what}", self.head.id);
            self.head.append(&Event::Gap(what.to_owned())).or_log("record a gap");
        }
        is_new
    }

    /// Records the file at `path` as created by this operation. The previous operation must have given the file up,
    /// with [`PathLog::disown`].
    pub fn adopt(&mut self, path: &Path) -> Result<(), RecordError> {
        let target = self.log.target(None, path, None)?;
        self.log.touch(&target, Touch::Fill);
        Ok(self.flush()?)
    }

    /// Saves a file that one of the operation's processes opened for writing during an earlier operation.
    pub fn inherit(&mut self, path: &Path) -> Result<(), RecordError> {
        let target = self.log.look_up(path)?;
        let Some(stat) = target.found else { return Ok(()) };
        let is_new_here = !self.log.covers(path, &stat)?;
        let target = self.log.stamp(target);
        self.saver().save_content(&target)?;
        if is_new_here {
            log::debug!("{} takes over {}", self.head.id, path.display());
            let file = InheritedFile { slot: target.slot, inode: stat.inode() };
            self.inherited.add(&self.store, &self.head.id, file);
        }
        Ok(self.flush()?)
    }

    /// Returns whether a process may still have one of the operation's files open for writing. Such a file is either
    /// inherited from an earlier operation, or does not have its new state recorded yet.
    pub fn may_have_open_files(&self) -> bool {
        self.inherited.has_ever_had_any() || self.log.has_unobserved()
    }

    /// Saves inherited files again if a rollback has restored them, because the rollback's change is not this
    /// operation's. The call can be repeated after a failure.
    pub fn follow_rollbacks(&mut self) -> io::Result<()> {
        if self.inherited.files.is_empty() {
            return Ok(());
        }
        let restored = self.inherited.newly_restored(&self.store, self.head.begin.at)?;
        if !restored.is_empty()
            && let Err(error) = self.inherit_again(&restored)
        {
            let cause = describe(&error.into());
            self.gap(&format!("a file held open was not saved after a rollback: {cause}"));
        }
        Ok(())
    }

    /// Saves each inherited file that is at or below a `restored` path again, in place of its earlier saved version.
    fn inherit_again(&mut self, restored: &[PathBuf]) -> Result<(), RecordError> {
        for file in std::mem::take(&mut self.inherited.files) {
            let (slot, path) = (self.log.state().slot(file.slot), self.log.state().path_after(file.slot));
            let was_only_written = slot.now == slot.before && slot.touch <= Some(Touch::Alter);
            if !was_only_written || !restored.iter().any(|restored| path.starts_with(restored)) {
                self.inherited.files.push(file);
                continue;
            }
            let found = disk::lstat(&path)?;
            self.log.restart_slot(file.slot, found);
            if found.is_some_and(|stat| stat.inode() == file.inode) {
                self.inherit(&path)?;
            }
        }
        Ok(self.flush()?)
    }

    /// Returns whether another process, such as a rollback, has asked for this operation to be closed.
    pub fn must_close(&self) -> bool {
        self.head.was_appended_to()
    }

    /// Returns whether a hook has reported that the operation's turn is over, so that what is left of the operation is
    /// a background job.
    pub fn has_outlived_its_turn(&self) -> bool {
        self.must_close()
            && matches!(self.store.head_of(self.id()), Ok(Some(head)) if head.has_outlived_its_turn)
    }

    /// Notes that the recording process is still alive. After a crash, later writes count as somebody else's.
    pub fn heartbeat(&self) {
        self.head.heartbeat();
    }

    /// Records the new state of all changed paths, so that later edits by others show as conflicts. A file for which
    /// `is_open` returns true is observed again later.
    ///
    /// This fails if a path cannot be observed. After several failures in a row, it records a gap instead.
    pub fn observe_and_flush(&mut self, is_open: &dyn Fn(&Stat) -> bool) -> io::Result<()> {
        let failure = self.observe_all(is_open);
        self.failed_observations = if failure.is_some() { self.failed_observations + 1 } else { 0 };
        self.flush()?;
        match failure {
            Some(error) if self.failed_observations < MOST_FAILED_OBSERVATIONS => return Err(error),
            Some(error) => {
                _ = self.gap(&format!("what became of a file that it changed: {}", describe(&error)))
            }
            None => {}
        }
        Ok(())
    }

    /// Records the new state of the paths that have not been touched after `quiet_since`. A file for which `is_open`
    /// returns true is observed again later.
    pub fn observe_quiet(&mut self, quiet_since: Instant, is_open: &dyn Fn(&Stat) -> bool) -> io::Result<()> {
        let observed = self.log.observe_quiet(quiet_since, is_open);
        written::hash_and_store(&self.store, &self.head.id, &self.head.begin, observed.written);
        self.flush()
    }

    fn observe_all(&mut self, is_open: &dyn Fn(&Stat) -> bool) -> Option<io::Error> {
        let observed = observe(&mut self.log.wal, self.interrupted, is_open);
        // After a crash, the files on the disk may no longer hold what the operation wrote, so they are not hashed.
        if self.interrupted.is_none() {
            written::hash_and_store(&self.store, &self.head.id, &self.head.begin, observed.written);
        }
        observed.failure
    }

    /// Records when and how the command returned. The operation stays open for the command's background jobs.
    pub fn end(&mut self, at: Time, ending: Option<Ending>) -> io::Result<()> {
        self.head.append(&Event::Ended(at, ending))
    }

    /// Sums up the changes so far without recording anything. Paths that are not yet observed are read from the disk.
    pub fn summary_so_far(&self) -> Summary {
        if self.log.has_unobserved() {
            return self.store.find(&self.head.id).map(|operation| operation.summary).unwrap_or_default();
        }
        let (summary, _) =
            Summary::of(&Reduction::of(self.log.state(), None).changes, &self.store, &self.head.begin);
        summary
    }

    /// Observes all changed paths and closes the operation. If this fails, the operation counts as abandoned and can
    /// still be rolled back.
    pub fn close(mut self) -> io::Result<Summary> {
        for _ in 0..MOST_FAILED_OBSERVATIONS {
            if self.observe_and_flush(&|_| false).is_ok() && !self.log.has_unobserved() {
                break;
            }
        }
        self.flush()?;
        // If the new state of some path is unknown, the operation stays unclosed. Its journal would omit that change,
        // whereas a reader of its log looks the path up on the disk.
        let is_supervised =
            self.interrupted.is_none() && matches!(self.head.begin.kind, Kind::Exec | Kind::Edits);
        if self.log.has_unobserved() && is_supervised {
            return Err(io::Error::other("cannot read the new state of some files that the command changed"));
        }
        // Saved copies are released only if every path's new state is known. A file of unknown state may be gone, and
        // its saved copy would then be all that is left of it.
        if !self.log.has_unobserved() {
            self.saver().release_unneeded()?;
        }
        let reduction = Reduction::of(self.log.state(), self.interrupted);
        // The log is locked before the operation is marked as closed, so that a reader waits for the journal.
        let lock = self.log.wal.exists().then(|| super::lock_log(&self.store, &self.head.id)).flatten();
        let summary = self.head.close(&self.store, &reduction.changes, reduction.span)?;
        if let Some(lock) = lock {
            self.write_journal(reduction, lock);
        }
        Ok(summary)
    }

    /// Turns the log into a journal, in the background if that is slow. After a failure, the next reader tries again.
    fn write_journal(&self, mut reduction: Reduction, lock: fs::File) {
        let is_quick = reduction.changes.len() <= FEW_CHANGES
            && !self.store.has_background_work()
            && !reduction
                .changes
                .iter()
                .any(|change| change.may_be_packed() || backups::may_need_backup(change));
        let (store, id, begin) = (self.store.clone(), self.head.id.clone(), self.head.begin.clone());
        let trashes = self.log.state().outside_trashes().to_vec();
        let mut job = move || {
            reduction.add_written(&written::read(&store, &id));
            super::persist(&store, &id, &begin, &mut reduction, &trashes).or_log("write a journal");
            locks::release(&lock).or_log("unlock a log");
        };
        match self.store.background.as_ref().filter(|_| !is_quick) {
            Some(background) => background.run(job),
            None => job(),
        }
    }

    /// Closes the operation, or removes it from the history if it has neither changes nor gaps.
    pub fn close_or_discard(mut self) -> io::Result<Summary> {
        self.observe_all(&|_| false);
        let has_changes = || {
            Reduction::of(self.log.state(), None).changes.iter().any(|it| it.kind.is_some() || it.rewritten)
        };
        if !self.gaps.is_empty() || self.log.has_unobserved() || has_changes() {
            return self.close();
        }
        self.discard().map(|()| Summary::default())
    }

    /// Removes the operation from the history. Call this only if the operation changed nothing.
    pub fn discard(self) -> io::Result<()> {
        self.store.forget(&self.head.id, self.log.state().outside_trashes())
    }
}
