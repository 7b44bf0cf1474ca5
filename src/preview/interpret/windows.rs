//! What the PowerShell and cmd front ends share: Windows' paths, wildcards and environment.
//!
//! Both front ends restate each command as the Unix program that does the same to files. So the models of those
//! programs, and every rule, serve all three shells.

use std::mem;
use std::path::Path;

use super::Interpreter;
use super::expand::Field;
use crate::preview::disk::{Kind, Place};
use crate::preview::tools::Writing;
use crate::preview::{Action, Arg};
use crate::programs::windows::{self, on_drive};
use crate::text::pattern::push_escaped;
use crate::text::secrets;

/// What Windows sets these variables to, for where guard runs on another system. `~` stands for home.
#[rustfmt::skip]
const USUAL_VARIABLES: [(&str, &str); 13] = [
    ("userprofile", "~"), ("appdata", r"~\AppData\Roaming"), ("localappdata", r"~\AppData\Local"),
    ("homepath", r"\Users\user"),
    ("systemdrive", "C:"), ("homedrive", "C:"), ("systemroot", r"C:\Windows"), ("windir", r"C:\Windows"),
    ("programfiles", r"C:\Program Files"), ("programfiles(x86)", r"C:\Program Files (x86)"),
    ("programdata", r"C:\ProgramData"), ("temp", r"~\AppData\Local\Temp"), ("tmp", r"~\AppData\Local\Temp"),
];

/// How a command reads the wildcards in a path.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wildcards {
    /// Whether `[a-c]` is a set of characters, as it is in PowerShell.
    pub has_sets: bool,
    /// Whether names that start with a dot match too. Windows does not hide them.
    pub shows_hidden: bool,
    /// Whether the last part of the path is looked for in every subfolder too.
    pub recurses: bool,
}

pub fn has_wildcards(path: &Arg, has_sets: bool) -> bool {
    path.bytes().iter().any(|byte| b"*?".contains(byte) || (has_sets && *byte == b'['))
}

pub fn path_arg(path: &Path) -> Arg {
    Arg::new(path.as_os_str().as_encoded_bytes())
}

