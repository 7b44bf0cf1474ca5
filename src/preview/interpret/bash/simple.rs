//! Simulates bash's simple commands: expands their words, applies their assignments and redirects, and runs the
//! function, builtin or program that they name.

use super::expand::Expander;
use super::{calls, redirect, variables};
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::{Interpreter, control, relevance};
use crate::preview::{Arg, tools};
use crate::shell::{Assignment, Command, Part, Redirect, RedirectKind, Word, literal};

/// Returns a command's name if its first word is literal text, with no expansion in it.
fn written_name(words: &[Word]) -> Option<Arg> {
    literal(words.first()?).map(Arg::new)
}

pub fn run(
    interpreter: &mut Interpreter,
    assignments: &[Assignment],
    words: &[Word],
    redirects: &[Redirect],
) {
    let name = written_name(words);
    let is_plain = |name: &Arg| name.text != "printf" && only_reads(&interpreter.shell, name);
    let wanted = interpreter.output.wanted || !name.as_ref().is_some_and(is_plain);
    let mut expander = Expander::new(interpreter);
    let argv = match name.as_ref().map(Arg::name) {
        Some("export" | "declare" | "typeset" | "local" | "readonly") => declaration(&mut expander, words),
        _ => expander.command_words(words, wanted),
    };
    let Expander { has_failed_glob, has_substituted, .. } = expander;
    if interpreter.limits.is_halted() || interpreter.shell.flow != Flow::Next {
        return;
    }
    if has_failed_glob {
        // zsh skips a command whose glob matches nothing. But the user's `.zshrc` may have switched `nomatch` off, so
        // the command is simulated as one that may run.
        control::run_optional(interpreter, |interpreter| {
            run_expanded(interpreter, assignments, argv, redirects, has_substituted)
        });
        return interpreter.shell.set_status(None);
    }
    run_expanded(interpreter, assignments, argv, redirects, has_substituted);
}

/// Simulates a simple command whose words have been expanded into `argv`. `has_substituted` says whether that expansion
/// ran a `$(…)`.
fn run_expanded(
    interpreter: &mut Interpreter,
    assignments: &[Assignment],
    argv: Vec<Arg>,
    redirects: &[Redirect],
    has_substituted: bool,
) {
    if argv.is_empty() {
        let mut expander = Expander::new(interpreter);
        assignments.iter().for_each(|assignment| variables::assign(&mut expander, assignment));
        let has_substituted = has_substituted || expander.has_substituted;
        let status = if has_substituted { interpreter.shell.status } else { Some(true) };
        interpreter.shell.set_status(status);
        return redirect::with_redirects(interpreter, redirects, |interpreter| {
            // `$(<file)` prints the file.
            if redirects.iter().any(|redirect| redirect.kind == RedirectKind::Read) {
                let text = interpreter.input.take();
                interpreter.print(text.as_deref());
            }
        });
    }
    // A bare `exec > log` redirects the shell's own streams from here on, which makes them unknown.
    let keeps_redirects = matches!(&argv[..], [exec] if exec.text == "exec");
    redirect::with_redirects(interpreter, redirects, |interpreter| {
        let shadowed: Vec<_> =
            assignments.iter().map(|set| (&set.name, interpreter.shell.variable(&set.name))).collect();
        for assignment in assignments {
            variables::assign(&mut Expander::new(interpreter), assignment);
            interpreter.shell.export(&assignment.name);
        }
        calls::call(interpreter, argv);
        shadowed.into_iter().for_each(|(name, variable)| interpreter.shell.put(name, variable));
    });
    if keeps_redirects {
        (interpreter.input.text, interpreter.output.text) = (None, None);
    }
}

/// Expands the words of a builtin such as `export`. In `export a=$b` the value is not split, just as in a
/// plain assignment.
fn declaration(expander: &mut Expander<'_>, words: &[Word]) -> Vec<Arg> {
    let mut argv = Vec::new();
    for word in words {
        match Assignment::from_word(word) {
            Some(Assignment { name, value, append, .. }) => {
                let mut arg = Arg::new(name + if append { "+=" } else { "=" });
                if let [Part::Array(items)] = &value[..] {
                    let items = expander.words(items);
                    arg.push(&Arg::new(format!("({})", expander.interpreter.arrays.len())));
                    expander.interpreter.arrays.push(items);
                } else {
                    arg.push(&expander.assigned_value(&value));
                }
                argv.push(arg);
            }
            None => argv.extend(expander.words(std::slice::from_ref(word))),
        }
    }
    argv
}

/// Returns whether `program` is known to change no files, and no shell function may have replaced it.
fn only_reads(shell: &Shell, program: &Arg) -> bool {
    !shell.functions.may_define(program) && tools::only_reads(program.name())
}

/// Returns whether the input of a pipeline's stage can affect which files change, as it can for `xargs rm`.
pub fn may_act_on_input(shell: &Shell, stage: &Command) -> bool {
    let Command::Simple { words, .. } = stage else { return true };
    let Some(name) = written_name(words) else { return true };
    if name.name() == "xargs" {
        let args = words.iter().map(|word| literal(word).map_or(Arg::unknown("$"), Arg::new));
        return relevance::xargs_may_change_files(&args.collect::<Vec<_>>());
    }
    shell.functions.may_define(&name) || relevance::runs_commands(name.name())
}
