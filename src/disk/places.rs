//! The folders that guard works with, and helpers for comparing and showing paths.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use super::spelling::Spellings;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::bytes::{OsStrExt, OsStringExt};
use crate::platform::{paths, user};
use crate::text::bytes_json;
use crate::text::escape::escape;

/// The prefix of a trash folder's name, which the user's id follows. A deleted file on another filesystem than guard's
/// store cannot be renamed into the store, so guard moves it to such a folder on the file's own filesystem.
pub const TRASH_PREFIX: &str = ".guard-trash-";

/// Returns the name of this user's trash folders outside the store, such as `.guard-trash-1000`.
pub fn trash_name() -> String {
    format!("{TRASH_PREFIX}{}", user::id())
}

/// Returns whether `path` is, or lies in, one of guard's trash folders outside the store.
pub fn in_trash(path: &Path) -> bool {
    let mut names = path.as_os_str().as_encoded_bytes().split(is_separator);
    names.any(|name| name.starts_with(TRASH_PREFIX.as_bytes()))
}

/// Returns whether `path` is `folder` or lies below it. This is much faster than `Path::starts_with`, but compares
/// bytes, so neither path may have `.`, `..` or a repeated separator.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    below(path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes()).is_some()
}

/// Returns `path` relative to `folder`, or `None` if it is outside. This compares bytes, so neither path may have `.`,
/// `..` or a repeated separator. On Windows, `/` and `\` count as equal.
pub fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = path.split_at_checked(folder.len())?;
    let is_alike = |(one, other)| one == other || (is_separator(one) && is_separator(other));
    let has_prefix = start == folder || (cfg!(windows) && start.iter().zip(folder).all(is_alike));
    if !has_prefix {
        return None;
    }
    match rest {
        [first, rest @ ..] if is_separator(first) => Some(rest),
        rest if rest.is_empty() || folder.last().is_none_or(is_separator) => Some(rest),
        _ => None,
    }
}

/// Returns whether the byte is a path separator on this system.
pub fn is_separator(byte: &u8) -> bool {
    std::path::is_separator(char::from(*byte))
}

/// Returns `path` with `/` as its separator. git shows paths that way on every system, and every shell accepts them.
pub fn with_slashes(path: &Path) -> OsString {
    OsString::from_vec(paths::with_slashes(path.as_os_str().as_encoded_bytes()).into_owned())
}

/// Joins `name`, a relative path as git writes it, to `folder`, and converts the separators to this system's.
pub fn join_git_name(folder: &Path, name: &[u8]) -> PathBuf {
    paths::native(&folder.join(OsStr::from_bytes(name))).into_owned()
}

/// The folders that one invocation of guard works with.
///
/// The *workspace* is the project that guard protects, which is usually the git work tree around the current
/// folder. All paths are absolute, with symlinks resolved as far as the folders exist.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Places {
    #[serde(with = "bytes_json")]
    pub cwd: PathBuf,
    #[serde(with = "bytes_json")]
    pub home: PathBuf,
    #[serde(with = "bytes_json")]
    pub workspace: PathBuf,
    /// The folder that holds all history and all saved files.
    #[serde(with = "bytes_json")]
    pub store: PathBuf,
    /// The folder that holds the user's config.toml.
    #[serde(with = "bytes_json")]
    pub config_dir: PathBuf,
}

impl Places {
    /// Finds the workspace, the store and the other folders, starting from `cwd` or else from this process's current
    /// folder.
    pub fn find(cwd: Option<&Path>) -> Result<Self> {
        let cwd = match cwd {
            Some(cwd) => {
                paths::canonicalize(cwd).context(|| format!("cannot use the folder {}", escape(cwd)))?
            }
            None => current_dir()?,
        };
        let base = paths::user_folders().ok_or_else(|| {
            Error::of(ErrorKind::Config, "cannot tell where your home folder is")
                .with_hint(format!("set the {} variable", paths::HOME_VARIABLE))
        })?;
        let store = match env::var_os("GUARD_HOME").filter(|home| !home.is_empty()) {
            Some(home) => {
                std::path::absolute(paths::native(home.as_ref())).context(|| "cannot use GUARD_HOME")?
            }
            None => base.data.join("guard"),
        };
        let home = resolve(&base.home);
        Ok(Self {
            workspace: project_of(&cwd, &home).unwrap_or(&cwd).to_owned(),
            home,
            store: resolve(&store),
            config_dir: resolve(&base.config.join("guard")),
            cwd,
        })
    }

