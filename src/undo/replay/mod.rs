//! Carries out a plan's steps as one operation. The steps are stored first, so that another process can finish them.
//!
//! In the store, `replays/ID` holds the steps and the plan's report, and `replays/ID.step` says which steps have been
//! taken. The operation's journal is written before the first step, as if every step will succeed, and is corrected at
//! the end.

mod batches;
mod observe;
mod step_log;
mod stored;

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashSet;

use self::batches::{batches, take_on_threads};
use self::observe::{observe, observe_trashed};
use self::step_log::{Mark, StepLog};
use self::stored::StoredPlan;
use super::merge::LARGEST_TEXT;
use super::report::Report;
use super::reversals;
use super::step::{Action, Step, Steps, UNORDERED};
use crate::database;
use crate::disk::places::Places;
use crate::disk::{self, Stat, Time, clock, content, parallel, transfer};
use crate::error::{Context, Error, ErrorKind, OrLog, Result, describe};
use crate::platform::{files, retry_transient};
use crate::store::content::Writer;
use crate::store::files::{paths_in, replace_with, unless_missing};
use crate::store::trash::Trashes;
use crate::store::{
    Begin, Content, Ending, Event, Fields, Head, Operation, PathChange, Progress, Store, Trashed, Unsaved,
    Version, await_holders, journal, new_id, private_folder, span_of, tally, trash,
};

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
    stored: Option<StoredPlan>,
    /// How far an interrupted process had come with each step. `None` if this replay is not a resumed one.
    marks: Option<Vec<Mark>>,
    /// Whether an interrupted process took all the steps and closed the operation, but may not have marked the
    /// rolled-back operations as undone.
    is_closed: bool,
}

/// What a finished replay did.
#[derive(Debug, Default)]
pub struct Replayed {
    /// The operations that were rolled back. For a redo, this is the rollback that it reversed.
    pub targets: Vec<Operation>,
    /// A message for each step that failed, and that was skipped because of `--force`.
    pub failures: Vec<String>,
    /// Whether some changes of the rolled-back operations were left in effect.
    pub partly: bool,
}

impl<'a> Replay<'a> {
    /// Saves all that the steps will overwrite, and writes the steps and the journal to the store.
    pub fn prepare(store: &'a Store, begin: Begin, steps: Steps, report: Report) -> Result<Self> {
        let Steps { list: mut steps, changes, texts } = steps;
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

            // The end of each change is not known until the operation closes, so `u64::MAX` is a placeholder.
            let order = (store.stamp().order, u64::MAX);
            replay.changes.iter_mut().for_each(|change| change.order = order);
            let stored = StoredPlan { report: report.clone(), steps: std::mem::take(&mut steps) };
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

    /// Chooses a place in the trash for each file that the steps remove, and stores each file that they overwrite.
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
                *trashed = Trashed::new(place, stat.mtime);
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

    /// Loads an unfinished rollback. If it was killed before its first step, this deletes it and returns `None`.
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
        let fits = |stored: &StoredPlan| {
            stored.steps.iter().all(|step| (step.change as usize) < replay.changes.len())
        };
        // Closing drops the changes that were not made, so a closed operation's steps may have invalid change indexes.
        let stored = StoredPlan::read(&replay.path()).filter(|stored| replay.is_closed || fits(stored));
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

    /// Deletes every record of a rollback that has changed nothing.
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
        let StoredPlan { report, steps } = self.stored.take().unwrap_or_default();
        let failures = if self.is_closed {
            Vec::new()
        } else if is_damaged {
            vec![
                "the plan of an interrupted rollback is damaged, so it ends here; run it again for the rest"
                    .into(),
            ]
        } else {
            self.take_all(&steps, places, force, progress)?
        };
        let id = self.head.id.clone();
        let replayed =
            self.close(&steps, failures).context(|| format!("cannot finish the journal of {id}"))?;
        await_holders(store);
        Ok((report, replayed))
    }

    /// Takes each step that is not done yet. Returns a message for each failed step that was skipped because of
    /// `force`.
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
        // The step log has no marks for plain moves into or out of the trash. So an interrupted process may have taken
        // any such move between its last mark and the next step that gets a mark.
        let mut may_be_reached = self.marks.is_some();
        for batch in
            batches(store, steps, &self.changes).into_iter().filter(|batch| Some(batch.end) > last_marked)
        {
            may_be_reached &= steps[batch.start].is_plain_trash_move() || Some(batch.start) <= last_marked;
            if batch.len() > 1 && self.marks.is_none() && failed_changes.is_empty() {
                take_on_threads(store, steps, &self.changes, batch.start, &mut marks[batch.clone()], &log);
            }
            for number in batch.clone().filter(|number| marks[*number] != Mark::Done) {
                let step = &steps[number];
                let may_be_taken =
                    marks[number] == Mark::Begun || (may_be_reached && step.is_plain_trash_move());
                if failed_changes.contains(&step.change) {
                    continue;
                }
                if let Err(error) =
                    log.around(number, step, || self.take_with_retries(step, may_be_taken, force))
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

    /// Decides whether a failed step ends the replay, and if so returns the hint for the user. If the first step failed
    /// to restore a database and changed nothing, this also discards the rollback.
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
            return Some("nothing was changed. Fix the cause and try again, or try with `--keep-databases`");
        }
        if !force && files::is_in_use(error) {
            return Some(
                "nothing is lost: close the file in that program, and `guard rollback` finishes the job",
            );
        }
        (!force || error.kind() == io::ErrorKind::StorageFull).then_some(
            "nothing is lost: fix the cause, and `guard rollback` finishes the job; with `--force` it skips what fails",
        )
    }

