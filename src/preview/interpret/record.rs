//! Records the actions that a command would start, and applies their effects to the simulated disk.

use std::path::PathBuf;

use super::{Interpreter, Status};
use crate::preview::tools::{ToolRun, WriteMode};
use crate::preview::{Action, Arg, Stdin};

/// A new action in the current context, which takes over the effects of pending redirects.
pub fn start_action(interpreter: &mut Interpreter, argv: Vec<Arg>) -> Action {
    /// The longest input that is copied into an action. A loop that reads a longer heredoc would copy it into
    /// every one of its actions.
    const MAX_REPEATED: usize = 4096;
    let stdin = match &interpreter.input.source {
        Stdin::Text(text) if interpreter.input.read > 0 && text.len() > MAX_REPEATED => Stdin::Inherited,
        source => source.clone(),
    };
    if let Stdin::Text(text) = &stdin {
        interpreter.limits.count_bytes(text.len());
    }
    Action {
        argv,
        wrappers: interpreter.context.wrappers.clone(),
        remote: interpreter.context.remote.clone(),
        cwd: interpreter.shell.cwd().map(Into::into),
        stdin,
        is_modelled: false,
        is_ruled_out: interpreter.is_ruled_out(),
        has_no_input: interpreter.context.has_no_input,
        is_substituted: interpreter.context.is_substituted,
        runner: interpreter.context.runner,
        script: interpreter.context.script.clone(),
        ..interpreter.redirected.take().unwrap_or_default()
    }
}

/// Lets `work` change the simulated disk, and lists those changes in `action`. Returns the program's status.
pub fn use_tool(
    interpreter: &mut Interpreter,
    action: &mut Action,
    name: &str,
    work: impl FnOnce(&mut ToolRun<'_>),
) -> Status {
    let (live, unknowns) = (interpreter.sees_disk() && !interpreter.is_ruled_out(), action.unknown.len());
    let mut tool = ToolRun {
        name,
        live,
        cwd: interpreter.shell.cwd().map(Into::into),
        disk: &mut interpreter.disk,
        action,
        variable: &|name| interpreter.shell.get(name),
        input: interpreter.input.rest(),
        reads_input: false,
        looks: 0,
        wants_output: interpreter.output.wanted,
        output: Some(Vec::new()),
        status: Some(true),
    };
    work(&mut tool);
    let ToolRun { output, status, reads_input, .. } = tool;
    if interpreter.context.script.is_some() && !action.changes.is_empty() {
        interpreter.limits.count_script_writer();
    }
    if reads_input {
        interpreter.input.take();
    }
    if live && (!action.is_modelled || action.unknown.len() > unknowns) {
        interpreter.disk.mark_uncertain();
    }
    interpreter.print(output.as_deref());
    if live { status } else { None }
}

/// Records a program about which nothing is known.
pub fn finish_unknown(interpreter: &mut Interpreter, action: Action) {
    interpreter.actions.push(action);
    forget_outcome(interpreter);
}

/// Notes that an unknown program has run, so that the disk, the output and the status could be anything.
pub fn forget_outcome(interpreter: &mut Interpreter) {
    if interpreter.sees_disk() && !interpreter.is_ruled_out() {
        interpreter.disk.mark_uncertain();
    }
    interpreter.output.text = None;
    interpreter.shell.set_status(None);
}

/// Records something that changes no files.
pub fn harmless(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let action = start_action(interpreter, argv);
    interpreter.actions.push(Action { is_modelled: true, ..action });
}

/// Records pending redirects that belong to no program as an action of their own.
pub fn flush_redirects(interpreter: &mut Interpreter) {
    let matters = |path: &PathBuf| {
        !["/dev/null", "/dev/stdout", "/dev/stderr"].iter().any(|sink| path.as_os_str() == *sink)
    };
    if let Some(action) = interpreter.redirected.take()
        && (!action.unknown.is_empty()
            || action.redirects_to.iter().any(matters)
            || matches!(action.stdin, Stdin::File(_)))
    {
        interpreter.actions.push(action);
    }
}

/// Adds a write to `file` to the next action, as a redirect does. It serves options such as `time -o FILE`.
pub fn write_besides(interpreter: &mut Interpreter, name: &str, file: Option<&Arg>, writing: WriteMode) {
    let Some(file) = file else { return };
    let mut action = start_action(interpreter, Vec::new());
    action.is_modelled = true;
    use_tool(interpreter, &mut action, name, |tool| tool.write(file, writing));
    action.redirects_to.extend(interpreter.locate(file, true).map(|place| place.path));
    interpreter.redirected = Some(action);
}
