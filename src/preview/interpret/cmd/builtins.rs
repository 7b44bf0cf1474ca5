//! Simulates the builtins of cmd that change files, the current folder or a variable.

use std::rc::Rc;

use super::variables::{unmarked, unquoted};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::windows::{Wildcards, child_path, has_wildcards, local_path};
use crate::preview::interpret::{Interpreter, restate, windows_lookup};
use crate::shell::cmd;

/// The commands that change neither files nor any of the shell's state that the preview tracks.
pub const HARMLESS: &str =
    "dir cls title color pause ver vol setlocal endlocal prompt break verify chcp where findstr tree timeout";

/// The arguments of a cmd builtin: its switches, in lower case and without slashes, and its operands as written.
pub struct Arguments<'a> {
    pub switches: Vec<String>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub fn read(text: &'a str) -> Self {
        // Several switches may form one word, as in `/s/q`. A word with more than three characters between its slashes,
        // such as `/home/me`, is taken for a Unix path.
        let is_switch = |part: &str| part.split(':').next().is_some_and(|name| (1..=3).contains(&name.len()));
        let (switches, operands): (Vec<&str>, _) = cmd::split(text).into_iter().partition(|word| {
            word.strip_prefix('/').is_some_and(|rest| rest.trim_start_matches('/').split('/').all(is_switch))
        });
        let switches = switches.iter().flat_map(|word| word.split('/')).map(str::to_lowercase).collect();
        Self { switches, operands }
    }

    pub fn has(&self, name: &str) -> bool {
        self.switches.iter().any(|switch| switch == name)
    }
}

/// Returns the path that a word names. cmd does not read `\"` as a quote, so a word such as `\"C:\folder\"` starts with
/// a backslash, and is taken for the drive's root.
pub fn path_of(word: &str) -> Arg {
    if word.starts_with("\\\"") { Arg::new("/") } else { local_path(&unquoted(word)) }
}

/// Simulates `name` if it is a builtin that works on files, such as `del` or `copy`. Returns whether it is one.
pub fn file_command(interpreter: &mut Interpreter, name: &str, arguments: &Arguments<'_>) -> bool {
    let plain = || arguments.operands.iter().map(|word| path_of(word));
    match (name, &arguments.operands[..]) {
        ("del" | "erase", _) => delete(interpreter, arguments),
        ("rd" | "rmdir", _) if arguments.has("s") => {
            let folders: Vec<Arg> = plain()
                .filter(|path| windows_lookup::kind_at(&mut interpreter.process(), path) != Some(Kind::File))
                .collect();
            restate::as_program(interpreter, "rm -r --", folders);
        }
        ("rd" | "rmdir", _) => restate::as_program(interpreter, "rmdir --", plain()),
        ("md" | "mkdir", _) => restate::as_program(interpreter, "mkdir -p --", plain()),
        ("type", _) => restate::as_program(interpreter, "cat --", plain()),
        ("copy", [source, target]) if source.eq_ignore_ascii_case("nul") => {
            restate::as_program(interpreter, "truncate -s 0 --", [path_of(target)]);
        }
        ("copy" | "move", [source, rest @ ..]) => {
            let target = rest.last().map_or_else(|| Arg::new("."), |target| path_of(target));
            let sources = paths(&mut interpreter.process(), source);
            restate::as_program(
                interpreter,
                if name == "copy" { "cp --" } else { "mv --" },
                sources.into_iter().chain([target]),
            );
        }
        ("ren" | "rename", [source, new_name]) => rename(interpreter, source, &unquoted(new_name)),
        ("mklink", [link, target]) => {
            restate::as_program(
                interpreter,
                if arguments.has("h") { "ln --" } else { "ln -s -T --" },
                [path_of(target), path_of(link)],
            );
        }
        _ => return false,
    }
    true
}

/// Returns the paths that `word` matches, after expanding any wildcards.
pub fn paths(process: &mut Process<'_>, word: &str) -> Vec<Arg> {
    let recurses = false;
    matching(process, &path_of(word), recurses)
}

