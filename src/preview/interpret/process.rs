//! A shell process's view of the simulation.

use std::fs;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::limits::Limits;
use super::state::Shell;
use super::streams::{Input, Output, PIPE_PATH};
use crate::preview::disk::{Disk, Place};
use crate::preview::{Arg, Stdin};

/// One shell process with its streams, and the disk as that process sees it.
///
/// It is the context of a builtin, a glob or a test. With it they can read and change the shell's state and look at
/// files, but cannot start a command or record an action.
pub struct Process<'a> {
    pub shell: &'a mut Shell,
    pub disk: &'a mut Disk,
    pub context: &'a Context,
    pub limits: &'a mut Limits,
    pub input: &'a mut Input,
    pub output: &'a mut Output,
    /// The output of the latest `<(…)`.
    pub last_pipe: &'a Input,
    pub workspace: Option<&'a Path>,
}

impl Process<'_> {
    pub fn sees_disk(&self) -> bool {
        self.context.sees_disk()
    }

    /// Adds `text` to the output. `None` stands for text that is not known, and makes all the output unknown.
    pub fn print(&mut self, text: Option<&[u8]>) {
        let fits = self.output.text.is_some()
            && !self.shell.past_exit
            && self.limits.count_bytes(text.map_or(0, <[u8]>::len));
        match (&mut self.output.text, text) {
            (Some(output), Some(text)) if fits => output.extend(text),
            _ => self.output.text = None,
        }
    }

    /// Finds a path on the simulated disk. Returns `None` if the path is unknown, or if the disk is out of sight.
    pub fn locate(&mut self, path: &Arg, follow: bool) -> Option<Place> {
        let name = path.value()?;
        if !self.sees_disk() {
            return None;
        }
        self.disk.locate(self.shell.cwd(), name, follow)
    }

    /// Returns the input that reading from a path would give.
    pub fn open(&mut self, path: &Arg) -> Input {
        match path.bytes() {
            b"/dev/stdin" => self.input.clone(),
            b"/dev/null" => {
                Input { text: Some([].into()), source: Stdin::File("/dev/null".into()), ..Input::default() }
            }
            pipe if pipe == PIPE_PATH.as_bytes() && path.fed_by == self.last_pipe.fed_by => {
                self.last_pipe.clone()
            }
            _ => {
                let place = self.locate(path, true);
                let text = place.as_ref().and_then(|place| self.disk.text(place));
                let source = Stdin::File(place.map_or_else(|| PathBuf::from(&path.text), |place| place.path));
                Input { source, text, read: 0, fed_by: path.fed_by.clone() }
            }
        }
    }

    /// Returns a user's home from the password file, or `None` if the user is not listed there. A directory
    /// service might still know that user.
    pub fn home_of(&mut self, user: &[u8]) -> Option<Arg> {
        let users = (self.sees_disk() && self.limits.step()).then(|| fs::read("/etc/passwd").ok())??;
        let mut lines = users.split(|&byte| byte == b'\n').map(|line| line.split(|&byte| byte == b':'));
        lines.find_map(|mut fields| (fields.next()? == user).then(|| fields.nth(4))?).map(Arg::new)
    }
}
