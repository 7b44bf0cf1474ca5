//! The part of the interpreter's state that one shell process can use without starting a command.

use std::fs;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::limits::Limits;
use super::state::Shell;
use super::streams::{Input, Output, PIPE_PATH};
use crate::preview::disk::{Disk, Place, Symlink};
use crate::preview::{Arg, Stdin};

/// One shell process with its standard streams, and the simulated disk.
///
/// Builtins, globs and tests take a `Process`. It lets them change the shell's state and look up files, but not start a
/// command or record an action.
pub struct Process<'a> {
    pub shell: &'a mut Shell,
    pub disk: &'a mut Disk,
    pub context: &'a Context,
    pub limits: &'a mut Limits,
    pub input: &'a mut Input,
    pub output: &'a mut Output,
    /// The output of the most recent process substitution, `<(…)`, as input for the command that opens its path.
    pub last_pipe: &'a Input,
    pub workspace: Option<&'a Path>,
}

impl Process<'_> {
    pub fn sees_disk(&self) -> bool {
        self.context.sees_disk()
    }

    /// Appends `text` to standard output. `None` means unknown text, which makes the whole output unknown.
    pub fn print(&mut self, text: Option<&[u8]>) {
        let fits = self.output.text.is_some()
            && !self.shell.is_past_exit
            && self.limits.count_bytes(text.map_or(0, <[u8]>::len));
        match (&mut self.output.text, text) {
            (Some(output), Some(text)) if fits => output.extend(text),
            _ => self.output.text = None,
        }
    }

    /// Resolves a path on the simulated disk, following symlinks. Returns `None` if the path is unknown, or if the
    /// disk may not be read, as for a remote command.
    pub fn locate(&mut self, path: &Arg) -> Option<Place> {
        self.resolve(path, Symlink::Follow)
    }

    /// Resolves a path on the simulated disk without following a symlink in its last component, as `lstat` does.
    /// Returns `None` if the path is unknown, or if the disk may not be read.
    pub fn locate_no_follow(&mut self, path: &Arg) -> Option<Place> {
        self.resolve(path, Symlink::NoFollow)
    }

    fn resolve(&mut self, path: &Arg, symlink: Symlink) -> Option<Place> {
        let name = path.value()?;
        if !self.sees_disk() {
            return None;
        }
        self.disk.locate(self.shell.cwd(), name, symlink)
    }

    /// Returns the input that a command would get by reading from `path`, as with `< path`.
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
                let place = self.locate(path);
                let text = place.as_ref().and_then(|place| self.disk.text(place));
                let source = Stdin::File(place.map_or_else(|| PathBuf::from(&path.text), |place| place.path));
                Input { source, text, read: 0, fed_by: path.fed_by.clone() }
            }
        }
    }

    /// Returns a user's home folder from `/etc/passwd`. `None` does not prove that there is no such user, since a
    /// directory service may know the user.
    pub fn home_of(&mut self, user: &[u8]) -> Option<Arg> {
        if !self.sees_disk() || !self.limits.step() {
            return None;
        }
        let users = fs::read("/etc/passwd").ok()?;
        let home = users.split(|&byte| byte == b'\n').find_map(|line| {
            match Vec::from_iter(line.split(|&byte| byte == b':'))[..] {
                [name, _password, _uid, _gid, _comment, home, ..] if name == user => Some(home),
                _ => None,
            }
        });
        home.map(Arg::new)
    }
}
