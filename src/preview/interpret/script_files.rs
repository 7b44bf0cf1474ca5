//! Follows the local script files that a command runs or sources.
//!
//! Reading a script only adds to the prediction. The program that runs the script stays an action whose effects
//! are not all known, so a script that cannot be read, or that passes a cap, is like any unknown program.

use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::Interpreter;
use super::flow::Flow;
use super::state::Shell;
use crate::preview::disk::Kind;
use crate::preview::{Action, Arg};
use crate::programs::{program_name, search, shells};
use crate::shell::{self, Command};
use crate::text::encoding::decode;
use crate::text::matching::one_of;
use crate::text::secrets;

/// These three caps hold for all the scripts of one command together, and keep a verdict quick.
pub const MAX_SCRIPT_BYTES: usize = 256 << 10;
pub const MAX_SCRIPT_STEPS: usize = 3_000;
const MAX_NESTED_SCRIPTS: usize = 6;
/// A command that changes files costs the policy so much more than others that it counts as this many steps.
pub const STEPS_PER_WRITER: usize = 10;

const SCRIPT_EXTENSIONS: &str = "sh bash zsh ksh command py js mjs cjs ts mts cts rb pl php ps1 psm1 bat cmd";
/// The scripts in these folders belong to installed tools, which the rules know by name.
const PACKAGE_FOLDERS: &str = "node_modules site-packages .venv venv";
const SYSTEM_FOLDERS: [&str; 8] = ["/bin", "/sbin", "/usr", "/etc", "/opt", "/nix", "/snap", "/System"];

/// The name that `uname` prints. It is unknown on Windows, where it depends on which port of bash runs the script.
const KERNEL_NAME: Option<&str> = match () {
    () if cfg!(target_os = "linux") => Some("Linux"),
    () if cfg!(target_os = "macos") => Some("Darwin"),
    () => None,
};

/// A script on the disk, with its text as it will be when it runs.
pub struct ScriptFile {
    pub path: Arc<Path>,
    /// The script's text in UTF-8, with a line feed at the end of each line.
    pub text: String,
}

impl ScriptFile {
    /// The program that the `#!` line names, with its options.
    fn interpreter(&self) -> Option<Vec<Arg>> {
        let mut words = self.text.lines().next()?.strip_prefix("#!")?.split_whitespace().peekable();
        if words.next_if(|word| program_name(word) == "env").is_some() {
            while words.next_if(|word| word.starts_with('-') || word.contains('=')).is_some() {}
        }
        let program = Arg::new(program_name(words.next()?));
        Some([program].into_iter().chain(words.map(Arg::new)).collect())
    }
}

