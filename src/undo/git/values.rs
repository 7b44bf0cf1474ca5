//! Reads the values of refs from git's files.
//!
//! A ref is a file of its own, or else a line of `packed-refs`, and `git gc` moves it from one to the other.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::layout::{FileKind, kind_of, split_off_work_tree};
use crate::disk::git_index::MAX_GIT_FILE_BYTES;
use crate::platform::bytes::OsStrExt;
use crate::text::escape::escape;
use crate::undo::view::View;

pub const PACKED: &str = "packed-refs";

pub const STASH: &str = "refs/stash";

/// What a ref points to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RefValue {
    Absent,
    /// The id of an object, in hex.
    Id(String),
    /// The name of the ref that a symbolic ref points to.
    Symbolic(PathBuf),
    /// The ref's file could not be read or parsed, or its old value was not recorded.
    Unknown,
}

/// The values of one ref: before the undone operations, after them, and now. `name` is its path in the git folder.
#[derive(Debug, Clone)]
pub struct RefChange {
    pub name: PathBuf,
    pub before: RefValue,
    pub after: RefValue,
    pub now: RefValue,
    /// Whether somebody else moved the ref between two of the operations.
    pub is_interleaved: bool,
}

/// The refs in a `packed-refs` file with their ids, or `None` if the file's content is not known.
pub struct PackedRefs(Option<BTreeMap<PathBuf, String>>);

impl RefValue {
    pub fn parse(bytes: Option<Vec<u8>>) -> Self {
        let text = bytes.as_deref().unwrap_or_default().trim_ascii();
        match text.strip_prefix(b"ref:") {
            Some(name) => Self::Symbolic(OsStr::from_bytes(name.trim_ascii()).into()),
            None => id_in(text).map_or(Self::Unknown, Self::Id),
        }
    }

    pub fn id(&self) -> Option<&str> {
        if let Self::Id(id) = self { Some(id) } else { None }
    }
}

impl RefChange {
    /// Returns whether somebody has since given the ref a value that the undo would lose.
    pub fn was_changed_since(&self) -> bool {
        (self.now != self.after || self.is_interleaved) && self.now != self.before
    }
}

impl PackedRefs {
    pub fn parse(bytes: Option<Vec<u8>>) -> Self {
        let entry = |line: &[u8]| {
            let space = line.iter().position(|byte| *byte == b' ')?;
            Some((OsStr::from_bytes(&line[space + 1..]).into(), id_in(&line[..space])?))
        };
        Self(bytes.map(|bytes| bytes.split(|byte| *byte == b'\n').filter_map(entry).collect()))
    }

    /// Returns the empty list of a repository that has no `packed-refs` file.
    pub fn none() -> Self {
        Self(Some(BTreeMap::new()))
    }

    pub fn now(view: &mut View, folder: &Path) -> Self {
        view.find(&folder.join(PACKED))
            .map_or_else(Self::none, |file| Self::parse(view.read(file, MAX_GIT_FILE_BYTES)))
    }

    pub fn get(&self, name: &Path) -> RefValue {
        self.0
            .as_ref()
            .map_or(RefValue::Unknown, |refs| refs.get(name).cloned().map_or(RefValue::Absent, RefValue::Id))
    }

    pub fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().flat_map(BTreeMap::keys)
    }
}

/// Returns `word` as an object id, if it is a SHA-1 or SHA-256 hash in hex.
pub fn id_in(word: &[u8]) -> Option<String> {
    let is_id = matches!(word.len(), 40 | 64) && word.iter().all(u8::is_ascii_hexdigit);
    is_id.then(|| String::from_utf8_lossy(word).into_owned())
}

/// Returns the old and the new value from each line of a reflog.
pub fn log_entries(log: &[u8]) -> impl DoubleEndedIterator<Item = [RefValue; 2]> {
    log.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut ids = line.split(|byte| *byte == b' ').map(id_in);
        let value = |id: String| {
            if id.bytes().all(|digit| digit == b'0') { RefValue::Absent } else { RefValue::Id(id) }
        };
        Some([value(ids.next()??), value(ids.next()??)])
    })
}

/// Returns the present value of the ref `name`, from its loose file or else from `packed`.
pub fn value_now(view: &mut View, folder: &Path, name: &Path, packed: &PackedRefs) -> RefValue {
    match view.find(&folder.join(name)).filter(|file| !view.stat(*file).is_dir()) {
        Some(file) => RefValue::parse(view.read(file, MAX_GIT_FILE_BYTES)),
        None => packed.get(name),
    }
}

/// Returns the path of each work tree's `HEAD`, relative to the git folder.
pub fn heads(view: &mut View, folder: &Path) -> Vec<PathBuf> {
    let linked = view.find(&folder.join("worktrees")).map(|it| view.names(it)).unwrap_or_default();
    linked
        .into_iter()
        .map(|name| Path::new("worktrees").join(name).join("HEAD"))
        .chain(["HEAD".into()])
        .collect()
}

/// Returns the names of the loose refs at or under `top`, which is a path inside the git folder.
pub fn loose_under(view: &mut View, folder: &Path, top: &Path) -> Vec<PathBuf> {
    let (mut pending, mut names) = (vec![top.to_owned()], Vec::new());
    while let Some(name) = pending.pop() {
        match view.find(&folder.join(&name)) {
            Some(found) if view.stat(found).is_dir() => {
                pending.extend(view.names(found).iter().map(|it| name.join(it)))
            }
            Some(_) if kind_of(&name) == FileKind::Ref => names.push(name),
            _ => {}
        }
    }
    names
}

/// Names a ref for a message, such as "branch main".
pub fn in_words(name: &Path) -> String {
    let (work_tree, own) = split_off_work_tree(name);
    let kinds = [("refs/heads", "branch "), ("refs/tags", "tag ")];
    let short =
        kinds.iter().find_map(|(top, kind)| Some(format!("{kind}{}", escape(own.strip_prefix(top).ok()?))));
    match (short.unwrap_or_else(|| escape(own)), work_tree.file_name()) {
        _ if name == Path::new(STASH) => "the stash".into(),
        (words, Some(work_tree)) => format!("{words} of the work tree {}", escape(work_tree)),
        (words, None) => words,
    }
}
