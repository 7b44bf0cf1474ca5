//! Opens and closes the calls of one workspace, under its lock.

mod cut;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use self::cut::Claim;
use super::calls::{Caller, Calls, OpenCall};
use super::{Closed, Errand};
use crate::disk;
use crate::disk::places::{Places, follow};
use crate::disk::spelling::Spellings;
use crate::error::{ErrorKind, OrLog, Result};
use crate::store::snapshots::{Area, Shelf, Tree, Why};
use crate::store::{Ending, Progress, Store, replace_private};

const MOST_NAMED: usize = 5;

pub struct Tracker<'a> {
    store: &'a Store,
    places: &'a Places,
    area: Area,
    calls: Calls,
    seen: &'a AtomicU64,
    warnings: Vec<String>,
    lock: File,
}

impl<'a> Tracker<'a> {
    pub fn lock(store: &'a Store, places: &'a Places, seen: &'a AtomicU64) -> Result<Self> {
        let area = Area::of(store.root(), &places.workspace);
        let lock = area.lock().map_err(|error| store.unwritable(error))?;
        let mut warnings = Vec::new();
        let calls = match Calls::read(area.calls()) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                warnings
                    .push("the list of open calls was damaged, so what they changed cannot be undone".into());
                fs::remove_file(area.calls()).map(|()| None)
            }
            calls => calls,
        };
        let calls = calls.map_err(|error| store.unwritable(error))?;
        let calls =
            calls.unwrap_or_else(|| Calls { workspace: places.workspace.clone(), ..Calls::default() });
        let mut tracker = Self { store, places, area, calls, seen, warnings, lock };
        tracker.recover()?;
        tracker.calls.open.retain(|call| !call.was_refused());
        Ok(tracker)
    }

    /// Finishes or takes back the cut of a process that died in it.
    fn recover(&mut self) -> Result<()> {
        let Some(id) = self.calls.writing.take() else { return Ok(()) };
        let shelves = [self.area.workspace(), self.area.named_paths()];
        let recovered = match self.store.find(&id) {
            Ok(operation) if operation.progress == Progress::Closed => {
                shelves.iter().try_for_each(|shelf| Shelf::commit_staged(shelf))
            }
            Ok(operation) => self.store.withdraw(&operation),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => Ok(()),
            Err(error) => return Err(error),
        };
        recovered
            .and_then(|()| self.calls.write(self.area.calls()))
            .map_err(|error| self.store.unwritable(error))
    }

    /// Returns warnings for the user. With `why_not`, only what the call names is covered.
    pub fn open(&mut self, call: OpenCall, why_not: Option<String>) -> Result<Vec<String>> {
        if self.calls.position(&call.key).is_none() {
            self.add(call, why_not).map_err(|error| self.store.unwritable(error))?;
        }
        Ok(std::mem::take(&mut self.warnings))
    }

    fn add(&mut self, mut call: OpenCall, why_not: Option<String>) -> io::Result<()> {
        if why_not.is_none() && !call.names_all {
            self.cover_workspace()?;
        } else {
            // Calls that are open already keep the snapshot that they have.
            self.calls.is_whole &= !self.calls.open.is_empty();
        }
        let workspace = self.cut_for_claimant()?;
        let workspace = workspace.as_ref().and_then(|shelf| shelf.trees.first());
        self.give_up_orphans(call.begin.session.as_deref());
        for run in self.calls.open.iter_mut().filter(|open| open.caller == Caller::Run) {
            // The agent's hooks work, so from here on what happens between calls is the user's.
            run.has_lapsed |= call.caller == Caller::Hook && run.begin.session == call.begin.session;
        }
        let mut spellings = Spellings::default();
        call.named = call.named.iter().flat_map(|path| self.aliases_of(path, &mut spellings)).collect();
        call.named.sort();
        call.named.dedup_by(|inner, outer| inner.starts_with(outer));
        call.tops = self.tops_for(&call.named, workspace);
        let named = self.add_named(&call.tops)?;

        let left_out = workspace.into_iter().chain(named.iter().flat_map(|shelf| &shelf.trees));
        let left_out: Vec<_> = left_out.flat_map(Tree::left_out).collect();
        let is_full = left_out.iter().any(|(_, why)| *why == Why::NoSpace);
        // A hook must not lock the user out of their agent, but a command can wait for space.
        if is_full && call.caller != Caller::Hook {
            return Err(io::Error::from_raw_os_error(libc::ENOSPC));
        }
        self.tell_what_is_left_out(&call, &left_out, why_not);
        call.begin.static_capture = !self.calls.is_whole && !call.names_all;
        self.calls.open.push(call);
        self.save()
    }

    /// A write through a symlink lands elsewhere, and so may a name on a disk that ignores case.
    fn aliases_of(&self, path: &Path, spellings: &mut Spellings) -> Vec<PathBuf> {
        let path = self.places.absolute(path);
        let is_link_to_file = path.is_symlink() && !path.is_dir();
        let target = is_link_to_file.then(|| follow(&path)).flatten();
        spellings.respelt(&path).into_iter().chain(target).chain([path]).collect()
    }

    /// The named paths that the workspace's own snapshot does not answer for.
    fn tops_for(&self, named: &[PathBuf], workspace: Option<&Tree>) -> Vec<PathBuf> {
        let is_folder = |path: &Path| matches!(disk::lstat(path), Ok(Some(stat)) if stat.is_dir());
        let mut tops = Vec::new();
        for path in named {
            let is_covered = workspace.is_some_and(|tree| tree.answers_for(path));
            if is_covered || path.starts_with(&self.places.store) || !can_hold_files(path) {
                continue;
            }
            // Whatever is made below a new folder is found from its top.
            let top = path.ancestors().find(|step| step.parent().is_none_or(is_folder));
            tops.extend(top.map(PathBuf::from));
        }
        tops.dedup();
        tops
    }

    fn add_named(&mut self, new_tops: &[PathBuf]) -> io::Result<Option<Shelf>> {
        if new_tops.is_empty() {
            return Ok(None);
        }
        let mut shelf = self.shelf(&self.area.named_paths())?;
        // Those of other calls have just been looked at, and a change since then is theirs.
        let is_new = |top: &&Path| shelf.trees.iter().all(|tree| tree.top() != *top);
        let tops: Vec<&Path> = new_tops.iter().map(PathBuf::as_path).filter(is_new).collect();
        let mut scan = shelf.scan(&tops, &self.rules(true));
        scan.trees.append(&mut shelf.trees);
        if shelf.stage(scan)? {
            shelf.commit()?;
        }
        Ok(Some(shelf))
    }

    /// Once for each session and list, since it is the same call after call.
    fn tell_what_is_left_out(
        &mut self,
        call: &OpenCall,
        left_out: &[(PathBuf, Why)],
        why_not: Option<String>,
    ) {
        let describe =
            |(path, why): &(PathBuf, Why)| format!("{} {}", self.places.show_in_full(path), why.in_words());
        let mut parts: Vec<String> = left_out.iter().take(MOST_NAMED).map(describe).collect();
        if left_out.len() > MOST_NAMED {
            parts.push(format!("and {} more", left_out.len() - MOST_NAMED));
        }
        let message = match why_not {
            Some(why) => format!("only what a call names can be undone here: {why}"),
            None if parts.is_empty() => return,
            None => {
                format!("left out of the snapshot, so changes there cannot be undone: {}", parts.join("; "))
            }
        };
        let told = format!("{}\n{message}", call.begin.session.as_deref().unwrap_or_default());
        if fs::read(self.area.last_warning()).ok().as_deref() != Some(told.as_bytes()) {
            replace_private(&self.area.last_warning(), told.as_bytes()).or_log("note a warning");
            self.warnings.push(message);
        }
    }

    pub fn add_gap(&mut self, key: &str, gap: &str) -> Result<()> {
        if let Some(at) = self.calls.position(key) {
            self.calls.open[at].add_gap(gap);
        }
        self.save().map_err(|error| self.store.unwritable(error))
    }

    /// `None` if no such call is open.
    pub fn close(&mut self, key: &str, ending: Option<Ending>) -> Result<Option<Closed>> {
        let Some(at) = self.calls.position(key) else {
            let lost = self.warnings.pop().map(|damage| crate::error::Error::of(ErrorKind::Damaged, damage));
            return lost.map_or(Ok(None), Err);
        };
        let has_handed_over = self.calls.open[at].caller == Caller::Run && !self.calls.open[at].claims();
        let closed = if has_handed_over {
            // No hook will report anything more of this session.
            let session = self.calls.open[at].begin.session.clone();
            let settled = self.cut_for_claimant().map(|_| Closed::default());
            settled.inspect(|_| self.calls.open.retain(|call| call.begin.session != session))
        } else {
            self.cut(Claim::Ended(at, ending)).map(|cut| cut.closed)
        };
        let closed = closed.map_err(|error| {
            let hint = "nothing is lost: the snapshot is kept, and the next guard command tries again";
            self.store.unwritable(error).with_hint(hint)
        })?;
        self.calls.open.retain(|call| call.key != key);
        self.save().map(|()| Some(closed)).map_err(|error| self.store.unwritable(error))
    }

    pub fn close_session(&mut self, session: &str) -> Result<()> {
        if self.calls.claimant().is_some() {
            self.cut_for_claimant().map_err(|error| self.store.unwritable(error))?;
        }
        self.calls.open.retain(|call| !call.ends_with(session));
        self.give_up_orphans(None);
        self.save().map_err(|error| self.store.unwritable(error))
    }

    pub fn settle(&mut self, errand: Errand) -> Result<()> {
        // A look at the log is no reason to split a command that will report its own end.
        let is_unsure = |call: &OpenCall| call.caller != Caller::Command || call.is_orphaned();
        let mut claiming = self.calls.open.iter().filter(|call| call.claims());
        if claiming.any(|call| errand == Errand::ChangesFiles || is_unsure(call)) {
            self.cut_for_claimant().map_err(|error| self.store.unwritable(error))?;
        }
        self.give_up_orphans(None);
        for call in self.calls.open.iter_mut().filter(|call| call.caller == Caller::Hook) {
            call.has_lapsed = true;
        }
        if errand == Errand::EmptiesTrash {
            // They would keep the snapshot, and with it what the user wants to be rid of.
            self.calls.open.retain(|call| call.caller != Caller::Hook);
        }
        self.save().map_err(|error| self.store.unwritable(error))
    }

    /// After guard has changed files itself, and journaled that.
    pub fn pass_over_changes(&mut self) -> Result<()> {
        // A hook's call that claims has begun meanwhile, and must not lose its own changes.
        let has_new_call = self.calls.open.iter().any(|call| call.caller == Caller::Hook && call.claims());
        if self.calls.open.is_empty() || has_new_call {
            return Ok(());
        }
        self.cut(Claim::Nobody).and_then(|_| self.save()).map_err(|error| self.store.unwritable(error))
    }

    /// The workspace as it is now, for as long as this tracker holds the lock.
    pub fn snapshot(&mut self) -> Result<Shelf> {
        let shelf = self.cover_workspace().and_then(|()| self.cut_for_claimant()).and_then(|shelf| {
            self.save()?;
            shelf.ok_or_else(|| io::Error::other("the snapshot is damaged"))
        });
        shelf.map_err(|error| self.store.unwritable(error))
    }

    /// A hook may have run under a shell that has ended since, so its own session's calls are spared.
    fn give_up_orphans(&mut self, spared_session: Option<&str>) {
        self.calls.open.retain_mut(|call| {
            if call.caller != Caller::Hook {
                return !call.is_orphaned();
            }
            let is_spared = spared_session.is_some() && call.begin.session.as_deref() == spared_session;
            let is_hopeless = call.has_lapsed && call.is_overdue();
            call.has_lapsed |= !is_spared && call.is_orphaned();
            !is_hopeless
        });
    }

    fn save(&self) -> io::Result<()> {
        self.calls.write(self.area.calls())?;
        if self.calls.open.is_empty() {
            // It may hold files from anywhere, secrets among them.
            Shelf::remove(&self.area.named_paths())?;
        }
        Ok(())
    }
}

impl Drop for Tracker<'_> {
    fn drop(&mut self) {
        // Explicitly, since a process forked meanwhile may hold the descriptor too.
        self.lock.unlock().or_log("unlock a snapshot");
    }
}

/// `/dev/null` and its like are named all the time, and their times change by themselves.
fn can_hold_files(path: &Path) -> bool {
    let is_virtual = ["/dev", "/proc", "/sys"].iter().any(|system| path.starts_with(system));
    path.parent().is_some() && (!is_virtual || path.starts_with("/dev/shm"))
}
