//! Chooses how to simulate a program by its name. This folder handles the programs that start other commands.

mod code;
pub mod find;
mod git;
mod shells;
mod windows;
mod wrappers;
mod xargs;

use super::bash::condition;
use super::limits::WORD_COST;
use super::{Interpreter, external};
use crate::preview::{Arg, tools};
use crate::programs;

/// Simulates the program that `argv` names. The caller has already checked for shell functions and builtins.
pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let Some(program) = argv.first() else { return };
    let name = program.name().to_owned();
    interpreter.limits.count_bytes(argv.len() * WORD_COST);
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
