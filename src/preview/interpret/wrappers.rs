//! Programs whose job is to start another program, here or elsewhere.

use std::rc::Rc;

use super::Interpreter;
use super::state::Variable;
use crate::preview::tools::Writing;
use crate::preview::{Action, Arg, Options, Stdin};
use crate::programs::{self, Program, Wrapping};
use crate::shell::{is_name, name_length};
use crate::text::matching::one_of;

/// Reads a wrapper's options and operands. Returns `None` if the program is not being used as a wrapper.
fn read(program: &Program, wrapping: Wrapping, args: &[Arg]) -> Option<Options> {
    let options = if wrapping.under.is_empty() {
        program.read(args)
    } else {
        let (subcommand, options) = program.read_with_subcommand(args)?;
        if !one_of(&subcommand.lossy(), wrapping.under) {
            return None;
        }
        options
    };
    (!options.has(wrapping.inert) && !options.has("help version")).then_some(options)
}

pub fn shell_running(script: Arg) -> Vec<Arg> {
    vec![Arg::new("sh"), Arg::new("-c"), script]
}

/// Splits a line at blanks, minding quotes, as `env -S` and git's aliases do.
pub fn split_words(line: &Arg) -> Vec<Arg> {
    let words = shlex::bytes::split(line.bytes()).unwrap_or_default();
    words
        .iter()
        .map(|word| Arg { known: line.known && !word.contains(&b'$'), ..line.with_text(word) })
        .collect()
}

impl Interpreter {
    pub(super) fn start_wrapper(&mut self, argv: Vec<Arg>) {
        let name = argv[0].name().to_owned();
        let program = programs::find(&name);
        let found = program.wraps.and_then(|wrapping| Some((wrapping, read(program, wrapping, &argv[1..])?)));
        let (outer, first) = (self.context.clone(), self.actions.len());
        let mut started = false;
        self.subshell(|this| {
            let Some((wrapping, options)) = found else { return };
            let command = options.operands.get(wrapping.skips..).unwrap_or_default();
            let command = if wrapping.is_remote {
                this.prepare_remote(&name, wrapping, &options, command)
            } else {
                this.prepare(&name, &options, command)
            };
            started = !command.is_empty();
            this.context.wrappers.push(name.clone());
            this.start_program(command);
        });
        self.context = outer;
        if started && !one_of(&name, "env nice busybox") {
            // The wrapper may refuse, or time out.
            self.shell.status = None;
        }
        if !started || self.actions.len() == first {
            if name == "env" {
                let action = self.start_action(argv);
                self.actions.push(Action { is_modelled: true, ..action });
                self.print(None);
            } else {
                let runner = self.actions.len();
                self.start_unknown(argv);
                self.read_code(runner);
            }
        }
    }

    /// Sets up the process as the wrapper would, and returns the command that it starts.
    fn prepare(&mut self, name: &str, options: &Options, command: &[Arg]) -> Vec<Arg> {
        match name {
            "sudo" | "doas" | "pkexec" if !command.is_empty() => {
                self.become_user(options.value("u"), options.has("i") || name == "pkexec");
                self.enter_folder(options.value("D"));
                let command = self.export_leading(command).to_vec();
                match options.value("R") {
                    Some(root) => self.change_root(root, !options.has("D"), command),
                    None => command,
                }
            }
            "sudo" if options.has("s i") => self.shell_on_input(),
            "su" | "runuser" => {
                let is_login = options.has("l") || command.first().is_some_and(|dash| dash.text == "-");
                self.become_user(
                    options.value("u").or(command.iter().find(|user| user.text != "-")),
                    is_login,
                );
                match options.value("c") {
                    Some(script) => shell_running(script.clone()),
                    None if options.has("u") => command.to_vec(),
                    None => self.shell_on_input(),
                }
            }
            "chroot" => {
                let Some(root) = options.operands.first() else { return Vec::new() };
                let command = if command.is_empty() { self.shell_on_input() } else { command.to_vec() };
                self.change_root(root, !options.has("skip-chdir"), command)
            }
            "env" | "genv" => self.prepare_env(options, command),
            "time" => {
                let writing = if options.has("a") { Writing::Append } else { Writing::Overwrite };
                self.write_on_the_side(name, options.value("o"), writing);
                command.to_vec()
            }
            "flock" => {
                if !command.is_empty() {
                    self.write_on_the_side(name, options.operands.first(), Writing::Create);
                }
                match command {
                    [flag, script] if flag.text == "-c" || flag.text == "--command" => {
                        shell_running(script.clone())
                    }
                    _ => command.to_vec(),
                }
            }
            "watch" if !options.has("x") && !command.is_empty() => shell_running(Arg::join(command, b" ")),
            "ssh" => {
                let Some(host) = options.operands.first() else { return Vec::new() };
                let command = programs::find(name).read(command).operands;
                let command = if command.is_empty() {
                    self.shell_on_input()
                } else {
                    shell_running(Arg::join(&command, b" "))
                };
                self.go_remote(host, command)
            }
            "cross-env" => self.export_leading(command).to_vec(),
            "npx" | "bunx" | "pnpx" | "npm" | "pnpm" | "yarn" | "bun" => {
                self.enter_folder(
                    options.value("C").or(options.has("w F workspace").then_some(&Arg::unknown("."))),
                );
                options
                    .value("c")
                    .map_or_else(|| without_version(command), |script| shell_running(script.clone()))
            }
            "uv" | "poetry" => {
                self.enter_folder(options.value("C"));
                let python = options.has("m module").then(|| [Arg::new("python"), Arg::new("-m")]);
                python.into_iter().flatten().chain(command.iter().cloned()).collect()
            }
            _ => command.to_vec(),
        }
    }

