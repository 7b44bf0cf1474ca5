//! Opens and closes the calls of one workspace, under its lock.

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

const MOST_NAMED: usize = 5;

/// One workspace with its snapshot and its open calls. A tracker opens and closes calls, and runs an [`Update`]
/// whenever the disk must be compared with the snapshot.
///
/// It holds the workspace's lock for as long as it lives, so only one process at a time looks for changes there.
pub struct Tracker<'a> {
    pub(super) store: &'a Store,
    pub(super) places: Places,
    dir: SnapshotDir,
    calls: Vec<OpenCall>,
    /// The workspace as the last walk found it.
    trees: Vec<Tree>,
    seen: &'a AtomicU64,
    /// Whether a first snapshot did not fit, and its content is yet to be deleted.
    is_discarded: bool,
    has_lost_calls: bool,
    _lock: Lock,
}

impl<'a> Tracker<'a> {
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

    /// Returns the workspace's new path if it was renamed while a call was open, unless a call names the workspace.
    fn new_place(&self) -> Option<PathBuf> {
        let (workspace, begin) =
            (&self.places.workspace, &self.calls.iter().find(|open| open.is_pending())?.call.begin);
        let is_named =
            self.calls.iter().flat_map(|open| &open.call.named).any(|path| workspace.starts_with(path));
        workspaces::moved_workspace(self.store, workspace, begin.identity?).filter(|_| !is_named)
    }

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

    /// Runs `work` with a writer that keeps within the store's limits.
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

    /// Records what the open calls have changed so far. With `walks`, it walks the workspace even if no call needs
    /// that.
    fn catch_up(&mut self, walks: bool) -> Result<()> {
        let walks = walks || self.calls.iter().any(|open| open.walks && open.state == State::Running);
        if walks || self.calls.iter().any(OpenCall::is_pending) {
            self.writing(|tracker, writer| {
                tracker.update(writer).run(&Extent {
                    walks: walks.then_some(&[]),
                    narrows: false,
                    ending: None,
                })
            })?;
        }
        Ok(())
    }

