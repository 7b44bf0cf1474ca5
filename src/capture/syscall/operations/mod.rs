//! Tracks which operations are open, when their changed paths are *observed* (their new state recorded), and when
//! they close.
//!
//! Two rules hold throughout. A file that a guarded process can write to without another call is saved in some
//! open operation. And no two open operations work on the same file, so they can be undone in the order in which
//! they closed. The kernel and the clock are behind [`ProcessView`], so that tests can fake them.

mod closing;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::live::RunningCommand;
use crate::disk::Stat;
use crate::error::OrLog;
use crate::store::{Involvement, Recorder, Store};
use crate::text::escape::escape;

/// The index of the first operation, which is the command's or, under an agent, the agent's own.
pub const FIRST: usize = 0;
/// Once no call has touched a path for this long, the path is observed, which records its new state.
const QUIET: Duration = Duration::from_millis(50);
/// With more quiet paths than this, while others are still changing, observing waits for the burst to end.
const BURST_PATHS: usize = 256;
/// The longest that observing is put off while changes keep coming.
const LONGEST_BURST: Duration = Duration::from_secs(2);
/// After a pause this long, the agent's own changes go into a new operation.
const PAUSE: Duration = Duration::from_secs(2);
/// How much of a time allowance it costs to close one operation so that another can change its file. The allowance
/// refills as time passes. When it is used up, operations are left to overlap, since two jobs that take turns at
/// one file would otherwise fill the history.
const COST_OF_FORCED_CLOSE: Duration = Duration::from_secs(1);
/// How many operations may be closed in a row for another's sake, when both only write to the file.
const MOST_CLOSES_FOR_WRITES: u32 = 64;
/// How many operations may be closed in a row for another's sake, when either does more than write.
const MOST_CLOSES: u32 = 1024;
/// How often open operations are asked whether a rollback waits for them.
const TICK: Duration = Duration::from_millis(250);

/// A file that a process has open or mapped for writing.
#[derive(Debug, Clone)]
pub struct Held {
    /// The file's path, or `None` once it has been deleted.
    pub path: Option<PathBuf>,
    pub stat: Stat,
}

/// A guarded process, with the files that it holds open for writing.
#[derive(Debug, Clone)]
pub struct Holder {
    pub tag: u64,
    /// The process's files, or `None` if it does not let guard see them.
    pub files: Option<Vec<Held>>,
}

/// What the operations need to know about the clock and the guarded processes.
pub trait ProcessView {
    fn now(&self) -> Instant;
    /// Returns the tags of the guarded processes that are alive.
    fn tags(&mut self) -> io::Result<FxHashSet<u64>>;
    fn holders(&mut self) -> io::Result<Vec<Holder>>;
    /// Asks to be told when the file is closed. Returns false if that is not possible, so that it must be polled.
    fn watch(&mut self, path: &Path) -> bool;
    /// Returns the time of this operation's oldest call that was let through and may not have finished yet.
    fn oldest_call(&mut self, tag: Option<u64>) -> Option<Instant>;
    /// Waits briefly until the calls that were let through for this operation have finished.
    fn await_calls(&mut self, tag: Option<u64>);
    /// Where the workspace is now, if that is known.
    fn workspace(&self) -> Option<PathBuf>;
}

/// All the commands that one supervisor is recording, with the timers that observe and close their operations.
pub struct Operations<S> {
    pub view: S,
    store: Store,
    all: Vec<RunningCommand>,
    /// The earliest time at which some changed path may be due to be observed.
    next_look: Option<Instant>,
    next_tick: Instant,
    /// Whether a file that a process held open for writing may have been closed since the last check.
    may_be_released: bool,
    /// Whether inotify cannot watch some file that is held open, so that the file must be checked on a timer.
    must_poll: bool,
    /// How far the allowance for making way is used up. Each closing moves this time on by [`COST_OF_FORCED_CLOSE`], and
    /// none happens while it lies too far ahead.
    allowance_used_until: Instant,
    /// Files that two open operations have written to.
    shared: FxHashSet<PathBuf>,
}

