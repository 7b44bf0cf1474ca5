//! Simulates bash's builtins, such as `cd`, `export` and `exit`.

use std::mem;
use std::rc::Rc;

use super::{options, scripts, variables};
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::folders::PathMode;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::{Interpreter, Status, folders, record};
use crate::preview::tools::format;
use crate::preview::{Arg, Options};
use crate::shell::arithmetic;

/// The builtins that change no files and start no command.
const BUILTINS: &str = ": true false cd pushd popd pwd export declare typeset local readonly unset read mapfile \
    readarray let getopts set shopt shift exit logout return break continue trap wait alias unalias hash type \
    umask ulimit jobs disown dirs help times caller compgen complete bind";

/// Simulates `argv` as a builtin if it names one, and otherwise as a program. Shell functions are not considered.
pub fn call_or_start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    if let Some(argv) = builtin(interpreter, argv) {
        interpreter.start_program(argv);
    }
}

/// Simulates a builtin. If `argv` does not name a builtin, returns `argv` for the caller to handle.
fn builtin(interpreter: &mut Interpreter, argv: Vec<Arg>) -> Option<Vec<Arg>> {
    let name = argv[0].lossy().into_owned();
    match name.as_str() {
        "eval" => scripts::eval(interpreter, argv),
        "source" | "." => scripts::source(interpreter, argv),
        "command" | "builtin" | "exec" => run_operand_command(interpreter, &name, argv),
        "printf" if argv.get(1).is_some_and(|flag| flag.text == "-v") && argv.len() > 3 => {
            variables::set_named(
                &mut interpreter.process(),
                &argv[2],
                format::printf(&argv[3..]).map(|text| vec![Arg::new(text)]),
            );
            interpreter.shell.set_status(Some(true));
            record::harmless(interpreter, argv);
        }
        "setopt" | "unsetopt" if interpreter.shell.options.zsh_globs => {
            argv[1..].iter().for_each(|option| {
                options::zsh_switch(&mut interpreter.shell, &option.lossy(), name == "setopt")
            });
            interpreter.shell.set_status(Some(true));
            record::harmless(interpreter, argv);
        }
        _ if BUILTINS.split(' ').any(|builtin| builtin == name) => {
            record::harmless(interpreter, argv.clone());
            let status = run_builtin(interpreter, &name, &argv[1..]);
            interpreter.shell.set_status(status);
            interpreter.shell.is_status_definite =
                ["read", "let", "shift", "return"].contains(&name.as_str());
        }
        _ => return Some(argv),
    }
    None
}

/// Simulates `command`, `builtin` or `exec`, which run the command in their operands and bypass shell functions.
fn run_operand_command(interpreter: &mut Interpreter, name: &str, argv: Vec<Arg>) {
    let options = Options::parse(&argv[1..], "+a=");
    if options.operands.is_empty() || options.has("v V") {
        interpreter.print(None);
        interpreter.shell.set_status(options.operands.is_empty().then_some(true));
        return record::harmless(interpreter, argv);
    }
    interpreter.context.wrappers.push(name.into());
    interpreter.nested(|interpreter| call_or_start(interpreter, options.operands));
    interpreter.context.wrappers.pop();
    if name == "exec" && !interpreter.shell.options.execfail {
        interpreter.shell.flow = Flow::Exit;
    }
}

