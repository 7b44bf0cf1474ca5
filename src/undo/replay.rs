//! Takes a plan's steps as one operation. The steps are stored first, so that another process can finish them.
//!
//! `replays/ID` holds the steps and what the plan reports, and `replays/ID.step` says which steps have been
//! taken. The operation's journal is written before the first step, as it will be if all goes well.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::marks;
use super::merge::LARGEST_TEXT;
use super::report::Report;
use super::step::Script;
use super::step::{Action, Step};
use super::step_log::{Mark, StepLog};
use crate::database;
use crate::disk::places::Places;
use crate::disk::{self, Time, clock, content, git, parallel, transfer};
use crate::error::{Context, Error, ErrorKind, OrLog, Result, describe};
use crate::platform::{files, patiently};
use crate::store::content::Writer;
use crate::store::files::{paths_in, replace_with, unless_missing};
use crate::store::trash::Trashes;
use crate::store::{
    Begin, Content, Ending, Event, Fields, Head, Operation, PathChange, Progress, Store, Trashed, Unsaved,
    Version, await_holders, journal, lines, private_folder, span_of, tally, trash,
};

/// Progress is shown after each batch of steps, so a batch has at most this many.
const LARGEST_BATCH: usize = 2048;
/// A thread takes this many neighbouring steps at a time, so that two threads seldom work in one folder.
const STEPS_PER_SHARE: usize = 16;

/// The first line of `replays/ID`. The steps follow it.
#[derive(Serialize, Deserialize)]
struct Header {
    report: Report,
    steps: usize,
}

#[derive(Default)]
struct Stored {
    report: Report,
    steps: Vec<Step>,
}

impl Stored {
    fn write(&self, file: &mut File) -> io::Result<()> {
        file.write_all(&lines::encoded(&Header { report: self.report.clone(), steps: self.steps.len() }))?;
        lines::write_list(file, &self.steps, |steps| lines::encoded(&steps))
    }

    /// Returns `None` if the file is missing or damaged.
    fn read(path: &Path) -> Option<Self> {
        let (header, steps): (Header, _) = lines::read_list(File::open(path).ok()?, |_| {}).ok()?;
        (steps.len() == header.steps).then_some(Self { report: header.report, steps })
    }
}

/// A rollback that is being carried out, as an operation of its own.
///
/// [`Replay::prepare`] saves all that the steps will overwrite, and stores the steps. [`Replay::run`] then takes them,
/// the independent ones on several threads. If a step fails or the process dies, [`Replay::resume`] loads the replay
/// again. The caller holds the store's lock throughout.
pub struct Replay<'a> {
    store: &'a Store,
    head: Head,
    trashes: Trashes,
    changes: Vec<PathChange>,
    /// The steps and the report, or `None` if their file is damaged.
    stored: Option<Stored>,
    /// What an earlier process noted of each step. `None` if there was no such process.
    marks: Option<Vec<Mark>>,
    /// Whether an earlier process took all the steps and closed the operation, but did not mark what it had undone.
    is_closed: bool,
}

/// What a finished replay did.
#[derive(Debug, Default)]
pub struct Replayed {
    /// What was rolled back, or for a redo, the rollback that was undone.
    pub targets: Vec<Operation>,
    /// A message for each step that failed, and that `--force` passed over.
    pub failures: Vec<String>,
    /// Whether some of the targets' changes were left as they are.
    pub partly: bool,
}

impl<'a> Replay<'a> {
    /// Saves all that the steps will overwrite, and writes the steps and the journal to the store.
    pub fn prepare(store: &'a Store, begin: Begin, script: Script, report: Report) -> Result<Self> {
        let Script { mut steps, changes, texts } = script;
        let head = Head::create(store, begin).map_err(|error| store.unwritable(error))?;
        let mut replay = Self {
            store,
            head,
            trashes: Trashes::default(),
            changes,
            stored: None,
            marks: None,
            is_closed: false,
        };
        let mut prepare = || {
            let writer = store.content().writer()?;
            texts.iter().try_for_each(|text| writer.put_bytes(text).map(drop))?;
            replay.save(&mut steps, &writer)?;
            writer.commit()?;
            tally::count_bytes(store, writer.written());

            let order = (store.stamp().order, u64::MAX);
            replay.changes.iter_mut().for_each(|change| change.order = order);
            let stored = Stored { report: report.clone(), steps: std::mem::take(&mut steps) };
            private_folder(&store.replays())?;
            replace_with(&replay.path(), store.syncs(), |file| stored.write(file))?;
            replay.stored = Some(stored);
            replay.write_journal()
        };
        match prepare() {
            Ok(()) => Ok(replay),
            Err(error) => {
                replay.discard().or_log("take back a rollback that never began");
                Err(store.unwritable(error))
            }
        }
    }