/// What passes to another operation when one closes, apart from held files, which go to their holders' operations.
#[derive(Clone, Copy)]
pub enum Handover<'a> {
    Nothing,
    /// A file that the closing operation made. It counts as made by the next operation, which is about to rename
    /// it.
    Draft(&'a Path),
    /// The held files at or below this path go to the operation that is about to change it.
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
            next_look: None,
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

    /// The operation of a process with this tag.
    pub fn of_tag(&self, tag: u64) -> usize {
        self.all.iter().position(|live| live.tag == Some(tag)).unwrap_or(FIRST)
    }

    /// Adds one of an agent's commands. What the agent itself did before the command is closed as an operation of
    /// its own.
    pub fn add(&mut self, live: RunningCommand) -> usize {
        self.all.push(live);
        self.split(FIRST).or_log("close the agent's operation");
        self.follow_workspace();
        let index = self.all.len() - 1;
        // A failure is only logged here. If the store cannot be written, the command's first change will report
        // that.
        self.open(index).or_log("begin a command's operation");
        index
    }

    /// Returns the recorder of the command at `index`, and begins an operation if none is open.
    pub fn open(&mut self, index: usize) -> io::Result<&mut Recorder> {
        self.all[index].recorder(&self.store, self.view.now())
    }

    /// Returns the recorder as [`Self::open`] does, for a call that is about to change something.
    pub fn for_change(&mut self, index: usize) -> io::Result<&mut Recorder> {
        let now = self.view.now();
        self.next_look.get_or_insert(now + QUIET);
        self.all[index].active = Some(now);
        self.all[index].recorder(&self.store, now)
    }

    pub fn may_be_in_the_way(&self) -> bool {
        self.all.len() > 1 || !self.shared.is_empty()
    }

    /// Closes every other operation that has worked on `path`, before this one changes it. If that fails, the
    /// change must fail too.
    pub fn close_conflicting(
        &mut self,
        (index, stake): (usize, Involvement),
        folder: Stat,
        path: &Path,
        found: Option<Stat>,
    ) -> io::Result<()> {
        for other in (0..self.all.len()).filter(|other| *other != index) {
            let Some(recorder) = self.all[other].open_recorder() else { continue };
            // A call of the other operation that is still under way may be about to make the file.
            if found.is_none() && recorder.log.is_vacating(&folder, path) {
                self.view.await_calls(self.all[other].tag);
            }
            let recorder = self.all[other].open_recorder();
            let Some(theirs) =
                recorder.and_then(|it| Involvement::of(&mut it.log, &folder, path, found.as_ref()))
            else {
                continue;
            };
            let only_write = (stake, theirs) == (Involvement::Writes, Involvement::Writes);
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
        // This operation's earlier writes are interleaved with another's, and the new change must come after them
        // all, so it starts a new operation.
        let is_affected = |file: &PathBuf| stake == Involvement::More && file.starts_with(path);
        if self.shared.iter().any(is_affected) {
            self.split_with(index, Handover::Held(index, path))?;
            self.shared.retain(|file| !is_affected(file));
        }
        Ok(())
    }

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
        let next = self.next_look.into_iter().chain(tick).min()?;
        Some(next.saturating_duration_since(self.view.now()))
    }

    /// Notes that a held file was closed, or that a process has ended.
    pub fn note_release(&mut self) {
        self.may_be_released = true;
        let soon = self.view.now() + QUIET / 2;
        self.next_look.get_or_insert(soon);
    }

    pub fn do_due_work(&mut self) {
        let now = self.view.now();
        if now >= self.next_tick {
            self.next_tick = now + TICK;
            self.tick(now);
        }
        if self.next_look.is_some_and(|due| now >= due) {
            self.next_look = None;
            self.observe_quiet(now);
        }
    }

    /// Brings the next tick forward, since a rollback may be waiting for an operation to close.
    pub fn tick_soon(&mut self) {
        self.next_tick = self.view.now();
    }

    fn tick(&mut self, now: Instant) {
        self.follow_rollbacks().or_log("look for rollbacks yet");
        for index in 0..self.all.len() {
            let live = &mut self.all[index];
            let has_paused =
                live.is_agents_own_work() && live.active.is_some_and(|active| now >= active + PAUSE);
            let Some(recorder) = live.open_recorder() else { continue };
            if recorder.must_close() {
                self.close(index).or_log("close an operation for a rollback");
            } else if has_paused {
                live.active = None;
                self.split(index).or_log("close the agent's operation");
            } else if recorder.log.has_unobserved() {
                recorder.heartbeat();
            }
        }
        if std::mem::take(&mut self.must_poll) {
            self.note_release();
        }
    }

    fn observe_quiet(&mut self, now: Instant) {
        let may_be_released = std::mem::take(&mut self.may_be_released);
        let mut due = Vec::new();
        for (index, live) in self.all.iter_mut().enumerate().filter(|(_, live)| live.has_unobserved()) {
            let quiet_since = settled_before(&mut self.view, live.tag, now.checked_sub(QUIET).unwrap_or(now));
            let Some(recorder) = live.open_recorder() else { continue };
            // Records that the recorder has buffered are written now, without waiting until their paths are observed.
            recorder.flush().or_log("write the journal yet");
            let waiting = recorder.log.count_unobserved(quiet_since);
            if waiting.recent > 0 {
                self.next_look = Some(now + QUIET / 2);
            }
            let is_burst = waiting.recent > 0 && waiting.quiet > BURST_PATHS;
            if is_burst && now < *live.put_off.get_or_insert(now) + LONGEST_BURST {
                continue;
            }
            live.put_off = None;
            if waiting.quiet > 0 || may_be_released {
                due.push((index, quiet_since));
            }
        }
        self.observe(&due);
    }

    /// Records the new state of every path that the operation has changed, however recently.
    pub fn checkpoint(&mut self, index: usize) {
        if self.all[index].has_unobserved() {
            let now = self.view.now();
            let until = settled_before(&mut self.view, self.all[index].tag, now);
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

    /// Closes the commands whose shell and jobs are all gone. Returns whether there were any.
    pub fn retire(&mut self) -> bool {
        let has_ended = |live: &RunningCommand| live.tag.is_some() && live.ended.is_some();
        if !self.all.iter().any(has_ended) {
            return false;
        }
        let Some(alive) = self.view.tags().or_log("see which commands still run") else {
            return false;
        };
        let count = self.all.len();
        for index in (0..count).rev() {
            if has_ended(&self.all[index]) && self.all[index].tag.is_some_and(|tag| !alive.contains(&tag)) {
                // If the files that other processes hold cannot be saved again yet, the operation stays open to
                // cover them.
                if self.split(index).or_log("close a command's operation yet").is_none() {
                    continue;
                }
                // A process that was just exiting may have opened a new operation, so that one is closed too.
                self.close_alone(index).or_log("close a command's operation");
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

    fn follow_rollbacks(&mut self) -> io::Result<()> {
        let now = self.view.now();
        self.all.iter_mut().filter_map(RunningCommand::open_recorder).try_for_each(|recorder| {
            recorder.log.set_time(now);
            recorder.follow_rollbacks()
        })
    }

    fn follow_workspace(&mut self) {
        if let Some(path) = self.view.workspace() {
            self.all.iter_mut().for_each(|live| live.follow_workspace(&path));
        }
    }
}

fn held(holders: &[Holder]) -> impl Iterator<Item = &Held> {
    holders.iter().flat_map(|holder| holder.files.iter().flatten())
}

fn held_inodes(holders: &[Holder]) -> FxHashSet<(u64, u64)> {
    held(holders).map(|file| file.stat.inode()).collect()
}

/// Returns `until`, or an earlier time if a call from before it may still be under way.
fn settled_before(view: &mut impl ProcessView, tag: Option<u64>, until: Instant) -> Instant {
    let before_call = view.oldest_call(tag).and_then(|at| at.checked_sub(Duration::from_nanos(1)));
    before_call.map_or(until, |before| before.min(until))
}
