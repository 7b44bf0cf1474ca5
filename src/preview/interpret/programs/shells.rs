//! Simulates a shell that a command starts, as in `bash -c …`, and a script that it starts by path, as in `./build.sh`.

use std::rc::Rc;

use super::code;
use crate::preview::interpret::bash::{options, scripts};
use crate::preview::interpret::powershell::startup;
use crate::preview::interpret::{Interpreter, launch, record, script_files};
use crate::preview::{Arg, Stdin};
use crate::programs::{self, shells};

/// Simulates bash or a similar shell, whose script comes from `-c`, from a file or from standard input.
pub fn start_shell(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    interpreter.subshell(|interpreter| {
        interpreter.shell.start(vec![argv[0].clone()]);
        let operands = options::set_switches(&mut interpreter.shell, &argv[1..]);
        let flags: Vec<&[u8]> = argv[1..argv.len() - operands.len()].iter().map(Arg::bytes).collect();
        let letters: Vec<&u8> = flags.iter().copied().filter(|flag| is_short(flag)).flatten().collect();
        let mut file = None;
        let (script, arguments) = match operands {
            _ if only_checks_syntax(&flags)
                || argv.iter().any(|arg| arg.text == "--version") && operands.is_empty() =>
            {
                interpreter.print(None);
                interpreter.shell.set_status(None);
                return record::harmless(interpreter, argv);
            }
            // guard is checking a shell that a running command is about to execute. The shell's script need not be
            // simulated, because each of its programs will be checked in the same way when it starts.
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

/// Returns whether `flag` is a group of one-letter options. A shell takes those after `+` too, as in `+x` or `+c`.
fn is_short(flag: &[u8]) -> bool {
    matches!(flag, [b'-' | b'+', ..]) && !flag.starts_with(b"--")
}

/// Returns whether a shell with these `flags` reads its script without running it, as `bash -n` does.
///
/// Returns false if any flag could cancel the `-n`: `+n`, `+o noexec`, zsh's `-o exec` and `--exec`, or `-i`, since an
/// interactive shell ignores `-n`.
fn only_checks_syntax(flags: &[&[u8]]) -> bool {
    let may_cancel = |flag: &&[u8]| match flag {
        [b'+', ..] => true,
        [b'-', b'-', ..] => !matches!(*flag, b"--" | b"--norc" | b"--noprofile" | b"--posix" | b"--verbose"),
        [b'-', letters @ ..] => letters.contains(&b'i') || letters.contains(&b'o'),
        _ => false,
    };
    flags.iter().any(|flag| is_short(flag) && flag.contains(&b'n')) && !flags.iter().any(may_cancel)
}

/// Simulates a nested call of guard. The call is recorded as an action, and the command of `guard exec` or `guard -c`
/// is simulated too.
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

/// Returns the file that standard input comes from, as in `sh < FILE` and `cat FILE | sh`.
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

/// Simulates a script that is started by its path, such as `./build.sh`. If `argv` does not name a readable script,
/// returns `argv` for the caller to handle.
pub fn start_script(interpreter: &mut Interpreter, argv: Vec<Arg>) -> Option<Vec<Arg>> {
    let is_path = argv[0].bytes().contains(&b'/');
    let is_run_by_uv = argv[0].name().ends_with(".py")
        && interpreter.context.wrappers.last().is_some_and(|name| name == "uv");
    if !is_path && !is_run_by_uv {
        return Some(argv);
    }
    let Some(script) = script_files::read(&mut interpreter.process(), &argv[0]) else { return Some(argv) };
    // If a file has no `#!` line, the calling shell runs it as a shell script.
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
