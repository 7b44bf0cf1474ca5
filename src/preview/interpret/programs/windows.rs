//! Simulates the Windows programs that start other commands or copy folders: cmd, PowerShell, wsl, robocopy and xcopy.

use crate::preview::disk::Kind;
use crate::preview::interpret::launch::{self, sh_command};
use crate::preview::interpret::powershell::startup;
use crate::preview::interpret::windows::{Wildcards, child_path, has_wildcards, local_path, switch_name};
use crate::preview::interpret::{Interpreter, cmd, external, restate, windows_lookup};
use crate::preview::{Arg, Options};
use crate::programs::windows::bare_name;
use crate::shell::command_line;

/// Simulates a program for which `programs::windows::is_shell_or_copier` is true.
pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let name = argv[0].name().to_lowercase();
    // When guard checks a shell that a running command is about to execute, the shell's script need not be simulated.
    // Each of its programs will be checked in the same way when it starts.
    let is_starting_now = !interpreter.sees_disk() && interpreter.context.remote.is_none();
    // Android has a `cmd` too, which takes the name of a service.
    let is_android_cmd = name == "cmd" && argv.get(1).is_some_and(|first| !first.bytes().starts_with(b"/"));
    if is_starting_now || is_android_cmd {
        return external::start_unknown(interpreter, argv);
    }
    let is_windows_program = name != "pwsh" && !name.ends_with(".ps1");
    let written = Arg::join(&argv, b" ").lossy().into();
    interpreter.in_context(
        |context| {
            (context.is_windows_program, context.written) =
                (context.is_windows_program || is_windows_program, Some(written))
        },
        |interpreter| match bare_name(&name) {
            "cmd" => {
                let quoted: Vec<Arg> =
                    argv[1..].iter().map(|arg| arg.with_text(command_line::quote(&arg.lossy()))).collect();
                cmd::start(interpreter, argv[0].clone(), &Arg::join(&quoted, b" "));
            }
            "robocopy" => robocopy(interpreter, &argv[1..]),
            "xcopy" => xcopy(interpreter, &argv[1..]),
            "wsl" => start_wsl(interpreter, argv),
            _ => startup::start(interpreter, argv),
        },
    );
}

fn start_wsl(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let options = Options::parse(&argv[1..], "+d|distribution= u|user= cd= shell-type= e|exec");
    if options.operands.is_empty() || !options.only("d u cd shell-type e") {
        return external::start_unknown(interpreter, argv);
    }
    let command =
        if options.has("e") { options.operands } else { sh_command(Arg::join(&options.operands, b" ")) };
    interpreter.in_context(
        |context| context.is_windows_program = false,
        |interpreter| {
            interpreter.subshell(|interpreter| launch::start_wrapped(interpreter, "wsl", command, None))
        },
    );
}

/// Simulates `robocopy SOURCE TARGET [FILES…] [SWITCHES…]` as the equivalent `rsync` command.
fn robocopy(interpreter: &mut Interpreter, args: &[Arg]) {
    let (mut switches, mut operands, mut excluded) = (Vec::<String>::new(), Vec::new(), Vec::new());
    for arg in args {
        match switch_name(arg).filter(|_| operands.len() >= 2) {
            Some(name) => switches.push(name),
            None if switches.last().is_some_and(|last| last == "xd" || last == "xf") => {
                excluded.extend([Arg::new("--exclude"), local_path(arg)]);
            }
            None => operands.push(local_path(arg)),
        }
    }
    let has = |names: &[&str]| switches.iter().any(|name| names.contains(&name.as_str()));
    let ([source, target, files @ ..], false) = (&operands[..], has(&["l"])) else {
        return restate::as_harmless(interpreter);
    };
    let mut program = "rsync -r -t".to_owned();
    for (names, option) in
        [(&["mir", "purge"][..], " --delete"), (&["mov", "move"], " --remove-source-files")]
    {
        program += if has(names) { option } else { "" };
    }
    if !has(&["s", "e", "mir"]) {
        program += " --exclude */";
    }
    let included =
        files.iter().filter(|name| name.text != "*.*").flat_map(|name| [Arg::new("--include"), name.clone()]);
    let ends = [Arg::new("--"), child_path(source, &Arg::new("")), child_path(target, &Arg::new(""))];
    restate::make_missing_folder(interpreter, target);
    restate::as_program(interpreter, &program, excluded.into_iter().chain(included).chain(ends));
    interpreter.shell.set_status(None);
}

/// Simulates `xcopy SOURCE [TARGET] [SWITCHES…]` as the equivalent `cp` command.
fn xcopy(interpreter: &mut Interpreter, args: &[Arg]) {
    let has = |name: &str| args.iter().any(|arg| switch_name(arg).is_some_and(|given| given == name));
    let mut operands = args.iter().filter(|arg| switch_name(arg).is_none()).map(local_path);
    let (Some(source), false) = (operands.next(), has("l")) else { return restate::as_harmless(interpreter) };
    let target = operands.next().unwrap_or_else(|| Arg::new("."));
    let is_folder = windows_lookup::kind_at(&mut interpreter.process(), &source) == Some(Kind::Folder);
    let source = if is_folder { child_path(&source, &Arg::new("*")) } else { source };
    if has_wildcards(&source) || target.bytes().ends_with(b"/") {
        restate::make_missing_folder(interpreter, &target);
    }
    let sources = windows_lookup::matching_paths(
        &mut interpreter.process(),
        &source,
        Wildcards { shows_hidden: true, ..Wildcards::default() },
    );
    restate::as_program(
        interpreter,
        if has("s") || has("e") { "cp -r --" } else { "cp --" },
        sources.into_iter().chain([target]),
    );
}
