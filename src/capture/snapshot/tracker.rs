//! Opens and closes the calls (commands and uses of an agent's tools) of one workspace, under the workspace's lock.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::{fs, io};

use super::calls::{Caller, OpenCall, State};
use super::update::{Extent, Update};
use super::{Closed, CommandIntent, End, Opened};
use crate::disk::path_map::rebased;
use crate::disk::places::{Places, follow};
use crate::disk::spelling::Spellings;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::store::content::Writer;
use crate::store::snapshots::{SnapshotDir, Tree, why_not};
use crate::store::{Lock, Store, Unsaved, replace_private, retention, space, workspaces};

/// The most paths that are listed in the warning about what a snapshot leaves out.
const MOST_NAMED: usize = 5;

/// One workspace with its snapshot and its open calls. A tracker opens and closes calls, and runs an [`Update`]
/// whenever the disk must be compared with the snapshot.
///
/// A tracker holds the workspace's lock for as long as it lives, so only one process at a time looks for changes there.
pub struct Tracker<'a> {
    pub(super) store: &'a Store,
    pub(super) places: Places,
    dir: SnapshotDir,
    calls: Vec<OpenCall>,
    /// The result of this tracker's last full scan. It is empty if there has been no such scan.
    trees: Vec<Tree>,
    /// Counts the files that scans have visited, for a progress display.
    seen: &'a AtomicU64,
    /// Whether the workspace's first snapshot did not fit in the store, and its content has yet to be deleted.
    is_discarded: bool,
    /// Whether the record of some open call was found damaged, and has been deleted.
    has_lost_calls: bool,
    _lock: Lock,
}

