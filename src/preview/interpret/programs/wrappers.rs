//! Simulates wrappers, which are programs whose job is to start another program, such as `sudo`, `env` and `ssh`.

use std::rc::Rc;

use super::code;
use crate::preview::interpret::launch::{self, sh_command, split_words};
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::{Shell, Variable};
use crate::preview::interpret::{Interpreter, external, folders, record};
use crate::preview::tools::WriteMode;
use crate::preview::{Action, Arg, Options, Stdin};
use crate::programs::{self, Program, WrapperSyntax};
use crate::shell::{is_name, name_length};
use crate::text::matching::one_of;

/// Reads a wrapper's options and operands. Returns `None` if the program is not being used as a wrapper.
fn read(program: &Program, wrapping: WrapperSyntax, args: &[Arg]) -> Option<Options> {
    let options = if wrapping.subcommands.is_empty() {
        program.read(args)
    } else {
        let (subcommand, options) = program.read_with_subcommand(args)?;
        if !one_of(&subcommand.lossy(), wrapping.subcommands) {
            return None;
        }
        options
    };
    (!options.has(wrapping.no_command_options) && !options.has("help version")).then_some(options)
}

/// Simulates a wrapper and the command that it starts. The wrapper becomes an action of its own only if it starts
/// nothing.
pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let name = argv[0].name().to_owned();
    let program = programs::find(&name);
    let found = program.wraps.and_then(|wrapping| Some((wrapping, read(program, wrapping, &argv[1..])?)));
    let (outer, first) = (interpreter.context.clone(), interpreter.actions.len());
    let mut started = false;
    interpreter.subshell(|interpreter| {
        let Some((wrapping, options)) = found else { return };
        let command = options.operands.get(wrapping.operands_before_command..).unwrap_or_default();
        let command = if wrapping.is_remote {
            prepare_remote(interpreter, &name, wrapping, &options, command)
        } else {
            prepare(interpreter, &name, &options, command)
        };
        started = !command.is_empty();
        interpreter.context.wrappers.push(name.clone());
        interpreter.start_program(command);
    });
    interpreter.context = outer;
    if started && !one_of(&name, "env nice busybox") {
        // The status is unknown, since the wrapper may refuse the command or time out.
        interpreter.shell.status = None;
    }
    if !started || interpreter.actions.len() == first {
        if name == "env" {
            let action = record::start_action(interpreter, argv);
            interpreter.actions.push(Action { is_modelled: true, ..action });
            interpreter.print(None);
        } else {
            let runner = interpreter.actions.len();
            external::start_unknown(interpreter, argv);
            code::read_code(interpreter, runner);
        }
    }
}

/// Applies the wrapper's changes to the environment and the current folder, and returns the command that it starts. The
/// result is empty if it starts none.
fn prepare(interpreter: &mut Interpreter, name: &str, options: &Options, command: &[Arg]) -> Vec<Arg> {
    match name {
        "sudo" | "doas" | "pkexec" if !command.is_empty() => {
            become_user(&mut interpreter.process(), options.value("u"), options.has("i") || name == "pkexec");
            folders::enter_folder(&mut interpreter.process(), options.value("D"));
            let command = export_leading(&mut interpreter.shell, command).to_vec();
            match options.value("R") {
                Some(root) => change_root(interpreter, root, !options.has("D"), command),
                None => command,
            }
        }
        "sudo" if options.has("s i") => shell_on_input(interpreter),
        "su" | "runuser" => {
            let is_login = options.has("l") || command.first().is_some_and(|dash| dash.text == "-");
            become_user(
                &mut interpreter.process(),
                options.value("u").or(command.iter().find(|user| user.text != "-")),
                is_login,
            );
            match options.value("c") {
                Some(script) => sh_command(script.clone()),
                None if options.has("u") => command.to_vec(),
                None => shell_on_input(interpreter),
            }
        }
        "chroot" => {
            let Some(root) = options.operands.first() else { return Vec::new() };
            let command = if command.is_empty() { shell_on_input(interpreter) } else { command.to_vec() };
            change_root(interpreter, root, !options.has("skip-chdir"), command)
        }
        "env" | "genv" => prepare_env(&mut interpreter.process(), options, command),
        "time" => {
            let writing = if options.has("a") { WriteMode::Append } else { WriteMode::Overwrite };
            record::write_as_redirect(interpreter, name, options.value("o"), writing);
            command.to_vec()
        }
        "flock" => {
            if !command.is_empty() {
                record::write_as_redirect(interpreter, name, options.operands.first(), WriteMode::Create);
            }
            match command {
                [flag, script] if flag.text == "-c" || flag.text == "--command" => sh_command(script.clone()),
                _ => command.to_vec(),
            }
        }
        "watch" if !options.has("x") && !command.is_empty() => sh_command(Arg::join(command, b" ")),
        "ssh" => {
            let Some(host) = options.operands.first() else { return Vec::new() };
            let command = programs::find(name).read(command).operands;
            let command = if command.is_empty() {
                shell_on_input(interpreter)
            } else {
                sh_command(Arg::join(&command, b" "))
            };
            launch::enter_remote(interpreter, host, command)
        }
        "cross-env" => export_leading(&mut interpreter.shell, command).to_vec(),
        "npx" | "bunx" | "pnpx" | "npm" | "pnpm" | "yarn" | "bun" => {
            folders::enter_folder(
                &mut interpreter.process(),
                options.value("C").or(options.has("w F workspace").then_some(&Arg::unknown("."))),
            );
            options.value("c").map_or_else(|| without_version(command), |script| sh_command(script.clone()))
        }
        "uv" | "poetry" => {
            folders::enter_folder(&mut interpreter.process(), options.value("C"));
            let python = options.has("m module").then(|| [Arg::new("python"), Arg::new("-m")]);
            python.into_iter().flatten().chain(command.iter().cloned()).collect()
        }
        _ => command.to_vec(),
    }
}

