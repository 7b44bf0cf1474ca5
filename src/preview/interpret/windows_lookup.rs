//! Looks up variables and files as a Windows shell does, ignoring the case of their names.

use super::folders::PathMode;
use super::process::Process;
use super::state::Shell;
use super::windows::{
    Wildcards, from_variable, has_character_set, has_wildcards, is_on_missing_drive, path_arg,
};
use super::{folders, glob};
use crate::preview::Arg;
use crate::preview::disk::{Kind, Place};
use crate::text::pattern::push_escaped;

/// The usual values of Windows' standard environment variables. They are used when a variable is not set, as when guard
/// runs on another system. `~` is the home folder.
#[rustfmt::skip]
const USUAL_VARIABLES: [(&str, &str); 13] = [
    ("userprofile", "~"), ("appdata", r"~\AppData\Roaming"), ("localappdata", r"~\AppData\Local"),
    ("homepath", r"\Users\user"),
    ("systemdrive", "C:"), ("homedrive", "C:"), ("systemroot", r"C:\Windows"), ("windir", r"C:\Windows"),
    ("programfiles", r"C:\Program Files"), ("programfiles(x86)", r"C:\Program Files (x86)"),
    ("programdata", r"C:\ProgramData"), ("temp", r"~\AppData\Local\Temp"), ("tmp", r"~\AppData\Local\Temp"),
];

/// Returns the value of the environment variable `name`, ignoring case, or `None` if it is not set.
pub fn variable(process: &Process<'_>, name: &str) -> Option<Arg> {
    let value = process.shell.get(&process.shell.name_in_any_case(name)).or_else(|| {
        let (usual, value) = USUAL_VARIABLES.iter().find(|(usual, _)| name.eq_ignore_ascii_case(usual))?;
        // Outside Windows, `TEMP` and `TMP` get no default, because `$env:TEMP\*` really does expand to `/*` there.
        if ["temp", "tmp"].contains(usual) && !process.context.is_on_windows() {
            return None;
        }
        Some(match value.strip_prefix('~') {
            Some(inside) => Arg::join([&process.shell.get("~")?, &Arg::new(inside)], b""),
            None => Arg::new(value),
        })
    });
    value.map(|value| from_variable(value, name))
}

/// Sets the environment variable `name`, ignoring case. An empty value unsets the variable, as on Windows.
pub fn set_variable(shell: &mut Shell, name: &str, value: Option<Arg>) {
    let name = shell.name_in_any_case(name);
    shell.set_items(&name, value.into_iter().filter(|value| !value.text.is_empty()).collect());
    shell.export(&name);
}

/// Expands the wildcards in `path`, ignoring case. Returns `path` itself if nothing matches.
pub fn matching_paths(process: &mut Process<'_>, path: &Arg, wildcards: Wildcards) -> Vec<Arg> {
    let is_pattern =
        wildcards.recurses || has_wildcards(path) || (wildcards.has_sets && has_character_set(path));
    if !path.known || !is_pattern {
        return vec![in_any_case(process, path)];
    }
    let (folder, name) =
        path.bytes().split_at(path.bytes().iter().rposition(|it| *it == b'/').map_or(0, |at| at + 1));
    let between: &[u8] = if wildcards.recurses { b"**/" } else { b"" };
    let mut pattern = Vec::new();
    for byte in [folder, between, name].concat() {
        let is_wildcard = b"*?/".contains(&byte) || (wildcards.has_sets && b"[-]".contains(&byte));
        if is_wildcard { pattern.push(byte) } else { push_escaped(&mut pattern, &[byte]) }
    }
    let outer = process.shell.options;
    let options = &mut process.shell.options;
    (options.nocaseglob, options.dotglob, options.globstar) =
        (true, wildcards.shows_hidden, wildcards.recurses);
    let mut found = Vec::new();
    glob::expand(process, path.clone(), &pattern, &mut found);
    process.shell.options = outer;
    found
}

/// Returns the path of the file that a Windows program would open for `path`. On a case-sensitive disk, the file's name
/// may differ from `path` in case.
fn in_any_case(process: &mut Process<'_>, path: &Arg) -> Arg {
    let missing = process
        .locate_no_follow(path)
        .filter(|place| process.context.is_on_windows() && !place.exists() && place.has_parent);
    let entries = missing.and_then(|place| Some(process.disk.list(place.path.parent()?))).unwrap_or_default();
    let found =
        entries.into_iter().find(|(name, _)| name.as_encoded_bytes().eq_ignore_ascii_case(path.last_part()));
    found.map_or_else(|| path.clone(), |(_, place)| path_arg(&place.path))
}

pub fn kind_at(process: &mut Process<'_>, path: &Arg) -> Option<Kind> {
    process.locate(path).and_then(|place: Place| place.kind)
}

/// Returns whether anything exists at `path`, or `None` if that is unknown.
pub fn exists(process: &mut Process<'_>, path: &Arg) -> Option<bool> {
    let place = process.locate(path).filter(|_| process.disk.is_certain())?;
    (place.exists() || !is_on_missing_drive(&place.path)).then(|| place.exists())
}

/// Changes to `folder`. If the folder is on a Windows drive that is not mounted on this system, the change is assumed
/// to succeed.
pub fn change_folder(process: &mut Process<'_>, folder: &Arg) {
    let mut status = folders::go_to(process, folder, PathMode::Logical);
    if process.shell.attempted_folder.as_ref().is_some_and(|folder| is_on_missing_drive(&folder.physical)) {
        process.shell.assume(true);
        status = Some(true);
    }
    process.shell.set_status(status);
}