impl<'a> Tracker<'a> {
    /// Waits for the workspace's lock, and loads its open calls. Calls that the user refused are dropped. If the
    /// workspace was renamed during a call, the tracker is for the new path.
    pub fn lock(store: &'a Store, places: &Places, seen: &'a AtomicU64) -> Result<Self> {
        let lock = || {
            let dir = SnapshotDir::of(store.root(), &places.workspace);
            let (_lock, mut calls, mut has_lost_calls) = (dir.lock()?, Vec::new(), false);
            for file in dir.call_files(store.root())? {
                match OpenCall::read(&file) {
                    Ok(Some(open)) if open.was_refused() => fs::remove_file(file)?,
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                        has_lost_calls |= fs::remove_file(file).is_ok()
                    }
                    open => calls.extend(open?),
                }
            }
            Ok(Self {
                store,
                places: places.clone(),
                dir,
                calls,
                trees: Vec::new(),
                seen,
                is_discarded: false,
                has_lost_calls,
                _lock,
            })
        };
        let tracker = lock().map_err(|error| store.unwritable(error))?;
        match tracker.new_place() {
            Some(workspace) => tracker.move_to(workspace),
            None => Ok(tracker),
        }
    }

    /// Returns the workspace's new path if it was renamed while a call was open. Returns `None` if a call names the
    /// workspace or a folder above it, since the rename is then one of that call's changes.
    fn new_place(&self) -> Option<PathBuf> {
        let (workspace, begin) = (
            &self.places.workspace,
            &self.calls.iter().find(|open| open.may_have_unrecorded_changes())?.call.begin,
        );
        let is_named =
            self.calls.iter().flat_map(|open| &open.call.named).any(|path| workspace.starts_with(path));
        workspaces::moved_workspace(self.store, workspace, begin.identity?).filter(|_| !is_named)
    }

    /// Transfers the snapshot and the open calls to the workspace's new path, and returns the tracker for that path.
    fn move_to(mut self, workspace: PathBuf) -> Result<Self> {
        let (store, from) = (self.store, self.places.workspace.clone());
        let places =
            Places { cwd: rebased(&self.places.cwd, &from, &workspace), workspace, ..self.places.clone() };
        let mut moved = Self::lock(store, &places, self.seen)?;
        let mut carry_over = || {
            if let Some(mut snapshot) = self.dir.read()? {
                snapshot.rebase(&from, &places.workspace);
                moved.dir.write(&snapshot, store.syncs())?;
            }
            let writer = store.content().writer()?;
            for mut open in self.calls.drain(..) {
                let file = open.file(store);
                open.rebase(&from, &places.workspace, store, &writer)?;
                open.write(store).and_then(|()| fs::remove_file(file))?;
                moved.calls.push(open);
            }
            self.dir.remove_snapshot()
        };
        carry_over().map_err(|error| store.unwritable(error))?;
        Ok(moved)
    }

    /// Runs `work` with a content writer that keeps within the store's limits. If `work` runs out of space, the content
    /// that it has stored in vain is deleted.
    pub(super) fn writing<T>(&mut self, work: impl FnOnce(&mut Self, &Writer) -> io::Result<T>) -> Result<T> {
        let store = self.store;
        let outcome =
            store.content().writer_within(space::room(store)).and_then(|writer| work(self, &writer));
        if std::mem::take(&mut self.is_discarded)
            || outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::StorageFull)
        {
            retention::sweep_content(store).or_log("give back an unfinished snapshot");
        }
        outcome.map_err(|error| store.unwritable(error))
    }

    fn update<'u>(&'u mut self, writer: &'u Writer) -> Update<'u> {
        let Self { store, places, dir, calls, seen, trees, is_discarded, .. } = self;
        Update { store, places, dir, calls, writer, seen, trees, is_discarded }
    }

    /// Records what the open calls have changed so far. The whole workspace is scanned only if a running call needs
    /// that.
    fn catch_up(&mut self) -> Result<()> {
        if self.calls.iter().any(|open| open.needs_full_scan && open.state == State::Running) {
            self.run_update(&Extent::FULL_SCAN)
        } else if self.calls.iter().any(OpenCall::may_have_unrecorded_changes) {
            self.run_update(&Extent::NAMED_PATHS)
        } else {
            Ok(())
        }
    }

    fn run_update(&mut self, extent: &Extent<'_>) -> Result<()> {
        self.writing(|tracker, writer| tracker.update(writer).run(extent)).map(drop)
    }

    /// Opens a call. First records what has changed so far, so that none of it is attributed to the new call, and then
    /// saves what the call may change.
    pub fn open(&mut self, mut open: OpenCall) -> Result<Opened> {
        if self.calls.iter().any(|known| known.call.key == open.call.key) {
            return Ok(Opened::default());
        }
        let mut why_no_snapshot = open.needs_full_scan.then(|| why_not(&self.places)).flatten();
        let is_watched_predecessor = |known: &OpenCall| {
            known.state == State::EndedButWatched
                && known.caller == Caller::Hook
                && known.session() == open.session()
        };
        if open.needs_full_scan && why_no_snapshot.is_none() {
            self.run_update(&Extent { full_scan: Some(&open.call.roots), ..Extent::FULL_SCAN })?;
            why_no_snapshot = self.trees.is_empty().then(|| why_not(&self.places)).flatten();
        } else if self.calls.iter().any(|known| {
            is_watched_predecessor(known) || (known.caller == Caller::Run && known.state == State::Running)
        }) {
            self.catch_up()?;
        }
        self.drop_calls(is_watched_predecessor)?;
        self.end_orphaned_calls(open.session())?;
        // If a hook opens this call, the agent's hooks work. The catch-all call of an enclosing `guard run` then gets
        // no more changes, so what happens between tool calls counts as the user's.
        self.presume_ended(|run| {
            run.caller == Caller::Run && open.caller == Caller::Hook && run.session() == open.session()
        })?;

        if why_no_snapshot.is_some() || open.call.begin.static_capture {
            open.make_static();
        }
        let mut spellings = Spellings::default();
        open.call.named =
            open.call.named.iter().flat_map(|path| self.aliases_of(path, &mut spellings)).collect();
        let (named, left_out) = self.writing(|tracker, writer| {
            let named = tracker.update(writer).save_named(&mut open)?;
            let left_out: Vec<_> = tracker.trees.iter().chain(&named).flat_map(Tree::left_out).collect();
            let is_named = |path: &Path| open.call.named.iter().any(|named| path.starts_with(named));
            // If a named path cannot be saved for lack of space, a command is refused. A hook's call goes ahead,
            // because otherwise a full disk would make the agent unusable.
            if open.caller != Caller::Hook
                && left_out.iter().any(|(path, why)| *why == Unsaved::NoSpace && is_named(path))
            {
                return Err(io::ErrorKind::StorageFull.into());
            }
            let named =
                left_out.iter().find(|(path, why)| *why != Unsaved::BuildOutput && is_named(path)).cloned();
            open.write(tracker.store).map(|()| (named, left_out))
        })?;
        let lack = named.map(|(path, why)| format!("{} {}", self.places.show(&path), why.in_words()));
        let lack = lack.or(why_no_snapshot.clone().filter(|_| !open.gaps.is_empty()));
        let warnings = Vec::from_iter(self.left_out_warning(&open, &left_out, why_no_snapshot));
        self.calls.push(open);
        Ok(Opened { warnings, lack })
    }

    /// Returns `path` and the other paths that a write to it may change: a symlink's target, or on a case-insensitive
    /// filesystem the name in the case that the file really has.
    fn aliases_of(&self, path: &Path, spellings: &mut Spellings) -> Vec<PathBuf> {
        let path = self.places.absolute(path);
        let target = (path.is_symlink() && !path.is_dir()).then(|| follow(&path)).flatten();
        spellings
            .respelt(&path)
            .into_iter()
            .chain(target)
            .chain([path])
            .filter(|path| super::calls::can_hold_files(path))
            .collect()
    }

    /// Returns a warning about what the snapshot leaves out, unless it would repeat the previous warning to the same
    /// session.
    fn left_out_warning(
        &self,
        open: &OpenCall,
        left_out: &[(PathBuf, Unsaved)],
        why_no_snapshot: Option<String>,
    ) -> Option<String> {
        let describe = |(path, why): &(PathBuf, Unsaved)| {
            format!("{} {}", self.places.show_in_full(path), why.in_words())
        };
        let mut parts: Vec<String> = left_out.iter().take(MOST_NAMED).map(describe).collect();
        if left_out.len() > MOST_NAMED {
            parts.push(format!("and {} more", left_out.len() - MOST_NAMED));
        }
        let message = match why_no_snapshot {
            Some(why) => {
                format!("only changes to the files that a command or edit names can be undone here: {why}")
            }
            None if parts.is_empty() => return None,
            None => {
                format!("left out of the snapshot, so changes there cannot be undone: {}", parts.join("; "))
            }
        };
        let (warning, note) =
            (format!("{}\n{message}", open.session().unwrap_or_default()), self.dir.file("last-warning"));
        let is_news = fs::read(&note).ok().as_deref() != Some(warning.as_bytes());
        is_news.then(|| replace_private(&note, warning.as_bytes()).or_log("note a warning")).map(|_| message)
    }

    /// Notes on the open call with this key that some of its changes cannot be recorded. `gap` is the message.
    pub fn add_gap(&mut self, key: &str, gap: &str) -> Result<()> {
        let Some(open) = self.calls.iter_mut().find(|open| open.call.key == key) else { return Ok(()) };
        open.add_gap(gap);
        open.write(self.store).map_err(|error| self.store.unwritable(error))
    }

    /// Records the call's changes and ends the call. With `end.lingers`, a call that has its own snapshot of named
    /// paths stays open as [`State::EndedButWatched`]. Returns `None` if no such call is open.
    pub fn close(&mut self, key: &str, end: End) -> Result<Option<Closed>> {
        let Some(at) =
            self.calls.iter().position(|open| open.call.key == key && open.state != State::EndedButWatched)
        else {
            let lost = || {
                Error::of(
                    ErrorKind::Damaged,
                    "the record of a running call was damaged, so its changes are listed as made outside guard",
                )
            };
            return if self.has_lost_calls { Err(lost()) } else { Ok(None) };
        };
        let open = &self.calls[at];
        if open.caller == Caller::Run && open.state == State::PresumedEnded {
            // This call is a `guard run` whose agent's hooks did the recording. The agent has now exited, so all its
            // calls are over.
            let session = open.call.begin.session.clone();
            self.catch_up()?;
            return self
                .drop_calls(|open| open.call.begin.session == session)
                .map(|()| Some(Closed::default()));
        }
        let extent = Extent {
            full_scan: open.needs_full_scan.then_some(&[]),
            drops_unused_roots: false,
            ending: Some((at, end)),
        };
        let closed = self.writing(|tracker, writer| {
            let closed = tracker.update(writer).run(&extent)?;
            let open = &mut tracker.calls[at];
            (open.state, open.needs_full_scan) = (State::EndedButWatched, false);
            let lingers = end.lingers && open.frozen.is_some();
            if lingers { open.write(tracker.store) } else { tracker.calls.remove(at).remove(tracker.store) }
                .map(|()| closed)
        });
        closed.map(Some).map_err(|error| {
            error.with_hint("nothing is lost: the snapshot is kept, and the next guard command tries again")
        })
    }

    /// Records and drops the calls that the hooks of `session` have left open. With `spares_subagents`, the running
    /// calls of subagents stay open.
    pub fn close_session(&mut self, session: &str, spares_subagents: bool) -> Result<()> {
        self.catch_up()?;
        let goes_on =
            |open: &OpenCall| spares_subagents && open.call.is_subagents && open.state == State::Running;
        self.drop_calls(|open| open.caller == Caller::Hook && open.is_of_session(session) && !goes_on(open))?;
        self.end_orphaned_calls(None)
    }

    /// Records what the open calls have changed so far, as far as a subcommand with this `intent` needs that.
    pub fn flush_open_calls(&mut self, intent: CommandIntent) -> Result<()> {
        // Recording a running command now would split it into two operations. A subcommand that only reads the history
        // avoids that if every call will report its own end.
        let may_not_report_end = |open: &OpenCall| {
            open.may_have_unrecorded_changes()
                && (open.caller != Caller::Command
                    || open.state == State::EndedButWatched
                    || open.is_orphaned())
        };
        if intent == CommandIntent::ReadsHistory && !self.calls.iter().any(may_not_report_end) {
            return Ok(());
        }
        if intent.needs_full_scan() && self.dir.has_snapshot() && why_not(&self.places).is_none() {
            self.run_update(&Extent::FULL_SCAN)?;
        } else {
            self.catch_up()?;
        }
        if matches!(intent, CommandIntent::Undoes | CommandIntent::RollsBack) {
            // A user who undoes a call regards it as finished, so any further changes are the user's own.
            self.presume_ended(|open| open.caller == Caller::Hook && open.state == State::Running)?;
            self.drop_calls(|open| open.caller == Caller::Hook && open.state == State::EndedButWatched)?;
        }
        self.end_orphaned_calls(None)
    }

    /// Scans the workspace and `roots`, records any changes, and returns the new trees. Scan roots that neither `roots`
    /// nor an open call needs are dropped from the snapshot.
    pub fn snapshot(&mut self, roots: &[PathBuf], writer: &Writer) -> io::Result<&[Tree]> {
        self.update(writer).run(&Extent {
            full_scan: Some(roots),
            drops_unused_roots: true,
            ending: None,
        })?;
        if self.trees.is_empty() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(&self.trees) }
    }

    /// Scans everything that the snapshot already covers, records any changes, and returns the new trees.
    pub fn snapshot_again(&mut self, writer: &Writer) -> io::Result<&[Tree]> {
        self.update(writer).run(&Extent::FULL_SCAN)?;
        if self.trees.is_empty() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(&self.trees) }
    }

    /// Gives up on the calls whose end nobody is likely to report, provided that their changes so far are recorded. A
    /// hook's call is presumed ended, and is dropped once it is overdue. Any other call is dropped at once.
    ///
    /// The calls of `spared_session` stay, because one of its hooks has just run. An agent may start each hook through
    /// a short-lived process, which makes its calls look orphaned.
    fn end_orphaned_calls(&mut self, spared_session: Option<&str>) -> Result<()> {
        let is_caught_up = !self.trees.is_empty();
        let is_spared = |open: &OpenCall| {
            (spared_session.is_some() && open.session() == spared_session)
                || (open.may_have_unrecorded_changes()
                    && !is_caught_up
                    && (open.needs_full_scan || spared_session.is_some()))
        };
        self.presume_ended(|open| {
            open.caller == Caller::Hook
                && open.state == State::Running
                && !is_spared(open)
                && open.is_orphaned()
        })?;
        self.drop_calls(|open| {
            !is_spared(open)
                && if open.caller == Caller::Hook { open.is_overdue() } else { open.is_orphaned() }
        })
    }

    /// Marks each call for which `is_finished` holds as [`State::PresumedEnded`].
    fn presume_ended(&mut self, is_finished: impl Fn(&OpenCall) -> bool) -> Result<()> {
        for open in
            self.calls.iter_mut().filter(|open| open.state != State::PresumedEnded && is_finished(open))
        {
            open.state = State::PresumedEnded;
            open.write(self.store).map_err(|error| self.store.unwritable(error))?;
        }
        Ok(())
    }

    /// Forgets each call for which `is_over` holds, without recording anything.
    fn drop_calls(&mut self, is_over: impl Fn(&OpenCall) -> bool) -> Result<()> {
        let store = self.store;
        self.calls
            .extract_if(.., |open| is_over(open))
            .try_for_each(|open| open.remove(store))
            .map_err(|error| store.unwritable(error))
    }
}
