//! Tells whether a program's input or arguments can affect the prediction. If they cannot, the disk need not be
//! walked to work them out.

use crate::preview::{Arg, tools};
use crate::programs::{self, shells, windows};

/// Whether the program of this name starts other commands.
pub fn runs_commands(name: &str) -> bool {
    programs::find(name).wraps.is_some()
        || shells::is_like_bash(name)
        || windows::is_shell_or_copier(name)
        || ["xargs", "parallel", "find"].contains(&name)
}

/// Whether the arguments given to a program would show in the predicted changes.
pub fn may_change_files(argv: &[Arg]) -> bool {
    argv.first().is_some_and(|program| runs_commands(program.name()) || tools::changes_operands(argv))
}

pub fn xargs_may_change_files(argv: &[Arg]) -> bool {
    let command = programs::find("xargs").read(&argv[1..]).operands;
    command.first().is_some_and(|program| !program.known) || may_change_files(&command)
}
