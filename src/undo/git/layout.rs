//! Classifies the files of a git folder, following gitrepository-layout(5).

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::undo::view::View;

/// What a file in a git folder is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// A file that is named by its content, such as an object or a pack, or a cache that is derived from such files.
    Object,
    /// A loose ref, or `HEAD`.
    Ref,
    PackedRefs,
    /// Refs in the reftable format, which guard does not read.
    Reftable,
    Reflog,
    Index,
    /// A file that git writes again whenever a command needs it, such as a lock or `FETCH_HEAD`.
    Scratch,
    /// Any other file, such as the config, a hook or the state of a rebase. These are undone like ordinary files.
    Other,
}

/// Classifies a file by `name`, its path inside the git folder.
pub fn kind_of(name: &Path) -> FileKind {
    let own = split_off_work_tree(name).1;
    match own.iter().next().and_then(|first| first.to_str()).unwrap_or_default() {
        _ if own.extension().is_some_and(|it| it == "lock") => FileKind::Scratch,
        "objects" | "lfs" => FileKind::Object,
        _ if is_shared_index(own) => FileKind::Object,
        "refs" | "HEAD" => FileKind::Ref,
        "packed-refs" => FileKind::PackedRefs,
        "reftable" => FileKind::Reftable,
        "logs" => FileKind::Reflog,
        "index" => FileKind::Index,
        "COMMIT_EDITMSG" | "ORIG_HEAD" | "FETCH_HEAD" | "AUTO_MERGE" | "gc.log" | "gc.pid" | "rr-cache" => {
            FileKind::Scratch
        }
        _ if own == Path::new("info/refs") => FileKind::Scratch,
        _ => FileKind::Other,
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

/// Returns whether `name` is a remote-tracking ref, or the reflog of one.
pub fn is_remote_tracking(name: &Path) -> bool {
    name.starts_with("refs/remotes") || name.starts_with("logs/refs/remotes")
}

/// Returns the path of a ref's reflog inside the git folder, such as `logs/refs/heads/main`.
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
