//! Finds git's files without running git, and runs git in a way that executes nothing from the repository.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use super::places::{join_git_name, resolve, with_slashes};
use crate::error::OrLog;
use crate::platform::bytes::OsStrExt;
use crate::platform::programs;

/// Returns the folder that holds a work tree's objects, refs and config. For a linked work tree or a submodule,
/// that folder lies outside the work tree.
pub fn common_folder(work_tree: &Path) -> Option<PathBuf> {
    let own = own_folder(work_tree);
    let common = named_in(&own.join("commondir"), b"").unwrap_or(own);
    (common.join("HEAD").is_file() && common.join("objects").is_dir()).then(|| resolve(&common))
}

/// Returns the folder that holds a work tree's `HEAD` and index: `.git`, or the folder that a `.git` file points to.
pub fn own_folder(work_tree: &Path) -> PathBuf {
    let own = work_tree.join(".git");
    named_in(&own, b"gitdir:").unwrap_or(own)
}

/// Returns whether `folder` is the root of a work tree that `git worktree add` made.
pub fn is_linked_work_tree(folder: &Path) -> bool {
    named_in(&folder.join(".git"), b"gitdir:").is_some_and(|own| own.join("commondir").is_file())
}

/// Returns the object id that `packed-refs` has for the branch or tag whose loose file is `path`, or an empty string if
/// it has none. Returns `None` if `path` is not such a file, or `packed-refs` cannot be read.
///
/// A new loose file overrides the packed id, and the next `git gc` discards that id. Undo needs it to restore the ref,
/// and if the ref has no reflog, nothing else records it.
pub fn packed_value(path: &Path) -> Option<String> {
    let is_top = |up: &&Path| up.ends_with("refs/heads") || up.ends_with("refs/tags");
    let folder = path.ancestors().filter(is_top).last()?.parent()?.parent()?;
    let (name, file) = (with_slashes(path.strip_prefix(folder).ok()?), folder.join("packed-refs"));
    let packed = if file.exists() { small_file(&file)? } else { Vec::new() };
    let mut lines = packed.split(|byte| *byte == b'\n');
    let id = lines.find_map(|line| line.strip_suffix(name.as_bytes())?.strip_suffix(b" "));
    Some(String::from_utf8_lossy(id.unwrap_or_default()).into_owned())
}

/// Returns the ref that a work tree has checked out, such as `refs/heads/main`, or `None` if its `HEAD` is detached.
pub fn branch_of(work_tree: &Path) -> Option<String> {
    branch_in(&own_folder(work_tree))
}

/// Returns the ref that the `HEAD` file in `folder` points to, or `None` if it is detached.
pub fn branch_in(folder: &Path) -> Option<String> {
    String::from_utf8(small_file(&folder.join("HEAD"))?.strip_prefix(b"ref:")?.trim_ascii().into()).ok()
}

/// Returns the part of a path after the first folder called `.git`, such as `refs/heads/main`.
pub fn name_in_git_folder(path: &Path) -> Option<&Path> {
    let mut names = path.iter();
    names.any(|name| name == ".git").then_some(names.as_path())
}

/// Returns whether a path lies in git's object database, whose files never change and are never merged.
pub fn is_object(path: &Path) -> bool {
    name_in_git_folder(path).is_some_and(is_in_object_folder)
}

/// Returns whether `inside`, a path relative to a git folder, is or lies in an object database. A submodule has its own
/// database, at `modules/NAME/objects`. A branch, a submodule or a linked work tree that is called `objects` does not
/// count.
fn is_in_object_folder(inside: &Path) -> bool {
    let names: Vec<&[u8]> = inside.iter().map(OsStr::as_bytes).take_while(|name| *name != b"refs").collect();
    let is_entry_for_objects = |name: &[u8]| {
        matches!(name, b"pack" | b"info" | b"maintenance.lock")
            || name.starts_with(b"tmp_")
            || (name.len() == 2 && name.iter().all(u8::is_ascii_hexdigit))
    };
    match names[..] {
        [b"objects", ..] | [b"lfs", b"objects", ..] => true,
        [b"modules", _, ref rest @ ..] => {
            inside.ends_with("objects") && rest.last() == Some(&&b"objects"[..])
                || rest.windows(2).any(|pair| pair[0] == b"objects" && is_entry_for_objects(pair[1]))
        }
        _ => false,
    }
}

