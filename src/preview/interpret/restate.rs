//! Restates a command of PowerShell or cmd as the Unix program that does the same to files.
//!
//! The models of those programs, and every rule, thereby serve all three shells.

use std::mem;
use std::path::Path;

use super::streams::Output;
use super::windows::{is_on_missing_drive, local_path};
use super::{Interpreter, external, record, windows_lookup};
use crate::preview::tools::WriteMode;
use crate::preview::{Action, Arg};
use crate::text::secrets;

/// Starts `program` with its options, such as `rm -r --`, in the place of the command being followed.
pub fn as_program(interpreter: &mut Interpreter, program: &str, operands: impl IntoIterator<Item = Arg>) {
    let argv: Vec<Arg> = program.split(' ').map(Arg::new).chain(operands).collect();
    let first = interpreter.actions.len();
    let output = mem::replace(&mut interpreter.output, Output::unread());
    external::start_tool(interpreter, program.split(' ').next().unwrap_or(program), argv);
    interpreter.output = output;
    show_as_written(interpreter, first);
}

/// Records the command being followed as one that changes no files.
pub fn as_harmless(interpreter: &mut Interpreter) {
    as_program(interpreter, "true", []);
}

/// Makes the actions from `first` on appear in messages as the command that they restate.
pub fn show_as_written(interpreter: &mut Interpreter, first: usize) {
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
        record::write_besides(interpreter, "redirect", Some(&local_path(target)), writing);
    }
}

pub fn make_missing_folder(interpreter: &mut Interpreter, folder: &Arg) {
    if windows_lookup::kind_at(&mut interpreter.process(), folder).is_none() {
        as_program(interpreter, "mkdir -p --", [folder.clone()]);
    }
}

fn reaches_missing_drive(action: &Action) -> bool {
    let operands = action.argv.iter().skip(1).filter(|arg| !arg.bytes().starts_with(b"-"));
    let mut paths = operands.map(|arg| action.cwd.as_deref().unwrap_or(Path::new("")).join(&arg.text));
    action.argv.first().is_some_and(|program| crate::preview::tools::may_write(program.name()))
        && paths.any(|path| is_on_missing_drive(&path))
}