/// Returns `path` with forward slashes, and with its drive in the form that this system can look up.
pub fn local_path(path: &Arg) -> Arg {
    let text = path.lossy().replace('\\', "/");
    let text = ["//?/", "//./"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(&text);
    // A share on another machine cannot be looked at.
    let is_share = text.starts_with("//") && !text.trim_matches(['/', '*']).is_empty();
    let local = path.with_text(windows::mounted(text).unwrap_or_else(|| text.to_owned()));
    Arg { known: local.known && !is_share, all_of: path.all_of.clone(), ..local }
}

/// Returns the path of `name` inside `folder`.
pub fn child_path(folder: &Arg, name: &Arg) -> Arg {
    let mut path = folder.with_text(folder.lossy().trim_end_matches(['/', '\\']));
    path.push(&Arg::new("/"));
    path.push(&name.with_text(name.lossy().trim_start_matches(['/', '\\'])));
    path
}

impl Interpreter {
    /// Whether the shell being followed runs on Windows, as one that WSL starts does.
    pub(super) fn is_on_windows(&self) -> bool {
        cfg!(windows) || self.context.is_windows_program
    }

    /// The environment variable of this name in any case. `None` if it is not set.
    pub(super) fn windows_variable(&self, name: &str) -> Option<Arg> {
        let value = self.shell.get(&self.shell.name_in_any_case(name)).or_else(|| {
            let (usual, value) =
                USUAL_VARIABLES.iter().find(|(usual, _)| name.eq_ignore_ascii_case(usual))?;
            // These two get no default on other systems, where `$env:TEMP\*` really does mean `/*`.
            if ["temp", "tmp"].contains(usual) && !self.is_on_windows() {
                return None;
            }
            Some(match value.strip_prefix('~') {
                Some(inside) => Arg::join([&self.shell.get("~")?, &Arg::new(inside)], b""),
                None => Arg::new(value),
            })
        });
        value.map(|value| named_as(value, name))
    }

    pub(super) fn set_windows_variable(&mut self, name: &str, value: Option<Arg>) {
        let name = self.shell.name_in_any_case(name);
        self.shell.set_items(&name, value.into_iter().filter(|value| !value.text.is_empty()).collect());
        self.shell.export(&name);
    }

    /// Returns the paths that `path` matches in any case, or `path` itself if there are none.
    pub(super) fn matching_paths(&mut self, path: &Arg, wildcards: Wildcards) -> Vec<Arg> {
        if !path.known || !(wildcards.recurses || has_wildcards(path, wildcards.has_sets)) {
            return vec![self.in_any_case(path)];
        }
        let (folder, name) =
            path.bytes().split_at(path.bytes().iter().rposition(|it| *it == b'/').map_or(0, |at| at + 1));
        let between: &[u8] = if wildcards.recurses { b"**/" } else { b"" };
        let mut pattern = Vec::new();
        for byte in [folder, between, name].concat() {
            let is_wildcard = b"*?/".contains(&byte) || (wildcards.has_sets && b"[-]".contains(&byte));
            if is_wildcard { pattern.push(byte) } else { push_escaped(&mut pattern, &[byte]) }
        }
        let outer = self.shell.options;
        let options = &mut self.shell.options;
        (options.nocaseglob, options.dotglob, options.globstar) =
            (true, wildcards.shows_hidden, wildcards.recurses);
        let mut found = Vec::new();
        self.glob(Field::of_pattern(path.clone(), pattern), &mut found);
        self.shell.options = outer;
        found
    }

    /// Returns the file that a Windows program would find at `path`. That may be spelt in another case, if this
    /// system's disk tells cases apart.
    fn in_any_case(&mut self, path: &Arg) -> Arg {
        let missing = self
            .locate(path, false)
            .filter(|place| self.is_on_windows() && !place.exists() && place.has_parent);
        let entries =
            missing.and_then(|place| Some(self.disk.list(place.path.parent()?))).unwrap_or_default();
        let found = entries
            .into_iter()
            .find(|(name, _)| name.as_encoded_bytes().eq_ignore_ascii_case(path.last_part()));
        found.map_or_else(|| path.clone(), |(_, place)| path_arg(&place.path))
    }

    pub(super) fn kind_at(&mut self, path: &Arg) -> Option<Kind> {
        self.locate(path, true).and_then(|place: Place| place.kind)
    }

    /// Whether something is at `path`, if that can be told.
    pub(super) fn exists(&mut self, path: &Arg) -> Option<bool> {
        let place = self.locate(path, true).filter(|_| self.disk.is_certain())?;
        (place.exists() || !is_on_missing_drive(&place.path)).then(|| place.exists())
    }

    /// Changes to `folder`. If this system lacks the folder's drive, the change is assumed to succeed.
    pub(super) fn change_windows_folder(&mut self, folder: &Arg) {
        let mut status = self.go_to(folder, false);
        if self.shell.attempted_folder.as_ref().is_some_and(|folder| is_on_missing_drive(&folder.physical)) {
            self.shell.assume(true);
            status = Some(true);
        }
        self.shell.set_status(status);
    }

    /// Starts `program` with its options, such as `rm -r --`, in the place of the command being followed.
    pub(super) fn restate(&mut self, program: &str, operands: impl IntoIterator<Item = Arg>) {
        let argv: Vec<Arg> = program.split(' ').map(Arg::new).chain(operands).collect();
        let first = self.actions.len();
        let output = mem::replace(&mut self.output, super::Output::unread());
        self.start_tool(program.split(' ').next().unwrap_or(program), argv);
        self.output = output;
        self.show_as_written(first);
    }

    /// Records the command being followed as one that changes no files.
    pub(super) fn restate_as_harmless(&mut self) {
        self.restate("true", []);
    }

    /// Makes the actions from `first` on appear in messages as the command that they restate.
    pub(super) fn show_as_written(&mut self, first: usize) {
        let written = self.context.written.as_ref().map(|text| secrets::mask(text.as_ref().as_ref()));
        for action in &mut self.actions[first..] {
            action.written = written.as_ref().map(|text| text.to_string_lossy().into_owned());
            if reaches_missing_drive(action) && !action.is_ruled_out {
                action.unknown.push("files on a Windows drive that is not mounted here".into());
            }
        }
    }

    /// Sends a stream of the next action to the file at `target`.
    pub(super) fn redirect_to(&mut self, target: &Arg, appends: bool) {
        if !["nul", "nul:", "con", ""].contains(&target.lossy().to_lowercase().as_str()) || !target.known {
            let writing = if appends { Writing::Append } else { Writing::Overwrite };
            self.write_on_the_side("redirect", Some(&local_path(target)), writing);
        }
    }

    /// Starts a program or a script that a PowerShell or cmd command names.
    pub(super) fn start_windows_program(&mut self, mut argv: Vec<Arg>) {
        let Some(program) = argv.first_mut() else { return };
        *program = local_path(program);
        let name = program.name().to_lowercase();
        match name.rsplit_once('.') {
            Some((_, "ps1")) => {}
            Some((_, "bat" | "cmd")) if self.kind_at(program).is_some() => {
                return self.start_batch_file(argv);
            }
            // `find.exe` searches text, unlike the Unix program of that name.
            _ if windows::bare_name(&name) == "find" && self.is_on_windows() => {
                *program = Arg::new("findstr")
            }
            _ if windows::is_shell_or_copier(&name) || program.bytes().contains(&b'/') => {}
            _ if self.is_on_windows() || name.contains('.') => {
                *program = program.with_text(windows::bare_name(&name))
            }
            _ => {}
        }
        self.start_program(argv);
    }
}

/// Notes which variable `value` came from, if that is empty or a secret.
pub fn named_as(mut value: Arg, name: &str) -> Arg {
    if value.text.is_empty() {
        value.empty_variable = Some(name.to_owned());
    }
    if secrets::is_secret_name(name.as_bytes()) {
        value.secret_variable = Some(name.to_owned());
    }
    value
}

fn is_on_missing_drive(path: &Path) -> bool {
    let text = path.to_string_lossy();
    on_drive(&text).is_some_and(|inside| !Path::new(&text[..text.len() - inside.len()]).exists())
}

fn reaches_missing_drive(action: &Action) -> bool {
    let operands = action.argv.iter().skip(1).filter(|arg| !arg.bytes().starts_with(b"-"));
    let mut paths = operands.map(|arg| action.cwd.as_deref().unwrap_or(Path::new("")).join(&arg.text));
    action.argv.first().is_some_and(|program| crate::preview::tools::may_write(program.name()))
        && paths.any(|path| is_on_missing_drive(&path))
}