    /// Formats a path for a terminal, escaping control characters. The result is relative to the current folder or to
    /// `~` where possible.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.cwd) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) if inside.starts_with("~") => format!("./{}", escape(with_slashes(inside))),
            Ok(inside) => escape(with_slashes(inside)),
            Err(_) => self.show_in_full(path),
        }
    }

    /// Shows the first `most` of the paths, and counts the rest, as in "a, b and 3 more".
    pub fn show_some(&self, paths: &[PathBuf], most: usize) -> String {
        let shown = Vec::from_iter(paths.iter().take(most).map(|path| self.show(path))).join(", ");
        if paths.len() > most { format!("{shown} and {} more", paths.len() - most) } else { shown }
    }

    /// Formats a path for a terminal, escaping control characters. The result is absolute or starts with `~`, and is
    /// never relative to the current folder.
    pub fn show_in_full(&self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(inside) if self.home.parent().is_some() => format!("~/{}", escape(with_slashes(inside))),
            _ => escape(with_slashes(path)),
        }
    }

    /// Makes `path` absolute, and resolves the symlinks in its parent. The last component is not resolved, since the
    /// user may mean a symlink itself, or one that was deleted.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        let path = paths::native(path);
        let path = match path.strip_prefix("~") {
            // cmd and Windows PowerShell do not expand `~` in arguments.
            Ok(inside) if cfg!(windows) => self.home.join(inside),
            _ => self.cwd.join(path),
        };
        match path.parent().zip(path.file_name()) {
            // Windows users may type a name in any letter case, so look up the case that the disk stores.
            Some((parent, name)) if cfg!(windows) => {
                let typed = resolve(parent).join(name);
                Spellings::default().respelt(&typed).unwrap_or(typed)
            }
            Some((parent, name)) => resolve(parent).join(name),
            None => resolve(&path),
        }
    }
}

/// Returns the root of the git work tree around `folder`, unless that work tree contains the home folder. A repository
/// of dotfiles does not make the whole home folder one project.
pub fn project_of<'a>(folder: &'a Path, home: &Path) -> Option<&'a Path> {
    work_tree(folder).filter(|top| !home.starts_with(top))
}

/// Returns the root of the git work tree that `folder` lies in. An empty `.git`, which some agents' sandboxes leave
/// behind, does not count.
pub fn work_tree(folder: &Path) -> Option<&Path> {
    let holds_something = |git: PathBuf| match git.metadata() {
        Ok(info) if info.is_dir() => git.read_dir().map_or(true, |mut names| names.next().is_some()),
        Ok(info) => info.len() > 0,
        Err(_) => false,
    };
    folder.ancestors().find(|folder| holds_something(folder.join(".git")))
}

/// Returns the current folder, even if a command has deleted it, since `rollback` must work from there.
fn current_dir() -> Result<PathBuf> {
    paths::current_dir()
        .or_else(|error| {
            let remembered = env::var_os("PWD").map(PathBuf::from).filter(|pwd| pwd.is_absolute());
            remembered.map(|pwd| resolve(&pwd)).ok_or(error)
        })
        .context(|| "cannot tell the current folder")
}

/// Returns the file that a write to `path` would reach, even through a dangling symlink, or `None` if symlinks form a
/// loop.
pub fn follow(path: &Path) -> Option<PathBuf> {
    /// The most symlinks that are followed, which is also the kernel's limit.
    const MOST_LINKS: usize = 40;
    let mut real = resolve(path);
    for _ in 0..MOST_LINKS {
        let Ok(target) = real.read_link() else { return Some(real) };
        real = resolve(&real.parent().unwrap_or(&real).join(target));
    }
    None
}

/// Resolves an absolute path that need not exist. Symlinks are resolved in the part that exists, and each `..` after
/// that part removes the component before it.
pub fn resolve(path: &Path) -> PathBuf {
    let path = paths::native(path);
    // Checking that a path exists takes one system call, while resolving it takes one for each component.
    for existing in path.ancestors().filter(|ancestor| ancestor.exists()) {
        if let (Ok(mut real), Ok(rest)) = (paths::canonicalize(existing), path.strip_prefix(existing)) {
            for part in rest.components() {
                match part {
                    Component::ParentDir => drop(real.pop()),
                    Component::Normal(name) => real.push(name),
                    _ => {}
                }
            }
            return real;
        }
    }
    path.into_owned()
}
