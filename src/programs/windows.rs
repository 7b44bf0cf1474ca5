//! Recognises the names of Windows programs, and the ways to spell a path on a Windows drive.

use crate::text::matching::one_of;

/// Returns `name` without an extension such as `.exe`, which Windows lets a user leave out.
pub fn bare_name(name: &str) -> &str {
    name.rsplit_once('.')
        .filter(|(_, ending)| one_of(ending, "exe cmd bat com"))
        .map_or(name, |(bare, _)| bare)
}

/// Returns whether `name` is a Windows shell, `robocopy`, `xcopy` or a PowerShell script. The preview reads their
/// arguments by Windows' rules. `name` must be in lower case.
pub fn is_shell_or_copier(name: &str) -> bool {
    one_of(bare_name(name), "pwsh powershell cmd wsl robocopy xcopy") || name.ends_with(".ps1")
}

/// Converts a path such as `C:/folder` to the path that this system uses for it, or returns `None` if it has no
/// drive letter. Systems other than Windows are assumed to mount drives as WSL does, at `/mnt/c`.
pub fn mounted(path: &str) -> Option<String> {
    let [letter, b':', ..] = path.as_bytes() else { return None };
    let (letter, inside) =
        (letter.is_ascii_alphabetic().then(|| char::from(*letter))?, path[2..].trim_start_matches('/'));
    Some(if cfg!(windows) {
        format!("{letter}:/{inside}")
    } else {
        format!("/mnt/{}/{inside}", letter.to_ascii_lowercase())
    })
}

/// Returns the part of `path` below the root of a drive, if the root is spelt as `C:\`, `\\?\C:\`, `/c/`, `/mnt/c/`
/// or `/cygdrive/c/`.
pub fn on_drive(path: &str) -> Option<&str> {
    let is_separator = |letter| letter == '/' || letter == '\\';
    let after_letter =
        |prefix: &str| path.strip_prefix(prefix)?.strip_prefix(|it: char| it.is_ascii_alphabetic());
    let named =
        ["", r"\\?\", "//?/"].into_iter().filter_map(|prefix| after_letter(prefix)?.strip_prefix(':'));
    let mounted = ["/mnt/", "/cygdrive/", "/"].into_iter().filter_map(after_letter);
    let inside = named.chain(mounted).find(|rest| rest.is_empty() || rest.starts_with(is_separator))?;
    Some(inside.trim_start_matches(is_separator))
}