    /// Gives each file that is to go a place in the trash, and stores each that is to be written over.
    fn save(&mut self, steps: &mut [Step], writer: &Writer) -> io::Result<()> {
        for (number, change) in self.changes.iter_mut().enumerate() {
            let path = change.path_before().to_owned();
            let Some(Fields { content: Content::Trashed(trashed), stat, .. }) = change.before.as_deref_mut()
            else {
                continue;
            };
            if trashed.place.as_os_str().is_empty() || !trash::reopen_place(self.store, &trashed.place) {
                let place = self
                    .trashes
                    .folder_for(self.store, &mut self.head, &path, stat)?
                    .join(number.to_string());
                *trashed = Trashed { place, mtime: stat.mtime };
            }
        }
        let put = |path: &Path, size: u64| {
            let file = content::open(path)?;
            writer
                .put_without_copy(path, &file, size)
                .map_or_else(|| writer.put_file(&file, size), Ok)
                .map(Content::Blob)
        };
        let save = |change: &mut PathChange| {
            let (path, is_rewritten) = (change.path_before().to_owned(), change.rewritten);
            if let Some(old) =
                change.before.as_mut().filter(|old| is_rewritten && old.unsaved() == Some(Unsaved::Unread))
            {
                old.content = put(&path, old.stat.size)?;
            }
            io::Result::Ok(())
        };
        // A file that its owner may not read is made readable for a moment, which only one thread may do. So each file
        // that failed on the threads is tried again here.
        let failed = parallel::map(self.changes.iter_mut().filter(|it| it.rewritten).collect(), |it| {
            save(it).err().map(|_| it)
        });
        failed.into_iter().flatten().try_for_each(save)?;

        // The rollback keeps a copy of each small file that it writes, so that a redo can merge.
        for Step { change, action, .. } in steps {
            if let Action::Write(source) | Action::Create(source) = action
                && let Content::Trashed(trashed) = source
                && let Some(new) = self.changes[*change as usize].after.as_mut()
                && new.stat.is_file()
                && new.stat.size <= LARGEST_TEXT
            {
                new.content = put(&trashed.place, new.stat.size)?;
            }
        }
        Ok(())
    }

    /// Returns an unfinished rollback that concerns `workspace`, if there is one. The caller holds the store's lock.
    pub fn interrupted(store: &Store, workspace: &Path) -> Option<Operation> {
        let files = paths_in(&store.replays()).or_log("list the replays")?;
        let ids =
            files.iter().filter_map(|file| file.file_name()?.to_str()).filter(|name| !name.contains('.'));
        let mut operations = ids.filter_map(|id| store.find(id).ok());
        operations.find(|operation| operation.begin.workspace == workspace || operation.is_near(workspace))
    }

    /// Loads an unfinished rollback. One that was killed before its first step is deleted, and gives `None`.
    pub fn resume(store: &'a Store, operation: &Operation) -> Result<Option<Self>> {
        let head = Head::take_over(store, &operation.id, &operation.begin)?;
        let mut replay = Self {
            store,
            head,
            trashes: Trashes::default(),
            changes: Vec::new(),
            stored: None,
            marks: None,
            is_closed: false,
        };
        replay.is_closed = operation.progress == Progress::Closed;
        if !replay.step_log_path().exists() && !store.has_changes(&operation.id) && !replay.is_closed {
            return replay.discard().map(|()| None).map_err(|error| store.unwritable(error));
        }
        replay.changes = store.outline(operation)?.changes;
        let fits =
            |stored: &Stored| stored.steps.iter().all(|step| (step.change as usize) < replay.changes.len());
        // Closing drops the changes that were not made, so the steps of a closed operation need not fit any more.
        let stored = Stored::read(&replay.path()).filter(|stored| replay.is_closed || fits(stored));
        let marks =
            stored.as_ref().and_then(|stored| StepLog::read(&replay.step_log_path(), stored.steps.len()));
        replay.stored = stored.filter(|_| replay.is_closed || marks.is_some());
        replay.marks = Some(marks.unwrap_or_default());
        Ok(Some(replay))
    }

    fn path(&self) -> PathBuf {
        self.store.replays().join(self.head.id.as_str())
    }

