//! Helpers for Windows paths, wildcards and switches, which the simulations of PowerShell and cmd share.

use std::path::Path;

use crate::platform::paths;
use crate::preview::Arg;
use crate::programs::windows::{self, on_drive};
use crate::text::secrets;

/// How a command reads the wildcards in a path.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wildcards {
    /// Whether `[a-c]` is a set of characters, as it is in PowerShell.
    pub has_sets: bool,
    /// Whether names that start with a dot match too. Windows does not hide them.
    pub shows_hidden: bool,
    /// Whether the last component of the path is searched for in every subfolder too.
    pub recurses: bool,
}

/// Returns whether `path` contains `*` or `?`.
pub fn has_wildcards(path: &Arg) -> bool {
    path.bytes().iter().any(|byte| b"*?".contains(byte))
}

/// Returns whether `path` contains `[`, which starts a set of characters such as `[a-c]` in PowerShell.
pub fn has_character_set(path: &Arg) -> bool {
    path.bytes().contains(&b'[')
}

pub fn path_arg(path: &Path) -> Arg {
    Arg::new(path.as_os_str().as_encoded_bytes())
}

/// Converts a Windows path to the form that the simulated disk uses. Backslashes become slashes, and a drive letter
/// becomes the drive's mount point on this system, such as `/mnt/c` under WSL.
pub fn local_path(path: &Arg) -> Arg {
    let text = path.lossy().replace('\\', "/");
    let text = if cfg!(windows) && !text.starts_with("//?/") { without_trailing_dots(&text) } else { text };
    let text = ["//?/", "//./"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(&text);
    // A network share such as `\\server\docs` cannot be inspected, so its path counts as unknown.
    let is_share = text.starts_with("//") && !text.trim_matches(['/', '*']).is_empty();
    // On Windows, the simulated disk reads `/c` as drive C and `/tmp` as the temp folder, as Git Bash does. PowerShell
    // and cmd do not, so such a path is written as `/./c`, which prevents that translation.
    let is_misread = !Path::new(text).is_absolute() && paths::as_git_bash_reads(text.as_ref()).is_absolute();
    let on_this_drive = || if is_misread { format!("/.{text}") } else { text.to_owned() };
    let local = path.with_text(windows::mounted(text).unwrap_or_else(on_this_drive));
    Arg { known: local.known && !is_share, all_of: path.all_of.clone(), ..local }
}

/// Removes the dots and spaces at the end of each name in a path, as Windows does. For example, `src.` becomes `src`.
fn without_trailing_dots(path: &str) -> String {
    let is_exact = |name: &str| matches!(name, "." | "..") || name.contains(['*', '?']);
    let names =
        path.split('/').map(|name| if is_exact(name) { name } else { name.trim_end_matches(['.', ' ']) });
    Vec::from_iter(names).join("/")
}

/// Returns the path of `name` inside `folder`.
pub fn child_path(folder: &Arg, name: &Arg) -> Arg {
    let mut path = folder.with_text(folder.lossy().trim_end_matches(['/', '\\']));
    path.push(&Arg::new("/"));
    path.push(&name.with_text(name.lossy().trim_start_matches(['/', '\\'])));
    path
}

/// Records in `value` that it came from the variable `name`, if the value is empty or the name suggests a secret. The
/// policy's rules and messages use that record.
pub fn from_variable(mut value: Arg, name: &str) -> Arg {
    if value.text.is_empty() {
        value.empty_variable = Some(name.to_owned());
    }
    if secrets::is_secret_name(name.as_bytes()) {
        value.secret_variable = Some(name.to_owned());
    }
    value
}

/// Returns whether `path` is on a Windows drive that is not mounted on this system.
pub fn is_on_missing_drive(path: &Path) -> bool {
    let text = path.to_string_lossy();
    on_drive(&text).is_some_and(|inside| !Path::new(&text[..text.len() - inside.len()]).exists())
}

/// Returns the lower-case name of a switch such as `/MIR` or `/R:3`, or `None` if `arg` is a path or another operand.
/// `//MIR` is accepted too, since that is how Git Bash users write a switch.
pub fn switch_name(arg: &Arg) -> Option<String> {
    let text = arg.lossy().to_lowercase();
    let name = text.strip_prefix("//").or(text.strip_prefix('/'))?.split(':').next()?;
    (!name.is_empty() && !name.contains(['/', '\\', '*', '.'])).then(|| name.to_owned())
}
