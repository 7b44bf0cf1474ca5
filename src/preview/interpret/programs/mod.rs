//! Decides how a program is followed. Most of those in this folder start other commands.

mod code;
pub mod find;
mod git;
mod shells;
mod windows;
mod wrappers;
mod xargs;

use super::bash::condition;
use super::{Interpreter, external};
use crate::preview::{Arg, tools};
use crate::programs;

/// Follows the program that `argv` names, which is no function or builtin of the shell.
pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let Some(program) = argv.first() else { return };
    let name = program.name().to_owned();
    interpreter.limits.count_bytes(argv.len() * 16);
    interpreter.nested(|interpreter| match name.as_str() {
        "find" | "gfind" => find::start(interpreter, argv),
        "xargs" => xargs::xargs(interpreter, argv),
        "parallel" => xargs::parallel(interpreter, argv),
        "git" => git::start(interpreter, argv),
        "guard" => shells::start_guard(interpreter, argv),
        "test" | "[" if tools::is_system_program(&argv[0]) => condition::test(interpreter, argv),
        _ if programs::shells::is_like_bash(&name) => shells::start_shell(interpreter, argv),
        _ if programs::windows::is_shell_or_copier(&name.to_lowercase()) => windows::start(interpreter, argv),
        _ if programs::find(&name).wraps.is_some() => wrappers::start(interpreter, argv),
        _ => {
            let runner = interpreter.actions.len();
            if let Some(argv) = shells::start_script(interpreter, argv) {
                external::start_tool(interpreter, &name, argv);
                code::read_code(interpreter, runner);
            }
        }
    });
}