/// Returns whether a user would notice a change to `inside`, a path relative to a git folder. Objects, remote-tracking
/// refs and the files that git keeps for itself, such as `FETCH_HEAD`, do not count.
pub fn is_visible_to_user(inside: &Path) -> bool {
    // Only the component right after `refs` is chosen by git. The user chooses the later ones, so `refs/heads/remotes`
    // is an ordinary branch.
    let mut from_refs = inside.iter().skip_while(|name| *name != "refs");
    if from_refs.next().is_some() {
        return from_refs.next().is_none_or(|kind| kind != "remotes");
    }
    let name = inside.file_name().unwrap_or_default().as_bytes();
    let is_bookkeeping = matches!(name, b"FETCH_HEAD" | b"ORIG_HEAD") || name.starts_with(b"sharedindex.");
    !is_bookkeeping && !is_in_object_folder(inside)
}

/// Returns the path that follows `prefix` in `file`, as in `gitdir: ../.git/worktrees/a`. A relative path starts from
/// the file's folder.
fn named_in(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = small_file(file)?;
    Some(join_git_name(file.parent()?, text.strip_prefix(prefix)?.trim_ascii()))
}

/// Reads `path` if it is a regular file that is not empty and is under 1 MB. Other kinds of file are refused, since
/// reading a FIFO could block.
pub fn small_file(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|info| info.is_file() && (1..1 << 20).contains(&info.len()))?;
    fs::read(path).ok()
}

/// Returns a git command for read-only questions. It takes no lock, fetches nothing, and runs no hook or file
/// monitor.
pub fn command() -> Command {
    let mut git = Command::new("git");
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    git.env("PATH", search_path(env::var_os("PATH").as_deref(), programs::is_install_prompt));
    git.envs([
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("GIT_ALLOW_PROTOCOL", ""),
        ("LC_ALL", "C"),
    ]);
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    git
}

/// Runs a [`command`] with `input` on its stdin. Returns `None` if git cannot be started.
pub fn output_with_input(git: &mut Command, input: &str) -> Option<Output> {
    let mut child = git.stdin(Stdio::piped()).spawn().or_log("start git")?;
    let mut stdin = child.stdin.take()?;
    std::thread::scope(|scope| {
        // If git stops reading, its exit status says why.
        scope.spawn(move || stdin.write_all(input.as_bytes()).or_log("write to git"));
        child.wait_with_output().or_log("read from git")
    })
}

/// Returns the PATH on which git is looked for. It leaves out relative folders, which could hold a `git` that the
/// repository supplies, and any folder whose `git` only opens a dialog that offers to install it.
fn search_path(inherited: Option<&OsStr>, is_install_prompt: fn(&Path) -> bool) -> OsString {
    let mut folders: Vec<_> =
        inherited.into_iter().flat_map(env::split_paths).filter(|it| it.is_absolute()).collect();
    if folders.is_empty() {
        folders = vec!["/usr/bin".into(), "/bin".into()];
    }
    folders.retain(|folder| !is_install_prompt(&folder.join("git")));
    // An empty PATH would mean the current folder.
    env::join_paths(folders).ok().filter(|joined| !joined.is_empty()).unwrap_or_else(|| "/bin".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_the_user_chose_are_not_taken_for_gits_own() {
        for (inside, is_an_object, is_seen) in [
            ("objects", true, false),
            ("objects/ab/cdef", true, false),
            ("lfs/objects/ab/cd/ef", true, false),
            ("modules/lib/a/objects", true, false),
            ("modules/lib/a/objects/pack/p.idx", true, false),
            ("modules/objects/objects/ab/cdef", true, false),
            ("modules/objects/HEAD", false, true),
            ("modules/lib/objects/refs/heads/main", false, true),
            ("worktrees/objects/index", false, true),
            ("worktrees/remotes/HEAD", false, true),
            ("worktrees/a/FETCH_HEAD", false, false),
            ("refs/heads/objects", false, true),
            ("refs/heads/fix/objects/ab", false, true),
            ("refs/tags/remotes", false, true),
            ("refs/heads/ORIG_HEAD", false, true),
            ("logs/refs/heads/remotes/a", false, true),
            ("logs/refs/remotes/origin/main", false, false),
            ("modules/a/refs/remotes/origin/main", false, false),
        ] {
            assert_eq!(is_object(&Path::new("/a/.git").join(inside)), is_an_object, "{inside}");
            assert_eq!(is_visible_to_user(inside.as_ref()), is_seen, "{inside}");
        }
    }

    #[test]
    fn git_is_not_looked_for_in_the_repository_or_where_it_opens_a_dialog() {
        let without_tools =
            |inherited: &str| search_path(Some(inherited.as_ref()), |it| it == "/usr/bin/git");
        assert_eq!(without_tools(".:/opt/bin:/usr/bin/:bin"), "/opt/bin");
        assert_eq!(without_tools("/usr/bin"), "/bin");
        assert_eq!(without_tools(""), "/bin");
        assert_eq!(search_path(None, |_| false), "/usr/bin:/bin");
    }
}
