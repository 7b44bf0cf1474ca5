//! Records a program that is neither a wrapper nor a shell. `preview::tools` may have a *model* of the program, which
//! is a function that predicts what it does to files. Otherwise the program's effects are unknown.
//!
//! For a task runner such as `npm run`, `make` or `just`, the shell commands of its recipe are simulated too.

use std::mem;
use std::path::Path;

use super::launch::{self, sh_command};
use super::process::Process;
use super::{Interpreter, control, folders, record};
use crate::disk::places::resolve;
use crate::platform::bytes::OsStrExt;
use crate::preview::recipes::{self, Recipe, RunnerEnvironment, UNKNOWN_VARIABLE};
use crate::preview::{Action, Arg, tools};
use crate::programs::is_target_variable;
use crate::shell;
use crate::text::encoding::decode;

/// The environment variables that decide which executable a name refers to, or that make a program run other code or
/// write other files. If the command has changed one of them, guard does not trust its models of programs.
const PROGRAM_VARIABLES: &str = "PATH LD_PRELOAD DYLD_INSERT_LIBRARIES BASH_ENV GIT_EXTERNAL_DIFF GIT_TRACE \
    GIT_CONFIG_COUNT GIT_SSH_COMMAND LESSOPEN RIPGREP_CONFIG_PATH TAR_OPTIONS SSLKEYLOGFILE";

/// The deepest nesting of recipes that is simulated. A limit is needed because recipes can call each other in a cycle.
const MAX_NESTED_RUNNERS: usize = 6;

/// Records a program and applies its model to the disk. A program that has no model is recorded as unknown.
pub fn start_tool(interpreter: &mut Interpreter, name: &str, argv: Vec<Arg>) {
    let Some(model) = tools::model_of(&argv[0]) else { return start_unknown(interpreter, argv) };
    let mut action = record::start_action(interpreter, argv);
    let args = mem::take(&mut action.argv);
    action.is_modelled = true;
    let status = record::use_tool(interpreter, &mut action, name, |tool| {
        tool.output = None;
        model(tool, &args[1..]);
    });
    action.is_modelled &= !interpreter.shell.has_changed(PROGRAM_VARIABLES, &interpreter.initial_shell);
    interpreter.actions.push(Action { argv: args, ..action });
    interpreter.shell.set_status(status);
}

/// Records a program whose effects are unknown. If the program is a task runner such as `make`, the commands of its
/// recipe are recorded after it.
pub fn start_unknown(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let (name, recipe) = (argv[0].name().to_owned(), recipe_of(&mut interpreter.process(), &argv));
    let target_variables = interpreter.shell.exported(is_target_variable);
    let action = Action { target_variables, ..record::start_action(interpreter, argv) };
    let Some(recipe) = recipe else { return record::finish_unknown(interpreter, action) };
    let runner = interpreter.actions.len();
    interpreter.actions.push(action);
    let outer = interpreter.limits.enter_recipe();
    interpreter.in_context(
        |context| (context.runner, context.runner_depth) = (Some(runner), context.runner_depth + 1),
        |interpreter| interpreter.subshell(|interpreter| follow_recipe(interpreter, &name, &recipe)),
    );
    interpreter.limits.leave_recipe(outer);
    let folder = resolve(&recipe.folder);
    // The task runner can build files such as a Makefile's targets again, so deleting or overwriting them does not
    // count as a loss.
    let is_product = |path: &Path| {
        path.strip_prefix(&folder).is_ok_and(|inside| recipe.products.contains(&recipe.folder.join(inside)))
    };
    for action in interpreter.actions.iter_mut().skip(runner + 1) {
        action.loses.retain(|path| !is_product(path));
    }
    record::forget_outcome(interpreter);
}

/// Returns the recipe that `argv` would run, if `argv` is a task runner and the limits allow reading the recipe.
fn recipe_of(process: &mut Process<'_>, argv: &[Arg]) -> Option<Recipe> {
    let reader = recipes::reader_for(argv[0].name())?;
    let is_within_limit = process.limits.count_recipe_step();
    if !is_within_limit || !process.sees_disk() || process.context.runner_depth >= MAX_NESTED_RUNNERS {
        return None;
    }
    let read = |path: &Path| Some(decode(&process.disk.content_of(path)?).ok()?.into_owned());
    let variable =
        |name: &str| if process.shell.variable(name).exported { process.shell.get(name) } else { None };
    reader(
        argv[0].name(),
        &argv[1..],
        &RunnerEnvironment { cwd: process.shell.cwd()?, read: &read, variable: &variable },
    )
}

/// Simulates each line of `recipe` as a separate `sh -c` that may or may not run.
fn follow_recipe(interpreter: &mut Interpreter, runner: &str, recipe: &Recipe) {
    folders::enter_folder(&mut interpreter.process(), Some(&Arg::new(recipe.folder.as_os_str().as_bytes())));
    interpreter.shell.set_exported(UNKNOWN_VARIABLE, Arg::unknown("$(...)"));
    for line in &recipe.lines {
        if interpreter.limits.count_recipe_step() && shell::parse(line.as_bytes()).is_ok() {
            control::run_optional(interpreter, |interpreter| {
                launch::start_wrapped(interpreter, runner, sh_command(Arg::new(line)), None)
            });
        }
    }
}
