//! Simulates bash's redirects, such as `> file`, `< file` and heredocs.

use std::mem;
use std::path::PathBuf;

use super::expand::Expander;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::streams::{Input, Output};
use crate::preview::interpret::{Interpreter, record};
use crate::preview::tools::WriteMode;
use crate::preview::{Arg, Stdin};
use crate::shell::{Redirect, RedirectKind};

/// The standard streams that a command's redirects have replaced, kept so that they can be restored.
#[derive(Default)]
struct SavedStreams {
    input: Option<Input>,
    output: Option<Output>,
    /// The file that standard output is redirected to, and the content that precedes the new output, as with `>>`.
    file: Option<(PathBuf, Vec<u8>)>,
}

/// Runs `work` with the redirects applied, and then restores the streams. Known output is stored as the content of its
/// target file, since a later command may run that file as a script.
pub fn with_redirects(
    interpreter: &mut Interpreter,
    redirects: &[Redirect],
    work: impl FnOnce(&mut Interpreter),
) {
    let mut saved = SavedStreams::default();
    let mut opened = true;
    for redirect in redirects {
        opened &= apply(interpreter, redirect, &mut saved);
    }
    work(interpreter);
    record::flush_redirects(interpreter);
    if !opened {
        interpreter.shell.set_status(None);
    }
    if let Some(input) = saved.input {
        interpreter.input = input;
    }
    if let Some(output) = saved.output {
        let written = mem::replace(&mut interpreter.output, output).text;
        if let Some(((path, start), text)) = saved.file.zip(written)
            && interpreter.limits.count_bytes(start.len())
        {
            interpreter.disk.set_text(&path, &[start, text].concat());
        }
    }
}

/// Applies one redirect, and returns whether it is expected to succeed.
fn apply(interpreter: &mut Interpreter, redirect: &Redirect, saved: &mut SavedStreams) -> bool {
    if redirect.kind == RedirectKind::Text {
        let text = Expander::new(interpreter).text(&redirect.target);
        let source = match text.fed_by.last() {
            Some(&action) if !text.known && is_only_substitution(text.bytes()) => Stdin::Pipe(action),
            _ => Stdin::Text(text.bytes().to_vec()),
        };
        let input = Input { source, text: text.value().map(Into::into), read: 0, fed_by: text.fed_by };
        set_input(&mut interpreter.process(), redirect, input, saved);
        return true;
    }
    let targets = Expander::new(interpreter).words(std::slice::from_ref(&redirect.target));
    let Ok([target]) = <[Arg; 1]>::try_from(targets) else { return false };
    let is_descriptor =
        target.known && target.bytes().iter().all(|byte| byte.is_ascii_digit() || *byte == b'-');
    let writing = match redirect.kind {
        RedirectKind::Duplicate if is_descriptor || redirect.descriptor != 1 => {
            set_input(&mut interpreter.process(), redirect, Input::default(), saved);
            set_output(&mut interpreter.process(), redirect, None, saved);
            return true;
        }
        RedirectKind::Read | RedirectKind::Text => return read_from(interpreter, redirect, &target, saved),
        RedirectKind::Append => WriteMode::Append,
        RedirectKind::Write | RedirectKind::ReadWrite | RedirectKind::Duplicate => WriteMode::Overwrite,
    };
    let place = interpreter.locate(&target);
    let start = match &place {
        Some(place) if writing == WriteMode::Append && place.exists() => {
            interpreter.disk.text(place).map(|text| text.to_vec())
        }
        _ => Some(Vec::new()),
    };
    let mut action = record::start_action(interpreter, Vec::new());
    action.is_modelled = true;
    if redirect.descriptor == 1 {
        action.is_silenced = target.text == "/dev/null";
    }
    // A remote file is not on the simulated disk, so `redirects_to` is the only record that it is overwritten.
    let is_lost_remotely = interpreter.context.remote.is_some() && writing == WriteMode::Overwrite;
    let is_absolute = target.known && target.bytes().starts_with(b"/");
    let as_written = || (is_absolute || is_lost_remotely).then(|| PathBuf::from(&target.text));
    action.redirects_to.extend(place.as_ref().map(|place| place.path.clone()).or_else(as_written));
    let status = record::use_tool(interpreter, &mut action, "redirect", |tool| tool.write(&target, writing));
    if interpreter.is_ruled_out() && place.is_none() && interpreter.sees_disk() {
        action.unknown.push(format!("redirect to {}", target.lossy()));
    }
    interpreter.redirected = Some(action);
    let file = if interpreter.is_ruled_out() { None } else { place.map(|place| place.path).zip(start) };
    set_input(&mut interpreter.process(), redirect, Input::default(), saved);
    set_output(&mut interpreter.process(), redirect, file, saved);
    status == Some(true)
}

/// Applies a `< target` redirect, and returns whether the file exists.
fn read_from(
    interpreter: &mut Interpreter,
    redirect: &Redirect,
    target: &Arg,
    saved: &mut SavedStreams,
) -> bool {
    let input = interpreter.process().open(target);
    let exists = interpreter.locate(target).is_some_and(|place| place.exists());
    if let Stdin::File(_) = input.source {
        let mut action = record::start_action(interpreter, Vec::new());
        (action.stdin, action.is_modelled) = (input.source.clone(), true);
        interpreter.redirected = Some(action);
    }
    set_input(&mut interpreter.process(), redirect, input, saved);
    exists
}

/// Makes `input` the standard input if `redirect` applies to descriptor 0, and keeps the old input in `saved`.
fn set_input(process: &mut Process<'_>, redirect: &Redirect, input: Input, saved: &mut SavedStreams) {
    if redirect.descriptor == 0 {
        let outer = mem::replace(process.input, input);
        saved.input.get_or_insert(outer);
    }
}

/// Starts to collect the standard output for `file` if `redirect` applies to descriptor 1, and keeps the old output in
/// `saved`.
fn set_output(
    process: &mut Process<'_>,
    redirect: &Redirect,
    file: Option<(PathBuf, Vec<u8>)>,
    saved: &mut SavedStreams,
) {
    if redirect.descriptor == 1 {
        // Output that goes to a file is collected if it is known, but the disk is not walked to compute it, as for
        // `find . > list`.
        let outer = mem::replace(process.output, Output { text: Some(Vec::new()), wanted: false });
        saved.output.get_or_insert(outer);
        saved.file = file;
    }
}

/// Returns whether `text` looks like a single command substitution, as in `sh <<< "$(curl …)"`, which acts as a pipe.
fn is_only_substitution(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), [b'$', b'(', .., b')'] | [b'`', .., b'`'])
}
