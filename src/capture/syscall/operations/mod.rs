//! Tracks which operations are open, when their changed paths are *observed* (their new state recorded), and when they
//! close.
//!
//! Two rules hold throughout. Every file that a guarded process holds open for writing is saved in some open operation,
//! since the supervisor does not see the writes. And no two open operations work on the same file, so that they can be
//! undone in the order in which they closed. The kernel and the clock are behind [`ProcessView`], so that tests can
//! fake them.

mod closing;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::command::RunningCommand;
use crate::disk::Stat;
use crate::error::OrLog;
use crate::store::{Involvement, Recorder, Store};
use crate::text::escape::escape;

/// The index of the first command in [`Operations`]. It is the program that guard started: a single command, or under
/// `guard run` the agent itself.
pub const FIRST: usize = 0;
/// Once no system call has touched a path for this long, the supervisor records the path's new state.
const QUIET: Duration = Duration::from_millis(50);
/// If more paths than this are ready to have their new state recorded while others are still changing, the recording
/// waits for the burst of changes to end.
const BURST_PATHS: usize = 256;
/// The longest that the recording of changed paths' new state is postponed while a burst of changes goes on.
const LONGEST_BURST: Duration = Duration::from_secs(2);
/// After a pause this long, the changes that an agent makes with its own tools go into a new operation.
const PAUSE: Duration = Duration::from_secs(2);
/// The cost of one *forced close*, which closes an operation so that another can change the same file. Forced closes
/// are rate-limited by an allowance of time that refills as time passes. Once it is used up, operations may overlap,
/// since two jobs that take turns at one file would otherwise flood the history.
const COST_OF_FORCED_CLOSE: Duration = Duration::from_secs(1);
/// The most forced closes in a row when both operations only write to the file, as two jobs do to one log.
const MOST_CLOSES_FOR_WRITES: u32 = 64;
/// The most forced closes in a row when either operation creates, deletes or moves the file.
const MOST_CLOSES: u32 = 1024;
/// How often the supervisor checks whether a rollback is waiting for one of its operations to close.
const TICK: Duration = Duration::from_millis(250);

/// A file that a process has open or mapped for writing.
#[derive(Debug, Clone)]
pub struct HeldFile {
    /// The file's path, or `None` once it has been deleted.
    pub path: Option<PathBuf>,
    pub stat: Stat,
}

/// A guarded process, with the files that it holds open for writing.
#[derive(Debug, Clone)]
pub struct Holder {
    /// The number that says which of an agent's commands the process belongs to.
    pub tag: u64,
    /// The process's files, or `None` if it does not let guard see them.
    pub files: Option<Vec<HeldFile>>,
}

/// What the operations need to know about the clock and the guarded processes.
pub trait ProcessView {
    fn now(&self) -> Instant;
    /// Returns the tag of each living guarded process. A tag says which of an agent's commands the process belongs to.
    fn tags(&mut self) -> io::Result<FxHashSet<u64>>;
    fn holders(&mut self) -> io::Result<Vec<Holder>>;
    /// Asks to be notified when the file is closed. Returns false if that is not possible, in which case the caller
    /// must poll.
    fn watch(&mut self, path: &Path) -> bool;
    /// Returns when the oldest possibly unfinished system call of the processes with this tag was let through.
    fn oldest_call(&mut self, tag: Option<u64>) -> Option<Instant>;
    /// Waits briefly until the kernel has finished the system calls of the processes with this tag.
    fn await_calls(&mut self, tag: Option<u64>);
    /// Returns the workspace's current path, which changes if somebody renames the folder, or `None` if that is not
    /// known.
    fn workspace(&self) -> Option<PathBuf>;
}

/// All the commands that one supervisor is recording, with the timers that observe and close their operations.
pub struct Operations<S> {
    pub view: S,
    store: Store,
    all: Vec<RunningCommand>,
    /// The earliest time at which some changed path may be due to have its new state recorded.
    next_observation: Option<Instant>,
    /// When [`Self::tick`] is next due.
    next_tick: Instant,
    /// Whether a file that a process held open for writing may have been closed since the last check.
    may_be_released: bool,
    /// Whether inotify cannot watch some file that is held open, so that the file must be checked on a timer.
    must_poll: bool,
    /// The state of the rate limit on closing one operation so that another can change the same file. Each such close
    /// moves this time on by [`COST_OF_FORCED_CLOSE`], and none happens while the time lies too far in the future.
    allowance_used_until: Instant,
    /// The files that two open operations have both written to, because the rate limit kept the first from closing.
    shared: FxHashSet<PathBuf>,
}