/// Expands the wildcards in `path` as cmd does, where `*.*` matches names without a dot too. With `recurses`,
/// subfolders are searched as well.
fn matching(process: &mut Process<'_>, path: &Arg, recurses: bool) -> Vec<Arg> {
    let path = path
        .bytes()
        .strip_suffix(b"*.*")
        .map_or(path.clone(), |start| path.with_text([start, b"*"].concat()));
    windows_lookup::matching_paths(
        process,
        &path,
        Wildcards { has_sets: false, shows_hidden: true, recurses },
    )
}

/// Simulates `del`, which deletes only files. Given a folder, it deletes the files inside that folder.
fn delete(interpreter: &mut Interpreter, arguments: &Arguments<'_>) {
    let mut files = Vec::new();
    for path in arguments.operands.iter().map(|word| path_of(word)) {
        let is_folder = windows_lookup::kind_at(&mut interpreter.process(), &path) == Some(Kind::Folder)
            || path.bytes().ends_with(b"/");
        let path = if is_folder { child_path(&path, &Arg::new("*")) } else { path };
        let mut found = matching(&mut interpreter.process(), &path, arguments.has("s"));
        let matched_folder = found.first().and_then(|first| first.all_of.clone());
        found.retain(|path| windows_lookup::kind_at(&mut interpreter.process(), path) != Some(Kind::Folder));
        // If no file matches, the path itself is kept, so that the policy still sees what the command targets.
        files.extend(
            found.is_empty().then_some(Arg { all_of: matched_folder, ..path }).into_iter().chain(found),
        );
    }
    restate::as_program(interpreter, if arguments.has("s") { "rm -r -f --" } else { "rm -f --" }, files);
}

/// Simulates `ren`. A `*.` in `new_name` keeps the stem of each old name, as in `ren *.txt *.md`.
fn rename(interpreter: &mut Interpreter, source: &str, new_name: &Arg) {
    for path in paths(&mut interpreter.process(), source) {
        let old_name = String::from_utf8_lossy(path.last_part()).into_owned();
        let stem = old_name.rsplit_once('.').map_or(&*old_name, |(stem, _)| stem);
        let name = new_name.with_text(new_name.lossy().replacen("*.", &format!("{stem}."), 1));
        let name = Arg { known: name.known && !has_wildcards(&name), ..name };
        let target = path.parent().map_or(name.clone(), |folder| child_path(&folder, &name));
        restate::as_program(interpreter, "mv -n -T --", [path, target]);
    }
}

pub fn change_folder(interpreter: &mut Interpreter, name: &str, arguments: &Arguments<'_>) {
    restate::as_harmless(interpreter);
    // `cd` accepts an unquoted name that contains spaces, so the operands are joined.
    let folder = path_of(&arguments.operands.join(" "));
    if name == "popd" {
        Rc::make_mut(&mut interpreter.shell.folder_stack)
            .pop()
            .into_iter()
            .for_each(|top| interpreter.shell.enter(top));
    } else if !arguments.operands.is_empty() {
        let here = interpreter.shell.folder.clone();
        windows_lookup::change_folder(&mut interpreter.process(), &folder);
        let has_moved = name == "pushd" && interpreter.shell.status != Some(false);
        Rc::make_mut(&mut interpreter.shell.folder_stack).extend(has_moved.then_some(here));
    }
}

/// Simulates `set NAME=value` and `set "NAME=value"`. The values that `set /a` and `set /p` assign are unknown.
pub fn set(interpreter: &mut Interpreter, text: &str) {
    let is_computed = text.starts_with('/');
    let text = if is_computed { text.get(2..).unwrap_or_default().trim_start() } else { text };
    let text =
        text.strip_prefix('"').map_or(text, |rest| rest.rsplit_once('"').map_or(rest, |(inside, _)| inside));
    let Some((name, value)) = text.split_once('=') else {
        return restate::as_program(interpreter, "printenv", []);
    };
    let (name, value) = match is_computed {
        true => (name.trim_end_matches(['+', '-', '*', '/', ' ']), Arg::unknown(name)),
        false => (name, unmarked(value)),
    };
    windows_lookup::set_variable(&mut interpreter.shell, name, Some(value));
    interpreter.shell.set_status(Some(true));
}
