//! Closes an operation. Files that a process still holds open for writing are handed over to an operation that stays
//! open, so that later writes to them can be undone too.

use std::io;
use std::path::{Path, PathBuf};

use super::{Handover, Holder, Operations, ProcessView, QUIET, held_inodes};
use crate::disk::places::in_trash;
use crate::error::{OrLog, describe};
use crate::store::{RecordError, Recorder, Summary};
use crate::text::escape::escape;

impl<S: ProcessView> Operations<S> {
    /// Closes the command's operation, so that its next change begins a new one. This fails, and the operation stays
    /// open, if the new state of its changed paths cannot be read or its open files cannot be handed over.
    pub fn split(&mut self, index: usize) -> io::Result<()> {
        self.split_with(index, Handover::Nothing)
    }

    /// Closes the command's operation as [`Self::split`] does, and passes on the files that `handover` names.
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

    /// Closes the command's operation even if handing over fails. An open file that cannot be saved for the next
    /// operation is then noted in the history as not recorded.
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

    /// Closes the command's operation without handing open files over. Use this when no process is left to hold any.
    pub fn close_without_handover(&mut self, index: usize) -> io::Result<Summary> {
        self.detach(index).map_or(Ok(Summary::default()), |old| self.all[index].finish(old))
    }

    /// Prepares an operation for closing: waits for its system calls to finish, and takes account of a renamed
    /// workspace and of rollbacks.
    fn catch_up(&mut self, index: usize) -> io::Result<()> {
        if !self.all[index].has_unobserved() {
            return Ok(());
        }
        self.view.await_calls(self.all[index].tag);
        self.follow_workspace();
        self.follow_rollbacks()
    }

    /// Takes the recorder out of a command, after [`Self::catch_up`]. Returns `None` if the command has no open
    /// operation.
    fn detach(&mut self, index: usize) -> Option<Recorder> {
        let caught_up = self.catch_up(index);
        let mut recorder = self.all[index].take_recorder()?;
        if let Err(error) = caught_up {
            recorder.gap(&format!("what a rollback may have done to files held open: {}", describe(&error)));
        }
        Some(recorder)
    }

    /// Returns the guarded processes with their open files, or an empty list if none of the files of `old` can be open.
    fn holders_for(&mut self, old: &Recorder) -> io::Result<Vec<Holder>> {
        if old.may_have_open_files() { self.view.holders() } else { Ok(Vec::new()) }
    }

    /// Finds each file that the closing operation, `old`, has saved or created and that a process still has open, and
    /// saves it again in an operation that stays open. Call this before `old` records its files' final state, so that
    /// no write falls between the two operations. An error comes with the name of the file that could not be saved.
    fn hand_over(
        &mut self,
        index: usize,
        old: &Recorder,
        mut holders: Vec<Holder>,
        handover: Handover<'_>,
    ) -> Result<(), (String, io::Error)> {
        // If several processes have one file open, it goes to the first, so the closing command's own processes are
        // sorted first. Another command's shell has all of its parent's files open until it calls `execve`, without
        // meaning to write to them.
        holders.sort_by_key(|holder| self.of_tag(holder.tag) != index);
        let (mut outcome, mut successors) = (Ok(()), Vec::<((u64, u64), usize, &PathBuf)>::new());
        for holder in &holders {
            for file in holder.files.iter().flatten() {
                let Some(path) = &file.path else { continue };
                let covered = old.log.covers(path, &file.stat);
                if path.starts_with(self.store.root()) || in_trash(path) || matches!(covered, Ok(false)) {
                    continue;
                }
                let known = successors.iter().find(|(inode, ..)| *inode == file.stat.inode());
                let successor = match handover {
                    Handover::Held(taker, wanted) if path.starts_with(wanted) => taker,
                    _ => known.map_or(self.of_tag(holder.tag), |(_, successor, _)| *successor),
                };
                successors.push((file.stat.inode(), successor, path));
                let inherited = covered.and_then(|_| self.pass_file_to(successor, path));
                outcome = outcome.and(inherited.map_err(|error| (escape(path), error)));
            }
        }
        if outcome.is_err() {
            self.shared.extend(successors.into_iter().map(|(.., path)| path.clone()));
        }
        outcome
    }

    /// Saves the open file at `path` in the operation of the command at index `successor`.
    fn pass_file_to(&mut self, successor: usize, path: &Path) -> io::Result<()> {
        self.next_observation.get_or_insert(self.view.now() + QUIET);
        let mut inherited = self.open(successor)?.inherit(path);
        if matches!(inherited, Err(RecordError::ChangedByOthers(_))) {
            self.split(successor)?;
            inherited = self.open(successor)?.inherit(path);
        }
        Ok(inherited?)
    }
}
