//! Facts about the programs that come with the system.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Opens `file` in the chosen editor, or in the system's own. The choice may hold options, so a shell reads it, as
/// with git.
pub fn editor(chosen: Option<OsString>, file: &Path) -> Command {
    let mut script = chosen.unwrap_or_else(|| "vi".into());
    script.push(" \"$1\"");
    let mut editor = Command::new("sh");
    editor.arg("-c").arg(script).arg("sh").arg(file);
    editor
}

/// The files that may be meant by a program's path, of which the first that exists is the program.
pub fn files_for(program: PathBuf) -> Vec<PathBuf> {
    vec![program]
}

/// Whether starting `program` would only open a dialog that offers to install it. macOS has such a stand-in
/// for git in `/usr/bin` until its developer tools are installed.
pub fn is_install_prompt(program: &Path) -> bool {
    cfg!(target_os = "macos") && program == Path::new("/usr/bin/git") && !has_developer_tools()
}

/// The usual folder saves starting `xcode-select`, which only prints where the tools are and opens no dialog.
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