/// Switches to the host or container that a wrapper such as `docker exec` names, and returns the command to run there.
fn prepare_remote(
    interpreter: &mut Interpreter,
    name: &str,
    wrapping: WrapperSyntax,
    options: &Options,
    command: &[Arg],
) -> Vec<Arg> {
    let command: Vec<Arg> = command.iter().skip_while(|arg| arg.text == "--").cloned().collect();
    let command = match wrapping.line {
        Some("") if !command.is_empty() => sh_command(Arg::join(&command, b" ")),
        Some(option) => options.value(option).cloned().map(sh_command).unwrap_or_default(),
        None => command,
    };
    let place = match options.operands.first() {
        Some(named) if wrapping.operands_before_command > 0 => named.clone(),
        _ => Arg::new(format!("where {name} leads")),
    };
    launch::enter_remote(interpreter, &place, command)
}

/// Applies the options and assignments of `env`, and returns the command that it starts.
fn prepare_env(process: &mut Process<'_>, options: &Options, mut command: &[Arg]) -> Vec<Arg> {
    let has_dash = command.first().is_some_and(|dash| dash.text == "-");
    if has_dash || options.has("i") {
        command = &command[usize::from(has_dash)..];
        process.shell.clear_environment();
    }
    options.values("u").for_each(|name| process.shell.put(&name.lossy(), Variable::default()));
    folders::enter_folder(process, options.value("C"));
    let Some(line) = options.value("S") else { return export_leading(process.shell, command).to_vec() };
    let mut argv = [&split_words(line), command].concat();
    if argv.first().is_some_and(|first| first.bytes().starts_with(b"-")) {
        argv.insert(0, Arg::new("env"));
    }
    export_leading(process.shell, &argv).to_vec()
}

/// Exports the `NAME=value` arguments at the start of `args`, and returns the remaining arguments.
fn export_leading<'a>(shell: &mut Shell, mut args: &'a [Arg]) -> &'a [Arg] {
    while let [first, rest @ ..] = args {
        let (name, value) = first.bytes().split_at(name_length(first.bytes()));
        if is_name(name) && value.starts_with(b"=") {
            let items = Rc::new(vec![first.tail(name.len() + 1)]);
            shell.put(&String::from_utf8_lossy(name), Variable { items, exported: true, opaque: false });
        } else if !first.known && !rest.is_empty() && first.bytes().starts_with(b"$(") {
            // An unknown word may set any variables, as in `env $(cat .env) make`.
            shell.forget_variables();
        } else {
            break;
        }
        args = rest;
    }
    args
}

/// Simulates a switch to `user`, or to root, whose environment is unknown. With `logs_in`, the user's home folder
/// becomes the current folder.
fn become_user(process: &mut Process<'_>, user: Option<&Arg>, logs_in: bool) {
    let home = process.home_of(user.map_or(b"root", Arg::bytes)).unwrap_or(Arg::unknown("~"));
    process.shell.make_environment_unknown();
    folders::enter_folder(process, logs_in.then_some(&home));
    process.shell.set("HOME", home);
}

/// Returns the command `sh` if standard input is redirected, as in `ssh host <<EOF`, and otherwise an empty command.
fn shell_on_input(interpreter: &Interpreter) -> Vec<Arg> {
    Vec::from_iter((interpreter.input.source != Stdin::Inherited).then(|| Arg::new("sh")))
}

/// Simulates `chroot`, and returns `command`. Under another root every path means something else, so the command is
/// judged as if it ran in a container. `enters` says whether the current folder changes to the new root.
fn change_root(interpreter: &mut Interpreter, root: &Arg, enters: bool, command: Vec<Arg>) -> Vec<Arg> {
    if root.text == "/" || interpreter.locate(root).is_some_and(|place| place.path.parent().is_none()) {
        folders::enter_folder(&mut interpreter.process(), enters.then_some(&Arg::new("/")));
        return command;
    }
    if !command.is_empty() {
        // Unlike a container's files, the files under the new root are on this machine. So an extra action records that
        // they may change in unknown ways.
        let mut action = record::start_action(interpreter, vec![Arg::new("chroot"), root.clone()]);
        record::use_tool(interpreter, &mut action, "chroot", |tool| tool.note_about("into", root));
        record::finish_unknown(interpreter, action);
    }
    launch::enter_remote(interpreter, root, command)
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