    pub fn open(&mut self, mut open: OpenCall) -> Result<Opened> {
        if self.calls.iter().any(|known| known.call.key == open.call.key) {
            return Ok(Opened::default());
        }
        let mut refusal = open.walks.then(|| why_not(&self.places)).flatten();
        let has_lingered = |known: &OpenCall| {
            known.state == State::Lingering
                && known.caller == Caller::Hook
                && known.session() == open.session()
        };
        if open.walks && refusal.is_none() {
            let extent = Extent { walks: Some(&open.call.roots), narrows: false, ending: None };
            self.writing(|tracker, writer| tracker.update(writer).run(&extent))?;
            refusal = self.trees.is_empty().then(|| why_not(&self.places)).flatten();
        } else if self.calls.iter().any(|known| {
            has_lingered(known) || (known.caller == Caller::Run && known.state == State::Running)
        }) {
            self.catch_up(false)?;
        }
        self.drop_calls(has_lingered)?;
        self.give_up_orphans(open.session())?;
        // The agent's hooks work, so its `guard run` stops claiming changes. What happens between calls is the user's.
        self.lapse(|run| {
            run.caller == Caller::Run && open.caller == Caller::Hook && run.session() == open.session()
        })?;

        if refusal.is_some() || open.call.begin.static_capture {
            open.make_static();
        }
        let mut spellings = Spellings::default();
        open.call.named =
            open.call.named.iter().flat_map(|path| self.aliases_of(path, &mut spellings)).collect();
        let (named, left_out) = self.writing(|tracker, writer| {
            let named = tracker.update(writer).save_named(&mut open)?;
            let left_out: Vec<_> = tracker.trees.iter().chain(&named).flat_map(Tree::left_out).collect();
            let is_named = |path: &Path| open.call.named.iter().any(|named| path.starts_with(named));
            // On a full disk a command is refused, but a hook goes on, since it must not lock the user out of the
            // agent.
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
        let lack = lack.or(refusal.clone().filter(|_| !open.gaps.is_empty()));
        let warnings = Vec::from_iter(self.tell_what_is_left_out(&open, &left_out, refusal));
        self.calls.push(open);
        Ok(Opened { warnings, lack })
    }

    /// Returns `path` and the other paths at which a write to it may land: a symlink's target, or the file's own
    /// spelling on a disk that ignores case.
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

    /// Returns a warning about what the snapshot leaves out, unless the session has just had the same warning.
    fn tell_what_is_left_out(
        &self,
        open: &OpenCall,
        left_out: &[(PathBuf, Unsaved)],
        refusal: Option<String>,
    ) -> Option<String> {
        let describe = |(path, why): &(PathBuf, Unsaved)| {
            format!("{} {}", self.places.show_in_full(path), why.in_words())
        };
        let mut parts: Vec<String> = left_out.iter().take(MOST_NAMED).map(describe).collect();
        if left_out.len() > MOST_NAMED {
            parts.push(format!("and {} more", left_out.len() - MOST_NAMED));
        }
        let message = match refusal {
            Some(why) => format!("only what a call names can be undone here: {why}"),
            None if parts.is_empty() => return None,
            None => {
                format!("left out of the snapshot, so changes there cannot be undone: {}", parts.join("; "))
            }
        };
        let (told, note) =
            (format!("{}\n{message}", open.session().unwrap_or_default()), self.dir.file("last-warning"));
        let is_news = fs::read(&note).ok().as_deref() != Some(told.as_bytes());
        is_news.then(|| replace_private(&note, told.as_bytes()).or_log("note a warning")).map(|_| message)
    }

    pub fn add_gap(&mut self, key: &str, gap: &str) -> Result<()> {
        let Some(open) = self.calls.iter_mut().find(|open| open.call.key == key) else { return Ok(()) };
        open.add_gap(gap);
        open.write(self.store).map_err(|error| self.store.unwritable(error))
    }

    /// Records the call's changes and ends the call, or lets it linger. Returns `None` if no such call is open.
    pub fn close(&mut self, key: &str, end: End) -> Result<Option<Closed>> {
        let Some(at) =
            self.calls.iter().position(|open| open.call.key == key && open.state != State::Lingering)
        else {
            let lost = || {
                Error::of(
                    ErrorKind::Damaged,
                    "the record of a running call was damaged, so its changes are listed as outside ones",
                )
            };
            return if self.has_lost_calls { Err(lost()) } else { Ok(None) };
        };
        let open = &self.calls[at];
        if open.caller == Caller::Run && open.state == State::Lapsed {
            // The agent's hooks took over from this `guard run`. The agent has exited, so all its calls are over.
            let session = open.call.begin.session.clone();
            self.catch_up(false)?;
            return self
                .drop_calls(|open| open.call.begin.session == session)
                .map(|()| Some(Closed::default()));
        }
        let extent = Extent { walks: open.walks.then_some(&[]), narrows: false, ending: Some((at, end)) };
        let closed = self.writing(|tracker, writer| {
            let closed = tracker.update(writer).run(&extent)?;
            let open = &mut tracker.calls[at];
            (open.state, open.walks) = (State::Lingering, false);
            let lingers = end.lingers && open.frozen.is_some();
            if lingers { open.write(tracker.store) } else { tracker.calls.remove(at).remove(tracker.store) }
                .map(|()| closed)
        });
        closed.map(Some).map_err(|error| {
            error.with_hint("nothing is lost: the snapshot is kept, and the next guard command tries again")
        })
    }

    /// Ends the calls of a session that will never report their end.
    pub fn close_session(&mut self, session: &str, spares_subagents: bool) -> Result<()> {
        self.catch_up(false)?;
        let goes_on =
            |open: &OpenCall| spares_subagents && open.call.is_subagents && open.state == State::Running;
        self.drop_calls(|open| open.caller == Caller::Hook && open.is_of_session(session) && !goes_on(open))?;
        self.give_up_orphans(None)
    }

    pub fn flush_open_calls(&mut self, intent: CommandIntent) -> Result<()> {
        // Reading the history is no reason to split a command that will report its own end into two operations.
        let is_unsure = |open: &OpenCall| {
            open.is_pending()
                && (open.caller != Caller::Command || open.state == State::Lingering || open.is_orphaned())
        };
        if intent == CommandIntent::ReadsHistory && !self.calls.iter().any(is_unsure) {
            return Ok(());
        }
        self.catch_up(intent.walks() && self.dir.has_snapshot() && why_not(&self.places).is_none())?;
        if matches!(intent, CommandIntent::Undoes | CommandIntent::RollsBack) {
            // A user who undoes a call takes it for finished, so the next changes are the user's own.
            self.lapse(|open| open.caller == Caller::Hook && open.state == State::Running)?;
            self.drop_calls(|open| open.caller == Caller::Hook && open.state == State::Lingering)?;
        }
        self.give_up_orphans(None)
    }

    /// Updates the snapshot, narrows it to the folders that `roots` and the open calls need, and returns its trees.
    pub fn snapshot(&mut self, roots: &[PathBuf], writer: &Writer) -> io::Result<&[Tree]> {
        self.update(writer).run(&Extent { walks: Some(roots), narrows: true, ending: None })?;
        if self.trees.is_empty() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(&self.trees) }
    }

    /// Updates the snapshot for the folders that it covers already, and returns its trees.
    pub fn snapshot_again(&mut self, writer: &Writer) -> io::Result<&[Tree]> {
        self.update(writer).run(&Extent { walks: Some(&[]), narrows: false, ending: None })?;
        if self.trees.is_empty() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(&self.trees) }
    }

    /// Lapses or drops the calls whose end nobody will report, provided that their changes so far are on record.
    ///
    /// `spared_session` has just been heard from, so its calls stay. An agent may run each hook through a short-lived
    /// process, which makes its calls look orphaned.
    fn give_up_orphans(&mut self, spared_session: Option<&str>) -> Result<()> {
        let is_caught_up = !self.trees.is_empty();
        let is_spared = |open: &OpenCall| {
            (spared_session.is_some() && open.session() == spared_session)
                || (open.is_pending() && !is_caught_up && (open.walks || spared_session.is_some()))
        };
        self.lapse(|open| {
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

    fn lapse(&mut self, is_finished: impl Fn(&OpenCall) -> bool) -> Result<()> {
        for open in self.calls.iter_mut().filter(|open| open.state != State::Lapsed && is_finished(open)) {
            open.state = State::Lapsed;
            open.write(self.store).map_err(|error| self.store.unwritable(error))?;
        }
        Ok(())
    }

    fn drop_calls(&mut self, is_over: impl Fn(&OpenCall) -> bool) -> Result<()> {
        let store = self.store;
        self.calls
            .extract_if(.., |open| is_over(open))
            .try_for_each(|open| open.remove(store))
            .map_err(|error| store.unwritable(error))
    }
}
