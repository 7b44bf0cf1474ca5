//! The commands that bash carries out itself.

use std::path::{Component, PathBuf};
use std::rc::Rc;

use super::flow::Flow;
use super::state::Folder;
use super::{Interpreter, Status};
use crate::preview::tools::format;
use crate::preview::{Arg, Options};
use crate::shell::arithmetic;

const BUILTINS: &str = ": true false cd pushd popd pwd export declare typeset local readonly unset read mapfile \
    readarray let getopts set shopt shift exit logout return break continue trap wait alias unalias hash type \
    umask ulimit jobs disown dirs help times caller compgen complete bind";

impl Interpreter {
    /// Follows a builtin. If `argv` is not one, it is returned for the caller to handle.
    pub(super) fn builtin(&mut self, argv: Vec<Arg>) -> Option<Vec<Arg>> {
        let name = argv[0].lossy().into_owned();
        match name.as_str() {
            "eval" => self.eval(argv),
            "source" | "." => self.source(argv),
            "command" | "builtin" | "exec" => self.run_in_place(&name, argv),
            "printf" if argv.get(1).is_some_and(|flag| flag.text == "-v") && argv.len() > 3 => {
                self.set_named(&argv[2], format::printf(&argv[3..]).map(|text| vec![Arg::new(text)]));
                self.shell.set_status(Some(true));
                self.record(argv);
            }
            "setopt" | "unsetopt" if self.shell.options.zsh_globs => {
                argv[1..].iter().for_each(|option| self.zsh_switch(&option.lossy(), name == "setopt"));
                self.shell.set_status(Some(true));
                self.record(argv);
            }
            _ if BUILTINS.split(' ').any(|builtin| builtin == name) => {
                self.record(argv.clone());
                let status = self.carry_out(&name, &argv[1..]);
                self.shell.set_status(status);
                self.shell.decided = ["read", "let", "shift", "return"].contains(&name.as_str());
            }
            _ => return Some(argv),
        }
        None
    }

    fn run_in_place(&mut self, name: &str, argv: Vec<Arg>) {
        let options = Options::parse(&argv[1..], "+a=");
        if options.operands.is_empty() || options.has("v V") {
            self.print(None);
            self.shell.set_status(options.operands.is_empty().then_some(true));
            return self.record(argv);
        }
        self.context.wrappers.push(name.into());
        self.nested(|this| this.call_builtin_or_program(options.operands));
        self.context.wrappers.pop();
        if name == "exec" && !self.shell.options.execfail {
            self.shell.flow = Flow::Exit;
        }
    }

