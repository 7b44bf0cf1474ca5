//! Simulates cmd.exe's command lines and batch files.

mod builtins;
mod statements;
mod variables;

use std::rc::Rc;

use self::statements::Cmd;
use super::windows::local_path;
use super::{Interpreter, control, external, record, script_files, windows_lookup};
use crate::preview::Arg;
use crate::programs::windows;

/// The labels and loop variables that a cmd command can refer to.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    /// The lines of the current batch file, in which `goto` and `call` look for labels. It is empty for a command line.
    batch: &'a [&'a str],
    /// The letter and current value of each enclosing `for` loop's variable, outermost first.
    loops: Vec<(char, Arg)>,
}

/// Simulates `text` as if it were typed at cmd's prompt.
pub fn run_text(interpreter: &mut Interpreter, text: &str) {
    interpreter.context.is_windows_program = true;
    let lines: Vec<&str> = text.lines().collect();
    Cmd { interpreter, scope: &Scope::default() }.run_lines(&lines, 0);
}

/// Simulates `cmd /c …`. `line` is the whole command line after the program's name.
pub fn start(interpreter: &mut Interpreter, program: Arg, line: &Arg) {
    let text = line.lossy();
    let switches = text.to_ascii_lowercase();
    let start = ["/c", "/k", "/r"].iter().filter_map(|switch| switches.find(switch)).min();
    let command = start.map(|start| {
        let has_s_switch = switches[..start].contains("/s");
        without_outer_quotes(text[start + "/c".len()..].trim(), has_s_switch)
    });
    if command.is_none() || !line.known {
        external::start_unknown(interpreter, vec![program, line.clone()]);
    }
    let Some(command) =
        command.or_else(|| Some(String::from_utf8_lossy(&interpreter.input.take()?).into_owned()))
    else {
        return;
    };
    record::flush_redirects(interpreter);
    let command = variables::mark_unknown_parts(&command, line);
    interpreter.in_context(
        |context| context.wrappers.push("cmd".into()),
        |interpreter| {
            interpreter
                .subshell(|interpreter| interpreter.nested(|interpreter| run_text(interpreter, &command)))
        },
    );
}

/// Simulates the batch file that `argv` names. A file that cannot be read is recorded as an unknown program.
fn start_batch_file(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let Some(script) = script_files::read(&mut interpreter.process(), &argv[0]) else {
        return external::start_unknown(interpreter, argv);
    };
    let lines: Vec<&str> = script.text.lines().collect();
    let scope = Scope { batch: &lines, loops: Vec::new() };
    interpreter.subshell(|interpreter| {
        interpreter.shell.arguments = Rc::new(argv.clone());
        script_files::within_script(interpreter, argv, &script.path, |interpreter| {
            interpreter.context.is_windows_program = true;
            control::run_uncertain(interpreter, |interpreter| {
                control::until_return(interpreter, |interpreter| {
                    Cmd { interpreter, scope: &scope }.run_lines(&lines, 0)
                })
            });
        });
    });
}

/// Simulates a program or script that PowerShell or cmd starts. A name such as `Git.EXE` is first reduced to `git`,
/// which is the form that guard's tables use.
pub fn start_program(interpreter: &mut Interpreter, mut argv: Vec<Arg>) {
    let Some(program) = argv.first_mut() else { return };
    *program = local_path(program);
    let name = program.name().to_lowercase();
    match name.rsplit_once('.') {
        Some((_, "ps1")) => {}
        Some((_, "bat" | "cmd"))
            if windows_lookup::kind_at(&mut interpreter.process(), program).is_some() =>
        {
            return start_batch_file(interpreter, argv);
        }
        // `find.exe` searches text, unlike the Unix program of that name.
        _ if windows::bare_name(&name) == "find" && interpreter.context.is_on_windows() => {
            *program = Arg::new("findstr")
        }
        _ if windows::is_shell_or_copier(&name) || program.bytes().contains(&b'/') => {}
        _ if interpreter.context.is_on_windows() || name.contains('.') => {
            *program = program.with_text(windows::bare_name(&name))
        }
        _ => {}
    }
    interpreter.start_program(argv);
}

/// Removes the first and the last quote from the command after `/c`, as cmd does. The quotes stay if they enclose only
/// a program's path, unless cmd was given `/s`.
fn without_outer_quotes(command: &str, has_s_switch: bool) -> String {
    let Some((inside, after)) = command.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')) else {
        return command.to_owned();
    };
    let is_program = !inside.contains(['"', '&', '<', '>', '(', ')', '@', '^', '|'])
        && inside.get(1..3) == Some(":\\")
        && [".exe", ".bat", ".cmd"].iter().any(|ending| inside.to_lowercase().ends_with(ending));
    if is_program && !has_s_switch { command.to_owned() } else { format!("{inside}{after}") }
}
