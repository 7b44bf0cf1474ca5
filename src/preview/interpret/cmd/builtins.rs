//! The commands that cmd carries out itself.

use std::rc::Rc;

use super::Cmd;
use super::variables::{origin_of, value};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::windows::{Wildcards, child_path, has_wildcards, local_path};
use crate::preview::interpret::windows_programs::switch_name;
use crate::programs::windows::mounted;
use crate::shell::cmd;
use crate::text::matching::one_of;

const HARMLESS: &str =
    "dir cls title color pause ver vol setlocal endlocal prompt break verify chcp where findstr tree timeout";

/// A command's switches in lower case, and its other arguments as they were written.
struct Arguments<'a> {
    switches: Vec<String>,
    operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    fn read(text: &'a str) -> Self {
        // Several switches may form one word, as in `/s/q`. A word with longer parts between its slashes is a Unix
        // path.
        let is_switch = |part: &str| part.split(':').next().is_some_and(|name| (1..=3).contains(&name.len()));
        let (switches, operands): (Vec<&str>, _) = cmd::split(text).into_iter().partition(|word| {
            word.strip_prefix('/').is_some_and(|rest| rest.trim_start_matches('/').split('/').all(is_switch))
        });
        let switches = switches.iter().flat_map(|word| word.split('/')).map(str::to_lowercase).collect();
        Self { switches, operands }
    }

    fn has(&self, name: &str) -> bool {
        self.switches.iter().any(|switch| switch == name)
    }
}

/// Returns the path that a word names. cmd does not read `\"` as a quote, so `\"C:\folder\"` means a lone
/// backslash, which is the drive's root.
fn path_of(word: &str) -> Arg {
    if word.starts_with("\\\"") { Arg::new("/") } else { local_path(&value(word)) }
}