    fn carry_out(&mut self, name: &str, args: &[Arg]) -> Status {
        let number = args.first().map(|arg| arg.lossy().parse::<usize>().ok());
        match name {
            ":" | "true" => {}
            "false" => return Some(false),
            "cd" => return self.change_folder(args),
            "pushd" | "popd" => return self.use_folder_stack(name, args),
            "pwd" => {
                let physical = Options::parse(args, "").has("P");
                let folder = self
                    .shell
                    .folder
                    .as_ref()
                    .map(|folder| if physical { &folder.physical } else { &folder.logical });
                let line = folder.map(|folder| [folder.as_os_str().as_encoded_bytes(), b"\n"].concat());
                self.print(line.as_deref());
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => self.declare(name, args),
            "unset" => self.unset(args),
            "read" => return self.read(args),
            "mapfile" | "readarray" => self.mapfile(args),
            "let" => {
                let text = Arg::join(args, b",");
                return arithmetic::evaluate(text.bytes(), &mut self.shell).map(|value| value != 0);
            }
            "getopts" => {
                args.get(1).into_iter().for_each(|name| self.set_named(name, None));
                return None;
            }
            "set" => self.set(args),
            "shopt" => return self.shopt(args),
            "shift" => return self.shift(number.unwrap_or(Some(1))),
            "exit" | "logout" | "return" => {
                if name != "return" || self.shell.may_return {
                    self.shell.flow = if name == "return" { Flow::Return } else { Flow::Exit };
                }
                return number.map_or(self.shell.status, |code| code.map(|code| code % 256 == 0));
            }
            "break" | "continue" if self.context.loops > 0 => {
                let levels = number.flatten().unwrap_or(1).clamp(1, self.context.loops);
                self.shell.flow = if name == "break" { Flow::Break(levels) } else { Flow::Continue(levels) };
            }
            "trap" => self.trap(args),
            _ => {
                self.print(None);
                return None;
            }
        }
        Some(true)
    }

    fn shift(&mut self, count: Option<usize>) -> Status {
        let arguments = Rc::make_mut(&mut self.shell.arguments);
        match count {
            Some(count) if count < arguments.len() && arguments[1..=count].iter().all(|arg| arg.known) => {
                arguments.drain(1..=count);
                Some(true)
            }
            Some(_) if arguments.iter().all(|arg| arg.known) => Some(false),
            _ => {
                arguments.truncate(1);
                arguments.push(Arg::unknown("$@"));
                None
            }
        }
    }

    fn set(&mut self, args: &[Arg]) {
        if args.is_empty() {
            return self.print(None);
        }
        let rest = self.set_switches(args);
        let has_dashes = args[..args.len() - rest.len()].last().is_some_and(|last| last.text == "--");
        if has_dashes || !rest.is_empty() {
            self.shell.arguments =
                Rc::new(self.shell.arguments.iter().take(1).chain(rest).cloned().collect());
        }
    }

    /// Reads leading options such as `-euo pipefail`, and returns what follows them.
    pub(super) fn set_switches<'a>(&mut self, mut args: &'a [Arg]) -> &'a [Arg] {
        while let [first, rest @ ..] = args
            && let [sign @ (b'-' | b'+'), letters @ ..] = first.bytes()
        {
            args = rest;
            match letters {
                b"" | b"-" => break,
                b"-rcfile" | b"-init-file" => args = args.get(1..).unwrap_or_default(),
                [b'-', ..] => {}
                _ => {
                    for &letter in letters {
                        match (letter, args) {
                            (b'o' | b'O', [name, rest @ ..]) => {
                                self.switch(name.bytes(), *sign == b'-');
                                args = rest;
                            }
                            _ => self.switch(&[letter], *sign == b'-'),
                        }
                    }
                }
            }
        }
        args
    }

    fn switch(&mut self, name: &[u8], on: bool) {
        let options = &mut self.shell.options;
        *match name {
            b"e" | b"errexit" => &mut options.errexit,
            b"u" | b"nounset" => &mut options.nounset,
            b"f" | b"noglob" => &mut options.noglob,
            b"a" | b"allexport" => &mut options.allexport,
            b"pipefail" => &mut options.pipefail,
            b"dotglob" => &mut options.dotglob,
            b"nullglob" => &mut options.nullglob,
            b"globstar" => &mut options.globstar,
            b"nocaseglob" => &mut options.nocaseglob,
            b"nocasematch" => &mut options.nocasematch,
            b"execfail" => &mut options.execfail,
            b"lastpipe" => &mut options.lastpipe,
            _ => return,
        } = on;
    }

    /// Sets a zsh option. zsh ignores case and underscores in an option's name.
    fn zsh_switch(&mut self, written: &str, on: bool) {
        match written.to_lowercase().replace('_', "").as_str() {
            "nomatch" => self.shell.options.nomatch = on,
            "nonomatch" => self.shell.options.nomatch = !on,
            "globdots" => self.switch(b"dotglob", on),
            "caseglob" => self.switch(b"nocaseglob", !on),
            name => self.switch(name.as_bytes(), on),
        }
    }

    fn shopt(&mut self, args: &[Arg]) -> Status {
        let options = Options::parse(args, "+");
        if !options.has("s u") {
            self.print(None);
            return None;
        }
        options.operands.iter().for_each(|name| self.switch(name.bytes(), options.has("s")));
        Some(true)
    }

    fn change_folder(&mut self, args: &[Arg]) -> Status {
        let options = Options::parse(args, "+");
        let target = match &options.operands[..] {
            [] => self.shell.get("HOME"),
            [dash] if dash.text == "-" => {
                self.print(None);
                self.shell.get("OLDPWD")
            }
            [target] => Some(target.clone()),
            [_, _, ..] => None,
        };
        target.map_or(Some(false), |target| self.go_to(&target, options.has("P")))
    }

    pub(super) fn go_to(&mut self, target: &Arg, physically: bool) -> Status {
        if target.text.is_empty() {
            return Some(true);
        }
        let from_root = std::path::Path::new(&target.text).has_root();
        let searches = !from_root
            && !target.bytes().starts_with(b".")
            && self
                .shell
                .get("CDPATH")
                .is_some_and(|path| path.known && !path.text.is_empty() && path.text != ".");
        let base =
            self.shell.folder.as_ref().map(|folder| folder.logical.clone()).or(from_root.then(PathBuf::new));
        let found = base.filter(|_| !searches).and_then(|base| {
            let mut logical = PathBuf::new();
            for part in base.join(&target.text).components() {
                match part {
                    Component::ParentDir => drop(logical.pop()),
                    _ => logical.push(part),
                }
            }
            let path = if physically {
                target.clone()
            } else {
                target.with_text(logical.as_os_str().as_encoded_bytes())
            };
            let place = self.locate(&path, true)?;
            let logical = if physically { place.path.clone() } else { logical };
            Some((place.is_folder(), Rc::new(Folder { logical, physical: place.path })))
        });
        match found {
            Some((true, folder)) => {
                self.shell.enter(Some(folder));
                Some(true)
            }
            Some((false, folder)) => {
                self.shell.attempted_folder = Some(folder);
                self.disk.is_certain().then_some(false)
            }
            None => {
                self.shell.enter(None);
                None
            }
        }
    }

    fn use_folder_stack(&mut self, name: &str, args: &[Arg]) -> Status {
        self.print(None);
        let here = self.shell.folder.clone();
        match (name, args) {
            ("pushd", [target]) if !matches!(target.bytes().first(), Some(b'+' | b'-')) => {
                let status = self.go_to(target, false);
                Rc::make_mut(&mut self.shell.folder_stack).extend((status != Some(false)).then_some(here));
                status
            }
            (_, []) => {
                let stack = Rc::make_mut(&mut self.shell.folder_stack);
                let Some(top) = stack.pop() else { return Some(false) };
                stack.extend((name == "pushd").then_some(here));
                self.shell.enter(top);
                Some(true)
            }
            _ => {
                self.shell.folder_stack = Rc::new(vec![None; self.shell.folder_stack.len() + 1]);
                self.shell.enter(None);
                None
            }
        }
    }
}
