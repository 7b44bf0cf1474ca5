//! Simulates text that becomes commands in the current shell: `eval`, `source`, traps, and the script of `sh -c`.

use std::mem;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::{run, run_text};
use crate::preview::Arg;
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::script_files::{self, ScriptFile};
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::{Interpreter, control, record};
use crate::shell::{self, Command};

/// Simulates `script`, which is the text that the command `argv` runs, as with `eval` or `sh -c`. If the script is
/// missing or partly unknown, `argv` is also recorded as an action with unknown effects.
pub fn run_script(interpreter: &mut Interpreter, argv: Vec<Arg>, script: Option<Arg>) {
    let name = argv[0].name().to_owned();
    let is_known = script.as_ref().is_some_and(|script| script.known);
    if !is_known {
        let action = record::start_action(interpreter, argv.clone());
        record::finish_unknown(interpreter, action);
    }
    record::flush_redirects(interpreter);
    let first = interpreter.actions.len();
    // Unknown parts keep their source text, so a partly known script such as `rm $dir/a` can still be parsed and
    // simulated. That is pointless if the script starts with an expansion, which could be any command.
    let is_parsable = |script: &Arg| {
        !matches!(script.bytes().trim_ascii_start().first(), Some(b'$' | b'`'))
            && shell::parse(script.bytes()).is_ok()
    };
    if let Some(script) = script.filter(|script| script.known || is_parsable(script)) {
        // If the script itself was read from standard input, its commands must not see that text as their input.
        let input =
            interpreter.input.rest().is_some_and(<[u8]>::is_empty).then(|| mem::take(&mut interpreter.input));
        interpreter.shell.has_unlisted_variables |= !is_known;
        interpreter.in_context(
            |context| context.wrappers.push(name),
            |interpreter| {
                interpreter.nested(|interpreter| run_text(interpreter, script.bytes()));
            },
        );
        if let Some(input) = input {
            interpreter.input = input;
        }
    }
    if !is_known {
        interpreter.shell.forget_variables();
        interpreter.shell.set_status(None);
    } else if interpreter.actions.len() == first {
        record::harmless(interpreter, argv);
    }
}

/// Simulates the script file that `argv` runs. The caller has already started a new shell for the script.
pub fn run_file(interpreter: &mut Interpreter, argv: Vec<Arg>, script: &ScriptFile) {
    let Ok(command) = shell::parse(script.text.as_bytes()) else {
        let action = record::start_action(interpreter, argv);
        return record::finish_unknown(interpreter, action);
    };
    script_files::within_script(interpreter, argv, &script.path, |interpreter| {
        let name = interpreter.shell.arguments.first().cloned().unwrap_or_else(|| Arg::unknown("$0"));
        interpreter.shell.set("BASH_SOURCE", name);
        control::run_uncertain(interpreter, |interpreter| {
            run(interpreter, &command);
            interpreter.run_exit_traps();
        });
    });
}

pub fn eval(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let args = argv[1..].iter().skip_while(|arg| arg.text == "--");
    let script = Arg::join(args, b" ");
    run_script(interpreter, argv, Some(script));
}

pub fn source(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let script =
        if let [_, file] = &argv[..] { interpreter.process().open(file).take().map(Arg::new) } else { None };
    match argv
        .get(1)
        .filter(|_| script.is_none())
        .and_then(|file| read_sourced(&mut interpreter.process(), file))
    {
        Some((path, command)) => source_script(interpreter, argv, &path, &command),
        None => control::until_return(interpreter, |interpreter| run_script(interpreter, argv, script)),
    }
}

/// Reads and parses the script that `source FILE` would run. Set-up files that are hidden in the home folder, such as
/// `~/.nvm/nvm.sh`, are not read.
fn read_sourced(process: &mut Process<'_>, file: &Arg) -> Option<(Arc<Path>, Command)> {
    process.locate(file).filter(|place| !script_files::is_hidden_in_home(process, &place.path))?;
    let script = script_files::read(process, file)?;
    Some((script.path, shell::parse(script.text.as_bytes()).ok()?))
}

/// Simulates `source FILE ARGUMENTS…` in the current shell. `command` is the parsed content of the file.
fn source_script(interpreter: &mut Interpreter, argv: Vec<Arg>, path: &Arc<Path>, command: &Command) {
    let before = interpreter.shell.clone();
    interpreter.shell.set("BASH_SOURCE", argv[1].clone());
    let has_arguments = argv.len() > 2;
    if has_arguments {
        interpreter.shell.arguments =
            Rc::new(before.arguments.iter().take(1).chain(&argv[2..]).cloned().collect());
    }
    let is_complete = script_files::within_script(interpreter, argv, path, |interpreter| {
        control::run_uncertain(interpreter, |interpreter| {
            control::until_return(interpreter, |interpreter| run(interpreter, command))
        })
    });
    interpreter.shell.put("BASH_SOURCE", before.variable("BASH_SOURCE"));
    if has_arguments {
        interpreter.shell.arguments = before.arguments.clone();
    }
    script_files::restore_shell(&mut interpreter.shell, &before, is_complete);
}

/// Simulates `trap`. An `EXIT` trap is saved until the shell ends. Any other trap is simulated at once, as code that
/// may or may not run.
pub fn trap(interpreter: &mut Interpreter, args: &[Arg]) {
    let args = if args.first().is_some_and(|first| first.text == "--") { &args[1..] } else { args };
    let [script, signals @ ..] = args else { return interpreter.print(None) };
    if script.bytes().starts_with(b"-") || signals.is_empty() {
        return;
    }
    if signals.iter().any(|signal| signal.text == "0" || signal.text.eq_ignore_ascii_case("exit")) {
        // Earlier traps are kept although bash replaces them, since the shell might exit before the replacement.
        Rc::make_mut(&mut interpreter.shell.exit_traps).push(script.clone());
    } else {
        let shell = interpreter.shell.clone();
        control::run_uncertain(interpreter, |interpreter| {
            run_script(interpreter, vec![Arg::new("trap"), script.clone()], Some(script.clone()))
        });
        interpreter.shell = shell;
    }
}

/// Simulates the exit traps that `dropped` has and the current shell lacks. `dropped` is the state of a branch that is
/// being discarded, so those traps would otherwise never be judged.
pub fn run_exit_traps_of(interpreter: &mut Interpreter, mut dropped: Shell) {
    Rc::make_mut(&mut dropped.exit_traps).retain(|trap| !interpreter.shell.exit_traps.contains(trap));
    if dropped.exit_traps.is_empty() {
        return;
    }
    // If the discarded branch has not exited yet, its variables could still change before its traps run.
    if dropped.flow != Flow::Exit {
        dropped.forget_variables();
    }
    let kept = mem::replace(&mut interpreter.shell, dropped);
    control::run_uncertain(interpreter, run_exit_traps);
    interpreter.shell = kept;
}

pub fn run_exit_traps(interpreter: &mut Interpreter) {
    for script in mem::take(&mut interpreter.shell.exit_traps).iter() {
        interpreter.shell.flow = Flow::Next;
        run_script(interpreter, vec![Arg::new("trap"), script.clone()], Some(script.clone()));
        interpreter.shell.status = None;
    }
}
