//! Decides whether a program's input or arguments can affect the predicted changes. If they cannot, the interpreter
//! skips the costly walks of the disk that would compute them, as for `find . | wc -l`.

use crate::preview::{Arg, tools};
use crate::programs::{self, shells, windows};

/// Returns whether the program `name` starts other commands, as `sudo`, `sh` and `xargs` do.
pub fn runs_commands(name: &str) -> bool {
    programs::find(name).wraps.is_some()
        || shells::is_like_bash(name)
        || windows::is_shell_or_copier(name)
        || ["xargs", "parallel", "find"].contains(&name)
}

/// Returns whether the operands of the command `argv` can decide which files change.
pub fn may_change_files(argv: &[Arg]) -> bool {
    argv.first().is_some_and(|program| runs_commands(program.name()) || tools::changes_operands(argv))
}

/// Returns whether the input of the `xargs` command `argv` can decide which files change.
pub fn xargs_may_change_files(argv: &[Arg]) -> bool {
    let command = programs::find("xargs").read(&argv[1..]).operands;
    command.first().is_some_and(|program| !program.known) || may_change_files(&command)
}
