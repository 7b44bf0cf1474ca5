//! Records the actions that a command would start, and applies their effects to the simulated disk.

use std::path::PathBuf;

use super::{Interpreter, Status};
use crate::preview::tools::{ToolRun, WriteMode};
use crate::preview::{Action, Arg, Stdin};

/// Builds an action for `argv` in the current context, and moves into it the effects of the command's redirects, which
/// were simulated earlier. The caller adds the action to the list.
pub fn start_action(interpreter: &mut Interpreter, argv: Vec<Arg>) -> Action {
    /// The longest heredoc that is still copied into actions once part of it has been read. Without this limit, a
    /// `while read` loop would copy a long heredoc into every action of every iteration.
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

/// Runs `work`, which applies the effects of the program `name` to the simulated disk, and lists those changes in
/// `action`. Returns the program's predicted exit status.
pub fn use_tool(
    interpreter: &mut Interpreter,
    action: &mut Action,
    name: &str,
    work: impl FnOnce(&mut ToolRun<'_>),
) -> Status {
    let (touches_disk, unknowns) =
        (interpreter.sees_disk() && !interpreter.is_ruled_out(), action.unknown.len());
    let mut tool = ToolRun {
        name,
        touches_disk,
        cwd: interpreter.shell.cwd().map(Into::into),
        disk: &mut interpreter.disk,
        action,
        variable: &|name| interpreter.shell.get(name),
        input: interpreter.input.rest(),
        reads_input: false,
        lookup_count: 0,
        wants_output: interpreter.output.wanted,
        output: Some(Vec::new()),
        status: Some(true),
    };
    work(&mut tool);
    let ToolRun { output, status, reads_input, .. } = tool;
    if interpreter.context.script.is_some() && !action.changes.is_empty() {
        interpreter.limits.count_writing_command();
    }
    if reads_input {
        interpreter.input.take();
    }
    if touches_disk && (!action.is_modelled || action.unknown.len() > unknowns) {
        interpreter.disk.mark_uncertain();
    }
    interpreter.print(output.as_deref());
    if touches_disk { status } else { None }
}

/// Adds `action` to the list as a program whose effects, output and exit status are unknown.
pub fn finish_unknown(interpreter: &mut Interpreter, action: Action) {
    interpreter.actions.push(action);
    forget_outcome(interpreter);
}

/// Marks the disk as uncertain, and the output and exit status as unknown, after a program with unknown effects.
pub fn forget_outcome(interpreter: &mut Interpreter) {
    if interpreter.sees_disk() && !interpreter.is_ruled_out() {
        interpreter.disk.mark_uncertain();
    }
    interpreter.output.text = None;
    interpreter.shell.set_status(None);
}

/// Records `argv` as a command that changes no files.
pub fn harmless(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let action = start_action(interpreter, argv);
    interpreter.actions.push(Action { is_modelled: true, ..action });
}

/// Records the current command's redirects as an action of their own, when there is no single program to attach them
/// to, as in `{ a; b; } > log`. Redirects that touch no file, such as `> /dev/null`, are dropped.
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

/// Simulates a write to `file`, and attaches it to the next action as if it were a redirect. Options such as
/// `time -o FILE`, and the redirects of PowerShell and cmd, are simulated with this.
pub fn write_as_redirect(interpreter: &mut Interpreter, name: &str, file: Option<&Arg>, writing: WriteMode) {
    let Some(file) = file else { return };
    let mut action = start_action(interpreter, Vec::new());
    action.is_modelled = true;
    use_tool(interpreter, &mut action, name, |tool| tool.write(file, writing));
    action.redirects_to.extend(interpreter.locate(file).map(|place| place.path));
    interpreter.redirected = Some(action);
}
