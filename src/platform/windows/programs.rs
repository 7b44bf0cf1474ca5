//! Facts about the programs that come with the system.

use std::ffi::OsString;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The extensions of the files that can be started without naming an interpreter, in the order that cmd tries them.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

pub fn editor(chosen: Option<OsString>, file: &Path) -> Command {
    let mut line = OsString::from("\"");
    line.extend([
        &*chosen.unwrap_or_else(|| "notepad".into()),
        " \"".as_ref(),
        file.as_ref(),
        "\"\"".as_ref(),
    ]);
    let mut editor = Command::new("cmd.exe");
    editor.args(["/d", "/s", "/c"]).raw_arg(line);
    editor
}

pub fn is_install_prompt(_program: &Path) -> bool {
    false
}

pub fn files_for(program: PathBuf) -> Vec<PathBuf> {
    if has_program_extension(&program) {
        return vec![program];
    }
    EXTENSIONS.iter().map(|extension| program.with_added_extension(extension)).collect()
}

pub(super) fn has_program_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