    /// Takes the step, and tries again for a while if another program has its file open.
    fn take_with_retries(&mut self, step: &Step, mut may_be_taken: bool, force: bool) -> io::Result<()> {
        retry_transient(files::is_in_use, || {
            let outcome = self.take(step, may_be_taken, force);
            // A move to another disk may have made its copy before it failed.
            may_be_taken |= step.is_plain_trash_move();
            outcome
        })
    }

    /// Takes one step, after checking that it destroys no unsaved edit. `may_be_taken` means that an earlier attempt
    /// may have done all or part of the step.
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
                self.move_aside(&path)?;
                step.take(store, &self.changes[step.change as usize])
            }
            outcome => outcome,
        }
    }

    /// Saves the step's file once more, because it has changed since it was first saved.
    fn save_again(&mut self, step: &Step, is_half_written: bool) -> io::Result<()> {
        let path = &step.path(&self.changes[step.change as usize]).to_owned();
        if is_half_written {
            // The difference may be the step's own partial write, somebody's edit, or both. So the saved version is
            // kept, and the file is only copied to the trash.
            let (_, place) = self.new_place_in_trash(path)?;
            return transfer::copy_tree(path, &place);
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

    /// Moves an unexpected file at `path` to the trash, and records that as a change of its own.
    fn move_aside(&mut self, path: &Path) -> io::Result<()> {
        let (stat, place) = self.new_place_in_trash(path)?;
        let old = Version::new(stat, Content::Trashed(Trashed::new(place.clone(), stat.mtime)), None);
        let order = self.changes.first().map_or(UNORDERED, |first| first.order);
        self.changes.push(PathChange::between(path.to_owned(), Some(old), None, order));
        self.write_journal().and_then(|()| transfer::move_tree(path, &place))
    }

    /// Returns the metadata of the file at `path`, and an unused place for it in the trash.
    fn new_place_in_trash(&mut self, path: &Path) -> io::Result<(Stat, PathBuf)> {
        let stat = disk::lstat(path)?.ok_or(io::ErrorKind::NotFound)?;
        let folder = self.trashes.folder_for(self.store, &mut self.head, path, &stat)?;
        Ok((stat, folder.join(new_id())))
    }

    /// Corrects the journal to what is on the disk, closes the rollback, and marks the rolled-back operations as
    /// undone.
    fn close(mut self, steps: &[Step], failures: Vec<String>) -> io::Result<Replayed> {
        let store = self.store;
        let all_succeeded = failures.is_empty();
        if !self.is_closed {
            // The journal is already right about a file that was only moved into or out of the trash, so it needs no
            // `lstat`.
            let mut is_known = vec![false; self.changes.len()];
            steps.iter().for_each(|step| {
                is_known[step.change as usize] = all_succeeded && step.is_plain_trash_move()
            });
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
                    || observe(change, all_succeeded, is_resumed)
            });
            self.write_journal()?;
            self.head.append(&Event::Ended(Time::now(), Some(Ending::Exited(u8::from(!all_succeeded)))))?;
            self.head.close(store, &self.changes, span_of(&self.changes, self.head.begin.at))?;
            self.trashes.describe(store, &self.head.id);
        }
        let targets = reversals::mark_targets(store, &self.head.id, &self.head.begin, all_succeeded)
            .map_err(io::Error::other)?;
        let partly = !all_succeeded
            || self.head.begin.reverts.iter().flat_map(|it| &it.targets).any(|it| it.remainder.partly);
        self.remove_plan()?;
        // If a folder was moved in one rename, only timestamps can show that a file in it changed afterwards. So wait
        // until the filesystem's clock has advanced past the rename.
        if self.changes.iter().any(|change| change.versions().any(Version::is_tree)) {
            clock::await_tick();
        }
        Ok(Replayed { targets, failures, partly })
    }
}

/// Returns whether the error comes from a database restore that failed and left the database as it was.
fn left_database_intact(error: &io::Error) -> bool {
    error
        .get_ref()
        .and_then(|inner| inner.downcast_ref::<Error>())
        .is_some_and(|it| it.kind() != ErrorKind::Damaged)
}
