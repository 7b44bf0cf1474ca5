//! Converts between the ways to write a path, and finds the user's folders.
//!
//! Windows knows one file by many paths. The normal form, which guard stores and compares, is the one that people
//! write: `C:\code\app` or `\\server\share\app`, with backslashes, a capital drive letter and no `\\?\`.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStringExt as _;
use std::path::{Component, Path, PathBuf, Prefix};
use std::{env, fs, io};

use windows_sys::Win32::Storage::FileSystem::GetLongPathNameW;

use super::bytes::OsStringExt;
use super::wide;
use crate::platform::UserFolders;

pub const HOME_VARIABLE: &str = "USERPROFILE";
pub const TEMP_VARIABLE: &str = "TEMP";

/// The length from which some Windows calls refuse a path, unless it starts with `\\?\`.
const LONG_PATH: usize = 248;

pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    Ok(native(&fs::canonicalize(literal(&native(path)))?).into_owned())
}

/// Returns the canonical path of the current folder. Windows itself returns the path as it was typed, perhaps in other
/// letter case or through a junction.
pub fn current_dir() -> io::Result<PathBuf> {
    let typed = env::current_dir()?;
    // Some RAM disks and virtual drives cannot tell a folder's real path.
    Ok(canonicalize(&typed).unwrap_or_else(|_| native(&typed).into_owned()))
}

/// Returns the user's folders. The data folder, which holds guard's store, is `AppData\Local` and not
/// `AppData\Roaming`, which a roaming profile would copy between machines.
pub fn user_folders() -> Option<UserFolders> {
    let home = env::home_dir().filter(|home| home.is_absolute())?;
    let named = |variable, usual| {
        env::var_os(variable)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
            .unwrap_or_else(|| home.join(usual))
    };
    let (data, config) = (named("LOCALAPPDATA", r"AppData\Local"), named("APPDATA", r"AppData\Roaming"));
    Some(UserFolders { home, data, config })
}

/// Converts a path to the form `C:\x`. It accepts `c:/x`, `\\?\C:\x`, Git Bash's `/c/x`, and the `/c:/x` of a file URL.
pub fn native(path: &Path) -> Cow<'_, Path> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_capital = !matches!(bytes, [b'a'..=b'z', b':', ..]);
    if is_capital && !bytes.contains(&b'/') && !bytes.starts_with(br"\\?\") {
        return path.into();
    }
    let on_drive = |letter: &u8, rest: &[u8]| {
        [&[letter.to_ascii_uppercase(), b':'][..], if rest.is_empty() { b"/" } else { rest }].concat()
    };
    let mut normal = match bytes {
        [b'\\', b'\\', b'?', b'\\', b'U', b'N', b'C', rest @ ..] => [b"/", rest].concat(),
        [b'\\' | b'/', b'\\' | b'/', b'?', b'\\' | b'/', letter, b':', rest @ ..]
        | [b'/', letter, b':', rest @ ..]
        | [letter, b':', rest @ ..]
            if letter.is_ascii_alphabetic() =>
        {
            on_drive(letter, rest)
        }
        [b'/', letter, rest @ ..] if letter.is_ascii_alphabetic() && matches!(rest, [] | [b'/', ..]) => {
            on_drive(letter, rest)
        }
        _ => bytes.to_vec(),
    };
    normal.iter_mut().filter(|byte| **byte == b'/').for_each(|byte| *byte = b'\\');
    PathBuf::from(OsString::from_vec(normal)).into()
}

pub fn as_git_bash_reads(path: &Path) -> Cow<'_, Path> {
    match path.as_os_str().as_encoded_bytes().strip_prefix(b"/tmp") {
        Some(rest @ ([] | [b'/', ..])) => {
            let inside = OsString::from_vec([b".", rest].concat());
            native(&env::temp_dir().join(inside)).into_owned().into()
        }
        _ => native(path),
    }
}