/// The files that a closing operation passes to a particular other operation. Any other file that is held open goes to
/// the operation of the process that holds it.
#[derive(Clone, Copy)]
pub enum Handover<'a> {
    Nothing,
    /// A temporary file that the closing operation created, and that the command is about to rename. It counts as
    /// created by the command's next operation.
    Draft(&'a Path),
    /// The open files at or below this path go to the command with this index, which is about to change the path.
    Held(usize, &'a Path),
}

impl<S> Index<usize> for Operations<S> {
    type Output = RunningCommand;

    fn index(&self, index: usize) -> &RunningCommand {
        &self.all[index]
    }
}

impl<S> IndexMut<usize> for Operations<S> {
    fn index_mut(&mut self, index: usize) -> &mut RunningCommand {
        &mut self.all[index]
    }
}

impl<S: ProcessView> Operations<S> {
    pub fn new(store: Store, view: S, first: RunningCommand) -> Self {
        let next_tick = view.now() + TICK;
        let all = vec![first];
        Self {
            view,
            store,
            all,
            next_observation: None,
            next_tick,
            may_be_released: false,
            must_poll: false,
            allowance_used_until: next_tick,
            shared: FxHashSet::default(),
        }
    }

    pub fn all(&self) -> &[RunningCommand] {
        &self.all
    }

    pub fn all_mut(&mut self) -> &mut [RunningCommand] {
        &mut self.all
    }

    /// Returns the index of the command that a process with this tag belongs to.
    pub fn of_tag(&self, tag: u64) -> usize {
        self.all.iter().position(|command| command.tag == Some(tag)).unwrap_or(FIRST)
    }

    /// Adds one of an agent's commands. What the agent itself did before the command is closed as an operation of
    /// its own.
    pub fn add(&mut self, command: RunningCommand) -> usize {
        self.all.push(command);
        self.split(FIRST).or_log("close the agent's operation");
        self.follow_workspace();
        let index = self.all.len() - 1;
        // A failure is only logged here. If the store cannot be written, the command's first change fails and reports
        // why.
        self.open(index).or_log("begin a command's operation");
        index
    }

    /// Returns the recorder of the command at `index`, and begins an operation if none is open.
    pub fn open(&mut self, index: usize) -> io::Result<&mut Recorder> {
        self.all[index].recorder(&self.store, self.view.now())
    }

    /// Returns the recorder of the command at `index` for a system call that is about to change a file. It begins an
    /// operation if none is open, and schedules the recording of the file's new state.
    pub fn for_change(&mut self, index: usize) -> io::Result<&mut Recorder> {
        let now = self.view.now();
        self.next_observation.get_or_insert(now + QUIET);
        self.all[index].last_active = Some(now);
        self.all[index].recorder(&self.store, now)
    }

    /// Returns whether a change could concern another open operation, so that [`Self::close_conflicting`] must be
    /// called first.
    pub fn may_conflict(&self) -> bool {
        self.all.len() > 1 || !self.shared.is_empty()
    }

    /// Closes every other operation that has worked on `path`, before the command at `index` changes it. `folder` is
    /// the stat of the path's parent, and `found` that of the path. If this fails, the change must fail too.
    pub fn close_conflicting(
        &mut self,
        index: usize,
        involvement: Involvement,
        folder: Stat,
        path: &Path,
        found: Option<Stat>,
    ) -> io::Result<()> {
        for other in (0..self.all.len()).filter(|other| *other != index) {
            let Some(recorder) = self.all[other].open_recorder() else { continue };
            // A system call of the other operation may still be under way, and about to create the file.
            if found.is_none() && recorder.log.is_vacating(&folder, path) {
                self.view.await_calls(self.all[other].tag);
            }
            let recorder = self.all[other].open_recorder();
            let Some(theirs) =
                recorder.and_then(|it| Involvement::of(&mut it.log, &folder, path, found.as_ref()))
            else {
                continue;
            };
            let only_write = (involvement, theirs) == (Involvement::Writes, Involvement::Writes);
            if self.may_force_close(if only_write { MOST_CLOSES_FOR_WRITES } else { MOST_CLOSES }) {
                let id = &self.all[other].id;
                log::debug!("{id} closes, since another is about to change {}", path.display());
                self.split_with(other, Handover::Held(index, path))?;
            } else if only_write {
                self.shared.insert(path.to_owned());
            } else {
                self.open(index)?
                    .gap(&format!("the order in which it and another job changed {}", escape(path)));
            }
        }
        // This operation's earlier writes to the file are interleaved with another operation's. Deleting or moving the
        // file must be ordered after all of those writes, so it goes into a new operation.
        let is_affected = |file: &PathBuf| involvement == Involvement::More && file.starts_with(path);
        if self.shared.iter().any(is_affected) {
            self.split_with(index, Handover::Held(index, path))?;
            self.shared.retain(|file| !is_affected(file));
        }
        Ok(())
    }

    /// Returns whether the rate limit allows closing one more operation for another's sake, and if so counts that
    /// close.
    fn may_force_close(&mut self, most_in_a_row: u32) -> bool {
        let now = self.view.now();
        let until = self.allowance_used_until.max(now) + COST_OF_FORCED_CLOSE;
        let is_allowed = until <= now + COST_OF_FORCED_CLOSE * most_in_a_row;
        if is_allowed {
            self.allowance_used_until = until;
        }
        is_allowed
    }

    /// Returns how long the event loop may wait before it must call [`Self::do_due_work`].
    pub fn time_until_due(&self) -> Option<Duration> {
        let tick = self.all.iter().any(RunningCommand::is_open).then_some(self.next_tick);
        let next = self.next_observation.into_iter().chain(tick).min()?;
        Some(next.saturating_duration_since(self.view.now()))
    }

    /// Notes that a process has closed a file or has ended, so that a file which was open for writing may now be
    /// observed.
    pub fn note_release(&mut self) {
        self.may_be_released = true;
        let soon = self.view.now() + QUIET / 2;
        self.next_observation.get_or_insert(soon);
    }

    /// Runs whichever timers have expired: the periodic check, and the recording of changed paths' new state.
    pub fn do_due_work(&mut self) {
        let now = self.view.now();
        if now >= self.next_tick {
            self.next_tick = now + TICK;
            self.tick(now);
        }
        if self.next_observation.is_some_and(|due| now >= due) {
            self.next_observation = None;
            self.observe_quiet(now);
        }
    }

    /// Makes the periodic check due now, since a rollback may be waiting for an operation to close.
    pub fn tick_soon(&mut self) {
        self.next_tick = self.view.now();
    }

    /// Runs the periodic check. It closes each operation that a rollback waits for, and the agent's own operation after
    /// a pause.
    fn tick(&mut self, now: Instant) {
        self.follow_rollbacks().or_log("look for rollbacks yet");
        for index in 0..self.all.len() {
            let command = &mut self.all[index];
            let has_paused = command.is_agents_own_work()
                && command.last_active.is_some_and(|active| now >= active + PAUSE);
            let Some(recorder) = command.open_recorder() else { continue };
            if recorder.must_close() {
                self.close(index).or_log("close an operation for a rollback");
            } else if has_paused {
                command.last_active = None;
                self.split(index).or_log("close the agent's operation");
            } else if recorder.log.has_unobserved() {
                recorder.heartbeat();
            }
        }
        if std::mem::take(&mut self.must_poll) {
            self.note_release();
        }
    }

    /// Records the new state of the changed paths that no system call has touched for [`QUIET`].
    fn observe_quiet(&mut self, now: Instant) {
        let may_be_released = std::mem::take(&mut self.may_be_released);
        let mut due = Vec::new();
        for (index, command) in
            self.all.iter_mut().enumerate().filter(|(_, command)| command.has_unobserved())
        {
            let quiet_since =
                finished_before(&mut self.view, command.tag, now.checked_sub(QUIET).unwrap_or(now));
            let Some(recorder) = command.open_recorder() else { continue };
            // The recorder's buffered records are written to the disk now, even if their paths are not yet due to be
            // observed.
            recorder.flush().or_log("write the journal yet");
            let waiting = recorder.log.count_unobserved(quiet_since);
            if waiting.recent > 0 {
                self.next_observation = Some(now + QUIET / 2);
            }
            let is_burst = waiting.recent > 0 && waiting.quiet > BURST_PATHS;
            if is_burst && now < *command.postponed_since.get_or_insert(now) + LONGEST_BURST {
                continue;
            }
            command.postponed_since = None;
            if waiting.quiet > 0 || may_be_released {
                due.push((index, quiet_since));
            }
        }
        self.observe(&due);
    }

    /// Records the new state of every path that the command's operation has changed, without waiting for the paths to
    /// go quiet.
    pub fn observe_now(&mut self, index: usize) {
        if self.all[index].has_unobserved() {
            let now = self.view.now();
            let until = finished_before(&mut self.view, self.all[index].tag, now);
            self.observe(&[(index, until)]);
        }
    }

    /// For each operation in `due`, records the new state of the paths that it has not touched since the given
    /// time.
    fn observe(&mut self, due: &[(usize, Instant)]) {
        if due.is_empty() {
            return;
        }
        self.follow_workspace();
        let Some(holders) = self.view.holders().or_log("see which files are held open") else {
            self.must_poll = true;
            return;
        };
        let busy = held_inodes(&holders);
        for (index, until) in due {
            // A process whose open files cannot be seen may be writing to any of them, so its operation is not
            // observed yet.
            if holders.iter().any(|holder| holder.files.is_none() && self.of_tag(holder.tag) == *index) {
                self.must_poll = true;
                continue;
            }
            let Some(recorder) = self.all[*index].open_recorder() else { continue };
            recorder
                .observe_quiet(*until, &|stat| busy.contains(&stat.inode()))
                .or_log("write the journal yet");
            for (path, file) in held(&holders).filter_map(|file| Some((file.path.as_ref()?, file))) {
                if recorder.log.covers(path, &file.stat).unwrap_or(true) {
                    self.must_poll |= !self.view.watch(path);
                }
            }
        }
    }

    /// Closes and removes the commands whose shell and background jobs have all ended. Returns whether there were any.
    pub fn retire(&mut self) -> bool {
        let has_ended = |command: &RunningCommand| command.tag.is_some() && command.ended.is_some();
        if !self.all.iter().any(has_ended) {
            return false;
        }
        let Some(alive) = self.view.tags().or_log("see which commands still run") else {
            return false;
        };
        let count = self.all.len();
        for index in (0..count).rev() {
            if has_ended(&self.all[index]) && self.all[index].tag.is_some_and(|tag| !alive.contains(&tag)) {
                // If a file that another process holds open cannot be handed over yet, this operation stays open, so
                // that writes to the file can still be undone.
                if self.split(index).or_log("close a command's operation yet").is_none() {
                    continue;
                }
                // Handing files to a process that was just exiting may have begun a new operation for this command,
                // which is closed too.
                self.close_without_handover(index).or_log("close a command's operation");
                self.all.remove(index);
            }
        }
        self.all.len() < count
    }

    /// Closes the agent's operation once a hook has reported a new prompt, so that later changes belong to that
    /// prompt.
    pub fn follow_turn(&mut self) {
        let first = &self.all[FIRST];
        if first.is_agents_own_work() && first.is_in_an_earlier_turn(&self.store) {
            self.split(FIRST).or_log("close the agent's operation");
        }
    }

    /// Has each open operation save its inherited open files again, if a rollback has restored them.
    fn follow_rollbacks(&mut self) -> io::Result<()> {
        let now = self.view.now();
        self.all.iter_mut().filter_map(RunningCommand::open_recorder).try_for_each(|recorder| {
            recorder.log.set_time(now);
            recorder.follow_rollbacks()
        })
    }

    /// Updates the paths of all commands if somebody has renamed the workspace.
    fn follow_workspace(&mut self) {
        if let Some(path) = self.view.workspace() {
            self.all.iter_mut().for_each(|command| command.follow_workspace(&path));
        }
    }
}

fn held(holders: &[Holder]) -> impl Iterator<Item = &HeldFile> {
    holders.iter().flat_map(|holder| holder.files.iter().flatten())
}

fn held_inodes(holders: &[Holder]) -> FxHashSet<(u64, u64)> {
    held(holders).map(|file| file.stat.inode()).collect()
}

/// Returns a time up to which all system calls of the processes with this tag have finished. That is `until`, or
/// earlier if an older call may still be under way.
fn finished_before(view: &mut impl ProcessView, tag: Option<u64>, until: Instant) -> Instant {
    let before_call = view.oldest_call(tag).and_then(|at| at.checked_sub(Duration::from_nanos(1)));
    before_call.map_or(until, |before| before.min(until))
}
