//! Finds the paths and commands that appear as literals in Python, Node or similar code, in a one-liner or a local
//! file.

use std::path::Path;
use std::sync::Arc;

use crate::preview::disk::{Kind, Symlink};
use crate::preview::interpret::script_files::{self, ScriptFile};
use crate::preview::interpret::{Interpreter, record};
use crate::preview::snippet::{self, CodeEffect};
use crate::preview::tools::{ToolRun, WriteMode};
use crate::preview::{Action, Arg, Options};
use crate::programs::code::{CodeSource, code_source};
use crate::programs::{self, program_name};

/// Scans the code that the action at index `runner` would run, if its program is an interpreter such as `python`.
pub fn read_code(interpreter: &mut Interpreter, runner: usize) {
    let Some((program, args)) = interpreter.actions.get(runner).and_then(|action| action.argv.split_first())
    else {
        return;
    };
    let name = program_name(program.name());
    if programs::find(name).interprets.is_none() && name != "deno" || !interpreter.sees_disk() {
        return;
    }
    let code = match local_module(name, args).map(CodeSource::File).or_else(|| code_source(name, args)) {
        Some(CodeSource::File(file)) => {
            if let Some(script) = script_files::read(&mut interpreter.process(), &file) {
                read_code_file(interpreter, runner, script);
            }
            return;
        }
        Some(CodeSource::Inline(code)) => Arg::join(&code, b"\n").lossy().into_owned(),
        Some(CodeSource::Stdin) => {
            String::from_utf8_lossy(interpreter.input.rest().unwrap_or_default()).into_owned()
        }
        None => return,
    };
    let mut action = code_action(interpreter, runner, Path::new("").into());
    list_changes_outside(interpreter, &mut action, &code);
    if !action.changes.is_empty() {
        interpreter.actions.push(action);
    }
}

/// Adds an action that holds the text of `script`, so that the policy's rules for inline code, as in `python -c '…'`,
/// check the file too.
pub fn read_code_file(interpreter: &mut Interpreter, runner: usize, script: ScriptFile) {
    let mut action = code_action(interpreter, runner, script.path);
    list_changes_outside(interpreter, &mut action, &script.text);
    interpreter.actions.push(Action { code: Some(script.text.into()), ..action });
}

/// Builds an action with no program, to hold the effects of the code that the action at index `runner` runs.
fn code_action(interpreter: &mut Interpreter, runner: usize, script: Arc<Path>) -> Action {
    Action { runner: Some(runner), script: Some(script), ..record::start_action(interpreter, Vec::new()) }
}

/// Lists in `action` the changes that `code` appears to make outside the workspace, judging by its string literals.
///
/// Literals are too weak a basis for a full prediction, so changes inside the workspace are left out. A snapshot saves
/// those files anyway, but it saves a file outside the workspace only if the preview lists that file.
fn list_changes_outside(interpreter: &mut Interpreter, action: &mut Action, code: &str) {
    let Some(home) = interpreter.shell.get("~") else { return };
    let project =
        interpreter.workspace.clone().filter(|workspace| !Path::new(&home.text).starts_with(workspace));
    let effects = snippet::effects(code, &home.lossy());
    record::use_tool(interpreter, action, "code", |tool| {
        for found in effects {
            apply(tool, found, project.as_deref());
        }
    });
}

/// Returns the file that `python -m MODULE` would run, such as `tools/tidy.py` for `tools.tidy`.
fn local_module(program: &str, args: &[Arg]) -> Option<Arg> {
    let options = (program == "python").then(|| programs::find(program).read(args))?;
    options.value("m").map(|module| module.with_text(module.lossy().replace('.', "/") + ".py"))
}

/// Applies one effect of the code to the simulated disk, unless its path is inside `project`.
fn apply(tool: &mut ToolRun<'_>, found: CodeEffect, project: Option<&Path>) {
    let mut outside = |path: &str, symlink| {
        let place = tool.peek(&Arg::new(path), symlink)?;
        (!project.is_some_and(|project| place.path.starts_with(project))).then_some(place)
    };
    match found {
        CodeEffect::RemoveTree(path) => {
            outside(&path, Symlink::NoFollow).into_iter().for_each(|place| tool.remove(&place))
        }
        // A write is listed only if the file exists. A call such as `names.remove("a")` looks like a change to a file,
        // although its argument is not a path.
        CodeEffect::Write(path) => {
            if let Some(place) =
                outside(&path, Symlink::Follow).filter(|place| place.kind == Some(Kind::File))
            {
                tool.write_at(&place, WriteMode::Overwrite);
            }
        }
        CodeEffect::Append(path) => {
            outside(&path, Symlink::Follow)
                .into_iter()
                .for_each(|place| tool.write_at(&place, WriteMode::Append));
        }
        CodeEffect::Spawn(argv) if program_name(&argv[0]) == "rm" => {
            let args: Vec<Arg> = argv[1..].iter().map(Arg::new).collect();
            for operand in Options::parse(&args, "").operands {
                apply(tool, CodeEffect::RemoveTree(operand.lossy().into_owned()), project);
            }
        }
        CodeEffect::Spawn(_) | CodeEffect::Read(_) => {}
    }
}
