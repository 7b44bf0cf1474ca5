//! Records which steps of a rollback are done, so that another process can finish the rollback after a kill.
//!
//! The file has one byte for each step, and is written in full before the first step. So threads can update it in
//! parallel, and a full disk cannot stop them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::platform::files::{self, FileExt};
use crate::store::files::replace_with;
use crate::undo::step::{Action, Step};

/// How far one step has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mark {
    None = b'.',
    Begun = b'b',
    Done = b'd',
}

impl Mark {
    /// Returns the mark of a step that has been tried. A write that failed because another program has the file open
    /// counts as not begun, so that a later save by that program is not mistaken for a half-finished write.
    pub fn after(step: &Step, outcome: &io::Result<()>) -> Self {
        match outcome {
            Ok(()) => Self::Done,
            Err(error) if files::is_in_use(error) && matches!(step.action, Action::Write(_)) => Self::None,
            Err(_) => Self::Begun,
        }
    }
}

/// The open file that holds a [`Mark`] for each step of one rollback.
pub struct StepLog {
    file: File,
    /// Whether each mark is flushed to the disk.
    syncs: bool,
}

impl StepLog {
    /// Returns the marks of a rollback with this many steps, or `None` if the file is damaged. If there is no file, no
    /// step has been begun.
    pub fn read(path: &Path, steps: usize) -> Option<Vec<Mark>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Some(vec![Mark::None; steps]),
            bytes => bytes.ok().filter(|bytes| bytes.len() == steps)?,
        };
        let mark_of =
            |byte: u8| [Mark::None, Mark::Begun, Mark::Done].into_iter().find(|mark| *mark as u8 == byte);
        bytes.into_iter().map(mark_of).collect()
    }

    /// Opens the file at `path`. If it does not exist yet, it is created with no step marked.
    pub fn open(path: &Path, steps: usize, syncs: bool) -> io::Result<Self> {
        if !path.exists() {
            replace_with(path, syncs, |file| file.write_all(&vec![Mark::None as u8; steps]))?;
        }
        Ok(Self { file: File::options().write(true).open(path)?, syncs })
    }

    /// Runs `take`, and marks the step before and after. A plain move into or out of the trash gets no marks, since the
    /// trash shows whether it happened.
    pub fn around(
        &self,
        number: usize,
        step: &Step,
        take: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        if step.is_plain_trash_move() {
            return take();
        }
        self.note(number, Mark::Begun)?;
        let outcome = take();
        let noted = self.note(number, Mark::after(step, &outcome));
        outcome.and(noted)
    }

    fn note(&self, step: usize, mark: Mark) -> io::Result<()> {
        self.file.write_all_at(&[mark as u8], step as u64)?;
        if self.syncs { files::sync_data(&self.file) } else { Ok(()) }
    }
}
