//! Simulates `set`, `shopt` and zsh's `setopt`, which change the shell's options.

use std::rc::Rc;

use crate::preview::interpret::Status;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::{Arg, Options};

pub fn set(process: &mut Process<'_>, args: &[Arg]) {
    if args.is_empty() {
        return process.print(None);
    }
    let rest = set_switches(process.shell, args);
    let has_dashes = args[..args.len() - rest.len()].last().is_some_and(|last| last.text == "--");
    if has_dashes || !rest.is_empty() {
        process.shell.arguments =
            Rc::new(process.shell.arguments.iter().take(1).chain(rest).cloned().collect());
    }
}

/// Applies the options at the start of `args`, such as `-euo pipefail`, and returns the remaining arguments.
pub fn set_switches<'a>(shell: &mut Shell, mut args: &'a [Arg]) -> &'a [Arg] {
    while let [first, rest @ ..] = args
        && let [sign @ (b'-' | b'+'), letters @ ..] = first.bytes()
    {
        args = rest;
        match letters {
            b"" | b"-" => break,
            b"-rcfile" | b"-init-file" => args = args.get(1..).unwrap_or_default(),
            [b'-', ..] => {}
            _ => {
                for &letter in letters {
                    match (letter, args) {
                        (b'o' | b'O', [name, rest @ ..]) => {
                            switch(shell, name.bytes(), *sign == b'-');
                            args = rest;
                        }
                        _ => switch(shell, &[letter], *sign == b'-'),
                    }
                }
            }
        }
    }
    args
}

/// Turns a shell option on or off by its name or letter. Options that do not affect a prediction are ignored.
fn switch(shell: &mut Shell, name: &[u8], on: bool) {
    let options = &mut shell.options;
    *match name {
        b"e" | b"errexit" => &mut options.errexit,
        b"u" | b"nounset" => &mut options.nounset,
        b"f" | b"noglob" => &mut options.noglob,
        b"a" | b"allexport" => &mut options.allexport,
        b"pipefail" => &mut options.pipefail,
        b"dotglob" => &mut options.dotglob,
        b"nullglob" => &mut options.nullglob,
        b"globstar" => &mut options.globstar,
        b"nocaseglob" => &mut options.nocaseglob,
        b"nocasematch" => &mut options.nocasematch,
        b"execfail" => &mut options.execfail,
        b"lastpipe" => &mut options.lastpipe,
        _ => return,
    } = on;
}

/// Sets a zsh option. zsh ignores case and underscores in an option's name.
pub fn zsh_switch(shell: &mut Shell, written: &str, on: bool) {
    match written.to_lowercase().replace('_', "").as_str() {
        "nomatch" => shell.options.nomatch = on,
        "nonomatch" => shell.options.nomatch = !on,
        "globdots" => switch(shell, b"dotglob", on),
        "caseglob" => switch(shell, b"nocaseglob", !on),
        name => switch(shell, name.as_bytes(), on),
    }
}

pub fn shopt(process: &mut Process<'_>, args: &[Arg]) -> Status {
    let options = Options::parse(args, "+");
    if !options.has("s u") {
        process.print(None);
        return None;
    }
    options.operands.iter().for_each(|name| switch(process.shell, name.bytes(), options.has("s")));
    Some(true)
}
