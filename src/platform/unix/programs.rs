//! Facts about the programs that come with the system.

use std::path::Path;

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