/// Returns `path` if it names a device that Git Bash emulates, such as `/dev/null`. Other paths in `/dev` do not count,
/// since `C:\dev` is a common folder for projects.
pub fn emulated_device(path: &Path) -> Option<PathBuf> {
    const DEVICES: [&str; 9] =
        ["null", "zero", "stdin", "stdout", "stderr", "fd", "tty", "random", "urandom"];
    let name = path.to_str()?.strip_prefix("/dev/")?.split('/').next()?;
    DEVICES.contains(&name).then(|| path.into())
}

pub fn with_slashes(path: &[u8]) -> Cow<'_, [u8]> {
    path.iter().map(|byte| if *byte == b'\\' { b'/' } else { *byte }).collect()
}

pub fn long_name(path: &Path) -> Option<OsString> {
    let short = path
        .file_name()
        .filter(|name| name.len() <= "ABCDEF~1.TXT".len() && name.as_encoded_bytes().contains(&b'~'))?;
    let (asked, mut answer) = (wide(&*literal(path)).ok()?, vec![0; 1 << 15]);
    // SAFETY: the path ends in a NUL, and the call writes at most the given number of units.
    let length = unsafe { GetLongPathNameW(asked.as_ptr(), answer.as_mut_ptr(), answer.len() as u32) };
    let long = PathBuf::from(OsString::from_wide(answer.get(..length as usize)?));
    long.file_name().filter(|long| *long != short).map(Into::into)
}

pub fn why_invalid(name: &OsStr) -> Option<&'static str> {
    if name.as_encoded_bytes().iter().any(|byte| *byte < b' ' || br#"<>:"|?*"#.contains(byte)) {
        Some(r#"Windows allows none of < > : " | ? * in a name"#)
    } else if has_dropped_end(name) {
        Some("Windows drops a dot or a space at the end of a name")
    } else {
        is_device_name(name).then_some("Windows reserves that name for a device")
    }
}

/// Returns a path by which Windows reaches exactly this file. Without `\\?\` it would read `a.` as `a` and `nul` as
/// a device, though Git Bash and WSL make files with such names.
pub(super) fn literal(path: &Path) -> Cow<'_, Path> {
    let is_misread =
        |part| matches!(part, Component::Normal(name) if has_dropped_end(name) || is_device_name(name));
    if path.as_os_str().len() < LONG_PATH && !path.components().any(is_misread) {
        return path.into();
    }
    let mut parts = path.components();
    let mut start = OsString::from(r"\\?\");
    match parts.next().filter(|_| path.is_absolute()) {
        Some(Component::Prefix(prefix)) => match prefix.kind() {
            Prefix::Disk(_) => start.push(prefix.as_os_str()),
            Prefix::UNC(server, share) => start.push(Path::new("UNC").join(server).join(share)),
            _ => return path.into(),
        },
        _ => return path.into(),
    }
    // Windows does not resolve `.` and `..` in a `\\?\` path, but `PathBuf` does as each component is pushed.
    let mut literal = PathBuf::from(start);
    literal.extend(parts);
    literal.into()
}

/// Returns whether `name` ends in a dot or a space, which Windows silently drops.
fn has_dropped_end(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [.., b'.' | b' '])
}

/// Returns whether Windows reserves `name` for a device, as it does `nul` and `com1`. Before Windows 11 that holds even
/// with an extension, as in `nul.txt`.
fn is_device_name(name: &OsStr) -> bool {
    let stem =
        name.as_encoded_bytes().split(|byte| *byte == b'.').next().unwrap_or_default().trim_ascii_end();
    let is_any =
        |text: &[u8], names: &[&str]| names.iter().any(|it| text.eq_ignore_ascii_case(it.as_bytes()));
    is_any(stem, &["con", "prn", "aux", "nul", "conin$", "conout$"])
        || matches!(stem, [port @ .., b'1'..=b'9'] if is_any(port, &["com", "lpt"]))
}