/// Applies one of [`BUILTINS`] to the shell's state, and returns its exit status.
fn run_builtin(interpreter: &mut Interpreter, name: &str, args: &[Arg]) -> Status {
    let number = |arg: &Arg| arg.lossy().parse::<usize>().ok();
    match name {
        ":" | "true" => {}
        "false" => return Some(false),
        "cd" => return change_folder(&mut interpreter.process(), args),
        "pushd" | "popd" => return use_folder_stack(&mut interpreter.process(), name, args),
        "pwd" => {
            let physical = Options::parse(args, "").has("P");
            let folder = interpreter
                .shell
                .folder
                .as_ref()
                .map(|folder| if physical { &folder.physical } else { &folder.logical });
            let line = folder.map(|folder| [folder.as_os_str().as_encoded_bytes(), b"\n"].concat());
            interpreter.print(line.as_deref());
        }
        "export" | "declare" | "typeset" | "local" | "readonly" => {
            let arrays = mem::take(&mut interpreter.arrays);
            variables::declare(&mut interpreter.process(), name, args, &arrays);
        }
        "unset" => variables::unset(&mut interpreter.shell, args),
        "read" => return variables::read(&mut interpreter.process(), args),
        "mapfile" | "readarray" => variables::mapfile(&mut interpreter.process(), args),
        "let" => {
            let text = Arg::join(args, b",");
            return arithmetic::evaluate(text.bytes(), &mut interpreter.shell).map(|value| value != 0);
        }
        "getopts" => {
            args.get(1)
                .into_iter()
                .for_each(|name| variables::set_named(&mut interpreter.process(), name, None));
            return None;
        }
        "set" => options::set(&mut interpreter.process(), args),
        "shopt" => return options::shopt(&mut interpreter.process(), args),
        "shift" => return shift(&mut interpreter.shell, args.first().map_or(Some(1), number)),
        "exit" | "logout" | "return" => {
            if name != "return" || interpreter.shell.may_return {
                interpreter.shell.flow = if name == "return" { Flow::Return } else { Flow::Exit };
            }
            return match args.first() {
                Some(code) => number(code).map(|code| code % 256 == 0),
                None => interpreter.shell.status,
            };
        }
        "break" | "continue" if interpreter.context.loops > 0 => {
            let levels = args.first().and_then(number).unwrap_or(1).clamp(1, interpreter.context.loops);
            interpreter.shell.flow =
                if name == "break" { Flow::Break(levels) } else { Flow::Continue(levels) };
        }
        "trap" => scripts::trap(interpreter, args),
        _ => {
            interpreter.print(None);
            return None;
        }
    }
    Some(true)
}

/// Simulates `shift COUNT`. `count` is `None` if it is not a known number.
fn shift(shell: &mut Shell, count: Option<usize>) -> Status {
    let arguments = Rc::make_mut(&mut shell.arguments);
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

fn change_folder(process: &mut Process<'_>, args: &[Arg]) -> Status {
    let options = Options::parse(args, "+");
    let target = match &options.operands[..] {
        [] => process.shell.get("HOME"),
        [dash] if dash.text == "-" => {
            process.print(None);
            process.shell.get("OLDPWD")
        }
        [target] => Some(target.clone()),
        [_, _, ..] => None,
    };
    let mode = if options.has("P") { PathMode::Physical } else { PathMode::Logical };
    target.map_or(Some(false), |target| folders::go_to(process, &target, mode))
}

/// Simulates `pushd` and `popd`. A form such as `pushd +1` makes the current folder and the stack unknown.
fn use_folder_stack(process: &mut Process<'_>, name: &str, args: &[Arg]) -> Status {
    process.print(None);
    let here = process.shell.folder.clone();
    match (name, args) {
        ("pushd", [target]) if !matches!(target.bytes().first(), Some(b'+' | b'-')) => {
            let status = folders::go_to(process, target, PathMode::Logical);
            Rc::make_mut(&mut process.shell.folder_stack).extend((status != Some(false)).then_some(here));
            status
        }
        (_, []) => {
            let stack = Rc::make_mut(&mut process.shell.folder_stack);
            let Some(top) = stack.pop() else { return Some(false) };
            stack.extend((name == "pushd").then_some(here));
            process.shell.enter(top);
            Some(true)
        }
        _ => {
            process.shell.folder_stack = Rc::new(vec![None; process.shell.folder_stack.len() + 1]);
            process.shell.enter(None);
            None
        }
    }
}
