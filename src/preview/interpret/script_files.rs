//! Follows the local script files that a command runs or sources.
//!
//! Reading a script only adds to the prediction. The program that runs the script stays an action whose effects
//! are not all known, so a script that cannot be read, or that passes a cap, is like any unknown program.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flow::Flow;
use super::process::Process;
use super::state::Shell;
use super::{Interpreter, record};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::programs::program_name;
use crate::text::encoding::decode;
use crate::text::matching::one_of;
use crate::text::secrets;

const MAX_NESTED_SCRIPTS: usize = 6;

const SCRIPT_EXTENSIONS: &str = "sh bash zsh ksh command py js mjs cjs ts mts cts rb pl php ps1 psm1 bat cmd";

/// The scripts in these folders belong to installed tools, which the rules know by name.
const PACKAGE_FOLDERS: &str = "node_modules site-packages .venv venv";

const SYSTEM_FOLDERS: [&str; 8] = ["/bin", "/sbin", "/usr", "/etc", "/opt", "/nix", "/snap", "/System"];

/// A script on the disk, with its text as it will be when it runs.
pub struct ScriptFile {
    pub path: Arc<Path>,
    /// The script's text in UTF-8, with a line feed at the end of each line.
    pub text: String,
}

impl ScriptFile {
    /// The program that the `#!` line names, with its options.
    pub fn interpreter(&self) -> Option<Vec<Arg>> {
        let mut words = self.text.lines().next()?.strip_prefix("#!")?.split_whitespace().peekable();
        if words.next_if(|word| program_name(word) == "env").is_some() {
            while words.next_if(|word| word.starts_with('-') || word.contains('=')).is_some() {}
        }
        let program = Arg::new(program_name(words.next()?));
        Some([program].into_iter().chain(words.map(Arg::new)).collect())
    }
}

/// Reads `file`, unless it is an installed tool, may be a file of secrets, or would pass a cap.
pub fn read(process: &mut Process<'_>, file: &Arg) -> Option<ScriptFile> {
    if process.context.runners >= MAX_NESTED_SCRIPTS || !process.limits.has_script_steps() {
        return None;
    }
    let path = process.locate(file, true).filter(|place| place.kind == Some(Kind::File))?.path;
    let is_in_workspace = process.workspace.is_some_and(|workspace| path.starts_with(workspace));
    let is_installed = path.iter().any(|name| one_of(&name.to_string_lossy(), PACKAGE_FOLDERS))
        || (!is_in_workspace && SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)));
    if is_installed || secrets::is_secret_file(&path) {
        return None;
    }
    let bytes = process.disk.content_of(&path)?;
    let text = decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");
    // A preview is shown to agents, so `sh ~/.ssh/id_rsa` must not quote the key as commands.
    let is_script = text.starts_with("#!")
        || path.extension().is_some_and(|it| one_of(&it.to_string_lossy().to_lowercase(), SCRIPT_EXTENSIONS))
        || (is_in_workspace && !is_hidden_in_home(process, &path));
    if !is_script || text.contains('\0') {
        return None;
    }
    process.limits.count_script_bytes(text.len())?;
    Some(ScriptFile { path: path.into(), text })
}

/// Whether `path` is one of home's dot-files, or lies in one of its dot-folders but not in a project there.
pub fn is_hidden_in_home(process: &Process<'_>, path: &Path) -> bool {
    let Some(home) = process.shell.get("~").map(|home| PathBuf::from(home.text)) else { return false };
    let is_in_project = process.workspace.is_some_and(|it| path.starts_with(it) && !home.starts_with(it));
    !is_in_project
        && path.strip_prefix(home).is_ok_and(|inside| inside.as_os_str().as_encoded_bytes().starts_with(b"."))
}

/// Records `argv` as a program whose effects are not all known, and gives it the actions that `work` finds
/// in the script at `path`. Returns whether the script was followed to its end.
pub fn within_script(
    interpreter: &mut Interpreter,
    argv: Vec<Arg>,
    path: &Arc<Path>,
    work: impl FnOnce(&mut Interpreter),
) -> bool {
    let action = record::start_action(interpreter, argv);
    let runner = interpreter.actions.len();
    interpreter.actions.push(action);
    let outer = interpreter.limits.enter_script();
    interpreter.in_context(
        |context| {
            (context.runner, context.runners) = (Some(runner), context.runners + 1);
            context.script = Some(path.clone());
        },
        work,
    );
    let is_complete = interpreter.limits.leave_script(outer);
    interpreter.actions[runner + 1..].iter_mut().flat_map(|action| &mut action.argv).for_each(hide_secret);
    record::forget_outcome(interpreter);
    is_complete
}

/// Repairs the shell's state after a script, or part of one, has run in it. `before` is the state from before
/// the script.
pub fn restore_shell(shell: &mut Shell, before: &Shell, is_complete: bool) {
    shell.change_new_values(before, |name, value| {
        if secrets::is_secret_name(name.as_bytes()) {
            value.secret_variable = Some(name.to_owned());
        }
        hide_secret(value);
    });
    // The commands after the script are judged even if the script seems to end the shell.
    if !is_complete || shell.flow != Flow::Next || shell.past_exit != before.past_exit {
        (shell.flow, shell.past_exit) = (Flow::Next, before.past_exit);
        shell.forget_variables();
    }
}

/// Masks a secret that is written in a script, so that it stays out of the preview.
fn hide_secret(arg: &mut Arg) {
    let is_path = arg.bytes().starts_with(b"/") || arg.bytes().starts_with(b".");
    let masked = secrets::mask(&arg.text);
    if masked != arg.text {
        (arg.text, arg.known) = (masked, false);
    } else if let Some(name) = &arg.secret_variable
        && arg.known
        && arg.empty_variable.is_none()
        && !is_path
    {
        (arg.text, arg.known) = (format!("${name}").into(), false);
    }
}
