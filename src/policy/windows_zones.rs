//! Classifies the paths on a Windows drive as vital (deleting one is always denied) or protected (changing one is asked
//! about).
//!
//! Paths are judged by name alone, on every system, since WSL can reach a Windows drive too.

use std::path::Path;

use crate::programs::windows::on_drive;
use crate::text::matching::wildcard;

/// The folders, relative to a drive's root, whose loss wrecks the machine or an account. `*` matches any one name.
#[rustfmt::skip]
const VITAL: &[&str] = &[
    "", "windows", "windows/system32", "windows/syswow64", "windows/winsxs", "program files", "program files (x86)",
    "programdata", "users", "users/*", "users/*/appdata",
];

/// The protected paths, relative to a drive's root: the system, keys, and what runs at each login.
#[rustfmt::skip]
const PROTECTED: &[&str] = &[
    "windows", "program files", "program files (x86)", "boot", "recovery", "programdata/microsoft", "programdata/ssh",
    "users/*/.ssh", "users/*/.aws", "users/*/.gnupg", "users/*/ntuser.dat", "users/*/documents/powershell",
    "users/*/documents/windowspowershell", "users/*/appdata/roaming/microsoft/windows/start menu/programs/startup",
    "users/*/appdata/roaming/microsoft/credentials", "users/*/appdata/roaming/microsoft/protect",
];

/// Returns the parts of `path` below its drive's root, in lower case, or `None` if it is not on a Windows drive.
/// Dots and spaces at the end of a name are dropped, as Windows drops them.
fn names_on_drive(path: &str) -> Option<Vec<String>> {
    let is_root = !path.is_empty()
        && path.trim_end_matches(['*', '.']).chars().all(|letter| letter == '\\')
        && path.starts_with('\\');
    let mut names: Vec<String> = Vec::new();
    for name in if is_root { "" } else { on_drive(path)? }.split(['/', '\\']) {
        match name.trim_end_matches(['.', ' ']) {
            _ if name == ".." => drop(names.pop()),
            "" => {}
            name => names.push(name.to_lowercase()),
        }
    }
    Some(names)
}

/// Returns the number of parts in `entry`, such as 2 for `users/*`, if `names` starts with those parts.
fn starts_with(names: &[String], entry: &str) -> Option<usize> {
    let patterns: Vec<&str> = entry.split_terminator('/').collect();
    let start = names.get(..patterns.len())?;
    patterns.iter().zip(start).all(|(pattern, name)| wildcard(pattern, name)).then_some(patterns.len())
}

/// Returns whether `path` is a drive's root, a Windows system folder or an account's folder. A glob for everything
/// in such a folder, such as `C:\*`, counts too.
pub fn is_vital(path: &str) -> bool {
    let Some(mut names) = names_on_drive(path) else { return false };
    names.pop_if(|last| last == "*" || last == "*.*");
    VITAL.iter().any(|entry| starts_with(&names, entry) == Some(names.len()))
}

/// Returns the protected folder or file on a Windows drive that `path` is or lies in.
pub fn protected_root(path: &Path) -> Option<&Path> {
    let names =
        names_on_drive(path.to_str()?).filter(|names| starts_with(names, "windows/temp").is_none())?;
    let length = PROTECTED.iter().find_map(|entry| starts_with(&names, entry))?;
    path.ancestors().nth(names.len() - length)
}