    fn prepare_remote(
        &mut self,
        name: &str,
        wrapping: Wrapping,
        options: &Options,
        command: &[Arg],
    ) -> Vec<Arg> {
        let command: Vec<Arg> = command.iter().skip_while(|arg| arg.text == "--").cloned().collect();
        let command = match wrapping.line {
            Some("") if !command.is_empty() => shell_running(Arg::join(&command, b" ")),
            Some(option) => options.value(option).cloned().map(shell_running).unwrap_or_default(),
            None => command,
        };
        let place = match options.operands.first() {
            Some(named) if wrapping.skips > 0 => named.clone(),
            _ => Arg::new(format!("where {name} leads")),
        };
        self.go_remote(&place, command)
    }

    fn prepare_env(&mut self, options: &Options, mut command: &[Arg]) -> Vec<Arg> {
        let has_dash = command.first().is_some_and(|dash| dash.text == "-");
        if has_dash || options.has("i") {
            command = &command[usize::from(has_dash)..];
            self.shell.clear_variables(false);
        }
        options.values("u").for_each(|name| self.shell.put(&name.lossy(), Variable::default()));
        self.enter_folder(options.value("C"));
        let Some(line) = options.value("S") else { return self.export_leading(command).to_vec() };
        let mut argv = [&split_words(line), command].concat();
        if argv.first().is_some_and(|first| first.bytes().starts_with(b"-")) {
            argv.insert(0, Arg::new("env"));
        }
        self.export_leading(&argv).to_vec()
    }

    /// Exports leading `NAME=value` arguments, and returns the rest.
    fn export_leading<'a>(&mut self, mut args: &'a [Arg]) -> &'a [Arg] {
        while let [first, rest @ ..] = args {
            let (name, value) = first.bytes().split_at(name_length(first.bytes()));
            if is_name(name) && value.starts_with(b"=") {
                let items = Rc::new(vec![first.tail(name.len() + 1)]);
                self.shell
                    .put(&String::from_utf8_lossy(name), Variable { items, exported: true, opaque: false });
            } else if !first.known && !rest.is_empty() && first.bytes().starts_with(b"$(") {
                // An unknown word may set any variables, as in `env $(cat .env) make`.
                self.shell.forget_variables();
            } else {
                break;
            }
            args = rest;
        }
        args
    }

    fn become_user(&mut self, user: Option<&Arg>, logs_in: bool) {
        let home = self.home_of(user.map_or(b"root", Arg::bytes)).unwrap_or(Arg::unknown("~"));
        self.shell.clear_variables(true);
        self.enter_folder(logs_in.then_some(&home));
        self.shell.set("HOME", home);
    }

    pub(super) fn enter_folder(&mut self, folder: Option<&Arg>) {
        if let Some(folder) = folder {
            self.go_to(folder, true);
            self.shell.assume(true);
        }
    }

    /// Returns the command `sh` if there is input for a shell to run, and otherwise nothing.
    fn shell_on_input(&self) -> Vec<Arg> {
        Vec::from_iter((self.input.source != Stdin::Inherited).then(|| Arg::new("sh")))
    }

    /// Follows `chroot`. Under another root every path means something else, so the command is judged as if it ran
    /// in a container.
    fn change_root(&mut self, root: &Arg, enters: bool, command: Vec<Arg>) -> Vec<Arg> {
        if root.text == "/" || self.locate(root, true).is_some_and(|place| place.path.parent().is_none()) {
            self.enter_folder(enters.then_some(&Arg::new("/")));
            return command;
        }
        if !command.is_empty() {
            // Unlike a container's files, those under the new root are on this machine, so the action notes that
            // it has unlisted changes.
            let mut action = self.start_action(vec![Arg::new("chroot"), root.clone()]);
            self.use_tool(&mut action, "chroot", |tool| tool.note_about("into", root));
            self.finish_unknown(action);
        }
        self.go_remote(root, command)
    }

    pub(super) fn go_remote(&mut self, host: &Arg, command: Vec<Arg>) -> Vec<Arg> {
        if !command.is_empty() {
            self.flush_redirects();
            self.context.remote = Some(host.lossy().into_owned());
            self.shell.clear_variables(true);
            self.shell.folder = None;
        }
        command
    }

    pub(super) fn write_on_the_side(&mut self, name: &str, file: Option<&Arg>, writing: Writing) {
        let Some(file) = file else { return };
        let mut action = self.start_action(Vec::new());
        action.is_modelled = true;
        self.use_tool(&mut action, name, |tool| tool.write(file, writing));
        action.redirects_to.extend(self.locate(file, true).map(|place| place.path));
        self.redirected = Some(action);
    }
}

/// Removes the version from a package's name, since `prisma@5 migrate` starts `prisma`.
fn without_version(command: &[Arg]) -> Vec<Arg> {
    let mut command = command.to_vec();
    if let Some(package) = command.first_mut()
        && let Some(at) = package.bytes().iter().rposition(|&byte| byte == b'@').filter(|at| *at > 0)
    {
        *package = package.with_text(&package.bytes()[..at]);
    }
    command
}
