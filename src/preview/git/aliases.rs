//! Reads git's aliases straight from its config files, without starting git.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::disk::git::small_file;
use crate::platform::bytes::OsStrExt;

/// The most config files that one look-up reads, since includes can form a cycle.
const MAX_FILES: usize = 32;

/// Returns the value of `key`, such as `alias.st`, from the last of the config `files` that sets it.
pub fn look_up(key: &[u8], files: &[PathBuf], home: Option<&Path>) -> Option<Vec<u8>> {
    let mut search = Search { key, home, files_left: MAX_FILES };
    files.iter().rev().find_map(|file| search.last_in(file))
}

/// A search for one key through config files and the files that they include.
struct Search<'a> {
    key: &'a [u8],
    home: Option<&'a Path>,
    files_left: usize,
}

impl Search<'_> {
    /// Returns the last value of the key in `file` and in the files that it includes.
    fn last_in(&mut self, file: &Path) -> Option<Vec<u8>> {
        self.files_left = self.files_left.checked_sub(1)?;
        settings(&small_file(file)?).into_iter().rev().find_map(|(key, value)| {
            if !key.eq_ignore_ascii_case(b"include.path") {
                return key.eq_ignore_ascii_case(self.key).then_some(value);
            }
            let included = Path::new(OsStr::from_bytes(&value));
            self.last_in(&match included.strip_prefix("~") {
                Ok(inside) => self.home?.join(inside),
                Err(_) => file.parent()?.join(included),
            })
        })
    }
}

/// Parses a git config file into pairs of `section.name` and value, in order. A subsection stays in the key as it
/// was written.
fn settings(mut rest: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let (mut settings, mut section) = (Vec::new(), &b""[..]);
    rest = rest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(rest);
    loop {
        rest = rest.trim_ascii_start();
        match rest.first() {
            None => return settings,
            Some(b'[') => section = &take_until(&mut rest, b"]\n")[1..],
            Some(b']') => rest = &rest[1..],
            Some(b'#' | b';') => drop(take_until(&mut rest, b"\n")),
            Some(_) => {
                let name = take_until(&mut rest, b"=#;\n").trim_ascii();
                if let Some(after) = rest.strip_prefix(b"=") {
                    rest = after;
                    // Each key holds a copy of its section's name, so a long name is truncated to bound memory. The
                    // sections that guard looks up have short names.
                    settings
                        .push(([&section[..section.len().min(64)], b".", name].concat(), value(&mut rest)));
                }
            }
        }
    }
}

fn take_until<'a>(rest: &mut &'a [u8], ends: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| !ends.contains(byte)).count());
    taken
}

/// Reads a value up to the end of its line. Blanks at either end count only inside quotes.
fn value(rest: &mut &[u8]) -> Vec<u8> {
    let (mut value, mut length, mut quoted) = (Vec::new(), 0, false);
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\n' => break,
            b'#' | b';' if !quoted => drop(take_until(rest, b"\n")),
            b' ' | b'\t' | b'\r' if !quoted => value.extend((length > 0).then_some(byte)),
            _ => {
                match byte {
                    b'"' => quoted = !quoted,
                    b'\\' => value.extend(escaped(rest)),
                    _ => value.push(byte),
                }
                length = value.len();
            }
        }
    }
    value.truncate(length);
    value
}

/// Reads the escape after a backslash. Returns `None` if the backslash only continues the line.
fn escaped(rest: &mut &[u8]) -> Option<u8> {
    *rest = rest.strip_prefix(b"\r").unwrap_or(rest);
    match *rest.split_off_first()? {
        b'\n' => None,
        b'n' => Some(b'\n'),
        b't' => Some(b'\t'),
        b'b' => Some(0x08),
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_git_reads() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        let text = "# a = no\n[core]\n\tbare\n\ta = no\n[Alias] a = one  two ; note\r\n\tB=\" !x; \\\"y\\\" #\"z\n\
            c = first\\\n  second\\tthird\\\\\n d = old\n e = old\n[include]\npath = more\n[alias]\ne = new\n\
            [alias \"sub\"]\na = no";
        std::fs::write(&file, text).unwrap();
        std::fs::write(folder.path().join("more"), "[alias]\nd = included\ne = included").unwrap();
        for key in ["alias.a", "alias.b", "alias.c", "alias.d", "alias.e", "alias.absent"] {
            let mut git = std::process::Command::new("git");
            let real = git.args(["config", "--includes", "--file"]).arg(&file).arg(key).output().unwrap();
            assert_eq!(real.status.success(), key != "alias.absent");
            let read = look_up(key.as_bytes(), std::slice::from_ref(&file), None);
            assert_eq!(read.as_deref(), real.stdout.strip_suffix(b"\n"), "{key}");
        }
    }

    #[test]
    fn a_circle_of_includes_ends() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        std::fs::write(&file, "[alias]\na = b\n[include]\npath = config\npath = config").unwrap();
        assert_eq!(look_up(b"alias.a", &[file], None).unwrap(), b"b");
    }
}