impl Interpreter {
    /// Reads `file`, unless it is an installed tool, may be a file of secrets, or would pass a cap.
    pub(super) fn read_script(&mut self, file: &Arg) -> Option<ScriptFile> {
        if self.context.runners >= MAX_NESTED_SCRIPTS || self.script_steps_left == 0 {
            return None;
        }
        let path = self.locate(file, true).filter(|place| place.kind == Some(Kind::File))?.path;
        let is_in_workspace = self.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        let is_installed = path.iter().any(|name| one_of(&name.to_string_lossy(), PACKAGE_FOLDERS))
            || (!is_in_workspace && SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)));
        if is_installed || secrets::is_secret_file(&path) {
            return None;
        }
        let bytes = self.disk.content_of(&path)?;
        let text = decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");
        // A preview is shown to agents, so `sh ~/.ssh/id_rsa` must not quote the key as commands.
        let is_script = text.starts_with("#!")
            || path
                .extension()
                .is_some_and(|it| one_of(&it.to_string_lossy().to_lowercase(), SCRIPT_EXTENSIONS))
            || (is_in_workspace && !self.is_hidden_in_home(&path));
        if !is_script || text.contains('\0') {
            return None;
        }
        self.script_bytes_left = self.script_bytes_left.checked_sub(text.len())?;
        Some(ScriptFile { path: path.into(), text })
    }

    /// Whether `path` is one of home's dot-files, or lies in one of its dot-folders but not in a project there.
    fn is_hidden_in_home(&self, path: &Path) -> bool {
        let Some(home) = self.shell.get("~").map(|home| PathBuf::from(home.text)) else { return false };
        let is_in_project =
            self.workspace.as_ref().is_some_and(|it| path.starts_with(it) && !home.starts_with(it));
        !is_in_project
            && path
                .strip_prefix(home)
                .is_ok_and(|inside| inside.as_os_str().as_encoded_bytes().starts_with(b"."))
    }

    /// Records `argv` as a program whose effects are not all known, and gives it the actions that `work` finds
    /// in the script at `path`. Returns whether the script was followed to its end.
    pub(super) fn within_script(
        &mut self,
        argv: Vec<Arg>,
        path: &Arc<Path>,
        work: impl FnOnce(&mut Self),
    ) -> bool {
        let action = self.start_action(argv);
        let runner = self.actions.len();
        self.actions.push(action);
        let (error, was_halted, expanded_bytes) = (self.error.take(), self.halted, self.expanded_bytes);
        let (first_step, steps_left) = (self.steps, self.script_steps_left);
        let limit = self.step_limit.min(first_step + steps_left);
        let outer_limit = mem::replace(&mut self.step_limit, limit);
        self.in_context(
            |context| {
                (context.runner, context.runners) = (Some(runner), context.runners + 1);
                context.script = Some(path.clone());
            },
            work,
        );
        let is_complete = self.error.is_none();
        self.script_steps_left = steps_left.saturating_sub(self.steps - first_step);
        (self.error, self.halted, self.expanded_bytes) = (error, was_halted, expanded_bytes);
        self.step_limit = outer_limit;
        self.actions[runner + 1..].iter_mut().flat_map(|action| &mut action.argv).for_each(hide_secret);
        self.forget_outcome();
        is_complete
    }

    /// Follows the shell script that `argv` runs, in a shell that has been started for it.
    pub(super) fn run_shell_script(&mut self, argv: Vec<Arg>, script: &ScriptFile) {
        let Ok(command) = shell::parse(script.text.as_bytes()) else {
            let action = self.start_action(argv);
            return self.finish_unknown(action);
        };
        self.within_script(argv, &script.path, |this| {
            let name = this.shell.arguments.first().cloned().unwrap_or_else(|| Arg::unknown("$0"));
            this.shell.set("BASH_SOURCE", name);
            this.perhaps(|this| {
                this.run(&command);
                this.run_exit_traps();
            });
        });
    }

    /// Follows a program that is named by its path, if that is a script. Otherwise it returns `argv` for the
    /// caller to handle.
    pub(super) fn start_script(&mut self, argv: Vec<Arg>) -> Option<Vec<Arg>> {
        let is_path = argv[0].bytes().contains(&b'/');
        let is_run_by_uv =
            argv[0].name().ends_with(".py") && self.context.wrappers.last().is_some_and(|name| name == "uv");
        let Some(script) = (is_path || is_run_by_uv).then(|| self.read_script(&argv[0])).flatten() else {
            return Some(argv);
        };
        // A shell runs a file that has no `#!` line itself.
        let interpreter = script
            .interpreter()
            .unwrap_or_else(|| vec![Arg::new(if is_run_by_uv { "python" } else { "bash" })]);
        if interpreter[0].text == "pwsh" {
            self.start_powershell([vec![Arg::new("pwsh"), Arg::new("-File")], argv].concat());
        } else if shells::is_like_bash(interpreter[0].name()) {
            self.subshell(|this| {
                this.shell.start(interpreter[..1].to_vec());
                this.set_switches(&interpreter[1..]);
                this.shell.arguments = Rc::new(argv.clone());
                this.run_shell_script(argv, &script);
            });
        } else {
            let runner = self.actions.len();
            let action = self.start_action(argv);
            self.finish_unknown(action);
            self.read_code_file(runner, script);
        }
        None
    }

    /// The script that `source FILE` would run. A shell's set-up, such as `~/.nvm/nvm.sh`, is not read.
    pub(super) fn read_sourced(&mut self, file: &Arg) -> Option<(Arc<Path>, Command)> {
        self.locate(file, true).filter(|place| !self.is_hidden_in_home(&place.path))?;
        let script = self.read_script(file)?;
        Some((script.path, shell::parse(script.text.as_bytes()).ok()?))
    }

    /// Follows `source FILE ARGUMENTS…` in the present shell.
    pub(super) fn source_script(&mut self, argv: Vec<Arg>, path: &Arc<Path>, command: &Command) {
        let before = self.shell.clone();
        self.shell.set("BASH_SOURCE", argv[1].clone());
        let has_arguments = argv.len() > 2;
        if has_arguments {
            self.shell.arguments =
                Rc::new(before.arguments.iter().take(1).chain(&argv[2..]).cloned().collect());
        }
        let is_complete = self.within_script(argv, path, |this| {
            this.perhaps(|this| this.until_return(|this| this.run(command)))
        });
        self.shell.put("BASH_SOURCE", before.variable("BASH_SOURCE"));
        if has_arguments {
            self.shell.arguments = before.arguments.clone();
        }
        self.go_on_after_script(&before, is_complete);
    }

    /// Repairs the shell's state after a script, or part of one, has run in it. `before` is the state from before
    /// the script.
    pub(super) fn go_on_after_script(&mut self, before: &Shell, is_complete: bool) {
        self.shell.change_new_values(before, |name, value| {
            if secrets::is_secret_name(name.as_bytes()) {
                value.secret_variable = Some(name.to_owned());
            }
            hide_secret(value);
        });
        // The commands after the script are judged even if the script seems to end the shell.
        if !is_complete || self.shell.flow != Flow::Next || self.shell.past_exit != before.past_exit {
            (self.shell.flow, self.shell.past_exit) = (Flow::Next, before.past_exit);
            self.shell.forget_variables();
        }
    }

    /// Answers a script's question about this machine, so that the branches for other machines are left out,
    /// as in `command -v jq || brew install jq`. Returns whether `argv` was such a question.
    pub(super) fn answer_probe(&mut self, argv: &[Arg]) -> bool {
        let words: Option<Vec<&[u8]>> = argv.iter().take(4).map(Arg::value).collect();
        let answer = match words.as_deref().filter(|_| self.sees_disk()) {
            Some([b"uname"] | [b"uname", b"-s"]) => KERNEL_NAME.map(Into::into),
            Some([b"command", b"-v", _] | [b"which" | b"type" | b"hash", _]) => {
                let path = self.shell.get("PATH").filter(|path| path.known);
                path.and_then(|path| {
                    search::all_in(Some(&path.text), argv[argv.len() - 1].text.as_ref()).next()
                })
                .map(PathBuf::into_os_string)
            }
            _ => None,
        };
        let Some(answer) = answer else { return false };
        self.print(Some(&[answer.as_encoded_bytes(), b"\n"].concat()));
        self.record(argv.to_vec());
        self.shell.decide(Some(true));
        true
    }

    /// Adds an action with no program of its own, for what the code of the action at `runner` does.
    pub(super) fn code_action(&mut self, runner: usize, script: Arc<Path>) -> Action {
        Action { runner: Some(runner), script: Some(script), ..self.start_action(Vec::new()) }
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
