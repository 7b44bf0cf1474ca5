//! Starts PowerShell, cmd or Git Bash on Windows, so that the shell gets exactly the text that was judged.
//!
//! A Windows program gets one command line and splits it in its own way, so each shell needs its own quoting.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::capture::CommandSpec;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::environment::Environment;
use crate::programs::search;
use crate::programs::shells::{Language, POWERSHELL_OPTIONS};

/// The environment variable that passes the command to Git Bash. An argument would not arrive intact, since Git Bash
/// splits its command line by other rules than Windows programs use to quote it.
const BASH_TEXT: &str = "GUARD_COMMAND";

/// Returns the command that runs `text` in the folder `cwd`, with the variables of `environment` and no others.
pub fn command(
    language: Language,
    text: &OsStr,
    cwd: &Path,
    environment: &Environment,
) -> Result<CommandSpec> {
    let mut command = CommandSpec::new(find(language, environment)?);
    command.current_dir(cwd).env_clear().envs(environment.passed.iter().cloned());
    match language {
        Language::PowerShell => _ = command.args(POWERSHELL_OPTIONS).arg(text),
        Language::Bash => _ = command.args(["-c", &format!("eval \"${BASH_TEXT}\"")]).env(BASH_TEXT, text),
        Language::Cmd => {
            check_for_cmd(text, cwd)?;
            // With `/s`, cmd removes the first quote and the last, and leaves the text between them alone.
            command.args(["/d", "/s", "/c"]);
            command.unquoted_end = Some(OsString::from_iter(["\"".as_ref(), text, "\"".as_ref()]));
        }
    }
    Ok(command)
}

/// Fails if cmd would not run `text` as the preview assumes: in full, and in the folder `cwd`.
fn check_for_cmd(text: &OsStr, cwd: &Path) -> Result<()> {
    if text.as_encoded_bytes().trim_ascii_end().contains(&b'\n') {
        return Err(Error::of(ErrorKind::Input, "cmd would run only the first line of the command")
            .with_hint("join the lines with `&`, or put them in a .cmd file"));
    }
    if cwd.as_os_str().as_encoded_bytes().starts_with(br"\\") {
        let message =
            "cmd cannot start in a folder on a network share, and would run in the Windows folder instead";
        return Err(Error::of(ErrorKind::Unsupported, message).with_hint("use `--shell powershell`"));
    }
    Ok(())
}

fn find(language: Language, environment: &Environment) -> Result<PathBuf> {
    let on_path = |name: &'static str| search::all_in(environment.get("PATH"), name.as_ref());
    let system = Path::new(environment.get("SystemRoot").unwrap_or(r"C:\Windows".as_ref())).join("System32");
    let (found, name): (Vec<PathBuf>, _) = match language {
        Language::PowerShell => {
            let built_in = system.join(r"WindowsPowerShell\v1.0\powershell.exe");
            (on_path("pwsh.exe").take(1).chain([built_in]).collect(), "PowerShell")
        }
        Language::Cmd => (vec![system.join("cmd.exe")], "cmd"),
        // The `bash` on PATH is often WSL's, which runs in Linux. Git Bash is found from `git.exe` instead, as
        // `bin\bash.exe` one or two levels above that file's folder.
        Language::Bash => {
            let beside = |git: PathBuf| {
                Vec::from_iter(git.ancestors().skip(2).take(2).map(|up| up.join(r"bin\bash.exe")))
            };
            (on_path("git.exe").flat_map(beside).collect(), "Git Bash")
        }
    };
    found.into_iter().find(|program| search::is_executable(program)).ok_or_else(|| {
        Error::of(ErrorKind::Unsupported, format!("cannot run the command: {name} is not installed"))
            .with_hint("install it, or choose another shell with `--shell`")
    })
}
