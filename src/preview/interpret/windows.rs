//! Windows' paths, wildcards and switches, as the PowerShell and cmd front ends both read them.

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
    /// Whether the last part of the path is looked for in every subfolder too.
    pub recurses: bool,
}

pub fn has_wildcards(path: &Arg, has_sets: bool) -> bool {
    path.bytes().iter().any(|byte| b"*?".contains(byte) || (has_sets && *byte == b'['))
}

pub fn path_arg(path: &Path) -> Arg {
    Arg::new(path.as_os_str().as_encoded_bytes())
}

/// Returns `path` with forward slashes, and with its drive in the form that this system can look up.
pub fn local_path(path: &Arg) -> Arg {
    let text = path.lossy().replace('\\', "/");
    let text = if cfg!(windows) && !text.starts_with("//?/") { without_dropped_ends(&text) } else { text };
    let text = ["//?/", "//./"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(&text);
    // A share on another machine cannot be looked at.
    let is_share = text.starts_with("//") && !text.trim_matches(['/', '*']).is_empty();
    // Only to Git Bash is `/c` a drive and `/tmp` the temp folder. A dot keeps the path from being read its way.
    let is_misread = !Path::new(text).is_absolute() && paths::as_git_bash_reads(text.as_ref()).is_absolute();
    let on_this_drive = || if is_misread { format!("/.{text}") } else { text.to_owned() };
    let local = path.with_text(windows::mounted(text).unwrap_or_else(on_this_drive));
    Arg { known: local.known && !is_share, all_of: path.all_of.clone(), ..local }
}

/// Takes off the dots and spaces that end a name, as Windows does: `src.` is `src`, and `app/ ` is `app/`.
fn without_dropped_ends(path: &str) -> String {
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

/// Notes which variable `value` came from, if that is empty or a secret.
pub fn named_as(mut value: Arg, name: &str) -> Arg {
    if value.text.is_empty() {
        value.empty_variable = Some(name.to_owned());
    }
    if secrets::is_secret_name(name.as_bytes()) {
        value.secret_variable = Some(name.to_owned());
    }
    value
}

pub fn is_on_missing_drive(path: &Path) -> bool {
    let text = path.to_string_lossy();
    on_drive(&text).is_some_and(|inside| !Path::new(&text[..text.len() - inside.len()]).exists())
}

/// Returns the name of a switch such as `/MIR` or `/R:3`, or `None` for a Unix path. In Git Bash the slash is
/// doubled.
pub fn switch_name(arg: &Arg) -> Option<String> {
    let text = arg.lossy().to_lowercase();
    let name = text.strip_prefix("//").or(text.strip_prefix('/'))?.split(':').next()?;
    (!name.is_empty() && !name.contains(['/', '\\', '*', '.'])).then(|| name.to_owned())
}