    fn step_log_path(&self) -> PathBuf {
        self.path().with_extension("step")
    }

    fn write_journal(&self) -> io::Result<()> {
        journal::write(self.store, &self.head.id, &self.head.begin.workspace, &self.changes)
    }

    fn discard(&self) -> io::Result<()> {
        self.store.forget(&self.head.id, &Vec::from_iter(self.trashes.folders().cloned()))?;
        self.remove_plan()
    }

    fn remove_plan(&self) -> io::Result<()> {
        [self.path(), self.step_log_path()].iter().try_for_each(|file| unless_missing(fs::remove_file(file)))
    }

    /// Takes the steps and closes the operation. A failed step stops the replay, which can be resumed later. With
    /// `force`, most failures are only reported.
    pub fn run(
        mut self,
        places: &Places,
        force: bool,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<(Report, Replayed)> {
        let (store, is_damaged) = (self.store, self.stored.is_none());
        let Stored { report, steps } = self.stored.take().unwrap_or_default();
        let failures = match is_damaged {
            _ if self.is_closed => Vec::new(),
            true => vec![
                "the plan of an interrupted rollback is damaged, so it ends here; run it again for the rest"
                    .into(),
            ],
            false => self.take_all(&steps, places, force, progress)?,
        };
        let id = self.head.id.clone();
        let replayed =
            self.close(&steps, failures).context(|| format!("cannot finish the journal of {id}"))?;
        await_holders(store);
        Ok((report, replayed))
    }

    /// Takes each step that is not done yet, and returns the failures that `force` has passed over.
    fn take_all(
        &mut self,
        steps: &[Step],
        places: &Places,
        force: bool,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Vec<String>> {
        let store = self.store;
        let log = StepLog::open(&self.step_log_path(), steps.len(), store.syncs())
            .map_err(|error| store.unwritable(error))?;
        let mut marks = self.marks.clone().unwrap_or_else(|| vec![Mark::None; steps.len()]);
        let last_marked = marks.iter().rposition(|mark| *mark != Mark::None);
        let (mut failures, mut failed_changes) = (Vec::new(), FxHashSet::default());
        // The step log has no marks for evident steps, whose effect shows in the trash. So an earlier process may have
        // taken any of those that lie between its last mark and the next step that needs one.
        let mut may_be_reached = self.marks.is_some();
        for batch in self.batches(steps).into_iter().filter(|batch| Some(batch.end) > last_marked) {
            may_be_reached &= steps[batch.start].is_evident() || Some(batch.start) <= last_marked;
            if batch.len() > 1 && self.marks.is_none() && failed_changes.is_empty() {
                self.take_on_threads(steps, batch.start, &mut marks[batch.clone()], &log);
            }
            for number in batch.clone().filter(|number| marks[*number] != Mark::Done) {
                let step = &steps[number];
                let may_be_taken = marks[number] == Mark::Begun || (may_be_reached && step.is_evident());
                if failed_changes.contains(&step.change) {
                    continue;
                }
                if let Err(error) =
                    log.around(number, step, || self.take_patiently(step, may_be_taken, force))
                {
                    let path = places.show(step.path(&self.changes[step.change as usize]));
                    let failure = format!("cannot restore {path}: {}", describe(&error));
                    if let Some(hint) = self.reason_to_stop(number, step, &error, force) {
                        return Err(Error::of(ErrorKind::Io, failure).with_hint(hint));
                    }
                    failures.push(failure);
                    failed_changes.insert(step.change);
                }
            }
            progress(batch.end as u64, steps.len() as u64);
        }
        Ok(failures)
    }

    /// Splits the steps into consecutive batches. The steps within one batch do not depend on one another.
    fn batches(&self, steps: &[Step]) -> Vec<Range<usize>> {
        let (mut batches, mut last_key) = (Vec::<Range<usize>>::new(), None);
        for (number, step) in steps.iter().enumerate() {
            let key = step.batch_key(self.store, &self.changes[step.change as usize]);
            match batches.last_mut() {
                Some(batch) if key.is_some() && key == last_key && batch.len() < LARGEST_BATCH => {
                    batch.end += 1
                }
                _ => batches.push(number..number + 1),
            }
            last_key = key;
        }
        batches
    }

    /// Takes the steps from `first` on, one for each of `marks`. A step that fails, or whose file has changed, is left
    /// for the caller to take alone.
    fn take_on_threads(&self, steps: &[Step], first: usize, marks: &mut [Mark], log: &StepLog) {
        let shares = (first..).step_by(STEPS_PER_SHARE).zip(marks.chunks_mut(STEPS_PER_SHARE));
        parallel::map(shares.collect(), |(first, marks)| {
            for (number, mark) in (first..).zip(marks) {
                let (step, change) = (&steps[number], &self.changes[steps[number].change as usize]);
                if !matches!(step.action, Action::Write(_)) || !step.is_outdated(change) {
                    let outcome = log.around(number, step, || step.take(self.store, change));
                    *mark = Mark::after(step, &outcome);
                }
            }
        });
    }

    /// If the failure of a step ends the replay, this returns what the user can do next.
    fn reason_to_stop(
        &self,
        number: usize,
        step: &Step,
        error: &io::Error,
        force: bool,
    ) -> Option<&'static str> {
        let is_first_step = number == 0 && self.marks.is_none();
        if is_first_step && matches!(step.action, Action::RestoreDatabase) && left_database_intact(error) {
            self.discard().or_log("take back a rollback that changed nothing");
            return Some("nothing was changed. Try again once that is mended, or with `--keep-databases`");
        }
        if !force && files::is_in_use(error) {
            return Some(
                "nothing is lost: close the file in that program, and `guard rollback` finishes the job",
            );
        }
        (!force || error.kind() == io::ErrorKind::StorageFull).then_some(
            "nothing is lost: once that is mended, `guard rollback` finishes the job; with `--force` it passes over what fails",
        )
    }

    /// Takes the step, and tries again for a while if another program has its file open.
    fn take_patiently(&mut self, step: &Step, mut may_be_taken: bool, force: bool) -> io::Result<()> {
        patiently(files::is_in_use, || {
            let outcome = self.take(step, may_be_taken, force);
            // A move to another disk may have made its copy before it failed.
            may_be_taken |= step.is_evident();
            outcome
        })
    }

    fn take(&mut self, step: &Step, may_be_taken: bool, force: bool) -> io::Result<()> {
        let (store, change) = (self.store, &self.changes[step.change as usize]);
        if force && matches!(step.action, Action::RestoreDatabase) {
            return database::restore(store, change, true).map_err(io::Error::other);
        }
        let may_be_half_written = may_be_taken && matches!(step.action, Action::Write(_));
        // A file that goes to the trash is safe there, but a file that is overwritten must still match its saved copy.
        let is_checked = self.marks.is_some() || matches!(step.action, Action::Write(_));
        if is_checked && step.is_outdated(change) {
            if !force && !may_be_half_written {
                return Err(io::Error::other("it was edited after the rollback began"));
            }
            self.save_again(step, may_be_half_written)?;
        }
        let change = &self.changes[step.change as usize];
        match if may_be_taken { step.retake(store, change) } else { step.take(store, change) } {
            Err(error)
                if force
                    && error.kind() == io::ErrorKind::AlreadyExists
                    && !matches!(step.action, Action::Trash) =>
            {
                let path = step.path(change).to_owned();
                self.set_aside(&path, true)?;
                step.take(store, &self.changes[step.change as usize])
            }
            outcome => outcome,
        }
    }

    /// Saves a file that has changed since it was saved. A half-written file is copied to the trash, since it may hold
    /// somebody's edit too.
    fn save_again(&mut self, step: &Step, is_half_written: bool) -> io::Result<()> {
        let path = &step.path(&self.changes[step.change as usize]).to_owned();
        if is_half_written {
            return self.set_aside(path, false);
        }
        let stat = disk::lstat(path)?.ok_or(io::ErrorKind::NotFound)?;
        let writer = self.store.content().writer()?;
        if let Some(old) = &mut self.changes[step.change as usize].before {
            old.stat = stat;
            match &mut old.content {
                Content::Trashed(trashed) => trashed.mtime = stat.mtime,
                content => *content = Content::Blob(writer.put_file(&content::open(path)?, stat.size)?),
            }
        }
        writer.commit().and_then(|()| self.write_journal())
    }

    /// Moves an unexpected file at `path` to the trash, as a change of its own. Without `moves`, it only copies the
    /// file.
    fn set_aside(&mut self, path: &Path, moves: bool) -> io::Result<()> {
        let stat = disk::lstat(path)?.ok_or(io::ErrorKind::NotFound)?;
        let place =
            self.trashes.folder_for(self.store, &mut self.head, path, &stat)?.join(crate::store::new_id());
        if !moves {
            return transfer::copy_tree(path, &place);
        }
        let old =
            Version::new(stat, Content::Trashed(Trashed { place: place.clone(), mtime: stat.mtime }), None);
        let order = self.changes.first().map_or((0, 0), |first| first.order);
        self.changes.push(PathChange::between(path.to_owned(), Some(old), None, order));
        self.write_journal().and_then(|()| transfer::move_tree(path, &place))
    }

    /// Brings the journal in line with the disk, and marks what was undone.
    fn close(mut self, steps: &[Step], failures: Vec<String>) -> io::Result<Replayed> {
        let store = self.store;
        let is_whole = failures.is_empty();
        if !self.is_closed {
            // A file that was only moved into or out of the trash need not be looked at again.
            let mut is_known = vec![false; self.changes.len()];
            steps.iter().for_each(|step| is_known[step.change as usize] = is_whole && step.is_evident());
            let (end, is_resumed) = (store.stamp().order, self.marks.is_some());
            let mut is_known = is_known.into_iter();
            self.changes.retain_mut(|change| {
                change.order.1 = end;
                let is_linked = change.versions().any(Version::has_other_names);
                if is_linked {
                    observe_trashed(change);
                }
                (is_known.next() == Some(true) && !change.is_dir() && !is_linked)
                    || change.is_database()
                    || observe(change, is_whole, is_resumed)
            });
            self.write_journal()?;
            self.head.append(&Event::Ended(Time::now(), Some(Ending::Exited(u8::from(!is_whole)))))?;
            self.head.close(store, &self.changes, span_of(&self.changes, self.head.begin.at))?;
            self.trashes.describe(store, &self.head.id);
        }
        let targets = marks::mark_targets(store, &self.head.id, &self.head.begin, is_whole)
            .map_err(io::Error::other)?;
        let partly = !is_whole
            || self.head.begin.reverts.iter().flat_map(|it| &it.targets).any(|it| it.remainder.partly);
        self.remove_plan()?;
        // Only timestamps show that a file changed after its tree was moved in one rename, so the clock must move on.
        if self.changes.iter().any(|change| change.versions().any(Version::is_tree)) {
            clock::await_tick();
        }
        Ok(Replayed { targets, failures, partly })
    }
}

/// Whether the error comes from a database restore that failed and left the database as it was.
fn left_database_intact(error: &io::Error) -> bool {
    error
        .get_ref()
        .and_then(|inner| inner.downcast_ref::<Error>())
        .is_some_and(|it| it.kind() != ErrorKind::Damaged)
}

/// Updates the record of a trashed hard link, which may have been written through another name before it was moved.
fn observe_trashed(change: &mut PathChange) {
    if let Some(Fields { stat, content: Content::Trashed(trashed), .. }) = change.before.as_deref_mut()
        && let Ok(Some(found)) = disk::lstat(&trashed.place)
        && (found.size, found.mtime) != (stat.size, trashed.mtime)
    {
        (stat.size, stat.mtime, trashed.mtime) = (found.size, found.mtime, found.mtime);
    }
}

/// Updates the change with what is on the disk now. Returns false if the change was not made, which cannot happen if
/// the replay `is_whole`.
fn observe(change: &mut PathChange, is_whole: bool, is_resumed: bool) -> bool {
    let is_in_trash = |old: &Version| old.trashed().is_some_and(|place| place.symlink_metadata().is_ok());
    let (old, found) = (change.before.as_ref(), disk::lstat(&change.path).ok().flatten());
    let Some(new) = &mut change.after else { return is_whole || old.is_some_and(is_in_trash) };
    let is_untouched = |now: &disk::Stat| old.is_some_and(|old| old.stat == *now);
    let is_new = |now: &disk::Stat| {
        now.file_type() == new.stat.file_type()
            && (!now.is_file() || now.size == new.stat.size || now.links > 1)
    };
    match found.filter(|now| is_new(now) && (is_whole || !is_untouched(now))) {
        // After a kill the file may hold somebody's edit, so its ctime is cleared and cannot vouch for its content.
        Some(now) => {
            new.stat = disk::Stat { ctime: if is_resumed && now.is_file() { 0 } else { now.ctime }, ..now }
        }
        None if is_whole => {}
        None => {
            (change.after, change.rewritten, change.kind) =
                (None, false, Some(disk::change::ChangeKind::Delete));
            change.path = change.from.take().unwrap_or_else(|| change.path.clone());
            return old.is_some_and(is_in_trash);
        }
    }
    if old.is_none()
        && let Some(hidden) = git::packed_value(&change.path)
    {
        change.extra_mut().hidden_ref = Some(hidden);
    }
    true
}
