//! Follows a shell that a command starts, and a script that it starts by its path.

use std::rc::Rc;

use super::code;
use crate::preview::interpret::bash::{options, scripts};
use crate::preview::interpret::powershell::startup;
use crate::preview::interpret::{Interpreter, launch, record, script_files};
use crate::preview::{Arg, Stdin};
use crate::programs::{self, shells};

pub fn start_shell(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    interpreter.subshell(|interpreter| {
        interpreter.shell.start(vec![argv[0].clone()]);
        let operands = options::set_switches(&mut interpreter.shell, &argv[1..]);
        let flags = argv[1..argv.len() - operands.len()].iter().map(Arg::bytes);
        let letters: Vec<_> =
            flags.filter(|flag| flag.starts_with(b"-") && !flag.starts_with(b"--")).flatten().collect();
        let mut file = None;
        let (script, arguments) = match operands {
            _ if letters.contains(&&b'n')
                || argv.iter().any(|arg| arg.text == "--version") && operands.is_empty() =>
            {
                interpreter.print(None);
                interpreter.shell.set_status(None);
                return record::harmless(interpreter, argv);
            }
            // When a shell is really starting, its script is not followed. The supervisor sees each of its
            // programs as that starts.
            _ if interpreter.context.diskless && interpreter.context.remote.is_none() => (None, Vec::new()),
            [script] if letters.contains(&&b'c') => (Some(script.clone()), vec![argv[0].clone()]),
            [script, arguments @ ..] if letters.contains(&&b'c') => {
                (Some(script.clone()), arguments.to_vec())
            }
            [script, ..] if !letters.contains(&&b's') => {
                file = Some(script.clone());
                (interpreter.process().open(script).take().map(Arg::new), operands.to_vec())
            }
            _ => {
                file = input_file(interpreter);
                (
                    launch::take_script(&mut interpreter.input),
                    argv.iter().take(1).chain(operands).cloned().collect(),
                )
            }
        };
        interpreter.shell.arguments = Rc::new(arguments);
        match file
            .filter(|_| script.is_none())
            .and_then(|file| script_files::read(&mut interpreter.process(), &file))
        {
            Some(script) => scripts::run_file(interpreter, argv, &script),
            None => scripts::run_script(interpreter, argv, script),
        }
    });
}

/// Follows a guard that the command starts. That guard is an action of its own, and so is what it runs.
pub fn start_guard(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let options = programs::find("guard").read(&argv[1..]);
    let script = match (options.value("c"), &options.operands[..]) {
        (Some(script), _) => Some(script.clone()),
        (None, [exec, words @ ..]) if exec.text == "exec" && !options.has("dry-run") => {
            Some(Arg::join(words, b" "))
        }
        _ => None,
    };
    let action = record::start_action(interpreter, argv);
    record::finish_unknown(interpreter, action);
    if let Some(script) = script {
        start_shell(interpreter, vec![Arg::new("bash"), Arg::new("-c"), script]);
    }
}

/// The file that is the input, as in `sh < FILE` and `cat FILE | sh`.
fn input_file(interpreter: &Interpreter) -> Option<Arg> {
    match &interpreter.input.source {
        Stdin::File(path) => Some(Arg::new(path.as_os_str().as_encoded_bytes())),
        Stdin::Pipe(source) => match &interpreter.actions.get(*source)?.argv[..] {
            [cat, file] if cat.name() == "cat" => Some(file.clone()),
            _ => None,
        },
        Stdin::Inherited | Stdin::Text(_) => None,
    }
}

/// Follows a program that is named by its path, if that is a script. Otherwise it returns `argv` for the
/// caller to handle.
pub fn start_script(interpreter: &mut Interpreter, argv: Vec<Arg>) -> Option<Vec<Arg>> {
    let is_path = argv[0].bytes().contains(&b'/');
    let is_run_by_uv = argv[0].name().ends_with(".py")
        && interpreter.context.wrappers.last().is_some_and(|name| name == "uv");
    let Some(script) =
        (is_path || is_run_by_uv).then(|| script_files::read(&mut interpreter.process(), &argv[0])).flatten()
    else {
        return Some(argv);
    };
    // A shell runs a file that has no `#!` line itself.
    let shebang =
        script.interpreter().unwrap_or_else(|| vec![Arg::new(if is_run_by_uv { "python" } else { "bash" })]);
    if shebang[0].text == "pwsh" {
        startup::start(interpreter, [vec![Arg::new("pwsh"), Arg::new("-File")], argv].concat());
    } else if shells::is_like_bash(shebang[0].name()) {
        interpreter.subshell(|interpreter| {
            interpreter.shell.start(shebang[..1].to_vec());
            options::set_switches(&mut interpreter.shell, &shebang[1..]);
            interpreter.shell.arguments = Rc::new(argv.clone());
            scripts::run_file(interpreter, argv, &script);
        });
    } else {
        let runner = interpreter.actions.len();
        let action = record::start_action(interpreter, argv);
        record::finish_unknown(interpreter, action);
        code::read_code_file(interpreter, runner, script);
    }
    None
}
