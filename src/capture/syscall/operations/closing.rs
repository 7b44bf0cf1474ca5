//! Closes an operation, and hands the files that are still held open to one that stays.

use std::io;
use std::path::{Path, PathBuf};

use super::{Handover, Holder, Operations, ProcessView, QUIET, held_inodes};
use crate::disk::places::in_trash;
use crate::error::{OrLog, describe};
use crate::store::{RecordError, Recorder, Summary};
use crate::text::escape::escape;

impl<S: ProcessView> Operations<S> {
    /// Closes the operation, unless its paths cannot be looked at, or the files that are held open cannot be
    /// saved for the next.
    pub fn split(&mut self, index: usize) -> io::Result<()> {
        self.split_with(index, Handover::Nothing)
    }

    pub fn split_with(&mut self, index: usize, handover: Handover<'_>) -> io::Result<()> {
        self.catch_up(index)?;
        let Some(mut old) = self.all[index].take_recorder() else { return Ok(()) };
        let draft = match handover {
            Handover::Draft(draft) if old.log.disown(draft) => Some(draft),
            _ => None,
        };
        let mut pass_on = || {
            let holders = self.holders_for(&old)?;
            let busy = held_inodes(&holders);
            old.observe_and_flush(&|stat| busy.contains(&stat.inode()))?;
            if let Some(draft) = draft {
                self.open(index)?.adopt(draft)?;
            }
            self.hand_over(index, &old, holders, handover).map_err(|(_, error)| error)
        };
        match pass_on() {
            Ok(()) => self.all[index].finish(old).map(drop),
            Err(error) => {
                if let Some(draft) = draft {
                    old.adopt(draft).map_err(io::Error::from).or_log("keep a draft");
                }
                self.all[index].put_back(old);
                Err(error)
            }
        }
    }

    /// Closes the operation whatever happens. A held file that cannot be saved for the next operation is reported
    /// as a gap.
    pub fn close(&mut self, index: usize) -> io::Result<Summary> {
        let Some(mut old) = self.detach(index) else { return Ok(Summary::default()) };
        let holders = self.holders_for(&old).map_err(|error| ("files held open".to_owned(), error));
        if let Err((what, error)) =
            holders.and_then(|all| self.hand_over(index, &old, all, Handover::Nothing))
        {
            old.gap(&format!("later writes to {what}, which could not be saved again: {}", describe(&error)));
        }
        self.all[index].finish(old)
    }

    /// Closes the operation without handing files over, for when no process is left to hold any.
    pub fn close_alone(&mut self, index: usize) -> io::Result<Summary> {
        self.detach(index).map_or(Ok(Summary::default()), |old| self.all[index].finish(old))
    }

    /// Observes an operation's outstanding changes before it closes.
    fn catch_up(&mut self, index: usize) -> io::Result<()> {
        if !self.all[index].has_unobserved() {
            return Ok(());
        }
        self.view.await_calls(self.all[index].tag);
        self.follow_workspace();
        self.follow_rollbacks()
    }

    fn detach(&mut self, index: usize) -> Option<Recorder> {
        let caught_up = self.catch_up(index);
        let mut recorder = self.all[index].take_recorder()?;
        if let Err(error) = caught_up {
            recorder.gap(&format!("what a rollback may have done to files held open: {}", describe(&error)));
        }
        Some(recorder)
    }

    fn holders_for(&mut self, old: &Recorder) -> io::Result<Vec<Holder>> {
        if old.may_have_open_files() { self.view.holders() } else { Ok(Vec::new()) }
    }

    /// Saves each held file that `old` covers in an operation that stays open. This comes before `old` is observed
    /// for the last time, so that no write falls between the two. An error names what is left uncovered.
    fn hand_over(
        &mut self,
        index: usize,
        old: &Recorder,
        mut holders: Vec<Holder>,
        handover: Handover<'_>,
    ) -> Result<(), (String, io::Error)> {
        // The closing operation's own processes come first. A child that is about to start a program still holds
        // all its parent's files.
        holders.sort_by_key(|holder| self.of_tag(holder.tag) != index);
        let (mut outcome, mut heirs) = (Ok(()), Vec::<((u64, u64), usize, &PathBuf)>::new());
        for holder in &holders {
            for file in holder.files.iter().flatten() {
                let Some(path) = &file.path else { continue };
                let covered = old.log.covers(path, &file.stat);
                if path.starts_with(self.store.root()) || in_trash(path) || matches!(covered, Ok(false)) {
                    continue;
                }
                let known = heirs.iter().find(|(inode, ..)| *inode == file.stat.inode());
                let heir = match handover {
                    Handover::Held(taker, wanted) if path.starts_with(wanted) => taker,
                    _ => known.map_or(self.of_tag(holder.tag), |(_, heir, _)| *heir),
                };
                heirs.push((file.stat.inode(), heir, path));
                let carried = covered.and_then(|_| self.carry(heir, path));
                outcome = outcome.and(carried.map_err(|error| (escape(path), error)));
            }
        }
        if outcome.is_err() {
            self.shared.extend(heirs.into_iter().map(|(.., path)| path.clone()));
        }
        outcome
    }

    fn carry(&mut self, heir: usize, path: &Path) -> io::Result<()> {
        self.next_look.get_or_insert(self.view.now() + QUIET);
        let mut carried = self.open(heir)?.inherit(path);
        if matches!(carried, Err(RecordError::ChangedByOthers(_))) {
            self.split(heir)?;
            carried = self.open(heir)?.inherit(path);
        }
        Ok(carried?)
    }
}
