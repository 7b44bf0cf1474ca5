//! What each file of a git folder is for, after gitrepository-layout(5).

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::undo::view::View;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A file that is named by its content, or a cache of what such files hold.
    Object,
    Ref,
    Packed,
    /// Refs in the reftable format, which guard does not read.
    Table,
    Log,
    Index,
    /// A file that git writes anew whenever a command needs it.
    Scratch,
    /// Config, hooks, and the state of a merge or rebase: files like any other.
    Other,
}

/// Classifies a file by `name`, its path inside the git folder.
pub fn place_of(name: &Path) -> Place {
    let own = split_off_work_tree(name).1;
    match own.iter().next().and_then(|first| first.to_str()).unwrap_or_default() {
        _ if own.extension().is_some_and(|it| it == "lock") => Place::Scratch,
        "objects" | "lfs" => Place::Object,
        _ if is_shared_index(own) => Place::Object,
        "refs" | "HEAD" => Place::Ref,
        "packed-refs" => Place::Packed,
        "reftable" => Place::Table,
        "logs" => Place::Log,
        "index" => Place::Index,
        "COMMIT_EDITMSG" | "ORIG_HEAD" | "FETCH_HEAD" | "AUTO_MERGE" | "gc.log" | "gc.pid" | "rr-cache" => {
            Place::Scratch
        }
        _ if own == Path::new("info/refs") => Place::Scratch,
        _ => Place::Other,
    }
}

/// Splits `name` into `worktrees/NAME` and the rest. The first part is empty for a file of the main work tree.
pub fn split_off_work_tree(name: &Path) -> (&Path, &Path) {
    let folder = name.ancestors().find(|up| is_work_tree_folder(up)).unwrap_or(Path::new(""));
    (folder, name.strip_prefix(folder).unwrap_or(name))
}

pub fn is_work_tree_folder(name: &Path) -> bool {
    name.parent() == Some(Path::new("worktrees"))
}

/// Returns the name of the submodule that owns this git folder, if the folder lies under `.git/modules`.
pub fn submodule_of(folder: &Path) -> Option<&Path> {
    folder.strip_prefix(folder.ancestors().find(|up| up.ends_with(".git/modules"))?).ok()
}

pub fn is_shared_index(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"sharedindex."))
}

/// Whether `name` is a remote-tracking ref or its reflog. These record what git has seen of a remote.
pub fn is_remotes(name: &Path) -> bool {
    name.starts_with("refs/remotes") || name.starts_with("logs/refs/remotes")
}

pub fn log_of(name: &Path) -> PathBuf {
    let (folder, own) = split_off_work_tree(name);
    folder.join("logs").join(own)
}

pub fn ref_of_log(log: &Path) -> PathBuf {
    let (folder, own) = split_off_work_tree(log);
    folder.join(own.strip_prefix("logs").unwrap_or(own))
}

/// Returns the innermost git folder that is or holds `path`. `known` caches the answers.
pub fn folder_around(
    view: &mut View,
    path: &Path,
    known: &mut FxHashMap<PathBuf, Option<PathBuf>>,
) -> Option<PathBuf> {
    let mut asked = Vec::new();
    let mut answer = None;
    for up in path.ancestors() {
        if let Some(found) = known.get(up) {
            answer.clone_from(found);
            break;
        }
        asked.push(up);
        if is_git_folder(view, up) {
            answer = Some(up.to_owned());
            break;
        }
    }
    known.extend(asked.into_iter().map(|up| (up.to_owned(), answer.clone())));
    answer
}

fn is_git_folder(view: &mut View, path: &Path) -> bool {
    let Some(folder) = view.find(path) else { return false };
    let mut has = |name: &str| view.child(folder, name.as_ref()).is_some();
    has("objects") && (path.ends_with(".git") || (has("HEAD") && has("refs")))
}
