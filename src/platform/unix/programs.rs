//! Facts about the programs that come with the system.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns a command that opens `file` in the `chosen` editor, or else in `vi`. As in git, a shell starts the editor,
/// since `chosen` may include options, as in `code --wait`.
pub fn editor(chosen: Option<OsString>, file: &Path) -> Command {
    let mut script = chosen.unwrap_or_else(|| "vi".into());
    script.push(" \"$1\"");
    let mut editor = Command::new("sh");
    editor.arg("-c").arg(script).arg("sh").arg(file);
    editor
}

/// Returns the files that a program's path may refer to, in the order to try them. On Windows, `npm` may mean
/// `npm.cmd`. On Unix there is only the path itself.
pub fn files_for(program: PathBuf) -> Vec<PathBuf> {
    vec![program]
}

/// Returns whether starting `program` would only open a dialog that offers to install it. On macOS, `/usr/bin/git` does
/// that until the developer tools are installed.
pub fn is_install_prompt(program: &Path) -> bool {
    cfg!(target_os = "macos") && program == Path::new("/usr/bin/git") && !has_developer_tools()
}

/// Returns whether Apple's developer tools are installed. If they are not in the usual folder, this asks
/// `xcode-select`, which opens no dialog.
fn has_developer_tools() -> bool {
    static ANSWER: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let has_git = |folder: &str| Path::new(folder).join("usr/bin/git").exists();
        has_git("/Library/Developer/CommandLineTools") || {
            let asked = std::process::Command::new("/usr/bin/xcode-select").arg("--print-path").output();
            asked.is_ok_and(|it| {
                it.status.success() && has_git(String::from_utf8_lossy(&it.stdout).trim_end())
            })
        }
    });
    *ANSWER
}