impl Cmd<'_> {
    /// Follows `text` if it is one of cmd's own commands, and returns whether it is.
    pub(super) fn builtin(&mut self, text: &str) -> bool {
        let length = text.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (name, rest) = (text[..length].to_ascii_lowercase(), &text[length..]);
        if text.len() == 2 && mounted(text).is_some() {
            self.host.change_windows_folder(&path_of(text));
            return true;
        }
        // `cd`, `echo` and `goto` need no space after their names, as in `cd..`, `echo.` and `goto:eof`.
        let may_touch = one_of(&name, "cd echo goto") && rest.starts_with(['.', ':', '\\', '(']);
        if !(rest.is_empty() || may_touch || rest.starts_with([' ', '\t', '/', '"', ',', ';', '='])) {
            return false;
        }
        let arguments = Arguments::read(rest);
        match name.as_str() {
            _ if arguments.has("?") || one_of(&name, HARMLESS) => self.host.restate_as_harmless(),
            "echo" => self.host.restate("echo", [origin_of(rest.get(1..).unwrap_or_default())]),
            "set" => self.set(rest.trim_start()),
            "goto" => self.go_to(rest.trim()),
            "call" => self.call(rest),
            "start" => self.start(rest),
            "exit" if arguments.has("b") && self.host.shell.may_return => self.host.shell.flow = Flow::Return,
            "exit" => self.host.shell.flow = Flow::Exit,
            "shift" => {
                let arguments = Rc::make_mut(&mut self.host.shell.arguments);
                arguments.drain(arguments.len().min(1)..arguments.len().min(2));
            }
            "cd" | "chdir" | "pushd" | "popd" => self.change_folder(&name, &arguments),
            _ => return self.file_command(&name, &arguments),
        }
        true
    }

    fn file_command(&mut self, name: &str, arguments: &Arguments<'_>) -> bool {
        let plain = || arguments.operands.iter().map(|word| path_of(word));
        match (name, &arguments.operands[..]) {
            ("del" | "erase", _) => self.delete(arguments),
            ("rd" | "rmdir", _) if arguments.has("s") => {
                let folders: Vec<Arg> =
                    plain().filter(|path| self.host.kind_at(path) != Some(Kind::File)).collect();
                self.host.restate("rm -r --", folders);
            }
            ("rd" | "rmdir", _) => self.host.restate("rmdir --", plain()),
            ("md" | "mkdir", _) => self.host.restate("mkdir -p --", plain()),
            ("type", _) => self.host.restate("cat --", plain()),
            ("copy", [source, target]) if source.eq_ignore_ascii_case("nul") => {
                self.host.restate("truncate -s 0 --", [path_of(target)]);
            }
            ("copy" | "move", [source, rest @ ..]) => {
                let target = rest.last().map_or_else(|| Arg::new("."), |target| path_of(target));
                let sources = self.paths(source, false);
                self.host.restate(
                    if name == "copy" { "cp --" } else { "mv --" },
                    sources.into_iter().chain([target]),
                );
            }
            ("ren" | "rename", [source, new_name]) => self.rename(source, &value(new_name)),
            ("mklink", [link, target]) => {
                self.host.restate(
                    if arguments.has("h") { "ln --" } else { "ln -s -T --" },
                    [path_of(target), path_of(link)],
                );
            }
            _ => return false,
        }
        true
    }

    /// The paths that a word with wildcards matches. `*.*` matches names without a dot too.
    pub(super) fn paths(&mut self, word: &str, recurses: bool) -> Vec<Arg> {
        self.matching(&path_of(word), recurses)
    }

    fn matching(&mut self, path: &Arg, recurses: bool) -> Vec<Arg> {
        let path = path
            .bytes()
            .strip_suffix(b"*.*")
            .map_or(path.clone(), |start| path.with_text([start, b"*"].concat()));
        self.host.matching_paths(&path, Wildcards { has_sets: false, shows_hidden: true, recurses })
    }

    /// Follows `del`, which deletes only files. Given a folder, it deletes the files inside.
    fn delete(&mut self, arguments: &Arguments<'_>) {
        let mut files = Vec::new();
        for path in arguments.operands.iter().map(|word| path_of(word)) {
            let is_folder = self.host.kind_at(&path) == Some(Kind::Folder) || path.bytes().ends_with(b"/");
            let path = if is_folder { child_path(&path, &Arg::new("*")) } else { path };
            let mut found = self.matching(&path, arguments.has("s"));
            let whole = found.first().and_then(|first| first.all_of.clone());
            found.retain(|path| self.host.kind_at(path) != Some(Kind::Folder));
            // If the walk found no file, the path itself is kept, so that the rules still see what was aimed at.
            files.extend(found.is_empty().then_some(Arg { all_of: whole, ..path }).into_iter().chain(found));
        }
        self.host.restate(if arguments.has("s") { "rm -r -f --" } else { "rm -f --" }, files);
    }

    fn rename(&mut self, source: &str, new_name: &Arg) {
        for path in self.paths(source, false) {
            let old_name = String::from_utf8_lossy(path.last_part()).into_owned();
            let stem = old_name.rsplit_once('.').map_or(&*old_name, |(stem, _)| stem);
            let name = new_name.with_text(new_name.lossy().replacen("*.", &format!("{stem}."), 1));
            let name = Arg { known: name.known && !has_wildcards(&name, false), ..name };
            let target = path.parent().map_or(name.clone(), |folder| child_path(&folder, &name));
            self.host.restate("mv -n -T --", [path, target]);
        }
    }

    fn change_folder(&mut self, name: &str, arguments: &Arguments<'_>) {
        self.host.restate_as_harmless();
        // `cd` accepts a name with spaces without quotes, so the operands are joined.
        let folder = path_of(&arguments.operands.join(" "));
        if name == "popd" {
            Rc::make_mut(&mut self.host.shell.folder_stack)
                .pop()
                .into_iter()
                .for_each(|top| self.host.shell.enter(top));
        } else if !arguments.operands.is_empty() {
            let here = self.host.shell.folder.clone();
            self.host.change_windows_folder(&folder);
            let has_moved = name == "pushd" && self.host.shell.status != Some(false);
            Rc::make_mut(&mut self.host.shell.folder_stack).extend(has_moved.then_some(here));
        }
    }

    /// Follows `set NAME=value` and `set "NAME=value"`. The values of `set /a` and `set /p` stay unknown.
    fn set(&mut self, text: &str) {
        let is_computed = text.starts_with('/');
        let text = if is_computed { text.get(2..).unwrap_or_default().trim_start() } else { text };
        let text = text
            .strip_prefix('"')
            .map_or(text, |rest| rest.rsplit_once('"').map_or(rest, |(inside, _)| inside));
        let Some((name, value)) = text.split_once('=') else { return self.host.restate("printenv", []) };
        let (name, value) = match is_computed {
            true => (name.trim_end_matches(['+', '-', '*', '/', ' ']), Arg::unknown(name)),
            false => (name, origin_of(value)),
        };
        self.host.set_windows_variable(name, Some(value));
        self.host.shell.set_status(Some(true));
    }

    /// Follows `start ["TITLE"] [SWITCHES…] COMMAND`.
    fn start(&mut self, text: &str) {
        let mut words = cmd::split(text).into_iter().peekable();
        words.next_if(|title| title.starts_with('"'));
        let mut folder = None;
        while let Some(switch) = words.peek().and_then(|word| switch_name(&Arg::new(word))) {
            words.next();
            folder = if switch == "d" { words.next().map(path_of) } else { folder };
        }
        let Some(first) = words.next() else { return self.host.restate_as_harmless() };
        // `first` is a slice of `text`, and the command is the rest of `text` from there, as it was written.
        let command = &text[first.as_ptr() as usize - text.as_ptr() as usize..];
        let scope = self.scope;
        self.host.subshell(|host| {
            folder.inspect(|folder| host.change_windows_folder(folder));
            Cmd { host, scope }.run(&cmd::Command::Simple(command.to_owned()));
        });
    }
}
