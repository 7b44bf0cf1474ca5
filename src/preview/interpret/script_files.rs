//! Reads the local script files that a command runs or sources, so that their commands can be simulated too.
//!
//! Reading a script only adds to the prediction. The program that runs the script is always recorded as an action with
//! unknown effects, so a script that cannot be read, or that exceeds a limit, is judged like any unknown program.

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

/// The folders of installed packages. Scripts in them are not read, since the policy knows such tools by name.
const PACKAGE_FOLDERS: &str = "node_modules site-packages .venv venv";

/// The folders of installed programs. Scripts in them are read only if they are also inside the workspace.
const SYSTEM_FOLDERS: [&str; 8] = ["/bin", "/sbin", "/usr", "/etc", "/opt", "/nix", "/snap", "/System"];

/// A script file, with the text that it will have when it runs. An earlier part of the command may have written it.
pub struct ScriptFile {
    pub path: Arc<Path>,
    /// The script's text, decoded to UTF-8 and with CRLF line ends converted to LF.
    pub text: String,
}

impl ScriptFile {
    /// Returns the program and options on the script's `#!` line. For `#!/usr/bin/env python`, the program is `python`.
    pub fn interpreter(&self) -> Option<Vec<Arg>> {
        let mut words = self.text.lines().next()?.strip_prefix("#!")?.split_whitespace().peekable();
        if words.next_if(|word| program_name(word) == "env").is_some() {
            while words.next_if(|word| word.starts_with('-') || word.contains('=')).is_some() {}
        }
        let program = Arg::new(program_name(words.next()?));
        Some([program].into_iter().chain(words.map(Arg::new)).collect())
    }
}

/// Reads the script `file`. Returns `None` if the file belongs to an installed tool, may hold secrets, does not look
/// like a script, or would exceed a limit.
pub fn read(process: &mut Process<'_>, file: &Arg) -> Option<ScriptFile> {
    if process.context.runner_depth >= MAX_NESTED_SCRIPTS || !process.limits.has_script_steps() {
        return None;
    }
    let path = process.locate(file).filter(|place| place.kind == Some(Kind::File))?.path;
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

/// Returns whether `path` is a dotfile of the home folder, or is inside a dot-folder such as `~/.ssh`. Files of a
/// workspace that lies in such a folder do not count.
pub fn is_hidden_in_home(process: &Process<'_>, path: &Path) -> bool {
    let Some(home) = process.shell.get("~").map(|home| PathBuf::from(home.text)) else { return false };
    let is_in_project = process.workspace.is_some_and(|it| path.starts_with(it) && !home.starts_with(it));
    !is_in_project
        && path.strip_prefix(home).is_ok_and(|inside| inside.as_os_str().as_encoded_bytes().starts_with(b"."))
}

/// Records `argv` as a program with unknown effects, and then runs `work`, which simulates the script at `path`. The
/// `runner` field of the script's actions refers to that program. Returns whether the script was simulated to its end.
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
            (context.runner, context.runner_depth) = (Some(runner), context.runner_depth + 1);
            context.script = Some(path.clone());
        },
        work,
    );
    let is_complete = interpreter.limits.leave_script(outer);
    interpreter.actions[runner + 1..].iter_mut().flat_map(|action| &mut action.argv).for_each(hide_secret);
    record::forget_outcome(interpreter);
    is_complete
}

/// Cleans up after a script that ran in the current shell, as with `source`: masks the secrets that the script has
/// assigned, and cancels any `exit`. If the script was not simulated to its end, the variables become unknown. `before`
/// is the shell's state from before the script.
pub fn restore_shell(shell: &mut Shell, before: &Shell, is_complete: bool) {
    shell.change_new_values(before, |name, value| {
        if secrets::is_secret_name(name.as_bytes()) {
            value.secret_variable = Some(name.to_owned());
        }
        hide_secret(value);
    });
    // An `exit` in the script is cancelled, so that the policy still judges the commands after the script.
    if !is_complete || shell.flow != Flow::Next || shell.is_past_exit != before.is_past_exit {
        (shell.flow, shell.is_past_exit) = (Flow::Next, before.is_past_exit);
        shell.forget_variables();
    }
}

/// Masks `arg` if it holds a secret from a script's text, so that the secret does not appear in the preview.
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
