//! Restates a PowerShell or cmd command as the Unix command that has the same effect on files. For example,
//! `Remove-Item -Recurse a` becomes `rm -r -- a`.
//!
//! The predictions for Unix programs, and all of the policy's rules, then apply to PowerShell and cmd too.

use std::mem;
use std::path::Path;

use super::streams::Output;
use super::windows::{is_on_missing_drive, local_path};
use super::{Interpreter, external, record, windows_lookup};
use crate::preview::tools::WriteMode;
use crate::preview::{Action, Arg};
use crate::text::secrets;

/// Records the current command as `program` applied to `operands`. `program` includes its options, as in `rm -r --`.
pub fn as_program(interpreter: &mut Interpreter, program: &str, operands: impl IntoIterator<Item = Arg>) {
    let argv: Vec<Arg> = program.split(' ').map(Arg::new).chain(operands).collect();
    let first = interpreter.actions.len();
    let output = mem::replace(&mut interpreter.output, Output::discarded());
    external::start_tool(interpreter, program.split(' ').next().unwrap_or(program), argv);
    interpreter.output = output;
    attach_source_text(interpreter, first);
}

/// Records the current command as one that changes no files.
pub fn as_harmless(interpreter: &mut Interpreter) {
    as_program(interpreter, "true", []);
}

/// Attaches the current command's source text, with secrets masked, to the actions from index `first` on. Messages then
/// show what the user wrote instead of the Unix command. An action that may write to an unmounted Windows drive also
/// gets a note that its changes are unknown.
pub fn attach_source_text(interpreter: &mut Interpreter, first: usize) {
    let written = interpreter.context.written.as_ref().map(|text| secrets::mask(text.as_ref().as_ref()));
    for action in &mut interpreter.actions[first..] {
        action.written = written.as_ref().map(|text| text.to_string_lossy().into_owned());
        if reaches_missing_drive(action) && !action.is_ruled_out {
            action.unknown.push("files on a Windows drive that is not mounted here".into());
        }
    }
}

/// Redirects the output of the next action to the file at `target`.
pub fn redirect_to(interpreter: &mut Interpreter, target: &Arg, appends: bool) {
    if !["nul", "nul:", "con", ""].contains(&target.lossy().to_lowercase().as_str()) || !target.known {
        let writing = if appends { WriteMode::Append } else { WriteMode::Overwrite };
        record::write_as_redirect(interpreter, "redirect", Some(&local_path(target)), writing);
    }
}

/// Records a `mkdir -p` of `folder`, unless something already exists at that path.
pub fn make_missing_folder(interpreter: &mut Interpreter, folder: &Arg) {
    if windows_lookup::kind_at(&mut interpreter.process(), folder).is_none() {
        as_program(interpreter, "mkdir -p --", [folder.clone()]);
    }
}

/// Returns whether `action` may write to a Windows drive that is not mounted on this system.
fn reaches_missing_drive(action: &Action) -> bool {
    let operands = action.argv.iter().skip(1).filter(|arg| !arg.bytes().starts_with(b"-"));
    let mut paths = operands.map(|arg| action.cwd.as_deref().unwrap_or(Path::new("")).join(&arg.text));
    action.argv.first().is_some_and(|program| crate::preview::tools::may_write(program.name()))
        && paths.any(|path| is_on_missing_drive(&path))
}
